//! Subvectors and matrices.

use crate::dialects::llvm::types::lanes;
use crate::module::Op;
use crate::schema::{Verdict, ensure};
use crate::uniqued::{Attr, Type};

fn number(op: Op<'_>, name: &str) -> u64 {
    op.attr(name).and_then(Attr::as_u64).unwrap_or(0)
}

fn check_part(op: Op<'_>, whole: &Type, part: &Type) -> Verdict {
    let ((len, scalable), (part_len, part_scalable)) =
        lanes(whole).zip(lanes(part)).ok_or("needs two vectors")?;
    ensure!(
        whole.lane() == part.lane() && (scalable || !part_scalable),
        "cannot have the type {part} as part of {whole}"
    );
    let position = number(op, "pos");
    // Whether a fixed part lies within a scalable vector depends on vscale.
    let is_inside = scalable != part_scalable || position.saturating_add(part_len) <= len;
    ensure!(
        is_inside,
        "has the position {position}, which is out of bounds for {whole}"
    );
    Ok(())
}

pub fn extract(op: Op<'_>) -> Verdict {
    check_part(op, op.operand(0).ty(), op.result(0).ty())
}

pub fn insert(op: Op<'_>) -> Verdict {
    check_part(op, op.operand(0).ty(), op.operand(1).ty())
}

fn check_matrix(op: Op<'_>, ty: &Type, rows: &str, columns: &str) -> Verdict {
    let rows = number(op, rows);
    let columns = number(op, columns);
    ensure!(
        lanes(ty) == Some((rows * columns, false)),
        "cannot hold {rows} by {columns} elements in the type {ty}"
    );
    Ok(())
}

pub fn matrix(op: Op<'_>) -> Verdict {
    check_matrix(
        op,
        op.results().next().unwrap_or(op.operand(0)).ty(),
        "rows",
        "columns",
    )
}

pub fn matrix_product(op: Op<'_>) -> Verdict {
    let lhs = op.operand(0).ty();
    let rhs = op.operand(1).ty();
    let result = op.result(0).ty();
    ensure!(
        lhs.lane() == result.lane() && rhs.lane() == result.lane(),
        "needs one element type in all three matrices"
    );
    check_matrix(op, lhs, "lhs_rows", "lhs_columns")?;
    check_matrix(op, rhs, "lhs_columns", "rhs_columns")?;
    check_matrix(op, result, "lhs_rows", "rhs_columns")
}
