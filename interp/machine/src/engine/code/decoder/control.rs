//! Labels, branches, calls, and regions that run inline.

use mliri_ir::{Block, Op, Value};

use super::{Decoder, Transfer};
use crate::engine::code::{Code, loops};
use crate::engine::program::{Signature, Tier, has_body};
use crate::instruction::{
    CallSite, Callee, Expectation, Fork, Form, Instruction, Pair, QuickFunction, Slot, SwitchTable,
    Test, VariadicArea, padded,
};
use crate::stop::{Attempt, Declined, decline_unless};

/// A switch gets a table of all values from its least case on, if that is no sparser than this.
const DENSE_FACTOR: u64 = 16;

#[derive(Clone, Copy, Debug)]
pub struct Label(u32);

/// The moves on one edge of a branch that has several.
pub(super) struct Stub {
    label: Label,
    site: u32,
    transfer: Transfer,
    target: Label,
}

impl<'p> Decoder<'p> {
    pub fn label(&mut self) -> Label {
        self.labels.push(0);
        Label(self.labels.len() as u32 - 1)
    }

    /// The label leads to the next instruction. Any ops before it must have been counted by a
    /// branch.
    pub fn bind(&mut self, label: Label) {
        self.labels[label.0 as usize] = self.code.instructions.len() as u32;
        self.previous = None;
    }

    pub(super) fn block_label(&mut self, block: Block<'p>) -> Label {
        let label = self.block_labels[block.id().0].unwrap_or_else(|| self.label());
        self.block_labels[block.id().0] = Some(label);
        label
    }

    /// Goes to one of a terminator's successors, with its operands.
    pub fn branch_to(&mut self, op: Op<'p>, successor: usize) -> Attempt {
        let passed = op.successor_operands().nth(successor).ok_or(Declined)?;
        let (transfer, label) = self.edge_to(op, passed, op.successor(successor))?;
        self.jump(&transfer, label);
        Ok(())
    }

    fn edge_to(
        &mut self,
        op: Op<'p>,
        passed: std::ops::Range<usize>,
        block: Block<'p>,
    ) -> Attempt<(Transfer, Label)> {
        Ok((
            self.transfer(passed.map(|index| op.operand(index)), block.arguments())?,
            self.block_label(block),
        ))
    }

    /// For each successor of a terminator, a label that passes its operands and goes there.
    pub fn successor_labels(&mut self, op: Op<'p>) -> Attempt<Vec<Label>> {
        let edges = op.successors().zip(op.successor_operands());
        edges
            .map(|(block, passed)| {
                self.edge_to(op, passed, block)
                    .map(|(moves, to)| self.via(moves, to))
            })
            .collect()
    }

    /// A label that makes the transfer and goes to the target.
    pub fn via(&mut self, transfer: Transfer, target: Label) -> Label {
        if transfer.is_empty() {
            return target;
        }
        let label = self.label();
        self.stubs.push(Stub {
            label,
            site: self.site,
            transfer,
            target,
        });
        label
    }

    pub fn jump(&mut self, transfer: &Transfer, Label(target): Label) {
        let cost = std::mem::take(&mut self.cost);
        let (earlier, last) = transfer.0.split_at(transfer.0.len().saturating_sub(1));
        self.emit_transfer(&Transfer(earlier.to_vec()));
        self.emit(Instruction::Jump {
            last: last.first().copied(),
            target,
            cost,
        });
    }

    fn fork(&mut self, then: Label, otherwise: Label) -> Fork {
        Fork {
            then: then.0,
            otherwise: otherwise.0,
            cost: std::mem::take(&mut self.cost),
        }
    }

    /// `slot` is the condition's. It declines only if that is poison or undef.
    pub fn branch(&mut self, condition: Value<'p>, slot: Slot, then: Label, otherwise: Label) {
        let fork = self.fork(then, otherwise);
        if let Some(Instruction::Compare {
            test,
            pair,
            negated,
            ..
        }) = self.producer(condition)
        {
            // It keeps the comparison's fallback, which goes on to the plain branch.
            let fork = if negated {
                Fork {
                    then: fork.otherwise,
                    otherwise: fork.then,
                    ..fork
                }
            } else {
                fork
            };
            if let Some(last) = self.code.instructions.last_mut() {
                *last = Instruction::BranchOn(test, pair, fork);
            }
        }
        self.emit(Instruction::Branch(slot, fork));
    }

    pub fn branch_on(&mut self, test: Test, pair: Pair, then: Label, otherwise: Label) {
        let fork = self.fork(then, otherwise);
        self.emit(Instruction::BranchOn(test, pair, fork));
    }

    /// Ends the body of a counted loop, whose counter, bound and positive step are known to be
    /// defined.
    pub fn iterate(&mut self, counter_and_bound: Pair, step: Slot, body: Label, exit: Label) {
        let fork = self.fork(body, exit);
        self.emit(Instruction::Iterate {
            pair: counter_and_bound,
            step,
            fork,
        });
    }

    /// With no default, any other value declines. `undef_mask` is as in `Expectation`.
    pub fn switch(
        &mut self,
        value: Slot,
        undef_mask: u64,
        cases: Vec<(u64, Label)>,
        default: Option<Label>,
    ) {
        let mut sparse: Vec<_> = cases
            .into_iter()
            .map(|(case, label)| (case, label.0))
            .collect();
        sparse.sort_by_key(|&(case, _)| case);
        let default = default.map(|label| label.0);
        let low = sparse.first().map_or(0, |&(case, _)| case);
        // The addresses of blocks lie at a fixed distance.
        let shift = sparse
            .iter()
            .fold(0, |bits, &(case, _)| bits | (case - low))
            .trailing_zeros()
            % u64::BITS;
        let mut dense = Vec::new();
        let limit = sparse.len() as u64 * DENSE_FACTOR;
        for (case, target) in
            sparse.drain(..sparse.partition_point(|&(case, _)| (case - low) >> shift < limit))
        {
            dense.resize(((case - low) >> shift) as usize, default);
            dense.push(Some(target));
        }
        self.code.tables.switches.push(SwitchTable {
            undef_mask,
            low,
            shift,
            dense,
            sparse,
            default,
        });
        let table = self.code.tables.switches.len() as u32 - 1;
        let cost = std::mem::take(&mut self.cost);
        self.emit(Instruction::Switch { value, table, cost });
    }

    /// The callee for a direct call, if it has a body.
    pub fn callee(&self, function: Op<'p>) -> Attempt<Callee> {
        decline_unless(has_body(function))?;
        Ok(Callee::Symbol(self.program.symbol_index(function)?))
    }

    /// Calls a function that has at most one result. Instructions that follow run after it returns,
    /// in whatever way.
    pub fn call(
        &mut self,
        op: Op<'p>,
        callee: Callee,
        convention: &str,
        arguments: std::ops::Range<usize>,
        area: Option<VariadicArea>,
    ) -> Attempt {
        let parameters = arguments
            .clone()
            .map(|index| op.operand(index).ty().clone())
            .collect();
        let signature = Signature {
            parameters,
            results: op.results().map(|result| result.ty().clone()).collect(),
        };
        let signature = self.program.signature_id(signature, convention);
        let arguments = arguments
            .map(|index| self.slots(op.operand(index)))
            .collect::<Attempt<Vec<_>>>()?;
        let result = match op.result_ids().len() {
            0 => 0,
            1 => self.slot(op.result(0))?,
            _ => return Err(Declined),
        };
        let arguments = arguments.into_iter().flatten().collect();
        self.code.tables.calls.push(CallSite {
            callee,
            signature,
            arguments,
            result,
            area,
        });
        self.emit(Instruction::Call(self.code.tables.calls.len() as u32 - 1));
        self.continue_after_last();
        Ok(())
    }

    /// The op calls a function of the runtime library with these arguments, of which there are one
    /// to three numbers or pointers.
    pub fn call_quickly(
        &mut self,
        op: Op<'p>,
        arguments: std::ops::Range<usize>,
        function: QuickFunction,
    ) -> Attempt {
        let mut slots = Vec::new();
        for argument in arguments.map(|index| op.operand(index)) {
            let is_defined = match self.form(argument)? {
                Form::Pointer => Expectation::POINTER,
                _ => Expectation::NUMBER,
            };
            let slot = self.slot(argument)?;
            self.expect(slot, is_defined);
            slots.push(slot);
        }
        let to = match op.results().next() {
            Some(result) => self.slot(result)?,
            None => self.scratch(0)?,
        };
        let functions = &mut self.code.tables.quick_functions;
        functions.push(function);
        let function = functions.len() as u32 - 1;
        self.emit(Instruction::CallQuickly {
            to,
            arguments: padded(&slots),
            function,
        });
        Ok(())
    }

    /// Returns the op's operands.
    pub fn ret(&mut self, op: Op<'p>) -> Attempt {
        let slots = match op.operand_ids().len() {
            0 => 0..0,
            1 => self.slots(op.operand(0))?,
            _ => return Err(Declined),
        };
        let cost = std::mem::take(&mut self.cost);
        self.emit(Instruction::Return {
            first: slots.start,
            slots: slots.len() as u8,
            cost,
        });
        Ok(())
    }

    /// Decodes the only block of one of this op's regions in place, up to its terminator, which the
    /// instructions that follow then stand for. The op must not decline after this, and if one of
    /// its own instructions declines, the general function must stop the run.
    pub fn inline(&mut self, block: Block<'p>) {
        self.inlined.insert(block.id());
        let count = self.outline.blocks[block.id().0].ops.len();
        self.ops(block, 0..count.saturating_sub(1), false);
        self.cost += 1;
        if let Some(terminator) = block.terminator() {
            self.attend(terminator);
        }
    }

    pub(super) fn finish(mut self) -> Code {
        self.code.first_stub = self.code.instructions.len() as u32;
        for Stub {
            label,
            site,
            transfer,
            target,
        } in std::mem::take(&mut self.stubs)
        {
            self.site = site;
            self.fused = 0;
            self.bind(label);
            self.jump(&transfer, target);
        }
        let labels = &self.labels;
        let code = &mut self.code;
        let resolve = |target: &mut u32| *target = labels[*target as usize];
        for instruction in &mut code.instructions {
            instruction.targets_mut().for_each(resolve);
        }
        for table in &mut code.tables.switches {
            let sparse = table.sparse.iter_mut().map(|(_, target)| target);
            table
                .dense
                .iter_mut()
                .flatten()
                .chain(sparse)
                .chain(&mut table.default)
                .for_each(resolve);
        }
        // Threads in lockstep that have parted come together again only at one and the same
        // instruction.
        if !code
            .instructions
            .iter()
            .any(|instruction| matches!(instruction, Instruction::Coordinate { .. }))
        {
            (0..code.instructions.len()).for_each(|index| thread_jump(code, index));
            if self.tier == Tier::Block {
                loops::mark(code, self.program);
            }
        }
        if self.tier == Tier::Block {
            crate::engine::block_tier::link(
                code,
                self.constant_slots
                    .into_iter()
                    .flat_map(|(words, slots)| slots.zip(words)),
            );
        }
        self.code
    }
}

/// A jump to a branch, such as the test at the head of a loop, becomes a copy of that branch.
fn thread_jump(code: &mut Code, index: usize) {
    let Instruction::Jump {
        last: None,
        target,
        cost,
    } = code.instructions[index]
    else {
        return;
    };
    let mut copy = code.instructions[target as usize];
    let mut fallback = code.fallbacks[target as usize];
    let Some(fork) = copy.fork_mut() else { return };
    fork.cost += cost;
    fallback.cost += cost;
    code.instructions[index] = copy;
    code.fallbacks[index] = fallback;
}
