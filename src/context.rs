//! What a supplied op or function sees.

use std::fmt;

use mliri_interp::invocation::MaskedArray;
use mliri_interp::{self as interp, MemRefs, OpContext, Stop};
use mliri_ir::{Attr, Type};

use crate::array::Array;
use crate::conversion::{self, Maker};
use crate::error::Error;
use crate::module::{Op, is_memref};
use crate::value::{Pointer, Value};

/// What a supplied op or function sees. Its accesses to memory are checked like the program's own.
///
/// Every method that can fail gives an error for the caller to return, which ends the run at this
/// op.
pub struct Context<'a, 'm> {
    machine: &'a mut OpContext<'m>,
    op: mliri_ir::Op<'m>,
    operands: &'a [interp::Value],
    types: &'a [Type],
    /// The machine's last complaint, which has more history than the error that it became.
    fault: Option<Stop>,
}

impl<'m> Context<'_, 'm> {
    /// Runs a user's closure on `operands`, which have these `types`.
    pub(crate) fn call<T>(
        machine: &mut OpContext<'m>,
        op: mliri_ir::Op<'m>,
        operands: &[interp::Value],
        types: &[Type],
        body: impl FnOnce(&mut Context<'_, 'm>) -> Result<T, Error>,
    ) -> interp::Result<T> {
        let mut context = Context {
            machine,
            op,
            operands,
            types,
            fault: None,
        };
        body(&mut context).map_err(|error| match context.fault {
            // The machine's own error has its history.
            Some(stop) if stop.message() == error.message() => stop,
            _ => error.into_stop(),
        })
    }

    /// The op, or the declaration of the function.
    pub fn op(&self) -> Op<'m> {
        Op(self.op)
    }

    fn attempt<T>(
        &mut self,
        work: impl FnOnce(&mut Self) -> interp::Result<T>,
    ) -> Result<T, Error> {
        work(self).map_err(|stop| Error::placed(self.fault.insert(stop).clone(), self.op.module()))
    }

    fn typed(&self, index: usize) -> interp::Result<(interp::Value, Type)> {
        let found = self
            .operands
            .get(index)
            .cloned()
            .zip(self.types.get(index).cloned());
        found
            .ok_or_else(|| Stop::invalid(format!("there is no operand {index} of a declared type")))
    }

    /// How many operands or arguments there are.
    pub fn operand_count(&self) -> usize {
        self.operands.len()
    }

    /// An operand or argument, which may be poison or undef. A memref gives its elements.
    ///
    /// # Errors
    /// If there is no such operand, or it has no [`Value`].
    pub fn operand(&mut self, index: usize) -> Result<Value, Error> {
        self.attempt(|context| {
            context
                .typed(index)
                .and_then(|(value, ty)| conversion::read(&value, &ty, context.machine))
        })
    }

    /// An operand or argument that has elements, packed. Its poison and undef are masked.
    ///
    /// # Errors
    /// If there is no such operand, or no dtype holds its elements.
    pub fn array(&mut self, index: usize) -> Result<Array, Error> {
        self.attempt(|context| {
            let (value, ty) = context.typed(index)?;
            MaskedArray::of_value(&value, &ty, context.machine).map(Array::of_run)
        })
    }

    /// The types of the operands or arguments.
    pub fn operand_types(&self) -> Vec<crate::Type> {
        self.types.iter().cloned().map(crate::Type).collect()
    }

    fn defined<T>(
        &mut self,
        index: usize,
        what: &str,
        pick: fn(&Value) -> Option<T>,
    ) -> Result<T, Error> {
        self.attempt(|context| {
            context
                .typed(index)?
                .0
                .require_defined(&format!("operand {index}"))
        })?;
        pick(&self.operand(index)?)
            .ok_or_else(|| Error::invalid(format!("operand {index} is not {what}")))
    }

    /// An integer operand.
    ///
    /// # Errors
    /// If it is no integer. Poison or undef is undefined behaviour.
    pub fn int(&mut self, index: usize) -> Result<i128, Error> {
        self.defined(index, "an integer", Value::as_int)
    }

    /// A float operand.
    ///
    /// # Errors
    /// As [`Self::int`].
    pub fn float(&mut self, index: usize) -> Result<f64, Error> {
        self.defined(index, "a float", Value::as_float)
    }

    /// A pointer operand.
    ///
    /// # Errors
    /// As [`Self::int`].
    pub fn pointer(&mut self, index: usize) -> Result<Pointer, Error> {
        self.defined(index, "a pointer", |value| {
            if let Value::Pointer(pointer) = *value {
                Some(pointer)
            } else {
                None
            }
        })
    }

    /// A number, an array of integers or dense elements. [`Op::attribute`] gives any other kind.
    ///
    /// # Errors
    /// If the op has no such attribute, or it is of another kind.
    pub fn attribute(&mut self, name: &str) -> Result<Value, Error> {
        let attr = self.op.attr(name).ok_or_else(|| {
            Error::invalid(format!("`{}` needs the attribute `{name}`", self.op.name()))
        })?;
        if let Some(integers) = Attr::as_dense_array(attr) {
            return Ok(integers.to_vec().into());
        }
        let ty = attr.ty().ok_or_else(|| {
            Error::invalid(format!("the attribute `{name}` is no number or tensor"))
        })?;
        let module = self.op.module();
        let layout = self.machine.program().layout();
        self.attempt(|_| {
            conversion::outward(&interp::Value::from_attr(attr, ty, module, layout)?, ty)
        })
    }

    /// Replaces all the elements of a memref operand.
    ///
    /// # Errors
    /// If the elements do not fit the memref, or the write is undefined.
    pub fn store(&mut self, index: usize, elements: impl Into<Value>) -> Result<(), Error> {
        self.attempt(|context| {
            let (memref, ty) = context.typed(index)?;
            let elements = Maker::of_results(context.machine.program(), context.op.id())
                .plain(&elements.into(), &ty)?;
            let has_shape = |sizes: &[usize]| {
                memref.memref().is_ok_and(|memref| {
                    memref
                        .sizes
                        .iter()
                        .map(|&size| size as usize)
                        .eq(sizes.iter().copied())
                })
            };
            if !is_memref(&ty) || !has_shape(elements.tensor()?.shape()) {
                return Err(Stop::invalid(format!(
                    "operand {index} is no memref with the shape of these elements"
                )));
            }
            context
                .machine
                .set_memref_elements(&memref, &ty, elements.tensor()?)
        })
    }

    /// Reads bytes of memory.
    ///
    /// # Errors
    /// If the read is undefined, or a byte is poison or undef.
    pub fn read(&mut self, pointer: Pointer, size: u64) -> Result<Vec<u8>, Error> {
        self.attempt(|context| {
            context
                .machine
                .memory()
                .read_bytes(pointer.0, size, "a byte that is read")
                .map(<[u8]>::to_vec)
        })
    }

    /// Writes bytes of memory.
    ///
    /// # Errors
    /// If the write is undefined.
    pub fn write(&mut self, pointer: Pointer, bytes: &[u8]) -> Result<(), Error> {
        self.attempt(|context| context.machine.memory().write_bytes(pointer.0, bytes))
    }

    /// Adds to the program's standard output.
    pub fn print(&mut self, text: impl AsRef<[u8]>) {
        self.machine.print(text.as_ref());
    }
}

impl fmt::Debug for Context<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context")
            .field("op", &self.op())
            .finish_non_exhaustive()
    }
}
