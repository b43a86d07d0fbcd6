//! The values that `--arg` spells out: `42`, `-1.5`, `0x7FC00000`, `true`, `poison`,
//! `dense<[1, 2]>`.

use dashu_int::ops::BitTest;
use dashu_int::{IBig, Sign};
use mliri_interp::invocation::types::{admits_shape, field_types};
use mliri_interp::{Fill, NO_OP, Pointer, Shape, Tensor, Value, static_shape};
use mliri_ir::{DataLayout, Type, TypeKind};
use mliri_semantics::{Cause, Number, Poison, float};

use super::syntax::Term;

impl Term<'_> {
    /// The value of a literal. For a memref, it is the tensor of its elements.
    pub(super) fn value(&self, ty: &Type, layout: &DataLayout) -> Result<Value, String> {
        let filled = |fill| Value::filled(ty, fill, layout).map_err(|stop| stop.to_string());
        let fields = |types: Vec<&Type>| match self {
            Self::List(items) if items.len() == types.len() => {
                let fields = items
                    .iter()
                    .zip(types)
                    .map(|(item, ty)| item.value(ty, layout));
                fields.collect::<Result<_, _>>().map(Value::from_fields)
            }
            _ => Err(format!("{ty} takes a list of {} elements", types.len())),
        };
        match (self, ty.kind()) {
            (Self::Word("poison"), _) => filled(Fill::Poison(Poison {
                cause: Cause::Argument,
                op: NO_OP,
            })),
            (Self::Word("undef"), _) => filled(Fill::Undef),
            (Self::Word("null" | "0"), _) if ty.is_address() => Ok(Pointer::NULL.into()),
            _ if ty.is_address() => Err("a pointer takes `@file.npy` or `null`".into()),
            (Self::Word(word), &TypeKind::Float(format)) => Ok(float_number(word, format)?.into()),
            (Self::Word(word), TypeKind::Integer { width, .. }) => {
                Ok(integer(word, *width)?.into())
            }
            (Self::Word(word), TypeKind::Quantized(quantized)) => {
                Ok(integer(word, quantized.width)?.into())
            }
            (Self::Word(word), TypeKind::Index) => Ok(integer(word, 64)?.into()),
            _ => match (field_types(ty), ty.element()) {
                (Some(types), _) => fields(types),
                (_, Some(element)) => Ok(self.tensor(ty, element, layout)?.into()),
                _ => Err(format!("this is not a value of type {ty}")),
            },
        }
    }

    /// One element stands for all, where the type has a static shape.
    fn tensor(&self, ty: &Type, element: &Type, layout: &DataLayout) -> Result<Tensor, String> {
        let fixed = static_shape(ty, layout);
        let shape = self.shape(element);
        if let Some(shape) = fixed.as_ref().filter(|_| shape.is_empty()) {
            return Ok(Tensor::splat(shape, self.value(element, layout)?));
        }
        if !admits_shape(ty, &shape, layout) {
            return Err(format!("its shape is {shape:?}"));
        }
        // Each pass replaces every list by its items, until only the elements are left.
        let mut level = vec![self];
        for &extent in &shape {
            let mut below = Vec::new();
            for row in level {
                let items = row.items().filter(|items| items.len() == extent);
                below.extend(items.ok_or("its rows differ in shape")?);
            }
            level = below;
        }
        let lanes: Vec<Value> = level
            .iter()
            .map(|lane| lane.value(element, layout))
            .collect::<Result<_, _>>()?;
        Tensor::from_fn(&shape, |index| Ok(lanes[index].clone())).map_err(|stop| stop.to_string())
    }

    /// The extents of the outer lists, down to those that make up one `element`.
    fn shape(&self, element: &Type) -> Shape {
        let first_items = std::iter::successors(Some(self), |literal| literal.items()?.first());
        let mut shape: Shape = first_items
            .filter_map(Self::items)
            .map(<[_]>::len)
            .collect();
        shape.truncate(shape.len().saturating_sub(list_depth(element)));
        shape
    }

    fn items(&self) -> Option<&[Self]> {
        if let Self::List(items) = self {
            Some(items)
        } else {
            None
        }
    }
}

/// How many brackets open a literal of type `ty`.
fn list_depth(ty: &Type) -> usize {
    match ty.kind() {
        TypeKind::Complex(_) => 1,
        TypeKind::Vector { shape, .. } => shape.len(),
        TypeKind::Array { element, .. } => 1 + list_depth(element),
        _ => ty
            .fields()
            .map_or(0, |fields| 1 + fields.first().map_or(0, list_depth)),
    }
}

fn hex_digits(word: &str) -> Option<&str> {
    word.strip_prefix("0x").or_else(|| word.strip_prefix("0X"))
}

/// Signed or unsigned, decimal or hexadecimal.
fn integer(word: &str, width: u32) -> Result<Number, String> {
    let (sign, magnitude) = word
        .strip_prefix('-')
        .map_or((1, word), |magnitude| (-1, magnitude));
    let value = match (word, hex_digits(magnitude)) {
        ("true" | "false", _) if width == 1 => return Ok(Number::from_bool(word == "true")),
        (_, Some(digits)) => IBig::from_str_radix(digits, 16).ok(),
        _ => IBig::from_str_radix(magnitude, 10).ok(),
    };
    let value = value
        .filter(|value| value.sign() != Sign::Negative)
        .ok_or_else(|| format!("`{word}` is not an integer"))?;
    let value: IBig = value * sign;
    let needed = if value.sign() == Sign::Negative {
        (!&value).bit_len() + 1
    } else {
        value.bit_len()
    };
    if needed > width as usize {
        return Err(format!("`{word}` does not fit in {width} bits"));
    }
    Ok(Number::from_bigint(width, &value))
}

/// Hexadecimal is the bit pattern. A decimal is rounded to `f64` first, as MLIR rounds a constant.
fn float_number(word: &str, format: float::Format) -> Result<Number, String> {
    if hex_digits(word).is_some() {
        return integer(word, format.width());
    }
    word.parse()
        .map(|value| float::from_f64(format, value))
        .map_err(|_| format!("`{word}` is not a number"))
}
