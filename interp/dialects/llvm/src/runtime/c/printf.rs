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
use crate::platform::Platform;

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
    /// The class of the argument that a conversion takes, if it takes one.
    fn of(conversion: u8, length: Length, platform: Platform<'_>) -> Result<Option<Self>> {
        Ok(Some(match conversion {
            b'%' | b'm' => return Ok(None),
            b'c' => Self::Integer(32),
            b's' | b'p' | b'n' => Self::Pointer,
            // A narrower integer has been promoted to `int`.
            _ if b"diouxXbB".contains(&conversion) => Self::Integer(length.integer_width().max(32)),
            _ if b"fFeEgGaA".contains(&conversion) => match length {
                Length::Longest => Self::Float(platform.long_double()?),
                _ => Self::Float(Format::F64),
            },
            _ => return Err(unknown_conversion(Some(conversion))),
        }))
    }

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
    /// The position of the value to format.
    argument: Option<usize>,
}

/// A parsed format. All of it is read before any argument is, since numbered ones may be named in
/// any order.
#[derive(Default)]
struct Plan<'a> {
    directives: Vec<Directive<'a>>,
    /// The position and class of each use of an argument.
    uses: Vec<(usize, Class)>,
    /// How many uses had no number, and so took the next argument.
    unnumbered: usize,
    /// The text after the last conversion.
    tail: &'a [u8],
}

impl<'a> Plan<'a> {
    fn parse(format: &'a [u8], platform: Platform<'_>) -> Result<Self> {
        let mut plan = Self::default();
        let mut cursor = Cursor(format);
        loop {
            let before = cursor.take_while(|byte| byte != b'%');
            if !cursor.eat(b"%") {
                plan.tail = before;
                return Ok(plan);
            }
            let position = cursor.position();
            let flags = cursor.take_while(|byte| b"-+ #0'I".contains(&byte));
            let width = plan.amount(&mut cursor, None);
            let precision = if cursor.eat(b".") {
                plan.amount(&mut cursor, Some(0))
            } else {
                Amount::Given(None)
            };
            let (length, conversion) = match (cursor.length(platform), cursor.next()) {
                (_, Some(wide @ (b'C' | b'S'))) => (Length::Long(32), wide.to_ascii_lowercase()),
                (length, Some(conversion)) => (length, conversion),
                (_, None) => return Err(unknown_conversion(None)),
            };
            let class = Class::of(conversion, length, platform)?;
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
        if cursor.eat(b"*") {
            Amount::InArgument(self.use_argument(cursor.position(), Class::Integer(32)))
        } else {
            Amount::Given(cursor.count().or(default))
        }
    }

    /// Records a use of the numbered argument, or else of the next, and gives its position.
    fn use_argument(&mut self, numbered: Option<usize>, class: Class) -> usize {
        let position = numbered.unwrap_or(self.unnumbered);
        if numbered.is_none() {
            self.unnumbered += 1;
        }
        self.uses.push((position, class));
        position
    }

    /// Fetches the arguments in order. Each up to the last must be used, and as one class.
    fn fetch(&mut self, cx: &mut OpContext<'_>, source: &mut dyn Varargs) -> Result<Vec<Value>> {
        self.uses.sort_by_key(|&(position, _)| position);
        self.uses.dedup();
        let positions = self.uses.iter().map(|&(position, _)| position);
        if !positions.eq(0..self.uses.len()) {
            return Err(invalid_format(
                "skips a numbered argument, or gives one two types",
            ));
        }
        let classes = self.uses.iter().map(|&(_, class)| class);
        classes.map(|class| class.fetch(cx, source)).collect()
    }
}

/// What `printf` makes of a format and its arguments.
pub struct Formatted {
    pub text: Vec<u8>,
    /// The start and the length of each string that a `%s` has copied.
    pub strings: Vec<(Pointer, u64)>,
}

pub fn format(
    cx: &mut OpContext<'_>,
    format: &[u8],
    source: &mut dyn Varargs,
    destination: Destination,
) -> Result<Formatted> {
    let mut plan = Plan::parse(format, Platform::of(cx.layout()))?;
    let arguments = plan.fetch(cx, source)?;
    let mut text = Vec::new();
    let mut strings = Vec::new();
    for directive in &plan.directives {
        text.extend_from_slice(directive.before);
        let field = Field::new(directive, &arguments, text.len())?;
        let Some(argument) = directive.argument.map(|position| &arguments[position]) else {
            match directive.conversion {
                b'm' => {
                    let message = errno::current_message(cx)?;
                    field.text(&mut text, field.clip(message.as_bytes()));
                }
                percent => text.push(percent),
            }
            continue;
        };
        // `%s` and `%n` access memory, which reports an address that is not well defined.
        if directive.conversion == b's' && !field.is_wide() {
            let start = argument.pointer()?;
            let limit = field.precision.map_or(u64::MAX, |bytes| bytes as u64);
            let string = super::read_string(cx, start, limit)?;
            field.text(&mut text, string);
            strings.push((start, string.len() as u64));
        } else if argument.is_defined() || b"sn".contains(&directive.conversion) {
            field.write(cx, &mut text, argument)?;
        } else if destination == Destination::Stream {
            field.text(&mut text, undefined_text(cx, argument)?.as_bytes());
        } else {
            argument.require_defined("the value to format")?;
        }
    }
    text.extend_from_slice(plan.tail);
    Ok(Formatted { text, strings })
}

/// What fills a field that is aligned to the right.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Padding {
    Spaces,
    /// The flag `0` asks for zeros, which go after the sign and the base.
    AsFlagged,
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
        if negative {
            "-"
        } else if self.has(b'+') {
            "+"
        } else if self.has(b' ') {
            " "
        } else {
            ""
        }
    }

    /// Cuts a string to the precision.
    fn clip<'t>(&self, text: &'t [u8]) -> &'t [u8] {
        &text[..text.len().min(self.precision.unwrap_or(usize::MAX))]
    }

    /// Appends the prefix and the body, padded to the width.
    fn pad(&self, text: &mut Vec<u8>, prefix: &str, body: &[u8], padding: Padding) {
        let gap = self.width.saturating_sub(prefix.len() + body.len());
        let fill = |text: &mut Vec<u8>, byte| text.resize(text.len() + gap, byte);
        let has_zeros = !self.is_left_aligned && padding == Padding::AsFlagged && self.has(b'0');
        if !self.is_left_aligned && !has_zeros {
            fill(text, b' ');
        }
        text.extend_from_slice(prefix.as_bytes());
        if has_zeros {
            fill(text, b'0');
        }
        text.extend_from_slice(body);
        if self.is_left_aligned {
            fill(text, b' ');
        }
    }

    /// Appends something that is not a number.
    fn text(&self, text: &mut Vec<u8>, body: &[u8]) {
        self.pad(text, "", body, Padding::Spaces);
    }

    fn is_wide(&self) -> bool {
        matches!(self.directive.length, Length::Long(_))
    }

    /// Appends anything but a string of bytes.
    fn write(&self, cx: &mut OpContext<'_>, text: &mut Vec<u8>, argument: &Value) -> Result<()> {
        let start = text.len();
        let conversion = self.directive.conversion;
        let integer_width = self.directive.length.integer_width();

        match conversion.to_ascii_lowercase() {
            b'n' => store_integer(cx, argument.pointer()?, integer_width, start as u64)?,
            b's' => self.text(text, &self.wide_string(cx, argument.pointer()?)?),
            b'p' => self.address(text, argument.pointer()?),
            b'c' if self.is_wide() => {
                self.text(text, &[narrow(argument.to_u64("the character")?)?])
            }
            b'c' => self.text(text, &[argument.to_u64("the character")? as u8]),
            b'f' => self.float(text, Notation::Fixed, argument.number()?),
            b'e' => self.float(text, Notation::Scientific, argument.number()?),
            b'g' => self.float(text, Notation::General, argument.number()?),
            b'a' => self.float(text, Notation::Hexadecimal, argument.number()?),
            other => self.integer(text, other, &argument.number()?.extract(0, integer_width)),
        }
        if conversion.is_ascii_uppercase() {
            text[start..].make_ascii_uppercase();
        }
        Ok(())
    }

    fn address(&self, text: &mut Vec<u8>, pointer: Pointer) {
        if pointer.is_null() {
            return self.text(text, b"(nil)");
        }
        let prefix = format!("{}0x", self.sign(false));
        self.digits(text, &prefix, format!("{:x}", pointer.address()));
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
        let shows_base = self.has(b'#') && bits != 0;
        let base = |prefix| if shows_base { prefix } else { "" };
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

    /// The precision is the least number of digits. With one, the flag `0` is ignored.
    fn digits(&self, text: &mut Vec<u8>, prefix: &str, mut digits: String) {
        let Some(precision) = self.precision else {
            return self.pad(text, prefix, digits.as_bytes(), Padding::AsFlagged);
        };
        digits.insert_str(0, &"0".repeat(precision.saturating_sub(digits.len())));
        self.pad(text, prefix, digits.as_bytes(), Padding::Spaces);
    }

    fn float(&self, text: &mut Vec<u8>, notation: Notation, number: &Number) {
        let format = match number.width() {
            64 => Format::F64,
            80 => Format::F80,
            _ => Format::F128,
        };
        let Some(value) = float::decompose(format, number) else {
            return;
        };
        let style = Style {
            notation,
            precision: self.precision,
            alternate: self.has(b'#'),
        };
        let body = style.unsigned(format, &value.magnitude);
        let sign = self.sign(value.negative);
        let is_finite = matches!(value.magnitude, Magnitude::Finite { .. });
        if !is_finite {
            return self.pad(text, sign, body.as_bytes(), Padding::Spaces);
        }
        let base = if notation == Notation::Hexadecimal {
            "0x"
        } else {
            ""
        };
        self.pad(
            text,
            &[sign, base].concat(),
            body.as_bytes(),
            Padding::AsFlagged,
        );
    }
}

fn narrow(character: u64) -> Result<u8> {
    let ascii = u8::try_from(character).ok().filter(u8::is_ascii);
    ascii.ok_or_else(|| Stop::unsupported("printing a wide character that is not ASCII"))
}
