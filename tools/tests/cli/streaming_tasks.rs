//! What a cluster gives a task and the local runner cannot show: its own folder, and more attempts.

use crate::support::{Ran, Sandbox};

/// Runs a job on `in` with `script` as its mapper, and prints its parts. Nothing may be left in `tmp`.
fn run(sandbox: &Sandbox, script: &str, options: &str) -> Ran {
    let job = format!(
        "pipemill streaming -D pipemill.tmp-dir=tmp -cmdenv HERE=$PWD -input in -output out -file m.sh -mapper m.sh {options}"
    );
    let ran = sandbox
        .write("m.sh", script)
        .bash(&format!("mkdir -p tmp; {job}; cat out/part-*"));
    assert_eq!(sandbox.names("tmp"), [""; 0]);
    ran
}

#[test]
fn many_maps_each_have_a_fresh_folder_and_share_one_unpacked_archive() {
    let sandbox = Sandbox::new();
    sandbox
        .write("in", "line\n".repeat(200))
        .write("py/bin/tool", "")
        .bash("chmod 555 py/bin; tar czf py.tgz py; chmod 755 py/bin")
        .succeeds();
    let script = "echo $(ls) $(stat -Lc '%a %i' env/py/bin/tool) $mapreduce_job_maps; touch scratch $TMPDIR/scratch";
    let options = "-archives py.tgz#env -inputformat org.apache.hadoop.mapred.lib.NLineInputFormat -reducer 'uniq -c'";
    let ran = run(&sandbox, script, options);
    let output = String::from_utf8_lossy(ran.succeeds()).into_owned();
    assert!(
        output.starts_with("    200 env m.sh tmp 555 ") && output.ends_with(" 200\t\n"),
        "{output}"
    );
}

#[test]
fn a_failed_attempts_output_counters_and_side_files_are_discarded() {
    let script = r#"attempt=${mapreduce_task_attempt_id##*_}; dir=${mapreduce_task_output_dir#file:}
        mkdir -p $dir; touch $dir/side-$mapreduce_task_ismap-$attempt
        cat; echo reporter:counter:G,attempts,1 >&2; [ $attempt = 3 ]"#;
    for (options, side_files) in [
        ("-reducer NONE", &["side-true-3"][..]),
        ("-reducer m.sh", &["side-false-3", "side-true-3"]),
    ] {
        let sandbox = Sandbox::new();
        let ran = run(sandbox.write("in", "a\t1\n"), script, options);
        ran.prints("a\t1\n")
            .says(&format!("\tG\n\t\tattempts={}\n", side_files.len()));
        ran.says("Bytes Written=4\n")
            .says("Map input records=1\n")
            .says("Failed map tasks=3\n")
            .says("Launched map tasks=4\n");
        assert_eq!(
            sandbox.names("out"),
            [&["_SUCCESS", "part-00000"], side_files].concat()
        );
    }
}

#[test]
fn each_phase_has_its_own_attempts_and_a_failure_leaves_nothing() {
    let sandbox = Sandbox::new();
    let script = "echo >> $HERE/attempts; echo reporter:status:half way >&2; echo oops >&2; exit 3";
    let ran = run(
        sandbox.write("in", "a\n"),
        script,
        "-D mapred.map.max.attempts=2",
    );
    ran.exits(1)
        .says("the mapper `m.sh` exited with status 3 after the status `half way` on in")
        .says("oops");
    assert_eq!(sandbox.read("attempts"), b"\n\n");
    assert_eq!(sandbox.names(""), ["attempts", "in", "m.sh", "tmp"]);
}

#[test]
fn a_silent_program_is_stopped_and_tried_again() {
    let sandbox = Sandbox::new();
    let script = "case $mapreduce_task_attempt_id in *_0) exec sleep 100;; esac; cat";
    run(
        sandbox.write("in", "a\n"),
        script,
        "-D mapred.task.timeout=300",
    )
    .prints("a\n")
    .says("made no progress");
}

#[test]
fn a_share_of_tasks_may_be_allowed_to_fail() {
    let script = "cat; [ ${map_input_file##*/} != b ]";
    for (percent, is_allowed) in [(34, true), (33, false)] {
        let sandbox = Sandbox::new();
        sandbox
            .write("in/a", "a\n")
            .write("in/b", "b\n")
            .write("in/c", "c\n");
        let ran = run(
            &sandbox,
            script,
            &format!("-D mapreduce.map.failures.maxpercent={percent}"),
        );
        match is_allowed {
            true => ran
                .prints("a\nc\n")
                .says("the output lacks a task's records"),
            false => ran.exits(1),
        };
    }
}

#[test]
fn a_programs_variables_come_in_layers() {
    let sandbox = Sandbox::new();
    let options = "-D mapred.child.env=A=child -D 'mapreduce.map.env=A=1,B=$A:$LC_ALL,c=low' -D mapreduce.map.env.D=x,y -D c=high";
    run(
        sandbox.write("in", "a\n"),
        "echo $A $B $c $D ${PATH##*:}",
        options,
    )
    .prints("1 1:C high x,y .\n");
}

#[test]
fn thousands_of_counters_are_kept_and_a_flood_is_refused() {
    let sandbox = Sandbox::new();
    let script = |count| format!("seq -f reporter:counter:G,%.0f,1 {count} >&2");
    run(sandbox.write("in", "a\n"), &script(200_000), "")
        .exits(1)
        .says("more than 100000 different counters");
    run(&sandbox, &script(5000), "")
        .prints("")
        .says("\t\t4999=1\n");
}

#[test]
fn a_side_file_never_replaces_a_part() {
    let sandbox = Sandbox::new();
    let script = "echo own > ${mapreduce_task_output_dir#file:}/part-00000";
    run(sandbox.write("in", "a\n"), script, "-reducer NONE")
        .exits(1)
        .says("the name of one of the job's own parts");
    run(&sandbox, script, "-reducer NONE -lazyOutput").prints("own\n");
}

#[test]
fn a_script_saved_on_windows_is_named_as_the_cause() {
    let sandbox = Sandbox::new();
    run(sandbox.write("in", "a\n"), "#!/bin/sh\r\ncat\r\n", "")
        .exits(1)
        .says("m.sh has Windows line ends");
}

#[test]
fn a_program_that_cannot_start_is_not_blamed_on_a_line() {
    let sandbox = Sandbox::new();
    let streamed = run(sandbox.write("in", "a\n"), "#! /old/python -u\n", "");
    streamed.says("m.sh names the missing /old/python,");
    for ran in [streamed, sandbox.bash("pipemill run -m 'grpe x' in")] {
        assert!(!ran.exits(1).stderr().contains("line at fault"));
    }
}

#[test]
fn a_script_that_was_not_shipped_is_named_as_the_cause() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "a\n").write("r.sh", "cat");
    run(&sandbox, "cat", "-reducer 'sh r.sh'")
        .exits(1)
        .says("does it need `-file r.sh`?");
}

#[test]
fn an_archive_cannot_write_outside_its_folder() {
    let sandbox = Sandbox::new();
    sandbox
        .write("in", "a\n")
        .write("outside/kept", "kept")
        .write("payload", "changed");
    let make = "ln -s $PWD/outside link; ln payload hard
        tar cPf up.tar --transform 's,payload,../../../../outside/kept,' payload
        tar cf through.tar link; tar rf through.tar --transform 's,payload,link/kept,' payload
        tar cPf hard.tar --transform \"s,^payload,$PWD/outside/kept,RS\" payload hard
        tar cPf absolute.tar --transform \"s,payload,$PWD/outside/kept,\" payload
        ln -s $PWD/outside/kept file; tar cf over.tar file link; tar rf over.tar --transform s,payload,file, payload
        chmod 640 outside/kept; chmod 750 outside";
    sandbox.bash(make).succeeds();
    let mut zip = zip::ZipWriter::new(std::fs::File::create(sandbox.path("up.zip")).unwrap());
    zip.start_file(
        "../../../../outside/kept",
        zip::write::SimpleFileOptions::default(),
    )
    .unwrap();
    zip.finish().unwrap();
    for (archive, status) in [
        ("up.tar", 5),
        ("through.tar", 5),
        ("hard.tar", 5),
        ("up.zip", 5),
        ("absolute.tar", 0),
        ("over.tar", 0),
    ] {
        run(&sandbox, "cat", &format!("-archives {archive}")).exits(status);
        sandbox
            .bash("rm -rf out; cat outside/*; stat -c %a outside outside/kept")
            .prints("kept750\n640\n");
    }
}

#[test]
fn an_interrupted_job_cleans_up_and_the_next_clears_after_a_killed_one() {
    let sandbox = Sandbox::new();
    let stop = |signal| {
        format!(
            "mkdir -p tmp; rm -f started
             pipemill streaming -D pipemill.tmp-dir=tmp -input in -output out -mapper \"sh -c 'touch $PWD/started; sleep 100'\" &
             until [ -e started ]; do sleep 0.01; done; kill -{signal} $!; wait $! || echo $?; ls tmp | wc -l"
        )
    };
    sandbox
        .write("in", "a\n")
        .bash(&stop("TERM"))
        .prints("143\n0\n");
    sandbox.bash(&stop("KILL")).prints("137\n1\n");
    run(&sandbox, "cat", "").prints("a\n");
    assert_eq!(sandbox.names(""), ["in", "m.sh", "out", "started", "tmp"]);
}
