//! Fails, shortens and interrupts each system call of a small job in turn, and kills the job at
//! each. The input stays intact, the output is right or absent, and the next run clears up.

mod meddling;
mod sweep;
mod tracer;

use sweep::Case;
use tracer::{Fault, trace};

use crate::support::{PROGRAM, Sandbox, log_lines};

const LOGS: &str = "seq 300 > a.log; seq 7 900 > b.log";

#[test]
#[ignore = "needs ptrace"]
fn removing_sources() {
    let check = "test ! -e a.log; pipemill cat . | cmp - <(seq 300; seq 7 900)";
    for (setup, arguments) in [
        (LOGS, "compress -r --rm ."),
        (
            "seq 200 > a.log; pipemill compress a.log; seq 300 > a.log; seq 7 900 > b.log; pipemill compress b.log",
            "compress -rf --rm --reader pread -j1 .",
        ),
    ] {
        Case::new(setup, arguments.split(' '), check).sweep(|_| true);
    }
    let setup = "seq 300 | pipemill compress > a.log.bz2";
    let arguments = "decompress -r --rm .".split(' ');
    Case::new(setup, arguments, "seq 300 | cmp - a.log").sweep(|_| true);
}

#[test]
#[ignore = "needs ptrace"]
fn mapping_into_a_file() {
    let arguments = "run,-j2,-m,grep 1 | tr 1 x,-o,out.bz2,a.log,b.log".split(',');
    let check = "cat *.log | grep 1 | tr 1 x | cmp - <(pipemill cat out.bz2)";
    Case::new(LOGS, arguments, check).sweep(|_| true);
}

#[test]
#[ignore = "needs ptrace"]
fn mapping_over_an_old_folder() {
    let setup = format!("{LOGS}; pipemill run -o out/ b.log");
    let arguments = "run -j2 --reader pread -f -o out/ a.log b.log".split(' ');
    let check = "cat out/part-* | cmp - <(cat *.log)";
    Case::new(&setup, arguments, check).sweep(|_| true);
}

#[test]
#[ignore = "needs ptrace"]
fn splicing_a_large_file() {
    let arguments = "run,-j2,--chunk-size=600k,-m,cat -,-o,out,a.log".split(',');
    Case::new("seq 170000 > a.log", arguments, "cmp out a.log")
        .sweep(|call| matches!(call.name, "splice" | "ring_enter") && call.ordinal < 6);
}

#[test]
#[ignore = "needs ptrace"]
fn reducing() {
    let arguments = "run,-j2,-m,cut -c1,-r,uniq -c,--partitions=2,-o,out/,b.log".split(',');
    let check = "cut -c1 b.log | sort | uniq -c | sort | cmp - <(sort out/part-*)";
    Case::new(LOGS, arguments, check).sweep(|_| true);
}

#[test]
#[ignore = "needs ptrace"]
fn streaming() {
    let arguments =
        "streaming,-input,a.log,-output,out,-file,b.log,-mapper,grep -xFf b.log,-reducer,wc -l";
    // The many calls that only look at files are the same as in the other jobs.
    Case::new(LOGS, arguments.split(','), "grep -qw 294 out/part-00000")
        .sweep(|call| !matches!(call.name, "stat" | "poll" | "open"));
}

#[test]
#[ignore = "needs ptrace"]
fn resuming() {
    for (options, check) in [
        ("-o,out.bz2", "pipemill cat out.bz2 | cmp - b.log"),
        ("--sort,-o,out/", "sort b.log | cmp - out/part-00000"),
    ] {
        let arguments = format!("run,-j2,--resume,--chunk-size=2k,-m,cat -,{options},b.log");
        // Programs are run as in the other jobs, so only calls on files are of interest.
        let is_on_files = |call: &tracer::Call| match call.name {
            "write" | "pwrite" => !call.place.contains("pipe:"),
            name => matches!(name, "sync" | "rename" | "unlink" | "mkdir" | "lock"),
        };
        Case::new(LOGS, arguments.split(','), check).sweep(is_on_files);
    }
}

#[test]
#[ignore = "needs ptrace"]
fn spilling() {
    // Sorted runs are compressed, so only noise fills the memory soon.
    let setup = "head -c 15M /dev/urandom | base64 -w 999 > a.log";
    let arguments = "run -j2 --memory=32M --sort -o out a.log".split(' ');
    Case::new(setup, arguments, "sort a.log | cmp - out")
        .sweep(|call| call.place.ends_with("(deleted)") && call.ordinal == 1);
}

#[test]
#[ignore = "needs ptrace"]
fn a_source_goes_only_after_its_archive_and_the_folder_are_synced() {
    let sandbox = Sandbox::new();
    sandbox.write("log", "one\n");
    let calls = tracer::calls_of(sandbox.command(PROGRAM).args(["compress", "--rm", "log"]));
    let steps = calls.iter().filter_map(|call| match call.name {
        "sync" => call.place.split(' ').next_back(),
        "rename" | "unlink" => Some(call.name),
        _ => None,
    });
    let expected = [".log.bz.pipemill-tmp", "rename", ".", "rename", "unlink"];
    assert_eq!(steps.collect::<Vec<_>>(), expected);
}

#[test]
#[ignore = "needs ptrace"]
fn only_the_automatic_reader_falls_back_when_a_ring_is_refused() {
    let (sandbox, log) = (Sandbox::new(), log_lines(1, 5_000_000));
    sandbox.write("log", &log);
    for refused in ["ring_setup", "ring_enter"] {
        let run = |arguments: &str| {
            let mut command = sandbox.command(PROGRAM);
            trace(command.args(arguments.split(',')), |call| {
                (call.name == refused).then_some(Fault::Fail(libc::EPERM))
            })
        };
        run("run,-m,cat -,log").prints(&log);
        run("run,--sort,-k9,log").prints(&log);
        run("compress,--rm,-1,log").succeeds();
        run("decompress,--rm,log.bz2").succeeds();
        run("cat,log").prints(&log);
        let ran = run("cat,--reader=uring,log");
        ran.exits(1).says("not permitted");
    }
}

#[test]
#[ignore = "needs ptrace"]
fn a_kill_while_a_mapper_starts_leaves_no_process() {
    let sandbox = Sandbox::new();
    sandbox.write("log", "one\n");
    for later_count in 0..16 {
        let mut command = sandbox.command(PROGRAM);
        command.args(["run", "-m", "timeout 99 sleep 99 | sleep 99", "log"]);
        let mut since_pipe = None;
        let ran = trace(&mut command, |call| {
            since_pipe = since_pipe
                .map(|count| count + 1)
                .or((call.name == "pipe").then_some(0));
            (since_pipe == Some(later_count)).then_some(Fault::Kill)
        });
        assert!(ran.0.status.code().is_none(), "{}", ran.stderr());
        sandbox.falls_idle();
    }
}
