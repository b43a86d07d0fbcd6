//! The instructions that make values from values, for an active set.

use mliri_semantics::Word;
use smallvec::SmallVec;

use super::Context;
use super::active_set::{Half, Numbers, Operands, View};
use crate::geometry::{Coordinate, Position};
use crate::memory::Memory;
use crate::stop::{Attempt, Declined, decline_unless};

use crate::instruction::{Expectation, Instruction, Pair, Slot, Test, Unary, padded};

impl View<'_> {
    pub(super) fn make_value(
        &mut self,
        instruction: &Instruction,
        c: &mut Context<'_, '_>,
    ) -> Attempt {
        match *instruction {
            Instruction::Pause => {}
            Instruction::Move(one) => self.copy(one),
            Instruction::Moves(run) => run
                .of(&c.code.tables.moves)
                .iter()
                .for_each(|&one| self.copy(one)),
            Instruction::Expect(slot, index) => {
                self.expect(slot, &c.code.tables.expectations[index as usize], c.memory)?
            }
            Instruction::AllocateInSlot { to, undefined, .. } => self.set_uniform(
                to,
                Word {
                    bits: 0,
                    meta: undefined,
                },
            ),
            Instruction::Select {
                to,
                condition,
                a,
                b,
            } => self.select(to, condition, a, b)?,
            Instruction::Compute {
                to,
                operands,
                operation,
                lanes,
                ..
            } => {
                self.compute(
                    to,
                    &operands[..operation.arity()],
                    lanes,
                    |operands, results| {
                        match results {
                            // A uniform result does not repay the search for a compiled loop.
                            [result] => {
                                let row = operands
                                    .map(|column| *column.first().unwrap_or(&operands[0][0]));
                                *result = operation
                                    .evaluate(row, c.plain.as_deref_mut())
                                    .ok_or(Declined)?;
                                Ok(())
                            }
                            _ => operation.evaluate_columns(
                                operands,
                                results,
                                c.plain.as_deref_mut(),
                            ),
                        }
                    },
                )?
            }
            Instruction::ComputeCustom {
                to,
                operands,
                custom,
                lanes,
            } => {
                let custom = &c.code.tables.customs[custom as usize];
                self.compute(
                    to,
                    &operands[..custom.arity()],
                    lanes,
                    |operands, results| {
                        custom.evaluate_columns(operands, results, c.plain.as_deref_mut())
                    },
                )?
            }
            Instruction::Compare {
                to,
                test,
                pair,
                negated,
            } => {
                let outcomes = self.test(test, pair, negated)?;
                self.set(to, outcomes, 0);
            }
            Instruction::Coordinate {
                to,
                coordinate,
                axis,
                bounds: [low, end],
            } => {
                let bits = self.coordinate(c.position, coordinate, axis.into());
                let bounds = u64::from(low)..u64::from(end);
                decline_unless(bits.iter().all(|value| bounds.contains(value)))?;
                self.set(to, bits, 0);
            }
            _ => return Err(Declined),
        }
        Ok(())
    }

    pub(super) fn expect(
        &mut self,
        slot: Slot,
        expectation: &Expectation,
        memory: &Memory,
    ) -> Attempt {
        let meta = self.uniform(Half::meta(slot))?;
        if expectation.is_only_of_definedness() {
            return decline_unless(meta & expectation.undef_mask == 0);
        }
        let is_met =
            |[bits]: [u64; 1]| expectation.is_met(Word { bits, meta }, memory).then_some(0);
        let unused = self.map([Half::bits(slot)], is_met)?;
        self.columns.recycle(unused);
        Ok(())
    }

    pub(super) fn coordinate(
        &mut self,
        first: Position,
        coordinate: Coordinate,
        axis: usize,
    ) -> Numbers {
        let of = |coordinate, index: u16| {
            u64::from(
                Position {
                    index: index.into(),
                    ..first
                }
                .coordinate(coordinate, axis),
            )
        };
        let start = of(coordinate, 0);
        if coordinate.is_alike_in_a_block() {
            return vec![start];
        }
        let mut numbers = self.columns.numbers(self.active.threads.len());
        let rows = numbers.iter_mut().zip(&self.active.threads);
        match coordinate {
            Coordinate::Thread | Coordinate::ThreadInGrid => {
                rows.for_each(|(number, &thread)| *number = start + of(Coordinate::Thread, thread))
            }
            _ => rows.for_each(|(number, &thread)| *number = of(coordinate, thread)),
        }
        numbers
    }

    fn select(&mut self, to: Slot, condition: Slot, a: Slot, b: Slot) -> Attempt {
        self.require_defined(condition)?;
        if let Some(condition) = self.known(Half::bits(condition)) {
            self.copy(Unary {
                to,
                a: if condition != 0 { a } else { b },
            });
            return Ok(());
        }
        let mut chosen = |a: Half, b: Half| match self.known(a) {
            Some(number) if self.known(b) == Some(number) => Ok(vec![number]),
            _ => self.map([Half::bits(condition), a, b], |[condition, a, b]| {
                Some(if condition != 0 { a } else { b })
            }),
        };
        let bits = chosen(Half::bits(a), Half::bits(b))?;
        let meta = chosen(Half::meta(a), Half::meta(b))?;
        self.set_half(Half::bits(to), bits);
        self.set_half(Half::meta(to), meta);
        Ok(())
    }

    /// The result may have an operand's slots, so it is written only when every lane is known.
    #[inline(always)]
    fn compute(
        &mut self,
        to: Slot,
        operands: &[Slot],
        lanes: u8,
        mut evaluate: impl FnMut(Operands<'_>, &mut [u64]) -> Attempt,
    ) -> Attempt {
        let mut results = SmallVec::<[Numbers; 1]>::new();
        for lane in 0..Slot::from(lanes) {
            for &slot in operands {
                self.require_defined(slot + lane)?;
            }
            let halves = padded(operands).map(|slot| Half::bits(slot + lane));
            results.push(self.map_by(&halves[..operands.len()], &mut evaluate)?);
        }
        for (bits, slot) in results.into_iter().zip(to..) {
            self.set(slot, bits, 0);
        }
        Ok(())
    }

    pub fn test(
        &mut self,
        test: Test,
        Pair { a, b, width }: Pair,
        negated: bool,
    ) -> Attempt<Numbers> {
        decline_unless(
            (self.uniform(Half::meta(a))? | self.uniform(Half::meta(b))?) & test.undef_mask() == 0,
        )?;
        let operands = [a, b].map(Half::bits);
        let outcome = move |holds: bool| Some(u64::from(holds != negated));
        match test {
            Test::Equal | Test::SameAddress => {
                self.map(operands, |[a, b]| outcome(Test::Equal.holds(64, a, b)))
            }
            Test::Below | Test::LowerAddress => {
                self.map(operands, |[a, b]| outcome(Test::Below.holds(64, a, b)))
            }
            Test::Less => self.map(operands, |[a, b]| {
                outcome(Test::Less.holds(width.into(), a, b))
            }),
        }
    }
}
