//! What the targets share.

mod mutation;

use libfuzzer_sys::Corpus;
use mliri_conformance::{Settings, refines};
use mliri_interp::{BuiltIn, Launch, Options, Program, Target};

pub use self::mutation::mutate_program;

/// If the text parses, runs its entry points on a few inputs, within small limits.
pub fn parse_and_run(text: String) {
    run(text, Settings::default());
}

/// The same for a text with an op that starts with `prefix`. No other joins the corpus, so the
/// search stays with one dialect.
pub fn parse_and_run_dialect(prefix: &str, bytes: &[u8]) -> Corpus {
    let text = mliri_ir::decode(bytes);
    if !text.contains(prefix) {
        return Corpus::Reject;
    }
    parse_and_run(text);
    Corpus::Keep
}

/// As [`parse_and_run`], as a kernel of one warp.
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
