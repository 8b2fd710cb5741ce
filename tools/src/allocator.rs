//! The allocator, and its settings for jobs that are small or short of memory.

use std::ops::Range;

use pipemill_engine::Job;
use rustix::process::{Resource, getrlimit};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Huge pages, and keeping freed memory for a while, make a job about a tenth faster and some
/// 20 MiB larger. A lower limit than this cannot spare that.
const ROOMY_MEMORY_BYTES_MIN: u64 = 128 << 20;

/// Each worker's threads touch huge pages of their own.
const ROOMY_BYTES_PER_WORKER: u64 = 16 << 20;

/// With less input, clearing huge pages takes longer than they save.
const LARGE_INPUT_BYTES_MIN: u64 = 128 << 10;

const HUGE_PAGE_BYTES_MIN: usize = 2 << 20;

/// Address space is reserved in steps of this under a cap, in place of 1 GiB.
const CAPPED_RESERVE_KIB: libc::c_long = 32 << 10;

// SAFETY: the loader calls each entry of this section once, before Rust's runtime first allocates.
// The function needs nothing from that runtime.
#[unsafe(link_section = ".init_array")]
#[used]
static BEFORE_MAIN: extern "C" fn() = prepare;

/// Huge pages wait for [`fit`].
extern "C" fn prepare() {
    // SAFETY: the call may be repeated. Had it come after the option, it would have set
    // `PR_SET_THP_DISABLE`, which programs inherit.
    unsafe { mimalloc::sys::mi_process_init() };
    mimalloc::option_set(mimalloc::sys::mi_option_allow_thp, 0);
    heed_caps();
}

/// `ulimit -v` and `-d` count what is only reserved, which would leave no room for threads' stacks.
fn heed_caps() {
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

/// Takes up huge pages if `job` gains from them, and gives up those and keeping freed memory unless
/// it can spare them. A sort fills all that it is given, so it can only if each worker can.
pub fn fit(job: &Job) {
    let per_worker_bytes = match job.reduce {
        Some(_) => ROOMY_MEMORY_BYTES_MIN,
        None => ROOMY_BYTES_PER_WORKER,
    };
    let roomy_bytes = per_worker_bytes.saturating_mul(job.resources.jobs().max(2) as u64);
    let sizes = job.inputs.iter().map(|input| input.size_bytes());
    let is_large = sizes
        .sum::<Option<u64>>()
        .is_none_or(|it| it >= LARGE_INPUT_BYTES_MIN);
    if job.resources.memory_bytes() < roomy_bytes.max(ROOMY_MEMORY_BYTES_MIN) {
        mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 0);
        advise(libc::MADV_NOHUGEPAGE, |range| {
            range.len() >= HUGE_PAGE_BYTES_MIN
        });
    } else if is_large {
        use_huge_pages();
    }
}

/// Does so for the allocator's memory, now and later.
pub fn use_huge_pages() {
    mimalloc::option_set(mimalloc::sys::mi_option_allow_thp, 1);
    let block = std::hint::black_box(Box::new(0_u8));
    advise(libc::MADV_HUGEPAGE, |range| {
        range.contains(&(&raw const *block).addr())
    });
}

/// Gives advice about huge pages for each of our mappings that `is_chosen`.
fn advise(advice: libc::c_int, is_chosen: impl Fn(&Range<usize>) -> bool) {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap_or_default();
    let ranges = maps.lines().filter_map(|line| {
        let (start, end) = line.split_once(' ')?.0.split_once('-')?;
        let [start, end] = [start, end].map(|it| usize::from_str_radix(it, 16).ok());
        Some(start?..end?)
    });
    for range in ranges.filter(is_chosen) {
        let start = std::ptr::without_provenance_mut(range.start);
        // SAFETY: this advice changes no content. If it is refused, pages stay as they are.
        unsafe { libc::madvise(start, range.len(), advice) };
    }
}
