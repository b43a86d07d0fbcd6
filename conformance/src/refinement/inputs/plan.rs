//! What is the same in all inputs of a function: which buffers there are, and what each value is
//! made of.

use std::sync::Arc;

use mliri_interp::invocation::types::{field_types, memref_type};
use mliri_interp::{Result, Stop};
use mliri_ir::{Attr, DataLayout, Dim, Op, Type, TypeKind};

use crate::refinement::Assumption;
use crate::refinement::input::Link;
use crate::refinement::interface::Interface;
use crate::refinement::leaves::{self, Leaf, Pattern};
use crate::refinement::symbols::descendants;

/// The elements behind a pointer, until a run shows that it needs more.
pub(super) const BUFFER_LENGTH: usize = 64;
/// The pointers of a longer array or vector are null.
const MAX_POINTERS: u64 = 16;

/// How one value, or the contents of one buffer, is made.
pub(super) struct ValuePlan {
    pub ty: Type,
    pub pattern: Pattern,
    /// Those of a tensor or a buffer.
    pub extents: Option<Vec<Dim>>,
    /// For each extent, what some op needs it to be.
    pub hints: Vec<Dim>,
    pub bounds: Option<[f64; 2]>,
}

impl ValuePlan {
    pub fn new(ty: &Type, layout: &DataLayout) -> Result<Self> {
        let extents = match ty.kind() {
            TypeKind::Tensor { shape, .. } | TypeKind::MemRef { shape, .. } => {
                Some(shape.clone().unwrap_or(vec![None]))
            }
            _ => None,
        };
        Ok(Self {
            ty: ty.clone(),
            pattern: leaves::of_type(ty, layout)?,
            extents,
            hints: Vec::new(),
            bounds: None,
        })
    }

    pub fn dynamic_rank(&self) -> usize {
        let extents = self.extents.iter().flatten();
        extents.filter(|extent| extent.is_none()).count()
    }

    fn assume(&mut self, assumption: &Assumption) -> Result<()> {
        match assumption {
            Assumption::Range { bounds, .. } => self.bounds = Some(*bounds),
            Assumption::Shape { extents, .. } => {
                let declared = self.ty.ranked_shape();
                let admits = |declared: &[Dim]| {
                    let agrees = |(dim, &extent): (&Dim, &usize)| {
                        dim.is_none_or(|dim| dim as usize == extent)
                    };
                    declared.len() == extents.len() && declared.iter().zip(extents).all(agrees)
                };
                if self.extents.is_none() || !declared.is_none_or(admits) {
                    let ty = &self.ty;
                    let message = format!("the assumption `{assumption}` does not fit {ty}");
                    return Err(Stop::invalid(message));
                }
                self.extents = Some(extents.iter().map(|&extent| Some(extent as i64)).collect());
            }
            _ => {}
        }
        Ok(())
    }
}

pub(super) struct BufferPlan {
    pub contents: ValuePlan,
    pub parameter: Option<usize>,
    /// Present for the buffer behind a pointer, whose size and elements no type says.
    pub guess: Option<Guess>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Guess {
    /// How many elements lie before the pointer.
    pub lead: usize,
    /// How many bytes some run has needed.
    pub touched: u64,
    /// The user has given the length.
    pub is_fixed: bool,
}

impl BufferPlan {
    pub fn behind_pointer(
        element: Type,
        parameter: Option<usize>,
        layout: &DataLayout,
    ) -> Result<Self> {
        let mut contents = ValuePlan::new(&memref_type(Some(vec![None]), element), layout)?;
        contents.extents = Some(vec![Some(BUFFER_LENGTH as i64)]);
        Ok(Self {
            contents,
            parameter,
            guess: Some(Guess::default()),
        })
    }

    /// Of the buffer behind a pointer.
    pub fn length(&self) -> usize {
        let first = self.contents.extents.iter().flatten().next();
        first.copied().flatten().unwrap_or(0) as usize
    }

    pub fn stride(&self, layout: &DataLayout) -> u64 {
        let element = self.contents.ty.element().and_then(|ty| layout.layout(ty));
        element.map_or(1, |element| element.stride.max(1))
    }
}

pub(super) enum ArgumentPlan {
    Value(ValuePlan),
    /// The position of its buffer.
    Pointer(usize),
    MemRef(usize),
    /// A struct that has a pointer in it.
    Fields(Vec<ArgumentPlan>),
    Elements(Vec<ArgumentPlan>),
}

pub(super) struct GlobalPlan {
    pub name: Arc<str>,
    pub contents: ValuePlan,
    pub is_external: bool,
    pub is_variable: bool,
}

#[derive(Default)]
pub(super) struct Plan {
    pub arguments: Vec<ArgumentPlan>,
    pub buffers: Vec<BufferPlan>,
    pub links: Vec<Link>,
    /// Those that the caller can set.
    pub globals: Vec<GlobalPlan>,
}

impl Plan {
    /// `function` is the one that the interface describes, at any stage.
    pub fn new(
        interface: &Interface<'_>,
        function: Option<Op<'_>>,
        usual_element: &Type,
        assumptions: &[Assumption],
    ) -> Result<Self> {
        let layout = interface.layout;
        let mut plan = Self::default();
        let generated = if interface.given.is_some() {
            &[][..]
        } else {
            &interface.parameters
        };
        for (position, parameter) in generated.iter().enumerate() {
            let mut argument =
                plan.argument(&parameter.ty, Some(position), usual_element, layout)?;
            let facts = assumptions.iter();
            let facts = facts.filter(|fact| fact.is_about(position, &parameter.name));
            let (value, mut guess) = match &mut argument {
                ArgumentPlan::Value(value) => (Some(value), None),
                ArgumentPlan::Pointer(index) | ArgumentPlan::MemRef(index) => {
                    let buffer = &mut plan.buffers[*index];
                    (Some(&mut buffer.contents), buffer.guess.as_mut())
                }
                _ => (None, None),
            };
            if let Some(value) = value {
                super::hints::add(value, function, position);
                for fact in facts {
                    value.assume(fact)?;
                    if let (Some(guess), Assumption::Shape { .. }) = (&mut guess, fact) {
                        guess.is_fixed = true;
                    }
                }
            }
            plan.arguments.push(argument);
        }
        for global in &interface.globals {
            if global.is_external || global.may_differ() && interface.given.is_none() {
                plan.globals.push(GlobalPlan {
                    name: global.name.into(),
                    contents: ValuePlan::new(&global.ty(), layout)?,
                    is_external: global.is_external,
                    is_variable: global.is_variable,
                });
            }
        }
        Ok(plan)
    }

    fn argument(
        &mut self,
        ty: &Type,
        parameter: Option<usize>,
        usual_element: &Type,
        layout: &DataLayout,
    ) -> Result<ArgumentPlan> {
        let index = self.buffers.len();
        if leaves::is_pointer(ty) {
            let pointee = ty
                .pointee()
                .filter(|ty| ty.bit_width().is_some_and(|bits| bits >= 8));
            let element = pointee.unwrap_or(usual_element).clone();
            self.buffers
                .push(BufferPlan::behind_pointer(element, parameter, layout)?);
            return Ok(ArgumentPlan::Pointer(index));
        }
        let contents = ValuePlan::new(ty, layout)?;
        if leaves::is_memref(ty) {
            self.buffers.push(BufferPlan {
                contents,
                parameter,
                guess: None,
            });
            return Ok(ArgumentPlan::MemRef(index));
        }
        if leaves::is_shaped(ty) || !contents.pattern.contains(&Leaf::Pointer) {
            return Ok(ArgumentPlan::Value(contents));
        }
        let mut part = |ty| self.argument(ty, None, usual_element, layout);
        if let Some(fields) = field_types(ty) {
            let fields = fields.into_iter().map(part);
            return Ok(ArgumentPlan::Fields(fields.collect::<Result<_>>()?));
        }
        match (
            mliri_interp::static_shape(ty, layout).as_deref(),
            ty.element(),
        ) {
            (Some(&[count]), Some(element)) if count as u64 <= MAX_POINTERS => {
                let elements = (0..count).map(|_| part(element));
                Ok(ArgumentPlan::Elements(elements.collect::<Result<_>>()?))
            }
            _ => Ok(ArgumentPlan::Value(contents)),
        }
    }

    /// The plans of the arguments that are values, of the buffers and of the globals.
    pub fn values(&self) -> impl Iterator<Item = &ValuePlan> {
        let arguments = self.arguments.iter().filter_map(|argument| match argument {
            ArgumentPlan::Value(value) => Some(value),
            _ => None,
        });
        let buffers = self.buffers.iter().map(|buffer| &buffer.contents);
        let globals = self.globals.iter().map(|global| &global.contents);
        arguments.chain(buffers).chain(globals)
    }
}

/// The scalar that a load or a store moves, if it is one of whole bytes.
pub(super) fn accessed_scalar(op: Op<'_>) -> Option<&Type> {
    if !op.name().ends_with(".load") && !op.name().ends_with(".store") {
        return None;
    }
    let accessed = op.attr("elem_type").and_then(Attr::as_type).into_iter();
    let values = op.results().chain(op.operands());
    let mut types = accessed.chain(values.map(|value| value.ty().lane()));
    types.find(|ty| matches!(ty.bit_width(), Some(8 | 16 | 32 | 64)))
}

/// The type that occurs most often. The last of those wins a tie.
pub(super) fn commonest<'a>(types: impl IntoIterator<Item = &'a Type>) -> Option<&'a Type> {
    let mut counts: Vec<(&Type, usize)> = Vec::new();
    for ty in types {
        match counts.iter_mut().find(|(known, _)| *known == ty) {
            Some((_, count)) => *count += 1,
            None => counts.push((ty, 1)),
        }
    }
    counts
        .into_iter()
        .max_by_key(|&(_, count)| count)
        .map(|(ty, _)| ty)
}

/// A pointer does not say what it points at, so the first guess is the scalar that the program
/// loads and stores most.
pub(super) fn usual_element(program: &mliri_interp::Program) -> Type {
    let ops = program.functions().flat_map(descendants);
    commonest(ops.filter_map(accessed_scalar)).map_or_else(|| Type::integer(32), Type::clone)
}
