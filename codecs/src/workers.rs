//! The CPU budget: a fixed number of lanes that all heavy work runs in.
//!
//! A lane is the right to use one core, together with the [`Scratch`] memory kept for it. Work
//! that holds a lane never waits for other work, for a child process or for another lane. So
//! every queued task gets a lane in the end, and whoever waits for one cannot deadlock.

use std::any::Any;
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use crossbeam_channel::{Receiver, Sender, bounded};

/// One task running in each lane and one waiting keeps the lanes busy while results are used.
pub(crate) const IN_FLIGHT_PER_LANE: usize = 2;

/// Working memory that stays with a lane from one task to the next: one value of each type.
#[derive(Default)]
pub struct Scratch(Vec<Box<dyn Any + Send>>);

impl Scratch {
    /// This lane's value of type `T`, made on first use.
    pub fn get<T: Default + Send + 'static>(&mut self) -> &mut T {
        let known = self.0.iter().position(|value| value.is::<T>());
        let index = known.unwrap_or_else(|| {
            self.0.push(Box::<T>::default());
            self.0.len() - 1
        });
        self.0[index].downcast_mut().expect("found by its type")
    }
}

#[derive(Clone)]
struct Lanes {
    free: Receiver<Scratch>,
    release: Sender<Scratch>,
}

impl Lanes {
    fn run<T>(
        &self,
        meter: Option<&Meter>,
        work: impl FnOnce(&mut Scratch) -> T,
    ) -> thread::Result<T> {
        let mut scratch = self.free.recv().expect("we hold the sender");
        let _running = meter.map(|start| start());
        let result = catch_unwind(AssertUnwindSafe(|| work(&mut scratch)));
        self.release.send(scratch).expect("we hold the receiver");
        result
    }
}

type Task = Box<dyn FnOnce(&Lanes) + Send>;

struct Pool {
    lanes: Lanes,
    lane_count: usize,
    submit: Sender<Task>,
    tasks: Receiver<Task>,
    thread_count: AtomicUsize,
    stream_count: AtomicUsize,
}

/// A handle to a pool of lanes. Threads start as work arrives and end with the last handle.
#[derive(Clone)]
pub struct Workers(Arc<Pool>, Option<Meter>);

type Meter = Arc<dyn Fn() -> Box<dyn Any> + Send + Sync>;

impl Workers {
    /// A pool that runs at most `lane_count` tasks at once, and at least one.
    pub fn new(lane_count: usize) -> Self {
        let lane_count = lane_count.max(1);
        let (release, free) = bounded(lane_count);
        for _ in 0..lane_count {
            release.send(Scratch::default()).expect("there is room");
        }
        let (submit, tasks) = bounded(lane_count * IN_FLIGHT_PER_LANE * 2);
        let pool = Pool {
            lanes: Lanes { free, release },
            lane_count,
            submit,
            tasks,
            thread_count: AtomicUsize::new(0),
            stream_count: AtomicUsize::new(0),
        };
        Self(Arc::new(pool), None)
    }

    /// Another handle to the same lanes, for timing its tasks. Each calls `start` on the thread
    /// that runs it, and drops the result when it is done.
    pub fn metered<G: 'static>(&self, start: impl Fn() -> G + Send + Sync + 'static) -> Self {
        Self(self.0.clone(), Some(Arc::new(move || Box::new(start()))))
    }

    /// How many tasks can run at once.
    pub fn lane_count(&self) -> usize {
        self.0.lane_count
    }

    /// Runs `work` on the calling thread once a lane is free. For work that nothing could
    /// overlap with, this saves two thread switches.
    pub fn run<T>(&self, work: impl FnOnce(&mut Scratch) -> T) -> T {
        let result = self.0.lanes.run(self.1.as_ref(), work);
        result.unwrap_or_else(|panic| resume_unwind(panic))
    }

    /// Queues `work` for the next free lane, waiting while the queue is full.
    pub fn spawn<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Scratch) -> T + Send + 'static,
    ) -> Pending<T> {
        let ((done, result), meter) = (bounded(1), self.1.clone());
        // Nobody receives once the stream has been abandoned.
        let task: Task = Box::new(move |lanes| drop(done.send(lanes.run(meter.as_ref(), work))));
        if self.add_thread() {
            self.0.submit.send(task).expect("we hold the receiver");
        } else {
            task(&self.0.lanes);
        }
        Pending(result)
    }

    /// Starts another thread unless each lane has one. False if the system refused it.
    fn add_thread(&self) -> bool {
        let pool = &self.0;
        let one_more = |count| (count < pool.lane_count).then_some(count + 1);
        if pool
            .thread_count
            .try_update(Relaxed, Relaxed, one_more)
            .is_err()
        {
            return true;
        }
        let (tasks, lanes) = (pool.tasks.clone(), pool.lanes.clone());
        let started = thread::Builder::new()
            .name("worker".into())
            .spawn(move || tasks.iter().for_each(|task| task(&lanes)));
        if started.is_err() {
            pool.thread_count.fetch_sub(1, Relaxed);
        }
        started.is_ok()
    }
}

/// The result of a task that may not have finished.
pub struct Pending<T>(Receiver<thread::Result<T>>);

impl<T> Pending<T> {
    /// Whether [`Pending::wait`] would return at once.
    pub fn is_ready(&self) -> bool {
        !self.0.is_empty()
    }

    /// Waits for the result. A panic in the task continues here.
    pub fn wait(self) -> T {
        let result = self.0.recv().expect("every queued task is run");
        result.unwrap_or_else(|panic| resume_unwind(panic))
    }
}

/// One stream's tasks, run in parallel and collected in order.
///
/// The streams that have work in flight share two tasks a lane evenly, so one large stream and
/// many small ones both fill the pool in bounded memory. A stream may always have one task, and
/// waits only for its own, so a stalled stream cannot block another.
pub struct InOrder<T> {
    workers: Workers,
    pending: VecDeque<Pending<T>>,
}

impl<T: Send + 'static> InOrder<T> {
    /// An empty queue on `workers`.
    pub fn new(workers: &Workers) -> Self {
        Self {
            workers: workers.clone(),
            pending: VecDeque::new(),
        }
    }

    /// Whether this stream has used its share, and should pop before it pushes again.
    pub fn is_full(&self) -> bool {
        self.pending.len() >= self.share()
    }

    /// How many tasks this stream may have in flight at present.
    pub(crate) fn share(&self) -> usize {
        let pool = &self.workers.0;
        let stream_count = pool.stream_count.load(Relaxed).max(1);
        (pool.lane_count * IN_FLIGHT_PER_LANE).div_ceil(stream_count)
    }

    /// Whether there is nothing to pop.
    pub fn is_empty(&self) -> bool {
        self.pending.is_empty()
    }

    /// Whether [`InOrder::pop`] would return a result at once.
    pub fn is_ready(&self) -> bool {
        self.pending.front().is_some_and(Pending::is_ready)
    }

    /// Queues the stream's next task.
    pub fn push(&mut self, work: impl FnOnce(&mut Scratch) -> T + Send + 'static) {
        if self.pending.is_empty() {
            self.workers.0.stream_count.fetch_add(1, Relaxed);
        }
        self.pending.push_back(self.workers.spawn(work));
    }

    /// Waits for the oldest task's result.
    pub fn pop(&mut self) -> Option<T> {
        let oldest = self.pending.pop_front()?;
        if self.pending.is_empty() {
            self.workers.0.stream_count.fetch_sub(1, Relaxed);
        }
        Some(oldest.wait())
    }
}

impl<T> Drop for InOrder<T> {
    fn drop(&mut self) {
        if !self.pending.is_empty() {
            self.workers.0.stream_count.fetch_sub(1, Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_keep_their_order_and_lanes_are_never_exceeded() {
        let workers = Workers::new(3);
        let running = Arc::new(AtomicUsize::new(0));
        let mut queue = InOrder::new(&workers);
        let mut results = Vec::new();
        for number in 0..200 {
            if queue.is_full() {
                results.extend(queue.pop());
            }
            let running = Arc::clone(&running);
            queue.push(move |_| {
                assert!(running.fetch_add(1, Relaxed) < 3);
                thread::yield_now();
                running.fetch_sub(1, Relaxed);
                number
            });
        }
        results.extend(std::iter::from_fn(|| queue.pop()));
        assert_eq!(results, (0..200).collect::<Vec<_>>());
    }

    #[test]
    fn a_panic_reaches_the_waiter_and_frees_the_lane() {
        let workers = Workers::new(1);
        let pending = workers.spawn(|_| panic!("a bug"));
        assert!(catch_unwind(AssertUnwindSafe(|| pending.wait())).is_err());
        assert_eq!(workers.run(|scratch| *scratch.get::<u32>()), 0);
    }
}
