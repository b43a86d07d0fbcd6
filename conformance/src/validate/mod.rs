//! Checking the passes that lit tests run, function by function.

mod judging;
mod lit;
mod premises;
mod tools;
mod watchdog;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use mliri_interp::{Stop, Target};

use self::judging::Examiner;
pub use self::tools::Tools;
use self::watchdog::Watchdog;
use crate::compiler::Failure;
use crate::refinement::{Mismatch, Settings};

/// What became of one function under one RUN line.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Finding {
    /// The passes left it alone, with all that it uses.
    Unchanged,
    Refines,
    /// With the texts of its part before and after.
    Mismatch(Box<Mismatch>, [Arc<str>; 2]),
    /// It is undefined on every input tried.
    Undefined(Stop),
    Inconclusive(Stop),
    /// The compiler gave no output, where the test expects no error.
    Failed(Failure),
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FunctionVerdict {
    pub function: String,
    /// Where the test defines it, or else where its part begins.
    pub line: usize,
    pub run_line: usize,
    pub finding: Finding,
}

/// Something in a test that gave no verdict on any function.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Skipped {
    /// Of the RUN line, or of the start of the part.
    pub line: usize,
    pub reason: String,
}

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct TestReport {
    pub path: PathBuf,
    pub verdicts: Vec<FunctionVerdict>,
    pub skipped: Vec<Skipped>,
}

/// Judges each function of each part of these tests under each RUN line, on all cores. `read` gives
/// the text of a test. The reports are in the order of the paths.
///
/// # Errors
/// If a compiler that a test needs is not there.
pub fn validate(
    paths: &[PathBuf],
    read: &(dyn Fn(&Path) -> Result<String, String> + Sync),
    tools: &Tools,
    target: Target,
    settings: &Settings,
) -> Result<Vec<TestReport>, Failure> {
    let next = AtomicUsize::new(0);
    let work = || {
        let watchdog = Watchdog::new();
        let examiner = Examiner::new(tools, target, settings, &watchdog);
        let mut reports = Vec::new();
        loop {
            let position = next.fetch_add(1, Ordering::Relaxed);
            let Some(path) = paths.get(position) else {
                return Ok(reports);
            };
            settings.tell(|| {
                format!(
                    "test {} of {}, {}",
                    position + 1,
                    paths.len(),
                    path.display()
                )
            });
            let report = examiner.test(path, read(path));
            // The others stop at their next test.
            let report = report.inspect_err(|_| next.store(paths.len(), Ordering::Relaxed))?;
            reports.push((position, report));
        }
    };
    // These are no threads of rayon's, which would begin another test in the middle of a search.
    let mut reports = std::thread::scope(|scope| {
        let count = rayon::current_num_threads().min(paths.len());
        let workers: Vec<_> = (0..count).map(|_| scope.spawn(work)).collect();
        let joined = workers.into_iter().map(|worker| match worker.join() {
            Ok(reports) => reports,
            Err(panic) => std::panic::resume_unwind(panic),
        });
        joined.collect::<Result<Vec<_>, Failure>>()
    })?
    .concat();
    reports.sort_by_key(|&(position, _)| position);
    Ok(reports.into_iter().map(|(_, report)| report).collect())
}
