//! The `gpu` dialect. An asynchronous op is complete before the next one starts, but the host may
//! rely on that only after a wait: see the module `device`.

mod ballot;
mod barrier;
mod collectives;
mod coordinates;
pub(crate) mod device;
mod host;
mod kernels;
mod matrices;
mod print;
mod reductions;
mod sparse;
mod warp_region;

use mliri_machine::registry::Ops;
use mliri_machine::stop::Result;
use mliri_machine::value::Value;
use mliri_machine::{Flow, OpContext, Step};

use self::device::Token;

/// What `cudaMalloc` guarantees.
pub(crate) const DEVICE_ALIGNMENT: u64 = 256;

pub fn register(ops: &mut Ops) {
    host::register(ops);
    sparse::register(ops);
    // The ops so far are those of the host, and each of them ends with `finish`.
    ops.intercept_all("", |cx| begin(cx).err().map(Err));
    ballot::register(ops);
    barrier::register(ops);
    collectives::register(ops);
    coordinates::register(ops);
    kernels::register(ops);
    matrices::register(ops);
    print::register(ops);
    reductions::register(ops);
    warp_region::register(ops);
}

/// Starts the running op's work on the device, after that of the tokens which it is given.
fn begin(cx: &mut OpContext<'_>) -> Result<()> {
    let after = device::dependencies(cx)?;
    device::begin(cx, &after, device::has_token(cx.op()));
    Ok(())
}

/// Ends the work. Gives the op's results, and after them its token if it has one.
fn finish(cx: &mut OpContext<'_>, results: impl IntoIterator<Item = Value>) -> Step {
    let token = Value::from_opaque(Token(device::end(cx)?));
    let results = results.into_iter().chain([token]);
    Flow::results(results.take(cx.op().results().len()))
}
