//! Changing a program as text.
//!
//! Printing a changed module would give MLIR 22's generic form, which an older compiler misreads
//! and nobody wants in a bug report. So a change is a splice of the source, and the parser says
//! whether the result is valid.

use std::collections::HashMap;
use std::ops::Range;

use mliri_interp::{BuiltIn, Program, Target};
use mliri_ir::{Definition, Module, Op, ParseOptions, Type, TypeKind, Value};
use mliri_semantics::{Number, float};

/// A constant with more lanes is of no help to a reader.
const MAX_LANES: usize = 256;

pub(crate) type Renames = HashMap<String, String>;

pub(crate) fn load(text: &str, options: &ParseOptions, target: Target) -> Option<Program> {
    Program::new(options.parse(text.to_owned()).ok()?, target).ok()
}

/// For a look at the ops of `text`, whichever release printed it.
pub(crate) fn parse_structure(text: &str) -> Option<Module> {
    let options = ParseOptions::default().with_any_release();
    options.parse(text.to_owned()).ok()
}

/// The ops that the text spells out below the outermost module, in its order.
pub(crate) fn written_ops(module: &Module) -> Vec<Op<'_>> {
    let is_written = |op: &Op<'_>| {
        op.parent()
            .is_some_and(|parent| parent.span() != op.span() || parent.parent().is_none())
    };
    let mut ops: Vec<_> = module.ops().filter(is_written).collect();
    ops.sort_by_key(|op| op.span().start);
    ops
}

/// As an operand: `%x`, or `%x#1`.
pub fn spelled(value: Value<'_>) -> String {
    let name = value.name();
    let Definition::Result { op, index } = value.definition() else {
        return name.into();
    };
    let namesakes = |count| {
        value
            .module()
            .op(op)
            .results()
            .take(count)
            .filter(|result| result.name() == name)
            .count()
    };
    if namesakes(usize::MAX) > 1 {
        format!("{name}#{}", namesakes(index as usize))
    } else {
        name.into()
    }
}

/// A key without `#N` renames every result that shares the name.
pub(crate) fn rename(text: &str, renames: &Renames) -> String {
    let mut pieces = text.split('%');
    let mut renamed = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let is_part = |next: char| next.is_ascii_alphanumeric() || "_$.-#".contains(next);
        let (word, rest) = piece.split_at(piece.find(|next| !is_part(next)).unwrap_or(piece.len()));
        let (group, member) = word.split_at(word.find('#').unwrap_or(word.len()));
        let whole = renames.get(&format!("%{word}")).cloned();
        let new = whole.or_else(|| Some(format!("{}{member}", renames.get(&format!("%{group}"))?)));
        renamed += &new.unwrap_or_else(|| format!("%{word}"));
        renamed += rest;
    }
    renamed
}

/// `text` with each range replaced. A range that overlaps an earlier one is ignored.
pub(crate) fn splice(text: &str, mut changes: Vec<(Range<usize>, String)>) -> String {
    changes.sort_by_key(|(range, _)| range.start);
    let mut spliced = String::new();
    let mut end = 0;
    for (range, new) in changes {
        if range.start >= end {
            spliced += &text[end..range.start];
            spliced += &new;
            end = range.end;
        }
    }
    spliced + &text[end..]
}

pub(crate) fn function_of(op: Op<'_>) -> Option<Op<'_>> {
    std::iter::successors(op.parent(), |outer| outer.parent())
        .find(|outer| Program::signature(*outer).is_some())
}

/// A float in decimal where that is short and exact, and otherwise as its bits.
pub(crate) fn literal(number: &Number, format: Option<float::Format>) -> Option<String> {
    let integer = number.to_bigint()?;
    let Some(format) = format else {
        return Some(
            number
                .to_bool()
                .filter(|_| number.width() == 1)
                .map_or(integer.to_string(), |bit| bit.to_string()),
        );
    };
    let short = float::to_f64(format, number)
        .filter(|value| value.abs() < 1e9 && (value * 256.0).fract() == 0.0);
    Some(short.map_or_else(
        || format!("0x{:X}", number.to_masked().0),
        |value| format!("{value:?}"),
    ))
}

/// The op that gives `content`, after its `=`. With no content, or where that is undefined, it
/// gives zero.
pub(crate) fn constant(
    content: Option<&mliri_interp::Value>,
    ty: &Type,
    is_llvm: bool,
) -> Option<String> {
    let lane = ty.lane();
    let width = ty
        .lane()
        .bit_width()
        .or((*ty.lane().kind() == TypeKind::Index).then_some(64))?;
    let spell = |value: Option<&mliri_interp::Value>| {
        let traced = value.and_then(|value| literal(value.number().ok()?, lane.float_format()));
        traced
            .or_else(|| literal(&Number::zero(width), lane.float_format()))
            .unwrap_or_default()
    };
    let value = match ty.kind() {
        TypeKind::Integer { .. } | TypeKind::Index | TypeKind::Float(_) => spell(content),
        TypeKind::Vector { .. } | TypeKind::Tensor { .. } => {
            let lanes = content
                .and_then(|value| value.tensor().ok())
                .filter(|tensor| (1..=MAX_LANES).contains(&tensor.len()));
            let words: Vec<_> = lanes
                .iter()
                .flat_map(|lanes| lanes.iter())
                .map(|lane| spell(Some(&lane)))
                .collect();
            match lanes.filter(|_| words.iter().any(|word| *word != words[0])) {
                Some(lanes) => format!("dense<{}>", nest(lanes.shape(), &words)),
                None => format!(
                    "dense<{}>",
                    words.first().cloned().unwrap_or_else(|| spell(None))
                ),
            }
        }
        _ => return None,
    };
    let typed = if *ty == Type::integer(1) {
        value
    } else {
        format!("{value} : {ty}")
    };
    Some(if is_llvm {
        format!("llvm.mlir.constant({typed}) : {ty}")
    } else {
        format!("arith.constant {typed}")
    })
}

/// `[[a, b], [c, d]]`. No extent is zero.
pub(crate) fn nest(shape: &[usize], words: &[String]) -> String {
    let Some((&extent, inner)) = shape.split_first() else {
        return words[0].clone();
    };
    format!(
        "[{}]",
        words
            .chunks(words.len() / extent)
            .map(|row| nest(inner, row))
            .collect::<Vec<_>>()
            .join(", ")
    )
}
