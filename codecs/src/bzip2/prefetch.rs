//! Asks for memory ahead of its use.

/// Starts loading `values[index]` into cache. The index may be out of bounds.
#[inline(always)]
pub(crate) fn prefetch<T>(values: &[T], index: usize) {
    let address = values.as_ptr().wrapping_add(index);
    cfg_select! {
        target_arch = "x86_64" => {
            use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
            // SAFETY: every x86-64 CPU has the instruction, and it cannot fault.
            unsafe { _mm_prefetch::<_MM_HINT_T0>(address.cast()) }
        }
        target_arch = "aarch64" => {
            // SAFETY: the instruction cannot fault, and changes no state.
            unsafe {
                std::arch::asm!(
                    "prfm pldl1keep, [{}]",
                    in(reg) address,
                    options(nostack, readonly, preserves_flags),
                );
            }
        }
        _ => {
            let _ = address;
        }
    }
}
