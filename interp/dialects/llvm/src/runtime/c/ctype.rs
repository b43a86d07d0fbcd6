//! `ctype.h`, with the tables that glibc's macros index.

use std::ops::Range;

use mliri_machine::OpContext;
use mliri_machine::registry::Library;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::Pointer;

use super::{EOF, constant};
use crate::runtime::native::Define;

/// A `signed char`, an `unsigned char` or `EOF`.
const CHARACTERS: Range<i32> = -128..256;

type Test = fn(&u8) -> bool;

/// Each with its bit in the table.
const CLASSES: [(&str, u16, Test); 12] = [
    ("isupper", 0x100, u8::is_ascii_uppercase),
    ("islower", 0x200, u8::is_ascii_lowercase),
    ("isalpha", 0x400, u8::is_ascii_alphabetic),
    ("isdigit", 0x800, u8::is_ascii_digit),
    ("isxdigit", 0x1000, u8::is_ascii_hexdigit),
    ("isspace", 0x2000, |&byte| is_space(byte)),
    ("isprint", 0x4000, |byte| matches!(byte, b' '..=b'~')),
    ("isgraph", 0x8000, u8::is_ascii_graphic),
    ("isblank", 0x1, |byte| matches!(byte, b' ' | b'\t')),
    ("iscntrl", 0x2, u8::is_ascii_control),
    ("ispunct", 0x4, u8::is_ascii_punctuation),
    ("isalnum", 0x8, u8::is_ascii_alphanumeric),
];

pub(super) fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

fn classes(character: i32) -> i32 {
    CLASSES
        .iter()
        .filter(|(.., holds)| holds(&(character as u8)))
        .map(|&(_, bit, _)| i32::from(bit))
        .sum()
}

fn map_case(character: i32, map: fn(&u8) -> u8) -> i32 {
    if character == EOF || !CHARACTERS.contains(&character) {
        character
    } else {
        map(&(character as u8)).into()
    }
}

pub(super) fn register(library: &mut Library) {
    for (name, bit, _) in CLASSES {
        library.define(name, move |_, character: i32| {
            match CHARACTERS.contains(&character) {
                true => Ok(classes(character) & i32::from(bit)),
                false => Err(Stop::ub(
                    Ub::Precondition,
                    format!("`{name}` of {character}, which is not a character"),
                )),
            }
        });
    }
    library.define("__ctype_b_loc", |cx, ()| table(cx, "classes", 2, classes));
    for (name, map) in [
        ("tolower", u8::to_ascii_lowercase as fn(&u8) -> u8),
        ("toupper", u8::to_ascii_uppercase),
    ] {
        library.define(name, move |_, character| Ok(map_case(character, map)));
        library.define(&format!("__ctype_{name}_loc"), move |cx, ()| {
            table(cx, name, 4, |character| map_case(character, map))
        });
    }
    library.define("isascii", |_, character: u32| Ok(character < 128));
    library.define("toascii", |_, character: i32| Ok(character & 0x7F));
}

/// The address of a pointer to the entry for 0. Each entry has `size` bytes.
fn table(
    cx: &mut OpContext<'_>,
    name: &str,
    size: usize,
    entry: impl Fn(i32) -> i32,
) -> Result<Pointer> {
    constant(cx, name.as_bytes(), 8, |cx, location| {
        if cx.layout().is_big_endian() {
            return Err(Stop::unsupported(
                "the tables of `ctype.h` on a big-endian target",
            ));
        }
        let bytes: Vec<u8> = CHARACTERS
            .flat_map(|character| entry(character).to_le_bytes().into_iter().take(size))
            .collect();
        let table = constant(cx, &bytes, bytes.len() as u64, |cx, table| {
            cx.memory.write_bytes(table, &bytes)
        })?;
        cx.memory.store_pointer(
            location,
            8,
            table.offset(-i64::from(CHARACTERS.start) * size as i64),
        )
    })
}
