//! The user's own `hadoop` command.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use pipemill_engine::{Error, Result};
use rustix::fs::{Access, access};

use super::doing;

const JAR_VARIABLE: &str = "HADOOP_STREAMING_JAR";

pub struct Client {
    pub program: PathBuf,
    pub streaming_jar: PathBuf,
}

impl Client {
    pub fn find() -> Result<Self> {
        let home = std::env::var_os("HADOOP_HOME").map(|home| Path::new(&home).join("bin"));
        let search_path = std::env::var_os("PATH").unwrap_or_default();
        let folders = home.into_iter().chain(std::env::split_paths(&search_path));
        let mut programs = folders.flat_map(|it| std::path::absolute(it.join("hadoop")));
        let program = programs.find(|it| is_hadoop(it)).ok_or_else(|| {
            Error::Invalid(
                "a job for a cluster needs Hadoop's own `hadoop` command; \
                 set HADOOP_HOME, or put it on PATH"
                    .into(),
            )
        })?;
        let mut client = Self {
            program,
            streaming_jar: PathBuf::new(),
        };
        let jar = match std::env::var_os(JAR_VARIABLE) {
            Some(jar) => jar.into(),
            None => client.find_jar()?,
        };
        client.streaming_jar = jar.canonicalize().map_err(doing("use", &jar))?;
        Ok(client)
    }

    /// Distributions have the jar on the class path, and Apache's releases in a folder beside that.
    fn find_jar(&self) -> Result<PathBuf> {
        let printed = self.command().arg("classpath").output();
        let printed = printed.map_err(doing("run", &self.program))?;
        let entries = std::env::split_paths(OsStr::from_bytes(printed.stdout.trim_ascii()));
        let folders = entries.filter(|it| it.ends_with("*")).flat_map(|mut it| {
            it.pop();
            [it.join("../tools/lib"), it]
        });
        let files = folders.flat_map(|it| it.read_dir()).flatten().flatten();
        let is_streaming = |name: &str| {
            name.starts_with("hadoop-streaming")
                && name.ends_with(".jar")
                && !name.ends_with("sources.jar")
                && !name.ends_with("tests.jar")
        };
        let mut jars = files.filter(|it| is_streaming(&it.file_name().to_string_lossy()));
        jars.next().map(|jar| jar.path()).ok_or_else(|| {
            let said = String::from_utf8_lossy(&printed.stderr);
            let problem = format!(
                "`{} classpath` leads to no hadoop-streaming jar; name it in {JAR_VARIABLE}\n{said}",
                self.program.display()
            );
            Error::Invalid(problem.trim_end().into())
        })
    }

    /// It is in a process group of its own: Ctrl-C is ours to pass on.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.stdin(Stdio::null()).process_group(0);
        // The log is where the job's id is found.
        command.env("HADOOP_ROOT_LOGGER", "INFO,console");
        // It may be run in another folder.
        for name in ["HADOOP_HOME", "HADOOP_CONF_DIR"] {
            if let Some(Ok(folder)) = std::env::var_os(name).map(std::path::absolute) {
                command.env(name, folder);
            }
        }
        command
    }
}

/// Whether `program` can be run, and is not pipemill under Hadoop's name.
fn is_hadoop(program: &Path) -> bool {
    // A hard link or a copy has our size, which Hadoop's script is far from.
    let size = |path: &Path| path.metadata().ok().map(|it| it.len());
    let is_copy = || size(program) == size("/proc/self/exe".as_ref());
    program.is_file()
        && access(program, Access::EXEC_OK).is_ok()
        && program
            .canonicalize()
            .is_ok_and(|it| !it.ends_with("pipemill"))
        && !is_copy()
}
