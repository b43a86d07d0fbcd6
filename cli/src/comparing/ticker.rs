//! A progress line for work that is busy elsewhere, or waits for a child process.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::JoinHandle;

use crate::progress::{ProgressLine, REDRAW_INTERVAL};

/// Dropping it erases the line.
pub(crate) struct Ticker {
    status: Arc<Mutex<String>>,
    /// The thread ends when the sender is gone.
    drawer: Option<(Sender<()>, JoinHandle<()>)>,
}

impl Ticker {
    pub(crate) fn new(status: &str) -> Self {
        let status = Arc::new(Mutex::new(status.to_owned()));
        let shown = Arc::clone(&status);
        let (sender, receiver) = mpsc::channel();
        let draw = move || {
            let mut line = ProgressLine::new();
            while receiver.recv_timeout(REDRAW_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                line.update(|| shown.lock().unwrap_or_else(PoisonError::into_inner).clone());
            }
        };
        Self {
            status,
            drawer: std::thread::Builder::new()
                .spawn(draw)
                .ok()
                .map(|thread| (sender, thread)),
        }
    }

    pub(crate) fn listener(&self) -> impl Fn(&str) + Send + Sync + 'static {
        let status = Arc::clone(&self.status);
        move |news| news.clone_into(&mut status.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

impl Drop for Ticker {
    fn drop(&mut self) {
        if let Some((sender, thread)) = self.drawer.take() {
            drop(sender);
            _ = thread.join();
        }
    }
}
