//! The kinds of `memref.atomic_rmw` and of the reductions of `affine.parallel`. The generic form
//! has only their numbers, which MLIR 22 changed; no other enum that prints as a number changed
//! from MLIR 19 on.
//!
//! The operand's type rules out one reading of most numbers. For the rest, the version comes from
//! the reader's options or the first line of the file, else from what only one side of the change
//! could have printed. Failing those, the file is refused.

use crate::builder::{Builder, Built, Draft};
use crate::error::{Error, ErrorKind};
use crate::module::{Module, Op, OpId};
use crate::release::{Release, VERSION_LINE};
use crate::schema::Enum;
use crate::uniqued::{Attr, Type};

pub(super) const ATOMIC_KIND: Enum = Enum::integer(
    64,
    "addf addi andi assign maximumf maxnumf maxs maxu minimumf minnumf mins minu mulf muli ori
     xori",
);

/// As MLIR 19 to 21 number them.
const OLDER_KIND: Enum = Enum::integer(
    64,
    "addf addi assign maximumf maxs maxu minimumf mins minu mulf muli ori andi maxnumf minnumf",
);

const RENUMBERED_IN: u32 = 22;

const REMOVED_OPS: &str = "bufferization.to_memref gpu.module_end linalg.batch_matmul_transpose_a
    linalg.batch_matmul_transpose_b linalg.elemwise_binary linalg.elemwise_unary
    linalg.matmul_transpose_a linalg.matmul_transpose_b llvm.intr.experimental.stepvector
    tensor.pack tensor.unpack vector.extractelement vector.flat_transpose vector.insertelement
    vector.matrix_multiply vector.splat";
const ADDED_OPS: &str =
    "complex.powi gpu.subgroup_broadcast llvm.intr.scmp llvm.intr.sincos llvm.intr.ucmp
    llvm.mlir.ifunc math.clampf math.sincos memref.distinct_objects ub.unreachable";

/// Whether an atomic kind can apply to values of this type.
pub(super) fn suits(kind: &str, ty: &Type) -> bool {
    kind == "assign" || kind.ends_with('f') == ty.lane().float_format().is_some()
}

/// The name of a kind, given as a module holds it.
pub(super) fn kind_name(number: &Attr) -> &'static str {
    let name = number
        .as_i64()
        .and_then(|number| ATOMIC_KIND.case_of_value(number));
    name.unwrap_or_default()
}

fn attribute_name(op_name: &str) -> Option<&'static str> {
    match op_name {
        "memref.atomic_rmw" => Some("kind"),
        "affine.parallel" => Some("reductions"),
        _ => None,
    }
}

fn one_or_many(kinds: &Attr) -> &[Attr] {
    kinds.as_array().unwrap_or(std::slice::from_ref(kinds))
}

/// The upgrade of both ops, which has to wait for the end of the file. Only the generic form has
/// numbers, and only it gives its result types as one list.
pub(super) fn note_numbers(builder: &mut Builder<'_>, op: &mut Draft) {
    let Some(kinds) = attribute_name(&op.schema.name).and_then(|name| op.attr(name)) else {
        return;
    };
    let are_numbers = one_or_many(kinds)
        .iter()
        .all(|kind| kind.as_number().is_some());
    if are_numbers && !op.all_results().is_empty() {
        builder.evidence.undecided.push(op.id);
    }
}

/// What one number can mean for its type.
#[derive(Clone, Copy)]
struct Readings {
    current: Option<&'static str>,
    older: Option<&'static str>,
}

impl Readings {
    fn of_op(op: Op<'_>) -> impl Iterator<Item = Self> {
        let kinds = attribute_name(op.name())
            .and_then(|name| op.attr(name))
            .map_or(&[][..], one_or_many);
        kinds.iter().zip(op.results()).map(|(number, result)| {
            let read = |kinds: &Enum| {
                kinds
                    .case_of_value(number.as_i64()?)
                    .filter(|kind| suits(kind, result.ty()))
            };
            Self {
                current: read(&ATOMIC_KIND),
                older: read(&OLDER_KIND),
            }
        })
    }

    fn is_only_older(self) -> bool {
        self.current.is_none() && self.older.is_some()
    }

    fn is_only_current(self) -> bool {
        self.current.is_some() && self.older.is_none()
    }

    /// The current and the older kind, if it could be either.
    fn ambiguity(self) -> Option<(&'static str, &'static str)> {
        self.current
            .zip(self.older)
            .filter(|(current, older)| current != older)
    }
}

/// Gives every numbered kind the number that it has in MLIR 22.
pub(super) fn settle(builder: &mut Builder<'_>, release: &Release) -> Built<()> {
    let numbered = std::mem::take(&mut builder.evidence.undecided);
    if numbered.is_empty() {
        return Ok(());
    }
    let numbering = match release.of(builder.text()) {
        Some(RENUMBERED_IN..) => Numbering::Current,
        Some(_) => Numbering::Older,
        None => numbering_shown(builder, &numbered),
    };
    let must_be_plain = numbering == Numbering::Unknown && !matches!(release, Release::Any);
    for op in numbered {
        if must_be_plain {
            refuse_ambiguity(builder.module.op(op))?;
        }
        renumber(builder, op, numbering);
    }
    Ok(())
}

/// How a file numbers the kinds.
#[derive(Clone, Copy, PartialEq)]
enum Numbering {
    Current,
    Older,
    Unknown,
}

/// It is unknown if the file shows neither side of the change, or both.
fn numbering_shown(builder: &Builder<'_>, numbered: &[OpId]) -> Numbering {
    let ops = numbered.iter().map(|&op| builder.module.op(op));
    let readings: Vec<_> = ops.flat_map(Readings::of_op).collect();
    let spells_any = |names: &'static str| {
        names
            .split_ascii_whitespace()
            .any(|name| builder.has_spelled(name))
    };
    let has_added_flag = |op: Op<'_>| match op.name() {
        "arith.divsi" | "arith.divui" | "arith.shrsi" | "arith.shrui" => op.has_attr("isExact"),
        "scf.for" => op.has_attr("unsignedCmp"),
        _ => false,
    };
    let shows_older = builder.evidence.has_older_form
        || spells_any(REMOVED_OPS)
        || readings.iter().any(|readings| readings.is_only_older());
    let shows_current = spells_any(ADDED_OPS)
        || readings.iter().any(|readings| readings.is_only_current())
        || builder.module.ops().any(has_added_flag);
    match (shows_older, shows_current) {
        (true, false) => Numbering::Older,
        (false, true) => Numbering::Current,
        _ => Numbering::Unknown,
    }
}

fn refuse_ambiguity(op: Op<'_>) -> Built<()> {
    let Some((current, older)) = Readings::of_op(op).find_map(Readings::ambiguity) else {
        return Ok(());
    };
    let message = format!(
        "the kind of this '{}' is `{older}` in MLIR 19 to 21 and `{current}` from MLIR 22 on: \
         say which version printed the file, with `--mlir-version N` or a first line \
         `{VERSION_LINE} N`",
        op.name()
    );
    Err(Error::new(ErrorKind::UnknownRelease, message).within(op.span()))
}

fn renumber(builder: &mut Builder<'_>, id: OpId, numbering: Numbering) {
    let op = builder.module.op(id);
    let name = attribute_name(op.name()).expect("only these ops are undecided");
    let written = op.attr(name).expect("it has numbers");
    let mut kinds = one_or_many(written).to_vec();
    for (kind, readings) in kinds.iter_mut().zip(Readings::of_op(op)) {
        let is_older = match numbering {
            Numbering::Current => false,
            Numbering::Older => true,
            Numbering::Unknown => readings.is_only_older(),
        };
        let older_case = kind
            .as_i64()
            .and_then(|number| OLDER_KIND.case_of_value(number));
        if is_older
            && let Some(number) = older_case.and_then(|case| ATOMIC_KIND.value_of_case(case))
        {
            *kind = builder.make.integer(64, number);
        }
    }
    let settled = match written.as_array() {
        Some(_) => builder.make.array(kinds),
        None => kinds.remove(0),
    };
    builder.module.replace_attribute(id, name, settled);
}

/// The first line that a printed module needs, so that it reads back with the same meaning.
pub(crate) fn version_line(module: &Module) -> String {
    let mut readings = module.ops().flat_map(Readings::of_op);
    if readings.any(|readings| readings.ambiguity().is_some()) {
        format!("{VERSION_LINE} {RENUMBERED_IN}\n")
    } else {
        String::new()
    }
}
