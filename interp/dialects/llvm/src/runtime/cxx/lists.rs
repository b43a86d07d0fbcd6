//! What `std::list` leaves to the library. A list is a ring of nodes, one of which is its head.

use mliri_machine::Machine;
use mliri_machine::registry::Library;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::Pointer;

use crate::runtime::native::Define;

/// The offsets of a node's links.
const NEXT: i64 = 0;
const PREVIOUS: i64 = 8;

fn link(m: &mut Machine<'_>, node: Pointer, offset: i64) -> Result<Pointer> {
    m.memory
        .load_pointer(node.offset(offset), 8)?
        .defined("a link of the list")
}

fn join(m: &mut Machine<'_>, first: Pointer, second: Pointer) -> Result<()> {
    m.memory.store_pointer(first.offset(NEXT), 8, second)?;
    m.memory.store_pointer(second.offset(PREVIOUS), 8, first)
}

/// The first and the last element, unless the list is empty.
fn ends(m: &mut Machine<'_>, head: Pointer) -> Result<Option<[Pointer; 2]>> {
    let ends = [link(m, head, NEXT)?, link(m, head, PREVIOUS)?];
    Ok((ends[0].address() != head.address()).then_some(ends))
}

pub(super) fn register(library: &mut Library) {
    let method = |name| format!("_ZNSt8__detail15_List_node_base{name}");
    library.define(
        &method("7_M_hookEPS0_"),
        |m, (node, position): (Pointer, Pointer)| {
            let before = link(m, position, PREVIOUS)?;
            join(m, before, node).and_then(|()| join(m, node, position))
        },
    );
    library.define(&method("9_M_unhookEv"), |m, node| {
        let before = link(m, node, PREVIOUS)?;
        let after = link(m, node, NEXT)?;
        join(m, before, after)
    });
    library.define(
        &method("11_M_transferEPS0_S1_"),
        |m, (position, first, end): (Pointer, Pointer, Pointer)| {
            if position.address() == end.address() {
                return Ok(());
            }
            let before = link(m, position, PREVIOUS)?;
            let source = link(m, first, PREVIOUS)?;
            let last = link(m, end, PREVIOUS)?;
            [(source, end), (before, first), (last, position)]
                .into_iter()
                .try_for_each(|(a, b)| join(m, a, b))
        },
    );
    library.define(&method("4swapERS0_S1_"), |m, (a, b): (Pointer, Pointer)| {
        [(a, ends(m, b)?), (b, ends(m, a)?)]
            .into_iter()
            .try_for_each(|(head, ends)| {
                let [first, last] = ends.unwrap_or([head; 2]);
                join(m, head, first).and_then(|()| join(m, last, head))
            })
    });
    library.define(&method("10_M_reverseEv"), |m, head: Pointer| {
        let mut node = head;
        let mut next = link(m, head, NEXT)?;
        loop {
            // Checking each link back also ensures that the walk returns to the head.
            if link(m, next, PREVIOUS)?.address() != node.address() {
                return Err(Stop::ub(Ub::Precondition, "the links of the list disagree"));
            }
            let after = link(m, next, NEXT)?;
            m.memory.store_pointer(next.offset(NEXT), 8, node)?;
            m.memory.store_pointer(next.offset(PREVIOUS), 8, after)?;
            if next.address() == head.address() {
                return Ok(());
            }
            node = next;
            next = after;
        }
    });
}
