//! Long work that lets other Python threads run, and that Ctrl-C ends.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use mliri::Canceller;
use pyo3::prelude::*;

const POLL_INTERVAL: Duration = Duration::from_millis(30);

/// As much as a main thread usually has.
const STACK_BYTES: usize = 8 << 20;

/// Runs `work`, which must end soon once `canceller` has cancelled.
///
/// Python handles signals only on its main thread and while that holds the interpreter. So the work
/// gets a thread of its own, and the calling thread looks for signals while it waits.
pub fn interruptible<T: Send>(
    py: Python<'_>,
    canceller: &Canceller,
    work: impl FnOnce() -> T + Send,
) -> PyResult<T> {
    py.detach(|| {
        thread::scope(|scope| {
            let (alive, ended) = mpsc::channel::<()>();
            let builder = thread::Builder::new().stack_size(STACK_BYTES);
            let worker = builder.spawn_scoped(scope, move || {
                let _alive = alive;
                work()
            })?;
            while ended.recv_timeout(POLL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                Python::attach(|py| py.check_signals()).inspect_err(|_| canceller.cancel())?;
            }
            Ok(worker
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })
    })
}
