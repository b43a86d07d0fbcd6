//! The languages of the programs that a campaign gives to a compiler.

use mliri_conformance::Compiler;
use mliri_ir::is_llvm_ir;

/// A lowered kernel takes long, since each of its threads is run.
pub(crate) const KERNEL_INPUTS: u64 = 8;
/// Enough steps for all threads of a generated kernel, once it is lowered.
pub(crate) const KERNEL_STEPS: u64 = 1 << 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Language {
    /// The dialects of `mlir-opt`, and StableHLO.
    Mlir,
    LlvmIr,
    /// Kernels in Triton's `tt` dialect. Each is launched as one program.
    Triton,
}

impl Language {
    pub fn of(text: &str) -> Self {
        if is_llvm_ir(text) {
            Self::LlvmIr
        } else if text.contains("tt.func ") {
            Self::Triton
        } else {
            Self::Mlir
        }
    }

    /// The first language of which the compiler reads a sample. Triton's tools read some of MLIR's
    /// dialects, but not `affine`.
    pub(crate) fn read_by(compiler: &Compiler) -> Self {
        let samples = [
            "%0 = affine.apply affine_map<() -> (0)>()",
            "declare void @f()",
            "tt.func private @f()",
        ];
        let is_read = |sample: &&str| compiler.run(sample, &[] as &[&str]).is_ok();
        samples
            .into_iter()
            .find(is_read)
            .map_or(Self::Mlir, Self::of)
    }

    /// A program that any pipeline takes.
    pub(crate) fn empty_program(self) -> &'static str {
        match self {
            Self::LlvmIr => "; An empty module.",
            Self::Mlir | Self::Triton => "module {}",
        }
    }
}
