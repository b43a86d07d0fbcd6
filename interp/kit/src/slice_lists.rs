//! The offsets, sizes and strides of an op that takes a slice.

use mliri_ir::{Op, Type};
use mliri_machine::OpContext;
use mliri_machine::plan::OpView;
use mliri_machine::stop::Result;

use crate::mixed_list::MixedList;
use crate::slice::Slice;

/// How an op such as `memref.subview` gives a slice: in attributes, with operands for the gaps.
pub struct SliceLists {
    pub offsets: MixedList,
    pub sizes: MixedList,
    pub strides: MixedList,
}

impl SliceLists {
    pub fn prepare(op: OpView<'_>) -> Result<Self> {
        let list = |attribute, operands, what| {
            MixedList::prepare(op, attribute, op.variadic(operands)?, what)
        };
        Ok(Self {
            offsets: list("static_offsets", "offsets", "the offset")?,
            sizes: list("static_sizes", "sizes", "the size")?,
            strides: list("static_strides", "strides", "the stride")?,
        })
    }

    /// Undefined behaviour if an operand is poison or undef.
    pub fn read(&self, cx: &OpContext<'_>) -> Result<Slice> {
        self.read_for(cx, cx.op())
    }

    /// As [`Self::read`], for the lists of `op`, which the running op holds in a region.
    pub fn read_for(&self, cx: &OpContext<'_>, op: Op<'_>) -> Result<Slice> {
        Ok(Slice {
            offsets: self.offsets.read_for(cx, op)?,
            sizes: self.sizes.read_for(cx, op)?,
            strides: self.strides.read_for(cx, op)?,
        })
    }

    /// The dimensions of the slice that its rank-reduced type keeps. Where several of size 1 could
    /// go, `may_keep(dimension, position in the type)` decides, and after it the first ones stay.
    pub fn kept_axes(&self, reduced: &Type, may_keep: impl Fn(usize, usize) -> bool) -> Vec<usize> {
        let rank = self.sizes.entries().len();
        let is_unit = |axis: &usize| self.sizes.static_entry(*axis) == Some(1);
        let declared = reduced.ranked_shape().unwrap_or_default();
        let mut kept = Vec::with_capacity(declared.len());
        for axis in 0..rank {
            let unmatched = &declared[kept.len()..];
            if unmatched.is_empty() {
                break;
            }
            let units_ahead = (axis..rank).take_while(is_unit).count();
            let units_wanted = unmatched
                .iter()
                .take_while(|&&size| size == Some(1))
                .count();
            let cannot_go = units_ahead == 0 || rank - axis == unmatched.len();
            let is_wanted =
                units_wanted > 0 && (units_ahead <= units_wanted || may_keep(axis, kept.len()));
            if cannot_go || is_wanted {
                kept.push(axis);
            }
        }
        kept
    }
}
