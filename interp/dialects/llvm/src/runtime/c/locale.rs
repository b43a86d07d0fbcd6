//! `locale.h`. The "C" locale is the only one.

use mliri_machine::registry::Library;
use mliri_machine::value::Pointer;

use super::{constant, constant_string};
use crate::runtime::native::Define;

/// A `struct lconv` is this many strings, then this many numbers.
const STRINGS: i64 = 10;
const NUMBERS: usize = 14;
/// `CHAR_MAX`.
const NOT_AVAILABLE: u8 = 127;

pub(super) fn register(library: &mut Library) {
    library.define("setlocale", |m, (_category, name): (i32, Pointer)| {
        let is_known =
            name.is_null() || matches!(m.memory.read_c_string(name)?, b"" | b"C" | b"POSIX");
        if is_known {
            constant_string(m, b"C")
        } else {
            Ok(Pointer::NULL)
        }
    });
    library.define("localeconv", |m, ()| {
        constant(m, b"lconv", 96, |m, conventions| {
            for field in 0..STRINGS {
                let text = constant_string(m, if field == 0 { b"." } else { b"" })?;
                m.memory
                    .store_pointer(conventions.offset(8 * field), 8, text)?;
            }
            m.memory
                .write_bytes(conventions.offset(8 * STRINGS), &[NOT_AVAILABLE; NUMBERS])
        })
    });
    library.define("__ctype_get_mb_cur_max", |_, ()| Ok(1u64));
}
