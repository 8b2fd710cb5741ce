//! HDFS's errors in a line, without Java's stack traces, and a limit on waiting for it.

use std::io::{self, ErrorKind};
use std::time::Duration;

use hdfs_native::HdfsError;

use crate::storage::unreachable;

/// Longer than the client's own limits, which let it move on to another node. It has none for a
/// DataNode that stops taking bytes.
const PATIENCE: Duration = Duration::from_secs(180);

pub trait Answer<T>: Future<Output = Result<T, HdfsError>> + Sized {
    /// The outcome, or an error if none comes.
    async fn answer(self) -> io::Result<T> {
        match tokio::time::timeout(PATIENCE, self).await {
            Ok(outcome) => outcome.map_err(plain),
            Err(_) => Err(unreachable(
                "HDFS",
                format_args!("no answer in {PATIENCE:?}"),
            )),
        }
    }
}

impl<T, F: Future<Output = Result<T, HdfsError>>> Answer<T> for F {}

/// Half of what the client gives a DataNode to answer.
const SILENCE: Duration = Duration::from_secs(30);

/// The client says the same of a lost block as of DataNodes behind a firewall. Only the time that
/// it `waited` tells whether other files are worth trying.
pub fn of_reading(error: HdfsError, waited: Duration) -> io::Error {
    match error {
        HdfsError::DataTransferError(text) if text.starts_with("All DataNodes failed") => {
            match waited < SILENCE {
                true => io::Error::other("no DataNode gave a sound copy of one of its blocks"),
                false => unreachable("HDFS", "no DataNode answers"),
            }
        }
        other => plain(other),
    }
}

pub fn plain(error: HdfsError) -> io::Error {
    let line = |text: &str| text.lines().next().unwrap_or_default().trim().to_owned();
    let (kind, message) = match error {
        HdfsError::IOError(error) => return unreachable("HDFS", error),
        HdfsError::LookupError(error) => return unreachable("HDFS", error),
        HdfsError::FileNotFound(_) => return io::Error::from_raw_os_error(libc::ENOENT),
        HdfsError::AlreadyExists(text) => (ErrorKind::AlreadyExists, line(&text)),
        HdfsError::PermissionDenied(text) if text.contains("(is not a directory)") => {
            return io::Error::from_raw_os_error(libc::ENOTDIR);
        }
        HdfsError::PermissionDenied(text) => (ErrorKind::PermissionDenied, line(&text)),
        HdfsError::RPCError(class, text) | HdfsError::FatalRPCError(class, text) => {
            let kind = match class.rsplit('.').next() {
                Some("ParentNotDirectoryException") => ErrorKind::NotADirectory,
                Some("PathIsNotEmptyDirectoryException") => ErrorKind::DirectoryNotEmpty,
                Some("DSQuotaExceededException") => ErrorKind::QuotaExceeded,
                _ => ErrorKind::Other,
            };
            (kind, line(&text))
        }
        other => (
            ErrorKind::Other,
            format!("HDFS: {}", line(&other.to_string())),
        ),
    };
    io::Error::new(kind, message)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn silent_datanodes_stop_the_job_and_a_lost_block_only_its_file() {
        let kind = |seconds| {
            let error = HdfsError::DataTransferError("All DataNodes failed: []".into());
            of_reading(error, Duration::from_secs(seconds)).kind()
        };
        assert_eq!(
            [kind(1), kind(60)],
            [ErrorKind::Other, ErrorKind::NotConnected]
        );
    }
}
