//! `x`: memory, in gdb's formats.

use mliri_interp::{Machine, Pointer, Stop, Value};
use mliri_ir::{Type, TypeKind};
use mliri_semantics::Word;
use mliri_semantics::float::Format;

use super::expression::integer;
use super::{Answer, Debugger};
use crate::spelling::brief;

const MAX_UNITS: u64 = 1 << 16;
const LONGEST_STRING: u64 = 1 << 10;
/// How many bytes a plain `x ADDRESS` shows.
const DEFAULT_COUNT: u64 = 16;
const USAGE: &str = "Write `x/COUNT FORMAT SIZE ADDRESS`, such as `x/4dw %p + 8`. The formats are \
                     x, d, u, f, a (pointers) and s (a string), and the sizes b, h, w and g.";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Notation {
    Hexadecimal,
    Signed,
    Unsigned,
    Float,
    Address,
    String,
}

/// What follows the slash of `x/4dw`.
struct Style {
    count: u64,
    notation: Notation,
    /// The bytes of one unit.
    size: u64,
}

impl Style {
    fn parse(text: &str) -> Option<Self> {
        let letters = text.trim_start_matches(|next: char| next.is_ascii_digit());
        let count = match &text[..text.len() - letters.len()] {
            "" if letters.is_empty() => DEFAULT_COUNT,
            "" => 1,
            digits => MAX_UNITS.min(digits.parse().ok()?),
        };
        let mut notation = Notation::Hexadecimal;
        let mut size = None;
        for letter in letters.chars() {
            match letter {
                'b' => size = Some(1),
                'h' => size = Some(2),
                'w' => size = Some(4),
                'g' => size = Some(8),
                'x' => notation = Notation::Hexadecimal,
                'd' => notation = Notation::Signed,
                'u' => notation = Notation::Unsigned,
                'f' => notation = Notation::Float,
                'a' => notation = Notation::Address,
                's' => notation = Notation::String,
                _ => return None,
            }
        }
        let size = size.unwrap_or(match notation {
            Notation::Hexadecimal => 1,
            Notation::Address => 8,
            _ => 4,
        });
        Some(Self {
            count,
            notation,
            size,
        })
    }

    /// The type that a unit is loaded as, if the notation has one of this size.
    fn unit(&self) -> Option<Type> {
        let width = 8 * self.size as u32;
        Some(match self.notation {
            Notation::Float => Type::new(TypeKind::Float(Format::from_name(&format!("f{width}"))?)),
            Notation::Address if width == 64 => Type::new(TypeKind::Pointer { space: 0 }),
            Notation::Address => return None,
            _ => Type::integer(width),
        })
    }

    fn spell(&self, value: &Value, unit: &Type, machine: &mut Machine<'_>) -> String {
        let bits = value.number().ok().and_then(|number| number.to_u64());
        match (bits, self.notation) {
            (Some(bits), Notation::Hexadecimal) => {
                format!("{bits:0digits$X}", digits = 2 * self.size as usize)
            }
            (Some(bits), Notation::Unsigned) => bits.to_string(),
            _ => brief(value, unit, machine, 1),
        }
    }
}

pub(super) fn unreadable(stop: Stop) -> String {
    format!("Cannot read it: {stop}.")
}

impl Debugger<'_> {
    /// A pointer, a memref's first element, a global or a number, with `+ BYTES` if need be.
    pub(super) fn address(&mut self, text: &str) -> Answer<Pointer> {
        let (start, offset) = text.split_once('+').unwrap_or((text, "0"));
        let start = start.trim().trim_start_matches('&');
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
                .map_or(0, |layout| layout.stride);
            match (&found.value, found.accesses.first()) {
                (Value::Pointer(pointer), _) => *pointer,
                (Value::MemRef(memref), _) => memref
                    .base
                    .offset(memref.offset.wrapping_mul(stride as i64)),
                (_, Some(read)) => read.pointer,
                _ => return Err(format!("{start} is not a pointer or a memref.")),
            }
        };
        Ok(pointer.offset(self.index(offset.trim())?))
    }

    pub(super) fn dump(&mut self, text: &str) -> Answer {
        self.require_globals()?;
        let (style, address) = match text.strip_prefix('/') {
            Some(rest) => rest.split_once(' ').ok_or(USAGE)?,
            None if text.is_empty() => return Err(USAGE.into()),
            None => ("", text),
        };
        let style = Style::parse(style).ok_or(USAGE)?;
        let start = self.address(address.trim())?;
        if style.notation == Notation::String {
            return self.dump_string(start);
        }
        let unit = style.unit().ok_or(USAGE)?;
        let units_in_row = (16 / style.size).max(4);
        for first in (0..style.count).step_by(units_in_row as usize) {
            let count = units_in_row.min(style.count - first);
            self.dump_row(
                start.offset((first * style.size) as i64),
                count,
                &style,
                &unit,
            )?;
        }
        Ok(())
    }

    fn dump_string(&mut self, start: Pointer) -> Answer {
        let read = |machine: &mut Machine<'_>| {
            let is_end = |byte| byte == 0;
            let (bytes, has_end) =
                machine
                    .memory()
                    .read_until(start, LONGEST_STRING, "a character", is_end)?;
            let ellipsis = if has_end { "" } else { "..." };
            Ok(format!("\"{}\"{ellipsis}", bytes.escape_ascii()))
        };
        let string = self.machine().inspect(read).map_err(unreadable)?;
        self.say(string);
        Ok(())
    }

    /// Shows as many of `count` units as can be read.
    fn dump_row(&mut self, start: Pointer, count: u64, style: &Style, unit: &Type) -> Answer {
        let machine = self.timeline.machine();
        let layout = machine.program().layout();
        let mut cells = Vec::new();
        let outcome = (0..count).try_for_each(|index| {
            let address = start.offset((index * style.size) as i64);
            let value =
                machine.inspect(|machine| machine.memory().load(address, unit, 1, layout))?;
            cells.push(style.spell(&value, unit, machine));
            Ok(())
        });
        if !cells.is_empty() {
            let label = brief(&start.into(), unit, machine, 1);
            self.say(format!("{label}:  {}", cells.join("  ")));
        }
        outcome.map_err(unreadable)
    }
}
