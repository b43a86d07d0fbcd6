//! One run of a pair, indexed so that the steps which are like one of the other run can be found.

use mliri_interp::Machine;
use mliri_ir::{Module, Op};

use super::lines::{Class, Classes};
use super::steps::{self, Step, digest};
use crate::excerpt_of_change::without_names;
use crate::spelling::text_of;

/// What two steps may have in common. A *place* is an unchanged line, or one change.
#[derive(Clone, Copy, Hash)]
pub(super) enum Likeness {
    /// The place, the op's name, the operands and the results.
    Everything,
    /// The place and the operands.
    Operands,
    /// The place and the op's name.
    Op,
    /// The line but for its names, since passes move and copy code.
    Text,
    /// The place and the outcome, where all changes count as one place.
    Outcome,
    OutcomeAnywhere,
    Place,
}

impl Likeness {
    const ALL: [Self; 7] = [
        Self::Everything,
        Self::Operands,
        Self::Op,
        Self::Text,
        Self::Outcome,
        Self::OutcomeAnywhere,
        Self::Place,
    ];
}

pub(super) struct Run<'p> {
    pub module: &'p Module,
    pub classes: Classes,
    pub steps: Vec<Step>,
    /// Whether the steps are all of the run.
    pub is_whole: bool,
    /// Whether only steps of one thread can be alike.
    is_by_thread: bool,
    /// By the index of an op, a digest of its first line without the names.
    texts: Vec<u64>,
    /// Each key of each step with the step's position, sorted.
    index: Vec<(u64, usize)>,
}

impl<'p> Run<'p> {
    /// `machine` has not run.
    pub fn new(machine: Machine<'p>, classes: Classes) -> Self {
        let module = machine.program().module();
        let (steps, is_whole) = steps::list(machine);
        let mut texts = vec![0; module.op_count()];
        for op in module.ops() {
            texts[op.id().index()] = digest(without_names(&text_of(op)));
        }
        Self {
            texts,
            module,
            classes,
            steps,
            is_whole,
            is_by_thread: false,
            index: Vec::new(),
        }
    }

    pub fn has_kernel(&self) -> bool {
        self.steps.iter().any(|step| step.thread.block.is_some())
    }

    pub fn build_index(&mut self, is_by_thread: bool) {
        self.is_by_thread = is_by_thread;
        let keys_of = |(position, step)| Likeness::ALL.map(|it| (self.key(it, step), position));
        let mut index: Vec<_> = self.steps.iter().enumerate().flat_map(keys_of).collect();
        index.sort_unstable();
        self.index = index;
    }

    pub fn op_of(&self, step: &Step) -> Op<'p> {
        self.module.op(step.op)
    }

    fn class_of(&self, step: &Step) -> Class {
        self.classes.of_line(self.op_of(step).position().line)
    }

    pub fn is_changed(&self, step: &Step) -> bool {
        matches!(self.class_of(step), Class::Changed(_))
    }

    /// Whether the program has the op of a step of `other` too, even if that never runs.
    pub fn has_op_of(&self, other: &Self, step: &Step) -> bool {
        self.texts.contains(&other.texts[step.op.index()])
    }

    /// Steps of either run have the same key if they have that likeness.
    pub fn key(&self, likeness: Likeness, step: &Step) -> u64 {
        let class = self.class_of(step);
        let name = self.op_of(step).name();
        let kept = matches!(class, Class::Kept(_)).then_some(class);
        let features = match likeness {
            Likeness::Everything => digest((class, name, step.operands, step.results)),
            // An unchanged line may hold several ops, and a change may replace one op by another.
            Likeness::Operands => digest((class, kept.and(Some(name)), step.operands)),
            Likeness::Op => digest((class, name)),
            Likeness::Text => self.texts[step.op.index()],
            Likeness::Outcome => digest((kept, step.outcome())),
            Likeness::Place => digest(class),
            // A constant has its value only by chance.
            Likeness::OutcomeAnywhere => digest((step.outcome(), step.makers.is_empty())),
        };
        let thread = (step.thread.block, step.thread.index);
        digest((likeness, features, self.is_by_thread.then_some(thread)))
    }

    /// The key again and the position of each step that has it, in order of time.
    pub fn steps_with(&self, key: u64) -> &[(u64, usize)] {
        let start = self.index.partition_point(|&(other, _)| other < key);
        let end = self.index.partition_point(|&(other, _)| other <= key);
        &self.index[start..end]
    }

    /// The position of the step that is taken at this time, or was taken last.
    pub fn position_at(&self, time: u64) -> Option<usize> {
        let later = self.steps.partition_point(|step| step.time <= time);
        later
            .checked_sub(1)
            .filter(|_| self.is_whole || later < self.steps.len())
    }
}
