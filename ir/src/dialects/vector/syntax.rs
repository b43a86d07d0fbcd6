//! What the custom forms of vector ops leave implicit.

use super::access::mask_extents;
use super::{Extent, extents, scalar_of, vector_of};
use crate::builder::Draft;
use crate::dialects::shaped::rank;
use crate::syntax::pieces::hook_arguments;
use crate::syntax::{EmptyRegion, Parsed, Parser};
use crate::uniqued::{
    AffineExpr, AffineMap, Attr, AttrKind, Entries, Interner, Type, TypeKind, entry,
};

/// About what the parser and the module take for a result.
const BYTES_PER_VALUE: u64 = 128;

pub(super) fn doubled(make: &mut Interner, ty: &Type, _: &Entries) -> Result<Type, String> {
    let mut extents = extents(ty);
    let last = extents.pop().unwrap_or(Extent::ONE);
    extents.push(Extent {
        len: last.len.saturating_mul(2),
        ..last
    });
    Ok(make.ty(vector_of(&extents, scalar_of(ty))))
}

pub(super) fn halved(make: &mut Interner, ty: &Type, _: &Entries) -> Result<Type, String> {
    let mut extents = extents(ty);
    match extents.last_mut() {
        Some(last) if last.len % 2 == 0 => last.len /= 2,
        _ => return Err(format!("needs the last dimension of {ty} to be even")),
    }
    Ok(make.ty(vector_of(&extents, scalar_of(ty))))
}

pub(super) fn shuffled(
    make: &mut Interner,
    ty: &Type,
    attributes: &Entries,
) -> Result<Type, String> {
    let mask = entry(attributes, "mask")
        .and_then(|mask| mask.as_dense_array())
        .filter(|mask| !mask.is_empty());
    let rows = Extent::fixed(mask.ok_or("needs a mask that is not empty")?.len() as u64);
    let extents: Vec<_> = std::iter::once(rows)
        .chain(extents(ty).into_iter().skip(1))
        .collect();
    Ok(make.ty(vector_of(&extents, scalar_of(ty))))
}

/// The dictionary before the operands of `vector.contract`. MLIR drops its other entries.
pub(super) fn contraction_trait(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    let dictionary = parser.attribute()?;
    for name in ["indexing_maps", "iterator_types", "kind"] {
        if let Some(value) = dictionary.get(name) {
            op.set(parser.make(), name, |_| value.clone());
        }
    }
    Ok(())
}

fn type_of(op: &mut Draft, group: &str) -> Type {
    op.group(group).types[0].clone()
}

pub(super) fn outer_type(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    let lhs = type_of(op, "lhs");
    let rhs = type_of(op, "rhs");
    let product = parser.make().ty(vector_of(
        &[extents(&lhs), extents(&rhs)].concat(),
        scalar_of(&lhs),
    ));
    op.group("res").types.push(product);
    Ok(())
}

pub(super) fn element_types(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    let source = type_of(op, "source");
    let count = extents(&source)
        .iter()
        .fold(1, |count, extent| extent.len.saturating_mul(count));
    parser.allot(
        op.source.start as usize,
        count.saturating_mul(BYTES_PER_VALUE),
    )?;
    op.group("elements")
        .types
        .resize(count as usize, scalar_of(&source).clone());
    Ok(())
}

/// The map that sends a vector to the last dimensions of the base.
fn minor_identity(base: &Type, vector: &Type) -> Option<AffineMap> {
    let dims = rank(base) as u32;
    let shape = extents(vector);
    let count = shape.len().checked_sub(extents(base.element()?).len())? as u32;
    let results = match (dims, &shape[..]) {
        (0, [Extent::ONE]) => vec![AffineExpr::Constant(0)],
        _ => (dims.checked_sub(count)?..dims)
            .map(AffineExpr::Dim)
            .collect(),
    };
    Some(AffineMap {
        dims,
        symbols: 0,
        results,
    })
}

/// `@transfer_defaults(vector)` reads nothing. It fills in the map, `in_bounds`, and the types of
/// the mask and of a written tensor.
pub(super) fn transfer_defaults(
    parser: &mut Parser<'_>,
    op: &mut Draft,
    names: &[&str],
) -> Parsed<()> {
    let [vector_group] = hook_arguments(names);
    let base = type_of(op, "base");
    let vector = type_of(op, vector_group);
    if op.attr("permutation_map").is_none() {
        let Some(map) = minor_identity(&base, &vector) else {
            let message = format!("needs a 'permutation_map' between {base} and {vector}");
            return Err(parser.op_error(op, message));
        };
        op.set(parser.make(), "permutation_map", |make| {
            make.attr(AttrKind::AffineMap(map))
        });
    }
    let map = op.attr("permutation_map").and_then(Attr::as_affine_map);
    let Some(map) = map.cloned() else {
        return Err(parser.op_error(op, "needs 'permutation_map' to be an affine map"));
    };
    let make = parser.make();
    if op.attr("in_bounds").is_none() {
        let no_promises = vec![make.integer(1, 0); map.results.len()];
        op.set(make, "in_bounds", |make| make.array(no_promises));
    }
    if op.group("mask").len() > 0 {
        let mask = vector_of(&mask_extents(&map, &vector), &make.integer_type(1));
        op.group("mask").types.push(make.ty(mask));
    }
    let is_write = vector_group != "res";
    if is_write && matches!(base.kind(), TypeKind::Tensor { .. }) {
        op.group("res").types.push(base);
    }
    Ok(())
}

/// The region of `vector.mask`, whose implicit terminator yields the results of the op in it.
pub(super) fn masked_op(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    parser.region(op, EmptyRegion::OneBlock)?;
    let block = parser.last_block(op);
    let builder = parser.builder_after(op);
    let last = builder.module.block(block).terminator();
    if last.is_some_and(|last| last.name() == "vector.yield") {
        return Ok(());
    }
    let results = last.map_or(&[][..], |last| last.result_ids()).to_vec();
    let mut terminator = builder.start_implied_op(op, "vector.yield")?;
    builder.add_operands(&mut terminator, &results);
    builder.append_op(block, terminator).map(drop)
}

pub(super) fn passthru_type(_: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    if op.group("passthru").len() > 0 {
        let first = op.group("values").types.first().cloned();
        op.group("passthru").types.extend(first);
    }
    Ok(())
}

/// An optional `%value : type`. MLIR prints a bare `vector.print` also where the results of the
/// next op follow it.
pub(super) fn printed_value(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    if !parser.sees("%") {
        return Ok(());
    }
    let start = parser.mark();
    parser.operand()?;
    let is_printed = parser.eat(":") && !parser.sees_number();
    parser.rewind(start);
    if is_printed {
        parser.typed_operands(op.group("source")).map(drop)
    } else {
        Ok(())
    }
}
