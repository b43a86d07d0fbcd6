//! Host stack for recursion over deeply nested IR.

/// How deep any thread can recurse.
pub(crate) const SHALLOW: u32 = 64;

const BASE_BYTES: usize = 8 << 20;
const BYTES_PER_LEVEL: usize = 8 << 10;

/// Runs `work`, which may recurse `depth` levels of up to 8 KiB each: on this thread if that is
/// shallow, and otherwise on a new one whose stack is large enough.
///
/// # Panics
/// If the system refuses that thread, or `work` panics.
pub fn with_stack_for<R: Send>(depth: u32, work: impl FnOnce() -> R + Send) -> R {
    if depth <= SHALLOW {
        return work();
    }
    on_large_stack(depth, work).expect("the system refused a thread")
}

pub(crate) fn on_large_stack<R: Send>(
    depth: u32,
    work: impl FnOnce() -> R + Send,
) -> std::io::Result<R> {
    std::thread::scope(|scope| {
        let builder =
            std::thread::Builder::new().stack_size(BASE_BYTES + depth as usize * BYTES_PER_LEVEL);
        Ok(builder
            .spawn_scoped(scope, work)?
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}
