//! Memrefs of some of the elements of another, or of the same ones in another order. These ops
//! touch no memory.

use mliri_ir::{AffineExpr, Type};
use mliri_kit::memref::layout::{Strides, lay_out};
use mliri_kit::memref::view::{View, element_size};
use mliri_kit::shape::{dynamic_sizes, exact_position, shape_of};
use mliri_kit::slice::Slice;
use mliri_kit::slice_lists::SliceLists;
use mliri_machine::plan::{OpView, Operand, Operands};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::MemRef;
use mliri_machine::{OpContext, Step};

use super::{read_memref, read_strided, strided_result};

pub(super) fn register(ops: &mut Ops) {
    ops.define(
        "memref.reinterpret_cast",
        ReinterpretCast::prepare,
        ReinterpretCast::run,
    );
    ops.define("memref.subview", Subview::prepare, Subview::run);
    ops.define("memref.view", ByteView::prepare, ByteView::run);
    ops.define("memref.transpose", Transpose::prepare, Transpose::run);
}

/// The source's memory, with another offset, sizes and strides. Any offset and strides are allowed,
/// since each access is checked against the allocation.
struct ReinterpretCast {
    source: Operand,
    layout: SliceLists,
}

impl ReinterpretCast {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            source: op.named("source")?,
            layout: SliceLists::prepare(op)?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let Slice {
            offsets,
            sizes,
            strides,
        } = self.layout.read(cx)?;
        shape_of(&sizes)?;
        let source = read_memref(cx, self.source)?;
        let memref = MemRef {
            offset: offsets[0],
            sizes,
            strides,
            ..source
        };
        strided_result(cx, memref)
    }
}

/// A slice of the source. "Performing an out-of-bounds subview at runtime is undefined behavior."
pub(super) struct Subview {
    pub source: Operand,
    pub slice: SliceLists,
    pub kept_axes: Vec<usize>,
}

impl Subview {
    pub fn prepare(op: OpView<'_>) -> Result<Self> {
        let source = op.named("source")?;
        let slice = SliceLists::prepare(op)?;
        let whole = Strides::of(op.type_of(source));
        let part = Strides::of(op.result_type()?);
        let static_stride = |axis: usize| {
            let step = slice.strides.static_entry(axis)?;
            whole.as_ref()?.strides[axis]?.checked_mul(step)
        };
        // The strides of the result type tell which dimensions of size 1 it keeps.
        let may_keep = |axis, position: usize| {
            part.as_ref()
                .is_none_or(|part| part.strides[position] == static_stride(axis))
        };
        let kept_axes = slice.kept_axes(op.result_type()?, may_keep);
        Ok(Self {
            source,
            slice,
            kept_axes,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let source = read_strided(cx, self.source)?;
        let slice = self.slice.read(cx)?;
        slice.check(&source.sizes)?;
        if !slice.sizes.contains(&0) {
            exact_position(source.offset, &slice.offsets, &source.strides)?;
            for (axis, &stride) in source.strides.iter().enumerate() {
                check_stride(slice.sizes[axis], slice.strides[axis], stride)?;
            }
        }
        let place = slice.place(source.offset, &source.strides);
        let keep = |all: &[i64]| self.kept_axes.iter().map(|&axis| all[axis]).collect();
        let memref = MemRef {
            offset: place.offset,
            sizes: keep(&slice.sizes),
            strides: keep(&place.strides),
            ..source
        };
        strided_result(cx, memref)
    }
}

/// Undefined behaviour if a view's stride, which is a step times the stride of its source,
/// overflows where an element's place depends on it.
pub(super) fn check_stride(size: i64, step: i64, source_stride: i64) -> Result<()> {
    if size > 1 {
        exact_position(0, &[step], &[source_stride])?;
    }
    Ok(())
}

/// `memref.view`: the bytes from a shift on, as elements of another type. They must lie within the
/// source.
struct ByteView {
    source: Operand,
    shift: Operand,
    sizes: Operands,
}

impl ByteView {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            source: op.named("source")?,
            shift: op.named("shift")?,
            sizes: op.variadic("sizes")?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let bytes = View::of_operand(cx, self.source)?;
        let shift = cx.read(self.shift)?.to_i64("the byte shift")?;
        let ty = cx.result_type(0);
        let mut memref = lay_out(ty, &dynamic_sizes(cx, ty, self.sizes)?, &[])?;
        let count = i128::from(memref.sizes.iter().product::<i64>());
        let size = count * i128::from(element_size(ty, cx.layout())?);
        let available = bytes.sizes()[0];
        let fits = |size: i128| shift >= 0 && i128::from(shift) + size <= available.into();
        if count > 0 && !fits(size) {
            if let Some(width @ ..8) = ty.element().and_then(Type::bit_width)
                && fits((count * i128::from(width) + 7) / 8)
            {
                let message = format!("a view as {ty} that has several elements in each byte");
                return Err(Stop::unsupported(message));
            }
            let message = format!(
                "a view of {size} bytes at offset {shift} of a memref of {available} bytes"
            );
            return Err(Stop::ub(Ub::OutOfBounds, message));
        }
        memref.allocated = bytes.memref().allocated;
        memref.base = bytes.at_position(shift);
        strided_result(cx, memref)
    }
}

/// The source, with its sizes and strides permuted.
struct Transpose {
    source: Operand,
    /// For each dimension of the result, that of the source.
    permutation: Vec<usize>,
}

impl Transpose {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let map = op.required("permutation")?.as_affine_map();
        let mut permutation = Vec::new();
        for result in map.into_iter().flat_map(|map| &map.results) {
            if let AffineExpr::Dim(axis) = *result {
                permutation.push(axis as usize);
            }
        }
        Ok(Self {
            source: op.named("source")?,
            permutation,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let source = read_strided(cx, self.source)?;
        let permute = |all: &[i64]| self.permutation.iter().map(|&axis| all[axis]).collect();
        let memref = MemRef {
            sizes: permute(&source.sizes),
            strides: permute(&source.strides),
            ..source
        };
        strided_result(cx, memref)
    }
}
