//! The terms that each lane of a reduction or contraction combines.

use std::borrow::Cow;

use mliri_kit::dot::Dot;
use mliri_kit::lanewise::map_words;
use mliri_kit::shape::{Indices, sizes_of};
use mliri_kit::slice::Placement;
use mliri_machine::meter;
use mliri_machine::stop::{Result, Stop, require};
use mliri_machine::value::{Lane, Shape, Tensor, Value, with_lane_type};
use mliri_semantics::float::{self, FastMath, Format, FreeSum};
use mliri_semantics::{Choice, Env, Number};
use smallvec::{SmallVec, smallvec};

use super::combining::Kind;
use super::rearrange::strides_of;

const MAX_POINTS: usize = 1 << 24;

/// The lanes that make up the term at one point of a [`Space`].
#[derive(Clone, Copy, Default)]
struct Lanes {
    lhs: usize,
    rhs: usize,
    mask: usize,
}

impl std::ops::Add for Lanes {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        Self {
            lhs: self.lhs + other.lhs,
            rhs: self.rhs + other.rhs,
            mask: self.mask + other.mask,
        }
    }
}

/// The step of each loop through the lanes of each operand.
pub(super) struct Steps<'a> {
    pub lhs: &'a [i64],
    pub rhs: &'a [i64],
    pub mask: &'a [i64],
}

impl<'a> Steps<'a> {
    pub fn all(steps: &'a [i64]) -> Self {
        Self {
            lhs: steps,
            rhs: steps,
            mask: steps,
        }
    }

    /// What `count` steps of one loop add to the lanes.
    fn along(&self, axis: usize, count: usize) -> Lanes {
        Lanes {
            lhs: self.lhs[axis] as usize * count,
            rhs: self.rhs[axis] as usize * count,
            mask: self.mask[axis] as usize * count,
        }
    }
}

/// A nest of loops, with a term at each point.
pub(super) struct Space<'a> {
    pub extents: &'a [usize],
    /// The loops that are the dimensions of the result, in its order. The others are reduced.
    pub kept: &'a [usize],
    pub steps: Steps<'a>,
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
        let mut points = vec![Lanes::default()];
        for &axis in axes {
            let line_from = |start: Lanes| {
                (0..self.extents[axis]).map(move |index| start + self.steps.along(axis, index))
            };
            points = points.into_iter().flat_map(line_from).collect();
        }
        points
    }
}

/// The result of a reduction, as a scalar if its accumulator is one.
pub(super) fn shaped_like(acc: &Value, result: Tensor) -> Value {
    match acc {
        Value::Tensor(_) => result.into(),
        _ => result.get(0),
    }
}

/// Where the accumulator comes among the terms.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Accumulator {
    First,
    Last,
}

/// A term is a lane of `lhs`, times one of `rhs` if there is one.
pub(super) struct Terms<'a> {
    kind: Kind,
    lhs: Cow<'a, Tensor>,
    rhs: Option<Cow<'a, Tensor>>,
    mask: Option<Cow<'a, Tensor>>,
    pub accumulator: Accumulator,
}

impl<'a> Terms<'a> {
    pub fn of_lanes(kind: Kind, lhs: &'a Tensor, mask: Option<&'a Value>) -> Result<Self> {
        let mask = mask.map(|mask| mask.tensor()?.spread_out()).transpose()?;
        Ok(Self {
            kind,
            lhs: lhs.spread_out()?,
            rhs: None,
            mask,
            accumulator: Accumulator::First,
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
        if space.count(space.kept).max(space.count(&reduced)) > MAX_POINTS {
            return Err(Stop::limit(format!(
                "a reduction has more results or terms than the limit of {MAX_POINTS}"
            )));
        }
        let acc = acc.map(|acc| match acc {
            Value::Tensor(_) => acc,
            scalar => Tensor::splat(&shape, scalar).into(),
        });
        let may_reorder = self.kind.combiner.rounds() && flags.contains(FastMath::REASSOC);
        let has_other_flags = !FastMath::REASSOC.contains(flags);
        let keeps_order = !may_reorder || env.chooser.seed() == 0;
        if !has_other_flags
            && keeps_order
            && let Some(result) = self
                .dot(space, acc.as_ref())
                .or_else(|| self.fold_packed(space, acc.as_ref()))
        {
            if may_reorder && self.may_round(space.count(&reduced), acc.as_ref()) {
                // This records that another seed may give another result.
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
            let points = terms.iter().map(|&term| results[index] + term);
            Ok(self.combine(points, acc, flags, env)?.into())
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
                .map_or(Value::bool(true), |mask| mask.get(lanes.mask));
            let lhs = match bit.number()?.to_bool() {
                Some(true) => self.lhs.get(lanes.lhs).number()?.clone(),
                Some(false) => continue,
                None => Number::indeterminate(self.kind.width, &[bit.number()?]),
            };
            let Some(rhs) = &self.rhs else {
                terms.push(lhs);
                continue;
            };
            let rhs = rhs.get(lanes.rhs).number()?.clone();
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
        let acc_position = match self.accumulator {
            Accumulator::First => 0,
            Accumulator::Last => terms.len(),
        };
        terms.insert_many(acc_position, acc.clone());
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

    /// The result for seed 0, if the terms are an unmasked sum of products of defined numbers.
    fn dot(&self, space: &Space<'_>, acc: Option<&Value>) -> Option<Tensor> {
        let Kind { width, format, .. } = self.kind;
        let rhs = self.rhs.as_deref()?;
        let acc = acc?;
        require(self.mask.is_none() && self.kind.is_sum() && width <= 64)?;
        let shape = space.shape();
        let mut result_steps: Indices = smallvec![0; space.extents.len()];
        for (&axis, stride) in space.kept.iter().zip(strides_of(&shape)) {
            result_steps[axis] = stride;
        }
        let place = |steps: &[i64]| Placement {
            offset: 0,
            strides: steps.into(),
        };
        let sums_from = |initial: &Tensor| {
            let dot = Dot {
                extents: &sizes_of(space.extents),
                operands: [
                    (&*self.lhs, &place(space.steps.lhs)),
                    (rhs, &place(space.steps.rhs)),
                    (initial, &place(&result_steps)),
                ],
            };
            dot.sums(width, format, false)
        };
        let (Some(format), Accumulator::Last) = (format, self.accumulator) else {
            return sums_from(acc.tensor().ok()?);
        };
        let negative_zeros = Tensor::splat(&shape, float::from_f64(format, -0.0).into());
        let sums = sums_from(&negative_zeros)?.into();
        let totals = map_words([&sums, acc], width, |[sum, acc]| {
            self.kind.apply_word(sum, acc)
        })?;
        totals.tensor().ok().cloned()
    }

    /// The result for seed 0, if all lanes are defined numbers.
    fn fold_packed(&self, space: &Space<'_>, acc: Option<&Value>) -> Option<Tensor> {
        if !meter::allows_shortcuts() {
            return None;
        }
        let acc = match acc {
            Some(acc) => Some(acc.tensor().ok()?.spread_out().ok()?),
            None => None,
        };
        with_lane_type!(self.lhs.packed_width()?, L => self.fold_lanes::<L>(space, acc.as_deref()))
    }

    fn fold_lanes<L: Lane>(&self, space: &Space<'_>, acc: Option<&Tensor>) -> Option<Tensor> {
        /// The outer `None` declines, for an operand that is there but not packed.
        fn packed<L: Lane>(tensor: Option<&Tensor>) -> Option<Option<&[L]>> {
            match tensor {
                Some(tensor) => Some(Some(tensor.packed()?)),
                None => Some(None),
            }
        }
        let lhs = self.lhs.packed::<L>()?;
        let rhs = packed::<L>(self.rhs.as_deref())?;
        let acc = packed::<L>(acc)?;
        let mask = packed::<u8>(self.mask.as_deref())?;
        let product = self.kind.product();
        let is_enabled = |at: &Lanes| mask.is_none_or(|mask| mask[at.mask] != 0);
        let term_at = |at: Lanes| match rhs {
            Some(rhs) => product.apply_word(lhs[at.lhs].into(), rhs[at.rhs].into()),
            None => Some(lhs[at.lhs].into()),
        };
        let offsets = space.points(&space.reduced());
        let mut result = Tensor::zeros(&space.shape(), self.kind.width).ok()?;
        let lanes = result.packed_mut::<L>()?;
        for (index, first) in space.points(space.kept).into_iter().enumerate() {
            meter::spend(offsets.len()).ok()?;
            let points = offsets.iter().map(|&offset| first + offset);
            let terms = points.filter(is_enabled).map(term_at);
            let acc = acc.map(|acc| Some(acc[index].into()));
            let (before, after) = match self.accumulator {
                Accumulator::First => (acc, None),
                Accumulator::Last => (None, acc),
            };
            let all_terms = before.into_iter().chain(terms).chain(after);
            let total = all_terms.reduce(|total, term| self.kind.apply_word(total?, term?));
            lanes[index] = L::truncate(total.flatten()?);
        }
        Some(result)
    }

    /// Whether the order of `count` terms, or a fusion, might change a result. It errs toward yes.
    fn may_round(&self, count: usize, acc: Option<&Value>) -> bool {
        let has_one_order = count + usize::from(acc.is_some()) <= 2 && self.rhs.is_none();
        !has_one_order && self.is_exact_sum(count, acc) != Some(true)
    }

    /// Whether every partial sum is a whole number of units that the format holds exactly. `None`
    /// if that cannot be told.
    fn is_exact_sum(&self, count: usize, acc: Option<&Value>) -> Option<bool> {
        let format = self.kind.float_sum()?;
        require(format.width() >= 16)?;
        let grid_of = |lanes: Option<&Tensor>| match lanes {
            Some(lanes) => Grid::of(format, lanes),
            None => Some(Grid::ONE),
        };
        let lhs = grid_of(Some(&self.lhs))?;
        let rhs = grid_of(self.rhs.as_deref())?;
        let acc = grid_of(acc.and_then(|acc| acc.tensor().ok()))?;
        let unit = f64::min(lhs.unit * rhs.unit, acc.unit);
        let greatest_sum = count as f64 * lhs.greatest * rhs.greatest + acc.greatest;
        Some(greatest_sum < unit * (1u64 << format.precision().min(53)) as f64)
    }
}

/// The evenly spaced numbers on which all lanes of a vector lie.
struct Grid {
    /// The greatest magnitude of a lane.
    greatest: f64,
    /// A power of two from 1 down to 1/128, of which each lane is a whole multiple.
    unit: f64,
}

impl Grid {
    const ONE: Self = Self {
        greatest: 1.0,
        unit: 1.0,
    };
    /// The finest unit is 1 divided by this.
    const FINEST: i64 = 128;

    fn of(format: Format, lanes: &Tensor) -> Option<Self> {
        let lanes = lanes.spread_out().ok()?;
        with_lane_type!(lanes.packed_width()?, L => Self::of_packed(format, lanes.packed::<L>()?))
    }

    fn of_packed<L: Lane>(format: Format, lanes: &[L]) -> Option<Self> {
        let mut greatest = 0.0f64;
        let mut bits_used = Self::FINEST;
        for &lane in lanes {
            let value = float::to_f64_word(format, lane.into())?;
            let scaled = value * Self::FINEST as f64;
            require(scaled as i64 as f64 == scaled)?;
            greatest = greatest.max(value.abs());
            bits_used |= scaled as i64;
        }
        let unit = f64::from(1 << bits_used.trailing_zeros()) / Self::FINEST as f64;
        Some(Self { greatest, unit })
    }
}
