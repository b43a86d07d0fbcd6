//! The limits that apply in the middle of an op.
//!
//! One op on large tensors can run for minutes and allocate gigabytes, and the code that does so
//! has no machine at hand. So a machine installs a [`Meter`] on its host thread while it runs, and
//! that code reports here, much as it would call an allocator. With no meter, nothing is limited.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::stop::{Reason, Result, Stop};

/// A run may process this many elements for each step that it may take, and `FREE_ELEMENTS` more.
const ELEMENTS_PER_STEP: u64 = 1 << 10;
const FREE_ELEMENTS: u64 = 1 << 22;
/// A loop over elements reports after this many.
pub const BATCH: usize = 1 << 10;

/// What a run has used inside its ops, and what it may use.
#[derive(Clone, Copy, Debug)]
pub struct Meter {
    /// How many lanes, or terms of sums, ops have processed.
    pub elements: u64,
    /// The bytes of all values that have been made, including those that have ended since.
    pub bytes_made: u64,
    max_steps: u64,
    max_memory: u64,
    cancel: Option<&'static AtomicBool>,
    allows_shortcuts: bool,
}

thread_local! {
    static INSTALLED: Cell<Meter> = const { Cell::new(Meter::UNLIMITED) };
}

/// Puts the outer meter back, also after a panic.
struct Restore(Meter);

impl Drop for Restore {
    fn drop(&mut self) {
        INSTALLED.set(self.0);
    }
}

impl Meter {
    const UNLIMITED: Self = Self::new(u64::MAX, u64::MAX, None);

    pub const fn new(max_steps: u64, max_memory: u64, cancel: Option<&'static AtomicBool>) -> Self {
        Self {
            elements: 0,
            bytes_made: 0,
            max_steps,
            max_memory,
            cancel,
            allows_shortcuts: true,
        }
    }

    /// Sets the answer of [`allows_shortcuts`].
    pub(crate) fn allowing_shortcuts(self, allows_shortcuts: bool) -> Self {
        Self {
            allows_shortcuts,
            ..self
        }
    }

    /// Does `work` under this meter, and gives the meter's new reading.
    pub fn measure<T>(self, work: impl FnOnce() -> T) -> (T, Self) {
        let _outer = Restore(INSTALLED.replace(self));
        let result = work();
        (result, INSTALLED.get())
    }
}

/// For work that all runs of a program share, so that no run depends on whether it came first.
pub(crate) fn unmetered<T>(work: impl FnOnce() -> T) -> T {
    Meter::UNLIMITED.measure(work).0
}

/// Whether an op on whole tensors may do its work in a faster way than its rule says. On the
/// reference tier it may not, so that comparing the tiers checks each such shortcut.
#[inline]
pub fn allows_shortcuts() -> bool {
    INSTALLED.get().allows_shortcuts
}

/// Counts elements that the running op processes. Once this has failed it always fails, so a fast
/// path may just decline, and leave the stop to the general one.
#[inline]
pub fn spend(elements: usize) -> Result<()> {
    let mut meter = INSTALLED.get();
    meter.elements = meter.elements.saturating_add(elements as u64);
    INSTALLED.set(meter);
    let allowed = meter
        .max_steps
        .saturating_mul(ELEMENTS_PER_STEP)
        .saturating_add(FREE_ELEMENTS);
    let is_cancelled = meter
        .cancel
        .is_some_and(|cancel| cancel.load(Ordering::Relaxed));
    if is_cancelled {
        return Err(Stop::new(Reason::Cancelled, "the run was interrupted"));
    }
    if meter.elements > allowed {
        return Err(too_many_elements(allowed, meter.max_steps));
    }
    Ok(())
}

#[cold]
fn too_many_elements(allowed: u64, max_steps: u64) -> Stop {
    Stop::limit(format!(
        "the run's ops processed more than the {allowed} elements that its limit of {max_steps} \
         steps allows"
    ))
}

/// Fails if the run is cancelled or has processed too many elements.
pub fn check() -> Result<()> {
    spend(0)
}

/// To be called for each turn of a loop over elements, with the number of the turn.
#[inline(always)]
pub fn tick(turn: usize) -> Result<()> {
    if turn % BATCH == BATCH - 1 {
        spend(BATCH)
    } else {
        Ok(())
    }
}

/// As [`tick`], for a loop whose elements have been counted beforehand.
#[inline(always)]
pub fn check_at(turn: usize) -> Result<()> {
    if turn % BATCH == BATCH - 1 {
        check()
    } else {
        Ok(())
    }
}

/// Counts the bytes of a value that is about to be made. Fails if it alone is too large.
#[inline]
pub fn reserve(bytes: usize) -> Result<()> {
    let limit = INSTALLED.get().max_memory;
    if bytes as u64 > limit {
        return Err(too_large(bytes, limit));
    }
    note_made(bytes);
    Ok(())
}

#[cold]
fn too_large(bytes: usize, limit: u64) -> Stop {
    Stop::limit(format!(
        "a value of {bytes} bytes exceeds the memory limit of {limit}"
    ))
}

/// Counts the bytes of a value that has been made.
#[inline]
pub(crate) fn note_made(bytes: usize) {
    let mut meter = INSTALLED.get();
    meter.bytes_made += bytes as u64;
    INSTALLED.set(meter);
}

/// [`Meter::bytes_made`] of the run that is under way.
#[inline]
pub fn bytes_made() -> u64 {
    INSTALLED.get().bytes_made
}
