//! The one loop over tensors whose lanes are all defined numbers of at most 64 bits.

use mliri_machine::instruction::{ColumnLoop, Columns, padded};
use mliri_machine::meter;
use mliri_machine::stop::{Attempt, require};
use mliri_machine::value::{Lane, Tensor, Value, with_lane_type};
use mliri_semantics::Chooser;

/// How many lanes are computed at a time.
const LONG_COLUMN: usize = 128;
/// Clearing long columns would take longer than computing a tensor of up to this many lanes.
const SHORT_COLUMN: usize = 64;

/// Fills in the results from a column of each operand, or declines.
type ColumnFunction<'f> = dyn FnMut(Columns<'_>, &mut [u64]) -> Attempt + 'f;

/// One to three packed tensors of one shape.
pub(crate) struct Packed<'v> {
    /// Those after the first `count` repeat the first.
    tensors: [&'v Tensor; 3],
    count: usize,
}

impl Packed<'_> {
    /// Does lanewise `work` on the operands, with any splat among them spread out. It declines operands of
    /// any other kind.
    #[inline]
    pub fn with(
        operands: &[&Value],
        work: impl FnOnce(Packed<'_>) -> Option<Tensor>,
    ) -> Option<Tensor> {
        let count = operands.len();
        require((1..=3).contains(&count))?;
        let Value::Tensor(first) = operands[0] else {
            return None;
        };
        // Splats give a splat, so one lane stands for all.
        let is_splat = |operand: &&Value| operand.tensor().is_ok_and(|it| it.as_splat().is_some());
        let are_splats = operands.iter().all(is_splat);
        let shape = if are_splats { &[1] } else { first.shape() };
        let mut spread = [const { None }; 3];
        let mut tensors = [&**first; 3];
        for ((tensor, spread), operand) in tensors.iter_mut().zip(&mut spread).zip(operands) {
            let Value::Tensor(operand) = operand else {
                return None;
            };
            require(operand.shape() == first.shape())?;
            *tensor = match operand.as_splat() {
                Some(lane) => {
                    let lanes = spread.insert(Box::new(Tensor::splat(shape, lane.clone())));
                    lanes.spread().ok()?;
                    lanes
                }
                None => operand,
            };
            require(tensor.packed_width()? > 0)?;
        }
        let result = work(Packed {
            tensors: padded(&tensors[..count]),
            count,
        })?;
        if are_splats {
            meter::spend(first.len()).ok()?;
            return Some(Tensor::splat(first.shape(), result.get(0)));
        }
        Some(result)
    }

    /// A tensor of the operands' shape, for the result.
    fn zeros(&self, width: u32) -> Option<Tensor> {
        require((1..=64).contains(&width))?;
        Tensor::zeros(self.tensors[0].shape(), width).ok()
    }

    /// For operands whose lanes, like those of the result, have 32 bits.
    pub fn map_narrow(
        &self,
        narrow_loop: &ColumnLoop<u32>,
        plain: Option<&mut Chooser>,
    ) -> Option<Tensor> {
        let [a, b, c] = self.tensors.map(Tensor::packed);
        let mut result = self.zeros(32)?;
        narrow_loop
            .run([a?, b?, c?], result.packed_mut()?, plain)
            .ok()?;
        Some(result)
    }

    /// Widens a few lanes at a time to 64 bits, so that one function serves lanes of every width.
    pub fn map_columns(
        &self,
        result_width: u32,
        function: &mut ColumnFunction<'_>,
    ) -> Option<Tensor> {
        if self.tensors[0].len() <= SHORT_COLUMN {
            self.map_columns_of::<SHORT_COLUMN>(result_width, function)
        } else {
            self.map_columns_of::<LONG_COLUMN>(result_width, function)
        }
    }

    fn map_columns_of<const COLUMN: usize>(
        &self,
        result_width: u32,
        function: &mut ColumnFunction<'_>,
    ) -> Option<Tensor> {
        let mut result = self.zeros(result_width)?;
        let mut columns = [[0; COLUMN]; 3];
        let mut results = [0; COLUMN];
        for first in (0..result.len()).step_by(COLUMN) {
            let count = COLUMN.min(result.len() - first);
            for (column, operand) in columns.iter_mut().zip(&self.tensors[..self.count]) {
                with_lane_type!(operand.packed_width()?, L => {
                    copy_lanes(&operand.packed::<L>()?[first..], &mut column[..count]);
                });
            }
            let results = &mut results[..count];
            function(columns.each_ref().map(|column| &column[..]), results).ok()?;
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
