//! Calls that an active set makes together. The callee has active sets and columns of its own, and
//! those of the caller wait until all its threads have returned.

use std::ops::Range;

use super::active_set::{ActiveSet, Columns};
use super::{Context, Half, Lockstep, MAX_SLOTS, View};
use crate::engine::code::Code;
use crate::engine::machine::OpContext;
use crate::instruction::{CallSite, Callee, Instruction, Slot, Unary};
use crate::stop::{Attempt, Declined, Result, decline_unless};

/// A deeper call is left to the threads, which may well recurse to different depths.
const MAX_DEPTH: usize = 16;

/// What a call has put aside.
#[derive(Clone)]
pub(super) struct Caller {
    /// The callee's symbol.
    callee: u32,
    result: Slot,
    /// It stands at the call.
    pub calling: ActiveSet,
    pub waiting: Vec<ActiveSet>,
    pub columns: Columns,
}

impl Lockstep {
    /// The code that the running set is in.
    pub(super) fn code<'p>(&self, c: &Context<'_, 'p>) -> &'p Code {
        let callee = self.callers.last().map(|it| c.program.code(it.callee));
        callee.unwrap_or(c.kernel)
    }

    pub(super) fn call(&mut self, site: &CallSite, c: &mut Context<'_, '_>) -> Attempt {
        let (Callee::Symbol(callee), None) = (site.callee, &site.area) else {
            return Err(Declined);
        };
        let code = c.program.code(callee);
        let callable = code.callable.as_ref().ok_or(Declined)?;
        decline_unless(code.is_plain_to_call && callable.signature == site.signature)?;
        decline_unless(
            code.slots <= MAX_SLOTS && self.callers.len() < MAX_DEPTH.min(c.spare_depth),
        )?;
        let mut caller = self.view();
        for (&argument, undef_mask) in site.arguments.iter().zip(&callable.undef_mask) {
            decline_unless(
                *undef_mask == 0 || caller.uniform(Half::meta(argument))? & undef_mask == 0,
            )?;
        }
        for (parameter, expectation) in &callable.expectations {
            caller.expect(
                site.arguments[usize::from(*parameter)],
                expectation,
                c.memory,
            )?;
        }

        let mut columns = self.spare_columns.pop().unwrap_or_default();
        columns.prepare(self.columns.rows, code.slots as usize);
        let mut running = self.running.in_new_frame(code.slots as usize);
        let mut frame = View {
            active: &mut running,
            columns: &mut columns,
        };
        for &(slot, word) in code.constants.iter().chain(&code.immediates) {
            frame.set_uniform(slot, word);
        }
        for (parameter, &argument) in (0..).zip(&site.arguments) {
            frame.copy_from(parameter, &mut self.view(), argument);
        }
        self.callers.push(Caller {
            callee,
            result: site.result,
            calling: std::mem::replace(&mut self.running, running),
            waiting: std::mem::take(&mut self.waiting),
            columns: std::mem::replace(&mut self.columns, columns),
        });
        c.code = code;
        Ok(())
    }

    /// Every active set of the callee stands at a return.
    pub(super) fn return_to(&mut self, mut caller: Caller, c: &mut Context<'_, '_>) {
        let result = if self.waiting.is_empty() {
            self.pass_return(c.code)
        } else {
            self.reconverge_at_returns(c.code)
        };
        let mut frame = View {
            active: &mut caller.calling,
            columns: &mut caller.columns,
        };
        for (to, from) in (caller.result..).zip(result) {
            frame.move_from(to, &mut self.view(), from);
        }
        self.running = caller.calling;
        self.running.pc += 1;
        self.waiting = caller.waiting;
        self.spare_columns
            .push(std::mem::replace(&mut self.columns, caller.columns));
        c.code = self.code(c);
    }

    /// Counts the steps of the running set, which stands at a return. Gives the slots of its result.
    fn pass_return(&mut self, code: &Code) -> Range<Slot> {
        let Instruction::Return { first, slots, cost } =
            code.instructions[self.running.pc as usize]
        else {
            unreachable!("all sets have reached a return");
        };
        self.steps += u64::from(cost) * self.running.threads.len() as u64;
        first..first + Slot::from(slots)
    }

    /// Makes one running set of all that stand at a return. Gives the slots of its result.
    fn reconverge_at_returns(&mut self, code: &Code) -> Range<Slot> {
        let mut returning = std::mem::take(&mut self.waiting);
        returning.push(std::mem::take(&mut self.running));
        // Each set first moves its result to the start of the frame, so that they can reconverge.
        let mut result_slots = 0;
        for active in returning {
            self.running = active;
            let result = self.pass_return(code);
            result_slots = result.end - result.start;
            for (to, a) in (0..).zip(result) {
                self.view().copy(Unary { to, a });
            }
            let mut active = std::mem::take(&mut self.running);
            active.keep_only_first(result_slots);
            active.pc = 0;
            self.wait(active);
        }
        self.running = self.waiting.pop().unwrap_or_default();
        0..result_slots
    }

    /// The active sets and the columns of the frames at a depth, where the kernel's is 0.
    pub(super) fn frames_at(&self, depth: usize) -> (impl Iterator<Item = &ActiveSet>, &Columns) {
        let (last, waiting, columns) = match self.callers.get(depth) {
            Some(caller) => (&caller.calling, &caller.waiting, &caller.columns),
            None => (&self.running, &self.waiting, &self.columns),
        };
        (waiting.iter().chain([last]), columns)
    }

    /// Gives each thread that is in a call the frames of its callees.
    pub(super) fn leave_callees(&self, cx: &mut OpContext<'_>) -> Result<()> {
        let memory_limit = cx.options().max_memory;
        for (caller, depth) in self.callers.iter().zip(1..) {
            let code = cx.program().code(caller.callee);
            let (sets, columns) = self.frames_at(depth);
            for active in sets {
                for &number in &active.threads {
                    let thread = cx.thread_of_block(number.into());
                    thread
                        .reserve_slots(thread.slots_used() + code.slots as usize, memory_limit)?;
                    thread.open_frame(caller.calling.pc, code, Some(caller.result));
                    thread.frame.pc = active.pc;
                    active.give_slots_of(number, columns, thread.frame_slots_mut());
                }
            }
        }
        Ok(())
    }
}
