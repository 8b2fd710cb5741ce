//! What must hold for any bytes at all in the parsers of Hadoop's binary formats.

use std::collections::VecDeque;
use std::iter;
use std::path::Path;

use pipemill_codecs::{Bytes, Codec, DecodeOptions, Decoder, Source, Workers, copy};

use super::record::binary::{RawBytes, TypedBytes};
use super::record::cursor::write_string;
use super::record::recode::{Recoded, Records};
use super::record::text::TextOutput;
use super::record::xml::XmlParser;
use super::record::{Cursor, Format, Parse};
use super::sequence::{Header, SequenceParser};
use super::{CODEC_CLASSES, Class, XmlMarkers};
use crate::Counter;

/// Reads `data` as three bytes of settings and then a stream, and panics at any fault of ours.
pub fn check(data: &[u8], workers: &Workers) {
    let Some((&[kind, classes, flags], bytes)) = data.split_first_chunk() else {
        return;
    };
    let piece_bytes = 1 + usize::from(flags >> 5);
    let unclosed_count = Counter::default();
    let markers = (kind % 8 == 2)
        .then(|| XmlMarkers::new(b"<p", b"p>", flags & 1 == 1).expect("valid markers"));
    let split = u64::from(kind >> 7)..u64::MAX;
    let parser = || -> Option<Box<dyn Parse + '_>> {
        Some(match (kind % 8, &markers) {
            (0, _) => Box::new(RawBytes),
            (1, _) => Box::new(TypedBytes),
            (_, Some(markers)) => Box::new(XmlParser::new(markers, split.clone(), &unclosed_count)),
            (3, _) => Box::new(SequenceParser::new(
                Header::read(&mut Cursor::whole(bytes)).ok()?,
                split.clone(),
                true,
                workers,
            )),
            _ => Box::new(SequenceParser::new(
                header(classes, flags),
                split.clone(),
                false,
                workers,
            )),
        })
    };
    if kind % 8 == 4 {
        let codec = [Codec::HadoopSnappy, Codec::HadoopLz4][usize::from(flags & 1)];
        let decode = |piece_bytes| {
            drain(Decoder::new(
                codec,
                DecodeOptions::default(),
                workers,
                pieces(bytes, piece_bytes),
            ))
        };
        return assert_eq!(decode(usize::MAX), decode(piece_bytes));
    }

    let text = || {
        Box::new(TextOutput {
            separator: b"\t",
            keeps_bare: false,
        })
    };
    let shown = |piece_bytes| recode(parser()?, pieces(bytes, piece_bytes), text());
    assert_eq!(shown(usize::MAX), shown(piece_bytes));
    if let Some(typed) =
        parser().and_then(|parser| recode(parser, pieces(bytes, usize::MAX), Box::new(TypedBytes)))
    {
        let again = recode(
            Box::new(TypedBytes),
            pieces(&typed, usize::MAX),
            Box::new(TypedBytes),
        );
        assert_eq!(again, Some(typed));
    }
}

/// A header whose sync mark ends in zeros, which a fuzzer soon finds.
fn header(classes: u8, flags: u8) -> Header {
    let mut bytes = b"SEQ\x06".to_vec();
    for index in [classes >> 4, classes & 15] {
        write_string(
            Class::NAMED[usize::from(index) % Class::NAMED.len()]
                .0
                .as_bytes(),
            &mut bytes,
        );
    }
    let codec = CODEC_CLASSES.get(usize::from(flags & 15));
    bytes.extend([codec.is_some().into(), flags >> 4 & 1]);
    codec.inspect(|codec| write_string(codec.0.as_bytes(), &mut bytes));
    bytes.extend([0; 4 + 16]);
    Header::read(&mut Cursor::whole(&bytes)).expect("a valid header")
}

fn pieces(bytes: &[u8], piece_bytes: usize) -> VecDeque<Bytes> {
    bytes
        .chunks(piece_bytes)
        .map(Bytes::copy_from_slice)
        .collect()
}

fn recode(
    parser: Box<dyn Parse + '_>,
    source: VecDeque<Bytes>,
    format: Box<dyn Format>,
) -> Option<Vec<u8>> {
    let record_count = Counter::default();
    let records = Records::new(parser, Path::new("input"), 0, &record_count);
    drain(Recoded::new(
        iter::once(Ok((Box::new(source) as _, records))),
        format,
    ))
}

fn drain(mut source: impl Source) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    copy(&mut source, &mut bytes).ok().map(|_| bytes)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_bytes_are_parsed_alike_however_they_are_cut(
            settings: [u8; 3],
            bytes in prop::collection::vec(prop_oneof![6 => Just(0_u8), 3 => 1..11_u8, 1 => Just(255_u8)], 0..40),
        ) {
            check(&[&settings[..], &bytes].concat(), &Workers::new(1));
        }
    }
}
