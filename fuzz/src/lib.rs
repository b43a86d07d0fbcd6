//! What the targets share.

use mliri_conformance::{Settings, refines};
use mliri_interp::{BuiltIn, Launch, Options, Program, Target};

/// If the text parses, runs its entry points on a few inputs, within small limits.
pub fn parse_and_run(text: String) {
    run(text, Settings::default());
}

/// The same, as a kernel of one warp.
pub fn parse_and_launch(text: String) {
    run(
        text,
        Settings::default().with_launch(Launch::new([1; 3], [32, 1, 1])),
    );
}

fn run(text: String, settings: Settings) {
    let Ok(module) = mliri_ir::parse(text) else {
        return;
    };
    let Ok(program) = Program::new(module, Target::default()) else {
        return;
    };
    let mut options = Options::default();
    options.max_steps = 10_000;
    options.max_memory = 1 << 24;
    _ = refines(
        &program,
        &program,
        &settings.with_options(options).with_inputs(4),
    );
}
