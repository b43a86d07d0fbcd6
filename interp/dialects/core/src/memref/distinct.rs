//! `memref.distinct_objects`: "If the memrefs do alias, the load/store behavior is undefined."

use std::ops::Range;

use mliri_ir::OpId;
use mliri_kit::memref::view::View;
use mliri_machine::memory::{Access, Action, Promise, Route};
use mliri_machine::plan::Operands;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::MemRef;
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::Poison;

use super::overlap::overlap;

pub(super) fn register(ops: &mut Ops) {
    ops.define(
        "memref.distinct_objects",
        |op| op.variadic("memrefs"),
        distinct_objects,
    );
}

/// Refuses each access through a result that shares an element with another.
#[derive(Clone)]
struct Aliased {
    /// The op that declared it distinct.
    promise: OpId,
}

impl Promise for Aliased {
    fn check(&mut self, access: &Access, _: Route) -> Result<Option<Poison>> {
        if access.action == Action::Free {
            return Ok(None);
        }
        let action = access.action.noun();
        let message = format!("a {action} through a memref that aliases another");
        let stop = Stop::ub(Ub::Noalias, message);
        Err(stop.with_note(self.promise, "the two are declared distinct here"))
    }
}

/// Gives the memrefs back. One that overlaps another gets a tag, through which nothing may be
/// accessed.
fn distinct_objects(memrefs: &Operands, cx: &mut OpContext<'_>) -> Step {
    let mut results = cx.read_each(*memrefs)?;
    let views = memrefs.iter().map(|memref| View::of_operand(cx, memref));
    let views = views.collect::<Result<Vec<_>>>()?;
    for (index, view) in views.iter().enumerate() {
        let mut is_aliased = false;
        for other in views[..index].iter().chain(&views[index + 1..]) {
            is_aliased |= share_bytes(cx, view, other)?;
        }
        let memref = view.memref();
        if is_aliased {
            cx.collect_tags(&results);
            let promise = cx.op().id();
            let base = cx.memory.restrict(memref.base, Aliased { promise })?;
            results[index] = MemRef {
                base,
                ..memref.clone()
            }
            .into();
        }
    }
    Flow::results(results)
}

fn share_bytes(cx: &OpContext<'_>, one: &View, other: &View) -> Result<bool> {
    let allocation = one.memref().base.allocation();
    if allocation.is_none() || allocation != other.memref().base.allocation() {
        return Ok(false);
    }
    Ok(overlap(
        address_ranges(cx, one)?,
        address_ranges(cx, other)?,
    ))
}

/// The addresses of the view's elements.
pub(crate) fn address_ranges(cx: &OpContext<'_>, view: &View) -> Result<Vec<Range<u64>>> {
    let extent = cx.memory.past_extent(view.memref().base);
    let allocation_size = extent.map_or(0, |extent| extent.size);
    let axis = view.first_contiguous_axis();
    let mut ranges = Vec::new();
    view.for_each_run(axis, |_, start| {
        if ranges.len() as u64 > allocation_size {
            return Err(Stop::unsupported(
                "a promise about a memref that has more elements than its allocation has bytes",
            ));
        }
        let start = start.address();
        ranges.push(start..start.saturating_add(view.run_size(axis)));
        Ok(())
    })?;
    Ok(ranges)
}
