//! Copies of slots that happen all at once, as a branch passes its operands.

use mliri_ir::Value;
use rustc_hash::FxHashMap;

use super::Decoder;
use crate::instruction::{Instruction, Slot, TableRange, Unary};
use crate::stop::{Attempt, decline_unless};

/// Moves in an order in which none overwrites what a later one reads.
#[derive(Clone, Default)]
pub struct Transfer(pub(super) Vec<Unary>);

impl Transfer {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl<'p> Decoder<'p> {
    /// Gives each of `targets` the value of its counterpart.
    pub fn transfer(
        &mut self,
        sources: impl Iterator<Item = Value<'p>>,
        targets: impl Iterator<Item = Value<'p>>,
    ) -> Attempt<Transfer> {
        let mut moves = Vec::new();
        for (source, target) in sources.zip(targets) {
            let from = self.slots(source)?;
            let to = self.slots(target)?;
            decline_unless(from.len() == to.len())?;
            moves.extend(from.zip(to).map(|(a, to)| Unary { to, a }));
        }
        self.transfer_slots(moves)
    }

    /// No two moves have the same target.
    pub fn transfer_slots(&mut self, mut moves: Vec<Unary>) -> Attempt<Transfer> {
        moves.retain(|one| one.to != one.a);
        if moves.len() < 2 {
            return Ok(Transfer(moves));
        }
        let scratch = self.scratch(0)?;
        let mut sources: FxHashMap<Slot, Slot> = moves.iter().map(|one| (one.to, one.a)).collect();
        let mut readers: FxHashMap<Slot, u32> = FxHashMap::default();
        for one in &moves {
            *readers.entry(one.a).or_default() += 1;
        }
        let mut ordered = Vec::new();
        for one in &moves {
            let mut to = one.to;
            while readers.get(&to).is_none_or(|&count| count == 0)
                && let Some(a) = sources.remove(&to)
            {
                ordered.push(Unary { to, a });
                readers.entry(a).and_modify(|count| *count -= 1);
                to = a;
            }
        }
        // What is left are cycles, each of which goes round through the scratch slot.
        for one in &moves {
            let mut to = one.to;
            ordered.extend(
                sources
                    .contains_key(&to)
                    .then_some(Unary { to: scratch, a: to }),
            );
            while let Some(a) = sources.remove(&to) {
                ordered.push(Unary {
                    to,
                    a: if a == one.to { scratch } else { a },
                });
                to = a;
            }
        }
        Ok(Transfer(ordered))
    }

    pub fn emit_transfer(&mut self, transfer: &Transfer) {
        match transfer.0[..] {
            [] => return,
            [only] => return self.emit(Instruction::Move(only)),
            _ => {}
        }
        let start = self.code.tables.moves.len() as u32;
        self.code.tables.moves.extend(&transfer.0);
        self.emit(Instruction::Moves(TableRange {
            start,
            end: self.code.tables.moves.len() as u32,
        }));
    }

    /// Gives the slots of `target` the contents of `sources`, in order.
    pub fn gather(
        &mut self,
        target: Value<'p>,
        sources: impl IntoIterator<Item = Slot>,
    ) -> Attempt {
        let targets = self.slots(target)?;
        let moves: Vec<_> = targets
            .clone()
            .zip(sources)
            .map(|(to, a)| Unary { to, a })
            .collect();
        decline_unless(moves.len() == targets.len())?;
        let transfer = self.transfer_slots(moves)?;
        self.emit_transfer(&transfer);
        Ok(())
    }

    /// The target has the same slots as the source, whatever their types.
    pub fn copy(&mut self, source: Value<'p>, target: Value<'p>) -> Attempt {
        let transfer = self.transfer([source].into_iter(), [target].into_iter())?;
        self.emit_transfer(&transfer);
        Ok(())
    }
}
