//! Drives the real program against real HDFS, YARN and S3 servers, a module to a topic.
//!
//! Every test here is ignored. `tools/hadoop/cluster-test` starts the servers and runs them.

mod fs;
mod mrjob;
mod odd_servers;
mod relay;
mod storage;
#[allow(dead_code, reason = "shared with the other test binary")]
#[path = "../cli/support.rs"]
mod support;
mod yarn;
