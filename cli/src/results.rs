//! Returned values: in full for the report, and in short for people.

use mliri_interp::{Machine, MemRefs, Value};
use mliri_ir::{Type, TypeKind};
use mliri_semantics::float::{self, Format};
use mliri_semantics::{Number, Poison};
use serde_json::Value as Json;

/// How many scalars and lists of one value are spelled out. `ELIDED` stands for the rest of a list.
const REPORT_LIMIT: usize = 1 << 22;
const SUMMARY_LIMIT: usize = 64;
const NESTING_LIMIT: usize = 100;
const ELIDED: &str = "...";

/// How floats are spelled.
#[derive(Clone, Copy)]
enum Floats {
    /// As bit patterns, which lose nothing.
    Exact,
    Decimal,
}

/// Integers in signed decimal, floats as bit patterns, and anything with parts as a list.
pub(crate) fn to_json(value: &Value, ty: &Type, machine: &mut Machine<'_>) -> Json {
    Speller::new(Some(machine), Floats::Exact, REPORT_LIMIT).value(value, ty, 0)
}

/// One short line for people. With no machine, the contents of a memref are left out.
pub(crate) fn summary(value: &Value, ty: &Type, machine: Option<&mut Machine<'_>>) -> String {
    flatten(&spell(value, ty, machine, SUMMARY_LIMIT))
}

/// The words of [`summary`] in nested lists, with at most `budget` entries.
pub(crate) fn spell(
    value: &Value,
    ty: &Type,
    machine: Option<&mut Machine<'_>>,
    budget: usize,
) -> Json {
    Speller::new(machine, Floats::Decimal, budget).value(value, ty, 0)
}

/// As [`to_json`] with at most `budget` entries, for a value that is no memref.
pub(crate) fn spell_exactly(value: &Value, ty: &Type, budget: usize) -> Json {
    Speller::new(None, Floats::Exact, budget).value(value, ty, 0)
}

/// Nested lists of words as one line: `[[1, 2], [3, poison]]`.
pub(crate) fn flatten(json: &Json) -> String {
    match json {
        Json::Array(items) => format!(
            "[{}]",
            items.iter().map(flatten).collect::<Vec<_>>().join(", ")
        ),
        _ => json.as_str().unwrap_or_default().to_owned(),
    }
}

fn bit_pattern(format: Format, number: &Number) -> String {
    format!(
        "0x{:0digits$X}",
        number.to_masked().0,
        digits = format.width().div_ceil(4) as usize
    )
}

/// A NaN, and a float that is wider than `f64`, keep their bit pattern.
fn decimal(format: Format, number: &Number) -> String {
    match float::to_f64(format, number).filter(|value| !value.is_nan()) {
        Some(value) if format.width() <= 32 => format!("{:?}", value as f32),
        Some(value) if format.width() == 64 => format!("{value:?}"),
        _ => bit_pattern(format, number),
    }
}

fn undefined(poison: Option<Poison>) -> Json {
    if poison.is_some() { "poison" } else { "undef" }.into()
}

struct Speller<'a, 'p> {
    /// Reads the elements of memrefs.
    machine: Option<&'a mut Machine<'p>>,
    floats: Floats,
    /// How many more entries of lists may be spelled out.
    budget: usize,
}

impl<'a, 'p> Speller<'a, 'p> {
    fn new(machine: Option<&'a mut Machine<'p>>, floats: Floats, budget: usize) -> Self {
        Self {
            machine,
            floats,
            budget,
        }
    }

    /// `depth` counts the lists around the value.
    fn value(&mut self, value: &Value, ty: &Type, depth: usize) -> Json {
        let element = ty.element().unwrap_or(ty);
        match value {
            _ if depth > NESTING_LIMIT => ELIDED.into(),
            Value::Number(number) => self.number(number, ty),
            Value::Pointer(pointer) if !pointer.is_defined() => undefined(pointer.as_poison()),
            Value::Pointer(pointer) => format!("0x{:X}", pointer.address()).into(),
            Value::Fields(fields) => self.list(fields.len(), |speller, index| {
                speller.value(
                    &fields[index],
                    field_type(ty, index).unwrap_or(ty),
                    depth + 1,
                )
            }),
            Value::Tensor(tensor) if tensor.shape().len() <= NESTING_LIMIT => {
                let depth = depth + tensor.shape().len().max(1);
                self.rows(tensor.shape(), 0, &mut |speller, lane| {
                    speller.value(&tensor.get(lane), element, depth)
                })
            }
            Value::MemRef(memref) if !memref.base.is_defined() => {
                undefined(memref.base.as_poison())
            }
            Value::MemRef(memref) if memref.sizes.len() <= NESTING_LIMIT => {
                let shape: Vec<usize> = memref.sizes.iter().map(|&size| size as usize).collect();
                let depth = depth + shape.len().max(1);
                self.rows(&shape, 0, &mut |speller, position| {
                    let Some(loaded) = speller.load(value, ty, position) else {
                        return "inaccessible".into();
                    };
                    speller.value(&loaded, element, depth)
                })
            }
            _ => "opaque".into(),
        }
    }

    fn number(&self, number: &Number, ty: &Type) -> Json {
        match (number.to_bigint(), ty.float_format()) {
            (None, _) => undefined(number.as_poison()),
            (_, Some(format)) => match self.floats {
                Floats::Exact => bit_pattern(format, number).into(),
                Floats::Decimal => decimal(format, number).into(),
            },
            (Some(value), _) if number.width() == 1 => (-value).to_string().into(),
            (Some(value), _) => value.to_string().into(),
        }
    }

    fn list(&mut self, len: usize, mut item: impl FnMut(&mut Self, usize) -> Json) -> Json {
        let mut items = Vec::new();
        while items.len() < len && self.budget > 0 {
            self.budget -= 1;
            items.push(item(self, items.len()));
        }
        if items.len() < len {
            items.push(ELIDED.into());
        }
        items.into()
    }

    /// Nested lists of `lane`, which takes a row-major position. `row` is that position among the
    /// outer dimensions.
    fn rows(
        &mut self,
        shape: &[usize],
        row: usize,
        lane: &mut dyn FnMut(&mut Self, usize) -> Json,
    ) -> Json {
        match shape.split_first() {
            Some((&extent, inner)) => self.list(extent, |speller, index| {
                speller.rows(inner, row * extent + index, lane)
            }),
            None => lane(self, row),
        }
    }

    fn load(&mut self, memref: &Value, ty: &Type, position: usize) -> Option<Value> {
        self.machine
            .as_mut()?
            .memref_element(memref, ty, position)
            .ok()
    }
}

/// The type of one field of a struct, a tuple or a complex number.
pub(crate) fn field_type(ty: &Type, index: usize) -> Option<&Type> {
    match ty.kind() {
        TypeKind::Complex(part) => Some(part),
        TypeKind::Tuple(parts) => parts.get(index),
        _ => ty.fields()?.get(index),
    }
}
