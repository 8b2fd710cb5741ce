//! `run` gives what the shell pipeline gives.

use crate::support::{Sandbox, assert_same, bunzip2, log_lines, odd_files};

#[test]
fn output_equals_the_pipeline_down_every_path() {
    let sandbox = Sandbox::new();
    sandbox
        .write("logs/a", log_lines(1, 2_500_000))
        .write("logs/b", "")
        .write("logs/c", log_lines(2, 9000));
    let settings = [
        "",
        "-j 1",
        "-j 7 --chunk-size 100k",
        "--reader pread",
        "--memory 32M",
        "--whole-files",
        "--pack-files",
        "--pack-files --chunk-size 1M",
    ];
    for mapper in ["cat", "cat -", "grep ERROR | cut -f2"] {
        let expected = sandbox.bash(&format!("cat logs/* | {mapper}"));
        for setting in settings {
            let run = format!("pipemill run -m '{mapper}' {setting}");
            sandbox
                .bash(&format!("{run} logs"))
                .prints(expected.succeeds());
            sandbox
                .bash(&format!("cat logs/* | {run}"))
                .prints(expected.succeeds());
        }
        let run = format!("pipemill run -m '{mapper}' -f -o");
        sandbox
            .bash(&format!(
                "{run} out.bz2 'logs/*'; {run} parts/ logs; cat parts/part-*"
            ))
            .prints(expected.succeeds());
        assert_same(&bunzip2(&sandbox.read("out.bz2")), expected.succeeds());
    }
    assert_eq!(
        sandbox.names("parts"),
        ["_SUCCESS", "part-00000", "part-00001", "part-00002"]
    );
    assert_eq!(sandbox.names("."), ["logs", "out.bz2", "parts"]);
}

#[test]
fn many_small_files_share_a_mapper_only_where_nothing_can_tell() {
    let sandbox = Sandbox::new();
    for number in 10..50 {
        sandbox.write(format!("logs/{number}"), format!("a {number}\nb"));
    }
    let task_count = |options: &str| {
        let run = format!("pipemill run --report r.json {options} logs");
        sandbox.bash(&run).succeeds();
        let report: serde_json::Value = serde_json::from_slice(&sandbox.read("r.json")).unwrap();
        report["counters"]["map_tasks"].as_u64().unwrap()
    };
    assert_eq!(task_count("-m 'grep a | cut -c3-'"), 1);
    assert_eq!(task_count("-m 'grep a' -o parts/"), 40);
    assert_eq!(task_count("-m 'grep a' --resume -o out"), 40);
    assert_eq!(task_count(r#"-m 'sed "s|^|$map_input_file|"'"#), 40);

    // grep stops printing at a NUL, which must cost only that file its matches.
    for odd in ["c\n", "a\0\n"] {
        sandbox.write("logs/30", odd);
        let one_by_one = sandbox.bash("for log in logs/*; do grep a < $log || true; done");
        sandbox
            .bash("pipemill run -m 'grep a' logs")
            .prints(one_by_one.succeeds());
    }
}

#[test]
fn a_failure_among_many_small_files_names_its_own() {
    let sandbox = Sandbox::new();
    for number in 10..50 {
        sandbox.write(format!("logs/{number}"), "LongValueSum:a\t1\n");
    }
    sandbox.write("logs/37", "LongValueSum:a\t1\nLongValueSum:a\tx\n");
    for (options, expected) in [
        ("-m \"awk '/x/ { print \\$(-1) }'\"", "on logs/37\n"),
        ("-r aggregate", "on logs/37: "),
        ("-m 'grep a' -r aggregate", "which is line 2 of"),
    ] {
        sandbox
            .bash(&format!("pipemill run {options} logs"))
            .exits(1)
            .says(expected);
    }
}

#[test]
fn many_files_need_no_more_temporary_space_than_one() {
    let sandbox = Sandbox::new();
    let make = "mkdir logs; seq -f '%040g' 40000 | gzip > one.gz; \
        for n in {10..49}; do cp one.gz logs/$n.gz; done";
    sandbox.bash(make).succeeds();
    // A write to any regular file would end the job.
    sandbox
        .bash("ulimit -f 0; pipemill run -j2 --memory 32M -m 'grep 40000' logs | wc -l")
        .prints("40\n");
}

#[test]
fn utf16_keeps_apart_from_the_next_of_many_sorted_files() {
    let sandbox = Sandbox::new();
    for number in 10..50 {
        sandbox.write(format!("logs/{number}"), "line\n");
    }
    sandbox.write("logs/30", b"\xff\xfea\0\n\0");
    sandbox
        .bash("pipemill run --sort logs | grep -acx line")
        .prints("39\n");
}

#[test]
fn a_mapper_keeps_its_huge_pages_when_our_memory_is_short() {
    let sandbox = Sandbox::new();
    let show = "grep -i thp_enabled /proc/self/status";
    sandbox
        .bash(&format!("echo | pipemill run --memory 32M -m '{show}'"))
        .prints(sandbox.bash(&format!("{show} || true")).succeeds());
}

#[test]
fn odd_files_come_through_whole() {
    let sandbox = Sandbox::new();
    for (_, content) in odd_files() {
        sandbox.write("in", &content);
        let run = "pipemill run -m 'cat -' --chunk-size 300k";
        for script in [
            format!("{run} in"),
            format!("pipemill compress -1c in | {run}"),
        ] {
            sandbox.bash(&script).prints(&content);
        }
    }
}

#[test]
fn a_newline_is_supplied_only_where_lines_would_join() {
    let sandbox = Sandbox::new();
    sandbox.write("a", "a").write("b", "b").write("empty", "");
    for options in [
        "",
        "-m 'cat -'",
        "-m 'cat -' --pack-files",
        "-m 'head -n 9'",
    ] {
        sandbox
            .bash(&format!("pipemill run {options} a empty b empty"))
            .prints("a\nb");
    }
}

#[test]
fn a_mapper_that_looks_across_lines_gets_them_all() {
    let sandbox = Sandbox::new();
    sandbox
        .write("logs/a", log_lines(1, 1_500_000))
        .write("logs/b", log_lines(2, 9000));
    for mapper in [
        "tail -n +2",
        "wc -l",
        "grep -c WARN",
        "awk \"NR % 999 == 0\"",
        "cut -c1-4 | sort | uniq -c",
    ] {
        let expected = sandbox.bash(&format!("cat logs/* | {mapper}"));
        let ran = sandbox.bash(&format!("pipemill run -m '{mapper}' logs"));
        ran.prints(expected.succeeds())
            .says("one process gets all the input");
    }
}

#[test]
fn inputs_are_listed_in_order_and_named_to_the_mapper() {
    let sandbox = Sandbox::new();
    for name in ["d/b", "d/a/z", "d/a-$(x)", "d/.dot", "d/_SUCCESS"] {
        sandbox.write(name, "line\n");
    }
    let ran = sandbox.bash("pipemill run -m 'echo \"$map_input_file\"' d");
    ran.prints("d/a-$(x)\nd/a/z\nd/b\n")
        .says("2 hidden or special names skipped");
    sandbox
        .bash("pipemill run 'd/*.gz'")
        .exits(1)
        .says("no file matches");
    sandbox
        .bash("pipemill run -o out d missing")
        .exits(1)
        .says("cannot read missing");
    assert_eq!(sandbox.names("."), ["d"]);
}

#[test]
fn outputs_that_would_destroy_something_are_refused() {
    let sandbox = Sandbox::new();
    sandbox
        .write("in", "new\n")
        .write("old", "old\n")
        .write("d/notes", "mine\n")
        .write("job/part-00000", "x\n");
    let refusals = [
        ("-o old in", "already exists"),
        ("-f -m false -o old in", "exited with status 1"),
        ("-f -o in in", "also the output"),
        ("in >> in", "also the output"),
        ("-f -o d/ in", "not a job's output"),
        ("-f -o job/ job", "inside the output"),
    ];
    for (arguments, message) in refusals {
        sandbox
            .bash(&format!("pipemill run {arguments}"))
            .exits(1)
            .says(message);
    }
    sandbox
        .bash("cat in old d/* job/*; ls -A")
        .prints("new\nold\nmine\nx\nd\nin\njob\nold\n");
}

#[test]
fn only_real_failures_fail_the_job() {
    let sandbox = Sandbox::new();
    sandbox.write("log", log_lines(1, 1_500_000));
    for mapper in [
        "grep absent",
        "grep absent | cut -f1",
        "cat | head -n 0",
        "while read -r line; do echo $line; done | head -n 0",
        "trap \"exit 0\" EXIT; grep absent",
        "true",
        "exit 3' --allow-exit '2,3",
    ] {
        sandbox
            .bash(&format!("pipemill run --whole-files -m '{mapper}' log"))
            .prints("");
    }
    let failures = [
        ("echo it broke >&2; exit 3", "it broke"),
        ("grep -f absent | cat", "status 2 in `grep -f absent`"),
        ("false | cat", "status 1"),
        ("kill -SEGV $$", "SIGSEGV"),
        ("no-such-program", "not found"),
        ("cat | sh -c \"kill 0\"", "SIGTERM"),
        ("sh -c \"kill \\$PPID\" | grep absent", "in `sh -c"),
        ("cat | sh -c \"kill -PIPE \\$PPID\"", "SIGPIPE"),
        ("cat | { kill $$; cat; }", "SIGTERM"),
        ("kill -TTIN 0", "tried to use the terminal"),
    ];
    for (mapper, message) in failures {
        let ran = sandbox.bash(&format!("pipemill run -m '{mapper}' -o out.bz2 log"));
        ran.exits(1)
            .says(&format!("the mapper `{mapper}`"))
            .says(" on log")
            .says(message);
        assert_eq!(sandbox.names("."), ["log"]);
    }
}

#[test]
fn no_order_of_reading_and_writing_deadlocks() {
    let (sandbox, log) = (Sandbox::new(), log_lines(1, 5_000_000));
    sandbox.write("log", &log);
    let mappers = [
        "head -c 20000000 /dev/zero >&2; cat",
        "tee /dev/stderr",
        "all=$(cat); echo \"$all\"",
    ];
    for mapper in mappers {
        let script =
            format!("pipemill run --memory 32M --chunk-size 2M -m '{mapper}' log 2> /dev/null");
        sandbox.bash(&script).prints(&log);
    }
}

#[test]
#[ignore = "needs GNU time"]
fn a_line_of_200_mb_passes_in_little_memory() {
    let sandbox = Sandbox::new();
    let script = "(echo first; head -c 200000000 /dev/zero | tr '\\0' x; printf '\\nlast') > long
        peak() { /usr/bin/time -a -o peaks -f %M pipemill \"$@\"; }
        peak run -j 2 -m 'cat -' long | cmp - long
        peak compress -j 2 < long | peak run -j 2 --memory 64M -m 'cat -' | cmp - long
        awk '$1 > 128 * 1024' peaks";
    sandbox.bash(script).prints("");
}
