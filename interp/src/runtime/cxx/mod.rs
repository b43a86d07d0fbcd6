//! The run-time support of the Itanium C++ ABI, as libstdc++ gives it.

mod allocation;
mod exceptions;
mod hash_tables;
mod lists;
mod standard;
mod statics;
mod trees;
mod types;

pub(crate) use exceptions::{catches, require_in_flight, terminate_with};
pub(crate) use standard::Method;

use crate::registry::Library;

pub(super) fn register(library: &mut Library) {
    allocation::register(library);
    exceptions::register(library);
    hash_tables::register(library);
    lists::register(library);
    standard::register(library);
    statics::register(library);
    trees::register(library);
    types::register(library);
}
