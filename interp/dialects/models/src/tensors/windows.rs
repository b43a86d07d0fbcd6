//! Windows that slide over a tensor, as in pooling and convolution.

use std::borrow::Cow;

pub use mliri_ir::windows::Window;
use mliri_kit::shape::{Indices, row_major_strides, sizes_of};
use mliri_machine::stop::Result;
use mliri_machine::value::{Tensor, Value};

use super::moving::{self, Padding, strides_of};
use super::nest::Nest;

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
