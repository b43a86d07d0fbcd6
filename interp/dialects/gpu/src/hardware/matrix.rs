//! The product that every matrix unit computes, and how registers hold the entries.
//!
//! PTX leaves the order and the rounding of the sums open. Here each is computed in `f64` and
//! rounded once; where that is inexact it is a choice, to nearest or toward zero. Sums of `f64` are
//! chains of fused multiply-adds.

use mliri_ir::{Type, TypeKind};
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Tensor, Value};
use mliri_semantics::float::{self, Format, Rounding};
use mliri_semantics::{Choice, Env, Number};

use super::convert::canonical;

/// The bits of an `f32` that a matrix unit reads as a `tf32`. It ignores the others.
pub(crate) const TF32_BITS: u64 = 0xFFFF_E000;

/// The type of a matrix's entries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Entry {
    Float(Format),
    /// An `f32` of which only [`TF32_BITS`] count.
    Tf32,
    Signed(u32),
    Unsigned(u32),
}

impl Entry {
    /// By its name in PTX.
    pub fn from_name(name: &str) -> Option<Self> {
        Some(match name {
            "f16" | "bf16" | "f32" | "f64" => Self::Float(Format::from_name(name)?),
            "tf32" => Self::Tf32,
            "e4m3" => Self::Float(Format::F8E4M3FN),
            "e5m2" => Self::Float(Format::F8E5M2),
            "s4" | "s8" | "s32" => Self::Signed(name[1..].parse().ok()?),
            "b1" | "u4" | "u8" => Self::Unsigned(name[1..].parse().ok()?),
            _ => return None,
        })
    }

    /// For a scalar type of MLIR, of at most 64 bits. A signless integer counts as signed.
    pub fn of(ty: &Type) -> Option<Self> {
        match *ty.kind() {
            TypeKind::Float(format) if format.width() <= 64 => Some(Self::Float(format)),
            TypeKind::Integer {
                width: width @ 1..=32,
                sign: mliri_ir::IntegerSign::Unsigned,
            } => Some(Self::Unsigned(width)),
            TypeKind::Integer {
                width: width @ 1..=32,
                ..
            } => Some(Self::Signed(width)),
            _ => None,
        }
    }

    /// No unit multiplies an `f32` but as a `tf32`.
    pub fn as_factor(self) -> Self {
        if self == Self::Float(Format::F32) {
            Self::Tf32
        } else {
            self
        }
    }

    pub fn width(self) -> u32 {
        match self {
            Self::Float(format) => format.width(),
            Self::Tf32 => 32,
            Self::Signed(width) | Self::Unsigned(width) => width,
        }
    }

    fn value(self, entry: &Number) -> Option<f64> {
        match self {
            Self::Float(format) => {
                float::to_f64_word(format, entry.to_u64()?).or_else(|| float::to_f64(format, entry))
            }
            Self::Tf32 => Some(f32::from_bits((entry.to_u64()? & TF32_BITS) as u32).into()),
            Self::Signed(_) => entry.to_i64().map(|value| value as f64),
            Self::Unsigned(_) => entry.to_u64().map(|value| value as f64),
        }
    }
}

/// The extents that a name such as `m16n8k16` gives.
pub(crate) fn shape(name: &str) -> Option<[usize; 3]> {
    let (m, rest) = name.strip_prefix('m')?.split_once('n')?;
    let (n, k) = rest.split_once('k')?;
    let extent = |text: &str| text.parse::<u16>().ok().map(usize::from);
    Some([extent(m)?, extent(n)?, extent(k)?])
}

/// `D = A * B + C`, where A is `m` by `k`, and B is `k` by `n`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Product {
    pub m: usize,
    pub n: usize,
    pub k: usize,
    pub a: Entry,
    pub b: Entry,
    pub c: Entry,
    pub d: Entry,
    /// An integer result is clamped, and does not wrap.
    pub saturates: bool,
    /// Single bits are combined by `xor` in place of `and`.
    pub is_xor: bool,
    /// `A * B` is subtracted.
    pub is_negated: bool,
}

impl Product {
    pub fn new([m, n, k]: [usize; 3], a: Entry, b: Entry, sums: Entry) -> Self {
        Self {
            m,
            n,
            k,
            a,
            b,
            c: sums,
            d: sums,
            saturates: false,
            is_xor: false,
            is_negated: false,
        }
    }

    /// A, C and the result are given row by row, and B column by column. With no C, it is zero. An
    /// entry of the result is undef or poison if any of its terms is.
    pub fn compute(
        &self,
        a: &[Number],
        b: &[Number],
        c: Option<&[Number]>,
        env: &mut Env,
    ) -> Vec<Number> {
        let lines = |entries: &'_ [Number], entry: Entry| -> Vec<Option<Vec<f64>>> {
            entries
                .chunks(self.k)
                .map(|line| line.iter().map(|bits| entry.value(bits)).collect())
                .collect()
        };
        let rows = lines(a, self.a);
        let columns = lines(b, self.b);
        let entry = |position: usize| {
            let row = position / self.n;
            let column = position % self.n;
            let initial = c.map_or(Some(0.0), |c| self.c.value(&c[position]));
            let (Some(left), Some(right), Some(initial)) = (&rows[row], &columns[column], initial)
            else {
                let factors = a[row * self.k..][..self.k]
                    .iter()
                    .chain(&b[column * self.k..][..self.k]);
                return Number::indeterminate(
                    self.d.width(),
                    &factors.chain(c.map(|c| &c[position])).collect::<Vec<_>>(),
                );
            };
            self.round(self.sum(left, right, initial), env)
        };
        (0..self.m * self.n).map(entry).collect()
    }

    /// As [`Self::compute`], where each run of entries along a line is first multiplied by its
    /// scale.
    pub fn compute_scaled(
        &self,
        [a, b]: [&[Number]; 2],
        [scales_of_a, scales_of_b]: [&[Number]; 2],
        scale_format: Format,
        c: Option<&[Number]>,
        env: &mut Env,
    ) -> Vec<Number> {
        let scaled = |entries: &[Number], ty: Entry, scales: &[Number]| -> Vec<Number> {
            let run = entries.len() / scales.len();
            let scale_entry = |(index, entry): (usize, &Number)| {
                let scale = &scales[index / run];
                let factors = ty.value(entry).zip(Entry::Float(scale_format).value(scale));
                match factors {
                    Some((entry, scale)) => Number::from_f64(entry * scale),
                    None => Number::indeterminate(64, &[entry, scale]),
                }
            };
            entries.iter().enumerate().map(scale_entry).collect()
        };
        let exact = Self {
            a: Entry::Float(Format::F64),
            b: Entry::Float(Format::F64),
            ..*self
        };
        let a = scaled(a, self.a, scales_of_a);
        let b = scaled(b, self.b, scales_of_b);
        exact.compute(&a, &b, c, env)
    }

    fn sum(&self, left: &[f64], right: &[f64], initial: f64) -> f64 {
        let pairs = left.iter().zip(right);
        let sign = if self.is_negated { -1.0 } else { 1.0 };
        match self.d {
            _ if self.is_xor => initial + pairs.filter(|(a, b)| a != b).count() as f64,
            Entry::Float(Format::F64) => {
                pairs.fold(initial, |sum, (a, b)| libm::fma(sign * a, *b, sum))
            }
            _ => pairs.fold(initial, |sum, (a, b)| sum + sign * a * b),
        }
    }

    /// Whether an inexact sum is rounded to nearest or truncated is left open, so it is a choice.
    fn round(&self, sum: f64, env: &mut Env) -> Number {
        let Entry::Float(format) = self.d else {
            let integer = if self.saturates {
                (sum as i32).into()
            } else {
                sum as i64
            };
            return Number::from_i64(self.d.width(), integer);
        };
        let nearest = float::from_f64_word(format, sum).map_or_else(
            || float::from_f64(format, sum),
            |bits| Number::from_u64(format.width(), bits),
        );
        if sum.is_nan() {
            canonical(format, nearest)
        } else if self.d.value(&nearest) != Some(sum)
            && env.chooser.either(Choice::Approximation, false, true)
        {
            float::convert(
                Format::F64,
                format,
                Rounding::TowardZero,
                &Number::from_f64(sum),
                env,
            )
        } else {
            nearest
        }
    }
}

/// The entries of `width` bits that some registers hold, lowest first. They may be scalars, vectors
/// or structs.
pub(crate) fn unpack(registers: &[Value], width: u32) -> Result<Vec<Number>> {
    let mut entries = Vec::new();
    for register in registers {
        append_entries(register, width, &mut entries)?;
    }
    Ok(entries)
}

fn append_entries(register: &Value, width: u32, entries: &mut Vec<Number>) -> Result<()> {
    let bits = match register {
        Value::Fields(fields) => {
            return fields
                .iter()
                .try_for_each(|field| append_entries(field, width, entries));
        }
        Value::Tensor(lanes) => {
            return lanes
                .iter()
                .try_for_each(|lane| append_entries(&lane, width, entries));
        }
        scalar => scalar.number()?,
    };
    if !bits.width().is_multiple_of(width) {
        return Err(Stop::invalid(format!(
            "{} bits cannot hold entries of {width}",
            bits.width()
        )));
    }
    let offsets = (0..bits.width()).step_by(width as usize);
    entries.extend(offsets.map(|offset| bits.extract(offset, width)));
    Ok(())
}

/// The inverse of [`unpack`]: the value of type `ty` that holds exactly these entries. They may
/// also be wider than its scalars.
pub(crate) fn pack(entries: &[Number], ty: &Type) -> Result<Value> {
    let mut reader = BitReader { entries, used: 0 };
    match reader.value(ty) {
        Some(value) if reader.entries.is_empty() => Ok(value),
        _ => Err(Stop::invalid(format!(
            "{ty} does not hold the {} entries of the result",
            entries.len()
        ))),
    }
}

/// Reads the bits of some entries as one sequence, lowest first.
struct BitReader<'a> {
    /// The entries that have bits left.
    entries: &'a [Number],
    /// How many bits of the first entry have been read.
    used: u32,
}

impl BitReader<'_> {
    fn value(&mut self, ty: &Type) -> Option<Value> {
        if let Some(fields) = ty.fields() {
            let fields = fields.iter().map(|field| self.value(field));
            return fields.collect::<Option<_>>().map(Value::from_fields);
        }
        if let TypeKind::Vector { element, .. } = ty.kind() {
            let extents = ty.static_shape()?.into_iter();
            let shape: Vec<_> = extents.map(|extent| extent as usize).collect();
            let lane_count = shape.iter().copied().try_fold(1, usize::checked_mul)?;
            let lanes: Vec<_> = (0..lane_count)
                .map(|_| self.value(element))
                .collect::<Option<_>>()?;
            let vector = Tensor::from_fn(&shape, |lane| Ok(lanes[lane].clone()));
            return vector.ok().map(Value::from);
        }
        self.number(ty.bit_width()?).map(Value::from)
    }

    fn number(&mut self, width: u32) -> Option<Number> {
        let mut number = Number::zero(0);
        while number.width() < width {
            let (first, rest) = self.entries.split_first()?;
            let count = (width - number.width()).min(first.width() - self.used);
            number = number.concat(&first.extract(self.used, count));
            self.used += count;
            if self.used == first.width() {
                self.entries = rest;
                self.used = 0;
            }
        }
        Some(number)
    }
}

/// The row and column of a lane's entry in an accumulator of 16 rows, or of 8 by 8. Every matrix
/// unit has this layout.
pub(crate) fn accumulator_place(lane: usize, entry: usize) -> (usize, usize) {
    (
        lane / 4 + 8 * (entry / 2 % 2),
        2 * (lane % 4) + entry % 2 + 8 * (entry / 4),
    )
}

/// A thread must bring exactly `count` entries of the matrix `name`.
pub(super) fn require_entries(
    entries: &[Number],
    count: usize,
    entry: Entry,
    name: &str,
) -> Result<()> {
    if entries.len() == count && entries.iter().all(|bits| bits.width() == entry.width()) {
        return Ok(());
    }
    Err(Stop::invalid(format!(
        "each thread holds {count} entries of {} bits of {name}, not {}",
        entry.width(),
        entries.len()
    )))
}
