//! Lines that need no parsing, passed on a buffer at a time and usually untouched.

use std::io;

use memchr::memchr_iter;
use pipemill_codecs::{Bytes, Sink, Source};

use crate::control::Counter;
use crate::feed::Segment;
use crate::hadoop::input::SpanLines;
use crate::input::Peeked;
use crate::map::{LfConverter, UTF8_BOM};
use crate::{Context, OpenFile, Result};

/// Ends every line with LF, as Hadoop's parsing and writing them again would, and counts them.
pub struct WholeLines<'a, S> {
    stream: S,
    converter: LfConverter,
    is_mid_line: bool,
    line_count: &'a Counter,
}

impl<'a, S> WholeLines<'a, S> {
    /// `stream` is a source or a sink.
    pub fn new(stream: S, line_count: &'a Counter) -> Self {
        Self {
            stream,
            converter: LfConverter::default(),
            is_mid_line: false,
            line_count,
        }
    }

    /// The result may be empty.
    fn convert(&mut self, piece: Bytes) -> Bytes {
        let piece = self.converter.convert(piece);
        self.line_count
            .add(memchr_iter(b'\n', &piece).count() as u64);
        self.is_mid_line = piece.last().map_or(self.is_mid_line, |last| *last != b'\n');
        piece
    }

    /// The end that the last line lacks, if it does.
    fn end(&mut self) -> Option<Bytes> {
        std::mem::take(&mut self.is_mid_line).then(|| {
            self.line_count.add(1);
            Bytes::from_static(b"\n")
        })
    }
}

impl<S: Source> Source for WholeLines<'_, S> {
    fn pull(&mut self) -> io::Result<Option<Bytes>> {
        while let Some(piece) = self.stream.pull()? {
            if let Some(piece) = self.convert(piece).pull()? {
                return Ok(Some(piece));
            }
        }
        Ok(self.end())
    }
}

impl<S: Sink> Sink for WholeLines<'_, S> {
    fn push(&mut self, piece: Bytes) -> io::Result<()> {
        let piece = self.convert(piece);
        self.stream.push(piece)
    }

    fn finish(&mut self) -> io::Result<()> {
        let end = self.end();
        self.stream.push(end.unwrap_or_default())?;
        self.stream.finish()
    }
}

/// A span's [`WholeLines`], less any byte order mark, as a mapper's input.
///
/// Every byte has to be looked at. But a piece of a plain file that turns out to need no change is
/// then spliced from the file, which costs far less than writing it.
pub(crate) struct LineSegments<'a> {
    lines: WholeLines<'a, Peeked<Box<dyn Source>>>,
    /// What is spliced is counted as input when it is, and the rest here.
    file: Option<(OpenFile, Context)>,
    offset: u64,
}

impl<'a> LineSegments<'a> {
    pub fn new(
        context: &Context,
        lines: SpanLines,
        may_splice: bool,
        line_count: &'a Counter,
    ) -> Result<Self> {
        let SpanLines {
            mut source,
            mut offset,
            stored,
        } = lines;
        let file = stored
            .filter(|it| may_splice && it.file.local().is_some())
            .map(|stored| {
                source = Box::new(stored.clone().into_source(context).uncounted());
                (stored.file, context.clone())
            });
        let mut source = Peeked::new(source);
        if offset == 0 && source.peek(UTF8_BOM.len())?.starts_with(UTF8_BOM) {
            offset = source.head.split_to(UTF8_BOM.len()).len() as u64;
        }
        Ok(Self {
            lines: WholeLines::new(source, line_count),
            file,
            offset,
        })
    }
}

impl Iterator for LineSegments<'_> {
    type Item = Result<Segment<'static>>;

    fn next(&mut self) -> Option<Self::Item> {
        let piece = match self.lines.stream.pull() {
            Ok(Some(piece)) => piece,
            Ok(None) => return self.lines.end().map(|end| Ok(Segment::stream(end))),
            Err(error) => return Some(Err(error.into())),
        };
        let (start, place) = (self.offset, piece.as_ptr_range());
        self.offset += piece.len() as u64;
        let converted = self.lines.convert(piece.clone());
        Some(Ok(match &self.file {
            Some((file, _)) if converted.as_ptr_range() == place => {
                Segment::File(file.range(start..self.offset))
            }
            Some((_, context)) => {
                context.control.counters.input_bytes.add(piece.len() as u64);
                Segment::stream(converted)
            }
            None => Segment::stream(converted),
        }))
    }
}

/// Counts lines as Hadoop would, in bytes that are left as they are.
pub struct LineCounter {
    terminator_count: u64,
    last_byte: Option<u8>,
    /// The first bytes of a file, for as long as they may be a byte order mark alone.
    start: Option<Vec<u8>>,
}

impl LineCounter {
    /// The bytes will come from `offset` of their file.
    pub fn new(offset: u64) -> Self {
        Self {
            terminator_count: 0,
            last_byte: None,
            start: (offset == 0).then(Vec::new),
        }
    }

    pub fn add(&mut self, piece: &[u8]) {
        let lone_crs = memchr_iter(b'\r', piece).filter(|at| piece.get(at + 1) != Some(&b'\n'));
        self.terminator_count += (memchr_iter(b'\n', piece).count() + lone_crs.count()) as u64;
        self.terminator_count -=
            u64::from(self.last_byte == Some(b'\r') && piece.starts_with(b"\n"));
        self.last_byte = piece.last().copied().or(self.last_byte);
        self.start
            .take_if(|start| start.len() + piece.len() > UTF8_BOM.len());
        self.start.iter_mut().for_each(|start| start.extend(piece));
    }

    pub fn total(&self) -> u64 {
        let is_mid_line = !matches!(self.last_byte, None | Some(b'\n' | b'\r'));
        self.terminator_count + u64::from(is_mid_line && self.start.as_deref() != Some(UTF8_BOM))
    }
}
