//! The stages that every job is made of.

use std::hint::black_box;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use pipemill_codecs::{Sink, Source};
use pipemill_engine::{
    Chunking, Control, Error, Feed, Input, Job, ReaderKind, Result, Span, Step, Target, Task,
};
use serde::Serialize;

use super::sample::{Sample, windows};
use super::{Bench, repeated, time_filter};

const READ_WINDOWS: u64 = 16;
const READ_WINDOW_BYTES: u64 = 8 << 20;

#[derive(Clone, Serialize)]
pub struct Rate {
    pub name: String,
    pub bytes_per_second: f64,
    /// For all the input.
    pub projected_seconds: f64,
}

impl Rate {
    pub fn new(name: impl Into<String>, bytes_per_second: f64, total_bytes: u64) -> Self {
        Self {
            name: name.into(),
            bytes_per_second,
            projected_seconds: total_bytes as f64 / bytes_per_second,
        }
    }
}

struct Discard;

impl Step for Discard {
    fn run(&self, _: &Task<'_>, mut feed: Feed<'_>, _: &mut dyn Sink) -> Result<()> {
        while feed.pull()?.is_some() {}
        Ok(())
    }
}

/// Reads parts of the inputs once, wherever they are, and then from the page cache with each
/// reader that the kernel allows.
pub fn read(bench: &Bench, inputs: &[Input]) -> Result<Vec<Rate>> {
    bench.announce("reading");
    let mut job = Job::new(inputs.iter().cloned());
    let span = |(index, range)| Span {
        input: Arc::clone(
            job.inputs
                .get::<usize>(index)
                .expect("windows lie in inputs"),
        ),
        range: Some(range),
    };
    let windows = windows(inputs, READ_WINDOWS, READ_WINDOW_BYTES).into_iter();
    job.map.chunking = Chunking::Splits(
        windows
            .map(|it| it.into_iter().map(span).collect())
            .collect(),
    );
    job.map.step = Arc::new(Discard);
    job.output.target = Target::File("/dev/null".into());
    job.resources = bench.resources.clone();

    let once = |job: &Job| {
        let (control, started) = (Control::default(), Instant::now());
        job.run(&control)?;
        Ok(control.counters.input_bytes.get() as f64 / started.elapsed().as_secs_f64())
    };
    let total_bytes = inputs.iter().filter_map(Input::size_bytes).sum();
    let mut rates = vec![Rate::new("read, first time", once(&job)?, total_bytes)];
    // Neither reader has a part in reading from HDFS or S3.
    if inputs.iter().any(|input| input.remote().is_some()) {
        return Ok(rates);
    }
    for (name, reader) in [
        ("io_uring", ReaderKind::Uring),
        ("pread", ReaderKind::Pread),
    ] {
        job.resources.reader = reader;
        match repeated(|| once(&job)) {
            Ok(rate) => rates.push(Rate::new(format!("read again, {name}"), rate, total_bytes)),
            Err(Error::Invalid(refusal)) => bench.console.note(refusal),
            Err(error) => return Err(error),
        }
    }
    Ok(rates)
}

pub fn on_sample(bench: &Bench, sample: &Sample) -> Result<Vec<Rate>> {
    let (jobs, pieces) = (bench.resources.jobs(), &sample.pieces);
    let scan = |_: &mut (), index: usize| {
        black_box(memchr::memchr_iter(b'\n', &pieces[index]).count());
        Ok((pieces[index].len(), ()))
    };
    let scan_rate = repeated(|| Ok(on_threads(jobs, pieces.len(), Duration::MAX, || (), scan)?.0))?;
    let mut rates = vec![Rate::new("line scan", scan_rate, sample.content_bytes)];

    let file = sample.file(bench, usize::MAX)?;
    for (name, option) in [("pipe through cat", "--map=cat -"), ("sort", "--sort")] {
        bench.announce(name);
        let mut command = bench.pipemill("run", jobs);
        let seconds = time_filter(command.args([option, "/dev/stdin"]), &file, None)?;
        let rate = sample.bytes() as f64 / seconds;
        rates.push(Rate::new(name, rate, sample.content_bytes));
    }
    Ok(rates)
}

/// Works on the numbers below `count` until `patience` runs out, on threads that each have their
/// own state. `work` says how many bytes it got through. Returns their rate together, and
/// the results for the first so many numbers.
pub fn on_threads<S, T: Send>(
    thread_count: usize,
    count: usize,
    patience: Duration,
    state: impl Fn() -> S + Sync,
    work: impl Fn(&mut S, usize) -> Result<(usize, T)> + Sync,
) -> Result<(f64, Vec<T>)> {
    let next = AtomicUsize::new(0);
    let one_thread = || {
        let (started, mut state) = (Instant::now(), state());
        let (mut total_bytes, mut results) = (0, Vec::new());
        while results.is_empty() || started.elapsed() < patience {
            let number = next.fetch_add(1, Relaxed);
            if number >= count {
                break;
            }
            let (bytes, result) = work(&mut state, number)?;
            total_bytes += bytes;
            results.push((number, result));
        }
        Result::<_>::Ok((total_bytes as f64, started.elapsed().as_secs_f64(), results))
    };
    let (mut total_bytes, mut all_seconds, mut results) = (0.0, Vec::new(), Vec::new());
    thread::scope(|scope| {
        let start = |_| thread::Builder::new().spawn_scoped(scope, one_thread);
        for thread in (0..thread_count).map(start).collect::<Vec<_>>() {
            let (bytes, seconds, some) = thread?.join().expect("a trial does not panic")?;
            total_bytes += bytes;
            all_seconds.extend((!some.is_empty()).then_some(seconds));
            results.extend(some);
        }
        Result::<_>::Ok(())
    })?;
    results.sort_by_key(|(number, _)| *number);
    let mean_seconds = all_seconds.iter().sum::<f64>() / all_seconds.len() as f64;
    Ok((
        total_bytes / mean_seconds,
        results.into_iter().map(|it| it.1).collect(),
    ))
}
