//! Learning from a few runs of the program before what its inputs must be like: how much memory
//! lies behind each pointer and what it holds, and which shapes go together.

use mliri_interp::invocation::PlacedBuffer;
use mliri_interp::invocation::types::memref_type;
use mliri_interp::{Access, Action, Machine, Program, Reason, Stop, Ub};
use mliri_ir::{Attr, Op, Type};
use mliri_semantics::Cause;
use rustc_hash::FxHashSet;

use super::Inputs;
use super::draw::Draw;
use super::plan::{BUFFER_LENGTH, BufferPlan, ValuePlan, accessed_scalar, commonest};
use super::scalars::Style;
use crate::refinement::execution::{Observation, Runner, Subject};
use crate::refinement::input::{Input, Link, Object};
use crate::refinement::leaves;

/// So many inputs show how the function uses its memory.
const SAMPLES: u64 = 6;
/// So many more have the extremes of their types, for which a narrow index may need more room.
const HOSTILE_SAMPLES: u64 = 4;
const SAMPLE_STEPS: u64 = 1 << 22;
const WATCHED_STEPS: u64 = 1 << 11;
/// The lengths of buffers to try, each with the elements that lie before the pointer.
const ROOMS: [(usize, usize); 6] = [
    (256, 0),
    (256, 128),
    (1 << 12, 0),
    (1 << 13, 1 << 12),
    (1 << 16, 0),
    (1 << 19, 0),
];
/// Further pointers in memory are null, which ends a list.
const MAX_LINKED_BUFFERS: usize = 6;
const MAX_LINKS: usize = 24;
const MAX_ATTEMPTS: u64 = 512;
const CLIMBING_STEPS: u64 = 1 << 14;
const MAX_CLIMBING_COST: u64 = 1 << 22;

/// Whether more room behind a pointer could cure the fault.
fn wants_room(stop: &Stop) -> bool {
    let is_past_object = stop
        .origin()
        .is_some_and(|poison| poison.cause == Cause::GepInbounds);
    let is_unkept_promise = stop.reason() == Reason::Undefined(Ub::Attribute);
    is_past_object || is_unkept_promise || stop.reason() == Reason::Undefined(Ub::OutOfBounds)
}

/// How far a run has got.
fn progress(run: &Observation) -> (bool, u64, usize) {
    let last = run.stop().and_then(Stop::op).map_or(0, |op| op.index());
    (!is_oversized(run), run.steps, last)
}

/// Whether a limit on the size of something has stopped the run, as an extreme integer may cause.
fn is_oversized(run: &Observation) -> bool {
    let is_limited = run
        .stop()
        .is_some_and(|stop| stop.reason() == Reason::Limit);
    is_limited && run.steps < CLIMBING_STEPS
}

/// What the runs that were watched have done with the caller's memory.
#[derive(Default)]
struct Usage<'p> {
    /// For each buffer, the scalar of each access.
    scalars: Vec<Vec<&'p Type>>,
    /// The first place from which a pointer was loaded that nothing had put there.
    missing_link: Option<(Object, u64)>,
}

impl<'p> Inputs<'p> {
    /// Adapts the inputs to the program before, so that it is not undefined by our own choice.
    pub fn fit_to(&mut self, subject: &'p Subject<'p>) {
        let has_pointers = self
            .plan
            .buffers
            .iter()
            .any(|buffer| buffer.guess.is_some());
        let holds_pointers = subject
            .interface
            .globals
            .iter()
            .any(|it| it.holds_pointer());
        if self.is_given() {
            return;
        }
        let mut runner = Runner::new(subject);
        if has_pointers || holds_pointers {
            self.changes_all_globals = true;
            if let Some(program) = subject.stepping() {
                self.fit_memory(&mut runner, program);
            }
            self.changes_all_globals = false;
            self.gather_pools(subject.interface);
        }
        if self.has_buffers {
            self.find_defined(&mut runner);
        }
    }

    fn sample(&self, index: u64) -> Option<Input> {
        let mut draw = Draw::new(self, index).ordinary();
        if index >= SAMPLES {
            draw.source.style = Style::Hostile;
        }
        draw.input(None).ok()
    }

    fn fit_memory(&mut self, runner: &mut Runner<'_>, stepping: &Program) {
        let mut usage = Usage::default();
        let mut index = 0;
        while index < SAMPLES && !self.is_late() {
            self.make_room(runner, index);
            self.watch(runner.subject, stepping, index, &mut usage);
            match usage.missing_link.take() {
                Some((holder, offset)) => self.add_link(holder, offset),
                None => index += 1,
            }
        }
        for index in SAMPLES..SAMPLES + HOSTILE_SAMPLES {
            if !self.is_late() {
                self.make_room(runner, index);
            }
        }
        let parameters = &runner.subject.interface.parameters;
        let byte = Type::integer(8);
        for (buffer, scalars) in self.plan.buffers.iter_mut().zip(usage.scalars) {
            let is_typed = buffer
                .parameter
                .is_some_and(|it| self.parameter_types[it].pointee().is_some());
            // Memory that is only copied or filled, or whose size is odd, is a string of bytes.
            let is_untyped = scalars.is_empty() && buffer.guess.is_some_and(|it| it.touched > 0);
            let attribute =
                |position: usize| parameters[position].attribute("llvm.dereferenceable");
            let promised = buffer.parameter.and_then(attribute).and_then(Attr::as_u64);
            let is_odd = promised.is_some_and(|bytes| bytes % buffer.stride(self.layout) != 0);
            let element = if is_untyped || is_odd {
                Some(&byte)
            } else {
                commonest(scalars)
            };
            let element = element.filter(|_| !is_typed);
            let (Some(guess), Some(element)) = (buffer.guess, element) else {
                continue;
            };
            let old_stride = buffer.stride(self.layout) as usize;
            let old_length = buffer.length();
            let ty = memref_type(Some(vec![None]), element.clone());
            let Ok(contents) = ValuePlan::new(&ty, self.layout) else {
                continue;
            };
            buffer.contents.pattern = contents.pattern;
            buffer.contents.ty = ty;
            if !guess.is_fixed {
                let stride = buffer.stride(self.layout) as usize;
                let length = (old_length * old_stride)
                    .div_ceil(stride)
                    .max(BUFFER_LENGTH);
                buffer.resize(length, guess.lead * old_stride / stride);
            }
        }
    }

    /// Makes the buffers behind pointers as large as one sample needs, if any size will do.
    fn make_room(&mut self, runner: &mut Runner<'_>, index: u64) {
        let steps = match index {
            ..SAMPLES => SAMPLE_STEPS,
            _ => WATCHED_STEPS,
        };
        let mut run = |inputs: &Self| Some(runner.observe(&inputs.sample(index)?, steps).0);
        let lacks_room = |run: &Observation| run.stop().is_some_and(wants_room);
        if !run(self).is_some_and(|run| lacks_room(&run)) {
            return;
        }
        let room = |buffer: &BufferPlan| (buffer.length(), buffer.guess.map_or(0, |it| it.lead));
        let original: Vec<_> = self.plan.buffers.iter().map(room).collect();
        // The large sizes take long to fill, so only the first sample tries them.
        let rooms = match index {
            0 => &ROOMS[..],
            1..SAMPLES => &ROOMS[..3],
            _ => &ROOMS[..2],
        };
        for &(length, lead) in rooms {
            for (buffer, &(old_length, old_lead)) in self.plan.buffers.iter_mut().zip(&original) {
                buffer.resize(length.max(old_length), lead.max(old_lead));
            }
            if run(self).is_some_and(|run| !lacks_room(&run)) {
                return self.trim(&original, |inputs| {
                    run(inputs).is_some_and(|it| !lacks_room(&it))
                });
            }
        }
        for (buffer, (length, lead)) in self.plan.buffers.iter_mut().zip(original) {
            buffer.resize(length, lead);
        }
    }

    /// Gives each buffer its `original` room back, if the sample `has_room` without more.
    fn trim(&mut self, original: &[(usize, usize)], mut has_room: impl FnMut(&Self) -> bool) {
        for (index, &(length, lead)) in original.iter().enumerate().filter(|_| original.len() > 1) {
            let buffer = &mut self.plan.buffers[index];
            let grown = (buffer.length(), buffer.guess.map_or(0, |guess| guess.lead));
            buffer.resize(length, lead);
            if !has_room(self) {
                self.plan.buffers[index].resize(grown.0, grown.1);
            }
        }
    }

    /// Runs the start of a sample an op at a time.
    fn watch<'s>(
        &mut self,
        subject: &Subject<'_>,
        stepping: &'s Program,
        index: u64,
        usage: &mut Usage<'s>,
    ) {
        let mut machine = Machine::new(stepping, subject.options);
        let started = self
            .sample(index)
            .map(|input| subject.start(&mut machine, &input));
        let Some(Ok(buffers)) = started else {
            return;
        };
        usage.scalars.resize(self.plan.buffers.len(), Vec::new());
        let mut written = FxHashSet::default();
        machine.settle();
        while machine.steps() < WATCHED_STEPS
            && let Some(step) = machine.step_observed()
        {
            let op = stepping.module().op(step.op);
            for access in &step.accesses {
                let Some(holder) = self.object_of(access, subject, &buffers) else {
                    continue;
                };
                if let Object::Buffer(index) = holder {
                    usage.scalars[index].extend(accessed_scalar(op).filter(|_| !moves_pointer(op)));
                    if let Some(guess) = &mut self.plan.buffers[index].guess {
                        guess.touched = guess.touched.max(access.offset + access.size);
                    }
                }
                let is_linked = |link: &Link| link.holder == holder && link.offset == access.offset;
                if access.action != Action::Read {
                    written.insert((access.allocation, access.offset));
                } else if moves_pointer(op)
                    && access.size == u64::from(self.layout.pointer_width(0) / 8)
                    && self.plan.links.len() < MAX_LINKS
                    && !written.contains(&(access.allocation, access.offset))
                    && !self.plan.links.iter().any(is_linked)
                {
                    usage.missing_link = Some((holder, access.offset));
                    return;
                }
            }
        }
    }

    fn object_of(
        &self,
        access: &Access,
        subject: &Subject<'_>,
        buffers: &[PlacedBuffer],
    ) -> Option<Object> {
        let is_accessed = |buffer: &PlacedBuffer| {
            buffer
                .start()
                .is_ok_and(|start| start.allocation() == Some(access.allocation))
        };
        let mut of_input = buffers.iter().take(self.plan.buffers.len());
        if let Some(index) = of_input.position(is_accessed) {
            return self.plan.buffers[index]
                .guess
                .map(|_| Object::Buffer(index));
        }
        let name = subject.interface.globals[subject.globals.iter().position(is_accessed)?].name;
        let global = self
            .plan
            .globals
            .iter()
            .find(|global| *global.name == *name)?;
        Some(Object::Global(global.name.clone()))
    }

    fn add_link(&mut self, holder: Object, offset: u64) {
        let linked = self.plan.links.iter().filter(|link| link.target.is_some());
        let buffer = (linked.count() < MAX_LINKED_BUFFERS)
            .then(|| BufferPlan::behind_pointer(Type::integer(32), None, self.layout).ok())
            .flatten();
        self.plan.links.push(Link {
            holder,
            offset,
            target: buffer
                .is_some()
                .then_some(Object::Buffer(self.plan.buffers.len())),
        });
        self.plan.buffers.extend(buffer);
    }

    /// If the first inputs are all undefined, varies the one that gets furthest until one is not.
    /// Most inputs are then made after that one.
    fn find_defined(&mut self, runner: &mut Runner<'_>) {
        let mut best: Option<(Input, (bool, u64, usize))> = None;
        let mut cost = 0;
        for attempt in 0..MAX_ATTEMPTS {
            if cost > MAX_CLIMBING_COST || attempt > 0 && self.is_late() {
                return;
            }
            let is_fresh = attempt < 2 * SAMPLES || attempt % 4 == 0;
            let model = best.as_ref().filter(|_| !is_fresh).map(|(input, _)| input);
            let Ok(input) = Draw::new(self, attempt).ordinary().input(model) else {
                continue;
            };
            // The search proper runs the first input to its end. Here it only has to get going.
            let run = runner.observe(&input, CLIMBING_STEPS).0;
            cost += run.steps + input.element_count() as u64;
            if !run.is_undefined() && !is_oversized(&run) {
                self.is_mostly_undefined = attempt >= 4;
                if self.is_mostly_undefined {
                    self.keep(0, input);
                }
                return;
            }
            if best
                .as_ref()
                .is_none_or(|(_, furthest)| progress(&run) >= *furthest)
            {
                best = Some((input, progress(&run)));
            }
        }
    }
}

fn moves_pointer(op: Op<'_>) -> bool {
    let moved = op.results().chain(op.operands()).next();
    matches!(op.name(), "llvm.load" | "llvm.store")
        && moved.is_some_and(|value| leaves::is_pointer(value.ty()))
}

impl BufferPlan {
    /// Does nothing to a buffer whose size is not ours to choose.
    fn resize(&mut self, length: usize, lead: usize) {
        if let Some(guess) = self.guess.as_mut().filter(|guess| !guess.is_fixed) {
            guess.lead = lead;
            self.contents.extents = Some(vec![Some(length as i64)]);
        }
    }
}
