//! How the types of an op's operands and result relate.

use std::cmp::Ordering;

use crate::dialects::llvm::types::{is_aggregate, lanes};
use crate::module::Op;
use crate::schema::{Verdict, ensure};
use crate::syntax::vocabulary::is_signless;
use crate::uniqued::Type;

fn same_lanes(a: &Type, b: &Type) -> Verdict {
    ensure!(
        lanes(a) == lanes(b),
        "needs the types {a} and {b} to have the same shape"
    );
    Ok(())
}

pub fn keeps_lanes(op: Op<'_>) -> Verdict {
    same_lanes(op.operand(0).ty(), op.result(0).ty())
}

pub fn all_keep_lanes(op: Op<'_>) -> Verdict {
    op.operands()
        .chain(op.results())
        .try_for_each(|value| same_lanes(op.operand(0).ty(), value.ty()))
}

fn changes_width(op: Op<'_>, wanted: Ordering, word: &str) -> Verdict {
    let from = op.operand(0).ty();
    let to = op.result(0).ty();
    let widths = to.lane().bit_width().zip(from.lane().bit_width());
    ensure!(
        widths.is_none_or(|(to, from)| to.cmp(&from) == wanted),
        "needs its result type {to} to be {word} than {from}"
    );
    same_lanes(from, to)
}

pub fn widens(op: Op<'_>) -> Verdict {
    changes_width(op, Ordering::Greater, "wider")
}

pub fn narrows(op: Op<'_>) -> Verdict {
    changes_width(op, Ordering::Less, "narrower")
}

pub fn bitcast(op: Op<'_>) -> Verdict {
    let from = op.operand(0).ty();
    let to = op.result(0).ty();
    ensure!(
        !is_aggregate(from) && !is_aggregate(to),
        "cannot cast an aggregate type"
    );
    let size = |ty: &Type| {
        let (len, scalable) = lanes(ty).unwrap_or((1, false));
        // Pointers of one type have one width, whatever that is.
        let width = ty.lane().bit_width().unwrap_or(1);
        (u128::from(len) * u128::from(width), scalable)
    };
    if from.lane().is_pointer() || to.lane().is_pointer() {
        ensure!(
            from.lane() == to.lane(),
            "can cast a pointer only to and from a pointer type of the same address space"
        );
    } else if from.lane().bit_width().is_none() || to.lane().bit_width().is_none() {
        return Ok(());
    }
    ensure!(
        size(from) == size(to),
        "needs the types {from} and {to} to have the same size"
    );
    Ok(())
}

/// The operand at `index` is a scalar, or has a lane for each lane of the result.
fn scalar_or_per_lane(op: Op<'_>, index: usize) -> Verdict {
    let ty = op.operand(index).ty();
    if lanes(ty).is_some() {
        same_lanes(ty, op.result(0).ty())
    } else {
        Ok(())
    }
}

pub fn select(op: Op<'_>) -> Verdict {
    scalar_or_per_lane(op, 0)
}

pub fn ldexp(op: Op<'_>) -> Verdict {
    scalar_or_per_lane(op, 1)
}

pub fn frexp(op: Op<'_>) -> Verdict {
    let ty = op.operand(0).ty();
    match op.result(0).ty().fields() {
        Some([fraction, exponent]) if fraction == ty && is_signless(exponent.lane()) => {
            same_lanes(ty, exponent)
        }
        _ => Err(format!(
            "needs a struct of {ty} and an integer as its result type"
        )),
    }
}

pub fn bswap(op: Op<'_>) -> Verdict {
    let ty = op.result(0).ty();
    ensure!(
        ty.lane().bit_width().is_some_and(|width| width % 16 == 0),
        "needs an even number of bytes, not the type {ty}"
    );
    Ok(())
}
