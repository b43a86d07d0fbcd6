//! Numbers to try: the edges of each type, and seeded random ones.

use mliri_ir::Type;
use mliri_semantics::float::{self, Format};
use mliri_semantics::{Cause, Choice, Chooser, Number, Poison};

use crate::kernel::width;

pub const POISON: Poison = Poison {
    cause: Cause::Argument,
    op: mliri_interp::NO_OP,
};

fn ones(count: u32, width: u32) -> Number {
    Number::from_i64(count, -1).extract(0, width)
}

fn bit(position: u32, width: u32) -> Number {
    Number::zero(position)
        .concat(&Number::from_bool(true))
        .extract(0, width)
}

fn fraction_bits(format: Format) -> u32 {
    format.precision() - 1
}

/// An `f80` gets the integer bit that its exponent asks for, since LLVM gives the other encodings
/// no meaning.
fn assemble(format: Format, negative: bool, exponent: u64, fraction: &Number) -> Number {
    let mut low = fraction.extract(0, fraction_bits(format));
    if format == Format::F80 {
        low = low.concat(&Number::from_bool(exponent != 0));
    }
    low.concat(&Number::from_u64(
        format.width() - low.width() - 1,
        exponent,
    ))
    .concat(&Number::from_bool(negative))
}

fn greatest_exponent(format: Format) -> u64 {
    (1 << (format.width() - format.precision() - u32::from(format == Format::F80))) - 1
}

pub fn edges(ty: &Type) -> Vec<Number> {
    let width = width(ty);
    let Some(format) = ty.float_format() else {
        let small = [0, 1, 2, 3, -1, -2, i64::from(width) - 1, width.into()]
            .map(|value| Number::from_i64(width, value));
        let large = [
            bit(width - 1, width),
            ones(width - 1, width),
            bit(width / 2, width),
            ones(width / 2, width),
        ];
        return small.into_iter().chain(large).collect();
    };
    let bits = fraction_bits(format);
    let top = greatest_exponent(format);
    let zero = Number::zero(bits);
    let one = bit(0, bits);
    let full = ones(bits, bits);
    let special = [
        (0, &zero),
        (0, &one),
        (0, &full),
        (1, &zero),
        (top / 2, &one),
        (top - 1, &full),
        (top, &zero),
    ];
    let nans = [(top, &bit(bits - 1, bits)), (top, &one)];
    let mut edges = Vec::new();
    for (negative, sign) in [(false, 1.0), (true, -1.0)] {
        edges.extend(
            special
                .iter()
                .chain(&nans)
                .map(|(exponent, own)| assemble(format, negative, *exponent, own)),
        );
        edges.extend(
            [0.5, 1.0, 1.5, 2.5, 128.0, 2147483648.0]
                .map(|value| float::from_f64(format, sign * value)),
        );
    }
    edges
}

pub struct Random(Chooser);

impl Random {
    pub fn new(seed: u64) -> Self {
        // The chooser's seed 0 always gives 0.
        Self(Chooser::new(seed.max(1)))
    }

    pub fn below(&mut self, bound: usize) -> usize {
        self.0.choose(Choice::Unspecified, bound as u64) as usize
    }

    pub fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())].clone()
    }

    fn bits(&mut self, width: u32) -> Number {
        let bytes: Vec<u8> = (0..width.div_ceil(64))
            .flat_map(|_| self.0.bits(Choice::Unspecified, 64).to_le_bytes())
            .collect();
        Number::from_le_bytes(width, &bytes[..width.div_ceil(8) as usize], &[])
    }

    /// An edge, any bits, or a number of moderate size, so that operands often meet each other.
    pub fn number(&mut self, ty: &Type) -> Number {
        let width = width(ty);
        match (self.below(8), ty.float_format()) {
            (0, _) => self.pick(&edges(ty)),
            (1..=3, None) => self.bits(width),
            (4, None) => Number::from_i64(
                width,
                self.below(2 * width as usize) as i64 - i64::from(width),
            ),
            (_, None) => {
                let length = self.below(width as usize) as u32 + 1;
                self.bits(length)
                    .concat(&Number::from_i64(width, -(self.below(2) as i64)))
                    .extract(0, width)
            }
            (kind, Some(format)) => {
                let top = greatest_exponent(format) as usize;
                let exponent = if kind <= 2 {
                    self.below(top + 1)
                } else {
                    top / 2 - 6 + self.below(18)
                };
                let zeros = if kind == 3 {
                    self.below(fraction_bits(format) as usize) as u32
                } else {
                    0
                };
                let fraction = Number::zero(zeros).concat(&self.bits(width));
                assemble(format, self.below(2) == 1, exponent as u64, &fraction)
            }
        }
    }

    /// As [`Self::number`], but now and then poison, undef, or undef in some bits.
    pub fn flawed_number(&mut self, ty: &Type) -> Number {
        let width = width(ty);
        match self.below(16) {
            0 => Number::poison(width, POISON),
            1 => Number::undef(width),
            2 => Number::from_masked(
                width,
                self.number(ty).to_masked().0,
                self.bits(width).to_masked().0,
            ),
            _ => self.number(ty),
        }
    }
}
