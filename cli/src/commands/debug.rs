//! `mliri debug`.

use std::ffi::OsString;
use std::mem::ManuallyDrop;
use std::path::PathBuf;

use clap::Args;
use mliri_interp::Machine;

use crate::debugger::Debugger;
use crate::files::Input;
use crate::report::{Conclusion, Report};
use crate::run_flags::RunFlags;

const EXAMPLES: &str = "\
Examples:
  mliri debug program.mlir
  printf 'continue\\nwhy %%x\\n' | mliri debug program.mlir

`help` at the prompt lists the commands.";

/// Step through a function, forwards and backwards
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Debug {
    /// MLIR text. Commands come from standard input
    file: PathBuf,

    /// The arguments of a `main(argc, argv)`, after the file's name
    #[arg(last = true, value_name = "WORD")]
    words: Vec<OsString>,

    #[command(flatten)]
    flags: RunFlags,
}

impl Debug {
    pub(super) fn execute(self) -> Conclusion {
        if self.file == *"-" {
            return Err(Report::invalid("standard input carries the commands, so the program must be a file"));
        }
        let input = Input::load(&self.file)?;
        let program = ManuallyDrop::new(self.flags.load_for_stepping(&input)?);
        let entry = program.entry(self.flags.entry.as_deref()).map_err(|stop| input.report(&stop))?;
        mliri_ir::with_stack_for(input.module.depth(), || {
            let mut machine = Machine::new(&program, self.flags.options());
            self.flags.start(&mut machine, &input, &self.words)?;
            Debugger::new(&input, machine, entry).converse()
        })
    }
}
