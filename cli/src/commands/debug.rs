//! `mliri debug`.

use std::ffi::OsString;
use std::mem::ManuallyDrop;
use std::path::PathBuf;

use clap::Args;
use mliri_interp::Machine;

use crate::debugger::Debugger;
use crate::explore::Search;
use crate::files::{self, Input};
use crate::report::{Conclusion, Report};
use crate::run_flags::RunFlags;

const EXAMPLES: &str = "\
Examples:
  mliri debug program.mlir
  printf 'break 17\\ncontinue\\nwhy %%square\\n' | mliri debug program.mlir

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

    /// If the session ends after the run has, write each @file.npy argument back as DIR/argN.npy,
    /// or DIR/NAME.npy
    #[arg(long, value_name = "DIR")]
    out_dir: Option<PathBuf>,

    #[command(flatten)]
    flags: RunFlags,
}

impl Debug {
    pub(super) fn execute(self) -> Conclusion {
        if self.file == *"-" {
            return Err(Report::invalid(
                "standard input carries the commands, so the program must be a file",
            ));
        }
        let input = Input::load(&self.file)?;
        let program = ManuallyDrop::new(self.flags.load_for_stepping(&input)?);
        let entry = program
            .entry(self.flags.entry.as_deref())
            .map_err(|stop| input.report(&stop))?;
        let search = Search::run(&self.flags, &program, &input, &self.words)?;
        search
            .iter()
            .for_each(|search| files::print_aside(search.summary() + "\n"));
        mliri_ir::with_stack_for(input.module.depth(), || {
            let mut machine = Machine::new(&program, Search::options(search.as_ref(), &self.flags));
            let buffers = self.flags.start(&mut machine, &input, &self.words)?;
            let mut debugger = Debugger::new(&input, machine, entry);
            let report = debugger.converse()?;
            if let (Some(folder), Ok(Some(_))) = (&self.out_dir, debugger.machine().outcome()) {
                buffers.into_iter().try_for_each(|own| {
                    own.save(folder, debugger.machine(), &input, &mut Vec::new())
                })?;
            }
            Ok(report)
        })
    }
}
