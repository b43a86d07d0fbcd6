//! What is passed for a parameter.

use mliri_ir::Type;

use super::buffer::{BufferId, check_element_size};
use super::region::{Buffers, Region};
use super::types::TensorMapKind;
use crate::{Machine, Result, Stop, Tensor, Value, encode_tensor_map};

#[derive(Clone)]
pub enum Argument {
    /// A value that refers to no buffer.
    Value(Value),
    /// A struct or a tuple.
    Fields(Vec<Argument>),
    /// An array or a vector of one dimension.
    Elements(Vec<Argument>),
    /// A pointer to the first element of the region.
    Pointer(Region),
    /// The region as a memref of this type.
    MemRef(Region, Type),
    /// A whole buffer as the lowering to LLVM passes a memref, in several parameters: two pointers,
    /// and then the offset, the sizes and the strides as integers of `index_width` bits.
    Descriptor { buffer: BufferId, index_width: u32 },
    /// A pointer to a tensor map that the host has made.
    TensorMap(Box<TensorMap>),
}

/// The arguments of CUDA's `cuTensorMapEncodeTiled` and its kin.
#[derive(Clone)]
pub struct TensorMap {
    pub tensor: Region,
    /// The default is the type of the buffer's elements.
    pub element: Option<Type>,
    /// The extents of the box that a copy moves, outermost first.
    pub window: Vec<i64>,
    /// 32, 64 or 128 bytes, or `None` for no swizzle.
    pub swizzle: Option<u64>,
    /// Whether a load gives NaNs outside the tensor, in place of zeros.
    pub fills_with_nan: bool,
    pub kind: TensorMapKind,
}

impl Argument {
    /// Adds the value of this argument to `values`, or the several values of a descriptor.
    #[inline]
    pub(super) fn pass(
        &self,
        buffers: Buffers<'_>,
        machine: &mut Machine<'_>,
        values: &mut Vec<Value>,
    ) -> Result<()> {
        let value = match self {
            Self::Value(value) => value.clone(),
            Self::Fields(fields) => Value::from_fields(pass_all(fields, buffers, machine)?),
            Self::Elements(elements) => {
                Tensor::from_values(&pass_all(elements, buffers, machine)?)?.into()
            }
            Self::Pointer(region) => region.pointer(buffers, machine)?.into(),
            Self::MemRef(region, ty) => region.memref(ty, buffers, machine)?,
            Self::TensorMap(map) => {
                let buffer = &buffers.described[map.tensor.buffer.index()];
                let element = map.element.clone().unwrap_or_else(|| buffer.element_type());
                let size = map.tensor.element_size(buffers, machine)? as u64;
                check_element_size(size, &element, machine.program().layout())?;
                map.encode(&element, buffers, machine)?
            }
            &Self::Descriptor {
                buffer,
                index_width,
            } => {
                let memref = buffers.placed[buffer.index()].memref.memref()?;
                values.extend([memref.allocated.into(), memref.base.into()]);
                for &integer in [memref.offset]
                    .iter()
                    .chain(&memref.sizes)
                    .chain(&memref.strides)
                {
                    values.push(narrow_index(integer, index_width)?);
                }
                return Ok(());
            }
        };
        values.push(value);
        Ok(())
    }
}

fn pass_all(
    arguments: &[Argument],
    buffers: Buffers<'_>,
    machine: &mut Machine<'_>,
) -> Result<Vec<Value>> {
    let mut values = Vec::new();
    for argument in arguments {
        argument.pass(buffers, machine, &mut values)?;
    }
    Ok(values)
}

impl TensorMap {
    /// The smallest unit that a swizzle moves, which as a span means no swizzle.
    const UNSWIZZLED_BYTES: u64 = 16;

    fn encode(
        &self,
        element: &Type,
        buffers: Buffers<'_>,
        machine: &mut Machine<'_>,
    ) -> Result<Value> {
        let tensor = self.tensor.strided(None, buffers, machine)?;
        let swizzle = self.swizzle.unwrap_or(Self::UNSWIZZLED_BYTES);
        let map = encode_tensor_map(
            machine,
            &tensor,
            element,
            &self.window,
            swizzle,
            self.fills_with_nan,
            &self.kind,
        );
        map.map(Value::from).map_err(|stop| match stop.reason() {
            // It is the caller who has broken the rule, and not the program.
            crate::Reason::Undefined(_) => Stop::invalid(stop.message()),
            _ => stop,
        })
    }
}

/// An index as the integer that a lowering with indices of `width` bits takes.
pub fn narrow_index(index: i64, width: u32) -> Result<Value> {
    let dropped_bits = 64u32.saturating_sub(width);
    if (index << dropped_bits) >> dropped_bits != index {
        let message = format!("the index {index} where an index has {width} bits");
        return Err(Stop::unsupported(message));
    }
    Ok(Value::int(width, index))
}
