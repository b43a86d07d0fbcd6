//! The formats of `scanf`, after C17 7.21.6.2, with POSIX's `%m`.

use mliri_ir::{Type, TypeKind};
use mliri_machine::OpContext;
use mliri_machine::registry::Library;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::Pointer;
use mliri_semantics::Word;
use mliri_semantics::float::Format;

use super::ctype::is_space;
use super::cursor::{Cursor, Length, invalid_format, unknown_conversion};
use super::errno::{self, ERANGE};
use super::numbers::{Parsed, Standard};
use super::stdio::Stream;
use super::varargs::{Passing, Varargs};
use super::{EOF, allocate, store_integer};
use crate::runtime::native::{Arguments, Define};

pub(super) fn register(library: &mut Library) {
    for (standard, prefix) in [
        (Standard::C17, ""),
        (Standard::C17, "__isoc99_"),
        (Standard::C23, "__isoc23_"),
    ] {
        for (passing, letter) in Passing::ALL {
            let variant = Variant { standard, passing };
            library.define_with(&format!("{prefix}{letter}sscanf"), move |cx, arguments| {
                let text = arguments.take(cx)?;
                let text = cx.memory.read_c_string(text)?.to_vec();
                variant.scan(cx, arguments, &mut Cursor(&text))
            });
            library.define_with(&format!("{prefix}{letter}scanf"), move |cx, arguments| {
                variant.scan_stream(cx, arguments, Stream::Input)
            });
            library.define_with(&format!("{prefix}{letter}fscanf"), move |cx, arguments| {
                let stream = arguments.take(cx)?;
                variant.scan_stream(cx, arguments, stream)
            });
        }
    }
}

#[derive(Clone, Copy)]
struct Variant {
    standard: Standard,
    passing: Passing,
}

impl Variant {
    fn scan_stream(
        self,
        cx: &mut OpContext<'_>,
        arguments: &mut Arguments<'_>,
        stream: Stream,
    ) -> Result<i32> {
        let text = stream.read(cx, u64::MAX, None)?;
        let mut input = Cursor(&text);
        let assigned = self.scan(cx, arguments, &mut input)?;
        input
            .0
            .iter()
            .rev()
            .for_each(|&byte| Stream::put_back(cx, byte));
        Ok(assigned)
    }

    fn scan(
        self,
        cx: &mut OpContext<'_>,
        arguments: &mut Arguments<'_>,
        input: &mut Cursor<'_>,
    ) -> Result<i32> {
        let format = arguments.take(cx)?;
        let format = cx.memory.read_c_string(format)?.to_vec();
        self.passing.with_rest(cx, arguments, |cx, targets| {
            let total = input.0.len();
            let standard = self.standard;
            Scanner {
                format: Cursor(&format),
                input,
                total,
                standard,
                targets,
                assigned: 0,
            }
            .run(cx)
        })
    }
}

/// What a conversion has read.
enum Item<'a> {
    Integer(Parsed),
    Float(Format, Parsed),
    Address(Word),
    Text {
        bytes: &'a [u8],
        is_terminated: bool,
    },
}

struct Scanner<'s, 'a> {
    format: Cursor<'s>,
    input: &'s mut Cursor<'a>,
    /// The length of the whole input.
    total: usize,
    standard: Standard,
    targets: &'s mut dyn Varargs,
    assigned: i32,
}

impl<'a> Scanner<'_, 'a> {
    fn run(mut self, cx: &mut OpContext<'_>) -> Result<i32> {
        while let Some(byte) = self.format.next() {
            let matches = match byte {
                b'%' if !self.format.eat(b"%") => self.convert(cx)?,
                _ if is_space(byte) || byte == b'%' => {
                    self.input.take_while(is_space);
                    byte != b'%' || self.input.eat(b"%")
                }
                _ => self.input.eat(&[byte]),
            };
            if !matches {
                return Ok(if self.input.0.is_empty() && self.assigned == 0 {
                    EOF
                } else {
                    self.assigned
                });
            }
        }
        Ok(self.assigned)
    }

    /// Whether the input matches.
    fn convert(&mut self, cx: &mut OpContext<'_>) -> Result<bool> {
        if self.format.position().is_some() {
            return Err(Stop::unsupported("numbered arguments of `scanf`"));
        }
        let is_discarded = self.format.eat(b"*");
        let width = self.format.count().filter(|&width| width > 0);
        let allocates = self.format.eat(b"m");
        let length = self.format.length();
        let conversion = self.format.next();
        if conversion == Some(b'n') {
            if !is_discarded {
                let target = self.targets.next_pointer(cx)?;
                store_integer(
                    cx,
                    target,
                    length.integer_width(),
                    (self.total - self.input.0.len()) as u64,
                )?;
            }
            return Ok(true);
        }
        if !matches!(conversion, Some(b'c' | b'[')) {
            self.input.take_while(is_space);
        }
        let width = width
            .unwrap_or(if conversion == Some(b'c') {
                1
            } else {
                usize::MAX
            })
            .min(self.input.0.len());
        let mut field = Cursor(&self.input.0[..width]);
        let Some(item) = self.read(&mut field, conversion, length)? else {
            return Ok(false);
        };
        self.input.0 = &self.input.0[width - field.0.len()..];
        if !is_discarded {
            let target = self.targets.next_pointer(cx)?;
            item.store(cx, target, length, allocates)?;
            self.assigned += 1;
        }
        Ok(true)
    }

    fn read(
        &mut self,
        field: &mut Cursor<'a>,
        conversion: Option<u8>,
        length: Length,
    ) -> Result<Option<Item<'a>>> {
        let standard = self.standard;
        let text = |bytes: &'a [u8], is_terminated| {
            (!bytes.is_empty()).then_some(Item::Text {
                bytes,
                is_terminated,
            })
        };
        let (base, is_signed) = match conversion.ok_or_else(|| unknown_conversion(None))? {
            b'd' => (10, true),
            b'i' => (0, true),
            b'u' => (10, false),
            b'o' => (8, false),
            b'x' | b'X' => (16, false),
            b'b' if standard == Standard::C23 => (2, false),
            b'p' if field.eat(b"(nil)") => return Ok(Some(Item::Address(Word::defined(0)))),
            b'p' => {
                return Ok(field
                    .integer(16, false, standard)
                    .and_then(|parsed| parsed.number.word())
                    .map(Item::Address));
            }
            b'a' | b'A' | b'e' | b'E' | b'f' | b'F' | b'g' | b'G' => {
                let format = match length {
                    Length::Long => Format::F64,
                    Length::Longest => Format::F80,
                    _ => Format::F32,
                };
                return Ok(field
                    .float(format)
                    .map(|parsed| Item::Float(format, parsed)));
            }
            b'c' | b's' | b'[' if length != Length::Plain => {
                return Err(Stop::unsupported("wide characters in `scanf`"));
            }
            b'c' => return Ok(text(field.take_while(|_| true), false)),
            b's' => return Ok(text(field.take_while(|byte| !is_space(byte)), true)),
            b'[' => {
                let set = self.scan_set()?;
                return Ok(text(field.take_while(|byte| set[usize::from(byte)]), true));
            }
            other => return Err(unknown_conversion(Some(other))),
        };
        Ok(field.integer(base, is_signed, standard).map(Item::Integer))
    }

    /// The bytes that a `%[…]` admits.
    fn scan_set(&mut self) -> Result<[bool; 256]> {
        let is_negated = self.format.eat(b"^");
        let end = self.format.0.iter().skip(1).position(|&byte| byte == b']');
        let (listed, rest) = self
            .format
            .0
            .split_at(end.ok_or_else(|| invalid_format("has a `%[` with no `]`"))? + 1);
        self.format.0 = &rest[1..];
        let mut set = [is_negated; 256];
        for (index, &byte) in listed.iter().enumerate() {
            let range = match listed.get(index.wrapping_sub(1)).zip(listed.get(index + 1)) {
                Some((&first, &last)) if byte == b'-' && first <= last => first..=last,
                _ => byte..=byte,
            };
            range.for_each(|member| set[usize::from(member)] = !is_negated);
        }
        Ok(set)
    }
}

impl Item<'_> {
    fn store(
        self,
        cx: &mut OpContext<'_>,
        target: Pointer,
        length: Length,
        allocates: bool,
    ) -> Result<()> {
        if matches!(&self, Self::Integer(parsed) | Self::Float(_, parsed) if parsed.is_out_of_range)
        {
            errno::set(cx, ERANGE)?;
        }
        match self {
            Self::Integer(parsed) => store_integer(
                cx,
                target,
                length.integer_width(),
                parsed.number.to_u64().unwrap_or(0),
            ),
            Self::Float(format, parsed) => cx.store(
                target,
                &parsed.number.into(),
                &Type::new(TypeKind::Float(format)),
                None,
            ),
            Self::Address(bits) => {
                let pointer = cx.memory.pointer_from_bits(bits);
                cx.memory.store_pointer(target, 8, pointer)
            }
            Self::Text {
                bytes,
                is_terminated,
            } => {
                let bytes = [bytes, if is_terminated { &[0] } else { &[] }].concat();
                if !allocates {
                    return cx.memory.write_bytes(target, &bytes);
                }
                let copy = allocate(cx, bytes.len() as u64)?;
                cx.memory.write_bytes(copy, &bytes)?;
                cx.memory.store_pointer(target, 8, copy)
            }
        }
    }
}
