//! `mlir-runner`'s flags, so that `mliri run` can take its place in a lit test.

use std::ffi::OsString;

use clap::{Args, ValueEnum};
use mliri_interp::Value;
use mliri_ir::Type;

use crate::report::Report;
use crate::results;

/// LLVM's tools take a long flag with one dash too.
const LONG_FLAGS: [&str; 11] = [
    "host-supports-jit",
    "color",
    "entry-point-result",
    "shared-libs",
    "march",
    "mattr",
    "no-implicit-module",
    "dump-object-file",
    "object-filename",
    "enable-gdb-listener",
    "enable-perf-listener",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum EntryResult {
    F32,
    I32,
    I64,
    Void,
}

impl EntryResult {
    fn of(ty: &Type) -> Option<Self> {
        match (ty.bit_width()?, ty.float_format()) {
            (32, Some(_)) => Some(Self::F32),
            (32, None) => Some(Self::I32),
            (64, None) => Some(Self::I64),
            _ => None,
        }
    }
}

/// All but the first only concern native code, so they change nothing.
#[derive(Args)]
#[command(next_help_heading = "Flags of mlir-runner (with one dash or two)")]
pub(crate) struct RunnerFlags {
    /// Check the entry's result type, and print the result on standard output
    #[arg(long, value_name = "TYPE")]
    entry_point_result: Option<EntryResult>,

    /// Ignored, as are -O0 to -O3, -march and -mattr: the runner utilities are built in
    #[arg(long, value_name = "LIBS")]
    shared_libs: Vec<OsString>,

    #[arg(short = 'O', hide = true, value_parser = ["0", "1", "2", "3"])]
    level: Option<String>,

    #[arg(long, hide = true, aliases = ["mattr", "object-filename"], allow_hyphen_values = true)]
    march: Vec<OsString>,

    #[arg(long, hide = true, num_args = 0..=1, require_equals = true)]
    #[arg(aliases = ["color", "dump-object-file", "enable-gdb-listener", "enable-perf-listener"])]
    no_implicit_module: Option<Option<String>>,
}

impl RunnerFlags {
    /// Whether `mlir-runner` would print the result of an entry that returns `results`.
    pub(crate) fn prints(&self, results: &[Type]) -> Result<bool, Report> {
        let returned = match results {
            [only] => EntryResult::of(only),
            _ => None,
        };
        match self.entry_point_result {
            // The default of `mlir-runner` is `f32`, but only one of its other flags shows that the
            // command line was written for it.
            None => {
                let has_other_flag = self.level.is_some() || !self.shared_libs.is_empty();
                Ok(has_other_flag && returned == Some(EntryResult::F32))
            }
            Some(EntryResult::Void) => Ok(false),
            Some(expected) if returned == Some(expected) => Ok(true),
            Some(expected) => {
                let expected = format!("{expected:?}").to_lowercase();
                let results: Vec<_> = results.iter().map(Type::to_string).collect();
                let results = results.join(", ");
                Err(Report::invalid(format!(
                    "-entry-point-result is {expected}, but the entry point returns ({results})"
                )))
            }
        }
    }
}

/// An `i32`, `i64` or `f32` result as `mlir-runner` prints it.
pub(crate) fn result_text(result: &Value, ty: &Type) -> String {
    match result.number().ok().and_then(|number| number.to_i64()) {
        Some(bits) if ty.float_format().is_some() => float_text(f32::from_bits(bits as u32)),
        Some(integer) => integer.to_string(),
        None => results::summary(result, ty, None),
    }
}

/// As LLVM's `raw_ostream` prints a float: `1.500000e+00`.
fn float_text(float: f32) -> String {
    match format!("{float:.6e}").split_once('e') {
        Some((digits, exponent)) => {
            let exponent: i32 = exponent.parse().unwrap_or_default();
            format!("{digits}e{exponent:+03}")
        }
        None if float.is_nan() => "nan".into(),
        None if float < 0.0 => "-INF".into(),
        None => "INF".into(),
    }
}

/// Gives each of `mlir-runner`'s flags the number of dashes that clap expects.
pub(crate) fn respell(words: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let mut words: Vec<OsString> = words.collect();
    for word in words.iter_mut().take_while(|word| *word != "--") {
        let Some(flag) = word
            .to_str()
            .and_then(|text| text.strip_prefix("--").or(text.strip_prefix('-')))
        else {
            continue;
        };
        match flag.split('=').next() {
            Some("e" | "O0" | "O1" | "O2" | "O3") => *word = format!("-{flag}").into(),
            Some(name) if LONG_FLAGS.contains(&name) => *word = format!("--{flag}").into(),
            _ => {}
        }
    }
    words
}
