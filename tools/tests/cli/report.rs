//! `--report`, as data and as a page in a browser.

use serde_json::Value;

use crate::support::{Sandbox, log_lines};

const MARKUP: &str = "<img id=planted src=x onerror=\"document.title='ran'\">&amp;";

fn json(sandbox: &Sandbox, name: &str) -> Value {
    serde_json::from_slice(&sandbox.read(name)).unwrap()
}

fn total(list: &Value, field: &str) -> f64 {
    let items = list.as_array().unwrap().iter();
    items.map(|item| item[field].as_f64().unwrap()).sum()
}

#[test]
fn a_jobs_report_agrees_with_its_files() {
    let sandbox = Sandbox::new();
    sandbox.write("log", log_lines(1, 1_000_000));
    sandbox
        .bash("pipemill run -m 'echo hi >&2; cat' --chunk-size 100k -j3 -o out.bz2 --report r.json log")
        .prints("");
    let report = json(&sandbox, "r.json");
    assert_eq!(report["schema_version"], 1);
    assert_eq!(report["status"], "succeeded");
    assert_eq!(report["messages"], "hi\n".repeat(10));
    let last_reading = report["throughput"].as_array().unwrap().last().unwrap();
    for totals in [&report["counters"], last_reading] {
        assert_eq!(totals["input_bytes"], sandbox.read("log").len());
        assert_eq!(totals["output_bytes"], sandbox.read("out.bz2").len());
    }
    assert_eq!(total(&report["timeline"], "attempts"), 10.0);
    let stages = report["stages"].as_array().unwrap().iter();
    let names: Vec<_> = stages.map(|stage| &stage["name"]).collect();
    assert_eq!(names, ["read", "mapper", "compress", "write", "other"]);
    let serial = report["serial"].as_array().unwrap().iter();
    let names: Vec<_> = serial.map(|kind| &kind["name"]).collect();
    assert_eq!(names, ["input", "output"]);
    let cores = report["saturating_cores"].as_f64().unwrap();
    assert!((cores * total(&report["serial"], "share") - 1.0).abs() < 1e-9);
}

#[test]
fn failures_are_reported_too() {
    let sandbox = Sandbox::new();
    sandbox
        .write("a", "1\n")
        .write("b", "2\n")
        .write("b.bz2", "taken");
    sandbox
        .bash("pipemill run -m 'exit 7' --report run.json a")
        .exits(1);
    sandbox
        .bash("pipemill compress --report files.json a b")
        .exits(1);
    for (name, attempts, error) in [("run.json", 1.0, "status 7"), ("files.json", 2.0, "1 ")] {
        let report = json(&sandbox, name);
        assert_eq!(report["status"], "failed");
        assert!(
            report["error"].as_str().unwrap().contains(error),
            "{report}"
        );
        assert_eq!(total(&report["timeline"], "attempts"), attempts);
        assert_eq!(total(&report["timeline"], "failed_attempts"), 1.0);
    }
}

#[test]
fn a_report_replaces_only_a_report_and_a_bad_name_stops_the_job_early() {
    let sandbox = Sandbox::new();
    sandbox.write("data.json", "{}\n");
    for name in ["r.html", "r.json", "r.html", "r.json"] {
        let script = format!("pipemill run --report {name} data.json");
        sandbox.bash(&script).prints("{}\n");
    }
    let refusals = [
        ("data.json", "is not an earlier report"),
        ("nowhere/r.json", "No such file"),
        ("r.txt", "must end in .html or .json"),
    ];
    for (name, cause) in refusals {
        let script = format!("pipemill run -o out --report {name} data.json");
        sandbox.bash(&script).exits(1).says(cause);
    }
    assert_eq!(sandbox.names("."), ["data.json", "r.html", "r.json"]);
    sandbox
        .bash("pipemill run -o both.json --report both.json data.json")
        .exits(1);
    sandbox.bash("cat data.json both.json").prints("{}\n{}\n");
}

/// The page as Chromium has understood it.
pub fn in_browser(sandbox: &Sandbox, page: &str) -> String {
    let script = format!(
        "[ $UID = 0 ] && as_root=--no-sandbox
        chromium --headless $as_root --disable-gpu --no-first-run --disable-background-networking \
            --disable-component-update --host-resolver-rules='MAP * ~NOTFOUND' \
            --user-data-dir=profile --dump-dom \"file://$PWD/{page}\""
    );
    let dom = String::from_utf8(sandbox.bash(&script).succeeds().to_vec()).unwrap();
    assert!(!dom.contains("NaN") && !dom.contains("\"inf") && !dom.contains("<script"));
    dom
}

#[test]
#[ignore = "needs chromium"]
fn names_and_messages_stay_text_in_a_browser() {
    let sandbox = Sandbox::new();
    sandbox.write(MARKUP, log_lines(1, 100_000));
    let mapper = "echo \"</pre></svg></title>$map_input_file\" >&2; cat; exit 1";
    sandbox
        .pipemill(&[
            "run", "-m", mapper, "-o", "out", "--report", "r.html", MARKUP,
        ])
        .exits(1);
    let dom = in_browser(&sandbox, "r.html");
    assert!(!dom.contains("<img"), "{dom}");
    assert!(dom.contains("<title>Job on &lt;img id=planted"), "{dom}");
    assert!(
        dom.contains("&lt;/pre&gt;&lt;/svg&gt;&lt;/title&gt;&lt;img"),
        "{dom}"
    );
    assert!(dom.contains("<polyline class=\"input\"") && dom.contains("<rect class=\"failed\""));
}

#[test]
fn partition_sizes_are_those_of_the_parts() {
    let sandbox = Sandbox::new();
    sandbox.write("log", log_lines(1, 300_000));
    let script = "pipemill run -r 'cat -' -t ' ' --partitions 5 -o out/ --report r.json log";
    sandbox.bash(script).succeeds();
    let sizes = [0, 1, 2, 3, 4].map(|part| sandbox.read(format!("out/part-0000{part}")).len());
    assert_eq!(
        json(&sandbox, "r.json")["partition_bytes"],
        Value::from(sizes)
    );
}

#[test]
fn streaming_logs_hadoops_percentages_and_reports_its_programs_counters() {
    let sandbox = Sandbox::new();
    let mapper = "echo reporter:counter:Logs,Odd lines,-3 >&2; cat";
    sandbox
        .write("log", log_lines(1, 50_000))
        .write("map.sh", mapper);
    let script = "pipemill streaming -D pipemill.report=r.json -input log -output out \
        -file map.sh -mapper 'sh map.sh' -reducer cat -numReduceTasks 2";
    let ran = sandbox.bash(script);
    ran.says("map 100% reduce 100%\n").succeeds();
    let report = json(&sandbox, "r.json");
    assert_eq!(report["program_counters"]["Logs,Odd lines"], -3);
    assert_eq!(report["counters"]["input_bytes"], sandbox.read("log").len());
    assert_eq!(report["partition_bytes"].as_array().unwrap().len(), 2);
    assert_eq!(report["messages"], ran.stderr());
}
