//! `memref.distinct_objects`: "If the memrefs do alias, the load/store behavior is undefined."

use std::ops::Range;

use mliri_ir::OpId;
use mliri_kit::memref::view::View;
use mliri_machine::memory::{Access, Action, Watcher};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::MemRef;
use mliri_machine::{Flow, OpContext, Step};

use super::copy::overlap;

pub(super) fn register(ops: &mut Ops) {
    ops.add("memref.distinct_objects", distinct_objects);
}

/// Refuses each access through a result that shares an element with another.
#[derive(Clone)]
struct Aliased {
    tag: u16,
    promise: OpId,
}

impl Watcher for Aliased {
    fn check(&mut self, access: &Access) -> Result<()> {
        if access.pointer.tag() != self.tag || access.action == Action::Free {
            return Ok(());
        }
        let stop = Stop::ub(
            Ub::Noalias,
            format!(
                "a {} through a memref that aliases another",
                access.action.noun()
            ),
        );
        Err(stop.with_note(self.promise, "the two are declared distinct here"))
    }
}

fn distinct_objects(cx: &mut OpContext<'_>) -> Step {
    let mut results = cx.operands(0..cx.op().operand_ids().len())?;
    let views = (0..results.len())
        .map(|index| View::of_operand(cx, index))
        .collect::<Result<Vec<_>>>()?;
    for (index, view) in views.iter().enumerate() {
        let base = view.memref().base;
        let mut is_aliased = false;
        for (_, other) in views
            .iter()
            .enumerate()
            .filter(|&(other, _)| other != index)
        {
            let may_alias = base.allocation().is_some()
                && base.allocation() == other.memref().base.allocation();
            is_aliased |= may_alias && overlap(bytes(cx, view)?, bytes(cx, other)?);
        }
        if is_aliased && let Some(base) = cx.memory.retag(base) {
            cx.memory.watch(
                base.allocation(),
                Aliased {
                    tag: base.tag(),
                    promise: cx.op().id(),
                },
            );
            results[index] = MemRef {
                base,
                ..view.memref().clone()
            }
            .into();
        }
    }
    Flow::results(results)
}

fn bytes(cx: &OpContext<'_>, view: &View) -> Result<Vec<Range<u64>>> {
    let axis = view.first_contiguous_axis();
    let mut ranges = Vec::new();
    let most = cx
        .memory
        .past_extent(view.memref().base)
        .map_or(0, |extent| extent.size);
    view.for_each_run(axis, |_, start| {
        if ranges.len() as u64 > most {
            return Err(Stop::unsupported(
                "a distinct memref that has more elements than its allocation has bytes",
            ));
        }
        ranges.push(start.address()..start.address().saturating_add(view.run_size(axis)));
        Ok(())
    })?;
    Ok(ranges)
}
