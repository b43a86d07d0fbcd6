//! What a test has promised the compiler of its inputs, beyond what its functions say.

use mliri_interp::{BuiltIn, Program, Stop, Value};
use mliri_ir::{Op, Type, TypeKind};

use super::Finding;
use super::lit::{Part, Recipe};
use crate::refinement::symbols::descendants;
use crate::refinement::{Assumption, Mismatch, Settings, leaves};

/// The greatest magnitude of an index that is not *huge*. A product of two still fits into 64 bits,
/// and a sum of a few into 32.
const GREATEST_SMALL_INDEX: u64 = 1 << 24;
pub(super) const NEEDS_HUGE_INDEX: &str = "an index lies beyond ±2^24";

const NARROW_INDEX: [&str; 3] = [
    "index-bitwidth=32",
    "index-bitwidth=16",
    "use-64bit-index=false",
];
/// These may assume that the indices of vectors fit into 32 bits.
const SMALL_INDICES: [&str; 3] = ["convert-vector-to-llvm", "lower-to-llvm", "index32"];
const ANY_INDICES: [&str; 2] = ["32bit-vector-indices=0", "32bit-vector-indices=false"];

/// Words, and what a test that has them has told the compiler.
type Promise = (&'static [&'static str], &'static str);

/// The RUN line has one of the words.
const PROMISING_FLAGS: [Promise; 7] = [
    (
        &NARROW_INDEX,
        "the RUN line makes `index` narrower than 64 bits",
    ),
    (
        &["reassociate-fp-reductions", "vectorize-reductions=true"],
        "the RUN line lets reductions be reassociated",
    ),
    (
        &["complex-range=basic", "complex-range=none"],
        "the RUN line gives up the range of complex division",
    ),
    (
        &["use-vector-alignment=1", "use-vector-alignment=true"],
        "the RUN line promises that vectors are aligned",
    ),
    (
        &[
            "test-mapping-to-processing-elements",
            "test-affine-parametric-tile",
        ],
        "the pass takes values of the function for ids or tile sizes",
    ),
    (
        &["tosa-convert-integer-type-to-signless"],
        "the pass gives up the signs of integer types",
    ),
    (
        &["winograd"],
        "the RUN line asks for Winograd's algorithm, which rounds in another way",
    ),
];

/// The part has all of the words.
const PROMISING_SCRIPTS: [Promise; 4] = [
    (
        &["vector_sizes", "?x"],
        "`vector_sizes` promises that no dynamic extent is larger",
    ),
    (
        &["simplify_bounded_affine_ops"],
        "the script promises bounds of some values",
    ),
    (
        &["cast_and_call"],
        "the script puts a call in place of some code",
    ),
    (
        &["structured.winograd"],
        "the script asks for Winograd's algorithm, which rounds in another way",
    ),
];

/// A promise that concerns only the functions with a certain op.
type PromiseOfOp = (Promise, fn(Op<'_>) -> bool);

const PROMISES_OF_OPS: [PromiseOfOp; 2] = [
    (
        (
            &[
                "chained-reduction-folding",
                "break-down-reduction",
                "propagate-distribution",
                "vector-unrolling",
            ],
            "the RUN line asks to regroup the terms of a float reduction",
        ),
        is_float_reduction,
    ),
    (
        (
            &["arith-emulate-wide-int"],
            "the pass takes `index` to be as narrow as the target's integers",
        ),
        |op| op.name().starts_with("arith.index_cast"),
    ),
];

/// These ops of a script may be handed values of the function, which must then be positive.
const SIZING_OPS: [&str; 4] = [
    "structured.tile_using",
    "structured.pack ",
    "structured.split ",
    "structured.pad ",
];
const TAKES_SIZES: &str =
    "the script takes values of the function for sizes, which must be positive";

#[derive(Clone, Copy)]
pub(super) struct Premises {
    /// No index is huge.
    pub has_small_indices: bool,
    /// A promise that mliri cannot make its inputs keep.
    unkept: Option<&'static str>,
    /// For each of [`PROMISES_OF_OPS`], whether the RUN line makes it.
    of_ops: [bool; PROMISES_OF_OPS.len()],
}

impl Premises {
    pub fn of(recipe: &Recipe, part: &Part<'_>) -> Self {
        let has_flag = |options: &[&str]| {
            let mut flags = recipe.calls.iter().flat_map(|call| &call.flags);
            flags.any(|flag| options.iter().any(|option| flag.contains(option)))
        };
        let is_narrow = has_flag(&NARROW_INDEX);
        let of_flag = PROMISING_FLAGS.iter().find(|(flags, _)| has_flag(flags));
        let has_text = |words: &[&str]| words.iter().all(|word| part.text.contains(word));
        let of_script = PROMISING_SCRIPTS.iter().find(|(words, _)| has_text(words));
        let unkept = of_flag.or(of_script).map(|&(_, promise)| promise);
        let unkept = unkept.or_else(|| takes_sizes(part.text).then_some(TAKES_SIZES));
        Self {
            has_small_indices: is_narrow || has_flag(&SMALL_INDICES) && !has_flag(&ANY_INDICES),
            unkept,
            of_ops: PROMISES_OF_OPS.map(|((flags, _), _)| has_flag(flags)),
        }
    }

    /// The finding, unless it is a mismatch that may rest on a broken promise.
    pub fn excuse(self, function: Op<'_>, finding: Finding) -> Finding {
        let of_op = || {
            let mut promises = PROMISES_OF_OPS.into_iter().zip(self.of_ops);
            promises.find_map(|(((_, promise), concerns), is_made)| {
                (is_made && descendants(function).any(concerns)).then_some(promise)
            })
        };
        match (finding, self.unkept.or_else(of_op)) {
            (Finding::Mismatch(..), Some(promise)) => {
                Finding::Inconclusive(Stop::unsupported(format!("it differs, but {promise}")))
            }
            (finding, _) => finding,
        }
    }
}

/// Whether one of [`SIZING_OPS`] has a handle beside that of its target.
fn takes_sizes(script: &str) -> bool {
    let mut uses = SIZING_OPS
        .iter()
        .flat_map(|name| script.split(name).skip(1));
    uses.any(|rest| {
        let operands = rest.split(':').next().unwrap_or_default();
        operands.matches('%').count() > 1
    })
}

fn is_float_reduction(op: Op<'_>) -> bool {
    op.name() == "vector.reduction" && op.result(0).ty().float_format().is_some()
}

fn is_index(ty: &Type) -> bool {
    matches!(ty.lane().kind(), TypeKind::Index)
}

/// The settings, with no huge index for any parameter of the function.
pub(super) fn with_small_indices(settings: &Settings, function: Op<'_>) -> Settings {
    let parameters = Program::signature(function).map_or_else(Vec::new, |it| it.parameters);
    let indices = parameters.iter().enumerate().filter(|(_, ty)| is_index(ty));
    let greatest = GREATEST_SMALL_INDEX as f64;
    let ranges = indices.map(|(position, _)| Assumption::Range {
        parameter: format!("arg{position}"),
        bounds: [-greatest, greatest],
    });
    let mut settings = settings.clone();
    // A range of the user's comes later, and so prevails.
    settings.assumptions.splice(..0, ranges);
    settings
}

pub(super) fn has_huge_index(mismatch: &Mismatch) -> bool {
    let mut is_huge = false;
    for argument in mismatch.arguments.iter().filter(|it| is_index(&it.ty)) {
        leaves::flatten(&argument.value, &mut |leaf: &Value| {
            let index = leaf.number().ok().and_then(|number| number.to_i64());
            is_huge |= index.is_some_and(|index| index.unsigned_abs() > GREATEST_SMALL_INDEX);
        });
    }
    is_huge
}
