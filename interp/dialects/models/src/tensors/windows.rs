//! Windows that slide over a tensor, as in pooling and convolution.

use std::borrow::Cow;

use mliri_kit::shape::{Indices, row_major_strides, sizes_of};
use mliri_machine::stop::Result;
use mliri_machine::value::{Tensor, Value};

use super::moving::{self, Padding, strides_of};
use super::nest::Nest;

/// How a window moves along one dimension. The stride and the dilation are positive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    /// How many elements it takes.
    pub size: i64,
    /// How far it moves from one result to the next.
    pub stride: i64,
    /// How far apart its elements lie.
    pub dilation: i64,
    /// What is done to the tensor first.
    pub padding: Padding,
}

impl Window {
    /// It takes each element alone.
    pub const POINT: Self = Self {
        size: 1,
        stride: 1,
        dilation: 1,
        padding: Padding {
            low: 0,
            high: 0,
            interior: 0,
        },
    };

    /// In how many places it fits a dimension of this size, once that is padded.
    pub fn count(self, size: i64) -> i64 {
        let padded = self.padding.padded(size);
        let span = (self.size - 1).saturating_mul(self.dilation);
        let span = span.saturating_add(1).max(0);
        if padded <= 0 || span > padded {
            return 0;
        }
        ((padded - span) / self.stride).saturating_add(1)
    }
}

/// The tensor that the windows slide over. There is one for each dimension.
pub fn padded<'t>(
    source: &'t Tensor,
    filler: &Value,
    windows: &[Window],
) -> Result<Cow<'t, Tensor>> {
    let paddings: Vec<_> = windows.iter().map(|window| window.padding).collect();
    if paddings
        .iter()
        .all(|&padding| padding == Padding::default())
    {
        return Ok(Cow::Borrowed(source));
    }
    moving::pad(source, filler, &paddings).map(Cow::Owned)
}

/// The sizes of a result with one element for each place of the windows.
pub fn counts(source: &Tensor, windows: &[Window]) -> Indices {
    let dimensions = windows.iter().zip(sizes_of(source.shape()));
    dimensions
        .map(|(window, size)| window.count(size))
        .collect()
}

/// Reduces each window of a [`padded`] tensor, in row-major order, to one element of a result that
/// has the sizes [`counts`].
pub fn nest(padded: &Tensor, windows: &[Window], counts: &[i64]) -> Nest<2> {
    let strides = strides_of(padded);
    let mut nest = Nest::default();
    for (axis, result_stride) in row_major_strides(counts).into_iter().enumerate() {
        let step = strides[axis].wrapping_mul(windows[axis].stride);
        nest.push(counts[axis], [step, result_stride]);
    }
    for (window, stride) in windows.iter().zip(strides) {
        nest.push(window.size, [stride.wrapping_mul(window.dilation), 0]);
    }
    nest
}
