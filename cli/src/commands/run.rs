//! `mliri run`.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::mem::ManuallyDrop;
use std::path::PathBuf;

use clap::Args;
use clap::builder::BoolishValueParser;
use mliri_interp::invocation::supervise;
use mliri_interp::{BuiltIn, MemRefs};
use mliri_interp::{Ending, Machine, Program, Stop, Value};
use mliri_ir::{OpId, Type};
use serde_json::Value as Json;

use crate::arguments::Request;
use crate::console::Console;
use crate::explore::Search;
use crate::files::{self, Input};
use crate::observing::{Aftermath, ObserveFlags, Observer, Page};
use crate::out_dir::{OutDir, Remains};
use crate::report::{Conclusion, Outcome, Report};
use crate::run_flags::RunFlags;
use crate::syntax_flags::ReaderFlag;
use crate::words::counted;
use crate::{interrupt, results, runner_flags};

const EXAMPLES: &str = "\
Examples:
  mliri run program.mlir
  mliri run saxpy.mlir -e saxpy --grid 4 --block 32 --arg 2.0 --arg @x.npy --arg @y.npy --out-dir out
  mlir-opt --test-lower-to-llvm program.mlir | mliri run -e main -entry-point-result=i32";

/// How many ops that leak are shown.
const LEAK_LIMIT: usize = 10;

/// Execute a function, and name any undefined behaviour
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Run {
    /// MLIR text; `-` is standard input, which is also read when it is piped and no file is named
    file: Option<PathBuf>,

    /// The arguments of a `main(argc, argv)`, after the file's name
    #[arg(last = true, value_name = "WORD")]
    words: Vec<OsString>,

    /// After the run, write each array argument as DIR/argN.npy or DIR/NAME.npy, and each returned
    /// array as DIR/resultN.npy
    #[arg(long, value_name = "DIR")]
    out_dir: Option<PathBuf>,

    /// Warn of heap memory that is still allocated at the end
    #[arg(long)]
    leaks: bool,

    /// Print `true` and run nothing, as mlir-runner does when a lit configuration asks
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true", value_parser = BoolishValueParser::new())]
    host_supports_jit: Option<bool>,

    #[arg(from_global)]
    report: Option<PathBuf>,

    #[command(flatten)]
    reader: ReaderFlag,

    #[command(flatten)]
    flags: RunFlags,

    #[command(flatten)]
    observe: ObserveFlags,
}

impl Run {
    pub(super) fn execute(self) -> Conclusion {
        if self.host_supports_jit == Some(true) {
            files::print(b"true\n")?;
            return Ok(Report::new(Outcome::Ok));
        }
        Page::around(self.observe.html.as_deref(), |page| self.run(page))
    }

    fn run(&self, page: &mut Page) -> Conclusion {
        let path = files::named_or_piped(self.file.as_deref())?;
        let syntax = self.flags.syntax.with_reader(self.reader.opt.as_deref());
        let input = Input::load_for_entry(path, syntax, self.flags.entry.as_deref())?;
        // The end of the process frees these faster than their destructors would.
        let program = ManuallyDrop::new(if self.observe.is_any_set() {
            self.flags.load_for_stepping(&input)?
        } else {
            self.flags.load(&input)?
        });
        let depth = input.module.depth();
        let request =
            mliri_ir::with_stack_for(depth, || self.flags.request(&program, &input, &self.words));
        let request = ManuallyDrop::new(request.inspect_err(|_| page.add_source(&input))?);
        let search = Search::run(&self.flags, &program, &request.invocation)
            .map_err(|stop| input.report(&stop))?;
        let mut options = Search::options(search.as_ref(), &self.flags);
        // A page replays the run after Ctrl-C, which must not stop the replay too.
        if self.observe.html.is_none() {
            options.cancel = Some(interrupt::flag());
        }
        let machine = ManuallyDrop::new(Machine::new(&program, options));
        let mut session = Session {
            command: self,
            input: &input,
            request: &request,
            machine,
            observer: None,
            result_types: Vec::new(),
            warnings: Vec::new(),
            leaks: Vec::new(),
        };
        let (Ok(report) | Err(report)) = mliri_ir::with_stack_for(depth, || session.run());
        let mut report = report.with("steps", session.machine.steps());
        match session.observer.take() {
            Some(mut observer) => {
                report = self.observe.add_profile(&observer, &input, report);
                report = report.after_writing(observer.finish_trace());
                let aftermath = Aftermath {
                    results: &session.result_types,
                    warnings: &session.warnings,
                    leaks: &session.leaks,
                };
                mliri_ir::with_stack_for(depth, || {
                    page.add_run(&input, observer, &session.machine, aftermath)
                });
            }
            None => page.add_source(&input),
        }
        if let Some(search) = search {
            report = report
                .with_note(search.summary())
                .with("runs", search.runs)
                .with("seed", options.seed);
        }
        let warnings = session
            .warnings
            .iter()
            .map(|warning| input.diagnostic(warning));
        Ok(report.with_warnings(warnings))
    }
}

/// One run, and what outlasts it however it ends.
struct Session<'a> {
    command: &'a Run,
    input: &'a Input,
    request: &'a Request,
    machine: ManuallyDrop<Machine<'a>>,
    observer: Option<Observer<'a>>,
    result_types: Vec<Type>,
    warnings: Vec<Stop>,
    /// The words about each op that has leaked memory.
    leaks: Vec<(String, Option<OpId>)>,
}

impl Session<'_> {
    fn run(&mut self) -> Conclusion {
        let flags = &self.command.flags;
        let input = self.input;
        let entry = flags.entry_of(self.machine.program(), input)?;
        let types = Program::signature(entry)
            .map(|signature| signature.results)
            .unwrap_or_default();
        self.result_types.clone_from(&types);
        let prints_result = flags.runner.prints(&types)?;
        let folder = self.command.out_dir.as_deref();
        let out_dir = folder
            .map(|folder| OutDir::new(folder, input, self.request, &types))
            .transpose()?;
        let buffers = self
            .request
            .invocation
            .start(&mut self.machine)
            .map_err(|stop| input.report(&stop))?;
        self.observer = self.command.observe.observer(&self.machine)?;

        let mut console = Console::new(input, self.observer.as_mut(), &mut self.warnings);
        let ending = supervise(&mut self.machine, &mut console)?;
        drop(console);

        let mut returned = Vec::new();
        let mut report = match ending {
            Ending::Exited(status) => {
                files::print_aside(format!("exited with status {status}\n"));
                Report::new(Outcome::Ok).with("exit_status", status)
            }
            Ending::Returned(values) => {
                returned = values;
                self.show_results(&returned, &types, prints_result)?
            }
            _ => Report::new(Outcome::Ok),
        };
        if let Some(out_dir) = out_dir {
            let remains = Remains {
                machine: &mut self.machine,
                buffers: &buffers,
                results: &returned,
            };
            report = out_dir.save(remains, report, &mut self.warnings)?;
        }
        Ok(if self.command.leaks {
            report.with("leaked_bytes", self.show_leaks(&returned))
        } else {
            report
        })
    }

    fn show_results(&mut self, values: &[Value], types: &[Type], on_stdout: bool) -> Conclusion {
        for (value, ty) in values.iter().zip(types) {
            if on_stdout {
                if let Err(warning) = value.require_defined("the printed result") {
                    self.input
                        .warn(warning, self.machine.options().strict, &mut self.warnings)?;
                }
                files::print(format!("{}\n", runner_flags::result_text(value, ty)).as_bytes())?;
            } else {
                files::print_aside(format!(
                    "returned {} : {ty}\n",
                    results::summary(value, ty, Some(&mut self.machine))
                ));
            }
        }
        // Spelling out a large result takes long, so it is done only for a report.
        if self.command.report.is_none() {
            return Ok(Report::new(Outcome::Ok));
        }
        let results: Json = values
            .iter()
            .zip(types)
            .map(|(value, ty)| results::to_json(value, ty, &mut self.machine))
            .collect();
        Ok(Report::new(Outcome::Ok).with("results", results))
    }

    /// Gives the number of bytes leaked. A leak is defined behaviour, so it never changes the
    /// outcome.
    fn show_leaks(&mut self, returned: &[Value]) -> u64 {
        let mut by_op = BTreeMap::<_, (u64, u64)>::new();
        for extent in self.machine.leaks(returned) {
            let (count, bytes) = by_op.entry(extent.origin).or_default();
            *count += 1;
            *bytes += extent.size;
        }
        for (&op, (count, bytes)) in by_op.iter().take(LEAK_LIMIT) {
            let allocations = counted(*count, "allocation");
            let message = format!("{bytes} bytes in {allocations} from here were never freed");
            self.leaks.push((message, op));
        }
        if by_op.len() > LEAK_LIMIT {
            let message = format!("{} more ops leaked memory", by_op.len() - LEAK_LIMIT);
            self.leaks.push((message, None));
        }
        for (message, op) in &self.leaks {
            self.input.remark(message, *op).print_warning();
        }
        by_op.values().map(|(_, bytes)| bytes).sum()
    }
}
