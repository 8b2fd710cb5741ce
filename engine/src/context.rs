//! What all the stages of one running job share.

use std::fs::Permissions;
use std::ops::Deref;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread;

use pipemill_codecs::Workers;
use tempfile::TempDir;

use crate::control::Control;
use crate::error::{Doing, Error, Result};
use crate::gather::Position;
use crate::process::Guardian;
use crate::read::Reader;
use crate::resources::{Budget, CutRule, Resources};
use crate::resume::{State, Topic};
use crate::spool::SpoolSpace;
use crate::spread::{Pieces, Portion};
use crate::storage::Traffic;
use crate::trace::Stage;

/// A handle to the services of one running job.
#[derive(Clone)]
pub struct Context(Arc<Services>);

/// The services behind a [`Context`].
pub struct Services {
    /// The caller's hold on the job.
    pub control: Control,
    /// The lanes that heavy work runs in.
    pub workers: Workers,
    /// Where temporary data goes.
    pub tmp_dir: PathBuf,
    pub(crate) budget: Budget,
    pub(crate) reader: Reader,
    pub(crate) traffic: Traffic,
    pub(crate) spool_space: Arc<SpoolSpace>,
    pub(crate) guardian: Guardian,
    pub(crate) staging_dir: OnceLock<PathBuf>,
    pub(crate) state: Option<Arc<State>>,
    pub(crate) portion: Portion,
    /// Set where other processes have done the encoding.
    pub(crate) pieces: OnceLock<Pieces>,
    failure: Mutex<Option<Error>>,
}

impl Deref for Context {
    type Target = Services;

    fn deref(&self) -> &Services {
        &self.0
    }
}

impl Context {
    pub(crate) fn new(
        resources: &Resources,
        budget: Budget,
        control: &Control,
        state: Option<Arc<State>>,
    ) -> Result<Self> {
        let tmp_dir = resources.tmp_dir();
        Ok(Self(Arc::new(Services {
            control: control.clone(),
            workers: Workers::new(budget.lane_count),
            reader: Reader::new(resources.reader, budget.lane_count, &control.counters)?,
            traffic: Traffic::new(&control.cancel, budget.traffic_bytes, budget.slot_count),
            spool_space: SpoolSpace::new(budget.spool_bytes, &tmp_dir, &control.counters),
            guardian: Guardian::new(&control.cancel),
            staging_dir: OnceLock::new(),
            portion: Portion::default(),
            pieces: OnceLock::new(),
            failure: Mutex::new(None),
            state,
            tmp_dir,
            budget,
        })))
    }

    /// For a process that does only a `portion` of its job.
    pub(crate) fn of_portion(
        portion: Portion,
        resources: &Resources,
        budget: Budget,
        control: &Control,
    ) -> Result<Self> {
        let mut context = Self::new(resources, budget, control, None)?;
        Arc::get_mut(&mut context.0).expect("it is new").portion = portion;
        Ok(context)
    }

    /// A private folder in `tmp_dir`, for what programs write by themselves. Its path is absolute.
    pub(crate) fn scratch_dir(&self) -> Result<TempDir> {
        tempfile::Builder::new()
            .prefix("pipemill-output-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(&self.tmp_dir)
            .doing("write in", &self.tmp_dir)
    }

    /// The folder that becomes the output if the job succeeds, where the output is a folder.
    pub fn staging_dir(&self) -> Option<&Path> {
        self.staging_dir.get().map(PathBuf::as_path)
    }

    /// The lanes, for work that counts as `stage`.
    pub(crate) fn workers_for(&self, stage: Stage) -> Workers {
        self.control.counters.metered(&self.workers, stage)
    }

    pub(crate) fn cut_rule(&self) -> CutRule {
        self.state
            .as_ref()
            .map_or(self.budget.cut_rule(), |state| state.cut_rule)
    }

    /// As [`State::note`], if the job can be resumed.
    pub(crate) fn note(
        &self,
        topic: Topic,
        position: Position,
        is_first: bool,
        text: impl FnOnce() -> Vec<u8>,
    ) -> Result<()> {
        self.state.as_ref().map_or(Ok(()), |state| {
            state.note(topic, position, is_first, text())
        })
    }

    /// Runs `work` on `count` threads, this one included. The first error stops the job, and is
    /// the one returned: the others are only its consequences.
    pub(crate) fn on_threads(
        &self,
        count: usize,
        work: impl Fn(usize) -> Result<()> + Sync,
    ) -> Result<()> {
        let run = |number| {
            let _stop_on_panic = CancelOnPanic(self);
            work(number).unwrap_or_else(|error| self.fail(error));
        };
        thread::scope(|scope| {
            for number in 1..count {
                let builder = thread::Builder::new().name("slot".into());
                if let Err(error) = builder.spawn_scoped(scope, move || run(number)) {
                    self.fail(error.into());
                }
            }
            run(0);
        });
        lock(&self.failure).take().map_or(Ok(()), Err)
    }

    fn fail(&self, error: Error) {
        lock(&self.failure).get_or_insert(error);
        self.control.cancel.cancel();
    }
}

/// Keeps a bug in one thread from leaving the others waiting for it.
struct CancelOnPanic<'a>(&'a Context);

impl Drop for CancelOnPanic<'_> {
    fn drop(&mut self) {
        if thread::panicking() {
            self.0.control.cancel.cancel();
        }
    }
}

/// Locks through poison: a panic cancels the job, and the other threads only have to unwind.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
