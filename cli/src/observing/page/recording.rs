//! The steps that a page keeps, replayed with their values.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use mliri_interp::{
    Activation, Call, Event, Machine, ThreadPlace, Timeline, WarpQuery, WarpStep, values_in_scope,
};
use mliri_ir::{Module, OpId, ValueId};
use serde_json::{Value as Json, json};

use super::grids::Grids;
use super::table::Table;
use super::values::Values;
use crate::bodies::Bodies;
use crate::spelling::{access_text, brief, function_name, is_inline_constant, registers};
use crate::words::clipped;

/// How many operands, results and accesses of one op are kept.
const KEPT_PARTS: usize = 16;
/// How many of the values that a call has defined before its first kept step are kept.
const INHERITED_VALUES: usize = 200;
const SHOWN_CALLERS: usize = 8;
/// How many elements of its value each lane shows.
const ELEMENTS_OF_LANE: usize = 4;

/// Values are given by their positions in [`Values`], and calls by numbers of their own.
struct Step {
    time: u64,
    call: Call,
    thread: ThreadPlace,
    frame: usize,
    callers: Vec<OpId>,
    /// What the call has in scope, if the kept steps before this one do not show that.
    inherited: Option<Vec<usize>>,
    operands: Vec<usize>,
    /// They may come in a later step, as those of a call do.
    results: Vec<usize>,
    /// Each value that was defined in this step, and the call that got it, if its scope is known.
    defined: Vec<[usize; 2]>,
    /// Those of them that are no results of the op, but belong to its thread.
    passed: Vec<usize>,
    notes: Vec<String>,
    /// For the values that are worth it, the row of all lanes of the warp.
    lanes: BTreeMap<usize, usize>,
    partner: Option<u64>,
}

/// What is known of a call within one stretch of consecutive steps.
struct Frame {
    number: usize,
    /// Whether the kept steps show what it has in scope.
    is_known: bool,
}

pub(super) struct Recording<'p> {
    bodies: Bodies<'p>,
    /// The times around the steps that the report names.
    named: Vec<Range<u64>>,
    /// The times at which the steps of a body are kept.
    unfolded: Vec<Range<u64>>,
    steps: Vec<Step>,
    values: Values,
    grids: Grids,
    frames: HashMap<Activation, Frame>,
    frame_count: usize,
    /// The position of each op's latest step in each call of this stretch.
    latest: HashMap<(Activation, OpId), usize>,
    /// The answers of `values_in_scope` so far.
    scopes: HashMap<OpId, Vec<ValueId>>,
    /// The times that are left out.
    gaps: Vec<Range<u64>>,
    has_folded: bool,
}

impl<'p> Recording<'p> {
    pub fn new(bodies: Bodies<'p>, named: Vec<Range<u64>>, unfolded: Vec<Range<u64>>) -> Self {
        Self {
            bodies,
            named,
            unfolded,
            steps: Vec::new(),
            values: Values::default(),
            grids: Grids::default(),
            frames: HashMap::new(),
            frame_count: 0,
            latest: HashMap::new(),
            scopes: HashMap::new(),
            gaps: Vec::new(),
            has_folded: false,
        }
    }

    /// Records the steps of the windows, which are in the order of their starts and may overlap.
    pub fn replay(&mut self, timeline: &mut Timeline<'p>, windows: &[Range<u64>]) {
        let mut machine = timeline.machine_at(0);
        let mut first_of_stretch = 0;
        for window in windows {
            if machine.steps() < window.start {
                self.add_lanes(timeline, first_of_stretch);
                first_of_stretch = self.steps.len();
                let left_at = machine.steps();
                machine = timeline.machine_at(window.start);
                self.gaps.push(left_at..machine.steps());
                self.frames.clear();
                self.latest.clear();
                self.grids.forget_memory();
            }
            while (machine.steps() < window.end || self.bodies.is_waiting())
                && let Some(call) = machine.current_call().filter(|_| !machine.is_over())
            {
                self.advance(&mut machine, call);
            }
        }
        self.add_lanes(timeline, first_of_stretch);
    }

    /// Takes one step, which `call` stands at.
    fn advance(&mut self, machine: &mut Machine<'p>, call: Call) {
        let time = machine.steps();
        let is_in_body = self.bodies.is_inside(machine);
        let event = if !is_in_body {
            self.begin_step(machine, call);
            self.bodies.step(machine)
        } else if self.unfolded.iter().any(|times| times.contains(&time)) {
            if let Some(outer) = self.bodies.unfold(machine) {
                self.finish_step(&outer, machine);
            }
            self.begin_step(machine, call);
            machine.step_observed()
        } else {
            self.has_folded = true;
            self.grids.forget_memory();
            // The kept steps would otherwise seem to have defined the body's latest values.
            if !self.bodies.is_waiting() {
                self.frames
                    .entry(call.activation)
                    .and_modify(|it| it.is_known = false);
            }
            self.bodies.step(machine)
        };
        if let Some(event) = event {
            self.finish_step(&event, machine);
        }
    }

    fn frame(&mut self, activation: Activation) -> &mut Frame {
        self.frames.entry(activation).or_insert_with(|| {
            self.frame_count += 1;
            Frame {
                number: self.frame_count,
                is_known: false,
            }
        })
    }

    /// Adds the step with what can be seen before it is taken.
    fn begin_step(&mut self, machine: &mut Machine<'p>, call: Call) {
        let module = machine.program().module();
        if is_inline_constant(module.op(call.op)) {
            return;
        }
        let frame = self.frame(call.activation);
        let number = frame.number;
        let is_known = std::mem::replace(&mut frame.is_known, true);
        let is_in_body = self.bodies.is_inside(machine);
        let follows_last = self
            .steps
            .last()
            .is_some_and(|it| it.time + 1 == machine.steps());
        let inherits = !is_known || is_in_body && !follows_last;
        let inherited = inherits.then(|| self.values_in_scope(machine, call));
        let callers = machine.calls(call.activation.thread).skip(1);
        self.latest
            .insert((call.activation, call.op), self.steps.len());
        self.steps.push(Step {
            time: machine.steps(),
            call,
            thread: machine.place_of(call.activation.thread),
            frame: number,
            callers: callers.take(SHOWN_CALLERS).map(|it| it.op).collect(),
            inherited,
            operands: Vec::new(),
            results: Vec::new(),
            defined: Vec::new(),
            passed: Vec::new(),
            notes: Vec::new(),
            lanes: BTreeMap::new(),
            partner: None,
        });
    }

    fn values_in_scope(&mut self, machine: &mut Machine<'p>, call: Call) -> Vec<usize> {
        let module = machine.program().module();
        let scope = self.scopes.entry(call.op).or_insert_with(|| {
            let named = values_in_scope(module.op(call.op)).into_iter();
            let named = named.filter(|value| !value.name().is_empty());
            let mut ids: Vec<_> = named.map(|value| value.id()).collect();
            ids.split_off(ids.len().saturating_sub(INHERITED_VALUES))
        });
        let mut inherited = Vec::new();
        for &id in scope.iter() {
            if let Some(content) = machine.value_in(call, id) {
                inherited.push(
                    self.values
                        .add(module.value(id), &content, Json::Null, machine),
                );
            }
        }
        inherited
    }

    /// Adds what the step did. Memory is shown as it is now.
    fn finish_step(&mut self, event: &Event, machine: &mut Machine<'p>) {
        let module = machine.program().module();
        let output = machine.take_output();
        self.grids.note_accesses(&event.accesses);
        let is_named = self.named.iter().any(|times| times.contains(&event.time));
        let begun = self.latest.get(&(event.activation, event.op)).copied();
        let begun = begun.filter(|&position| self.steps[position].time == event.time);
        if let Some(position) = begun {
            let operands = module.op(event.op).operands().zip(&event.operands);
            for (named, content) in operands.take(KEPT_PARTS) {
                let grid = self.grids.of(content, named.ty(), event, is_named, machine);
                let value = self.values.add(named, content, grid, machine);
                self.steps[position].operands.push(value);
            }
            self.steps[position].notes = notes_of(event, machine, &output.stdout);
        }

        // A later launch may use the thread again.
        let thread = event.activation.thread;
        let has_ended = machine.calls(thread).next().is_none();
        self.add_definitions(event, begun, is_named, machine);
        if has_ended {
            self.frames
                .retain(|activation, _| activation.thread != thread);
        }
    }

    /// `begun` is the position of the event's step. If that is not kept, the last one that is takes
    /// the definitions.
    fn add_definitions(
        &mut self,
        event: &Event,
        begun: Option<usize>,
        is_named: bool,
        machine: &mut Machine<'p>,
    ) {
        let module = machine.program().module();
        for assignment in &event.defined {
            let named = module.value(assignment.value);
            if named.defining_op().is_some_and(is_inline_constant) {
                continue;
            }
            let grid = self
                .grids
                .of(&assignment.content, named.ty(), event, is_named, machine);
            let value = self.values.add(named, &assignment.content, grid, machine);
            let owner = named
                .defining_op()
                .map(|op| (assignment.activation, op.id()));
            let owner = owner.and_then(|key| self.latest.get(&key).copied());
            if let Some(owner) = owner.filter(|&it| self.steps[it].results.len() < KEPT_PARTS) {
                self.steps[owner].results.push(value);
            }
            let is_in_thread = assignment.activation.thread == event.activation.thread;
            if let Some(position) = begun.filter(|_| is_in_thread && owner != begun) {
                self.steps[position].passed.push(value);
            }
            // A call whose scope is not known is looked into at its next step.
            let frame = self
                .frames
                .get(&assignment.activation)
                .filter(|it| it.is_known);
            let position = begun.or(self.steps.len().checked_sub(1));
            if let Some((frame, position)) = frame.zip(position) {
                self.steps[position].defined.push([value, frame.number]);
            }
        }
    }

    /// Finds the other lanes of the steps from this position on, which are one stretch.
    fn add_lanes(&mut self, timeline: &mut Timeline<'p>, first: usize) {
        let module = timeline.machine().program().module();
        let width = |step: &Step| step.thread.warp().map_or(0, |warp| warp.len());
        let steps: Vec<_> = self.steps[first..]
            .iter_mut()
            .filter(|it| width(it) > 1)
            .collect();
        let query = |step: &&mut Step| WarpQuery {
            time: step.time,
            call: step.call,
            op: step.call.op,
        };
        let queries: Vec<_> = steps.iter().map(query).collect();
        let mut texts = HashMap::<(WarpStep, ValueId), BTreeMap<usize, String>>::new();
        let found = timeline.follow_warps(&queries, |seen, machine| {
            let ty = module.value(seen.value).ty();
            let text = clipped(&brief(seen.content, ty, machine, ELEMENTS_OF_LANE));
            texts
                .entry((seen.step, seen.value))
                .or_default()
                .insert(seen.lane, text);
        });
        for (step, warp_step) in steps.into_iter().zip(found) {
            let op = module.op(step.call.op);
            for &id in op.operand_ids().iter().chain(op.result_ids()) {
                let Some(lanes) = warp_step.and_then(|it| texts.get(&(it, id))) else {
                    continue;
                };
                let varies = lanes
                    .values()
                    .any(|text| Some(text) != lanes.values().next());
                let shows_mask = lanes.len() < width(step) && op.result_ids().contains(&id);
                if varies || shows_mask {
                    let row = (0..width(step)).map(|lane| lanes.get(&lane).map_or("-", |it| it));
                    step.lanes
                        .insert(id.index(), self.grids.add_row(row.collect()));
                }
            }
        }
    }

    pub fn add_partners(&mut self, partner: impl Fn(u64) -> Option<u64>) {
        for step in &mut self.steps {
            step.partner = partner(step.time);
        }
    }

    /// The ops of the kept steps, and the calls that led to them.
    pub fn ops(&self) -> impl Iterator<Item = OpId> {
        let steps = self.steps.iter();
        steps.flat_map(|step| step.callers.iter().copied().chain([step.call.op]))
    }

    pub fn omissions(&self) -> Vec<String> {
        let gaps = self.gaps.iter().filter(|gap| !gap.is_empty());
        let gaps: Vec<_> = gaps
            .map(|gap| format!("{} to {}", gap.start, gap.end - 1))
            .collect();
        let mut omissions = Vec::new();
        if !gaps.is_empty() {
            omissions.push(format!("Steps {} are left out.", gaps.join(", ")));
        }
        if self.has_folded {
            omissions.push("An op on whole tensors is one step, without its body.".into());
        }
        omissions.extend(self.grids.omission());
        omissions
    }

    pub fn into_json(self, module: &Module) -> Json {
        let mut sites = Table::default();
        let mut site = |id: OpId| {
            let op = module.op(id);
            let function = clipped(function_name(op));
            sites.add(json!({ "line": op.position().line, "op": op.name(), "function": function }))
        };
        let mut threads = Table::default();
        let mut steps = Vec::new();
        for step in self.steps {
            let name = (!step.thread.is_main()).then(|| step.thread.to_string());
            let lane = step.thread.warp_and_lane().map(|(_, lane)| lane);
            let mut json = json!({
                "time": step.time,
                "site": site(step.call.op),
                "thread": threads.add(json!({ "name": name, "lane": lane })),
                "frame": step.frame,
                "callers": Vec::from_iter(step.callers.into_iter().map(&mut site)),
                "inherited": step.inherited,
                "operands": step.operands,
                "results": step.results,
                "defined": step.defined,
                "passed": step.passed,
                "notes": step.notes,
                "lanes": step.lanes,
                "partner": step.partner,
            });
            if let Json::Object(fields) = &mut json {
                let is_empty = |it: &Json| it.is_null() || *it == json!([]) || *it == json!({});
                fields.retain(|key, field| {
                    !is_empty(field) || key == "inherited" && !field.is_null()
                });
            }
            steps.push(json);
        }
        let (names, values) = self.values.into_json();
        json!({
            "steps": steps,
            "sites": Json::from(sites),
            "threads": Json::from(threads),
            "names": names,
            "values": values,
            "rows": self.grids.into_rows(),
        })
    }
}

/// What a step did besides defining values. It printed `output`.
fn notes_of(event: &Event, machine: &mut Machine<'_>, output: &[u8]) -> Vec<String> {
    let accesses = event.accesses.iter().take(KEPT_PARTS);
    let mut notes: Vec<_> = accesses.map(|it| access_text(it, machine)).collect();
    for (verb, used) in [("reads", &event.read), ("writes", &event.written)] {
        if !used.is_empty() {
            notes.push(format!("{verb} {}", registers(used, machine)));
        }
    }
    let op = machine.program().module().op(event.op);
    let counts = [
        op.operands().len(),
        op.results().len(),
        event.accesses.len(),
    ];
    let left_out: usize = counts.iter().map(|it| it.saturating_sub(KEPT_PARTS)).sum();
    if left_out > 0 {
        notes.push(format!(
            "{left_out} more operands, results or accesses are left out"
        ));
    }
    if !output.is_empty() {
        notes.push(format!(
            "prints {:?}",
            clipped(&String::from_utf8_lossy(output))
        ));
    }
    notes
}
