//! What lets a job go on after it was killed: a folder beside its output.
//!
//! | Name | Holds |
//! |---|---|
//! | `job` | The format's version, how inputs are cut, and what the job is ([`description`]) |
//! | `journal` | What has been finished, with checksums ([`journal`]) |
//! | `out` | The output so far, which is renamed into place in the end ([`part`]) |
//! | `chunk-*`, `runs-*` | Finished work that is not in the output yet ([`shelf`]) |
//!
//! Hardly anything is synced. Instead nothing is trusted until it has matched its checksum, so
//! what a power cut did not let reach the disk is simply done again.
//!
//! Work is known by its place, so a change to how inputs are cut or runs are laid out is a new
//! version of the format.

mod description;
mod journal;
mod part;
mod shelf;

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::fs::{self, DirBuilder};
use std::io::ErrorKind;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use description::Description;
use journal::{Journal, Record, Sum, Written};
pub(crate) use part::{KeptPart, Progress};
pub(crate) use shelf::{Shelf, Shelved};

use crate::context::lock;
use crate::error::{Doing, Error, Result};
use crate::gather::Position;
use crate::job::Job;
use crate::output::claim::{RESUME_SUFFIX, beside, folder_of, sync_tree};
use crate::resources::CutRule;
use crate::storage::is_remote;

/// A shorter job can take less time to run again than its output takes to reach the disk.
const WORTH_SYNCING: Duration = Duration::from_secs(10);

/// What a job that can be resumed is made of, besides its inputs. Steps are opaque to the engine,
/// so whoever builds the job says here what decides its output.
#[derive(Clone, Debug, Default)]
pub struct Resume {
    /// Settings, by name, that must stay as they are.
    pub settings: Vec<(String, OsString)>,
    /// Commands, by name.
    pub programs: Vec<(String, OsString)>,
    /// Files that the programs may depend on. Those that exist at the first start are watched.
    pub files: Vec<PathBuf>,
    /// Whether what is finished is kept even though programs or their files have changed.
    pub accepts_changed_programs: bool,
}

/// The notes about one task, oldest first.
type Notes = Vec<Vec<u8>>;

/// What a note is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Topic {
    BadLines = 0,
    MapTask = 1,
    ReduceTask = 2,
    GoodLine = 3,
}

/// The open, locked folder of one job.
pub(crate) struct State {
    dir: PathBuf,
    journal: Journal,
    opened: Instant,
    pub cut_rule: CutRule,
    /// Whether an earlier run finished anything.
    pub is_resumed: bool,
    /// Whether one had only the renaming left.
    pub is_finished: bool,
    /// What earlier runs recorded.
    written: HashMap<usize, Vec<Written>>,
    shelved: HashMap<(u8, Position), Sum>,
    notes: Mutex<HashMap<(u8, Position), Notes>>,
}

impl State {
    /// Opens or starts the state of `job`, whose output is `target`. A new one takes `cut_rule`.
    pub fn open(job: &Job, resume: &Resume, target: &Path, cut_rule: CutRule) -> Result<Self> {
        let mut named: PathBuf = target.components().collect();
        // The state of a remote output is local, for its files are cut back and written on.
        if is_remote(target) {
            let name = named
                .to_string_lossy()
                .replace('%', "%25")
                .replace('/', "%2F");
            named = job.resources.tmp_dir().join(name);
        }
        let dir = beside(&named.canonicalize().unwrap_or(named), RESUME_SUFFIX);
        fs::create_dir_all(folder_of(&dir)).doing("create", folder_of(&dir))?;
        match DirBuilder::new().mode(0o700).create(&dir) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => check_ours(&dir)?,
            created => created.doing("create", &dir)?,
        }
        let journal = Journal::open(&dir.join("journal"))?.ok_or_else(|| Error::busy(target))?;
        let earlier = Description::read(&dir)?;
        let records = journal.recover(earlier.is_some())?;
        let earlier = earlier.filter(|_| !records.is_empty());
        let description = match &earlier {
            Some(earlier) => earlier.continued_by(job, resume).map_err(|change| {
                let (target, dir) = (target.display(), dir.display());
                Error::Invalid(format!(
                    "cannot resume {target}: {change}; to start afresh, remove {dir}"
                ))
            })?,
            None => Description::new(job, resume, cut_rule),
        };
        let mut state = Self {
            dir,
            journal,
            opened: Instant::now(),
            cut_rule: description.cut_rule,
            is_resumed: earlier.is_some(),
            is_finished: false,
            written: HashMap::new(),
            shelved: HashMap::new(),
            notes: Mutex::default(),
        };
        if !state.is_resumed {
            state.clear()?;
        }
        description.write(&state.dir)?;
        records.into_iter().for_each(|record| state.take_in(record));
        Ok(state)
    }

    fn take_in(&mut self, record: Record) {
        match record {
            Record::Shelved {
                shelf,
                position,
                sum,
            } => drop(self.shelved.insert((shelf, position), sum)),
            Record::Written(written) => self.written.entry(written.part).or_default().push(written),
            Record::Note {
                topic,
                position,
                is_first,
                text,
            } => {
                let mut notes = lock(&self.notes);
                let notes = notes.entry((topic, position)).or_default();
                notes.retain(|_| !is_first);
                notes.push(text);
            }
            Record::Finished => self.is_finished = true,
        }
    }

    /// Removes whatever the journal does not account for, which is all but itself.
    fn clear(&self) -> Result<()> {
        for entry in self.dir.read_dir().doing("read", &self.dir)? {
            let path = entry.doing("read", &self.dir)?.path();
            if path.is_dir() {
                fs::remove_dir_all(&path).doing("remove", &path)?;
            } else if !path.ends_with("journal") {
                fs::remove_file(&path).doing("remove", &path)?;
            }
        }
        Ok(())
    }

    /// Where the output is until it is whole.
    pub fn output_path(&self) -> PathBuf {
        self.dir.join("out")
    }

    /// Whether an earlier run was killed after it had given the output its name.
    pub fn is_published(&self) -> bool {
        self.is_finished && !self.output_path().exists()
    }

    /// Records `text` about the task at `position`: after its other notes, or if it `is_first` in
    /// their place. It must be recorded before the task's output is.
    pub fn note(
        &self,
        topic: Topic,
        position: Position,
        is_first: bool,
        text: Vec<u8>,
    ) -> Result<()> {
        let topic = topic as u8;
        self.journal.append(&Record::Note {
            topic,
            position,
            is_first,
            text,
        })
    }

    /// What earlier runs noted about the task at `position`.
    pub fn take_notes(&self, topic: Topic, position: Position) -> Notes {
        lock(&self.notes)
            .remove(&(topic as u8, position))
            .unwrap_or_default()
    }

    /// What earlier runs noted about any task.
    pub fn take_all_notes(&self, topic: Topic) -> BTreeMap<Position, Notes> {
        let mut notes = lock(&self.notes);
        let taken = notes.extract_if(|key, _| key.0 == topic as u8);
        taken.map(|(key, notes)| (key.1, notes)).collect()
    }

    /// Whether nothing has been finished, so that there is nothing to keep.
    pub fn is_empty(&self) -> bool {
        self.journal.is_empty()
    }

    /// Records that only the renaming is left.
    pub fn note_finished(&self) -> Result<()> {
        // The checksums are about to go, so from here on a power cut could not be made good.
        if self.is_resumed || self.opened.elapsed() > WORTH_SYNCING {
            sync_tree(&self.output_path())?;
        }
        self.journal.append(&Record::Finished)
    }

    /// Removes the folder. Without its description, whatever a kill leaves of it counts as empty.
    pub fn remove(&self) -> Result<()> {
        Description::remove(&self.dir)?;
        fs::remove_dir_all(&self.dir).doing("remove", &self.dir)
    }
}

/// In a shared folder, someone else could have prepared a state, or a link to files to be cleared.
fn check_ours(dir: &Path) -> Result<()> {
    let metadata = dir.symlink_metadata().doing("read", dir)?;
    if !metadata.is_dir() || metadata.uid() != rustix::process::geteuid().as_raw() {
        return Err(Error::input(
            dir,
            "is not a folder of this user's, so it is not resumed",
        ));
    }
    Ok(())
}
