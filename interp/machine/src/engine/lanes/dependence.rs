//! Whether the iterations of a loop are independent: no byte that one stores is accessed by
//! another, while the loops around it stand still. The test errs toward dependent.
//!
//! Let every access move by `stride` bytes in each of `count` iterations. If there is a modulus of
//! at least `count * stride`, under which all that one iteration accesses falls in one window of
//! `stride` bytes, then each iteration has a window of its own. For a tile of a matrix, the modulus
//! is the length of a row.

use num_integer::gcd;

use super::nest::{Counters, LoopId, Piece, Term, Terms, Touch, TouchKind};

/// An access in one iteration of the loop.
struct Reach {
    touch: Touch,
    /// Its address moves by this much in each iteration.
    stride: i64,
    /// What the loops around this one add to its address.
    outer: Terms,
    /// Its lowest address in the first iteration, but for the outer terms.
    first: i64,
    /// How many bytes it covers from there, along inner loops whose strides are less than this one.
    width: i64,
    /// It divides the strides of the other inner loops. It is 0 if there are none.
    modulus: i64,
}

impl Reach {
    /// `skipped` is how many iterations come before the first that `counter` counts.
    fn new(counters: &Counters, touch: Touch, counter: LoopId, stride: i64, skipped: u64) -> Self {
        let address = touch.place.address;
        let mut reach = Self {
            touch,
            stride,
            outer: Terms::new(),
            first: address
                .constant
                .saturating_sub(stride.saturating_mul(skipped as i64)),
            width: touch.place.size.into(),
            modulus: 0,
        };
        for term in counters.terms(address.terms) {
            let Term { factor, .. } = term;
            let extent = factor * (counters.count(term.counter) as i64 - 1);
            if term.counter < counter {
                reach.outer.push(term);
            } else if term.counter > counter && factor.abs() >= stride.abs() {
                reach.modulus = gcd(reach.modulus, factor);
            } else if term.counter > counter {
                reach.first = reach.first.saturating_add(extent.min(0));
                reach.width += extent.abs();
            }
        }
        reach
    }
}

/// For the pieces of one loop, in order.
pub fn is_independent(counters: &Counters, pieces: &[Piece]) -> bool {
    let count: u64 = pieces.iter().map(|piece| counters.count(piece.id)).sum();
    let mut reaches = Vec::new();
    for piece in pieces {
        for &touch in &piece.accesses {
            let stride = counters.factor(touch.place.address.terms, piece.id);
            reaches.push(Reach::new(counters, touch, piece.id, stride, piece.first));
        }
    }
    let bytes = |reach: &Reach| match reach.touch.kind {
        TouchKind::Gather => i64::MIN..i64::MAX,
        TouchKind::Load | TouchKind::Store => {
            counters.bytes_reached(reach.touch.place.address, reach.touch.place.size)
        }
    };
    reaches.sort_by_cached_key(|reach| (reach.touch.place.buffer, bytes(reach).start));

    // Accesses that never come near each other, in any iteration of any loop, are judged apart.
    let mut rest = &mut reaches[..];
    while let Some(first) = rest.first() {
        let buffer = first.touch.place.buffer;
        let mut end = bytes(first).end;
        let overlaps = |reach: &&Reach| {
            let overlaps = reach.touch.place.buffer == buffer && bytes(reach).start < end;
            if overlaps {
                end = end.max(bytes(reach).end);
            }
            overlaps
        };
        let len = rest.iter().take_while(overlaps).count();
        let (group, others) = rest.split_at_mut(len);
        let stores = group
            .iter()
            .any(|reach| reach.touch.kind == TouchKind::Store);
        if stores && !has_a_window_for_each_iteration(group, count) {
            return false;
        }
        rest = others;
    }
    true
}

fn has_a_window_for_each_iteration(group: &mut [Reach], count: u64) -> bool {
    group.sort_by_key(|reach| reach.first);
    let leader = &group[0];
    let window = leader.stride.abs();
    let mut window_start = leader.first;
    let mut modulus = 0;
    for reach in &*group {
        if reach.stride != leader.stride || reach.outer != leader.outer {
            return false;
        }
        if reach.first.saturating_sub(window_start) >= window {
            window_start = reach.first;
            modulus = gcd(modulus, window_start.saturating_sub(leader.first));
        }
        if reach.first - window_start + reach.width > window {
            return false;
        }
        modulus = gcd(modulus, reach.modulus);
    }
    modulus == 0 || modulus as u128 >= u128::from(count) * window as u128
}
