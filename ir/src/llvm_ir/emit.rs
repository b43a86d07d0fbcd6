//! From operations and constants to ops.
//!
//! A literal or the address of a symbol gets one op for the whole function, at the start of its
//! entry block. Poison and constant expressions get theirs just before each use, so that a report
//! shows the line that has them.

use smallvec::SmallVec;

use super::operation::{Operand, OperandKind, Operation};
use super::{Reader, constants, models, types};
use crate::builder::{Built, Draft};
use crate::module::{OpId, Span, ValueId};
use crate::uniqued::{Attr, AttrKind, Dense, Interner, Type, TypeKind};

/// A part of an aggregate that no attribute can hold, and its position.
type Hole<'o> = (Vec<i64>, &'o Operand);

impl Reader<'_> {
    /// Starts an op with the attributes of `operation`.
    pub(super) fn start(&mut self, operation: &Operation, span: Span) -> Built<Box<Draft>> {
        let mut draft = self.builder.start_op(operation.name)?;
        draft.source = span;
        let make = self.make();
        if let Some(cause) = &operation.unsupported {
            let entry = (cause.clone(), make.unit());
            draft.set_properties(make.attr(AttrKind::Dictionary(vec![entry])));
        }
        for (name, value) in &operation.attributes {
            draft.attributes.push((make.name(name), value.clone()));
        }
        Ok(draft)
    }

    /// Adds the op to the current block, after those of its constant operands.
    pub(super) fn emit(&mut self, operation: &Operation, span: Span) -> Built<OpId> {
        let op = self.build(operation, span)?;
        self.body.ops.push(op);
        Ok(op)
    }

    /// As [`Self::emit`], but the op itself is in no block yet.
    pub(super) fn build(&mut self, operation: &Operation, span: Span) -> Built<OpId> {
        let mut operands = SmallVec::<[ValueId; 8]>::new();
        for operand in &operation.operands {
            operands.push(self.value_of(operand, span)?);
        }
        let key = models::key(operation);
        let module = &mut self.builder.module;
        let op = match self.models.find(key, operation, module) {
            Some(model) => module.repeat_op(model, &operands, &operation.successors, span),
            None => {
                let mut draft = self.start(operation, span)?;
                self.builder.add_operands(&mut draft, &operands);
                draft.all_results().extend(operation.result.clone());
                draft.successors.extend_from_slice(&operation.successors);
                let op = self.builder.finish_op(draft)?;
                self.models.add(key, operation, op);
                op
            }
        };
        self.builder.module.ops[op.index()].location = operation.location.clone();
        Ok(op)
    }

    fn result_of(&mut self, operation: &Operation, span: Span) -> Built<ValueId> {
        let op = self.emit(operation, span)?;
        Ok(self.builder.module.op(op).result_ids()[0])
    }

    /// `span` is that of the instruction or the global that has the operand.
    fn value_of(&mut self, operand: &Operand, span: Span) -> Built<ValueId> {
        let ty = &operand.ty;
        match &operand.kind {
            OperandKind::Local(value) => Ok(*value),
            OperandKind::Number(number) if let Some(bits) = number.to_i64() => {
                let literal = match ty.kind() {
                    TypeKind::Integer { width, .. } => self.make().integer(*width, bits),
                    _ => return self.aggregate_or_literal(operand, span),
                };
                self.shared_constant(literal, ty)
            }
            OperandKind::Symbol(name) => {
                let symbol = constants::symbol(self.make(), name);
                self.shared_constant(symbol, ty)
            }
            OperandKind::Poison => {
                let poison = Operation::new("llvm.mlir.poison").with_result(ty.clone());
                self.result_of(&poison, span)
            }
            OperandKind::Expression(operation) => self.result_of(operation, span),
            OperandKind::Splat(lane) if lane.as_number().is_none() => self.splat(lane, ty, span),
            OperandKind::Elements(lanes) if types::lanes(ty).is_some() => {
                self.vector(lanes, ty, span)
            }
            _ => self.aggregate_or_literal(operand, span),
        }
    }

    /// The one op of the function that gives this literal or address.
    fn shared_constant(&mut self, literal: Attr, ty: &Type) -> Built<ValueId> {
        let key = (literal, ty.clone());
        if let Some(&value) = self.body.constants.get(&key) {
            return Ok(value);
        }
        let (name, attribute) = match key.0.kind() {
            AttrKind::Symbol(_) => ("llvm.mlir.addressof", Some("global_name")),
            AttrKind::Dialect(item) if &*item.name == "llvm.undef" => ("llvm.mlir.undef", None),
            AttrKind::Dialect(_) if ty.is_dialect("llvm.token") => ("llvm.mlir.none", None),
            AttrKind::Dialect(_) => ("llvm.mlir.zero", None),
            _ => ("llvm.mlir.constant", Some("value")),
        };
        let mut operation = Operation::new(name).with_result(ty.clone());
        if let Some(attribute) = attribute {
            operation.set(attribute, key.0.clone());
        }
        let op = self.build(&operation, self.body.header)?;
        let value = self.builder.module.op(op).result_ids()[0];
        self.body.constant_ops.push(op);
        self.body.constants.insert(key, value);
        Ok(value)
    }

    /// A literal with zeros in its holes, and then an `insertvalue` for each hole.
    fn aggregate_or_literal(&mut self, operand: &Operand, span: Span) -> Built<ValueId> {
        let mut holes = Vec::new();
        let literal = literal_around_holes(self.make(), operand, &mut Vec::new(), &mut holes);
        let mut value = self.shared_constant(literal, &operand.ty)?;
        for (position, part) in holes {
            let operands = [local(value, &operand.ty), part.clone()];
            let mut insertion = Operation::new("llvm.insertvalue").with_operands(operands);
            insertion.set("position", self.make().dense_array(64, &position));
            value = self.result_of(&insertion, span)?;
        }
        Ok(value)
    }

    /// The lanes that are numbers, and then an `insertelement` for each other lane.
    fn vector(&mut self, lanes: &[Operand], ty: &Type, span: Span) -> Built<ValueId> {
        let literal = dense(self.make(), lanes, ty);
        let mut value = self.shared_constant(literal, ty)?;
        for (index, lane) in (0..).zip(lanes) {
            if lane.as_number().is_none() {
                value = self.insert_lane(local(value, ty), lane, index, span)?;
            }
        }
        Ok(value)
    }

    fn insert_lane(
        &mut self,
        vector: Operand,
        lane: &Operand,
        index: u64,
        span: Span,
    ) -> Built<ValueId> {
        let operands = [vector, lane.clone(), self.integer_constant(64, index)];
        let insertion = Operation::new("llvm.insertelement").with_operands(operands);
        self.result_of(&insertion, span)
    }

    fn splat(&mut self, lane: &Operand, ty: &Type, span: Span) -> Built<ValueId> {
        let zeros = Operand {
            ty: ty.clone(),
            kind: OperandKind::Zero,
        };
        let first = local(self.insert_lane(zeros, lane, 0, span)?, ty);
        let mask = self.uniform_mask(ty, 0, span)?;
        let mut shuffle =
            Operation::new("llvm.shufflevector").with_operands([first.clone(), first]);
        shuffle.set("mask", self.make().dense_array(32, &mask));
        self.result_of(&shuffle, span)
    }
}

pub(super) fn local(value: ValueId, ty: &Type) -> Operand {
    Operand {
        ty: ty.clone(),
        kind: OperandKind::Local(value),
    }
}

/// The attribute for a constant, if one can hold all of it.
pub(super) fn literal(make: &mut Interner, constant: &Operand) -> Option<Attr> {
    let mut holes = Vec::new();
    let literal = literal_around_holes(make, constant, &mut Vec::new(), &mut holes);
    holes.is_empty().then_some(literal)
}

/// The attribute for the constant at `position`, with a zero for each part that goes to `holes`.
fn literal_around_holes<'o>(
    make: &mut Interner,
    constant: &'o Operand,
    position: &mut Vec<i64>,
    holes: &mut Vec<Hole<'o>>,
) -> Attr {
    let ty = &constant.ty;
    let are_numbers = |parts: &[Operand]| parts.iter().all(|part| part.as_number().is_some());
    match &constant.kind {
        OperandKind::Number(number) => make.attr(AttrKind::Number {
            value: number.clone(),
            ty: ty.clone(),
        }),
        OperandKind::Zero => make.dialect_attr("llvm.zero", []),
        OperandKind::Undef => make.dialect_attr("llvm.undef", []),
        OperandKind::String(bytes) => bytes.clone(),
        OperandKind::Splat(lane) if lane.as_number().is_some() => {
            dense(make, std::slice::from_ref(lane), ty)
        }
        OperandKind::Elements(parts) if parts.is_empty() => make.dialect_attr("llvm.zero", []),
        OperandKind::Elements(parts) if ty.element().is_some() && are_numbers(parts) => {
            dense(make, parts, ty)
        }
        OperandKind::Elements(parts) if types::lanes(ty).is_none() => {
            let mut items = Vec::with_capacity(parts.len());
            for (index, part) in (0..).zip(parts.iter()) {
                position.push(index);
                items.push(literal_around_holes(make, part, position, holes));
                position.pop();
            }
            make.array(items)
        }
        _ => {
            holes.push((position.clone(), constant));
            make.dialect_attr("llvm.zero", [])
        }
    }
}

/// The elements of a vector or an array, or the one of a splat. What is no number counts as zero.
pub(super) fn dense(make: &mut Interner, elements: &[Operand], ty: &Type) -> Attr {
    let Some(width) = ty.lane().bit_width() else {
        return make.dialect_attr("llvm.zero", []);
    };
    let size = width.div_ceil(8) as usize;
    let mut bytes = vec![0; size * elements.len()];
    for (place, element) in bytes.chunks_mut(size).zip(elements) {
        if let Some(number) = element.as_number() {
            let (bits, _undef) = number.to_le_bytes();
            place.copy_from_slice(&bits);
        }
    }
    let shaped = match ty.kind() {
        TypeKind::Array { len, element } => make.ty(TypeKind::Tensor {
            shape: Some(vec![Some(*len as i64)]),
            element: element.clone(),
            encoding: None,
        }),
        _ => ty.clone(),
    };
    make.attr(AttrKind::Dense(Dense::new(shaped, bytes.into(), size)))
}
