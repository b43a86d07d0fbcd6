//! Reading the lists of dimensions, sizes and paddings that ops have as attributes.

use mliri_semantics::Number;

use super::Checked;
use crate::dialects::windows::{Padding, Window};
use crate::module::Op;
use crate::schema::ensure;
use crate::uniqued::{Attr, AttrKind, Dense};

/// A splat can stand for any number of integers, and no attribute here needs more than this.
const MAX_INTEGERS: u64 = 1 << 20;

/// The elements in row-major order, if they are integers of at most 64 bits.
pub(super) fn integers_of(dense: &Dense) -> Option<Vec<i64>> {
    let lane = dense.ty.lane();
    let width = lane.bit_width().filter(|_| lane.float_format().is_none())?;
    let shape = dense.ty.static_shape()?;
    let count = shape.into_iter().fold(1, u64::saturating_mul);
    if count > MAX_INTEGERS || width == 0 {
        return None;
    }
    // A splat holds one element, and the cycle repeats it.
    let elements = dense.bytes.chunks(width.div_ceil(8) as usize).cycle();
    let value = |bytes| match Number::from_le_bytes(width, bytes, &[]) {
        bit if width == 1 => bit.to_bool().map(i64::from),
        number => number.to_i64(),
    };
    elements.take(count as usize).map(value).collect()
}

/// An `array<i64>` of the op, which is empty if it is absent.
pub fn list<'m>(op: Op<'m>, name: &str) -> &'m [i64] {
    crate::dialects::checks::integers(op, name)
}

/// The parameter `key = [0, 1]` of a dialect attribute, which is empty if it is absent.
pub(super) fn parameter_list(attr: &Attr, key: &str) -> Checked<Vec<i64>> {
    let Some(value) = attr.get(key) else {
        return Ok(Vec::new());
    };
    let items = value.as_array();
    let integers = items.and_then(|items| items.iter().map(Attr::as_i64).collect());
    integers.ok_or_else(|| format!("needs '{key}' to be a list of integers, not {value}"))
}

/// The attribute `name`, whose parameters must be among `keys`. A misspelt one would otherwise
/// count as an empty list.
pub(super) fn with_parameters<'m>(op: Op<'m>, name: &str, keys: &[&str]) -> Checked<&'m Attr> {
    let attr = op.attr(name);
    let attr = attr.ok_or_else(|| format!("needs the attribute '{name}'"))?;
    for parameter in attr.as_dialect().iter().flat_map(|item| &item.parameters) {
        let key = parameter.key.as_deref().unwrap_or_default();
        // A comma at the end leaves an empty parameter.
        let is_empty = matches!(parameter.value.kind(), AttrKind::Raw(text) if text.is_empty());
        ensure!(
            is_empty || keys.contains(&key),
            "cannot have '{key}' in its '{name}'"
        );
    }
    Ok(attr)
}

/// The rows of dense integers of rank 2. There are none if the attribute is absent.
pub(super) fn matrix(op: Op<'_>, name: &str) -> Checked<Vec<Vec<i64>>> {
    let Some(attr) = op.attr(name) else {
        return Ok(Vec::new());
    };
    if let AttrKind::Dense(dense) = attr.kind()
        && let Some(values) = integers_of(dense)
    {
        match dense.ty.static_shape().as_deref() {
            _ if values.is_empty() => return Ok(Vec::new()),
            Some(&[_, columns]) => {
                return Ok(values.chunks(columns as usize).map(Vec::from).collect());
            }
            _ => {}
        }
    }
    Err(format!("needs '{name}' to be a matrix of integers"))
}

/// The values as distinct dimensions of a tensor of this rank. An error calls them `what`.
pub(super) fn axes(what: &str, values: &[i64], rank: usize) -> Checked<Vec<usize>> {
    let mut is_taken = vec![false; rank];
    let mut axes = Vec::new();
    for &value in values {
        let Some(axis) = usize::try_from(value).ok().filter(|&axis| axis < rank) else {
            return Err(format!("has {value} in {what}, where the rank is {rank}"));
        };
        let was_taken = std::mem::replace(&mut is_taken[axis], true);
        ensure!(!was_taken, "has {value} twice in {what}");
        axes.push(axis);
    }
    Ok(axes)
}

/// An integer attribute as a dimension of a tensor of this rank.
pub(super) fn axis(op: Op<'_>, name: &str, rank: usize) -> Checked<usize> {
    let value = crate::dialects::checks::integer(op, name);
    Ok(axes(&format!("'{name}'"), &[value], rank)?[0])
}

/// The amounts of `pad`, for a tensor of this rank.
pub fn paddings([low, high, interior]: [&[i64]; 3], rank: usize) -> Checked<Vec<Padding>> {
    ensure!(
        [low.len(), high.len(), interior.len()] == [rank; 3],
        "needs {rank} amounts in each of its lists"
    );
    ensure!(
        interior.iter().all(|&amount| amount >= 0),
        "cannot have negative interior padding"
    );
    let padding = |axis: usize| Padding {
        low: low[axis],
        high: high[axis],
        interior: interior[axis],
    };
    Ok((0..rank).map(padding).collect())
}

/// A window for each of `count` dimensions. `lists` are their sizes, their strides, the dilations
/// of the tensor and their own dilations, and `edges` has a low and a high padding for each. An
/// empty list stands for the plain values.
pub fn windows(lists: [&[i64]; 4], edges: &[Vec<i64>], count: usize) -> Checked<Vec<Window>> {
    for list in lists {
        ensure!(
            list.is_empty() || list.len() == count,
            "needs {count} numbers in each list of its window, not {list:?}"
        );
        ensure!(
            list.iter().all(|&value| value > 0),
            "needs positive sizes, strides and dilations, not {list:?}"
        );
    }
    ensure!(
        edges.is_empty() || (edges.len() == count && edges.iter().all(|pair| pair.len() == 2)),
        "needs {count} pairs as its padding"
    );
    let window = |axis: usize| {
        let [size, stride, base_dilation, dilation] =
            lists.map(|list| list.get(axis).copied().unwrap_or(1));
        let [low, high] = [0, 1].map(|end| edges.get(axis).map_or(0, |pair| pair[end]));
        let interior = base_dilation - 1;
        Window {
            size,
            stride,
            dilation,
            padding: Padding {
                low,
                high,
                interior,
            },
        }
    };
    Ok((0..count).map(window).collect())
}
