//! Undoes the first run-length coding: four equal bytes are followed by a count of further ones.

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
    #[cfg(target_arch = "x86_64")]
    if super::cpu::has_avx512() {
        // SAFETY: the features were just detected.
        return unsafe { expand_avx512(packed, output) };
    }
    expand_with(packed, output, find_run)
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512bw,bmi1")]
fn expand_avx512<'a>(packed: &'a [u8], output: &mut Vec<u8>) -> Result<&'a [u8], BlockError> {
    use std::arch::x86_64::*;

    expand_with(packed, output, |window| {
        // SAFETY: the slice is 64 bytes.
        let load = |at: usize| unsafe { _mm512_loadu_si512(window[at..at + 64].as_ptr().cast()) };
        let differs = |at| _mm512_xor_si512(load(0), load(at));
        let any = _mm512_or_si512(_mm512_or_si512(differs(1), differs(2)), differs(3));
        let starts = _mm512_testn_epi8_mask(any, any);
        (starts != 0).then(|| starts.trailing_zeros() as usize)
    })
}

/// Where in the stride the first four equal bytes start.
#[inline(always)]
fn find_run(window: &Window) -> Option<usize> {
    let is_run = |at: usize| (1..4).fold(true, |all, next| all & (window[at] == window[at + next]));
    // Written without early exits, so that the compiler makes vectors of it.
    let place = |at: usize| if is_run(at) { at as u8 } else { u8::MAX };
    let first = (0..STRIDE_BYTES).map(place).fold(u8::MAX, u8::min);
    (first != u8::MAX).then_some(first.into())
}

#[inline(always)]
fn expand_with<'a>(
    mut packed: &'a [u8],
    output: &mut Vec<u8>,
    find_run: impl Fn(&Window) -> Option<usize>,
) -> Result<&'a [u8], BlockError> {
    // A local length stays in a register.
    let mut local = std::mem::take(output);
    while local.capacity() - local.len() >= GROWTH_BYTES_MAX
        && let Some(window) = packed.first_chunk()
    {
        let Some(at) = find_run(window) else {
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

    type Kernel = for<'a> fn(&'a [u8], &mut Vec<u8>) -> Result<&'a [u8], BlockError>;

    #[test]
    fn every_kernel_matches_a_plain_loop_wherever_the_output_is_cut() {
        let kernels: [Kernel; 2] = [expand, |packed, output| {
            expand_with(packed, output, find_run)
        }];
        let mut dice = Dice(3);
        for _ in 0..2000 {
            let (variety, scale) = (1 + dice.below(8), 1 + dice.below(255));
            let packed: Vec<u8> = (0..dice.below(700))
                .map(|_| (dice.below(variety) * scale) as u8)
                .collect();
            let capacity = GROWTH_BYTES_MAX + dice.below(500);
            for kernel in kernels {
                let (mut rest, mut whole) = (Ok(&packed[..]), Vec::new());
                while let Ok(packed @ [_, ..]) = rest {
                    let mut piece = Vec::with_capacity(capacity);
                    rest = kernel(packed, &mut piece);
                    assert_eq!(piece.capacity(), capacity);
                    whole.extend(piece);
                }
                assert_eq!(rest.ok().map(|_| whole), expand_plainly(&packed));
            }
        }
    }
}
