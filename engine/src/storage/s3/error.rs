//! S3's errors in a line. The server's own answer is never passed on whole: a refusal of a login
//! repeats the key and the session token.

use std::io::{self, ErrorKind};

use object_store::Error;
use object_store::client::{HttpError, HttpErrorKind};

use crate::storage::download::changed;
use crate::storage::unreachable;

pub fn plain(error: Error) -> io::Error {
    let causes = || std::iter::successors(Some(&error as &dyn std::error::Error), |it| it.source());
    if let Error::AlreadyExists { .. } = error {
        return ErrorKind::AlreadyExists.into();
    }
    let text = error.to_string();
    // What a proxy says for a store that has gone. The retries are spent.
    if let Some(status @ 502..=504) = status_of(&error) {
        return unreachable("S3", format_args!("it answers with status {status}"));
    }
    if let Some(code) = element(&text, "Code") {
        return refusal(code, element(&text, "Message").unwrap_or_default());
    }
    // The last place that is asked for credentials is the instance's metadata service.
    if text.contains("/latest/api/token") || text.contains("/latest/meta-data/") {
        return unreachable("S3", NO_LOGIN);
    }
    let deepest = causes().last().map_or(text.clone(), ToString::to_string);
    if let Some(http) = causes().find_map(|it| it.downcast_ref::<HttpError>()) {
        return match http.kind() {
            HttpErrorKind::InvalidRequest => io::Error::other(BAD_SETTING),
            HttpErrorKind::Timeout => unreachable("S3", "no answer in time"),
            _ => unreachable("S3", deepest),
        };
    }
    match error {
        Error::NotFound { .. } => refusal("NoSuchKey", ""),
        Error::Precondition { .. } => changed(),
        Error::PermissionDenied { .. } | Error::Unauthenticated { .. } => {
            refusal("AccessDenied", "access denied")
        }
        _ if deepest.contains("redirect") => refusal("PermanentRedirect", ""),
        _ => io::Error::other(format!(
            "S3: {}",
            deepest.split(['<', '\n']).next().unwrap_or_default()
        )),
    }
}

/// The status that the server answered with, which the library gives only in words.
pub fn status_of(error: &Error) -> Option<u16> {
    let text = error.to_string();
    let (_, rest) = text.split_once("non-2xx status code: ")?;
    rest.get(..3)?.parse().ok()
}

const BAD_SETTING: &str = "S3's endpoint is not an http:// or https:// URL, or the region or the \
                           login holds a stray character";

const NO_LOGIN: &str = "there are no credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, \
                        or AWS_SKIP_SIGNATURE=true for a public bucket";

fn refusal(code: &str, message: &str) -> io::Error {
    let (kind, cause) = match code {
        "NoSuchKey" => return io::Error::from_raw_os_error(libc::ENOENT),
        "PreconditionFailed" => return changed(),
        "NoSuchBucket" => (ErrorKind::Other, "the bucket does not exist".into()),
        "PermanentRedirect" | "AuthorizationHeaderMalformed" => (
            ErrorKind::Other,
            "the bucket is in another region; set AWS_REGION".into(),
        ),
        "InvalidAccessKeyId" | "SignatureDoesNotMatch" | "InvalidToken" | "ExpiredToken" => (
            ErrorKind::PermissionDenied,
            format!("S3 refused the login ({code})"),
        ),
        "AccessDenied" => (
            ErrorKind::PermissionDenied,
            format!("S3 refused: {message}"),
        ),
        _ => (ErrorKind::Other, format!("S3 refused: {message} ({code})")),
    };
    io::Error::new(kind, cause)
}

fn element<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    let (_, rest) = text.split_once(&format!("<{name}>"))?;
    Some(rest.split_once('<')?.0)
}
