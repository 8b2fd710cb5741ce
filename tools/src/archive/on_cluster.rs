//! `compress --on hadoop`. Tasks only encode: naming, checking and removing stay with this process.

use pipemill_codecs::{Codec, Encoding};
use pipemill_engine::{Control, Job, PerFile, PerFileTarget, Result};
use serde::{Deserialize, Serialize};

use super::{Action, ArchiveOptions};
use crate::cluster::{Bundle, Settings, Submission, Work, refuse};
use crate::session::Session;

#[derive(Serialize, Deserialize)]
pub struct Described {
    /// The codec's name and level, and whether it writes one stream.
    encoding: Option<(String, u32, bool)>,
    has_files: bool,
}

pub fn settings(action: Action, options: &ArchiveOptions) -> Result<Option<Settings>> {
    let settings = options.cluster.settings()?;
    if settings.is_some() {
        refuse([
            ("decompressing", action != Action::Compress),
            ("--salvage", options.salvage),
            ("--report", options.shared.report.is_some()),
        ])?;
    }
    Ok(settings)
}

pub fn run(settings: Settings, job: &Job, session: &Session, control: &Control) -> Result<()> {
    let per_file = job.per_file.clone().unwrap_or_default();
    let work = Work::Compress(Described {
        encoding: (job.output.encoding)
            .map(|it| (it.codec.name().into(), it.level, it.single_stream)),
        has_files: per_file.target.is_files(),
    });
    let submission = Submission::new(settings, work, Bundle::default(), session.console);
    if per_file.is_dry_run {
        submission.print(job)?;
        return session.run(job, control);
    }
    session.attend(control, |_| submission.run(job, control))
}

impl Described {
    pub fn job(&self) -> Job {
        let mut job = Job::new([]);
        job.output.encoding = self.encoding.as_ref().and_then(|(name, level, is_single)| {
            Some(Encoding {
                codec: Codec::ALL.into_iter().find(|it| it.name() == name)?,
                level: *level,
                single_stream: *is_single,
            })
        });
        job.per_file = Some(PerFile {
            target: match self.has_files {
                true => PerFileTarget::Beside,
                false => PerFileTarget::Joined,
            },
            ..PerFile::default()
        });
        job
    }
}
