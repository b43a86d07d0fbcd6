//! Calling a function whose signature lowering has changed, after "LLVM IR Target" in MLIR's
//! documentation and the options of bufferization.

use mliri_interp::{
    Fill, Machine, MemRef, MemRefs, Pointer, Result, Signature, Stop, Tensor, Value, static_shape,
};
use mliri_ir::{DataLayout, Dim, Type, TypeKind};

use super::interface::{Interface, Parameter};
use super::leaves::{self, Leaf, is_pointer, is_shaped};
use mliri_interp::invocation::types::{memref_at, memref_type};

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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Handle {
    MemRef,
    /// With integers of this width. A parameter is expanded into its scalars.
    Descriptor(u32),
    Bare,
}

/// Memory that the caller can read after a call.
pub(crate) struct Buffer {
    pub memref: Value,
    pub ty: Type,
}

impl Buffer {
    pub fn start(&self) -> Result<Pointer> {
        Ok(self.memref.memref()?.allocated)
    }

    /// The same view of a copy of its memory.
    pub fn moved_to(&self, start: Pointer) -> Result<Self> {
        let memref = MemRef {
            allocated: start,
            base: start,
            ..self.memref.memref()?.clone()
        };
        Ok(Self {
            memref: memref.into(),
            ty: self.ty.clone(),
        })
    }
}

/// The arguments of one call.
#[derive(Default)]
pub(crate) struct Call {
    pub values: Vec<Value>,
    /// By parameter of the interface, then by result that is passed in.
    pub buffers: Vec<Option<Buffer>>,
}

pub(crate) struct Convention {
    parameters: Vec<Passing>,
    /// `true` for a result that has become a parameter.
    pub results: Vec<(Passing, bool)>,
    /// The results come as the fields of one struct.
    pub is_packed: bool,
    /// The parameters past those of the interface.
    pub extras: Vec<Type>,
}

fn extents(ty: &Type) -> Option<&[Dim]> {
    match ty.kind() {
        TypeKind::Tensor { shape, .. } | TypeKind::MemRef { shape, .. } => shape.as_deref(),
        _ => None,
    }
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
    let have_like_extents = match (extents(from), extents(to)) {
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
    rest: &'a [Type],
    layout: &'a DataLayout,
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
        let rank = extents(&ty)?.len();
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
            extents(declared)?.len(),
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
        let mut result = |ty: &Type| match is_passed_in(ty) {
            true => Some((
                self.parameter(&Parameter {
                    declared: as_memref(ty),
                    held: as_memref(ty),
                })?,
                true,
            )),
            false => Some((self.result(ty, actual.next()?)?, false)),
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

    pub fn bind(
        &self,
        machine: &mut Machine<'_>,
        interface: &Interface<'_>,
        input: &[Value],
    ) -> Result<Call> {
        let mut call = Call::default();
        for ((passing, value), parameter) in
            self.parameters.iter().zip(input).zip(&interface.parameters)
        {
            call.pass(machine, passing, value, parameter.held.element())?;
        }
        for (passing, _) in self
            .results
            .iter()
            .filter(|(_, is_passed_in)| *is_passed_in)
        {
            let Passing::Buffer(ty, _) = passing else {
                continue;
            };
            let layout = machine.program().layout();
            let element = Value::filled(ty.element().unwrap_or(ty), Fill::Undef, layout)?;
            let contents = Tensor::splat(&static_shape(ty, layout).unwrap_or_default(), element);
            call.pass(machine, passing, &contents.into(), ty.element())?;
        }
        Ok(call)
    }
}

impl Call {
    /// `element` is the type of the elements that `value` has now.
    pub fn pass(
        &mut self,
        machine: &mut Machine<'_>,
        passing: &Passing,
        value: &Value,
        element: Option<&Type>,
    ) -> Result<()> {
        let layout = machine.program().layout();
        let narrowed = |width: u32, integer: i64| {
            let fits = width >= 64 || integer << (64 - width) >> (64 - width) == integer;
            let misfit = || {
                Stop::unsupported(format!(
                    "the index {integer} where an index has {width} bits"
                ))
            };
            fits.then(|| Value::int(width, integer)).ok_or_else(misfit)
        };
        let (ty, handle) = match passing {
            Passing::Buffer(ty, handle) => (ty, *handle),
            other => {
                self.values.push(match other {
                    Passing::Regrouped(ty) => leaves::regroup(value, ty, layout)?,
                    &Passing::Narrowed(width) if value.is_defined() => {
                        narrowed(width, value.to_i64("the index")?)?
                    }
                    Passing::Narrowed(_) => {
                        return Err(Stop::unsupported("an undefined index of another width"));
                    }
                    _ => value.clone(),
                });
                self.buffers.push(None);
                return Ok(());
            }
        };
        let contents = if ty.element() == element {
            value.clone()
        } else {
            leaves::regroup(value, ty, layout)?
        };
        let memref = machine.memref_argument(contents.tensor()?, ty)?;
        let MemRef {
            allocated,
            base,
            offset,
            sizes,
            strides,
        } = memref.memref()?;
        match handle {
            Handle::MemRef => self.values.push(memref.clone()),
            Handle::Bare => self.values.push((*base).into()),
            Handle::Descriptor(width) => {
                self.values.extend([*allocated, *base].map(Value::from));
                for &integer in std::iter::once(offset).chain(sizes).chain(strides) {
                    self.values.push(narrowed(width, integer)?);
                }
            }
        }
        self.buffers.push(Some(Buffer {
            memref,
            ty: ty.clone(),
        }));
        Ok(())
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
