//! Making one input from its position and the seed.

use dashu_int::IBig;
use fastrand::Rng;
use mliri_interp::{NO_OP, Pointer, Result, Shape, Stop, Value, lane_count};
use mliri_ir::Dim;
use mliri_semantics::{Cause, Number, Poison, float};

use super::{CORNER_INPUTS, CORNERS, Inputs, Parameter};
use crate::refinement::leaves::{self, Leaf};

/// The first inputs are small integers, on which floats compare exactly.
const PLAIN_INPUTS: u64 = 16;
const MAX_ELEMENTS: usize = 1 << 24;
const POISON: Poison = Poison {
    cause: Cause::Argument,
    op: NO_OP,
};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Style {
    Small,
    Moderate,
    Hostile,
    /// Each scalar is an extreme of its type. The next scalar has the extreme numbered `next`, and
    /// each further one the extreme `step` after that.
    Corner {
        next: u64,
        step: u64,
    },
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

/// The making of one input.
pub(super) struct Draw<'a> {
    inputs: &'a Inputs<'a>,
    rng: Rng,
    /// The digits that are left of the input's number, when all inputs are tried.
    pub digits: Option<u64>,
    style: Style,
    /// Scalars beside buffers are mostly indices.
    has_buffers: bool,
    has_poison: bool,
    /// Shapes must often agree, so most dynamic extents are this one.
    extent: usize,
    earlier: Vec<(Leaf, Number)>,
}

impl<'a> Draw<'a> {
    pub(super) fn new(inputs: &'a Inputs<'a>, index: u64) -> Self {
        let mut rng = Rng::with_seed(
            Rng::with_seed(inputs.seed).u64(..) ^ index.wrapping_mul(0x9E37_79B9_7F4A_7C15),
        );
        let has_buffers = inputs.has_buffers();
        let style = match rng.u8(0..8) {
            _ if !has_buffers && CORNER_INPUTS.contains(&index) => Style::Corner {
                next: index,
                step: (index - CORNER_INPUTS.start) / CORNERS,
            },
            roll if index < PLAIN_INPUTS || roll < if has_buffers { 4 } else { 1 } => Style::Small,
            roll if roll < if has_buffers { 6 } else { 2 } => Style::Moderate,
            _ => Style::Hostile,
        };
        let fixed: Vec<_> = inputs
            .parameters
            .iter()
            .flat_map(|parameter| parameter.extents.iter().flatten().flatten())
            .collect();
        let extent = match rng.u8(0..8) {
            0..3 if !fixed.is_empty() => *fixed[rng.u32(0..fixed.len() as u32) as usize] as usize,
            _ if index < PLAIN_INPUTS => 2 + index as usize / 4,
            7 => rng.u8(0..=33).into(),
            _ => rng.u8(1..=9).into(),
        };
        let has_poison = inputs.has_poison && style == Style::Hostile && rng.u8(0..8) == 0;
        Self {
            inputs,
            rng,
            digits: None,
            style,
            has_buffers,
            has_poison,
            extent,
            earlier: Vec::new(),
        }
    }

    pub(super) fn argument(&mut self, parameter: &Parameter) -> Result<Value> {
        let Parameter {
            ty,
            pattern,
            extents,
        } = parameter;
        let shape = extents.as_deref().map(|extents| self.shape(extents));
        let elements = shape.as_deref().map_or(0, lane_count);
        if elements.saturating_mul(pattern.len()) > MAX_ELEMENTS {
            return Err(Stop::limit(format!(
                "generating more than {MAX_ELEMENTS} elements for {ty}"
            )));
        }
        let mut leaves = pattern.iter().copied().cycle();
        leaves::build(ty, shape, self.inputs.layout, &mut || {
            Ok(match leaves.next() {
                Some(Leaf::Pointer) | None => Pointer::NULL.into(),
                Some(leaf) if extents.is_some() => self.element(leaf).into(),
                Some(leaf) => self.scalar(leaf).into(),
            })
        })
    }

    fn shape(&mut self, extents: &[Dim]) -> Shape {
        let may_differ = self.style != Style::Small;
        let mut dynamic = || {
            if may_differ && self.rng.u8(0..4) == 0 {
                self.rng.u8(0..=9).into()
            } else {
                self.extent
            }
        };
        extents
            .iter()
            .map(|extent| extent.map_or_else(&mut dynamic, |extent| extent as usize))
            .collect()
    }

    fn pick(&mut self, numbers: &[Number]) -> Option<Number> {
        numbers
            .get(self.rng.u32(0..numbers.len().max(1) as u32) as usize)
            .cloned()
    }

    fn whole(leaf: Leaf, value: i64) -> Number {
        match leaf {
            Leaf::Float(format) => float::from_f64(format, value as f64),
            _ => Number::from_i64(leaf.width(), value),
        }
    }

    fn bits(&mut self, width: u32) -> Number {
        if width <= 64 {
            return Number::from_u64(width, self.rng.u64(..));
        }
        let bytes: Vec<_> = (0..width.div_ceil(8)).map(|_| self.rng.u8(..)).collect();
        Number::from_le_bytes(width, &bytes, &[])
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

    fn element(&mut self, leaf: Leaf) -> Number {
        match (self.style, leaf) {
            (Style::Small, _) => Self::whole(
                leaf,
                self.rng
                    .i64(if self.extent.is_multiple_of(2) { 0 } else { -4 }..=8),
            ),
            (Style::Moderate, Leaf::Integer(_)) => {
                Self::whole(leaf, self.rng.i64(0..self.extent.max(1) as i64))
            }
            (Style::Hostile, _) if self.rng.u8(0..4) == 0 => self.hostile(leaf),
            _ => self.moderate(leaf),
        }
    }

    pub(super) fn scalar(&mut self, leaf: Leaf) -> Number {
        let number = self.any_scalar(leaf);
        match leaf {
            // Narrower formats do not all have a quiet bit.
            Leaf::Float(format) if self.inputs.quiets_nans && format.width() >= 16 => {
                let is_nan = float::to_f64(format, &number).is_some_and(f64::is_nan);
                let bits = number
                    .to_u128()
                    .filter(|_| is_nan)
                    .map(|bits| bits | 1 << (format.precision() - 2));
                bits.map_or(number, |bits| Number::from_u128(format.width(), bits))
            }
            _ => number,
        }
    }

    fn any_scalar(&mut self, leaf: Leaf) -> Number {
        let width = leaf.width();
        if let Some((digits, base)) = self.digits.zip(self.inputs.values_of(leaf)) {
            let digit = digits % base;
            self.digits = Some(digits / base);
            return if digit >> width == 0 {
                Number::from_u64(width, digit)
            } else {
                Number::poison(width, POISON)
            };
        }
        let is_index = self.has_buffers && matches!(leaf, Leaf::Integer(_));
        let number = match self.style {
            Style::Corner { next, step } => {
                self.style = Style::Corner {
                    next: next + step,
                    step,
                };
                corner(leaf, next % CORNERS)
            }
            _ if self.has_poison && self.rng.u8(0..4) == 0 => return Number::poison(width, POISON),
            _ if is_index && self.rng.u8(0..16) > 0 => {
                Self::whole(leaf, self.rng.i64(0..=self.extent as i64))
            }
            Style::Small => Self::whole(leaf, self.rng.i64(-4..=8)),
            Style::Moderate => self.moderate(leaf),
            Style::Hostile => self.hostile(leaf),
        };
        self.earlier.push((leaf, number.clone()));
        number
    }

    fn hostile(&mut self, leaf: Leaf) -> Number {
        let pool = &self.inputs.pools[&leaf];
        let picked = match self.rng.u8(0..16) {
            0..6 => self.pick(&pool.boundaries),
            6..9 => self.pick(&pool.constants),
            9..12 => self.relative(leaf),
            12 => Some(Self::whole(
                leaf,
                self.rng.i64(-8..=i64::from(leaf.width())),
            )),
            13 => Some(self.moderate(leaf)),
            _ => None,
        };
        picked.unwrap_or_else(|| self.bits(leaf.width()))
    }

    /// An earlier scalar again, its neighbour, or its negation.
    fn relative(&mut self, leaf: Leaf) -> Option<Number> {
        let position = self.rng.u32(0..self.earlier.len().max(1) as u32) as usize;
        let value = self
            .earlier
            .get(position)
            .filter(|(kind, _)| *kind == leaf)?
            .1
            .to_bigint()?;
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
