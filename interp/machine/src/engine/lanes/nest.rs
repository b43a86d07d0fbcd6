//! A loop nest as the tracer records it: counted loops around statements on single numbers.
//!
//! Whatever depends on the counters alone has been worked out by then. So a nest has no branches,
//! and each address is an [`Affine`] function of the counters, which is known to be in bounds.

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::instruction::{Operation, Role};
use crate::stop::{Attempt, Declined, decline_unless};
use crate::value::Tensor;

/// No constant, and no sum of terms, reaches this magnitude. So adding a few cannot overflow.
pub const MAX_MAGNITUDE: i64 = 1 << 60;

/// Names a loop and its counter, which runs from 0 in steps of 1. An outer loop has the lesser id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LoopId(pub usize);

/// A number that depends on what the nest loads, so that each lane needs its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BufferId(pub usize);

/// A multiple of a loop's counter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Term {
    pub counter: LoopId,
    pub factor: i64,
}

/// A sum of terms, in the order of their loops. No factor is zero.
pub type Terms = SmallVec<[Term; 4]>;

/// Names a sum of terms. Equal sums have equal ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TermsId(u32);

impl TermsId {
    pub const EMPTY: Self = Self(0);
}

/// A constant plus multiples of counters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Affine {
    pub terms: TermsId,
    pub constant: i64,
}

impl Affine {
    pub const fn constant(constant: i64) -> Self {
        Self {
            terms: TermsId::EMPTY,
            constant,
        }
    }

    pub fn as_constant(self) -> Option<i64> {
        (self.terms == TermsId::EMPTY).then_some(self.constant)
    }
}

/// The counters of a nest, and the sums of them that it uses.
pub struct Counters {
    /// How many iterations each loop has. A count may shrink until its loop has been traced.
    counts: Vec<u64>,
    sums: Vec<Terms>,
    /// For each sum, the values that it must keep to.
    allowed: Vec<RangeInclusive<i64>>,
    ids: FxHashMap<Terms, TermsId>,
}

impl Default for Counters {
    fn default() -> Self {
        Self {
            counts: Vec::new(),
            sums: vec![Terms::new()],
            allowed: vec![0..=0],
            ids: FxHashMap::from_iter([(Terms::new(), TermsId::EMPTY)]),
        }
    }
}

impl Counters {
    pub fn add_loop(&mut self, count: u64) -> LoopId {
        self.counts.push(count);
        LoopId(self.counts.len() - 1)
    }

    pub fn loops(&self) -> usize {
        self.counts.len()
    }

    pub fn count(&self, counter: LoopId) -> u64 {
        self.counts[counter.0]
    }

    /// Ends a loop after at most `count` iterations.
    pub fn shorten(&mut self, counter: LoopId, count: u64) {
        self.counts[counter.0] = self.counts[counter.0].min(count);
    }

    /// The terms of a sum, less those whose loops have one iteration, which are always zero.
    pub fn terms(&self, id: TermsId) -> impl Iterator<Item = Term> + Clone {
        let terms = self.sums[id.0 as usize].iter().copied();
        terms.filter(|term| self.count(term.counter) > 1)
    }

    /// The factor of a counter in a sum, also if its loop has one iteration.
    pub fn factor(&self, id: TermsId, counter: LoopId) -> i64 {
        let term = self.sums[id.0 as usize]
            .iter()
            .find(|term| term.counter == counter);
        term.map_or(0, |term| term.factor)
    }

    fn intern(&mut self, terms: Terms) -> TermsId {
        *self.ids.entry(terms).or_insert_with_key(|terms| {
            self.sums.push(terms.clone());
            self.allowed.push(-MAX_MAGNITUDE..=MAX_MAGNITUDE);
            TermsId(self.sums.len() as u32 - 1)
        })
    }

    /// The value of a counter.
    pub fn counter(&mut self, counter: LoopId) -> Affine {
        Affine {
            terms: self.intern(Terms::from_slice(&[Term { counter, factor: 1 }])),
            constant: 0,
        }
    }

    /// `a + scale * b`. It is `None` if a number in it would be too large.
    pub fn add_multiple(&mut self, a: Affine, scale: i64, b: Affine) -> Option<Affine> {
        let add = |one: i64, other: i64| {
            let sum = one.checked_add(other.checked_mul(scale)?)?;
            (sum.unsigned_abs() < MAX_MAGNITUDE as u64).then_some(sum)
        };
        let constant = add(a.constant, b.constant)?;
        let terms = match (a.terms, b.terms) {
            (terms, TermsId::EMPTY) => terms,
            (TermsId::EMPTY, terms) if scale == 1 => terms,
            _ => {
                let mut terms = self.sums[a.terms.0 as usize].clone();
                for &Term { counter, factor } in &self.sums[b.terms.0 as usize] {
                    let position = terms.partition_point(|term| term.counter < counter);
                    if terms
                        .get(position)
                        .is_none_or(|term| term.counter != counter)
                    {
                        terms.insert(position, Term { counter, factor: 0 });
                    }
                    terms[position].factor = add(terms[position].factor, factor)?;
                }
                terms.retain(|term| term.factor != 0);
                self.intern(terms)
            }
        };
        Some(Affine { terms, constant })
    }

    /// The value in the last iteration of a loop.
    pub fn at_last_iteration(&mut self, value: Affine, counter: LoopId) -> Option<Affine> {
        let terms = &self.sums[value.terms.0 as usize];
        let Some(term) = terms.iter().find(|term| term.counter == counter).copied() else {
            return Some(value);
        };
        let iterations_left = Affine {
            constant: 1 - self.count(counter) as i64,
            ..self.counter(counter)
        };
        self.add_multiple(value, -term.factor, iterations_left)
    }

    /// Requires that a value lies in a range in every iteration. Only the first is tested now,
    /// because the counts are not final. [`Self::check`] tests the others.
    pub fn confine(&mut self, value: Affine, range: RangeInclusive<i64>) -> Attempt {
        decline_unless(range.contains(&value.constant))?;
        let allowed = &mut self.allowed[value.terms.0 as usize];
        let least = range.start().saturating_sub(value.constant);
        let greatest = range.end().saturating_sub(value.constant);
        *allowed = least.max(*allowed.start())..=greatest.min(*allowed.end());
        Ok(())
    }

    /// Declines unless every value that was confined keeps to its range.
    pub fn check(&self) -> Attempt {
        for (id, allowed) in (0..).map(TermsId).zip(&self.allowed) {
            let range = self.range(id).ok_or(Declined)?;
            decline_unless(allowed.contains(range.start()) && allowed.contains(range.end()))?;
        }
        Ok(())
    }

    /// From the least value of a sum to its greatest. It is `None` if one overflows.
    fn range(&self, id: TermsId) -> Option<RangeInclusive<i64>> {
        let mut least = 0_i64;
        let mut greatest = 0_i64;
        for Term { counter, factor } in self.terms(id) {
            let reach = factor.checked_mul(self.count(counter) as i64 - 1)?;
            least = least.checked_add(reach.min(0))?;
            greatest = greatest.checked_add(reach.max(0))?;
        }
        Some(least..=greatest)
    }

    /// From the first byte that an access reaches in any iteration to the last. The counters must
    /// have been checked.
    pub fn bytes_reached(&self, address: Affine, size: u8) -> Range<i64> {
        let range = self.range(address.terms).unwrap_or(0..=0);
        address.constant + range.start()..address.constant + range.end() + i64::from(size)
    }
}

/// The host type in which a column holds its numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Packing {
    U32,
    U64,
}

impl Packing {
    pub fn of_width(width: u32) -> Self {
        if width <= 32 { Self::U32 } else { Self::U64 }
    }
}

#[derive(Clone, Copy)]
pub struct Node {
    pub packing: Packing,
    /// The bits of a node that is the same everywhere. No statement defines such a node.
    pub constant: Option<u64>,
}

/// What a nest loads from and stores to.
pub enum Buffer {
    /// An allocation, named by the provenance of a pointer to it, and its addresses.
    Memory { meta: u64, addresses: Range<i64> },
    /// The lanes of a tensor, which start at the address 0. Stores change a copy of them.
    Tensor { tensor: Arc<Tensor>, width: u32 },
}

/// The bytes that a load or store reaches in one iteration.
#[derive(Clone, Copy)]
pub struct Place {
    pub buffer: BufferId,
    pub address: Affine,
    pub size: u8,
}

/// The numbers that pass a [`Statement::Check`]: from `low` to `low + span`, wrapping, and aligned.
#[derive(Clone, Copy)]
pub struct Bounds {
    pub low: u64,
    pub span: u64,
    /// The alignment less one.
    pub misaligned: u64,
}

#[derive(Clone)]
pub enum Statement {
    /// Gives each lane its value of a function of the counters.
    Index {
        to: NodeId,
        value: Affine,
    },
    /// The two nodes may differ in their packing.
    Copy {
        to: NodeId,
        from: NodeId,
    },
    /// The operands are [`padded`](crate::instruction::padded).
    Compute {
        to: NodeId,
        operands: [NodeId; 3],
        operation: Operation,
        role: Role,
    },
    Load {
        to: NodeId,
        place: Place,
    },
    Store {
        from: NodeId,
        place: Place,
    },
    /// A load from an address that depends on data, and that has passed a `Check`.
    Gather {
        to: NodeId,
        address: NodeId,
        buffer: BufferId,
        size: u8,
    },
    /// The nest declines unless every lane is within the bounds.
    Check {
        node: NodeId,
        bounds: Bounds,
    },
    Loop(Loop),
}

impl Statement {
    /// The node that it defines. It is `None` for a loop.
    pub fn result(&self) -> Option<NodeId> {
        match *self {
            Self::Index { to, .. }
            | Self::Copy { to, .. }
            | Self::Compute { to, .. }
            | Self::Load { to, .. }
            | Self::Gather { to, .. } => Some(to),
            Self::Store { .. } | Self::Check { .. } | Self::Loop(_) => None,
        }
    }

    /// The nodes that it reads. There are none for a loop.
    pub fn operands(&self) -> &[NodeId] {
        match self {
            Self::Compute { operands, .. } => operands,
            Self::Copy { from: node, .. }
            | Self::Store { from: node, .. }
            | Self::Gather { address: node, .. }
            | Self::Check { node, .. } => std::slice::from_ref(node),
            Self::Index { .. } | Self::Load { .. } | Self::Loop(_) => &[],
        }
    }
}

/// A loop of at least two iterations. After it, a node of its body has its value from the last.
#[derive(Clone)]
pub struct Loop {
    pub id: LoopId,
    pub carried: Vec<Carried>,
    pub body: Vec<Statement>,
}

/// A number that each iteration passes to the next. The three nodes have one packing.
#[derive(Clone, Copy)]
pub struct Carried {
    /// It is `initial` in the first iteration, and then what `next` was in the one before.
    pub current: NodeId,
    pub initial: NodeId,
    pub next: NodeId,
}

/// Consecutive iterations of a loop of the program, which all take one path through its body.
pub struct Piece {
    pub id: LoopId,
    /// How many iterations the pieces before it have.
    pub first: u64,
    pub accesses: Vec<Touch>,
}

/// An access, as the test for dependences sees it.
#[derive(Clone, Copy)]
pub struct Touch {
    pub place: Place,
    pub kind: TouchKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TouchKind {
    Load,
    Store,
    /// A load from anywhere in the buffer.
    Gather,
}

/// The accesses of some statements, and of those in their loops.
pub fn touches(body: &[Statement], found: &mut Vec<Touch>) {
    for statement in body {
        let (kind, place) = match *statement {
            Statement::Load { place, .. } => (TouchKind::Load, place),
            Statement::Store { place, .. } => (TouchKind::Store, place),
            Statement::Gather { buffer, size, .. } => {
                let place = Place {
                    buffer,
                    address: Affine::constant(0),
                    size,
                };
                (TouchKind::Gather, place)
            }
            Statement::Loop(ref inner) => {
                touches(&inner.body, found);
                continue;
            }
            _ => continue,
        };
        found.push(Touch { place, kind });
    }
}

#[derive(Default)]
pub struct Nest {
    pub counters: Counters,
    pub nodes: Vec<Node>,
    pub buffers: Vec<Buffer>,
    pub body: Vec<Statement>,
    /// The pieces of each loop whose iterations must not race.
    pub parallel_loops: Vec<Vec<Piece>>,
    /// The nodes that must be defined, even if no statement uses them.
    pub required: Vec<NodeId>,
    /// The nodes whose last values the program needs afterwards.
    pub outputs: Vec<NodeId>,
}

impl Nest {
    pub fn add_node(&mut self, packing: Packing) -> NodeId {
        self.nodes.push(Node {
            packing,
            constant: None,
        });
        NodeId(self.nodes.len() as u32 - 1)
    }

    pub fn node(&self, id: NodeId) -> Node {
        self.nodes[id.0 as usize]
    }
}
