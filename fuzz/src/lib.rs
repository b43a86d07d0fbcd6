//! What the targets share.

use mliri_conformance::{Settings, refines};
use mliri_interp::{Options, Program, Target};

/// If the text parses, runs its entry points on a few inputs, within small limits.
pub fn parse_and_run(text: String) {
    let Ok(module) = mliri_ir::parse(text) else { return };
    let Ok(program) = Program::new(module, Target::default()) else { return };
    let mut options = Options::default();
    (options.max_steps, options.max_memory) = (10_000, 1 << 24);
    _ = refines(&program, &program, &Settings::default().with_options(options).with_inputs(4));
}
