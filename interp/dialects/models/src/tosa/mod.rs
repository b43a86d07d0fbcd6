//! The `tosa` dialect, from the pseudocode and the precision requirements of TOSA 1.0 and of the
//! draft of 1.1.
//!
//! Where a `REQUIRE` of the pseudocode fails, the result is unpredictable. Where an `ERROR_IF`
//! holds, the graph is illegal, which for dynamic shapes only a run can tell. Both are reported as
//! undefined behaviour. Every error that the precision requirements allow is a choice.

mod arithmetic;
mod block_scaled;
mod control;
mod conversion;
mod convolution;
mod dot_product;
mod elementwise;
mod fourier;
mod functions;
mod indexing;
mod layout;
mod operands;
mod plan;
mod pooling;
mod reduction;
mod rescale;
mod resize;
mod shapes;
mod strides;

use mliri_machine::registry::Ops;

pub fn register(ops: &mut Ops) {
    arithmetic::register(ops);
    block_scaled::register(ops);
    control::register(ops);
    conversion::register(ops);
    convolution::register(ops);
    fourier::register(ops);
    functions::register(ops);
    indexing::register(ops);
    layout::register(ops);
    pooling::register(ops);
    reduction::register(ops);
    rescale::register(ops);
    resize::register(ops);
    shapes::register(ops);
}
