//! Drives the real program, a module to a topic.

mod bad_lines;
mod bench;
mod compress;
#[cfg(target_arch = "x86_64")]
mod faults;
mod fs;
mod fs_peer;
mod generate;
mod hadoop;
mod hadoop_random;
mod hardship;
mod manual;
mod on_hadoop;
mod progress;
mod remove;
mod report;
mod resume;
mod retries;
mod run;
mod signals;
mod sort;
mod sort_aggregate;
mod sort_lines;
mod stand_in;
mod streaming;
mod streaming_formats;
mod streaming_tasks;
mod support;
