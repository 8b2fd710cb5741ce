//! The usual ways to fill in a [`Job`], as a chain of calls. Its fields have the rest.

use std::path::PathBuf;
use std::sync::Arc;

use pipemill_codecs::Encoding;

use crate::each_line::{EachLine, LineResult};
use crate::job::Job;
use crate::output::{Folder, Target};
use crate::reduce::Reduce;
use crate::step::Step;

impl Job {
    /// Passes chunks of whole lines through `step`, such as a [`Shell`](crate::Shell) command.
    pub fn map(mut self, step: impl Step + 'static) -> Self {
        self.map.step = Arc::new(step);
        self
    }

    /// Passes each line through a closure, as [`EachLine`] describes.
    pub fn map_lines(
        self,
        work: impl Fn(&[u8], &mut Vec<u8>) -> LineResult + Send + Sync + 'static,
    ) -> Self {
        let step = EachLine::new(self.terminator, work);
        self.map(step)
    }

    /// Sorts what the mapper writes as `reduce` says, and drops the inputs' byte order marks.
    pub fn sort(mut self, reduce: Reduce) -> Self {
        self.map.drops_bom = true;
        self.reduce = Some(reduce);
        self
    }

    /// Passes the sorted lines through `step`. Unless [`Job::sort`] has said otherwise, they are
    /// sorted by the text before their first TAB.
    pub fn reduce(mut self, step: impl Step + 'static) -> Self {
        let sort = self.reduce.take().unwrap_or_default();
        self.sort(Reduce {
            step: Arc::new(step),
            ..sort
        })
    }

    /// Writes one file, compressed as its suffix says.
    pub fn to_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.output.target = Target::File(path.into());
        self.output.encoding = self.output.target.named_codec().map(Encoding::new);
        self
    }

    /// Writes a folder of parts.
    pub fn to_folder(mut self, path: impl Into<PathBuf>, encoding: Option<Encoding>) -> Self {
        self.output.encoding = encoding;
        self.output.target = Target::Folder(Folder::new(path));
        self
    }
}
