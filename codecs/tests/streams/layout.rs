//! How files are divided, as other readers and writers see it.

use std::io::Read;

use pipemill_codecs::Codec;

use crate::support::*;

/// The content of the first frame, and the frame's length, according to the format's own library.
fn first_frame(codec: Codec, archive: &[u8]) -> (Vec<u8>, usize) {
    let mut out = Vec::with_capacity(several_blocks_bytes(codec) + 1000);
    let length_bytes = match codec {
        Codec::Bzip2 => {
            let mut decoder = bzip2::bufread::BzDecoder::new(archive);
            decoder.read_to_end(&mut out).unwrap();
            decoder.total_in() as usize
        }
        Codec::Xz => {
            let mut decoder = liblzma::stream::Stream::new_stream_decoder(u64::MAX, 0).unwrap();
            let status = decoder.process_vec(archive, &mut out, liblzma::stream::Action::Run);
            assert_eq!(status, Ok(liblzma::stream::Status::StreamEnd));
            decoder.total_in() as usize
        }
        Codec::Zstd => {
            let length_bytes = zstd_safe::find_frame_compressed_size(archive).unwrap();
            zstd_safe::decompress(&mut out, &archive[..length_bytes]).unwrap();
            length_bytes
        }
        _ => {
            let mut decoder = zlib_rs::Inflate::new(true, 32 + 15);
            out.resize(out.capacity(), 0);
            let status = decoder.decompress(archive, &mut out, zlib_rs::InflateFlush::Finish);
            assert_eq!(status, Ok(zlib_rs::Status::StreamEnd));
            out.truncate(decoder.total_out() as usize);
            decoder.total_in() as usize
        }
    };
    (out, length_bytes)
}

#[test]
fn frames_hold_whole_lines_and_a_single_stream_holds_all() {
    for codec in [
        Codec::Bzip2,
        Codec::Zstd,
        Codec::Gzip,
        Codec::Xz,
        Codec::Deflate,
    ] {
        let raw = log(several_blocks_bytes(codec));
        for single_stream in [false, true] {
            let archive = encode(fastest(codec, single_stream), &raw);
            let (mut rest, mut frames) = (&archive[..], Vec::new());
            while !rest.is_empty() {
                let (content, length_bytes) = first_frame(codec, rest);
                assert!(content.ends_with(b"\n"));
                frames.push(content);
                rest = &rest[length_bytes..];
            }
            assert!(frames.concat() == raw);
            assert_eq!(frames.len() == 1, single_stream || codec == Codec::Deflate);
        }
    }
}

#[test]
fn codecs_are_known_by_suffix_and_by_content() {
    assert_eq!(Codec::from_suffix(b"BZ2"), Some(Codec::Bzip2));
    assert_eq!(Codec::from_suffix(b"lz4"), Some(Codec::Lz4));
    assert_eq!(Codec::from_suffix(b"log"), None);
    for codec in Codec::ALL {
        let has_signature = Codec::ALL[..5].contains(&codec);
        for raw in [&b""[..], b"line\n"] {
            let archive = encode(fastest(codec, false), raw);
            assert_eq!(Codec::detect(&archive), has_signature.then_some(codec));
        }
    }
    for text in [
        "",
        "BZh",
        "BZh9 é",
        "BZh91AY&SY starts a bzip2 file\n",
        "P*M8\n",
        "x^2",
    ] {
        assert_eq!(Codec::detect(text.as_bytes()), None, "{text}");
    }
}

#[test]
fn hadoop_chunks_fit_hadoops_buffer() {
    for (codec, raw_bytes_max) in [(Codec::HadoopSnappy, 218_422), (Codec::HadoopLz4, 261_100)] {
        assert_eq!(encode(fastest(codec, false), b""), [0; 4]);
        let archive = encode(fastest(codec, false), &noise(1_500_000));
        let number = |at: usize| u32::from_be_bytes(*archive[at..].first_chunk().unwrap()) as usize;
        let mut offset = 0;
        while offset < archive.len() {
            assert!((1..=raw_bytes_max).contains(&number(offset)));
            assert!(number(offset + 4) <= 256 << 10);
            offset += 8 + number(offset + 4);
        }
        assert_eq!(offset, archive.len());
    }
}

#[test]
fn hadoop_groups_may_be_empty_or_have_several_chunks() {
    for codec in [Codec::HadoopSnappy, Codec::HadoopLz4] {
        for (raw, chunk_bytes) in [(log(3000), 1000), (log(700_000), 200_000)] {
            let mut group = (raw.len() as u32).to_be_bytes().to_vec();
            for chunk in raw.chunks(chunk_bytes) {
                group.extend(&encode(fastest(codec, false), chunk)[4..]);
            }
            let archive = [&group[..], &[0; 4], &group, &group, &[0; 4]].concat();
            decode(codec, &archive).assert_clean(&raw.repeat(3));
        }
    }
}

#[test]
fn a_standard_lz4_file_is_read_where_hadoops_is_expected() {
    let raw = log(3000);
    decode(Codec::HadoopLz4, &encode(fastest(Codec::Lz4, false), &raw)).assert_clean(&raw);
}

#[test]
fn padding_and_metadata_that_a_format_allows_are_skipped() {
    let skippable = b"\x53\x2a\x4d\x18\x03\0\0\0abc";
    for (codec, filler) in [
        (Codec::Zstd, &skippable[..]),
        (Codec::Lz4, skippable),
        (Codec::Xz, &[0; 8]),
    ] {
        let frame = encode(fastest(codec, false), b"line\n");
        decode(codec, &[&frame, filler, &frame, filler].concat()).assert_clean(b"line\nline\n");
    }
}

#[test]
fn bgzf_members_are_read() {
    let ours = encode(fastest(Codec::Gzip, false), b"line\n");
    let length_less_one = (ours.len() as u16 - 3).to_le_bytes();
    let member = [
        &ours[..10],
        b"\x06\0BC\x02\0",
        &length_less_one,
        &ours[20..],
    ]
    .concat();
    decode(Codec::Gzip, &member.repeat(3000)).assert_clean(&b"line\n".repeat(3000));
}
