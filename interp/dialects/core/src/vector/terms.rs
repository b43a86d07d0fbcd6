//! The terms that each lane of a reduction or contraction combines.

use std::borrow::Cow;

use mliri_kit::dot::Dot;
use mliri_kit::lanewise::map_words;
use mliri_kit::shape::{Indices, sizes_of};
use mliri_kit::slice::Placement;
use mliri_machine::meter;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Lane, Shape, Tensor, Value, with_lane_type};
use mliri_semantics::float::{self, FastMath, Format, FreeSum};
use mliri_semantics::{Choice, Env, Number};
use smallvec::{SmallVec, smallvec};

use super::combining::Kind;
use super::rearrange::strides_of;

const MOST_POINTS: usize = 1 << 24;

/// A lane of the first operand, of the second and of the mask.
type Lanes = [usize; 3];

/// A nest of loops, with a term at each point.
pub(super) struct Space<'a> {
    pub extents: &'a [usize],
    /// The loops that are the dimensions of the result, in its order. The others are reduced.
    pub kept: &'a [usize],
    /// The step of each loop, for each of [`Lanes`].
    pub strides: [&'a [i64]; 3],
}

impl Space<'_> {
    fn shape(&self) -> Shape {
        self.kept.iter().map(|&axis| self.extents[axis]).collect()
    }

    fn reduced(&self) -> Shape {
        (0..self.extents.len())
            .filter(|axis| !self.kept.contains(axis))
            .collect()
    }

    fn count(&self, axes: &[usize]) -> usize {
        axes.iter()
            .fold(1, |count, &axis| self.extents[axis].saturating_mul(count))
    }

    /// What these loops add to the lanes, in row-major order.
    fn points(&self, axes: &[usize]) -> Vec<Lanes> {
        axes.iter().fold(vec![[0; 3]], |points, &axis| {
            let step = self.strides.map(|strides| strides[axis] as usize);
            let along = |point: Lanes| {
                (0..self.extents[axis]).map(move |at| sum(point, step.map(|step| step * at)))
            };
            points.into_iter().flat_map(along).collect()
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
        Ok(Self {
            kind,
            lhs: lhs.spread_out()?,
            rhs: None,
            mask,
            ends_with_acc: false,
        })
    }

    pub fn times(self, rhs: &'a Tensor) -> Result<Self> {
        Ok(Self {
            rhs: Some(rhs.spread_out()?),
            ..self
        })
    }

    /// `acc` has a lane for each result, or is a scalar. Products of floats may be fused into their
    /// sum.
    pub fn reduce(
        &self,
        space: &Space<'_>,
        acc: Option<Value>,
        flags: FastMath,
        env: &mut Env,
    ) -> Result<Tensor> {
        let shape = space.shape();
        let reduced = space.reduced();
        if space.count(space.kept).max(space.count(&reduced)) > MOST_POINTS {
            return Err(Stop::limit(format!(
                "a reduction has more results or terms than the limit of {MOST_POINTS}"
            )));
        }
        let acc = acc.map(|acc| {
            if let Value::Tensor(_) = acc {
                acc
            } else {
                Tensor::splat(&shape, acc).into()
            }
        });
        let may_reorder = self.kind.combiner.rounds() && flags.contains(FastMath::REASSOC);
        if FastMath::REASSOC.contains(flags)
            && (!may_reorder || env.chooser.seed() == 0)
            && let Some(result) = self
                .dot(space, acc.as_ref())
                .or_else(|| self.fold_packed(space, acc.as_ref()))
        {
            if may_reorder && self.may_round(space.count(&reduced), acc.as_ref()) {
                env.chooser.choose(Choice::Reassociation, 2);
            }
            return Ok(result);
        }
        meter::check()?;
        let results = space.points(space.kept);
        let terms = space.points(&reduced);
        Tensor::from_fn(&shape, |index| {
            meter::spend(terms.len())?;
            let acc = acc
                .as_ref()
                .map(|acc| acc.tensor()?.get(index).number().cloned())
                .transpose()?;
            self.combine(
                terms.iter().map(|&term| sum(results[index], term)),
                acc,
                flags,
                env,
            )
            .map(Value::from)
        })
    }

    /// One lane of the result, from any numbers.
    fn combine(
        &self,
        points: impl Iterator<Item = Lanes>,
        acc: Option<Number>,
        flags: FastMath,
        env: &mut Env,
    ) -> Result<Number> {
        let mut terms = SmallVec::<[Number; 16]>::new();
        let mut factors = Vec::new();
        for (turn, lanes) in points.enumerate() {
            meter::check_at(turn)?;
            let bit = self
                .mask
                .as_ref()
                .map_or(Value::bool(true), |mask| mask.get(lanes[2]));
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
        if let Some(format) = self.kind.float_sum()
            && env.chooser.perturbs()
            && !factors.is_empty()
        {
            let mut sum = FreeSum::new(format);
            acc.iter().for_each(|acc| sum.add(acc));
            factors.iter().for_each(|(a, b)| sum.add_product(a, b));
            return Ok(sum.perturbed(env));
        }
        terms.insert_many(
            if self.ends_with_acc { terms.len() } else { 0 },
            acc.clone(),
        );
        let unfused = self.kind.reduce(&terms, flags, env)?;
        let Some(format) = self
            .kind
            .float_sum()
            .filter(|_| !factors.is_empty() && unfused.is_defined())
        else {
            return Ok(unfused);
        };
        let start = acc.unwrap_or_else(|| float::from_f64(format, -0.0));
        let fused = factors.iter().fold(start, |sum, (a, b)| {
            float::fma(format, FastMath::NONE, a, b, &sum, env)
        });
        Ok(env.chooser.either(Choice::Fusion, unfused, fused))
    }

    /// The plain choice for an unmasked sum of products of defined numbers.
    fn dot(&self, space: &Space<'_>, acc: Option<&Value>) -> Option<Tensor> {
        let Kind { width, format, .. } = self.kind;
        let rhs = self
            .rhs
            .as_ref()
            .filter(|_| self.mask.is_none() && self.kind.is_sum() && width <= 64)?;
        let acc = acc?;
        let (shape, mut steps): (_, Indices) = (space.shape(), smallvec![0; space.extents.len()]);
        space
            .kept
            .iter()
            .zip(strides_of(&shape))
            .for_each(|(&axis, stride)| steps[axis] = stride);
        let places = [space.strides[0], space.strides[1], &steps].map(|strides| Placement {
            offset: 0,
            strides: strides.into(),
        });
        let sums_from = |initial: &Tensor| {
            let operands = [
                (&*self.lhs, &places[0]),
                (&**rhs, &places[1]),
                (initial, &places[2]),
            ];
            Dot {
                extents: &sizes_of(space.extents),
                operands,
            }
            .sums(width, format, false)
        };
        let Some(format) = format.filter(|_| self.ends_with_acc) else {
            return sums_from(acc.tensor().ok()?);
        };
        let sums = sums_from(&Tensor::splat(&shape, float::from_f64(format, -0.0).into()))?.into();
        map_words([&sums, acc], width, |[sum, acc]| {
            self.kind.apply_word(sum, acc)
        })?
        .tensor()
        .ok()
        .cloned()
    }

    /// The plain choice for any other terms that are defined numbers.
    fn fold_packed(&self, space: &Space<'_>, acc: Option<&Value>) -> Option<Tensor> {
        let acc = if let Some(acc) = acc {
            Some(acc.tensor().ok()?.spread_out().ok()?)
        } else {
            None
        };
        with_lane_type!(self.lhs.packed_width()?, L => self.fold_lanes::<L>(space, acc.as_deref()))
    }

    fn fold_lanes<L: Lane>(&self, space: &Space<'_>, acc: Option<&Tensor>) -> Option<Tensor> {
        fn packed<L: Lane>(tensor: Option<&Tensor>) -> Option<Option<&[L]>> {
            tensor.map_or(Some(None), |tensor| tensor.packed().map(Some))
        }
        let lhs = self.lhs.packed::<L>()?;
        let rhs = packed::<L>(self.rhs.as_deref())?;
        let acc = packed::<L>(acc)?;
        let mask = packed::<u8>(self.mask.as_deref())?;
        let terms = space.points(&space.reduced());
        let product = self.kind.product();
        let mut result = Tensor::zeros(&space.shape(), self.kind.width).ok()?;
        for (index, (lane, first)) in result
            .packed_mut::<L>()?
            .iter_mut()
            .zip(space.points(space.kept))
            .enumerate()
        {
            meter::spend(terms.len()).ok()?;
            let enabled = terms
                .iter()
                .map(|&term| sum(first, term))
                .filter(|at| mask.is_none_or(|mask| mask[at[2]] != 0));
            let of_lane = enabled.map(|at| match rhs {
                Some(rhs) => product.apply_word(lhs[at[0]].into(), rhs[at[1]].into()),
                None => Some(lhs[at[0]].into()),
            });
            let acc = acc.map(|acc| Some(acc[index].into()));
            let (before, after) = if self.ends_with_acc {
                (None, acc)
            } else {
                (acc, None)
            };
            let total = before
                .into_iter()
                .chain(of_lane)
                .chain(after)
                .reduce(|a, b| self.kind.apply_word(a?, b?));
            *lane = L::truncate(total??);
        }
        Some(result)
    }

    /// Whether the order of `count` terms, or a fusion, might change a result. It errs toward yes.
    fn may_round(&self, count: usize, acc: Option<&Value>) -> bool {
        if (count + usize::from(acc.is_some())) <= 2 && self.rhs.is_none() {
            return false;
        }
        let is_exact = || {
            let format = self
                .kind
                .float_sum()
                .filter(|format| format.width() >= 16)?;
            let [lhs, rhs, acc] = [
                Some(&*self.lhs),
                self.rhs.as_deref(),
                acc.and_then(|acc| acc.tensor().ok()),
            ]
            .map(|lanes| lanes.map_or(Some((1.0, 1.0)), |lanes| size_and_unit(format, lanes)));
            let lhs = lhs?;
            let rhs = rhs?;
            let acc = acc?;
            let unit = f64::min(lhs.1 * rhs.1, acc.1);
            Some(
                count as f64 * lhs.0 * rhs.0 + acc.0
                    < unit * (1u64 << format.precision().min(53)) as f64,
            )
        };
        is_exact() != Some(true)
    }
}

/// The greatest magnitude of the lanes, and a power of two from 1 down to 1/128 of which all are
/// whole multiples.
fn size_and_unit(format: Format, lanes: &Tensor) -> Option<(f64, f64)> {
    const FINEST: u32 = 7;
    let lanes = lanes.spread_out().ok()?;
    let mut size = 0.0f64;
    let mut bits = 1i64 << FINEST;
    with_lane_type!(lanes.packed_width()?, L => for &lane in lanes.packed::<L>()? {
        let value = float::to_f64_word(format, Into::<u64>::into(lane))?;
        let scaled = value * f64::from(1 << FINEST);
        if scaled as i64 as f64 != scaled {
            return None;
        }
        size = size.max(value.abs());
        bits |= scaled as i64;
    });
    Some((
        size,
        f64::from(1 << bits.trailing_zeros()) / f64::from(1 << FINEST),
    ))
}
