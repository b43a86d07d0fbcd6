//! A line on a terminal's standard error that shows how long work is getting on.

use std::fmt::Write;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressState, ProgressStyle};

use crate::diagnostic::printable;

/// Work that ends within this time shows no progress.
const QUIET_START: Duration = Duration::from_secs(1);
const REDRAW_INTERVAL: Duration = Duration::from_millis(200);

/// A line that is drawn when its bar ticks, and erased when that is dropped.
fn new_bar(started: Instant, status: Arc<Mutex<String>>) -> ProgressBar {
    let write_line = move |_: &ProgressState, line: &mut dyn Write| {
        let elapsed = started.elapsed();
        if elapsed >= QUIET_START {
            let status = status.lock().unwrap_or_else(PoisonError::into_inner);
            let status = printable(&status).replace('\n', " ");
            _ = write!(line, "running for {} s, {status}", elapsed.as_secs());
        }
    };
    let style =
        ProgressStyle::with_template("{line}").unwrap_or_else(|_| ProgressStyle::default_spinner());
    ProgressBar::no_length()
        .with_style(style.with_key("line", write_line))
        .with_finish(ProgressFinish::AndClear)
}

/// Progress that draws itself, for work that is busy elsewhere or waits for a child process.
pub(crate) struct Ticker {
    bar: ProgressBar,
    status: Arc<Mutex<String>>,
}

impl Ticker {
    pub(crate) fn new(status: &str) -> Self {
        let status = Arc::new(Mutex::new(status.to_owned()));
        let bar = new_bar(Instant::now(), Arc::clone(&status));
        if !bar.is_hidden() {
            bar.enable_steady_tick(REDRAW_INTERVAL);
        }
        Self { bar, status }
    }

    /// A function that sets what the line says.
    pub(crate) fn listener(&self) -> impl Fn(&str) + Send + Sync + 'static {
        let status = Arc::clone(&self.status);
        move |news| news.clone_into(&mut status.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Erases the line while `print` writes to the terminal.
    pub(crate) fn make_way_for<T>(&self, print: impl FnOnce() -> T) -> T {
        self.bar.suspend(print)
    }
}

/// Progress that is drawn only when asked, since it shares the terminal with a program's output.
pub(crate) struct ProgressLine {
    started: Instant,
    next_draw: Duration,
    status: Arc<Mutex<String>>,
    shown: Option<ProgressBar>,
    /// The program has left the cursor inside a line, which drawing would overwrite.
    is_blocked: bool,
}

impl ProgressLine {
    pub(crate) fn new() -> Self {
        Self {
            started: Instant::now(),
            next_draw: QUIET_START,
            status: Arc::default(),
            shown: None,
            is_blocked: false,
        }
    }

    /// Draws the line, if it is time to.
    pub(crate) fn update(&mut self, status: impl FnOnce() -> String) {
        let elapsed = self.started.elapsed();
        if elapsed < self.next_draw || self.is_blocked {
            return;
        }
        self.next_draw = elapsed + REDRAW_INTERVAL;
        *self.status.lock().unwrap_or_else(PoisonError::into_inner) = status();
        let bar = self
            .shown
            .get_or_insert_with(|| new_bar(self.started, Arc::clone(&self.status)));
        bar.tick();
    }

    /// Erases the line before the program's `output` is printed.
    pub(crate) fn make_way(&mut self, output: &[u8]) {
        if let Some(&last) = output.last() {
            self.erase();
            self.is_blocked = last != b'\n';
        }
    }

    pub(crate) fn erase(&mut self) {
        self.shown = None;
    }
}
