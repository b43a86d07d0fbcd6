//! The memref dialect's own pieces of syntax, and its older forms.

use crate::builder::{Builder, Draft};
use crate::syntax::{Parsed, Parser};
use crate::uniqued::{Attr, AttrKind, Type, TypeKind};

/// `uninitialized`, or elements whose type is left out: that of a tensor like the global.
pub(super) fn initial_value(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    let Some(TypeKind::MemRef { shape, element, .. }) =
        op.attr("type").and_then(Attr::as_type).map(Type::kind)
    else {
        return Err(parser.op_error(op, "needs a memref type"));
    };
    let tensor = parser.make().ty(TypeKind::Tensor {
        shape: shape.clone(),
        element: element.clone(),
        encoding: None,
    });
    let value = if parser.eat("uninitialized") {
        parser.make().unit()
    } else {
        parser.attribute_of(Some(&tensor))?
    };
    op.set(parser.make(), "initial_value", |_| value);
    Ok(())
}

/// `(i, j) -> (j, i)`.
pub(super) fn permutation(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    let map = parser.affine_map()?;
    op.set(parser.make(), "permutation", |make| {
        make.attr(AttrKind::AffineMap(map))
    });
    Ok(())
}

/// `%source[…], %target[…], %count, %tag[…], %stride, %per_stride {…} : type, type, type`, the
/// stride optional.
pub(super) fn transfer(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    let uses = &mut op.group("values").uses;
    let mut memref_positions = Vec::new();
    parser.separated(|parser| {
        uses.push(parser.operand()?);
        if parser.sees("[") {
            memref_positions.push(uses.len() - 1);
            parser.delimited_operands("[", "]", uses)?;
        }
        Ok(())
    })?;
    parser.optional_attributes(op)?;
    parser.types_among_indices(op.group("values"), &memref_positions)
}

/// `memref.assume_alignment` had no result before MLIR 21.
pub(in crate::dialects) fn add_aligned_result(_: &mut Builder<'_>, op: &mut Draft) {
    if op.all_results().is_empty() {
        let of_custom_form = op.group("memref").types.first().cloned();
        let of_generic_form = op.all_operands().types.first().cloned();
        op.all_results().extend(of_custom_form.or(of_generic_form));
    }
}
