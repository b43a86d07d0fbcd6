//! What LLVM ops need beyond their signatures.
//!
//! MLIR leaves some of this to LLVM's own verifier: a truncation that widens, a mask of the wrong length. Such an op has
//! no meaning, so it is refused here.

pub(crate) mod calls;
pub(super) mod casts;
pub(super) mod constants;
pub(super) mod memory;
pub(super) mod symbols;
pub(super) mod vectors;

use crate::attributes::Attr;
use crate::module::Op;
use crate::types::{Type, TypeKind};

fn integers<'m>(op: Op<'m>, name: &str) -> &'m [i64] {
    op.attr(name).and_then(Attr::as_dense_array).unwrap_or_default()
}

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
        TypeKind::LlvmFunction { parameters, result, variadic } => {
            Some(FunctionType { parameters, result: result.as_ref(), variadic: *variadic })
        }
        _ => None,
    }
}

/// The op that `symbol` names, which must be one of `kinds`.
fn referent<'m>(op: Op<'m>, symbol: Option<&Attr>, kinds: &[&str]) -> Result<Op<'m>, String> {
    let symbol = symbol.ok_or("needs a symbol reference")?;
    let found = symbol.as_symbol().and_then(|path| op.resolve(path));
    match found.ok_or_else(|| format!("refers to the undefined symbol {symbol}"))? {
        found if kinds.contains(&found.name()) => Ok(found),
        found => Err(format!(
            "refers to the symbol {symbol}, which is a '{}', not a '{}'",
            found.name(),
            kinds.join("' or '")
        )),
    }
}

fn enclosing_function(op: Op<'_>) -> Option<Op<'_>> {
    Some(op.isolated_scope()).filter(|scope| scope.name() == "llvm.func")
}
