//! What the `pipemill` command shares with its benchmark suite. Not a stable interface: the
//! libraries are `pipemill-engine` and `pipemill-codecs`.

pub mod measure;
pub mod table;
pub mod units;
