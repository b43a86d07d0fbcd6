//! The run-time support of the Itanium C++ ABI, as libstdc++ gives it.

mod allocation;
mod casts;
mod exceptions;
mod hash_tables;
mod lists;
mod standard;
mod statics;
mod trees;
mod types;
pub mod unwind;

use mliri_machine::registry::Library;

pub(super) fn register(library: &mut Library) {
    allocation::register(library);
    casts::register(library);
    exceptions::register(library);
    hash_tables::register(library);
    lists::register(library);
    standard::register(library);
    statics::register(library);
    trees::register(library);
    types::register(library);
}
