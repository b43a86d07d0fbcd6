//! What `std::list` leaves to the library. A list is a ring of nodes, one of which is its head.

use mliri_machine::OpContext;
use mliri_machine::registry::Library;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::Pointer;

use crate::runtime::native::Define;

/// The offsets of a node's links.
const NEXT: i64 = 0;
const PREVIOUS: i64 = 8;

fn link(cx: &mut OpContext<'_>, node: Pointer, offset: i64) -> Result<Pointer> {
    cx.memory
        .load_pointer(node.offset(offset), 8)?
        .defined("a link of the list")
}

fn join(cx: &mut OpContext<'_>, first: Pointer, second: Pointer) -> Result<()> {
    cx.memory.store_pointer(first.offset(NEXT), 8, second)?;
    cx.memory.store_pointer(second.offset(PREVIOUS), 8, first)
}

/// The first and the last element, unless the list is empty.
fn ends(cx: &mut OpContext<'_>, head: Pointer) -> Result<Option<[Pointer; 2]>> {
    let ends = [link(cx, head, NEXT)?, link(cx, head, PREVIOUS)?];
    Ok((ends[0].address() != head.address()).then_some(ends))
}

pub(super) fn register(library: &mut Library) {
    let method = |name| format!("_ZNSt8__detail15_List_node_base{name}");
    library.define(
        &method("7_M_hookEPS0_"),
        |cx, (node, position): (Pointer, Pointer)| {
            let before = link(cx, position, PREVIOUS)?;
            join(cx, before, node).and_then(|()| join(cx, node, position))
        },
    );
    library.define(&method("9_M_unhookEv"), |cx, node| {
        let before = link(cx, node, PREVIOUS)?;
        let after = link(cx, node, NEXT)?;
        join(cx, before, after)
    });
    library.define(
        &method("11_M_transferEPS0_S1_"),
        |cx, (position, first, end): (Pointer, Pointer, Pointer)| {
            if position.address() == end.address() {
                return Ok(());
            }
            let before = link(cx, position, PREVIOUS)?;
            let source = link(cx, first, PREVIOUS)?;
            let last = link(cx, end, PREVIOUS)?;
            [(source, end), (before, first), (last, position)]
                .into_iter()
                .try_for_each(|(a, b)| join(cx, a, b))
        },
    );
    library.define(
        &method("4swapERS0_S1_"),
        |cx, (a, b): (Pointer, Pointer)| {
            [(a, ends(cx, b)?), (b, ends(cx, a)?)]
                .into_iter()
                .try_for_each(|(head, ends)| {
                    let [first, last] = ends.unwrap_or([head; 2]);
                    join(cx, head, first).and_then(|()| join(cx, last, head))
                })
        },
    );
    library.define(&method("10_M_reverseEv"), |cx, head: Pointer| {
        let mut node = head;
        let mut next = link(cx, head, NEXT)?;
        loop {
            // Checking each link back also ensures that the walk returns to the head.
            if link(cx, next, PREVIOUS)?.address() != node.address() {
                return Err(Stop::ub(Ub::Precondition, "the links of the list disagree"));
            }
            let after = link(cx, next, NEXT)?;
            cx.memory.store_pointer(next.offset(NEXT), 8, node)?;
            cx.memory.store_pointer(next.offset(PREVIOUS), 8, after)?;
            if next.address() == head.address() {
                return Ok(());
            }
            node = next;
            next = after;
        }
    });
}
