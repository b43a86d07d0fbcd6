//! Calling a function whose signature lowering has changed, after "LLVM IR Target" in MLIR's
//! documentation and the options of bufferization.

use mliri_interp::invocation::types::memref_type;
use mliri_interp::invocation::{Argument, Buffer, Invocation, Region, narrow_index};
use mliri_interp::{MemRef, Result, Signature, Stop, Value, lay_out, static_shape};
use mliri_ir::{DataLayout, Type, TypeKind};

use super::halves;
use super::input::Contents;
use super::interface::Interface;
use super::leaves::{self, Leaf, is_pointer, is_shaped};

/// How one value of the interface crosses the call.
#[derive(Clone, Debug)]
pub(crate) enum Passing {
    Unchanged,
    /// As a value of another type with the same leaves.
    Regrouped(Type),
    /// As a vector of this type, which has the two [halves](super::halves) of each integer.
    Halved(Type),
    /// An index, as an integer of this width.
    Narrowed(u32),
    /// In memory that is laid out as this memref type says.
    Buffer(Type, Handle),
}

/// What a function gets, or gives, to reach a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Handle {
    MemRef,
    /// With integers of this width. A parameter is expanded into its scalars.
    Descriptor(u32),
    /// A pointer alone.
    Bare,
}

/// How one result of the interface comes back.
pub(crate) struct ResultPassing {
    pub passing: Passing,
    /// The result has become a parameter, which the function fills.
    pub is_passed_in: bool,
}

/// What a declared function gets for one parameter of its first declaration.
pub(crate) enum Received {
    Value(Value),
    /// With its type.
    MemRef(Value, Type),
}

/// How a function of one stage is called in place of the function of an earlier one.
pub(crate) struct Convention {
    parameters: Vec<Passing>,
    pub results: Vec<ResultPassing>,
    /// The results come as the fields of one struct.
    pub is_packed: bool,
    /// The parameters past those of the interface.
    pub extras: Vec<Type>,
}

/// A tensor type becomes a row-major memref.
fn as_memref(ty: &Type) -> Type {
    let TypeKind::Tensor { shape, element, .. } = ty.kind() else {
        return ty.clone();
    };
    memref_type(shape.clone(), element.clone())
}

fn have_like_leaves(one: &Type, other: &Type, layout: &DataLayout) -> bool {
    let leaves = leaves::of_type(one, layout)
        .ok()
        .zip(leaves::of_type(other, layout).ok());
    leaves.is_some_and(|(one, other)| leaves::are_alike(&one, &other))
}

/// For a value that stays one value, and is no descriptor or bare pointer.
fn one_to_one(from: &Type, to: &Type, layout: &DataLayout) -> Option<Passing> {
    if halves::are_halves(from, to) {
        return Some(Passing::Halved(to.clone()));
    }
    let have_like_extents = match (from.ranked_shape(), to.ranked_shape()) {
        (Some(from), Some(to)) => {
            from.len() == to.len()
                && from
                    .iter()
                    .zip(to)
                    .all(|(from, to)| to.is_none() || from == to)
        }
        (_, to) => to.is_none(),
    };
    if from != to
        && !(is_shaped(from) == is_shaped(to)
            && have_like_extents
            && have_like_leaves(from, to, layout))
    {
        return None;
    }
    match (from.kind(), to.kind()) {
        (_, TypeKind::MemRef { .. }) => Some(Passing::Buffer(to.clone(), Handle::MemRef)),
        (TypeKind::MemRef { .. }, _) => None,
        _ if from == to || from.bit_width().is_some() && to.bit_width().is_some() => {
            Some(Passing::Unchanged)
        }
        _ => Some(Passing::Regrouped(to.clone())),
    }
}

/// The width of the integers, if the leaves are those of a descriptor of this rank.
fn descriptor_width(leaves: &[Leaf], rank: usize) -> Option<u32> {
    let [
        Leaf::Pointer,
        Leaf::Pointer,
        Leaf::Integer(width),
        rest @ ..,
    ] = leaves
    else {
        return None;
    };
    (rest.len() == 2 * rank && rest.iter().all(|&leaf| leaf == Leaf::Integer(*width)))
        .then_some(*width)
}

/// Matches the interface against the parameters of a signature, in order.
#[derive(Clone, Copy)]
struct Matcher<'a> {
    /// The parameters that are not matched yet.
    rest: &'a [Type],
    layout: &'a DataLayout,
    /// Buffers were lowered to bare pointers, and not to descriptors.
    is_bare: bool,
    /// Narrow indices overflow where wide ones do not, so only arguments that the user chose are
    /// narrowed.
    may_narrow: bool,
}

impl Matcher<'_> {
    fn parameter(&mut self, declared: &Type) -> Option<Passing> {
        let next = self.rest.first()?;
        // A descriptor of Triton's is lowered to a pointer.
        let is_address = |ty: &Type| is_pointer(ty) || ty.descriptor_block().is_some();
        let passing = if is_address(declared) {
            is_address(next).then_some(Passing::Unchanged)
        } else if is_shaped(declared) && is_pointer(next) {
            return self.lowered_buffer(as_memref(declared));
        } else if let (
            TypeKind::Index,
            &TypeKind::Integer {
                width: width @ ..64,
                ..
            },
        ) = (declared.kind(), next.kind())
        {
            self.may_narrow.then_some(Passing::Narrowed(width))
        } else {
            one_to_one(declared, next, self.layout)
        };
        self.rest = &self.rest[1..];
        passing
    }

    fn lowered_buffer(&mut self, ty: Type) -> Option<Passing> {
        let rank = ty.ranked_shape()?.len();
        let taken = self
            .rest
            .split_off(..if self.is_bare { 1 } else { 3 + 2 * rank })?;
        if self.is_bare {
            return ty.static_shape().map(|_| Passing::Buffer(ty, Handle::Bare));
        }
        let leaves: Option<Vec<_>> = taken
            .iter()
            .map(|ty| leaves::of_type(ty, self.layout).ok())
            .collect();
        Some(Passing::Buffer(
            ty,
            Handle::Descriptor(descriptor_width(&leaves?.concat(), rank)?),
        ))
    }

    fn result(&self, declared: &Type, actual: &Type) -> Option<Passing> {
        if !is_shaped(declared) || is_shaped(actual) {
            return one_to_one(declared, actual, self.layout);
        }
        if actual.is_pointer() {
            return declared
                .static_shape()
                .map(|_| Passing::Buffer(as_memref(declared), Handle::Bare));
        }
        let width = descriptor_width(
            &leaves::of_type(actual, self.layout).ok()?,
            declared.ranked_shape()?.len(),
        )?;
        Some(Passing::Buffer(
            as_memref(declared),
            Handle::Descriptor(width),
        ))
    }

    /// Tries descriptors, and then bare pointers.
    fn either_convention(
        self,
        declared: &Signature,
        results: &[Type],
        extras: usize,
    ) -> Option<Convention> {
        let attempt = |is_bare| Self { is_bare, ..self }.convention(declared, results, extras);
        attempt(false).or_else(|| attempt(true))
    }

    fn convention(
        mut self,
        declared: &Signature,
        results: &[Type],
        extras: usize,
    ) -> Option<Convention> {
        let parameters = declared
            .parameters
            .iter()
            .map(|parameter| self.parameter(parameter))
            .collect::<Option<_>>()?;
        let has_out_parameters = self.rest.len() > extras;
        let is_passed_in =
            |ty: &Type| has_out_parameters && is_shaped(ty) && ty.static_shape().is_some();
        let returned = declared
            .results
            .iter()
            .filter(|ty| !is_passed_in(ty))
            .count();
        let is_packed = returned > 1 && results.len() == 1;
        let mut actual = if is_packed {
            results[0].fields()?
        } else {
            results
        }
        .iter();
        let mut result = |ty: &Type| {
            let is_passed_in = is_passed_in(ty);
            let passing = if is_passed_in {
                self.parameter(&as_memref(ty))?
            } else {
                self.result(ty, actual.next()?)?
            };
            Some(ResultPassing {
                passing,
                is_passed_in,
            })
        };
        let results = declared
            .results
            .iter()
            .map(&mut result)
            .collect::<Option<_>>()?;
        let is_complete = actual.next().is_none() && self.rest.len() <= extras;
        is_complete.then(|| Convention {
            parameters,
            results,
            is_packed,
            extras: self.rest.to_vec(),
        })
    }
}

/// `function` names it, as in "@f".
fn changed_type(function: &str, signature: &Signature) -> Stop {
    let ty = Type::new(TypeKind::Function {
        inputs: signature.parameters.clone(),
        results: signature.results.clone(),
    });
    Stop::unsupported(format!("the change of the type of {function} to {ty}"))
}

impl Convention {
    /// The signature may end in up to `extras` parameters that the interface lacks.
    pub fn new(interface: &Interface<'_>, signature: &Signature, extras: usize) -> Result<Self> {
        let declared = Signature {
            parameters: interface
                .parameters
                .iter()
                .map(|it| it.ty.clone())
                .collect(),
            results: interface.results.clone(),
        };
        let matcher = Matcher {
            rest: if interface.is_c_main {
                &[]
            } else {
                &signature.parameters
            },
            layout: interface.layout,
            is_bare: false,
            may_narrow: interface.given.is_some(),
        };
        let convention = matcher.either_convention(&declared, &signature.results, extras);
        convention.ok_or_else(|| changed_type(&format!("@{}", interface.name), signature))
    }

    /// For a function that the program declares, and that is `actual` in the running stage. An
    /// error calls it `name`.
    pub fn of_callee(
        name: &str,
        declared: &Signature,
        actual: &Signature,
        layout: &DataLayout,
    ) -> Result<Self> {
        let matcher = Matcher {
            rest: &actual.parameters,
            layout,
            is_bare: false,
            may_narrow: false,
        };
        let convention = matcher.either_convention(declared, &actual.results, 0);
        let convention = convention.filter(|it| {
            let has_halves = it
                .parameters
                .iter()
                .any(|it| matches!(it, Passing::Halved(_)));
            it.passed_in_results().next().is_none() && !has_halves
        });
        convention.ok_or_else(|| changed_type(name, actual))
    }

    /// How each argument is passed, in order: the parameters of the interface, and then the results
    /// that have become parameters.
    pub fn passings(&self) -> impl Iterator<Item = &Passing> {
        self.parameters.iter().chain(self.passed_in_results())
    }

    fn passed_in_results(&self) -> impl Iterator<Item = &Passing> {
        let passed_in = self.results.iter().filter(|result| result.is_passed_in);
        passed_in.map(|result| &result.passing)
    }

    /// One of the caller's buffers, with the layout and the elements that the function expects.
    pub fn buffer(
        &self,
        interface: &Interface<'_>,
        contents: &Contents,
        layout: &DataLayout,
    ) -> Result<Buffer> {
        if let Some(storage) = &contents.storage {
            return Ok(Buffer::Storage(storage.clone()));
        }
        let passings = self.parameters.iter().zip(&interface.parameters);
        let ty = match passings
            .into_iter()
            .nth(contents.parameter.unwrap_or(usize::MAX))
        {
            Some((Passing::Buffer(ty, _), parameter)) if parameter.ty == contents.ty => ty.clone(),
            Some((Passing::Buffer(ty, _), _)) => {
                let extents = contents.ty.ranked_shape().map(<[_]>::to_vec);
                memref_type(extents, ty.element().unwrap_or(ty).clone())
            }
            _ => contents.ty.clone(),
        };
        buffer_of(&contents.elements, &contents.ty, ty, layout)
    }

    /// Adds one argument for each of [`Self::passings`], and the buffers that only this convention
    /// needs. Buffers are passed as memrefs, until they are [lowered](Self::lower).
    pub fn add_arguments(
        &self,
        invocation: &mut Invocation,
        arguments: &[Argument],
        interface: &Interface<'_>,
        layout: &DataLayout,
    ) -> Result<()> {
        let passings = self.parameters.iter().zip(&interface.parameters);
        for ((passing, parameter), argument) in passings.zip(arguments) {
            let argument = match (passing, argument) {
                (Passing::Buffer(ty, _), Argument::MemRef(region, _)) => {
                    Argument::MemRef(region.clone(), ty.clone())
                }
                (Passing::Buffer(ty, _), Argument::Value(tensor @ Value::Tensor(_))) => {
                    let buffer = buffer_of(tensor, &parameter.ty, ty.clone(), layout)?;
                    Argument::MemRef(Region::whole(invocation.add_buffer(buffer)), ty.clone())
                }
                _ => argument.clone(),
            };
            invocation.add_argument(argument);
        }
        for passing in self.passed_in_results() {
            if let Passing::Buffer(ty, _) = passing {
                let shape = static_shape(ty, layout).unwrap_or_default();
                let buffer = invocation.add_buffer(Buffer::uninitialised(&shape, ty, layout)?);
                invocation.add_argument(Argument::MemRef(Region::whole(buffer), ty.clone()));
            }
        }
        Ok(())
    }

    /// From a value for each of [`Self::passings`], and any more, to one for each parameter.
    pub fn lower(&self, values: Vec<Value>, layout: &DataLayout) -> Result<Vec<Value>> {
        let mut passings = self.passings();
        let mut lowered = Vec::with_capacity(values.len());
        for value in values {
            match passings.next().unwrap_or(&Passing::Unchanged) {
                Passing::Unchanged => lowered.push(value),
                Passing::Regrouped(ty) => lowered.push(leaves::regroup(&value, ty, layout)?),
                Passing::Halved(ty) => lowered.push(halves::split(&value, ty, layout)?),
                &Passing::Narrowed(width) if value.is_defined() => {
                    lowered.push(narrow_index(value.to_i64("the index")?, width)?);
                }
                Passing::Narrowed(_) => {
                    return Err(Stop::unsupported("an undefined index of another width"));
                }
                &Passing::Buffer(_, handle) => lowered.extend(lowered_memref(value, handle)?),
            }
        }
        Ok(lowered)
    }

    /// The inverse of [`Self::lower`], for a callee. It takes what it needs from `values`.
    pub fn receive(&self, values: &mut &[Value], layout: &DataLayout) -> Result<Vec<Received>> {
        let mut receive = |passing: &Passing| {
            let count = match passing {
                Passing::Buffer(ty, Handle::Descriptor(_)) => {
                    3 + 2 * ty.ranked_shape().map_or(0, <[_]>::len)
                }
                _ => 1,
            };
            let too_few = || Stop::unsupported("a call with too few arguments");
            let value = match values.split_off(..count).ok_or_else(too_few)? {
                [only] => only.clone(),
                fields => Value::from_fields(fields.to_vec()),
            };
            Ok(match passing {
                Passing::Buffer(ty, handle) => {
                    Received::MemRef(returned_memref(&value, ty, *handle, layout)?, ty.clone())
                }
                _ => Received::Value(value),
            })
        };
        self.parameters.iter().map(&mut receive).collect()
    }
}

/// A buffer of the memref type `ty` for `elements`, which have the type `held`.
fn buffer_of(elements: &Value, held: &Type, ty: Type, layout: &DataLayout) -> Result<Buffer> {
    let elements = match ty.element() == held.element() {
        true => elements.clone(),
        false => leaves::regroup(elements, &ty, layout)?,
    };
    Ok(Buffer::Elements(elements, ty))
}

/// The values that stand for a memref.
pub(crate) fn lowered_memref(value: Value, handle: Handle) -> Result<Vec<Value>> {
    match handle {
        Handle::MemRef => Ok(vec![value]),
        Handle::Bare => Ok(vec![value.memref()?.base.into()]),
        Handle::Descriptor(index_width) => {
            let memref = value.memref()?;
            let pointers = [memref.allocated, memref.base].map(|pointer| Ok(pointer.into()));
            let integers = [&memref.offset]
                .into_iter()
                .chain(&memref.sizes)
                .chain(&memref.strides);
            let integers = integers.map(|&integer| narrow_index(integer, index_width));
            pointers.into_iter().chain(integers).collect()
        }
    }
}

/// The memref that a returned value stands for.
pub(crate) fn returned_memref(
    value: &Value,
    ty: &Type,
    handle: Handle,
    layout: &DataLayout,
) -> Result<Value> {
    match handle {
        Handle::MemRef => Ok(value.clone()),
        Handle::Bare => {
            let shape = static_shape(ty, layout).unwrap_or_default();
            let sizes: Vec<_> = shape.iter().map(|&extent| extent as i64).collect();
            let placement = lay_out(ty, &sizes, &[])?;
            Ok(MemRef {
                allocated: value.pointer()?,
                base: value.pointer()?,
                offset: placement.offset,
                sizes: sizes[..].into(),
                strides: placement.strides[..].into(),
            }
            .into())
        }
        Handle::Descriptor(_) => {
            let mut scalars = Vec::new();
            leaves::flatten(value, &mut |leaf| scalars.push(leaf.clone()));
            let [allocated, base, integers @ ..] = &scalars[..] else {
                return Err(Stop::invalid("no descriptor"));
            };
            let integers: Vec<_> = integers
                .iter()
                .map(|field| field.to_i64("a field of the returned memref"))
                .collect::<Result<_>>()?;
            let (sizes, strides) = integers[1..].split_at(integers.len() / 2);
            let allocated = allocated.pointer()?;
            let base = base.pointer()?;
            Ok(MemRef {
                allocated,
                base,
                offset: integers[0],
                sizes: sizes.into(),
                strides: strides.into(),
            }
            .into())
        }
    }
}
