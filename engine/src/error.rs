//! Why a job failed, in words that name the file and the cause.

use std::io;
use std::path::{Path, PathBuf};

use crate::process::ProgramFailure;

/// The result of anything in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a job, or one file of it, failed.
///
/// It converts to and from [`io::Error`] without loss, so it passes through any
/// [`Source`](pipemill_codecs::Source) or [`Sink`](pipemill_codecs::Sink).
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The job cannot be done as described.
    #[error("{0}")]
    Invalid(String),
    /// The system refused something.
    #[error("cannot {action} {}: {}", .path.display(), plain(.source))]
    Io {
        /// What was tried, as a verb.
        action: &'static str,
        /// What it was tried on.
        path: PathBuf,
        /// The system's answer.
        source: io::Error,
    },
    /// An input cannot be used as it is.
    #[error("{}: {cause}", .path.display())]
    Input {
        /// The input.
        path: PathBuf,
        /// What is wrong with it.
        cause: String,
    },
    /// Compressed input is damaged, or not what it should be.
    #[error("{}: {source}", .path.display())]
    Damaged {
        /// The input.
        path: PathBuf,
        /// What the decoder said; usually holds a [`pipemill_codecs::DecodeError`].
        source: io::Error,
    },
    /// An input that should be compressed is not.
    #[error("{}: is not in any compressed format that pipemill reads", .0.display())]
    NotCompressed(PathBuf),
    /// This many inputs of a [`PerFile`](crate::PerFile) job failed. The observer has heard why.
    #[error("{0} of the files failed")]
    FilesFailed(u64),
    /// The output's name is taken.
    #[error("{} already exists", .0.display())]
    OutputExists(PathBuf),
    /// Whoever read the output has stopped reading.
    #[error("the reader of the output has gone")]
    OutputClosed,
    /// Temporary data could not be stored or read back.
    #[error("cannot keep temporary data in {}: {}", .dir.display(), plain(.source))]
    Spill {
        /// The job's temporary folder.
        dir: PathBuf,
        /// The system's answer.
        source: io::Error,
    },
    /// A mapper, combiner or reducer failed.
    #[error("{0}")]
    Program(Box<ProgramFailure>),
    /// The job was stopped from outside.
    #[error("interrupted")]
    Cancelled,
    /// Anything else, such as a record that a step cannot parse.
    #[error("{}", plain(.0))]
    Other(io::Error),
}

impl Error {
    /// Whether the work failed, as against being stopped from outside.
    pub fn is_failure(&self) -> bool {
        !matches!(self, Self::Cancelled | Self::OutputClosed)
    }

    pub(crate) fn busy(output: &Path) -> Self {
        Self::Invalid(format!("another job is writing {}", output.display()))
    }

    /// The same failure, told of `path` in place of a hidden name that stood for it.
    pub(crate) fn about(self, path: &Path) -> Self {
        match self {
            Self::Io { action, source, .. } => Self::Io {
                action,
                path: path.to_owned(),
                source,
            },
            other => other,
        }
    }

    /// An [`Error::Input`].
    pub fn input(path: &Path, cause: impl Into<String>) -> Self {
        Self::Input {
            path: path.to_owned(),
            cause: cause.into(),
        }
    }
}

/// The system's message without the "(os error 2)" that the standard library appends.
fn plain(error: &io::Error) -> String {
    let mut text = error.to_string();
    text.truncate(text.find(" (os error").unwrap_or(text.len()));
    text
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        error.downcast().unwrap_or_else(Self::Other)
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        Self::other(error)
    }
}

/// Adds what was being done, and to what, to a system call's error.
pub(crate) trait Doing<T> {
    fn doing(self, action: &'static str, path: &Path) -> Result<T>;
}

impl<T, E: Into<io::Error>> Doing<T> for Result<T, E> {
    fn doing(self, action: &'static str, path: &Path) -> Result<T> {
        self.map_err(|source| Error::Io {
            action,
            path: path.to_owned(),
            source: source.into(),
        })
    }
}
