//! Writing files whole, and never over an input or over another output.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::identity::{Identity, is_output_stream, is_standard_input};
use crate::report::Report;

/// A file or folder that a flag names for the command to write.
#[derive(Clone)]
pub(crate) struct Output {
    pub flag: &'static str,
    pub path: PathBuf,
}

struct Reserved {
    inputs: Vec<PathBuf>,
    outputs: Vec<Output>,
}

/// The files that the command line names. They are global so that no write can skip the check.
static RESERVED: Mutex<Reserved> = Mutex::new(Reserved {
    inputs: Vec::new(),
    outputs: Vec::new(),
});

/// Held while a draft exists, so that an interruption leaves none behind.
static DRAFTING: Mutex<()> = Mutex::new(());

/// Records the files that the command line names, once, before anything is written.
pub(crate) fn reserve(inputs: Vec<PathBuf>, outputs: Vec<Output>) {
    *reserved() = Reserved { inputs, outputs };
}

/// Records the inputs that an editor names, which are not on the command line.
pub(crate) fn reserve_inputs(inputs: impl Iterator<Item = PathBuf>) {
    reserved().inputs.extend(inputs);
}

fn reserved() -> MutexGuard<'static, Reserved> {
    RESERVED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Refuses a path that is one of the command's inputs. `writer` is what would write there.
pub(crate) fn check_is_no_input(writer: &str, path: &Path) -> Result<(), Report> {
    let is_input = |file: Identity| reserved().inputs.iter().any(|it| file.is_that_of(it));
    if is_standard_input(path) || Identity::of(path).is_some_and(is_input) {
        let path = path.display();
        return Err(Report::invalid(format!(
            "{path} is the input, and {writer} would replace it; name another place"
        )));
    }
    Ok(())
}

/// Refuses a path for `flag` that is an input, or that another flag writes.
pub(crate) fn check_is_free(flag: &str, path: &Path) -> Result<(), Report> {
    check_is_no_input(flag, path)?;
    let reserved = reserved();
    let mut others = reserved.outputs.iter().filter(|other| other.flag != flag);
    match others.find(|other| Identity::of(path).is_some_and(|it| it.is_that_of(&other.path))) {
        Some(other) => Err(Report::invalid(format!(
            "{flag} and {} would both write {}; name two files",
            other.flag,
            path.display()
        ))),
        None => Ok(()),
    }
}

/// Replaces a file as a whole, so that nobody sees it half written. Makes its folder if need be.
pub(crate) fn write(path: &Path, bytes: &[u8]) -> Result<(), Report> {
    check_is_no_input("an output", path)?;
    replace(path, bytes).map_err(|error| write_failure(path, &error))
}

pub(crate) fn write_failure(path: &Path, error: &io::Error) -> Report {
    Report::invalid(format!("cannot write {}: {error}", path.display()))
}

/// Does work that must not be cut short by the end of the process, or that ends the process.
pub(crate) fn without_interruption<T>(work: impl FnOnce() -> T) -> T {
    let _drafting = DRAFTING.lock().unwrap_or_else(PoisonError::into_inner);
    work()
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    // Renaming onto a link, a pipe or a device would destroy it.
    if fs::symlink_metadata(path).is_ok_and(|found| !found.is_file()) {
        // `/dev/stdout` may lead to a file that holds what the program printed.
        if is_output_stream(path) {
            return File::options().append(true).open(path)?.write_all(bytes);
        }
        return fs::write(path, bytes);
    }
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder)?;
    }
    let draft = path.with_file_name(format!(".mliri-{}.tmp", std::process::id()));
    without_interruption(|| {
        let written = File::create_new(&draft)?.write_all(bytes);
        let renamed = written.and_then(|()| fs::rename(&draft, path));
        renamed.inspect_err(|_| _ = fs::remove_file(&draft))
    })
}
