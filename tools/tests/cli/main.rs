//! Drives the real program, a module to a topic.

mod bench;
mod compress;
mod generate;
mod progress;
mod remove;
mod report;
mod run;
mod stand_in;
mod support;
