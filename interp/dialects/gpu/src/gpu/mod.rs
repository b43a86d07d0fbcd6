//! The `gpu` dialect. Host and device share one memory, and an asynchronous op is complete before
//! the next one starts.

mod collectives;
mod coordinates;
mod host;
mod kernels;
mod matrices;
mod print;
mod reductions;
mod sparse;
mod warp_region;

use mliri_machine::registry::Ops;
use mliri_machine::value::Value;
use mliri_machine::{Flow, OpContext, Step};

use crate::operands::token;

/// What `cudaMalloc` guarantees.
pub(crate) const DEVICE_ALIGNMENT: u64 = 256;

pub fn register(ops: &mut Ops) {
    collectives::register(ops);
    coordinates::register(ops);
    host::register(ops);
    kernels::register(ops);
    matrices::register(ops);
    print::register(ops);
    reductions::register(ops);
    sparse::register(ops);
    warp_region::register(ops);
}

/// Gives the op's results, and after them its token if it has one.
fn finish(cx: &OpContext<'_>, results: impl IntoIterator<Item = Value>) -> Step {
    let results = results.into_iter().chain(std::iter::repeat_with(token));
    Flow::results(results.take(cx.op().results().len()))
}
