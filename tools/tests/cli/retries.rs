//! `--retries` and `--timeout`.

use crate::support::{Sandbox, log_lines};

#[test]
fn a_failed_attempt_leaves_no_trace_in_the_output() {
    let (sandbox, log) = (Sandbox::new(), log_lines(1, 700_000));
    sandbox.write("log", &log);
    // Passes its input on, and then fails if it has never seen that input.
    sandbox.write(
        "flaky",
        "cat > in.$$; cat in.$$; ! mkdir seen/$1$(cksum < in.$$ | tr -d ' ') 2> /dev/null",
    );
    let sorted = sandbox
        .bash("sort -s -t $'\\t' -k1,1 log")
        .succeeds()
        .to_vec();
    let cases = [
        ("$run log", &log),
        ("cat log | $run", &log),
        ("cat log | $run --whole-files --line-ends lf", &log),
        ("$run -fo out/ log; cat out/part-*", &log),
        (
            "$run -fo out/ --whole-files --codec zstd log; pipemill cat out",
            &log,
        ),
        ("$run --combiner 'sh flaky c' -r 'sh flaky r' log", &sorted),
    ];
    for (script, expected) in cases {
        let script = format!(
            "rm -rf seen; mkdir seen; run() {{ pipemill run -m 'sh flaky m' --retries 1 \"$@\"; }}; run=run; {script}"
        );
        sandbox.bash(&script).prints(expected).says("tried again");
    }
}

#[test]
fn nothing_is_run_again_unasked_or_beyond_the_limit() {
    let sandbox = Sandbox::new();
    sandbox.write("log", "line\n");
    for (options, run_count) in [("", 1), ("--retries 2", 3)] {
        sandbox
            .bash(&format!(
                ": > runs; pipemill run {options} -m 'echo >> runs; false' log"
            ))
            .exits(1);
        assert_eq!(sandbox.read("runs").len(), run_count);
    }
}

#[test]
fn a_timeout_counts_silence_and_ends_the_whole_group() {
    let sandbox = Sandbox::new();
    sandbox.write("log", "line\n");
    let hung =
        "pipemill run --timeout 300ms -m 'trap \"\" TERM; sleep 60 & echo $! > child; wait' log";
    sandbox
        .bash(hung)
        .exits(1)
        .says("made no progress for 300ms");
    sandbox
        .bash("while grep -qs 'State:.[RS]' /proc/$(cat child)/status; do ((SECONDS < 20)); done")
        .succeeds();

    let slow = "pipemill run --timeout 2s -m 'for n in {1..12}; do sleep 0.2; echo -n .; done' log";
    sandbox.bash(slow).prints(".".repeat(12));
    let stalled_reader = "seq 2000000 | pipemill run --timeout 2s -m 'cat -' | (sleep 2.5; wc -l)";
    sandbox.bash(stalled_reader).prints("2000000\n");
}

#[test]
fn the_run_on_the_header_alone_is_tried_again_too() {
    let script = "seq 3 | pipemill run --header 1 --retries 1 -m 'cat; ! mkdir once 2> /dev/null'";
    Sandbox::new()
        .bash(script)
        .prints("1\n2\n3\n")
        .says("tried again");
}
