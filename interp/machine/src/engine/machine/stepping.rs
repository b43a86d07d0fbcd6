//! Running one op at a time, and looking at the machine in between. The program must be on the
//! stepping tier, where every op is one step and every value has a place of its own. The caller
//! provides the host stack, with `mliri_ir::with_stack_for`.

use mliri_ir::{OpId, ValueId};

use super::{Ending, Machine, OpContext, Register, Selection};
use crate::checks::Access;
use crate::checks::Reader;
use crate::engine::program::Tier;
use crate::engine::threads::{ThreadId, ThreadPlace};
use crate::stop::Result;
use crate::value::Value;

/// One call of a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Activation {
    pub thread: ThreadId,
    serial: u32,
}

/// A call that is under way.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Call {
    pub activation: Activation,
    pub function: OpId,
    /// The op that runs next or is under way.
    pub op: OpId,
    /// 1 for a thread's first function.
    pub depth: usize,
}

/// A result or a block's argument has got its value.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Assignment {
    pub value: ValueId,
    pub content: Value,
    pub activation: Activation,
    pub thread: ThreadPlace,
    /// The op that gave it: for an argument the branch, the call, or the op around the region.
    pub by: OpId,
}

/// What happened in one step.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Event {
    /// How many ops had run before.
    pub time: u64,
    pub op: OpId,
    pub activation: Activation,
    pub thread: ThreadPlace,
    pub operands: Vec<Value>,
    /// A call or a loop gets its results in the step of the terminator that ends it, and an op that
    /// blocked gets them in the last step of the thread that ran before.
    pub defined: Vec<Assignment>,
    pub accesses: Vec<Access>,
    /// The registers that a shader's op read, and those that it wrote unless its thread then ended.
    pub read: Vec<Register>,
    pub written: Vec<Register>,
    /// The frames that began as copies of another: of a kernel's region, or of a coroutine.
    pub copies: Vec<Activation>,
}

#[derive(Clone, Default)]
pub(super) struct Journal {
    defined: Vec<Assignment>,
    copies: Vec<Activation>,
}

impl Machine<'_> {
    /// Whether the run has ended or stopped.
    pub fn is_over(&self) -> bool {
        self.halted || self.stop.is_some()
    }

    /// What [`Self::run`] gave last.
    pub fn outcome(&self) -> Result<Option<Ending>> {
        match &self.stop {
            Some(stop) => Err(stop.clone()),
            None => Ok(self.halted.then(|| {
                self.agenda
                    .ending
                    .clone()
                    .unwrap_or(Ending::Returned(Vec::new()))
            })),
        }
    }

    pub fn has_output(&self) -> bool {
        !(self.output.stdout.is_empty()
            && self.output.stderr.is_empty()
            && self.output.warnings.is_empty())
    }

    /// Does the work that counts as no step, such as setting up globals, until an op of the program
    /// is next.
    pub fn settle(&mut self) {
        debug_assert_ne!(self.program.tier, Tier::Block);
        while !self.is_over() {
            let frame = &self.thread.frame;
            let is_due = self.steps >= self.threads.next_tick;
            if !is_due && frame.code.fallbacks[frame.pc as usize].cost > 0 {
                return;
            }
            let work = self.metered(|cx| match is_due {
                true => cx
                    .tick()
                    .and_then(|flow| flow.map_or(Ok(()), |flow| cx.follow(flow))),
                false => cx
                    .fall_back()
                    .or_else(|stop| cx.defer_startup_failure(stop)),
            });
            self.stop = work.err().map(|stop| self.locate(stop));
        }
    }

    /// Runs one op of a settled machine, and settles it again. [`Self::outcome`] tells how that
    /// went.
    pub fn step(&mut self) {
        _ = self.run_on_this_stack(1);
        self.settle();
    }

    /// As [`Self::step`]. `None` if the run was over.
    pub fn step_observed(&mut self) -> Option<Event> {
        let call = self.current_call().filter(|_| !self.is_over())?;
        let time = self.steps;
        let thread = self.place_of(call.activation.thread);
        let read = |&operand| {
            self.thread
                .read(operand)
                .unwrap_or_else(|| Value::from_opaque(()))
        };
        let operands = self
            .program
            .module()
            .op(call.op)
            .operand_ids()
            .iter()
            .map(read)
            .collect();
        let read = self
            .show_registers(call, Selection::ReadBy(call.op))
            .unwrap_or_default();
        self.journal = Some(Box::default());
        self.memory.start_log();
        self.step();
        let Journal { defined, copies } = *self.journal.take()?;
        let accesses = self.memory.end_log();
        let written = self
            .stop
            .is_none()
            .then(|| self.show_registers(call, Selection::WrittenBy(call.op)))
            .flatten()
            .unwrap_or_default();
        Some(Event {
            read,
            written,
            time,
            op: call.op,
            activation: call.activation,
            thread,
            operands,
            defined,
            accesses,
            copies,
        })
    }

    /// Innermost first. A thread that has not started or has ended has none.
    pub fn calls(&self, thread: ThreadId) -> impl Iterator<Item = Call> {
        self.context_of(thread)
            .into_iter()
            .flat_map(move |context| {
                context.frames().zip((1..=context.callers.len()).rev()).map(
                    move |(frame, depth)| Call {
                        activation: Activation {
                            thread,
                            serial: frame.serial,
                        },
                        function: frame.code.function,
                        op: frame.code.site_at(frame.pc).op,
                        depth,
                    },
                )
            })
    }

    /// A value that is in scope at the call's op. A tensor is gone after its last use: see
    /// `Timeline::value_in`.
    pub fn value_in(&self, call: Call, value: ValueId) -> Option<Value> {
        let context = self.context_of(call.activation.thread)?;
        context.read_in(
            context.callers.get(call.depth).unwrap_or(&context.frame),
            value,
        )
    }

    /// Lets `look` read memory without the run noticing: no rule, such as freedom from races, sees
    /// it.
    pub fn inspect<T>(&mut self, look: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.memory.checks.reader, Reader::Debugger);
        let seen = look(self);
        self.memory.checks.reader = outer;
        seen
    }

    /// As [`Self::inspect`], and also gives where `look` has read.
    pub fn footprint<T>(&mut self, look: impl FnOnce(&mut Self) -> T) -> (T, Vec<Access>) {
        self.memory.start_log();
        (self.inspect(look), self.memory.end_log())
    }

    /// Roughly how many bytes a clone takes, or keeps alive.
    pub fn weight(&self) -> u64 {
        let values: u64 = self.thread.shared.iter().flatten().map(Value::weight).sum();
        // Beside its bytes memory has their masks, and in a concurrent program their epochs.
        let memory = self
            .memory
            .used()
            .saturating_mul(if self.memory.checks.races.is_on() {
                8
            } else {
                2
            });
        memory.saturating_add(values)
            + 16 * self.thread.slots_used() as u64
            + 64 * self.thread.callers.len() as u64
    }
}

impl OpContext<'_> {
    fn activation(&self) -> Activation {
        Activation {
            thread: self.running_thread(),
            serial: self.thread.frame.serial,
        }
    }

    /// The running frame is about to get these values.
    #[inline]
    pub(super) fn note_values<'a>(
        &mut self,
        targets: impl FnOnce() -> &'a [ValueId],
        values: &[Value],
    ) {
        if self.journal.is_some() {
            self.record_values(targets(), values, self.site.op);
        }
    }

    #[cold]
    fn record_values(&mut self, targets: &[ValueId], values: &[Value], by: OpId) {
        let activation = self.activation();
        let thread = self.place_of(activation.thread);
        let bind = |(&value, content): (_, &Value)| Assignment {
            value,
            content: content.clone(),
            activation,
            thread,
            by,
        };
        self.journal
            .iter_mut()
            .for_each(|journal| journal.defined.extend(targets.iter().zip(values).map(bind)));
    }

    /// The running frame has begun with its arguments in place.
    #[inline]
    pub(crate) fn note_arguments(&mut self) {
        if self.journal.is_some() {
            let targets = self
                .function()
                .region(0)
                .entry()
                .map_or(&[][..], |entry| entry.argument_ids());
            let values: Vec<_> = targets
                .iter()
                .filter_map(|&target| self.thread.read(target))
                .collect();
            self.record_values(targets, &values, self.program.module().root().id());
        }
    }

    /// The running frame is a copy of another.
    pub(super) fn note_copy(&mut self) {
        let activation = self.activation();
        self.journal
            .iter_mut()
            .for_each(|journal| journal.copies.push(activation));
    }

    /// The innermost call of the running thread.
    #[inline]
    pub fn current_call(&self) -> Option<Call> {
        let frame = &self.thread.frame;
        let depth = self.thread.callers.len();
        let function = frame.code.function;
        let op = frame.code.site_at(frame.pc).op;
        (depth > 0).then(|| Call {
            activation: self.activation(),
            function,
            op,
            depth,
        })
    }
}
