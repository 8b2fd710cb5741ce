//! Headers, shared mappers and other line ends, with and without sorting.

use crate::support::{Sandbox, log_lines};

/// Ways to cut the input that all give one result.
const CHUNKINGS: [&str; 5] = [
    "",
    "--chunk-size 150K -j 3",
    "--whole-files",
    "--pack-files",
    "--pack-files --chunk-size 300K",
];

/// The folder `in`: a large file, a compressed one, small ones with no final line end, and one that
/// is only `top`. The file `body` has the lines that follow `top` in each, with LF.
fn inputs(top: &str, line_end: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let mut body = String::new();
    for (seed, length) in [0, 1_300_000, 400_000, 90, 0, 200].into_iter().enumerate() {
        let lines = String::from_utf8(log_lines(seed as u64, length)).unwrap();
        let content = [top, &lines].concat().replace('\n', line_end);
        let unended = content.strip_suffix(line_end).filter(|_| seed != 5);
        sandbox.write(format!("in/{seed}"), unended.unwrap_or(&content));
        body += &lines;
    }
    sandbox
        .write("in/00-empty", "")
        .write("body", body)
        .bash("gzip in/2")
        .succeeds();
    sandbox
}

#[track_caller]
fn check(sandbox: &Sandbox, options: &str, pipeline: &str) {
    let expected = sandbox.bash(pipeline);
    for chunking in CHUNKINGS {
        println!("{options} {chunking}");
        sandbox
            .bash(&format!("pipemill run {options} {chunking} in"))
            .prints(expected.succeeds());
    }
}

const SORT: &str = r"sort -s -t $'\t' -k1,1";

#[test]
fn a_header_is_written_once_on_top() {
    let sandbox = inputs("name\tage\nzz\tunits\n", "\n");
    let top = r"printf 'name\tage\nzz\tunits\n'";
    check(&sandbox, "--header 2", &format!("{top}; cat body"));
    check(
        &sandbox,
        "--header 2 -m 'cut -f1'",
        &format!("({top}; cat body) | cut -f1"),
    );
    check(&sandbox, "--header 2 -m 'tail -n +3'", "cat body");
    check(
        &sandbox,
        "--header 2 --sort",
        &format!("{top}; {SORT} body"),
    );
    check(
        &sandbox,
        "--header 2 -m 'cat -' -r 'wc -l'",
        &format!("{top}; wc -l < body"),
    );
    sandbox
        .bash(
            "pipemill run --header 2 --sort --partitions 3 -o out/ in; grep -c -h ^name out/part*",
        )
        .prints("1\n0\n0\n");
    sandbox
        .bash(r"printf 'h\nb\na' | pipemill run --header 1 --sort -m 'cat -'")
        .prints("h\na\nb\n");
}

#[test]
fn a_header_that_differs_is_an_error() {
    let sandbox = Sandbox::new();
    sandbox.write("a", "x,y\n1,2\n").write("b", "y,x\n3,4\n");
    for options in ["", "--sort", "--pack-files", "-m 'cat -' --sort"] {
        sandbox
            .bash(&format!("pipemill run --header 1 {options} a b"))
            .exits(1)
            .says("header");
    }
    let by_name = r#"awk -F, 'NR == 1 { x = ($1 == "x") ? 1 : 2 } { print $x }'"#;
    sandbox
        .pipemill(&[
            "run",
            "--header",
            "1",
            "--whole-files",
            "-m",
            by_name,
            "a",
            "b",
        ])
        .prints("x\n1\n4\n");
}

#[test]
fn headers_that_differ_only_in_how_they_were_saved_are_one() {
    let sandbox = Sandbox::new();
    sandbox
        .write("a", "\u{FEFF}x,y\r\n3,4\r\n")
        .write("b", "\u{FEFF}x,y\r\n1,2\r\n")
        .write("c", "x,y\n0,0\n");
    for options in ["", "--pack-files"] {
        let run = |rest| sandbox.bash(&format!("pipemill run --header 1 {options} {rest}"));
        run("a b").prints("\u{FEFF}x,y\r\n3,4\r\n1,2\r\n");
        run("--sort a b").prints("x,y\r\n1,2\r\n3,4\r\n");
        run("--line-ends lf --sort a b c").prints("x,y\n0,0\n1,2\n3,4\n");
    }
}

#[test]
fn line_ends_become_lf() {
    for line_end in ["\r\n", "\r"] {
        let sandbox = inputs("\u{FEFF}top\n", line_end);
        check(&sandbox, "--line-ends lf -m 'grep -vx top'", "cat body");
        check(
            &sandbox,
            "--line-ends lf --header 1 -m 'awk 1'",
            "echo top; cat body",
        );
        check(
            &sandbox,
            "--line-ends lf --header 1 --sort",
            &format!("echo top; {SORT} body"),
        );
    }
    Sandbox::new()
        .bash("pipemill run --line-ends lf -z")
        .exits(1)
        .says("line ends");
}

#[test]
fn nul_ends_records() {
    let sandbox = inputs("top\n", "\0");
    let records = r"tr '\n' '\0' < body";
    check(&sandbox, "-z -m 'grep -zvx top'", records);
    let mapper = r"tr ' ' '\n'";
    let sorted = format!(r"printf 'top\0'; {records} | {mapper} | {SORT} -z");
    check(
        &sandbox,
        &format!("-z --header 1 --sort -m \"{mapper}\""),
        &sorted,
    );
    sandbox
        .bash("pipemill run -z --unordered -m 'grep -zvx top' in | sort -z")
        .prints(sandbox.bash(&format!("{records} | sort -z")).succeeds());
}

#[test]
fn packed_and_unordered_mappers_are_few_and_lose_no_line() {
    let sandbox = inputs("", "\n");
    let sorted = sandbox.bash("sort body");
    for options in ["| sort", "--sort -k1", "--line-ends lf -j 5 | sort"] {
        let script = format!("pipemill run --unordered -m 'cat -' in {options}");
        sandbox.bash(&script).prints(sorted.succeeds());
    }
    sandbox
        .bash(
            r#"mkdir small; for number in {100..299}; do printf $number > small/$number; done
            mapper='echo "started${map_input_file-}" >&2; awk 1'
            pipemill run --pack-files -m "$mapper" small 2> log | cmp - <(seq 100 299)
            cat log
            pipemill run --unordered -j 2 --sort -m "$mapper" small 2> log | cmp - <(seq 100 299)
            uniq log; [ $(wc -l < log) -le 2 ]"#,
        )
        .prints("started\nstarted\n");
    for options in ["", "--sort"] {
        let script = format!("pipemill run --unordered {options} -m 'head -1; exit 4' in");
        sandbox.bash(&script).exits(1).says("status 4");
        sandbox
            .bash(&format!(
                "pipemill run --unordered {options} -m 'wc -c' < /dev/null"
            ))
            .prints("0\n");
    }
}
