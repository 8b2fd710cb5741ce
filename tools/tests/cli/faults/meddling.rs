//! What others do to a live folder, done at each system call of `compress --rm` in turn.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};

use super::tracer::{Call, calls_of, trace};
use crate::support::{PROGRAM, Ran, Sandbox, bunzip2};

const ARGUMENTS: [&str; 4] = ["compress", "-r", "--rm", "logs"];

fn start() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("logs/log", "old\n");
    sandbox
}

/// Lets `meddle` act at each call in turn. It returns the lines that must survive.
fn sweep(meddle: impl Fn(&Sandbox) -> Vec<&'static str>, check: impl Fn(&Ran, &Call)) {
    let first = start();
    for call in calls_of(first.command(PROGRAM).args(ARGUMENTS)) {
        let (sandbox, mut expected) = (start(), vec!["old"]);
        let ran = trace(sandbox.command(PROGRAM).args(ARGUMENTS), |found| {
            if *found == call {
                expected = meddle(&sandbox);
            }
            None
        });
        check(&ran, &call);
        let (names, mut kept) = (sandbox.names("logs"), Vec::new());
        for name in &names {
            assert!(!name.starts_with('.'), "{name} is left after {call:?}");
            let stored = sandbox.read(format!("logs/{name}"));
            kept.extend(if name.ends_with(".bz2") {
                bunzip2(&stored)
            } else {
                stored
            });
        }
        let kept = String::from_utf8(kept).unwrap();
        let lost = expected.iter().find(|line| !kept.contains(**line));
        assert_eq!(lost, None, "at {call:?}: {names:?} {}", ran.stderr());
    }
}

fn succeeds(ran: &Ran, call: &Call) {
    assert!(ran.0.status.success(), "at {call:?}: {}", ran.stderr());
}

fn append(sandbox: &Sandbox) -> Vec<&'static str> {
    // The job is held up, so a wait for its lease would never end.
    let mut options = File::options();
    options
        .append(true)
        .create(true)
        .custom_flags(libc::O_NONBLOCK);
    let Ok(mut log) = options.open(sandbox.path("logs/log")) else {
        return vec!["old"];
    };
    log.write_all(b"new\n").unwrap();
    vec!["old", "new"]
}

#[test]
#[ignore = "needs ptrace"]
fn a_log_that_grows() {
    sweep(append, succeeds);
}

#[test]
#[ignore = "needs ptrace"]
fn a_log_that_is_rotated() {
    let rename = |sandbox: &Sandbox| {
        let _ = fs::rename(sandbox.path("logs/log"), sandbox.path("logs/log.1"));
        append(sandbox)
    };
    sweep(rename, succeeds);
    let copy_and_truncate = |sandbox: &Sandbox| {
        let _ = fs::copy(sandbox.path("logs/log"), sandbox.path("logs/log.1"));
        let _ = fs::write(sandbox.path("logs/log"), "");
        vec!["old"]
    };
    sweep(copy_and_truncate, succeeds);
}

#[test]
#[ignore = "needs ptrace"]
fn a_log_that_is_deleted_or_emptied_once_its_archive_is_seen() {
    for script in [
        "rm -f logs/log",
        ": > logs/log",
        "rm -f logs/log; echo later > logs/log",
    ] {
        let clear = |sandbox: &Sandbox| {
            if sandbox.path("logs/log.bz2").exists() {
                sandbox.bash(script).succeeds();
            }
            vec!["old"]
        };
        sweep(clear, succeeds);
    }
}

#[test]
#[ignore = "needs ptrace"]
fn a_second_job_on_the_same_folder() {
    let overtake = |sandbox: &Sandbox| {
        sandbox.pipemill(&ARGUMENTS);
        append(sandbox)
    };
    sweep(overtake, |ran, _| {
        assert!(matches!(ran.0.status.code(), Some(0 | 1)))
    });
}

#[test]
#[ignore = "needs ptrace"]
fn a_private_log_is_never_readable() {
    for arguments in [
        "compress -r --rm logs",
        "compress -r --output-dir copy logs",
        "run -f -o logs/log plain",
    ] {
        let sandbox = start();
        sandbox
            .bash("chmod go= logs logs/log; echo x > plain")
            .succeeds();
        let ran = trace(
            sandbox.command(PROGRAM).args(arguments.split(' ')),
            |call| {
                let folders = ["logs", "copy"].map(|folder| sandbox.path(folder).read_dir());
                for entry in folders.into_iter().flatten().flatten().flatten() {
                    let mode = entry.metadata().map_or(0, |metadata| metadata.mode());
                    assert_eq!(mode & 0o077, 0, "{entry:?} at {call:?}");
                }
                None
            },
        );
        ran.succeeds();
    }
}
