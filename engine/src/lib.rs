//! Runs lines through programs on every core, then sorts and compresses them.
//!
//! Describe a [`Job`] and run it. The engine prints nothing: messages go to an [`Observer`], and a
//! [`Control`] stops a job and counts its work.
//!
//! A mapper can be any program:
//!
//! ```
//! use pipemill_engine::{Control, Input, Job, Shell};
//!
//! let dir = tempfile::tempdir()?;
//! std::fs::write(dir.path().join("app.log"), "INFO up\nERROR down\n")?;
//!
//! Job::new([Input::at(dir.path().join("app.log"))?])
//!     .map(Shell::new("grep ERROR"))
//!     .to_file(dir.path().join("errors"))
//!     .run(&Control::default())?;
//!
//! assert_eq!(std::fs::read(dir.path().join("errors"))?, b"ERROR down\n");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Or a closure. This counts the lines of each level in a folder of logs, compressed or not:
//!
//! ```
//! use pipemill_engine::{Control, Job, Shell, list};
//!
//! # let dir = tempfile::tempdir()?;
//! # let (logs, levels) = (dir.path().join("logs"), dir.path().join("levels"));
//! # std::fs::create_dir(&logs)?;
//! # std::fs::write(logs.join("app.log"), "INFO up\nERROR down\nINFO up\n")?;
//! Job::new(list(&[logs])?.inputs)
//!     .map_lines(|line, out| {
//!         out.extend(line.iter().take_while(|byte| **byte != b' '));
//!         out.push(b'\n');
//!         Ok(())
//!     })
//!     .reduce(Shell::new("uniq -c"))
//!     .to_file(&levels)
//!     .run(&Control::default())?;
//!
//! assert_eq!(std::fs::read_to_string(levels)?, "      1 ERROR\n      2 INFO\n");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![warn(missing_docs)]

mod aggregate;
mod archive;
mod attributes;
mod builder;
mod context;
mod control;
mod each_line;
mod error;
mod feed;
mod gather;
pub mod hadoop;
mod handoff;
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
pub mod spread;
mod step;
pub mod storage;
mod trace;
mod transfer;

pub use aggregate::Aggregate;
pub use archive::{FileOutcome, PerFile, PerFileTarget, Selected, Selection, is_named_for};
pub use context::{Context, Services};
pub use control::{Cancel, Control, Counter, Counters, Observer, Phase};
pub use each_line::{EachLine, LineResult};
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
pub use trace::{Bar, Serial, Stage, Times, Trace};
pub use transfer::{FileCopy, Joining, Transfer};
