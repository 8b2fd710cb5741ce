//! A scratch folder to run the program and shell scripts in, and data to run them on.

use std::ffi::OsStr;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::Duration;

use tempfile::TempDir;

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_pipemill");

const NOWHERE: &str = "http://127.0.0.1:1";

pub struct Sandbox(TempDir);

impl Sandbox {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) -> &Self {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    pub fn read(&self, name: impl AsRef<Path>) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// The names in a folder, hidden ones too, in order.
    pub fn names(&self, folder: &str) -> Vec<String> {
        let entries = self.path(folder).read_dir().unwrap();
        let mut names: Vec<_> = entries
            .map(|it| it.unwrap().file_name().display().to_string())
            .collect();
        names.sort();
        names
    }

    /// `program`, set to run here with `pipemill` on its PATH.
    pub fn command(&self, program: &str) -> Command {
        let bin = Path::new(PROGRAM).parent().unwrap().display();
        let mut command = Command::new(program);
        command
            .current_dir(&self.0)
            .stdin(Stdio::null())
            .env("LC_ALL", "C");
        // Whatever a test names, no request leaves this machine or meets its owner's cluster.
        command.env("AWS_METADATA_ENDPOINT", NOWHERE);
        if std::env::var_os("CLUSTER_DIR").is_none() {
            command
                .env("AWS_ENDPOINT_URL_S3", NOWHERE)
                .env_remove("HADOOP_CONF_DIR")
                .env_remove("HADOOP_HOME");
        }
        command.env("PATH", format!("{bin}:{}", std::env::var("PATH").unwrap()));
        command
    }

    /// The number and command line of each process that works in this folder or below it.
    pub fn processes(&self) -> Vec<(i32, String)> {
        let root = self.0.path().canonicalize().unwrap();
        let describe = |entry: fs::DirEntry| {
            let number = entry.file_name().to_str()?.parse().ok()?;
            let folder = entry.path().join("cwd").read_link().ok()?;
            folder.starts_with(&root).then_some(())?;
            let words = fs::read(entry.path().join("cmdline")).ok()?;
            Some((number, String::from_utf8_lossy(&words).replace('\0', " ")))
        };
        let entries = fs::read_dir("/proc").unwrap();
        entries.flatten().filter_map(describe).collect()
    }

    /// Asserts that whatever was started here ends soon.
    #[track_caller]
    pub fn falls_idle(&self) {
        let is_idle = soon(|| self.processes().is_empty());
        assert!(is_idle, "still running: {:?}", self.processes());
    }

    pub fn pipemill(&self, arguments: &[impl AsRef<OsStr>]) -> Ran {
        Ran(self.command(PROGRAM).args(arguments).output().unwrap())
    }

    /// Runs `script` in bash, with `-e` and `pipefail`. Tests started in the background inherit an
    /// ignored SIGINT, which is undone.
    pub fn bash(&self, script: &str) -> Ran {
        Ran(self
            .command("env")
            .args([
                "--default-signal=INT",
                "bash",
                "-eo",
                "pipefail",
                "-c",
                script,
            ])
            .output()
            .unwrap())
    }
}

pub struct Ran(pub Output);

impl Ran {
    pub fn stderr(&self) -> String {
        String::from_utf8_lossy(&self.0.stderr).into_owned()
    }

    /// Asserts success, and gives standard output.
    #[track_caller]
    pub fn succeeds(&self) -> &[u8] {
        assert!(
            self.0.status.success(),
            "{}: {}",
            self.0.status,
            self.stderr()
        );
        &self.0.stdout
    }

    /// Asserts success with exactly this on standard output.
    #[track_caller]
    pub fn prints(&self, expected: impl AsRef<[u8]>) -> &Self {
        assert_same(self.succeeds(), expected.as_ref());
        self
    }

    /// Asserts this exit status.
    #[track_caller]
    pub fn exits(&self, status: i32) -> &Self {
        assert_eq!(self.0.status.code(), Some(status), "{}", self.stderr());
        self
    }

    /// Asserts that standard error holds `text`.
    #[track_caller]
    pub fn says(&self, text: &str) -> &Self {
        assert!(
            self.stderr().contains(text),
            "no {text:?} in: {}",
            self.stderr()
        );
        self
    }
}

/// Whether `condition` comes true, with time to spare for a busy machine.
pub fn soon(mut condition: impl FnMut() -> bool) -> bool {
    let mut pauses = (0..280).map(|round| Duration::from_micros(500 * round));
    pauses.any(|pause| {
        std::thread::sleep(pause);
        condition()
    })
}

/// Compares without printing megabytes.
#[track_caller]
pub fn assert_same(found: &[u8], expected: &[u8]) {
    let at = found
        .iter()
        .zip(expected)
        .take_while(|(a, b)| a == b)
        .count();
    let around = |bytes: &[u8]| {
        bytes[at.saturating_sub(40)..bytes.len().min(at + 40)]
            .escape_ascii()
            .to_string()
    };
    assert!(
        found == expected,
        "{} bytes for {}, first differing at {at}:\n   found {}\nexpected {}",
        found.len(),
        expected.len(),
        around(found),
        around(expected)
    );
}

/// At least `length` bytes of log lines, some with TABs, always the same for one seed.
pub fn log_lines(seed: u64, length: usize) -> Vec<u8> {
    let (mut text, mut state) = (Vec::new(), seed);
    while text.len() < length {
        state = state
            .wrapping_mul(6364136223846793005)
            .wrapping_add(1442695040888963407);
        let level = ["INFO", "INFO", "WARN", "ERROR"][(state >> 62) as usize];
        let gap = [' ', '\t'][(state >> 61) as usize & 1];
        let (user, millis) = ((state >> 40) % 300, (state >> 20) % 5000);
        text.extend(
            format!(
                "{level}{gap}user{user}{gap}took {millis} ms at {}\n",
                text.len()
            )
            .bytes(),
        );
    }
    text
}

/// Decodes every stream with the reference implementation.
pub fn bunzip2(archive: &[u8]) -> Vec<u8> {
    let mut content = Vec::new();
    bzip2::read::MultiBzDecoder::new(archive)
        .read_to_end(&mut content)
        .unwrap();
    content
}

/// Files as users really have them, by name.
pub fn odd_files() -> Vec<(&'static str, Vec<u8>)> {
    let noise = (0..300_000_u64)
        .map(|it| (it.wrapping_mul(it + 7).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 56) as u8);
    vec![
        ("binary", noise.collect()),
        ("bom-crlf", b"\xEF\xBB\xBFa\tb\r\n\r\nc\r\n".to_vec()),
        ("empty", Vec::new()),
        ("gbk-nul", b"\xD6\xD0\xCE\xC4\t\0\n\n\r".to_vec()),
        ("like-bzip2", b"BZh9 is how this line starts\n".to_vec()),
        ("log", log_lines(1, 1_200_000)),
        ("no-newline", vec![b'x'; 1_500_000]),
    ]
}
