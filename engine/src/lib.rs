//! Runs lines through programs on every core, then sorts and compresses them.
//!
//! Describe a [`Job`] and run it. The engine prints nothing: messages go to an [`Observer`].
//!
//! ```
//! use std::sync::Arc;
//! use pipemill_engine::{Control, Input, Job, Shell, Target};
//!
//! let dir = tempfile::tempdir()?;
//! std::fs::write(dir.path().join("app.log"), "INFO up\nERROR down\n")?;
//!
//! let mut job = Job::new([Input::at(dir.path().join("app.log"))?]);
//! job.map.step = Arc::new(Shell::new("grep ERROR"));
//! job.output.target = Target::File(dir.path().join("errors"));
//! job.run(&Control::default())?;
//!
//! assert_eq!(std::fs::read(dir.path().join("errors"))?, b"ERROR down\n");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![warn(missing_docs)]

mod aggregate;
mod archive;
mod attributes;
mod context;
mod control;
mod error;
mod feed;
mod gather;
pub mod hadoop;
mod input;
mod job;
mod map;
mod output;
pub mod process;
mod read;
mod reduce;
mod resources;
mod resume;
mod shell;
mod sort;
mod spool;
mod step;
mod trace;

pub use aggregate::Aggregate;
pub use archive::{FileOutcome, PerFile, PerFileTarget, Selected, Selection, is_named_for};
pub use context::{Context, Services};
pub use control::{Cancel, Control, Counter, Counters, Observer, Phase};
pub use error::{Error, Result};
pub use feed::Feed;
pub use input::{Content, Decoding, Flaw, Input, Listing, list};
pub use job::Job;
pub use map::{BadLines, Chunking, Map};
pub use output::{Folder, Output, Target};
pub use read::{FileRange, FileSource, OpenFile};
pub use reduce::{Combine, Reduce};
pub use resources::{JOBS_MAX, MEMORY_BYTES_MIN, ReaderKind, Resources};
pub use resume::Resume;
pub use shell::Shell;
pub use sort::{
    Frame, KeyFields, KeyOrder, KeySpec, PARTITIONS_MAX, Partitioner, RECORD_BYTES_MAX, Records,
};
pub use step::{Excerpt, Identity, Role, Span, Step, Task};
pub use trace::{Bar, Stage, Times, Trace};
