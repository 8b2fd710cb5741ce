//! Drives the real program, a module to a topic.

mod compress;
mod remove;
mod run;
mod stand_in;
mod support;
