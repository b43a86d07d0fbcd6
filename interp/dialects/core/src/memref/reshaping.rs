//! Memrefs of the same elements as another, in the same order but with another shape.

use mliri_kit::memref::view::View;
use mliri_kit::regroup::{self, Expansion, Reassociation};
use mliri_kit::shape::{Indices, row_major_strides, show_shape};
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::MemRef;
use mliri_machine::{OpContext, Step};
use smallvec::smallvec;

use super::views::check_stride;
use super::{read_memref, read_strided, strided_result};

pub(super) fn register(ops: &mut Ops) {
    ops.define("memref.collapse_shape", Collapse::prepare, Collapse::run);
    ops.define("memref.expand_shape", Expand::prepare, Expand::run);
    ops.define_on("memref.reshape", ["source", "shape"], reshape);
}

/// Each group of the source's dimensions becomes one. "Collapsing non-contiguous dimensions is
/// undefined behavior."
struct Collapse {
    source: Operand,
    reassociation: Reassociation,
}

impl Collapse {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            source: op.named("src")?,
            reassociation: Reassociation::prepare(op)?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let source = read_strided(cx, self.source)?;
        let sizes = self
            .reassociation
            .collapsed_sizes(&source.sizes, cx.result_type(0))?;
        let mut strides = Indices::new();
        for group in &self.reassociation.groups {
            let group_sizes = &source.sizes[group.clone()];
            let group_strides = &source.strides[group.clone()];
            let stride = match common_stride(group_sizes, group_strides) {
                Some(stride) => stride,
                // With no elements, any stride will do.
                None if sizes.contains(&0) => group_strides[group.len() - 1],
                None => return Err(not_contiguous(group_sizes, group_strides)),
            };
            strides.push(stride);
        }
        let memref = MemRef {
            sizes,
            strides,
            ..source
        };
        strided_result(cx, memref)
    }
}

/// Each dimension of the source becomes a group, in row-major order.
struct Expand {
    source: Operand,
    expansion: Expansion,
}

impl Expand {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            source: op.named("src")?,
            expansion: Expansion::prepare(op)?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let source = read_strided(cx, self.source)?;
        let sizes = self.expansion.expanded_sizes(cx, &source.sizes)?;
        let is_empty = sizes.contains(&0);
        let groups = &self.expansion.reassociation.groups;
        let mut strides: Indices = smallvec![1; sizes.len()];
        for (group, &source_stride) in groups.iter().zip(&source.strides) {
            let steps = row_major_strides(&sizes[group.clone()]);
            for (axis, step) in group.clone().zip(steps) {
                if !is_empty {
                    check_stride(sizes[axis], step, source_stride)?;
                }
                strides[axis] = step.wrapping_mul(source_stride);
            }
        }
        let memref = MemRef {
            sizes,
            strides,
            ..source
        };
        strided_result(cx, memref)
    }
}

/// The elements of `shape` are the sizes of the result. The source must have the identity layout,
/// which for an unranked one only the run can tell.
fn reshape([source, shape]: [Operand; 2], cx: &mut OpContext<'_>) -> Step {
    let source = read_memref(cx, source)?;
    let shape = View::of_operand(cx, shape)?.read(cx)?;
    let sizes = regroup::reshaped_sizes(&source.sizes, &shape, cx.result_type(0))?;
    let count: i64 = sizes.iter().product();
    if count > 1 && common_stride(&source.sizes, &source.strides) != Some(1) {
        return Err(not_contiguous(&source.sizes, &source.strides));
    }
    let memref = MemRef {
        strides: row_major_strides(&sizes),
        sizes,
        ..source
    };
    strided_result(cx, memref)
}

/// The one stride that steps through these dimensions in row-major order, if there is one.
fn common_stride(sizes: &[i64], strides: &[i64]) -> Option<i64> {
    // The stride of a dimension of size 1 places no element.
    let mut axes = (0..sizes.len()).rev().filter(|&axis| sizes[axis] != 1);
    let Some(innermost) = axes.next() else {
        return Some(strides.last().copied().unwrap_or(1));
    };
    let mut inner = innermost;
    for axis in axes {
        if strides[axis] != strides[inner].wrapping_mul(sizes[inner]) {
            return None;
        }
        inner = axis;
    }
    Some(strides[innermost])
}

fn not_contiguous(sizes: &[i64], strides: &[i64]) -> Stop {
    let sizes = show_shape(sizes);
    let message =
        format!("the dimensions {sizes}, with the strides {strides:?}, are not contiguous");
    Stop::ub(Ub::Precondition, message)
}
