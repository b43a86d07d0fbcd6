//! The type `!quant.uniform`.

use super::Text;
use crate::uniqued::{Granularity, QuantizedType, Scaling};

impl Text {
    pub(super) fn quantized(&mut self, ty: &QuantizedType) {
        let sign = if ty.is_signed { 'i' } else { 'u' };
        self.put(format_args!("!quant.uniform<{sign}{}", ty.width));
        if ty.range != QuantizedType::full_range(ty.width, ty.is_signed) {
            self.put(format_args!("<{}:{}>", ty.range.start(), ty.range.end()));
        }
        self.put(format_args!(":{}", ty.expressed.name()));
        let counts = match &ty.granularity {
            Granularity::Tensor => Vec::new(),
            Granularity::Axis(axis) => {
                self.put(format_args!(":{axis}"));
                vec![ty.scalings.len()]
            }
            Granularity::Blocks { sizes, counts } => {
                self.list(":{", sizes, "}", |text, (axis, size)| {
                    text.put(format_args!("{axis}:{size}"));
                });
                counts.clone()
            }
        };
        self.put(", ");
        self.scalings(&counts, &ty.scalings);
        self.put('>');
    }

    /// In one pair of braces for each of `counts`.
    fn scalings(&mut self, counts: &[usize], scalings: &[Scaling]) {
        let Some((&count, inner)) = counts.split_first() else {
            return self.scaling(scalings[0]);
        };
        let rows = scalings.chunks((scalings.len() / count.max(1)).max(1));
        self.list("{", rows, "}", |text, row| text.scalings(inner, row));
    }

    fn scaling(&mut self, scaling: Scaling) {
        // MLIR reads a number as a float only if it has a point.
        let scale = format!("{:e}", scaling.scale());
        if scale.contains('.') {
            self.put(scale);
        } else {
            self.put(scale.replace('e', ".0e"));
        }
        if scaling.zero_point != 0 {
            self.put(format_args!(":{}", scaling.zero_point));
        }
    }
}
