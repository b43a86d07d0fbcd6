//! What the dialects of this crate do alike with whole tensors.
//!
//! These functions check no rule of an op. Their callers see to it that ranks, axes and sizes agree.

pub mod convolution;
mod element;
pub mod folding;
pub mod fourier;
pub mod moving;
pub mod nest;
pub mod products;
mod rule;
pub mod windows;

use mliri_ir::Op;
use mliri_machine::program::Program;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::Value;

pub use element::Element;
pub use rule::Rule;

/// The result of a constant op, whose elements are in the attribute of this name.
pub fn constant(op: Op<'_>, attribute: &str, program: &Program) -> Result<Value> {
    let elements = op
        .attr(attribute)
        .ok_or_else(|| Stop::invalid(format!("the constant needs the attribute `{attribute}`")))?;
    Value::from_attr(elements, op.result(0).ty(), op.module(), program.layout())
}
