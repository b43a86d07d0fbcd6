//! Constants against their types.

use rustc_hash::FxHashSet;

use super::type_attr;
use crate::dialects::llvm::types::lanes;
use crate::module::{Op, Value};
use crate::schema::{Verdict, ensure};
use crate::syntax::vocabulary::is_signless;
use crate::uniqued::{Attr, AttrKind, Type, TypeKind};

pub fn constant(op: Op<'_>) -> Verdict {
    let value = op.attr("value").ok_or("needs a value")?;
    let ty = op.result(0).ty();
    let may_stand_alone = !matches!(value.kind(), AttrKind::Symbol(_) | AttrKind::Dialect(_));
    ensure!(
        may_stand_alone && fits(value, ty, &mut FxHashSet::default()),
        "cannot give the value {value} the type {ty}"
    );
    Ok(())
}

pub fn global(op: Op<'_>) -> Verdict {
    let ty = type_attr(op, "global_type").ok_or("needs a type")?;
    if let Some(value) = op.attr("value") {
        ensure!(
            op.region(0).entry().is_none(),
            "cannot have both a value and an initializer region"
        );
        ensure!(
            value.as_bytes().is_none() || fits(value, ty, &mut FxHashSet::default()),
            "needs an array of as many i8 as its string has, not the type {ty}"
        );
    }
    if let Some(last) = op.region(0).entry().and_then(|block| block.terminator()) {
        let returned = last.operands().next().map(Value::ty);
        ensure!(
            last.name() == "llvm.return" && returned == Some(ty),
            "needs its initializer to return a value of type {ty}"
        );
    }
    Ok(())
}

/// The number of scalars in nested arrays and vectors.
fn scalar_count(ty: &Type) -> u64 {
    let extent = |ty: &Type| match ty.kind() {
        TypeKind::Array { len, .. } => *len,
        _ => ty
            .static_shape()
            .unwrap_or_default()
            .into_iter()
            .fold(1, u64::saturating_mul),
    };
    std::iter::successors(Some(ty), |ty| ty.element())
        .map(extent)
        .fold(1, u64::saturating_mul)
}

/// A float may stand for the integer that has its bits. An integer is resized to any integer type.
fn scalar_fits(given: &Type, ty: &Type) -> bool {
    match given.kind() {
        TypeKind::Float(format) => {
            given == ty || (is_signless(ty) && ty.bit_width() == Some(format.width()))
        }
        _ => is_signless(ty),
    }
}

/// Whether a constant of type `ty` can have this value. `seen` keeps the walk linear in the graphs
/// that aliases make.
fn fits<'m>(value: &'m Attr, ty: &'m Type, seen: &mut FxHashSet<(&'m Attr, &'m Type)>) -> bool {
    match (value.kind(), ty.kind()) {
        (AttrKind::Number { ty: given, .. }, _) => {
            scalar_fits(given, ty)
                || (ty.is_dialect("llvm.ppc_fp128") && given.float_format().is_some())
        }
        (AttrKind::String(bytes), TypeKind::Array { len, element }) => {
            *len == bytes.len() as u64 && is_signless(element) && element.bit_width() == Some(8)
        }
        (
            AttrKind::Dense(_) | AttrKind::Resource { .. },
            TypeKind::Array { .. } | TypeKind::Vector { .. },
        ) => elements_fit(value, ty),
        (AttrKind::Array(_), _) if !seen.insert((value, ty)) => true,
        (AttrKind::Array(items), TypeKind::Array { len, element }) => {
            *len == items.len() as u64 && items.iter().all(|item| fits(item, element, seen))
        }
        (AttrKind::Array(items), _) if let Some(fields) = ty.fields() => {
            let mut pairs = items.iter().zip(fields);
            fields.len() == items.len() && pairs.all(|(item, field)| fits(item, field, seen))
        }
        (AttrKind::Symbol(_), _) => ty.is_pointer(),
        (AttrKind::Dialect(item), _) => {
            matches!(&*item.name, "llvm.zero" | "llvm.undef" | "llvm.poison")
        }
        _ => false,
    }
}

/// Dense elements fill nested arrays and vectors in order, whatever their own shape.
fn elements_fit(value: &Attr, ty: &Type) -> bool {
    let Some(given) = value.ty() else {
        return false;
    };
    let lanes_fit = match given.lane().kind() {
        TypeKind::Complex(part) => ty
            .lane()
            .fields()
            .is_some_and(|fields| fields.iter().eq([part, part])),
        _ => scalar_fits(given.lane(), ty.lane()),
    };
    let levels = std::iter::successors(Some(ty), |ty| ty.element());
    let is_scalable = levels.filter_map(lanes).any(|(_, scalable)| scalable);
    let count_fits = if is_scalable {
        matches!(value.kind(), AttrKind::Dense(dense) if dense.splat)
    } else {
        scalar_count(given) == scalar_count(ty)
    };
    lanes_fit && count_fits
}
