//! What the host can give: large buffers, whose refusal is a limit and not an abort, and wide
//! vectors.

use crate::stop::{Result, Stop};

/// The host maps the pages only when they are touched.
pub fn zeroed<T: bytemuck::Zeroable>(len: usize) -> Result<Vec<T>> {
    let refused = |()| {
        Stop::limit(format!(
            "the host has no memory for {} more bytes",
            len * size_of::<T>()
        ))
    };
    bytemuck::allocation::try_zeroed_vec(len).map_err(refused)
}

/// Runs a loop with AVX2 if the host has it. That changes no result, since Rust neither fuses nor
/// regroups floats. `work` must be inlined, with all that it calls.
#[inline(always)]
pub fn vectorised<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    {
        use fearless_simd::{Avx2, Level, Simd};
        use std::sync::LazyLock;

        static AVX2: LazyLock<Option<Avx2>> = LazyLock::new(|| Level::new().as_avx2());
        if let Some(avx2) = *AVX2 {
            return avx2.vectorize(work);
        }
    }
    work()
}

/// As [`vectorised`], or with AVX-512. One more copy of a loop pays only where arithmetic bounds
/// it, and not memory.
#[inline(always)]
pub fn widely_vectorised<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    {
        use fearless_simd::{Avx512, Level, Simd};
        use std::sync::LazyLock;

        static AVX512: LazyLock<Option<Avx512>> = LazyLock::new(|| Level::new().as_avx512());
        if let Some(avx512) = *AVX512 {
            return avx512.vectorize(work);
        }
    }
    vectorised(work)
}
