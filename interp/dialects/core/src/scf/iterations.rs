//! The iterations of a parallel loop of any dialect: their order, and the check that they do not
//! conflict.

use std::sync::Arc;

use mliri_ir::{Attr, Block, Op, Region};
use mliri_kit::allocation_scope::AllocationScope;
use mliri_machine::OpContext;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Value, Values};
use mliri_semantics::Choice;

use super::loops::step_not_positive;
use super::races::{self, WatchedLoop};

/// The values of one induction variable.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Axis {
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
pub(super) struct Schedule {
    axes: Arc<[Axis]>,
    count: u64,
    first: u64,
    is_backward: bool,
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
    pub fn describe(&self, turn: u64) -> String {
        let indices: Vec<_> = self.point(turn).map(|index| index.to_string()).collect();
        format!("iteration ({})", indices.join(", "))
    }
}

/// A parallel loop that is under way.
#[derive(Clone)]
pub(crate) struct Iterations {
    pub(super) schedule: Schedule,
    /// How many iterations have begun.
    pub(super) begun: u64,
    /// The loop's place in the race detector. It is `None` where there are too few iterations to
    /// conflict.
    watched: Option<WatchedLoop>,
    scope: AllocationScope,
}

/// Where the order of the iterations can show, in a program that is free of races.
#[derive(Clone, Copy)]
pub(crate) enum Order {
    Irrelevant,
    /// The body prints, or has atomic accesses.
    ShowsInEffects,
    /// A reduction is not associative and commutative.
    ShowsInResults,
    /// The iterations are workgroups of IREE. Each has a stack of its own, although its
    /// `memref.alloca` stands before the loop, so what looks like a race is none.
    OfWorkgroups,
}

impl Order {
    /// For a loop whose reductions, if it has any, do not depend on the order.
    pub fn of_body(loop_op: Op<'_>) -> Self {
        let mapping = loop_op.attr("mapping").and_then(Attr::as_array);
        let mut mapping = mapping.into_iter().flatten().filter_map(Attr::as_dialect);
        if mapping.any(|item| &*item.name == "iree_codegen.workgroup_mapping") {
            return Self::OfWorkgroups;
        }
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
    pub fn start(cx: &mut OpContext<'_>, axes: Vec<Axis>, order: Order) -> Result<Self> {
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
        };
        let may_race = count > 1 && !matches!(order, Order::OfWorkgroups);
        let watched = may_race.then(|| WatchedLoop::open(cx, schedule.clone()));
        Ok(Self {
            schedule,
            begun: 0,
            watched,
            scope: AllocationScope::open(cx),
        })
    }

    pub fn count(&self) -> u64 {
        self.schedule.count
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
            return Ok(None);
        }
        let point = self.schedule.point(self.begun).map(Value::index).collect();
        self.begun += 1;
        Ok(Some(point))
    }
}
