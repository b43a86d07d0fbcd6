//! The memref dialect's own pieces of syntax, and its older forms.

use crate::attributes::{Attr, AttrKind};
use crate::dialects::arith::{ATOMIC_KIND, OLD_ATOMIC_KIND};
use crate::intern::Interner;
use crate::parse::{Parsed, Parser};
use crate::syntax::{Draft, Enum};
use crate::types::{Type, TypeKind};

/// `@either(attribute,yes,no)`: one of two keywords, which sets a boolean.
pub(super) fn either<'s>(parser: &mut Parser<'s>, op: &mut Draft<'s>, names: &[&str]) -> Parsed<()> {
    let is_set = parser.eat(names[1]);
    if !is_set && !parser.eat(names[2]) {
        return Err(parser.expected(format_args!("'{}' or '{}'", names[1], names[2])));
    }
    op.set(&mut parser.make, names[0], |make| make.integer(1, is_set.into()));
    Ok(())
}

/// `uninitialized`, or elements whose type is left out: that of a tensor like the global.
pub(super) fn initial_value<'s>(parser: &mut Parser<'s>, op: &mut Draft<'s>, _: &[&str]) -> Parsed<()> {
    let Some(TypeKind::MemRef { shape, element, .. }) = op.attr("type").and_then(Attr::as_type).map(Type::kind) else {
        return Err(op.error(parser, "needs a memref type"));
    };
    let tensor = parser.make.ty(TypeKind::Tensor { shape: shape.clone(), element: element.clone(), encoding: None });
    let value = if parser.eat("uninitialized") { parser.make.unit() } else { parser.attribute_of(Some(&tensor))? };
    op.set(&mut parser.make, "initial_value", |_| value);
    Ok(())
}

/// `(i, j) -> (j, i)`.
pub(super) fn permutation<'s>(parser: &mut Parser<'s>, op: &mut Draft<'s>, _: &[&str]) -> Parsed<()> {
    let map = parser.affine_map()?;
    op.set(&mut parser.make, "permutation", |make| make.attr(AttrKind::AffineMap(map)));
    Ok(())
}

/// `%source[…], %target[…], %count, %tag[…], %stride, %per_stride {…} : type, type, type`, the stride optional.
pub(super) fn transfer<'s>(parser: &mut Parser<'s>, op: &mut Draft<'s>, _: &[&str]) -> Parsed<()> {
    let (mut uses, mut memrefs) = (Vec::new(), Vec::new());
    parser.separated(|parser| {
        uses.push(parser.operand()?);
        if parser.sees("[") {
            memrefs.push(uses.len() - 1);
            parser.delimited_operands("[", "]", &mut uses)?;
        }
        Ok(())
    })?;
    parser.optional_attributes(op)?;
    parser.expect(":")?;
    let mut written = Vec::new();
    parser.counted_types(memrefs.len(), &mut written)?;
    let values = op.group("values");
    values.types = vec![parser.make.index_type(); uses.len()];
    memrefs.into_iter().zip(written).for_each(|(position, ty)| values.types[position] = ty);
    values.uses = uses;
    Ok(())
}

/// `memref.assume_alignment` had no result before MLIR 21.
pub(in crate::dialects) fn add_aligned_result(_: &mut Interner, op: &mut Draft<'_>) {
    let ty = op.group("memref").types.first().cloned().or_else(|| op.all_operands().types.first().cloned());
    if op.all_results().is_empty() {
        op.all_results().extend(ty);
    }
}

/// MLIR 22 renumbered the kinds. A number that suits the operand's type only in the old order is read in that.
pub(in crate::dialects) fn renumber_atomic_kind(make: &mut Interner, op: &mut Draft<'_>) {
    let (Some(number), Some(ty)) = (op.attr("kind").and_then(Attr::as_i64), op.all_operands().types.first()) else {
        return;
    };
    let suited = |kinds: &Enum| kinds.case_of_value(number).filter(|kind| suits(kind, ty));
    if let (None, Some(kind)) = (suited(&ATOMIC_KIND), suited(&OLD_ATOMIC_KIND)) {
        op.take("kind");
        op.set(make, "kind", |make| make.keyword(kind));
    }
}

pub(in crate::dialects) fn suits(atomic_kind: &str, ty: &Type) -> bool {
    atomic_kind == "assign" || atomic_kind.ends_with('f') == ty.float_format().is_some()
}
