//! Ending a run from outside.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

/// Ends runs with [`ErrorKind::Cancelled`](crate::ErrorKind::Cancelled), even in the middle of an
/// op. Its clones share one state, so another thread can hold one.
///
/// ```
/// use mliri::{Canceller, ErrorKind, Module};
///
/// let module = Module::parse("func.func @spin() { cf.br ^again ^again: cf.br ^again }")?;
/// let canceller = Canceller::new();
/// let remote = canceller.clone();
/// std::thread::spawn(move || remote.cancel());
/// let error = module.call("spin").cancel_with(&canceller).run().unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::Cancelled);
/// # Ok::<(), mliri::Error>(())
/// ```
#[derive(Clone)]
pub struct Canceller(Arc<Lease>);

/// A machine polls a flag that lives for ever. So flags are never freed, but used again.
struct Lease(&'static AtomicBool);

static SPARE_FLAGS: Mutex<Vec<&'static AtomicBool>> = Mutex::new(Vec::new());

impl Canceller {
    /// One that has not cancelled yet.
    pub fn new() -> Self {
        let spare = SPARE_FLAGS
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .pop();
        let flag = spare.unwrap_or_else(|| Box::leak(Box::default()));
        flag.store(false, Ordering::SeqCst);
        Self(Arc::new(Lease(flag)))
    }

    /// Ends the runs that are under way, and any that start later.
    pub fn cancel(&self) {
        self.flag().store(true, Ordering::SeqCst);
    }

    /// Whoever gives this to a machine keeps the canceller for as long as the machine.
    #[doc(hidden)]
    pub fn flag(&self) -> &'static AtomicBool {
        self.0.0
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        SPARE_FLAGS
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .push(self.0);
    }
}

impl Default for Canceller {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Canceller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Canceller")
            .field("has_cancelled", self.flag())
            .finish()
    }
}
