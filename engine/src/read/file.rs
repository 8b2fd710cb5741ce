//! A range of a regular file, as a stream.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pipemill_codecs::{BUFFER_BYTES, Bytes, InOrder, Scratch, Source};

use super::read_at;
use crate::context::Context;
use crate::error::{Doing, Error, Result};
use crate::resources::ReaderKind;

/// A regular file that is open for reading, up to the size that it had when listed.
#[derive(Clone)]
pub struct OpenFile(Arc<Shared>);

struct Shared {
    file: File,
    path: PathBuf,
    size_bytes: u64,
}

impl OpenFile {
    pub(crate) fn new(file: File, path: &Path, size_bytes: u64) -> Self {
        Self(Arc::new(Shared {
            file,
            path: path.to_owned(),
            size_bytes,
        }))
    }

    /// Its size when listed.
    pub fn size_bytes(&self) -> u64 {
        self.0.size_bytes
    }

    /// The part of `range` that lies within the file.
    pub fn range(&self, range: Range<u64>) -> FileRange {
        let end = range.end.min(self.0.size_bytes);
        FileRange {
            file: self.clone(),
            range: range.start.min(end)..end,
        }
    }

    /// Reads up to `length` bytes, at most [`BUFFER_BYTES`], on this thread. Fewer come only at
    /// the end of the file.
    pub fn read_at(&self, context: &Context, offset: u64, length: usize) -> Result<Bytes> {
        let available = self.0.size_bytes.saturating_sub(offset);
        let length = available.min(length.min(BUFFER_BYTES) as u64) as usize;
        let reader = &context.reader;
        let read = |scratch: &mut Scratch| self.read_exact(scratch, reader.kind, offset, length);
        reader.lanes.run(read)
    }

    pub(crate) fn file(&self) -> &File {
        &self.0.file
    }

    pub(crate) fn path(&self) -> &Path {
        &self.0.path
    }

    /// Fails if the file has become shorter than it was listed.
    pub(crate) fn check_size(&self) -> Result<()> {
        let metadata = self.file().metadata().doing("read", self.path())?;
        if metadata.len() < self.0.size_bytes {
            return Err(self.shrunk());
        }
        Ok(())
    }

    pub(crate) fn shrunk(&self) -> Error {
        Error::input(self.path(), "the file shrank while it was being read")
    }

    fn read_exact(
        &self,
        scratch: &mut Scratch,
        kind: ReaderKind,
        offset: u64,
        length: usize,
    ) -> Result<Bytes> {
        let piece = read_at(scratch, kind, self.file(), offset, length);
        let piece = piece.doing("read", self.path())?;
        if piece.len() < length {
            return Err(self.shrunk());
        }
        Ok(piece)
    }
}

/// Bytes of a file that have not been read, and may reach a child without being.
#[derive(Clone)]
pub struct FileRange {
    pub(crate) file: OpenFile,
    pub(crate) range: Range<u64>,
}

impl FileRange {
    /// The bytes as a stream, read ahead in parallel and counted as input.
    pub fn into_source(self, context: &Context) -> FileSource {
        FileSource {
            ahead: InOrder::new(&context.reader.lanes),
            context: context.clone(),
            unread: self,
            counted: true,
        }
    }
}

/// See [`FileRange::into_source`].
pub struct FileSource {
    context: Context,
    unread: FileRange,
    ahead: InOrder<Result<Bytes>>,
    counted: bool,
}

impl FileSource {
    /// Leaves these bytes out of the job's input counter.
    pub fn uncounted(mut self) -> Self {
        self.counted = false;
        self
    }

    fn next_piece(&mut self) -> Option<Result<Bytes>> {
        let FileRange { file, range } = &mut self.unread;
        while !range.is_empty() && !self.ahead.is_full() {
            let offset = range.start;
            let length = (range.end - offset).min(BUFFER_BYTES as u64) as usize;
            range.start += length as u64;
            if range.is_empty() && self.ahead.is_empty() {
                return Some(file.read_at(&self.context, offset, length));
            }
            let (file, kind) = (file.clone(), self.context.reader.kind);
            self.ahead
                .push(move |scratch| file.read_exact(scratch, kind, offset, length));
        }
        self.ahead.pop()
    }
}

impl Source for FileSource {
    fn pull(&mut self) -> io::Result<Option<Bytes>> {
        self.context.control.cancel.check()?;
        let piece = self.next_piece().transpose()?;
        if let Some(piece) = piece.as_ref().filter(|_| self.counted) {
            self.context
                .control
                .counters
                .input_bytes
                .add(piece.len() as u64);
        }
        Ok(piece)
    }
}
