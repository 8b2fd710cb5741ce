//! Trades files with other programs.

use pipemill_codecs::{Codec, DecodeOptions, Workers};

use crate::support::*;

fn python(module: &str, function: &str) -> String {
    let call = format!("{module}.{function}(sys.stdin.buffer.read())");
    format!("python3 -c 'import sys, {module}; sys.stdout.buffer.write({call})'")
}

fn trade(codec: Codec, readers: &[&str], writers: &[&str]) {
    let large = [log(several_blocks_bytes(codec)), noise(100_000)].concat();
    for raw in [vec![], b"no newline".to_vec(), large] {
        for single_stream in [false, true] {
            let archive = encode(fastest(codec, single_stream), &raw);
            for reader in readers {
                assert!(filter(reader, &archive) == raw, "{reader}");
            }
        }
        for writer in writers {
            println!("{writer}, {} bytes", raw.len());
            let archive = filter(writer, &raw);
            assert_eq!(Codec::detect(&archive).unwrap_or(Codec::Deflate), codec);
            for (lane_count, piece_bytes) in [(1, WHOLE), (8, 4099)] {
                let (workers, options) = (Workers::new(lane_count), DecodeOptions::default());
                let twice = decode_on(&workers, codec, options, &archive.repeat(2), piece_bytes);
                twice.assert_clean(&raw.repeat(2));
            }
            if !raw.is_empty() {
                assert!(decode(codec, &archive[..archive.len() - 1]).error.is_some());
            }
        }
    }
}

#[test]
#[ignore = "needs bzip2, lbzip2, pbzip2 and python3"]
fn bzip2() {
    let readers = [
        "bzip2 -d",
        "lbzip2 -d",
        "pbzip2 -dc",
        &python("bz2", "decompress"),
    ];
    let writers = [
        "bzip2 -1",
        "lbzip2 -1",
        "pbzip2 -c -b1",
        &python("bz2", "compress"),
    ];
    trade(Codec::Bzip2, &readers, &writers);
}

#[test]
#[ignore = "needs gzip, pigz and python3"]
fn gzip() {
    let readers = ["gzip -d", "pigz -d", &python("gzip", "decompress")];
    trade(
        Codec::Gzip,
        &readers,
        &["gzip", "pigz -i", &python("gzip", "compress")],
    );
}

#[test]
#[ignore = "needs python3"]
fn zlib() {
    trade(
        Codec::Deflate,
        &[&python("zlib", "decompress")],
        &[&python("zlib", "compress")],
    );
}

#[test]
#[ignore = "needs zstd"]
fn zstd() {
    let writers = ["zstd", "zstd --long=28 --no-check", "pzstd -1 -p2 -c"];
    trade(Codec::Zstd, &["zstd -d"], &writers);
}

#[test]
#[ignore = "needs xz"]
fn xz() {
    let writers = [
        "xz -0 -T1",
        "xz -0 -T1 --block-size=1M --check=sha256",
        "xz -0 -T2 --check=crc32",
        "xz -T1 --x86 --delta --lzma2=preset=0 --check=none",
        "xz -T2 --x86 --lzma2=preset=0 --check=none",
    ];
    trade(Codec::Xz, &["xz -d -T1", "xz -d -T2"], &writers);
}

#[test]
#[ignore = "needs lz4"]
fn lz4() {
    let writers = [
        "lz4",
        "lz4 -q -B4 -BX",
        "lz4 -q -B5 -BD",
        "lz4 -q -B4 --no-frame-crc",
        "lz4 -l",
    ];
    trade(Codec::Lz4, &["lz4 -d"], &writers);
}
