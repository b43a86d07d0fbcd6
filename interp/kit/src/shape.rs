//! Shapes at run time, and row-major walks over them. Tensors, memrefs and vectors share these.

use std::fmt::Display;

use mliri_ir::{Dim, Type};
use mliri_machine::plan::Operands;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::Shape;
use mliri_machine::{OpContext, meter};
use smallvec::{SmallVec, smallvec};

/// Indices, sizes or strides: one for each dimension.
pub type Indices = SmallVec<[i64; 4]>;

/// In an attribute such as `static_sizes`, this entry stands for an operand.
pub const DYNAMIC: i64 = i64::MIN;

pub fn element_type(ty: &Type) -> Result<&Type> {
    ty.element()
        .ok_or_else(|| Stop::invalid(format!("the type {ty} has no elements")))
}

pub fn sizes_of(shape: &[usize]) -> Indices {
    shape.iter().map(|&extent| extent as i64).collect()
}

/// The sizes as the shape of a tensor. Undefined behaviour if one is negative.
pub fn shape_of(sizes: &[i64]) -> Result<Shape> {
    if let Some(axis) = sizes.iter().position(|&size| size < 0) {
        let message = format!("dimension {axis} has the negative size {}", sizes[axis]);
        return Err(Stop::ub(Ub::Precondition, message));
    }
    // With this limit, no row-major stride or position overflows.
    let multiply = |count: i64, &size: &i64| count.checked_mul(size.max(1));
    if sizes.iter().try_fold(1, multiply).is_none() {
        let message = format!(
            "the shape {} has more than 2^63 elements",
            show_shape(sizes)
        );
        return Err(Stop::limit(message));
    }
    Ok(sizes.iter().map(|&size| size as usize).collect())
}

/// As in a type: `2x3`.
pub fn show_shape(sizes: &[impl Display]) -> String {
    if sizes.is_empty() {
        return "of rank 0".into();
    }
    sizes
        .iter()
        .map(ToString::to_string)
        .collect::<Vec<_>>()
        .join("x")
}

/// Whether a tensor or memref type admits these sizes.
pub fn admits(ty: &Type, sizes: &[i64]) -> bool {
    let agrees = |(declared, &size): (&Dim, &i64)| declared.is_none_or(|extent| extent == size);
    ty.ranked_shape().is_none_or(|declared| {
        declared.len() == sizes.len() && declared.iter().zip(sizes).all(agrees)
    })
}

/// Undefined behaviour unless the type admits these sizes.
pub fn check_shape(ty: &Type, sizes: &[i64]) -> Result<()> {
    if admits(ty, sizes) {
        return Ok(());
    }
    Err(Stop::ub(
        Ub::Precondition,
        format!("a value with the shape {} is not a {ty}", show_shape(sizes)),
    ))
}

/// Undefined behaviour unless the two shapes are one.
pub fn check_same_shape<T: PartialEq + Display>(source: &[T], target: &[T]) -> Result<()> {
    if source == target {
        return Ok(());
    }
    let source = show_shape(source);
    let target = show_shape(target);
    Err(Stop::ub(
        Ub::Precondition,
        format!("the source has the shape {source}, but the target has the shape {target}"),
    ))
}

/// Undefined behaviour unless each index is within its dimension.
#[inline]
pub fn check_bounds(indices: &[i64], sizes: impl ExactSizeIterator<Item = i64>) -> Result<()> {
    if indices.len() != sizes.len() {
        return Err(Stop::invalid(format!(
            "{} indices for a value of rank {}",
            indices.len(),
            sizes.len()
        )));
    }
    for (axis, (index, size)) in indices.iter().zip(sizes).enumerate() {
        if !(0..size).contains(index) {
            let message = format!("the index {index} is outside dimension {axis}, of size {size}");
            return Err(Stop::ub(Ub::OutOfBounds, message));
        }
    }
    Ok(())
}

/// The row-major position of indices that must be in bounds.
#[inline]
pub fn position_in(shape: &[usize], indices: &[i64]) -> Result<usize> {
    check_bounds(indices, shape.iter().map(|&extent| extent as i64))?;
    let mut position = 0usize;
    for (&extent, &index) in shape.iter().zip(indices) {
        position = position.wrapping_mul(extent).wrapping_add(index as usize);
    }
    Ok(position)
}

/// The indices of a row-major position.
pub fn indices_at(shape: &[usize], mut position: usize) -> Indices {
    let mut indices: Indices = smallvec![0; shape.len()];
    for (index, &extent) in indices.iter_mut().zip(shape).rev() {
        *index = (position % extent.max(1)) as i64;
        position /= extent.max(1);
    }
    indices
}

/// Steps to the next indices in row-major order. False after the last, when they are all zero
/// again.
#[inline]
pub fn advance(indices: &mut [i64], sizes: &[i64]) -> bool {
    for (index, &size) in indices.iter_mut().zip(sizes).rev() {
        *index += 1;
        if *index < size {
            return true;
        }
        *index = 0;
    }
    false
}

/// Visits the indices of every element in row-major order.
pub fn for_each_index(sizes: &[i64], mut visit: impl FnMut(&[i64]) -> Result<()>) -> Result<()> {
    if sizes.iter().any(|&size| size <= 0) {
        return Ok(());
    }
    let mut indices: Indices = smallvec![0; sizes.len()];
    let mut visited_count = 0;
    loop {
        meter::tick(visited_count)?;
        visit(&indices)?;
        visited_count += 1;
        if !advance(&mut indices, sizes) {
            return Ok(());
        }
    }
}

pub fn row_major_strides(sizes: &[i64]) -> Indices {
    let mut strides: Indices = smallvec![1; sizes.len()];
    for axis in (1..sizes.len()).rev() {
        strides[axis - 1] = strides[axis].wrapping_mul(sizes[axis]);
    }
    strides
}

/// `offset` plus each index times its stride, wrapping as `index` does.
#[inline]
pub fn strided_position(offset: i64, indices: &[i64], strides: &[i64]) -> i64 {
    indices
        .iter()
        .zip(strides)
        .fold(offset, |sum, (&index, &stride)| {
            sum.wrapping_add(index.wrapping_mul(stride))
        })
}

/// As [`strided_position`], for indices or strides that may reach anywhere. Undefined behaviour if
/// the position does not fit in an `index`, since wrapping could bring it back into bounds.
#[inline]
pub fn exact_position(offset: i64, indices: &[i64], strides: &[i64]) -> Result<i64> {
    let mut position = i128::from(offset);
    for (&index, &stride) in indices.iter().zip(strides) {
        position = position.saturating_add(i128::from(index) * i128::from(stride));
    }
    position
        .try_into()
        .map_err(|_| overflowing_position(position))
}

#[cold]
pub(crate) fn overflowing_position(position: i128) -> Stop {
    Stop::ub(
        Ub::OutOfBounds,
        format!("an element at position {position} lies outside the address space"),
    )
}

/// The values of these operands, as signed numbers. Undefined behaviour if one is poison or undef,
/// and the report then calls it `what`.
#[inline]
pub fn index_operands(cx: &OpContext<'_>, operands: Operands, what: &str) -> Result<Indices> {
    let read = |operand| cx.read(operand)?.to_i64(what);
    operands.iter().map(read).collect()
}

/// The sizes of a ranked type, with the next of the operands for each `?`.
pub fn dynamic_sizes(cx: &OpContext<'_>, ty: &Type, operands: Operands) -> Result<Indices> {
    let Some(declared) = ty.ranked_shape() else {
        return Err(Stop::invalid(format!("the type {ty} has no rank")));
    };
    let mut operands = operands.iter();
    let mut sizes = Indices::new();
    for &extent in declared {
        if let Some(size) = extent {
            sizes.push(size);
        } else if let Some(operand) = operands.next() {
            sizes.push(cx.read(operand)?.to_i64("the size")?);
        } else {
            return Err(Stop::invalid("the size has no operand"));
        }
    }
    Ok(sizes)
}
