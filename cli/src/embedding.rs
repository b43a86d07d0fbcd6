//! What the commands offer to a program that holds its modules and arguments in memory, as the
//! library and the Python package do.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use clap::Parser;

use mliri_interp::invocation::Invocation;
use mliri_interp::{Machine, Options, Program};
use mliri_ir::Module;

use crate::commands::CommandLine;
use crate::files::{HeldFiles, Input};
use crate::observing::Page;
use crate::report::{Outcome, Report};

/// What `run --html` writes. `program` is `module` on the stepping tier, and the page calls its
/// text `name`.
pub fn page_of_run(
    name: &str,
    module: &Arc<Module>,
    program: &Program,
    invocation: &Invocation,
    options: Options,
) -> String {
    let input = Input {
        name: name.into(),
        module: Arc::clone(module),
    };
    let mut page = Page::wanted();
    let mut machine = Machine::new(program, options);
    let mut warnings = Vec::new();
    let ending = mliri_ir::with_stack_for(module.depth(), || {
        invocation
            .start(&mut machine)
            .inspect_err(|_| page.add_source(&input))?;
        warnings = page.follow(&input, &mut machine, module.op(invocation.function()));
        machine.outcome()
    });
    let report = match ending {
        Ok(Some(_)) => Report::new(Outcome::Ok),
        Ok(None) => Report::new(Outcome::Limit).with("message", "the page ends before the run"),
        Err(stop) => input.report(&stop),
    };
    let warnings = warnings.iter().map(|warning| input.diagnostic(warning));
    page.html(&report.with_warnings(warnings))
}

/// How a command has ended.
pub struct Verdict {
    /// What `--report` writes.
    pub json: String,
    /// The diagnostic, which is empty for `ok`.
    pub text: String,
}

/// Runs a command line of `diff` or `bisect`, which finds `files` under their paths although they
/// are not on the disk. Setting `cancel` ends it soon, with a verdict that means nothing.
pub fn compare(
    words: &[OsString],
    files: HashMap<PathBuf, Vec<u8>>,
    cancel: &'static AtomicBool,
) -> Verdict {
    let _held = HeldFiles::new(files);
    let report = match CommandLine::try_parse_from(words) {
        Ok(mut command_line) => match command_line.compare_flags() {
            Some(flags) => {
                flags.run.cancel = Some(cancel);
                command_line.execute()
            }
            None => Report::invalid("this command compares nothing"),
        },
        Err(error) => Report::invalid(crate::words::complaint(&error)),
    };
    Verdict {
        json: report.json_line(),
        text: report.plain_diagnostic(),
    }
}
