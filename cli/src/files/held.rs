//! Files that exist only in memory, for a host program that runs a command on what it holds.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

/// Commands read on several threads, and a host may run several commands at once.
static HELD: LazyLock<Mutex<HashMap<PathBuf, Vec<u8>>>> = LazyLock::new(Mutex::default);

fn held() -> MutexGuard<'static, HashMap<PathBuf, Vec<u8>>> {
    HELD.lock().unwrap_or_else(PoisonError::into_inner)
}

/// While it lives, reading one of its paths gives the bytes that it was made with.
pub(crate) struct HeldFiles(Vec<PathBuf>);

impl HeldFiles {
    /// No other one may have any of these paths.
    pub(crate) fn new(files: HashMap<PathBuf, Vec<u8>>) -> Self {
        let paths = files.keys().cloned().collect();
        held().extend(files);
        Self(paths)
    }
}

impl Drop for HeldFiles {
    fn drop(&mut self) {
        held().retain(|path, _| !self.0.contains(path));
    }
}

pub(super) fn contents(path: &Path) -> Option<Vec<u8>> {
    held().get(path).cloned()
}
