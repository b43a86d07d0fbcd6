//! What a terminator owes its successors.

use smallvec::{SmallVec, smallvec};

use crate::error::Error;
use crate::module::Op;
use crate::uniqued::Attr;

pub(super) fn check_targets(op: Op<'_>) -> Result<(), Error> {
    for target in op.successors() {
        if op
            .block()
            .is_none_or(|block| block.region() != target.region())
        {
            return Err(Error::at_op(op, "branches to a block of another region"));
        }
        if target.region().entry() == Some(target) {
            return Err(Error::at_op(
                op,
                "branches to the entry block of its region, which may have no predecessor",
            ));
        }
    }
    Ok(())
}

pub(super) fn check_operands(op: Op<'_>) -> Result<(), Error> {
    if op.successors().len() == 0 {
        return Ok(());
    }
    let counts = passed_counts(op);
    let total = counts
        .iter()
        .fold(0, |total: usize, &count| total.saturating_add(count));
    if counts.len() != op.successors().len() || total > op.operand_ids().len() {
        return Err(Error::at_op(
            op,
            "has operand segments that do not match its successors",
        ));
    }
    for (index, (target, passed)) in op.successors().zip(counts).enumerate() {
        let taken = target.argument_ids().len();
        if passed != taken {
            let fault = format_args!(
                "has the wrong number of operands for successor #{index}: {passed}, and not {taken}"
            );
            return Err(Error::at_op(op, fault));
        }
    }
    for (index, (target, positions)) in op.successors().zip(op.successor_operands()).enumerate() {
        for (argument, position) in target.arguments().zip(positions) {
            let passed = op.operand(position).ty();
            let name = argument.name();
            let taken = argument.ty();
            if passed != taken {
                let fault = format_args!(
                    "passes {passed} to successor #{index}, whose argument {name} has type {taken}"
                );
                return Err(Error::at_op(op, fault));
            }
        }
    }
    Ok(())
}

/// How many operands the op itself says that it passes to each successor.
fn passed_counts(op: Op<'_>) -> SmallVec<[usize; 4]> {
    let segments = |name| {
        op.attr(name)
            .and_then(Attr::as_dense_array)
            .unwrap_or_default()
            .iter()
            .map(|&n| n as usize)
    };
    let group = |index| op.operand_group(index).len();
    match op.name() {
        "llvm.cond_br" | "cf.cond_br" | "llvm.invoke" => smallvec![group(1), group(2)],
        "llvm.switch" | "cf.switch" => std::iter::once(group(1))
            .chain(segments("case_operand_segments"))
            .collect(),
        "llvm.indirectbr" => segments("indbr_operand_segments").collect(),
        "async.coro.suspend" => smallvec![0; 3],
        _ => smallvec![op.operand_ids().len()],
    }
}
