//! Handing over the one report of the process: its diagnostic, its JSON file and its status.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use crate::files;
use crate::report::{Outcome, Report};

pub(crate) struct Delivery {
    /// The file that `--report` names.
    path: Option<PathBuf>,
    /// The exit status, once a report has been delivered.
    status: OnceLock<u8>,
}

impl Delivery {
    /// Replaces an earlier report at once, so that not even a kill or a crash leaves it standing.
    pub(crate) fn prepare(path: Option<&Path>) -> Self {
        // What is written to a stream cannot be taken back.
        let is_replaceable =
            |path: &&Path| !path.exists() || path.is_file() && !files::is_output_stream(path);
        if let Some(path) = path.filter(is_replaceable) {
            let message = "mliri has not finished: it is still running, was killed or crashed";
            let unfinished = Report::new(Outcome::Interrupted).with("message", message);
            if files::write(path, unfinished.json_line().as_bytes()).is_err() {
                // A full disk, or a read-only folder, may still let the file be emptied. The
                // failure is told with the final report.
                let emptying = std::fs::File::options().write(true).truncate(true).clone();
                _ = emptying.open(path);
            }
        }
        Self {
            path: path.map(Path::to_owned),
            status: OnceLock::new(),
        }
    }

    /// Gives the exit status. If a command ends just as it is interrupted, the first report counts.
    pub(crate) fn deliver(&self, mut report: Report) -> u8 {
        *self.status.get_or_init(|| {
            if let Some(path) = &self.path {
                let written = files::write(path, report.json_line().as_bytes());
                report = report.after_writing(written);
            }
            report.print_diagnostic();
            report.outcome() as u8
        })
    }
}
