//! Holds `streaming` to Apache Hadoop: its recorded results, and the real thing reading our files.

use std::path::Path;

use crate::support::{PROGRAM, Ran, Sandbox, assert_same, log_lines};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
const CODEC_PACKAGE: &str = "org.apache.hadoop.io.compress";

/// A job's arguments, but for its output.
pub type Job = Vec<String>;

pub fn words(text: &str) -> Job {
    text.split(' ').map(str::to_owned).collect()
}

fn hadoop(sandbox: &Sandbox, arguments: &[&str]) -> Ran {
    let mut command = sandbox.command(&format!("{ROOT}/tools/hadoop/hadoop"));
    command
        .env("HADOOP_OPTS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
        .env("LC_ALL", "C.UTF-8");
    Ran(command.args(arguments).output().unwrap())
}

/// Runs each job on Hadoop, into `theirs/N`, and returns its log. All must succeed.
pub fn run_on_hadoop(sandbox: &Sandbox, jobs: &[Job]) -> Vec<String> {
    let quick = "-Dmapreduce.client.progressmonitor.pollinterval=10\0-Dmapreduce.client.completion.pollinterval=10\0\
                 -Dmapreduce.task.io.sort.mb=8";
    let scratch = sandbox.path("scratch");
    let listed = jobs.iter().enumerate().map(|(number, job)| {
        format!(
            "{quick}\0-Dhadoop.tmp.dir={}\0{}\0-output\0theirs/{number}",
            scratch.display(),
            job.join("\0")
        )
    });
    sandbox.write("jobs", listed.collect::<Vec<_>>().join("\0\0"));
    let ran = hadoop(
        sandbox,
        &[&format!("{ROOT}/tools/hadoop/Jobs.java"), "jobs"],
    );
    ran.succeeds();
    let logs: Vec<_> = ran
        .stderr()
        .split("The job's exit status: ")
        .map(str::to_owned)
        .collect();
    assert_eq!(logs.len(), jobs.len() + 1);
    for (job, log) in jobs.iter().zip(logs.windows(2)) {
        assert!(
            log[1].starts_with('0'),
            "Hadoop failed {job:?}:\n{}",
            log[0]
        );
    }
    logs
}

/// Runs a job on pipemill, as exactly like Hadoop as it can, and returns its log.
pub fn run_exactly(sandbox: &Sandbox, job: &Job, output: &str) -> String {
    let arguments = [
        words("streaming -Dpipemill.hadoop.exact=true"),
        job.clone(),
        words(&format!("-output {output}")),
    ];
    let ran = sandbox.pipemill(&arguments.concat());
    assert!(ran.0.status.success(), "{job:?}: {}", ran.stderr());
    ran.stderr()
}

pub fn parts(sandbox: &Sandbox, folder: &str) -> Vec<Vec<u8>> {
    let names = sandbox
        .names(folder)
        .into_iter()
        .filter(|name| name.starts_with("part-"));
    names
        .map(|name| sandbox.read(Path::new(folder).join(name)))
        .collect()
}

fn sorted_lines(parts: &[Vec<u8>]) -> Vec<u8> {
    let mut lines: Vec<_> = parts
        .iter()
        .flat_map(|part| part.split_inclusive(|byte| *byte == b'\n'))
        .collect();
    lines.sort_unstable();
    lines.concat()
}

#[test]
#[ignore = "needs ../shared, Java and Maven"]
fn every_recorded_case_passes() {
    let sandbox = Sandbox::new();
    // The checker reads some outputs with Hadoop, whose older jars fail on Java 25.
    let classpath =
        String::from_utf8_lossy(hadoop(&sandbox, &["classpath"]).succeeds()).into_owned();
    let jars = classpath
        .trim()
        .split(':')
        .find_map(|it| it.strip_suffix("/*"));
    let check = sandbox
        .command(&format!("{ROOT}/../shared/hadoop-cases/check"))
        .arg(PROGRAM)
        .env("HADOOP_JARS", jars.unwrap())
        .output()
        .unwrap();
    assert!(
        check.status.success(),
        "{}",
        String::from_utf8_lossy(&[check.stdout, check.stderr].concat())
    );
}

/// Settings that write each format, and those that read it. Hadoop has no zstd without its native library.
fn formats() -> Vec<(String, &'static str)> {
    let mut formats = Vec::new();
    for codec in [
        "DefaultCodec",
        "GzipCodec",
        "BZip2Codec",
        "SnappyCodec",
        "Lz4Codec",
    ] {
        let compress = format!(
            "-Dmapred.output.compress=true -Dmapred.output.compression.codec={CODEC_PACKAGE}.{codec}"
        );
        formats.push((
            format!("{compress} -Dbzip2.compress.blocksize=1"),
            "TextInputFormat",
        ));
        formats.push((
            format!("{compress} -Dbzip2.compress.blocksize=1 -Dpipemill.single-stream=true"),
            "TextInputFormat",
        ));
        for kind in [
            "BLOCK -Dio.seqfile.compress.blocksize=300000",
            "RECORD",
            "NONE",
        ] {
            // Hadoop takes minutes to start a bzip2 stream for every value.
            if codec == "DefaultCodec"
                || kind.starts_with("BLOCK")
                || (kind == "RECORD" && codec != "BZip2Codec")
            {
                let sequence = "-outputformat org.apache.hadoop.mapred.SequenceFileOutputFormat";
                formats.push((
                    format!("{compress} -Dmapred.output.compression.type={kind} {sequence}"),
                    "SequenceFileInputFormat",
                ));
            }
        }
    }
    formats
}

/// Lines that all have a TAB, so that every format gives them back as they are.
fn table() -> Vec<u8> {
    let text = log_lines(3, 2_300_000);
    let lines: Vec<_> = text.split_inclusive(|byte| *byte == b'\n').collect();
    let rows = lines.chunks(20).enumerate().map(|(number, lines)| {
        let value = lines.concat().escape_ascii().to_string();
        format!("{number}\t{value}\n").into_bytes()
    });
    rows.flatten().collect()
}

fn reading(folder: &str, format: &str, split_bytes: u64) -> Job {
    words(&format!(
        "-Dfs.local.block.size={split_bytes} -Dmapred.reduce.tasks=0 -mapper cat -inputformat {format} -input {folder}"
    ))
}

#[test]
#[ignore = "needs Java and Maven"]
fn hadoop_reads_all_that_we_write_and_splits_it_as_we_do() {
    let (sandbox, table) = (Sandbox::new(), table());
    sandbox.write("table", &table);
    let mut readings = Vec::new();
    for (number, (settings, format)) in formats().into_iter().enumerate() {
        let folder = format!("written/{number}");
        run_exactly(
            &sandbox,
            &words(&format!(
                "{settings} -numReduceTasks 0 -mapper cat -input table"
            )),
            &folder,
        );
        readings.push(reading(&folder, format, 1 << 25));
        if settings.contains("BZip2") || format != "TextInputFormat" {
            readings.push(reading(
                &folder,
                format,
                if format == "TextInputFormat" {
                    17_000
                } else {
                    250_000
                },
            ));
        }
    }
    run_on_hadoop(&sandbox, &readings);
    for (number, job) in readings.iter().enumerate() {
        run_exactly(&sandbox, job, &format!("ours/{number}"));
        let [mut ours, mut theirs] =
            ["ours", "theirs"].map(|side| parts(&sandbox, &format!("{side}/{number}")));
        assert_same(
            &sorted_lines(&theirs),
            &sorted_lines(std::slice::from_ref(&table)),
        );
        assert_same(&ours.concat(), &table);
        ours.sort();
        theirs.sort();
        assert!(ours == theirs, "the splits differ in {job:?}");
    }
}

#[test]
#[ignore = "needs Java and Maven"]
fn we_read_all_that_hadoop_writes() {
    let (sandbox, table) = (Sandbox::new(), table());
    sandbox.write("table", &table);
    let formats: Vec<_> = formats()
        .into_iter()
        .filter(|(settings, _)| !settings.contains("pipemill"))
        .collect();
    let writing = |(settings, _): &(String, _)| {
        words(&format!(
            "{settings} -numReduceTasks 0 -mapper cat -input table"
        ))
    };
    run_on_hadoop(&sandbox, &formats.iter().map(writing).collect::<Vec<_>>());
    for (number, (_, format)) in formats.iter().enumerate() {
        run_exactly(
            &sandbox,
            &reading(&format!("theirs/{number}"), format, 20_000),
            &format!("ours/{number}"),
        );
        assert_same(&parts(&sandbox, &format!("ours/{number}")).concat(), &table);
    }
}
