//! Says in a sentence what kept a job from going faster.

use pipemill_engine::{Resources, Stage};

use super::JobReport;
use super::job::StageTime;
use crate::units::{format_count, format_share};

/// A shorter job is mostly start-up.
const SECONDS_MIN: f64 = 0.05;

/// With this share of its cores in use, a job is short of nothing but cores.
const BUSY_SHARE: f64 = 0.75;

/// Waiting for this share of the job's time counts as being held up.
const WAITING_SHARE: f64 = 0.5;

pub fn explain(report: &JobReport) -> String {
    if report.seconds < SECONDS_MIN {
        return "The job was too short for anything but start-up to limit it.".into();
    }
    let cores = report.jobs.min(Resources::default().jobs());
    let busy_share = (report.cpu_seconds / report.seconds / cores as f64).min(1.0);
    let cores = format_count(cores as u64, "core");
    let cause = match busy_share >= BUSY_SHARE {
        true => format!("CPU, {}", heaviest(report)),
        false => hold_up(report),
    };
    let busy = format_share(busy_share);
    format!("The job was limited by {cause}. It kept {cores} {busy} busy.")
}

fn heaviest(report: &JobReport) -> String {
    let top = most(report, |it| it.cpu_seconds);
    let share = format_share(top.cpu_seconds / report.cpu_seconds);
    format!("of which {share} went to {}", describe(top.stage))
}

fn most(report: &JobReport, amount: impl Fn(&StageTime) -> f64) -> &StageTime {
    let stages = report.stages.iter();
    (stages.max_by(|a, b| amount(a).total_cmp(&amount(b)))).expect("there is always the rest")
}

/// Why cores stood idle.
fn hold_up(report: &JobReport) -> String {
    // Programs wait whenever the input or output does, so those come first.
    let waiting = |it: &StageTime| (it.busy_seconds - it.cpu_seconds) / report.seconds;
    let is_io =
        |it: &StageTime| matches!(it.stage, Some(Stage::Read | Stage::Spill | Stage::Write));
    let io = most(report, |it| if is_io(it) { waiting(it) } else { 0.0 });
    if is_io(io) && waiting(io) >= WAITING_SHARE {
        return format!("the time spent waiting in {}", describe(io.stage));
    }
    let longest = most(
        report,
        |it| if is_program(it) { it.busy_seconds } else { 0.0 },
    );
    let running = longest.busy_seconds / report.seconds;
    let (who, is_computing) = (
        describe(longest.stage),
        longest.cpu_seconds * 2.0 > longest.busy_seconds,
    );
    if !is_program(longest) || running < WAITING_SHARE {
        format!("work that ran on few cores, {}", heaviest(report))
    } else if !is_computing {
        format!("{who}, which mostly waited instead of computing; a higher --jobs may help")
    } else if running >= BUSY_SHARE * report.jobs as f64 {
        format!("{who}, which had to share the machine with other work")
    } else {
        let advice = match (longest.stage, report.partition_bytes.len()) {
            (Some(Stage::Reducer), count) if count < report.jobs => "more partitions would help",
            (Some(Stage::Reducer), _) => "the partitions are uneven",
            _ => "the input came in too few chunks",
        };
        format!("{who}, with only {running:.1} running on average: {advice}")
    }
}

fn is_program(time: &StageTime) -> bool {
    time.stage.is_some_and(Stage::is_program)
}

fn describe(stage: Option<Stage>) -> &'static str {
    match stage {
        Some(Stage::Read) => "reading the input",
        Some(Stage::Decompress) => "decompressing",
        Some(Stage::Mapper) => "the mapper",
        Some(Stage::Combiner) => "the combiner",
        Some(Stage::Sort) => "sorting and grouping",
        Some(Stage::Spill) => "keeping temporary data on disk",
        Some(Stage::Reducer) => "the reducer",
        Some(Stage::Compress) => "compressing",
        Some(Stage::Write) => "writing the output",
        None => "pipes, files and starting programs",
    }
}
