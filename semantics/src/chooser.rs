//! The one source of nondeterminism.

use crate::int;

crate::described_enum! {
    /// A kind of freedom that the semantics leaves to an implementation.
    Choice:
    Freeze => "the value of frozen poison or undef",
    NanPayload => "the sign and payload of a NaN",
    SignalingNan => "whether a signaling NaN counts as a quiet one",
    ZeroSign => "the sign of a zero",
    Fusion => "whether a multiplication and an addition are fused",
    Reassociation => "the order of floating-point operations",
    Reciprocal => "whether a division is a multiplication by the reciprocal",
    Approximation => "the last bits of an approximate function",
    FixedPointRounding => "the direction in which a fixed-point result is rounded",
    Unspecified => "an unspecified value",
    Schedule => "the order in which threads run",
    WeakRead => "the store that an atomic load reads",
    SpuriousFailure => "whether a weak compare-exchange fails without cause",
}

/// Makes every nondeterministic choice, as a hash of (seed, thread, counter), and records that it was asked.
///
/// Seed 0 always takes alternative 0, which callers make the plain one. Ask only when the alternatives differ: a run
/// that asked nothing has one possible result.
#[derive(Clone, Default, Debug)]
pub struct Chooser {
    seed: u64,
    thread: u64,
    counter: u64,
    asked: [u64; Choice::ALL.len()],
}

impl Chooser {
    pub fn new(seed: u64) -> Self {
        Self { seed, ..Self::default() }
    }

    pub fn seed(&self) -> u64 {
        self.seed
    }

    #[inline]
    pub fn set_thread(&mut self, thread: u64) {
        self.thread = thread;
    }

    /// One of `0..alternatives`. A single alternative is no choice, and is not recorded.
    #[inline]
    pub fn choose(&mut self, kind: Choice, alternatives: u64) -> u64 {
        if alternatives < 2 {
            return 0;
        }
        ((u128::from(self.draw(kind)) * u128::from(alternatives)) >> 64) as u64
    }

    /// Any value of `width` bits, at most 64.
    #[inline]
    pub fn bits(&mut self, kind: Choice, width: u32) -> u64 {
        if width == 0 { 0 } else { self.draw(kind) & int::mask(width) }
    }

    /// `plain` or `other`. It is no choice if they are equal.
    #[inline]
    pub fn either<T: PartialEq>(&mut self, kind: Choice, plain: T, other: T) -> T {
        if plain == other || self.choose(kind, 2) == 0 { plain } else { other }
    }

    /// How many choices of this kind were made.
    pub fn count(&self, kind: Choice) -> u64 {
        self.asked[kind as usize]
    }

    /// How many choices were made in all.
    pub fn total(&self) -> u64 {
        self.counter
    }

    /// Each kind that was asked, and how often.
    pub fn asked(&self) -> impl Iterator<Item = (Choice, u64)> + '_ {
        Choice::ALL.iter().copied().zip(self.asked).filter(|&(_, count)| count > 0)
    }

    #[inline]
    fn draw(&mut self, kind: Choice) -> u64 {
        self.asked[kind as usize] += 1;
        self.counter += 1;
        if self.seed == 0 { 0 } else { mix(mix(mix(self.seed) ^ self.thread) ^ self.counter) }
    }
}

/// One step of SplitMix64.
fn mix(x: u64) -> u64 {
    let x = x.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let x = (x ^ (x >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ (x >> 31)
}
