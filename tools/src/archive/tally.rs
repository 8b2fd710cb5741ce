//! Says what became of each file, and works out bzip2's exit status from that.

use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::Relaxed};

use pipemill_engine::{
    Counter, Counters, Error, FileOutcome, Flaw, Input, Observer, PerFile, PerFileTarget,
};

use super::Action;
use crate::console::Console;
use crate::units::{format_count, format_size};

/// A missing file, a bad option, a full disk.
const STATUS_TROUBLE: u8 = 1;

/// Compressed data that is damaged, or is not compressed data.
const STATUS_DAMAGE: u8 = 2;

pub struct Tally {
    console: Console,
    action: Action,
    removes_sources: AtomicBool,
    status: AtomicU8,
    done: Counter,
    skipped: Counter,
    in_use: Counter,
    failed: Counter,
}

impl Tally {
    pub fn new(console: Console, action: Action) -> Self {
        Self {
            console,
            action,
            removes_sources: false.into(),
            status: 0.into(),
            done: Counter::default(),
            skipped: Counter::default(),
            in_use: Counter::default(),
            failed: Counter::default(),
        }
    }

    /// Notes what kind of job this is, and how many names were passed over in listing it.
    pub fn expect(&self, per_file: &PerFile, skipped_count: u64) {
        self.removes_sources
            .store(per_file.removes_sources, Relaxed);
        self.skipped.add(skipped_count);
        if skipped_count > 0 && per_file.target == PerFileTarget::Joined {
            self.warning(&format!(
                "links and special files in folders are not read: {skipped_count} skipped"
            ));
        }
    }

    /// Writes a line to standard output. If nobody reads it, nobody wants it.
    pub fn print(&self, line: &[u8]) {
        let _ = io::stdout().write_all(&[line, b"\n"].concat());
    }

    pub fn fail(&self, error: &Error) {
        self.console.error(error);
        self.failed.add(1);
        let is_damage = matches!(error, Error::Damaged { .. } | Error::NotCompressed(_));
        self.status.fetch_max(
            if is_damage {
                STATUS_DAMAGE
            } else {
                STATUS_TROUBLE
            },
            Relaxed,
        );
    }

    pub fn summary(&self, counters: &Counters) {
        let counts = [
            (&self.skipped, "skipped"),
            (&self.in_use, "kept as in use"),
            (&self.failed, "failed"),
        ];
        let counts = counts.into_iter().filter(|(count, _)| count.get() > 0);
        let counts: String = counts
            .map(|(count, what)| format!(", {} {what}", count.get()))
            .collect();
        if self.done.get() > 0 || self.failed.get() == 0 {
            self.console.summary(
                &(format_count(self.done.get(), "file") + &counts),
                counters,
                &[],
            );
        }
    }

    pub fn exit_code(&self) -> ExitCode {
        self.status.load(Relaxed).into()
    }

    fn done(&self, input: &Input, result: Option<(&Path, u64)>, flaw: Option<Flaw>) {
        self.done.add(1);
        let name = input.path.display();
        if flaw == Some(Flaw::Lost) {
            self.status.fetch_max(STATUS_DAMAGE, Relaxed);
        }
        if flaw.is_some() && self.removes_sources.load(Relaxed) {
            self.warning(&format!("{name}: is kept, since not all of it was decoded"));
        }
        let Some((target, size_bytes)) = result else {
            return self.console.detail(format_args!("{name}: ok"));
        };
        let source_bytes = input.size_bytes().unwrap_or(0);
        let (from, to) = (format_size(source_bytes), format_size(size_bytes));
        let ratio =
            source_bytes.max(size_bytes) as f64 / source_bytes.min(size_bytes).max(1) as f64;
        self.console.detail(format_args!(
            "{name} -> {}: {from} to {to}, {ratio:.1}:1",
            target.display()
        ));
    }
}

impl Observer for Tally {
    fn warning(&self, message: &str) {
        self.console.warning(message);
    }

    /// Passing over a file is routine in a walk, and a failure if the user named that file.
    fn file_ended(&self, input: &Input, outcome: FileOutcome) {
        let (name, is_found) = (input.path.display(), input.found_as.is_some());
        match outcome {
            FileOutcome::Done { result, flaw } => {
                self.done(
                    input,
                    result.as_ref().map(|(path, size)| (path.as_path(), *size)),
                    flaw,
                );
            }
            FileOutcome::Planned(target) => {
                self.done.add(1);
                let paths = [Some(&input.path), target.as_ref()].into_iter().flatten();
                let paths: Vec<_> = paths.map(|path| path.as_os_str().as_bytes()).collect();
                self.print(&paths.join(&b" -> "[..]));
            }
            FileOutcome::Skipped(why) if is_found => {
                self.skipped.add(1);
                self.console.detail(format_args!("{name}: {why}; skipped"));
            }
            FileOutcome::Skipped(why) => {
                let converts = self.action == Action::Compress;
                let advice = if converts {
                    "; --recompress converts it to another codec"
                } else {
                    ""
                };
                self.fail(&Error::input(&input.path, format!("{why}{advice}")));
            }
            FileOutcome::InUse(why) if is_found => {
                self.in_use.add(1);
                self.warning(&format!("{name}: {why}, so it is kept as it is"));
            }
            FileOutcome::InUse(why) => {
                self.fail(&Error::input(
                    &input.path,
                    format!("{why}, so it is kept as it is"),
                ));
            }
            FileOutcome::Failed(error) => self.fail(&error),
        }
    }
}
