//! Credentials on their way to tasks.
//!
//! A job's properties are on the cluster's web pages and in its history, and shipped files stay in
//! the nodes' caches. So these go among Hadoop's own credentials for the job, which only its
//! containers get, in a file that goes with them.

use std::collections::HashMap;
use std::ffi::OsString;
use std::io::{self, Read};
use std::path::PathBuf;

use pipemill_engine::Result;
use serde::{Deserialize, Serialize};

use super::{doing, from_json, to_json};

/// What the secrets are called among the job's credentials.
const ALIAS: &str = "pipemill";

/// The variables for S3 that mean the same on another machine.
const S3_VARIABLES: [&str; 9] = [
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "AWS_REGION",
    "AWS_DEFAULT_REGION",
    "AWS_ENDPOINT",
    "AWS_ENDPOINT_URL",
    "AWS_ENDPOINT_URL_S3",
    "AWS_ALLOW_HTTP",
];

#[derive(Default, Serialize, Deserialize)]
pub struct Secrets {
    pub properties: Vec<(String, Vec<u8>)>,
    /// For pipemill itself in a task.
    pub variables: Vec<(String, OsString)>,
    /// For a streaming job's programs, each as `NAME=VALUE`.
    pub program_variables: Vec<Vec<u8>>,
}

impl Secrets {
    pub fn add_s3_login(&mut self) {
        let given = |name: &str| Some((name.to_owned(), std::env::var_os(name)?));
        (self.variables).extend(S3_VARIABLES.into_iter().filter_map(given));
    }

    /// The file for `mapreduce.job.credentials.json`.
    pub fn to_json(&self) -> String {
        serde_json::json!({ ALIAS: to_json(self) }).to_string()
    }

    /// Those of this task. Hadoop's local runner has no containers, and is where that file is.
    pub fn of_task(is_local: bool) -> Result<Self> {
        let variable = match is_local {
            true => "mapreduce_job_credentials_json",
            false => "HADOOP_TOKEN_FILE_LOCATION",
        };
        let path = PathBuf::from(std::env::var_os(variable).unwrap_or(variable.into()));
        let secret = std::fs::read(&path).and_then(|file| match is_local {
            true => Ok(from_json::<HashMap<String, String>>(&file)?
                .remove(ALIAS)
                .map(Vec::from)),
            false => find_secret(&file),
        });
        let secret = secret.and_then(|it| it.ok_or_else(|| io::Error::other("ours are missing")));
        from_json(&secret.map_err(doing("read the credentials in", &path))?)
    }
}

/// Reads the file that Hadoop's `Credentials.writeTokenStorageToStream` writes: tokens of five
/// fields, and then secrets of two.
fn find_secret(file: &[u8]) -> io::Result<Option<Vec<u8>>> {
    let rest = &mut file
        .strip_prefix(b"HDTS\0")
        .ok_or_else(|| io::Error::other("the format is unknown"))?;
    for _ in 0..5 * count(rest)? {
        field(rest)?;
    }
    for _ in 0..count(rest)? {
        let (alias, secret) = (field(rest)?, field(rest)?);
        if alias == ALIAS.as_bytes() {
            return Ok(Some(secret.to_vec()));
        }
    }
    Ok(None)
}

/// One of Hadoop's variable-length integers that is not negative.
fn count(rest: &mut &[u8]) -> io::Result<usize> {
    let mut bytes = [0; 4];
    rest.read_exact(&mut bytes[3..])?;
    match bytes[3] {
        0..0x80 => {}
        first @ 0x8C..0x90 => rest.read_exact(&mut bytes[usize::from(first - 0x8C)..])?,
        _ => return Err(io::Error::other("a length is out of range")),
    }
    Ok(u32::from_be_bytes(bytes) as usize)
}

fn field<'a>(rest: &mut &'a [u8]) -> io::Result<&'a [u8]> {
    let length = count(rest)?;
    (rest.split_off(..length)).ok_or_else(|| io::ErrorKind::UnexpectedEof.into())
}
