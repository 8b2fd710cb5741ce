//! Holds bzip2 to the memory that it declares. This has a binary to itself, for its allocator.

use std::alloc::{GlobalAlloc, Layout, System};
use std::io;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use pipemill_codecs::{BUFFER_BYTES, Bytes, Codec, DecodeOptions, Decoder, Encoder, Encoding};
use pipemill_codecs::{Sink, Source, Workers, copy};
use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};

static LIVE_BYTES: AtomicU64 = AtomicU64::new(0);
static PEAK_BYTES: AtomicU64 = AtomicU64::new(0);

struct Counting;

// SAFETY: both calls are passed on unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let bytes = layout.size() as u64;
        PEAK_BYTES.fetch_max(LIVE_BYTES.fetch_add(bytes, Relaxed) + bytes, Relaxed);
        // SAFETY: the caller's promises are the ones needed.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        LIVE_BYTES.fetch_sub(layout.size() as u64, Relaxed);
        // SAFETY: the caller's promises are the ones needed.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// The most that `work` had allocated at once.
fn peak_bytes(work: impl FnOnce()) -> u64 {
    let before = LIVE_BYTES.load(Relaxed);
    PEAK_BYTES.store(before, Relaxed);
    work();
    PEAK_BYTES.load(Relaxed) - before
}

/// Copies each piece as it is pulled, as a reader of files does.
struct Copies(Bytes);

impl Source for Copies {
    fn pull(&mut self) -> io::Result<Option<Bytes>> {
        let piece = self.0.split_to(self.0.len().min(BUFFER_BYTES));
        Ok((!piece.is_empty()).then(|| Bytes::copy_from_slice(&piece)))
    }
}

#[test]
fn a_bzip2_lane_stays_within_what_it_declares() {
    // Padding makes blocks as long as they can be, and ids make them hard to sort.
    let mut rng = TestRng::deterministic_rng(RngAlgorithm::XorShift);
    let lines = (0..80_000).map(|_| format!("request {:<240x}done\n", rng.random::<u128>()));
    let raw = Bytes::from(lines.collect::<String>());
    let encoding = Encoding::new(Codec::Bzip2);

    // Each keeps its memory to the end, so that none is freed during a measurement.
    let pools = [Workers::new(1), Workers::new(1)];
    let mut archive = Vec::with_capacity(raw.len());
    let encode_bytes = peak_bytes(|| {
        let mut encoder = Encoder::new(encoding, &pools[0], &mut archive);
        copy(&mut Copies(raw.clone()), &mut encoder).unwrap();
        encoder.finish().unwrap();
    });
    assert!(encode_bytes <= encoding.lane_bytes(), "{encode_bytes}");

    let (archive, mut decoded) = (Copies(archive.into()), Vec::with_capacity(raw.len()));
    let decode_bytes = peak_bytes(|| {
        let options = DecodeOptions::default();
        let mut decoder = Decoder::new(Codec::Bzip2, options, &pools[1], archive);
        copy(&mut decoder, &mut decoded).unwrap();
    });
    assert!(decoded == raw);
    let declared_bytes = Codec::Bzip2.decode_lane_bytes();
    assert!(decode_bytes <= declared_bytes, "{decode_bytes}");
}
