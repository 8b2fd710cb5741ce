//! `compress`, `decompress`, `cat` and `test`: the same bytes come back.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use crate::support::{Sandbox, assert_same, bunzip2, log_lines, odd_files};

const CODECS: [(&str, &str); 5] = [
    ("bzip2", "bz2"),
    ("zstd", "zst"),
    ("gzip", "gz"),
    ("xz", "xz"),
    ("lz4", "lz4"),
];

#[test]
fn any_bytes_come_back_through_files_and_pipes() {
    let sandbox = Sandbox::new();
    for (name, content) in odd_files() {
        sandbox.write(format!("in/{name}"), content);
    }
    for (codec, suffix) in CODECS {
        let script = format!(
            "pipemill compress -r -1 --codec {codec} --output-dir packed in
             pipemill test -r packed
             pipemill decompress -r --output-dir back packed
             diff -r in back
             for file in in/*; do
                 cat $file | pipemill compress -1 --codec {codec} --reader pread -j 3 | tee piped | pipemill decompress | cmp - $file
                 cmp piped packed/${{file#in/}}.{suffix}
             done
             pipemill cat packed in | cmp - <(cat in/* in/*)
             rm -r packed back"
        );
        sandbox.bash(&script).prints("");
    }
}

#[test]
fn bzip2_streams_hold_whole_lines_unless_there_is_to_be_one() {
    let (sandbox, log) = (Sandbox::new(), log_lines(1, 450_000));
    sandbox.write("log", &log);
    let starts = |archive: &[u8]| -> Vec<_> {
        (0..archive.len())
            .filter(|at| archive[*at..].starts_with(b"BZh11AY&SY"))
            .collect()
    };
    let archive = sandbox
        .bash("pipemill compress -9 -1c log")
        .succeeds()
        .to_vec();
    assert_eq!(starts(&archive).len(), 5);
    for start in &starts(&archive)[1..] {
        assert!(bunzip2(&archive[..*start]).ends_with(b"\n"));
    }
    let single = sandbox
        .bash("pipemill compress -1c --single-stream log log")
        .succeeds()
        .to_vec();
    assert_eq!(starts(&single), [0]);
    assert_same(&bunzip2(&single), &log.repeat(2));
}

#[test]
fn a_walk_takes_what_is_asked_for_and_keeps_attributes() {
    let sandbox = Sandbox::new();
    let script = "
        mkdir -p logs/old logs/skip; chmod 700 logs/old
        for name in a.log b.txt new.log old/c.log skip/d.log; do echo $name > logs/$name; done
        pipemill compress --codec gzip < logs/a.log > logs/disguised.log
        ln -s a.log logs/link.log; ln -s old logs/folder-link; mkfifo logs/fifo.log
        find logs -type f ! -name new.log -exec touch -d '2020-01-02 03:04:05.678' {} +
        chmod 640 logs/a.log
        options='-r --include *.log --exclude skip --older-than 1d --output-dir out/tree logs'
        set -f
        pipemill compress --dry-run $options; test ! -e out
        pipemill compress $options
        find out/tree -type f | sort
        stat -c '%a %y' out/tree/a.log.bz2 | cut -c1-27; stat -c %a out/tree/old";
    sandbox.bash(script).prints(
        "logs/a.log -> out/tree/a.log.bz2\nlogs/old/c.log -> out/tree/old/c.log.bz2\n\
         out/tree/a.log.bz2\nout/tree/old/c.log.bz2\n640 2020-01-02 03:04:05.678\n700\n",
    );
}

#[test]
fn printing_a_folder_tells_of_the_links_that_it_leaves_out() {
    let script = "mkdir d; echo a > d/a; ln -s a d/b; pipemill cat d";
    Sandbox::new().bash(script).prints("a\n").says("1 skipped");
}

#[test]
fn the_kernels_files_are_read_whatever_size_they_claim() {
    let script = "for file in /proc/version /sys/devices/system/cpu/online; do
        pipemill cat $file | cmp - <(cat $file); done";
    Sandbox::new().bash(script).prints("");
}

#[test]
fn odd_names_stay_names() {
    let sandbox = Sandbox::new();
    let long = "n".repeat(251);
    let names = [
        &b"-9"[..],
        b"a b\n$(touch x)'",
        b"\xd6\xd0\xce\xc4",
        b"a[1]",
        b".hidden",
        long.as_bytes(),
    ];
    for name in names {
        sandbox.write(OsStr::from_bytes(name), name);
    }
    sandbox
        .bash("pipemill compress --rm -- * .hidden; pipemill decompress -r --rm .")
        .prints("");
    assert_eq!(sandbox.names(".").len(), names.len());
    for name in names {
        assert_eq!(sandbox.read(OsStr::from_bytes(name)), name);
    }
}

#[test]
fn one_bad_file_does_not_stop_the_rest() {
    let sandbox = Sandbox::new();
    sandbox
        .write("a", log_lines(1, 9000))
        .write("b", "b\n")
        .write("b.bz2", "precious")
        .write("c", "c\n");
    let ran = sandbox.bash("pipemill compress a missing b c");
    ran.exits(1)
        .says("cannot read missing: No such file")
        .says("b.bz2 already exists; -f");
    assert_eq!(sandbox.read("b.bz2"), b"precious");

    sandbox.bash("head -c 300 a.bz2 > cut.bz2; rm c").succeeds();
    let ran = sandbox.bash("pipemill decompress cut.bz2 c.bz2");
    ran.exits(2)
        .says("cut.bz2: bzip2 data is truncated")
        .says("offset 300")
        .says("--salvage");
    assert_eq!(
        sandbox.names("."),
        ["a", "a.bz2", "b", "b.bz2", "c", "c.bz2", "cut.bz2"]
    );
    assert_eq!(
        sandbox
            .bash("pipemill cat c.bz2 cut.bz2 b")
            .exits(2)
            .0
            .stdout,
        b"c\nb\n"
    );
    sandbox
        .bash("pipemill test b")
        .exits(2)
        .says("b: is not in any compressed format");
}

#[test]
fn an_archive_without_its_signature_is_not_passed_off_as_plain() {
    let sandbox = Sandbox::new();
    sandbox
        .write("short.bz2", "BZh91AY")
        .write("zeroed.gz", [0; 99])
        .write("d/zeroed.tgz", [0; 99])
        .write("text.gz", "plain\n");
    for command in [
        "cat short.bz2",
        "cat zeroed.gz",
        "run zeroed.gz",
        "test -r d",
    ] {
        let ran = sandbox.bash(&format!("! pipemill {command}"));
        ran.prints("").says(command.split(' ').next_back().unwrap());
    }
    sandbox.bash("pipemill cat text.gz").prints("plain\n");
}

#[test]
fn recompressing_converts_and_never_merges_two_sources() {
    let sandbox = Sandbox::new();
    sandbox.write("d/a", "first\n").write("d/b.tar", "tar\n");
    sandbox
        .bash("pipemill compress -r --rm --codec gzip d; mv d/b.tar.gz d/b.tgz")
        .succeeds();
    sandbox
        .bash("pipemill compress d/a.gz")
        .exits(1)
        .says("--recompress");
    sandbox.write("d/a", "second\n");
    let ran = sandbox.bash("pipemill compress -rf --rm --recompress d");
    ran.exits(1)
        .says("d/a.gz: d/a.bz2 is the result for another input");
    assert_eq!(sandbox.names("d"), ["a.bz2", "a.gz", "b.tar.bz2"]);
    assert_eq!(bunzip2(&sandbox.read("d/b.tar.bz2")), b"tar\n");
}

#[test]
fn salvage_keeps_whole_lines_and_the_source() {
    let (sandbox, log) = (Sandbox::new(), log_lines(1, 450_000));
    sandbox.write("log", &log);
    let mut archive = sandbox
        .bash("pipemill compress -1c log")
        .succeeds()
        .to_vec();
    let middle = archive.len() / 2;
    archive[middle] ^= 1;
    archive[..4].fill(0);
    sandbox.write("bad.bz2", archive);
    let ran = sandbox.bash("pipemill decompress --salvage --rm bad.bz2");
    ran.exits(2)
        .says("lost the compressed data from offset")
        .says("is kept");
    sandbox
        .bash("test -e bad.bz2; ! grep -vxFf log bad")
        .prints("");
    assert!((240_000..360_000).contains(&sandbox.read("bad").len()));
}

#[test]
fn a_full_disk_leaves_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("log", log_lines(1, 900_000));
    for command in [
        "compress --rm log",
        "run -m 'cat -' -o out log",
        "run -o out/ log",
    ] {
        sandbox
            .bash(&format!("ulimit -f 8; pipemill {command}"))
            .exits(1)
            .says("cannot write");
        assert_eq!(sandbox.names("."), ["log"]);
    }
    sandbox
        .bash("pipemill compress -c log > /dev/full")
        .exits(1)
        .says("No space left");
}

#[test]
#[ignore = "needs ../shared"]
fn public_bzip2_files_give_their_expected_results() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../shared/bzip2-files");
    let table = std::fs::read_to_string(format!("{folder}/expected.tsv")).unwrap();
    let sandbox = Sandbox::new();
    for row in table.lines().skip(1) {
        let [name, result, digest, ..] = row.split('\t').collect::<Vec<_>>()[..] else {
            panic!("{row}");
        };
        let file = format!("'{folder}/{name}'");
        for jobs in [1, 8] {
            let decompress = format!("pipemill decompress -c -j {jobs}");
            for command in [
                format!("{decompress} {file}"),
                format!("{decompress} < <(cat {file})"),
            ] {
                let ran = sandbox.bash(&format!("{command} | sha256sum"));
                match result {
                    "ok" => ran.prints(format!("{digest}  -\n")),
                    _ => ran.exits(2),
                };
            }
        }
    }
}

#[test]
fn a_very_wide_job_writes_the_same_bytes_and_fails_as_a_narrow_one() {
    let sandbox = Sandbox::new();
    sandbox.write("log", log_lines(1, 9_000_000));
    let wide = |script: &str| {
        sandbox.bash(&script.replace("WIDE", "pipemill compress -1 -j 64 --memory 8G"))
    };
    wide("cat log | WIDE -v | cmp - <(pipemill compress -1 -j 1 -c log)")
        .prints("")
        .says("(pipe ")
        .says(", write ");
    wide("WIDE </dev/null | pipemill decompress").prints("");
    wide("yes | WIDE --codec lz4 >/dev/full")
        .exits(1)
        .says("No space left");
}
