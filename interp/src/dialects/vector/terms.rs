//! The terms that each lane of a reduction or contraction combines.

use std::borrow::Cow;

use mliri_semantics::float::{self, FastMath, Format};
use mliri_semantics::{Choice, Env, Number};
use smallvec::SmallVec;

use super::combining::Kind;
use crate::stop::{Result, Stop};
use crate::value::{Lane, Shape, Tensor, Value, with_lane_type};

const MOST_POINTS: usize = 1 << 24;

/// A lane of the first operand, of the second and of the mask.
type Lanes = [usize; 3];

/// The lanes of each term: those of a point of `results` plus those of a point of `terms`.
pub(super) struct Space {
    shape: Shape,
    results: Vec<Lanes>,
    terms: Vec<Lanes>,
}

impl Space {
    /// `kept` are the iterators of the result, in its order. `strides` has a step for each iterator, for each of
    /// [`Lanes`].
    pub fn new(
        kept: &[usize],
        extents: &[usize],
        strides: [&[i64]; 3],
        is_reduced: impl Fn(usize) -> bool,
    ) -> Result<Self> {
        let reduced: Shape = (0..extents.len()).filter(|&axis| is_reduced(axis)).collect();
        let count = |axes: &[usize]| axes.iter().fold(1, |count, &axis| extents[axis].saturating_mul(count));
        if count(kept).max(count(&reduced)) > MOST_POINTS {
            return Err(Stop::limit(format!("a reduction has more results or terms than the limit of {MOST_POINTS}")));
        }
        let extend = |points: Vec<Lanes>, axis: usize| {
            let step = strides.map(|strides| strides[axis] as usize);
            let along = |point: Lanes| (0..extents[axis]).map(move |at| sum(point, step.map(|step| step * at)));
            points.into_iter().flat_map(along).collect()
        };
        Ok(Self {
            shape: kept.iter().map(|&axis| extents[axis]).collect(),
            results: kept.iter().copied().fold(vec![[0; 3]], extend),
            terms: reduced.into_iter().fold(vec![[0; 3]], extend),
        })
    }
}

#[inline]
fn sum(one: Lanes, other: Lanes) -> Lanes {
    [one[0] + other[0], one[1] + other[1], one[2] + other[2]]
}

/// A term is a lane of `lhs`, times one of `rhs` if there is one.
pub(super) struct Terms<'a> {
    kind: Kind,
    lhs: Cow<'a, Tensor>,
    rhs: Option<Cow<'a, Tensor>>,
    mask: Option<Cow<'a, Tensor>>,
    /// The accumulator is the last term instead of the first.
    pub ends_with_acc: bool,
}

impl<'a> Terms<'a> {
    pub fn of_lanes(kind: Kind, lhs: &'a Tensor, mask: Option<&'a Value>) -> Result<Self> {
        let mask = mask.map(|mask| mask.tensor()?.spread_out()).transpose()?;
        Ok(Self { kind, lhs: lhs.spread_out()?, rhs: None, mask, ends_with_acc: false })
    }

    pub fn times(self, rhs: &'a Tensor) -> Result<Self> {
        Ok(Self { rhs: Some(rhs.spread_out()?), ..self })
    }

    pub fn len(&self) -> usize {
        self.lhs.len()
    }

    /// `acc` has a lane for each result, or is a scalar. Under `reassoc`, products may also be fused into a sum.
    pub fn reduce(&self, space: &Space, acc: Option<&Value>, flags: FastMath, env: &mut Env) -> Result<Tensor> {
        let mut is_free = false;
        let result = Tensor::from_fn(&space.shape, |index| {
            let acc = acc.map(|acc| if let Value::Tensor(lanes) = acc { lanes.get(index) } else { acc.clone() });
            let (acc, first) = (acc.as_ref().map(Value::number).transpose()?, space.results[index]);
            let quick = with_lane_type!(self.kind.width, L => self.reduce_words::<L>(space, first, acc, flags, env, &mut is_free));
            quick.map_or_else(|| self.reduce_numbers(space, first, acc, flags, env), Ok).map(Value::from)
        })?;
        if is_free {
            env.chooser.choose(Choice::Reassociation, 2);
        }
        Ok(result)
    }

    fn reduce_numbers(
        &self,
        space: &Space,
        first: Lanes,
        acc: Option<&Number>,
        flags: FastMath,
        env: &mut Env,
    ) -> Result<Number> {
        let (mut terms, mut factors) = (SmallVec::<[Number; 16]>::new(), Vec::new());
        for lanes in space.terms.iter().map(|&term| sum(first, term)) {
            let bit = self.mask.as_ref().map_or(Value::bool(true), |mask| mask.get(lanes[2]));
            let lhs = match bit.number()?.to_bool() {
                Some(true) => self.lhs.get(lanes[0]).number()?.clone(),
                Some(false) => continue,
                None => Number::indeterminate(self.kind.width, &[bit.number()?]),
            };
            let Some(rhs) = &self.rhs else {
                terms.push(lhs);
                continue;
            };
            let rhs = rhs.get(lanes[1]).number()?.clone();
            terms.push(self.kind.product().apply(&lhs, &rhs, env)?);
            factors.push((lhs, rhs));
        }
        terms.insert_many(if self.ends_with_acc { terms.len() } else { 0 }, acc.cloned());
        let unfused = self.kind.reduce(&terms, flags, env)?;
        let Some(format) = self.kind.float_sum().filter(|_| !factors.is_empty() && unfused.is_defined()) else {
            return Ok(unfused);
        };
        let start = acc.cloned().unwrap_or_else(|| float::from_f64(format, -0.0));
        let fused = factors.iter().fold(start, |sum, (a, b)| float::fma(format, FastMath::NONE, a, b, &sum, env));
        Ok(env.chooser.either(Choice::Fusion, unfused, fused))
    }

    /// The plain choice for packed lanes. It sets `is_free` if another order or a fusion might round otherwise.
    fn reduce_words<L: Lane>(
        &self,
        space: &Space,
        first: Lanes,
        acc: Option<&Number>,
        flags: FastMath,
        env: &Env,
        is_free: &mut bool,
    ) -> Option<Number> {
        let may_reorder = self.kind.combiner.rounds() && flags.contains(FastMath::REASSOC);
        if !FastMath::REASSOC.contains(flags) || (may_reorder && env.chooser.seed() != 0) {
            return None;
        }
        let (lhs, product) = (self.lhs.packed::<L>()?, self.kind.product());
        let rhs = if let Some(rhs) = &self.rhs { Some(rhs.packed::<L>()?) } else { None };
        let mask = if let Some(mask) = &self.mask { Some(mask.packed::<u8>()?) } else { None };
        let acc = if let Some(acc) = acc { Some(acc.to_u64()?) } else { None };
        let mut exact = self.kind.float_sum().filter(|_| may_reorder && !*is_free).map(SmallIntegers::new);
        let (mut result, mut count) = (acc.filter(|_| !self.ends_with_acc), usize::from(acc.is_some()));
        let mut add = |term| {
            result = Some(result.map_or(Some(term), |sum| self.kind.apply_word(sum, term))?);
            Some(())
        };
        for lanes in space.terms.iter().map(|&term| sum(first, term)) {
            if mask.is_none_or(|mask| mask[lanes[2]] != 0) {
                let (a, b) = (lhs[lanes[0]].into(), rhs.map(|rhs| rhs[lanes[1]].into()));
                add(b.map_or(Some(a), |b| product.apply_word(a, b))?)?;
                exact = exact.and_then(|sum| sum.with(a, b));
                count += 1 + usize::from(b.is_some());
            }
        }
        if let Some(acc) = acc {
            exact = exact.and_then(|sum| sum.with(acc, None));
            self.ends_with_acc.then(|| add(acc)).unwrap_or(Some(()))?;
        }
        *is_free |= may_reorder && count > 2 && exact.is_none();
        result.map(|bits| Number::from_u64(self.kind.width, bits))
    }
}

/// A sum of products of whole multiples of [`Self::UNIT`] that is so small that no order of it has to round.
#[derive(Clone, Copy)]
struct SmallIntegers {
    format: Format,
    magnitude: f64,
    has_fractions: bool,
}

impl SmallIntegers {
    /// Test programs are full of halves and quarters.
    const UNIT: f64 = 1.0 / 8.0;

    fn new(format: Format) -> Self {
        Self { format, magnitude: 0.0, has_fractions: false }
    }

    #[inline]
    fn with(mut self, a: u64, b: Option<u64>) -> Option<Self> {
        let (a, b) =
            (float::to_f64_word(self.format, a)?, b.map_or(Some(1.0), |b| float::to_f64_word(self.format, b))?);
        let is_whole = |value: f64| value as i64 as f64 == value;
        self.magnitude += (a * b).abs();
        self.has_fractions |= !is_whole(a) || !is_whole(b);
        let least = if self.has_fractions { Self::UNIT * Self::UNIT } else { 1.0 };
        let fits = self.magnitude < least * (1u64 << self.format.precision().min(53)) as f64;
        (fits && self.format.width() >= 16 && is_whole(a / Self::UNIT) && is_whole(b / Self::UNIT)).then_some(self)
    }
}
