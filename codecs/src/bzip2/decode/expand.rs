//! Undoes the first run-length coding: four equal bytes are followed by a count of further ones.

use fearless_simd::{Level, dispatch, prelude::*, u8x64};

use super::BlockError;

/// Bytes are scanned and copied this many at a time.
const STRIDE_BYTES: usize = 64;
/// A stride, and the rest of a run that starts at its last byte.
const WINDOW_BYTES: usize = STRIDE_BYTES + 4;
/// The most that one window adds to the output.
const GROWTH_BYTES_MAX: usize = WINDOW_BYTES + 255;

type Window = [u8; WINDOW_BYTES];

/// Expands `packed` into the spare capacity of `output` until either is used up, and returns the
/// rest of `packed`, which starts afresh.
pub fn expand<'a>(packed: &'a [u8], output: &mut Vec<u8>) -> Result<&'a [u8], BlockError> {
    dispatch!(Level::new(), simd => expand_with(simd, packed, output))
}

/// Where in the stride the first four equal bytes start.
#[inline(always)]
fn find_run<S: Simd>(simd: S, window: &Window) -> Option<usize> {
    let first = u8x64::from_slice(simd, &window[..STRIDE_BYTES]);
    let mut differences = u8x64::splat(simd, 0);
    for at in 1..4 {
        differences |= first ^ u8x64::from_slice(simd, &window[at..at + STRIDE_BYTES]);
    }
    let starts = differences.simd_eq(0).to_bitmask();
    (starts != 0).then(|| starts.trailing_zeros() as usize)
}

#[inline(always)]
fn expand_with<'a>(
    simd: impl Simd,
    mut packed: &'a [u8],
    output: &mut Vec<u8>,
) -> Result<&'a [u8], BlockError> {
    // A local length stays in a register.
    let mut local = std::mem::take(output);
    while local.capacity() - local.len() >= GROWTH_BYTES_MAX
        && let Some(window) = packed.first_chunk()
    {
        let Some(at) = find_run(simd, window) else {
            local.extend_from_slice(&window[..STRIDE_BYTES]);
            packed = &packed[STRIDE_BYTES..];
            continue;
        };
        // Fixed sizes, cut back afterwards, need neither calls nor branches.
        let run_start = local.len() + at;
        let run_bytes = 4 + usize::from(window[at + 4]);
        local.extend_from_slice(&window[..STRIDE_BYTES]);
        local.truncate(run_start);
        local.extend_from_slice(&[window[at]; STRIDE_BYTES]);
        local.resize(run_start + run_bytes, window[at]);
        packed = &packed[at + 5..];
    }
    *output = local;
    while output.capacity() - output.len() >= GROWTH_BYTES_MAX {
        packed = match *packed {
            [a, b, c, d, ref rest @ ..] if [a; 3] == [b, c, d] => {
                let (&count, rest) = rest
                    .split_first()
                    .ok_or(BlockError::Damaged("the block ends inside a run"))?;
                output.resize(output.len() + 4 + usize::from(count), a);
                rest
            }
            [byte, ref rest @ ..] => {
                output.push(byte);
                rest
            }
            [] => break,
        };
    }
    Ok(packed)
}

#[cfg(test)]
mod tests {
    use super::super::tests::{Dice, expand_plainly};
    use super::*;

    #[test]
    fn every_kernel_matches_a_plain_loop_wherever_the_output_is_cut() {
        let mut dice = Dice(3);
        for _ in 0..2000 {
            let (variety, scale) = (1 + dice.below(8), 1 + dice.below(255));
            let packed: Vec<u8> = (0..dice.below(700))
                .map(|_| (dice.below(variety) * scale) as u8)
                .collect();
            let capacity = GROWTH_BYTES_MAX + dice.below(500);
            for cpu in [Level::new(), Level::baseline()] {
                let (mut rest, mut whole) = (Ok(&packed[..]), Vec::new());
                while let Ok(packed @ [_, ..]) = rest {
                    let mut piece = Vec::with_capacity(capacity);
                    rest = dispatch!(cpu, simd => expand_with(simd, packed, &mut piece));
                    assert_eq!(piece.capacity(), capacity);
                    whole.extend(piece);
                }
                assert_eq!(rest.ok().map(|_| whole), expand_plainly(&packed));
            }
        }
    }
}
