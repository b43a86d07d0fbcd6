//! Atomic updates and shuffles, through which the threads of an active set see each other.

use super::active_set::{Half, View};
use super::{Context, Lockstep, can_run, returns};
use crate::allocation::Action;
use crate::engine::code::Code;
use crate::geometry::SubgroupSize;
use crate::instruction::{AtomicUpdate, Instruction, LaneRule, Slot};
use crate::memory::{Address, BlockAccess};
use crate::stop::{Attempt, Declined, decline_unless};

impl Lockstep {
    /// Whether the running set's update, and all until the next barrier, have the results that
    /// they would if each thread ran that far alone: either no other can come, or no order can be
    /// told.
    pub(super) fn keeps_order(&self, update: &AtomicUpdate, code: &Code) -> bool {
        let mut is_seen = vec![false; code.instructions.len()];
        let mut ahead: Vec<_> = self
            .waiting
            .iter()
            .map(|active| active.pc)
            .chain([self.running.pc + 1])
            .collect();
        while let Some(pc) = ahead.pop() {
            match code.instructions[pc as usize] {
                _ if std::mem::replace(&mut is_seen[pc as usize], true) => {}
                Instruction::Barrier => {}
                _ if returns(code, pc) => {}
                Instruction::Update(other)
                    if !update.commutes_with(&code.tables.updates[other as usize]) =>
                {
                    return false;
                }
                Instruction::Switch { .. } | Instruction::Call(_) | Instruction::EnterLoop(_) => {
                    return false;
                }
                Instruction::Jump { target, .. } => ahead.push(target),
                ref instruction if !can_run(instruction) => return false,
                mut instruction => match instruction.fork_mut() {
                    Some(fork) => ahead.extend([fork.then, fork.otherwise]),
                    None => ahead.push(pc + 1),
                },
            }
        }
        true
    }
}

impl View<'_> {
    pub(super) fn update(&mut self, update: &AtomicUpdate, c: &mut Context<'_, '_>) -> Attempt {
        let &AtomicUpdate {
            to,
            pointer,
            operand,
            size,
            operation,
            atomic,
        } = update;
        // The order of updates is a choice, and must be counted as one.
        decline_unless(c.plain.is_some())?;
        self.require_defined(operand)?;
        let meta = self.pointer_meta(pointer)?;
        let count = self.active.threads.len();
        let mut memory =
            c.memory
                .for_block(meta, Action::Write, c.code.site_at(self.active.pc).op)?;
        let locate = memory.locator(size.into());
        let mut offsets = self.map([Half::bits(pointer)], |[bits]| {
            locate(Address::of(bits, size - 1))
        })?;
        let mut numbers = self.map([Half::bits(operand)], |[bits]| Some(bits))?;
        [&mut offsets, &mut numbers]
            .into_iter()
            .for_each(|all| all.resize(count, all[0]));
        let combine = |old, operand| {
            let new = operation.map_or(Some(operand), |operation| {
                operation.evaluate([old, operand, old], None)
            })?;
            // A thread that only looks may be waiting for another block.
            (new != old || to.is_none()).then_some(new)
        };
        let update = if size == 4 {
            BlockAccess::update::<4>
        } else {
            BlockAccess::update::<8>
        };
        update(
            &mut memory,
            (&self.active.threads, &offsets),
            &mut numbers,
            atomic,
            &combine,
        )?;
        self.columns.recycle(offsets);
        match to {
            Some(to) => self.set(to, numbers, 0),
            None => self.columns.recycle(numbers),
        }
        Ok(())
    }

    /// The mask of the active set's warps, if it has all lanes of each.
    fn whole_warps(&self, subgroup: SubgroupSize) -> Option<u32> {
        let mut warps = 0;
        for lanes in self.active.threads.chunks(subgroup.lanes() as usize) {
            let first = u32::from(*lanes.first()?);
            let last = u32::from(*lanes.get(subgroup.lanes() as usize - 1)?);
            if subgroup.lane_of(first) != 0 || last - first != subgroup.lanes() - 1 {
                return None;
            }
            warps |= 1_u32.checked_shl(subgroup.warp_of(first))?;
        }
        Some(warps)
    }

    pub(super) fn shuffle(
        &mut self,
        (to, is_valid): (Slot, Option<Slot>),
        (value, operands): (Slot, [Slot; 3]),
        rule: LaneRule,
        c: &mut Context<'_, '_>,
    ) -> Attempt {
        let subgroup = c.position.launch.subgroup;
        let warps = self.whole_warps(subgroup).ok_or(Declined)?;
        let count = self.active.threads.len();
        let size = subgroup.lanes() as usize;
        operands
            .into_iter()
            .chain([value])
            .try_for_each(|slot| self.require_defined(slot))?;
        // Warps that agree on the operands all read alike.
        let halves = operands.map(Half::bits);
        let mut sources = Vec::with_capacity(size);
        let distinct = self.count_for(&halves).max(size);
        let (_, columns) = self.operands(&halves, distinct);
        for row in 0..distinct {
            sources.push(
                rule(
                    subgroup.lane_of(row as u32),
                    subgroup.lanes(),
                    columns.map(|column| column[row]),
                )
                .ok_or(Declined)?,
            );
        }
        c.memory.checks.races.meet_by_warps(warps)?;
        let mut values = self.columns.numbers(count);
        let mut validity = self.columns.numbers(count);
        let (_, [given, ..]) = self.operands(&[Half::bits(value)], count);
        for (row, &(lane, is_valid)) in sources.iter().cycle().take(count).enumerate() {
            values[row] = given[row - subgroup.lane_of(row as u32) as usize + lane as usize];
            validity[row] = is_valid.into();
        }
        self.set(to, values, 0);
        match is_valid {
            Some(slot) => self.set(slot, validity, 0),
            None => self.columns.recycle(validity),
        }
        Ok(())
    }
}
