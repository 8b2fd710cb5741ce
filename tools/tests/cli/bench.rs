//! `bench`: what it says about sizes must be true. Speeds only have to be there.

use serde_json::Value;

use crate::report::in_browser;
use crate::support::{Sandbox, log_lines};

fn bench(sandbox: &Sandbox, arguments: &str) -> Value {
    let ran = sandbox.bash(&format!("pipemill bench --json -j2 {arguments}"));
    serde_json::from_slice(ran.succeeds()).unwrap()
}

fn column<'a>(rows: &'a Value, field: &str) -> Vec<&'a Value> {
    let rows = rows.as_array().unwrap().iter();
    rows.map(|row| &row[field]).collect()
}

#[track_caller]
fn assert_near(found: &Value, expected: usize, tolerance: f64) {
    let error = found.as_f64().unwrap() / expected as f64 - 1.0;
    assert!(error.abs() <= tolerance, "{found} for {expected}");
}

#[test]
fn small_inputs_are_measured_whole_and_left_as_they_were() {
    let sandbox = Sandbox::new();
    let (first, second) = (log_lines(1, 60_000), log_lines(2, 9000));
    sandbox
        .write("logs/a", &first)
        .write("logs/b", &second)
        .write("logs/empty", "");
    sandbox
        .bash("mkdir tmp; pipemill compress --rm --codec gzip logs/b")
        .succeeds();
    let results = bench(&sandbox, "--tmp-dir tmp logs");
    assert_eq!(results["schema_version"], 1);
    assert_eq!(results["content_bytes"], first.len() + second.len());
    assert_eq!(results["sample_bytes"], first.len() + second.len());
    let stages = column(&results["stages"], "name");
    for stage in [
        "read again, pread",
        "decompress",
        "line scan",
        "pipe through cat",
        "sort",
    ] {
        assert!(stages.contains(&&stage.into()), "{stages:?}");
    }
    let rates = column(&results["stages"], "bytes_per_second");
    assert!(rates.iter().all(|rate| rate.as_f64().unwrap() > 0.0));
    let archives =
        sandbox.bash("for it in logs/[ab]*; do pipemill cat $it | pipemill compress; done");
    assert_eq!(results["codecs"][1]["level"], 9);
    assert_near(
        &results["codecs"][1]["projected_bytes"],
        archives.succeeds().len(),
        0.0,
    );
    assert_eq!(sandbox.names("logs"), ["a", "b.gz", "empty"]);
    assert!(sandbox.names("tmp").is_empty());
}

#[test]
fn a_sample_predicts_the_whole() {
    let sandbox = Sandbox::new();
    let text = [log_lines(1, 10_000_000), b"the same line\n".repeat(700_000)].concat();
    sandbox
        .write("mixed", &text)
        .write("even", log_lines(1, 20_000_000));
    sandbox.bash("pipemill compress mixed even").succeeds();
    let plain = bench(&sandbox, "--memory 32M mixed");
    assert!(plain["sample_bytes"].as_u64().unwrap() < 9_000_000);
    assert_near(
        &plain["codecs"][1]["projected_bytes"],
        sandbox.read("mixed.bz2").len(),
        0.2,
    );
    let packed = bench(&sandbox, "--memory 32M even.bz2");
    assert_near(&packed["content_bytes"], 20_000_000, 0.1);
}

#[test]
fn the_slow_program_is_named_as_the_bottleneck() {
    let sandbox = Sandbox::new();
    sandbox.write("log", log_lines(1, 9000));
    let results = bench(
        &sandbox,
        "-m 'test $map_input_file && cut -f1' -r 'sleep 1; uniq -c' log",
    );
    let limit = results["limit"].as_str().unwrap();
    assert!(
        limit.starts_with("The bottleneck of this job is reducer"),
        "{limit}"
    );
    assert_eq!(column(&results["programs"]["scaling"], "workers"), [1, 2]);
}

#[test]
fn what_cannot_be_measured_is_refused_with_its_cause() {
    let sandbox = Sandbox::new();
    sandbox.write("empty", "").write("log", log_lines(1, 9000));
    sandbox
        .bash("pipemill compress < log | head -c 900 > cut.bz2")
        .succeeds();
    let cases = [
        ("empty", "holds nothing to measure"),
        ("missing", "cannot read missing"),
        ("<(cat log)", "cannot be sampled"),
        ("cut.bz2", "cut.bz2: "),
        ("-j0 log", "number of jobs"),
        ("-m 'echo KeyError >&2; exit 3' log", "KeyError"),
    ];
    for (arguments, cause) in cases {
        sandbox
            .bash(&format!("pipemill bench {arguments}"))
            .exits(1)
            .says(cause);
    }
}

#[test]
#[ignore = "needs bzip2, lbzip2, pbzip2, pigz, zstd and chromium"]
fn peers_are_compared_and_the_page_has_a_dot_for_each_level() {
    let sandbox = Sandbox::new();
    sandbox.write("log", log_lines(1, 50_000));
    let results = bench(
        &sandbox,
        "--compare --report r.html -m 'cat # <img src=x>' log",
    );
    for peer in ["pipemill", "bzip2", "lbzip2", "pbzip2", "pigz", "zstd"] {
        assert!(column(&results["peers"], "program").contains(&&peer.into()));
    }
    let dom = in_browser(&sandbox, "r.html");
    assert_eq!(
        dom.matches("<circle").count(),
        column(&results["codecs"], "codec").len()
    );
    assert!(dom.contains("cat # &lt;img src=x&gt;"));
}
