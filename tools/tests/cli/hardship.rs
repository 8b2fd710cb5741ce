//! Jobs that are short of something still give the right result, within their memory.

use crate::support::{Ran, Sandbox, log_lines};

/// Defines `limited`, which is pipemill as an ordinary user with `$options`, and notes its peak
/// memory. The build folder may be closed to that user.
const PRELUDE: &str = r#"cp "$(which pipemill)" program; mkdir tmp; chmod -R a+rwX .
    if test $UID = 0; then
        chown -R 65534 .; user='setpriv --reuid=65534 --regid=65534 --clear-groups'
    fi
    limited() { /usr/bin/time -a -o peaks -f "%M $*" $user ./program "$@" --tmp-dir tmp $options; }
"#;

/// How much larger the program itself is than in a release build.
const EXTRA_CODE_MIB: u64 = if cfg!(debug_assertions) { 4 } else { 0 };

const JOBS: &str = "limited run -m 'cat -' --chunk-size 100k log | cmp - log
    limited run -m 'cat -' -r 'cat -' --partitions 70 -o out/ --chunk-size 100k log
    cat out/part-* | sort | cmp - <(sort log)
    limited compress -r --rm many; limited cat many | cmp - log
    limited run -m 'grep -v absent | cat' -o copy.bz2 many
    limited decompress --rm copy.bz2; cmp copy log
";

/// Runs `script` beside `log` and its pieces in `many/`, and holds it to `memory_mib`.
fn check(log_bytes: usize, memory_mib: u64, script: &str) {
    let sandbox = Sandbox::new();
    sandbox.write("log", log_lines(1, log_bytes));
    let script = format!("mkdir many; split -n l/100 log many/; {PRELUDE} {script}");
    sandbox.bash(&script).prints("");
    let peaks = String::from_utf8(sandbox.read("peaks")).unwrap();
    println!("{peaks}");
    for line in peaks.lines() {
        let peak_kib: u64 = line.split(' ').next().unwrap().parse().unwrap();
        assert!(
            peak_kib <= (memory_mib + EXTRA_CODE_MIB) << 10,
            "over {memory_mib}M: {line}"
        );
    }
    assert_eq!(sandbox.names("tmp"), [""; 0]);
}

#[test]
#[ignore = "needs GNU time"]
fn an_ordinary_user_runs_64_wide() {
    check(
        8_000_000,
        1024,
        &format!("options='-j 64 --memory 1G'; {JOBS}"),
    );
}

#[test]
#[ignore = "needs GNU time"]
fn few_descriptors() {
    // Mappers that dawdle have all their pipes open at once.
    let slow = "limited run -m 'sleep 0.2; cat' many | cmp - log";
    check(
        8_000_000,
        1024,
        &format!("ulimit -n 256; options='-j 64 --memory 1G'; {slow}; {JOBS}"),
    );
}

#[test]
#[ignore = "needs GNU time"]
fn little_memory() {
    check(
        30_000_000,
        48,
        &format!("options='-j 64 --memory 48M'; {JOBS}"),
    );
}

#[test]
#[ignore = "needs GNU time"]
fn many_threads_in_moderate_memory() {
    let script = "options='-j 64 --memory 128M'
        limited run -m 'cat -' -r 'cat -' -k9 --partitions 70 --chunk-size 100k log | cmp - log";
    check(30_000_000, 128, script);
}

#[test]
#[ignore = "needs GNU time"]
fn a_cap_on_memory_sets_the_default() {
    for (flag, cap_mib) in [("-v", 300), ("-v", 1120), ("-d", 300)] {
        let script = format!("ulimit {flag} {}; options='-j 64'; {JOBS}", cap_mib << 10);
        check(4_000_000, cap_mib / 2, &script);
    }
}

#[test]
#[ignore = "needs GNU time"]
fn a_stalled_reader() {
    let script = "options='-j 8 --memory 48M'; logs='log log log log log log log log'
        late() { sleep 1; cat; }
        limited run -m 'cat -' $logs | late | cmp - <(cat $logs)
        limited run -r 'cat -' -k9 $logs | late | cmp - <(cat $logs)
        limited compress -c --codec lz4 $logs | late | limited cat | late | cmp - <(cat $logs)";
    check(12_000_000, 48, script);
}

#[test]
#[ignore = "needs GNU time"]
fn a_first_chunk_far_slower_than_the_rest() {
    let script = r#"options='-j 8 --memory 48M'; logs='many/aa log log log log log log log log'
        slow='test $map_input_file = log || sleep 2; cat'
        limited run -m "$slow" $logs | cmp - <(cat $logs)
        limited run -m "$slow" -r 'cat -' -k9 $logs | cmp - <(cat $logs)"#;
    check(12_000_000, 48, script);
}

#[test]
#[ignore = "needs GNU time"]
fn a_mapper_that_prints_a_hundred_times_its_input() {
    let script = r#"options='-j 8 --memory 48M'
        many='awk "{ for (n = 0; n < 100; n++) print }"'; eval "$many" log > expected
        limited run -m "$many" log | cmp - expected
        limited run -m "$many" -r 'cat -' -k9 log | cmp - expected"#;
    check(1_500_000, 48, script);
}

/// Runs `script` in `disk/`, a file system of 2 MiB that only it can see.
fn on_a_small_disk(sandbox: &Sandbox, script: &str) -> Ran {
    sandbox.write("script", script);
    sandbox.bash(
        "mkdir -p disk; unshare --map-root-user --mount bash -eo pipefail -c \
         'mount -t tmpfs -o size=2M tmpfs disk; cd disk; . ../script'",
    )
}

#[test]
#[ignore = "needs user namespaces"]
fn a_full_disk_is_named_and_nothing_is_left_on_it() {
    let sandbox = Sandbox::new();
    sandbox.write("log", log_lines(1, 1_500_000));
    for job in [
        "compress --rm log",
        "run -m 'cat -' -o out log",
        "run -m 'cat -' -o out/ log",
        "run -r 'cat -' -o out.gz log",
        "run --sort --memory 32M --tmp-dir . $(yes log | head -n 30)",
    ] {
        let script = format!(
            "cp ../log .; head -c 2M /dev/zero > filler 2> /dev/null || truncate -s -20k filler
             pipemill {job} || echo $?; cmp log ../log; ls -A"
        );
        let ran = on_a_small_disk(&sandbox, &script);
        ran.prints("1\nfiller\nlog\n").says("No space left");
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn removing_sources_digs_its_way_out_of_a_nearly_full_disk() {
    let sandbox = Sandbox::new();
    sandbox.write("logs/a-large", log_lines(1, 900_000));
    for number in 0..20 {
        sandbox.write(format!("logs/b{number}"), log_lines(number, 40_000));
    }
    let script = "cp -r ../logs .; head -c 2M /dev/zero > filler 2> /dev/null || truncate -s -20k filler
        pipemill compress -r --rm logs; pipemill cat logs | cmp - <(cat ../logs/*); ls logs | grep -c bz2$";
    on_a_small_disk(&sandbox, script).prints("21\n");
}
