//! The inputs to try: all of them where there are few, and otherwise those most likely to tell
//! programs apart.
//!
//! Each is a function of the seed and its index alone.

use std::collections::HashMap;
use std::ops::Range;

use dashu_int::IBig;
use fastrand::Rng;
use mliri_interp::{NO_OP, Pointer, Program, Result, Shape, Stop, Value};
use mliri_ir::{AttrKind, DataLayout, Dim, Type, TypeKind};
use mliri_semantics::float::{self, Format};
use mliri_semantics::{Cause, Number, Poison};

use super::Settings;
use super::enumeration::Enumeration;
use super::interface::Interface;
use super::leaves::{self, Leaf};
use super::symbols::descendants;

const DEFAULT_COUNT: u64 = 100_000;
/// The first inputs are small integers, on which floats compare exactly.
const PLAIN_INPUTS: u64 = 16;
/// Where all parameters are scalars, these inputs put the extremes of each type among the first.
const CORNER_INPUTS: Range<u64> = 4..4 + 2 * CORNERS;
const CORNERS: u64 = 5;
/// An enumeration starts with this many of the inputs that sampling would give.
const SAMPLED_FIRST: u64 = 1 << 10;
const MAX_CONSTANTS: usize = 64;
const MAX_ELEMENTS: usize = 1 << 24;
/// The elements behind a pointer.
const BUFFER_LENGTH: usize = 64;
const POISON: Poison = Poison {
    cause: Cause::Argument,
    op: NO_OP,
};

/// The interesting values of one kind of scalar.
#[derive(Default)]
struct Pool {
    boundaries: Vec<Number>,
    /// The programs' constants and their neighbours.
    constants: Vec<Number>,
}

impl Pool {
    fn new(leaf: Leaf, constants: &[(Leaf, Number)]) -> Self {
        match leaf {
            Leaf::Integer(width) => Self::of_integers(width, constants),
            Leaf::Float(format) => Self::of_floats(format, constants),
            Leaf::Pointer => Self::default(),
        }
    }

    fn of_integers(width: u32, constants: &[(Leaf, Number)]) -> Self {
        let around =
            |value: IBig| [-1, 0, 1].map(|step| Number::from_bigint(width, &(&value + step)));
        let power = |exponent: u32| IBig::ONE << exponent as usize;
        let centres = [
            0.into(),
            0.into(),
            1.into(),
            power(width.max(1) - 1),
            power(width.max(1) - 1),
            width.into(),
        ];
        let narrower = [width / 2, 7, 8, 15, 16, 31, 32]
            .into_iter()
            .filter(|&exponent| exponent + 1 < width);
        let boundaries = centres
            .iter()
            .chain(&centres)
            .cloned()
            .chain(narrower.map(power))
            .flat_map(around)
            .collect();
        let values = constants.iter().filter_map(|(leaf, number)| match leaf {
            Leaf::Float(format) => {
                float::to_f64(*format, number).map(|value| (value as i64).into())
            }
            _ => number.to_bigint(),
        });
        let with_kin = |value: IBig| {
            let shifted = u32::try_from(&value)
                .ok()
                .filter(|&amount| amount < width)
                .map(power);
            [-&value, value].into_iter().chain(shifted)
        };
        Self {
            boundaries,
            constants: values.flat_map(with_kin).flat_map(around).collect(),
        }
    }

    fn of_floats(format: Format, constants: &[(Leaf, Number)]) -> Self {
        let width = format.width();
        let beside = |number: Number, steps: &'static [i128]| {
            let bits = number.to_u128().unwrap_or_default();
            steps
                .iter()
                .map(move |&step| Number::from_u128(width, bits.wrapping_add_signed(step)))
        };
        let signed = |value: f64| [value, -value].map(|value| float::from_f64(format, value));
        let exact = (1u128 << format.precision()) as f64;
        let plain = [
            0.0,
            0.0,
            0.5,
            1.5,
            2.0,
            2.5,
            exact / 2.0,
            exact,
            128.0,
            2147483648.0,
            f64::NAN,
            f64::NAN,
        ];
        let mut boundaries: Vec<_> = plain.into_iter().flat_map(signed).collect();
        boundaries.extend(signed(0.0).into_iter().flat_map(|zero| beside(zero, &[1])));
        boundaries.extend(
            [1.0, f64::INFINITY]
                .into_iter()
                .flat_map(signed)
                .flat_map(|own| beside(own, &[-1, 0, 0, 1])),
        );
        let least_normal = Number::from_u128(width, 1 << (format.precision() - 1));
        boundaries.extend(beside(least_normal, &[-1, 0]));
        let values = constants.iter().filter_map(|(leaf, number)| match leaf {
            Leaf::Float(own) => float::to_f64(*own, number),
            _ => number.to_i64().map(|value| value as f64),
        });
        Self {
            boundaries,
            constants: values
                .flat_map(signed)
                .flat_map(|own| beside(own, &[-1, 0, 0, 1]))
                .collect(),
        }
    }
}

fn constants_of(programs: &[&Program]) -> Vec<(Leaf, Number)> {
    let mut constants = Vec::new();
    for program in programs {
        let known = constants.len();
        let ops = program.functions().flat_map(descendants);
        for attr in ops
            .filter(|op| op.name().ends_with("constant"))
            .filter_map(|op| op.attr("value"))
        {
            let (ty, numbers) = match attr.kind() {
                AttrKind::Number { value, ty } => (ty, vec![value.clone()]),
                AttrKind::Dense(dense) => {
                    let Some(width) = dense.ty.lane().bit_width().filter(|&width| width > 0) else {
                        continue;
                    };
                    let lanes = dense.bytes.chunks(width.div_ceil(8) as usize).take(4);
                    (
                        dense.ty.lane(),
                        lanes
                            .map(|bytes| Number::from_le_bytes(width, bytes, &[]))
                            .collect(),
                    )
                }
                _ => continue,
            };
            for number in numbers {
                let constant = (
                    ty.float_format()
                        .map_or(Leaf::Integer(number.width()), Leaf::Float),
                    number,
                );
                if constants.len() - known < MAX_CONSTANTS && !constants.contains(&constant) {
                    constants.push(constant);
                }
            }
        }
    }
    constants
}

struct Parameter {
    ty: Type,
    pattern: Vec<Leaf>,
    /// The extents of a tensor or buffer.
    extents: Option<Vec<Dim>>,
}

pub(crate) struct Inputs<'p> {
    layout: &'p DataLayout,
    given: Option<Vec<Value>>,
    parameters: Vec<Parameter>,
    pools: HashMap<Leaf, Pool>,
    seed: u64,
    asked: u64,
    /// The order of the inputs, if all are to be tried.
    all: Option<Enumeration>,
    has_poison: bool,
    quiets_nans: bool,
}

impl<'p> Inputs<'p> {
    pub fn new(
        interface: &Interface<'p>,
        programs: &[&Program],
        settings: &Settings,
    ) -> Result<Self> {
        let mut inputs = Self {
            layout: interface.layout,
            given: interface.given.clone(),
            parameters: Vec::new(),
            pools: HashMap::new(),
            seed: settings.options.seed,
            asked: settings.inputs.unwrap_or(DEFAULT_COUNT),
            all: None,
            has_poison: !settings.spares_poison,
            quiets_nans: settings.quiets_nans,
        };
        if inputs.is_given() {
            return Ok(inputs);
        }
        let constants = constants_of(programs);
        for parameter in &interface.parameters {
            let ty = parameter.held.clone();
            let pattern = leaves::of_type(&ty, inputs.layout)?;
            let extents = match ty.kind() {
                _ if leaves::is_pointer(&parameter.declared) => {
                    Some(vec![Some(BUFFER_LENGTH as i64)])
                }
                TypeKind::Tensor { shape, .. } | TypeKind::MemRef { shape, .. } => {
                    Some(shape.clone().unwrap_or(vec![None]))
                }
                _ => None,
            };
            for &leaf in &pattern {
                inputs
                    .pools
                    .entry(leaf)
                    .or_insert_with(|| Pool::new(leaf, &constants));
            }
            inputs.parameters.push(Parameter {
                ty,
                pattern,
                extents,
            });
        }
        inputs.all = inputs.enumeration();
        Ok(inputs)
    }

    fn has_buffers(&self) -> bool {
        self.parameters
            .iter()
            .any(|parameter| parameter.extents.is_some())
    }

    fn leaves(&self) -> impl Iterator<Item = Leaf> {
        self.parameters
            .iter()
            .flat_map(|parameter| parameter.pattern.iter().copied())
    }

    /// How many values a scalar has. Poison counts as the last.
    fn values_of(&self, leaf: Leaf) -> Option<u64> {
        Some(1u64.checked_shl(leaf.width())? + u64::from(self.has_poison))
    }

    /// An order of all the inputs, if there are no more than were asked for.
    fn enumeration(&self) -> Option<Enumeration> {
        if self.has_buffers() {
            return None;
        }
        let count = self
            .leaves()
            .try_fold(1u64, |count, leaf| count.checked_mul(self.values_of(leaf)?))?;
        let samples = count.clamp(CORNER_INPUTS.end, SAMPLED_FIRST);
        let sampled = (0..samples).filter_map(|index| self.number_of_sample(index));
        (count <= self.asked).then(|| Enumeration::new(count, sampled))
    }

    /// The number that has the scalars of a sampled input as its digits, the first lowest.
    fn number_of_sample(&self, index: u64) -> Option<u64> {
        let mut draw = Draw::new(self, index);
        let mut number = 0;
        let mut place = 1;
        for leaf in self.leaves() {
            let base = self.values_of(leaf)?;
            number += place * draw.scalar(leaf).to_u64().unwrap_or(base - 1);
            place *= base;
        }
        Some(number)
    }

    pub fn len(&self) -> u64 {
        match &self.all {
            _ if self.is_given() => 1,
            Some(all) => all.len(),
            None => self.asked,
        }
    }

    /// How many inputs must be tried, however slow they are, to get past the extremes.
    pub fn essential_count(&self) -> u64 {
        if self.has_buffers() {
            0
        } else {
            CORNER_INPUTS.end
        }
    }

    pub fn asked(&self) -> u64 {
        self.asked
    }

    pub fn is_given(&self) -> bool {
        self.given.is_some()
    }

    pub fn is_exhaustive(&self) -> bool {
        self.all.is_some()
    }

    pub fn get(&self, index: u64) -> Result<Vec<Value>> {
        if let Some(given) = &self.given {
            return Ok(given.clone());
        }
        let mut draw = Draw::new(self, index);
        draw.digits = self.all.as_ref().map(|all| all.get(index));
        self.parameters
            .iter()
            .map(|parameter| draw.argument(parameter))
            .collect()
    }
}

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
struct Draw<'a> {
    inputs: &'a Inputs<'a>,
    rng: Rng,
    /// The digits that are left of the input's number, when all inputs are tried.
    digits: Option<u64>,
    style: Style,
    /// Scalars beside buffers are mostly indices.
    has_buffers: bool,
    has_poison: bool,
    /// Shapes must often agree, so most dynamic extents are this one.
    extent: usize,
    earlier: Vec<(Leaf, Number)>,
}

impl<'a> Draw<'a> {
    fn new(inputs: &'a Inputs<'a>, index: u64) -> Self {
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
            .flat_map(|own| own.extents.iter().flatten().flatten())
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

    fn argument(&mut self, parameter: &Parameter) -> Result<Value> {
        let Parameter {
            ty,
            pattern,
            extents,
        } = parameter;
        let shape = extents.as_deref().map(|extents| self.shape(extents));
        let elements = shape.as_deref().map_or(0, leaves::count);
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

    fn scalar(&mut self, leaf: Leaf) -> Number {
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
            .filter(|(own, _)| *own == leaf)?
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
