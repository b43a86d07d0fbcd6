//! What ops of several dialects do with a whole memref.

use mliri_ir::Type;
use mliri_machine::OpContext;
use mliri_machine::memory::Kind;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Fill, MemRef, Tensor, Value};

use super::allocation::allocate;
use super::layout::{conform, irregular_map};
use super::view::View;
use crate::shape::{check_same_shape, check_shape, sizes_of};

/// What One-Shot Bufferize asks of the memory that it allocates.
const BUFFER_ALIGNMENT: u64 = 64;

/// "It acts as an assertion that fails at runtime if the dynamic dimensions disagree."
pub fn cast(cx: &OpContext<'_>, value: &Value, from: &Type, to: &Type) -> Result<Value> {
    let memref = value.memref()?;
    if !memref.base.is_defined() {
        let fill = memref.base.as_poison().map_or(Fill::Undef, Fill::Poison);
        return Value::filled(to, fill, cx.layout());
    }
    if irregular_map(from)? != irregular_map(to)? {
        return Err(Stop::unsupported(format!(
            "a cast from {from} to {to}, one of which has no strides"
        )));
    }
    Ok(conform(memref.clone(), to)?.into())
}

/// Copies each element. The shapes must agree. Where the two overlap, every element is read before
/// any is written.
pub fn copy(cx: &mut OpContext<'_>, source: &View, target: &View) -> Result<()> {
    check_same_shape(source.sizes(), target.sizes())?;
    let axis = source
        .first_contiguous_axis()
        .max(target.first_contiguous_axis());
    if axis > 0 && source.memref().base.allocation() == target.memref().base.allocation() {
        let elements = source.read(cx)?;
        return target.write(cx, &elements);
    }
    let size = source.run_size(axis);
    source.for_each_run(axis, |outer, address| {
        cx.memory
            .copy(target.address_unchecked(outer)?, address, size)
    })
}

/// Frees the allocation behind any view of it, as the compiler's own deallocation passes expect.
pub fn deallocate(cx: &mut OpContext<'_>, memref: &MemRef) -> Result<()> {
    if memref.allocated.is_null() {
        return Ok(());
    }
    cx.memory
        .free(memref.allocated.defined("the memref")?, Kind::Heap)
}

/// The elements that the buffer has now.
pub fn tensor_of(cx: &mut OpContext<'_>, buffer: &View, ty: &Type) -> Result<Value> {
    check_shape(ty, buffer.sizes())?;
    Ok(buffer.read(cx)?.into())
}

/// A new buffer with the tensor's elements. The program may free it, and need not.
pub fn buffer_of(cx: &mut OpContext<'_>, tensor: &Tensor, ty: &Type) -> Result<View> {
    let sizes = sizes_of(tensor.shape());
    let buffer = allocate(cx, ty, &sizes, &[], Kind::Heap, Some(BUFFER_ALIGNMENT))?;
    cx.make_collectable(buffer.memref().allocated, |cx, pointer| {
        if let Some(id) = pointer.allocation() {
            cx.memory.release(id);
        }
    });
    buffer.write(cx, tensor)?;
    Ok(buffer)
}
