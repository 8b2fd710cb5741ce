//! What was measured, as tables for a terminal or a page.

use std::fmt;

use maud::{Html, html};
use pipemill::measure::Machine;
use pipemill::table::Table;
use serde::Serialize;

use super::Bench;
use super::codecs::CodecRate;
use super::peers::PeerRate;
use super::programs::Programs;
use super::sample::Sample;
use super::stages::Rate;
use crate::report::chart::{Axis, Chart};
use crate::report::{Report, page};
use crate::units::{format_count, format_rate, format_seconds, format_size};

/// On less than this, starting up takes much of each trial.
const SAMPLE_BYTES_TELLING: u64 = 4_000_000;

#[derive(Serialize)]
pub struct Results {
    jobs: usize,
    input_count: usize,
    stored_bytes: u64,
    content_bytes: u64,
    sample_bytes: u64,
    /// A sentence on the slowest stage.
    limit: String,
    pub stages: Vec<Rate>,
    pub codecs: Vec<CodecRate>,
    pub peers: Vec<PeerRate>,
    pub programs: Option<Programs>,
    /// The stages that any job on this input has.
    #[serde(skip)]
    intake: Vec<Rate>,
}

impl Results {
    pub fn new(bench: &Bench, sample: &Sample, reads: Vec<Rate>) -> Self {
        let content_bytes = sample.content_bytes;
        let decode =
            |seconds| Rate::new("decompress", content_bytes as f64 / seconds, content_bytes);
        let decode = sample.decode_seconds.map(decode);
        let read = Rate {
            name: "read".into(),
            ..reads[0]
        };
        Self {
            jobs: bench.resources.jobs(),
            input_count: sample.input_count,
            stored_bytes: sample.stored_bytes,
            content_bytes,
            sample_bytes: sample.bytes() as u64,
            limit: String::new(),
            intake: [read].into_iter().chain(decode.clone()).collect(),
            stages: reads.into_iter().chain(decode).collect(),
            codecs: Vec::new(),
            peers: Vec::new(),
            programs: None,
        }
    }

    /// For the user's job, or else for `compress` as it is by default.
    pub fn name_bottleneck(&mut self) {
        let mut stages = self.intake.clone();
        let work =
            if let Some(programs) = &self.programs {
                stages.extend(programs.stages.clone());
                "this job"
            } else {
                let default = self.codecs.iter().find(|it| it.is_default_level);
                stages.extend(default.map(|it| {
                    Rate::new(it.name(), it.compress_bytes_per_second, self.content_bytes)
                }));
                "compressing"
            };
        stages.sort_by(|a, b| b.projected_seconds.total_cmp(&a.projected_seconds));
        let [slowest, next] = [0, 1].map(|rank| &stages[rank.min(stages.len() - 1)]);
        self.limit = format!(
            "The bottleneck of {work} is {}: {} for all the input. Next is {}: {}.",
            slowest.name,
            format_seconds(slowest.projected_seconds),
            next.name,
            format_seconds(next.projected_seconds),
        );
    }

    fn introduction(&self) -> String {
        let unpacked = (self.content_bytes != self.stored_bytes)
            .then(|| format!(", about {} unpacked", format_size(self.content_bytes)));
        let caveat = (self.sample_bytes < SAMPLE_BYTES_TELLING)
            .then_some(" So small a sample mostly measures starting up.");
        format!(
            "{}, {}{}; a sample of {} on {}.{}",
            format_count(self.input_count as u64, "input"),
            format_size(self.stored_bytes),
            unpacked.unwrap_or_default(),
            format_size(self.sample_bytes),
            format_count(self.jobs as u64, "worker"),
            caveat.unwrap_or_default(),
        )
    }

    fn sections(&self) -> Vec<(String, Table)> {
        let mut sections = vec![
            ("Stages".into(), rate_table(&self.stages)),
            ("Codecs (* is the default level)".into(), self.codec_table()),
        ];
        if !self.peers.is_empty() {
            sections.push((
                "Whole commands, at their default levels".into(),
                self.peer_table(),
            ));
        }
        if let Some(programs) = &self.programs {
            let (size, start_up) = (
                format_size(programs.trial_bytes),
                format_seconds(programs.start_up_seconds),
            );
            let title = format!("Your programs, on {size} (starting up takes {start_up})");
            sections.push((title, rate_table(&programs.stages)));
            let partitions = programs
                .reducer
                .as_ref()
                .map_or("", |_| ", with a partition for each worker");
            sections.push((
                format!("The whole job{partitions}"),
                scaling_table(programs),
            ));
        }
        sections
    }

    fn codec_table(&self) -> Table {
        let mut table = Table::new(&[
            "",
            "compress",
            "decompress",
            "ratio",
            "time for all",
            "size of all",
        ]);
        for it in &self.codecs {
            table.row([
                it.name() + if it.is_default_level { " *" } else { "" },
                format_rate(it.compress_bytes_per_second),
                format_rate(it.decompress_bytes_per_second),
                format!("{:.1}", it.ratio),
                format_seconds(it.projected_seconds),
                format_size(it.projected_bytes),
            ]);
        }
        table
    }

    fn peer_table(&self) -> Table {
        let mut table = Table::new(&["", "codec", "compress", "ratio", "relative time"]);
        for it in &self.peers {
            table.row([
                format!("{} {}", it.program, it.version),
                it.codec.into(),
                format_rate(it.bytes_per_second),
                format!("{:.1}", it.ratio),
                format!("{:.1}x", it.relative_time),
            ]);
        }
        table
    }

    fn codec_chart(&self) -> Html {
        let point = |it: &CodecRate| (it.compress_bytes_per_second, it.ratio);
        let (speeds, ratios): (Vec<_>, Vec<_>) = self.codecs.iter().map(point).unzip();
        let chart = Chart {
            x: Axis::logarithmic(&speeds, format_rate),
            y: Axis::linear(ratios.into_iter().fold(0.0, f64::max) * 1.1, 1.0, |it| {
                format!("{it}:1")
            }),
            height: 340.0,
        };
        let families = self.codecs.chunk_by(|a, b| a.codec == b.codec);
        let marks = html! {
            @for family in families.clone() {
                (chart.line(family[0].codec, &family.iter().map(point).collect::<Vec<_>>()))
            }
            @for it in &self.codecs {
                @let tip = format!("{}: {}, {:.1}:1", it.name(), format_rate(it.compress_bytes_per_second), it.ratio);
                (chart.dot(it.codec, point(it), &it.level.to_string(), &tip))
            }
        };
        html! {
            (page::legend(families.map(|family| family[0].codec)))
            (chart.draw("Speed against ratio", "speed of compression; each dot is a level", marks))
        }
    }
}

impl CodecRate {
    fn name(&self) -> String {
        format!("{} -{}", self.codec, self.level)
    }
}

fn rate_table(rates: &[Rate]) -> Table {
    let mut table = Table::new(&["", "rate", "time for all"]);
    for it in rates {
        table.row([
            it.name.clone(),
            format_rate(it.bytes_per_second),
            format_seconds(it.projected_seconds),
        ]);
    }
    table
}

fn scaling_table(programs: &Programs) -> Table {
    let mut table = Table::new(&["", "rate", "speed-up", "time for all"]);
    for it in &programs.scaling {
        table.row([
            format_count(it.workers as u64, "worker"),
            format_rate(it.bytes_per_second),
            format!(
                "{:.1}x",
                it.bytes_per_second / programs.scaling[0].bytes_per_second
            ),
            format_seconds(it.projected_seconds),
        ]);
    }
    table
}

impl fmt::Display for Results {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(formatter, "{}\n{}\n", Machine::this(), self.introduction())?;
        for (title, table) in self.sections() {
            writeln!(formatter, "{title}\n{table}")?;
        }
        writeln!(formatter, "{}", self.limit)
    }
}

impl Report for Results {
    const KIND: &str = "bench";

    fn title(&self) -> String {
        format!("Benchmark on {}", format_size(self.stored_bytes))
    }

    fn body(&self) -> Html {
        html! {
            p { (self.introduction()) }
            @if let Some(programs) = &self.programs {
                @if let Some(mapper) = &programs.mapper { pre { "mapper: " (mapper) } }
                @if let Some(reducer) = &programs.reducer { pre { "reducer: " (reducer) } }
            }
            p.limit { (self.limit) }
            h2 { "Speed against ratio" }
            (self.codec_chart())
            @for (title, table) in self.sections() { h2 { (title) } (page::table(&table)) }
        }
    }
}
