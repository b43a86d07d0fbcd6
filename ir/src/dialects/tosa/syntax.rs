//! The custom syntax of `tosa.cond_if` and `tosa.variable`.

use std::sync::Arc;

use crate::builder::Draft;
use crate::dialects::scf::assignments;
use crate::syntax::{Parsed, Parser};
use crate::uniqued::{AttrKind, Dense, TypeKind};

/// What follows the condition of a `tosa.cond_if`: `(%argument = %input, …) : type (types) ->
/// types`. The regions declare their own arguments. Before MLIR 22 there is only `-> (types)`, and
/// the condition has rank 0.
pub(super) fn condition(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    let has_inputs = parser.sees("(");
    if has_inputs {
        assignments(parser, op)?;
    }
    let ty = if parser.eat(":") {
        parser.ty()?
    } else {
        let element = parser.make().integer_type(1);
        parser.make().ty(TypeKind::Tensor {
            shape: Some(Vec::new()),
            element,
            encoding: None,
        })
    };
    op.group("condition").types.push(ty);
    if has_inputs {
        parser.parenthesized_types(&mut op.group("inits").types)?;
    }
    if parser.eat("->") {
        parser.result_types(&mut op.group("outputs").types)?;
    }
    Ok(())
}

/// `@name {…} = value` or `@name {…} : type`. The op holds the shape apart from the element type.
pub(super) fn variable(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    let name = parser.symbol_name()?;
    op.set(parser.make(), "sym_name", |make| make.string(&*name));
    parser.optional_attributes(op)?;
    let ty = if parser.eat("=") {
        let initial = parser.attribute()?;
        let ty = initial.ty().cloned();
        op.set(parser.make(), "initial_value", |_| initial);
        ty
    } else {
        parser.expect(":")?;
        Some(parser.ty()?)
    };
    let Some((ty, shape)) = ty.as_ref().and_then(|ty| Some((ty, ty.ranked_shape()?))) else {
        return Err(parser.op_error(op, "needs the type of a ranked tensor"));
    };
    let extents = shape.iter().map(|extent| extent.unwrap_or(-1));
    let bytes: Arc<[u8]> = extents.flat_map(i64::to_le_bytes).collect();
    op.set(parser.make(), "var_shape", |make| {
        let element = make.index_type();
        let list = make.ty(TypeKind::Tensor {
            shape: Some(vec![Some(shape.len() as i64)]),
            element,
            encoding: None,
        });
        make.attr(AttrKind::Dense(Dense::new(list, bytes, size_of::<i64>())))
    });
    op.set(parser.make(), "type", |make| {
        make.type_attr(ty.lane().clone())
    });
    Ok(())
}
