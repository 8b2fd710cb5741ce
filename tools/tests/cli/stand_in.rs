//! In bzip2's place: under its names, for tar and for logrotate.

use crate::support::{Sandbox, log_lines};

const LINKS: &str =
    "mkdir bin; for name in bzip2 bunzip2 bzcat; do ln -s $(which pipemill) bin/$name; done";

#[test]
#[ignore = "needs bzip2"]
fn linked_as_bzip2_it_leaves_the_files_and_status_that_bzip2_does() {
    let commands = [
        "bzip2 a",
        "bzip2 -k9 a",
        "bzip2 -s --best --fast -v a",
        "bzip2 -c a | bzcat",
        "bzip2 < a | bunzip2",
        "bzip2 missing a",
        "bzip2 b.bz2",
        "bzip2 -c b.bz2",
        "bzip2 folder",
        "bzip2 link",
        "bzip2 -f link",
        "bzip2 --nonsense a",
        "mv a a.gz; bzip2 a.gz",
        "ln a hard; bzip2 a",
        "ln a hard; bzip2 -f a",
        "mv -- a -9; bzip2 -- -9",
        "BZIP2=-k bzip2 a",
        "bunzip2 -z a",
        "bzip2 -d b.bz2",
        "bzip2 -dk b.bz2",
        "bzip2 -zd b.bz2",
        "bzip2 -dz a",
        "bzip2 -t b.bz2",
        "bzip2 -t a",
        "bunzip2 a",
        "bzcat b.bz2 b.bz2",
        "bzcat a",
        "bzcat -f a b.bz2",
        "bzip2 -dcfq b.bz2",
        "mv b.bz2 b.tbz2; bunzip2 b.tbz2",
        "mv b.bz2 b.tbz; bunzip2 b.tbz",
        "mv b.bz2 b.bz; bunzip2 b.bz",
        "mv b.bz2 b.x; bunzip2 b.x",
        "cp a b; bunzip2 b.bz2",
        "cp a b; bunzip2 -f b.bz2",
        "cp b.bz2 a.bz2; bzip2 a",
        "cp b.bz2 a.bz2; bzip2 -kf a",
        "truncate -s 30 b.bz2; bunzip2 b.bz2",
        ": > e.bz2; bunzip2 e.bz2",
        ": > e; bzip2 e",
    ];
    for command in commands {
        let [ours, theirs] = ["$PWD/bin:$PATH", "$PATH"].map(|path| {
            let script = format!(
                "{LINKS}; stock=$(which bzip2); search={path}; mkdir -p d/folder; cd d
                 echo aaa > a; echo bbb | bzip2 > b.bz2; ln -s a link; chmod 640 a b.bz2
                 (set +e; PATH=$search; {command}; echo status $?)
                 find . -type f -printf '%p %m ' -exec $stock -dcfq {{}} ';' -printf '\\n' 2> /dev/null | sort"
            );
            String::from_utf8_lossy(Sandbox::new().bash(&script).succeeds()).into_owned()
        });
        assert_eq!(ours, theirs, "{command}");
    }
}

#[test]
fn tar_uses_it_both_ways() {
    let sandbox = Sandbox::new();
    sandbox.write("logs/a", log_lines(1, 1_200_000));
    for options in ["", " --codec zstd -12"] {
        let tar = format!("tar -I 'pipemill compress{options}'");
        sandbox
            .bash(&format!(
                "{tar} -cf packed logs; {tar} -xOf packed | cmp - logs/a"
            ))
            .prints("");
    }
}

#[test]
#[ignore = "needs logrotate, bzip2, lbzip2, pbzip2 and Python"]
fn logrotate_makes_archives_that_other_decoders_read() {
    let (sandbox, log) = (Sandbox::new(), log_lines(1, 2_000_000));
    let settings = [
        "compresscmd $PWD/bin/bzip2",
        "compresscmd $(which pipemill)\ncompressoptions compress -1",
    ];
    sandbox.bash(LINKS).succeeds();
    for setting in settings {
        sandbox.write("app.log", &log);
        let script = format!(
            "chmod 755 .; echo \"$PWD/app.log {{\nrotate 3\ncompress\ncompressext .bz2\n{setting}\n}}\" > conf
             chmod 644 conf; PATH=$PATH:/usr/sbin logrotate -f -s state conf; test ! -e app.log.1"
        );
        sandbox.bash(&script).prints("");
        let python =
            "python3 -c 'import bz2, sys; sys.stdout.buffer.write(bz2.open(sys.argv[1]).read())'";
        for decoder in ["bzip2 -dc", "lbzip2 -dc", "pbzip2 -dc", python] {
            sandbox
                .bash(&format!("{decoder} app.log.1.bz2"))
                .prints(&log);
        }
    }
}
