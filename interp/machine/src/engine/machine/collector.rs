//! Holds a run's values to its memory limit, and frees the allocations that it need not free
//! itself.
//!
//! Counting each value as it is made and dropped would slow every op, and clones of a machine share
//! their values. So the machine only knows how many bytes have been made, and when that has grown
//! enough it surveys what the threads still hold.
//!
//! An async token or the copy that `to_buffer` makes is *collectable*: it ends when no value points
//! to it. A survey cannot see into memory or into an op's continuation, so an allocation stops
//! being collectable when it is given to an op that might keep it there.

use rustc_hash::FxHashMap;

use super::OpContext;
use crate::meter;
use crate::stop::{Result, Stop};
use crate::value::{AllocationId, Pointer, Survey, Value};

/// While the limit is far away, memory grows by at least this much between two surveys.
const LEAST_GROWTH: u64 = 4 << 20;

/// Ends a collectable allocation to which no value points, unless its dialect still needs it.
pub type Finaliser = fn(&mut OpContext<'_>, Pointer);

#[derive(Clone, Default)]
pub(super) struct Collector {
    collectable: FxHashMap<AllocationId, (Pointer, Finaliser)>,
    /// The [`OpContext::growth`] at which the next survey is due.
    next_survey: u64,
}

impl OpContext<'_> {
    pub fn make_collectable(&mut self, pointer: Pointer, finaliser: Finaliser) {
        if let Some(id) = pointer.allocation() {
            self.collector.collectable.insert(id, (pointer, finaliser));
        }
    }

    /// What these values point to is kept where no survey can see it, so it is never collected.
    pub fn let_escape(&mut self, values: &[Value]) {
        let collectable = &mut self.collector.collectable;
        if !collectable.is_empty() {
            for value in values {
                value.for_each_allocation(&mut |id| _ = collectable.remove(&id));
            }
        }
    }

    /// To be called before a general function runs.
    #[inline]
    pub(super) fn watch_memory(&mut self) -> Result<()> {
        if !self.collector.collectable.is_empty() {
            self.let_operands_escape();
        }
        if self.growth() > self.collector.next_survey {
            self.enforce_memory_limit()?;
        }
        Ok(())
    }

    /// Frees the tags of promises that no pointer has any more, if enough have been issued. The
    /// running op must hold no tagged pointer but `in_hand`.
    pub fn collect_tags(&mut self, in_hand: &[Value]) {
        if self.memory.should_collect_tags() {
            let mut survey = Survey::for_tags();
            self.survey(&mut survey);
            in_hand.iter().for_each(|value| survey.visit(value));
            let tags = survey.tags.unwrap_or_default();
            self.memory.collect_tags(tags, survey.bytes / 16);
        }
    }

    #[inline(never)]
    fn let_operands_escape(&mut self) {
        if self.site.def.is_some_and(|def| def.keeps_no_operand) {
            return;
        }
        for &operand in self.op().operand_ids() {
            let value = self.thread.read(operand);
            self.let_escape(value.as_slice());
        }
    }

    /// A number that grows at least as fast as the memory that the run uses.
    #[inline]
    fn growth(&self) -> u64 {
        let places = size_of_val(&self.thread.shared[..]) as u64;
        self.memory.used() + meter::bytes_made() + places
    }

    #[cold]
    fn enforce_memory_limit(&mut self) -> Result<()> {
        let limit = self.options.max_memory;
        self.collect();
        let mut used = self.bytes_in_use();
        // Finding the dead values takes an analysis of each function, which most runs never need.
        if used > limit / 2 {
            self.drop_dead_values();
            used = self.bytes_in_use();
        }
        // What was collected may have held the last pointer to something else.
        while used > limit && self.collect() > 0 {
            used = self.bytes_in_use();
        }
        if used > limit {
            return Err(Stop::limit(format!(
                "the values and allocations in use take {used} bytes, which exceeds the memory \
                 limit of {limit}"
            )));
        }
        // The gap grows with what a survey costs, and shrinks as the limit comes near.
        let near_limit = ((limit - used) / 4).max(limit / 64);
        let gap = used.max(LEAST_GROWTH).min(near_limit);
        self.collector.next_survey = self.growth().saturating_add(gap);
        Ok(())
    }

    fn bytes_in_use(&self) -> u64 {
        let mut survey = Survey::default();
        self.survey(&mut survey);
        self.memory.used() + survey.bytes
    }

    fn survey(&self, survey: &mut Survey) {
        self.thread.survey(survey);
        self.threads.survey(survey);
        self.states.survey(survey);
    }

    fn drop_dead_values(&mut self) {
        self.thread.drop_dead_values(self.program);
        for thread in self.threads.parked_cpu_threads() {
            thread.drop_dead_values(self.program);
        }
    }

    /// Gives the number of allocations that it ended.
    fn collect(&mut self) -> usize {
        // A kernel's arguments and the columns of lockstep are out of a survey's sight.
        if self.collector.collectable.is_empty() || self.threads.has_grid() {
            return 0;
        }
        let collectable = &mut self.collector.collectable;
        collectable.retain(|&id, _| self.memory.is_live(id));
        let mut survey = Survey::looking_for(collectable.keys().copied());
        self.survey(&mut survey);
        let mut ended = 0;
        for id in survey.unreached {
            let (pointer, finaliser) = self.collector.collectable[&id];
            finaliser(self, pointer);
            ended += usize::from(!self.memory.is_live(id));
        }
        ended
    }
}
