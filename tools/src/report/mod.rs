//! `--report`: the same data as JSON, or as one page that needs nothing else.

pub mod chart;
mod job;
mod job_page;
mod limit;
pub mod page;
mod scaling;
mod throughput;

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use maud::Html;
use pipemill::measure::Machine;
use pipemill_engine::{Error, Result};
use serde::Serialize;

pub use job::JobReport;
pub use throughput::Throughput;

/// Goes up when a field of the JSON is removed or changes its meaning.
const SCHEMA_VERSION: u32 = 1;

/// Stands near the start of every report, so that no other file is ever replaced by one.
const MARK: &str = "pipemill-report";

pub trait Report: Serialize {
    const KIND: &str;

    fn title(&self) -> String;

    fn body(&self) -> Html;
}

#[derive(Serialize)]
struct Envelope<'a, R> {
    format: &'static str,
    schema_version: u32,
    kind: &'static str,
    pipemill_version: &'static str,
    machine: Machine,
    #[serde(flatten)]
    report: &'a R,
}

pub fn json<R: Report>(report: &R) -> String {
    let envelope = Envelope {
        format: MARK,
        schema_version: SCHEMA_VERSION,
        kind: R::KIND,
        pipemill_version: env!("CARGO_PKG_VERSION"),
        machine: Machine::this(),
        report,
    };
    serde_json::to_string_pretty(&envelope).expect("every key is a string") + "\n"
}

#[derive(Clone)]
pub struct ReportFile {
    path: PathBuf,
    is_json: bool,
}

impl ReportFile {
    pub fn new(path: PathBuf) -> Result<Self, &'static str> {
        let suffix = path.extension().unwrap_or_default().to_ascii_lowercase();
        let is_json = match suffix.to_str() {
            Some("json") => true,
            Some("html" | "htm") => false,
            _ => return Err("a report's name must end in .html or .json"),
        };
        Ok(Self { path, is_json })
    }

    /// Fails unless the report could be written, with nothing lost but an older one.
    pub fn check(&self) -> Result<()> {
        let check = || match self.path.metadata() {
            Ok(found) if found.is_file() && is_empty_or_report(&self.path)? => {
                File::options().write(true).open(&self.path).map(drop)
            }
            Ok(_) => Err(io::Error::other("it exists, and is not an earlier report")),
            Err(_) => {
                let folder = Path::new(".").join(&self.path).with_file_name("");
                Ok(rustix::fs::access(folder, rustix::fs::Access::WRITE_OK)?)
            }
        };
        check().map_err(|source| self.error(source))
    }

    pub fn write(&self, report: &impl Report) -> Result<()> {
        // The job's own output may have taken the name.
        self.check()?;
        let text = match self.is_json {
            true => json(report),
            false => page::whole(&report.title(), report.body()).into_string(),
        };
        fs::write(&self.path, text).map_err(|source| self.error(source))
    }

    fn error(&self, source: io::Error) -> Error {
        Error::Io {
            action: "write the report",
            path: self.path.clone(),
            source,
        }
    }
}

fn is_empty_or_report(path: &Path) -> io::Result<bool> {
    let mut head = Vec::new();
    File::open(path)?.take(128).read_to_end(&mut head)?;
    Ok(head.is_empty() || String::from_utf8_lossy(&head).contains(&format!("\"{MARK}\"")))
}
