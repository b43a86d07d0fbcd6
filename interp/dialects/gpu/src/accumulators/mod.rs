//! The registers of `wgmma`, in every dialect that has it. They may not be read before a wait has
//! retired the product, nor written after the fence that precedes it (PTX ISA, `wgmma.wait_group`
//! and `wgmma.fence`).
//!
//! SSA values are no registers, and a wait does not name them. So values get [`marks`], which pass
//! through the ops that only move them. Following those costs time at every op, so [`paths`] first
//! tries to show that no path through the code breaks a rule. That settles what compilers generate.
//! In any other module each thread is followed as it runs, and only that reports a fault.

mod marks;
mod paths;
mod roles;

use mliri_ir::{Op, OpId};
use mliri_machine::stop::Result;
use mliri_machine::{Monitor, OpContext};

use self::marks::Marks;
use self::roles::Role;
use crate::hardware::wgmma::Counts;

pub(crate) static MONITOR: Monitor = Monitor {
    is_needed: paths::may_break_a_rule,
    before_op,
};

/// What is known of one thread.
#[derive(Clone, Default)]
struct Trail {
    marks: Marks,
    /// The op that it began last.
    previous: Option<OpId>,
    /// Present if that op chose by a condition.
    condition: Option<bool>,
    /// The calls that have yet to return.
    calls: Vec<OpId>,
    /// As they were before that op.
    counts: Counts,
}

fn before_op(cx: &mut OpContext<'_>) -> Result<()> {
    let op = cx.op();
    let &role = cx.prepared(|op| Ok(Role::of(*op)))?;
    let counts = Counts::of_thread(cx);
    let condition = condition(cx);
    let trail = cx.thread_state::<Trail>();
    if let Some(previous) = trail.previous.replace(op.id()) {
        trail.pass_control(op.module().op(previous), op);
    }
    trail.catch_up_with(counts);
    trail.condition = condition;
    match (role, condition) {
        (Role::Select, Some(condition)) => {
            let chosen = op.operand_ids()[if condition { 1 } else { 2 }];
            trail.marks.pass(&[chosen], op.result_ids());
            Ok(())
        }
        _ => trail.marks.run(op, role),
    }
}

/// The first operand of the running op, if that is one defined bit.
fn condition(cx: &OpContext<'_>) -> Option<bool> {
    let first = cx.op().operands().next()?;
    let is_bit = first.ty().bit_width() == Some(1);
    is_bit.then(|| cx.value(first).ok()?.number().ok()?.to_bool())?
}

impl Trail {
    /// Gives the marks of what `previous` passed on to the values that have received it.
    fn pass_control(&mut self, previous: Op<'_>, next: Op<'_>) {
        let Some(block) = next.block() else {
            return;
        };
        let passed = previous.operand_ids();
        let is_in_same_block = previous.block() == Some(block);
        if previous.successors().len() > 0 {
            let mut edges = previous.successors().zip(previous.successor_operands());
            // Both edges of a conditional branch may lead to one block.
            let is_target = |(target, _): &(_, _)| *target == block;
            let edge = match self.condition {
                Some(false) => edges.filter(is_target).last(),
                _ => edges.find(is_target),
            };
            if let Some((_, operands)) = edge {
                self.marks.pass(&passed[operands], block.argument_ids());
            }
        } else if roles::ends_block(previous) && previous.parent() != next.parent() {
            let call = self.calls.pop_if(|_| roles::ends_function(previous));
            let finished = call.map(|call| next.module().op(call));
            let finished = finished.or(previous.parent());
            self.marks
                .pass(passed, finished.map_or(&[], Op::result_ids));
        } else if roles::ends_block(previous) || !is_in_same_block {
            if !roles::ends_block(previous) && previous.regions().len() == 0 {
                self.calls.push(previous.id());
            }
            self.marks.pass(passed, block.argument_ids());
        } else if previous.regions().len() > 0 {
            // A loop that has no iterations gives back its initial values.
            self.marks.pass(passed, previous.result_ids());
        }
    }

    /// Applies the fences, commits and waits that the previous op has run.
    fn catch_up_with(&mut self, counts: Counts) {
        let earlier = std::mem::replace(&mut self.counts, counts);
        if counts.fences != earlier.fences {
            self.marks.fence();
        }
        for _ in earlier.commits..counts.commits {
            self.marks.commit();
        }
        if counts != earlier {
            self.marks.wait(counts.pending);
        }
    }
}
