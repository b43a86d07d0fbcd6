//! Lets values whose lives do not overlap share a column, so that a long body stays in the host's
//! cache.

use super::schedule::{Register, Schedule, Step};

impl Step {
    /// Visits the columns that it reads, and then the one that it defines.
    fn for_each_register(&mut self, mut visit: impl FnMut(&mut Register)) {
        match self {
            Self::Index { to, .. } => visit(to),
            Self::Spread { to, from, .. }
            | Self::Gather {
                to,
                addresses: from,
                ..
            } => [from, to].into_iter().for_each(visit),
            Self::Compute(computation) => {
                computation.operands.iter_mut().for_each(&mut visit);
                visit(&mut computation.to);
            }
            Self::Load(transfer) | Self::Store(transfer) => visit(&mut transfer.column),
            Self::Check { column, .. } | Self::Keep { column, .. } => visit(column),
            Self::Begin(_) => {}
            Self::End { carried, .. } => carried.iter_mut().flatten().for_each(visit),
        }
    }
}

/// For each register, the last step at which it is live.
fn last_uses(schedule: &mut Schedule) -> Vec<usize> {
    let mut ends = vec![0; schedule.steps.len()];
    for (position, step) in schedule.steps.iter().enumerate() {
        if let Step::End { length, .. } = step {
            ends[position - length] = position;
        }
    }
    let mut definitions = vec![None; schedule.registers];
    let mut last_uses = vec![0; schedule.registers];
    let mut open_loops = Vec::new();
    for (position, step) in schedule.steps.iter_mut().enumerate() {
        step.for_each_register(|register| {
            let index = register.index as usize;
            let definition = *definitions[index].get_or_insert(position);
            // Each iteration of a loop that began after the definition reads it again.
            let outermost = open_loops.iter().find(|&&begin| begin > definition);
            last_uses[index] =
                last_uses[index].max(outermost.map_or(position, |&begin| ends[begin]));
        });
        match step {
            Step::Begin(_) => open_loops.push(position),
            Step::End { .. } => _ = open_loops.pop(),
            _ => {}
        }
    }
    last_uses
}

/// Renames the registers of a schedule. The result of a step never shares with an operand.
pub fn allocate(schedule: &mut Schedule) {
    let last_uses = last_uses(schedule);
    let mut names = vec![None; schedule.registers];
    let mut count = 0;
    for (register, _) in &mut schedule.constants {
        names[register.index as usize] = Some(count);
        register.index = count;
        count += 1;
    }
    let mut deaths: Vec<_> = (0..names.len())
        .filter(|&index| names[index].is_none())
        .collect();
    deaths.sort_unstable_by_key(|&index| std::cmp::Reverse(last_uses[index]));
    let mut free = Vec::new();
    for (position, step) in schedule.steps.iter_mut().enumerate() {
        step.for_each_register(|register| {
            register.index = *names[register.index as usize].get_or_insert_with(|| {
                free.pop().unwrap_or_else(|| {
                    count += 1;
                    count - 1
                })
            });
        });
        while let Some(dead) = deaths.pop_if(|index| last_uses[*index] == position) {
            free.extend(names[dead]);
        }
    }
    schedule.registers = count as usize;
}
