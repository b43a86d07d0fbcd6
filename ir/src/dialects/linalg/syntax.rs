//! The parts of `linalg` ops that a row cannot spell, and their older forms.

use super::body::Body;
use super::maps::{self, element};
use super::named::Named;
use crate::builder::{Builder, Draft, Upgrade};
use crate::dialects::shaped::rank;
use crate::dialects::upgrade::take_former;
use crate::schema::SEGMENTS;
use crate::syntax::{EmptyRegion, Parsed, Parser};
use crate::uniqued::{Attr, AttrKind, Type, TypeKind};

/// In the generic form the types are still in one list, and in the custom form in their groups.
fn operand_types(op: &mut Draft) -> Vec<Type> {
    let mut types = op.all_operands().types.clone();
    for group in op.operand_groups() {
        types.extend_from_slice(&group.types);
    }
    types
}

fn element_types(op: &mut Draft) -> Vec<Type> {
    operand_types(op).iter().map(element).cloned().collect()
}

/// `{attributes} ins(%a : type) outs(%b : type)`, each part optional, into the two named groups.
pub(super) fn operands(parser: &mut Parser<'_>, op: &mut Draft, groups: &[&str]) -> Parsed<()> {
    parser.optional_properties(op)?;
    parser.optional_attributes(op)?;
    for (keyword, group) in ["ins", "outs"].into_iter().zip(groups) {
        if parser.eat(keyword) {
            parser.between("(", ")", |parser| parser.typed_operands(op.group(group)))?;
        }
    }
    Ok(())
}

/// `kind = #… indexing_maps = […] operands {attributes} -> type`, with only the operands always
/// there. MLIR 24 writes the kind as `<add>`.
pub(super) fn named(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    let start = parser.mark();
    if op.schema.declares("kind") && parser.eat("<") && !parser.sees("{") {
        let kind = parser.word("a kind")?;
        parser.expect(">")?;
        op.set(parser.make(), "kind", |make| make.keyword(kind));
    } else {
        parser.rewind(start);
    }
    for name in ["kind", "indexing_maps"] {
        if op.schema.declares(name) && parser.eat(name) {
            parser.expect("=")?;
            let value = parser.attribute()?;
            op.set(parser.make(), name, |_| value);
        }
    }
    operands(parser, op, &["inputs", "inits"])?;
    parser.optional_attributes(op)?;
    if parser.eat("->") {
        parser.result_types(op.all_results())?;
    }
    let words = Named::find(&op.schema.name).map_or("", |named| named.body);
    let types = element_types(op);
    Body::new(parser.builder_after(op), op, &types)?.build(words)
}

/// The dictionary of a `linalg.generic`, or an alias of it.
pub(super) fn traits(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    let traits = parser.attribute()?;
    let AttrKind::Dictionary(entries) = traits.kind() else {
        return Err(parser.op_error(
            op,
            format_args!("needs a dictionary of its maps and iterators, not {traits}"),
        ));
    };
    op.attributes.extend_from_slice(entries);
    Ok(())
}

/// Gives the op a result for each tensor among its last `count` operands.
fn infer_results(op: &mut Draft, count: usize) {
    let mut types = operand_types(op);
    let mut outputs = types.split_off(types.len().saturating_sub(count));
    outputs.retain(|ty| matches!(ty.kind(), TypeKind::Tensor { .. }));
    op.all_results().extend(outputs);
}

/// Reads nothing: the result and the body of an op that only moves elements.
pub(super) fn moves(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    infer_results(op, 1);
    let types = element_types(op);
    Body::new(parser.builder_after(op), op, &types)?.build("0")
}

/// Reads nothing: an op whose `dest` is a tensor gives it as its result.
pub(super) fn result_of_dest(_: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    let mut types = op.group("dest").types.clone();
    types.retain(|ty| matches!(ty.kind(), TypeKind::Tensor { .. }));
    op.all_results().extend(types);
    Ok(())
}

/// All of a `linalg.map` or `linalg.reduce`: `{ op } operands`, or `operands (%a: type) {…}`.
pub(super) fn with_payload(parser: &mut Parser<'_>, op: &mut Draft, groups: &[&str]) -> Parsed<()> {
    let is_reduce = op.schema.declares("dimensions");
    let mut payload = None;
    let mut attributes = Vec::new();
    if parser.eat("{") {
        payload = Some(parser.word("the name of an operation")?);
        if parser.sees("{") {
            parser.entries(&mut attributes)?;
        }
        parser.expect("}")?;
    }
    operands(parser, op, groups)?;
    if is_reduce {
        parser.expect("dimensions")?;
        parser.expect("=")?;
        let dimensions = parser.list("[", "]", Parser::integer)?;
        op.set(parser.make(), "dimensions", |make| {
            make.dense_array(64, &dimensions)
        });
    }
    parser.optional_attributes(op)?;
    let types = element_types(op);
    infer_results(op, if is_reduce { types.len() / 2 } else { 1 });
    let Some(name) = payload else {
        parser.entry_arguments = parser.list("(", ")", Parser::argument)?;
        return parser.region(op, EmptyRegion::OneBlock);
    };
    let mut body = Body::new(parser.builder_after(op), op, &types)?;
    let mut operands = body.arguments.clone();
    if is_reduce {
        operands.rotate_right(1);
    } else {
        operands.pop();
    }
    let result = body.op(name, &operands, attributes, body.output.clone())?;
    body.finish(result)
}

pub(in crate::dialects) fn upgrade_for(name: &str) -> Option<Upgrade> {
    match name {
        // MLIR 24's parser leaves sizes of groups on an op that has no use for them.
        "linalg.unpack" => Some(|_, op| drop(op.take(SEGMENTS))),
        "linalg.map" => Some(upgrade_map_body),
        _ if name.starts_with("linalg.winograd_") => Some(upgrade_winograd),
        _ => Named::find(name).map(|_| upgrade_maps as Upgrade),
    }
}

/// MLIR only caches these.
const MEMOIZED_MAPS: &str = "linalg.memoized_indexing_maps";

/// Fills in the maps that an op may leave out.
fn upgrade_maps(builder: &mut Builder<'_>, op: &mut Draft) {
    op.take(MEMOIZED_MAPS);
    let Some(named) = Named::find(&op.schema.name).filter(|named| named.has_own_maps()) else {
        return;
    };
    if op.attr("indexing_maps").is_none() && !named.name.ends_with("contract") {
        let ranks: Vec<_> = operand_types(op).iter().map(rank).collect();
        let maps = maps::of_nest(named.nest, &ranks, &[]).into_iter();
        let maps = maps
            .map(|map| builder.make.attr(AttrKind::AffineMap(map)))
            .collect();
        op.set(&mut builder.make, "indexing_maps", |make| make.array(maps));
    }
}

/// Before MLIR 22, the body of a `linalg.map` had no argument for its output.
fn upgrade_map_body(builder: &mut Builder<'_>, op: &mut Draft) {
    op.take(MEMOIZED_MAPS);
    let mut inputs = element_types(op);
    let (Some(output), Some(&region)) = (inputs.pop(), op.regions.first()) else {
        return;
    };
    if let Some(entry) = builder.module.region(region).entry()
        && entry.arguments().len() == inputs.len()
    {
        builder.module.add_unnamed_argument(entry.id(), output);
        builder.evidence.has_older_form = true;
    }
}

/// The sizes `m` and `r` have become one `fmr`.
fn upgrade_winograd(builder: &mut Builder<'_>, op: &mut Draft) {
    if let [Some(m), Some(r)] = ["m", "r"].map(|name| op.attr(name).and_then(Attr::as_i64)) {
        take_former(builder, op, "m");
        take_former(builder, op, "r");
        op.set(&mut builder.make, "fmr", |make| {
            make.keyword(&format!("F_{m}_{r}"))
        });
    }
}
