//! `pipemill fs` on local files: what it guards against, and where it means to differ from Hadoop.

use crate::support::{Sandbox, log_lines, odd_files, soon};

/// Two files and a job's output.
fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("a", "alpha\n").write("b", "beta\n");
    sandbox
        .write("out/part-0", "0\n")
        .write("out/part-1", "1\n")
        .write("out/_SUCCESS", "");
    sandbox
}

#[test]
#[ignore = "needs Java and Maven"]
fn commands_do_as_hadoops_on_local_files() {
    crate::fs_peer::compare_with_hadoop(None);
}

#[test]
fn a_script_runs_unchanged_through_a_link() {
    let script = "ln -s $(command -v pipemill) hadoop; PATH=$PWD:$PATH
        mkdir conf store
        echo '<configuration><property><name>fs.defaultFS</name><value>afs://x</value></property>
            <property><name>pipemill.mount</name><value>afs://x=store</value></property></configuration>' > conf/core-site.xml
        hadoop version | sed -n 1p
        hadoop --config conf dfs -mkdir -p logs
        export HADOOP_CONF_DIR=conf
        hadoop fs -put a b logs
        hadoop fs -test -e counts || hadoop jar hadoop-streaming.jar -input logs -output counts -mapper cat -reducer 'wc -l'
        hadoop fs -ls -C counts afs://x/
        hadoop fs -cat 'counts/part-*'
        hadoop fs -du -s logs
        hadoop fs -rmr logs; ls store/user/*";
    sandbox()
        .bash(script)
        .prints("Hadoop 3.4.2\ncounts/_SUCCESS\ncounts/part-00000\nafs://x/user\n2\n11  11  logs\nDeleted logs\ncounts\n")
        .says(" INFO pipemill: Running job: job_")
        .says(" INFO pipemill: Counters: ");
}

#[test]
fn any_bytes_survive_every_kind_of_copy() {
    let sandbox = Sandbox::new();
    let mut files = odd_files();
    files.push(("the-largest", log_lines(2, 6_000_000)));
    for (name, content) in &files {
        sandbox.write(format!("in/{name}"), content);
    }
    let all: Vec<_> = files.into_iter().flat_map(|file| file.1).collect();
    for script in [
        "pipemill fs -cat 'in/*'",
        "pipemill fs -put in put; pipemill fs -cp put cp; pipemill fs -get 'cp/*' .; diff -r in cp; cat cp/*",
        "pipemill fs -getmerge in merged; cat merged",
        "pipemill fs -getmerge in /dev/stdout",
        "cat in/* | pipemill fs -put - piped; cat piped",
        "pipemill fs -put <(cat in/*) substituted; cat substituted",
        "pipemill compress --codec zstd -r put; pipemill fs -text 'put/*.zst'",
    ] {
        sandbox.bash(script).prints(&all);
    }
}

#[test]
fn what_would_lose_data_is_refused() {
    let sandbox = sandbox();
    sandbox
        .write("again/part-0", "outer\n")
        .write("again/again/x", "inner\n")
        .bash("ln -s out link; ln a twin; ln -s none dangling; mkdir pipes; mkfifo pipes/p")
        .succeeds();
    let state = "find . -printf '%p %s %y\\n' | sort";
    let before = sandbox.bash(state);
    for (command, message) in [
        ("-mv a b", "mv: `b': File exists"),
        ("-mv a dangling", "File exists"),
        ("-mv out link/inner", "is a subdirectory of itself"),
        ("-cp -f a a", "are identical"),
        ("-cp -f out/part-0 link", "are identical"),
        ("-cp -f a twin", "this input is also the output"),
        ("-cp -f again/part-0 link/part-0 out", "Is also a source"),
        ("-getmerge pipes a", "Neither a file nor a directory"),
        ("-rm -r 'out/{none,}'", "No such file or directory"),
        ("-rm -r 'again/again/{.,..}'", "No such file or directory"),
        (
            r"-D pipemill.mount=afs://x=again/again -rm -r 'afs://x/\.\.'",
            "Is the root",
        ),
        (
            "-D pipemill.mount=afs://x=again -rm -r 'afs://x/{again/..,none}'",
            "Is the root",
        ),
        ("-cp out link", "is a subdirectory of itself"),
        ("-getmerge out out/part-1", "this input is also the output"),
        ("-getmerge a 'none*' b", "No such file or directory"),
        ("-cat a >> a", "this input is also the output"),
        ("-touchz a", "Not a zero-length file"),
        (
            "-D pipemill.mount=afs://x=out -rm -r afs://x/",
            "Is the root",
        ),
        (
            "-D pipemill.mount=afs://x=out -rm -r afs://x/part-0/../..",
            "Is the root",
        ),
        ("-D fs.trash.interval=soon -rm a", "expected a number"),
    ] {
        sandbox
            .bash(&format!("pipemill fs {command}"))
            .exits(1)
            .says(message);
    }
    sandbox
        .bash("cd out; pipemill fs -rm -r ''")
        .exits(255)
        .says("empty string");
    sandbox.bash(state).prints(before.succeeds());
    sandbox
        .bash("pipemill fs -rm -r link/; cat out/*")
        .prints("Deleted link\n0\n1\n");
}

#[test]
fn what_is_removed_is_what_is_named() {
    for operand in ["'link/{../a,none}'", r"'link/\.\./a'"] {
        let sandbox = sandbox();
        let script = format!(
            "mkdir out/deep; ln -s out/deep link; cp a out; pipemill fs -rm {operand}; cat out/a; ls"
        );
        sandbox
            .bash(&script)
            .prints("Deleted a\nalpha\nb\nlink\nout\n");
    }
}

#[test]
fn a_copy_replaces_nothing_in_its_own_source() {
    let sandbox = Sandbox::new();
    sandbox.write("a/a/x", "outer").write("a/a/a/x", "inner");
    sandbox
        .bash("pipemill fs -cp -f a/a .")
        .exits(1)
        .says("`a/a/x': Is also a source");
    assert_eq!(sandbox.read("a/a/x"), b"outer");
}

#[test]
fn a_folder_that_cannot_be_copied_whole_leaves_no_sign_of_success() {
    let sandbox = sandbox();
    sandbox.bash("mkfifo out/pipe; mkdir -p old/out").succeeds();
    sandbox
        .bash("pipemill fs -cp out new")
        .exits(1)
        .says("`out/pipe': Neither");
    sandbox.bash("pipemill fs -cp out old").exits(1);
    assert_eq!(sandbox.names("."), ["a", "b", "old", "out"]);
    assert_eq!(sandbox.names("old/out"), ["part-0", "part-1"]);

    sandbox
        .write("big/part-0", "0\n")
        .write("big/part-1", log_lines(1, 100_000));
    sandbox
        .bash("ulimit -f 8; pipemill fs -cp big new")
        .exits(1)
        .says("File too large");
    sandbox
        .bash("ulimit -f 8; pipemill fs -getmerge big a")
        .exits(1);
    sandbox
        .bash("ln -s .. big/up; ln -s . big/same; pipemill fs -cp big new")
        .exits(1)
        .says("is a link to a folder that holds it");
    assert_eq!(sandbox.names("."), ["a", "b", "big", "old", "out"]);
    assert_eq!(sandbox.read("a"), b"alpha\n");
}

#[test]
fn an_interrupted_copy_leaves_nothing() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command("pipemill");
    let command = command.args(["fs", "-put", "-", "copy"]);
    let mut child = command.stdin(std::process::Stdio::piped()).spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    std::io::Write::write_all(&mut stdin, b"some of it").unwrap();
    assert!(soon(|| !sandbox.names(".").is_empty()));
    assert_ne!(sandbox.names("."), ["copy"]);
    sandbox
        .bash(&format!("kill -TERM {}", child.id()))
        .succeeds();
    assert!(!child.wait().unwrap().success());
    assert!(sandbox.names(".").is_empty());
}

#[test]
fn touching_an_open_file_loses_nothing() {
    let script = "exec 3> log; pipemill fs -touchz log; echo later >&3; cat log";
    Sandbox::new().bash(script).prints("later\n");
}

#[test]
fn the_trash_keeps_every_version() {
    let sandbox = sandbox();
    let rm = "HOME=$PWD/home pipemill fs -D fs.trash.interval=60 -rm -r";
    let script = format!(
        "{rm} a; echo again > a; {rm} a; {rm} -skipTrash b; cat home/.Trash/Current$PWD/*; stat -c %a home/.Trash"
    );
    sandbox
        .bash(&script)
        .prints("Deleted b\nalpha\nagain\n700\n")
        .says("to trash at: file:");
    sandbox
        .bash(&format!("{rm} home"))
        .exits(1)
        .says("as it contains the trash. Consider using -skipTrash");
    sandbox
        .bash(&format!("{rm} home/.Trash"))
        .prints("Deleted home/.Trash\n");
}

#[test]
fn hadoops_checksum_files_are_hidden_and_never_left_stale() {
    let sandbox = sandbox();
    for name in [".part-0.crc", ".part-1.crc", "._SUCCESS.crc", ".mine.crc"] {
        sandbox.write(format!("out/{name}"), "crc\n");
    }
    sandbox
        .bash("pipemill fs -cat 'out/*'; pipemill fs -getmerge out /dev/stdout")
        .prints("crc\n0\n1\n".repeat(2));
    sandbox.bash("cd out; pipemill fs -put -f ../a part-0; pipemill fs -mv part-1 z; pipemill fs -rm _SUCCESS").succeeds();
    assert_eq!(sandbox.names("out"), [".mine.crc", ".z.crc", "part-0", "z"]);
}

#[test]
fn a_damaged_file_is_named_and_the_rest_are_printed() {
    let sandbox = sandbox();
    sandbox
        .write("bad.bz2", "not bzip2 at all\n")
        .write("bad.seq", "SEQ\x06\x04")
        .write("avro", "Obj\x01..");
    let ran = sandbox.bash("pipemill fs -text a bad.bz2 bad.seq avro b");
    ran.exits(1)
        .says("/bad.bz2: ")
        .says("/bad.seq: ")
        .says("Avro");
    assert_eq!(ran.0.stdout, b"alpha\nbeta\n");
}

#[test]
fn what_is_not_supported_is_refused_by_name() {
    let sandbox = sandbox();
    for (command, status, message) in [
        (
            "-setrep 2 a",
            255,
            "-setrep: pipemill does not support this command",
        ),
        ("-get -crc a c", 255, "does not support the option -crc"),
        ("-cp -ptx a c", 255, "does not support the option -ptx"),
        ("-rm -rf a", 255, "Illegal option -rf"),
        ("-put -t many a c", 255, "-t needs a number"),
        ("-put -d a c", 1, "-d is supported only on S3"),
        ("-ls gs://bucket/a", 1, "is not supported"),
    ] {
        sandbox
            .bash(&format!("pipemill fs {command}"))
            .exits(status)
            .says(message);
    }
    assert_eq!(sandbox.names("."), ["a", "b", "out"]);
}
