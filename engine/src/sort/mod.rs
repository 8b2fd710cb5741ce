//! The stable external sorter.

#![expect(dead_code, reason = "the sorter that uses these follows")]

mod fields;
mod order;
mod partition;
mod records;

pub use fields::{KeyFields, KeySpec};
pub use order::KeyOrder;
pub use partition::{PARTITIONS_MAX, Partitioner};
pub use records::{Frame, RECORD_BYTES_MAX, Records};
