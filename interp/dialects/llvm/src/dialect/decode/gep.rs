//! `getelementptr` on one pointer.
//!
//! An address that never leaves its allocation on the way breaks no flag, and cannot wrap in a
//! narrow address space. So that is all that the instructions check.

use mliri_ir::Op;
use mliri_machine::code::Decoder;
use mliri_machine::instruction::{self, Form, Instruction, Unary};
use mliri_machine::plan::OpView;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Attempt, Declined, decline_unless};
use smallvec::SmallVec;

use crate::dialect::gep::{Gep, Index};

pub(super) fn register(ops: &mut Ops) {
    ops.def("llvm.getelementptr").decode(decode);
}

/// The terms of a `getelementptr`, with those that are constant added up.
#[derive(Default)]
struct Offset {
    indices: SmallVec<[instruction::Index; 2]>,
    /// The instructions add these bytes last.
    constant: i64,
    /// Whether the instructions must check that the address stays in its allocation.
    in_bounds: bool,
    /// How many terms that are not zero make up `constant`.
    constant_terms: usize,
}

impl Offset {
    fn of<'p>(decoder: &mut Decoder<'p>, op: OpView<'p>, gep: &Gep) -> Attempt<Self> {
        let mut offset = Self {
            in_bounds: gep.nusw || gep.nuw || gep.index_width < 64,
            ..Self::default()
        };
        for term in &gep.terms {
            let index = match term.index {
                Index::Literal(literal) => {
                    offset.add_constant(gep, literal, term.scale)?;
                    continue;
                }
                Index::Operand(operand) => op.value_of(operand),
            };
            let Form::Number { width: width @ 1.. } = decoder.form(index)? else {
                return Err(Declined);
            };
            if let Some(literal) = decoder.literal(index) {
                offset.add_constant(gep, literal, term.scale)?;
                continue;
            }
            // Adding an earlier constant last reaches as far, unless this index goes back.
            let may_be_negative = !gep.nuw && (!offset.in_bounds || offset.constant == 0);
            decline_unless(term.scale > 0)?;
            offset.indices.push(instruction::Index {
                slot: decoder.slot(index)?,
                width: width as u8,
                may_be_negative,
                scale: term.scale.try_into()?,
            });
        }
        Ok(offset)
    }

    /// Declines where the sum would hide a step that may break a flag.
    fn add_constant(&mut self, gep: &Gep, index: i64, scale: u64) -> Attempt {
        if scale == 0 && index != 0 {
            return Err(Declined);
        }
        let bytes = index.checked_mul(scale.try_into()?).ok_or(Declined)?;
        self.constant_terms += usize::from(bytes != 0);
        let wraps_unsigned = gep.nuw && bytes < 0;
        let may_turn_back = self.constant_terms > 1 && (bytes < 0 || self.constant < 0);
        if self.in_bounds && (wraps_unsigned || may_turn_back) {
            return Err(Declined);
        }
        self.constant = self.constant.checked_add(bytes).ok_or(Declined)?;
        Ok(())
    }
}

/// Emits one instruction for each index that is not constant, and at least one.
fn decode<'p>(decoder: &mut Decoder<'p>, op: Op<'p>) -> Attempt {
    let op = OpView::new(op, decoder.program);
    let gep = Gep::prepare(op)?;
    if decoder.form(op.result(0))? != Form::Pointer {
        return Err(Declined);
    }
    let mut offset = Offset::of(decoder, op, &gep)?;
    let result = decoder.slot(op.result(0))?;
    let mut base = decoder.slot(op.value_of(gep.base))?;
    let last_index = offset.indices.pop();
    for &index in &offset.indices {
        let partial = decoder.scratch(1)?;
        decoder.emit(Instruction::Offset {
            slots: Unary {
                to: partial,
                a: base,
            },
            index: Some(index),
            offset: 0,
            in_bounds: offset.in_bounds,
        });
        base = partial;
    }
    let may_move = last_index.is_some() || offset.constant != 0;
    decoder.emit(Instruction::Offset {
        slots: Unary {
            to: result,
            a: base,
        },
        index: last_index,
        offset: offset.constant,
        in_bounds: offset.in_bounds && may_move,
    });
    Ok(())
}
