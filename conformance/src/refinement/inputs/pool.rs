//! The values of a type that are most likely to tell two programs apart.

use dashu_int::IBig;
use fastrand::Rng;
use mliri_interp::Program;
use mliri_ir::{AffineExpr, Attr, AttrKind};
use mliri_semantics::Number;
use mliri_semantics::float::{self, Format};

use crate::refinement::leaves::Leaf;
use crate::refinement::symbols::descendants;

/// Of each program.
const MAX_CONSTANTS: usize = 64;

const MAX_SIZES: usize = 64;
/// A constant outside this range is not tried as an extent.
const SIZES: std::ops::RangeInclusive<i64> = 2..=4096;

/// What the numbers of all inputs are drawn from.
#[derive(Clone, Default)]
pub(crate) struct Pools {
    constants: Vec<(Leaf, Number)>,
    by_leaf: Vec<(Leaf, Pool)>,
    /// The extents, offsets and bounds that the programs mention.
    sizes: Vec<usize>,
    pub(super) is_finite: bool,
    pub(super) quiets_nans: bool,
}

impl Pools {
    pub(super) fn of_programs(programs: &[&Program]) -> Self {
        let mut sizes = Vec::new();
        let mut note = |size: i64| {
            let is_new = SIZES.contains(&size) && !sizes.contains(&(size as usize));
            if is_new && sizes.len() < MAX_SIZES {
                sizes.push(size as usize);
            }
        };
        for op in programs
            .iter()
            .flat_map(|it| it.functions())
            .flat_map(descendants)
        {
            for value in op.results().chain(op.operands()) {
                let ty = value.ty();
                let extents = ty.ranked_shape().into_iter().flatten().flatten().copied();
                let lanes = ty.static_shape().into_iter().flatten().map(|it| it as i64);
                extents.chain(lanes).for_each(&mut note);
            }
            for (_, attribute) in op.attributes() {
                sizes_in(attribute, &mut note);
            }
        }
        Self {
            constants: constants_of(programs),
            sizes,
            ..Self::default()
        }
    }

    pub(super) fn add(&mut self, leaf: Leaf) {
        if self.of(leaf).is_none() {
            self.by_leaf.push((leaf, Pool::new(leaf, &self.constants)));
        }
    }

    pub(super) fn add_address(&mut self, address: u64) {
        for (leaf, pool) in &mut self.by_leaf {
            if *leaf == Leaf::Integer(64) {
                let both = [address, address.wrapping_neg()];
                pool.constants
                    .extend(both.map(|it| Number::from_u64(64, it)));
            }
        }
    }

    pub(super) fn of(&self, leaf: Leaf) -> Option<&Pool> {
        let found = self.by_leaf.iter().find(|(known, _)| *known == leaf);
        found.map(|(_, pool)| pool)
    }

    /// An extent at one of the programs' sizes, or past it, where a second tile begins.
    pub(super) fn size(&self, rng: &mut Rng) -> usize {
        let greatest = self.sizes.iter().copied().max().unwrap_or(16);
        let picked = self.sizes.get(rng.usize(..self.sizes.len().max(1)));
        let picked = picked.copied().unwrap_or(greatest);
        match rng.u8(0..8) {
            0..3 => picked,
            3 => picked + 1,
            4 => 2 * picked + rng.usize(0..2),
            5 => greatest + picked,
            _ => greatest + 1,
        }
    }
}

fn sizes_in(attribute: &Attr, note: &mut impl FnMut(i64)) {
    let listed = attribute.as_dense_array().into_iter().flatten().copied();
    listed.chain(attribute.as_i64()).for_each(&mut *note);
    let maps = attribute.as_affine_map().into_iter();
    let mut pending: Vec<_> = maps.flat_map(|map| map.results.iter()).collect();
    while let Some(expression) = pending.pop() {
        match expression {
            AffineExpr::Constant(value) => note(value.saturating_abs()),
            AffineExpr::Binary(_, left, right) => pending.extend([&**left, &**right]),
            _ => {}
        }
    }
}

/// The interesting values of one kind of scalar.
#[derive(Clone, Default)]
pub(super) struct Pool {
    pub boundaries: Vec<Number>,
    /// The programs' constants and their neighbours.
    pub constants: Vec<Number>,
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
            // Doubled, as an index is by its scale, this wraps round to the same as the constant.
            let alias = &value + power(width.max(1) - 1);
            [-&value, value, alias].into_iter().chain(shifted)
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
                .flat_map(|centre| beside(centre, &[-1, 0, 0, 1])),
        );
        let least_normal = Number::from_u128(width, 1 << (format.precision() - 1));
        boundaries.extend(beside(least_normal, &[-1, 0]));
        let values = constants.iter().filter_map(|(leaf, number)| match leaf {
            Leaf::Float(source) => float::to_f64(*source, number),
            _ => number.to_i64().map(|value| value as f64),
        });
        Self {
            boundaries,
            constants: values
                .flat_map(signed)
                .flat_map(|centre| beside(centre, &[-1, 0, 0, 1]))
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
