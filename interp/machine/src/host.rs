//! Large buffers from the host, whose refusal is a limit and not an abort.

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
