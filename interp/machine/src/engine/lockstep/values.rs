//! The instructions that make values from values, for an active set.

use mliri_semantics::Word;
use smallvec::SmallVec;

use super::Context;
use super::active_set::{Half, Numbers, Operands, View, each};
use crate::geometry::{Coordinate, Position};
use crate::instruction::rules::{self, Compiled, Rule};
use crate::instruction::{Instruction, Operation, Pair, Slot, Test, Unary};
use crate::stop::require;

struct Loop(fn(Operands<'_>, &mut [u64], [u32; 2]) -> Option<()>);

impl Compiled for Loop {
    fn of<R: Rule>() -> Self {
        Self(|operands, results, parameters| {
            each(operands, results, |[a, b]| R::apply(a, b, parameters))
        })
    }
}

impl View<'_> {
    pub(super) fn make_value(
        &mut self,
        instruction: &Instruction,
        c: &mut Context<'_>,
    ) -> Option<()> {
        match *instruction {
            Instruction::Pause => {}
            Instruction::Move(one) => self.copy(one),
            Instruction::Moves(run) => run
                .of(&c.code.tables.moves)
                .iter()
                .for_each(|&one| self.copy(one)),
            Instruction::Expect(slot, index) => {
                let expectation = &c.code.tables.expectations[index as usize];
                let meta = self.uniform(Half::meta(slot))?;
                let is_met = |[bits]: [u64; 1]| {
                    expectation
                        .is_met(Word { bits, meta }, c.memory)
                        .then_some(0)
                };
                self.map([Half::bits(slot)], is_met)
                    .map(|unused| self.columns.recycle(unused))?;
            }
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
                // The result may have an operand's slots, so it is written only when every lane is
                // known.
                let lanes = (0..lanes.into())
                    .map(|lane| self.compute(operands.map(|slot| slot + lane), operation, c));
                let lanes = lanes.collect::<Option<SmallVec<[Numbers; 1]>>>()?;
                lanes
                    .into_iter()
                    .zip(to..)
                    .for_each(|(bits, to)| self.set(to, bits, 0));
            }
            Instruction::Compare {
                to,
                test,
                pair,
                negated,
            } => self
                .test(test, pair, negated)
                .map(|outcomes| self.set(to, outcomes, 0))?,
            Instruction::Coordinate {
                to,
                coordinate,
                axis,
                bounds: [low, end],
            } => {
                let bits = self.coordinate(c.position, coordinate, axis.into());
                bits.iter()
                    .all(|value| (low.into()..end.into()).contains(value))
                    .then(|| self.set(to, bits, 0))?
            }
            _ => return None,
        }
        Some(())
    }

    fn coordinate(&mut self, first: Position, coordinate: Coordinate, axis: usize) -> Numbers {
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

    fn select(&mut self, to: Slot, condition: Slot, a: Slot, b: Slot) -> Option<()> {
        self.require_defined(condition)?;
        if let Some(condition) = self.known(Half::bits(condition)) {
            self.copy(Unary {
                to,
                a: if condition != 0 { a } else { b },
            });
            return Some(());
        }
        let mut chosen = |a: Half, b: Half| match self.known(a) {
            Some(number) if self.known(b) == Some(number) => Some(vec![number]),
            _ => self.map([Half::bits(condition), a, b], |[condition, a, b]| {
                Some(if condition != 0 { a } else { b })
            }),
        };
        let bits = chosen(Half::bits(a), Half::bits(b))?;
        let meta = chosen(Half::meta(a), Half::meta(b))?;
        self.set_half(Half::bits(to), bits);
        self.set_half(Half::meta(to), meta);
        Some(())
    }

    fn compute(
        &mut self,
        operands: [Slot; 3],
        operation: Operation,
        c: &mut Context<'_>,
    ) -> Option<Numbers> {
        operands
            .iter()
            .try_for_each(|&slot| self.require_defined(slot))?;
        let all = operands.map(Half::bits);
        let compiled = || {
            rules::scalar(operation)
                .map(|run| (run, [0; 2]))
                .or_else(|| rules::unary(operation))
        };
        match (self.count_for(&all) > 1).then(compiled).flatten() {
            Some((Loop(run), parameters)) => self.map_by(&all[..2], |operands, results| {
                run(operands, results, parameters)
            }),
            None => self.map(all, |operands| {
                operation.evaluate(operands, c.plain.as_deref_mut())
            }),
        }
    }

    pub fn test(
        &mut self,
        test: Test,
        Pair { a, b, width }: Pair,
        negated: bool,
    ) -> Option<Numbers> {
        require(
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
