//! Valid, terminating programs, by seed.
//!
//! A program is one function `@f` with parameters. It grows a statement at a time, and is run after
//! each: a statement that makes it undefined, or puts poison in its results, on most of a sample of
//! inputs is taken back. MLIR 19 to 22 all read the text, but for TOSA and a few flags, which need
//! MLIR 22.

mod affine;
mod arithmetic;
mod buffers;
mod builder;
mod calls;
mod control;
mod dynamic;
mod llvm;
mod llvm_ir;
mod mutation;
mod stablehlo;
mod tensors;
mod tosa;
mod tosa_tensors;
mod triton;
mod types;
mod vectors;

use fastrand::Rng;
use mliri_conformance::is_defined_on_half;
use mliri_interp::{Program, Target};

use self::builder::Builder;
pub use self::mutation::mutate;
use self::types::{BOOL, F32, F64, Lane};
use crate::rewriting::load;

/// Which of the generated inputs a program is tried on: two of small integers, and two of edge
/// values.
const SAMPLE: [u64; 4] = [2, 15, 17, 23];
const MAX_STEPS: u64 = 1 << 17;
/// For each statement that is wanted.
const ATTEMPTS: u32 = 3;

type Statement = fn(&mut Builder);

/// What a program is mostly made of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Theme {
    /// `arith`, `index` and `math` at odd widths.
    Integers,
    Floats,
    /// `scf`.
    Loops,
    Affine,
    /// Buffers and their views.
    MemRefs,
    /// `tensor` and `linalg`.
    Tensors,
    /// Tensors and views whose extents only a run knows.
    DynamicShapes,
    Vectors,
    /// Of private functions.
    Calls,
    /// The LLVM dialect.
    Llvm,
    Tosa,
    StableHlo,
    LlvmIr,
    Triton,
}

impl Theme {
    /// Those that `mlir-opt` reads.
    pub const UPSTREAM: [Self; 11] = [
        Self::Integers,
        Self::Floats,
        Self::Loops,
        Self::Affine,
        Self::MemRefs,
        Self::Tensors,
        Self::DynamicShapes,
        Self::Vectors,
        Self::Calls,
        Self::Llvm,
        Self::Tosa,
    ];

    /// Whose passes to try on it.
    pub(crate) fn dialects(self) -> &'static [&'static str] {
        match self {
            Self::Integers => &["arith", "index"],
            Self::Floats => &["math", "arith"],
            Self::Loops => &["scf"],
            Self::Affine => &["affine"],
            Self::MemRefs => &["memref", "scf.parallel"],
            Self::Tensors => &["tensor", "linalg"],
            Self::DynamicShapes => &["tensor", "linalg", "memref"],
            Self::Vectors => &["vector"],
            Self::Calls => &["func"],
            Self::Llvm => &["llvm"],
            Self::Tosa => &["tosa"],
            Self::StableHlo => &["stablehlo"],
            Self::LlvmIr | Self::Triton => &[],
        }
    }

    fn statements(self) -> &'static [Statement] {
        use Builder as B;
        match self {
            Self::Integers | Self::Floats => &[B::scalar_op],
            Self::Loops => &[
                B::for_loop,
                B::for_loop,
                B::for_loop,
                B::while_loop,
                B::branch,
                B::parallel_loop,
                B::scalar_op,
                B::scalar_op,
            ],
            Self::Affine => &[
                B::affine_loop,
                B::affine_loop,
                B::affine_loop,
                B::affine_update,
                B::affine_map,
                B::affine_branch,
            ],
            Self::MemRefs => &[
                B::buffer_access,
                B::buffer_access,
                B::view,
                B::view,
                B::allocation,
                B::for_loop,
                B::parallel_loop,
                B::branch,
            ],
            Self::Tensors => &[
                B::tensor_op,
                B::tensor_op,
                B::tensor_op,
                B::generic_op,
                B::generic_op,
                B::named_op,
                B::named_op,
                B::for_loop,
            ],
            Self::Vectors => &[
                B::vector_op,
                B::vector_op,
                B::vector_op,
                B::vector_reduction,
                B::transfer,
                B::transfer,
                B::masked_access,
            ],
            Self::DynamicShapes => &[
                B::dynamic_tensor_op,
                B::dynamic_tensor_op,
                B::dynamic_tensor_op,
                B::dynamic_view,
            ],
            Self::Calls => &[
                B::call,
                B::call,
                B::call,
                B::scalar_op,
                B::scalar_op,
                B::buffer_access,
                B::for_loop,
                B::branch,
            ],
            Self::Llvm => &[
                B::llvm_op,
                B::llvm_op,
                B::stack_slot,
                B::llvm_call,
                B::branch,
            ],
            Self::Triton => &triton::STATEMENTS,
            // It has a builder of its own.
            Self::LlvmIr => &[],
            Self::Tosa => &[
                B::tosa_unary,
                B::tosa_binary,
                B::tosa_binary,
                B::tosa_shift,
                B::tosa_activation,
                B::tosa_activation,
                B::tosa_cast,
                B::tosa_rescale,
                B::tosa_layout,
                B::tosa_layout,
                B::tosa_gather,
                B::tosa_reduction,
                B::tosa_matmul,
                B::tosa_pooling,
                B::tosa_convolution,
                B::tosa_resize,
            ],
            Self::StableHlo => &[
                B::hlo_elementwise,
                B::hlo_elementwise,
                B::hlo_elementwise,
                B::hlo_choice,
                B::hlo_conversion,
                B::hlo_layout,
                B::hlo_layout,
                B::hlo_layout,
                B::hlo_dynamic_slice,
                B::hlo_indexing,
                B::hlo_reduction,
                B::hlo_reduction,
                B::hlo_sort,
                B::hlo_dot,
                B::hlo_convolution,
                B::hlo_loop,
            ],
        }
    }

    /// In memory a lane takes whole bytes, since MLIR does not settle how narrower ones are laid
    /// out.
    fn lanes(self, rng: &mut Rng) -> Vec<Lane> {
        let bytes = [8, 16, 32, 32, 64].map(Lane::Int);
        let odd = [
            BOOL,
            Lane::Int(rng.u32(2..=70)),
            Lane::Int(128),
            Lane::Index,
            Lane::Index,
            Lane::Index,
        ];
        let floats = [
            F32,
            F32,
            F64,
            Lane::Float("f16", 16),
            Lane::Float("bf16", 16),
        ];
        let (choices, most) = match self {
            Self::Integers => ([&bytes[..], &odd].concat(), 3),
            Self::Floats => ([&floats[..], &floats, &bytes[2..]].concat(), 3),
            Self::Loops => ([&bytes[..], &odd[3..]].concat(), 2),
            Self::Llvm | Self::LlvmIr | Self::Calls => (bytes.into(), 2),
            Self::Triton => ([&bytes[..], &floats[1..4]].concat(), 2),
            Self::Tosa => ([&bytes[..4], &[F32, F32]].concat(), 2),
            Self::Affine | Self::MemRefs | Self::DynamicShapes => {
                ([&bytes[..], &[F32]].concat(), 1)
            }
            Self::Tensors | Self::Vectors | Self::StableHlo => ([&bytes[..], &[F32]].concat(), 2),
        };
        (0..rng.u32(1..=most))
            .map(|_| pick(rng, &choices))
            .collect()
    }
}

pub(crate) fn pick<T: Clone>(rng: &mut Rng, items: &[T]) -> T {
    items[rng.usize(..items.len())].clone()
}

/// A program that is being written.
trait Draft: Clone {
    fn rng(&mut self) -> &mut Rng;
    /// Adds a statement.
    fn grow(&mut self);
    /// The whole program, were it to end here.
    fn text(&self) -> String;
}

#[derive(Clone)]
struct MlirDraft {
    builder: Builder,
    is_kernel: bool,
}

impl Draft for MlirDraft {
    fn rng(&mut self) -> &mut Rng {
        &mut self.builder.rng
    }

    fn grow(&mut self) {
        self.builder.statement();
    }

    fn text(&self) -> String {
        match self.is_kernel {
            true => self.builder.finish_kernel(),
            false => self.builder.callees.clone() + &self.builder.function("@f"),
        }
    }
}

/// The text of a program. It is the same on every machine, within one release of mliri.
pub fn generate_program(theme: Theme, seed: u64) -> String {
    let mut rng = Rng::with_seed(seed);
    let most = match theme {
        Theme::Integers | Theme::Floats | Theme::Vectors => 9,
        Theme::LlvmIr => 12,
        Theme::Triton => 3,
        _ => 5,
    };
    let lanes = theme.lanes(&mut rng);
    let wanted = rng.u32(2..=most);
    if theme == Theme::LlvmIr {
        return grown(llvm_ir::Function::new(rng), wanted);
    }
    let builder = Builder::new(rng, lanes, theme.statements().into());
    let is_kernel = theme == Theme::Triton;
    grown(MlirDraft { builder, is_kernel }, wanted)
}

/// The text after `wanted` more statements, or as many as were found that keep it defined.
fn grown(mut draft: impl Draft, mut wanted: u32) -> String {
    for _ in 0..wanted * ATTEMPTS {
        let mut longer = draft.clone();
        longer.grow();
        let text = longer.text();
        let program = load(&text, &mliri_ir::ParseOptions::default(), Target::default());
        debug_assert!(
            program.is_some(),
            "{text}{:?}",
            mliri_ir::parse(text.clone())
                .err()
                .map(|error| error.message)
        );
        if program.is_some_and(|program| is_mostly_defined(&program)) {
            draft = longer;
            wanted -= 1;
        } else {
            *draft.rng() = longer.rng().clone();
        }
        if wanted == 0 {
            break;
        }
    }
    draft.text()
}

/// Whether some entry point returns, with no poison or undef in its results, on at least half of a
/// sample of inputs.
pub(crate) fn is_mostly_defined(program: &Program) -> bool {
    is_defined_on_half(program, &SAMPLE, MAX_STEPS)
}
