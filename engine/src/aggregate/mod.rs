//! Hadoop's `aggregate` functions, computed by hashing.

/// Reduces records whose key is `Function:id` to one for each key, with `id` as its key and the
/// function's result as its value. Order and partitions follow the whole key, as it was spelled.
#[derive(Clone, Debug)]
pub struct Aggregate {
    /// What parts key from value in a line, read or written. A CR at a line's end is ignored.
    /// Frames need none, and are written with a flag of 1.
    pub separator: u8,
    /// Whether a sum wraps at 64 bits, as in Hadoop, instead of failing the job.
    pub wraps_sums: bool,
    /// `aggregate.max.num.unique.values`: `UniqValueCount` stops at one more than this.
    pub unique_values_max: Option<u64>,
}

impl Default for Aggregate {
    fn default() -> Self {
        Self {
            separator: b'\t',
            wraps_sums: false,
            unique_values_max: None,
        }
    }
}
