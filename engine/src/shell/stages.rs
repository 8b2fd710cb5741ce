//! Tells a pipeline's real failures from a grep with no match and from a stage that was cut off.
//!
//! A program that is cut off may die of SIGPIPE or, like Python, exit with 1, just as when it
//! crashes. What tells them apart is whether the next stage left input unread. So each stage runs
//! under a trap that looks for unread input, and reports that and the status on standard error,
//! where the reports are taken out again.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use super::syntax::Script;

const MARK: &[u8] = b"\x01pipemill-stage ";

/// On one line, so that bash's line numbers stay the user's. The first stage's input is ours, and
/// might never end. Standard error is duplicated in case the command redirects it. A shell that dies
/// of a signal shows its trap the status of an earlier command, so 0 counts only at an `exit`.
const PRELUDE: &str = "exec {__pipemill_fd}>&2; __pipemill_report() { local status=$2 unread=0 byte; \
    [[ $2 != 0 || $3 == exit || $3 == 'exit '* ]] || status=128; \
    (($1)) && IFS= read -r -d '' -n1 byte && unread=1; \
    printf '\\1pipemill-stage %d %d %d\\n' $1 $status $unread >&$__pipemill_fd; } 2>/dev/null; ";

/// What a stage reports when its own shell is killed, by whichever signal.
const STATUS_KILLED: i32 = 128;

/// What a shell reports for a death by SIGPIPE.
const STATUS_CUT_OFF: i32 = 128 + libc::SIGPIPE;

const GREPS: [&str; 5] = ["grep", "egrep", "fgrep", "zgrep", "rg"];

pub struct Stages {
    /// What bash is given.
    pub text: OsString,
    /// Each reporting stage as written, and whether it is a grep.
    stages: Vec<(String, bool)>,
}

/// For each stage that has ended: its index, its status, and whether it left input unread.
#[derive(Default)]
pub struct Reports(Vec<(usize, i32, bool)>);

impl Reports {
    /// A [`StderrFilter`](crate::process::StderrFilter). A report may follow an unfinished line.
    pub fn take_from(&mut self, line: &[u8]) -> Option<usize> {
        let parse = |start: usize| {
            let mut fields = str::from_utf8(line[start..].strip_prefix(MARK)?)
                .ok()?
                .split(' ');
            let (index, status) = (fields.next()?.parse().ok()?, fields.next()?.parse().ok()?);
            Some((start, (index, status, fields.next()? == "1")))
        };
        let Some((start, report)) = memchr::memrchr(MARK[0], line).and_then(parse) else {
            return Some(line.len());
        };
        self.0.retain(|earlier| earlier.0 != report.0);
        self.0.push(report);
        (start > 0).then_some(start)
    }
}

impl Stages {
    pub fn new(text: &[u8], script: &Script) -> Self {
        let stages = script.last_pipeline.iter().map(|stage| {
            let program = stage
                .command
                .and_then(|index| script.commands[index].program());
            let written = String::from_utf8_lossy(&text[stage.bytes.clone()]).into_owned();
            (
                written,
                program.is_some_and(|(name, _)| GREPS.contains(&name)),
            )
        });
        let mut stages: Vec<_> = stages.collect();
        let is_lone_command = script.commands.len() == 1 && stages.len() == 1;
        if is_lone_command || matches!(stages[..], [] | [(_, false)]) {
            // The script's own status says it all, and bash need not fork.
            stages.truncate(usize::from(is_lone_command));
            return Self {
                text: OsString::from_vec(text.to_vec()),
                stages,
            };
        }
        let (mut marked, mut copied) = (PRELUDE.as_bytes().to_vec(), 0);
        for (index, stage) in script.last_pipeline.iter().enumerate() {
            marked.extend(&text[copied..stage.bytes.start]);
            marked.extend(
                format!("( trap '__pipemill_report {index} $? \"$BASH_COMMAND\"' EXIT; ")
                    .as_bytes(),
            );
            marked.extend(&text[stage.bytes.clone()]);
            marked.extend(b"; exit )");
            copied = stage.bytes.end;
        }
        marked.extend(&text[copied..]);
        Self {
            text: OsString::from_vec(marked),
            stages,
        }
    }

    /// `None` for success. Otherwise the status that counts, and its stage if there are several.
    pub fn judge(
        &self,
        status: i32,
        reports: &Reports,
        allowed: &[i32],
    ) -> Option<(i32, Option<&str>)> {
        let is_fine =
            |status, is_grep| status == 0 || status == 1 && is_grep || allowed.contains(&status);
        if status == 0 {
            return None;
        }
        let is_reported = !self.stages.is_empty() && reports.0.len() == self.stages.len();
        if !is_reported {
            let is_lone_grep =
                self.is_unmarked() && self.stages.first().is_some_and(|stage| stage.1);
            return (!is_fine(status, is_lone_grep)).then_some((status, None));
        }
        let (mut is_cut_off, mut is_explained) = (false, false);
        for (index, (written, is_grep)) in self.stages.iter().enumerate().rev() {
            let report = reports.0.iter().find(|report| report.0 == index);
            let (_, own, left_input) = report.copied().unwrap_or((index, status, false));
            if !is_cut_off && !is_fine(own, *is_grep) {
                return Some((
                    if own == STATUS_KILLED {
                        own.max(status)
                    } else {
                        own
                    },
                    (self.stages.len() > 1).then_some(written.as_str()),
                ));
            }
            is_explained |= status == own || status == STATUS_CUT_OFF && is_cut_off;
            is_cut_off = left_input;
        }
        // Otherwise bash itself was killed.
        (!is_explained && !is_fine(status, false)).then_some((status, None))
    }

    fn is_unmarked(&self) -> bool {
        !self.text.as_encoded_bytes().starts_with(PRELUDE.as_bytes())
    }
}
