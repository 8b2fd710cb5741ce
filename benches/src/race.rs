//! Runs contenders in turn on one input, and checks every output.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{BufRead, BufReader, Read};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use pipemill::measure::{self, Timing, median};
use pipemill::table::Table;
use pipemill::units::{format_rate, format_seconds, format_share, format_size};
use walkdir::WalkDir;

use crate::scaling::Scaling;
use crate::suite::{Contender, Race};

/// A heat that has taken less than this goes on for more rounds than were asked for.
const BRIEF: Duration = Duration::from_secs(1);
const BRIEF_ROUNDS_MAX: u32 = 31;

/// Only pages that are on the disk can be dropped.
const DROP_FROM_CACHE: &str =
    "sync -f . && find in* -type f -exec dd if={} iflag=nocache count=0 status=none ';'";

/// Where commands run, and what they find there.
#[derive(Clone)]
pub struct Shell {
    pub dir: PathBuf,
    pub preamble: String,
    pub env: BTreeMap<String, String>,
}

impl Shell {
    /// `sh` starts sooner, so timings use it. Checks use bash, for `pipefail`.
    pub fn command(&self, shell: &[&str], script: &str) -> Command {
        let mut command = Command::new(shell[0]);
        command.args(&shell[1..]).arg("-ec");
        command.arg(format!("{}{script}", self.preamble));
        command.current_dir(&self.dir).envs(&self.env);
        command.stdin(Stdio::null());
        command
    }

    pub fn run(&self, script: &str) -> Result<Timing> {
        measure::time(self.command(&["sh"], script).stdout(Stdio::null()))
            .with_context(|| format!("`{script}` failed"))
    }

    /// A hash of the lines that `script` prints.
    fn fingerprint(&self, script: &str, any_order: bool) -> Result<u64> {
        let mut command = self.command(&["bash", "-o", "pipefail"], script);
        let mut child = command.stdout(Stdio::piped()).spawn()?;
        let mut printed = BufReader::with_capacity(1 << 16, child.stdout.take().expect("piped"));
        let (mut line, mut total) = (Vec::new(), 0_u64);
        // Long lines go in parts: our own peak memory is the least that a child can report.
        while (&mut printed).take(1 << 16).read_until(b'\n', &mut line)? > 0 {
            let mut hasher = DefaultHasher::new();
            (&line, (!any_order).then_some(total)).hash(&mut hasher);
            total = total.wrapping_add(hasher.finish());
            line.clear();
        }
        ensure!(child.wait()?.success(), "`{script}` failed");
        Ok(total)
    }

    fn size_bytes(&self, name: &str) -> Result<u64> {
        let mut total_bytes = 0;
        for entry in WalkDir::new(self.dir.join(name)) {
            let entry = entry?;
            // Hadoop leaves hidden checksum files beside its parts.
            if entry.file_type().is_file() && entry.path().extension() != Some("crc".as_ref()) {
                total_bytes += entry.metadata()?.len();
            }
        }
        Ok(total_bytes)
    }
}

/// How one contender did on one input.
pub struct Score {
    pub name: String,
    timings: Vec<Timing>,
    pub output_bytes: u64,
}

impl Score {
    fn all_seconds(&self) -> impl Iterator<Item = f64> {
        self.timings.iter().map(|timing| timing.seconds)
    }

    pub fn seconds(&self) -> f64 {
        median(self.all_seconds())
    }

    pub fn busy_cores(&self) -> f64 {
        median((self.timings.iter()).map(|it| it.cpu_seconds / it.seconds))
    }

    pub fn peak_bytes(&self) -> u64 {
        (self.timings.iter()).fold(0, |peak, it| peak.max(it.peak_bytes))
    }

    /// From the fastest run to the slowest, as a share of the median.
    fn spread(&self) -> Option<f64> {
        let range = self.all_seconds().reduce(f64::max)? - self.all_seconds().reduce(f64::min)?;
        (self.timings.len() > 1).then(|| range / self.seconds())
    }
}

/// One race on one input. The first score is ours.
pub struct Heat {
    pub cores: usize,
    pub input_bytes: u64,
    pub scores: Vec<Score>,
    /// From the last run, if that wrote `report.json`.
    pub scaling: Option<Scaling>,
}

impl Heat {
    /// Each entrant comes with its number of runs. They take turns, so that noise falls on all.
    pub fn run(
        shell: &Shell,
        race: &Race,
        entrants: &[(&Contender, u32)],
        cores: usize,
        is_cold: bool,
    ) -> Result<Self> {
        shell.run(&race.setup)?;
        let expected = shell.fingerprint(&race.expect, race.any_order)?;
        let scores = entrants.iter().map(|(contender, _)| Score {
            name: contender.name.clone(),
            timings: Vec::new(),
            output_bytes: 0,
        });
        let mut scores: Vec<Score> = scores.collect();
        let started = Instant::now();
        for round in 0..entrants[0].1.max(BRIEF_ROUNDS_MAX) {
            let is_brief = started.elapsed() < BRIEF;
            let turns = entrants.iter().zip(&mut scores);
            for ((contender, _), score) in turns.filter(|((_, runs), _)| round < *runs || is_brief)
            {
                score.timings.push(time(shell, race, contender, is_cold)?);
                score.output_bytes = shell.size_bytes("out")?;
                let found = shell.fingerprint(&race.result, race.any_order)?;
                ensure!(found == expected, "{} gave a wrong result", score.name);
            }
        }
        Ok(Self {
            cores,
            input_bytes: shell.size_bytes("in")?,
            scores,
            scaling: Scaling::read(&shell.dir.join("report.json"))?,
        })
    }

    pub fn score(&self, name: &str) -> Option<&Score> {
        self.scores[1..].iter().find(|score| score.name == name)
    }

    pub fn table(&self, input: &str, shows_size: bool) -> Table {
        let input = format!("{input}, {}", format_size(self.input_bytes));
        let mut table = Table::new(&[
            &input, "time", "spread", "rate", "cores", "memory", "relative",
        ]);
        table.0[0].extend(shows_size.then(|| "bytes".into()));
        for score in &self.scores {
            let cells = [
                format!("  {}", score.name),
                format_seconds(score.seconds()),
                score.spread().map_or("-".into(), format_share),
                format_rate(self.input_bytes as f64 / score.seconds()),
                format!("{:.1}", score.busy_cores()),
                format!("{} MiB", score.peak_bytes() >> 20),
                format!("{:.2}x", score.seconds() / self.scores[0].seconds()),
            ];
            let size = shows_size.then(|| score.output_bytes.to_string());
            table.row(cells.into_iter().chain(size));
        }
        table
    }
}

fn time(shell: &Shell, race: &Race, contender: &Contender, is_cold: bool) -> Result<Timing> {
    shell.run(&format!("rm -rf out seconds\n{}", race.prepare))?;
    if is_cold {
        shell.run(DROP_FROM_CACHE)?;
    }
    let mut timing = shell.run(&format!("{}\n", contender.command).repeat(race.calls as usize))?;
    // A library times itself, so that the start of its interpreter is not held against it.
    let seconds = match std::fs::read_to_string(shell.dir.join("seconds")) {
        Ok(own) => own.trim().parse()?,
        Err(_) => timing.seconds / f64::from(race.calls),
    };
    timing.cpu_seconds *= seconds / timing.seconds;
    timing.seconds = seconds;
    Ok(timing)
}
