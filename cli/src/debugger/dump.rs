//! `x`: memory, in gdb's formats.

use mliri_interp::{Pointer, Stop, Value};
use mliri_ir::{Type, TypeKind};
use mliri_semantics::Word;
use mliri_semantics::float::Format;

use super::expression::integer;
use super::{Answer, Debugger};
use crate::spelling::brief;

const MAX_UNITS: u64 = 1 << 16;
const LONGEST_STRING: u64 = 1 << 10;
const USAGE: &str = "Write `x/COUNT FORMAT SIZE ADDRESS`, such as `x/4dw %p + 8`. The formats are x, d, u, f, a \
                     (pointers) and s (a string), and the sizes b, h, w and g.";

struct Style {
    count: u64,
    format: char,
    /// In bytes.
    size: u64,
}

impl Style {
    fn parse(text: &str) -> Option<Self> {
        let letters = text.trim_start_matches(|next: char| next.is_ascii_digit());
        let digits = &text[..text.len() - letters.len()];
        let mut format = 'x';
        let mut size = None;
        for letter in letters.chars() {
            match "bhwg".find(letter) {
                Some(power) => size = Some(1 << power),
                None => format = Some(letter).filter(|&letter| "xdufas".contains(letter))?,
            }
        }
        let size = size.unwrap_or(match format {
            'x' => 1,
            'a' => 8,
            _ => 4,
        });
        let count = if digits.is_empty() {
            if text.is_empty() { 16 } else { 1 }
        } else {
            digits.parse().ok()?
        };
        Some(Self {
            count: MAX_UNITS.min(count),
            format,
            size,
        })
    }

    fn unit(&self) -> Option<Type> {
        Some(match (self.format, self.size) {
            ('f', size) => Type::new(TypeKind::Float(Format::from_name(&format!(
                "f{}",
                8 * size
            ))?)),
            ('a', 8) => Type::new(TypeKind::Pointer { space: 0 }),
            ('a', _) => return None,
            (_, size) => Type::integer(8 * size as u32),
        })
    }
}

impl Debugger<'_> {
    /// A pointer, a memref's first element, a global or a number, with `+ BYTES` if need be.
    pub(super) fn address(&mut self, text: &str) -> Answer<Pointer> {
        let (start, offset) = text
            .split_once('+')
            .map_or((text, "0"), |(start, offset)| (start.trim(), offset.trim()));
        let start = start.trim_start_matches('&');
        let pointer = if let Some(address) = integer(start) {
            self.machine()
                .memory()
                .pointer_from_bits(Word::defined(address as u64))
        } else if let Some(name) = start.strip_prefix('@') {
            self.symbol(name)?.1
        } else {
            let found = self.evaluate(start)?;
            let layout = self.machine().program().layout();
            let stride = found
                .ty
                .element()
                .and_then(|element| layout.layout(element))
                .map_or(0, |own| own.stride);
            match (&found.value, found.accesses.first()) {
                (Value::Pointer(pointer), _) => *pointer,
                (Value::MemRef(memref), _) => memref
                    .base
                    .offset(memref.offset.wrapping_mul(stride as i64)),
                (_, Some(read)) => read.pointer,
                _ => return Err(format!("{start} is not a pointer or a memref.")),
            }
        };
        Ok(pointer.offset(self.index(offset)?))
    }

    pub(super) fn dump(&mut self, text: &str) -> Answer {
        self.require_globals()?;
        let (style, address) = text
            .strip_prefix('/')
            .map_or(Some(("", text)), |rest| rest.split_once(' '))
            .ok_or(USAGE)?;
        let style = Style::parse(style)
            .filter(|_| !address.is_empty())
            .ok_or(USAGE)?;
        let start = self.address(address.trim())?;
        let unit = style.unit().ok_or(USAGE)?;
        let unreadable = |stop: Stop| format!("Cannot read it: {stop}.");
        if style.format == 's' {
            let string = self.machine().inspect(|m| {
                let (bytes, has_end) =
                    m.memory()
                        .read_until(start, LONGEST_STRING, "a character", |byte| byte == 0)?;
                Ok(format!(
                    "\"{}\"{}",
                    bytes.escape_ascii(),
                    if has_end { "" } else { "..." }
                ))
            });
            self.say(string.map_err(unreadable)?);
            return Ok(());
        }
        let layout = self.machine().program().layout();
        let per_row = (16 / style.size).max(4);
        for first in (0..style.count).step_by(per_row as usize) {
            let at = |index: u64| start.offset((index * style.size) as i64);
            let machine = self.timeline.machine();
            let mut row = Vec::new();
            let mut failure = None;
            for index in first..style.count.min(first + per_row) {
                match machine.inspect(|m| m.memory().load(at(index), &unit, 1, layout)) {
                    Ok(value) => row.push(
                        match (
                            value.number().ok().and_then(|number| number.to_u64()),
                            style.format,
                        ) {
                            (Some(bits), 'x') => {
                                format!("{bits:0digits$X}", digits = 2 * style.size as usize)
                            }
                            (Some(bits), 'u') => bits.to_string(),
                            _ => brief(&value, &unit, machine, 1),
                        },
                    ),
                    Err(stop) => {
                        failure = Some(stop);
                        break;
                    }
                }
            }
            if !row.is_empty() {
                let label = brief(&at(first).into(), &unit, machine, 1);
                self.say(format!("{label}:  {}", row.join("  ")));
            }
            failure.map_or(Ok(()), |stop| Err(unreadable(stop)))?;
        }
        Ok(())
    }
}
