//! Requests under way: the threads that run them, waiting for them, and the memory that they hold.
//!
//! Each stream may always have one request, so none waits for another. Further ones take their
//! memory from the job's share, and are not made when that is spent.

use std::io;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures::future::select;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::{JoinHandle, unconstrained};
use tokio::time::{sleep, timeout};

use crate::control::{Cancel, TICK};

const MIB: u64 = 1 << 20;

/// How long a job that has failed waits for a store to take back what it wrote.
const TIDYING_PATIENCE: Duration = Duration::from_secs(10);

/// How long a request may take once the process is on its way out.
const PARTING_PATIENCE: Duration = Duration::from_secs(4);

/// Has no permits, so waiting for one ends when [`hurry`] closes it.
static LEISURE: Semaphore = Semaphore::const_new(0);

/// Says that the process is ending, as after Ctrl-C. From now on, a request that HDFS or S3 does
/// not answer within seconds fails. Stopping a job cuts short only its transfers.
pub fn hurry() {
    LEISURE.close();
}

pub(super) fn runtime() -> io::Result<&'static Runtime> {
    static RUNTIME: OnceLock<Result<Runtime, String>> = OnceLock::new();
    let runtime = RUNTIME.get_or_init(|| {
        let built = Builder::new_multi_thread()
            .thread_name("store")
            .enable_all()
            .build();
        built.map_err(|error| error.to_string())
    });
    runtime.as_ref().map_err(|cause| io::Error::other(&**cause))
}

/// Runs `request` on this thread. The runtime's own `block_on` would panic in a caller's runtime.
pub(super) fn wait<T>(request: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    let _context = runtime()?.enter();
    let time_out = async {
        let _closed = LEISURE.acquire().await;
        sleep(PARTING_PATIENCE).await;
        Err(super::unreachable("the store", "no answer in time"))
    };
    let (request, time_out) = (pin!(request), pin!(time_out));
    let first = futures::executor::block_on(unconstrained(select(request, time_out)));
    first.factor_first().0
}

/// Undoes what a failed job did to one store. Once that has got no answer, nothing more is tried,
/// so that a thousand unfinished parts do not each wait their turn.
#[derive(Default)]
pub(super) struct Tidier {
    has_given_up: AtomicBool,
}

impl Tidier {
    pub fn tidy(&self, request: impl Future<Output = io::Result<()>>) {
        if !self.has_given_up.load(Relaxed) {
            let tidied = wait(async { timeout(TIDYING_PATIENCE, request).await? });
            let kinds = [io::ErrorKind::TimedOut, io::ErrorKind::NotConnected];
            let is_silent = tidied.is_err_and(|error| kinds.contains(&error.kind()));
            self.has_given_up.store(is_silent, Relaxed);
        }
    }

    /// The store answers again.
    pub fn take_heart(&self) {
        self.has_given_up.store(false, Relaxed);
    }
}

/// A request that runs by itself. Dropping it ends it.
pub(super) struct Running<T>(JoinHandle<io::Result<T>>);

impl<T: Send + 'static> Running<T> {
    pub fn start(
        request: impl Future<Output = io::Result<T>> + Send + 'static,
    ) -> io::Result<Self> {
        Ok(Self(runtime()?.spawn(request)))
    }

    pub async fn result(mut self) -> io::Result<T> {
        (&mut self.0).await?
    }
}

impl<T> Drop for Running<T> {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// Memory that a request holds.
pub(super) type Room = OwnedSemaphorePermit;

/// One job's allowance for requests.
#[derive(Clone)]
pub(crate) struct Traffic {
    cancel: Cancel,
    /// A permit is a MiB.
    spare: Arc<Semaphore>,
    pub(super) request_bytes: u64,
}

impl Traffic {
    /// Enough for a request's delay not to matter, on S3 too.
    pub const REQUEST_BYTES: u64 = 8 * MIB;

    /// What one stream can put to use.
    pub const STREAM_BYTES: u64 = 6 * Self::REQUEST_BYTES;

    /// For `stream_count` streams at once, which may hold `memory_bytes` among them.
    pub fn new(cancel: &Cancel, memory_bytes: u64, stream_count: usize) -> Self {
        let share_mib = memory_bytes / MIB / stream_count as u64;
        let request_bytes = (share_mib / 4 * MIB).clamp(MIB, Self::REQUEST_BYTES);
        let spare_bytes = memory_bytes.saturating_sub(request_bytes * stream_count as u64);
        Self {
            cancel: cancel.clone(),
            spare: Semaphore::new((spare_bytes / MIB) as usize).into(),
            request_bytes,
        }
    }

    pub fn for_one_stream(cancel: &Cancel) -> Self {
        Self::new(cancel, Self::STREAM_BYTES, 1)
    }

    pub(super) fn room_for(&self, length_bytes: u64) -> Option<Room> {
        let permits = length_bytes.div_ceil(MIB) as u32;
        Arc::clone(&self.spare).try_acquire_many_owned(permits).ok()
    }

    /// As [`wait`], until the job is stopped.
    pub(super) fn wait<T>(&self, request: impl Future<Output = io::Result<T>>) -> io::Result<T> {
        wait(async {
            let mut request = pin!(request);
            loop {
                self.cancel.check()?;
                if let Ok(result) = timeout(TICK, &mut request).await {
                    return result;
                }
            }
        })
    }
}
