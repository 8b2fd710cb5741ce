//! Whole jobs against GNU sort, in far less memory than a user can ask for, so that a few hundred
//! lines make many blocks, runs and merge passes.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use pipemill_codecs::Sink;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use crate::context::Context;
use crate::output::Destination;
use crate::resources::Budget;
use crate::sort::SortBudget;
use crate::*;

fn budgets() -> impl Strategy<Value = SortBudget> {
    let sizes = || select(&[1, 60, 500, 4000, 1 << 20][..]);
    (sizes(), sizes(), sizes(), sizes(), sizes(), sizes()).prop_map(
        |(kept, batch, index, block, open, stretch)| SortBudget {
            kept_bytes: kept as u64 * 100,
            batch_count: 4,
            batch_bytes: batch.max(30),
            index_bytes: index.max(100),
            block_bytes: block.min(64 << 10),
            open_bytes: open.max(100) * 10,
            open_count: 2,
            stretch_bytes: stretch,
        },
    )
}

/// Lines of up to four fields that often tie, share long starts, or are nearly numbers.
fn lines() -> impl Strategy<Value = Vec<u8>> {
    let parts: &[&[u8]] = &[
        b"a",
        b"b",
        b"\0",
        b"\x01",
        b"\xFF",
        b"\r",
        b" ",
        b"-",
        b".",
        b"0",
        b"1",
        b"9",
        b"10",
        b"abcde",
        b"2015-10-17 15:37:56,",
        &[b'x'; 300],
    ];
    let field = prop::collection::vec(select(parts), 0..4).prop_map(|parts| parts.concat());
    let line = prop::collection::vec(field, 1..5).prop_map(|fields| fields.join(&b'\t'));
    prop::collection::vec(line, 0..900).prop_map(|lines| lines.join(&b'\n'))
}

fn keys() -> impl Strategy<Value = Vec<String>> {
    let key = "[1-3](\\.[1-4])?(,[1-3](\\.[0-4])?)?(n|r|nr)?";
    prop_oneof![
        Just(vec!["1,1".to_owned()]),
        prop::collection::vec(key, 1..3)
    ]
}

/// Runs `reduce` on the file `in`, and returns the parts.
fn run(dir: &Path, mut job: Job, reduce: Reduce, sort_budget: SortBudget) -> Vec<Vec<u8>> {
    job.inputs = vec![Input::at(dir.join("in")).unwrap().into()];
    job.output.target = Target::Folder(Folder::new(dir.join("out")));
    job.resources.tmp_dir = Some(dir.to_owned());
    job.resources.jobs.get_or_insert(2);
    let budget = Budget::new(&job.resources, 0, 0, false).unwrap();
    let context = Context::new(&job.resources, budget, &Control::default(), None).unwrap();
    let destination = Destination::open(&context, &job.output, std::iter::empty(), None).unwrap();
    let plan = crate::map::Plan::new(&context, &job, None).unwrap();
    job.map_and_reduce(&context, &plan, (&reduce, sort_budget), &destination)
        .unwrap();
    destination.publish().unwrap();
    let read = |part| fs::read(dir.join(format!("out/part-{part:05}"))).unwrap();
    (0..reduce.partition_count).map(read).collect()
}

fn job(jobs: usize, chunk_bytes: u64) -> Job {
    let mut job = Job::new([]);
    job.resources.jobs = Some(jobs);
    job.map.chunking = Chunking::Bytes(chunk_bytes);
    job
}

fn bash(dir: &Path, script: &str) -> Vec<u8> {
    let mut command = Command::new("bash");
    command
        .args(["-eo", "pipefail", "-c", script])
        .current_dir(dir)
        .env("LC_ALL", "C");
    let output = command.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    output.stdout
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 150,
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        max_shrink_iters: 300,
        ..ProptestConfig::default()
    })]

    #[test]
    fn each_part_is_its_share_of_what_gnu_sort_gives(
        (text, keys, budget) in (lines(), keys(), budgets()),
        (jobs, chunk_bytes) in (1..4_usize, select(&[200, 5000, 1 << 20][..])),
        partition_count in select(&[1, 1, 3, 40][..]),
        combine in select(&[None, None, Some(Combine::Task as fn(_) -> _), Some(Combine::Partition)][..]),
    ) {
        let dir = tempfile::tempdir().unwrap();
        fs::write(dir.path().join("in"), text).unwrap();
        let specs: Vec<_> = keys.iter().map(|key| key.parse().unwrap()).collect();
        let reduce = Reduce {
            order: KeyOrder::Fields(KeyFields::sort(&specs, b'\t')),
            partition_count,
            partitioner: Partitioner::Hash,
            combine: combine.map(|combine| combine(Arc::new(Identity))),
            ..Reduce::default()
        };
        let sorted = bash(dir.path(), &format!("sort -s -t $'\\t' -k{} in", keys.join(" -k")));
        let mut expected = vec![Vec::<u8>::new(); partition_count];
        for line in sorted.split_inclusive(|byte| *byte == b'\n') {
            let part = Partitioner::Hash.partition(&line[..line.len() - 1], b"", partition_count as u32);
            expected[part as usize].extend(line);
        }
        prop_assert!(run(dir.path(), job(jobs, chunk_bytes), reduce, budget) == expected);
    }

    #[test]
    fn aggregate_gives_what_awk_gives(
        records in prop::collection::vec((0..30_u8, -9..40_i32), 0..400),
        (budget, jobs, chunk_bytes) in (budgets(), 1..4_usize, select(&[200, 1 << 20][..])),
    ) {
        let dir = tempfile::tempdir().unwrap();
        let functions = ["LongValueSum", "LongValueMax", "StringValueMin", "UniqValueCount"];
        let line = |(id, value): &(u8, i32)| format!("{}:{id}\t{value}\n", functions[*id as usize % 4]);
        fs::write(dir.path().join("in"), records.iter().map(line).collect::<String>()).unwrap();
        let expected = bash(dir.path(), r#"awk '
            /Sum/ { result[$1] += $2 }
            /Max/ && (!($1 in result) || $2 + 0 > result[$1]) { result[$1] = $2 + 0 }
            /Min/ && (!($1 in result) || $2 "" < result[$1]) { result[$1] = $2 "" }
            /Uniq/ && !seen[$0]++ { result[$1]++ }
            END { for (key in result) print key "\t" result[key] }' in | sort | cut -d: -f2"#);
        let reduce = Reduce {
            combine: Some(Combine::Aggregate(Aggregate::default())),
            ..Reduce::default()
        };
        prop_assert!(run(dir.path(), job(jobs, chunk_bytes), reduce, budget) == [expected]);
    }
}

/// A step that writes its feed, but on a first attempt only a part of it before failing.
struct Flaky;

impl Step for Flaky {
    fn run(&self, task: &Task<'_>, feed: Feed<'_>, output: &mut dyn Sink) -> Result<()> {
        let command = if task.attempt == 0 {
            "head -c 9001; exit 3"
        } else {
            "cat"
        };
        Shell::new(command).run(task, feed, output)
    }
}

fn small_budget() -> SortBudget {
    SortBudget {
        kept_bytes: 0,
        batch_count: 3,
        batch_bytes: 2000,
        index_bytes: 2000,
        block_bytes: 300,
        open_bytes: 5000,
        open_count: 2,
        stretch_bytes: 1000,
    }
}

#[test]
fn only_the_successful_attempt_of_each_step_counts() {
    let dir = tempfile::tempdir().unwrap();
    let expected = bash(dir.path(), "seq 12000 > in; sort in");
    let mut job = job(2, 20_000);
    (job.retries, job.map.step) = (1, Arc::new(Flaky));
    let reduce = Reduce {
        step: Arc::new(Flaky),
        combine: Some(Combine::Task(Arc::new(Flaky))),
        partition_count: 2,
        partitioner: Partitioner::CutPoints(vec![b"5".to_vec()]),
        ..Reduce::default()
    };
    assert!(run(dir.path(), job, reduce, small_budget()).concat() == expected);
}

fn frames_job(dir: &Path, input: &[u8]) -> Job {
    fs::write(dir.join("in"), input).unwrap();
    let mut job = Job::new([Input::at(dir.join("in")).unwrap()]);
    job.map.chunking = Chunking::Single;
    job.output.target = Target::File(dir.join("sorted"));
    job.reduce = Some(Reduce {
        records: Records::Frames,
        order: KeyOrder::Bytes,
        ..Reduce::default()
    });
    job
}

#[test]
fn frames_of_any_bytes_come_back_whole_and_are_counted() {
    let values: Vec<_> = (0..3000)
        .map(|number| format!("\n{number}\0").repeat(number % 5))
        .collect();
    let keys: [&[u8]; 5] = [b"\n", b"", b"\xFF\0", b"\0", b"\0\0"];
    let frame = |at: usize| Frame {
        key: keys[at * at % 7 % 5],
        value: values[at].as_bytes(),
        flag: at as u8,
    };
    let write = |frames: &[Frame<'_>]| {
        let mut bytes = Vec::new();
        frames.iter().for_each(|frame| frame.write(&mut bytes));
        bytes
    };
    let mut frames: Vec<_> = (0..values.len()).map(frame).collect();
    let (dir, control) = (tempfile::tempdir().unwrap(), Control::default());
    let job = frames_job(dir.path(), &write(&frames));
    frames.sort_by_key(|frame| frame.key);

    job.run(&control).unwrap();
    assert!(fs::read(dir.path().join("sorted")).unwrap() == write(&frames));
    assert_eq!(control.counters.reduce_input_records.get(), 3000);
    assert_eq!(control.counters.reduce_input_groups.get(), 4);
    let reduce = job.reduce.clone().unwrap();
    assert!(run(dir.path(), job, reduce, small_budget()) == [write(&frames)]);
}

#[test]
fn a_cut_frame_is_an_error() {
    let (dir, mut bytes) = (tempfile::tempdir().unwrap(), Vec::new());
    Frame {
        key: b"key",
        value: b"value",
        flag: 0,
    }
    .write(&mut bytes);
    let error = frames_job(dir.path(), &bytes[..14])
        .run(&Control::default())
        .unwrap_err();
    assert!(
        error.to_string().ends_with("/in: it ends inside a record"),
        "{error}"
    );
}
