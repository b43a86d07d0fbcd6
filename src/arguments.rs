//! From the values that a caller gives to the buffers and arguments of an invocation.

use mliri_interp::invocation::types::field_types;
use mliri_interp::invocation::{self, Argument, BufferId, Invocation, Region};
use mliri_interp::{Program, Result, Stop};
use mliri_ir::Type;

use crate::buffer::{Buffer, View};
use crate::conversion::{Maker, check_nesting};
use crate::module::is_memref;
use crate::value::Value;

/// Adds arguments to an invocation.
pub(crate) struct Binder<'p> {
    program: &'p Program,
    pub invocation: Invocation,
    /// Each [`Buffer`] is added once, however many arguments see it.
    pub shared: Vec<(Buffer, BufferId)>,
}

impl<'p> Binder<'p> {
    pub fn new(program: &'p Program, invocation: Invocation) -> Self {
        Self {
            program,
            invocation,
            shared: Vec::new(),
        }
    }

    pub fn share(&mut self, buffer: &Buffer) -> BufferId {
        if let Some(&(_, id)) = self.shared.iter().find(|(known, _)| known == buffer) {
            return id;
        }
        let storage = invocation::Buffer::Storage(buffer.0.clone());
        let id = self.invocation.add_buffer(storage);
        self.shared.push((buffer.clone(), id));
        id
    }

    /// Adds the next argument. Gives the buffer that was made for it alone, if one was.
    pub fn pass(&mut self, value: &Value, ty: &Type) -> Result<Option<BufferId>> {
        let own_buffer = self.buffer_for(value, ty)?;
        let own_buffer = own_buffer.map(|buffer| self.invocation.add_buffer(buffer));
        let argument = match own_buffer {
            Some(buffer) => reference_to(Region::whole(buffer), ty),
            None => self.argument(value, ty)?,
        };
        self.invocation.add_argument(argument);
        Ok(own_buffer)
    }

    fn buffer_for(&self, value: &Value, ty: &Type) -> Result<Option<invocation::Buffer>> {
        let buffer = match value {
            Value::Bytes(bytes) if ty.is_address() => invocation::Buffer::of_bytes(bytes.clone()),
            Value::Array(array) if ty.is_address() || is_memref(ty) => {
                invocation::Buffer::of_array(array.defined()?.clone(), ty, self.program.layout())?
            }
            Value::Tensor(_) if is_memref(ty) => {
                let elements = Maker::of_arguments(self.program).plain(value, ty)?;
                invocation::Buffer::Elements(elements, ty.clone())
            }
            _ => return Ok(None),
        };
        Ok(Some(buffer))
    }

    fn argument(&mut self, value: &Value, ty: &Type) -> Result<Argument> {
        check_nesting(ty)?;
        match (value, field_types(ty)) {
            (Value::View(view), _) => self.view(view, ty),
            (Value::Fields(fields), Some(types)) if fields.len() == types.len() => {
                let pairs = fields.iter().zip(types);
                let fields = pairs.map(|(field, ty)| self.argument(field, ty));
                Ok(Argument::Fields(fields.collect::<Result<_>>()?))
            }
            _ => Maker::of_arguments(self.program)
                .plain(value, ty)
                .map(Argument::Value),
        }
    }

    fn view(&mut self, view: &View, ty: &Type) -> Result<Argument> {
        let region = Region {
            buffer: self.share(&view.buffer),
            view: Some(Box::new(view.of_invocation())),
        };
        match &view.tensor_map {
            Some(map) if ty.is_address() || ty.descriptor_block().is_some() => {
                Ok(Argument::TensorMap(Box::new(invocation::TensorMap {
                    tensor: region,
                    element: Some(map.element.0.clone()),
                    window: map.window.clone(),
                    swizzle: map.swizzle,
                    fills_with_nan: map.fills_with_nan,
                    kind: map.kind.clone(),
                })))
            }
            None if ty.is_address() || is_memref(ty) => Ok(reference_to(region, ty)),
            _ => Err(Stop::invalid(format!(
                "a view of {:?} does not fit the type {ty}",
                view.buffer
            ))),
        }
    }
}

fn reference_to(region: Region, ty: &Type) -> Argument {
    if is_memref(ty) {
        Argument::MemRef(region, ty.clone())
    } else {
        Argument::Pointer(region)
    }
}
