//! mrjob's own examples, with pipemill as its `hadoop`, against mrjob's inline runner.

use crate::support::{Ran, Sandbox, log_lines};

/// `inline JOB ARGS` and `on_hadoop JOB ARGS` run an example. `$TMP` is where steps keep files.
const PRELUDE: &str = r#"mkdir -p bin tmp; ln -sf "$(command -v pipemill)" bin/hadoop
    examples=$(python3 -c 'import mrjob.examples as it; print(it.__path__[0])')
    export TMPDIR=$PWD/tmp LC_ALL=C.UTF-8 PYTHONHASHSEED=0
    inline() { python3 "$examples/$1.py" --no-conf -q -r inline "${@:2}"; }
    on_hadoop() {
        python3 "$examples/$1.py" --no-conf -r hadoop --hadoop-bin "$PWD/bin/hadoop" \
            --hadoop-streaming-jar hadoop-streaming.jar --hadoop-tmp-dir "$TMP" "${@:2}"
    }"#;

const ON_HDFS: &str = "TMP=hdfs:///tmp/mrjob";

fn run(script: &str) -> Ran {
    let sandbox = Sandbox::new();
    sandbox.write("log", log_lines(1, 20_000));
    sandbox.bash(&format!("{PRELUDE}\n{script}"))
}

/// Asserts that `job` prints the same lines both ways, and gives mrjob's log.
fn compare(setting: &str, job: &str) -> Ran {
    let ran = run(&format!(
        "{setting}; inline {job} | sort > expected; test -s expected
        on_hadoop {job} | sort | diff expected - >&2"
    ));
    ran.succeeds();
    ran
}

const POEMS: &str = "$examples/docs-to-classify/t*-milne*";

#[test]
#[ignore = "needs HDFS and mrjob"]
fn jobs_of_one_step_give_what_they_give_inline() {
    for job in ["mr_wc", "mr_count_lines_right"] {
        compare(ON_HDFS, &format!("{job} log {POEMS}"));
    }
}

#[test]
#[ignore = "needs HDFS and mrjob"]
fn jobs_of_several_steps_give_what_they_give_inline() {
    compare(ON_HDFS, &format!("mr_most_used_word {POEMS}")).says("Running step 2 of 2");
    compare(
        ON_HDFS,
        &format!("mr_next_word_stats -D mapreduce.job.reduces=3 {POEMS}"),
    );
}

/// Its mappers fetch their own input, with `hadoop fs -copyToLocal`.
#[test]
#[ignore = "needs HDFS and mrjob"]
fn the_text_classifier_gives_what_it_gives_inline() {
    compare(ON_HDFS, &format!("mr_text_classifier {POEMS}"));
}

#[test]
#[ignore = "needs mrjob"]
fn no_cluster_is_needed() {
    let setting = "unset HADOOP_CONF_DIR; TMP=file://$PWD/tmp";
    compare(setting, &format!("mr_most_used_word {POEMS}"));
}

#[test]
#[ignore = "needs HDFS and mrjob"]
fn mrjob_finds_the_counters() {
    let ran = compare(ON_HDFS, "mr_word_freq_count log");
    let line_count = log_lines(1, 20_000)
        .iter()
        .filter(|byte| **byte == b'\n')
        .count();
    ran.says("Running job: job_")
        .says("\tMap-Reduce Framework\n");
    ran.says(&format!("\t\tMap input records={line_count}\n"));
    assert!(!ran.stderr().contains("No counters found"));
}

/// The inline runner cannot run commands, so grep itself is the reference.
#[test]
#[ignore = "needs HDFS and mrjob"]
fn a_command_is_a_mapper_and_a_failure_is_shown() {
    run(&format!(
        "{ON_HDFS}; on_hadoop mr_grep -e ERROR log | cmp - <(grep ERROR log)"
    ))
    .succeeds();
    run(&format!(
        "{ON_HDFS}; on_hadoop mr_boom --cleanup-on-failure ALL log"
    ))
    .exits(1)
    .says("Exception: BOOM")
    .says("Step 1 of 1 failed");
}
