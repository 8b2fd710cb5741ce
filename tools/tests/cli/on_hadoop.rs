//! `--on hadoop` with a stand-in for Hadoop, which runs every task twice: the result must be that
//! of the same command on this machine.

use crate::support::{Ran, Sandbox, log_lines, odd_files, soon};

const STAND_IN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/hadoop-stand-in");

/// `$ON` and `$STREAM` put a job on the cluster, in tasks of about a megabyte.
fn bash(sandbox: &Sandbox, script: &str) -> Ran {
    sandbox.bash(&format!(
        "mkdir -p tmp; export HADOOP_HOME={STAND_IN} CALLS=$PWD/calls TMPDIR=$PWD/tmp HERE=$PWD
         unset HADOOP_CONF_DIR
         ON='--on hadoop --task-size 1100K' STREAM='-D pipemill.on=hadoop -D pipemill.task-size=2M'
         {script}"
    ))
}

/// A file that takes three tasks and lacks its last newline, and smaller ones.
fn with_logs() -> Sandbox {
    let sandbox = Sandbox::new();
    let large = [
        b"\xEF\xBB\xBFhead\r\n",
        &log_lines(1, 2_600_000)[..],
        b"end",
    ]
    .concat();
    sandbox
        .write("in/0", "")
        .write("in/a", large)
        .write("in/b", "head\r\nb\t1\r\n\nno tab")
        .write(
            "in/c",
            [b"head\r\n", &log_lines(2, 9000)[..], b"last"].concat(),
        );
    sandbox.bash("gzip in/c").succeeds();
    sandbox
}

#[test]
fn run_gives_what_it_gives_here() {
    let sandbox = with_logs();
    for options in [
        "",
        "-m 'sed s/INFO/info/' -o out.zst",
        r#"-m 'sed "s|^|$map_input_file |"' --codec bzip2 -o out/"#,
        "-m 'cut -f1' --header 1 --line-ends lf -o out/",
        "-m 'wc -l'",
        "-m 'wc -c' --whole-files -o out/",
        "-m 'grep user7' --pack-files -o out.gz",
        "--sort --header 1",
        "--sort -t ' ' -k2,2r --partitions 40 --partition-key 1,1 --codec gzip -o out/",
        "-m 'cut -c1-9' --combiner uniq -r uniq --partitions 3 -o out.xz",
        r#"-m "sed -E 's/^([a-zA-Z]*).*/LongValueSum:\1\t2/'" -r aggregate --partitions 2"#,
    ] {
        let script = format!(
            "show() {{
                 rm -rf out*; pipemill run {options} \"$@\" in
                 for file in $(find . -path './out*' -type f | sort); do echo $file; pipemill cat $file; done
             }}
             show > here; show $ON > there; test -s here; cmp here there || (echo {options:?} >&2; false)"
        );
        bash(&sandbox, &script).succeeds();
        assert_eq!(sandbox.names("tmp"), [""; 0]);
    }
}

#[test]
fn a_piece_as_small_as_an_empty_one_is_kept() {
    let sandbox = Sandbox::new();
    let script = "printf '%032d' 0 > zeros; : > empty; echo other > other
        test $(pipemill compress --codec gzip -c zeros | wc -c) = $(pipemill compress --codec gzip -c empty | wc -c)
        pipemill compress $ON --codec gzip -c empty zeros other | zcat";
    bash(&sandbox, script).prints("0".repeat(32) + "other\n");
}

#[test]
fn programs_variables_are_not_in_the_shipped_files() {
    let sandbox = Sandbox::new();
    let hadoop = format!(
        "#!/bin/sh\n[ $1 != jar ] || tar -xOf job.tar job.json > $HERE/shipped\nexec {STAND_IN}/bin/hadoop \"$@\""
    );
    sandbox.write("home/bin/hadoop", hadoop).write("in", "a\n");
    // The description holds bytes as numbers.
    let script = r#"chmod +x home/bin/hadoop
        HADOOP_HOME=home pipemill streaming $STREAM -D mapreduce.map.env=A=1,DB_PASSWORD=hush1 \
            -cmdenv API_TOKEN=hush2 -input in -output out -numReduceTasks 0 -verbose \
            -mapper 'printenv DB_PASSWORD API_TOKEN' > printed
        cat out/part-*; grep -c 'hush\|104,117,115,104' shipped calls printed || true"#;
    bash(&sandbox, script).prints("hush1\nhush2\nshipped:0\ncalls:0\nprinted:0\n");
}

#[test]
fn a_pipe_or_nothing_can_be_the_input() {
    let sandbox = with_logs();
    bash(
        &sandbox,
        "cat in/a | pipemill run $ON -m 'cat -' | cmp - in/a",
    )
    .says("3 maps")
    .succeeds();
    bash(&sandbox, "pipemill run $ON -m 'echo once' in/0 in/0 in/0").prints("once\n");
    bash(&sandbox, "mkdir none; pipemill run $ON -r 'wc -l' none").prints("0\n");
}

#[test]
fn streaming_gives_what_it_gives_here() {
    let sandbox = with_logs();
    let mapper = "#!/bin/sh
        echo reporter:counter:own,maps,1 >&2
        mkdir -p ${mapreduce_task_output_dir#file:}
        echo $mapreduce_job_maps $map_input_file $map_input_start $WORD $PASSWORD $my_property $my_secret $(cat table) \
            > ${mapreduce_task_output_dir#file:}/side-$mapreduce_task_partition
        exec cut -c1-12";
    sandbox
        .write("lib/map.sh", mapper)
        .write("lib/t", "shipped");
    for options in [
        "-mapper cat -numReduceTasks 0 -D mapred.output.compress=true",
        "-mapper 'grep user7' -numReduceTasks 0 -lazyOutput",
        "-file lib/map.sh -files lib/t#table -mapper lib/map.sh -combiner uniq -reducer 'uniq -c' \
         -numReduceTasks 3 -cmdenv WORD=word -D my.property=value -cmdenv PASSWORD=a -D my.secret=b",
        "-D stream.num.map.output.key.fields=2 -D mapred.text.key.partitioner.options=-k1,1 -mapper cat \
         -partitioner org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner -numReduceTasks 2",
    ] {
        let script = format!(
            "show() {{
                 rm -rf out
                 pipemill streaming \"$@\" -D fs.local.block.size=700000 {options} -input in -output out 2> log ||
                     cat log >&2
                 grep -P '^\\t' log; sha1sum out/*
             }}
             show > here; show $STREAM > there; diff here there >&2"
        );
        bash(&sandbox, &script).succeeds();
    }
}

#[test]
fn compress_keeps_its_contract() {
    let sandbox = Sandbox::new();
    for (name, content) in odd_files() {
        sandbox.write(format!("logs/{name}"), content);
    }
    sandbox.write("logs/sub/large", log_lines(3, 2_400_000));
    let script = "
        gzip < logs/log > logs/old.gz; chmod 640 logs/log; touch -d 2020-01-02 logs/log; cp -a logs kept
        pipemill compress $ON -c logs/sub/large logs/empty logs/bom-crlf | bzip2 -dc |
            cmp - <(cat logs/sub/large logs/bom-crlf)
        pipemill compress $ON -r --rm logs
        stat -c '%a %y' logs/log.bz2 | cut -c1-14
        bunzip2 logs/*.bz2 logs/sub/large.bz2; diff -r logs kept";
    bash(&sandbox, script).prints("640 2020-01-02\n");

    let script = "head -c 5000 logs/old.gz > logs/cut.gz
        pipemill compress $ON --recompress --rm --codec zstd logs/cut.gz logs/old.gz";
    bash(&sandbox, script).exits(2).says("logs/cut.gz: ");
    bash(
        &sandbox,
        "zstd -dc logs/old.zst | cmp - kept/log; ls logs/{cut,old}*",
    )
    .prints("logs/cut.gz\nlogs/old.zst\n");
}

#[test]
fn a_source_that_changes_after_its_task_loses_nothing() {
    let sandbox = Sandbox::new();
    let hadoop =
        format!("#!/bin/sh\n{STAND_IN}/bin/hadoop \"$@\"\n[ $1 != jar ] || echo late >> $HERE/log");
    sandbox
        .write("home/bin/hadoop", hadoop)
        .write("log", "early\n");
    let script =
        "chmod +x home/bin/hadoop; HADOOP_HOME=home pipemill compress $ON log; bzcat log.bz2";
    bash(&sandbox, script).prints("early\nlate\n");
}

#[test]
fn files_that_commands_name_are_shipped() {
    let sandbox = Sandbox::new();
    sandbox
        .write(
            "job/map.py",
            "import helper; print(helper.WORD, open('../table').read())",
        )
        .write("job/helper.py", "WORD = 'imported'")
        .write("tool", "#!/bin/sh\ncat - data/x; rmdir data/empty")
        .write("job/data/x", "folder\n")
        .write("table", "table");
    let run = "cd job; pipemill run $ON -m 'python3 map.py ../table | ./tool' --file $HERE/tool --file data";
    bash(
        &sandbox,
        &format!("chmod +x tool; mkdir job/data/empty; {run} --file helper.py map.py"),
    )
    .prints("imported table\nfolder\n");
    bash(&sandbox, &format!("{run} map.py"))
        .exits(1)
        .says("No module named 'helper'");
}

#[test]
fn a_failed_task_is_tried_again_and_then_explained() {
    let sandbox = with_logs();
    let once = sandbox.path("once").display().to_string();
    let script = format!(
        "pipemill run $ON -m 'head -c 9000; mkdir {once} && kill -9 $PPID; cat' --whole-files in/a | cmp - in/a"
    );
    bash(&sandbox, &script)
        .says("_m_000000_0 again: it was killed")
        .succeeds();

    sandbox.write("out", "old");
    bash(
        &sandbox,
        "pipemill run $ON -f -o out -r 'echo no good >&2; exit 3' in/b",
    )
    .exits(1)
    .says("failed in attempt_1700000000000_0001_r_000000_3: the reducer")
    .says("status 3 on partition 0\n  its last lines on stderr:\n    no good");
    assert_eq!(sandbox.read("out"), b"old");
    assert_eq!(sandbox.names("tmp"), [""; 0]);
}

#[test]
fn an_interrupt_kills_the_application() {
    let sandbox = with_logs();
    let started = sandbox.path("started").display().to_string();
    let script = format!(
        "set -m; pipemill run $ON -m 'touch {started}; sleep 100' -o out/ in/b &
         until [ -e started ]; do sleep 0.1; done; kill -INT $!; wait $!"
    );
    bash(&sandbox, &script).exits(130);
    let calls = String::from_utf8(sandbox.read("calls")).unwrap();
    assert!(calls.ends_with("-kill application_1700000000000_0001\n"));
    assert_eq!(sandbox.names("."), ["calls", "in", "started", "tmp"]);
    assert!(soon(|| sandbox.names("tmp").is_empty()));
    sandbox.falls_idle();
}

#[test]
fn a_dry_run_prints_words_for_a_shell_and_no_secrets() {
    let sandbox = with_logs();
    let script = r#"
        name='a $(b) "c'
        for command in "run $ON --dry-run -o out in" "compress $ON -n in/b" \
            "streaming $STREAM -D pipemill.dry-run=true -input in -output out"; do
            pipemill $command -D mapreduce.job.name="$name" -D fs.s3a.secret.key=hush \
                -D yarn.app.mapreduce.am.env=A=1,PASSWORD=hush > printed
            grep -c hush printed || true
            eval "printf '%s\n' $(head -1 printed)" | grep -cFx "mapreduce.job.name=$name"
        done"#;
    bash(&sandbox, script).prints("0\n1\n".repeat(3));
    assert_eq!(sandbox.names("."), ["in", "printed", "tmp"]);
    assert_eq!(sandbox.names("in").len(), 4);
}

#[test]
fn what_cannot_work_is_refused_before_anything_is_submitted() {
    let sandbox = with_logs();
    let streaming = "streaming $STREAM -input in -output out";
    for (command, problem) in [
        ("run $ON --resume -o out in", "--resume does not work"),
        ("run $ON --skip-bad bad in", "--skip-bad does not work"),
        ("run $ON --single-stream -o out.gz in", "one stream"),
        ("run $ON -o in/b -f in", "also the output"),
        ("run $ON -o in/b in/a", "already exists"),
        ("run $ON --file absent in", "cannot ship absent"),
        ("run $ON --staging gs://b/tmp in", "gs:// is not supported"),
        ("run $ON --dry-run --staging s3://k:s@b in", "hold a login"),
        ("run --task-size 1M in", "need --on hadoop"),
        ("decompress $ON in/c.gz", "decompressing does not work"),
        (&format!("{streaming} -background"), "-background does not"),
        (&format!("{streaming} -D pipemill.on=yarn"), "or hadoop"),
    ] {
        let ran = bash(&sandbox, &format!("pipemill {command}"));
        ran.exits(1).says(problem);
    }
    let script = "mkdir -p home/bin; own=$(type -P pipemill); ln -s $own home/bin/hadoop
        HADOOP_HOME=home PATH=home/bin $own run $ON in";
    bash(&sandbox, script)
        .exits(1)
        .says("Hadoop's own `hadoop`");
    assert_eq!(sandbox.names("."), ["home", "in", "tmp"]);
}
