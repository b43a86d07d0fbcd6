//! Taking an op on whole tensors as one step.
//!
//! Such an op runs its *body* once for each element, so in a model nearly all steps are those of
//! bodies. A reader wants the op with its operands and results.

use std::collections::HashMap;

use mliri_interp::{Event, Machine, ThreadId, has_element_body};
use mliri_ir::{Module, OpId};

/// How many calls deep a body's steps are still known as its own.
const CALLS_IN_BODY: usize = 3;

pub(crate) struct Bodies<'p> {
    module: &'p Module,
    /// By the index of an op, the outermost op in whose body it lies.
    holders: Vec<Option<OpId>>,
    /// Whether any body calls a function.
    has_calls: bool,
    /// The first step of the op whose body each thread is in.
    open: HashMap<ThreadId, Event>,
}

impl<'p> Bodies<'p> {
    pub fn new(module: &'p Module) -> Self {
        let mut holders = vec![None; module.op_count()];
        let mut has_calls = false;
        for op in module.root().descendants() {
            let outer = op.parent().and_then(|parent| {
                holders[parent.id().index()].or(has_element_body(parent).then(|| parent.id()))
            });
            holders[op.id().index()] = outer;
            has_calls |= outer.is_some() && op.has_attr("callee");
        }
        Self {
            module,
            holders,
            has_calls,
            open: HashMap::new(),
        }
    }

    /// The op itself, unless it lies in a body.
    pub fn outermost(&self, op: OpId) -> OpId {
        self.holders[op.index()].unwrap_or(op)
    }

    /// Whether the running thread is in a body.
    #[inline]
    pub fn is_inside(&self, machine: &Machine<'_>) -> bool {
        if self.has_calls {
            return self.holds(machine, machine.running_thread());
        }
        let call = machine.current_call();
        call.is_some_and(|call| self.holders[call.op.index()].is_some())
    }

    fn holds(&self, machine: &Machine<'_>, thread: ThreadId) -> bool {
        let mut calls = machine.calls(thread).take(1 + CALLS_IN_BODY);
        calls.any(|call| self.holders[call.op.index()].is_some())
    }

    /// Takes one step. An op with a body is given when that has run, with its results but not the
    /// accesses of its body. If the body stops the run, the op has no results.
    pub fn step(&mut self, machine: &mut Machine<'_>) -> Option<Event> {
        let call = machine.current_call()?;
        let thread = call.activation.thread;
        if !self.is_inside(machine) {
            let mut event = machine.step_observed()?;
            let enters = has_element_body(self.module.op(call.op)) && self.holds(machine, thread);
            if !enters || machine.is_over() {
                return Some(event);
            }
            event.defined.clear();
            event.accesses.clear();
            self.open.insert(thread, event);
            return None;
        }
        let op = self.module.op(call.op);
        let may_end_body = op.block().and_then(|block| block.terminator()) == Some(op);
        if !may_end_body {
            machine.step();
            return machine.is_over().then(|| self.open.remove(&thread))?;
        }
        let last = machine.step_observed()?;
        if !machine.is_over() && self.holds(machine, thread) {
            return None;
        }
        // If the start of the op was not seen, its last step has to stand for it.
        let Some(mut whole) = self.open.remove(&thread) else {
            return Some(last);
        };
        whole.defined = last.defined;
        Some(whole)
    }

    /// Whether some op has begun, and [`Self::step`] has not given it yet.
    pub fn is_waiting(&self) -> bool {
        !self.open.is_empty()
    }

    /// Gives up waiting for the op whose body the running thread is in, so that the caller can
    /// watch the steps of that body itself.
    pub fn unfold(&mut self, machine: &Machine<'_>) -> Option<Event> {
        self.open.remove(&machine.running_thread())
    }
}
