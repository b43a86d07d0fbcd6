//! The iterations of a parallel loop of any dialect: their order, and the check that they do not
//! conflict.

mod private_stack;
mod races;

use std::sync::Arc;

use mliri_ir::{Block, Op, Region};

use mliri_machine::OpContext;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Value, Values};
use mliri_semantics::Choice;

use self::private_stack::PrivateStack;
use self::races::WatchedLoop;
use crate::allocation_scope::AllocationScope;
use crate::control::step_not_positive;

/// Who runs the iterations of a parallel loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Workers {
    /// They share all memory that is older than the loop.
    Threads,
    /// Each has a stack of its own, even where its allocations stand before the loop.
    Workgroups,
}

/// The values of one induction variable.
#[derive(Clone, Copy, Debug)]
pub struct Axis {
    lower: i64,
    step: i64,
    count: u64,
}

impl Axis {
    /// Undefined behaviour unless the step is positive.
    pub fn new(lower: i64, upper: i64, step: i64) -> Result<Self> {
        if step <= 0 {
            return Err(step_not_positive(step));
        }
        let distance = if lower < upper {
            upper.abs_diff(lower)
        } else {
            0
        };
        Ok(Self {
            lower,
            step,
            count: distance.div_ceil(step as u64),
        })
    }
}

/// The points of a loop nest, and the order in which they run: row-major from `first`, forward or
/// backward, and around the end.
#[derive(Clone, Debug)]
struct Schedule {
    axes: Arc<[Axis]>,
    count: u64,
    first: u64,
    is_backward: bool,
    workers: Workers,
}

impl Schedule {
    /// The induction variables of the iteration that runs after `turn` others.
    fn point(&self, turn: u64) -> impl Iterator<Item = i64> {
        let moved = if self.is_backward {
            self.count - turn
        } else {
            turn
        };
        let position = (self.first + moved) % self.count;
        let mut inner_count = self.count;
        self.axes.iter().map(move |axis| {
            inner_count /= axis.count;
            let steps = (position / inner_count % axis.count) as i64;
            axis.lower.wrapping_add(axis.step.wrapping_mul(steps))
        })
    }

    /// How a report names the iteration that runs after `turn` others.
    fn describe(&self, turn: u64) -> String {
        let indices: Vec<_> = self.point(turn).map(|index| index.to_string()).collect();
        let noun = match self.workers {
            Workers::Threads => "iteration",
            Workers::Workgroups => "workgroup",
        };
        format!("{noun} ({})", indices.join(", "))
    }
}

/// A parallel loop that is under way.
#[derive(Clone)]
pub struct Iterations {
    schedule: Schedule,
    /// How many iterations have begun.
    begun: u64,
    /// The loop's place in the race detector. It is `None` where there are too few iterations to
    /// conflict.
    watched: Option<WatchedLoop>,
    scope: AllocationScope,
    /// It is empty unless the workers have stacks of their own.
    private_stack: PrivateStack,
}

/// Where the order of the iterations can show, in a program that is free of races.
#[derive(Clone, Copy)]
pub enum Order {
    Irrelevant,
    /// The body prints, or has atomic accesses.
    ShowsInEffects,
    /// A reduction is not associative and commutative.
    ShowsInResults,
}

impl Order {
    /// For a loop whose reductions, if it has any, do not depend on the order.
    pub fn of_body(loop_op: Op<'_>) -> Self {
        let mut unvisited = vec![loop_op];
        while let Some(op) = unvisited.pop() {
            if op.name() == "vector.print" || races::is_atomic(op) {
                return Self::ShowsInEffects;
            }
            unvisited.extend(op.regions().flat_map(Region::blocks).flat_map(Block::ops));
        }
        Self::Irrelevant
    }
}

impl Iterations {
    /// The chooser picks the order, if that can change anything.
    pub fn start(
        cx: &mut OpContext<'_>,
        axes: Vec<Axis>,
        order: Order,
        workers: Workers,
    ) -> Result<Self> {
        let count = axes
            .iter()
            .map(|axis| axis.count)
            .fold(1, u64::saturating_mul);
        if count > i64::MAX as u64 {
            return Err(Stop::limit("the loop has 2^63 iterations or more"));
        }
        // Any iteration may be the first, and there are two directions from it.
        let chosen = match order {
            Order::ShowsInEffects if count > 1 => {
                cx.env.chooser.choose(Choice::Schedule, 2 * count)
            }
            Order::ShowsInResults if count > 1 => {
                cx.env.chooser.choose(Choice::Reassociation, 2 * count)
            }
            _ => 0,
        };
        let schedule = Schedule {
            axes: axes.into(),
            count,
            first: chosen / 2,
            is_backward: chosen % 2 == 1,
            workers,
        };
        let private_stack = match workers {
            Workers::Workgroups if count > 1 => PrivateStack::save(cx)?,
            _ => PrivateStack::default(),
        };
        let watched = (count > 1).then(|| WatchedLoop::open(cx, schedule.clone()));
        Ok(Self {
            schedule,
            begun: 0,
            watched,
            scope: AllocationScope::open(cx),
            private_stack,
        })
    }

    pub fn count(&self) -> u64 {
        self.schedule.count
    }

    /// How many iterations ran before the one that is running.
    pub fn turn(&self) -> u64 {
        self.begun - 1
    }

    /// How a report names the iteration that runs after `turn` others.
    pub fn describe(&self, turn: u64) -> String {
        self.schedule.describe(turn)
    }

    /// Ends the iteration that ran last, and gives the induction variables of the next, if there is
    /// one.
    pub fn next(&mut self, cx: &mut OpContext<'_>) -> Result<Option<Values>> {
        let is_over = self.begun == self.count();
        match self.watched {
            Some(watched) if is_over => watched.close(cx)?,
            Some(watched) => watched.begin_iteration(cx, self.begun)?,
            None => {}
        }
        self.scope.end_iteration(cx);
        if is_over {
            self.private_stack.release(cx);
            return Ok(None);
        }
        if self.begun > 0 {
            self.private_stack.restore(cx)?;
        }
        let point = self.schedule.point(self.begun).map(Value::index).collect();
        self.begun += 1;
        Ok(Some(point))
    }
}
