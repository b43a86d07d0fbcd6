//! What the rows of Triton's dialects cannot read by themselves.

use crate::builder::Draft;
use crate::syntax::{EmptyRegion, Parsed, Parser};
use crate::uniqued::{Interner, Type, TypeKind};

/// What a load through pointers of this type gives.
pub(super) fn pointee(make: &mut Interner, pointers: &Type) -> Type {
    let pointee = pointers.lane().pointee().unwrap_or(pointers.lane());
    make.with_element(pointers, pointee.clone())
}

/// `@lists(i64,i32)`: `, [%a, %b]` for each of these types. The lists are equally long, and make up
/// `lists`.
pub(super) fn lists(parser: &mut Parser<'_>, op: &mut Draft, types: &[&str]) -> Parsed<()> {
    for &name in types {
        parser.expect(",")?;
        let ty = parser
            .make()
            .integer_type(if name == "i64" { 64 } else { 32 });
        let group = op.group("lists");
        parser.delimited_operands("[", "]", &mut group.uses)?;
        group.types.resize(group.uses.len(), ty);
    }
    Ok(())
}

/// Reads nothing: the base of a block pointer points to one of its elements.
pub(super) fn base_type(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    let block = op.group("result").types[0].clone();
    let (TypeKind::Dialect(item), Some(tile)) = (block.kind(), block.pointee()) else {
        return Err(parser.op_error(op, "needs a pointer to a tensor as its result"));
    };
    let mut item = item.clone();
    item.parameters[0].value = parser.make().type_attr(tile.lane().clone());
    op.group("base")
        .types
        .push(parser.make().ty(TypeKind::Dialect(item)));
    Ok(())
}

/// `default {…} partition0(%a: type) num_warps(4) {…} …`. Each partition becomes a region of the op
/// itself.
pub(super) fn partitions(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    parser.expect("default")?;
    parser.region(op, EmptyRegion::OneBlock)?;
    let mut warps = Vec::new();
    while parser.eat(&format!("partition{}", warps.len())) {
        parser.entry_arguments = parser.list("(", ")", Parser::argument)?;
        parser.expect("num_warps")?;
        warps.push(parser.between("(", ")", |parser| parser.integer())?);
        parser.region(op, EmptyRegion::OneBlock)?;
    }
    op.set(parser.make(), "partitionNumWarps", |make| {
        make.dense_array(32, &warps)
    });
    Ok(())
}
