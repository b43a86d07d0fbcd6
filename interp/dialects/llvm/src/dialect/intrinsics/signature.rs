//! The types that an intrinsic takes and gives. MLIR checks few of them, and none for
//! `llvm.call_intrinsic`.
//!
//! A signature reads `parameters -> results`, with one letter for each. Several results are the
//! fields of a struct.
//!
//! | letter | type |
//! | --- | --- |
//! | `I`, `J` | an integer or a vector of them |
//! | `F`, `G` | a float or a vector of them |
//! | `P` | a pointer or a vector of them |
//! | `H` | as `I`, of a multiple of 16 bits |
//! | `K` | a vector of integers |
//! | `B` | `i1` or a vector of them |
//! | `M` | a vector of `i1` |
//! | `V` | any vector |
//! | `T` | anything |
//! | `W`, `X` | a vector of any length, with the lanes of the first capital |
//! | `e` | one lane of the first capital |
//! | `i`, `f`, `p` | one integer, float or pointer |
//! | `b`, `c`, `h`, `l` | `i1`, `i8`, `i16`, `i32` |
//! | `n` | one integer, or one for each lane of the first capital |
//! | `_` | anything |
//! | `#` | a constant integer, which an op has as an attribute instead |
//!
//! Each capital stands for one type throughout, and all but `W` and `X` have one shape. `?` after
//! the last parameter makes it optional, and `...` stands for any further ones. `|` separates
//! alternatives.

use mliri_ir::{Attr, Op, Type, TypeKind};
use mliri_machine::stop::{Result, Stop, require};

fn is_op(op: Op<'_>) -> bool {
    op.name().starts_with("llvm.intr.")
}

/// How many of the op's operands are arguments.
pub(super) fn argument_count(op: Op<'_>) -> usize {
    if op.has_attr("operandSegmentSizes") {
        op.operand_group(0).len()
    } else {
        op.operand_ids().len()
    }
}

fn constant_operand(op: Op<'_>, index: usize) -> Option<&Attr> {
    let source = op.operands().nth(index)?.defining_op()?;
    source
        .attr("value")
        .filter(|_| matches!(source.name(), "llvm.mlir.constant" | "arith.constant"))
}

/// A `#` parameter: the op's attribute `name`, or the argument at `index`.
pub(super) fn immediate(op: Op<'_>, index: usize, name: &str) -> Result<u64> {
    let attr = if is_op(op) {
        op.attr(name)
    } else {
        constant_operand(op, index)
    };
    attr.and_then(Attr::as_u64)
        .ok_or_else(|| Stop::invalid(format!("`{name}` must be a constant integer")))
}

/// A `#` parameter of an intrinsic that has no op, read as signed.
pub(super) fn signed_immediate(op: Op<'_>, index: usize) -> Result<i64> {
    let number = constant_operand(op, index).and_then(|attr| attr.as_number()?.to_i64());
    number
        .ok_or_else(|| Stop::invalid(format!("argument {} must be a constant integer", index + 1)))
}

fn shape(ty: &Type) -> Option<(&[u64], &[bool])> {
    if let TypeKind::Vector {
        shape, scalable, ..
    } = ty.kind()
    {
        Some((shape, scalable))
    } else {
        None
    }
}

fn is_integer(ty: &Type) -> bool {
    matches!(ty.kind(), TypeKind::Integer { width: 1.., .. })
}

fn has_bits(ty: &Type, width: u32) -> bool {
    is_integer(ty) && ty.bit_width() == Some(width)
}

/// Whether `ty` is one that `letter` may stand for, given what all the letters stand for.
fn admits(letter: char, ty: &Type, all: &[(char, &Type)]) -> bool {
    let lane = if shape(ty).is_some_and(|(extents, _)| extents.len() == 1) {
        ty.lane()
    } else {
        ty
    };
    let first = all
        .iter()
        .find(|(other, _)| other.is_uppercase() && !"WX".contains(*other))
        .map_or(ty, |first| first.1);
    let is_consistent =
        !letter.is_uppercase() || all.iter().all(|&(other, its)| other != letter || its == ty);
    let is_aligned = shape(ty) == shape(first);
    is_consistent
        && match letter {
            'I' | 'J' => is_aligned && is_integer(lane),
            'F' | 'G' => is_aligned && lane.float_format().is_some(),
            'P' => is_aligned && lane.is_pointer(),
            'H' => {
                is_aligned
                    && is_integer(lane)
                    && lane.bit_width().is_some_and(|width| width % 16 == 0)
            }
            'K' => is_aligned && is_integer(lane) && lane != ty,
            'B' => is_aligned && has_bits(lane, 1),
            'M' => is_aligned && has_bits(lane, 1) && lane != ty,
            'V' => is_aligned && lane != ty,
            'W' | 'X' => lane != ty && lane == first.lane(),
            'e' => ty != first && ty == first.lane(),
            'i' | '#' => is_integer(ty),
            'n' => is_integer(ty) || (is_aligned && is_integer(lane)),
            'b' => has_bits(ty, 1),
            'c' => has_bits(ty, 8),
            'h' => has_bits(ty, 16),
            'l' => has_bits(ty, 32),
            'f' => ty.float_format().is_some(),
            'p' => ty.is_pointer(),
            _ => true,
        }
}

fn matches(op: Op<'_>, signature: &str) -> Option<()> {
    let (parameters, results) = signature.split_once("->")?;
    let mut arguments = op
        .operands()
        .take(argument_count(op))
        .map(mliri_ir::Value::ty);
    let mut all = Vec::new();
    for (index, word) in parameters
        .split_whitespace()
        .filter(|&word| word != "#" || !is_op(op))
        .enumerate()
    {
        match arguments.next() {
            _ if word == "..." => arguments.by_ref().for_each(drop),
            None if word.ends_with('?') => {}
            _ if word == "#" && constant_operand(op, index).is_none() => return None,
            argument => all.push((word.chars().next()?, argument?)),
        }
    }
    let letters: Vec<char> = results
        .chars()
        .filter(|letter| !letter.is_whitespace())
        .collect();
    let types = match (op.results().next().map(mliri_ir::Value::ty), letters.len()) {
        (None, _) => &[],
        (Some(ty), 1) => std::slice::from_ref(ty),
        (Some(ty), _) => ty.fields()?,
    };
    let is_complete =
        arguments.next().is_none() && op.results().len() <= 1 && types.len() == letters.len();
    all.extend(letters.into_iter().zip(types));
    require(is_complete && all.iter().all(|&(letter, ty)| admits(letter, ty, &all)))
}

pub(super) fn check(op: Op<'_>, signature: &str) -> Result<()> {
    signature
        .split('|')
        .find_map(|alternative| matches(op, alternative))
        .ok_or_else(|| {
            let list = |types: Vec<String>| types.join(", ");
            let arguments = list(
                op.operands()
                    .take(argument_count(op))
                    .map(|value| value.ty().to_string())
                    .collect(),
            );
            let results = list(op.results().map(|value| value.ty().to_string()).collect());
            let hint = if signature.contains('#') && !is_op(op) {
                ", or an immediate argument is not a constant"
            } else {
                ""
            };
            Stop::invalid(format!(
                "the intrinsic cannot have the type ({arguments}) -> ({results}){hint}"
            ))
        })
}
