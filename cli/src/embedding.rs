//! What the commands offer to a program that holds its modules and arguments in memory, as the
//! library and the Python package do.

use std::sync::Arc;

use mliri_interp::invocation::Invocation;
use mliri_interp::{Machine, Options, Program};
use mliri_ir::Module;

use crate::files::Input;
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
    let ending = mliri_ir::with_stack_for(module.depth(), || {
        invocation
            .start(&mut machine)
            .inspect_err(|_| page.add_source(&input))?;
        page.follow(&input, &mut machine);
        machine.outcome()
    });
    let report = match ending {
        Ok(Some(_)) => Report::new(Outcome::Ok),
        Ok(None) => Report::new(Outcome::Limit).with("message", "the page ends before the run"),
        Err(stop) => input.report(&stop),
    };
    page.html(&report)
}
