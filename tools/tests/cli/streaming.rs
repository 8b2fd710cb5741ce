//! `streaming`'s command line: the main job, links, paths, refusals and exit statuses.

use crate::support::{Sandbox, assert_same, bunzip2, log_lines, odd_files};

const BZIP2: &str = "-D mapred.output.compress=true \
                     -D mapred.output.compression.codec=org.apache.hadoop.io.compress.BZip2Codec";

#[test]
fn cat_archives_any_bytes_exactly_with_no_process() {
    let (sandbox, files) = (Sandbox::new(), odd_files());
    for (name, content) in &files {
        sandbox.write(format!("logs/{name}"), content);
    }
    let job = format!(
        "streaming -D mapred.reduce.tasks=0 {BZIP2} -D fs.local.block.size=250000 -input logs -output out -mapper cat"
    );
    sandbox
        .bash(&format!(
            "program=$(command -v pipemill); PATH=/nowhere $program {job}"
        ))
        .succeeds();
    let parts = sandbox
        .names("out")
        .into_iter()
        .filter(|name| name.ends_with(".bz2"));
    let archive: Vec<_> = parts
        .flat_map(|name| sandbox.read(format!("out/{name}")))
        .collect();
    assert_same(
        &bunzip2(&archive),
        &files
            .into_iter()
            .flat_map(|file| file.1)
            .collect::<Vec<_>>(),
    );
}

#[test]
fn no_mapper_has_a_tab_added_or_removed() {
    let (sandbox, log) = (
        Sandbox::new(),
        [&log_lines(1, 3_000_000)[..], b"bare\n\nend\t\n"].concat(),
    );
    sandbox.write("log", &log);
    for (number, options) in [
        "-mapper 'cat -'",
        "-mapper cat -inputformat KeyValueTextInputFormat",
    ]
    .iter()
    .enumerate()
    {
        let job = format!(
            "pipemill streaming -D mapred.map.tasks=3 -input log -output {number} -reducer NONE {options}"
        );
        sandbox
            .bash(&format!("{job}; cat {number}/part-*"))
            .prints(&log);
    }
}

#[test]
fn links_named_hadoop_and_mapred_take_their_command_lines() {
    let sandbox = Sandbox::new();
    sandbox
        .write("in", "b\na\n")
        .bash("ln -s $(command -v pipemill) hadoop; ln -s hadoop mapred")
        .succeeds();
    for start in [
        "./hadoop streaming",
        "./hadoop jar /lib/hadoop-streaming-3.4.2.jar",
        "./mapred streaming",
    ] {
        sandbox
            .bash(&format!(
                "rm -rf out; {start} -input in -output out -mapper cat; cat out/part-00000"
            ))
            .prints("a\nb\n");
    }
    sandbox
        .bash("./hadoop jar wordcount.jar in out")
        .exits(1)
        .says("the only jar that can be run");
}

#[test]
fn a_vendors_script_runs_with_a_mount() {
    let sandbox = Sandbox::new();
    sandbox
        .write("mnt[1]/logs/a", "x\n")
        .write("mnt[1]/tag.sh", "echo $map_input_file $hadoop_job_ugi");
    let job = "pipemill streaming -jobconf hadoop.job.ugi=u,p -jobconf mapred.job.tracker=host:9001 \
               -jobconf stream.shipped.hadoopstreaming=x.jar -jobconf fs.default.name=afs://name:9902 \
               -input '/logs/*' -output afs://name:9902/out -cacheFile /tag.sh#tag -mapper tag -reducer NONE";
    sandbox
        .bash(job)
        .exits(5)
        .says("-D pipemill.mount=afs://name:9902=PATH");
    let mount = "-D 'pipemill.mount=afs://name=elsewhere,afs://name:9902/=mnt[1]'";
    sandbox
        .bash(&format!("{job} {mount}; cat mnt?1?/out/part-00000"))
        .prints("afs://name:9902/logs/a u,p\n");
}

#[test]
fn a_mounted_uri_with_no_host_keeps_its_spelling() {
    let job = "pipemill streaming -D pipemill.mount=hdfs://=mnt -input hdfs:///logs -output out \
               -mapper 'printenv map_input_file'; cat out/part-00000";
    Sandbox::new()
        .write("mnt/logs/a", "x\n")
        .bash(job)
        .prints("hdfs:///logs/a\n");
}

#[test]
fn mistakes_are_refused_by_name_before_anything_runs() {
    let sandbox = Sandbox::new();
    sandbox
        .write("in/a", "a\n")
        .write("map.py", "")
        .write("bad.xml", "<configuration>")
        .write("bad.tgz", "text");
    let built_in = "to remove the trailing TAB, leave it out: that is built in";
    for (options, status, message) in [
        (
            "-reducer com.example.Sum",
            1,
            "`com.example.Sum` is a Java class with no built-in equivalent",
        ),
        ("-reducer ./map.py", 1, "ship it with `-file ./map.py`"),
        ("-outputformat com.example.NoTab", 1, built_in),
        (
            "-D stream.map.input.writer.class=com.example.Writer",
            1,
            built_in,
        ),
        (
            "-D stream.io.identifier.resolver.class=com.example.Resolver",
            1,
            built_in,
        ),
        (
            "-partitioner KeyFieldBasedPartitioner",
            1,
            "did you mean org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner?",
        ),
        (
            "-D mapred.output.compress=true -D mapred.output.compression.codec=gzip",
            1,
            "compress.GzipCodec?",
        ),
        (
            "-D mapred.output.key.comparator.class=com.example.Order",
            1,
            "comparator com.example.Order",
        ),
        (
            "-D io.compression.codecs=com.example.Lzo",
            1,
            "names com.example.Lzo",
        ),
        (
            "-D pipemill.job=2",
            1,
            "pipemill.job; did you mean pipemill.jobs?",
        ),
        ("-numreducetasks 2", 1, "did you mean -numReduceTasks?"),
        ("--memory 1G", 1, "did you mean -D pipemill.memory=VALUE?"),
        ("-input in -reduser cat", 5, "did you mean -reducer?"),
        ("-D pipemill.memory=lots", 1, "pipemill.memory is `lots`"),
        (
            "-D mapred.reduce.tasks=",
            1,
            "the number of reduces is empty",
        ),
        ("-numReduceTasks 1e3", 1, "expected a whole number"),
        ("-D 'a=${b}' -D 'b=${a}'", 1, "20 expansions"),
        ("-conf bad.xml", 1, "bad.xml: not valid XML"),
        ("-reducer", 1, "-reducer needs a value"),
        (
            "-reducer=cat",
            1,
            "unknown option -reducer=cat; write a space",
        ),
        ("-input in,", 1, "holds an empty path"),
        ("-cacheFile absent#link", 2, "cannot ship absent"),
        ("-files map.py#../up", 5, "cannot be its name"),
        ("-archives bad.tgz", 5, "cannot unpack bad.tgz"),
        (
            "-input afs://name/logs",
            5,
            "pipemill.mount=afs://name=PATH",
        ),
        ("-input absent 'in/[a'", 5, "not a valid glob"),
        (
            "-input absent also",
            5,
            "absent does not exist, or matches no file\n  the input also",
        ),
        ("-input /dev/null", 5, "not a regular file"),
    ] {
        let job = format!(
            "pipemill streaming -input in -output new/out -mapper \"touch $PWD/ran\" {options}"
        );
        sandbox
            .bash(&job)
            .exits(status)
            .says(message)
            .says("Streaming Command Failed!");
        assert_eq!(
            sandbox.names(""),
            ["bad.tgz", "bad.xml", "in", "map.py"],
            "{options}"
        );
    }
}

#[test]
fn what_hadoop_trips_over_works() {
    let sandbox = Sandbox::new();
    sandbox
        .write("in/10:30.log", "b\x011\na\x012\n")
        .write("in/_SUCCESS", "");
    let job = "pipemill streaming -input in -output out -mapper cat -D stream.map.output.field.separator=$'\\001'";
    sandbox
        .bash(&format!("{job}; cat out/part-00000"))
        .prints("a\t2\nb\t1\n")
        .says("Hidden names skipped=1");
}

#[test]
fn where_both_names_are_set_hadoops_choice_wins() {
    let sandbox = Sandbox::new();
    let job = "pipemill streaming -input in -output out -mapper cat -D mapreduce.job.reduces=1 -D mapred.reduce.tasks=3 \
               -D mapred.textoutputformat.separator=old -D mapreduce.output.textoutputformat.separator=new";
    sandbox
        .write("in", "k\tv\n")
        .bash(&format!("{job}; cat out/part-00000"))
        .prints("koldv\n")
        .says("is overridden");
    assert_eq!(sandbox.names("out"), ["_SUCCESS", "part-00000"]);
}

#[test]
fn more_inputs_than_an_environment_can_name_are_read() {
    let sandbox = Sandbox::new();
    let job = "pipemill streaming -input $(yes in | head -9000) -output out -mapper 'wc -l' \
               -inputformat org.apache.hadoop.mapred.lib.CombineTextInputFormat";
    sandbox
        .write("in", "a\n")
        .bash(&format!("{job}; cat out/part-00000"))
        .prints("9000\n")
        .says("inputdir is too long");
}

#[test]
fn a_configuration_file_may_be_saved_on_windows_or_in_gbk() {
    let sandbox = Sandbox::new();
    let conf = |start: &[u8], value: &[u8]| {
        let head = b"<configuration>\r\n<!-- \xD6\xD0 --><property><name>day</name><value>";
        [start, head, value, b"</value></property></configuration>"].concat()
    };
    let job = "pipemill streaming -conf conf.xml -input in -output out -mapper 'printenv day'; cat out/part-*";
    sandbox
        .write("in", "")
        .write("conf.xml", conf(b"", b"\xD6\xD0"));
    sandbox
        .bash(job)
        .exits(1)
        .says("the value of day is not UTF-8");
    sandbox
        .write("conf.xml", conf(b"\xEF\xBB\xBF", b"Monday"))
        .bash(job)
        .prints("Monday\n");
}

#[test]
fn an_empty_folder_gives_a_map_only_job_no_parts() {
    let sandbox = Sandbox::new();
    sandbox.bash("mkdir in; pipemill streaming -input in -output out -mapper false -reducer NONE; ls out").prints("_SUCCESS\n");
}

#[test]
fn sorted_lines_are_counted_as_hadoop_stores_them() {
    let sandbox = Sandbox::new();
    // Each key and value takes a byte for its length, or two from 128 bytes on.
    sandbox.write(
        "in",
        format!("a\nb\t1\t2\na\t\n{}\tx\n", "k".repeat(128)).repeat(10_000),
    );
    for options in [
        "-reducer cat",
        "-reducer 'wc -l'",
        "-combiner cat",
        "-D stream.reduce.input=rawbytes -reducer wc",
    ] {
        let ran = sandbox.bash(&format!(
            "rm -rf out; pipemill streaming -input in -output out -mapper cat {options}"
        ));
        ran.says("Map output records=40000\n")
            .says("Map output bytes=1440000\n");
        ran.says("Reduce input groups=3\n")
            .says("Reduce input records=40000\n");
    }
}
