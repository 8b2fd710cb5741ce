//! `--find-bad` and `--skip-bad`.

use crate::support::Sandbox;

/// Copies lines, and dies at one that holds `bad`.
const PICKY: &str = r#"awk '/bad/ { print "choked" > "/dev/stderr"; exit 3 } 1'"#;

/// `n` has 300,000 numbers, of which those in `bad` are followed by that word.
fn numbers(bad: &[u32]) -> Sandbox {
    let line = |number| {
        format!(
            "{number}{}\n",
            if bad.contains(&number) { " bad" } else { "" }
        )
    };
    let sandbox = Sandbox::new();
    sandbox
        .write("n", (1..=300_000).map(line).collect::<String>())
        .write("picky", PICKY);
    sandbox
}

#[test]
fn the_command_that_a_failure_prints_finds_the_line() {
    let sandbox = numbers(&[222_222]);
    sandbox
        .bash("pipemill compress --codec gzip n; cp n $'it\\'s\\n$(odd)'; echo 0 > first")
        .succeeds();
    let cases = [
        ("", "n", "n"),
        ("", "n.gz", "n.gz"),
        ("", "--header 1 --line-ends lf n", "n"),
        ("", "it*", "it's\n$(odd)"),
        ("", "--whole-files first n", "n"),
        ("", "--pack-files --chunk-size 9M first n", "n"),
        ("cat n |", "", "standard input"),
    ];
    for (pipe, arguments, name) in cases {
        let failed = sandbox.bash(&format!(
            "{pipe} pipemill run -m \"$(cat picky)\" -o out {arguments}"
        ));
        let command = failed.exits(1).stderr().lines().last().unwrap().to_owned();
        let searched = sandbox.bash(&format!("{pipe} {command}"));
        searched.exits(1).says(&format!(
            "line 222222 of {name} makes it fail:\n    222222 bad\n"
        ));
        assert_eq!(
            (
                searched.0.stdout.len(),
                searched.stderr().matches("choked\n").count()
            ),
            (0, 2)
        );
    }
}

#[test]
fn the_first_bad_line_of_a_job_is_the_one_named() {
    let sandbox = numbers(&[30_000, 40_000, 299_999]);
    let ran = sandbox.bash("pipemill run -j 8 --chunk-size 200k -m 'sh picky' --find-bad -o out n");
    ran.exits(1).says("line 30000 of n");
    sandbox
        .bash("pipemill run -m 'cat -' --find-bad -o out n; cmp out n")
        .prints("")
        .says("did not fail");
}

#[test]
fn a_failure_that_no_line_explains_is_said_to_be_one() {
    let sandbox = numbers(&[]);
    let cases = [
        ("false", "it fails without any"),
        ("test $(wc -l) -lt 1000", "no single line is to blame"),
        (
            "test $(grep -cx -e 7 -e 200000) -lt 2",
            "no single line is to blame",
        ),
    ];
    for (mapper, finding) in cases {
        for option in ["--find-bad", "--skip-bad bad"] {
            let script = format!(
                ": > runs; pipemill run --whole-files -m 'echo >> runs; {mapper}' {option} -o out n"
            );
            sandbox.bash(&script).exits(1).says(finding);
            assert!(sandbox.read("runs").len() < 30);
        }
    }
    assert_eq!(sandbox.names("."), ["n", "picky", "runs"]);
}

#[test]
fn skipping_keeps_every_good_line_once() {
    let sandbox = numbers(&[1, 2, 77_777, 300_000]);
    sandbox
        .bash("truncate -s -1 n; pipemill compress -1 n")
        .succeeds();
    let good = sandbox.bash("grep -v bad n").succeeds().to_vec();
    let rows = sandbox
        .bash("grep -nb bad n | tr : '\\t'")
        .succeeds()
        .to_vec();
    let cases = [
        "$run n",
        "$run --whole-files --retries 1 n.bz2",
        "cat n | $run -j 5 --chunk-size 100k",
        "cat n | $run --whole-files",
        "$run -o out/ n; cat out/part-*",
        "$run --sort -k1,1n n",
    ];
    for script in cases {
        let script = format!(
            "rm -f bad; run() {{ pipemill run -m 'sh picky' --skip-bad bad \"$@\"; }}; run=run; {script}"
        );
        sandbox
            .bash(&script)
            .prints(&good)
            .says("4 bad lines set aside in bad");
        sandbox.bash("cut -f2- bad").prints(&rows);
    }
}

#[test]
fn skipping_has_limits() {
    let sandbox = numbers(&[5, 6, 7]);
    sandbox.write("all", "bad\nbad\n");
    let cases = [
        ("bad --max-bad 2 n", "more than 2 lines are bad"),
        ("bad all", "fails on every line"),
        ("n -f n", "also the output"),
        ("out n", "apart from the output"),
    ];
    for (arguments, message) in cases {
        sandbox
            .bash(&format!(
                "pipemill run -m 'sh picky' -o out --skip-bad {arguments}"
            ))
            .exits(1)
            .says(message);
        assert_eq!(sandbox.names("."), ["all", "n", "picky"]);
    }
}

#[test]
fn a_line_that_hangs_the_mapper_is_bad_too() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "a\nhang\n");
    let mapper = "while read line; do test $line != hang || sleep 60; echo $line; done";
    let script = format!("pipemill run -m '{mapper}' --timeout 700ms --skip-bad bad in; cat bad");
    sandbox.bash(&script).prints("a\nin\t2\t2\thang\n");
}

#[test]
fn streaming_finds_and_skips_lines_in_any_split() {
    let sandbox = numbers(&[222_222]);
    sandbox.write(
        "map",
        format!("echo reporter:counter:Test,Runs,1 >&2; {PICKY}"),
    );
    sandbox.bash("pipemill compress -1 n").succeeds();
    let good = sandbox.bash("grep -v bad n").succeeds().to_vec();
    for (input, split_count) in [("n", 4), ("n.bz2", 3), ("n", 1)] {
        let job = format!(
            "rm -rf out bad; pipemill streaming -D mapreduce.job.maps={split_count} -D mapreduce.map.maxattempts=2 \
             -input {input} -output out -file map -mapper 'sh map' -numReduceTasks 0"
        );
        let failed = sandbox.bash(&job).exits(1).stderr();
        let command = failed
            .lines()
            .find(|line| line.contains("find-bad"))
            .unwrap();
        for search in [command, &format!("{job} -D pipemill.find-bad=true")] {
            sandbox
                .bash(search)
                .exits(1)
                .says("line 222222 of ")
                .says("\n    222222 bad\n");
        }
        let skipped = sandbox.bash(&format!("{job} -D pipemill.skip-bad=bad; cat out/part-*"));
        skipped
            .prints(&good)
            .says(&format!("Runs={split_count}\n"))
            .says("Map input records=299999");
        sandbox
            .bash("cut -f2- bad | cmp - <(grep -nb bad n | tr : '\\t')")
            .prints("");
    }
}

#[test]
fn a_lone_cr_ends_a_line_wherever_it_does_for_the_mapper() {
    let sandbox = Sandbox::new();
    sandbox
        .write("in", "a\r\r\nb\rbad\rc\r\nbad\r\n\rd\r")
        .write("picky", PICKY);
    for job in [
        "run --line-ends lf -m 'sh picky' --skip-bad bad -o out/ in",
        "run --line-ends lf -m 'sh picky' --skip-bad bad -o out/ --chunk-size 6 in",
        "streaming -D pipemill.skip-bad=bad -D mapreduce.map.maxattempts=1 -D mapreduce.job.maps=2 \
         -input in -output out -file picky -mapper 'sh picky' -numReduceTasks 0",
    ] {
        sandbox
            .bash(&format!(
                "rm -rf out bad; pipemill {job}; cat out/part-* bad"
            ))
            .prints("a\n\nb\nc\n\nd\nin\t4\t6\tbad\r\nin\t6\t13\tbad\r\n");
    }
}

#[test]
fn a_search_blames_only_what_the_job_would_feed() {
    let sandbox = Sandbox::new();
    sandbox
        .write("marked", "\u{feff}10\nx\n")
        .write("in", "10\n20\n0\n");
    let script = "pipemill run --whole-files --sort -m 'xargs -rn1 expr 60 /' marked";
    let failed = sandbox.bash(script).exits(1).stderr();
    sandbox
        .bash(failed.lines().last().unwrap())
        .exits(1)
        .says("line 2 of marked");

    let search = "pipemill run -m 'xargs -rn1 expr 60 /' in --find-bad";
    sandbox
        .bash(&format!("{search}=1-"))
        .exits(1)
        .says("line 3 of in");
    sandbox
        .bash(&format!("{search}=1-4"))
        .prints("")
        .says("did not fail");
}

#[test]
fn a_good_line_is_not_blamed_for_lacking_a_header() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "id\n1\nbad\n3\n");
    sandbox
        .bash("pipemill run -m \"awk 'NR == 1 && !/id/ || /bad/ { exit 3 } 1'\" --skip-bad bad in; cat bad")
        .prints("id\n1\n3\nin\t3\t5\tbad\n");
}
