//! `--rm` never loses a line.

use std::fs::File;
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use crate::support::{Sandbox, assert_same, bunzip2, log_lines};

#[test]
fn a_live_folder_needs_no_force_night_after_night() {
    let sandbox = Sandbox::new();
    sandbox
        .write("logs/old", "old\n")
        .write("logs/live", "one\n");
    let mut writer = File::options()
        .append(true)
        .open(sandbox.path("logs/live"))
        .unwrap();
    for _ in 0..2 {
        sandbox
            .bash("pipemill compress -r --rm logs")
            .prints("")
            .says("logs/live: is open for writing");
        assert_eq!(sandbox.names("logs"), ["live", "old.bz2"]);
        writer.write_all(b"more\n").unwrap();
    }
    sandbox
        .bash("pipemill compress --rm logs/live")
        .exits(1)
        .says("is open for writing");
    drop(writer);
    // A child that another test was just starting may hold the descriptor for a moment more.
    let script = "for try in {1..50}; do pipemill compress --rm logs/live && break; sleep 0.1; done; pipemill cat logs";
    sandbox.bash(script).prints("one\nmore\nmore\nold\n");
    assert_eq!(sandbox.names("logs"), ["live.bz2", "old.bz2"]);
}

#[test]
fn an_existing_archive_is_replaced_only_by_its_continuation() {
    let sandbox = Sandbox::new();
    sandbox
        .bash("echo one > log; pipemill compress log; pipemill compress --rm log")
        .succeeds();
    assert_eq!(sandbox.names("."), ["log.bz2"]);

    for other in ["other\n", "on", ""] {
        let script = format!("printf '{other}' > log; pipemill compress -f --rm log");
        sandbox.bash(&script).exits(1).says("may be the only copy");
        assert_eq!(bunzip2(&sandbox.read("log.bz2")), b"one\n");
    }
    sandbox
        .bash("printf 'one\ntwo\n' > log; pipemill compress --rm log")
        .exits(1)
        .says("-f replaces it");
    sandbox
        .bash("pipemill compress -f --rm log; ls; pipemill cat log.bz2")
        .prints("log.bz2\none\ntwo\n");
}

#[test]
fn a_link_to_the_source_is_no_archive_of_it() {
    let sandbox = Sandbox::new();
    sandbox
        .bash("echo one | pipemill compress > log")
        .succeeds();
    for link in ["ln -sf", "ln -f"] {
        sandbox
            .bash(&format!(
                "{link} log log.bz2; pipemill compress -f --rm --recompress log"
            ))
            .exits(1);
        assert_eq!(bunzip2(&sandbox.read("log")), b"one\n");
    }
}

#[test]
fn trailing_junk_keeps_the_source() {
    let sandbox = Sandbox::new();
    let script =
        "(echo one | pipemill compress; echo padding) > a.bz2; pipemill decompress --rm a.bz2; ls";
    sandbox
        .bash(script)
        .prints("a\na.bz2\n")
        .says("trailing junk")
        .says("is kept");
}

#[test]
fn what_a_killed_run_left_is_put_in_order() {
    let sandbox = Sandbox::new();
    let script = "mkdir d; cd d
        echo a > .a.pipemill-rm; echo a | pipemill compress > a.bz2; echo half > .gone.bz2.pipemill-tmp
        echo b > b; echo half > .b.bz2.pipemill-tmp
        pipemill compress -r --rm --exclude '.*' .
        echo c > .c.pipemill-rm; pipemill compress --rm c
        ls -A; pipemill cat .";
    sandbox
        .bash(script)
        .prints("a.bz2\nb.bz2\nc.bz2\na\nb\nc\n");
    let script = "echo old > .e.pipemill-rm; echo new > e; pipemill compress e; cat e.kept-*";
    sandbox.bash(script).prints("old\n");
}

#[test]
fn many_files_go_within_a_low_limit_on_descriptors() {
    let sandbox = Sandbox::new();
    let script = "mkdir d; for n in {100..499}; do echo $n > d/$n; done
        ulimit -n 256; pipemill compress -r --rm -j 64 d; pipemill cat d | cmp - <(seq 100 499); ls d | grep -c bz2$";
    sandbox.bash(script).prints("400\n");
}

#[test]
fn a_writer_that_opens_the_log_for_each_line_loses_none() {
    let (sandbox, is_done) = (Sandbox::new(), AtomicBool::new(false));
    let start = log_lines(1, 20_000);
    sandbox.write("log", &start);
    let expected = std::thread::scope(|scope| {
        let writer = scope.spawn(|| {
            let mut written = start;
            for number in (0_u64..).take_while(|_| !is_done.load(Relaxed)) {
                let line = format!("line {number}\n");
                let log = File::options()
                    .append(true)
                    .create(true)
                    .open(sandbox.path("log"));
                log.unwrap().write_all(line.as_bytes()).unwrap();
                written.extend(line.bytes());
                std::thread::sleep(Duration::from_micros(number * 7919 % 20_000));
            }
            written
        });
        let script = "mkdir kept; for round in {100..160}; do
            pipemill compress --rm log 2> /dev/null || true
            for file in log.kept-* log.bz2; do test ! -e $file || mv $file kept/$round-$file; done
        done";
        let ran = sandbox.bash(script);
        is_done.store(true, Relaxed);
        ran.succeeds();
        writer.join().unwrap()
    });
    assert_same(
        sandbox.bash("touch log; pipemill cat kept log").succeeds(),
        &expected,
    );
}
