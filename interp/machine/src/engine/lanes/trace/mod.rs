//! The tracer runs a loop nest once with its counters as unknowns, and records a [`Nest`].
//!
//! It starts from the running frame, so every value from outside the nest is a known number. It
//! follows the block tier's instructions, and asks an op that has none for its `trace` hook. It
//! changes nothing in the machine, so it may decline at any point.
//!
//! A value of any type is a list of [`Scalar`]s, so an op that only moves lanes or fields about
//! leaves nothing in the nest.

mod accesses;
mod arithmetic;
mod control;
mod frame;
mod instructions;
mod pieces;
mod values;

use mliri_semantics::Word;
use rustc_hash::FxHashMap;

use self::frame::Frame;
pub(super) use self::frame::Slots;
pub(super) use self::pieces::Guesses;
use self::pieces::OpenLoop;
pub use self::pieces::{Iterations, Order};
use self::values::Version;
pub use self::values::{MAX_TILE, Tile, Traced, TracedValues};
use super::inputs::Observations;
use super::nest::{Affine, BufferId, Nest, NodeId, Packing, Statement};
use crate::engine::code::{Code, Site};
use crate::engine::machine::OpContext;
use crate::stop::{Attempt, Declined, decline_unless};

/// How many instructions and statements one trace may take.
const MAX_WORK: u64 = 1 << 18;

/// What a slot holds in each iteration of the loops around it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scalar {
    pub(super) bits: Bits,
    /// As in a [`Word`]. It is the same in every iteration.
    pub(super) meta: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Bits {
    /// With no terms, any 64 bits. Otherwise a number that is narrower than that is not negative,
    /// so that it equals its bits.
    Affine(Affine),
    Node(NodeId),
}

impl From<Word> for Scalar {
    fn from(word: Word) -> Self {
        Self {
            bits: Bits::Affine(Affine::constant(word.bits as i64)),
            meta: word.meta,
        }
    }
}

impl Scalar {
    /// What a slot holds once nothing will read it.
    const DEAD: Self = Self {
        bits: Bits::Affine(Affine::constant(0)),
        meta: !0,
    };

    /// A defined number with these bits.
    pub fn known(bits: u64) -> Self {
        Word::defined(bits).into()
    }

    pub fn index(value: i64) -> Self {
        Self::known(value as u64)
    }

    fn number(bits: Bits) -> Self {
        Self { bits, meta: 0 }
    }

    fn affine(self) -> Option<Affine> {
        match self.bits {
            Bits::Affine(affine) => Some(affine),
            Bits::Node(_) => None,
        }
    }

    /// It is `None` unless the scalar is the same in every iteration.
    fn word(self) -> Option<Word> {
        Some(Word {
            bits: self.affine()?.as_constant()? as u64,
            meta: self.meta,
        })
    }

    /// The value of an index or a condition that is defined, and the same in every iteration.
    pub fn literal(self) -> Attempt<i64> {
        let word = self.word().filter(|word| word.is_defined());
        Ok(word.ok_or(Declined)?.bits as i64)
    }
}

/// What the traced code would cost if its iterations ran one by one.
#[derive(Clone, Copy, Default)]
pub(super) struct Cost {
    /// The ops that the machine counts.
    pub steps: u64,
    /// Roughly the nanoseconds.
    pub time: u64,
}

impl Cost {
    fn add(&mut self, other: Self, times: u64) {
        self.steps = self.steps.saturating_add(other.steps.saturating_mul(times));
        self.time = self.time.saturating_add(other.time.saturating_mul(times));
    }
}

/// What the tracer has recorded.
pub(super) struct Trace {
    pub nest: Nest,
    pub cost: Cost,
    /// The slots that the traced code reads before it writes them, with what they hold.
    pub read_slots: Vec<(usize, Word)>,
    pub seen: Observations,
    /// The slots that it writes and that the program may read afterwards.
    pub lasting_slots: Vec<(usize, Scalar)>,
}

/// What an op's `trace` hook sees, as a general function sees an [`OpContext`].
pub struct Tracer<'a, 'p> {
    cx: &'a OpContext<'p>,
    code: &'p Code,
    /// The op whose hook is running.
    site: &'p Site,
    frame: Frame<'a>,
    /// The shared values that the traced code has defined, by their places.
    shared: FxHashMap<u32, Traced>,
    /// Its body is that of the innermost open loop.
    nest: Nest,
    /// The outermost comes first.
    open_loops: Vec<OpenLoop>,
    guesses: &'a mut Guesses,
    constants: FxHashMap<(u64, Packing), NodeId>,
    /// The latest version of each tensor that the nest updates in place.
    versions: FxHashMap<BufferId, Version>,
    versions_issued: u64,
    seen: Observations,
    /// Since the innermost open loop began its iteration.
    cost: Cost,
    work: u64,
}

impl<'a, 'p> Tracer<'a, 'p> {
    pub(super) fn new(
        cx: &'a OpContext<'p>,
        slots: &'a mut Slots,
        guesses: &'a mut Guesses,
    ) -> Self {
        let code = cx.thread.frame.code;
        Self {
            cx,
            code,
            site: code.site_at(cx.thread.frame.pc),
            frame: Frame::new(slots, cx.thread.frame_slots(), &code.immediates),
            shared: FxHashMap::default(),
            nest: Nest::default(),
            open_loops: Vec::new(),
            guesses,
            constants: FxHashMap::default(),
            versions: FxHashMap::default(),
            versions_issued: 0,
            seen: Observations::default(),
            cost: Cost::default(),
            work: 0,
        }
    }

    /// How many instructions and statements the trace has taken so far.
    pub(super) fn work(&self) -> u64 {
        self.work
    }

    pub(super) fn finish(self) -> Trace {
        let is_lasting = |&(slot, scalar): &(usize, Scalar)| {
            scalar != Scalar::DEAD && self.code.locality.may_outlast_block(slot)
        };
        Trace {
            read_slots: self.frame.read_from_frame(),
            lasting_slots: self.frame.written().filter(is_lasting).collect(),
            nest: self.nest,
            cost: self.cost,
            seen: self.seen,
        }
    }

    fn spend(&mut self, work: usize) -> Attempt {
        self.work += work as u64;
        decline_unless(self.work < MAX_WORK)
    }

    fn count_steps(&mut self, steps: u32) {
        self.cost.steps = self.cost.steps.saturating_add(steps.into());
    }

    fn emit(&mut self, statement: Statement) -> Attempt {
        self.nest.body.push(statement);
        self.spend(1)
    }

    /// Whether the op whose hook is running lies in a loop that is being traced.
    pub fn is_in_loop(&self) -> bool {
        !self.open_loops.is_empty()
    }

    /// Says that the general function would take about this many more nanoseconds here. A nest
    /// runs as lanes only if that is faster.
    pub fn note_time(&mut self, nanoseconds: u64) {
        self.cost.time = self.cost.time.saturating_add(nanoseconds);
    }

    /// As [`Self::note_time`], for one call of a general function or a continuation.
    pub fn note_general_function(&mut self) {
        self.note_time(150);
    }

    /// An op that may do one of several things calls this, and then traces the plain one. Lanes
    /// run in another order than iterations do, which only a run that asks no chooser cannot tell.
    pub fn require_plain_choices(&self) -> Attempt {
        decline_unless(self.cx.takes_plain_choices())
    }

    pub fn options(&self) -> &crate::Options {
        self.cx.options()
    }

    /// A node that holds the scalar's bits.
    fn node_of(&mut self, scalar: Scalar, packing: Packing) -> Attempt<NodeId> {
        if let Some(Word { bits, .. }) = scalar.word() {
            return Ok(*self.constants.entry((bits, packing)).or_insert_with(|| {
                let node = self.nest.add_node(packing);
                self.nest.nodes[node.0 as usize].constant = Some(bits);
                node
            }));
        }
        if let Bits::Node(node) = scalar.bits
            && self.nest.node(node).packing == packing
        {
            return Ok(node);
        }
        let to = self.nest.add_node(packing);
        self.emit(match scalar.bits {
            Bits::Affine(value) => Statement::Index { to, value },
            Bits::Node(from) => Statement::Copy { to, from },
        })?;
        Ok(to)
    }

    /// The narrower packing if the scalars are sure to fit it.
    fn packing_of(&self, scalars: &[Scalar]) -> Packing {
        let is_narrow = |scalar: &Scalar| match scalar.bits {
            Bits::Node(node) => self.nest.node(node).packing == Packing::U32,
            Bits::Affine(_) => scalar.word().is_some_and(|word| word.bits >> 32 == 0),
        };
        if scalars.iter().all(is_narrow) {
            Packing::U32
        } else {
            Packing::U64
        }
    }
}
