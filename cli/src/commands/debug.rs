//! `mliri debug`.

use std::ffi::OsString;
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};

use clap::Args;
use mliri_conformance::{Mismatch, Settings, Verdict, refines};
use mliri_interp::{BuiltIn, Ending, Machine, Program};

use crate::arguments::in_order;
use crate::comparing::{CompareFlags, Ticker, verdicts};
use crate::debugger::{Debugger, Pair, Screen};
use crate::explore::Search;
use crate::files::{self, Input};
use crate::out_dir::{OutDir, Remains};
use crate::pairing;
use crate::report::{Conclusion, Report};

const EXAMPLES: &str = "\
Examples:
  mliri debug program.mlir
  printf 'break 17\\ncontinue\\nwhy %%square\\n' | mliri debug program.mlir
  mliri debug examples/halve.mlir examples/halve-by-shift.mlir

`help` at the prompt lists the commands.";

const OUT_DIR_HELP: &str =
    "If the session ends after the run has, write its arrays into DIR, as `run` does";
const OPT_HELP: &str = "The compiler that reads bytecode and unknown custom syntax for mliri \
                        [default: mlir-opt on PATH, else the newest mlir-opt-N]";

/// Step through a function, or through both sides of a mismatch, forwards and backwards
#[derive(Args)]
#[command(after_help = EXAMPLES)]
#[command(mut_arg("out_dir", |flag| flag.help(OUT_DIR_HELP).conflicts_with("after")))]
#[command(mut_arg("opt", |flag| flag.help(OPT_HELP)))]
#[command(mut_arg("timeout", |flag| flag.hide(true)))]
#[command(mut_arg("inputs", |flag| flag.requires("after")))]
#[command(mut_arg("search_seconds", |flag| flag.requires("after")))]
#[command(mut_arg("assume", |flag| flag.requires("after")))]
pub(crate) struct Debug {
    /// MLIR text. Commands come from standard input
    file: PathBuf,

    /// FILE after a transformation. Both then stop at the first value that diverges, on an input
    /// that tells them apart
    pub(super) after: Option<PathBuf>,

    /// The arguments of a `main(argc, argv)`, after the file's name
    #[arg(last = true, value_name = "WORD", conflicts_with = "after")]
    words: Vec<OsString>,

    #[command(flatten)]
    pub(super) flags: CompareFlags,
}

fn require_file(path: &Path) -> Result<&Path, Report> {
    if path == "-" {
        return Err(Report::invalid(
            "standard input carries the commands, so the program must be a file",
        ));
    }
    Ok(path)
}

impl Debug {
    pub(super) fn execute(mut self) -> Conclusion {
        match self.after.take() {
            Some(after) => self.compare(&after),
            None => self.debug_one(Screen::of_terminal(), |it| it.converse()),
        }
    }

    /// `converse` takes the commands.
    pub(super) fn debug_one(
        &self,
        screen: Screen,
        converse: impl FnOnce(&mut Debugger<'_>) -> Conclusion + Send,
    ) -> Conclusion {
        let flags = &self.flags.run;
        let syntax = flags.syntax.with_reader(self.flags.opt.as_deref());
        let input =
            Input::load_for_entry(require_file(&self.file)?, syntax, flags.entry.as_deref())?;
        let program = ManuallyDrop::new(flags.load_for_stepping(&input)?);
        mliri_ir::with_stack_for(input.module.depth(), || {
            self.run(&input, &program, screen, converse)
        })
    }

    fn compare(&mut self, after: &Path) -> Conclusion {
        let before = self.flags.read(require_file(&self.file)?)?;
        let after = self.flags.read(require_file(after)?)?;
        let refuse = |stop| before.report(&stop);
        let program = self.flags.run.load(&before)?;
        let transformed = self.flags.run.load(&after)?;
        if !self.flags.run.arguments.is_empty() {
            let entry = self.flags.run.entry_of(&program, &before)?;
            self.flags.run.arguments =
                in_order(entry, &self.flags.run.arguments).map_err(refuse)?;
        }
        let ticker = Ticker::new("comparing");
        let settings = self.flags.settings(&ticker);
        let comparison = refines(&program, &transformed, &settings).map_err(refuse)?;
        drop(ticker);
        let inputs = [&before, &after];
        let report = match &comparison.verdict {
            Verdict::Mismatch(mismatch) => {
                let depth = before.module.depth().max(after.module.depth());
                let debug = || self.debug_pair(inputs, program, mismatch, &settings);
                return mliri_ir::with_stack_for(depth, debug);
            }
            Verdict::Refines => {
                let claim = format!("{} refines {}", after.name, before.name);
                verdicts::success(&claim, &comparison, inputs)
            }
            Verdict::Undefined(stop) => before.report(stop),
            _ => verdicts::inconclusive(&comparison, inputs),
        };
        Ok(report.with_note("no mismatch was found, so there is nothing to stop at".into()))
    }

    /// `origin` is the program before, for which the arguments of the mismatch were made.
    fn debug_pair(
        &self,
        [before, after]: [&Input; 2],
        origin: Program,
        mismatch: &Mismatch,
        settings: &Settings,
    ) -> Conclusion {
        let flags = &self.flags.run;
        let origins = [origin];
        let old = flags.load_for_stepping(before)?;
        let new = flags.load_for_stepping(after)?;
        let screen = Screen::of_terminal();
        let [old, new] = [(before, &old), (after, &new)].map(|(input, program)| {
            let machine = pairing::start(program, mismatch, &origins, flags, settings);
            let machine = machine.map_err(|stop| input.report(&stop))?;
            let entry = pairing::function_of(program, mismatch);
            Ok(Debugger::new(input, machine, entry, screen.twin()))
        });
        Pair::converse([old?, new?], mismatch)
    }

    fn run(
        &self,
        input: &Input,
        program: &Program,
        screen: Screen,
        converse: impl FnOnce(&mut Debugger<'_>) -> Conclusion,
    ) -> Conclusion {
        let flags = &self.flags.run;
        let refuse = |stop| input.report(&stop);
        let entry = flags.entry_of(program, input)?;
        let request = flags.request(program, input, &self.words)?;
        let types = Program::signature(entry)
            .map(|signature| signature.results)
            .unwrap_or_default();
        let folder = self.flags.out_dir.as_deref();
        let out_dir = folder
            .map(|folder| OutDir::new(folder, input, &request, &types))
            .transpose()?;
        let search = Search::run(flags, program, &request.invocation).map_err(refuse)?;
        if let Some(search) = &search {
            files::print_aside(search.summary() + "\n");
        }

        let mut machine = Machine::new(program, Search::options(search.as_ref(), flags));
        let buffers = request.invocation.start(&mut machine).map_err(refuse)?;
        let mut debugger = Debugger::new(input, machine, entry, screen);
        let report = converse(&mut debugger)?;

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
