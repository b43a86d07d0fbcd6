//! The formats of `printf`, after C17 7.21.6.1, with POSIX's numbered arguments and glibc's
//! choices.

use mliri_kit::float_text::{Notation, Style};
use mliri_kit::printing::undefined_text;
use mliri_machine::OpContext;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Pointer, Value};
use mliri_semantics::Number;
use mliri_semantics::float::{self, Format, Magnitude};

use super::cursor::{Cursor, Length, invalid_format, unknown_conversion};
use super::varargs::Varargs;
use super::{CHARACTER, errno, load_integer, store_integer};

/// The most that one call may write.
const MAX_TEXT: usize = 1 << 28;

/// Where the text goes, which decides what becomes of a poison or undef number.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Destination {
    /// It is printed as that word, with a warning.
    Stream,
    /// It is undefined behaviour, since the program could act on the word.
    Memory,
}

/// What an argument is fetched as.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    Integer(u32),
    Float(Format),
    Pointer,
}

impl Class {
    fn fetch(self, cx: &mut OpContext<'_>, source: &mut dyn Varargs) -> Result<Value> {
        Ok(match self {
            Self::Integer(width) => source.next_integer(cx, width)?.into(),
            Self::Float(format) => source.next_float(cx, format)?.into(),
            Self::Pointer => source.next_pointer(cx)?.into(),
        })
    }
}

/// A width or precision.
#[derive(Clone, Copy)]
enum Amount {
    Given(Option<usize>),
    InArgument(usize),
}

/// One conversion, and the text before it.
struct Directive<'a> {
    before: &'a [u8],
    flags: &'a [u8],
    width: Amount,
    precision: Amount,
    length: Length,
    conversion: u8,
    argument: Option<usize>,
}

/// A parsed format. All of it is read before any argument is, since numbered ones may be named in
/// any order.
#[derive(Default)]
struct Plan<'a> {
    directives: Vec<Directive<'a>>,
    /// The position and class of each use of an argument.
    uses: Vec<(usize, Class)>,
    unnumbered: usize,
    tail: &'a [u8],
}

impl<'a> Plan<'a> {
    fn parse(format: &'a [u8]) -> Result<Self> {
        let mut plan = Self::default();
        let mut cursor = Cursor(format);
        loop {
            let before = cursor.take_while(|byte| byte != b'%');
            if !cursor.eat(b"%") {
                return Ok(Self {
                    tail: before,
                    ..plan
                });
            }
            let position = cursor.position();
            let flags = cursor.take_while(|byte| b"-+ #0'I".contains(&byte));
            let width = plan.amount(&mut cursor, None);
            let precision = if cursor.eat(b".") {
                plan.amount(&mut cursor, Some(0))
            } else {
                Amount::Given(None)
            };
            let (length, conversion) = match (cursor.length(), cursor.next()) {
                (_, Some(wide @ (b'C' | b'S'))) => (Length::Long, wide.to_ascii_lowercase()),
                (length, Some(conversion)) => (length, conversion),
                (_, None) => return Err(unknown_conversion(None)),
            };
            let class = match conversion {
                b'%' | b'm' => None,
                b'c' => Some(Class::Integer(32)),
                b's' | b'p' | b'n' => Some(Class::Pointer),
                _ if b"diouxXbB".contains(&conversion) => {
                    Some(Class::Integer(length.integer_width().max(32)))
                }
                _ if !b"fFeEgGaA".contains(&conversion) => {
                    return Err(unknown_conversion(Some(conversion)));
                }
                _ => Some(Class::Float(if length == Length::Longest {
                    Format::F80
                } else {
                    Format::F64
                })),
            };
            let argument = class.map(|class| plan.use_argument(position, class));
            plan.directives.push(Directive {
                before,
                flags,
                width,
                precision,
                length,
                conversion,
                argument,
            });
        }
    }

    fn amount(&mut self, cursor: &mut Cursor<'_>, default: Option<usize>) -> Amount {
        match cursor.eat(b"*") {
            true => Amount::InArgument(self.use_argument(cursor.position(), Class::Integer(32))),
            false => Amount::Given(cursor.count().or(default)),
        }
    }

    fn use_argument(&mut self, position: Option<usize>, class: Class) -> usize {
        let next = self.unnumbered;
        self.unnumbered += usize::from(position.is_none());
        self.uses.push((position.unwrap_or(next), class));
        position.unwrap_or(next)
    }

    fn fetch(&mut self, cx: &mut OpContext<'_>, source: &mut dyn Varargs) -> Result<Vec<Value>> {
        self.uses.sort_by_key(|&(position, _)| position);
        self.uses.dedup();
        if self
            .uses
            .iter()
            .enumerate()
            .any(|(index, &(position, _))| index != position)
        {
            return Err(invalid_format(
                "skips a numbered argument, or gives one two types",
            ));
        }
        self.uses
            .iter()
            .map(|&(_, class)| class.fetch(cx, source))
            .collect()
    }
}

/// The text that `printf` makes of a format and its arguments.
pub fn format(
    cx: &mut OpContext<'_>,
    format: &[u8],
    source: &mut dyn Varargs,
    destination: Destination,
) -> Result<Vec<u8>> {
    let mut plan = Plan::parse(format)?;
    let arguments = plan.fetch(cx, source)?;
    let mut text = Vec::new();
    for directive in &plan.directives {
        text.extend_from_slice(directive.before);
        let field = Field::new(directive, &arguments, text.len())?;
        let Some(argument) = directive.argument.map(|position| &arguments[position]) else {
            match directive.conversion {
                b'm' => field.pad(
                    &mut text,
                    "",
                    field.clip(errno::current_message(cx)?.as_bytes()),
                    false,
                ),
                other => text.push(other),
            }
            continue;
        };
        if argument.is_defined() || b"sn".contains(&directive.conversion) {
            field.write(cx, &mut text, argument)?;
        } else if destination == Destination::Stream {
            field.pad(
                &mut text,
                "",
                undefined_text(cx, argument)?.as_bytes(),
                false,
            );
        } else {
            argument.require_defined("the value to format")?;
        }
    }
    text.extend_from_slice(plan.tail);
    Ok(text)
}

/// A conversion whose width and precision are known.
struct Field<'a> {
    directive: &'a Directive<'a>,
    width: usize,
    precision: Option<usize>,
    is_left_aligned: bool,
}

impl<'a> Field<'a> {
    fn new(directive: &'a Directive<'a>, arguments: &[Value], written: usize) -> Result<Self> {
        let resolve = |amount| match amount {
            Amount::Given(count) => Ok(count.map(|count| count.min(i32::MAX as usize) as i64)),
            Amount::InArgument(position) => arguments[position]
                .to_i64("the width or precision")
                .map(Some),
        };
        let width = resolve(directive.width)?.unwrap_or(0);
        let is_left_aligned = width < 0 || directive.flags.contains(&b'-');
        let precision =
            resolve(directive.precision)?.and_then(|precision| usize::try_from(precision).ok());
        let width = width.unsigned_abs() as usize;
        let digits = precision.filter(|_| directive.conversion != b's');
        if written + width.max(digits.unwrap_or(0)) > MAX_TEXT {
            return Err(Stop::limit(format!(
                "the formatted text is longer than the limit of {MAX_TEXT} bytes"
            )));
        }
        Ok(Self {
            directive,
            width,
            precision,
            is_left_aligned,
        })
    }

    fn has(&self, flag: u8) -> bool {
        self.directive.flags.contains(&flag)
    }

    fn sign(&self, negative: bool) -> &'static str {
        match negative {
            true => "-",
            false if self.has(b'+') => "+",
            false if self.has(b' ') => " ",
            false => "",
        }
    }

    fn clip<'t>(&self, text: &'t [u8]) -> &'t [u8] {
        &text[..text.len().min(self.precision.unwrap_or(usize::MAX))]
    }

    fn pad(&self, text: &mut Vec<u8>, prefix: &str, body: &[u8], allows_zeros: bool) {
        let gap = self.width.saturating_sub(prefix.len() + body.len());
        let (before, zeros, after) = match self.is_left_aligned {
            true => (0, 0, gap),
            false if allows_zeros && self.has(b'0') => (0, gap, 0),
            false => (gap, 0, 0),
        };
        text.resize(text.len() + before, b' ');
        text.extend_from_slice(prefix.as_bytes());
        text.resize(text.len() + zeros, b'0');
        text.extend_from_slice(body);
        text.resize(text.len() + after, b' ');
    }

    fn write(&self, cx: &mut OpContext<'_>, text: &mut Vec<u8>, argument: &Value) -> Result<()> {
        let start = text.len();
        let conversion = self.directive.conversion;
        let length = self.directive.length;
        let is_wide = length == Length::Long;
        match (conversion.to_ascii_lowercase(), argument) {
            (b'n', _) => store_integer(
                cx,
                argument.pointer()?,
                length.integer_width(),
                start as u64,
            )?,
            (b's', &Value::Pointer(string)) if is_wide => {
                self.pad(text, "", &self.wide_string(cx, string)?, false)
            }
            (b's', &Value::Pointer(string)) => {
                let limit = self
                    .precision
                    .map_or(u64::MAX, |precision| precision as u64);
                self.pad(text, "", super::read_string(cx, string, limit)?, false);
            }
            (_, Value::Pointer(pointer)) if pointer.is_null() => {
                self.pad(text, "", b"(nil)", false)
            }
            (_, Value::Pointer(pointer)) => {
                self.digits(
                    text,
                    &format!("{}0x", self.sign(false)),
                    format!("{:x}", pointer.address()),
                );
            }
            (b'c', _) if is_wide => self.pad(
                text,
                "",
                &[narrow(argument.to_u64("the character")?)?],
                false,
            ),
            (b'c', _) => self.pad(text, "", &[argument.to_u64("the character")? as u8], false),
            (b'f', _) => self.float(text, Notation::Fixed, argument.number()?),
            (b'e', _) => self.float(text, Notation::Scientific, argument.number()?),
            (b'g', _) => self.float(text, Notation::General, argument.number()?),
            (b'a', _) => self.float(text, Notation::Hexadecimal, argument.number()?),
            (conversion, _) => self.integer(
                text,
                conversion,
                &argument.number()?.extract(0, length.integer_width()),
            ),
        }
        if conversion.is_ascii_uppercase() {
            text[start..].make_ascii_uppercase();
        }
        Ok(())
    }

    fn wide_string(&self, cx: &mut OpContext<'_>, string: Pointer) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        while bytes.len() < self.precision.unwrap_or(usize::MAX) {
            match load_integer(cx, string.offset(4 * bytes.len() as i64), 32, CHARACTER)? {
                0 => break,
                character => bytes.push(narrow(character)?),
            }
        }
        Ok(bytes)
    }

    fn integer(&self, text: &mut Vec<u8>, conversion: u8, number: &Number) {
        let signed = number.to_i64().unwrap_or(0);
        let bits = number.to_u64().unwrap_or(0);
        let base = |prefix| {
            if self.has(b'#') && bits != 0 {
                prefix
            } else {
                ""
            }
        };
        let (prefix, mut digits) = match conversion {
            b'd' | b'i' => (self.sign(signed < 0), signed.unsigned_abs().to_string()),
            b'o' => ("", format!("{}{bits:o}", base("0"))),
            b'x' => (base("0x"), format!("{bits:x}")),
            b'b' => (base("0b"), format!("{bits:b}")),
            _ => ("", bits.to_string()),
        };
        if bits == 0 && self.precision == Some(0) && !(conversion == b'o' && self.has(b'#')) {
            digits.clear();
        }
        self.digits(text, prefix, digits);
    }

    fn digits(&self, text: &mut Vec<u8>, prefix: &str, mut digits: String) {
        digits.insert_str(
            0,
            &"0".repeat(self.precision.unwrap_or(0).saturating_sub(digits.len())),
        );
        self.pad(text, prefix, digits.as_bytes(), self.precision.is_none());
    }

    fn float(&self, text: &mut Vec<u8>, notation: Notation, number: &Number) {
        let format = if number.width() == 64 {
            Format::F64
        } else {
            Format::F80
        };
        let Some(value) = float::decompose(format, number) else {
            return;
        };
        let is_finite = matches!(value.magnitude, Magnitude::Finite { .. });
        let base = if is_finite && notation == Notation::Hexadecimal {
            "0x"
        } else {
            ""
        };
        let body = Style {
            notation,
            precision: self.precision,
            alternate: self.has(b'#'),
        }
        .unsigned(format, &value.magnitude);
        self.pad(
            text,
            &[self.sign(value.negative), base].concat(),
            body.as_bytes(),
            is_finite,
        );
    }
}

fn narrow(character: u64) -> Result<u8> {
    let ascii = u8::try_from(character).ok().filter(u8::is_ascii);
    ascii.ok_or_else(|| Stop::unsupported("printing a wide character that is not ASCII"))
}
