//! `mliri debug`.

use std::ffi::OsString;
use std::mem::ManuallyDrop;
use std::path::PathBuf;

use clap::Args;
use mliri_interp::{BuiltIn, Ending, Machine, Program};

use crate::debugger::Debugger;
use crate::explore::Search;
use crate::files::{self, Input};
use crate::out_dir::{OutDir, Remains};
use crate::report::{Conclusion, Report};
use crate::run_flags::RunFlags;
use crate::syntax_flags::ReaderFlag;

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

    /// If the session ends after the run has, write its arrays into DIR, as `run` does
    #[arg(long, value_name = "DIR")]
    out_dir: Option<PathBuf>,

    #[command(flatten)]
    reader: ReaderFlag,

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
        let syntax = self.flags.syntax.with_reader(self.reader.opt.as_deref());
        let input = Input::load_for_entry(&self.file, syntax, self.flags.entry.as_deref())?;
        let program = ManuallyDrop::new(self.flags.load_for_stepping(&input)?);
        mliri_ir::with_stack_for(input.module.depth(), || self.debug(&input, &program))
    }

    fn debug(&self, input: &Input, program: &Program) -> Conclusion {
        let refuse = |stop| input.report(&stop);
        let entry = self.flags.entry_of(program, input)?;
        let request = self.flags.request(program, input, &self.words)?;
        let types = Program::signature(entry)
            .map(|signature| signature.results)
            .unwrap_or_default();
        let folder = self.out_dir.as_deref();
        let out_dir = folder
            .map(|folder| OutDir::new(folder, input, &request, &types))
            .transpose()?;
        let search = Search::run(&self.flags, program, &request.invocation).map_err(refuse)?;
        if let Some(search) = &search {
            files::print_aside(search.summary() + "\n");
        }

        let mut machine = Machine::new(program, Search::options(search.as_ref(), &self.flags));
        let buffers = request.invocation.start(&mut machine).map_err(refuse)?;
        let mut debugger = Debugger::new(input, machine, entry);
        let report = debugger.converse()?;

        let machine = debugger.machine();
        let (Some(out_dir), Ok(Some(ending))) = (out_dir, machine.outcome()) else {
            return Ok(report);
        };
        let results = match ending {
            Ending::Returned(values) => values,
            _ => Vec::new(),
        };
        let remains = Remains {
            machine,
            buffers: &buffers,
            results: &results,
        };
        out_dir.save(remains, report, &mut Vec::new())
    }
}
