//! Addresses, accesses and atomics.

use super::{integers, type_attr};
use crate::dialects::llvm::syntax::DYNAMIC_INDEX;
use crate::dialects::llvm::types::{is_float, lanes};
use crate::dialects::llvm::{ATOMIC_OPERATION, ORDERING};
use crate::module::Op;
use crate::schema::{Enum, Verdict, ensure};
use crate::syntax::vocabulary::is_signless;
use crate::uniqued::{Attr, Type, TypeKind};

/// 0 stands for the type's own alignment.
pub fn alignment(op: Op<'_>) -> Verdict {
    let alignment = op.attr("alignment").and_then(Attr::as_u64).unwrap_or(0);
    ensure!(
        alignment == 0 || alignment.is_power_of_two(),
        "needs an alignment that is a power of 2, not {alignment}"
    );
    Ok(())
}

pub fn getelementptr(op: Op<'_>) -> Verdict {
    let indices = integers(op, "rawConstantIndices");
    let marked = indices
        .iter()
        .filter(|&&index| index == DYNAMIC_INDEX)
        .count();
    let given = op.operands().len() - 1;
    ensure!(
        marked == given,
        "has {given} dynamic indices, but 'rawConstantIndices' has places for {marked}"
    );
    let result = op.result(0).ty();
    let mut vectors = op.operands().filter_map(|operand| lanes(operand.ty()));
    ensure!(
        vectors.all(|vector| Some(vector) == lanes(result)),
        "needs its vector operands to have the shape of its result type {result}"
    );
    let mut ty = type_attr(op, "elem_type").ok_or("needs an element type")?;
    for (position, &index) in indices.iter().enumerate().skip(1) {
        ty = match ty.kind() {
            TypeKind::Array { element, .. } | TypeKind::Vector { element, .. } => element,
            TypeKind::Struct(_) => {
                ensure!(
                    index != DYNAMIC_INDEX,
                    "needs index {position}, into a struct, to be constant"
                );
                let field = usize::try_from(index)
                    .ok()
                    .and_then(|index| ty.fields()?.get(index));
                field.ok_or_else(|| format!("has index {position} out of bounds for {ty}"))?
            }
            _ => return Err(format!("cannot take index {position} of the type {ty}")),
        };
    }
    Ok(())
}

fn case(op: Op<'_>, name: &str, cases: &Enum) -> &'static str {
    cases
        .case_of_value(op.attr(name).and_then(Attr::as_i64).unwrap_or(0))
        .unwrap_or_default()
}

fn check_ordering(op: Op<'_>, name: &str, forbidden: &[&str]) -> Verdict {
    let ordering = case(op, name, &ORDERING);
    ensure!(
        !forbidden.contains(&ordering),
        "cannot have '{ordering}' as its {}",
        name.replace('_', " ")
    );
    Ok(())
}

fn check_atomic_type(ty: &Type) -> Verdict {
    let has_atomic_size = ty
        .bit_width()
        .is_none_or(|width| width >= 8 && width.is_power_of_two());
    let is_scalar = is_signless(ty) || is_float(ty) || ty.is_pointer();
    ensure!(
        is_scalar && has_atomic_size,
        "cannot access the type {ty} atomically"
    );
    Ok(())
}

fn check_access(op: Op<'_>, ty: &Type, forbidden: &[&str]) -> Verdict {
    if !op.has_attr("ordering") {
        ensure!(
            !op.has_attr("syncscope"),
            "can have a syncscope only if it is atomic"
        );
        return Ok(());
    }
    check_atomic_type(ty)?;
    check_ordering(op, "ordering", forbidden)?;
    ensure!(
        op.has_attr("alignment"),
        "needs an alignment, since it is atomic"
    );
    Ok(())
}

pub fn load(op: Op<'_>) -> Verdict {
    check_access(op, op.result(0).ty(), &["release", "acq_rel"])
}

pub fn store(op: Op<'_>) -> Verdict {
    check_access(op, op.operand(0).ty(), &["acquire", "acq_rel"])
}

pub fn atomicrmw(op: Op<'_>) -> Verdict {
    let operation = case(op, "bin_op", &ATOMIC_OPERATION);
    let ty = op.result(0).ty();
    match operation {
        "xchg" => check_atomic_type(ty)?,
        _ if operation.starts_with('f') => {
            ensure!(
                is_float(ty.lane()),
                "needs a float type for '{operation}', not {ty}"
            )
        }
        _ => {
            ensure!(
                is_signless(ty),
                "needs an integer type for '{operation}', not {ty}"
            );
            check_atomic_type(ty)?;
        }
    }
    check_ordering(op, "ordering", &["not_atomic", "unordered"])
}

pub fn cmpxchg(op: Op<'_>) -> Verdict {
    check_atomic_type(op.operand(1).ty())?;
    check_ordering(op, "success_ordering", &["not_atomic", "unordered"])?;
    check_ordering(
        op,
        "failure_ordering",
        &["not_atomic", "unordered", "release", "acq_rel"],
    )
}

pub fn fence(op: Op<'_>) -> Verdict {
    check_ordering(op, "ordering", &["not_atomic", "unordered", "monotonic"])
}
