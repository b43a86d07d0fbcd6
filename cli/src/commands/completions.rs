//! `mliri completions`.

use clap::{Args, CommandFactory};
use clap_complete::Shell;

use super::CommandLine;
use crate::files;
use crate::report::{Conclusion, Outcome, Report};

/// Print a script that completes commands and flags in a shell
#[derive(Args)]
#[command(after_help = "Example:\n  source <(mliri completions bash)")]
pub(crate) struct Completions {
    /// The shell that reads the script
    shell: Shell,
}

impl Completions {
    pub(super) fn execute(self) -> Conclusion {
        let mut script = Vec::new();
        clap_complete::generate(
            self.shell,
            &mut CommandLine::command(),
            "mliri",
            &mut script,
        );
        files::print(&script)?;
        Ok(Report::new(Outcome::Ok))
    }
}
