//! However the input is stored and split, every record arrives once, or the job fails.

use crate::support::{Ran, Sandbox, log_lines};

const SEQUENCE: &str = "-outputformat org.apache.hadoop.mapred.SequenceFileOutputFormat -D mapred.output.compress=true";

/// Runs a map-only job, and prints its parts.
fn map(sandbox: &Sandbox, options: &str) -> Ran {
    sandbox.bash(&format!(
        "rm -rf out; pipemill streaming -output out -reducer NONE {options}; cat out/part-*"
    ))
}

#[test]
fn records_do_not_depend_on_where_splits_fall() {
    let (sandbox, mut rng) = (Sandbox::new(), fastrand::Rng::with_seed(1));
    for delimiter in ["", "||", "<|>", "|<|"] {
        let text: String = (0..300)
            .map(|_| ["a", "|", "|", "<", ">", "\r", "\n", "\u{FEFF}"][rng.usize(..8)])
            .collect();
        sandbox.write("in", text);
        let job = |bytes| {
            format!(
                "-input in -D fs.local.block.size={bytes} -D 'textinputformat.record.delimiter={delimiter}'"
            )
        };
        let whole = map(&sandbox, &job(1000));
        assert!(whole.succeeds().len() > 100);
        for split_bytes in [1, 2, 3, 7, 50] {
            map(&sandbox, &job(split_bytes)).prints(whole.succeeds());
        }
    }
}

#[test]
fn a_bzip2_file_is_shared_among_mappers_and_damage_anywhere_fails_the_job() {
    let (sandbox, log) = (Sandbox::new(), log_lines(1, 700_000));
    sandbox.write("log", &log);
    for layout in ["", "--single-stream"] {
        sandbox
            .bash(&format!("pipemill compress -1 {layout} -c log > log.bz2"))
            .succeeds();
        let job = |bytes| {
            format!(
                "-input log.bz2 -D fs.local.block.size={bytes} -D mapred.map.max.attempts=1 -mapper 'cat -'"
            )
        };
        map(&sandbox, &job(5000)).prints(&log);
        map(&sandbox, &job(40_000)).prints(&log);
        sandbox
            .bash("find out -size +0 | grep -c part")
            .prints("4\n");

        let archive = sandbox.read("log.bz2");
        let headers = archive
            .windows(6)
            .enumerate()
            .filter(|(_, bytes)| *bytes == b"1AY&SY")
            .map(|(at, _)| at);
        for at in headers.chain([50_000, archive.len() - 9]) {
            let mut damaged = archive.clone();
            damaged[at] ^= 4;
            map(sandbox.write("log.bz2", damaged), &job(5000))
                .exits(1)
                .says("log.bz2: ");
        }
        map(
            sandbox.write("log.bz2", &archive[..archive.len() - 1]),
            &job(5000),
        )
        .exits(1)
        .says("truncated");
    }
}

#[test]
fn empty_and_mislabelled_files_are_judged_as_by_hadoop_but_never_vanish() {
    let sandbox = Sandbox::new();
    for (suffix, status_if_empty) in [
        ("bz2", 0),
        ("snappy", 0),
        ("lz4", 0),
        ("gz", 1),
        ("deflate", 1),
    ] {
        let job = format!("-input in.{suffix} -mapper cat");
        map(sandbox.write(format!("in.{suffix}"), ""), &job).exits(status_if_empty);
        map(sandbox.write(format!("in.{suffix}"), "plain text\n"), &job)
            .exits(1)
            .says(&format!("in.{suffix}: "));
    }
    sandbox.bash("echo a | pipemill compress --codec lz4 > in.lz4; (echo a | pipemill compress --codec gzip; echo junk) > in.gz").succeeds();
    map(&sandbox, "-input in.lz4 -mapper cat").prints("a\n");
    map(&sandbox, "-input in.gz -mapper cat")
        .exits(1)
        .says("something else follows");
    sandbox
        .bash("(echo a | pipemill compress --codec zstd; echo more lines) > in.zst")
        .succeeds();
    map(&sandbox, "-input in.zst -mapper cat")
        .exits(1)
        .says("something else follows");
}

#[test]
fn a_file_that_hadoop_would_not_decode_gets_a_warning() {
    let sandbox = Sandbox::new();
    sandbox
        .write("in/windows.txt", b"\xFF\xFEa\0\n\0")
        .bash(
            "echo a | pipemill compress --codec xz > in/a.xz; echo a | pipemill compress > in/a.1",
        )
        .succeeds();
    map(&sandbox, "-input in -mapper cat")
        .exits(0)
        .says("a.xz: this looks like xz data")
        .says("end its name in .bz2")
        .says("windows.txt: this looks like UTF-16 text");
}

#[test]
fn sequence_files_come_back_in_splits_and_fail_when_cut() {
    let sandbox = Sandbox::new();
    let table: String = (0..6000_u64)
        .map(|row| format!("{row}\t{:x}\n", row.wrapping_mul(0x9E37_79B9_7F4A_7C15)))
        .collect::<String>()
        .repeat(3);
    sandbox.write("table", &table);
    for kind in ["NONE", "RECORD", "BLOCK"] {
        let codec =
            "-D mapred.output.compression.codec=org.apache.hadoop.io.compress.ZStandardCodec";
        let settings = format!(
            "{SEQUENCE} {codec} -D mapred.output.compression.type={kind} -D io.seqfile.compress.blocksize=20000"
        );
        let file = map(&sandbox, &format!("-input table -mapper cat {settings}"));
        let job = "-input stored -inputformat SequenceFileInputFormat -D fs.local.block.size=1";
        map(sandbox.write("stored", file.succeeds()), job).prints(&table);
        assert!(sandbox.names("out").len() > 2);
        map(
            sandbox.write("stored", &file.succeeds()[..file.succeeds().len() - 3]),
            job,
        )
        .exits(1)
        .says("ends inside a record");
    }
}

#[test]
fn a_claimed_length_is_never_allocated() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "a\n");
    for (mode, printed, message) in [
        (
            "rawbytes",
            &b"\x1F\xFF\xFF\xFFkey"[..],
            "ends inside a record",
        ),
        ("rawbytes", b"plain text\n", "is no length"),
        ("rawbytes", b"\xFF\xFF\xFF\xFFmore", "is no length"),
        (
            "typedbytes",
            b"\x08\x1F\xFF\xFF\xFF\x02\x01",
            "ends inside a record",
        ),
        (
            "typedbytes",
            b"\xFF\x02\x01\x02\x01",
            "255 is not a typedbytes type",
        ),
        ("typedbytes", &[9; 100_000], "nest more than 100 deep"),
    ] {
        let job = format!(
            "-input in -D stream.map.output={mode} -file printed -mapper 'cat printed' -D pipemill.memory=32M"
        );
        map(sandbox.write("printed", printed), &job)
            .exits(1)
            .says("the mapper's output for in")
            .says(message);
    }
}

#[test]
fn what_is_left_out_is_counted() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "in",
        format!("<p>a</p>\n{}\n<p>open\n", "x".repeat(3_000_000)),
    );
    let ran = map(
        &sandbox,
        "-input in -mapper cat -D mapred.linerecordreader.maxlength=100",
    );
    ran.prints("<p>a</p>\n<p>open\n")
        .says("1 line skipped")
        .says("Long lines skipped=1");
    let ran = map(
        &sandbox,
        "-input in -mapper cat -inputreader 'StreamXmlRecordReader,begin=<p>,end=</p>'",
    );
    ran.prints("<p>a</p>\n").says("1 XML record skipped");
}

#[test]
fn xml_patterns_skip_cdata_in_any_split_and_compressed_xml_is_read() {
    let sandbox = Sandbox::new();
    sandbox
        .write(
            "in",
            "<p id=1>a<![CDATA[</p><p>]]></p> <![CDATA[<p>no</p>]]> <p>b</p>",
        )
        .bash("pipemill compress in")
        .succeeds();
    for input in ["in", "in -D fs.local.block.size=9", "in.bz2"] {
        let reader = "StreamXmlRecordReader,begin=<p( id=\\d)?>,end=</p>,slowmatch=true";
        map(&sandbox, &format!("-input {input} -inputreader '{reader}'"))
            .prints("<p id=1>a<![CDATA[</p><p>]]></p>\n<p>b</p>\n");
    }
}

#[test]
fn typed_bytes_are_dumped_and_loaded() {
    let sandbox = Sandbox::new();
    let pair = b"\x04\0\0\0\0\0\0\0\0\x07\0\0\0\x02hi";
    sandbox
        .write("in", "hi\n")
        .bash("pipemill streaming dumptb in")
        .prints(pair);
    sandbox.bash("pipemill streaming dumptb in | pipemill streaming loadtb stored; pipemill streaming dumptb 'st*'").prints(pair);
    sandbox
        .bash("pipemill streaming loadtb stored")
        .exits(255)
        .says("already exists");
}
