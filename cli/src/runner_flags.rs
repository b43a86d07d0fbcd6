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

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum EntryResult {
    F32,
    I32,
    I64,
    Void,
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

    #[arg(long, hide = true, aliases = ["color", "dump-object-file", "enable-gdb-listener", "enable-perf-listener"])]
    #[arg(num_args = 0..=1, require_equals = true)]
    no_implicit_module: Option<Option<String>>,
}

impl RunnerFlags {
    /// Whether `mlir-runner` would print the result of an entry that returns `results`.
    pub(crate) fn prints(&self, results: &[Type]) -> Result<bool, Report> {
        let is_single = |width, is_float| matches!(results, [only] if only.bit_width() == Some(width) && only.float_format().is_some() == is_float);
        let (name, matches) = match self.entry_point_result {
            // Its default is `f32`, but only one of its other flags shows that the line was written
            // for it.
            None => {
                return Ok(
                    is_single(32, true) && (self.level.is_some() || !self.shared_libs.is_empty())
                );
            }
            Some(EntryResult::Void) => return Ok(false),
            Some(EntryResult::F32) => ("f32", is_single(32, true)),
            Some(EntryResult::I32) => ("i32", is_single(32, false)),
            Some(EntryResult::I64) => ("i64", is_single(64, false)),
        };
        if matches {
            return Ok(true);
        }
        let results = results
            .iter()
            .map(Type::to_string)
            .collect::<Vec<_>>()
            .join(", ");
        Err(Report::invalid(format!(
            "-entry-point-result is {name}, but the entry point returns ({results})"
        )))
    }
}

/// An `i32`, `i64` or `f32` result as `mlir-runner` prints it.
pub(crate) fn result_text(result: &Value, ty: &Type) -> String {
    let Some(bits) = result.number().ok().and_then(|number| number.to_i64()) else {
        return results::summary(result, ty, None);
    };
    let float = f32::from_bits(bits as u32);
    match format!("{float:.6e}").split_once('e') {
        _ if ty.float_format().is_none() => bits.to_string(),
        Some((digits, exponent)) => format!(
            "{digits}e{:+03}",
            exponent.parse::<i32>().unwrap_or_default()
        ),
        None if float.is_nan() => "nan".into(),
        None => if float < 0.0 { "-INF" } else { "INF" }.into(),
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
