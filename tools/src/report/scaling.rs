//! How many cores a job could keep busy, going by the work that they could not share.

use std::fmt;

use pipemill_engine::{Serial, Trace};
use serde::Serialize;

#[derive(Serialize)]
pub struct Scaling {
    serial: Vec<SerialTime>,
    /// `None` if no serial work was seen.
    saturating_cores: Option<f64>,
}

#[derive(Serialize)]
struct SerialTime {
    name: String,
    cpu_seconds: f64,
    share: f64,
}

impl Scaling {
    /// `cpu_seconds` is the whole job's.
    pub fn new(trace: &Trace, cpu_seconds: f64) -> Self {
        let seconds = |kind| trace.serial_cpu(kind).as_secs_f64();
        let kinds = Serial::ALL.into_iter().filter(|kind| seconds(*kind) > 0.0);
        let serial = kinds.map(|kind| SerialTime {
            name: format!("{kind:?}").to_lowercase(),
            cpu_seconds: seconds(kind),
            share: seconds(kind) / cpu_seconds,
        });
        // These three may all fall to one thread. A reducer runs beside the last two.
        let after_input = seconds(Serial::Merge) + seconds(Serial::Output);
        let least_seconds = seconds(Serial::Input) + after_input.max(seconds(Serial::Reducer));
        let least_seconds = [Serial::Pipe, Serial::Write]
            .map(seconds)
            .into_iter()
            .fold(least_seconds, f64::max);
        Self {
            serial: serial.collect(),
            saturating_cores: (least_seconds > 0.0).then(|| cpu_seconds / least_seconds),
        }
    }
}

impl fmt::Display for Scaling {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(cores) = self.saturating_cores else {
            return write!(formatter, "No serial work was seen.");
        };
        let share = |it: &SerialTime| format!("{} {:.1}%", it.name, it.share * 100.0);
        let shares = self.serial.iter().map(share).collect::<Vec<_>>().join(", ");
        write!(
            formatter,
            "Serial work ({shares}) leaves room for {cores:.1} cores."
        )
    }
}
