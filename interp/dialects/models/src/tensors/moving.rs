//! Making a tensor from the elements of others, whatever their type.

pub use mliri_ir::windows::Padding;
use mliri_kit::shape::{Indices, row_major_strides, shape_of, sizes_of};
use mliri_kit::slice::{Placement, Slice, copy_box, gather_box};
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Tensor, Value};
use smallvec::smallvec;

/// How far apart the neighbours along each dimension lie among the lanes.
pub fn strides_of(tensor: &Tensor) -> Indices {
    row_major_strides(&sizes_of(tensor.shape()))
}

/// The same elements in the same order. They are not copied if nothing else holds them.
pub fn reshape(mut source: Value, sizes: &[i64]) -> Result<Value> {
    source.tensor_mut()?.reshape(&shape_of(sizes)?)?;
    Ok(source)
}

/// Dimension `d` of the result is dimension `permutation[d]` of the source.
pub fn transpose(source: &Tensor, permutation: &[usize]) -> Result<Tensor> {
    let permuted = |list: Indices| permutation.iter().map(|&axis| list[axis]).collect();
    let from = Placement {
        offset: 0,
        strides: permuted(strides_of(source)),
    };
    let sizes: Indices = permuted(sizes_of(source.shape()));
    gather_box(source, &from, &sizes)
}

/// Dimension `d` of the source becomes dimension `axes[d]` of a result of these sizes. It must have
/// the size of that dimension, or else the size 1.
pub fn broadcast(source: &Tensor, axes: &[usize], sizes: &[i64]) -> Result<Tensor> {
    if source.len() == 1 {
        return Ok(Tensor::splat(&shape_of(sizes)?, source.get(0)));
    }
    let mut strides: Indices = smallvec![0; sizes.len()];
    for ((&axis, &size), stride) in axes.iter().zip(source.shape()).zip(strides_of(source)) {
        if size != 1 {
            strides[axis] = stride;
        }
    }
    gather_box(source, &Placement { offset: 0, strides }, sizes)
}

/// Broadcasts as NumPy does: the source's dimensions become the last of these sizes.
pub fn broadcast_trailing(source: &Value, sizes: &[i64]) -> Result<Value> {
    let tensor = source.tensor()?;
    if sizes_of(tensor.shape())[..] == *sizes {
        return Ok(source.clone());
    }
    let axes: Vec<_> = (sizes.len() - tensor.shape().len()..sizes.len()).collect();
    broadcast(tensor, &axes, sizes).map(Value::from)
}

/// The sizes to which NumPy would broadcast both, unless they disagree.
pub fn broadcast_sizes(lhs: &[i64], rhs: &[i64]) -> Option<Indices> {
    let (longer, shorter) = if lhs.len() < rhs.len() {
        (rhs, lhs)
    } else {
        (lhs, rhs)
    };
    let mut sizes = Indices::from_slice(longer);
    for (size, &other) in sizes.iter_mut().rev().zip(shorter.iter().rev()) {
        if *size == 1 {
            *size = other;
        } else if other != 1 && other != *size {
            return None;
        }
    }
    Some(sizes)
}

/// Turns these dimensions back to front.
pub fn reverse(source: &Tensor, axes: &[usize]) -> Result<Tensor> {
    let sizes = sizes_of(source.shape());
    let mut from = Placement::row_major(&sizes);
    for &axis in axes {
        from.offset += (sizes[axis] - 1) * from.strides[axis];
        from.strides[axis] = -from.strides[axis];
    }
    gather_box(source, &from, &sizes)
}

/// The inputs one after another along `axis`. There is at least one, and they agree in the other
/// dimensions.
pub fn concatenate(inputs: &[Value], axis: usize) -> Result<Tensor> {
    let inputs: Vec<_> = inputs.iter().map(Value::tensor).collect::<Result<_>>()?;
    let mut sizes = sizes_of(inputs[0].shape());
    let lengths = inputs.iter().map(|input| input.shape()[axis] as i64);
    sizes[axis] = lengths.fold(0, i64::saturating_add);
    let shape = shape_of(&sizes)?;
    let Some(first) = inputs.iter().find(|input| !input.is_empty()) else {
        return empty(&sizes);
    };
    let mut result = Tensor::splat(&shape, first.get(0));
    let mut to = Placement::row_major(&sizes);
    for input in inputs {
        let part = sizes_of(input.shape());
        copy_box(&mut result, &to, input, &Placement::row_major(&part), &part)?;
        to.offset += part[axis] * to.strides[axis];
    }
    Ok(result)
}

/// The part of `source` from `start` on along `axis`, which has `size` elements in that dimension.
pub fn slice_along(source: &Tensor, axis: usize, start: i64, size: i64) -> Result<Tensor> {
    let mut slice = Slice::dense(smallvec![0; source.shape().len()], sizes_of(source.shape()));
    slice.offsets[axis] = start;
    slice.sizes[axis] = size;
    slice.extract(source)
}

/// A tensor of sizes among which is 0.
pub fn empty(sizes: &[i64]) -> Result<Tensor> {
    Tensor::from_fn(&shape_of(sizes)?, |_| {
        Err(Stop::invalid("an empty tensor has no elements"))
    })
}

/// Surrounds and separates the elements with `filler`. There is one padding for each dimension.
pub fn pad(source: &Tensor, filler: &Value, paddings: &[Padding]) -> Result<Tensor> {
    let source_sizes = sizes_of(source.shape());
    let dimensions = source_sizes.iter().zip(paddings);
    let sizes: Indices = dimensions
        .map(|(&size, padding)| padding.padded(size))
        .collect();
    let mut result = Tensor::splat(&shape_of(&sizes)?, filler.clone());
    let mut from = Placement::row_major(&source_sizes);
    let mut to = Placement::row_major(&sizes);
    let mut kept_sizes = Indices::new();
    for (axis, padding) in paddings.iter().enumerate() {
        // The element `i` goes to `low + i * step`, and is kept if that lies within the result.
        let low = i128::from(padding.low);
        let step = i128::from(padding.interior) + 1;
        let first_at_or_after = |place: i128| {
            let index = (place - low + step - 1).div_euclid(step);
            index.clamp(0, source_sizes[axis].into())
        };
        let first = first_at_or_after(0);
        let count = first_at_or_after(sizes[axis].into()) - first;
        if count == 0 {
            return Ok(result);
        }
        from.offset += first as i64 * from.strides[axis];
        to.offset += (low + first * step) as i64 * to.strides[axis];
        // A step that is never taken may be too long to multiply.
        to.strides[axis] *= if count > 1 { step as i64 } else { 1 };
        kept_sizes.push(count as i64);
    }
    copy_box(&mut result, &to, source, &from, &kept_sizes)?;
    Ok(result)
}
