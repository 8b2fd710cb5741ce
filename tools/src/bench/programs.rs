//! The user's mapper and reducer: each by itself, and the whole job on more and more workers.
//!
//! Every rate is in bytes of the job's input, so that stages can be compared.

use std::ffi::OsStr;
use std::fs::File;
use std::process::Command;

use pipemill_engine::{Result, Shell};
use serde::Serialize;

use super::sample::Sample;
use super::stages::Rate;
use super::{Bench, time_filter};
use crate::units::format_count;

/// Trials grow from this size until the job takes [`TRIAL_SECONDS`] beyond starting up.
const FIRST_TRIAL_BYTES: usize = 16 << 10;
const TRIAL_SECONDS: f64 = 0.4;

/// Each count of workers is half the next, and so takes twice as long.
const WORKER_COUNTS_MAX: usize = 4;

#[derive(Serialize)]
pub struct Programs {
    pub mapper: Option<String>,
    pub reducer: Option<String>,
    pub trial_bytes: u64,
    /// What the job takes on a single line.
    pub start_up_seconds: f64,
    pub stages: Vec<Rate>,
    pub scaling: Vec<Scaled>,
}

#[derive(Serialize)]
pub struct Scaled {
    pub workers: usize,
    pub bytes_per_second: f64,
    pub projected_seconds: f64,
}

impl Programs {
    pub fn measure(
        bench: &Bench,
        sample: &Sample,
        mapper: Option<&OsStr>,
        reducer: Option<&OsStr>,
    ) -> Result<Self> {
        let jobs = bench.resources.jobs();
        let time_job = |input: &File, workers, reducer: Option<&OsStr>, output| {
            let mut command = run(bench, workers);
            if let Some(mapper) = mapper {
                command.arg(option("--map=", mapper));
                // A trial may be smaller than a chunk. A job that has only one process keeps it.
                if Shell::new(mapper).cross_line_tool().is_none() {
                    let share = input.metadata()?.len().div_ceil(workers as u64);
                    command.arg(format!("--chunk-size={share}"));
                }
            }
            if let Some(reducer) = reducer {
                command.arg(option("--reduce=", reducer));
                command.arg(format!("--partitions={workers}"));
            }
            time_filter(&mut command, input, output)
        };

        bench.announce("the programs");
        let start_up_seconds = time_job(&sample.file(bench, 1)?, jobs, reducer, None)?;
        let mut bytes = FIRST_TRIAL_BYTES;
        let (input, all_workers_seconds) = loop {
            let input = sample.file(bench, bytes)?;
            let seconds = time_job(&input, jobs, reducer, None)?;
            let wanted_seconds = TRIAL_SECONDS.max(3.0 * start_up_seconds);
            let shortfall = wanted_seconds / (seconds - start_up_seconds).max(1e-3);
            if shortfall <= 1.0 || bytes >= sample.bytes() {
                break (input, seconds);
            }
            bytes = (bytes as f64 * (1.5 * shortfall).min(16.0)) as usize;
        };
        let trial_bytes = input.metadata()?.len();
        let rate = |name: &str, seconds| {
            Rate::new(name, trial_bytes as f64 / seconds, sample.content_bytes)
        };

        let (mut stages, mapped) = (Vec::new(), bench.scratch_file([])?);
        if mapper.is_some() {
            let seconds = match reducer {
                Some(_) => time_job(&input, jobs, None, Some(&mapped))?,
                None => all_workers_seconds,
            };
            stages.push(rate("mapper", seconds));
        }
        if let Some(reducer) = reducer {
            let mapped = if mapper.is_some() { &mapped } else { &input };
            let timed = time_reduce(bench, reducer, mapped)?;
            stages.extend(timed.into_iter().map(|(name, seconds)| rate(name, seconds)));
        }

        let mut scaling = Vec::new();
        let halves = std::iter::successors(Some(jobs), |it| Some(it / 2).filter(|it| *it > 0));
        for workers in halves.take(WORKER_COUNTS_MAX) {
            bench.announce(&format!(
                "the job on {}",
                format_count(workers as u64, "worker")
            ));
            let seconds = match workers == jobs {
                true => all_workers_seconds,
                false => time_job(&input, workers, reducer, None)?,
            };
            let Rate {
                bytes_per_second,
                projected_seconds,
                ..
            } = rate("", seconds);
            scaling.insert(
                0,
                Scaled {
                    workers,
                    bytes_per_second,
                    projected_seconds,
                },
            );
        }
        Ok(Self {
            mapper: mapper.map(|it| it.display().to_string()),
            reducer: reducer.map(|it| it.display().to_string()),
            trial_bytes,
            start_up_seconds,
            stages,
            scaling,
        })
    }
}

/// The seconds that each stage after the mapper takes on its output.
fn time_reduce(bench: &Bench, reducer: &OsStr, mapped: &File) -> Result<Vec<(&'static str, f64)>> {
    let run = || run(bench, bench.resources.jobs());
    if reducer == "aggregate" {
        let seconds = time_filter(run().arg("--reduce=aggregate"), mapped, None)?;
        return Ok(vec![("aggregate", seconds)]);
    }
    let sorted = bench.scratch_file([])?;
    let sort_seconds = time_filter(run().arg("--sort"), mapped, Some(&sorted))?;
    let alone = [option("--map=", reducer), "--whole-files".into()];
    let reduce_seconds = time_filter(run().args(alone), &sorted, None)?;
    Ok(vec![
        ("sort of the map output", sort_seconds),
        ("reducer, as one process", reduce_seconds),
    ])
}

/// Reads its standard input by name, so that mappers find `map_input_file` set.
fn run(bench: &Bench, workers: usize) -> Command {
    let mut command = bench.pipemill("run", workers);
    command.arg("/dev/stdin");
    command
}

fn option(name: &str, value: &OsStr) -> std::ffi::OsString {
    [name.as_ref(), value].into_iter().collect()
}
