//! From an input's stored bytes to its content: recognising a codec, and decoding it.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pipemill_codecs::{BUFFER_BYTES, Bytes, Codec, DecodeNote, DecodeOptions, Decoder, Source};

use super::Input;
use crate::context::Context;
use crate::control::Cancel;
use crate::error::{Error, Result};
use crate::read::{OpenFile, PipeSource, PipeWatch};
use crate::trace::{Serial, Stage, Strand};

/// A source whose first bytes can be looked at, and taken, before the rest.
pub(crate) struct Peeked<S> {
    pub head: Bytes,
    rest: S,
}

impl<S: Source> Peeked<S> {
    pub fn new(rest: S) -> Self {
        let head = Bytes::new();
        Self { head, rest }
    }

    /// Lengthens the head by a piece. False at the end of the stream.
    pub fn extend(&mut self) -> io::Result<bool> {
        let Some(piece) = self.rest.pull()? else {
            return Ok(false);
        };
        self.head = match self.head.is_empty() {
            true => piece,
            false => [&self.head[..], &piece].concat().into(),
        };
        Ok(true)
    }

    /// At least `length` bytes, unless the stream is shorter.
    pub fn peek(&mut self, length: usize) -> io::Result<&[u8]> {
        while self.head.len() < length && self.extend()? {}
        Ok(&self.head)
    }
}

impl<S: Source> Source for Peeked<S> {
    fn pull(&mut self) -> io::Result<Option<Bytes>> {
        match self.head.pull()? {
            None => self.rest.pull(),
            head => Ok(head),
        }
    }
}

/// An open input, not yet decoded.
pub(crate) struct Stored {
    pub source: Peeked<Box<dyn Source>>,
    /// The codec that it is stored in.
    pub codec: Option<Codec>,
    /// The file behind `source`, unless that is a pipe.
    pub file: Option<OpenFile>,
    /// The pipe behind `source`, unless that is a file.
    pub pipe: Option<PipeWatch>,
}

impl Input {
    /// The content of this input, decoded.
    pub fn open(&self, context: &Context) -> Result<Content> {
        let stored = self.open_stored(context, &Cancel::default())?;
        Ok(Content::new(
            context,
            &self.path,
            stored.codec,
            false,
            stored.source,
        ))
    }

    /// `abandon` ends a wait on a pipe without stopping the job.
    pub(crate) fn open_stored(&self, context: &Context, abandon: &Cancel) -> Result<Stored> {
        if self.size_bytes.is_some() {
            return self.stored_in(context, self.open_file()?);
        }
        let pipe = Arc::new(self.open_descriptor()?);
        let source = PipeSource::new(context, pipe, &self.path, abandon);
        let pipe = source.watch();
        let mut source = Peeked::new(Box::new(source) as Box<dyn Source>);
        let codec = self.decoding.codec(&self.path, || {
            Ok(Bytes::copy_from_slice(source.peek(Codec::DETECT_BYTES)?))
        })?;
        Ok(Stored {
            source,
            codec,
            file: None,
            pipe: Some(pipe),
        })
    }

    /// As [`Input::open_stored`], on a file that is already open.
    pub(crate) fn stored_in(&self, context: &Context, file: OpenFile) -> Result<Stored> {
        let source = file.range(0..u64::MAX).into_source(context);
        let mut source = Peeked::new(Box::new(source) as Box<dyn Source>);
        // A small file is read once, whole. A large one may never be read here at all.
        let codec = self.decoding.codec(&self.path, || {
            match file.size_bytes() <= BUFFER_BYTES as u64 {
                true => Ok(source.extend().map(|_| source.head.clone())?),
                false => file.read_at(context, 0, Codec::DETECT_BYTES),
            }
        })?;
        Ok(Stored {
            source,
            codec,
            file: Some(file),
            pipe: None,
        })
    }
}

impl Stored {
    /// Whether it starts as a compressed file does, however it is being read.
    pub fn has_signature(&mut self) -> Result<bool> {
        Ok(Codec::detect(self.source.peek(Codec::DETECT_BYTES)?).is_some())
    }
}

/// Stored bytes that were passed over in decoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Flaw {
    /// Something that is not compressed data follows the end.
    TrailingJunk,
    /// Salvage skipped damaged data.
    Lost,
}

/// The decoded bytes of an input. Its errors name the input, and its warnings go to the observer.
pub struct Content {
    body: Body,
    strand: Strand<()>,
    context: Context,
    path: PathBuf,
    flaw: Option<Flaw>,
}

enum Body {
    Plain(Box<dyn Source>),
    Coded(Box<Decoder<Box<dyn Source>>>),
}

impl Content {
    /// Decodes `stored`, which came from `path`. With `salvage`, damage is skipped and reported.
    pub fn new(
        context: &Context,
        path: &Path,
        codec: Option<Codec>,
        salvage: bool,
        stored: impl Source + 'static,
    ) -> Self {
        let stored: Box<dyn Source> = Box::new(stored);
        let options = DecodeOptions {
            salvage,
            memory_bytes_max: Some(context.budget.memory_bytes),
        };
        let body = match codec {
            Some(codec) => {
                let workers = context.workers_for(Stage::Decompress);
                Body::Coded(Decoder::new(codec, options, &workers, stored).into())
            }
            None => Body::Plain(stored),
        };
        Self {
            body,
            strand: context.control.counters.strand(Serial::Input, ()),
            context: context.clone(),
            path: path.to_owned(),
            flaw: None,
        }
    }

    /// The worst that has been passed over so far.
    pub fn flaw(&self) -> Option<Flaw> {
        self.flaw
    }
}

impl Source for Content {
    fn pull(&mut self) -> io::Result<Option<Bytes>> {
        let decoder = match &mut self.body {
            Body::Plain(source) => return self.strand.time(|()| source.pull()),
            Body::Coded(decoder) => decoder,
        };
        self.context.control.cancel.check()?;
        let piece = self.strand.time(|()| decoder.pull());
        for note in decoder.take_notes() {
            self.flaw = self.flaw.max(Some(match note {
                DecodeNote::TrailingJunk { .. } => Flaw::TrailingJunk,
                DecodeNote::Lost { .. } => Flaw::Lost,
            }));
            let warning = format!("{}: {note}", self.path.display());
            self.context.control.observer.warning(&warning);
        }
        piece.map_err(|error| match Error::from(error) {
            Error::Other(source) => Error::Damaged {
                path: self.path.clone(),
                source,
            }
            .into(),
            named => named.into(),
        })
    }
}
