//! Which ops the inputs reach.
//!
//! This is found by running inputs again, an op at a time. The search does so with a few inputs, to
//! keep those that reach new code. An input that cannot be judged leaves the verdict open if it
//! reaches code that no judged input reaches. When the steps for judged inputs run out, the code
//! counts as not reached.

use mliri_interp::{Machine, Program};
use mliri_ir::{Op, OpId};
use rustc_hash::FxHashSet;

use super::execution::Subject;
use super::symbols::descendants;
use super::{Input, Inputs, Reach, Side};

/// The most steps for which one run is followed.
const STEPS_OF_A_RUN: u64 = 1 << 22;
/// The most steps for all the judged inputs, and again for all the others.
const STEPS_IN_ALL: u64 = 1 << 24;
/// What it costs to set up a run, in steps.
const SETUP_STEPS: u64 = 1 << 10;
/// The most steps with which a search follows its inputs.
const SURVEY_STEPS: u64 = 1 << 17;

/// An op of either program.
pub(crate) type Code = (Side, OpId);

/// A program on the stepping tier, where each op is a step.
struct Stepper<'p> {
    side: Side,
    subject: &'p Subject<'p>,
    program: &'p Program,
}

impl Stepper<'_> {
    /// Adds the ops of the run to `reached`, and gives the steps that this took.
    fn follow(&self, input: &Input, limit: u64, reached: &mut FxHashSet<Code>) -> u64 {
        let mut machine = Machine::new(self.program, self.subject.options);
        if self.subject.start(&mut machine, input).is_err() {
            return SETUP_STEPS;
        }
        machine.settle();
        while !machine.is_over() && machine.steps() < limit.min(STEPS_OF_A_RUN) {
            reached.extend(machine.current_call().map(|call| (self.side, call.op)));
            machine.step();
            machine.take_output();
        }
        SETUP_STEPS + machine.steps()
    }
}

fn steppers<'p>(subjects: &[&'p Subject<'p>]) -> Vec<Stepper<'p>> {
    let sides = [Side::Before, Side::After].into_iter().zip(subjects);
    let steppers = sides.filter_map(|(side, &subject)| {
        let program = subject.stepping()?;
        Some(Stepper {
            side,
            subject,
            program,
        })
    });
    steppers.collect()
}

/// The ops that the program before runs on an input.
pub(super) fn ops_run_by<'p>(before: &'p Subject<'p>, input: &Input) -> Vec<Op<'p>> {
    let mut reached = FxHashSet::default();
    for stepper in steppers(&[before]) {
        stepper.follow(input, STEPS_OF_A_RUN, &mut reached);
    }
    let mut ops: Vec<_> = reached.into_iter().map(|(_, op)| op).collect();
    ops.sort_unstable();
    let module = before.program.module();
    ops.into_iter().map(|op| module.op(op)).collect()
}

/// Whether the op is a step of its own whenever it runs. A `linalg` body mostly is not.
fn is_step(op: Op<'_>) -> bool {
    let mut outer = std::iter::successors(op.parent(), |op| op.parent());
    let has_own_flow = |op: Op<'_>| {
        let dialects = [
            "scf.",
            "affine.",
            "gpu.",
            "async.",
            "builtin.",
            "memref.alloca_scope",
        ];
        op.has_attr("function_type") || dialects.iter().any(|it| op.name().starts_with(it))
    };
    !op.has_attr("function_type") && outer.all(has_own_flow)
}

/// The code that a search has yet to reach.
pub(crate) struct Survey<'p> {
    steppers: Vec<Stepper<'p>>,
    unreached: FxHashSet<Code>,
    op_count: usize,
    steps: u64,
}

impl<'p> Survey<'p> {
    pub fn new(subjects: [&'p Subject<'p>; 2]) -> Self {
        let steppers = steppers(&subjects);
        let code = steppers.iter().flat_map(|stepper| {
            let ops = stepper.subject.program.functions().flat_map(descendants);
            ops.filter(|&op| is_step(op))
                .map(|op| (stepper.side, op.id()))
        });
        let unreached: FxHashSet<_> = code.collect();
        Self {
            op_count: unreached.len(),
            steppers,
            unreached,
            steps: 0,
        }
    }

    /// Whether following runs of these lengths is affordable, and could show anything.
    pub fn wants(&self, steps: [u64; 2]) -> bool {
        let cost = steps[0].saturating_add(steps[1]);
        !self.unreached.is_empty() && cost < SURVEY_STEPS.saturating_sub(self.steps)
    }

    /// Gives whether the input reaches new code.
    pub fn follow(&mut self, input: &Input) -> bool {
        let mut reached = FxHashSet::default();
        for stepper in &self.steppers {
            self.steps += stepper.follow(input, SURVEY_STEPS, &mut reached);
        }
        let earlier = self.unreached.len();
        self.unreached.retain(|code| !reached.contains(code));
        self.unreached.len() < earlier
    }

    pub fn reach(&self) -> Option<Reach> {
        (self.steps > 0).then_some(Reach {
            reached: self.op_count - self.unreached.len(),
            ops: self.op_count,
        })
    }
}

pub(crate) struct Coverage<'p> {
    steppers: Vec<Stepper<'p>>,
    inputs: &'p Inputs<'p>,
    /// The judged inputs that have not been followed yet.
    judged: std::vec::IntoIter<u64>,
    covered: FxHashSet<Code>,
    judged_steps: u64,
    unjudged_steps: u64,
}

impl<'p> Coverage<'p> {
    /// `subjects` are the program before and, unless it is native code, the program after. `judged`
    /// are positions in `inputs`, the most varied first.
    pub fn new(subjects: &[&'p Subject<'p>], inputs: &'p Inputs<'p>, judged: Vec<u64>) -> Self {
        Self {
            steppers: steppers(subjects),
            inputs,
            judged: judged.into_iter(),
            covered: FxHashSet::default(),
            judged_steps: 0,
            unjudged_steps: 0,
        }
    }

    fn follow(&self, position: u64, limit: u64) -> (FxHashSet<Code>, u64) {
        let mut reached = FxHashSet::default();
        let mut steps = 0;
        if let Ok(input) = self.inputs.get(position) {
            for stepper in &self.steppers {
                steps += stepper.follow(&input, limit, &mut reached);
            }
        }
        (reached, steps)
    }

    /// The code that an unjudged input reaches within `limit` steps, and no judged input does.
    /// `last` is where its run stopped, which counts even when no steps are left to follow it.
    pub fn reached_only_by(&mut self, position: u64, limit: u64, last: Option<Code>) -> Vec<Code> {
        let mut code = Vec::from_iter(last);
        if self.unjudged_steps < STEPS_IN_ALL {
            let (reached, steps) = self.follow(position, limit);
            self.unjudged_steps += steps;
            code.extend(reached);
        }
        self.drop_covered(&mut code);
        while !code.is_empty()
            && self.judged_steps < STEPS_IN_ALL
            && let Some(judged) = self.judged.next()
        {
            let (reached, steps) = self.follow(judged, u64::MAX);
            self.judged_steps += steps;
            self.covered.extend(reached);
            self.drop_covered(&mut code);
        }
        code.sort_unstable();
        code
    }

    /// Takes note that an input which reaches this code has been judged after all.
    pub fn cover(&mut self, code: Vec<Code>) {
        self.covered.extend(code);
    }

    pub fn drop_covered(&self, code: &mut Vec<Code>) {
        code.retain(|op| !self.covered.contains(op));
    }
}
