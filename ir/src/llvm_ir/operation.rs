//! An instruction, a constant or a symbol as it has been read, before it becomes ops.

use std::rc::Rc;

use mliri_semantics::Number;
use smallvec::SmallVec;

use crate::module::{BlockId, ValueId};
use crate::uniqued::{Attr, Name, Type};

/// A value where it is used.
#[derive(Clone)]
pub(super) struct Operand {
    pub ty: Type,
    pub kind: OperandKind,
}

#[derive(Clone)]
pub(super) enum OperandKind {
    Local(ValueId),
    /// An integer or a float.
    Number(Number),
    /// `null`, `none`, or the `zeroinitializer` of what is no number.
    Zero,
    Undef,
    Poison,
    /// The address of a function or a global.
    Symbol(Name),
    /// The bytes of an array.
    String(Attr),
    /// The elements of a vector, an array or a struct.
    Elements(Rc<[Operand]>),
    /// The one value of all lanes.
    Splat(Rc<Operand>),
    /// What an op computes just before the use: a constant expression, as a rule.
    Expression(Rc<Operation>),
}

impl Operand {
    pub fn as_number(&self) -> Option<&Number> {
        match &self.kind {
            OperandKind::Number(number) => Some(number),
            _ => None,
        }
    }

    pub fn as_local(&self) -> Option<ValueId> {
        match self.kind {
            OperandKind::Local(value) => Some(value),
            _ => None,
        }
    }

    pub fn as_symbol(&self) -> Option<&Name> {
        match &self.kind {
            OperandKind::Symbol(name) => Some(name),
            _ => None,
        }
    }
}

pub(super) type Attributes = SmallVec<[(&'static str, Attr); 3]>;

/// One op of the LLVM dialect, whose operands may be constants that have no op yet.
#[derive(Clone)]
pub(super) struct Operation {
    pub name: &'static str,
    pub operands: SmallVec<[Operand; 2]>,
    pub attributes: Attributes,
    /// Left out, it follows from the op's row.
    pub result: Option<Type>,
    pub successors: SmallVec<[BlockId; 2]>,
    pub location: Option<Attr>,
    /// Something that it has, and that the interpreter would neither run nor check.
    pub unsupported: Option<Name>,
}

impl Operation {
    pub fn new(name: &'static str) -> Self {
        Self {
            name,
            operands: SmallVec::new(),
            attributes: SmallVec::new(),
            result: None,
            successors: SmallVec::new(),
            location: None,
            unsupported: None,
        }
    }

    pub fn with_operands(mut self, operands: impl IntoIterator<Item = Operand>) -> Self {
        self.operands.extend(operands);
        self
    }

    pub fn with_result(mut self, ty: Type) -> Self {
        self.result = Some(ty);
        self
    }

    /// Adds an attribute, or replaces the one of this name.
    #[inline(always)]
    pub fn set(&mut self, name: &'static str, value: Attr) {
        set(&mut self.attributes, name, value);
    }

    pub fn get(&self, name: &str) -> Option<&Attr> {
        let (_, value) = self.attributes.iter().find(|(key, _)| *key == name)?;
        Some(value)
    }

    /// Makes a run that reaches the op end as unsupported, with `what` as the cause.
    pub fn refuse(&mut self, what: &str) {
        self.unsupported.get_or_insert_with(|| what.into());
    }

    /// The constant of the type `ty` that it computes.
    pub fn into_constant(self, ty: &Type) -> Operand {
        Operand {
            ty: ty.clone(),
            kind: OperandKind::Expression(Rc::new(self.with_result(ty.clone()))),
        }
    }
}

#[inline(always)]
pub(super) fn set(attributes: &mut Attributes, name: &'static str, value: Attr) {
    match attributes.iter_mut().find(|(key, _)| *key == name) {
        Some((_, old)) => *old = value,
        None => attributes.push((name, value)),
    }
}
