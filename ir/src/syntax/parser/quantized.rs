//! `!quant.uniform<i8<-127:127>:f32:1, {0.5:3, 0.25}>`: the storage type and its range, the
//! expressed type, which elements share a scaling, and each scale with its zero point.

use mliri_semantics::float::{self, Format};

use super::{Parsed, Parser};
use crate::uniqued::{Granularity, QuantizedType, Scaling, Type, TypeKind};

const MAX_STORAGE_WIDTH: u32 = 32;

/// The width and whether it is signed, for `i8`, `si8`, `u8` or `ui8`.
fn storage_spelling(word: &str) -> Option<(u32, bool)> {
    let prefixes = [("si", true), ("ui", false), ("i", true), ("u", false)];
    prefixes
        .into_iter()
        .find_map(|(prefix, is_signed)| Some((word.strip_prefix(prefix)?.parse().ok()?, is_signed)))
}

impl Parser<'_> {
    /// What follows `!quant.uniform`. It reads nothing if the storage type is no integer.
    pub(super) fn uniform_quantized_type(&mut self) -> Parsed<Option<Type>> {
        let open = self.mark();
        self.expect("<")?;
        let start = self.at;
        let Some((width, is_signed)) = storage_spelling(self.peek_word()) else {
            self.rewind(open);
            return Ok(None);
        };
        self.word("a storage type")?;
        if !(1..=MAX_STORAGE_WIDTH).contains(&width) {
            let message = format!("a storage type has 1 to {MAX_STORAGE_WIDTH} bits");
            return Err(self.error_at(start, message));
        }
        let mut range = QuantizedType::full_range(width, is_signed);
        if self.eat("<") {
            let min = self.integer()?;
            self.expect(":")?;
            let max = self.integer()?;
            self.expect(">")?;
            if !(range.contains(&min) && range.contains(&max) && min < max) {
                return Err(self.error_at(start, "this is no range of the storage type"));
            }
            range = min..=max;
        }
        self.expect(":")?;
        let expressed = Format::from_name(self.peek_word());
        let expressed = expressed.ok_or_else(|| self.expected("a float type"))?;
        self.word("a float type")?;
        let (granularity, scalings) = self.grouped_scalings()?;
        self.expect(">")?;
        let quantized = QuantizedType {
            width,
            is_signed,
            range,
            expressed,
            granularity,
            scalings,
        };
        let kind = TypeKind::Quantized(Box::new(quantized));
        Ok(Some(self.builder.make.ty(kind)))
    }

    /// `, scaling`, or `:axis, {scalings}`, or `:{axis:size, …}, {{scalings}, …}`.
    fn grouped_scalings(&mut self) -> Parsed<(Granularity, Vec<Scaling>)> {
        if !self.eat(":") {
            self.expect(",")?;
            return Ok((Granularity::Tensor, vec![self.scaling()?]));
        }
        if !self.sees("{") {
            let axis = self.integer()?;
            self.expect(",")?;
            return Ok((Granularity::Axis(axis), self.list("{", "}", Self::scaling)?));
        }
        let sizes = self.list("{", "}", Self::block_size)?;
        self.expect(",")?;
        let mut scalings = Vec::new();
        let counts = self.nested_scalings(&mut scalings)?;
        Ok((Granularity::Blocks { sizes, counts }, scalings))
    }

    /// `axis:size`.
    fn block_size(&mut self) -> Parsed<(usize, usize)> {
        let axis = self.integer()?;
        self.expect(":")?;
        let start = self.at;
        match self.integer()? {
            0 => Err(self.error_at(start, "the size of a block must be positive")),
            size => Ok((axis, size)),
        }
    }

    /// Adds the scalings of nested braces, and gives their shape.
    fn nested_scalings(&mut self, scalings: &mut Vec<Scaling>) -> Parsed<Vec<usize>> {
        if !self.sees("{") {
            scalings.push(self.scaling()?);
            return Ok(Vec::new());
        }
        let start = self.at;
        let rows =
            self.nested(|parser| parser.list("{", "}", |parser| parser.nested_scalings(scalings)))?;
        match rows.first() {
            Some(first) if rows.iter().all(|row| row == first) => {
                Ok([&[rows.len()], &first[..]].concat())
            }
            _ => Err(self.error_at(start, "these scales do not make a tensor")),
        }
    }

    /// `scale` or `scale:zero_point`.
    fn scaling(&mut self) -> Parsed<Scaling> {
        let start = self.at;
        let double = self.builder.make.ty(TypeKind::Float(Format::F64));
        let scale = float::to_f64(Format::F64, &self.number(&double)?);
        let Some(scale) = scale.filter(|scale| scale.is_finite() && *scale > 0.0) else {
            return Err(self.error_at(start, "a scale must be positive and finite"));
        };
        let zero_point = if self.eat(":") { self.integer()? } else { 0 };
        Ok(Scaling::new(scale, zero_point))
    }
}
