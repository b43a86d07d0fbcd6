//! What the attributes of `convolution` and `dynamic_conv` say.

use super::Checked;
use super::attributes::{axes, list, matrix, windows};
use super::shapes::{Extents, agree};
use crate::dialects::checks::integer;
use crate::dialects::windows::{Layout, Window};
use crate::module::Op;
use crate::schema::ensure;
use crate::uniqued::{Attr, AttrKind, Dim};

#[derive(Clone, Debug)]
pub struct Convolution {
    pub input: Layout,
    pub kernel: Layout,
    pub output: Layout,
    /// One for each spatial dimension. Their sizes are 1, since the kernel has the real ones.
    pub windows: Vec<Window>,
    /// The dimensions of the kernel that meet the window back to front.
    pub reversed: Vec<usize>,
    pub feature_groups: i64,
    pub batch_groups: i64,
}

impl Convolution {
    /// Of a `dynamic_conv` it gives no padding.
    pub fn read(op: Op<'_>) -> Checked<Self> {
        let rank = op.operand(0).ty().ranked_shape().map_or(0, <[_]>::len);
        ensure!(rank >= 2, "needs operands of rank 2 or more");
        let numbers = op.attr("dimension_numbers").and_then(dimension_numbers);
        let numbers = numbers.ok_or("has dimension numbers that cannot be read")?;
        let [input, kernel, output] = numbers.map(|numbers| layout(&numbers, rank));
        let kernel = kernel?;
        let names = ["window_strides", "lhs_dilation", "rhs_dilation"];
        let [strides, base_dilations, dilations] = names.map(|name| list(op, name));
        let lists = [&[], strides, base_dilations, dilations];
        let reversal = list(op, "window_reversal");
        ensure!(
            [0, rank - 2].contains(&reversal.len()),
            "needs {} flags in 'window_reversal'",
            rank - 2
        );
        let flags = kernel.spatial.iter().zip(reversal);
        let reversed = flags.filter_map(|(&axis, &flag)| (flag != 0).then_some(axis));
        let feature_groups = integer(op, "feature_group_count");
        let batch_groups = integer(op, "batch_group_count");
        ensure!(
            feature_groups.min(batch_groups) == 1,
            "needs positive group counts, one of which is 1"
        );
        Ok(Self {
            input: input?,
            output: output?,
            windows: windows(lists, &matrix(op, "padding")?, rank - 2)?,
            reversed: reversed.collect(),
            kernel,
            feature_groups,
            batch_groups,
        })
    }

    pub(super) fn result_shape(&self, lhs: &[Dim], rhs: &[Dim]) -> Checked<Extents> {
        ensure!(lhs.len() == rhs.len(), "needs operands of one rank");
        let per_group = |size: Dim, groups: i64, what: &str| {
            ensure!(
                size.is_none_or(|size| size % groups == 0),
                "cannot split its {what} in {groups} equal groups"
            );
            Ok(size.map(|size| size / groups))
        };
        let features = per_group(lhs[self.input.feature], self.feature_groups, "features")?;
        agree("input features", features, rhs[self.kernel.feature])?;
        let groups = self.feature_groups * self.batch_groups;
        per_group(rhs[self.kernel.batch], groups, "output features")?;
        let mut result = vec![None; lhs.len()];
        result[self.output.batch] = per_group(lhs[self.input.batch], self.batch_groups, "batch")?;
        result[self.output.feature] = rhs[self.kernel.batch];
        for (spatial, window) in self.windows.iter().enumerate() {
            let sizes = lhs[self.input.spatial[spatial]].zip(rhs[self.kernel.spatial[spatial]]);
            let count = |(extent, size)| Window { size, ..*window }.count(extent);
            result[self.output.spatial[spatial]] = sizes.map(count);
        }
        Ok(result)
    }
}

/// `numbers` has the batch, the feature and then the spatial dimensions.
fn layout(numbers: &[i64], rank: usize) -> Checked<Layout> {
    ensure!(
        numbers.len() == rank,
        "needs {rank} dimension numbers for each operand and for the result"
    );
    let axes = axes("its dimension numbers", numbers, rank)?;
    Ok(Layout {
        batch: axes[0],
        feature: axes[1],
        spatial: axes[2..].to_vec(),
    })
}

/// For the input, the kernel and the output: the numbers that [`layout`] takes.
fn dimension_numbers(attr: &Attr) -> Option<[Vec<i64>; 3]> {
    let first = attr.as_dialect()?.parameters.first()?;
    let AttrKind::Raw(text) = first.value.kind() else {
        return None;
    };
    if let Some(first) = text.strip_prefix("raw") {
        return raw_numbers(attr, first);
    }
    let text: String = text.split_whitespace().collect();
    let (input, rest) = text.strip_prefix('[')?.split_once("]x[")?;
    let (kernel, output) = rest.strip_suffix(']')?.split_once("]->[")?;
    Some([
        positions(input, ["b", "f"])?,
        positions(kernel, ["o", "i"])?,
        positions(output, ["b", "f"])?,
    ])
}

/// Where the two letters stand in a list such as `b,0,1,f`, and then where each number does.
fn positions(text: &str, letters: [&str; 2]) -> Option<Vec<i64>> {
    let labels: Vec<_> = text.split(',').collect();
    let numbers = (0..labels.len().checked_sub(2)?).map(|number| number.to_string());
    let wanted = letters.into_iter().map(String::from).chain(numbers);
    wanted
        .map(|wanted| Some(labels.iter().position(|label| *label == wanted)? as i64))
        .collect()
}

/// From `#stablehlo.conv<raw input_batch_dimension = 0, …>`. The parser has kept the first entry as
/// text, since `raw` stands before it.
fn raw_numbers(attr: &Attr, first: &str) -> Option<[Vec<i64>; 3]> {
    let (first_key, first_value) = first.split_once('=')?;
    let number = |key: &str| match attr.get(key) {
        Some(value) => value.as_i64(),
        None if key == first_key.trim() => first_value.trim().parse().ok(),
        None => Some(0),
    };
    let numbers = |tensor: &str, batch: &str, feature: &str| {
        let batch = number(&format!("{tensor}_{batch}_dimension"))?;
        let feature = number(&format!("{tensor}_{feature}_dimension"))?;
        let key = format!("{tensor}_spatial_dimensions");
        let spatial = super::attributes::parameter_list(attr, &key).ok()?;
        Some([vec![batch, feature], spatial].concat())
    };
    Some([
        numbers("input", "batch", "feature")?,
        numbers("kernel", "output_feature", "input_feature")?,
        numbers("output", "batch", "feature")?,
    ])
}
