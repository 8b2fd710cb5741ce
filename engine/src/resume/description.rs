//! What a job is, written down so that a different one is never mixed into its output.
//!
//! The first line has the format's version and the second the rule for cutting. Each other is a
//! kind, a name and a value between TABs, with anything but printable ASCII escaped.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::Resume;
use super::journal::{Sum, Summing};
use crate::error::{Doing, Error, Result};
use crate::job::Job;
use crate::map::Chunking;
use crate::output::Target;
use crate::output::claim::Claim;
use crate::reduce::Combine;
use crate::resources::CutRule;

const NAME: &str = "job";
const VERSION_LINE: &str = "pipemill resume 1";

pub struct Description {
    pub cut_rule: CutRule,
    /// Values by kind and name.
    items: BTreeMap<(String, String), String>,
}

fn escaped(text: impl AsRef<OsStr>) -> String {
    text.as_ref().as_bytes().escape_ascii().to_string()
}

impl Description {
    pub fn new(job: &Job, resume: &Resume, cut_rule: CutRule) -> Self {
        let mut items = BTreeMap::new();
        let mut add = |kind: &str, name, value| drop(items.insert((kind.to_owned(), name), value));
        for (index, input) in job.inputs.iter().enumerate() {
            let (name, size_bytes) = (escaped(&input.path), input.size_bytes().unwrap_or(0));
            add(
                "input",
                name.clone(),
                format!("{size_bytes} {}", input.modified_ns),
            );
            add("place", format!("{index:09}"), name.clone());
            add("status", name, input.changed_ns.to_string());
        }
        // Programs decide these too, and even a forced change of program must not alter them.
        let chunking = match &job.map.chunking {
            _ if job.keeps_files_whole() => "files".into(),
            Chunking::Splits(splits) => format!("{} splits", splits.len()),
            Chunking::Single => "single".into(),
            Chunking::Packed(_) => "packs".into(),
            _ => "chunks".into(),
        };
        add(
            "setting",
            "the way that the input is divided".into(),
            chunking,
        );
        let sorting = job
            .reduce
            .as_ref()
            .map_or("none", |reduce| match reduce.combine {
                Some(Combine::Aggregate(_)) => "aggregate",
                _ => "records",
            });
        add("setting", "what is sorted".into(), sorting.into());
        let encoding = job
            .output
            .encoding
            .map(|it| format!("{} {} {}", it.codec, it.level, it.single_stream));
        add(
            "setting",
            "the compression".into(),
            encoding.unwrap_or_default(),
        );
        let is_folder = matches!(job.output.target, Target::Folder(_));
        add(
            "setting",
            "whether the output is a folder".into(),
            is_folder.to_string(),
        );
        for (kind, pairs) in [("setting", &resume.settings), ("program", &resume.programs)] {
            pairs
                .iter()
                .for_each(|(name, value)| add(kind, escaped(name), escaped(value)));
        }
        for path in resume.files.iter().filter(|path| path.is_file()) {
            let sum = File::open(path).and_then(|file| Summing::default().read(file));
            add("file", escaped(path), sum_text(sum.unwrap_or_default()));
        }
        Self { cut_rule, items }
    }

    /// The description of `job` as a continuation of this one, or else what has changed.
    pub fn continued_by(&self, job: &Job, resume: &Resume) -> Result<Self, String> {
        let mut now = Self::new(job, resume, self.cut_rule);
        let is_forced = resume.accepts_changed_programs;
        // A file that was not there at first is the programs' own, such as a log.
        let is_new_file = |key: &(String, String)| key.0 == "file" && !self.items.contains_key(key);
        let has_same_programs = self.of_kind("program").eq(now.of_kind("program"));
        now.items
            .retain(|key, _| !(has_same_programs && is_new_file(key)));

        for kind in ["input", "place", "setting", "program", "file", "status"] {
            // An empty file that has gone was a mere flag.
            let absent = (kind == "file").then(|| sum_text(Sum::default()));
            let keys = self
                .of_kind(kind)
                .chain(now.of_kind(kind))
                .map(|(key, _)| key);
            let value = |of: &Self, key| of.items.get(key).or(absent.as_ref()).cloned();
            let mut values = keys.map(|key| (&key.1, value(self, key), value(&now, key)));
            let Some((name, old, new)) = values.find(|(_, old, new)| old != new) else {
                continue;
            };
            let how = match (old, new) {
                (None, _) => "is new",
                (_, None) => "is gone",
                _ => "has changed",
            };
            return Err(match kind {
                "input" => format!("the input {name} {how}"),
                "place" => "the inputs are in another order".into(),
                "setting" => format!("{name} {how}"),
                _ if is_forced => continue,
                "status" => format!(
                    "the input {name} has been touched (if its content is the same, --resume=force goes on)"
                ),
                _ => format!("{name} {how} (--resume=force keeps what the old program finished)"),
            });
        }
        Ok(now)
    }

    fn of_kind(&self, kind: &str) -> impl Iterator<Item = (&(String, String), &String)> {
        self.items.iter().filter(move |(key, _)| key.0 == kind)
    }

    pub fn read(dir: &Path) -> Result<Option<Self>> {
        let path = dir.join(NAME);
        let text = match fs::read_to_string(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            text => text.doing("read", &path)?,
        };
        let cause =
            "is damaged, or from a later version of pipemill; to start afresh, remove its folder";
        Self::parse(&text)
            .ok_or_else(|| Error::input(&path, cause))
            .map(Some)
    }

    fn parse(text: &str) -> Option<Self> {
        let mut lines = text.lines();
        lines.next().filter(|line| *line == VERSION_LINE)?;
        let (slot_count, spool_bytes) = lines.next()?.split_once(' ')?;
        let item = |line: &str| {
            let (kind, rest) = line.split_once('\t')?;
            let (name, value) = rest.split_once('\t')?;
            Some(((kind.to_owned(), name.to_owned()), value.to_owned()))
        };
        Some(Self {
            cut_rule: CutRule {
                slot_count: slot_count.parse().ok().filter(|count| *count > 0)?,
                spool_bytes: spool_bytes.parse().ok()?,
            },
            items: lines.map(item).collect::<Option<_>>()?,
        })
    }

    pub fn write(&self, dir: &Path) -> Result<()> {
        let CutRule {
            slot_count,
            spool_bytes,
        } = self.cut_rule;
        let mut text = format!("{VERSION_LINE}\n{slot_count} {spool_bytes}\n");
        text.extend(
            self.items
                .iter()
                .map(|((kind, name), value)| format!("{kind}\t{name}\t{value}\n")),
        );
        let claim = Claim::new(&dir.join(NAME), 0o600)?;
        let written = (&*claim.file).write_all(text.as_bytes());
        written
            .and_then(|()| claim.file.sync_data())
            .doing("write", &claim.target)?;
        claim.publish(true)
    }

    pub fn remove(dir: &Path) -> Result<()> {
        match fs::remove_file(dir.join(NAME)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            removed => removed.doing("remove", dir),
        }
    }
}

fn sum_text(sum: Sum) -> String {
    format!("{} {:016x}", sum.length_bytes, sum.crc)
}
