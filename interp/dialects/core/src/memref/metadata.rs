//! Ops that read or change where a memref's elements are, and touch no memory. A poison memref
//! stays poison through a cast, and is undefined as the operand of any other.

use mliri_ir::{AffineExpr, Type};
use mliri_kit::memref::buffers::cast;
use mliri_kit::memref::layout::{Strides, conform, lay_out, require_strided};
use mliri_kit::memref::view::{View, element_size};
use mliri_kit::regroup;
use mliri_kit::shape::{
    DYNAMIC, Indices, dynamic_sizes, exact_position, row_major_strides, shape_of, show_shape,
};
use mliri_kit::slice::{Slice, kept_axes};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{Fill, MemRef, Value};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::{Cause, Number, Poison};
use smallvec::smallvec;

use super::alignment;

pub(super) fn register(ops: &mut Ops) {
    ops.add("memref.dim", |cx| {
        regroup::dimension(cx, &source(cx)?.sizes)
    });
    ops.add("memref.rank", |cx| {
        Flow::result(Value::index(source(cx)?.sizes.len() as i64))
    });
    ops.add("memref.extract_aligned_pointer_as_index", |cx| {
        Flow::result(Number::from_word(
            64,
            cx.operand(0)?.memref()?.base.to_bits(),
        ))
    });
    ops.add("memref.extract_strided_metadata", extract_strided_metadata);
    for name in ["memref.cast", "memref.memory_space_cast"] {
        ops.add(name, |cx| {
            Flow::result(cast(
                cx,
                &cx.operand(0)?,
                cx.operand_type(0),
                cx.result_type(0),
            )?)
        });
    }
    ops.add("memref.assume_alignment", assume_alignment);
    ops.add("memref.reinterpret_cast", reinterpret_cast);
    ops.add("memref.subview", subview);
    ops.add("memref.view", view);
    ops.add("memref.transpose", transpose);
    ops.add("memref.collapse_shape", collapse_shape);
    ops.add("memref.expand_shape", expand_shape);
    ops.add("memref.reshape", reshape);
}

fn source(cx: &OpContext<'_>) -> Result<MemRef> {
    let source = cx.operand(0)?;
    source.require_defined("the memref")?;
    source.memref().cloned()
}

fn strided_source(cx: &OpContext<'_>) -> Result<MemRef> {
    require_strided(cx.operand_type(0))?;
    source(cx)
}

fn result(cx: &OpContext<'_>, memref: MemRef) -> Step {
    require_strided(cx.result_type(0))?;
    Flow::result(conform(memref, cx.result_type(0))?)
}

fn extract_strided_metadata(cx: &mut OpContext<'_>) -> Step {
    let MemRef {
        allocated,
        base,
        offset,
        sizes,
        strides,
    } = strided_source(cx)?;
    let buffer = MemRef {
        allocated,
        base,
        offset: 0,
        sizes: Indices::new(),
        strides: Indices::new(),
    };
    let numbers = [offset]
        .into_iter()
        .chain(sizes)
        .chain(strides)
        .map(Value::index);
    Flow::results([buffer.into()].into_iter().chain(numbers))
}

/// "If the buffer isn't aligned to the given alignment, its result is poison." MLIR's own check
/// takes the buffer to start at offset 0 and its lowering at the first element, so either will do.
fn assume_alignment(cx: &mut OpContext<'_>) -> Step {
    let value = cx.operand(0)?;
    let ty = cx.result_type(0);
    let align = alignment(cx.op()).unwrap_or(1);
    let MemRef { base, offset, .. } = *value.memref()?;
    let first = base.offset(offset.wrapping_mul(element_size(ty, cx.layout())? as i64));
    if !base.is_defined()
        || [base, first]
            .iter()
            .any(|start| start.address().is_multiple_of(align))
    {
        return Flow::result(value);
    }
    let poison = Poison {
        cause: Cause::MisalignedMemRef,
        op: cx.op().id().0,
    };
    Flow::result(Value::filled(ty, Fill::Poison(poison), cx.layout())?)
}

/// Any offset and strides are allowed: each access is checked against the allocation.
fn reinterpret_cast(cx: &mut OpContext<'_>) -> Step {
    let Slice {
        offsets,
        sizes,
        strides,
    } = Slice::of_op(cx, 1)?;
    shape_of(&sizes)?;
    result(
        cx,
        MemRef {
            offset: offsets[0],
            sizes,
            strides,
            ..source(cx)?
        },
    )
}

/// "Performing an out-of-bounds subview at runtime is undefined behavior."
fn subview(cx: &mut OpContext<'_>) -> Step {
    let source = strided_source(cx)?;
    let slice = Slice::of_op(cx, 1)?;
    slice.check(&source.sizes)?;
    if !slice.sizes.contains(&0) {
        exact_position(source.offset, &slice.offsets, &source.strides)?;
        check_strides(&slice.sizes, &slice.strides, source.strides.iter().copied())?;
    }
    let place = slice.place(source.offset, &source.strides);
    let kept = cx.cached(|_| subview_axes(cx))?;
    let keep = |all: &[i64]| kept.iter().map(|&axis| all[axis]).collect();
    result(
        cx,
        MemRef {
            offset: place.offset,
            sizes: keep(&slice.sizes),
            strides: keep(&place.strides),
            ..source
        },
    )
}

/// Undefined behaviour if a view's stride, which is a step times the stride of its source,
/// overflows where an element's place depends on it.
fn check_strides(sizes: &[i64], steps: &[i64], strides: impl Iterator<Item = i64>) -> Result<()> {
    for ((&size, &step), stride) in sizes.iter().zip(steps).zip(strides) {
        if size > 1 {
            exact_position(0, &[step], &[stride])?;
        }
    }
    Ok(())
}

/// The strides of the result type tell which dimensions of size 1 it keeps.
fn subview_axes(cx: &OpContext<'_>) -> Result<Vec<usize>> {
    let whole = Strides::of(cx.operand_type(0));
    let part = Strides::of(cx.result_type(0));
    let steps = cx
        .attr("static_strides")?
        .as_dense_array()
        .unwrap_or_default();
    kept_axes(cx, cx.result_type(0), |axis, place| {
        let step = Some(steps[axis]).filter(|&step| step != DYNAMIC);
        let expected = whole
            .as_ref()
            .and_then(|whole| whole.strides[axis]?.checked_mul(step?));
        part.as_ref()
            .is_none_or(|part| part.strides[place] == expected)
    })
}

fn view(cx: &mut OpContext<'_>) -> Step {
    let bytes = View::of_operand(cx, 0)?;
    let ty = cx.result_type(0);
    let shift = cx.operand(1)?.to_i64("the byte shift")?;
    let memref = lay_out(
        ty,
        &dynamic_sizes(cx, ty, 2..cx.op().operand_ids().len())?,
        &[],
    )?;
    let count = i128::from(memref.sizes.iter().product::<i64>());
    let available = bytes.sizes()[0];
    let fits = |size: i128| shift >= 0 && i128::from(shift) + size <= available.into();
    let size = count * i128::from(element_size(ty, cx.layout())?);
    if count > 0 && !fits(size) {
        let packed = ty
            .element()
            .and_then(Type::bit_width)
            .filter(|&width| width < 8);
        if packed.is_some_and(|width| fits((count * i128::from(width) + 7) / 8)) {
            return Err(Stop::unsupported(format!(
                "a view as {ty} that has several elements in each byte"
            )));
        }
        let message =
            format!("a view of {size} bytes at offset {shift} of a memref of {available} bytes");
        return Err(Stop::ub(Ub::OutOfBounds, message));
    }
    result(
        cx,
        MemRef {
            allocated: bytes.memref().allocated,
            base: bytes.at_position(shift),
            ..memref
        },
    )
}

fn transpose(cx: &mut OpContext<'_>) -> Step {
    let source = strided_source(cx)?;
    let map = cx.attr("permutation")?.as_affine_map();
    let axes = map.into_iter().flat_map(|map| &map.results);
    let axes = axes.filter_map(|expr| {
        if let AffineExpr::Dim(axis) = expr {
            Some(*axis as usize)
        } else {
            None
        }
    });
    let (sizes, strides) = axes
        .map(|axis| (source.sizes[axis], source.strides[axis]))
        .unzip();
    result(
        cx,
        MemRef {
            sizes,
            strides,
            ..source
        },
    )
}

/// The one stride that steps through these dimensions in row-major order, if there is one.
fn common_stride(sizes: &[i64], strides: &[i64]) -> Option<i64> {
    let mut stepped = sizes
        .iter()
        .zip(strides)
        .rev()
        .filter(|(size, _)| **size != 1);
    let Some((&size, &stride)) = stepped.next() else {
        return Some(strides.last().copied().unwrap_or(1));
    };
    let follow = |next: i64, (&size, &stride): (&i64, &i64)| {
        (stride == next).then(|| stride.wrapping_mul(size))
    };
    stepped
        .try_fold(stride.wrapping_mul(size), follow)
        .map(|_| stride)
}

fn not_contiguous(sizes: &[i64], strides: &[i64]) -> Stop {
    let sizes = show_shape(sizes);
    Stop::ub(
        Ub::Precondition,
        format!("the dimensions {sizes}, with the strides {strides:?}, are not contiguous"),
    )
}

/// "Collapsing non-contiguous dimensions is undefined behavior."
fn collapse_shape(cx: &mut OpContext<'_>) -> Step {
    let source = strided_source(cx)?;
    let sizes = regroup::collapsed_sizes(cx, &source.sizes)?;
    let stride = |group: std::ops::Range<usize>| {
        let group_sizes = &source.sizes[group.clone()];
        let strides = &source.strides[group];
        let if_empty = || strides.last().copied().filter(|_| sizes.contains(&0));
        common_stride(group_sizes, strides)
            .or_else(if_empty)
            .ok_or_else(|| not_contiguous(group_sizes, strides))
    };
    let strides = regroup::groups(cx.op())
        .map(stride)
        .collect::<Result<_>>()?;
    result(
        cx,
        MemRef {
            sizes,
            strides,
            ..source
        },
    )
}

fn expand_shape(cx: &mut OpContext<'_>) -> Step {
    let source = strided_source(cx)?;
    let sizes = regroup::expanded_sizes(cx, &source.sizes)?;
    let mut strides: Indices = smallvec![1; sizes.len()];
    for (group, &outer) in regroup::groups(cx.op()).zip(&source.strides) {
        let inner = row_major_strides(&sizes[group.clone()]);
        if !sizes.contains(&0) {
            check_strides(&sizes[group.clone()], &inner, std::iter::repeat(outer))?;
        }
        strides[group]
            .iter_mut()
            .zip(inner)
            .for_each(|(stride, inner)| *stride = inner.wrapping_mul(outer));
    }
    result(
        cx,
        MemRef {
            sizes,
            strides,
            ..source
        },
    )
}

/// The source must have the identity layout, which for an unranked one only the run can tell.
fn reshape(cx: &mut OpContext<'_>) -> Step {
    let source = source(cx)?;
    let shape = View::of_operand(cx, 1)?.read(cx)?;
    let sizes = regroup::reshaped_sizes(cx, &source.sizes, &shape)?;
    if sizes.iter().product::<i64>() > 1 && common_stride(&source.sizes, &source.strides) != Some(1)
    {
        return Err(not_contiguous(&source.sizes, &source.strides));
    }
    result(
        cx,
        MemRef {
            strides: row_major_strides(&sizes),
            sizes,
            ..source
        },
    )
}
