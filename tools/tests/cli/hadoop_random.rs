//! Seeded random jobs, run on Apache Hadoop and on pipemill. `PIPEMILL_SEEDS=100..900` tries others.
//!
//! Lines with equal keys are always identical, since Hadoop puts ties in any order.

use fastrand::Rng;

use crate::hadoop::{Job, parts, run_exactly, run_on_hadoop};
use crate::support::Sandbox;

const LIB: &str = "org.apache.hadoop.mapred.lib";

const COUNTERS: [&str; 6] = [
    "Map input records",
    "Map output records",
    "Map output bytes",
    "Reduce input groups",
    "Reduce input records",
    "Reduce output records",
];

struct Draft {
    rng: Rng,
    /// Hadoop wants these first.
    properties: Job,
    options: Job,
}

impl Draft {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn one_in(&mut self, count: u32) -> bool {
        self.rng.u32(..count) == 0
    }

    fn set(&mut self, name: &str, value: impl std::fmt::Display) {
        self.properties.push(format!("-D{name}={value}"));
    }

    fn option(&mut self, name: &str, value: impl ToString) {
        self.options.extend([name.to_owned(), value.to_string()]);
    }

    /// A first field that is the line's own, and then from `least` to five more.
    fn line(&mut self, number: usize, separator: &str, least: usize) -> String {
        let mut line = format!("{}{number}", self.pick(&["", "k", "é", "小", "Z ", "😀"]));
        for index in 0..self.rng.usize(least..6) {
            line += separator;
            line += &match self.rng.u32(..if index < least { 2 } else { 5 }) {
                0 => self.rng.i32(-30..300).to_string(),
                1 => format!("{}.{}", self.rng.i32(-9..20), self.rng.u32(1..10)),
                2 => String::new(),
                3 => "x".repeat(self.rng.usize(..200)),
                _ => self.pick(&["a b", "Ü", "a\tb", "-"]).to_owned(),
            };
        }
        line
    }

    /// Lines as users save them: with any ends, perhaps a byte order mark and no last newline.
    fn file(&mut self, lines: &[String]) -> String {
        let mut text = String::from(self.pick(&["", "", "\u{FEFF}"]));
        let ends = self.pick(&[&["\n"][..], &["\n"], &["\r\n"], &["\n", "\r\n", "\r"]]);
        for line in lines {
            for _ in 0..self.pick(&[1, 1, 1, 3]) {
                text += line;
                text += self.pick(ends);
            }
        }
        if self.one_in(3) {
            text.trim_end_matches(['\r', '\n']).to_owned()
        } else {
            text
        }
    }

    /// Sets up keys of several fields, and returns how many fields every line needs after its first.
    fn keys(&mut self, separator: &str) -> usize {
        let is_compared_by_field = separator.len() == 1 && self.one_in(3);
        let key_field_count = if is_compared_by_field {
            3
        } else {
            self.pick(&[1, 1, 2, 4])
        };
        self.set("stream.map.output.field.separator", separator);
        self.set("stream.num.map.output.key.fields", key_field_count);
        self.set("map.output.key.field.separator", separator);
        if is_compared_by_field {
            let options = self.pick(&[
                "-k2,2n -k1,1",
                "-k3,3nr -k1,1r",
                "-k2,3 -k1,1 -r",
                "-k3.1,3.1 -k1,1",
            ]);
            self.set(
                "mapred.output.key.comparator.class",
                format!("{LIB}.KeyFieldBasedComparator"),
            );
            self.set("mapred.text.key.comparator.options", options);
        }
        if self.one_in(2) {
            self.option("-partitioner", format!("{LIB}.KeyFieldBasedPartitioner"));
            let options = self.pick(&["", "-k1,1", "-k2,2", "-k1.2,1.3 -k3", "-k2,3n", "-n"]);
            self.set("mapred.text.key.partitioner.options", options);
        }
        if key_field_count == 1 && separator == "\t" && self.one_in(2) {
            let combiner = self.pick(&["uniq", "cat"]);
            self.option("-combiner", combiner);
        }
        if is_compared_by_field { 2 } else { 0 }
    }

    fn programs(&mut self) {
        let mapper = self.pick(&["cat", "cat", "cat -", "tr x y", "sed s/$/\r/"]);
        self.option("-mapper", mapper);
        if let Some(reducer) = self.pick(&[
            None,
            Some("cat"),
            Some("cat -n"),
            Some("uniq -c"),
            Some("wc"),
        ]) {
            self.option("-reducer", reducer);
        }
        for (name, values) in [
            ("stream.reduce.input.field.separator", &[",", "::"][..]),
            ("stream.reduce.output.field.separator", &[",", " "]),
            ("stream.num.reduce.output.key.fields", &["2", "3"]),
            ("stream.reduce.input", &["keyonlytext"]),
            ("stream.reduce.output", &["keyonlytext"]),
        ] {
            if !self.options.contains(&"-combiner".into()) && self.one_in(5) {
                let value = self.pick(values);
                self.set(name, value);
            }
        }
    }

    /// Jobs in which Hadoop's own classes do some of the work.
    fn built_in(&mut self, separator: &str) {
        match self.rng.u32(..5) {
            0 => {
                let function = self.pick(&[
                    "LongValueSum",
                    "LongValueMax",
                    "UniqValueCount",
                    "StringValueMin",
                    "ValueHistogram",
                    "DoubleValueSum",
                ]);
                self.option(
                    "-mapper",
                    format!("awk '{{ print \"{function}:\" NR % 7 \"\\t\" NF }}'"),
                );
                self.option("-reducer", "aggregate");
            }
            1 => {
                let spec = self.pick(&["0:1-", "2,0:3,1", "0-1:", "1,0,4:2-3,0-"]);
                self.set("mapred.data.field.separator", separator);
                self.set("map.output.key.value.fields.spec", spec);
                self.set("mapred.mapoutput.key.class", "org.apache.hadoop.io.Text");
                self.option("-mapper", format!("{LIB}.FieldSelectionMapReduce"));
            }
            2 => {
                self.set("key.value.separator.in.input.line", separator);
                self.option("-inputformat", "KeyValueTextInputFormat");
                self.programs();
            }
            3 => {
                let mode = self.pick(&["typedbytes", "rawbytes"]);
                self.option("-io", mode);
                self.option("-inputformat", "KeyValueTextInputFormat");
                self.option("-mapper", "cat");
                self.option("-reducer", "cat -");
            }
            _ => {
                let (line_count, size) = (self.rng.u32(20..90), self.rng.u32(900..9000));
                self.set("mapred.line.input.format.linespermap", line_count);
                self.set("mapred.max.split.size", size);
                let format = self.pick(&["NLineInputFormat", "CombineTextInputFormat"]);
                self.option("-inputformat", format!("{LIB}.{format}"));
                self.option("-mapper", "cat");
                self.option("-reducer", "sort");
            }
        }
    }
}

fn random_job(sandbox: &Sandbox, seed: u64) -> (Job, bool) {
    let mut draft = Draft {
        rng: Rng::with_seed(seed),
        properties: Vec::new(),
        options: Vec::new(),
    };
    let separator = draft.pick(&["\t", "\t", ",", "::"]);
    let mut least_fields = 0;
    if draft.one_in(3) {
        draft.built_in(separator);
    } else {
        least_fields = draft.keys(separator);
        draft.programs();
    }
    for file in 0..draft.rng.usize(1..4) {
        let numbers = 1000 * file..1000 * file + draft.pick(&[1, 30, 120]);
        let lines: Vec<_> = numbers
            .map(|number| draft.line(number, separator, least_fields))
            .collect();
        sandbox.write(format!("in/{seed}/{file}"), draft.file(&lines));
        draft.option("-input", format!("in/{seed}/{file}"));
    }
    let (reduce_count, block_bytes) = (draft.pick(&[0, 1, 2, 5]), draft.rng.u32(2000..20_000));
    let output_separator = draft.pick(&["\t", "\t", "=", ", "]);
    draft.option("-cmdenv", "LC_ALL=C");
    draft.set("mapred.reduce.tasks", reduce_count);
    draft.set("fs.local.block.size", block_bytes);
    draft.set("mapred.textoutputformat.separator", output_separator);
    (
        [draft.properties, draft.options].concat(),
        reduce_count == 0,
    )
}

fn counters<'a>(log: &'a str, job: &Job) -> Vec<&'a str> {
    // How much `aggregate` leaves after combining is nobody's promise.
    let is_aggregate = job.contains(&"aggregate".into());
    let names = COUNTERS
        .iter()
        .filter(|name| !is_aggregate || **name != "Reduce input records");
    let summary = log.rsplit("Counters: ").next().unwrap();
    names
        .filter_map(|name| summary.lines().find(|line| line.trim().starts_with(name)))
        .collect()
}

#[test]
#[ignore = "needs Java and Maven"]
fn random_jobs_give_what_hadoop_gives() {
    let seeds = std::env::var("PIPEMILL_SEEDS").unwrap_or("0..80".into());
    let (first, end) = seeds.split_once("..").unwrap();
    let sandbox = Sandbox::new();
    let seeds = first.parse().unwrap()..end.parse().unwrap();
    let (jobs, are_map_only): (Vec<_>, Vec<_>) =
        seeds.map(|seed| random_job(&sandbox, seed)).unzip();
    let their_logs = run_on_hadoop(&sandbox, &jobs);
    let mut faults = Vec::new();
    for (number, job) in jobs.iter().enumerate() {
        let our_log = run_exactly(&sandbox, job, &format!("ours/{number}"));
        let [ours, theirs] =
            [("ours", &our_log), ("theirs", &their_logs[number])].map(|(side, log)| {
                let mut parts = parts(&sandbox, &format!("{side}/{number}"));
                if are_map_only[number] {
                    // Hadoop numbers maps from the largest split down.
                    parts.sort();
                }
                String::from_utf8(parts.join(&b"next part\n"[..])).unwrap()
                    + &counters(log, job).join("\n")
            });
        if ours != theirs {
            let first = ours
                .split('\n')
                .zip(theirs.split('\n'))
                .find(|(a, b)| a != b);
            faults.push(format!("{job:?}\n  ours and theirs: {first:?}"));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
