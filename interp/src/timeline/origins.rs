//! Where a value came from: a dynamic slice, made by reading the run's events from the latest to
//! the first.
//!
//! The slice is thin: it follows the data that was loaded or stored and not the address, nor the
//! branches that led there. For poison or undef it follows only what carries it, which gives
//! one chain.

use std::collections::VecDeque;
use std::ops::Range;

use mliri_ir::{Module, OpId, ValueId};
use mliri_machine::memory::{Access, Action};
use mliri_machine::threads::ThreadPlace;
use mliri_machine::value::{AllocationId, Indeterminate, NO_OP, Value};
use mliri_machine::{Activation, Assignment, Call, Event};
use mliri_semantics::Poison;

use super::{Timeline, windows_before};
use crate::dialects::REGISTRY;

/// Bounds on the events that are held at once.
const LONGEST_WINDOW: u64 = 1 << 16;
const WINDOW_BYTES: u64 = 256 << 20;
/// How many reads of one op are followed.
const MAX_READS: usize = 64;

/// What to explain.
#[derive(Clone, Copy)]
pub enum Subject<'a> {
    Value(Activation, ValueId),
    /// The bytes that these accesses touch.
    Memory(&'a [Access]),
}

#[derive(Clone, Debug)]
pub enum Effect {
    Defined(ValueId, Value),
    /// A branch, call, return or yield handed on one of its operands.
    Passed {
        from: ValueId,
        to: ValueId,
        content: Value,
    },
    Wrote(Access),
    /// The op allocated bytes that nothing has written since.
    Allocated,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Link {
    pub time: u64,
    pub thread: ThreadPlace,
    pub op: OpId,
    /// Empty if the op began in an earlier step, as a loop or a barrier does.
    pub operands: Vec<Value>,
    pub effect: Effect,
}

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Explanation {
    /// The latest first.
    pub links: Vec<Link>,
    /// A chain of poison or undef is followed to its end. This many of its links are left out
    /// before the last.
    pub omitted: u64,
    /// The limit or an interruption ended the search.
    pub is_cut: bool,
    pub poison: Option<Poison>,
}

enum Want {
    /// Of any call, if the frame was a copy.
    Value(Option<Activation>, ValueId),
    Bytes {
        allocation: AllocationId,
        range: Range<u64>,
        origin: Option<OpId>,
    },
    /// The step that made this poison, where the way to it is lost, as between the lanes of a
    /// shuffle.
    Maker(Poison),
}

impl Want {
    fn bytes(access: &Access, range: Range<u64>) -> Self {
        Self::Bytes {
            allocation: access.allocation,
            range,
            origin: access.extent.origin,
        }
    }
}

fn span(access: &Access) -> Range<u64> {
    access.offset..access.offset + access.size
}

fn reads(event: &Event) -> impl Iterator<Item = &Access> {
    event
        .accesses
        .iter()
        .filter(|access| access.action == Action::Read)
        .take(MAX_READS)
}

fn weight(event: &Event) -> u64 {
    let values = event
        .operands
        .iter()
        .chain(event.defined.iter().map(|binding| &binding.content));
    values.map(Value::weight).sum::<u64>() + size_of_val(&event.accesses[..]) as u64
}

impl Timeline<'_> {
    /// At most `limit` of the ops that made the subject. `content` is what it holds, or the element
    /// of interest.
    pub fn why(&mut self, subject: Subject<'_>, content: &Value, limit: usize) -> Explanation {
        self.slice(subject, content.first_indeterminate(), limit.max(1))
    }

    /// As `Machine::value_in`, but a value that is gone is fetched from the past.
    pub fn value_in(&mut self, call: Call, value: ValueId) -> Option<Value> {
        self.machine.value_in(call, value).or_else(|| {
            match self
                .slice(Subject::Value(call.activation, value), None, 1)
                .links
                .pop()?
                .effect
            {
                Effect::Defined(_, content) | Effect::Passed { content, .. } => Some(content),
                Effect::Wrote(_) | Effect::Allocated => None,
            }
        })
    }

    fn slice(
        &mut self,
        subject: Subject<'_>,
        traced: Option<Indeterminate>,
        limit: usize,
    ) -> Explanation {
        let wanted = match subject {
            Subject::Value(activation, value) => vec![Want::Value(Some(activation), value)],
            Subject::Memory(accesses) => accesses
                .iter()
                .map(|access| Want::bytes(access, span(access)))
                .collect(),
        };
        let found = Explanation {
            poison: traced.and_then(Indeterminate::poison),
            ..Explanation::default()
        };
        let mut slicer = Slicer {
            module: self.machine.program().module(),
            wanted,
            traced,
            limit,
            found,
        };
        'search: for mut window in windows_before(self.now(), LONGEST_WINDOW) {
            while !window.is_empty() {
                let events = self.latest_events(window.clone());
                window.end = events.front().map_or(0, |first| first.time);
                for event in events.iter().rev() {
                    slicer.found.is_cut |= self.is_interrupted();
                    if slicer.found.is_cut || slicer.wanted.is_empty() {
                        break 'search;
                    }
                    slicer.visit(event);
                }
            }
        }
        slicer.found
    }

    /// As many from the end of the window as fit in memory.
    fn latest_events(&mut self, window: Range<u64>) -> VecDeque<Event> {
        let mut machine = self.history.machine_at(window.start);
        let mut events = VecDeque::new();
        let mut bytes = 0;
        while machine.steps() < window.end
            && let Some(event) = machine.step_observed()
        {
            machine.take_output();
            bytes += weight(&event);
            events.push_back(event);
            while bytes > WINDOW_BYTES && events.len() > 1 {
                bytes -= events.pop_front().map_or(0, |oldest| weight(&oldest));
            }
            if self.is_interrupted() {
                break;
            }
        }
        events
    }
}

struct Slicer<'p> {
    module: &'p Module,
    wanted: Vec<Want>,
    /// Present when following poison or, without that, undef.
    traced: Option<Indeterminate>,
    limit: usize,
    found: Explanation,
}

impl Slicer<'_> {
    fn visit(&mut self, event: &Event) {
        // What this step asks for was made by an earlier one.
        let mut inputs = Vec::new();
        for binding in event.defined.iter().rev() {
            let is_it = |want: &mut Want| match *want {
                Want::Value(activation, value) => {
                    value == binding.value
                        && activation.is_none_or(|wanted| wanted == binding.activation)
                }
                Want::Maker(poison) => {
                    poison.op == binding.by.0
                        && binding.content.contains(Indeterminate::Poison(poison))
                }
                Want::Bytes { .. } => false,
            };
            if self.wanted.extract_if(.., is_it).count() > 0 {
                inputs.extend(self.explain_binding(event, binding));
            }
        }
        for write in event
            .accesses
            .iter()
            .rev()
            .filter(|access| access.action == Action::Write)
        {
            if let Some(range) = self.strike(write) {
                inputs.extend(self.explain_write(event, write, range));
            }
        }
        let is_born = |want: &mut Want| {
            let Want::Bytes {
                allocation, origin, ..
            } = *want
            else {
                return false;
            };
            let start = |content: &Value| {
                content
                    .memref()
                    .map(|memref| memref.base)
                    .or_else(|_| content.pointer())
                    .ok()
            };
            let points_there = |binding: &Assignment| {
                start(&binding.content).and_then(|pointer| pointer.allocation()) == Some(allocation)
            };
            origin == Some(event.op) && event.defined.iter().any(points_there)
        };
        if self.wanted.extract_if(.., is_born).count() > 0
            && self.traced.and_then(Indeterminate::poison).is_none()
        {
            self.link(event, Effect::Allocated);
        }
        self.wanted.append(&mut inputs);
        for want in &mut self.wanted {
            if let Want::Value(activation, _) = want {
                activation.take_if(|wanted| event.copies.contains(wanted));
            }
        }
        let last = self.found.links.last().map(|link| link.op.0);
        let lost = self.found.poison.filter(|poison| {
            self.wanted.is_empty() && poison.op != NO_OP && last != Some(poison.op)
        });
        self.wanted.extend(lost.map(Want::Maker));
        self.found.is_cut |= self.traced.is_none()
            && self.found.links.len() >= self.limit
            && !self.wanted.is_empty();
    }

    fn link(&mut self, event: &Event, effect: Effect) {
        self.add(Link {
            time: event.time,
            thread: event.thread,
            op: event.op,
            operands: event.operands.clone(),
            effect,
        });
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

    fn explain_binding(&mut self, event: &Event, binding: &Assignment) -> Vec<Want> {
        let to = binding.value;
        let content = binding.content.clone();
        let is_own = binding.by == event.op && binding.activation.thread == event.activation.thread;
        if let Some(from) = self.passed_operand(event, binding) {
            self.link(event, Effect::Passed { from, to, content });
            return vec![Want::Value(Some(event.activation), from)];
        }
        let is_maker = self
            .found
            .poison
            .is_some_and(|poison| poison.op == binding.by.0);
        let loaded: Vec<_> = reads(event)
            .filter(|_| !is_maker)
            .map(|read| Want::bytes(read, span(read)))
            .collect();
        if is_own {
            self.link(event, Effect::Defined(to, content));
            let operands = self.operands(event, |_, _| self.traced.is_some() || loaded.is_empty());
            return if operands.is_empty() {
                loaded
            } else {
                operands
            };
        }
        let time = event.time;
        let thread = binding.thread;
        let op = binding.by;
        self.add(Link {
            time,
            thread,
            op,
            operands: Vec::new(),
            effect: Effect::Defined(to, content),
        });
        if self.traced.is_some() {
            return loaded;
        }
        let operands = self.module.op(op).operand_ids().iter();
        operands
            .map(|&operand| Want::Value(Some(binding.activation), operand))
            .chain(loaded)
            .collect()
    }

    /// The operand that became the value unchanged. Ops pass their last operands to the last of the
    /// values they bind.
    fn passed_operand(&self, event: &Event, binding: &Assignment) -> Option<ValueId> {
        let op = self.module.op(event.op);
        let value = self.module.value(binding.value);
        if value.defining_op() == Some(op) || binding.activation.thread != event.activation.thread {
            return None;
        }
        let (targets, end) = match value.definition() {
            mliri_ir::Definition::Result { op: owner, .. } => {
                (self.module.op(owner).result_ids(), None)
            }
            mliri_ir::Definition::Argument { block, .. } => {
                let taken = op
                    .successors()
                    .zip(op.successor_operands())
                    .filter(|(successor, _)| successor.id() == block);
                let targets = self.module.block(block).argument_ids();
                let position = targets.iter().position(|&target| target == binding.value)?;
                let mut ranges = taken.map(|(_, range)| range);
                let passed = ranges.find(|range| {
                    event.operands.get(range.start + position) == Some(&binding.content)
                });
                (targets, passed.map(|range| range.end))
            }
        };
        let position = targets.iter().position(|&target| target == binding.value)?;
        let is_induction = position == 0 && op.regions().len() > 0 && op.name().ends_with(".for");
        let index = (end.unwrap_or(event.operands.len()) + position).checked_sub(targets.len())?;
        (!is_induction && event.operands[index] == binding.content).then(|| op.operand_ids()[index])
    }

    /// Takes the written bytes out of those wanted, and gives the span of those that were.
    fn strike(&mut self, write: &Access) -> Option<Range<u64>> {
        let written = span(write);
        let mut struck = None::<Range<u64>>;
        let mut rest = Vec::new();
        self.wanted.retain(|want| {
            let Want::Bytes {
                allocation, range, ..
            } = want
            else {
                return true;
            };
            let common = range.start.max(written.start)..range.end.min(written.end);
            if *allocation != write.allocation || common.is_empty() {
                return true;
            }
            let parts = [range.start..common.start, common.end..range.end];
            rest.extend(
                parts
                    .into_iter()
                    .filter(|part| !part.is_empty())
                    .map(|part| Want::bytes(write, part)),
            );
            let known = struck.take().unwrap_or(common.clone());
            struck = Some(known.start.min(common.start)..known.end.max(common.end));
            false
        });
        self.wanted.append(&mut rest);
        struck
    }

    fn explain_write(&mut self, event: &Event, write: &Access, range: Range<u64>) -> Vec<Want> {
        let stores_first = REGISTRY
            .find_op(self.module.op(event.op).name())
            .is_some_and(|def| def.stores_first_operand);
        let is_data = |index, value: &Value| match stores_first {
            true => index == 0,
            false => !matches!(value, Value::Pointer(_) | Value::MemRef(_)),
        };
        let mut inputs = self.operands(event, is_data);
        let all_reads = reads(event).collect::<Vec<_>>();
        if self.traced.is_none() || inputs.is_empty() {
            inputs.extend(all_reads.iter().map(|read| {
                match all_reads.len() == 1 && read.size == write.size {
                    // A copy, in which each byte comes from its counterpart.
                    true => Want::bytes(
                        read,
                        range.start - write.offset + read.offset
                            ..range.end - write.offset + read.offset,
                    ),
                    false => Want::bytes(read, span(read)),
                }
            }));
        }
        if self.traced.is_some() && inputs.is_empty() {
            return inputs;
        }
        if self.traced.is_some() && all_reads.is_empty() {
            self.wanted.clear();
        }
        self.link(event, Effect::Wrote(*write));
        inputs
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
        let wants = operands.map(|(index, _)| Want::Value(Some(event.activation), ids[index]));
        wants
            .take(if self.traced.is_some() { 1 } else { usize::MAX })
            .collect()
    }
}
