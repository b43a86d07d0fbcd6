//! Where a value came from: a dynamic slice, made from the run's events, the latest first.
//!
//! The slice is thin: it follows the data that was loaded or stored and not the address, nor the
//! branches that led there. Of an element it follows only the elements that made it. For poison or
//! undef it follows only what carries it, which gives one chain.

use std::ops::Range;

use mliri_ir::{Module, OpId, ValueId};
use mliri_machine::memory::{Access, Action};
use mliri_machine::value::{AllocationId, Indeterminate, NO_OP, Value};
use mliri_machine::{Activation, Assignment, Event};
use mliri_semantics::{Poison, float};

use super::edits::Change;
use super::part::{first_pointer, shape_of};
use super::transfers::{LaneAccesses, passed_operand};
use super::uses::uses_of;
use super::{Effect, Explanation, History, Link, Part, Subject, Use};
use crate::dialects::REGISTRY;

/// How many reads of one op are followed.
const MAX_READS: usize = 64;

/// Something whose origin is still sought.
enum Want {
    Value {
        /// Absent if the frame was a copy, so that any call will do.
        activation: Option<Activation>,
        value: ValueId,
        part: Option<Part>,
    },
    Bytes {
        allocation: AllocationId,
        range: Range<u64>,
        origin: Option<OpId>,
    },
    /// The step in which an op with a body began, since only that has its operands.
    Start(Box<LateResult>),
    /// The step that made this poison, where the way to it is lost, as between the lanes of a
    /// shuffle.
    Maker(Poison),
}

/// A result that an op got when its body had run.
struct LateResult {
    binding: Assignment,
    part: Option<Part>,
    /// Up to two of the steps in the body that made the poison which is followed.
    makers: Vec<Link>,
}

impl Want {
    fn value(activation: Activation, value: ValueId, part: Option<Part>) -> Self {
        let activation = Some(activation);
        Self::Value {
            activation,
            value,
            part,
        }
    }

    fn bytes(access: &Access, range: Range<u64>) -> Self {
        Self::Bytes {
            allocation: access.allocation,
            range,
            origin: access.extent.origin,
        }
    }

    fn is_value(&self, owner: Activation, id: ValueId) -> bool {
        matches!(self, Self::Value { activation, value, .. }
            if *value == id && activation.is_none_or(|wanted| wanted == owner))
    }

    fn part(&self) -> Option<Part> {
        match self {
            Self::Value { part, .. } => part.clone(),
            _ => None,
        }
    }
}

fn span(access: &Access) -> Range<u64> {
    access.offset..access.offset + access.size
}

fn reads(event: &Event) -> impl Iterator<Item = &Access> {
    let reads = event.accesses.iter().filter(|it| it.action == Action::Read);
    reads.take(MAX_READS)
}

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
                let part = self
                    .flawed_element(&binding.content, part.as_ref())
                    .or(part);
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

    /// The first element of `content`, or of this part of it, that has what is traced.
    fn flawed_element(&self, content: &Value, part: Option<&Part>) -> Option<Part> {
        let traced = self.traced.filter(|&traced| content.contains(traced))?;
        let whole = Part::whole(&shape_of(content)?);
        part.unwrap_or(&whole)
            .find_in(content, |element| element.contains(traced))
    }

    /// Remembers a step that makes the poison within an op whose start is sought.
    fn note_maker(&mut self, event: &Event, binding: &Assignment) {
        let Some(traced @ Indeterminate::Poison(poison)) = self.traced else {
            return;
        };
        let is_inherited = || event.operands.iter().any(|it| it.contains(traced));
        if poison.op != binding.by.0 || !binding.content.contains(traced) || is_inherited() {
            return;
        }
        for want in &mut self.wanted {
            if let Want::Start(late) = want
                && late.binding.activation.thread == binding.activation.thread
                && late.makers.len() < 2
            {
                let effect = Effect::Defined(binding.value, binding.content.clone());
                late.makers.push(link_of(event, effect, None));
            }
        }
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
        if let Some(from) = passed_operand(self.module, event, binding) {
            self.add(link_of(
                event,
                Effect::Passed { from, to, content },
                part.clone(),
            ));
            return vec![Want::value(event.activation, from, part)];
        }
        let op = self.module.op(binding.by);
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

    /// The bytes from which the step has loaded the value, or this part of it.
    fn loaded_bytes(&self, event: &Event, binding: &Assignment, part: Option<&Part>) -> Vec<Want> {
        if self.found.poison.is_some_and(|it| it.op == binding.by.0) {
            return Vec::new();
        }
        let op = self.module.op(event.op);
        match part.zip(LaneAccesses::new(op, event, Action::Read, &binding.content)) {
            Some((part, lanes)) => {
                let bytes = lanes.bytes_of(part).take(MAX_READS);
                bytes
                    .map(|(read, range)| Want::bytes(read, range))
                    .collect()
            }
            None => reads(event).map(|it| Want::bytes(it, span(it))).collect(),
        }
    }

    /// A result that comes from the operands of the op which began in `event`.
    fn explain_result(
        &mut self,
        event: &Event,
        binding: &Assignment,
        part: Option<Part>,
        history: &mut History<'_>,
    ) -> Vec<Want> {
        let is_scalar = shape_of(&binding.content).is_none();
        let has_elements = event.operands.iter().any(|it| shape_of(it).is_some());
        let asked = part
            .clone()
            .or((is_scalar && has_elements).then(Part::default));
        let effect = Effect::Defined(binding.value, binding.content.clone());
        let mut link = link_of(event, effect, part);
        let Some(asked) = asked else {
            self.add(link);
            return self.operands(event, |_, _| true);
        };
        link.uses = uses_of(history, event, binding.value, &asked);
        let mut wants = Vec::new();
        let mut carrier = None;
        let follows_nan = asked.count() == 1
            && self
                .find_nan(binding.value, &binding.content, Some(&asked))
                .is_some();
        let ids = self.module.op(event.op).operand_ids();
        for ((&id, content), used) in ids.iter().zip(&event.operands).zip(&link.uses) {
            let part = match used {
                Use::Whole => None,
                Use::Part(part) => Some(part),
                Use::Address | Use::Nothing => continue,
            };
            let carried = match self.traced {
                Some(traced) if part.is_none() && content.contains(traced) => Some(None),
                Some(_) => self.flawed_element(content, part).map(Some),
                None if follows_nan => self
                    .find_nan(id, content, part)
                    .map(|it| shape_of(content).and(Some(it))),
                None => None,
            };
            carrier = carrier.or(carried.map(|part| Want::value(event.activation, id, part)));
            wants.push(Want::value(event.activation, id, part.cloned()));
        }
        self.add(link);
        if carrier.is_some() || self.traced.is_some() {
            return Vec::from_iter(carrier);
        }
        wants
    }

    /// The first element of a value, or of this part of it, that is a NaN.
    fn find_nan(&self, value: ValueId, content: &Value, part: Option<&Part>) -> Option<Part> {
        let format = self.module.value(value).ty().lane().float_format()?;
        let is_nan = |element: &Value| {
            let real = element
                .number()
                .ok()
                .and_then(|it| float::to_f64(format, it));
            real.is_some_and(f64::is_nan)
        };
        let Some(shape) = shape_of(content) else {
            return is_nan(content).then(Part::default);
        };
        part.unwrap_or(&Part::whole(&shape))
            .find_in(content, is_nan)
    }

    fn explain_late_result(
        &mut self,
        start: &Event,
        late: LateResult,
        history: &mut History<'_>,
    ) -> Vec<Want> {
        let mut wants = self.explain_result(start, &late.binding, late.part, history);
        if self.traced.is_none() {
            let captured = self.captured_by(start.op).into_iter();
            wants.extend(captured.map(|value| Want::value(start.activation, value, None)));
        } else if let (true, Ok([maker])) = (wants.is_empty(), <[Link; 1]>::try_from(late.makers)) {
            self.add(maker);
        }
        wants
    }

    /// The tensors and vectors that the op's regions take from outside it.
    fn captured_by(&self, op: OpId) -> Vec<ValueId> {
        let op = self.module.op(op);
        let used = op.descendants().into_iter().flat_map(|it| it.operands());
        let outside = super::values_in_scope(op);
        let captured = used.filter(|it| it.ty().ranked_shape().is_some() && outside.contains(it));
        captured.map(|value| value.id()).collect()
    }

    /// Bytes that are still wanted at the step which allocates them were never written.
    fn explain_allocation(&mut self, event: &Event) {
        let is_born = |want: &mut Want| {
            let Want::Bytes {
                allocation, origin, ..
            } = *want
            else {
                return false;
            };
            let points_there = |binding: &Assignment| {
                let content = &binding.content;
                let start = content
                    .memref()
                    .map(|it| it.base)
                    .or_else(|_| content.pointer());
                start.is_ok_and(|pointer| pointer.allocation() == Some(allocation))
            };
            origin == Some(event.op) && event.defined.iter().any(points_there)
        };
        if self.wanted.extract_if(.., is_born).count() > 0 && self.found.poison.is_none() {
            self.add(link_of(event, Effect::Allocated, None));
        }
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
            false => first_pointer(value).is_none(),
        };
        let mut inputs = self.operands(event, is_data);
        if let [Want::Value { value, part, .. }] = &mut inputs[..] {
            let op = self.module.op(event.op);
            let mut operands = op.operand_ids().iter().zip(&event.operands);
            let stored = operands.find(|(id, _)| *id == value).map(|(_, it)| it);
            let lanes = stored.and_then(|it| LaneAccesses::new(op, event, Action::Write, it));
            *part = lanes.and_then(|lanes| lanes.lane_of(write, &range));
        }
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
        self.add(link_of(event, Effect::Wrote(*write), None));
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
        let wants = operands.map(|(index, _)| Want::value(event.activation, ids[index], None));
        wants
            .take(if self.traced.is_some() { 1 } else { usize::MAX })
            .collect()
    }
}
