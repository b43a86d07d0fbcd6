//! Instructions that all the threads of a warp or a warpgroup run as one.

use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::threads::{Collective, Contributions, Participants};
use mliri_machine::value::Value;
use mliri_machine::{OpContext, Step};
use mliri_semantics::Number;
use smallvec::smallvec;

use super::WARP_SIZE;

/// The threads that must all reach an instruction.
#[derive(Clone, Copy)]
pub(crate) struct Group {
    /// What a report calls the instruction.
    instruction: &'static str,
    participants: Participants,
    size: u32,
    /// Whether what each has stored is visible to the others once they have met.
    orders_memory: bool,
}

impl Group {
    pub const WARPS_IN_A_WARPGROUP: u32 = 4;

    pub const fn warp(instruction: &'static str) -> Self {
        Self {
            instruction,
            participants: Participants::Lanes(!0),
            size: WARP_SIZE,
            orders_memory: true,
        }
    }

    /// The ISA has only the lanes of one warp wait for each other, so this is no barrier.
    pub const fn warpgroup(instruction: &'static str) -> Self {
        let warps = Self::WARPS_IN_A_WARPGROUP;
        Self {
            instruction,
            participants: Participants::Warps(warps),
            size: warps * WARP_SIZE,
            orders_memory: false,
        }
    }

    /// The threads meet at a barrier.
    pub const fn at_barrier(self) -> Self {
        Self {
            orders_memory: true,
            ..self
        }
    }

    /// Each thread brings a contribution, and one of them runs `act` on all of those. Each then
    /// goes on with the result and with its own number in the group.
    pub fn gather<T: Send + Sync + 'static, R: Send + Sync + 'static>(
        self,
        cx: &mut OpContext<'_>,
        contribution: T,
        act: impl FnOnce(&mut OpContext<'_>, &[&T]) -> Result<R> + Clone + Send + Sync + 'static,
        then: impl FnOnce(&mut OpContext<'_>, &R, usize) -> Step + Clone + Send + Sync + 'static,
    ) -> Step {
        let thread = (cx.position()?.index % self.size) as usize;
        let mut collective = Collective::new(self.instruction, self.participants).uniform();
        if !self.orders_memory {
            collective = collective.exchanging_only();
        }
        let contribution = smallvec![Value::from_opaque(contribution)];
        cx.collective(collective, contribution, move |cx, contributions| {
            let result = contributions.derive(|| act(cx, &self.unwrap_all(contributions)?))?;
            then(cx, result, thread)
        })
    }

    /// No thread of the group may be missing, even one that has ended.
    fn unwrap_all<T: 'static>(self, contributions: &Contributions) -> Result<Vec<&T>> {
        let all = contributions.iter().map(|(_, values)| values[0].opaque());
        let all = all.collect::<Result<Vec<&T>>>()?;
        if all.len() != self.size as usize {
            let Self {
                instruction, size, ..
            } = self;
            let message = format!("{instruction} needs {size} threads, and has {}", all.len());
            return Err(Stop::ub(Ub::BarrierDivergence, message));
        }
        Ok(all)
    }
}

/// The position of a line and a step along it, in a matrix whose lines have this length.
pub(super) fn position((line, step): (usize, usize), length: usize) -> usize {
    line * length + step
}

/// The matrix of `size` entries of which each thread holds a fragment, at the positions that
/// `position_of(thread, entry)` gives.
pub(super) fn assemble<'a>(
    size: usize,
    fragments: impl Iterator<Item = &'a [Number]>,
    position_of: impl Fn(usize, usize) -> usize,
) -> Vec<Number> {
    let mut matrix = vec![Number::zero(0); size];
    for (thread, fragment) in fragments.enumerate() {
        for (index, entry) in fragment.iter().enumerate() {
            matrix[position_of(thread, index)] = entry.clone();
        }
    }
    matrix
}

/// One thread's `count` entries of a matrix, from the positions that `position_of` gives.
pub(super) fn fragment_of(
    matrix: &[Number],
    count: usize,
    position_of: impl Fn(usize) -> usize,
) -> Vec<Number> {
    (0..count)
        .map(|entry| matrix[position_of(entry)].clone())
        .collect()
}
