//! Inputs as users give them, and as they are shown to users.

use mliri_interp::invocation::npy::{Array, Kind};
use mliri_interp::invocation::types::memref_type;
use mliri_interp::invocation::{Buffer, BufferId, Invocation, Region, View};
use mliri_interp::{Pointer, Program, Result, Stop, Tensor, Value};
use mliri_ir::{Op, Type, TypeKind};

use super::{Contents, Input, Passed, Quirk};
use crate::refinement::interface::Interface;
use crate::refinement::leaves;

/// One argument, apart from any machine.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Argument {
    /// For a memref, or the buffer behind a pointer, a tensor of its elements.
    pub value: Value,
    /// The parameter's type, or else a memref type that names the elements of its buffer.
    pub ty: Type,
    /// Present if the function gets this view of the buffer of the argument with this position,
    /// which may be its own.
    pub view: Option<(usize, View)>,
}

impl Argument {
    pub fn new(value: Value, ty: Type) -> Self {
        Self {
            value,
            ty,
            view: None,
        }
    }
}

/// Arguments to use in place of generated ones. They are asked for by type, since each stage of a
/// pipeline may declare its parameters in its own way.
pub trait Given: Send + Sync {
    fn count(&self) -> usize;

    /// The leading arguments, for parameters of `function` that have these types. There are no more
    /// types than [`Self::count`].
    fn input(&self, function: Op<'_>, types: &[Type], program: &Program) -> Result<Input>;
}

impl Given for Input {
    fn count(&self) -> usize {
        self.arguments.len()
    }

    fn input(&self, _: Op<'_>, _: &[Type], _: &Program) -> Result<Input> {
        Ok(self.clone())
    }
}

impl Given for Vec<Argument> {
    fn count(&self) -> usize {
        self.len()
    }

    fn input(&self, _: Op<'_>, types: &[Type], _: &Program) -> Result<Input> {
        let mut input = Input::default();
        for (position, (argument, ty)) in self.iter().zip(types).enumerate() {
            let misfit =
                || Stop::invalid(format!("argument {position} does not have the type {ty}"));
            let is_pointer = leaves::is_pointer(ty);
            if argument.ty != *ty && !is_pointer && argument.view.is_none() {
                return Err(misfit());
            }
            if !leaves::is_memref(&argument.ty) {
                input.arguments.push(Passed::Value(argument.value.clone()));
                continue;
            }
            let elements = argument.value.clone();
            input
                .buffers
                .push(Contents::new(elements, argument.ty.clone(), Some(position)));
            let (host, view) = argument.view.clone().unzip();
            let buffer = input.buffer_of(host.unwrap_or(position));
            let region = Region {
                buffer: BufferId::at(buffer.ok_or_else(misfit)?),
                view: view.map(Box::new),
            };
            input.arguments.push(match is_pointer {
                true => Passed::Pointer(region),
                false => Passed::MemRef(region, ty.clone()),
            });
        }
        Ok(input)
    }
}

fn region_of(passed: &Passed) -> Option<&Region> {
    match passed {
        Passed::Pointer(region) | Passed::MemRef(region, _) => Some(region),
        Passed::TensorMap(map) => Some(&map.tensor),
        _ => None,
    }
}

/// The elements of an array as a tensor and its memref type. `wanted` is the type of element that
/// the function takes them for, which decides where the dtype does not.
fn typed_elements(
    array: &Array,
    wanted: Option<&Type>,
    program: &Program,
) -> Result<(Value, Type)> {
    let mut array = array.clone();
    let element = match wanted.filter(|wanted| array.check_holds(wanted).is_ok()) {
        Some(wanted) => wanted.clone(),
        None if array.dtype.kind == Kind::Complex && array.dtype.size <= 16 => {
            let mut part = array.dtype;
            part.kind = Kind::Float;
            part.size /= 2;
            Type::new(TypeKind::Complex(part.element_type()))
        }
        None => {
            let element = array.dtype.element_type();
            if element.float_format().is_none() {
                array.dtype.kind = match array.dtype.size {
                    ..=8 => Kind::Signed,
                    _ => Kind::Bits,
                };
            }
            element
        }
    };
    let ty = memref_type(Some(vec![None; array.shape.len()]), element);
    Ok((array.to_value(&ty, program)?, ty))
}

impl Input {
    /// The arguments and the buffers of an invocation, for parameters of these types.
    ///
    /// # Errors
    /// If the elements of a buffer cannot be compared.
    pub fn of(invocation: Invocation, types: &[Type], program: &Program) -> Result<Self> {
        let (buffers, arguments) = invocation.into_parts();
        let mut input = Self::default();
        for (index, buffer) in buffers.into_iter().enumerate() {
            let refers_to_it =
                |passed| region_of(passed).is_some_and(|region| region.buffer.index() == index);
            let parameter = arguments.iter().position(refers_to_it);
            let users = arguments.iter().zip(types);
            let mut users = users.filter(|(passed, _)| refers_to_it(passed));
            let wanted = users.find_map(|(_, ty)| ty.element().or(ty.pointee()));
            let mut storage = None;
            let (elements, ty) = match buffer {
                Buffer::Elements(elements, ty) => (elements, ty),
                Buffer::Array(array, ty) => (array.to_value(&ty, program)?, ty),
                Buffer::Bytes(array) => typed_elements(&array, wanted, program)?,
                Buffer::Storage(bytes) => {
                    let view = parameter.and_then(|it| region_of(&arguments[it])?.view.as_ref());
                    let cast = view.and_then(|view| Some(view.cast?.dtype.element_type()));
                    let divides = |ty: &Type| {
                        let width = ty.bit_width().filter(|width| matches!(width, 16 | 32 | 64));
                        width.is_some_and(|width| bytes.bytes.len() % (width as usize / 8) == 0)
                    };
                    let element = wanted.cloned().or(cast).filter(divides);
                    storage = Some(bytes);
                    let ty = memref_type(Some(vec![None]), element.unwrap_or(Type::integer(8)));
                    (Tensor::zeros(&[0], 8)?.into(), ty)
                }
            };
            input.buffers.push(Contents {
                storage,
                ..Contents::new(elements, ty, parameter)
            });
        }
        input.arguments = arguments.into();
        Ok(input)
    }

    /// The arguments, and whether they are all that it takes to make the call again.
    pub(crate) fn shown(&self, interface: &Interface<'_>) -> (Vec<Argument>, bool) {
        let input = self.laid_out();
        let input = input.as_deref().unwrap_or(self);
        let mut is_complete = input.links.is_empty() && input.globals.is_empty();
        is_complete &= input.answers.is_none();
        let mut arguments = Vec::new();
        for (position, parameter) in interface.parameters.iter().enumerate() {
            let argument = input.shown_argument(position, &parameter.ty);
            is_complete &= argument.is_some();
            let stand_in = || Argument::new(Pointer::NULL.into(), parameter.ty.clone());
            arguments.push(argument.unwrap_or_else(stand_in));
        }
        for quirk in &input.quirks {
            let view = match *quirk {
                Quirk::Shifted { parameter, bytes } => {
                    view_at(&arguments[parameter], bytes, interface).map(|view| (parameter, view))
                }
                _ => None,
            };
            match view {
                Some(view) => arguments[view.0].view = Some(view.clone()),
                None => is_complete = false,
            }
        }
        (arguments, is_complete)
    }

    fn shown_argument(&self, position: usize, ty: &Type) -> Option<Argument> {
        let passed = &self.arguments[position];
        if let Passed::Value(value) = passed {
            return Some(Argument::new(value.clone(), ty.clone()));
        }
        let region = region_of(passed)?;
        let seen = &self.buffers[region.buffer.index()];
        let host = seen.parameter.filter(|_| seen.storage.is_none())?;
        let view = region.view.as_deref().cloned();
        let is_whole = host == position && view.is_none();
        Some(Argument {
            value: seen.elements.clone(),
            ty: seen.ty.clone(),
            view: (!is_whole).then(|| (host, view.unwrap_or_default())),
        })
    }
}

/// The view that starts this many bytes into the buffer of an argument, if an element starts there.
fn view_at(argument: &Argument, bytes: u64, interface: &Interface<'_>) -> Option<View> {
    let stride = interface.layout.layout(argument.ty.element()?)?.stride;
    let is_at_element = argument.view.is_none() && bytes.is_multiple_of(stride);
    is_at_element.then(|| View {
        offset: (bytes / stride) as i64,
        ..View::default()
    })
}
