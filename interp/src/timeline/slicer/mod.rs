//! Where a value came from: a dynamic slice, made from the run's events, the latest first.
//!
//! The slice is thin: it follows the data that was loaded or stored and not the address, nor the
//! branches that led there. Of an element it follows only the elements that made it. For poison or
//! undef it follows only what carries it, which gives one chain.

mod elements;
mod memory;
mod transfers;
mod uses;
mod wants;

use mliri_ir::{Module, OpId};
use mliri_machine::memory::Action;
use mliri_machine::value::{Indeterminate, NO_OP, Value};
use mliri_machine::{Assignment, Event};
use mliri_semantics::Poison;

use self::memory::{reads, span};
use self::transfers::passed_operand;
pub use self::uses::Use;
use self::wants::{LateResult, Want};
use super::edits::Change;
use super::{Effect, Explanation, History, Link, Part, Subject, has_element_body};

/// The step of `event` as a link, with its operands as wholes.
fn link_of(event: &Event, effect: Effect, part: Option<Part>) -> Link {
    Link {
        time: event.time,
        thread: event.thread,
        op: event.op,
        operands: event.operands.clone(),
        uses: Vec::new(),
        effect,
        part,
    }
}

pub(super) struct Slicer<'p> {
    module: &'p Module,
    wanted: Vec<Want>,
    /// Present when following poison or, without that, undef.
    traced: Option<Indeterminate>,
    limit: usize,
    found: Explanation,
}

impl<'p> Slicer<'p> {
    pub fn new(
        module: &'p Module,
        subject: Subject<'_>,
        traced: Option<Indeterminate>,
        limit: usize,
    ) -> Self {
        let wanted = match subject {
            Subject::Value(activation, value, part) => {
                vec![Want::value(activation, value, part.cloned())]
            }
            Subject::Memory(accesses) => accesses
                .iter()
                .map(|it| Want::bytes(it, span(it)))
                .collect(),
        };
        let found = Explanation {
            poison: traced.and_then(Indeterminate::poison),
            ..Explanation::default()
        };
        Self {
            module,
            wanted,
            traced,
            limit,
            found,
        }
    }

    pub fn is_done(&self) -> bool {
        self.found.is_cut || self.wanted.is_empty()
    }

    pub fn finish(self) -> Explanation {
        self.found
    }

    pub fn visit(&mut self, event: &Event, history: &mut History<'_>) {
        // What this step asks for was made by an earlier one.
        let mut inputs = Vec::new();
        for binding in event.defined.iter().rev() {
            self.note_maker(event, binding);
            let is_it = |want: &mut Want| match *want {
                Want::Maker(poison) => {
                    poison.op == binding.by.0
                        && binding.content.contains(Indeterminate::Poison(poison))
                }
                _ => want.is_value(binding.activation, binding.value),
            };
            let parts = self.wanted.extract_if(.., is_it).map(|want| want.part());
            if let Some(part) = parts.reduce(|all, next| Some(all?.joined_with(&next?))) {
                let part = self.flawed_element(binding, part.as_ref()).or(part);
                inputs.extend(self.explain_binding(event, binding, part, history));
            }
        }
        let begins = |want: &mut Want| {
            matches!(want, Want::Start(late)
                if late.binding.by == event.op && late.binding.activation == event.activation)
        };
        for want in Vec::from_iter(self.wanted.extract_if(.., begins)) {
            if let Want::Start(late) = want {
                inputs.extend(self.explain_late_result(event, *late, history));
            }
        }
        for write in event
            .accesses
            .iter()
            .rev()
            .filter(|it| it.action == Action::Write)
        {
            if let Some(range) = self.strike(write) {
                inputs.extend(self.explain_write(event, write, range));
            }
        }
        self.explain_allocation(event);
        self.wanted.append(&mut inputs);
        for want in &mut self.wanted {
            if let Want::Value { activation, .. } = want {
                activation.take_if(|wanted| event.copies.contains(wanted));
            }
        }
        if let Some(poison) = self.lost_poison() {
            self.wanted.push(Want::Maker(poison));
            self.found.has_jumped = true;
        }
        let is_full = self.traced.is_none() && self.found.links.len() >= self.limit;
        self.found.is_cut |= is_full && !self.wanted.is_empty();
    }

    pub fn visit_edit(&mut self, time: u64, change: &Change, history: &mut History<'_>) {
        let (set, part) = match change {
            Change::Memory(accesses) => {
                let writes = accesses.iter().filter(|it| it.action == Action::Write);
                if writes.filter_map(|write| self.strike(write)).count() == 0 {
                    return;
                }
                (None, None)
            }
            Change::Value {
                activation,
                value,
                content,
                part,
            } => {
                let is_touched = |want: &Want| {
                    let parts = want.part().zip(part.as_ref());
                    want.is_value(*activation, *value) && parts.is_none_or(|(a, b)| a.overlaps(b))
                };
                let is_covered = |want: &Want| match (part, want.part()) {
                    (Some(set), wanted) => wanted.is_some_and(|it| set.joined_with(&it) == *set),
                    (None, _) => true,
                };
                if !self.wanted.iter().any(is_touched) {
                    return;
                }
                self.wanted
                    .retain(|want| !(is_touched(want) && is_covered(want)));
                (Some((*value, content.clone())), part.clone())
            }
        };
        let machine = history.machine_at(time);
        if let Some(call) = machine.current_call() {
            self.add(Link {
                time,
                thread: machine.place_of(call.activation.thread),
                op: call.op,
                operands: Vec::new(),
                uses: Vec::new(),
                effect: Effect::Edited(set),
                part,
            });
        }
    }

    /// The poison that is followed, if the chain has ended short of the op that made it.
    fn lost_poison(&self) -> Option<Poison> {
        let poison = self
            .found
            .poison
            .filter(|it| it.op != NO_OP && self.wanted.is_empty())?;
        let last = self.found.links.last().map(|link| link.op);
        let maker = self.module.op(OpId(poison.op));
        let mut around = std::iter::successors(Some(maker), |op| op.parent());
        (!around.any(|op| Some(op.id()) == last)).then_some(poison)
    }

    fn add(&mut self, link: Link) {
        if self.found.links.len() >= self.limit {
            if self.traced.is_none() {
                self.found.is_cut = true;
                return;
            }
            self.found.links.pop();
            self.found.omitted += 1;
        }
        self.found.links.push(link);
    }

    fn explain_binding(
        &mut self,
        event: &Event,
        binding: &Assignment,
        part: Option<Part>,
        history: &mut History<'_>,
    ) -> Vec<Want> {
        let to = binding.value;
        let content = binding.content.clone();
        let op = self.module.op(binding.by);
        // What a body yields last may equal the result of its op, and is still only a part of it.
        let passed = passed_operand(self.module, event, binding).filter(|_| !has_element_body(op));
        if let Some(from) = passed {
            let effect = Effect::Passed { from, to, content };
            self.add(link_of(event, effect, part.clone()));
            return vec![Want::value(event.activation, from, part)];
        }
        let is_own = binding.by == event.op && binding.activation.thread == event.activation.thread;
        let is_result = self.module.value(to).defining_op() == Some(op);
        if is_own && is_result && reads(event).next().is_none() {
            return self.explain_result(event, binding, part, history);
        }
        let is_on_elements = || op.operands().any(|it| it.ty().ranked_shape().is_some());
        if !is_own && is_result && op.regions().len() > 0 && is_on_elements() {
            let binding = binding.clone();
            let makers = Vec::new();
            return vec![Want::Start(Box::new(LateResult {
                binding,
                part,
                makers,
            }))];
        }

        let loaded = self.loaded_bytes(event, binding, part.as_ref());
        let mut link = link_of(event, Effect::Defined(to, content), part);
        if is_own {
            self.add(link);
            let matters = self.traced.is_some() || loaded.is_empty();
            let operands = self.operands(event, |_, _| matters);
            return if operands.is_empty() {
                loaded
            } else {
                operands
            };
        }
        link.thread = binding.thread;
        link.op = binding.by;
        link.operands.clear();
        self.add(link);
        if self.traced.is_some() {
            return loaded;
        }
        let operands = op.operand_ids().iter();
        let operands = operands.map(|&it| Want::value(binding.activation, it, None));
        operands.chain(loaded).collect()
    }

    /// Of those that `matters` admits: all, or the first that has what is traced.
    fn operands(&self, event: &Event, matters: impl Fn(usize, &Value) -> bool) -> Vec<Want> {
        let ids = self.module.op(event.op).operand_ids();
        let operands = event
            .operands
            .iter()
            .enumerate()
            .filter(|&(index, content)| {
                matters(index, content) && self.traced.is_none_or(|traced| content.contains(traced))
            });
        let wants = operands.map(|(index, _)| Want::value(event.activation, ids[index], None));
        wants
            .take(if self.traced.is_some() { 1 } else { usize::MAX })
            .collect()
    }
}
