//! What is said while a job runs and when it ends, on a terminal and off it.

use std::fs::File;
use std::io::Read;

use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use rustix::termios::{Winsize, tcsetwinsize};

use crate::support::{Sandbox, log_lines};

const ERASE: &str = "\r\x1b[K";

/// What `script` writes to a standard error that is a terminal of this width.
fn on_terminal(sandbox: &Sandbox, columns: u16, script: &str) -> String {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let master = openpt(flags).unwrap();
    unlockpt(&master).unwrap();
    let size = Winsize {
        ws_row: 24,
        ws_col: columns,
        ws_xpixel: 0,
        ws_ypixel: 0,
    };
    tcsetwinsize(&master, size).unwrap();
    let terminal = ioctl_tiocgptpeer(&master, flags).unwrap();
    let mut child = (sandbox.command("bash").args(["-ec", script]))
        .env("TERM", "xterm")
        .stderr(terminal)
        .spawn()
        .unwrap();
    let mut shown = Vec::new();
    // A terminal ends with an error, once the other side is closed.
    let _ = File::from(master).read_to_end(&mut shown);
    assert!(child.wait().unwrap().success());
    String::from_utf8(shown).unwrap()
}

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    for name in ["a", "b", "c", "d"] {
        sandbox.write(format!("logs/{name}"), &log_lines(1, 100_000)[..100_000]);
    }
    sandbox
}

const SLOW_JOB: &str = "pipemill run -j1 -m 'sleep 0.3; echo hello >&2; cat' logs";

#[test]
fn a_terminal_shows_progress_that_gives_way_to_messages_and_the_summary() {
    let shown = on_terminal(&sandbox(), 100, &format!("{SLOW_JOB} -o out.bz2"));
    for part in ["mapping ", " of 400.0 kB, ", "/s", " s left"] {
        assert!(shown.contains(part), "{shown:?}");
    }
    let lines = shown.lines().map(|line| line.rsplit(ERASE).next().unwrap());
    let left: Vec<_> = lines.collect();
    assert_eq!(left[..4], ["hello"; 4]);
    assert!(left[4].starts_with("pipemill: 4 inputs, 400.0 kB in, ") && left[4].contains(":1), "));
    assert_eq!(left.len(), 5);
}

#[test]
fn progress_never_wraps() {
    let shown = on_terminal(&sandbox(), 20, &format!("{SLOW_JOB} -o out"));
    let drawn = shown.lines().flat_map(|line| line.rsplit(ERASE).skip(1));
    assert_eq!(drawn.map(str::len).max(), Some(19), "{shown:?}");
}

#[test]
fn no_progress_is_shown_where_it_would_be_in_the_way() {
    for ending in ["-q -o out", "-o out 2>&1 | cat >&2", "| cat > /dev/null"] {
        let shown = on_terminal(&sandbox(), 100, &format!("{SLOW_JOB} {ending}"));
        assert!(
            !shown.contains("mapping") && !shown.contains(ERASE),
            "{shown:?}"
        );
        assert_eq!(shown.contains("pipemill:"), ending.starts_with('|'));
    }
}

#[test]
fn sigusr1_prints_the_status_and_the_job_goes_on() {
    let script = "echo $$ > pid
        exec pipemill run -q -m 'cat > /dev/null; kill -USR1 $(< pid); until [ -s said ]; do sleep 0.01; done; echo done' \
            logs/a 2> said";
    let sandbox = sandbox();
    sandbox.bash(script).prints("done\n");
    let said = String::from_utf8(sandbox.read("said")).unwrap();
    assert!(
        said.starts_with("pipemill: mapping 100%, 100.0 kB of 100.0 kB, "),
        "{said}"
    );
}

#[test]
fn verbose_says_where_the_time_went() {
    let sandbox = sandbox();
    let ran = sandbox.bash("pipemill run -v -m 'sleep 1; cat' -o out.gz logs/a");
    for part in [
        "\n  mapper ",
        "\n  compress ",
        "limited by the mapper, which mostly waited",
    ] {
        ran.says(part).succeeds();
    }
    sandbox
        .bash("{ sleep 1; cat logs/a; } | pipemill compress -v --codec lz4 > out.lz4")
        .says("waiting in reading the input");
    sandbox
        .bash("pipemill cat -v logs{,,,,} | { sleep 1; wc -c; }")
        .says("waiting in writing the output");
}
