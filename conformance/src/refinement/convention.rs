//! Calling a function whose signature lowering has changed, after "LLVM IR Target" in MLIR's
//! documentation and the options of bufferization.

use mliri_interp::invocation::types::{memref_at, memref_type};
use mliri_interp::invocation::{Argument, Buffer, Invocation, Region, narrow_index};
use mliri_interp::{MemRef, Result, Signature, Stop, Value, static_shape};
use mliri_ir::{DataLayout, Type, TypeKind};

use super::interface::{Interface, Parameter};
use super::leaves::{self, Leaf, is_pointer, is_shaped};

/// How one value of the interface crosses the call.
#[derive(Clone, Debug)]
pub(crate) enum Passing {
    Unchanged,
    /// As a value of another type with the same leaves.
    Regrouped(Type),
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
    fn parameter(&mut self, Parameter { declared, held }: &Parameter) -> Option<Passing> {
        let next = self.rest.first()?;
        let passing = if is_pointer(declared) {
            is_pointer(next).then(|| {
                if is_shaped(held) {
                    Passing::Buffer(held.clone(), Handle::Bare)
                } else {
                    Passing::Unchanged
                }
            })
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

    fn convention(
        mut self,
        interface: &Interface<'_>,
        results: &[Type],
        extras: usize,
    ) -> Option<Convention> {
        let parameters = interface
            .parameters
            .iter()
            .map(|parameter| self.parameter(parameter))
            .collect::<Option<_>>()?;
        let has_out_parameters = self.rest.len() > extras;
        let is_passed_in =
            |ty: &Type| has_out_parameters && is_shaped(ty) && ty.static_shape().is_some();
        let returned = interface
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
                self.parameter(&Parameter {
                    declared: as_memref(ty),
                    held: as_memref(ty),
                })?
            } else {
                self.result(ty, actual.next()?)?
            };
            Some(ResultPassing {
                passing,
                is_passed_in,
            })
        };
        let results = interface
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

impl Convention {
    /// The signature may end in up to `extras` parameters that the interface lacks.
    pub fn new(interface: &Interface<'_>, signature: &Signature, extras: usize) -> Result<Self> {
        let rest = if interface.is_c_main {
            &[]
        } else {
            &signature.parameters[..]
        };
        let attempt = |is_bare| {
            let matcher = Matcher {
                rest,
                layout: interface.layout,
                is_bare,
                may_narrow: interface.given.is_some(),
            };
            matcher.convention(interface, &signature.results, extras)
        };
        attempt(false).or_else(|| attempt(true)).ok_or_else(|| {
            let ty = Type::new(TypeKind::Function {
                inputs: rest.to_vec(),
                results: signature.results.clone(),
            });
            Stop::unsupported(format!(
                "the change of the type of @{} to {ty}",
                interface.name
            ))
        })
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

    /// Adds the arguments for one input of the interface. `layout` is that of the called program.
    pub fn add_arguments(
        &self,
        invocation: &mut Invocation,
        interface: &Interface<'_>,
        input: &[Value],
        layout: &DataLayout,
    ) -> Result<()> {
        for ((passing, value), parameter) in
            self.parameters.iter().zip(input).zip(&interface.parameters)
        {
            passing.add_argument(invocation, value, parameter.held.element(), layout)?;
        }
        for passing in self.passed_in_results() {
            if let Passing::Buffer(ty, handle) = passing {
                let shape = static_shape(ty, layout).unwrap_or_default();
                handle.add_argument(invocation, Buffer::uninitialised(&shape, ty, layout)?, ty);
            }
        }
        Ok(())
    }
}

impl Passing {
    /// `element` is the type of the elements that `value` has now.
    pub fn add_argument(
        &self,
        invocation: &mut Invocation,
        value: &Value,
        element: Option<&Type>,
        layout: &DataLayout,
    ) -> Result<()> {
        let passed = match self {
            Self::Unchanged => value.clone(),
            Self::Regrouped(ty) => leaves::regroup(value, ty, layout)?,
            &Self::Narrowed(width) if value.is_defined() => {
                narrow_index(value.to_i64("the index")?, width)?
            }
            Self::Narrowed(_) => {
                return Err(Stop::unsupported("an undefined index of another width"));
            }
            Self::Buffer(ty, handle) => {
                let elements = if ty.element() == element {
                    value.clone()
                } else {
                    leaves::regroup(value, ty, layout)?
                };
                handle.add_argument(invocation, Buffer::Elements(elements, ty.clone()), ty);
                return Ok(());
            }
        };
        invocation.add_argument(Argument::Value(passed));
        Ok(())
    }
}

impl Handle {
    /// Adds a buffer of the memref type `ty`, and the argument that refers to it.
    fn add_argument(self, invocation: &mut Invocation, buffer: Buffer, ty: &Type) {
        let buffer = invocation.add_buffer(buffer);
        invocation.add_argument(match self {
            Self::MemRef => Argument::MemRef(Region::whole(buffer), ty.clone()),
            Self::Bare => Argument::Pointer(Region::whole(buffer)),
            Self::Descriptor(index_width) => Argument::Descriptor {
                buffer,
                index_width,
            },
        });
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
        Handle::Bare => Ok(memref_at(
            value.pointer()?,
            &static_shape(ty, layout).unwrap_or_default(),
        )),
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
