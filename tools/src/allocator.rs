//! The allocator, and its settings for when memory is short.

use pipemill_engine::Job;
use rustix::process::{Resource, getrlimit};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Huge pages, and keeping freed memory for a while, make a job about a tenth faster and some
/// 20 MiB larger. A lower limit than this cannot spare that.
const ROOMY_MEMORY_BYTES_MIN: u64 = 128 << 20;

/// Each worker's threads touch huge pages of their own.
const ROOMY_BYTES_PER_WORKER: u64 = 16 << 20;

/// Address space is reserved in steps of this under a cap, in place of 1 GiB.
const CAPPED_RESERVE_KIB: libc::c_long = 32 << 10;

// SAFETY: the loader calls each entry of this section once, before Rust's runtime first allocates.
// The function needs nothing from that runtime.
#[unsafe(link_section = ".init_array")]
#[used]
static BEFORE_MAIN: extern "C" fn() = heed_caps;

/// `ulimit -v` and `-d` count what is only reserved, which would leave no room for threads' stacks.
extern "C" fn heed_caps() {
    let caps = [Resource::As, Resource::Data].map(|resource| getrlimit(resource).current);
    if caps.iter().any(Option::is_some) {
        mimalloc::option_set(mimalloc::sys::mi_option_arena_reserve, CAPPED_RESERVE_KIB);
        // SAFETY: the call takes only numbers. The C library reserves 64 MiB for each thread.
        #[cfg(target_env = "gnu")]
        unsafe {
            libc::mallopt(libc::M_ARENA_MAX, 1)
        };
    }
}

/// Gives up huge pages, and keeping freed memory, unless `job` can spare them. A sort fills all that
/// it is given, so it can only if each worker can.
pub fn fit(job: &Job) {
    let per_worker_bytes = match job.reduce {
        Some(_) => ROOMY_MEMORY_BYTES_MIN,
        None => ROOMY_BYTES_PER_WORKER,
    };
    let roomy_bytes = per_worker_bytes.saturating_mul(job.resources.jobs().max(2) as u64);
    if job.resources.memory_bytes() >= roomy_bytes.max(ROOMY_MEMORY_BYTES_MIN) {
        return;
    }
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 0);
    // SAFETY: the call takes only numbers. If it is refused, huge pages stay on.
    unsafe { libc::prctl(libc::PR_SET_THP_DISABLE, 1_u64, 0_u64, 0_u64, 0_u64) };
}
