//! Following the code: branches, the loops that they form, and the ops that have no instruction.

use mliri_ir::{OpId, Region};
use mliri_semantics::int::{self, BinaryOp, Flags, Predicate};

use super::arithmetic::{Comparison, Lasts};
use super::pieces::{Ending, LoopKey, MAX_ITERATIONS, MAX_PIECES};
use super::{Scalar, Traced, TracedValues, Tracer};
use crate::engine::code::LoopIndex;
use crate::engine::lanes::nest::Affine;
use crate::instruction::{Fork, Instruction, Pair, Primitive, Role, Slot, Target, iterates_again};
use crate::stop::{Attempt, Declined, decline_unless};

/// Where a walk through the code ends.
#[derive(Clone, Copy)]
enum Goal {
    /// At the end of an iteration of this loop, or outside it.
    Iteration(LoopIndex),
    /// At this terminator of a region.
    Terminator(OpId),
}

/// A conditional branch whose operands have been read.
struct Decision {
    comparison: Comparison,
    fork: Fork,
    /// The counter of an `Iterate`, and its next value.
    step: Option<(Slot, Scalar)>,
}

impl Tracer<'_, '_> {
    /// Traces a loop of the code from its header, and gives the instruction at which it is left.
    pub(in crate::engine::lanes) fn natural_loop(&mut self, index: LoopIndex) -> Attempt<Target> {
        let header = self.code.loops.header(index);
        let key = LoopKey::Natural(self.code.function, header);
        let mut iteration = |tracer: &mut Self, _| tracer.walk(header, Goal::Iteration(index));
        for _ in 0..MAX_PIECES {
            let mut pc = self.piece(key, MAX_ITERATIONS, &mut iteration)?.next;
            if self.code.loops.contains(index, pc) && pc != header {
                let decision = self.decide(pc)?;
                let holds = self.settle(decision.comparison)?;
                pc = self.take(&decision, holds);
            }
            while self.code.is_stub(pc) {
                pc = self.advance(pc)?;
            }
            if pc != header {
                decline_unless(!self.code.loops.contains(index, pc))?;
                return Ok(pc);
            }
        }
        Err(Declined)
    }

    /// Traces the only block of a region, and gives the operands of its terminator.
    pub fn region(&mut self, region: Region<'_>, arguments: &[Traced]) -> Attempt<TracedValues> {
        self.region_then(region, arguments, |_, yielded| Ok(yielded))
    }

    /// As [`Self::region`], where `finish` gets those operands while the block's values still
    /// exist.
    pub fn region_then<T>(
        &mut self,
        region: Region<'_>,
        arguments: &[Traced],
        finish: impl FnOnce(&mut Self, TracedValues) -> Attempt<T>,
    ) -> Attempt<T> {
        let block = region.entry().ok_or(Declined)?;
        let terminator = block.terminator().ok_or(Declined)?;
        decline_unless(
            region.blocks().len() == 1 && block.argument_ids().len() == arguments.len(),
        )?;
        decline_unless(self.cx.program().def(terminator).is_some())?;
        for (&argument, value) in block.argument_ids().iter().zip(arguments) {
            self.assign(argument, value.clone())?;
        }
        self.walk(
            self.code.start_of(block.id()),
            Goal::Terminator(terminator.id()),
        )?;
        let yielded = terminator.operand_ids().iter().map(|&id| self.value(id));
        let yielded = yielded.collect::<Attempt<_>>()?;
        let result = finish(self, yielded)?;
        // No other slots of the block are taken to outlast it.
        block.argument_ids().iter().for_each(|&id| self.forget(id));
        for value in terminator.operands() {
            if value.defining_op().and_then(|op| op.block()) == Some(block) {
                self.forget(value.id());
            }
        }
        Ok(result)
    }

    fn walk(&mut self, start: Target, goal: Goal) -> Attempt<Ending> {
        let loops = &self.code.loops;
        let own_loop = match goal {
            Goal::Iteration(index) => Some(index),
            Goal::Terminator(_) => None,
        };
        let mut pc = start;
        loop {
            if let Some(inner) = loops.headed_by(pc).filter(|&inner| Some(inner) != own_loop) {
                pc = self.natural_loop(inner)?;
            } else if let Goal::Terminator(terminator) = goal
                && let Instruction::General = self.code.instructions[pc as usize]
                && self.code.site_at(pc).op == terminator
            {
                self.count_steps(self.code.fallbacks[pc as usize].cost);
                return Ok(Ending::Leaves(pc));
            } else if self.code.instructions[pc as usize].fork().is_some() {
                let decision = self.decide(pc)?;
                if own_loop.is_some()
                    && let Some(ending) = self.close_iteration(pc, &decision, start)?
                {
                    return Ok(ending);
                }
                let holds = self.settle(decision.comparison)?;
                pc = self.take(&decision, holds);
            } else {
                pc = self.advance(pc)?;
            }
            match own_loop {
                Some(_) if pc == start => return Ok(Ending::Repeats(pc)),
                Some(index) if !loops.contains(index, pc) => return Ok(Ending::Leaves(pc)),
                _ => {}
            }
        }
    }

    /// Handles a branch that goes back to the header for as long as the loop's own counter lets it.
    /// The first iteration that does not go back differs from the others only after the branch, so
    /// it is part of their piece, and the trace goes on from the branch.
    fn close_iteration(
        &mut self,
        pc: Target,
        decision: &Decision,
        header: Target,
    ) -> Attempt<Option<Ending>> {
        let Decision {
            comparison, fork, ..
        } = *decision;
        let target = if comparison.holds {
            fork.then
        } else {
            fork.otherwise
        };
        if self.code.past_stub(target) != header {
            return Ok(None);
        }
        match comparison.lasts {
            Lasts::Iterations(counter, count) if Some(counter) == self.innermost_loop() => {
                self.nest.counters.shorten(counter, count.saturating_add(1))
            }
            // The count depends on an outer counter, as that of the last tile does.
            Lasts::While(value, ..) => {
                self.end_piece_of(value, self.innermost_loop())?;
                let decision = self.decide(pc)?;
                return self.close_iteration(pc, &decision, header);
            }
            Lasts::Always | Lasts::Iterations(..) => return Ok(None),
        }
        let branch_time = self.frame.now();
        let body_cost = std::mem::take(&mut self.cost);
        let mut next = self.take(decision, comparison.holds);
        while next != header {
            // What the back edge overwrites is still there after the last iteration. Reading it
            // makes it a value that the loop carries.
            for slot in self.code.targets_of_moves(next) {
                self.frame.read(slot);
            }
            next = self.advance(next)?;
        }
        Ok(Some(Ending::RepeatsFromBranch {
            branch: pc,
            branch_time,
            edge_cost: std::mem::replace(&mut self.cost, body_cost),
        }))
    }

    /// Traces an instruction that is no conditional branch, and gives the next.
    fn advance(&mut self, pc: Target) -> Attempt<Target> {
        self.spend(1)?;
        self.note_time(1);
        match self.code.instructions[pc as usize] {
            Instruction::Jump { last, target, cost } => {
                last.into_iter().for_each(|one| self.copy(one));
                self.count_steps(cost);
                Ok(target)
            }
            Instruction::EnterLoop(index) => Ok(self.code.loops.header(index)),
            Instruction::Switch { value, table, cost } => {
                let word = self.frame.read(value).word().ok_or(Declined)?;
                self.count_steps(cost);
                self.seen.fixed.insert(word.meta);
                let table = &self.code.tables.switches[table as usize];
                table.target(word).ok_or(Declined)
            }
            Instruction::General => {
                let fallback = &self.code.fallbacks[pc as usize];
                decline_unless(fallback.run.is_none() && fallback.fused == 0)?;
                self.count_steps(fallback.cost);
                self.note_general_function();
                let outer = std::mem::replace(&mut self.site, self.code.site_at(pc));
                let results = self.general()?;
                self.define_results(results)?;
                self.site = outer;
                Ok(fallback.next)
            }
            ref instruction => self.instruction(instruction).map(|()| pc + 1),
        }
    }

    fn decide(&mut self, pc: Target) -> Attempt<Decision> {
        self.spend(1)?;
        let (comparison, fork, step) = match self.code.instructions[pc as usize] {
            Instruction::Branch(condition, fork) => {
                let comparison = Comparison {
                    holds: self.frame.read(condition).literal()? != 0,
                    lasts: Lasts::Always,
                };
                (comparison, fork, None)
            }
            Instruction::BranchOn(test, pair, fork) => {
                let [a, b] = self.compared(test.undef_mask(), pair)?;
                let (a, b) = a.affine().zip(b.affine()).ok_or(Declined)?;
                let comparison = self.compare(test.predicate(false), pair.width.into(), a, b)?;
                (comparison, fork, None)
            }
            Instruction::Iterate { pair, step, fork } => {
                let (comparison, next) = self.iterate(pair, step)?;
                (comparison, fork, Some((pair.a, next)))
            }
            _ => return Err(Declined),
        };
        Ok(Decision {
            comparison,
            fork,
            step,
        })
    }

    /// Whether a counted loop goes on, and the next value of its counter.
    fn iterate(&mut self, pair: Pair, step: Slot) -> Attempt<(Comparison, Scalar)> {
        let width = u32::from(pair.width);
        let [counter, bound] = self.compared(!0, pair)?;
        let step = self.frame.read(step);
        let mut apply = |op, operands: [Scalar; 2]| {
            let flags = Flags::NONE;
            self.compute_as(
                Role::Step,
                Primitive::Int { op, width, flags }.into(),
                &operands,
            )
        };
        let next = apply(BinaryOp::Add, [counter, step])?;
        let distance = apply(BinaryOp::Sub, [bound, counter])?
            .affine()
            .ok_or(Declined)?;
        let step = step.literal()?;
        let comparison = match distance.as_constant() {
            Some(distance) => Comparison {
                holds: iterates_again(int::mask(width), 0, distance as u64, step as u64),
                lasts: Lasts::Always,
            },
            None => self.compare(Predicate::Ult, width, Affine::constant(step), distance)?,
        };
        Ok((comparison, next))
    }

    /// Goes one way at a branch, and gives the next instruction.
    fn take(&mut self, decision: &Decision, holds: bool) -> Target {
        if let Some((counter, next)) = decision.step {
            self.frame.write(counter, next);
        }
        self.count_steps(decision.fork.cost);
        self.note_time(1);
        if holds {
            decision.fork.then
        } else {
            decision.fork.otherwise
        }
    }
}
