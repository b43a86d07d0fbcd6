//! Naming the argument of a kernel that a faulty access went through.

use mliri_ir::{Attr, AttrKind, OpId, Type};

use super::OpContext;
use crate::stop::{AccessFault, Stop, Violation};
use crate::value::{Pointer, Value, Values};

/// A call of a kernel.
#[derive(Clone)]
pub(crate) struct KernelCall {
    pub function: OpId,
    pub arguments: Values,
}

fn first_element(argument: &Value) -> Option<Pointer> {
    match argument {
        Value::Pointer(pointer) => Some(*pointer),
        Value::MemRef(memref) => Some(memref.base),
        _ => None,
    }
}

impl OpContext<'_> {
    /// The argument that a parameter of the running kernel got, if that is what the value is.
    pub fn kernel_argument(&self, parameter: mliri_ir::Value<'_>) -> Option<&Value> {
        let call = self.threads.kernel_call()?;
        let entry = self.program.module().op(call.function).region(0).entry()?;
        let index = entry.arguments().position(|other| other == parameter)?;
        call.arguments.get(index)
    }

    /// Adds the argument and the element to a fault of an access.
    pub(super) fn name_argument(&self, stop: Stop) -> Stop {
        match stop
            .access_fault()
            .and_then(|fault| self.describe_element(fault))
        {
            Some(note) => stop.with_note(None, note),
            None => stop,
        }
    }

    fn describe_element(&self, fault: &AccessFault) -> Option<String> {
        let call = self.threads.kernel_call()?;
        let inside = match fault.violation {
            Violation::OutOfBounds { offset, .. } => fault.address.wrapping_sub(offset as u64),
            _ => fault.address,
        };
        let pointers = call
            .arguments
            .iter()
            .enumerate()
            .filter_map(|(index, argument)| {
                let pointer = first_element(argument)?;
                let extent = self.memory.extent(pointer)?;
                extent
                    .touches(inside)
                    .then_some((index, pointer.address(), extent))
            });
        // Of several views of one buffer, the one that starts last before the access is meant.
        let (index, start, extent) =
            pointers.min_by_key(|&(_, start, _)| fault.address.wrapping_sub(start))?;
        let address = match fault.violation {
            Violation::Race { offset, .. } => extent.base + offset,
            _ => fault.address,
        };
        let function = self.program.module().op(call.function);
        let parameter = function.regions().next()?.entry()?.arguments().nth(index)?;
        let attributes = function.attr("arg_attrs").and_then(Attr::as_array);
        // A pointer with no element type may have it in an attribute.
        let stated = match attributes.and_then(|all| all.get(index)).map(Attr::kind) {
            Some(AttrKind::Dictionary(entries)) => {
                entries.iter().find_map(|(_, attr)| attr.as_type())
            }
            _ => None,
        };
        let ty = parameter.ty();
        let element = ty.pointee().or(ty.element()).or(stated);
        let (unit, size) = match element.and_then(Type::bit_width) {
            Some(width) => ("element", u64::from(width.div_ceil(8).next_power_of_two())),
            None => ("byte", 1),
        };
        let position = (address.wrapping_sub(start) as i64).div_euclid(size as i64);
        let count = (extent.base + extent.size).saturating_sub(start) / size;
        let name = parameter.name();
        Some(format!(
            "that is {unit} {position} of argument {index}, `{name}`, which has {count} {unit}s"
        ))
    }
}
