//! Following a native mismatch down to the step of the compilation that brings it in.

use mliri_interp::{Program, Result, Stop, Target};
use mliri_ir::is_llvm_ir;

use super::{Toolchain, as_stop};
use crate::bisect::{Bisection, bisect};
use crate::compiler::{Compiler, Failure};
use crate::dump_log::{Author, Log, Stage};
use crate::refinement::{Mismatch, Settings};

/// The flag of `mlir-translate` that makes LLVM IR, which also names that step as a pass.
pub const TRANSLATION: &str = "mlir-to-llvmir";

impl Toolchain {
    /// Compiles the program again step by step, as for the `mismatch` that [`Self::check`] has
    /// found: the lowering, the translation to LLVM IR, and LLVM's passes. Each stage runs in the
    /// interpreter, on the input of the mismatch. If all are cleared, the code generator is left.
    ///
    /// # Errors
    /// If a tool is missing or fails.
    pub fn descend(
        &self,
        program: &Program,
        mismatch: &Mismatch,
        settings: &Settings,
    ) -> Result<Bisection> {
        let source = program.module().source();
        let level = super::level_of(mismatch);
        let opt = self.optimiser(program)?;
        let optimise = |text: &str| {
            let flags = optimisation_flags(&opt, text, level)?;
            stages_of("optimising", opt.stages(text, &flags))
        };
        let stages = if is_llvm_ir(source) {
            optimise(source)?
        } else {
            let mut stages = self.lowering_stages(program)?;
            let lowered = stages.last().map_or(source, |last| &last.text);
            let mut optimised = optimise(&self.translate(lowered)?)?;
            if let Some(translated) = optimised.first_mut() {
                translated.author = Author::Pass(TRANSLATION.into());
            }
            stages.append(&mut optimised);
            stages
        };
        let settings = settings.clone().on_input_of(mismatch);
        bisect(stages, Target::default(), &settings)
    }

    fn lowering_stages(&self, program: &Program) -> Result<Vec<Stage>> {
        let source = program.module().source();
        let flags = self.lowering(program);
        if flags.is_empty() {
            return Ok(vec![Stage {
                text: source.to_owned(),
                ..Stage::default()
            }]);
        }
        stages_of("lowering", self.compiler.stages(source, &flags))
    }

    pub(super) fn translate(&self, text: &str) -> Result<String> {
        let translator = self.tool("mlir-translate")?;
        let translated = translator.run(text, &[format!("--{TRANSLATION}")]);
        translated.map_err(|failure| as_stop("translating", &failure))
    }
}

/// The flags with which `opt` does to `text` what `mlir-runner` does at this level.
pub(super) fn optimisation_flags(opt: &Compiler, text: &str, level: &str) -> Result<Vec<String>> {
    let mut flags = vec![level.to_owned(), "-mcpu=native".into()];
    if !text.contains("target triple") {
        let banner = opt.run("", &["--version"]);
        let banner = banner.map_err(|failure| as_stop("optimising", &failure))?;
        let mut lines = banner.lines().map(str::trim);
        let host = lines.find_map(|line| line.strip_prefix("Default target: "));
        let host = host.ok_or_else(|| Stop::unsupported("an `opt` that names no target"))?;
        flags.push(format!("-mtriple={host}"));
    }
    Ok(flags)
}

fn stages_of(activity: &str, (log, failure): (Log, Option<Failure>)) -> Result<Vec<Stage>> {
    failure.map_or(Ok(log.stages), |failure| Err(as_stop(activity, &failure)))
}
