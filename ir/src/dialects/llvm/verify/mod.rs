//! What LLVM ops need beyond their signatures.
//!
//! MLIR leaves some of this to LLVM's own verifier: a truncation that widens, a mask of the wrong
//! length. Such an op has no meaning, so it is refused here.

pub(crate) mod calls;
pub(super) mod casts;
pub(super) mod constants;
pub(super) mod memory;
pub(super) mod symbols;
pub(super) mod vectors;

use crate::dialects::checks::{integers, referent};
use crate::module::Op;
use crate::uniqued::{Type, TypeKind};

fn type_attr<'m>(op: Op<'m>, name: &str) -> Option<&'m Type> {
    op.attr(name)?.as_type()
}

#[derive(Clone, Copy)]
struct FunctionType<'m> {
    parameters: &'m [Type],
    result: Option<&'m Type>,
    variadic: bool,
}

fn function_type<'m>(op: Op<'m>, attribute: &str) -> Option<FunctionType<'m>> {
    match type_attr(op, attribute)?.kind() {
        TypeKind::LlvmFunction {
            parameters,
            result,
            variadic,
        } => Some(FunctionType {
            parameters,
            result: result.as_ref(),
            variadic: *variadic,
        }),
        _ => None,
    }
}

fn enclosing_function(op: Op<'_>) -> Option<Op<'_>> {
    Some(op.isolated_scope()).filter(|scope| scope.name() == "llvm.func")
}
