//! What a job's report says of its serial work.

use std::path::Path;
use std::{fmt, fs};

use anyhow::Result;
use serde::Deserialize;

#[derive(Deserialize)]
pub struct Scaling {
    serial: Vec<SerialTime>,
    pub saturating_cores: f64,
}

#[derive(Deserialize)]
struct SerialTime {
    name: String,
    share: f64,
}

impl Scaling {
    /// `None` if there is no such report.
    pub fn read(report: &Path) -> Result<Option<Self>> {
        if !report.exists() {
            return Ok(None);
        }
        Ok(serde_json::from_slice(&fs::read(report)?)?)
    }
}

impl fmt::Display for Scaling {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "serial:")?;
        for SerialTime { name, share } in &self.serial {
            write!(formatter, " {name} {:.2}%,", share * 100.0)?;
        }
        write!(formatter, " room for {:.1} cores", self.saturating_cores)
    }
}
