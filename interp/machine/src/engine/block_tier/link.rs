//! Chooses the handler for each instruction, and finds the constants that handlers read from slots.

use mliri_ir::OpId;
use mliri_semantics::Word;
use rustc_hash::FxHashMap;

use super::{
    Context, Exit, Handler, Linked, Rest, SlotRef, Window, accesses, arithmetic, branches, calls,
    coordinates, copies, decline, elements, pause, promises, ranges,
};
use crate::engine::code::Code;
use crate::instruction::{Instruction, Slot, Tables};

pub(super) struct Linker<'c> {
    pub tables: &'c Tables,
    /// Of the instruction that is being linked.
    pub op: OpId,
    /// What each slot of a constant holds, and whether a handler reads it from there.
    constants: FxHashMap<Slot, (Word, bool)>,
}

impl Linker<'_> {
    /// A slot that the handler may read or write.
    pub fn slot(&mut self, slot: Slot) -> SlotRef {
        self.constants
            .entry(slot)
            .and_modify(|(_, is_read)| *is_read = true);
        SlotRef::of(slot)
    }

    pub fn lanes(&mut self, first: Slot, count: u8) -> SlotRef {
        (1..count).for_each(|lane| _ = self.slot(first + Slot::from(lane)));
        self.slot(first)
    }

    /// For a handler that finds these slots in the decoded instruction.
    pub fn reading(&mut self, run: Handler, slots: impl IntoIterator<Item = Slot>) -> Linked {
        slots.into_iter().for_each(|slot| _ = self.slot(slot));
        Linked::new(run, [])
    }

    /// The bits of a constant that has no flaw and no provenance, so that a handler can carry it
    /// along.
    pub fn immediate(&self, slot: Slot) -> Option<u64> {
        self.constants
            .get(&slot)
            .filter(|(word, _)| word.is_defined())
            .map(|(word, _)| word.bits)
    }

    fn instruction(&mut self, instruction: &Instruction) -> Linked {
        use Instruction as I;
        match *instruction {
            I::General | I::Barrier | I::OnceForBlock { .. } | I::Update(_) | I::Shuffle { .. } => {
                Linked::new(decline, [])
            }
            I::Pause => Linked::new(pause_after, []),
            I::Move(_)
            | I::Moves(_)
            | I::Select { .. }
            | I::SelectLanes { .. }
            | I::ExtractLane { .. }
            | I::InsertLane { .. }
            | I::Repack { .. } => copies::link(self, instruction),
            I::Expect(slot, index) => calls::link_expectation(self, slot, index),
            I::Compute {
                to,
                operands,
                operation,
                lanes,
                ..
            } => arithmetic::link(self, to, operands, operation, lanes),
            I::ComputeCustom {
                to,
                operands,
                lanes,
                ..
            } => arithmetic::link_custom(self, to, operands, lanes),
            I::ComputeWide {
                to,
                operands,
                operation,
            } => arithmetic::link_wide(self, to, operands, operation),
            I::Compare {
                to,
                test,
                pair,
                negated,
            } => branches::link_comparison(self, to, test, pair, negated),
            I::Offset {
                slots,
                index,
                offset,
                in_bounds,
            } => accesses::link_offset(self, slots, index, offset, in_bounds),
            I::Element {
                to,
                memref,
                indices,
                rank,
                size,
                count,
            } => elements::link(self, [to, memref], &indices[..rank.into()], size, count),
            I::Access(ref access) => accesses::link(self, access),
            I::Typed(ref access, tag) => promises::link_typed(self, access, tag),
            I::Claim {
                pointer,
                size,
                claim,
            } => promises::link_claim(self, pointer, size, claim),
            I::PointerToInt { .. }
            | I::IntToPointer(_)
            | I::CopyBytes { .. }
            | I::FillBytes { .. }
            | I::Allocate { .. }
            | I::AllocateInSlot { .. }
            | I::StartLifetime(_)
            | I::EndLifetime(_) => ranges::link(self, instruction),
            I::Jump { .. }
            | I::Branch(..)
            | I::BranchOn(..)
            | I::Iterate { .. }
            | I::Switch { .. }
            | I::EnterLoop(_) => branches::link(self, instruction),
            I::Coordinate { to, .. } => coordinates::link(self, to),
            I::CallQuickly {
                to,
                arguments,
                function,
            } => calls::link_quick_call(self, to, arguments, function),
            I::Call(site) => calls::link_call(self, site),
            I::Return { first, slots, cost } => calls::link_return(self, first, slots, cost),
        }
    }
}

fn pause_after<'a, 'p>(rest: Rest<'p>, window: Window<'a>, context: &mut Context<'a, 'p>) -> Exit {
    pause(&rest[1..], window, context)
}

/// `constants` are the contents of the slots that never change.
pub fn link(code: &mut Code, constants: impl Iterator<Item = (Slot, Word)>) {
    let constants = constants
        .map(|(slot, word)| (slot, (word, false)))
        .collect();
    let mut linker = Linker {
        tables: &code.tables,
        op: code.function,
        constants,
    };
    let linked = code
        .instructions
        .iter()
        .zip(&code.fallbacks)
        .map(|(instruction, fallback)| {
            linker.op = code.sites[fallback.site as usize].op;
            linker.instruction(instruction)
        });
    // Every handler finds an instruction after its own.
    code.linked = linked.chain([Linked::new(decline, [])]).collect();
    for (linked, [first, second]) in code
        .linked
        .iter_mut()
        .zip(code.instructions.array_windows())
    {
        linked.run = branches::fuse(&linker, first, second).unwrap_or(linked.run);
    }
    for (slot, (word, is_read)) in linker.constants {
        if is_read {
            &mut code.constants
        } else {
            &mut code.immediates
        }
        .push((slot, word));
    }
    code.constants.sort_unstable_by_key(|&(slot, _)| slot);
    code.immediates.sort_unstable_by_key(|&(slot, _)| slot);
    code.is_plain_to_call = code.shared == 0
        && code
            .callable
            .as_ref()
            .is_some_and(|callable| callable.copies.is_empty());
}
