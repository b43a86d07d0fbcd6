//! The one loop over tensors whose lanes are all defined numbers of at most 64 bits.

use std::borrow::Cow;

use mliri_machine::instruction::Columns;
use mliri_machine::meter;
use mliri_machine::stop::require;
use mliri_machine::value::{Lane, Tensor, Value, with_lane_type};
use smallvec::SmallVec;

/// How many lanes are computed at a time.
const COLUMN: usize = 128;

/// Fills in the results from a column of each operand, or declines.
type ColumnFunction<'f> = dyn FnMut(Columns<'_>, &mut [u64]) -> Option<()> + 'f;

/// One to three packed tensors of one shape.
pub(crate) struct Packed<'v>(SmallVec<[Cow<'v, Tensor>; 3]>);

impl<'v> Packed<'v> {
    pub fn new(operands: &[&'v Value]) -> Option<Self> {
        require((1..=3).contains(&operands.len()))?;
        let mut packed = Self(SmallVec::new());
        for operand in operands {
            let Value::Tensor(tensor) = operand else {
                return None;
            };
            let tensor = tensor.spread_out().ok()?;
            require(tensor.packed_width()? > 0)?;
            require(packed.0.iter().all(|other| other.shape() == tensor.shape()))?;
            packed.0.push(tensor);
        }
        Some(packed)
    }

    /// A tensor of the operands' shape, for the result.
    pub fn zeros(&self, width: u32) -> Option<Tensor> {
        require((1..=64).contains(&width))?;
        Tensor::zeros(self.0[0].shape(), width).ok()
    }

    /// The lanes, if there are two operands and each lane is held in 32 bits.
    pub fn as_narrow_pair(&self) -> Option<[&[u32]; 2]> {
        let [lhs, rhs] = &self.0[..] else {
            return None;
        };
        Some([lhs.packed()?, rhs.packed()?])
    }

    /// Widens a few lanes at a time to 64 bits, so that one function serves lanes of every width.
    pub fn map_columns(
        &self,
        result_width: u32,
        function: &mut ColumnFunction<'_>,
    ) -> Option<Tensor> {
        let mut result = self.zeros(result_width)?;
        let mut columns = [[0; COLUMN]; 3];
        let mut results = [0; COLUMN];
        for first in (0..result.len()).step_by(COLUMN) {
            let count = COLUMN.min(result.len() - first);
            for (column, operand) in columns.iter_mut().zip(&self.0) {
                with_lane_type!(operand.packed_width()?, L => {
                    copy_lanes(&operand.packed::<L>()?[first..], &mut column[..count]);
                });
            }
            let results = &mut results[..count];
            function(columns.each_ref().map(|column| &column[..]), results)?;
            with_lane_type!(result_width, L => {
                copy_lanes(results, &mut result.packed_mut::<L>()?[first..]);
            });
            meter::check_at(first + count - 1).ok()?;
        }
        Some(result)
    }
}

/// Copies as many lanes as the shorter side has.
fn copy_lanes<Source: Lane, Target: Lane>(source: &[Source], target: &mut [Target]) {
    for (target, &source) in target.iter_mut().zip(source) {
        *target = Target::truncate(source.into());
    }
}
