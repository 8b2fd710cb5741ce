//! A range of a regular file, as a stream.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pipemill_codecs::{BUFFER_BYTES, Bytes, InOrder, Scratch, Source};

use super::read_at;
use crate::context::Context;
use crate::control::Cancel;
use crate::error::{Doing, Error, Result};
use crate::resources::ReaderKind;
use crate::storage::{Download, RemoteFile, Traffic};
use crate::trace::Stage;

/// A regular file that is open for reading, up to the size that it had when listed.
#[derive(Clone)]
pub struct OpenFile(Arc<Shared>);

struct Shared {
    backing: Backing,
    path: PathBuf,
    size_bytes: u64,
}

pub(crate) enum Backing {
    Local(File),
    Remote(RemoteFile),
}

impl OpenFile {
    pub(crate) fn new(file: File, path: &Path, size_bytes: u64) -> Self {
        Self(Arc::new(Shared {
            backing: Backing::Local(file),
            path: path.to_owned(),
            size_bytes,
        }))
    }

    pub(crate) fn remote(file: RemoteFile) -> Self {
        Self(Arc::new(Shared {
            path: file.entry.path.clone(),
            size_bytes: file.entry.size_bytes,
            backing: Backing::Remote(file),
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
        if let Backing::Remote(file) = self.backing() {
            let _timer = context.control.counters.time(Stage::Read);
            let mut download = file.download(offset..offset + length as u64, &context.traffic);
            return Ok(download.pull()?.unwrap_or_default());
        }
        let reader = &context.reader;
        let read = |scratch: &mut Scratch| self.read_exact(scratch, reader.kind, offset, length);
        reader.lanes.run(read)
    }

    /// All of it, for work that comes before a job and its lanes.
    pub fn into_plain_source(self, cancel: &Cancel) -> Box<dyn Source> {
        self.range(0..u64::MAX).into_plain_source(cancel)
    }

    pub(crate) fn backing(&self) -> &Backing {
        &self.0.backing
    }

    /// Its descriptor, unless it is remote.
    pub(crate) fn local(&self) -> Option<&File> {
        match self.backing() {
            Backing::Local(file) => Some(file),
            Backing::Remote(_) => None,
        }
    }

    pub(crate) fn path(&self) -> &Path {
        &self.0.path
    }

    /// Fails if the file has become shorter than it was listed.
    pub(crate) fn check_size(&self) -> Result<()> {
        let metadata = self.local().map(File::metadata).transpose();
        if metadata
            .doing("read", self.path())?
            .is_some_and(|it| it.len() < self.0.size_bytes)
        {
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
        let file = self.local().expect("a remote file is downloaded");
        let piece = read_at(scratch, kind, file, offset, length);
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
    /// The bytes as a stream, for work outside a job and its lanes.
    pub fn into_plain_source(self, cancel: &Cancel) -> Box<dyn Source> {
        match self.file.backing() {
            Backing::Remote(file) => {
                Box::new(file.download(self.range, &Traffic::for_one_stream(cancel)))
            }
            Backing::Local(_) => Box::new(PlainSource(self)),
        }
    }

    /// The bytes as a stream, read ahead in parallel and counted as input.
    pub fn into_source(self, context: &Context) -> FileSource {
        let download = match self.file.backing() {
            Backing::Remote(file) => Some(file.download(self.range.clone(), &context.traffic)),
            Backing::Local(_) => None,
        };
        FileSource {
            download,
            ahead: InOrder::new(&context.reader.lanes),
            context: context.clone(),
            unread: self,
            counted: true,
        }
    }
}

/// A local file, read on the caller's thread.
struct PlainSource(FileRange);

impl Source for PlainSource {
    fn pull(&mut self) -> io::Result<Option<Bytes>> {
        let FileRange { file, range } = &mut self.0;
        let length = (range.end - range.start).min(BUFFER_BYTES as u64) as usize;
        let piece = file.read_exact(
            &mut Scratch::default(),
            ReaderKind::Pread,
            range.start,
            length,
        )?;
        range.start += length as u64;
        Ok((length > 0).then_some(piece))
    }
}

/// See [`FileRange::into_source`].
pub struct FileSource {
    /// Takes the place of the reading lanes.
    download: Option<Download>,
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
        if let Some(download) = &mut self.download {
            let _timer = self.context.control.counters.time(Stage::Read);
            return download.pull().map_err(Error::from).transpose();
        }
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
