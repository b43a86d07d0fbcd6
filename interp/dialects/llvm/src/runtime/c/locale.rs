//! `locale.h`. The "C" locale is the only one.

use mliri_machine::registry::Library;
use mliri_machine::value::Pointer;

use super::{constant, constant_string};
use crate::platform::Platform;
use crate::runtime::native::Define;

/// A `struct lconv` is this many strings, then this many numbers.
const STRINGS: i64 = 10;
const NUMBERS: usize = 14;
/// `CHAR_MAX`.
const NOT_AVAILABLE: u8 = 127;

pub(super) fn register(library: &mut Library) {
    library.define("setlocale", |cx, (_category, name): (i32, Pointer)| {
        let is_known =
            name.is_null() || matches!(cx.memory.read_c_string(name)?, b"" | b"C" | b"POSIX");
        if is_known {
            constant_string(cx, b"C")
        } else {
            Ok(Pointer::NULL)
        }
    });
    library.define("localeconv", |cx, ()| {
        Platform::of(cx.layout()).require_lp64("`localeconv`")?;
        constant(cx, b"lconv", 96, |cx, conventions| {
            for field in 0..STRINGS {
                let text = constant_string(cx, if field == 0 { b"." } else { b"" })?;
                cx.memory
                    .store_pointer(conventions.offset(8 * field), 8, text)?;
            }
            cx.memory
                .write_bytes(conventions.offset(8 * STRINGS), &[NOT_AVAILABLE; NUMBERS])
        })
    });
    library.define("__ctype_get_mb_cur_max", |_, ()| Ok(1u64));
}
