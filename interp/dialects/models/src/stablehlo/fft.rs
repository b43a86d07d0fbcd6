//! `fft`: Fourier transforms along the last dimensions.

use mliri_ir::stablehlo::list;
use mliri_kit::shape::shape_of;
use mliri_machine::plan::OpView;
use mliri_machine::registry::Ops;
use mliri_machine::stop::Result;
use mliri_machine::value::Values;
use mliri_machine::{Flow, OpContext, Step};
use num_complex::Complex64;

use super::boundary::{define_arithmetic, keyword, result_sizes, tensors};
use super::doubles::Doubles;
use crate::tensors::fourier::{Direction, Pair, transform};
use crate::tensors::moving;

pub(super) fn register(ops: &mut Ops) {
    define_arithmetic(ops, "stablehlo.fft", Fft::prepare, Fft::run);
}

struct Fft {
    is_inverse: bool,
    /// How many dimensions are transformed.
    rank: usize,
}

impl Fft {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            is_inverse: matches!(keyword(*op, "fft_type"), "IFFT" | "IRFFT"),
            rank: list(*op, "fft_length").len(),
        })
    }

    fn run(&self, cx: &mut OpContext<'_>, operands: Values) -> Step {
        let [operand] = tensors(&operands)?;
        let sizes = result_sizes(cx, &operands)?;
        if sizes.contains(&0) {
            return Flow::result(moving::empty(&sizes)?);
        }
        let mut doubles = Doubles::new(cx)?;
        let values = doubles.read(operand)?;
        let mut pairs: Vec<Pair> = values.iter().map(|z| [z.re, z.im]).collect();
        let shape = shape_of(&sizes)?;
        let last = shape.len() - 1;
        let first = shape.len() - self.rank;
        let lengths = [operand.shape()[last], shape[last]];
        let mut divisor = 1.0;
        if self.is_inverse {
            for axis in first..last {
                transform(&mut pairs, operand.shape(), axis, Direction::Inverse)?;
            }
            pairs = with_length(&pairs, lengths);
            transform(&mut pairs, &shape, last, Direction::Inverse)?;
            divisor = shape[first..].iter().product::<usize>() as f64;
        } else {
            transform(&mut pairs, operand.shape(), last, Direction::Forward)?;
            pairs = with_length(&pairs, lengths);
            for axis in (first..last).rev() {
                transform(&mut pairs, &shape, axis, Direction::Forward)?;
            }
        }
        let scaled = pairs
            .iter()
            .map(|&[re, im]| Complex64::new(re, im) / divisor);
        let values: Vec<_> = scaled.collect();
        Flow::result(doubles.write(cx, &shape, &values, shape[first..].iter().product())?)
    }
}

/// Takes rows of `from` elements to rows of `to`. The transform of real numbers is symmetric, and
/// only its first half is held, so the other is dropped or restored.
fn with_length(pairs: &[Pair], [from, to]: [usize; 2]) -> Vec<Pair> {
    let element = |row: &[Pair], index: usize| {
        row.get(index).copied().unwrap_or_else(|| {
            let [re, im] = row[to - index];
            [re, -im]
        })
    };
    let rows = pairs.chunks(from);
    rows.flat_map(|row| (0..to).map(move |index| element(row, index)))
        .collect()
}
