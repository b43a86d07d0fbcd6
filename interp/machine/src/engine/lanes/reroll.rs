//! Turns the lanes of short vectors back into a loop.
//!
//! The tracer gives each lane of a vector a statement of its own. As columns, those take every
//! fourth or eighth number from memory. As the iterations of an inner loop they take adjacent ones,
//! which is several times faster.

use rustc_hash::{FxHashMap, FxHashSet};

use super::dependence::is_independent;
use super::nest::{Loop, Nest, NodeId, Piece, Place, Statement, touches};
use crate::stop::{Attempt, Declined, decline_unless};

/// The lengths of vectors that are tried, in order.
const LENGTHS: [usize; 4] = [16, 8, 4, 2];

/// Rerolls each innermost loop that can be.
pub fn reroll(nest: &mut Nest) {
    let mut body = std::mem::take(&mut nest.body);
    let mut uses = FxHashMap::default();
    for &node in &nest.outputs {
        *uses.entry(node).or_default() += 1;
    }
    count_uses(&body, &mut uses);
    reroll_within(nest, &mut body, &uses);
    nest.body = body;
}

type Uses = FxHashMap<NodeId, u32>;

fn count_uses(body: &[Statement], uses: &mut Uses) {
    for statement in body {
        let mut used = statement.operands().to_vec();
        if let Statement::Loop(inner) = statement {
            used.extend(inner.carried.iter().flat_map(|it| [it.initial, it.next]));
            count_uses(&inner.body, uses);
        }
        for node in used {
            *uses.entry(node).or_default() += 1;
        }
    }
}

fn reroll_within(nest: &mut Nest, body: &mut [Statement], uses: &Uses) {
    for statement in body {
        let Statement::Loop(inner) = statement else {
            continue;
        };
        if inner.body.iter().any(|it| matches!(it, Statement::Loop(_))) {
            reroll_within(nest, &mut inner.body, uses);
        } else if keeps_its_nodes(&inner.body, uses)
            && let Some(rolled) = LENGTHS
                .iter()
                .find_map(|&len| roll(nest, &inner.body, len).ok())
        {
            inner.body = vec![Statement::Loop(rolled)];
        }
    }
}

/// Whether only these statements use the nodes that they define.
fn keeps_its_nodes(body: &[Statement], uses: &Uses) -> bool {
    let mut own_uses = Uses::default();
    count_uses(body, &mut own_uses);
    let mut defined = body.iter().filter_map(Statement::result);
    defined.all(|node| uses.get(&node) == own_uses.get(&node))
}

/// One loop of `len` iterations, if the body is made of groups of `len` statements that differ only
/// in their lanes, and no lane depends on another.
fn roll(nest: &mut Nest, body: &[Statement], len: usize) -> Attempt<Loop> {
    decline_unless(!body.is_empty() && body.len().is_multiple_of(len))?;
    let defined: FxHashSet<_> = body.iter().filter_map(Statement::result).collect();
    // For each node of the body, the node of the first lane in its group, and its own lane.
    let mut lanes = FxHashMap::default();
    for group in body.chunks(len) {
        for (lane, statement) in group.iter().enumerate() {
            decline_unless(is_lane_of(statement, lane, &group[0]))?;
            for (operand, first) in statement.operands().iter().zip(group[0].operands()) {
                let is_shared = operand == first && !defined.contains(operand);
                decline_unless(is_shared || lanes.get(operand) == Some(&(*first, lane)))?;
            }
            if let Some((node, first)) = statement.result().zip(group[0].result()) {
                lanes.insert(node, (first, lane));
            }
        }
    }
    let id = nest.counters.add_loop(len as u64);
    let counter = nest.counters.counter(id);
    let mut rolled = Vec::from_iter(body.iter().step_by(len).cloned());
    for statement in &mut rolled {
        if let Statement::Load { place, .. } | Statement::Store { place, .. } = statement {
            let address = nest
                .counters
                .add_multiple(place.address, place.size.into(), counter);
            place.address = address.ok_or(Declined)?;
        }
    }
    let mut piece = Piece {
        id,
        first: 0,
        accesses: Vec::new(),
    };
    touches(&rolled, &mut piece.accesses);
    decline_unless(is_independent(&nest.counters, &[piece]))?;
    Ok(Loop {
        id,
        carried: Vec::new(),
        body: rolled,
    })
}

/// Whether the statement does for this lane what `first` does for the first, operands apart.
fn is_lane_of(statement: &Statement, lane: usize, first: &Statement) -> bool {
    let follows = |place: &Place, first: &Place| {
        let distance = place.address.constant - first.address.constant;
        (place.buffer, place.size, place.address.terms)
            == (first.buffer, first.size, first.address.terms)
            && distance == lane as i64 * i64::from(place.size)
    };
    match (statement, first) {
        (Statement::Load { place, .. }, Statement::Load { place: first, .. })
        | (Statement::Store { place, .. }, Statement::Store { place: first, .. }) => {
            follows(place, first)
        }
        (
            Statement::Compute {
                operation, role, ..
            },
            Statement::Compute {
                operation: first,
                role: first_role,
                ..
            },
        ) => {
            let primitive = operation.as_primitive();
            primitive.is_some() && primitive == first.as_primitive() && role == first_role
        }
        _ => false,
    }
}
