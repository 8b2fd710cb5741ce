//! Sorting and reducing, against the shell pipeline.

use crate::support::{Sandbox, log_lines, odd_files};

const SORT: &str = r"sort -s -t $'\t'";

#[test]
fn a_job_equals_the_pipeline_down_every_path() {
    let sandbox = Sandbox::new();
    sandbox
        .write("a", log_lines(1, 2_500_000))
        .write("b", log_lines(2, 40_000));
    let pipeline = sandbox.bash(&format!("cat a b | tr ' ' '\\t' | {SORT} -k1,1 | cat -n"));
    for inputs in [
        "a b",
        "-j 1 --whole-files a b",
        "-j 5 --chunk-size 100K --reader pread a b",
        "-j 64 --memory 32M --pack-files a b",
        "--combiner 'cat -' --chunk-size 300K a b",
        "< <(cat a b | gzip)",
    ] {
        let script = format!("pipemill run -m \"tr ' ' '\\t'\" -r 'cat -n' {inputs}");
        sandbox.bash(&script).prints(pipeline.succeeds());
    }
}

#[test]
fn keys_and_separators_are_those_of_sort() {
    let sandbox = Sandbox::new();
    sandbox.write("in", log_lines(3, 200_000));
    for options in [
        "-t ' ' -k4,4n",
        "-t ' ' -k1,1r -k4,4nr",
        "-t ' ' -k2.5,2.6 -k 6n",
        "-t s -k2",
        "-t u -k9,9",
    ] {
        let expected = sandbox.bash(&format!("sort -s {options} in"));
        sandbox
            .bash(&format!("pipemill run --sort {options} in"))
            .prints(expected.succeeds());
    }
    sandbox
        .bash(r"printf 'a\tz\nb\ty\n' | pipemill run --sort -t '\t' -k2")
        .prints("b\ty\na\tz\n");
}

#[test]
fn odd_files_sort_as_their_bytes_less_a_bom() {
    let sandbox = Sandbox::new();
    let mut names = String::new();
    for (name, content) in odd_files() {
        let bare = content.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(&content);
        sandbox
            .write(format!("bare/{name}"), bare)
            .write(name, &content);
        names += &format!(" {name}");
    }
    for options in ["-k1,1", "-k2r -k1,1", "-z -k1,1"] {
        let expected = sandbox.bash(&format!("cd bare; {SORT} {options} {names}"));
        for job in ["--sort", "-m 'cat -' -r 'cat -' --chunk-size 100K"] {
            sandbox
                .bash(&format!("pipemill run {job} {options} {names}"))
                .prints(expected.succeeds());
        }
    }
    sandbox.bash("pipemill run -r 'wc -l' empty").prints("0\n");
}

#[test]
fn data_beyond_memory_spills_compressed_and_leaves_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("log", log_lines(4, 1_000_000));
    sandbox
        .bash(&format!(
            r#"mkdir tmp
            (cat log; head -c 9000000 /dev/zero | tr '\0' M; echo; for _ in {{1..20}}; do cat log; done) > in
            pipemill run --sort --memory 32M --tmp-dir tmp --report small.json in | cmp - <({SORT} -k1,1 in)
            pipemill run --sort --memory 200M -j 2 --report large.json in > /dev/null"#
        ))
        .succeeds();
    let spilled_bytes = |name| {
        let report: serde_json::Value = serde_json::from_slice(&sandbox.read(name)).unwrap();
        report["counters"]["spilled_bytes"].as_u64().unwrap()
    };
    assert!((1..25_000_000).contains(&spilled_bytes("small.json")));
    assert_eq!(spilled_bytes("large.json"), 0);

    // While the reducer runs, the spill files are open, have no name, and are the user's alone.
    let reducer = r#"for fd in /proc/$PPID/fd/*; do
        case $(readlink $fd) in $PWD/tmp/*) stat -L -c "%a %h" $fd; esac; done | uniq; ls -A tmp"#;
    sandbox
        .pipemill(&[
            "run",
            "--memory",
            "32M",
            "--tmp-dir",
            "tmp",
            "-r",
            reducer,
            "in",
        ])
        .prints("600 0\n");

    sandbox
        .bash("ulimit -f 100; pipemill run --sort --memory 32M --tmp-dir tmp -o out in")
        .exits(1)
        .says("cannot keep temporary data in tmp")
        .says("--tmp-dir");
    assert!(sandbox.names("tmp").is_empty() && !sandbox.path("out").exists());
}

#[test]
fn keys_land_in_hadoops_parts() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "hello\tb\né\t1\n\t2\n小王\t3\nhello\ta\n");
    sandbox
        .bash("pipemill run --sort --partitions 7 -o hash/ in; cd hash; grep '' part*")
        .prints("part-00000:é\t1\npart-00001:\t2\npart-00004:小王\t3\npart-00005:hello\tb\npart-00005:hello\ta\n");
    assert_eq!(sandbox.names("hash").len(), 8);
    sandbox
        .bash("pipemill run --sort -k2 --partition-key 1,1 --partitions 7 -o fields/ in; cd fields; grep '' part*")
        .prints("part-00000:\t2\npart-00000:hello\ta\npart-00000:hello\tb\npart-00005:é\t1\npart-00005:小王\t3\n");
}

#[test]
fn thousands_of_partitions_need_few_descriptors() {
    Sandbox::new()
        .bash(
            "ulimit -n 256; seq 50000 > in
            pipemill run --sort -j 64 --partitions 3000 -o out/ in
            pipemill run --sort -j 64 --partitions 3000 in | cmp - <(cat out/part-*)
            sort -n out/part-* | cmp - in
            ls out | wc -l",
        )
        .prints("3001\n");
}

#[test]
fn reducers_run_at_once_and_are_joined_in_order() {
    let script = "mkfifo meeting; seq 4 | timeout 60 pipemill run -j 2 --partitions 2 -r \
        'read first; if [ $first = 1 ]; then cat meeting; else echo met > meeting; fi; echo $first; cat'";
    Sandbox::new().bash(script).prints("met\n1\n3\n2\n4\n");
}

#[test]
fn a_combiner_gets_sorted_lines_and_changes_no_result() {
    let sandbox = Sandbox::new();
    sandbox.write("in", log_lines(5, 300_000)).write(
        "sum.awk",
        r#"NR > 1 && $1 < key { exit 1 }
        NR > 1 && $1 != key { print key "\t" sum; sum = 0 }
        { key = $1; sum += $2 }
        END { if (NR) print key "\t" sum }"#,
    );
    let mapper = r#"awk '{ print $2 "\t" $4 }'"#;
    let expected = sandbox.bash(&format!("{mapper} in | sort | awk -f sum.awk"));
    sandbox.write("map.sh", mapper);
    for options in ["--chunk-size 50K", "--unordered", "--partitions 3"] {
        let job = "pipemill run -m 'sh map.sh' --combiner 'awk -f sum.awk' -r 'awk -f sum.awk' in";
        sandbox
            .bash(&format!("{job} {options} | sort"))
            .prints(expected.succeeds());
    }
}

#[test]
fn a_failed_step_is_named_and_nothing_is_published() {
    let sandbox = Sandbox::new();
    sandbox.write("in", log_lines(6, 3_000_000));
    for (options, culprit) in [
        ("-r 'cat; exit 3'", "reducer"),
        ("--sort --combiner 'exit 3'", "combiner"),
    ] {
        let script = format!("pipemill run {options} --partitions 3 -o out/ in");
        sandbox
            .bash(&script)
            .exits(1)
            .says(culprit)
            .says("status 3");
        assert_eq!(sandbox.names("."), ["in"]);
    }
    sandbox
        .bash("pipemill run -r 'head -c 5' in")
        .prints("ERROR");
}

#[test]
fn a_job_that_makes_no_sense_is_refused_before_work_starts() {
    let sandbox = Sandbox::new();
    for (options, cause) in [
        ("--sort -k 0", "counted from 1"),
        ("--sort -k 1,1g", "the flags are n and r"),
        ("--sort --partition-key 1,", "expected FIELD"),
        ("--sort -t ab", "expected one byte"),
        ("--sort --partitions 0", "from 1 to 100000"),
        ("--sort --partitions 100001", "from 1 to 100000"),
        ("-k 2", "--sort"),
        ("-r ''", "a command is empty"),
        ("-r aggregate -k 2", "no other key"),
        ("-r aggregate --combiner uniq", "its own combiner"),
        ("--sort --combiner aggregate", "use -r aggregate"),
    ] {
        let script = format!("echo line | pipemill run -m 'touch ran' {options}");
        sandbox.bash(&script).exits(1).says(cause);
    }
    assert!(sandbox.names(".").is_empty());
}

#[test]
#[ignore = "needs 3 GB of memory and disk"]
fn a_line_of_200_mb_sorts_and_one_past_the_limit_is_refused() {
    let sandbox = Sandbox::new();
    sandbox
        .bash(
            r"(echo z; head -c 200000000 /dev/zero | tr '\0' m; printf '\na') > long
            pipemill run --sort --memory 64M long | cmp - <(sort long)
            pipemill run --sort -k1r long | cmp - <(sort -r long)",
        )
        .succeeds();
    for endless in ["-m 'cat /dev/zero'", "< /dev/zero"] {
        let ran = sandbox.bash(&format!("pipemill run --sort {endless}"));
        ran.exits(1).says("a record is longer than 512 MiB");
    }
    let unsorted = sandbox.bash("pipemill run -m 'cat -' < /dev/zero");
    unsorted
        .exits(1)
        .says("standard input: a record is longer than 512 MiB");
}

#[test]
#[ignore = "needs GNU time"]
fn peak_memory_stays_near_the_limit() {
    let sandbox = Sandbox::new();
    sandbox.write("log", log_lines(7, 10_000_000));
    let script = r#"for _ in {1..20}; do cat log; done > in
        for options in --sort "--sort -k9" "-m 'cat -' -r 'cat -' --partitions 50 -j 16"; do
            eval /usr/bin/time -a -o peaks -f %M pipemill run --memory 64M $options in > /dev/null
        done
        awk '$1 > 1.25 * 64 * 1024' peaks"#;
    sandbox.bash(script).prints("");
}
