//! `run --on hadoop`: what is shipped, and the same job in a task.
//!
//! A task's programs start in a copy of the shipped files, laid out under a folder of the same path
//! as the user's working folder. So every relative name means what it meant there, `../lib` too.

use std::ffi::{OsStr, OsString};
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use clap::{ArgMatches, Args, Command, FromArgMatches};
use pipemill_engine::hadoop::download_tree;
use pipemill_engine::storage::{self, Entry, Links};
use pipemill_engine::{Control, Error, Job, Result, Shell};
use serde::{Deserialize, Serialize};

use super::RunOptions;
use super::again::{PROGRAMS, given};
use crate::cluster::task::Task;
use crate::cluster::{Bundle, ClusterOptions, Settings, Submission, Work, refuse};
use crate::console::{Console, Verbosity};

/// Where in the bundle the root of that layout is.
const ROOT: &str = "files";

/// What is in these is expected on every machine.
const SYSTEM_FOLDERS: [&str; 6] = ["/bin", "/etc", "/lib", "/opt", "/sbin", "/usr"];

#[derive(Serialize, Deserialize)]
pub struct Described {
    /// The options, with no inputs.
    words: Vec<OsString>,
    /// The user's working folder, less its first slash.
    folder: OsString,
    /// What tasks fetch into it.
    fetched: Vec<OsString>,
}

pub fn settings(options: &RunOptions) -> Result<Option<Settings>> {
    let settings = options.cluster.settings()?;
    if settings.is_some() {
        refuse(options.recovery.local_only())?;
        refuse([("--report", options.shared.report.is_some())])?;
    } else if options.dry_run || !options.file.is_empty() {
        return Err(Error::Invalid(
            "--file and --dry-run need --on hadoop".into(),
        ));
    }
    Ok(settings)
}

pub fn submission(
    settings: Settings,
    options: &RunOptions,
    matches: &ArgMatches,
    console: Console,
) -> Result<Submission<'static>> {
    let here = std::env::current_dir()?;
    let in_bundle = |path: &Path| Path::new(ROOT).join(from_root(&here.join(path)));
    let (mut bundle, mut words, mut fetched) = (Bundle::default(), Vec::new(), Vec::new());
    for path in &options.file {
        let is_relative = path.is_relative() && !storage::is_remote(path);
        let name = path.file_name().filter(|_| !is_relative).map(Path::new);
        let source = bundle.add(in_bundle(name.unwrap_or(path)), path)?;
        fetched.extend(storage::is_remote(path).then(|| source.into()));
    }
    for (name, values) in given(matches) {
        let commands = values.iter().filter(|_| PROGRAMS.contains(&&*name));
        for path in commands.flat_map(|it| Shell::new(it).named_files().filter(|it| it.is_file())) {
            let is_shipped = |file: &PathBuf| file.canonicalize().ok() == path.canonicalize().ok();
            if path.is_relative() {
                bundle.add(in_bundle(&path), &path)?;
            } else if !SYSTEM_FOLDERS.iter().any(|it| path.starts_with(it))
                && !options.file.iter().any(is_shipped)
            {
                console.note(format_args!(
                    "note: {} is not shipped, so every node needs its own",
                    path.display()
                ));
            }
        }
        if !ClusterOptions::NAMES.contains(&&*name) {
            let option = OsString::from(format!("--{name}"));
            let joined = |value: &OsString| [&*option, value].join(OsStr::new("="));
            words.extend(values.iter().map(joined));
            words.extend(values.is_empty().then_some(option));
        }
    }
    let work = Work::Run(Described {
        words,
        folder: from_root(&here).into(),
        fetched,
    });
    Ok(Submission::new(settings, work, bundle, console))
}

/// An absolute path as a relative one with no `..`.
fn from_root(path: &Path) -> PathBuf {
    let mut relative = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => drop(relative.pop()),
            Component::Normal(name) => relative.push(name),
            _ => {}
        }
    }
    relative
}

impl Described {
    /// Moves this process to where its programs are to start, and builds the job.
    pub fn job(&self, task: &Task<'_>) -> Result<Job> {
        let (root, folder) = (task.bundle.join(ROOT), task.scratch.join(&self.folder));
        fs::create_dir_all(&folder)?;
        if root.exists() {
            copy(&root, task.scratch, task.control)?;
        }
        for source in self.fetched.iter().map(Path::new) {
            let name = source.file_name().unwrap_or_default();
            copy(source, &folder.join(name), task.control)?;
        }
        std::env::set_current_dir(folder)?;

        let command = RunOptions::augment_args(Command::new("run").no_binary_name(true));
        let options = (command.try_get_matches_from(&self.words))
            .and_then(|matches| RunOptions::from_arg_matches(&matches))
            .map_err(|error| Error::Invalid(error.to_string()))?;
        options.job(Vec::new(), Console::new(Verbosity::Quiet))
    }
}

/// Copies a file or a folder. As in Hadoop, every shipped file can be run.
fn copy(source: &Path, target: &Path, control: &Control) -> Result<()> {
    download_tree(storage::existing(source)?, target, control)?;
    let files = match target.is_dir() {
        true => storage::files_under(target, Links::Listed, |_| true),
        false => vec![storage::existing(target)],
    };
    let allow = |file: Result<Entry>| {
        Ok(fs::set_permissions(
            file?.path,
            Permissions::from_mode(0o700),
        )?)
    };
    files.into_iter().try_for_each(allow)
}
