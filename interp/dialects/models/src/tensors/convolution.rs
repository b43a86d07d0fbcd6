//! Convolutions of any rank and layout, with groups.

use std::borrow::Cow;

pub use mliri_ir::windows::Layout;
use mliri_kit::shape::{Indices, row_major_strides, shape_of, sizes_of};
use mliri_machine::OpContext;
use mliri_machine::stop::Result;
use mliri_machine::value::{Tensor, Value};
use smallvec::smallvec;

use super::Element;
use super::moving::strides_of;
use super::nest::Nest;
use super::products::sum_products;
use super::windows::{self, Window};

#[derive(Clone, Debug)]
pub struct Convolution {
    pub input: Layout,
    pub kernel: Layout,
    pub output: Layout,
    /// One for each spatial dimension. Their sizes are ignored, since the kernel has them.
    pub windows: Vec<Window>,
    /// The features of the input and of the output are split in this many equal parts, and each
    /// part of the output sees only its own part of the input.
    pub feature_groups: i64,
    /// The same for the batch of the input and the features of the output. One of the two counts is
    /// 1.
    pub batch_groups: i64,
}

impl Convolution {
    /// The input is padded with zeros. Each sum starts from zero, and runs over the window and
    /// then over the features.
    pub fn run(
        &self,
        cx: &mut OpContext<'_>,
        element: Element,
        input: &Tensor,
        kernel: &Tensor,
    ) -> Result<Tensor> {
        let (padded, nest, sizes) = self.products(input, &element.zero(), kernel)?;
        let zeros = Tensor::splat(&shape_of(&sizes)?, element.zero());
        sum_products(cx, element, nest, [&padded, kernel], zeros)
    }

    /// The input padded with `filler`, the nest of its products with the kernel, and the sizes of
    /// the result.
    pub fn products<'t>(
        &self,
        input: &'t Tensor,
        filler: &Value,
        kernel: &Tensor,
    ) -> Result<(Cow<'t, Tensor>, Nest<3>, Indices)> {
        let input_sizes = sizes_of(input.shape());
        let kernel_sizes = sizes_of(kernel.shape());
        let mut windows = vec![Window::POINT; input_sizes.len()];
        let mut sizes: Indices = smallvec![0; input_sizes.len()];
        sizes[self.output.batch] = input_sizes[self.input.batch] / self.batch_groups;
        sizes[self.output.feature] = kernel_sizes[self.kernel.batch];
        for (spatial, window) in self.windows.iter().enumerate() {
            let axis = self.input.spatial[spatial];
            let size = kernel_sizes[self.kernel.spatial[spatial]];
            windows[axis] = Window { size, ..*window };
            sizes[self.output.spatial[spatial]] = windows[axis].count(input_sizes[axis]);
        }
        if shape_of(&sizes)?.contains(&0) {
            let mut no_points = Nest::default();
            no_points.push(0, [0; 3]);
            return Ok((Cow::Borrowed(input), no_points, sizes));
        }
        let padded = windows::padded(input, filler, &windows)?;
        let nest = self.nest(&padded, kernel, &sizes);
        Ok((padded, nest, sizes))
    }

    fn nest(&self, padded: &Tensor, kernel: &Tensor, sizes: &[i64]) -> Nest<3> {
        let kernel_sizes = sizes_of(kernel.shape());
        let in_input = strides_of(padded);
        let in_kernel = strides_of(kernel);
        let in_output = row_major_strides(sizes);
        let groups = self.feature_groups * self.batch_groups;
        let batch = sizes[self.output.batch];
        let inputs_per_group = kernel_sizes[self.kernel.feature];
        let outputs_per_group = sizes[self.output.feature] / groups;
        let next_output = [in_kernel[self.kernel.batch], in_output[self.output.feature]];
        let next_group = if self.batch_groups > 1 {
            batch * in_input[self.input.batch]
        } else {
            inputs_per_group * in_input[self.input.feature]
        };

        let mut nest = Nest::default();
        let next_in_batch = [in_input[self.input.batch], 0, in_output[self.output.batch]];
        nest.push(batch, next_in_batch);
        let spatial = self.windows.iter().zip(&self.input.spatial);
        for ((window, &from), &to) in spatial.clone().zip(&self.output.spatial) {
            let step = in_input[from].wrapping_mul(window.stride);
            nest.push(sizes[to], [step, 0, in_output[to]]);
        }
        let [group_in_kernel, group_in_output] = next_output.map(|step| step * outputs_per_group);
        nest.push(groups, [next_group, group_in_kernel, group_in_output]);
        nest.push(outputs_per_group, [0, next_output[0], next_output[1]]);
        for ((window, &from), &tap) in spatial.zip(&self.kernel.spatial) {
            let step = in_input[from].wrapping_mul(window.dilation);
            nest.push(kernel_sizes[tap], [step, in_kernel[tap], 0]);
        }
        let next_input = [
            in_input[self.input.feature],
            in_kernel[self.kernel.feature],
            0,
        ];
        nest.push(inputs_per_group, next_input);
        nest
    }
}
