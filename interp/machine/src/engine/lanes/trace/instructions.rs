//! What each instruction of the block tier that does not branch does to [`Scalar`]s.

use smallvec::SmallVec;

use super::{Bits, Scalar, Tracer};
use crate::instruction::{
    Expectation, Instruction, Operation, Pair, Primitive, Role, Slot, Unary, memref_slot,
};
use crate::memory::TypeTag;
use crate::stop::{Attempt, Declined, decline_unless};
use crate::value::provenance;

type Lanes = SmallVec<[Scalar; 16]>;

impl Tracer<'_, '_> {
    pub(super) fn instruction(&mut self, instruction: &Instruction) -> Attempt {
        let tables = &self.code.tables;
        match *instruction {
            Instruction::Pause => {}
            Instruction::Move(one) => self.copy(one),
            Instruction::Moves(run) => {
                let moves = run.of(&tables.moves);
                self.note_time(moves.len() as u64 / 2);
                self.spend(moves.len() / 4)?;
                moves.iter().for_each(|&one| self.copy(one));
            }
            Instruction::Expect(slot, index) => {
                self.expect(slot, &tables.expectations[index as usize])?
            }
            Instruction::Select {
                to,
                condition,
                a,
                b,
            } => self.each_lane(
                to,
                &[condition, a, b],
                1,
                Primitive::Select.into(),
                Role::WholeOp,
            )?,
            Instruction::SelectLanes {
                to,
                conditions,
                a,
                b,
                lanes,
            } => self.each_lane(
                to,
                &[conditions, a, b],
                lanes,
                Primitive::Select.into(),
                Role::WholeOp,
            )?,
            Instruction::ExtractLane {
                to,
                vector,
                index,
                lanes,
            } => {
                let a = vector + self.chosen_lane(index, lanes)?;
                self.copy(Unary { to, a });
            }
            Instruction::InsertLane {
                to,
                vector,
                lane,
                index,
                lanes,
            } => {
                let mut scalars = self.read_slots(vector, lanes.into());
                scalars[usize::from(self.chosen_lane(index, lanes)?)] = self.frame.read(lane);
                self.write_slots(to.into(), &scalars);
            }
            Instruction::Compute {
                to,
                operands,
                operation,
                lanes,
                role,
            } => self.each_lane(
                to,
                &operands[..operation.arity()],
                lanes,
                operation.into(),
                role,
            )?,
            Instruction::ComputeCustom {
                to,
                operands,
                custom,
                lanes,
            } => {
                let operation = Operation::Custom(tables.customs[custom as usize].clone());
                let operands = &operands[..operation.arity()];
                self.each_lane(to, operands, lanes, operation, Role::WholeOp)?
            }
            Instruction::Compare {
                to,
                test,
                pair,
                negated,
            } => {
                let compare = Primitive::IntCompare {
                    predicate: test.predicate(negated),
                    width: pair.width.into(),
                };
                let operands = self.compared(test.undef_mask(), pair)?;
                let outcome = self.compute(compare, &operands)?;
                self.frame.write(to, outcome);
            }
            Instruction::Offset {
                slots,
                index,
                offset,
                in_bounds,
            } => {
                let base = self.frame.read(slots.a);
                let pointer = self.offset(base, index, offset, in_bounds)?;
                self.frame.write(slots.to, pointer);
            }
            Instruction::Element {
                to,
                memref,
                indices,
                rank,
                size,
                count,
            } => {
                let rank = usize::from(rank);
                let descriptor = self.read_slots(memref, memref_slot::SIZES + 2 * rank);
                let indices: Lanes = indices[..rank]
                    .iter()
                    .map(|&slot| self.frame.read(slot))
                    .collect();
                let address = self.element(&descriptor, &indices, size.into(), count.into())?;
                self.frame.write(to, address);
            }
            Instruction::Access(ref access) => self.access(access, TypeTag::UNTYPED)?,
            Instruction::Typed(ref access, tag) => self.access(access, tag)?,
            _ => return Err(Declined),
        }
        Ok(())
    }

    pub(super) fn copy(&mut self, Unary { to, a }: Unary) {
        let scalar = self.frame.read(a);
        self.frame.write(to, scalar);
    }

    pub(super) fn read_slots(&mut self, first: impl Into<usize>, count: usize) -> Lanes {
        let first = first.into();
        (first..first + count)
            .map(|slot| self.frame.read(slot))
            .collect()
    }

    pub(super) fn write_slots(&mut self, first: usize, scalars: &[Scalar]) {
        for (slot, &scalar) in (first..).zip(scalars) {
            self.frame.write(slot, scalar);
        }
    }

    /// The operands of a test, as numbers. The bits of `undef_mask` must be clear in their `meta`.
    pub(super) fn compared(&mut self, undef_mask: u64, pair: Pair) -> Attempt<[Scalar; 2]> {
        let [a, b] = [pair.a, pair.b].map(|slot| self.frame.read(slot));
        decline_unless((a.meta | b.meta) & undef_mask == 0)?;
        if a.meta | b.meta != 0 {
            self.seen.fixed.extend([a.meta, b.meta]);
        }
        Ok([a.bits, b.bits].map(Scalar::number))
    }

    fn chosen_lane(&mut self, index: Slot, lanes: u8) -> Attempt<Slot> {
        let index = self.frame.read(index);
        let lane = self.fixed(index)?;
        decline_unless((0..lanes.into()).contains(&lane))?;
        Ok(lane as Slot)
    }

    /// The result may have an operand's slots, so it is written only when every lane is known.
    fn each_lane(
        &mut self,
        to: Slot,
        operands: &[Slot],
        lanes: u8,
        operation: Operation,
        role: Role,
    ) -> Attempt {
        let mut results = Lanes::new();
        for lane in 0..Slot::from(lanes) {
            let read = |&slot: &Slot| self.frame.read(slot + lane);
            let operands: SmallVec<[Scalar; 3]> = operands.iter().map(read).collect();
            results.push(self.compute_as(role, operation.clone(), &operands)?);
        }
        self.note_time(u64::from(lanes - 1));
        self.write_slots(to.into(), &results);
        Ok(())
    }

    fn expect(&mut self, slot: Slot, expectation: &Expectation) -> Attempt {
        let scalar = self.frame.read(slot);
        if let Some(word) = scalar.word() {
            self.seen.is_for_one_run |= word.meta != 0 && !expectation.is_only_of_definedness();
            return decline_unless(expectation.is_met(word, &self.cx.memory));
        }
        decline_unless(scalar.meta & (expectation.undef_mask | provenance::NOT_DEFINED) == 0)?;
        if let Bits::Node(node) = scalar.bits {
            self.nest.required.push(node);
        }
        if expectation.is_only_of_definedness() {
            return Ok(());
        }
        let is_only_of_range = expectation.misaligned == 0 && expectation.dereferenceable == 0;
        decline_unless(is_only_of_range && expectation.low == 0 && scalar.meta == 0)?;
        let most = i64::try_from(expectation.span).map_err(|_| Declined)?;
        self.require_within(scalar, 0..=most)
    }
}
