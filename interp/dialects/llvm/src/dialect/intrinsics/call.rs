//! The arguments of an intrinsic, read in the order in which LangRef lists them.

use std::ops::Deref;

use mliri_ir::{Attr, Op, Type};
use mliri_machine::plan::{OpView, Operand, Operands};
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::static_shape;

use crate::dialect::attributes::{alignment, constant_value};

/// A use of an intrinsic that is being prepared, with the arguments that are still to be taken.
#[derive(Clone, Copy)]
pub(crate) struct Call<'p> {
    op: OpView<'p>,
    rest: Operands,
}

impl<'p> Deref for Call<'p> {
    type Target = OpView<'p>;

    fn deref(&self) -> &OpView<'p> {
        &self.op
    }
}

/// Whether the intrinsic is written as an op of its own, and not as a call.
pub(super) fn is_intrinsic_op(op: Op<'_>) -> bool {
    op.name().starts_with("llvm.intr.")
}

impl<'p> Call<'p> {
    /// The operands of a call's bundles and successors are not among the arguments.
    pub fn new(op: OpView<'p>) -> Result<Self> {
        let rest = match op.name() {
            "llvm.call" | "llvm.invoke" => op.variadic("callee_operands")?,
            "llvm.call_intrinsic" => op.variadic("arguments")?,
            _ => op.all_operands(),
        };
        Ok(Self { op, rest })
    }

    pub fn op(&self) -> Op<'p> {
        *self.op
    }

    /// The arguments that have not been taken.
    pub fn rest(&self) -> Operands {
        self.rest
    }

    /// The type of the argument that would be taken next.
    pub fn next_type(&self) -> Result<&'p Type> {
        let [next] = self.rest.first()?;
        Ok(self.type_of(next))
    }

    /// Takes up to `count` arguments.
    pub fn several(&mut self, count: usize) -> Operands {
        let (taken, rest) = self.rest.split_at(count);
        self.rest = rest;
        taken
    }

    /// Takes the next `N` arguments, so that a pattern can name each.
    pub fn arguments<const N: usize>(&mut self) -> Result<[Operand; N]> {
        self.several(N).first()
    }

    /// Takes the next argument.
    pub fn argument(&mut self) -> Result<Operand> {
        let [next] = self.arguments()?;
        Ok(next)
    }

    /// Takes the next argument, if there is one.
    pub fn optional_argument(&mut self) -> Option<Operand> {
        self.several(1).iter().next()
    }

    /// Takes an `immarg`. A call passes it as a constant, and an op has the attribute `name`.
    pub fn immediate(&mut self, name: &str) -> Result<u64> {
        let attr = if is_intrinsic_op(self.op()) {
            self.op().attr(name)
        } else {
            let argument = self.argument()?;
            constant_value(self.value_of(argument))
        };
        attr.and_then(Attr::as_u64)
            .ok_or_else(|| Stop::invalid(format!("`{name}` must be a constant integer")))
    }

    /// Passes over an `immarg` that makes no difference here, such as `isvolatile`.
    pub fn skip_immediate(&mut self) {
        if !is_intrinsic_op(self.op()) {
            self.several(1);
        }
    }

    /// Takes an `immarg` of the type `i1`.
    pub fn flag(&mut self, name: &str) -> Result<bool> {
        Ok(self.immediate(name)? != 0)
    }

    /// Takes a signed `immarg` of an intrinsic that has no op.
    pub fn signed_immediate(&mut self) -> Result<i64> {
        let argument = self.argument()?;
        let constant = constant_value(self.value_of(argument));
        let number = constant.and_then(|attr| attr.as_number()?.to_i64());
        number.ok_or_else(|| {
            let ordinal = argument.position() + 1;
            Stop::invalid(format!("argument {ordinal} must be a constant integer"))
        })
    }

    /// The alignment that the op's `alignment`, or the argument's `align`, promises of a pointer.
    pub fn promised_alignment(&self, pointer: Operand) -> Option<u64> {
        let of_argument = || {
            let dictionaries = self.op().attr("arg_attrs")?.as_array()?;
            let attributes = dictionaries.get(pointer.position())?;
            attributes.get("llvm.align")?.as_u64()
        };
        alignment(self.op())
            .or_else(of_argument)
            .filter(|align| align.is_power_of_two())
    }

    /// How many lanes a vector of this type has, at the target's `vscale`.
    pub fn lane_count(&self, vector: &Type) -> usize {
        static_shape(vector, self.layout()).map_or(0, |shape| shape.iter().product())
    }
}
