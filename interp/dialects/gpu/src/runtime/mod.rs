//! The external functions that kernels and their hosts call.

mod device;
mod host;
pub mod mosaic;

use mliri_machine::registry::Library;

pub fn register(library: &mut Library) {
    device::register(library);
    host::register(library);
    mosaic::register(library);
}
