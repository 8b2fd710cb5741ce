//! Any bytes must be safe to read as one of Hadoop's binary formats.

#![no_main]

use std::sync::LazyLock;

use pipemill_codecs::Workers;

static WORKERS: LazyLock<Workers> = LazyLock::new(|| Workers::new(1));

libfuzzer_sys::fuzz_target!(|data: &[u8]| pipemill_engine::hadoop::fuzzing::check(data, &WORKERS));
