//! The first stage: a run of 4 to 255 equal bytes becomes four of them and a count.

/// Tracks how much raw input fits one block, which limits its size after run-length coding.
#[derive(Clone, Debug)]
pub struct BlockFill {
    room_bytes: usize,
    last: u8,
    run_bytes: usize,
}

impl BlockFill {
    /// An empty block of `level`, from 1 to 9.
    pub fn new(level: u32) -> Self {
        assert!((1..=9).contains(&level), "bzip2 has no level {level}");
        Self {
            room_bytes: level as usize * 100_000 - 20,
            last: 0,
            run_bytes: 0,
        }
    }

    /// Adds the leading bytes that still fit, and counts them. Fewer than all means full.
    pub fn take(&mut self, bytes: &[u8]) -> usize {
        for (index, &byte) in bytes.iter().enumerate() {
            let run_bytes = if byte == self.last {
                self.run_bytes % 255 + 1
            } else {
                1
            };
            let cost = usize::from(run_bytes <= 4) + usize::from(run_bytes == 4);
            if cost > self.room_bytes {
                return index;
            }
            self.room_bytes -= cost;
            (self.last, self.run_bytes) = (byte, run_bytes);
        }
        bytes.len()
    }
}
