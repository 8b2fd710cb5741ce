//! From the folders of the attempts that count to the job's output.
//!
//! A file in such a folder has its final name. Where several have one name, they are the pieces of a
//! part whose input was divided, and are joined: every codec's streams can follow one another.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use pipemill_codecs::{Sink, copy};

use super::Coordinator;
use crate::archive::{self, FileOutcome};
use crate::context::{Context, lock};
use crate::error::{Error, Result};
use crate::input::Input;
use crate::map::Chunking;
use crate::output::writer::encoded;
use crate::output::{Destination, Target, part_name};
use crate::storage::{self, Entry, Links};

/// What workers have encoded for a [`PerFile`](crate::PerFile) job, by the path of its input.
pub(crate) struct Pieces(HashMap<PathBuf, (Input, Vec<Entry>)>);

impl Pieces {
    /// The encoding of `source`, if workers have made one of the file as it is now.
    pub fn of<'a>(context: &'a Context, source: &Entry) -> Option<&'a [Entry]> {
        let (listed, pieces) = context.pieces.get()?.0.get(&source.path)?;
        let version = |it: &Input| (it.id, it.size_bytes(), it.modified_ns, it.changed_ns);
        (version(listed) == version(&Input::of(source.clone()))).then_some(pieces)
    }

    /// Puts `pieces` in `sink`, and finishes it.
    pub fn join(context: &Context, pieces: &[Entry], sink: &mut dyn Sink) -> Result<()> {
        for piece in pieces {
            let file = Input::of(piece.clone()).open_file()?;
            copy(&mut file.into_plain_source(&context.control.cancel), sink)?;
        }
        Ok(sink.finish()?)
    }
}

impl Coordinator<'_> {
    /// Publishes what is in `folders`: one for each share, and then one for each partition. `left`
    /// is what [`Worker::encode`](super::Worker::encode) returned.
    pub fn publish(mut self, folders: &[PathBuf], left: &[usize]) -> Result<()> {
        let (context, job) = (&self.context, self.job);
        let mut files = BTreeMap::<PathBuf, Vec<Entry>>::new();
        let list = |folder: &PathBuf| -> Result<Vec<_>> {
            let files = storage::files_under(folder, Links::Followed, |_| true);
            files.into_iter().collect()
        };
        let listed = storage::each(folders.iter().collect(), true, list)?;
        for (folder, entries) in folders.iter().zip(listed) {
            for entry in entries {
                let name = entry.path.strip_prefix(folder).unwrap_or(&entry.path);
                files.entry(name.to_owned()).or_default().push(entry);
            }
        }
        let name_of = |number| part_name(number, self.part_count, job.output.encoding);
        let is_lazy = matches!(&job.output.target, Target::Folder(it) if it.is_lazy);
        let mut due = (0..self.part_count).filter(|it| !is_lazy && !left.contains(it));
        if let Some(lost) = due.find(|number| !files.contains_key(&name_of(*number))) {
            let cause = "a task wrote this, and it has gone";
            return Err(Error::input(&name_of(lost), cause));
        }

        let Some(destination) = self.destination.take() else {
            let inputs = self.inputs.iter().enumerate();
            let encoded = inputs.filter(|(number, _)| !left.contains(number));
            let pieces = encoded.filter_map(|(number, input)| {
                let pieces = files.remove(&name_of(number))?;
                Some((input.path.clone(), (Input::clone(input), pieces)))
            });
            context.pieces.get_or_init(|| Pieces(pieces.collect()));
            return archive::run(context, job, &job.per_file.clone().unwrap_or_default());
        };
        match job.output.target {
            Target::Folder(_) => self.fill_folder(&destination, files)?,
            _ => {
                let pieces = self.without_empty(files.into_values().flatten().collect())?;
                self.write(&destination, Path::new(""), &pieces)?;
            }
        }
        context.control.cancel.check()?;
        destination.publish()?;
        for input in job.inputs.iter().filter(|_| job.per_file.is_some()) {
            let (result, flaw) = (None, None);
            (context.control.observer).file_ended(input, FileOutcome::Done { result, flaw });
        }
        Ok(())
    }

    fn fill_folder(
        &self,
        destination: &Destination,
        files: BTreeMap<PathBuf, Vec<Entry>>,
    ) -> Result<()> {
        let (control, files) = (&self.context.control, Mutex::new(files.into_iter()));
        let next = || lock(&files).next();
        self.context
            .on_threads(self.context.budget.slot_count, |_| {
                while let Some((name, mut pieces)) = next() {
                    // A split is never divided, so these are side files. As in Hadoop, one replaces another.
                    if matches!(self.job.map.chunking, Chunking::Splits(_)) && pieces.len() > 1 {
                        pieces.drain(..pieces.len() - 1);
                        control.observer.warning(&format!(
                            "several tasks wrote {}, and only the last one's is kept",
                            name.display()
                        ));
                    }
                    match &self.without_empty(pieces)?[..] {
                        [whole] if destination.adopt(&name, &whole.path)? => {
                            control.counters.output_bytes.add(whole.size_bytes);
                        }
                        pieces => self.write(destination, &name, pieces)?,
                    }
                }
                Ok(())
            })
    }

    fn write(&self, destination: &Destination, name: &Path, pieces: &[Entry]) -> Result<()> {
        let mut sink = destination.stored_part(&self.context, name)?;
        Pieces::join(&self.context, pieces, &mut sink)
    }

    /// Some readers take an empty stream for the end. One stays if there is nothing else.
    fn without_empty(&self, mut pieces: Vec<Entry>) -> Result<Vec<Entry>> {
        if pieces.len() < 2 {
            return Ok(pieces);
        }
        let (context, mut empty) = (&self.context, Vec::new());
        encoded(context, self.job.output.encoding, &mut empty).finish()?;
        // Size alone does not tell: gzip stores a run of one byte in no more than it does nothing.
        let if_filled = |piece: &Entry| -> Result<_> {
            let (is_same_size, mut stored) = (piece.size_bytes == empty.len() as u64, Vec::new());
            if is_same_size && !empty.is_empty() {
                Pieces::join(context, std::slice::from_ref(piece), &mut stored)?;
            }
            Ok((!is_same_size || stored != empty).then(|| piece.clone()))
        };
        let filled = storage::each(pieces.iter().collect(), true, if_filled)?;
        let filled: Vec<_> = filled.into_iter().flatten().collect();
        pieces.truncate(1);
        Ok(if filled.is_empty() { pieces } else { filled })
    }
}
