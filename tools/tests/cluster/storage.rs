//! Every command on HDFS and S3. Hadoop's own client and curl vouch for what is stored.

use std::path::Path;
use std::process::Stdio;

use pipemill_engine::storage::{self, Kind};

use crate::relay::Relay;
use crate::support::{Ran, Sandbox, bunzip2, log_lines, odd_files, soon};

const HADOOP: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/hadoop/hadoop");
const NAMENODE: &str = "127.0.0.1:19000";
const S3_SERVER: &str = "127.0.0.1:8333";

/// `$R` is a fresh remote folder, `$K` its key, and `s3 PATH` a signed request to the bucket.
struct Place {
    sandbox: Sandbox,
    root: String,
    key: String,
}

impl Place {
    fn on(store: &str) -> Self {
        let key = format!("storage-{}", fastrand::u64(..));
        Self {
            sandbox: Sandbox::new(),
            root: format!("{store}/{key}"),
            key,
        }
    }

    fn script(&self, script: &str) -> String {
        format!(
            r#"R={} K={}; hadoop() {{ {HADOOP} "$@"; }}
            s3() {{ curl -sSf --aws-sigv4 aws:amz:us-east-1:s3 -u $AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY \
                -H x-amz-content-sha256:UNSIGNED-PAYLOAD "${{@:2}}" "http://{S3_SERVER}/test$1"; }}
            {script}"#,
            self.root, self.key
        )
    }

    fn bash(&self, script: &str) -> Ran {
        self.sandbox.bash(&self.script(script))
    }

    /// Asserts that `$R` holds exactly these files, hidden ones too, and no unfinished upload.
    #[track_caller]
    fn holds(&self, names: &str) {
        let root = Path::new(&self.root);
        let (mut found, mut folders) = (Vec::new(), vec![root.to_owned()]);
        while let Some(folder) = folders.pop() {
            for entry in storage::list(&folder).unwrap() {
                let name = entry.path.strip_prefix(root).unwrap().display().to_string();
                match entry.kind == Kind::Folder && !name.starts_with('.') {
                    true => folders.push(entry.path),
                    false => found.push(name),
                }
            }
        }
        found.sort();
        assert_eq!(found.join(" "), names);
        self.bash("s3 '?uploads=' >uploads; ! grep $K uploads")
            .succeeds();
    }
}

fn on_each_store(test: impl Fn(&Place)) {
    for store in ["hdfs://", "s3a://test"] {
        test(&Place::on(store));
    }
}

#[test]
#[ignore = "needs the cluster"]
fn other_clients_read_what_we_write_and_the_reverse() {
    let (hdfs, s3) = (Place::on("hdfs://"), Place::on("s3://test"));
    let log = log_lines(1, 30_000_000);
    hdfs.sandbox.write("log", &log);
    hdfs.bash(
        "pipemill run -q -o $R/ours log; hadoop fs -cat $R/ours | cmp - log
        hadoop fs -D dfs.blocksize=3m -put log $R/theirs; pipemill cat $R/theirs | cmp - log
        pipemill streaming -input /$K/theirs -output /$K/out -numReduceTasks 0 -mapper 'printenv map_input_file' 2>err
        pipemill cat $R/out | uniq -c | tr -s ' '",
    )
    .prints(format!(" 10 hdfs://{NAMENODE}/{}/theirs\n", hdfs.key));
    s3.sandbox.write("log", &log);
    s3.bash(
        "pipemill run -q --memory 32M -o $R/'a b%20+#' log; s3 /$K/a%20b%2520%2B%23 | cmp - log
        s3 /$K/theirs -T log; pipemill cat $R/theirs | cmp - log",
    )
    .succeeds();
}

#[test]
#[ignore = "needs the cluster"]
fn jobs_give_what_they_give_locally() {
    on_each_store(|place| {
        place
            .sandbox
            .write("logs/a", log_lines(2, 9_000_000))
            .write("logs/sub/b", log_lines(3, 20_000))
            .write("logs/sub/empty", "");
        place
            .bash(
                r#"pipemill compress -qr --codec zstd --output-dir $R/zst logs
                pipemill decompress -qr --output-dir $R/logs $R/zst
                same() { cmp <(pipemill cat $R/out) <(pipemill run -q "$@" logs); }
                for job in '-m rev' '-m rev --chunk-size 1M --retries 1' '--sort -k2,2 --codec gzip' '-r uniq --partitions 3'; do
                    pipemill run -qf $job -o $R/out/ $R/logs; same ${job% --codec*}
                done
                pipemill run -q -m rev "$R/{logs,none}/*/?" "$R/z*/a.*" | cmp - <(cat logs/sub/b logs/a | rev)"#,
            )
            .succeeds();
        place.holds("logs/a logs/sub/b logs/sub/empty out/_SUCCESS out/part-00000 out/part-00001 out/part-00002 zst/a.zst zst/sub/b.zst zst/sub/empty.zst");
    });
}

#[test]
#[ignore = "needs the cluster"]
fn odd_files_come_back_the_same_after_their_sources_are_removed() {
    on_each_store(|place| {
        for (name, content) in odd_files() {
            place.sandbox.write(format!("in/{name}"), content);
        }
        place
            .bash(
                "cp -r in copy; pipemill compress -qr --rm --output-dir $R copy; test -z $(find copy -type f)
                pipemill decompress -qr --rm $R; pipemill compress -qr --rm $R; pipemill test -qr $R
                pipemill decompress -qr --rm --output-dir back $R; diff -r in back",
            )
            .succeeds();
        place.holds("");
    });
}

#[test]
#[ignore = "needs the cluster"]
fn an_archive_of_something_else_is_kept_and_so_is_the_source() {
    on_each_store(|place| {
        let script = "echo old | pipemill run -qo $R/a.bz2; echo new | pipemill run -qo $R/a; pipemill compress -f --rm $R/a";
        place.bash(script).exits(1).says("may be the only copy");
        place.bash("pipemill cat $R").prints("new\nold\n");
    });
}

#[test]
#[ignore = "needs the cluster"]
fn an_hdfs_file_that_is_open_for_writing_is_kept_and_a_private_one_stays_private() {
    let place = Place::on("hdfs://");
    let ran = place.bash(
        "mkdir -m 700 in; echo a >in/secret; chmod 600 in/secret; touch -d 2020-02-02 in/secret
        pipemill compress -qr --output-dir $R in; pipemill decompress -q $R/secret.bz2
        hadoop fs -stat '%a %y' $R/secret $R | sed '2s/ .*//' | cut -c-14
        pipemill run -qo $R/live </dev/null; mkfifo pipe
        hadoop fs -appendToFile - $R/live <pipe & exec 3>pipe
        seq 100000 >&3
        pipemill compress --rm $R/live || true
        exec 3>&-; wait; pipemill cat $R/live | wc -l",
    );
    ran.prints("600 2020-02-02\n700\n100000\n")
        .says("is open for writing");
    place.holds("live secret secret.bz2");
}

#[test]
#[ignore = "needs the cluster"]
fn a_failed_or_stopped_job_publishes_nothing_and_leaves_the_old_output() {
    on_each_store(|place| {
        place
            .sandbox
            .write("a", log_lines(4, 20_000_000))
            .write("b", "last\n");
        place
            .bash("echo old | pipemill run -qo $R/out/; echo old | pipemill run -qo $R/file")
            .succeeds();
        for output in ["out/", "file", "new/", "new"] {
            for end in ["exit 3", "pkill -INT -f \"^pipemill.*$K\"; sleep 60"] {
                let mapper = format!(r#"cat; [ $map_input_file = a ] || {{ {end}; }}"#);
                let script = format!(
                    "export K; set -m; pipemill run -f -j1 --whole-files -m '{mapper}' -o $R/{output} a b & wait $!"
                );
                assert!(!place.bash(&script).0.status.success());
            }
        }
        place.holds("file out/_SUCCESS out/part-00000");
        place.bash("pipemill cat $R").prints("old\nold\n");
        place
            .bash("pipemill run -o $R/out/ b")
            .exits(1)
            .says("already exists");
        place
            .bash("pipemill run -f -o $R/out/ $R/out")
            .exits(1)
            .says("inside the output folder");
        place
            .bash("pipemill run -f -o $R/ b")
            .exits(1)
            .says("not a job's output");
    });
}

#[test]
#[ignore = "needs the cluster"]
fn the_next_job_clears_what_a_killed_one_left_on_hdfs() {
    let place = Place::on("hdfs://");
    let script = r#"export K; echo a >a
        for output in $R/out/ $R/file; do
            pipemill run -m 'seq 999999; pkill -KILL -f "^pipemill.*$K"' -o $output a || pipemill run -o $output a
        done"#;
    place.bash(script).succeeds();
    place.holds("file out/_SUCCESS out/part-00000");
}

#[test]
#[ignore = "needs the cluster"]
fn a_job_with_remote_ends_resumes() {
    on_each_store(|place| {
        let script = r#"export SEEN=seen; for n in 1 2 3; do echo $n | pipemill run -qo $R/in/$n; done
            for output in out/ out.bz2; do
                job() { pipemill run -j1 --resume --tmp-dir . -m 'read n; echo $n >>$SEEN; [ $n != $BAD ] && echo done' -o $R/$output $R/in; }
                BAD=3 job && exit 1; BAD=4 job; pipemill cat $R/$output | wc -l
            done; paste -s seen; ls -A"#;
        place
            .bash(script)
            .prints("3\n3\n1\t2\t3\t3\t1\t2\t3\t3\nseen\n");
    });
}

#[test]
#[ignore = "needs the cluster"]
fn streaming_ships_remote_files_and_keeps_side_files() {
    on_each_store(|place| {
        let map = "#!/bin/sh\ncat words tree/inner/word folder/word -; echo side >${mapreduce_task_output_dir#file:}/side-$mapreduce_task_partition\n";
        place
            .sandbox
            .write("map", map)
            .write("inner/word", "packed\n");
        place
            .bash(
                r"tar cf t.tar inner; pipemill run -qo $R/t.tar <t.tar; pipemill run -qo $R/map map
                echo cached | pipemill run -qo $R/folder/word; printf 'a\r\nb\rc\n' | pipemill run -qo $R/in
                pipemill streaming -files $R/map,$R/folder -cacheFile $R/folder/word#words -archives $R/t.tar#tree \
                    -D mapreduce.input.lineinputformat.linespermap=2 -D stream.map.input.ignoreKey=true \
                    -inputformat org.apache.hadoop.mapred.lib.NLineInputFormat \
                    -input $R/in -output $R/out -mapper map -numReduceTasks 0
                pipemill cat $R/out | paste -sd ' '",
            )
            .prints("cached packed cached a b cached packed cached c side side\n");
    });
}

#[test]
#[ignore = "needs the cluster"]
fn listings_longer_than_a_page_are_whole_and_folder_markers_are_no_files() {
    on_each_store(|place| {
        let script = "mkdir in; for n in $(seq -w 1100); do echo $n >in/$n; done
            pipemill compress -qr --codec lz4 --output-dir $R in; s3 /$K/marked/ -X PUT
            pipemill cat $R | cmp - <(seq -w 1100); pipemill cat \"$R/1?0?.*\" | wc -l";
        place.bash(script).prints("11\n");
    });
}

#[test]
#[ignore = "needs the cluster"]
fn a_file_that_is_replaced_during_a_job_fails_it() {
    on_each_store(|place| {
        let script = "export R; for n in 1 2 3 4 5 6; do echo $n | pipemill run -qo $R/in/$n; done
            pipemill run -j1 -m 'cat; echo 7 | pipemill run -qfo $R/in/6' -o out $R/in";
        place
            .bash(script)
            .exits(1)
            .says("in/6: the file changed after it was listed");
    });
}

#[test]
#[ignore = "needs the cluster"]
fn refusals_are_clear_and_show_no_credential() {
    let place = Place::on("s3://test");
    place.sandbox.write("log", "a\n");
    for (script, cause) in [
        (
            "unset AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY; pipemill cat $R",
            "there are no credentials",
        ),
        (
            "pipemill run -o s3://no-such-bucket/out/ log",
            "the bucket does not exist",
        ),
        (
            "pipemill compress --rm --output-dir s3://no-such-bucket log",
            "the bucket does not exist",
        ),
        (
            "AWS_SECRET_ACCESS_KEY=hush pipemill compress --rm --output-dir $R log",
            "refused the login",
        ),
        (
            "AWS_ACCESS_KEY_ID=hush AWS_SESSION_TOKEN=hush pipemill cat $R",
            "S3 refused",
        ),
        (
            "pipemill streaming -verbose -D fs.s3a.secret.key=hush -input $R -output $R/out >&2",
            "refused the login",
        ),
        (
            "pipemill streaming -fs local -D fs.s3a.secret.key=hush -input log -output out -mapper false",
            "find-bad",
        ),
        (
            "pipemill cat s3a://key:hush@test/a",
            "must not hold a login",
        ),
        (
            "HADOOP_USER_NAME=nobody pipemill compress --rm --output-dir hdfs:///$K log",
            "Permission denied",
        ),
        ("HADOOP_CONF_DIR=. pipemill cat hdfs:///a", "names no host"),
    ] {
        let ran = place.bash(script);
        assert!(!ran.says(cause).0.status.success());
        assert!(!ran.stderr().contains("hush"), "{}", ran.stderr());
        assert_eq!(place.sandbox.names("."), ["log"]);
    }
}

#[test]
#[ignore = "needs the cluster"]
fn a_uri_that_leads_nowhere_is_not_taken_for_another_or_for_a_local_path() {
    let place = Place::on("s3://test");
    place.sandbox.write("in/test/log", "a\n");
    for (script, cause) in [
        ("compress -r --rm --output-dir s3:// in", "names no bucket"),
        ("compress -r --rm --output-dir gs://b in", "gs:// is not"),
        ("run -o s3:// in", "names no bucket"),
        ("run -o hdfs:/// in", "top folder"),
        ("run -fo hdfs:///a/../ in", "top folder"),
        ("run --resume -o S3://test/a in", "S3:// is not"),
        ("run -m rev --skip-bad file:///a in", "file:// is not"),
        ("cat hdfs://", "names no bucket, host"),
        ("cat 's3://test#/a'", "a bucket's name"),
    ] {
        place
            .bash(&format!("pipemill {script}"))
            .exits(1)
            .says(cause);
        place
            .bash("find . -mindepth 1")
            .prints("./in\n./in/test\n./in/test/log\n");
    }
    let script = "touch a b; pipemill compress --output-dir s3://no-such-bucket a b 2>&1 | grep -c 'does not exist' || true";
    place.bash(script).prints("1\n");
}

#[test]
#[ignore = "needs the cluster"]
fn side_files_wait_in_a_private_folder() {
    let script = r#"echo a | pipemill run -qo $R/in
        pipemill streaming -D pipemill.tmp-dir=. -input $R/in -output $R/out -numReduceTasks 0 \
            -mapper "find $PWD -maxdepth 1 -name pipemill-output-* -printf %m"
        pipemill cat $R/out"#;
    Place::on("hdfs://").bash(script).prints("700\n");
}

#[test]
#[ignore = "needs the cluster"]
fn an_hdfs_name_with_a_newline_is_not_taken_for_an_open_file() {
    let place = Place::on("hdfs://");
    let script = r"echo a | pipemill run -qo $R/$'a\nb'; pipemill compress -r --rm $R";
    place.bash(script).succeeds();
    place.holds("a\nb.bz2");
}

#[test]
#[ignore = "needs the cluster"]
fn bench_samples_remote_files_and_bad_lines_are_set_aside_there() {
    on_each_store(|place| {
        let script = r#"seq 999 >a; pipemill run -qo $R/in/a a; pipemill run -qo $R/in/b.gz a
            pipemill bench --json $R/in | grep -o '"content_bytes": *[0-9]*' | tr -dc 0-9; echo
            pipemill run -q -m 'sed /^77$/Q1' --chunk-size 1K --skip-bad $R/bad $R/in/a | wc -l
            pipemill cat $R/bad | cut -f2"#;
        place.bash(script).prints("7776\n998\n77\n");
    });
}

#[test]
#[ignore = "needs the cluster"]
fn a_store_that_goes_away_fails_the_job_and_loses_nothing() {
    let log = log_lines(5, 400_000);
    let cut_short = |place: Place, server: &str, command: &str| {
        let relay = Relay::to(server);
        for number in 0..200 {
            place.sandbox.write(format!("in/{number:03}"), &log);
        }
        let script = place.script(&command.replace("RELAY", &relay.address.to_string()));
        let mut job = place.sandbox.command("bash");
        let job = job
            .args(["-c", &script])
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        assert!(soon(|| !place.sandbox.path("in/000").exists()));
        relay.cut();
        let ran = Ran(job.wait_with_output().unwrap());
        ran.exits(1).says("cannot be reached");
        place
    };
    std::thread::scope(|scope| {
        for (store, server, prefix, root) in [
            ("hdfs://", NAMENODE, "", "hdfs://RELAY/$K"),
            (
                "s3://test",
                S3_SERVER,
                "AWS_ENDPOINT_URL=http://RELAY",
                "$R",
            ),
        ] {
            let (cut_short, log) = (&cut_short, &log);
            scope.spawn(move || {
                let command = format!("{prefix} pipemill compress -r --rm --output-dir {root} in");
                let place = cut_short(Place::on(store), server, &command);
                assert!(!place.sandbox.names("in").is_empty());
                place
                    .bash("pipemill compress -qr --rm --output-dir $R in; pipemill run -qo all.bz2 $R")
                    .succeeds();
                assert!(bunzip2(&place.sandbox.read("all.bz2")) == log.repeat(200));
            });
            scope.spawn(move || {
                let command = format!(
                    "{prefix} pipemill run -j1 -m 'cat; rm -f in/000; sleep .1' -o {root}/out/ in"
                );
                let place = cut_short(Place::on(store), server, &command);
                place
                    .bash("pipemill cat $R/out")
                    .exits(1)
                    .says("No such file");
            });
        }
    });
}
