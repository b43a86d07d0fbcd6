//! One call of a function, with all that its caller decides.
//!
//! An input is that of an ordinary caller, and a list of [`Quirk`]s: the ways in which this caller
//! is unusual. Taking a quirk away leaves a valid input, which shows what a mismatch needs.

mod given;
mod quirk;
mod sharing;

use std::sync::Arc;

pub(crate) use mliri_interp::invocation::Argument as Passed;
use mliri_interp::invocation::{BufferId, Region, Storage, View};
use mliri_interp::{Indeterminate, Value, lane_count};
use mliri_ir::Type;
use smallvec::SmallVec;

pub use self::given::{Argument, Given};
pub(crate) use self::quirk::Quirk;
use super::events::Answers;
use super::interface::Interface;

/// A buffer that the caller owns.
#[derive(Clone)]
pub(crate) struct Contents {
    /// A tensor.
    pub elements: Value,
    /// The memref type that says how they are laid out.
    pub ty: Type,
    /// The parameter that it was made for, unless only a field or other memory points to it.
    pub parameter: Option<usize>,
    /// Bytes that a host has given. They stand in for `elements`, and are compared as `ty`.
    pub storage: Option<Arc<Storage>>,
}

impl Contents {
    pub fn new(elements: Value, ty: Type, parameter: Option<usize>) -> Self {
        Self {
            elements,
            ty,
            parameter,
            storage: None,
        }
    }
}

/// Memory of the caller's.
#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Object {
    Buffer(usize),
    Global(Arc<str>),
}

/// A pointer that lies in the caller's memory.
#[derive(Clone)]
pub(crate) struct Link {
    pub holder: Object,
    /// In bytes.
    pub offset: u64,
    /// What it points to, unless it is null.
    pub target: Option<Object>,
}

/// What a global holds when the call begins.
#[derive(Clone)]
pub(crate) struct GlobalContents {
    pub name: Arc<str>,
    pub elements: Value,
    pub ty: Type,
    /// The program only declares it, so any contents are ordinary.
    pub is_external: bool,
}

/// The arguments of one call, and the memory and the functions that the call finds around it.
#[derive(Clone, Default)]
pub struct Input {
    /// One for each parameter of the interface.
    pub(crate) arguments: SmallVec<[Passed; 4]>,
    /// By [`BufferId::index`].
    pub(crate) buffers: Vec<Contents>,
    pub(crate) links: Vec<Link>,
    /// The other globals have their initial values.
    pub(crate) globals: Vec<GlobalContents>,
    /// Present if the function calls code that the program does not have.
    pub(crate) answers: Option<Answers>,
    pub(crate) quirks: Vec<Quirk>,
    /// It is one of the first few, and its [values](Self::values) tell it from all others of the
    /// function. The stages of a pipeline keep their runs on such an input.
    pub(crate) is_early: bool,
}

impl std::fmt::Debug for Input {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Input").finish_non_exhaustive()
    }
}

/// The region that starts at the element `offset` of a buffer, for a pointer.
pub(crate) fn region_from(buffer: usize, offset: usize) -> Region {
    let view = (offset > 0).then(|| View {
        offset: offset as i64,
        ..View::default()
    });
    Region {
        buffer: BufferId::at(buffer),
        view: view.map(Box::new),
    }
}

impl Input {
    /// The position of the buffer that was made for a parameter.
    pub(crate) fn buffer_of(&self, parameter: usize) -> Option<usize> {
        let is_it = |buffer: &Contents| buffer.parameter == Some(parameter);
        self.buffers.iter().position(is_it)
    }

    /// The arguments that are values, and the contents of the buffers and the globals.
    pub(crate) fn values(&self) -> impl Iterator<Item = &Value> {
        let arguments = self.arguments.iter().filter_map(|passed| match passed {
            Passed::Value(value) => Some(value),
            _ => None,
        });
        let buffers = self.buffers.iter().map(|buffer| &buffer.elements);
        let globals = self.globals.iter().map(|global| &global.elements);
        arguments.chain(buffers).chain(globals)
    }

    /// As [`Self::values`], each with its type.
    pub(crate) fn values_mut<'a>(
        &'a mut self,
        interface: &'a Interface<'_>,
    ) -> impl Iterator<Item = (&'a mut Value, &'a Type)> {
        let typed = self.arguments.iter_mut().zip(&interface.parameters);
        let arguments = typed.filter_map(|(passed, parameter)| match passed {
            Passed::Value(value) => Some((value, &parameter.ty)),
            _ => None,
        });
        let buffers = self.buffers.iter_mut();
        let globals = self.globals.iter_mut();
        arguments
            .chain(buffers.map(|buffer| (&mut buffer.elements, &buffer.ty)))
            .chain(globals.map(|global| (&mut global.elements, &global.ty)))
    }

    pub(crate) fn element_count(&self) -> usize {
        let tensors = self.values().filter_map(|value| match value {
            Value::Tensor(tensor) => Some(lane_count(tensor.shape())),
            _ => None,
        });
        tensors.fold(0, usize::saturating_add)
    }

    pub(crate) fn has_undef(&self) -> bool {
        self.values()
            .any(|value| value.contains(Indeterminate::Undef))
    }

    /// Words for a buffer, such as "argument 1".
    pub(crate) fn name_of_buffer(&self, index: usize) -> String {
        if let Some(parameter) = self.buffers.get(index).and_then(|buffer| buffer.parameter) {
            return format!("argument {parameter}");
        }
        let Some(link) = self
            .links
            .iter()
            .find(|link| link.target == Some(Object::Buffer(index)))
        else {
            return format!("buffer {index}");
        };
        format!("what {} points to", self.name_of_link(link))
    }

    pub(crate) fn name_of_object(&self, object: &Object) -> String {
        match object {
            Object::Buffer(index) => self.name_of_buffer(*index),
            Object::Global(name) => format!("@{name}"),
        }
    }

    pub(crate) fn name_of_link(&self, link: &Link) -> String {
        format!(
            "byte {} of {}",
            link.offset,
            self.name_of_object(&link.holder)
        )
    }

    /// Each way in which the caller is unusual, as a clause such as "%a and %b overlap".
    pub(crate) fn needs(&self, interface: &Interface<'_>) -> Vec<String> {
        let mut needs = Vec::from_iter(
            self.quirks
                .iter()
                .map(|quirk| quirk.describe(self, interface)),
        );
        let flaw = |value: &Value| match value.first_indeterminate()? {
            Indeterminate::Undef => Some("undef"),
            Indeterminate::Poison(_) => Some("poison"),
        };
        for (passed, parameter) in self.arguments.iter().zip(&interface.parameters) {
            if let Passed::Value(value) = passed
                && let Some(flaw) = flaw(value)
            {
                let verb = if value.number().is_ok() {
                    "is"
                } else {
                    "holds"
                };
                needs.push(format!("{} {verb} {flaw}", parameter.name));
            }
        }
        for (index, buffer) in self.buffers.iter().enumerate() {
            let name = || match buffer.parameter {
                Some(parameter) => interface.parameters[parameter].name.clone(),
                None => self.name_of_buffer(index),
            };
            needs.extend(flaw(&buffer.elements).map(|flaw| format!("{} holds {flaw}", name())));
        }
        for global in &self.globals {
            let name = &global.name;
            match flaw(&global.elements) {
                Some(flaw) => needs.push(format!("@{name} holds {flaw}")),
                None if global.is_external => {}
                None => needs.push(format!("@{name} has changed")),
            }
        }
        needs
    }
}
