//! The C library, as glibc behaves on Linux in the "C" locale.

mod builtins;
pub(super) mod clock;
mod complex;
mod ctype;
mod cursor;
pub(super) mod errno;
mod formatted;
mod heap;
mod jumps;
mod locale;
pub mod math;
mod numbers;
pub mod printf;
mod process;
mod quick;
mod random;
mod scanf;
mod search;
mod stdio;
mod strings;
pub mod varargs;

use mliri_machine::OpContext;
use mliri_machine::memory::{Kind, Request};
use mliri_machine::registry::Library;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::Pointer;
use mliri_semantics::Word;
use rustc_hash::FxHashMap;

pub(super) use heap::{allocate, allocate_aligned, free};

const EOF: i32 = -1;
const CHARACTER: &str = "a character of the string";

pub(super) fn register(library: &mut Library) {
    builtins::register(library);
    library.add_guarded(super::require_lp64, clock::register);
    complex::register(library);
    ctype::register(library);
    errno::register(library);
    formatted::register(library);
    heap::register(library);
    jumps::register(library);
    locale::register(library);
    math::register(library);
    numbers::register(library);
    process::register(library);
    random::register(library);
    scanf::register(library);
    search::register(library);
    stdio::register(library);
    strings::register(library);
    library.plain_cases = Some(quick::plain_case_of);
}

/// In bytes. An integer that is wider than a pointer need not be aligned to its size.
fn natural_alignment(cx: &OpContext<'_>, width: u32) -> u64 {
    u64::from(width / 8).min(cx.memory.pointer_size())
}

/// Stores a naturally aligned integer.
pub(super) fn store_integer(
    cx: &mut OpContext<'_>,
    pointer: Pointer,
    width: u32,
    value: u64,
) -> Result<()> {
    let bits = value & mliri_semantics::int::mask(width);
    let align = natural_alignment(cx, width);
    cx.memory
        .store_word(pointer, width, align, Word::defined(bits))
}

/// Loads a naturally aligned integer that must be well defined, and calls it `what`.
pub(super) fn load_integer(
    cx: &mut OpContext<'_>,
    pointer: Pointer,
    width: u32,
    what: &str,
) -> Result<u64> {
    let align = natural_alignment(cx, width);
    let word = cx.memory.load_word(pointer, width, align)?;
    if word.is_defined() {
        Ok(word.bits)
    } else {
        Err(Stop::not_defined(what, word.as_poison()))
    }
}

/// Writes the bytes and a terminator, and gives the terminator's address.
pub(super) fn write_string(
    cx: &mut OpContext<'_>,
    target: Pointer,
    text: &[u8],
) -> Result<Pointer> {
    cx.memory.write_bytes(target, &[text, &[0]].concat())?;
    Ok(target.offset(text.len() as i64))
}

/// A copy of the bytes, with a terminator, for the program to free.
fn duplicate_string(cx: &mut OpContext<'_>, text: &[u8]) -> Result<Pointer> {
    let copy = allocate(cx, text.len() as u64 + 1)?;
    write_string(cx, copy, text).map(|_| copy)
}

/// Zeroed memory that belongs to the library.
pub(super) fn allocate_static(cx: &mut OpContext<'_>, size: u64) -> Result<Pointer> {
    cx.memory
        .allocate(Request::new(Kind::External, size, 16).zeroed())
}

/// Memory of the library that `fill` sets up once for each `key`, and that the program must not
/// write.
pub(super) fn constant(
    cx: &mut OpContext<'_>,
    key: &[u8],
    size: u64,
    fill: impl FnOnce(&mut OpContext<'_>, Pointer) -> Result<()>,
) -> Result<Pointer> {
    #[derive(Clone, Default)]
    struct Constants(FxHashMap<Vec<u8>, Pointer>);
    if let Some(&pointer) = cx.state::<Constants>().0.get(key) {
        return Ok(pointer);
    }
    let pointer = allocate_static(cx, size)?;
    fill(cx, pointer)?;
    if let Some(allocation) = pointer.allocation() {
        cx.memory.make_constant(allocation);
    }
    cx.state::<Constants>().0.insert(key.to_vec(), pointer);
    Ok(pointer)
}

pub(super) fn constant_string(cx: &mut OpContext<'_>, text: &[u8]) -> Result<Pointer> {
    let text = [text, &[0]].concat();
    constant(cx, &text, text.len() as u64, |cx, pointer| {
        cx.memory.write_bytes(pointer, &text)
    })
}

/// A string without its terminator, or its first `limit` bytes, which then need none.
fn read_string<'m>(cx: &'m mut OpContext<'_>, string: Pointer, limit: u64) -> Result<&'m [u8]> {
    let is_terminator = |byte| byte == 0;
    let (text, _) = cx
        .memory
        .read_until(string, limit, CHARACTER, is_terminator)?;
    Ok(text)
}

/// What the `__*_chk` functions of `_FORTIFY_SOURCE` do when a write is larger than the object that
/// the compiler saw.
fn check_fortified(size: u64, capacity: u64) -> Result<()> {
    if size > capacity {
        return Err(Stop::trap(format!(
            "`_FORTIFY_SOURCE` found a write of {size} bytes to an object of {capacity}"
        )));
    }
    Ok(())
}
