//! The formats of `scanf`, after C17 7.21.6.2, with POSIX's `%m`.

use mliri_ir::{Type, TypeKind};
use mliri_machine::OpContext;
use mliri_machine::registry::Library;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::Pointer;
use mliri_semantics::Signedness::{Signed, Unsigned};
use mliri_semantics::Word;
use mliri_semantics::float::Format;

use super::ctype::is_space;
use super::cursor::{Cursor, Length, invalid_format, unknown_conversion};
use super::errno::{self, ERANGE};
use super::numbers::{Parsed, Standard};
use super::stdio::Stream;
use super::varargs::{Passing, Varargs};
use super::{EOF, allocate, store_integer};
use crate::platform::Platform;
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

/// One of the spellings of each `scanf` function.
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
        for &unread in input.0.iter().rev() {
            Stream::put_back(cx, unread);
        }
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
            let scanner = Scanner {
                format: Cursor(&format),
                total: input.0.len(),
                input,
                standard: self.standard,
                targets,
                assigned: 0,
            };
            scanner.run(cx)
        })
    }
}

/// Where the text that a conversion has read goes.
#[derive(Clone, Copy)]
enum Storage {
    /// The argument points to room for it.
    Given,
    /// Under `%m`, the argument points to a pointer, which gets a new allocation.
    Allocated,
}

/// What a conversion has read.
enum Item<'a> {
    Integer(Parsed),
    Float(Format, Parsed),
    Address(Word),
    /// `%c` stores no terminator.
    Characters(&'a [u8]),
    String(&'a [u8]),
}

struct Scanner<'s, 'a> {
    format: Cursor<'s>,
    input: &'s mut Cursor<'a>,
    /// The length of the whole input.
    total: usize,
    standard: Standard,
    targets: &'s mut dyn Varargs,
    /// How many conversions have stored a value, which is the result of `scanf`.
    assigned: i32,
}

impl<'a> Scanner<'_, 'a> {
    fn run(mut self, cx: &mut OpContext<'_>) -> Result<i32> {
        while let Some(byte) = self.format.next() {
            let matches = match byte {
                b'%' if self.format.eat(b"%") => {
                    self.input.take_while(is_space);
                    self.input.eat(b"%")
                }
                b'%' => self.convert(cx)?,
                _ if is_space(byte) => {
                    self.input.take_while(is_space);
                    true
                }
                _ => self.input.eat(&[byte]),
            };
            if !matches {
                let ran_out = self.input.0.is_empty() && self.assigned == 0;
                return Ok(if ran_out { EOF } else { self.assigned });
            }
        }
        Ok(self.assigned)
    }

    /// Carries out the conversion that follows a `%`, and says whether the input matches it.
    fn convert(&mut self, cx: &mut OpContext<'_>) -> Result<bool> {
        if self.format.position().is_some() {
            return Err(Stop::unsupported("numbered arguments of `scanf`"));
        }
        let is_discarded = self.format.eat(b"*");
        let width = self.format.count().filter(|&width| width > 0);
        let storage = if self.format.eat(b"m") {
            Storage::Allocated
        } else {
            Storage::Given
        };
        let platform = Platform::of(cx.layout());
        let length = self.format.length(platform);
        let conversion = self.format.next().ok_or_else(|| unknown_conversion(None))?;
        if conversion == b'n' {
            if !is_discarded {
                let target = self.targets.next_pointer(cx)?;
                let consumed = self.total - self.input.0.len();
                store_integer(cx, target, length.integer_width(), consumed as u64)?;
            }
            return Ok(true);
        }
        if !matches!(conversion, b'c' | b'[') {
            self.input.take_while(is_space);
        }
        let default_width = if conversion == b'c' { 1 } else { usize::MAX };
        let width = width.unwrap_or(default_width).min(self.input.0.len());
        let mut field = Cursor(&self.input.0[..width]);
        let Some(item) = self.read(&mut field, conversion, length, platform)? else {
            return Ok(false);
        };
        self.input.0 = &self.input.0[width - field.0.len()..];
        if !is_discarded {
            let target = self.targets.next_pointer(cx)?;
            item.store(cx, target, length, storage)?;
            self.assigned += 1;
        }
        Ok(true)
    }

    /// Reads an item from the start of the field, if one is there.
    fn read(
        &mut self,
        field: &mut Cursor<'a>,
        conversion: u8,
        length: Length,
        platform: Platform<'_>,
    ) -> Result<Option<Item<'a>>> {
        let standard = self.standard;
        let non_empty = |bytes: &'a [u8]| Some(bytes).filter(|bytes| !bytes.is_empty());
        Ok(match conversion {
            b'd' => field.integer(10, Signed, standard).map(Item::Integer),
            b'i' => field.integer(0, Signed, standard).map(Item::Integer),
            b'u' => field.integer(10, Unsigned, standard).map(Item::Integer),
            b'o' => field.integer(8, Unsigned, standard).map(Item::Integer),
            b'x' | b'X' => field.integer(16, Unsigned, standard).map(Item::Integer),
            b'b' if standard == Standard::C23 => {
                field.integer(2, Unsigned, standard).map(Item::Integer)
            }
            b'p' if field.eat(b"(nil)") => Some(Item::Address(Word::defined(0))),
            b'p' => {
                let address = field.integer(16, Unsigned, standard);
                address.and_then(|it| it.number.word()).map(Item::Address)
            }
            b'a' | b'A' | b'e' | b'E' | b'f' | b'F' | b'g' | b'G' => {
                let format = match length {
                    Length::Long(_) => Format::F64,
                    Length::Longest => platform.long_double()?,
                    _ => Format::F32,
                };
                let start = field.0;
                let parsed = field.float(format);
                if parsed.is_some() {
                    skip_empty_exponent(field, &start[..start.len() - field.0.len()]);
                }
                parsed.map(|it| Item::Float(format, it))
            }
            b'c' | b's' | b'[' if length != Length::Plain => {
                return Err(Stop::unsupported("wide characters in `scanf`"));
            }
            b'c' => non_empty(field.take_while(|_| true)).map(Item::Characters),
            b's' => non_empty(field.take_while(|byte| !is_space(byte))).map(Item::String),
            b'[' => {
                let set = self.scan_set()?;
                non_empty(field.take_while(|byte| set[usize::from(byte)])).map(Item::String)
            }
            other => return Err(unknown_conversion(Some(other))),
        })
    }

    /// The bytes that a `%[…]` admits. A `]` that comes first is a member of the set.
    fn scan_set(&mut self) -> Result<[bool; 256]> {
        let is_negated = self.format.eat(b"^");
        let rest = self.format.0;
        let end = (1..rest.len()).find(|&index| rest[index] == b']');
        let end = end.ok_or_else(|| invalid_format("has a `%[` with no `]`"))?;
        let listed = &rest[..end];
        self.format.0 = &rest[end + 1..];
        let mut set = [is_negated; 256];
        for (index, &byte) in listed.iter().enumerate() {
            let neighbours = listed.get(index.wrapping_sub(1)).zip(listed.get(index + 1));
            let members = match neighbours {
                Some((&first, &last)) if byte == b'-' && first <= last => first..=last,
                _ => byte..=byte,
            };
            for member in members {
                set[usize::from(member)] = !is_negated;
            }
        }
        Ok(set)
    }
}

/// `scanf` can put back only one character. So glibc consumes the start of an exponent after the
/// `number` even if no digit follows, as in `100ergs`.
fn skip_empty_exponent(field: &mut Cursor<'_>, number: &[u8]) {
    let has = |letter: u8| number.iter().any(|byte| byte.eq_ignore_ascii_case(&letter));
    let marker = if has(b'x') { b'p' } else { b'e' };
    let is_finite = !has(b'n');
    if is_finite
        && !has(marker)
        && (field.eat(&[marker]) || field.eat(&[marker.to_ascii_uppercase()]))
    {
        _ = field.eat(b"+") || field.eat(b"-");
    }
}

impl Item<'_> {
    fn store(
        self,
        cx: &mut OpContext<'_>,
        target: Pointer,
        length: Length,
        storage: Storage,
    ) -> Result<()> {
        if let Self::Integer(parsed) | Self::Float(_, parsed) = &self
            && parsed.is_out_of_range
        {
            errno::set(cx, ERANGE)?;
        }
        match self {
            Self::Integer(parsed) => {
                let bits = parsed.number.to_u64().unwrap_or(0);
                store_integer(cx, target, length.integer_width(), bits)
            }
            Self::Float(format, parsed) => {
                let ty = Type::new(TypeKind::Float(format));
                cx.store(target, &parsed.number.into(), &ty, None)
            }
            Self::Address(bits) => {
                let pointer = cx.memory.pointer_from_bits(bits);
                cx.memory.store_pointer(target, 8, pointer)
            }
            Self::Characters(bytes) => storage.write(cx, target, bytes),
            Self::String(bytes) => storage.write(cx, target, &[bytes, &[0]].concat()),
        }
    }
}

impl Storage {
    fn write(self, cx: &mut OpContext<'_>, target: Pointer, bytes: &[u8]) -> Result<()> {
        match self {
            Self::Given => cx.memory.write_bytes(target, bytes),
            Self::Allocated => {
                let copy = allocate(cx, bytes.len() as u64)?;
                cx.memory.write_bytes(copy, bytes)?;
                cx.memory.store_pointer(target, 8, copy)
            }
        }
    }
}
