//! The `gpu` dialect.

mod collectives;
mod coordinates;
mod kernels;

use crate::registry::Ops;

pub(super) fn register(ops: &mut Ops) {
    collectives::register(ops);
    coordinates::register(ops);
    kernels::register(ops);
}
