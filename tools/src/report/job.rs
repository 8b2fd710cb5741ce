//! What is known of a job once it has ended.

use std::collections::BTreeMap;
use std::time::Duration;

use pipemill::table::Table;
use pipemill_engine::{Counters, Error, Job, Result, Stage};
use rustix::time::{ClockId, clock_gettime};
use serde::Serialize;

use super::scaling::Scaling;
use super::{Throughput, limit};
use crate::console;
use crate::units::{format_seconds, format_share};

const INPUTS_SHOWN: usize = 100;

#[derive(Serialize)]
pub struct JobReport {
    /// `succeeded`, `failed` or `interrupted`.
    pub status: &'static str,
    pub error: Option<String>,
    /// A sentence on what kept the job from going faster.
    pub limit: String,
    pub seconds: f64,
    /// With the programs'.
    pub cpu_seconds: f64,
    /// Without the programs'.
    pub peak_memory_bytes: Option<u64>,
    pub jobs: usize,
    pub input_count: usize,
    pub first_inputs: Vec<String>,
    pub counters: BTreeMap<&'static str, u64>,
    /// From `reporter:counter:` lines, by `group,name`.
    pub program_counters: BTreeMap<String, i64>,
    pub stages: Vec<StageTime>,
    #[serde(flatten)]
    pub scaling: Scaling,
    pub partition_bytes: Vec<u64>,
    pub throughput: Throughput,
    pub timeline: Vec<TaskBar>,
    /// The end of standard error.
    pub messages: String,
}

#[derive(Serialize)]
pub struct StageTime {
    /// `None` for the rest of pipemill's own work, which is mostly moving data through pipes.
    #[serde(skip)]
    pub stage: Option<Stage>,
    pub name: String,
    pub cpu_seconds: f64,
    pub busy_seconds: f64,
}

#[derive(Serialize)]
pub struct TaskBar {
    pub row: usize,
    pub stage: String,
    pub input: String,
    pub start_seconds: f64,
    pub end_seconds: f64,
    pub attempts: u64,
    pub failed_attempts: u64,
}

fn stage_name(stage: Stage) -> String {
    format!("{stage:?}").to_lowercase()
}

impl JobReport {
    pub fn new(
        job: &Job,
        counters: &Counters,
        result: &Result<()>,
        throughput: Throughput,
    ) -> Self {
        let (trace, stages) = (counters.start_trace(), stage_times(counters));
        let rows = trace.timeline().into_iter().enumerate();
        let timeline = rows.flat_map(|(row, bars)| {
            bars.into_iter().map(move |bar| TaskBar {
                row,
                stage: stage_name(bar.stage),
                input: bar.input,
                start_seconds: bar.start.as_secs_f64(),
                end_seconds: bar.end.as_secs_f64(),
                attempts: bar.attempt_count,
                failed_attempts: bar.failed_count,
            })
        });
        let inputs = job.inputs.iter().take(INPUTS_SHOWN);
        let cpu_seconds = stages.iter().map(|stage| stage.cpu_seconds).sum();
        let mut report = Self {
            status: match result {
                Ok(()) => "succeeded",
                Err(error) if error.is_failure() => "failed",
                Err(_) => "interrupted",
            },
            error: result.as_ref().err().map(Error::to_string),
            limit: String::new(),
            seconds: throughput.seconds(),
            cpu_seconds,
            peak_memory_bytes: peak_memory_bytes(),
            jobs: job.resources.jobs(),
            input_count: job.inputs.len(),
            first_inputs: inputs.map(|it| it.path.display().to_string()).collect(),
            counters: named(counters),
            program_counters: BTreeMap::new(),
            stages,
            scaling: Scaling::new(trace, cpu_seconds),
            partition_bytes: trace.partition_bytes(),
            throughput,
            timeline: timeline.collect(),
            messages: String::new(),
        };
        report.limit = limit::explain(&report);
        report
    }

    /// Adds what has been counted and said since the job ended.
    pub fn close(mut self, counters: &Counters) -> Self {
        let reported = counters.reported.get().into_iter().flatten();
        self.program_counters.extend(reported.cloned());
        self.messages = console::take_transcript();
        self
    }

    pub fn stage_table(&self) -> Table {
        let mut table = Table::new(&["stage", "CPU", "share", "with waiting"]);
        for stage in &self.stages {
            table.row([
                stage.name.clone(),
                format_seconds(stage.cpu_seconds),
                format_share(stage.cpu_seconds / self.cpu_seconds),
                format_seconds(stage.busy_seconds),
            ]);
        }
        table
    }

    /// What `-v` prints.
    pub fn time_spent(&self) -> String {
        let table = self.stage_table();
        format!(
            "where the time went, over all workers:\n{table}  {}\n  {}",
            self.scaling, self.limit
        )
    }
}

fn stage_times(counters: &Counters) -> Vec<StageTime> {
    let trace = counters.start_trace();
    let mut rest = Duration::try_from(clock_gettime(ClockId::ProcessCPUTime)).unwrap_or_default();
    let mut stages = Vec::new();
    for (stage, times) in Stage::ALL.map(|stage| (stage, trace.times(stage))) {
        if !stage.is_program() {
            rest = rest.saturating_sub(times.cpu);
        }
        stages.extend((!times.busy.is_zero()).then(|| StageTime {
            stage: Some(stage),
            name: stage_name(stage),
            cpu_seconds: times.cpu.as_secs_f64(),
            busy_seconds: times.busy.as_secs_f64(),
        }));
    }
    stages.push(StageTime {
        stage: None,
        name: "other".into(),
        cpu_seconds: rest.as_secs_f64(),
        busy_seconds: rest.as_secs_f64(),
    });
    stages
}

fn named(counters: &Counters) -> BTreeMap<&'static str, u64> {
    let all = [
        ("input_bytes", &counters.input_bytes),
        ("output_bytes", &counters.output_bytes),
        ("skipped_bytes", &counters.skipped_bytes),
        ("spilled_bytes", &counters.spilled_bytes),
        ("map_tasks", &counters.map_tasks),
        ("reduce_tasks", &counters.reduce_tasks),
        ("restored_tasks", &counters.restored_tasks),
        ("bad_lines", &counters.bad_lines),
        ("failed_attempts", &counters.failed_attempts),
        ("retried_attempts", &counters.retried_attempts),
        ("combine_input_records", &counters.combine_input_records),
        ("combine_output_records", &counters.combine_output_records),
        ("reduce_input_records", &counters.reduce_input_records),
    ];
    all.map(|(name, it)| (name, it.get())).into()
}

fn peak_memory_bytes() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kib = status.lines().find_map(|it| it.strip_prefix("VmHWM:"))?;
    Some(kib.strip_suffix("kB")?.trim().parse::<u64>().ok()? << 10)
}
