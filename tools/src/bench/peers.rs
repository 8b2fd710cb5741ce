//! `--compare`: pipemill and the installed compressors, as whole commands on one file.

use std::fs::File;
use std::io::{Read, Seek};
use std::process::Command;

use pipemill::measure;
use pipemill_codecs::{Codec, Workers};
use pipemill_engine::Result;
use serde::Serialize;

use super::codecs::check;
use super::sample::{PIECE_BYTES, Sample};
use super::{Bench, time_filter};

/// A program, and the option that sets its number of threads.
type Peer = (&'static str, Option<&'static str>);

/// All default to the level that we do.
const PEERS: [(Codec, &[Peer]); 3] = [
    (
        Codec::Bzip2,
        &[
            ("pbz2", Some("-n")),
            ("lbzip2", Some("-n")),
            ("pbzip2", Some("-p")),
            ("bzip2", None),
        ],
    ),
    (Codec::Gzip, &[("pigz", Some("-p"))]),
    (Codec::Zstd, &[("zstd", Some("-T"))]),
];

#[derive(Serialize)]
pub struct PeerRate {
    pub program: &'static str,
    pub version: String,
    pub codec: &'static str,
    pub bytes_per_second: f64,
    pub ratio: f64,
    /// Its time, as a multiple of pipemill's.
    pub relative_time: f64,
}

pub fn measure(bench: &Bench, sample: &Sample) -> Result<Vec<PeerRate>> {
    let (jobs, mut rates) = (bench.resources.jobs(), Vec::new());
    for (codec, peers) in PEERS {
        let mut ours = bench.pipemill("compress", jobs);
        ours.args(["--codec", codec.name()]);
        let mut entrants = vec![("pipemill", env!("CARGO_PKG_VERSION").to_owned(), ours)];
        for &(name, threads) in peers {
            let Some(version) = measure::version(Command::new(name).arg("-V")) else {
                (bench.console).note(format_args!("{name} is not installed, and is left out"));
                continue;
            };
            let mut command = Command::new(name);
            command
                .arg("-c")
                .args(threads.map(|flag| format!("{flag}{jobs}")));
            entrants.push((name, version, command));
        }
        // Stock bzip2 would spend most of our time on the whole sample.
        let bytes = match codec {
            Codec::Bzip2 => (2 * jobs).max(8) * PIECE_BYTES,
            _ => usize::MAX,
        };
        let (input, output) = (sample.file(bench, bytes)?, bench.scratch_file([])?);
        let (original, mut our_seconds) = (content(&input)?, None);
        for (program, version, mut command) in entrants {
            bench.announce(&format!("{program} on {codec}"));
            let seconds = time_filter(&mut command, &input, Some(&output))?;
            let archive = content(&output)?;
            rates.push(PeerRate {
                program,
                version,
                codec: codec.name(),
                bytes_per_second: original.len() as f64 / seconds,
                ratio: original.len() as f64 / archive.len() as f64,
                relative_time: seconds / *our_seconds.get_or_insert(seconds),
            });
            check(codec, archive.into(), &original, &Workers::new(jobs))?;
        }
    }
    Ok(rates)
}

fn content(mut file: &File) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind().and_then(|()| file.read_to_end(&mut bytes))?;
    Ok(bytes)
}
