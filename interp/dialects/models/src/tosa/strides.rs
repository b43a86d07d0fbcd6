//! The rule that a stride divides the distance that it is to cover.

use mliri_machine::plan::OpView;
use mliri_machine::stop::Result;

use super::plan::error_if;
use crate::tensors::windows::Window;

/// What becomes of an op whose stride leaves a remainder.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Remainder {
    IsError,
    /// Since MLIR 21 the verifier refuses such an op if its sizes are static. So the op comes from
    /// an older MLIR, whose front ends wrote it and meant the result's size to be rounded down.
    IsDropped,
}

impl Remainder {
    /// For an op whose first operand is `[N, spatial…, C]`.
    pub fn of(op: OpView<'_>) -> Result<Self> {
        let [input] = op.all_operands().first()?;
        Ok(match op.type_of(input).ranked_shape() {
            Some([_, spatial @ .., _]) if !spatial.contains(&None) => Self::IsDropped,
            _ => Self::IsError,
        })
    }

    pub fn check(self, distance: i64, stride: i64) -> Result<()> {
        error_if!(
            self == Self::IsError && distance % stride != 0,
            "the stride {stride} does not divide the distance of {distance} that it is to cover"
        );
        Ok(())
    }

    /// For a window that slides along a side of this size.
    pub fn check_window(self, window: Window, size: i64) -> Result<()> {
        self.check(window.travel(size).unwrap_or(0), window.stride)
    }
}
