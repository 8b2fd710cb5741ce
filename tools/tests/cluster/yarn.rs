//! `--on hadoop` on a real YARN cluster. Jobs are costly, so each shows several things; the cases
//! that need no Hadoop are in `cli/on_hadoop.rs`.

use std::fs;
use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use crate::support::{Ran, Sandbox, log_lines};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// The cluster has room for one job at a time.
static CLUSTER: Mutex<()> = Mutex::new(());

/// Kills its task once in a job, when that has passed on some lines.
const CRASH_ONCE: &str = r#"#!/bin/bash
for _ in 1 2 3; do IFS= read -r line && printf '%s\n' "$line"; done
if mkdir "$1" 2>/dev/null; then
    pid=$$
    until [ "$(cat /proc/$pid/comm)" = pipemill ]; do pid=$(cut -d' ' -f4 /proc/$pid/stat); done
    kill -KILL $pid
fi
exec cat"#;

/// `$HDFS` and `$S3` are folders of the test's own, and `$NAME` is for its jobs.
fn bash(sandbox: &Sandbox, script: &str) -> Ran {
    sandbox.write("crash-once", CRASH_ONCE).bash(&format!(
        "chmod +x crash-once
         export PATH={ROOT}/tools/hadoop:$PATH HADOOP_OPTS='-XX:TieredStopAtLevel=1 -XX:+UseSerialGC'
         NAME={} HDFS=hdfs:///test/$NAME S3=s3://test/$NAME
         ON=\"--on hadoop --staging $HDFS/staging -D mapreduce.job.name=$NAME\"
         show() {{ pipemill run -m 'echo ${{map_input_file##*/}}; cat' --whole-files \"$@\"; }}
         names() {{ hadoop fs -ls -C \"$@\" | sed 's|.*/||'; }}
         {script}",
        name(sandbox)
    ))
}

fn name(sandbox: &Sandbox) -> String {
    let folder = sandbox.path("");
    format!("yarn{}", folder.file_name().unwrap().display())
}

fn job(sandbox: &Sandbox, script: &str) -> Ran {
    let _turn = CLUSTER.lock().unwrap_or_else(PoisonError::into_inner);
    bash(sandbox, script)
}

/// Kills a task of the job called `name` that has begun to compress.
fn kill_a_task(name: &str) -> bool {
    let wanted = format!("mapreduce_job_name={name}");
    let is_at_work = |entry: &fs::DirEntry| {
        let read = |file| fs::read(entry.path().join(file)).unwrap_or_default();
        let threads = entry.path().join("task").read_dir().into_iter().flatten();
        let mut threads = threads.flatten().map(|it| fs::read(it.path().join("comm")));
        read("cmdline").ends_with(b"task\0map\0")
            && (read("environ").split(|byte| *byte == 0)).any(|it| it == wanted.as_bytes())
            && threads.any(|it| it.is_ok_and(|it| it.starts_with(b"worker")))
    };
    let task = fs::read_dir("/proc").unwrap().flatten().find(is_at_work);
    let pid = task.and_then(|it| Pid::from_raw(it.file_name().to_str()?.parse().ok()?));
    pid.is_some_and(|pid| kill_process(pid, Signal::KILL).is_ok())
}

#[test]
#[ignore = "needs the cluster"]
fn logs_are_compressed_though_a_task_is_killed() {
    let sandbox = Sandbox::new();
    let large = [&log_lines(1, 30_000_000)[..], b"no\r\nnewline"].concat();
    sandbox.write("large", large).write("small", "a\r\n");
    let script = "
        for file in large small; do pipemill run -o $HDFS/logs/$file $file; done
        pipemill compress $ON --task-size 16M -r $HDFS/logs
        for file in large small; do hadoop fs -cat $HDFS/logs/$file.bz2 | bzip2 -dc | cmp - $file; done
        names $HDFS/logs $HDFS/staging";
    let ran = thread::scope(|scope| {
        let job = scope.spawn(|| job(&sandbox, script));
        while !job.is_finished() && !kill_a_task(&name(&sandbox)) {
            thread::sleep(Duration::from_millis(20));
        }
        job.join().unwrap()
    });
    ran.prints("large\nlarge.bz2\nsmall\nsmall.bz2\n")
        .says("2 maps")
        .says("again: it was killed");
}

#[test]
#[ignore = "needs the cluster"]
fn a_map_only_job_on_local_files_survives_a_killed_task() {
    let sandbox = Sandbox::new();
    sandbox.write("in/a", log_lines(2, 3_000_000));
    sandbox.write("in/b", "\u{FEFF}ERROR\r\nERROR\t\nlast ERROR");
    let script = r#"
        map="./crash-once $PWD/crashed | grep ERROR | sed \"s|^|\$map_input_file |\""
        pipemill run $ON --task-size 2M -m "$map" --codec gzip -o $HDFS/out/ in
        pipemill run -m "$map" --codec gzip -o out/ in
        cmp <(show out) <(show $HDFS/out)
        names $HDFS $HDFS/out $HDFS/staging"#;
    job(&sandbox, script)
        .prints("out\nstaging\n_SUCCESS\npart-00000.gz\npart-00001.gz\n")
        .says("again: it was killed");
}

#[test]
#[ignore = "needs the cluster and S3"]
fn a_word_count_on_s3_survives_a_killed_task_and_shows_no_credentials() {
    let sandbox = Sandbox::new();
    let mapper = r#"#!/bin/bash
        echo reporter:counter:words,maps,1 >&2
        ./crash-once "$1" | tr -s ' \t' '\n' | sed 's/.*/LongValueSum:&\t1/'"#;
    sandbox.write("in", log_lines(3, 400_000));
    sandbox.write("map.sh", mapper);
    let script = r#"
        pipemill run -o $S3/in in
        count() {
            pipemill streaming -D mapreduce.job.maps=2 -D fs.s3a.access.key=$AWS_ACCESS_KEY_ID \
                -D fs.s3a.secret.key=$AWS_SECRET_ACCESS_KEY -cmdenv DB_PASSWORD=$AWS_SECRET_ACCESS_KEY \
                -file map.sh crash-once -mapper "map.sh $PWD/crashed" -reducer aggregate -input $S3/in "$@"
        }
        count -D pipemill.on=hadoop -verbose -output $S3/there 2>&1 | tee log >&2
        count -output $S3/here
        cmp <(show $S3/here) <(show $S3/there)
        stamp=$(grep -om1 'application_[0-9_]*' log | cut -d_ -f2-)
        pipemill cat hdfs:///tmp/hadoop-yarn/staging/history/*/*/job_${stamp}_conf.xml > properties
        grep -c '<name>stream.map.streamprocessor' properties
        grep -rlF $AWS_SECRET_ACCESS_KEY log properties $HADOOP_CONF_DIR/../node*/{logs,local/usercache/*/filecache} || true
        grep -P '^\t\tmaps=' log"#;
    job(&sandbox, script)
        .prints("1\n\t\tmaps=2\n")
        .says("again: it was killed");
}

#[test]
#[ignore = "needs the cluster"]
fn a_join_with_a_secondary_sort_survives_a_killed_reducer() {
    let sandbox = Sandbox::new();
    let rows = |count: usize, row: fn(usize) -> String| (0..count).map(row).collect::<String>();
    sandbox.write("cities", rows(50, |it| format!("{it}\tcity {it}\n")));
    sandbox.write(
        "users",
        rows(90_000, |it| format!("{}\tuser {it}\r\n", it * 7 % 53)),
    );
    let script = format!(
        r#"cp {ROOT}/examples/join/{{map.sh,reduce.awk}} .
        for file in cities users; do pipemill run -o $HDFS/$file $file; done
        join() {{
            pipemill run -m 'sh map.sh' -k1,1 -k2,2 --partition-key 1,1 --partitions 2 \
                -r "./crash-once $PWD/crashed | awk -f reduce.awk" "$@" $HDFS/users $HDFS/cities
        }}
        join $ON --task-size 1200K > there
        join | cmp - there
        grep -c 'city 7$' there"#
    );
    job(&sandbox, &script)
        .prints("1699\n")
        .says("again: it was killed");
}

#[test]
#[ignore = "needs the cluster"]
fn a_failed_task_explains_itself_and_nothing_is_published() {
    let sandbox = Sandbox::new();
    let script =
        "echo a | pipemill run $ON -D mapreduce.map.maxattempts=1 -m 'echo no good >&2; exit 3' \
            -o $HDFS/out/ || echo status $?
        names $HDFS $HDFS/staging";
    job(&sandbox, script)
        .prints("status 1\nstaging\n")
        .says("status 3")
        .says("on stderr:\n    no good");
}

#[test]
#[ignore = "needs the cluster"]
fn an_interrupt_kills_the_application() {
    let sandbox = Sandbox::new();
    let script = r#"
        set -m
        pipemill run $ON -m "touch $PWD/started; sleep 600" -o $HDFS/out/ crash-once 2> log &
        until [ -e started ]; do kill -0 $!; sleep 0.2; done
        kill -INT $!; wait $! || echo status $?
        application=$(grep -om1 'application_[0-9_]*' log)
        hadoop org.apache.hadoop.yarn.client.cli.ApplicationCLI application -status $application |
            grep -o 'Final-State : .*'
        names $HDFS $HDFS/staging"#;
    job(&sandbox, script).prints("status 130\nFinal-State : KILLED\nstaging\n");
}
