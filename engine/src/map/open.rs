//! Opens an input as lines: decoded, with its byte order mark and header set apart.

use std::sync::{Arc, Mutex, OnceLock};

use pipemill_codecs::{BUFFER_BYTES, Bytes, Source};

use super::Chunking;
use super::filter::{LfOnly, Terminated};
use super::line_ends::Tally;
use crate::context::{Context, lock};
use crate::control::Cancel;
use crate::error::{Error, Result};
use crate::feed::{Feed, Segment};
use crate::input::{Content, Input, Peeked};
use crate::job::Job;
use crate::read::{FileRange, PipeWatch};

const HEADER_BYTES_MAX: usize = 16 << 20;
pub const UTF8_BOM: &[u8] = b"\xEF\xBB\xBF";
pub const UTF16_BOMS: [&[u8]; 2] = [b"\xFF\xFE", b"\xFE\xFF"];

pub struct Opened {
    pub header: Bytes,
    pub body: Body,
    /// What comes before the body.
    pub taken: Tally,
    /// In UTF-16 a byte that looks like a terminator is no place to cut.
    pub is_utf16: bool,
}

pub enum Body {
    /// A large plain file, and the terminator that its last line lacks.
    File(FileRange, Bytes),
    /// Anything else, and the pipe that it comes straight from.
    Stream(Box<dyn Source>, Option<PipeWatch>),
}

impl Body {
    pub fn into_segments<'a>(self) -> Vec<Segment<'a>> {
        match self {
            Self::File(range, supplied) => vec![Segment::File(range), Segment::stream(supplied)],
            Self::Stream(source, _) => vec![Segment::Stream(source)],
        }
    }
}

pub struct Opener<'a> {
    pub context: &'a Context,
    pub job: &'a Job,
    /// For each input, how many stored bytes follow it. A pipe counts as one.
    bytes_after: Vec<u64>,
    /// The input that was opened early for its header, since a pipe cannot be opened twice.
    early: Mutex<Option<(usize, Opened)>>,
    early_abandon: Cancel,
    first_header: OnceLock<Bytes>,
}

impl<'a> Opener<'a> {
    pub fn new(context: &'a Context, job: &'a Job) -> Self {
        let mut bytes_after = vec![0; job.inputs.len()];
        if let Some(last) = bytes_after.last_mut() {
            *last = context.portion.is_followed.into();
        }
        for index in (1..job.inputs.len()).rev() {
            bytes_after[index - 1] =
                bytes_after[index] + job.inputs[index].size_bytes().unwrap_or(1);
        }
        Self {
            context,
            job,
            bytes_after,
            early: Mutex::new(None),
            early_abandon: Cancel::default(),
            first_header: OnceLock::new(),
        }
    }

    pub fn bytes_after(&self, index: usize) -> u64 {
        self.bytes_after.get(index).copied().unwrap_or(0)
    }

    /// How many stored bytes there are in all.
    pub fn job_bytes(&self) -> u64 {
        let first_bytes = self.job.inputs.first().and_then(|input| input.size_bytes());
        first_bytes.unwrap_or(0) + self.bytes_after(0)
    }

    pub fn has_input_after(&self, index: usize) -> bool {
        self.bytes_after(index) > 0
    }

    /// The first input that has a header, and that header.
    pub fn first_header(&self) -> Result<Option<(Arc<Input>, Bytes)>> {
        if let Some((input, header)) = &self.context.portion.header {
            let header = self.first_header.get_or_init(|| header.clone());
            return Ok(Some((Arc::clone(input), header.clone())));
        }
        for index in (0..self.job.inputs.len()).take_while(|_| self.job.map.header_lines > 0) {
            let opened = self.open(index, &self.early_abandon)?;
            if !opened.header.is_empty() {
                let header = self
                    .first_header
                    .get_or_init(|| opened.header.clone())
                    .clone();
                *lock(&self.early) = Some((index, opened));
                return Ok(Some((Arc::clone(&self.job.inputs[index]), header)));
            }
        }
        Ok(None)
    }

    /// The header for a mapper whose inputs are all empty, and so have none.
    pub fn stand_in_header(&self) -> Bytes {
        self.first_header.get().cloned().unwrap_or_default()
    }

    /// The offset after the first line end in `bytes`. A final CR may be half of one, and is not it.
    pub fn line_end(&self, bytes: &[u8]) -> Option<usize> {
        if !self.job.map.normalises_line_ends {
            return Some(memchr::memchr(self.job.terminator, bytes)? + 1);
        }
        let at = memchr::memchr2(b'\n', b'\r', bytes)?;
        match bytes[at..] {
            [b'\r'] => None,
            [b'\r', b'\n', ..] => Some(at + 2),
            _ => Some(at + 1),
        }
    }

    /// What ends a wait on any of these inputs, when opened with it.
    pub fn abandon_for(&self, indices: &std::ops::Range<usize>) -> Cancel {
        match &*lock(&self.early) {
            Some((index, _)) if indices.contains(index) => self.early_abandon.clone(),
            _ => Cancel::default(),
        }
    }

    /// `feed` with the line ends that the job asks for.
    pub fn converted<'f>(&self, feed: Feed<'f>) -> Feed<'f> {
        if self.job.map.normalises_line_ends {
            feed.through(LfOnly::new)
        } else {
            feed
        }
    }

    pub fn open(&self, index: usize, abandon: &Cancel) -> Result<Opened> {
        if let Some((_, opened)) = lock(&self.early).take_if(|(early, _)| *early == index) {
            return Ok(opened);
        }
        let (context, input) = (self.context, &self.job.inputs[index]);
        let stored = input.open_stored(context, abandon)?;
        let is_plain = stored.codec.is_none();
        let is_unordered = matches!(self.job.map.chunking, Chunking::Unordered);
        let is_followed = is_unordered || self.has_input_after(index);

        if let Some(file) = stored
            .file
            .filter(|file| is_plain && file.size_bytes() > BUFFER_BYTES as u64)
        {
            let mut top = Peeked::new(file.range(0..u64::MAX).into_source(context).uncounted());
            let (header, offset, is_utf16) = if self.job.map.header_lines > 0 {
                self.take_top(input, &mut top)?
            } else {
                self.take_top(
                    input,
                    &mut Peeked::new(file.read_at(context, 0, UTF8_BOM.len())?),
                )?
            };
            let window = context.portion.window(index, self.job.inputs.len());
            let counters = &context.control.counters;
            counters
                .input_bytes
                .add(offset.saturating_sub(window.start));
            let offset = offset.max(window.start);
            let terminator = [self.job.terminator];
            let has_last_line = offset < file.size_bytes() && window.end == u64::MAX;
            let is_joining = is_followed && !is_utf16 && has_last_line;
            let lacks_end =
                is_joining && file.read_at(context, file.size_bytes() - 1, 1)? != terminator[..];
            let supplied = Bytes::copy_from_slice(&terminator[..usize::from(lacks_end)]);
            let body = Body::File(file.range(offset..window.end), supplied);
            return Ok(Opened {
                taken: self.taken(offset),
                header,
                body,
                is_utf16,
            });
        }

        let mut content = Peeked::new(Content::new(
            context,
            &input.path,
            stored.codec,
            false,
            stored.source,
        ));
        let (header, offset, is_utf16) = self.take_top(input, &mut content)?;
        // The sort ends a task's last line, so this only keeps it apart from the rest of a pack.
        let is_sorted_as_is = self.job.map.step.is_identity()
            && self.job.reduce.is_some()
            && matches!(self.job.map.chunking, Chunking::Auto);
        let source: Box<dyn Source> = match is_followed && (!is_utf16 || is_sorted_as_is) {
            true => Box::new(Terminated::new(content, self.job.terminator)),
            false => Box::new(content),
        };
        let body = Body::Stream(source, stored.pipe.filter(|_| is_plain));
        Ok(Opened {
            taken: self.taken(offset),
            header,
            body,
            is_utf16,
        })
    }

    fn taken(&self, length_bytes: u64) -> Tally {
        Tally::new(self.job.map.header_lines, length_bytes)
    }

    /// Takes the byte order mark, if unwanted, and the header. Returns the header, how many bytes
    /// were taken, and whether the text is UTF-16.
    fn take_top(
        &self,
        input: &Input,
        content: &mut Peeked<impl Source>,
    ) -> Result<(Bytes, u64, bool)> {
        let (map, terminator) = (&self.job.map, self.job.terminator);
        let start = content.peek(UTF8_BOM.len())?;
        let is_utf16 = UTF16_BOMS.iter().any(|bom| start.starts_with(bom));
        let has_unwanted_bom =
            (map.drops_bom || map.normalises_line_ends) && start.starts_with(UTF8_BOM);
        if is_utf16 {
            self.report_utf16(input)?;
        }
        let bom_bytes = if has_unwanted_bom { UTF8_BOM.len() } else { 0 };

        let (mut end, mut line_count) = (bom_bytes, 0);
        while line_count < map.header_lines {
            if let Some(length) = self.line_end(&content.head[end..]) {
                (end, line_count) = (end + length, line_count + 1);
            } else if content.head.len() > HEADER_BYTES_MAX {
                let cause = format!("the header is longer than {} MiB", HEADER_BYTES_MAX >> 20);
                return Err(Error::input(&input.path, cause));
            } else if !content.extend()? {
                end = content.head.len();
                break;
            }
        }
        let mut header = content.head.split_to(end)[bom_bytes..].to_vec();
        if header.last().is_some_and(|last| *last != terminator) {
            header.push(terminator);
        }
        Ok((header.into(), end as u64, is_utf16))
    }

    fn report_utf16(&self, input: &Input) -> Result<()> {
        let map = &self.job.map;
        let cause = "this looks like UTF-16 text";
        if map.header_lines > 0 || map.normalises_line_ends {
            let cause = format!("{cause}; convert it first, with `iconv -f UTF-16 -t UTF-8`");
            return Err(Error::input(&input.path, cause));
        }
        let warning = format!(
            "{}: {cause}; it is passed on whole and undecoded",
            input.path.display()
        );
        self.context.control.observer.warning(&warning);
        Ok(())
    }
}
