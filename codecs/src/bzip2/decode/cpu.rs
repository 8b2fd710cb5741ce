//! Which kernels this CPU can run.

/// Whether the CPU has every feature that the AVX-512 kernels enable.
#[cfg(target_arch = "x86_64")]
pub fn has_avx512() -> bool {
    has_avx2()
        && is_x86_feature_detected!("avx512bw")
        && is_x86_feature_detected!("avx512cd")
        && is_x86_feature_detected!("avx512vl")
        && is_x86_feature_detected!("avx512vbmi")
}

#[cfg(target_arch = "x86_64")]
pub fn has_avx2() -> bool {
    is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("bmi1")
        && is_x86_feature_detected!("bmi2")
        && is_x86_feature_detected!("movbe")
        && is_x86_feature_detected!("popcnt")
}

/// Runs portable code compiled for the best instructions at hand. Only what is inlined into
/// `work` gains, so it and its loops must be `#[inline(always)]`.
#[inline(always)]
pub fn tuned<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    {
        #[target_feature(enable = "avx512bw,avx512vl,bmi1,bmi2,movbe,popcnt")]
        fn with_avx512<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        #[target_feature(enable = "avx2,bmi1,bmi2,movbe,popcnt")]
        fn with_avx2<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        if has_avx512() {
            // SAFETY: the features were just detected.
            return unsafe { with_avx512(work) };
        } else if has_avx2() {
            // SAFETY: the features were just detected.
            return unsafe { with_avx2(work) };
        }
    }
    work()
}
