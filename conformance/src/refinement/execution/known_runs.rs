//! The runs of one stage of a pipeline, which the comparisons with its two neighbours share.
//!
//! Only the runs on the [first few inputs](Input::is_early) are kept. A function that is slow to
//! run gets no others.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, TryLockError};
use std::time::Duration;

use mliri_interp::{Launch, Reason, Value};
use mliri_semantics::Chooser;
use rustc_hash::FxHashMap;

use super::{Observation, Subject};
use crate::refinement::Input;

/// A thread that waits for another's run looks this often whether it has been cancelled.
const POLL: Duration = Duration::from_millis(2);

/// A plain run, and the choices that it has made.
pub(super) type Run = (Observation, Chooser);
/// It is locked while some thread makes the run.
type Slot = Mutex<Option<Run>>;

/// All that decides what is observed of one function.
#[derive(PartialEq)]
struct Call {
    values: Vec<Value>,
    symbol_names: [Vec<String>; 2],
    launch: Option<Launch>,
    has_surroundings: bool,
}

/// The runs of one function.
#[derive(Default)]
pub(crate) struct FunctionRuns {
    slots: Mutex<Vec<(Call, Arc<Slot>)>>,
    most_steps: AtomicU64,
}

/// The runs of each function of a stage, by its name.
#[derive(Default)]
pub(crate) struct KnownRuns(Mutex<FxHashMap<String, Arc<FunctionRuns>>>);

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl KnownRuns {
    pub fn of(&self, function: &str) -> Arc<FunctionRuns> {
        Arc::clone(lock(&self.0).entry(function.to_owned()).or_default())
    }

    /// Takes over the runs of a function that is as it was in an earlier stage.
    pub fn inherit(&self, function: &str, earlier: &Self) {
        let runs = earlier.of(function);
        lock(&self.0).insert(function.to_owned(), runs);
    }

    /// The steps of the longest run.
    pub fn most_steps(&self) -> u64 {
        let functions = lock(&self.0);
        let steps = functions.values().map(|runs| &runs.most_steps);
        steps
            .map(|it| it.load(Ordering::Relaxed))
            .max()
            .unwrap_or(0)
    }
}

impl FunctionRuns {
    /// Gives what `run` would, which runs the subject on the input for at most about `steps`.
    pub(super) fn get_or_run(
        &self,
        subject: &Subject<'_>,
        input: &Input,
        steps: u64,
        run: impl FnOnce() -> Run,
    ) -> Run {
        let slot = self.slot(subject, input);
        let Some(mut known) = wait_for(&slot, subject) else {
            return run();
        };
        if let Some(known) = known.as_ref().filter(|(it, _)| it.steps < steps) {
            return known.clone();
        }
        let (observation, chooser) = run();
        let reason = observation.stop().map(|stop| stop.reason());
        if !matches!(reason, Some(Reason::Limit | Reason::Cancelled)) {
            self.most_steps
                .fetch_max(observation.steps, Ordering::Relaxed);
            *known = Some((observation.clone(), chooser.clone()));
        }
        (observation, chooser)
    }

    fn slot(&self, subject: &Subject<'_>, input: &Input) -> Arc<Slot> {
        let interface = subject.interface;
        let call = Call {
            values: input.values().cloned().collect(),
            symbol_names: interface.symbol_names(),
            launch: interface.launch,
            has_surroundings: interface.surroundings.is_some(),
        };
        let mut slots = lock(&self.slots);
        if let Some((_, slot)) = slots.iter().find(|(known, _)| *known == call) {
            return Arc::clone(slot);
        }
        let slot = Arc::<Slot>::default();
        slots.push((call, Arc::clone(&slot)));
        slot
    }
}

/// Locks the slot, unless the subject's runs are cancelled first.
fn wait_for<'s>(slot: &'s Slot, subject: &Subject<'_>) -> Option<MutexGuard<'s, Option<Run>>> {
    let cancel = subject.options.cancel;
    while !cancel.is_some_and(|flag| flag.load(Ordering::Relaxed)) {
        match slot.try_lock() {
            Ok(guard) => return Some(guard),
            Err(TryLockError::WouldBlock) => std::thread::sleep(POLL),
            Err(TryLockError::Poisoned(_)) => break,
        }
    }
    None
}
