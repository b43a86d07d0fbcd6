//! The compilers that RUN lines name.

use std::path::Path;
use std::time::Duration;

use super::lit::Call;
use crate::compiler::{Compiler, Failure};
use crate::process;

/// After so many crashes on the parts of one RUN line, the rest are not compiled.
const MAX_ACCIDENTS: usize = 8;

/// These flags of `opt` set the target of the module, and so change what it means.
const TARGET_FLAGS: [&str; 2] = ["data-layout", "mtriple"];

/// What a compiler has made of one part. `None` if it was not run.
pub(super) type Compiled = Option<Result<String, Failure>>;

/// Finds the program for a name in a RUN line.
#[derive(Clone)]
pub struct Tools {
    named: Option<Compiler>,
    time_limit: Duration,
}

fn file_name(path: &Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

/// Whether it is LLVM's `opt`, as opposed to one of MLIR.
fn is_for_llvm(tool: &str) -> bool {
    let name = file_name(Path::new(tool));
    name == "opt" || name.starts_with("opt-")
}

/// The call that prints a test as `call` reads it, and runs no pass.
pub(super) fn without_passes(call: &Call) -> Call {
    let tool = call.tool.clone();
    if !is_for_llvm(&tool) {
        let flags = vec!["--allow-unregistered-dialect".to_owned()];
        return Call { tool, flags };
    }
    let mut flags = Vec::new();
    let mut words = call.flags.iter();
    while let Some(word) = words.next() {
        let name = word.split('=').next().unwrap_or_default();
        if TARGET_FLAGS.contains(&name.trim_start_matches('-')) {
            flags.push(word.clone());
            if name == word {
                flags.extend(words.next().cloned());
            }
        }
    }
    Call { tool, flags }
}

impl Tools {
    /// `named` stands for each compiler of its kind: LLVM's `opt`, or else any of MLIR. The others
    /// are looked for on the search path.
    pub fn new(named: Option<Compiler>, time_limit: Duration) -> Self {
        Self { named, time_limit }
    }

    pub(super) fn is_compiler(&self, tool: &str) -> bool {
        let name = file_name(Path::new(tool));
        let stem = name.trim_end_matches(|next: char| next.is_ascii_digit() || next == '-');
        let is_named = self
            .named
            .as_ref()
            .is_some_and(|it| file_name(it.path()) == name);
        is_named || stem == "opt" || stem.ends_with("-opt") || stem.ends_with("_opt")
    }

    pub(super) fn find(&self, tool: &str) -> Result<Compiler, Failure> {
        let suits = |named: &&Compiler| {
            let name = file_name(named.path());
            is_for_llvm(&name) == is_for_llvm(tool) || is_for_llvm(tool) && !name.contains("mlir")
        };
        if let Some(named) = self.named.as_ref().filter(suits) {
            return Ok(named.clone());
        }
        // Only the name counts, so that a test cannot point at a program of its own.
        let name = file_name(Path::new(tool));
        if name == "opt" {
            return Ok(Compiler::of_llvm(&name)?.with_time_limit(self.time_limit));
        }
        let path = process::find(&name).ok_or_else(|| {
            Failure::unavailable(format!("there is no `{name}` on PATH: name it with --opt"))
        })?;
        Ok(Compiler::new(path).with_time_limit(self.time_limit))
    }

    /// MLIR is printed in generic form, which can be read whatever its dialects.
    pub(super) fn compile(&self, calls: &[Call], texts: &[&str]) -> Result<Vec<Compiled>, Failure> {
        let mut outputs: Vec<Compiled> = texts.iter().map(|&it| Some(Ok(it.to_owned()))).collect();
        for Call { tool, flags } in calls {
            let compiler = self.find(tool)?;
            let printing = if is_for_llvm(tool) {
                "-S"
            } else {
                "--mlir-print-op-generic"
            };
            let flags = [&flags[..], &[printing.to_owned()]].concat();
            let inputs = outputs.iter().filter_map(|it| it.as_ref()?.as_deref().ok());
            let compiled = compiler.run_many(&inputs.collect::<Vec<_>>(), &flags, MAX_ACCIDENTS);
            let alive = outputs.iter_mut().filter(|it| matches!(it, Some(Ok(_))));
            alive
                .zip(compiled)
                .for_each(|(output, next)| *output = next);
        }
        Ok(outputs)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_test_is_reprinted_for_the_target_of_its_run_line() {
        let flags = ["-passes=sroa", "-data-layout=E", "--mtriple", "ppc", "-S"];
        let call = Call {
            tool: "opt".into(),
            flags: flags.map(String::from).into(),
        };
        assert_eq!(without_passes(&call).flags, flags[1..4]);
    }
}
