//! What JAX's runtime does for a Mosaic GPU module: how it calls the entry point, and the one
//! function that it provides.

use mliri_dialects_llvm::runtime::native::{Arguments, Define};
use mliri_ir::{Attr, Op, Type};
use mliri_machine::OpContext;
use mliri_machine::memory::{Action, layout_of};
use mliri_machine::program::Signature;
use mliri_machine::registry::Library;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Pointer, Value};

use crate::hardware::broken;
use crate::hardware::tensor_map::{self, Element, MAX_RANK, Swizzle, TensorMap};

/// Larger numbers of buffers are taken for garbage.
const MAX_BUFFERS: u64 = 1 << 12;

pub(super) fn register(library: &mut Library) {
    library.define_with("mosaic_gpu_init_tma_desc", initialise_tensor_map);
}

/// The type of the elements, and how many of the program's it packs.
fn element(code: i64) -> Option<(Element, u64)> {
    use Element::*;
    let types = [
        (U8, 2),
        (U8, 1),
        (U16, 1),
        (U32, 1),
        (U64, 1),
        (F16, 1),
        (F32, 1),
        (BF16, 1),
        (U8, 4),
        (S32, 1),
        (S64, 1),
    ];
    types.get(usize::try_from(code).ok()?).copied()
}

/// Its lists run outermost first, and count elements.
fn initialise_tensor_map(cx: &mut OpContext<'_>, arguments: &mut Arguments<'_>) -> Result<()> {
    let (at, base, code, rank): (Pointer, Pointer, i64, u64) = arguments.take(cx)?;
    let (sizes, strides, span, window): (Pointer, Pointer, u64, Pointer) = arguments.take(cx)?;
    let (element, packing) =
        element(code).ok_or_else(|| broken(format!("a tensor map has no element type {code}")))?;
    let swizzle = Swizzle::of_span(span)
        .ok_or_else(|| broken(format!("a tensor map has no swizzle of {span} bytes")))?;
    if !(1..=MAX_RANK as u64).contains(&rank) {
        return Err(broken(format!(
            "a tensor map needs a rank from 1 to {MAX_RANK}, not {rank}"
        )));
    }
    let mut dimensions = Vec::new();
    let item = Type::integer(64);
    for axis in (0..rank as i64).rev() {
        let mut read = |list: Pointer| {
            cx.load(list.offset(8 * axis), &item, None)?
                .to_u64("a field of the tensor map")
        };
        let size = read(sizes)?;
        let stride = read(strides)?;
        let extent = read(window)?;
        let is_innermost = dimensions.is_empty();
        if is_innermost
            && !(stride == 1 && size.is_multiple_of(packing) && extent.is_multiple_of(packing))
        {
            return Err(broken(
                "a tensor map needs a last stride of 1, and rows of whole bytes",
            ));
        }
        let stride = stride.saturating_mul(element.size()) / packing;
        let unit = if is_innermost { packing } else { 1 };
        dimensions.push(tensor_map::Dimension {
            size: (size / unit) as i64,
            byte_stride: stride as i64,
            box_extent: (extent / unit) as i64,
        });
    }
    cx.memory
        .probe(at, tensor_map::SIZE, tensor_map::ALIGNMENT, Action::Write)?;
    TensorMap::new(base, element, &dimensions, swizzle)?.write(cx, at)
}

/// The memref type of each buffer that the entry point of a Mosaic GPU module takes, up to the
/// last that it uses.
///
/// # Errors
/// If the function does not have the type of such an entry point.
pub fn buffers(entry: Op<'_>) -> Result<Vec<Option<Type>>> {
    let parameters = Signature::of(entry)
        .map(|signature| signature.parameters)
        .unwrap_or_default();
    if parameters.len() != 2 || !parameters.iter().all(Type::is_pointer) {
        return Err(
            Stop::invalid("the entry point of a Mosaic GPU module takes two pointers")
                .at(entry.id()),
        );
    }
    let mut buffers = Vec::new();
    for op in entry
        .regions()
        .flat_map(|body| body.blocks())
        .flat_map(|block| block.ops())
    {
        let index = op
            .attr("mosaic_gpu.from_kernel_arg_idx")
            .and_then(Attr::as_u64)
            .filter(|&index| index < MAX_BUFFERS);
        if let Some((index, memref)) = index.zip(op.results().next()) {
            buffers.resize(buffers.len().max(index as usize + 1), None);
            buffers[index as usize] = Some(memref.ty().clone());
        }
    }
    Ok(buffers)
}

/// Calls the entry point of a Mosaic GPU module as JAX does, with a pointer for each input and
/// then each output. A missing proxy fence is then a data race.
///
/// # Errors
/// If the function is no such entry point, or a buffer that it uses is missing or too small.
pub fn start<'p>(
    cx: &mut mliri_machine::Machine<'p>,
    entry: Op<'p>,
    buffers: &[Value],
) -> Result<()> {
    let types = self::buffers(entry)?;
    let refuse = |message: String| Stop::invalid(message).at(entry.id());
    if buffers.len() < types.len() {
        return Err(refuse(format!(
            "there are too few buffers: the kernel uses {}, but got {}",
            types.len(),
            buffers.len()
        )));
    }
    for (position, (buffer, ty)) in buffers.iter().zip(&types).enumerate() {
        let Some(ty) = ty else { continue };
        let width = ty.element().and_then(Type::bit_width).unwrap_or(0);
        let needed = ty
            .static_shape()
            .unwrap_or_default()
            .into_iter()
            .fold(width.into(), u64::saturating_mul)
            / 8;
        let size = cx
            .memory
            .extent(buffer.pointer()?)
            .map_or(0, |extent| extent.size);
        if size < needed {
            return Err(refuse(format!(
                "buffer {position} has {size} bytes, but a {ty} needs {needed}"
            )));
        }
    }
    let pointer = Signature::of(entry)
        .map(|signature| signature.parameters)
        .unwrap_or_default()
        .swap_remove(1);
    let stride = layout_of(&pointer, cx.layout())?.stride;
    let list = cx.zeroed_buffer(stride * buffers.len() as u64)?;
    for (buffer, index) in buffers.iter().zip(0..) {
        cx.store(
            list.offset(index * stride as i64),
            &buffer.pointer()?.into(),
            &pointer,
            None,
        )?;
    }
    cx.start(entry, vec![Pointer::NULL.into(), list.into()]);
    Ok(())
}
