//! A run as a list of steps, each with digests of its values and the steps that made its operands.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use mliri_interp::{Action, Activation, AllocationId, Event, Machine, ThreadPlace, Value};
use mliri_ir::{Module, OpId, ValueId};

use crate::bodies::Bodies;
use crate::spelling::is_inline_constant;

/// A run is listed until it reaches one of these limits.
const MAX_STEPS: usize = 1 << 19;
const MAX_OPS: u64 = 1 << 25;
const MAX_LANES: usize = 1 << 26;

/// One op that ran, with its body if it has one.
#[derive(Clone)]
pub(crate) struct Step {
    pub time: u64,
    /// The time at which it has its results. A call or a loop gets them long after it began.
    pub end: u64,
    pub op: OpId,
    pub thread: ThreadPlace,
    /// Digests of its numbers and tensors. Addresses differ from program to program.
    pub(super) operands: u64,
    pub(super) results: Option<u64>,
    /// For each operand, the position of the step that made it.
    pub(super) makers: Vec<Option<usize>>,
    /// The positions of the steps that wrote what it read, or made the results that were passed to
    /// it.
    suppliers: Vec<usize>,
}

impl Step {
    /// The positions of the steps that it has data from.
    pub(super) fn sources(&self) -> impl DoubleEndedIterator<Item = usize> {
        self.suppliers
            .iter()
            .chain(self.makers.iter().flatten())
            .copied()
    }

    /// A store, a branch or a print has only its operands to show.
    pub(super) fn outcome(&self) -> u64 {
        self.results.unwrap_or(self.operands)
    }
}

pub(super) fn digest(key: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    key.hash(&mut hasher);
    hasher.finish()
}

/// What is known of a value of the run.
#[derive(Clone, Copy)]
struct Known {
    digest: Option<u64>,
    maker: Option<usize>,
}

struct Lister<'p> {
    module: &'p Module,
    steps: Vec<Step>,
    values: HashMap<(Activation, ValueId), Known>,
    /// The step that wrote last at each offset of an allocation.
    writers: HashMap<(AllocationId, u64), usize>,
    /// The latest step of each op in each call.
    latest: HashMap<(Activation, OpId), usize>,
    /// How many lanes have been digested.
    lanes: usize,
}

/// In order of time, and whether they are all of the run. `machine` has not run.
pub(super) fn list(mut machine: Machine<'_>) -> (Vec<Step>, bool) {
    let module = machine.program().module();
    let mut bodies = Bodies::new(module);
    let mut lister = Lister {
        module,
        steps: Vec::new(),
        values: HashMap::new(),
        writers: HashMap::new(),
        latest: HashMap::new(),
        lanes: 0,
    };
    machine.settle();
    let mut ops = 0..MAX_OPS;
    while !machine.is_over()
        && lister.steps.len() < MAX_STEPS
        && lister.lanes < MAX_LANES
        && ops.next().is_some()
    {
        if let Some(event) = bodies.step(&mut machine) {
            lister.add(&event, machine.steps());
        }
        if machine.has_output() {
            machine.take_output();
        }
    }
    (lister.steps, machine.is_over())
}

impl Lister<'_> {
    fn add(&mut self, event: &Event, now: u64) {
        let op = self.module.op(event.op);
        if is_inline_constant(op) {
            return;
        }
        let index = self.steps.len();
        let operands = op.operand_ids().iter().zip(&event.operands);
        let operands: Vec<_> = operands
            .map(|(&id, content)| self.known(event.activation, id, content))
            .collect();
        let mut suppliers = Vec::new();
        for access in &event.accesses {
            let place = (access.allocation, access.offset);
            match access.action {
                Action::Read => suppliers.extend(self.writers.get(&place)),
                _ => _ = self.writers.insert(place, index),
            }
        }
        self.latest.insert((event.activation, event.op), index);
        self.steps.push(Step {
            time: event.time,
            end: now,
            op: event.op,
            thread: event.thread,
            operands: digest(Vec::from_iter(operands.iter().filter_map(|it| it.digest))),
            results: None,
            makers: operands.iter().map(|known| known.maker).collect(),
            suppliers,
        });

        for assignment in &event.defined {
            let owner = self.module.value(assignment.value).defining_op();
            let owner = owner.and_then(|op| self.latest.get(&(assignment.activation, op.id())));
            let owner = owner.copied();
            // A branch, a call, a return or a yield hands on an operand.
            let passed = event
                .operands
                .iter()
                .position(|it| *it == assignment.content);
            let passed = passed
                .filter(|_| owner != Some(index))
                .map(|it| operands[it]);
            let known = passed.unwrap_or_else(|| Known {
                digest: self.digest_of(&assignment.content),
                maker: owner,
            });
            self.values
                .insert((assignment.activation, assignment.value), known);
            if let Some((owner, result)) = owner.zip(known.digest) {
                let step = &mut self.steps[owner];
                step.results = Some(step.results.map_or(result, |it| digest((it, result))));
                step.end = now;
                step.suppliers
                    .extend(known.maker.filter(|&maker| maker != owner));
            }
        }
    }

    fn known(&mut self, activation: Activation, value: ValueId, content: &Value) -> Known {
        let listed = self.values.get(&(activation, value)).copied();
        listed.unwrap_or_else(|| Known {
            digest: self.digest_of(content),
            maker: None,
        })
    }

    /// `None` for a value that has no numbers.
    fn digest_of(&mut self, value: &Value) -> Option<u64> {
        self.lanes += 1;
        let mut hasher = DefaultHasher::new();
        match value {
            Value::Number(number) if number.as_poison().is_some() => "poison".hash(&mut hasher),
            Value::Number(number) => number.to_le_bytes().hash(&mut hasher),
            Value::Fields(fields) => {
                let digests = fields.iter().filter_map(|field| self.digest_of(field));
                return digests.reduce(|all, next| digest((all, next)));
            }
            Value::Tensor(tensor) if tensor.len() <= MAX_LANES => {
                for lane in tensor.iter() {
                    self.digest_of(&lane)?.hash(&mut hasher);
                }
            }
            _ => return None,
        }
        Some(hasher.finish())
    }
}
