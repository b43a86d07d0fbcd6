//! Ctrl-C and SIGTERM, which end any command at any moment with an `interrupted` report.
//!
//! A watchdog thread ends the process, so no command has to poll. A command that has something to
//! add, such as where the program was, holds a [`WindUp`] and gets a moment to end by itself.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::{SigId, flag, low_level};

use crate::delivery::Delivery;
use crate::diagnostic::Diagnostic;
use crate::files;
use crate::report::{Outcome, Report};

const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// How long a command that holds a [`WindUp`] has to end by itself.
const WIND_UP_TIME: Duration = Duration::from_secs(2);
/// How long the watchdog waits for its report to be taken, by a pipe that may be full.
const DELIVERY_TIME: Duration = Duration::from_secs(1);

/// Set by either signal.
static IS_REQUESTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
/// Set by SIGTERM.
static IS_TERMINATED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
static CTRL_C_HANDLER: OnceLock<SigId> = OnceLock::new();
/// How many [`WindUp`]s exist.
static WIND_UPS: AtomicUsize = AtomicUsize::new(0);

/// Catches both signals from now on. Where that cannot be done they end the process as usual, and
/// the report that [`Delivery::prepare`] writes stands.
pub(crate) fn catch_signals() {
    _ = flag::register(SIGTERM, Arc::clone(&IS_TERMINATED));
    _ = flag::register(SIGTERM, Arc::clone(&IS_REQUESTED));
    if let Ok(handler) = flag::register(SIGINT, Arc::clone(&IS_REQUESTED)) {
        CTRL_C_HANDLER.get_or_init(|| handler);
    }
}

/// Starts the watchdog. Without a thread for it, a signal ends the process as usual.
pub(crate) fn watch(delivery: Arc<Delivery>) {
    let watchdog = thread::Builder::new().spawn(move || end_when_requested(delivery));
    if watchdog.is_err() {
        for signal in [SIGINT, SIGTERM] {
            _ = flag::register_conditional_default(signal, Arc::clone(&IS_REQUESTED));
        }
    }
}

/// For `Options::cancel`, so that a signal stops a machine in the middle of an op.
pub(crate) fn flag() -> &'static AtomicBool {
    &IS_REQUESTED
}

fn is_requested() -> bool {
    IS_REQUESTED.load(Ordering::SeqCst)
}

/// The report of a command that a signal has ended.
pub(crate) fn report(diagnostic: Diagnostic) -> Report {
    let outcome = if IS_TERMINATED.load(Ordering::SeqCst) {
        Outcome::Terminated
    } else {
        Outcome::Interrupted
    };
    Report::failure(outcome, diagnostic)
}

/// Discards a verdict that was reached after a signal. It may rest on a compiler that was killed,
/// or on a pipe whose writer the same Ctrl-C ended.
pub(crate) fn overrule(verdict: Report) -> Report {
    let tells_of_signal = matches!(
        verdict.outcome(),
        Outcome::Interrupted | Outcome::Terminated
    );
    if !is_requested() {
        return verdict;
    }
    mliri_conformance::end_all_tools();
    if tells_of_signal {
        verdict
    } else {
        report(Diagnostic::new("interrupted"))
    }
}

fn end_when_requested(delivery: Arc<Delivery>) {
    while !is_requested() {
        thread::sleep(POLL_INTERVAL);
    }
    mliri_conformance::end_all_tools();
    if WIND_UPS.load(Ordering::SeqCst) > 0 {
        thread::sleep(WIND_UP_TIME);
    }
    let interrupted = report(Diagnostic::new("interrupted"));
    let mut status = interrupted.outcome() as u8;
    if let Ok(courier) = thread::Builder::new().spawn(move || delivery.deliver(interrupted)) {
        let deadline = Instant::now() + DELIVERY_TIME;
        while !courier.is_finished() && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(1));
        }
        if courier.is_finished() {
            status = courier.join().unwrap_or(status);
        }
    }
    files::without_interruption(|| low_level::exit(status.into()))
}

/// The promise of a command to poll for a signal, and then to end with [`report`].
pub(crate) struct WindUp(());

impl WindUp {
    pub(crate) fn promise() -> Self {
        WIND_UPS.fetch_add(1, Ordering::SeqCst);
        Self(())
    }

    pub(crate) fn is_due(&self) -> bool {
        is_requested()
    }
}

impl Drop for WindUp {
    fn drop(&mut self) {
        // After a signal the command is on its way to a report, which the watchdog waits for.
        if !is_requested() {
            WIND_UPS.fetch_sub(1, Ordering::SeqCst);
        }
    }
}

/// Makes Ctrl-C set the returned flag instead of ending the command, for a user at a prompt. A
/// second Ctrl-C while the flag is still set ends the process.
pub(crate) fn divert_ctrl_c() -> Arc<AtomicBool> {
    let is_pressed = Arc::default();
    _ = flag::register_conditional_default(SIGINT, Arc::clone(&is_pressed));
    _ = flag::register(SIGINT, Arc::clone(&is_pressed));
    if let Some(&handler) = CTRL_C_HANDLER.get() {
        low_level::unregister(handler);
    }
    is_pressed
}
