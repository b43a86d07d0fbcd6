//! Between the library's values and the machine's. What one side cannot hold is refused, never
//! approximated.

use dashu_int::IBig;
use mliri_interp::MemRefs;
use mliri_interp::invocation::types::{admits_shape, field_types};
use mliri_interp::{self as interp, Fill, NO_OP, OpContext, Program, Result, Stop};
use mliri_ir::{IntegerSign, Type, TypeKind};
use mliri_semantics::{Cause, Number, Poison, float};

use crate::module::is_memref;
use crate::value::{Pointer, Tensor, Value};

const MAX_ELEMENTS: usize = 1 << 24;
const MAX_NESTING: u32 = 64;

pub(crate) fn check_nesting(ty: &Type) -> Result<()> {
    if ty.depth() > MAX_NESTING {
        return Err(Stop::limit(format!(
            "a value's type nests more than {MAX_NESTING} deep"
        )));
    }
    Ok(())
}

/// A memref gives its elements.
pub(crate) fn read(value: &interp::Value, ty: &Type, machine: &mut OpContext<'_>) -> Result<Value> {
    match value {
        interp::Value::MemRef(memref) if memref.base.is_defined() => {
            outward(&machine.memref_elements(value, ty)?.into(), ty)
        }
        _ => outward(value, ty),
    }
}

/// A memref gives the pointer that it is based on.
pub(crate) fn outward(value: &interp::Value, ty: &Type) -> Result<Value> {
    check_nesting(ty)?;
    let unsupported = || Stop::unsupported(format!("this value of type {ty} as a Rust value"));
    Ok(match value {
        interp::Value::Number(number) => outward_number(number, ty).ok_or_else(unsupported)?,
        interp::Value::Pointer(pointer) => outward_pointer(*pointer),
        interp::Value::MemRef(memref) => outward_pointer(memref.base),
        interp::Value::Fields(fields) => {
            let parts = fields.iter().zip(field_types(ty).ok_or_else(unsupported)?);
            Value::Fields(
                parts
                    .map(|(field, ty)| outward(field, ty))
                    .collect::<Result<_>>()?,
            )
        }
        interp::Value::Tensor(tensor) if tensor.len() > MAX_ELEMENTS => {
            return Err(Stop::limit(format!(
                "a Rust value can have at most {MAX_ELEMENTS} elements"
            )));
        }
        interp::Value::Tensor(tensor) => {
            let element = ty.element().ok_or_else(unsupported)?;
            let elements = tensor
                .iter()
                .map(|lane| outward(&lane, element))
                .collect::<Result<_>>()?;
            Value::Tensor(Tensor {
                shape: tensor.shape().into(),
                elements,
            })
        }
        interp::Value::Opaque(_) => return Err(unsupported()),
    })
}

/// `None` if no [`Value`] holds the number exactly.
fn outward_number(number: &Number, ty: &Type) -> Option<Value> {
    Some(match ty.kind() {
        _ if !number.is_defined() => undefined(number.as_poison()),
        TypeKind::Float(format) if format.width() <= 64 => {
            Value::Float(float::to_f64(*format, number)?)
        }
        TypeKind::Float(_) => return None,
        _ if number.width() == 1 => Value::Bool(number.to_bool()?),
        TypeKind::Integer {
            sign: IntegerSign::Unsigned,
            ..
        } => Value::Int(number.to_u128()?.try_into().ok()?),
        _ => Value::Int(number.to_bigint()?.try_into().ok()?),
    })
}

fn outward_pointer(pointer: interp::Pointer) -> Value {
    if pointer.is_defined() {
        Value::Pointer(Pointer(pointer))
    } else {
        undefined(pointer.as_poison())
    }
}

fn undefined(poison: Option<Poison>) -> Value {
    if poison.is_some() {
        Value::Poison
    } else {
        Value::Undef
    }
}

/// Makes the machine's values. Their poison is blamed on `poison`.
#[derive(Clone, Copy)]
pub(crate) struct Maker<'p> {
    program: &'p Program,
    poison: Poison,
}

impl<'p> Maker<'p> {
    pub fn of_arguments(program: &'p Program) -> Self {
        Self {
            program,
            poison: Poison {
                cause: Cause::Argument,
                op: NO_OP,
            },
        }
    }

    pub fn of_results(program: &'p Program, op: mliri_ir::OpId) -> Self {
        Self {
            program,
            poison: Poison {
                cause: Cause::Supplied,
                op: op.0,
            },
        }
    }

    /// A result of a supplied op. A memref, and the buffer behind a pointer, are allocated.
    pub fn make(
        self,
        value: &Value,
        ty: &Type,
        machine: &mut OpContext<'_>,
    ) -> Result<interp::Value> {
        match value {
            Value::Bytes(bytes) if ty.is_pointer() => Ok(machine.buffer(bytes)?.into()),
            Value::Array(array) if ty.is_pointer() => {
                Ok(machine.buffer(&array.defined()?.data)?.into())
            }
            Value::Tensor(_) | Value::Array(_) if is_memref(ty) => {
                machine.memref_argument(self.plain(value, ty)?.tensor()?, ty)
            }
            _ => self.plain(value, ty),
        }
    }

    /// For a memref, the tensor of its elements.
    pub fn plain(self, value: &Value, ty: &Type) -> Result<interp::Value> {
        check_nesting(ty)?;
        let misfit = || {
            Stop::invalid(format!(
                "{:.100} does not fit the type {ty}",
                format!("{value:?}")
            ))
        };
        let integer_width = ty.bit_width().filter(|_| ty.float_format().is_none());
        match (value, value.as_int()) {
            (Value::Poison, _) => {
                interp::Value::filled(ty, Fill::Poison(self.poison), self.program.layout())
            }
            (Value::Undef, _) => interp::Value::filled(ty, Fill::Undef, self.program.layout()),
            (_, Some(integer)) => {
                let needed = if integer < 0 {
                    129 - integer.leading_ones()
                } else {
                    128 - integer.leading_zeros()
                };
                let width = integer_width
                    .filter(|&width| needed <= width)
                    .ok_or_else(misfit)?;
                Ok(Number::from_bigint(width, &IBig::from(integer)).into())
            }
            (Value::Float(real), _) => {
                Ok(float::from_f64(ty.float_format().ok_or_else(misfit)?, *real).into())
            }
            (Value::Pointer(pointer), _) if ty.is_pointer() => Ok(pointer.0.into()),
            (Value::Array(array), _) => array.defined()?.to_value(ty, self.program),
            (Value::Fields(fields), _) => {
                let types = field_types(ty)
                    .filter(|types| types.len() == fields.len())
                    .ok_or_else(misfit)?;
                let fields = fields
                    .iter()
                    .zip(types)
                    .map(|(field, ty)| self.plain(field, ty));
                Ok(interp::Value::from_fields(fields.collect::<Result<_>>()?))
            }
            (Value::Tensor(Tensor { shape, elements }), _) => {
                let element = ty
                    .element()
                    .filter(|element| {
                        !is_memref(element) && admits_shape(ty, shape, self.program.layout())
                    })
                    .ok_or_else(misfit)?;
                Ok(
                    interp::Tensor::from_fn(shape, |index| self.plain(&elements[index], element))?
                        .into(),
                )
            }
            _ => Err(misfit()),
        }
    }
}
