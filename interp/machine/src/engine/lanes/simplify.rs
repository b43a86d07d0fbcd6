//! Removes the accesses that a nest can do without. Its bounds have been checked by then, and no
//! check watches its memory, so nothing can tell.

use std::collections::BTreeMap;

use super::nest::{
    BufferId, Carried, Loop, Nest, NodeId, Packing, Place, Statement, Touch, TouchKind, touches,
};

pub fn simplify(nest: &mut Nest) {
    let mut body = std::mem::take(&mut nest.body);
    let mut is_used = vec![false; nest.nodes.len()];
    for node in nest.outputs.iter().chain(&nest.required) {
        is_used[node.0 as usize] = true;
    }
    remove_unused(&mut body, &mut is_used);
    nest.body = promote_within(nest, body);
}

/// A tile of an uninitialised tensor is often loaded only to be overwritten, and that load would
/// decline. A computation stays, because it may be undefined.
fn remove_unused(body: &mut Vec<Statement>, is_used: &mut [bool]) {
    body.reverse();
    body.retain_mut(|statement| {
        match statement {
            Statement::Loop(inner) => {
                for carried in &inner.carried {
                    is_used[carried.initial.0 as usize] = true;
                    is_used[carried.next.0 as usize] = true;
                }
                remove_unused(&mut inner.body, is_used);
            }
            Statement::Compute { .. } => {}
            _ if statement.result().is_some_and(|to| !is_used[to.0 as usize]) => return false,
            _ => {}
        }
        for operand in statement.operands() {
            is_used[operand.0 as usize] = true;
        }
        true
    });
    body.reverse();
}

/// Lets each loop carry the numbers that it would load and store at one address over and over, as
/// it does the sums of a matrix product.
fn promote_within(nest: &mut Nest, body: Vec<Statement>) -> Vec<Statement> {
    let mut promoted = Vec::with_capacity(body.len());
    for statement in body {
        let Statement::Loop(mut inner) = statement else {
            promoted.push(statement);
            continue;
        };
        inner.body = promote_within(nest, inner.body);
        let mut stores = Vec::new();
        for buffer in promotable_buffers(nest, &inner) {
            promote(nest, &mut inner, buffer, &mut promoted, &mut stores);
        }
        promoted.push(Statement::Loop(inner));
        promoted.append(&mut stores);
    }
    promoted
}

/// The buffers that a loop stores to, and accesses only outside its inner loops, at addresses that
/// it does not move, and that are equal or apart.
fn promotable_buffers(nest: &Nest, the_loop: &Loop) -> Vec<BufferId> {
    let mut direct = Vec::new();
    let mut nested = Vec::new();
    for statement in &the_loop.body {
        let found = match statement {
            Statement::Loop(_) => &mut nested,
            _ => &mut direct,
        };
        touches(std::slice::from_ref(statement), found);
    }
    direct.sort_by_key(|touch| (touch.place.buffer, touch.place.address.constant));
    let is_promotable = |touches: &&[Touch]| {
        let Place {
            buffer,
            address,
            size,
        } = touches[0].place;
        let is_alike = |touch: &Touch| {
            touch.kind != TouchKind::Gather
                && touch.place.address.terms == address.terms
                && touch.place.size == size
                && (touch.place.address.constant - address.constant) % i64::from(size) == 0
        };
        nest.counters.factor(address.terms, the_loop.id) == 0
            && touches.iter().any(|touch| touch.kind == TouchKind::Store)
            && touches.iter().all(is_alike)
            && nested.iter().all(|touch| touch.place.buffer != buffer)
    };
    let by_buffer = direct.chunk_by(|one, other| one.place.buffer == other.place.buffer);
    let promotable = by_buffer.filter(is_promotable);
    promotable.map(|touches| touches[0].place.buffer).collect()
}

/// One address that a loop no longer accesses.
struct Cell {
    place: Place,
    /// What it holds when an iteration begins, if the iteration loads that.
    at_start: Option<NodeId>,
    latest: NodeId,
}

/// `before` and `after` get the loads and stores that take the place of the loop's.
fn promote(
    nest: &mut Nest,
    the_loop: &mut Loop,
    buffer: BufferId,
    before: &mut Vec<Statement>,
    after: &mut Vec<Statement>,
) {
    let mut cells = BTreeMap::new();
    let packing = |place: Place| Packing::of_width(8 * u32::from(place.size));
    the_loop.body.retain_mut(|statement| match *statement {
        Statement::Load { to, place } if place.buffer == buffer => {
            let cell = cells.entry(place.address.constant).or_insert_with(|| {
                let current = nest.add_node(packing(place));
                Cell {
                    place,
                    at_start: Some(current),
                    latest: current,
                }
            });
            *statement = Statement::Copy {
                to,
                from: cell.latest,
            };
            true
        }
        Statement::Store { from, place } if place.buffer == buffer => {
            let cell = cells.entry(place.address.constant).or_insert(Cell {
                place,
                at_start: None,
                latest: from,
            });
            cell.latest = from;
            false
        }
        _ => true,
    });
    for Cell {
        place,
        at_start,
        latest,
    } in cells.into_values()
    {
        if let Some(current) = at_start {
            let initial = nest.add_node(packing(place));
            before.push(Statement::Load { to: initial, place });
            the_loop.carried.push(Carried {
                current,
                initial,
                next: latest,
            });
        }
        if at_start != Some(latest) {
            after.push(Statement::Store {
                from: latest,
                place,
            });
        }
    }
}
