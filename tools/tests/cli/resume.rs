//! `--resume` gives the bytes of an uninterrupted run, and redoes little.

use std::process::Stdio;
use std::time::{Duration, Instant};

use crate::support::{Sandbox, log_lines};

/// Copies its input, notes each chunk that it finishes, and fails at the line in `$STOP`.
const MAPPER: &str = r#"awk 'ENVIRON["STOP"] == $0 { exit 1 } 1' && echo >> "$RUNS""#;

/// Options and an output for each way that finished work is kept.
const JOBS: [&str; 9] = [
    "-m 'sh map' -o out",
    "-m 'sh map' --header 1 -o out/",
    "-m 'sh map' --header 1 --codec bzip2 --level 1 -o out",
    "-m 'sh map' --codec lz4 -o out/",
    "-m 'sh map' --codec bzip2 --level 1 --single-stream -o out",
    "-m 'sh map' -r 'cat -' --partitions 3 --codec zstd -o out",
    "-m 'sh map' --combiner uniq --sort --partitions 5 -o out/",
    "-m 'sh map | sed s/^/UniqValueCount:/' -r aggregate -o out",
    "--codec bzip2 --level 1 -o out",
];

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox
        .write("in/a", log_lines(1, 1_300_000))
        .write("in/b", "")
        .write("map", MAPPER);
    sandbox.write(
        "in/c",
        [
            log_lines(2, 500_000),
            b"stop\n".into(),
            log_lines(3, 200_000),
        ]
        .concat(),
    );
    sandbox
        .bash("for name in a c; do sed -i '1i head' in/$name; done; pipemill compress -1 --rm in/c")
        .succeeds();
    sandbox
}

fn command(job: &str, extra: &str) -> String {
    format!("env RUNS=runs STOP=${{STOP-none}} pipemill run --chunk-size 70k {job} {extra} in")
}

#[test]
fn a_failed_job_goes_on_where_it_was() {
    let sandbox = sandbox();
    for job in &JOBS[..8] {
        let whole = format!(
            "rm -rf out whole runs; {}; mv out whole; mv runs all",
            command(job, "")
        );
        sandbox.bash(&whole).succeeds();
        sandbox
            .bash(&format!("STOP=stop; {}", command(job, "--resume -j 3")))
            .exits(1);
        let resumed = format!(
            "test ! -e out; {}; diff -r out whole",
            command(job, "--resume -j 1 --memory 64M")
        );
        sandbox.bash(&resumed).prints("").says("taken over");
        // Besides the chunks in flight, the header is mapped at each start.
        assert!(
            sandbox.read("runs").len() <= sandbox.read("all").len() + 3,
            "{job}"
        );
        assert_eq!(
            sandbox.names("."),
            ["all", "in", "map", "out", "runs", "whole"]
        );
    }
}

#[test]
fn finished_reducers_are_not_run_again() {
    let sandbox = sandbox();
    let job = "-j 1 -r 'sh map' --partitions 9 -o out/";
    sandbox
        .bash(&format!("{}; mv out whole; rm runs", command(job, "")))
        .succeeds();
    sandbox
        .bash(&format!("STOP=stop; {}", command(job, "--resume")))
        .exits(1);
    assert!(!sandbox.read("runs").is_empty());
    sandbox
        .bash(&format!(
            "{}; diff -r out whole; wc -l < runs",
            command(job, "--resume")
        ))
        .prints("9\n");
}

#[test]
fn what_a_power_cut_damaged_is_done_again() {
    let sandbox = sandbox();
    let damages = [
        "find . -type f ! -name job ! -name journal -exec truncate -s 1000 {} +",
        "for file in $(find . -type f ! -name job ! -name journal); do printf 'x\\0' | dd of=$file seek=3 bs=99 conv=notrunc; done",
        "truncate -s $(($(stat -c %s journal) / 2 + 5)) journal",
        "rm -r out chunk-* runs-* || true",
    ];
    for job in [JOBS[1], JOBS[2], JOBS[6]] {
        sandbox
            .bash(&format!(
                "rm -rf out whole; {}; mv out whole",
                command(job, "")
            ))
            .succeeds();
        for damage in damages {
            sandbox
                .bash(&format!(
                    "rm -rf out; STOP=stop; {}",
                    command(job, "--resume")
                ))
                .exits(1);
            let script = format!(
                "(cd .out.pipemill-resume; {damage}); {}; diff -r out whole",
                command(job, "--resume")
            );
            sandbox.bash(&script).prints("");
        }
    }
}

#[test]
fn a_different_job_is_never_mixed_in() {
    let job = JOBS[0];
    let cases = [
        (
            "echo more >> in/a",
            job,
            "the input in/a has changed",
            false,
        ),
        ("echo new > in/new", job, "the input in/new is new", false),
        ("rm in/b", job, "the input in/b is gone", false),
        (
            ":",
            "-m 'sh map' -z -o out",
            "--zero-terminated is new",
            false,
        ),
        (
            ":",
            "-m 'sh map' --codec gzip -o out",
            "the compression has changed",
            false,
        ),
        (
            ":",
            "-m 'sh map' -r cat -o out",
            "what is sorted has changed",
            false,
        ),
        (":", "-m 'sh ./map' -o out", "--map has changed", true),
        ("echo ' # edited' >> map", job, "map has changed", true),
        ("touch -r in/a in/a", job, "in/a has been touched", true),
    ];
    for (change, changed_job, message, can_be_forced) in cases {
        let sandbox = sandbox();
        sandbox
            .bash(&format!("STOP=stop; {}", command(job, "--resume")))
            .exits(1);
        sandbox
            .bash(&format!("{change}; {}", command(changed_job, "--resume")))
            .exits(1)
            .says(message);
        let forced = sandbox.bash(&format!(
            "{}; pipemill cat in | cmp - out",
            command(changed_job, "--resume=force")
        ));
        match can_be_forced {
            true => forced.prints("").says("taken over"),
            false => forced.exits(1).says(message),
        };
    }
}

#[test]
fn lines_skipped_before_a_failure_are_still_reported() {
    let sandbox = Sandbox::new();
    sandbox
        .write("in", "a\nstop\nb\nc\nstop\n")
        .write("map", MAPPER);
    let run = "RUNS=runs STOP=stop pipemill run -j 1 --chunk-size 7 -m 'sh map' --resume -o out in";
    sandbox
        .bash(&format!("{run} --skip-bad bad --max-bad 1"))
        .exits(1);
    sandbox.bash(run).exits(1).says("has skipped bad lines");
    let ran = sandbox.bash(&format!("{run} --skip-bad bad; cat out bad"));
    ran.prints("a\nb\nc\nin\t2\t2\tstop\nin\t5\t11\tstop\n");
}

#[test]
fn two_jobs_cannot_write_one_output() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "line\n");
    for [first, second] in [
        ["", ""],
        ["--resume", ""],
        ["", "--resume"],
        ["--resume", "--resume"],
    ] {
        let mapper = format!("! pipemill run {second} -o out in && cat");
        let script =
            format!("pipemill run {first} -m '{mapper}' -o out in; cat out; rm out; ls -A");
        sandbox
            .bash(&script)
            .prints("line\nin\n")
            .says("another job is writing out");
    }
}

/// For a soak run, set `PIPEMILL_KILL_ROUNDS` to the number of kills.
#[test]
fn killed_at_random_moments_it_ends_in_the_same_bytes() {
    let rounds = std::env::var("PIPEMILL_KILL_ROUNDS").map_or(27, |text| text.parse().unwrap());
    let (sandbox, mut random) = (sandbox(), 1_u64);
    for job in JOBS {
        let started = Instant::now();
        sandbox
            .bash(&format!(
                "rm -rf out whole; {}; mv out whole",
                command(job, "")
            ))
            .succeeds();
        let (whole_time, mut kill_count) = (started.elapsed().min(Duration::from_secs(2)), 0);
        while kill_count < rounds / JOBS.len() {
            random = random
                .wrapping_mul(6364136223846793005)
                .wrapping_add(1442695040888963407);
            let script = format!(
                "exec {}",
                command(job, &format!("--resume -j {}", 1 + (random >> 62)))
            );
            let mut child = sandbox
                .command("bash")
                .args(["-c", &script])
                .stderr(Stdio::null())
                .spawn()
                .unwrap();
            std::thread::sleep(whole_time / 1500 * ((random >> 33) % 1000) as u32);
            child.kill().unwrap();
            kill_count += usize::from(!child.wait().unwrap().success());
            if sandbox.path("out").exists() {
                sandbox.bash("diff -r out whole; rm -r out").prints("");
            }
        }
        // A child that was just being started holds the lock until it has become its program.
        let last = format!(
            "for try in 1 2 3; do {} && break; sleep 0.3; done; diff -r out whole",
            command(job, "--resume")
        );
        sandbox.bash(&last).prints("");
        assert!(
            sandbox.names(".").iter().all(|name| !name.starts_with('.')),
            "{job}"
        );
    }
}

#[test]
fn streaming_keeps_its_counters_and_side_files() {
    let sandbox = sandbox();
    let script =
        "echo reporter:counter:Test,Tasks,1 >&2; side=$mapreduce_task_output_dir; mkdir -p $side
                  echo > $side/side-$mapreduce_task_ismap-$mapreduce_task_partition";
    sandbox.write("task", format!("{script}\n{MAPPER}"));
    for (steps, task_count) in [
        ("-numReduceTasks 0", 3),
        ("-reducer 'sh task' -numReduceTasks 2", 5),
    ] {
        let job = format!(
            "RUNS=$PWD/runs pipemill streaming -D pipemill.jobs=1 -input in -output out -file task -mapper 'sh task' {steps}"
        );
        sandbox
            .bash(&format!(
                "rm -rf out whole; STOP=none {job}; mv out whole; rm runs"
            ))
            .succeeds();
        let job = format!("{job} -D pipemill.resume=true");
        sandbox.bash(&format!("STOP=stop {job}")).exits(1);
        sandbox
            .bash(&format!("cp task kept; echo >> task; STOP=none {job}"))
            .exits(1)
            .says("task has changed");
        sandbox
            .bash(&format!("cp kept task; {job} -D my.setting=1"))
            .exits(1)
            .says("my.setting is new");
        let resumed = sandbox.bash(&format!("STOP=none {job}; diff -r out whole"));
        resumed.prints("").says(&format!("Tasks={task_count}\n"));
        assert_eq!(sandbox.read("runs").len(), task_count);
    }
}

/// Each archive holds the states that three jobs left when they failed at the line `399999`.
#[test]
fn the_state_of_every_version_of_the_format_opens() {
    for archive in
        std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/resume")).unwrap()
    {
        let (sandbox, archive) = (
            Sandbox::new(),
            archive.unwrap().path().display().to_string(),
        );
        let script = format!(
            "tar --no-same-owner -xf '{archive}'; seq 400000 > in; touch -d @1700000000 in
             run() {{ pipemill run --resume=force -m 'grep 000$' \"$@\" in; }}
             run -o plain; grep 000$ in | cmp - plain
             run -o packed.bz2; pipemill cat packed.bz2 | cmp - plain
             run --sort --partitions 2 -o sorted/; sort -cs sorted/part-00000; sort -n sorted/part-* | cmp - plain"
        );
        let ran = sandbox.bash(&script);
        assert_eq!(
            ran.prints("")
                .stderr()
                .matches("finished tasks taken over")
                .count(),
            3,
            "{}",
            ran.stderr()
        );
    }
}

/// A job fails at `b`, once it has finished `a`.
fn half_bad() -> Sandbox {
    let sandbox = Sandbox::new();
    let map = "awk '/bad/ { exit 3 } 1'";
    sandbox
        .write("a", "good\n")
        .write("b", "bad\n")
        .write("bin/map", map);
    sandbox
}

#[test]
fn an_edited_script_is_noticed_however_the_command_names_it() {
    for mapper in [
        "grep -v '^>' | bin/map",
        "sh -c \"grep -v '^>' | bin/map\"",
        "sh -c 'sh $1' '>' bin/map",
        "flock lock sh bin/map",
        "cd bin && sh map",
    ] {
        let sandbox = half_bad();
        sandbox
            .write("command", mapper)
            .bash("chmod +x bin/map")
            .succeeds();
        let job = "pipemill run -j1 --whole-files --resume -m \"$(cat command)\" -o out a b";
        sandbox.bash(job).exits(1).says("status 3");
        sandbox
            .write("bin/map", "cat")
            .bash(job)
            .exits(1)
            .says("bin/map has changed");
    }
}

#[test]
fn a_failed_job_can_be_finished_by_skipping_all_that_is_left() {
    let sandbox = half_bad();
    let job = "pipemill run -j1 --resume -m 'sh bin/map /dev/stderr' -o out a b 2>> log";
    sandbox.bash(job).exits(1);
    sandbox
        .bash(&format!("{job} --skip-bad bad; cat out bad"))
        .prints("good\nb\t1\t0\tbad\n");
}

#[test]
fn a_streaming_job_is_searched_beside_its_state() {
    let sandbox = half_bad();
    let job = "pipemill streaming -D pipemill.resume=true -D pipemill.jobs=1 -D mapreduce.map.maxattempts=1 \
               -input a -input b -output out -file bin/map -mapper 'sh map' -numReduceTasks 0";
    let failed = sandbox.bash(job).exits(1).stderr();
    let search = failed.lines().find(|line| line.contains("find-bad"));
    sandbox
        .bash(search.unwrap())
        .exits(1)
        .says("line 1 of b makes it fail");
    assert!(sandbox.path(".out.pipemill-resume/job").exists());
}

#[test]
fn a_lock_that_outlives_a_killed_job_by_a_moment_is_waited_for() {
    for lock in [".out.pipemill-resume/journal", ".out.pipemill-tmp"] {
        let script = format!(
            "mkdir .out.pipemill-resume; exec 3> {lock}; flock 3; sleep 0.1 & exec 3>&-; \
             pipemill run --resume -o out a; cat out"
        );
        half_bad().bash(&script).prints("good\n");
    }
}
