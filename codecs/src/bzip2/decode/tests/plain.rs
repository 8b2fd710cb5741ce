//! Test data, and each stage written in the plainest way.

/// Seeded random numbers (SplitMix64).
pub struct Dice(pub u64);

impl Dice {
    pub fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ mixed >> 31) % limit as u64) as usize
    }

    /// Below `limit`, with every order of magnitude as likely.
    pub fn scaled(&mut self, limit: usize) -> usize {
        let shift = self.below(limit.ilog2() as usize + 1);
        self.below(limit >> shift)
    }
}

/// A mixture of some phrases, from noise to a single repeated line.
pub fn sample(dice: &mut Dice, length: usize) -> Vec<u8> {
    let variety = 256 >> dice.below(8);
    let phrases: Vec<Vec<u8>> = (0..=dice.scaled(2000))
        .map(|_| {
            (0..=dice.scaled(200))
                .map(|_| dice.below(variety) as u8)
                .collect()
        })
        .collect();
    let mut text = Vec::new();
    while text.len() < length {
        text.extend(&phrases[dice.scaled(phrases.len())]);
    }
    text.truncate(length);
    text
}

/// Sorts rotations by prefix doubling. Returns their last bytes and the row of `text` itself.
pub fn last_column(text: &[u8]) -> (Vec<u8>, usize) {
    let length = text.len();
    let mut ranks: Vec<usize> = text.iter().map(|&byte| byte.into()).collect();
    let mut order: Vec<usize> = (0..length).collect();
    for round in 0..=length.ilog2() {
        let keys: Vec<_> = (0..length)
            .map(|at| (ranks[at], ranks[(at + (1 << round)) % length]))
            .collect();
        order.sort_by_key(|&at| keys[at]);
        for (rank, equals) in order.chunk_by(|&a, &b| keys[a] == keys[b]).enumerate() {
            equals.iter().for_each(|&at| ranks[at] = rank);
        }
    }
    let column = order.iter().map(|at| text[(at + length - 1) % length]);
    (
        column.collect(),
        order.iter().position(|&at| at == 0).unwrap(),
    )
}

pub fn invert_plainly(column: &[u8], origin_row: usize) -> Vec<u8> {
    let mut next: Vec<usize> = (0..column.len()).collect();
    next.sort_by_key(|&row| column[row]);
    let rows = std::iter::successors(Some(next[origin_row]), |&row| Some(next[row]));
    rows.take(column.len()).map(|row| column[row]).collect()
}

pub fn expand_plainly(packed: &[u8]) -> Option<Vec<u8>> {
    let (mut output, mut equal_count) = (Vec::new(), 0);
    for &byte in packed {
        if equal_count == 4 {
            output.resize(output.len() + usize::from(byte), output[output.len() - 1]);
            equal_count = 0;
        } else {
            equal_count = if output.last() == Some(&byte) {
                equal_count + 1
            } else {
                1
            };
            output.push(byte);
        }
    }
    (equal_count < 4).then_some(output)
}
