//! Drawing numbers, and values that are made of them.

use dashu_int::IBig;
use fastrand::Rng;
use mliri_interp::{NO_OP, Pointer, Result, Shape, Tensor, Value};
use mliri_ir::{DataLayout, Type};
use mliri_semantics::float::Format;
use mliri_semantics::{Cause, Number, Poison, float};
use smallvec::SmallVec;

use super::CORNERS;
use super::pool::Pools;
use crate::refinement::leaves::{self, Leaf};

pub(super) const POISON: Poison = Poison {
    cause: Cause::Argument,
    op: NO_OP,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Style {
    /// Small integers, on which floats compare exactly.
    Small,
    /// Floats of one magnitude, which saturate no activation function and so hide no constant.
    Scaled(Scale),
    Moderate,
    Hostile,
    /// Each scalar is an extreme of its type. The next scalar has the extreme numbered `next`, and
    /// each further one the extreme `step` after that.
    Corner {
        next: u64,
        step: u64,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scale {
    /// As the weights of a network are set, so that products keep their magnitude.
    FanIn,
    /// So small that an epsilon matters.
    Tiny,
    /// Another power of two for each tensor.
    Mixed,
    /// Between 0 and 1, where roots and logarithms are defined.
    Positive,
}

/// One of the [`CORNERS`] extremes of a type.
fn corner(leaf: Leaf, which: u64) -> Number {
    if let Leaf::Float(format) = leaf {
        let extremes = [0.0, -0.0, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];
        return float::from_f64(format, extremes[which as usize]);
    }
    let least = IBig::ONE << leaf.width().saturating_sub(1) as usize;
    let extremes = [0.into(), 1.into(), (-1).into(), &least - 1, least];
    Number::from_bigint(leaf.width(), &extremes[which as usize])
}

fn whole(leaf: Leaf, value: i64) -> Number {
    match leaf {
        Leaf::Float(format) => float::from_f64(format, value as f64),
        _ => Number::from_i64(leaf.width(), value),
    }
}

pub(crate) struct ScalarSource<'a> {
    pub rng: Rng,
    pools: &'a Pools,
    pub style: Style,
    /// Shapes must often agree, so most dynamic extents are this one.
    pub extent: usize,
    /// Integers beside buffers are mostly indices.
    pub is_beside_buffers: bool,
    pub has_poison: bool,
    pub has_undef: bool,
    /// The least and the greatest number that the user allows.
    pub bounds: Option<[f64; 2]>,
    /// The range of the floats of the tensor that is being made, in [`Style::Scaled`].
    span: [f64; 2],
    earlier: SmallVec<[(Leaf, Number); 4]>,
}

impl<'a> ScalarSource<'a> {
    pub fn new(pools: &'a Pools, seed: u64, style: Style, extent: usize) -> Self {
        Self {
            rng: Rng::with_seed(seed),
            pools,
            style,
            extent,
            is_beside_buffers: false,
            has_poison: false,
            has_undef: false,
            bounds: None,
            span: [-1.0, 1.0],
            earlier: SmallVec::new(),
        }
    }

    /// `shape` is that of a tensor or memref, and `pattern` has the leaves of the type. Pointers
    /// are null.
    pub fn value(
        &mut self,
        ty: &Type,
        shape: Option<Shape>,
        pattern: &[Leaf],
        layout: &DataLayout,
    ) -> Result<Value> {
        let is_shaped = shape.is_some();
        self.choose_span(shape.as_deref().unwrap_or_default());
        let has_scalar_elements = ty.element().is_some_and(|it| it.bit_width().is_some());
        if let (Some(shape), &[leaf], true) = (&shape, pattern, has_scalar_elements) {
            return self.numbers(shape, leaf).map(Value::from);
        }
        let mut leaves = pattern.iter().copied().cycle();
        leaves::build(ty, shape, layout, &mut || {
            Ok(match leaves.next() {
                Some(Leaf::Pointer) | None => Pointer::NULL.into(),
                Some(leaf) if is_shaped => self.element(leaf).into(),
                Some(leaf) => self.scalar(leaf).into(),
            })
        })
    }

    /// A tensor of numbers. Most large ones are of `f32`, and those are made in place.
    fn numbers(&mut self, shape: &[usize], leaf: Leaf) -> Result<Tensor> {
        let is_tame = matches!(self.style, Style::Small | Style::Scaled(_));
        let is_unrestricted = !self.has_poison && !self.has_undef && self.bounds.is_none();
        if leaf == Leaf::Float(Format::F32) && is_tame && is_unrestricted && !shape.contains(&0) {
            let mut tensor = Tensor::zeros(shape, leaf.width())?;
            if let Some(lanes) = tensor.packed_mut::<u32>() {
                lanes.fill_with(|| (self.tame_float() as f32).to_bits());
                return Ok(tensor);
            }
        }
        Tensor::from_fn(shape, |_| Ok(self.element(leaf).into()))
    }

    /// An element in [`Style::Small`] or [`Style::Scaled`].
    fn tame_float(&mut self) -> f64 {
        let [low, high] = self.span;
        match self.style {
            Style::Small => self.small_element() as f64,
            _ => low + self.rng.f64() * (high - low),
        }
    }

    /// In half of the inputs none is negative.
    fn small_element(&mut self) -> i64 {
        let least = if self.extent.is_multiple_of(2) { 0 } else { -4 };
        self.rng.i64(least..=8)
    }

    fn choose_span(&mut self, shape: &[usize]) {
        let Style::Scaled(scale) = self.style else {
            return;
        };
        let magnitude = match (scale, shape) {
            (Scale::FanIn, [.., rows, _]) => (3.0 / (*rows).max(3) as f64).sqrt(),
            (Scale::FanIn | Scale::Positive, _) => 1.0,
            (Scale::Tiny, _) => 1.0 / 256.0,
            (Scale::Mixed, _) => 2.0 / f64::from(1 << self.rng.u8(0..10)),
        };
        let low = if scale == Scale::Positive {
            0.0
        } else {
            -magnitude
        };
        self.span = [low, magnitude];
    }

    fn pick(&mut self, numbers: &[Number]) -> Option<Number> {
        numbers
            .get(self.rng.u32(0..numbers.len().max(1) as u32) as usize)
            .cloned()
    }

    fn bits(&mut self, width: u32) -> Number {
        if width <= 64 {
            return Number::from_u64(width, self.rng.u64(..));
        }
        let bytes: Vec<_> = (0..width.div_ceil(8)).map(|_| self.rng.u8(..)).collect();
        Number::from_le_bytes(width, &bytes, &[])
    }

    fn between(&mut self, leaf: Leaf, [low, high]: [f64; 2]) -> Number {
        match leaf {
            Leaf::Float(format) => float::from_f64(format, low + self.rng.f64() * (high - low)),
            _ => whole(
                leaf,
                self.rng
                    .i64(low.ceil() as i64..=high.max(low.ceil()) as i64),
            ),
        }
    }

    fn moderate(&mut self, leaf: Leaf) -> Number {
        match leaf {
            Leaf::Float(format) => {
                let scale = f64::from(1 << self.rng.u8(0..8));
                float::from_f64(format, (self.rng.f64() - 0.5) * scale)
            }
            _ => Number::from_i64(leaf.width(), self.rng.i64(..) >> self.rng.u8(0..64)),
        }
    }

    /// Poison or undef, now and then, in an input that may have them.
    fn flaw(&mut self, leaf: Leaf) -> Option<Number> {
        if !(self.has_poison || self.has_undef) || self.rng.u8(0..3) > 0 {
            return None;
        }
        Some(match self.has_undef {
            true => Number::undef(leaf.width()),
            false => Number::poison(leaf.width(), POISON),
        })
    }

    fn element(&mut self, leaf: Leaf) -> Number {
        if let Some(flawed) = self.flaw(leaf) {
            return flawed;
        }
        let number = match (self.style, leaf) {
            (Style::Small | Style::Scaled(_), Leaf::Float(format)) => {
                float::from_f64(format, self.tame_float())
            }
            (Style::Small, _) => whole(leaf, self.small_element()),
            (Style::Moderate | Style::Scaled(_), Leaf::Integer(_)) => {
                whole(leaf, self.rng.i64(0..self.extent.max(1) as i64))
            }
            (Style::Hostile, _) if self.rng.u8(0..4) == 0 => self.hostile(leaf),
            _ => self.moderate(leaf),
        };
        self.allowed(leaf, number)
    }

    pub fn scalar(&mut self, leaf: Leaf) -> Number {
        if let Some(flawed) = self.flaw(leaf) {
            return flawed;
        }
        let is_index = self.is_beside_buffers && matches!(leaf, Leaf::Integer(_));
        let number = match (self.style, leaf) {
            (Style::Corner { next, step }, _) => {
                self.style = Style::Corner {
                    next: next + step,
                    step,
                };
                corner(leaf, next % CORNERS)
            }
            _ if is_index && self.rng.u8(0..16) > self.index_odds() => {
                whole(leaf, self.rng.i64(0..=self.extent as i64))
            }
            (Style::Scaled(_), Leaf::Float(_)) => self.between(leaf, self.span),
            (Style::Small | Style::Scaled(_), _) => whole(leaf, self.rng.i64(-4..=8)),
            (Style::Moderate, _) => self.moderate(leaf),
            (Style::Hostile, _) => self.hostile(leaf),
        };
        let number = self.allowed(leaf, number);
        self.earlier.push((leaf, number.clone()));
        number
    }

    /// In how many of 16 cases, less one, an integer beside buffers is drawn as any other.
    fn index_odds(&self) -> u8 {
        if self.style == Style::Hostile { 7 } else { 0 }
    }

    /// The number, or another if the settings rule it out.
    fn allowed(&mut self, leaf: Leaf, number: Number) -> Number {
        let pools = self.pools;
        if self.bounds.is_none() && !pools.is_finite && !pools.quiets_nans {
            return number;
        }
        let value = match leaf {
            Leaf::Float(format) => float::to_f64(format, &number),
            Leaf::Integer(1) => number.to_u64().map(|bit| bit as f64),
            _ => number.to_i64().map(|value| value as f64),
        };
        let value = value.unwrap_or(f64::NAN);
        match (leaf, self.bounds) {
            (_, Some([low, high])) if !(low..=high).contains(&value) => match self.rng.u8(0..4) {
                0 => self.between(leaf, [low, low]),
                1 => self.between(leaf, [high.floor().max(low), high]),
                _ => self.between(leaf, [low, high]),
            },
            (Leaf::Float(_), _) if pools.is_finite && !value.is_finite() => whole(leaf, 1),
            // Narrower formats do not all have a quiet bit.
            (Leaf::Float(format), _)
                if pools.quiets_nans && value.is_nan() && format.width() >= 16 =>
            {
                let quiet = number
                    .to_u128()
                    .map(|bits| bits | 1 << (format.precision() - 2));
                quiet.map_or(number, |bits| Number::from_u128(format.width(), bits))
            }
            _ => number,
        }
    }

    fn hostile(&mut self, leaf: Leaf) -> Number {
        let pool = self.pools.of(leaf);
        let picked = match self.rng.u8(0..16) {
            0..6 => pool.and_then(|pool| self.pick(&pool.boundaries)),
            6..9 => pool.and_then(|pool| self.pick(&pool.constants)),
            9..12 => self.relative(leaf),
            12 => Some(whole(leaf, self.rng.i64(-8..=i64::from(leaf.width())))),
            13 => Some(self.moderate(leaf)),
            _ => None,
        };
        picked.unwrap_or_else(|| self.bits(leaf.width()))
    }

    /// An earlier scalar again, its neighbour, or its negation.
    fn relative(&mut self, leaf: Leaf) -> Option<Number> {
        let position = self.rng.u32(0..self.earlier.len().max(1) as u32) as usize;
        let (_, earlier) = self
            .earlier
            .get(position)
            .filter(|(kind, _)| *kind == leaf)?;
        let value = earlier.to_bigint()?;
        let related = match (self.rng.u8(0..6), leaf) {
            (0, _) => value + 1,
            (1, _) => value - 1,
            (2, Leaf::Float(format)) => value + (IBig::ONE << (format.width() - 1) as usize),
            (2, _) => -value,
            _ => value,
        };
        Some(Number::from_bigint(leaf.width(), &related))
    }
}

/// Picks bits for those of an operand that are undef, mostly the extremes of its type. `seed` tells
/// the uses apart.
pub(crate) fn resolve_undef(value: Value, seed: u64) -> Result<Value> {
    fn resolve(value: &Value, rng: &mut Rng) -> Result<Value> {
        Ok(match value {
            _ if !value.contains(mliri_interp::Indeterminate::Undef) => value.clone(),
            Value::Number(number) => {
                let width = number.width();
                let picked = match rng.u64(0..2 * CORNERS) {
                    which @ ..CORNERS => corner(Leaf::Integer(width), which),
                    _ => Number::from_u128(width, rng.u128(..)),
                };
                let (bits, undef) = number.to_masked();
                Number::from_biguint(width, &(bits | (picked.to_masked().0 & undef))).into()
            }
            Value::Fields(fields) => {
                let fields = fields.iter().map(|field| resolve(field, rng));
                Value::from_fields(fields.collect::<Result<_>>()?)
            }
            Value::Tensor(lanes) => {
                let lane = |index| resolve(&lanes.get(index), rng);
                Tensor::from_fn(lanes.shape(), lane)?.into()
            }
            _ => value.clone(),
        })
    }
    resolve(&value, &mut Rng::with_seed(seed).fork())
}
