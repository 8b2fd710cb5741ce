//! The input of one task.

use std::io;

use pipemill_codecs::{Bytes, Source};

use crate::context::Context;
use crate::control::Cancel;
use crate::error::Result;
use crate::read::FileRange;

/// One stretch of a [`Feed`].
pub(crate) enum Segment<'a> {
    /// Plain bytes of a file, which a child can be given without our reading them.
    File(FileRange),
    Stream(Box<dyn Source + 'a>),
}

impl<'a> Segment<'a> {
    pub fn stream(source: impl Source + 'a) -> Self {
        Self::Stream(Box::new(source))
    }
}

/// The input of one task, opened only as far as it is read.
pub struct Feed<'a> {
    context: Context,
    current: Option<Box<dyn Source + 'a>>,
    pub(crate) segments: Box<dyn Iterator<Item = Result<Segment<'a>>> + Send + 'a>,
    /// Set when the step wants no more, to end a wait on a pipe.
    pub(crate) abandon: Cancel,
}

impl<'a> Feed<'a> {
    /// A feed of whatever `source` gives.
    pub fn new(context: &Context, source: impl Source + 'a) -> Self {
        Self::of_segments(context, Cancel::default(), [Ok(Segment::stream(source))])
    }

    /// A feed of the plain bytes of a file, which can be spliced to a child.
    pub fn of_file(context: &Context, range: FileRange) -> Self {
        Self::of_segments(context, Cancel::default(), [Ok(Segment::File(range))])
    }

    pub(crate) fn of_segments(
        context: &Context,
        abandon: Cancel,
        segments: impl IntoIterator<Item = Result<Segment<'a>>, IntoIter: Send + 'a>,
    ) -> Self {
        Self {
            context: context.clone(),
            current: None,
            segments: Box::new(segments.into_iter()),
            abandon,
        }
    }

    /// The same feed, passed through a filter.
    pub fn through<S: Source + 'a>(self, filter: impl FnOnce(Self) -> S) -> Self {
        let (context, abandon) = (self.context.clone(), self.abandon.clone());
        Self::of_segments(&context, abandon, [Ok(Segment::stream(filter(self)))])
    }

    /// What is left of the stretch being read, or else the next.
    pub(crate) fn next_segment(&mut self) -> Result<Option<Segment<'a>>> {
        match self.current.take() {
            Some(source) => Ok(Some(Segment::Stream(source))),
            None => self.segments.next().transpose(),
        }
    }
}

impl Source for Feed<'_> {
    fn pull(&mut self) -> io::Result<Option<Bytes>> {
        self.context.control.cancel.check()?;
        while let Some(segment) = self.next_segment()? {
            let mut source = match segment {
                Segment::File(range) => Box::new(range.into_source(&self.context)),
                Segment::Stream(source) => source,
            };
            if let Some(piece) = source.pull()? {
                self.current = Some(source);
                return Ok(Some(piece));
            }
        }
        Ok(None)
    }
}
