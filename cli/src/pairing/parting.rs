//! The steps at which two runs part.
//!
//! The comparison has named the op that goes wrong, and for tensors that is already the first value
//! which diverges. Here the runs of that op are told apart, and a wrong scalar is followed back for
//! as long as it was made from another that has no counterpart.

use std::collections::HashSet;
use std::ops::Range;

use mliri_conformance::{Mismatch, Side};
use mliri_ir::OpId;

use super::run::{Likeness, Run};
use super::{Pairing, Step};
use crate::bodies::Bodies;

pub(crate) struct Parting {
    pub before: Option<Step>,
    pub after: Step,
    /// If not, these are only the first steps of the changed code.
    pub is_divergence: bool,
    /// The run of the op that the comparison names.
    pub blamed: Option<Step>,
}

// A step is given by its position in the run after.
impl Pairing<'_> {
    /// `None` if there is nothing to point at within the steps that are listed.
    pub fn parting(&self, mismatch: &Mismatch) -> Option<Parting> {
        let steps = &self.after.steps;
        let blamed = mismatch.op.and_then(|op| self.blamed_run_of(op, mismatch));
        let diverging = match blamed {
            // Unlike the comparison, this search does not allow for rounding.
            Some(blamed) if self.gives_float_tensor(blamed) => Some(blamed),
            Some(blamed) => Some(self.first_divergence_behind(blamed)),
            None => self
                .judged()
                .find(|&it| self.diverges(it) && self.has_like(Likeness::Op, it)),
        };
        let first_changed = || steps.iter().position(|step| self.after.is_changed(step));
        let first = diverging.or_else(first_changed)?;
        let counterpart = self.rival_of_new_op(first);
        let counterpart = counterpart.or_else(|| self.counterpart(Side::After, steps[first].time));
        Some(Parting {
            before: counterpart.cloned(),
            after: steps[first].clone(),
            is_divergence: diverging.is_some(),
            blamed: blamed.map(|position| steps[position].clone()),
        })
    }

    /// Near the end of a list before that was cut short, every step would seem to diverge.
    fn judged(&self) -> Range<usize> {
        let count = self.after.steps.len();
        match self.before.is_whole {
            true => 0..count,
            false => 0..count.min(self.before.steps.len() / 2),
        }
    }

    fn gives_float_tensor(&self, position: usize) -> bool {
        let mut results = self.after.op_of(&self.after.steps[position]).results();
        results
            .any(|it| it.ty().ranked_shape().is_some() && it.ty().lane().float_format().is_some())
    }

    fn has_like(&self, likeness: Likeness, position: usize) -> bool {
        let key = self.after.key(likeness, &self.after.steps[position]);
        !self.before.steps_with(key).is_empty()
    }

    /// Whether the program before has that op too, or runs another in its place on the same
    /// operands.
    fn is_old(&self, position: usize) -> bool {
        let mut likenesses = [Likeness::Operands, Likeness::Op].into_iter();
        likenesses.any(|likeness| self.has_like(likeness, position))
            || self
                .before
                .has_op_of(&self.after, &self.after.steps[position])
    }

    fn diverges(&self, position: usize) -> bool {
        !self.has_like(Likeness::Outcome, position)
    }

    /// The run of the op that stops the program, or else the first that goes wrong.
    fn blamed_run_of(&self, op: OpId, mismatch: &Mismatch) -> Option<usize> {
        let steps = &self.after.steps;
        let op = Bodies::new(self.after.module).outermost(op);
        let runs = (0..steps.len()).filter(|&position| steps[position].op == op);
        let last = runs.clone().next_back().filter(|_| self.after.is_whole);
        if mismatch.stop.is_some() {
            return last;
        }
        let mut runs = runs.take_while(|position| self.judged().contains(position));
        let diverging = runs.clone().find(|&position| self.diverges(position));
        // A step that is right in itself may come at the wrong time, or once too often.
        let mut matched = HashSet::new();
        let is_misplaced = |&position: &usize| {
            self.match_of(Side::After, position).is_some_and(|it| {
                it.outcome() != steps[position].outcome() || !matched.insert(it.time)
            })
        };
        diverging.or_else(|| runs.find(is_misplaced)).or(last)
    }

    /// Goes back through sources that diverge. A change may compute new values to no harm, so the
    /// search ends only at an op that the program before has too.
    fn first_divergence_behind(&self, start: usize) -> usize {
        let steps = &self.after.steps;
        let mut first = start;
        let mut visited = HashSet::from([start]);
        let mut pending = vec![start];
        while let Some(position) = pending.pop() {
            if position != start && self.is_old(position) {
                first = position;
                pending.clear();
            }
            let sources = steps[position].sources().filter(|&source| {
                let computes = self.after.op_of(&steps[source]).operands().len() > 0;
                let is_earlier = steps[source].end <= steps[position].end;
                is_earlier && computes && self.diverges(source) && visited.insert(source)
            });
            pending.extend(sources.rev());
        }
        first
    }

    /// The step before that a new op seems to replace.
    fn rival_of_new_op(&self, position: usize) -> Option<&Step> {
        if self.is_old(position) {
            return None;
        }
        self.in_same_role(position)
            .or_else(|| self.on_same_data(position))
    }

    /// The first step before that takes an operand of this step, and gives what no step after does.
    fn on_same_data(&self, position: usize) -> Option<&Step> {
        let data = |run: &Run<'_>, step: &Step| -> Vec<u64> {
            let makers = step.makers.iter().flatten().map(|&it| &run.steps[it]);
            let computed = makers.filter(|maker| !maker.makers.is_empty());
            computed.filter_map(|maker| maker.results).collect()
        };
        let taken = data(&self.after, &self.after.steps[position]);
        self.before.steps.iter().find(|step| {
            let key = self.before.key(Likeness::OutcomeAnywhere, step);
            let shares_data = data(&self.before, step).iter().any(|it| taken.contains(it));
            shares_data && self.after.steps_with(key).is_empty()
        })
    }

    /// The step before that made the same operand of the step which uses this one.
    fn in_same_role(&self, position: usize) -> Option<&Step> {
        let steps = &self.after.steps;
        let (user, operand) = (position..steps.len()).find_map(|user| {
            let operand = steps[user]
                .makers
                .iter()
                .position(|&it| it == Some(position))?;
            Some((user, operand))
        })?;
        let twin = self.match_of(Side::After, user)?;
        let is_same_op = self.before.op_of(twin).name() == self.after.op_of(&steps[user]).name();
        let maker = (*twin.makers.get(operand)?).filter(|_| is_same_op)?;
        Some(&self.before.steps[maker])
    }
}
