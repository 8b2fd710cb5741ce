//! What Amazon's S3 does and SeaweedFS does not, and stores that fail, from a server of our own.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::OnceLock;
use std::thread;

use crate::support::{Ran, Sandbox, log_lines};

/// A status and a body, for a request's head in lower case.
type Answer = fn(&str) -> (u16, String);

fn serve(stream: &TcpStream, answer: Answer) -> std::io::Result<()> {
    let (mut reader, mut head) = (BufReader::new(stream), String::new());
    while reader.read_line(&mut head)? > 2 {}
    let head = head.to_lowercase();
    let length = head
        .lines()
        .find_map(|it| it.strip_prefix("content-length: "));
    reader.read_exact(&mut vec![0; length.map_or(0, |it| it.parse().unwrap())])?;
    let (status, body) = answer(&head);
    let length = body.len();
    write!(
        &*stream,
        "HTTP/1.1 {status} -\r\nconnection: close\r\netag: \"1\"\r\n\
         last-modified: Thu, 01 Jan 2026 00:00:00 GMT\r\ncontent-length: {length}\r\n\
         content-range: bytes 0-{}/{length}\r\n\r\n{}",
        length.saturating_sub(1),
        if head.starts_with("head") { "" } else { &body }
    )
}

fn against(answer: Answer, sandbox: &Sandbox, script: &str) -> Ran {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            thread::spawn(move || serve(&stream, answer));
        }
    });
    sandbox.bash(&format!(
        "export AWS_ENDPOINT_URL_S3=http://{address}; {script}"
    ))
}

/// A page of five-byte objects and of prefixes.
fn listing(keys: &[&str], prefixes: &[&str]) -> (u16, String) {
    let keys = keys.iter().map(|key| {
        format!(
            "<Contents><Key>{key}</Key><Size>5</Size>\
             <LastModified>2026-01-01T00:00:00Z</LastModified></Contents>"
        )
    });
    let prefixes = prefixes
        .iter()
        .map(|it| format!("<CommonPrefixes><Prefix>{it}</Prefix></CommonPrefixes>"));
    let page: String = keys.chain(prefixes).collect();
    (200, format!("<ListBucketResult>{page}</ListBucketResult>"))
}

#[test]
#[ignore = "needs the cluster"]
fn a_file_and_a_folder_of_one_name_are_both_read() {
    let answer: Answer = |head| match head.split(' ').nth(1).unwrap() {
        "/b/logs/a" => (206, "file\n".into()),
        "/b/logs/a/x" => (206, "deep\n".into()),
        url if !url.contains('?') => (404, String::new()),
        url if url.contains("%2a") || url.contains('*') => listing(&[], &[]),
        url if url.contains("logs%2fa%2f") => listing(&["logs/a/x"], &[]),
        url if url.contains("logs%2f") => listing(&["logs/a"], &["logs/a/"]),
        _ => listing(&[], &["/", "logs/"]),
    };
    let sandbox = Sandbox::new();
    for (name, content) in [
        ("logs", "file\ndeep\n"),
        ("logs/*", "file\ndeep\n"),
        ("logs/a", "file\n"),
        ("logs/a/", "deep\n"),
        ("logs/a/*", "deep\n"),
    ] {
        against(
            answer,
            &sandbox,
            &format!("pipemill run -q 's3://b/{name}'"),
        )
        .prints(content);
    }
    against(answer, &sandbox, "pipemill run s3://b")
        .exits(1)
        .says("starts with a slash");
}

#[test]
#[ignore = "needs the cluster"]
fn an_object_that_appears_at_the_last_moment_is_not_replaced() {
    let answer: Answer = |head| match head.split(' ').next().unwrap() {
        "head" => (404, String::new()),
        "get" => listing(&[], &[]),
        "post" if head.contains("if-none-match: *") => (412, String::new()),
        _ => (200, "<R><UploadId>1</UploadId><ETag>1</ETag></R>".into()),
    };
    let sandbox = Sandbox::new();
    sandbox.write("log", log_lines(1, 9_000_000));
    against(answer, &sandbox, "pipemill run -o s3://b/log log")
        .exits(1)
        .says("already exists");
    against(answer, &sandbox, "pipemill run -fo s3://b/log log").succeeds();
}

#[test]
#[ignore = "needs the cluster"]
fn an_archive_stays_when_a_longer_object_takes_the_place_of_its_source() {
    static ARCHIVE: OnceLock<PathBuf> = OnceLock::new();
    let answer: Answer = |_| match ARCHIVE.get().unwrap().exists() {
        false => (206, "old\n".into()),
        true => (206, "something else\n".into()),
    };
    let sandbox = Sandbox::new();
    ARCHIVE.set(sandbox.path("a.bz2")).unwrap();
    let script = "pipemill compress --rm --output-dir . s3://b/a || true; pipemill cat a.bz2";
    against(answer, &sandbox, script)
        .prints("old\n")
        .says("changed");
}

#[test]
#[ignore = "needs the cluster"]
fn a_session_token_goes_only_with_its_own_key() {
    let answer: Answer = |head| {
        let code = if head.contains("hush") {
            "Mixed"
        } else {
            "Whole"
        };
        (403, format!("<Error><Code>{code}</Code></Error>"))
    };
    let script = "AWS_SESSION_TOKEN=hush pipemill streaming -D fs.s3a.access.key=a \
                  -D fs.s3a.secret.key=b -input s3a://b/in -output s3a://b/out";
    against(answer, &Sandbox::new(), script).says("Whole");
}

#[test]
#[ignore = "needs the cluster"]
fn files_do_not_each_wait_for_a_store_that_has_gone_from_behind_its_proxy() {
    let answer: Answer = |head| match head.starts_with("get") {
        true => listing(&[], &[]),
        false => (503, "<html>no server</html>".into()),
    };
    let script = "touch {1..20}; pipemill compress -j1 --rm --output-dir s3://b *";
    let sandbox = Sandbox::new();
    against(answer, &sandbox, script)
        .exits(1)
        .says("files not tried");
    assert_eq!(sandbox.names(".").len(), 20);
}

/// A job that cannot clean up is killed after half a minute, with its hidden file still there.
#[test]
#[ignore = "needs the cluster"]
fn ctrl_c_ends_the_wait_for_a_silent_store() {
    for store in ["s3://b", "hdfs://SERVER"] {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = listener.local_addr().unwrap().to_string();
        let sandbox = Sandbox::new();
        let bad = format!("{}/bad", store.replace("SERVER", &server));
        let mut job = sandbox.command("pipemill");
        let job = job
            .env("AWS_ENDPOINT_URL_S3", format!("http://{server}"))
            .args(["run", "-m", "rev", "--skip-bad", &bad, "-o", "out"])
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let _unanswered = listener.accept().unwrap();
        sandbox.bash(&format!("kill -TERM {}", job.id())).succeeds();
        let ended = job.wait_with_output().unwrap();
        assert_eq!(ended.status.signal(), Some(libc::SIGTERM));
        assert_eq!(sandbox.names("."), [""; 0]);
    }
}
