//! The page for a job.

use std::collections::BTreeSet;

use maud::{Html, html};
use pipemill::table::Table;

use super::chart::{Axis, Chart};
use super::job::TaskBar;
use super::throughput::Reading;
use super::{JobReport, Report, page};
use crate::units::{format_count, format_rate, format_ratio, format_seconds, format_size};

/// More partitions than this share bars.
const PARTITION_BARS_MAX: usize = 256;

impl Report for JobReport {
    const KIND: &str = "job";

    fn title(&self) -> String {
        match &self.first_inputs[..] {
            [only] => format!("Job on {only}: {}", self.status),
            _ => {
                let inputs = format_count(self.input_count as u64, "input");
                format!("Job on {inputs}: {}", self.status)
            }
        }
    }

    fn body(&self) -> Html {
        let mut counters = Table::new(&["counter", "value"]);
        for (name, value) in self.counters.iter().filter(|(_, value)| **value > 0) {
            counters.row([name.replace('_', " "), value.to_string()]);
        }
        for (name, value) in &self.program_counters {
            counters.row([name.replacen(',', ": ", 1), value.to_string()]);
        }
        html! {
            (self.headline())
            @if let Some(error) = &self.error { pre.failed { (error) } }
            p.limit { (self.limit) }
            h2 { "Throughput" }
            (self.throughput_chart())
            @if !self.timeline.is_empty() { h2 { "Tasks" } (self.timeline_chart()) }
            @if !self.partition_bytes.is_empty() { h2 { "Partitions" } (self.partition_chart()) }
            h2 { "Where the time went, over all workers" }
            (page::table(&self.stage_table()))
            p.note { (self.scaling) }
            h2 { "Counters" }
            (page::table(&counters))
            h2 { "Inputs" }
            pre { (self.first_inputs.join("\n")) }
            @if self.input_count > self.first_inputs.len() {
                p.note { "And " (self.input_count - self.first_inputs.len()) " more." }
            }
            @if !self.messages.is_empty() { h2 { "Last messages" } pre { (self.messages) } }
        }
    }
}

impl JobReport {
    fn headline(&self) -> Html {
        let (input, output) = (self.counters["input_bytes"], self.counters["output_bytes"]);
        let mut figures = vec![
            ("time", format_seconds(self.seconds)),
            ("in", format_size(input)),
            ("out", format_size(output)),
            ("rate", format_rate(input.max(output) as f64 / self.seconds)),
            ("workers", self.jobs.to_string()),
        ];
        figures.extend(format_ratio(input, output).map(|ratio| ("ratio", ratio)));
        figures.extend((self.peak_memory_bytes).map(|it| ("peak memory", format_size(it))));
        page::headline(&figures)
    }

    fn time_axis(&self) -> Axis {
        Axis::linear(self.seconds, 1e-4, |it| {
            ((it * 1e6).round() / 1e6).to_string()
        })
    }

    fn throughput_chart(&self) -> Html {
        let rates = |bytes: fn(&Reading) -> u64| self.throughput.rates(bytes);
        let mut lines = vec![
            ("input", rates(|it| it.input_bytes)),
            ("reduced", rates(|it| it.reduced_bytes)),
            ("output", rates(|it| it.output_bytes)),
        ];
        lines.retain(|(_, points)| points.iter().any(|(_, rate)| *rate > 0.0));
        let points = lines.iter().flat_map(|(_, points)| points);
        let highest = points.fold(0.0, |highest, (_, rate)| rate.max(highest));
        let chart = Chart {
            x: self.time_axis(),
            y: Axis::linear(highest, 1.0, format_rate),
            height: 200.0,
        };
        let marks = html! { @for (name, points) in &lines { (chart.line(name, points)) } };
        html! {
            (page::legend(lines.iter().map(|(name, _)| *name)))
            (chart.draw("Throughput over time", "seconds", marks))
        }
    }

    fn timeline_chart(&self) -> Html {
        let row_count = self.timeline.last().map_or(1, |bar| bar.row + 1) as f64;
        let chart = Chart {
            x: self.time_axis(),
            y: Axis::unmarked(row_count),
            height: (row_count * 26.0).min(520.0),
        };
        let marks = html! {
            @for bar in &self.timeline {
                @let top = row_count - bar.row as f64;
                (chart.block(bar.class(), (bar.start_seconds, top - 0.85), (bar.end_seconds, top), &bar.tip()))
            }
        };
        html! {
            (page::legend(BTreeSet::from_iter(self.timeline.iter().map(TaskBar::class))))
            (chart.draw("Task timeline", "seconds", marks))
        }
    }

    fn partition_chart(&self) -> Html {
        let sizes = &self.partition_bytes;
        let largest = |sizes: &[u64]| sizes.iter().copied().max().unwrap_or(0);
        let mean = sizes.iter().sum::<u64>() as f64 / sizes.len() as f64;
        let per_bar = sizes.len().div_ceil(PARTITION_BARS_MAX);
        let chart = Chart {
            x: Axis::categories(sizes.len()),
            y: Axis::linear(largest(sizes) as f64, 1.0, |it| format_size(it as u64)),
            height: 150.0,
        };
        let marks = html! {
            @for (index, group) in sizes.chunks(per_bar).enumerate() {
                @let (first, bytes) = (index * per_bar, largest(group));
                @let number = first + group.iter().position(|it| *it == bytes).unwrap_or(0);
                @let tip = format!("partition {number}: {}", format_size(bytes));
                @let right = (first + group.len()) as f64 - 0.6;
                (chart.block("partition", (first as f64 - 0.4, 0.0), (right, bytes as f64), &tip))
            }
        };
        html! {
            @if mean > 0.0 && sizes.len() > 1 {
                p.note { (format!("The largest is {:.1} times the mean.", largest(sizes) as f64 / mean)) }
            }
            (chart.draw("Partition sizes", "partition", marks))
        }
    }
}

impl TaskBar {
    fn class(&self) -> &str {
        match self.failed_attempts {
            0 => &self.stage,
            _ => "failed",
        }
    }

    fn tip(&self) -> String {
        let time = format_seconds(self.end_seconds - self.start_seconds);
        let (attempts, failed) = (format_count(self.attempts, "attempt"), self.failed_attempts);
        format!(
            "{} {}\n{time}, {attempts}, {failed} failed",
            self.stage, self.input
        )
    }
}
