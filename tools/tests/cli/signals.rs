//! However a job is stopped, no process of it stays, and no file for longer than the next run.

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Stdio};

use libc::{SIGCONT, SIGHUP, SIGINT, SIGKILL, SIGPIPE, SIGTERM};

use crate::support::{Sandbox, log_lines, soon};

/// Unless there is a file named `go`, this stays with a grandchild that ignores SIGTERM, one in a
/// process group of its own, one in a session of its own, and one with no environment.
const STUBBORN: &str = r#"#!/bin/bash
test -e "$HOME/go" && exec cat
(trap '' TERM; exec sleep 101) &
timeout 102 sleep 102 &
setsid sleep 103 &
env -i sleep 104 &
wait
"#;

const JOBS: [&str; 4] = [
    "run -m ~/stubborn -o out.bz2 log",
    "run -m 'cat | ~/stubborn' -o out/ log",
    "run -m 'cat -' -r ~/stubborn -o out/ log",
    "streaming -input log -output out -file stubborn -mapper stubborn -reducer 'cat -'",
];

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox
        .write("log", "one\ntwo\n")
        .write("stubborn", STUBBORN);
    sandbox.bash("chmod +x stubborn; mkdir tmp").succeeds();
    sandbox
}

/// Starts a script in a process group of its own, as an interactive shell would.
fn start(sandbox: &Sandbox, script: &str) -> Child {
    let mut command = sandbox.command("env");
    command.args(["--default-signal", "bash", "-c", script]);
    command
        .env("HOME", sandbox.path("."))
        .env("TMPDIR", sandbox.path("tmp"));
    command
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .process_group(0)
        .spawn()
        .unwrap()
}

fn await_sleepers(sandbox: &Sandbox, count: usize) {
    let is_sleeper = |(_, words): &(i32, String)| words.starts_with("sleep 1");
    let have_started = || sandbox.processes().into_iter().filter(is_sleeper).count() == count;
    assert!(soon(have_started), "{:?}", sandbox.processes());
}

fn send(process: i32, signal: i32) {
    // SAFETY: the call takes plain integers.
    unsafe { libc::kill(process, signal) };
}

fn ending_signal(child: &mut Child) -> Option<i32> {
    assert!(soon(|| child.try_wait().unwrap().is_some()));
    child.wait().unwrap().signal()
}

#[test]
fn a_polite_signal_ends_every_descendant_and_leaves_no_file() {
    for (job, signal) in JOBS
        .into_iter()
        .zip([SIGINT, SIGTERM, SIGHUP].into_iter().cycle())
    {
        let sandbox = sandbox();
        let mut child = start(&sandbox, &format!("exec pipemill {job}"));
        await_sleepers(&sandbox, 4);
        send(-(child.id() as i32), signal);
        assert_eq!(ending_signal(&mut child), Some(signal), "{job}");
        sandbox.falls_idle();
        assert_eq!(sandbox.names("."), ["log", "stubborn", "tmp"]);
        assert_eq!(sandbox.names("tmp"), [""; 0]);
    }
}

#[test]
fn after_sigkill_no_descendant_lingers_and_the_next_run_clears_up() {
    for job in JOBS {
        let sandbox = sandbox();
        let mut child = start(&sandbox, &format!("exec pipemill {job}"));
        await_sleepers(&sandbox, 4);
        // As `pkill -9 -f pipemill` would.
        for (process, _) in sandbox
            .processes()
            .iter()
            .filter(|it| it.1.contains("pipemill"))
        {
            send(*process, SIGKILL);
        }
        assert_eq!(ending_signal(&mut child), Some(SIGKILL));
        sandbox.falls_idle();
        assert!(
            !sandbox
                .names(".")
                .iter()
                .any(|name| name.starts_with("out"))
        );

        sandbox.write("go", "");
        assert!(
            start(&sandbox, &format!("pipemill {job}"))
                .wait()
                .unwrap()
                .success()
        );
        let script = "pipemill cat out* | tr -d '\\t'; rm -r out*; ls -A . tmp";
        sandbox
            .bash(script)
            .prints("one\ntwo\n.:\ngo\nlog\nstubborn\ntmp\n\ntmp:\n");
    }
}

#[test]
fn a_failure_ends_the_other_mappers_and_success_spares_a_daemon() {
    let sandbox = sandbox();
    let mapper = "if grep -q one; then ./stubborn; else sleep 0.3; exit 3; fi";
    let script = format!("pipemill run -j2 --chunk-size 1 -m '{mapper}' log");
    sandbox.bash(&script).exits(1).says("status 3");
    sandbox.falls_idle();

    let script = "pipemill run -m 'setsid sleep 105 &> /dev/null & cat' log";
    sandbox.bash(script).prints("one\ntwo\n");
    await_sleepers(&sandbox, 1);
    send(sandbox.processes()[0].0, SIGKILL);
}

#[test]
fn a_signal_ends_a_wait_on_any_pipe() {
    let jobs = [
        "compress -c fifo",
        "run -m 'cat -' fifo",
        "cat big",
        "run -m 'cat -' big",
        "run -m 'cat >&2' -o out big 2>&1",
        "run -o unread log",
    ];
    let sandbox = sandbox();
    sandbox.write("big", log_lines(1, 5_000_000));
    sandbox.bash("mkfifo fifo unread").succeeds();
    let mut children = jobs.map(|job| start(&sandbox, &format!("exec pipemill {job}")));
    std::thread::sleep(std::time::Duration::from_millis(500));
    children
        .iter()
        .for_each(|child| send(child.id() as i32, SIGTERM));
    for (child, job) in children.iter_mut().zip(jobs) {
        assert_eq!(ending_signal(child), Some(SIGTERM), "{job}");
    }
    sandbox.falls_idle();
}

#[test]
fn head_ends_a_job_quietly_and_a_crash_is_still_a_crash() {
    let sandbox = Sandbox::new();
    sandbox.write("log", log_lines(1, 5_000_000));
    for job in [
        "cat",
        "compress -c --codec lz4",
        "run -m 'cat -'",
        "run -m 'cat | cat'",
        "run -r 'cat -'",
    ] {
        let script = format!("pipemill {job} log | head -c 1 > /dev/null");
        let ran = sandbox.bash(&script);
        assert_eq!(ran.exits(128 + SIGPIPE).stderr(), "", "{job}");
        sandbox.falls_idle();
    }
    let ran = sandbox.bash("pipemill run -m 'kill -PIPE $$' log | cat");
    ran.exits(1).says("SIGPIPE");
}

#[test]
fn signals_that_the_parent_ignores_do_no_harm() {
    let sandbox = sandbox();
    let script =
        "env --ignore-signal=HUP,CHLD pipemill run -m 'kill -HUP $PPID; sleep 0.2; cat' log";
    sandbox.bash(script).prints("one\ntwo\n");
}

#[test]
fn time_spent_suspended_is_no_timeout() {
    let mapper = "kill -STOP $PPID; sleep 2.5; kill -CONT $PPID; sleep 0.1; cat";
    let ran = sandbox().pipemill(&["run", "--timeout", "2s", "-m", mapper, "log"]);
    ran.prints("one\ntwo\n");
}

#[test]
fn a_suspended_mapper_goes_on_when_continued() {
    let sandbox = sandbox();
    let script = "exec pipemill run -m 'echo $$ > pid; kill -STOP $$; cat' log";
    let mut child = start(&sandbox, script);
    assert!(soon(|| {
        let written = std::fs::read_to_string(sandbox.path("pid")).unwrap_or_default();
        if let Ok(mapper) = written.trim().parse() {
            send(mapper, SIGCONT);
        }
        child.try_wait().unwrap().is_some()
    }));
    assert_eq!(child.wait_with_output().unwrap().stdout, b"one\ntwo\n");
}
