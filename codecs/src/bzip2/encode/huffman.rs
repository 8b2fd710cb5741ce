//! Complete, length-limited Huffman codes.

/// The largest alphabet: two digits, 255 ranks and the end of the block.
pub(super) const SYMBOLS_MAX: usize = 258;

/// The format allows 20. This is the reference encoder's limit, and three codes fit a word.
pub(super) const CODE_BITS_MAX: u8 = 17;

/// The code lengths for at least two symbols with these counts. Unused symbols get a code too.
pub(super) fn code_lengths(counts: &[u32]) -> [u8; SYMBOLS_MAX] {
    let size = counts.len();
    let mut leaves = [0; SYMBOLS_MAX];
    let leaves = &mut leaves[..size];
    for (symbol, leaf) in leaves.iter_mut().enumerate() {
        // Of equals, the later symbol gets the longer code, which keeps the table smooth.
        *leaf = counts[symbol].max(1) << 9 | (511 - symbol as u32);
    }
    leaves.sort_unstable();

    // Raising the rarest counts flattens the tree, until it is low enough.
    let mut count_min = 1;
    loop {
        let depths = leaf_depths(leaves.iter().map(|leaf| (leaf >> 9).max(count_min)));
        if depths[0] <= CODE_BITS_MAX {
            let mut lengths = [0; SYMBOLS_MAX];
            for (leaf, depth) in leaves.iter().zip(depths) {
                lengths[511 - (leaf & 511) as usize] = depth;
            }
            return lengths;
        }
        count_min *= 2;
    }
}

/// Builds the tree for ascending weights from two queues. The first leaf is the deepest.
fn leaf_depths(weights: impl ExactSizeIterator<Item = u32>) -> [u8; SYMBOLS_MAX] {
    const FIRST_BRANCH: usize = SYMBOLS_MAX + 1;
    let last_branch = FIRST_BRANCH + weights.len() - 2;
    let leaf_count = weights.len();
    let mut nodes = [u32::MAX; 2 * FIRST_BRANCH];
    for (node, weight) in nodes.iter_mut().zip(weights) {
        *node = weight;
    }
    let mut parents = [0_u16; 2 * FIRST_BRANCH];
    let (mut leaf, mut branch) = (0, FIRST_BRANCH);
    for parent in FIRST_BRANCH..=last_branch {
        let mut weight = 0;
        for _ in 0..2 {
            let is_leaf = nodes[leaf] <= nodes[branch];
            let child = if is_leaf { leaf } else { branch };
            leaf += usize::from(is_leaf);
            branch += usize::from(!is_leaf);
            weight += nodes[child];
            parents[child] = parent as u16;
        }
        nodes[parent] = weight;
    }
    let mut depths = [0; 2 * FIRST_BRANCH];
    for node in (0..leaf_count).chain(FIRST_BRANCH..last_branch).rev() {
        depths[node] = depths[usize::from(parents[node])] + 1;
    }
    *depths.first_chunk().expect("the leaves come first")
}

/// The canonical code of each symbol: shorter codes first, and equal lengths in symbol order.
pub(super) fn codes(lengths: &[u8]) -> impl Iterator<Item = u32> {
    let mut next = [0; CODE_BITS_MAX as usize + 1];
    for &length in lengths {
        next[usize::from(length)] += 1;
    }
    let mut code = 0;
    for first in &mut next {
        code = (code + std::mem::replace(first, code)) * 2;
    }
    lengths.iter().map(move |&length| {
        next[usize::from(length)] += 1;
        next[usize::from(length)] - 1
    })
}
