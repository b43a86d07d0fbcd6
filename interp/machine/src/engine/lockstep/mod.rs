//! All threads of a block run each instruction at once, as a loop over columns of slots.
//!
//! It is one of the schedules that the grid allows, and does only what no schedule can change:
//! plain instructions, accesses that race with nothing, barriers that all threads reach, and
//! shuffles of whole warps. It makes atomic updates where they come out as they would thread by
//! thread. At anything else the threads leave lockstep, and each goes on alone from where it is. So
//! it finds no fault itself.
//!
//! Threads that diverge at a branch form two active sets. The one that is earliest in the code
//! runs, until they reconverge.

mod accesses;
mod active_set;
mod calls;
mod exchanges;
mod private;
mod registers;
mod values;

use mliri_semantics::{Chooser, Word, int};

use crate::engine::code::Code;
use crate::engine::machine::{OpContext, Owned};
use crate::engine::program::Program;
use crate::engine::threads::Frames;
use crate::geometry::{Coordinate, Position};
use crate::instruction::{Content, Fork, Form, Instruction, Slot, iterates_again};
use crate::memory::Memory;
use crate::stop::{Attempt, Declined, Result, decline_unless};
use active_set::{ActiveSet, Columns};
pub use active_set::{Half, Numbers, View};
use calls::Caller;
use private::PrivateObjects;
pub use registers::{Onward, Role};

/// An active set of fewer threads is slower than they would be one by one.
const LEAST_THREADS: usize = 12;
/// How many steps the threads may lack, against active sets of that size, before they leave.
const MAX_CREDIT: i64 = 1 << 14;
/// Threads that run for this many steps may be waiting for one that gets no turn.
const MAX_STEPS: u64 = 1 << 28;
/// Diverging and reconverging cost a look at each slot.
const MAX_SLOTS: u32 = 1 << 10;
/// How many instructions repay taking threads from their own frames, and putting them back.
const WORTH_ENTERING: usize = 24;

#[derive(Clone, Default)]
pub struct Lockstep {
    /// Present while threads are in lockstep.
    frames: Option<Frames>,
    columns: Columns,
    running: ActiveSet,
    /// Each at another instruction.
    waiting: Vec<ActiveSet>,
    /// The frames around those of `columns`, outermost first.
    callers: Vec<Caller>,
    /// Those of calls that have returned, for the next to use.
    spare_columns: Vec<Columns>,
    private: PrivateObjects,
    credit: i64,
    steps: u64,
    /// [`Self::keeps_order`] has held since the last barrier.
    is_orderly: bool,
}

/// Why threads stop running in lockstep.
enum Exit {
    Paused,
    Declined,
    /// All are about to return.
    Returning,
    /// All stand at an `OnceForBlock`, which needs more of the machine than a [`Context`] has.
    OnceForBlock {
        to: Slot,
    },
}

struct Context<'a, 'p> {
    program: &'p Program,
    kernel: &'p Code,
    /// That of the running set, which is the kernel's or a callee's.
    code: &'p Code,
    memory: &'a mut Memory,
    /// What the first thread owns.
    owned: &'a mut Vec<Owned>,
    /// Only threads that have no frames yet can get their stack objects later.
    may_allocate: bool,
    /// How many more frames a thread may have.
    spare_depth: usize,
    /// As `Primitive::evaluate` takes it.
    plain: Option<&'a mut Chooser>,
    /// Of the block's first thread.
    position: Position,
}

/// Whether an instruction can ever run in lockstep.
fn can_run(instruction: &Instruction) -> bool {
    use Instruction as I;
    match instruction {
        I::Access(access) | I::Typed(access, _) => !matches!(access.content, Content::Pointer),
        I::Pause | I::Barrier | I::Move(_) | I::Moves(_) | I::Expect(..) | I::Select { .. } => true,
        I::Compute { .. }
        | I::ComputeCustom { .. }
        | I::Compare { .. }
        | I::Coordinate { .. }
        | I::Offset { .. }
        | I::Element { .. } => true,
        I::Jump { .. } | I::Branch(..) | I::BranchOn(..) | I::Iterate { .. } | I::Switch { .. } => {
            true
        }
        I::Update(_) | I::Shuffle { .. } | I::Call(_) | I::EnterLoop(_) => true,
        I::OnceForBlock { .. } => true,
        I::Allocate { .. } | I::AllocateInSlot { .. } | I::StartLifetime(_) | I::EndLifetime(_) => {
            true
        }
        _ => false,
    }
}

/// Whether nothing in the code but barriers can order threads.
pub(crate) fn has_only_barriers(code: &Code) -> bool {
    let mut instructions = code.instructions.iter().zip(0..);
    instructions.all(|(instruction, pc)| match instruction {
        Instruction::Update(_) | Instruction::Call(_) => false,
        _ => can_run(instruction) || returns(code, pc) || code.fallbacks[pc as usize].run.is_some(),
    })
}

/// Whether the instruction ends its function, or the region that a grid runs.
fn returns(code: &Code, pc: u32) -> bool {
    match code.instructions[pc as usize] {
        Instruction::Return { .. } => true,
        Instruction::General => code.site_at(pc).def.is_some_and(|def| def.ends_thread),
        _ => false,
    }
}

/// Judges by the instructions that follow in the code. Threads that have no frames of their own yet
/// cost nothing to take in, and nothing to end.
fn is_promising(code: &Code, pc: u32, frames: Frames) -> bool {
    let ahead = code.instructions[pc as usize..]
        .iter()
        .zip(pc..)
        .take(WORTH_ENTERING);
    for (mut instruction, pc) in ahead.map(|(instruction, pc)| (*instruction, pc)) {
        let loops = instruction
            .fork_mut()
            .is_some_and(|fork| fork.then.min(fork.otherwise) <= pc);
        match instruction {
            _ if returns(code, pc) => return frames == Frames::OnlyTheFirst,
            Instruction::Barrier => return true,
            _ if loops || !can_run(&instruction) => return loops,
            _ => {}
        }
    }
    true
}

/// Runs about `budget` steps, if the running thread's block is in lockstep or can start to be.
pub fn run(cx: &mut OpContext<'_>, budget: u64) -> Result<()> {
    let mut lockstep = cx.lockstep.take().unwrap_or_default();
    let result = lockstep.take_turn(cx, budget);
    cx.lockstep = Some(lockstep);
    result
}

impl Lockstep {
    fn take_turn(&mut self, cx: &mut OpContext<'_>, budget: u64) -> Result<()> {
        let Some(frames) = self
            .frames
            .map_or_else(|| self.enter(cx), |frames| Ok(Some(frames)))?
        else {
            cx.replay_sync_log();
            cx.threads.may_be_in_lockstep = false;
            return Ok(());
        };
        let code = cx.thread.frame.code;
        let position = cx.position()?;
        let before = self.steps;
        let pause_at = before.saturating_add(budget);
        let exit = match code.register_code {
            Some(register_code) => self.advance_registers(cx, register_code, pause_at),
            None => self.advance_instructions(cx, frames, position, pause_at),
        };
        cx.count_steps(self.steps - before);
        cx.renew_turn();
        let outermost = self.callers.first().map(|caller| &caller.calling);
        cx.thread.frame.pc = outermost.unwrap_or(&self.running).pc;
        self.frames = Some(frames).filter(|_| matches!(exit, Exit::Paused));
        match exit {
            Exit::Paused => return Ok(()),
            Exit::Returning if frames == Frames::OnlyTheFirst => self.end_all_but_the_first(cx)?,
            _ => {
                cx.replay_sync_log();
                self.leave(cx, frames, self.columns.rows - 1)?;
            }
        }
        cx.threads.may_be_in_lockstep = false;
        Ok(())
    }

    fn advance_instructions(
        &mut self,
        cx: &mut OpContext<'_>,
        frames: Frames,
        position: Position,
        pause_at: u64,
    ) -> Exit {
        let kernel = cx.thread.frame.code;
        let is_plain = cx.takes_plain_choices();
        let max_depth = cx.options().max_depth;
        loop {
            let mut context = Context {
                program: cx.program(),
                kernel,
                code: kernel,
                spare_depth: max_depth.saturating_sub(cx.thread.callers.len()),
                memory: &mut cx.memory,
                owned: &mut cx.thread.owned,
                may_allocate: frames == Frames::OnlyTheFirst,
                plain: is_plain.then_some(&mut cx.env.chooser),
                position,
            };
            context.code = self.code(&context);
            let exit = self.advance(&mut context, pause_at);
            let code = context.code;
            let Exit::OnceForBlock { to } = exit else {
                return exit;
            };
            if self.run_once_for_block(cx, code, to).is_err() {
                return Exit::Declined;
            }
        }
    }

    fn run_once_for_block<'p>(
        &mut self,
        cx: &mut OpContext<'p>,
        code: &'p Code,
        to: Slot,
    ) -> Attempt {
        let results = cx.results_of(code.site_at(self.running.pc))?;
        let form = Form::of(cx.result_type(0), cx.layout()).ok_or(Declined)?;
        let mut words = vec![Word::default(); form.slots()];
        form.write(results.first().ok_or(Declined)?, &mut words)?;
        for (word, slot) in words.into_iter().zip(to..) {
            self.view().set_uniform(slot, word);
        }
        self.running.pc += 1;
        Ok(())
    }

    fn enter(&mut self, cx: &mut OpContext<'_>) -> Result<Option<Frames>> {
        let code = cx.thread.frame.code;
        let pc = cx.thread.frame.pc;
        let size = cx.position()?.launch.block_threads() as usize;
        if size < LEAST_THREADS || code.slots > MAX_SLOTS {
            return Ok(None);
        }
        let takes_shortcuts = cx.takes_shortcuts();
        let is_worth = |frames: Frames| match code.register_code {
            Some(_) => takes_shortcuts && frames == Frames::OnlyTheFirst,
            None => is_promising(code, pc, frames),
        };
        let are_adopted = |cx: &mut OpContext<'_>| self.private.adopt(cx, size).is_ok();
        let Some(frames) = cx.converge(is_worth, are_adopted)? else {
            return Ok(None);
        };
        self.columns.prepare(size, code.slots as usize);
        self.running.start(pc, size, cx.thread.frame_slots());
        let mut view = View {
            active: &mut self.running,
            columns: &mut self.columns,
        };
        if frames == Frames::OneEach {
            cx.frames_of_the_others()
                .zip(1..)
                .for_each(|(slots, thread)| view.take_slots_of(thread, slots));
        }
        for &(slot, word) in &code.immediates {
            view.set_uniform(slot, word);
        }
        if frames == Frames::OnlyTheFirst
            && let Some(slots) = cx.slots_of_thread_ids()
        {
            for (axis, slot) in slots.into_iter().enumerate() {
                let ids = view.coordinate(cx.position()?, Coordinate::Thread, axis);
                view.set(slot, ids, 0);
            }
        }
        self.credit = MAX_CREDIT;
        self.steps = 0;
        self.is_orderly = false;
        Ok(Some(frames))
    }

    /// Gives each thread up to the `last` its place, its frames and its stack objects.
    fn leave(&mut self, cx: &mut OpContext<'_>, frames: Frames, last: usize) -> Result<()> {
        let (sets, columns) = self.frames_at(0);
        for active in sets {
            for &thread in active
                .threads
                .iter()
                .take_while(|&&it| usize::from(it) <= last)
            {
                let slots = cx.leave_lockstep(frames, thread.into(), active.pc);
                active.give_slots_of(thread, columns, slots);
            }
        }
        self.leave_callees(cx)?;
        self.callers.clear();
        self.waiting.clear();
        self.private.leave(cx, last)
    }

    /// The first thread ends in the usual way, and the block with it.
    fn end_all_but_the_first(&mut self, cx: &mut OpContext<'_>) -> Result<()> {
        for active in self.waiting.iter().chain([&self.running]) {
            let others = active.threads.len() - usize::from(active.threads[0] == 0);
            let cost = cx.thread.frame.code.fallbacks[active.pc as usize].cost;
            cx.count_steps(u64::from(cost) * others as u64);
        }
        self.leave(cx, Frames::OnlyTheFirst, 0)?;
        cx.end_the_others();
        Ok(())
    }

    fn view(&mut self) -> View<'_> {
        View {
            active: &mut self.running,
            columns: &mut self.columns,
        }
    }

    fn is_whole_block(&self) -> bool {
        self.running.threads.len() == self.columns.rows
    }

    fn advance(&mut self, c: &mut Context<'_, '_>, pause_at: u64) -> Exit {
        while self.credit > 0 && self.steps < MAX_STEPS {
            if self.steps >= pause_at {
                return Exit::Paused;
            }
            let code = c.code;
            let is_returning = |active: &ActiveSet| returns(code, active.pc);
            // Barriers and returns come last, since they wait for all, and the moves of an edge
            // first.
            let rank = |active: &ActiveSet| match code.instructions[active.pc as usize] {
                Instruction::Barrier => u32::MAX,
                _ if is_returning(active) => u32::MAX,
                _ if active.pc >= code.first_stub => 0,
                _ => active.pc + 1,
            };
            self.choose_active(rank);
            let is_in_callee = !self.callers.is_empty();
            match code.instructions[self.running.pc as usize] {
                Instruction::Barrier if self.is_whole_block() => {
                    c.memory.pass_block_barrier();
                    self.running.pc = code.fallbacks[self.running.pc as usize].next;
                    self.credit = MAX_CREDIT;
                    self.is_orderly = false;
                }
                _ if is_returning(&self.running) && self.waiting.iter().all(is_returning) => {
                    match self.callers.pop() {
                        Some(caller) => self.return_to(caller, c),
                        None => return Exit::Returning,
                    }
                }
                // Shared memory is laid out in the order in which the first thread asks for it.
                Instruction::OnceForBlock { to } if self.is_whole_block() => {
                    return Exit::OnceForBlock { to };
                }
                Instruction::Update(_) if is_in_callee => break,
                Instruction::Update(index)
                    if !self.is_orderly
                        && !self.keeps_order(&code.tables.updates[index as usize], code) =>
                {
                    break;
                }
                // Thread by thread, the others would go on meanwhile.
                Instruction::Shuffle { .. } if is_in_callee && !self.is_whole_block() => break,
                Instruction::Shuffle { .. }
                    if self.waiting.iter().any(|it| rank(it) != u32::MAX) =>
                {
                    break;
                }
                ref instruction if self.execute(instruction, c).is_err() => break,
                _ => {}
            }
        }
        Exit::Declined
    }

    /// Lets the active set of the lowest rank run.
    #[inline]
    fn choose_active(&mut self, rank: impl Fn(&ActiveSet) -> u32) {
        if self
            .waiting
            .iter()
            .all(|other| rank(other) > rank(&self.running))
        {
            return;
        }
        let running = std::mem::take(&mut self.running);
        self.wait(running);
        let next = (0..self.waiting.len()).min_by_key(|&index| rank(&self.waiting[index]));
        self.running = next
            .map(|index| self.waiting.swap_remove(index))
            .unwrap_or_default();
    }

    fn wait(&mut self, active: ActiveSet) {
        match self.waiting.iter_mut().find(|other| other.pc == active.pc) {
            Some(other) => other.reconverge(&active, &mut self.columns),
            None => self.waiting.push(active),
        }
    }

    /// Declines with the running set still at the instruction.
    fn execute(&mut self, instruction: &Instruction, c: &mut Context<'_, '_>) -> Attempt {
        let mut v = View {
            active: &mut self.running,
            columns: &mut self.columns,
        };
        let (outcomes, fork) = match *instruction {
            Instruction::Jump { last, target, cost } => {
                last.into_iter().for_each(|one| v.copy(one));
                self.go_to(target, cost);
                return Ok(());
            }
            Instruction::EnterLoop(index) => {
                self.go_to(c.code.loops.header(index), 0);
                return Ok(());
            }
            Instruction::Call(site) => return self.call(&c.code.tables.calls[site as usize], c),
            Instruction::Allocate { .. }
            | Instruction::StartLifetime(_)
            | Instruction::EndLifetime(_) => {
                return self
                    .manage_stack(instruction, c)
                    .map(|()| self.running.pc += 1);
            }
            Instruction::Switch { value, table, cost } => {
                let word = Word {
                    bits: v.uniform(Half::bits(value))?,
                    meta: v.uniform(Half::meta(value))?,
                };
                let target = c.code.tables.switches[table as usize].target(word);
                self.go_to(target.ok_or(Declined)?, cost);
                return Ok(());
            }
            Instruction::Branch(condition, fork) => {
                v.require_defined(condition)?;
                (v.map([Half::bits(condition)], |[bits]| Some(bits))?, fork)
            }
            Instruction::BranchOn(test, pair, fork) => (v.test(test, pair, false)?, fork),
            Instruction::Iterate { pair, step, fork } => {
                let mask = int::mask(pair.width.into());
                let [counter, bound, step] = [pair.a, pair.b, step].map(Half::bits);
                let outcomes = v.map([counter, bound, step], |[a, b, step]| {
                    Some(iterates_again(mask, a, b, step).into())
                })?;
                let next = v.map([counter, step], |[a, step]| {
                    Some(a.wrapping_add(step) & mask)
                })?;
                v.set(pair.a, next, 0);
                (outcomes, fork)
            }
            Instruction::Offset { .. }
            | Instruction::Element { .. }
            | Instruction::Access(_)
            | Instruction::Typed(..) => {
                return v
                    .address_or_access(instruction, &mut self.private, c)
                    .map(|()| self.running.pc += 1);
            }
            Instruction::Update(index) => {
                let update = &c.code.tables.updates[index as usize];
                decline_unless(self.private.find(v.pointer_meta(update.pointer)?).is_none())?;
                self.is_orderly = true;
                return v.update(update, c).map(|()| self.running.pc += 1);
            }
            Instruction::Shuffle {
                results,
                value,
                operands,
                rule,
            } => {
                return v
                    .shuffle(results, (value, operands), rule, c)
                    .map(|()| self.running.pc += 1);
            }
            _ => return v.make_value(instruction, c).map(|()| self.running.pc += 1),
        };
        self.branch(&outcomes, fork);
        self.columns.recycle(outcomes);
        Ok(())
    }

    fn go_to(&mut self, target: u32, cost: u32) {
        let threads = self.running.threads.len();
        self.steps += u64::from(cost) * threads as u64;
        self.credit =
            MAX_CREDIT.min(self.credit + i64::from(cost) * (threads as i64 - LEAST_THREADS as i64));
        self.running.pc = target;
    }

    /// An outcome is 0 or 1.
    fn branch(&mut self, outcomes: &[u64], fork: Fork) {
        let ayes = outcomes.iter().sum::<u64>() as usize;
        self.go_to(if ayes > 0 { fork.then } else { fork.otherwise }, fork.cost);
        if 0 < ayes && ayes < outcomes.len() {
            let noes = self.running.split_off(outcomes, fork.otherwise);
            self.wait(noes);
        }
    }
}

impl crate::Machine<'_> {
    /// How many of the run's steps the last stretch in lockstep took.
    pub fn steps_in_lockstep(&self) -> u64 {
        self.lockstep.as_ref().map_or(0, |lockstep| lockstep.steps)
    }
}
