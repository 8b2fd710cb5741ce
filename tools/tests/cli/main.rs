//! Drives the real program, a module to a topic.

mod run;
mod support;
