//! A file as `hadoop fs -text` shows it.

use std::path::Path;
use std::sync::LazyLock;

use pipemill_codecs::{BUFFER_BYTES, Bytes, Codec, Source};

use super::list::decoding_of;
use super::read_header;
use crate::hadoop::record::recode::{Recoded, Records};
use crate::hadoop::record::text::Piped;
use crate::hadoop::sequence::{MAGIC, SequenceParser};
use crate::input::Peeked;
use crate::{Content, Context, Counter, Error, Result};

/// Nobody asks how many records were shown.
static RECORD_COUNT: LazyLock<Counter> = LazyLock::new(Counter::default);

/// The text in `stored`, which came from `path`. Hadoop knows gzip and SequenceFiles by their first
/// bytes, and its other codecs by suffix. Anything else is text already.
pub fn as_text(
    context: &Context,
    path: &Path,
    stored: impl Source + 'static,
) -> Result<Box<dyn Source>> {
    let mut stored = Peeked::new(stored);
    let head = Bytes::copy_from_slice(stored.peek(Codec::DETECT_BYTES)?);
    let codec = match (&head[..], Codec::detect(&head)) {
        _ if head.starts_with(MAGIC) => return records(context, path, stored),
        ([b'O', b'b', b'j', 1, ..], _) => {
            return Err(Error::input(path, "Avro files are not supported"));
        }
        ([] | [_], _) => None,
        (_, Some(Codec::Gzip)) => Some(Codec::Gzip),
        _ => decoding_of(path).codec(path, || Ok(head.clone()))?,
    };
    Ok(Box::new(Content::new(context, path, codec, false, stored)))
}

/// A line for each record of a SequenceFile.
fn records(
    context: &Context,
    path: &Path,
    mut stored: Peeked<impl Source + 'static>,
) -> Result<Box<dyn Source>> {
    let (header, header_bytes) = read_header(path, stored.peek(BUFFER_BYTES)?)?;
    stored.head = stored.head.slice(header_bytes as usize..);
    let parser = SequenceParser::new(header, 0..u64::MAX, true, &context.workers);
    let records = Records::new(Box::new(parser), path, header_bytes, &RECORD_COUNT);
    let stream = (Box::new(stored) as Box<dyn Source>, records);
    let format = Piped::Both {
        separator: b"\t",
        keeps_bare: false,
    };
    let streams = std::iter::once(Ok(stream));
    Ok(Box::new(Recoded::new(streams, Box::new(format))))
}
