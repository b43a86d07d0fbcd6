//! The iterations of a parallel loop of any dialect: their order, and the check that they do not
//! conflict.

use std::sync::Arc;

use mliri_ir::{Block, Op, Region};
use mliri_kit::allocation_scope::AllocationScope;
use mliri_machine::OpContext;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Value, Values};
use mliri_semantics::Choice;

use super::loops::step_not_positive;
use super::races::{self, Level};

/// The values of one induction variable.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Axis {
    lower: i64,
    step: i64,
    count: u64,
}

impl Axis {
    pub fn new(lower: i64, upper: i64, step: i64) -> Result<Self> {
        if step <= 0 {
            return Err(step_not_positive(step));
        }
        Ok(Self {
            lower,
            step,
            count: if lower < upper {
                upper.abs_diff(lower).div_ceil(step as u64)
            } else {
                0
            },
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
        let mut inner = self.count;
        self.axes.iter().map(move |axis| {
            inner /= axis.count;
            axis.lower.wrapping_add(
                axis.step
                    .wrapping_mul((position / inner % axis.count) as i64),
            )
        })
    }

    pub fn describe(&self, turn: u64) -> String {
        let indices: Vec<_> = self.point(turn).map(|index| index.to_string()).collect();
        format!("iteration ({})", indices.join(", "))
    }
}

#[derive(Clone)]
pub(crate) struct Iterations {
    pub(super) schedule: Schedule,
    /// How many have begun.
    pub(super) begun: u64,
    /// `None` where there are too few iterations to conflict.
    level: Option<Level>,
    scope: AllocationScope,
}

/// Whether the loop's body has effects that are free of races and still show the order of the
/// iterations.
struct ShowsOrder(bool);

impl ShowsOrder {
    fn of(op: Op<'_>) -> Result<Self> {
        let mut unvisited = vec![op];
        while let Some(op) = unvisited.pop() {
            if op.name() == "vector.print" || races::is_atomic(op) {
                return Ok(Self(true));
            }
            unvisited.extend(op.regions().flat_map(Region::blocks).flat_map(Block::ops));
        }
        Ok(Self(false))
    }
}

impl Iterations {
    /// `reduction` is the choice to record if the order of the iterations can change the loop's
    /// results. Otherwise the order is a choice only if the body prints or has atomic accesses.
    pub fn start(
        cx: &mut OpContext<'_>,
        axes: Vec<Axis>,
        reduction: Option<Choice>,
    ) -> Result<Self> {
        let count = axes
            .iter()
            .fold(1, |count: u64, axis| count.saturating_mul(axis.count));
        if count > i64::MAX as u64 {
            return Err(Stop::limit("the loop has 2^63 iterations or more"));
        }
        let choice = reduction
            .or(cx.cached(ShowsOrder::of)?.0.then_some(Choice::Schedule))
            .filter(|_| count > 1);
        let order = choice.map_or(0, |choice| cx.env.chooser.choose(choice, 2 * count));
        let schedule = Schedule {
            axes: axes.into(),
            count,
            first: order / 2,
            is_backward: order % 2 == 1,
        };
        let level = (count > 1).then(|| Level::open(cx, schedule.clone()));
        Ok(Self {
            schedule,
            begun: 0,
            level,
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
        match self.level {
            Some(level) if is_over => level.close(cx)?,
            Some(level) => level.begin_iteration(cx, self.begun)?,
            None => {}
        }
        self.scope.end_iteration(cx);
        if is_over {
            return Ok(None);
        }
        self.begun += 1;
        Ok(Some(
            self.schedule
                .point(self.begun - 1)
                .map(Value::index)
                .collect(),
        ))
    }
}
