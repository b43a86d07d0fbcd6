//! The one source of nondeterminism.

use crate::bits::mask;
use crate::described::described_enum;

described_enum! {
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
    Flush => "whether a subnormal result is flushed to zero",
    Precision => "the format to which the operands of a product are rounded",
}

/// How a [`Chooser`] whose seed is not 0 answers. All but the first serve to map out what a run may
/// do.
#[derive(Clone, Copy, Default, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Strategy {
    /// From the seed.
    #[default]
    Seeded,
    /// From the seed for this kind, and the plain alternative for all others.
    Only(Choice),
    /// With the digits of this number, each in the base of its choice. Counting up to the greatest
    /// [`Chooser::combinations`] of any run so far takes every path.
    Numbered(u64),
    /// Freely chosen bits become undef, so that the bits still defined at the end do not depend on
    /// them.
    Unknown,
    /// Each float result that need not be correctly rounded moves by this many units in the last
    /// place, up or down as the seed and this number's sign say.
    Perturbed(i8),
}

/// Makes every nondeterministic choice, as a hash of (seed, counter), and records that it was
/// asked.
///
/// Seed 0 always takes alternative 0, which callers make the plain one. Ask only when the
/// alternatives differ: a run that asked nothing has one possible result.
#[derive(Clone, Default, Debug)]
pub struct Chooser {
    seed: u64,
    counter: u64,
    strategy: Strategy,
    /// One less than [`Self::combinations`].
    other_paths: u64,
    asked: [u64; Choice::ALL.len()],
}

impl Chooser {
    pub fn new(seed: u64) -> Self {
        Self {
            seed,
            ..Self::default()
        }
    }

    pub fn with_strategy(self, strategy: Strategy) -> Self {
        let strategy = if self.seed == 0 {
            Strategy::Seeded
        } else {
            strategy
        };
        Self { strategy, ..self }
    }

    pub fn seed(&self) -> u64 {
        self.seed
    }

    pub fn strategy(&self) -> Strategy {
        self.strategy
    }

    /// One of `0..alternatives`. A single alternative is no choice, and is not recorded.
    #[inline]
    pub fn choose(&mut self, kind: Choice, alternatives: u64) -> u64 {
        if alternatives < 2 {
            return 0;
        }
        let drawn = self.draw(kind);
        let scaled_to_range = (u128::from(drawn) * u128::from(alternatives)) >> 64;
        self.digit(alternatives).unwrap_or(scaled_to_range as u64)
    }

    /// Any value of `width` bits, at most 64.
    #[inline]
    pub fn bits(&mut self, kind: Choice, width: u32) -> u64 {
        self.bits_within(kind, mask(width))
    }

    /// Any subset of the bits of `mask`.
    pub(crate) fn bits_within(&mut self, kind: Choice, mask: u64) -> u64 {
        if mask == 0 {
            return 0;
        }
        let drawn = self.draw(kind);
        let subsets = 1u64.checked_shl(mask.count_ones()).unwrap_or(u64::MAX);
        let Some(digit) = self.digit(subsets) else {
            return drawn & mask;
        };
        // The bits of the digit go to the places that the mask has set, from the lowest up.
        let places = (0..64).filter(|place| mask >> place & 1 == 1);
        places.enumerate().fold(0, |bits, (index, place)| {
            bits | (digit >> index & 1) << place
        })
    }

    /// Whether the caller should leave the bits of a choice undef. If so, the choice is recorded.
    pub(crate) fn leaves_unknown(&mut self, kind: Choice) -> bool {
        let is_unknown = self.strategy == Strategy::Unknown;
        if is_unknown {
            self.draw(kind);
        }
        is_unknown
    }

    /// Whether the strategy is [`Strategy::Perturbed`].
    #[inline]
    pub fn perturbs(&self) -> bool {
        matches!(self.strategy, Strategy::Perturbed(_))
    }

    /// By how many units in the last place to move a result.
    pub(crate) fn perturbation(&mut self) -> i8 {
        let Strategy::Perturbed(units) = self.strategy else {
            return 0;
        };
        if self.draw(Choice::Approximation) >> 63 == 0 {
            units
        } else {
            units.saturating_neg()
        }
    }

    /// One of `0..outcomes` of a perturbed result. With a positive perturbation, consecutive seeds
    /// take each outcome in turn, so that a few runs show them all. With a negative one the outcome
    /// is random, so that the runs also show combinations.
    pub(crate) fn take_turns(&mut self, outcomes: usize) -> usize {
        let drawn = self.choose(Choice::Approximation, outcomes as u64);
        match self.strategy {
            Strategy::Perturbed(1..) => (self.seed % outcomes as u64) as usize,
            _ => drawn as usize,
        }
    }

    /// Under [`Strategy::Numbered`], the product of the numbers of alternatives so far. It
    /// saturates.
    pub fn combinations(&self) -> u64 {
        self.other_paths.saturating_add(1)
    }

    /// Under [`Strategy::Numbered`], takes the next digit of the number.
    #[inline]
    fn digit(&mut self, base: u64) -> Option<u64> {
        let Strategy::Numbered(rest) = self.strategy else {
            return None;
        };
        self.strategy = Strategy::Numbered(rest / base);
        self.other_paths = self.combinations().saturating_mul(base) - 1;
        Some(rest % base)
    }

    /// `plain` or `other`. It is no choice if they are equal.
    #[inline]
    pub fn either<T: PartialEq>(&mut self, kind: Choice, plain: T, other: T) -> T {
        if plain == other || self.choose(kind, 2) == 0 {
            plain
        } else {
            other
        }
    }

    /// How many choices of this kind were made.
    pub fn count(&self, kind: Choice) -> u64 {
        self.asked[kind as usize]
    }

    /// How many choices were made in all.
    pub fn total(&self) -> u64 {
        self.counter
    }

    /// Counts the choices that a copy has made since it was as `before`.
    pub fn add_counts(&mut self, before: &Self, copy: &Self) {
        self.counter += copy.counter - before.counter;
        for (kind, asked) in self.asked.iter_mut().enumerate() {
            *asked += copy.asked[kind] - before.asked[kind];
        }
    }

    /// Each kind that was asked, and how often.
    pub fn asked(&self) -> impl Iterator<Item = (Choice, u64)> + '_ {
        Choice::ALL
            .iter()
            .copied()
            .zip(self.asked)
            .filter(|&(_, count)| count > 0)
    }

    /// Records a choice and gives its random bits, which are 0 where it is to be plain.
    #[inline]
    fn draw(&mut self, kind: Choice) -> u64 {
        self.asked[kind as usize] += 1;
        self.counter += 1;
        let is_plain =
            self.seed == 0 || matches!(self.strategy, Strategy::Only(varied) if varied != kind);
        if is_plain {
            0
        } else {
            mix(mix(mix(self.seed)) ^ self.counter)
        }
    }
}

/// One step of SplitMix64.
fn mix(x: u64) -> u64 {
    let x = x.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let x = (x ^ (x >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ (x >> 31)
}
