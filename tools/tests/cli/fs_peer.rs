//! Runs `data/fs-commands.txt` through `pipemill fs` and through Hadoop's own shell, on whichever
//! store is the default. The cluster's tests include this file too.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use crate::support::{PROGRAM, Ran, Sandbox, log_lines};

const TOOLS: &str = env!("CARGO_MANIFEST_DIR");

/// What each command is given on standard input: data to `-put -`, and a refusal to `-safely`.
const STDIN: &str = "no\n";

/// The files to start from. Their times are all in 2020, and all differ.
const SET_UP: &str = r#"mkdir -p in/sub/deep in/codecs in/records home; cd in
    echo alpha > a; : > zero; echo star > 'st*r'; echo gap > 'with space'; mkdir utf8; echo é > utf8/é
    printf 'no end' > sub/b; head -c 1280 big > sub/c; echo tab > sub/t$'\t'b; : > sub/_SUCCESS
    echo down > sub/deep/d; chmod 600 sub/c; chmod 1750 sub/deep
    head -n 300 big > ../log
    gzip -n < ../log > codecs/log.gz; cp codecs/log.gz codecs/unnamed; : > codecs/empty.bz2
    pipemill compress < ../log > codecs/log.bz2; cp codecs/log.bz2 codecs/unnamed-bzip2
    job() {
        pipemill streaming -fs local -D pipemill.quiet=true -D mapred.output.compress=true -input ../log -output ../out "${@:2}"
        mv ../out/part-* "$1"; rm -r ../out
    }
    for codec in Default Snappy Lz4; do
        job codecs -D mapred.output.compression.codec=org.apache.hadoop.io.compress.${codec}Codec -mapper cat
    done
    for kind in NONE RECORD BLOCK; do
        job records/$kind -D mapred.output.compression.type=$kind -D mapreduce.job.output.key.class=org.apache.hadoop.io.Text \
            -mapper cat -outputformat org.apache.hadoop.mapred.SequenceFileOutputFormat
    done
    printf '\3\0\0\0\7\0\0\0\0\2hi' | pipemill streaming loadtb -fs local records/typed
    minutes=0
    find . | sort | while read -r name; do touch -d "2020-03-01 $((minutes += 61)) minutes" "$name"; done"#;

/// What shows the result of all the commands. With `-r`, Hadoop's `-R` goes in order of name.
const SURVEY: [&str; 3] = [
    "-ls -R -r @ file:^^/got",
    "-cat @/w/* @/w/*/* @/w/*/*/*",
    "-cat file:^^/got/* file:^^/got/*/*",
];

const CLEAR: &str = "-rm -r -skipTrash @ file:^^/got";

/// The exit status, standard output and standard error.
type Outcome = (i32, Vec<u8>, String);

/// `store` is the default file system's scheme and authority, and `here` its working folder, both
/// left out for local files.
pub fn compare_with_hadoop(hdfs: Option<(&str, &str)>) {
    let sandbox = Sandbox::new();
    sandbox.write("in/big", log_lines(3, 5_000_000));
    sandbox.write("peer/stdin", STDIN).bash(SET_UP).succeeds();
    let local = sandbox
        .path("")
        .canonicalize()
        .unwrap()
        .display()
        .to_string();
    let local_home = format!("{local}/home");
    let (store, here) = hdfs.unwrap_or(("file://", &local));
    let home = if hdfs.is_some() { here } else { &local_home };
    let own = format!("fs-{}", fastrand::u32(..));
    let words = |line: &str| -> Vec<String> {
        let marks = [
            ("''", ""),
            ("+", " "),
            ("@", &own),
            ("^^", &local),
            ("^", here),
            ("~", home),
            ("%", store),
        ];
        let fill = |word: &str| {
            marks
                .iter()
                .fold(word.to_owned(), |word, it| word.replace(it.0, it.1))
        };
        line.split(' ').map(fill).collect()
    };
    let lines = include_str!("../data/fs-commands.txt").lines();
    let lines: Vec<_> = lines
        .filter(|line| line.starts_with('-'))
        .chain(SURVEY)
        .collect();

    let run_ours = |line: &&str| {
        let mut command = sandbox.command(PROGRAM);
        let stdin = std::fs::File::open(sandbox.path("peer/stdin")).unwrap();
        command
            .arg("fs")
            .args(words(line))
            .env("HOME", &local_home)
            .stdin(stdin);
        let ran = Ran(command.output().unwrap());
        (
            ran.0.status.code().unwrap(),
            ran.0.stdout.clone(),
            ran.stderr(),
        )
    };
    let ours: Vec<_> = lines.iter().map(run_ours).collect();

    // Hadoop first looks at what we have left, and then starts afresh in the same place.
    let all = [&SURVEY[..], &[CLEAR], &lines, &[CLEAR]].concat();
    let commands: Vec<_> = all.iter().map(|line| words(line).join("\0")).collect();
    let theirs = run_theirs(&sandbox, &commands, &local_home);
    let (surveyed, theirs) = (&theirs[..SURVEY.len()], &theirs[SURVEY.len() + 1..]);

    let mut differences = String::new();
    let pairs = lines.iter().zip(&ours).zip(theirs);
    let surveys = SURVEY
        .iter()
        .zip(surveyed)
        .zip(&theirs[lines.len() - SURVEY.len()..]);
    for ((line, ours), theirs) in pairs.chain(surveys) {
        let [ours, theirs] = [ours, theirs].map(|it| comparable(line, it, hdfs.is_none()));
        if ours != theirs {
            let show = |it: &Outcome| {
                format!(
                    "status {}\n{}{}",
                    it.0,
                    String::from_utf8_lossy(&it.1),
                    it.2
                )
            };
            differences += &format!(
                "\n$ {line}\npipemill: {}Hadoop: {}",
                show(&ours),
                show(&theirs)
            );
        }
    }
    assert!(differences.is_empty(), "{differences}");
    assert!(ours.iter().filter(|outcome| outcome.0 == 0).count() > 80);
}

fn run_theirs(sandbox: &Sandbox, commands: &[String], home: &str) -> Vec<Outcome> {
    sandbox.write("peer/commands", commands.join("\n"));
    let mut command = sandbox.command(&format!("{TOOLS}/hadoop/hadoop"));
    let options = format!("-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Duser.home={home}");
    command.env("HADOOP_OPTS", options).env("LC_ALL", "C.UTF-8");
    command.args([&format!("{TOOLS}/hadoop/Shell.java"), "peer"]);
    Ran(command.output().unwrap()).succeeds();
    let outcome = |number| {
        let [status, out, err] =
            ["status", "out", "err"].map(|it| sandbox.read(format!("peer/{number}.{it}")));
        let text = |bytes| String::from_utf8(bytes).unwrap();
        (text(status).parse().unwrap(), out, text(err))
    };
    (0..commands.len()).map(outcome).collect()
}

/// Leaves out what may differ: the time of the run, Hadoop's log, the usage after a mistake, and
/// the order in which the kernel lists a folder.
fn comparable(line: &str, (status, out, err): &Outcome, is_local: bool) -> Outcome {
    let mut err: Vec<_> = err
        .split_inclusive('\n')
        .filter(|it| !it.contains("Moved: '"))
        .collect();
    if *status == 255 {
        err.truncate(1);
    }
    err.sort_unstable();
    if line.starts_with("-cat") || line.starts_with("-text") {
        let digest = BuildHasherDefault::<DefaultHasher>::new().hash_one(out);
        let start = out[..out.len().min(100)].escape_ascii();
        let out = format!("{} bytes, {digest:x}: {start}\n", out.len());
        return (*status, out.into(), err.concat());
    }
    let out = String::from_utf8_lossy(out);
    let mut out: Vec<_> = out.split_inclusive('\n').map(timeless).collect();
    if is_local
        && ["-du", "-lsr", "-ls -R @"]
            .iter()
            .any(|it| line.starts_with(it))
    {
        out.sort_unstable();
    }
    (*status, out.concat().into(), err.concat())
}

/// Masks a date and time that is not in 2020, and the milliseconds that the trash adds to a name.
fn timeless(line: &str) -> String {
    let shape = line.replace(|it: char| it.is_ascii_digit(), "9");
    let mut line = line.to_owned();
    for pattern in ["9999-99-99 99:99", "piped9999999999999"] {
        if let Some(at) = shape
            .find(pattern)
            .filter(|at| !line[*at..].starts_with("2020"))
        {
            line.replace_range(at..at + pattern.len(), pattern);
        }
    }
    line
}
