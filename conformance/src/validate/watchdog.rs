//! Ending a comparison that takes too long, also in the middle of an op.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

pub(super) struct Watchdog {
    /// For `Options::cancel`, which needs a flag that outlives every machine.
    pub flag: &'static AtomicBool,
}

impl Watchdog {
    pub fn new() -> Self {
        Self {
            flag: Box::leak(Box::default()),
        }
    }

    /// Sets the flag if `work` takes longer than `limit`.
    pub fn guard<T>(&self, limit: Duration, work: impl FnOnce() -> T) -> T {
        self.flag.store(false, Ordering::SeqCst);
        let (finished, waiting) = mpsc::channel::<()>();
        std::thread::scope(|scope| {
            scope.spawn(move || {
                if waiting.recv_timeout(limit) == Err(RecvTimeoutError::Timeout) {
                    self.flag.store(true, Ordering::SeqCst);
                }
            });
            let result = work();
            drop(finished);
            result
        })
    }
}
