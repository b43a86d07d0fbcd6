//! `cholesky` and `triangular_solve`, on batches of matrices. Each reads just one triangle.

use mliri_machine::plan::OpView;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{Value, Values};
use mliri_machine::{Flow, OpContext, Step, meter};
use mliri_semantics::{Env, Number, freeze};
use num_complex::Complex64;

use super::boundary::{define_arithmetic, element, flag, keyword, tensors};
use super::doubles::Doubles;
use crate::tensors::Element;

pub(super) fn register(ops: &mut Ops) {
    define_arithmetic(
        ops,
        "stablehlo.cholesky",
        |op| Ok(flag(op, "lower")),
        cholesky,
    );
    define_arithmetic(
        ops,
        "stablehlo.triangular_solve",
        Solve::prepare,
        Solve::run,
    );
}

/// Where the element at a row and a column lies in a row-major matrix, or in its transpose.
fn position(columns: usize, is_transposed: bool, row: usize, column: usize) -> usize {
    if is_transposed {
        column * columns + row
    } else {
        row * columns + column
    }
}

/// "If there exists `i` where the input matrix is not an Hermitian positive-definite matrix, then
/// the behavior is undefined." The other triangle of the result is implementation-defined.
///
/// The transpose of an upper factor is the lower factor of the transpose, so one way serves both.
fn cholesky(&is_lower: &bool, cx: &mut OpContext<'_>, operands: Values) -> Step {
    let [a] = tensors(&operands)?;
    let side = a.shape()[a.shape().len() - 1];
    let at = |row, column| position(side, !is_lower, row, column);
    let mut doubles = Doubles::new(cx)?;
    let mut values = doubles.read(a)?;
    for matrix in values.chunks_mut((side * side).max(1)) {
        for row in 0..side {
            meter::spend(row * row)?;
            for column in 0..=row {
                let known = (0..column).map(|k| matrix[at(row, k)] * matrix[at(column, k)].conj());
                let rest = matrix[at(row, column)] - known.sum::<Complex64>();
                matrix[at(row, column)] = if column < row {
                    rest / matrix[at(column, column)].re
                } else if rest.re > 0.0 || (rest.re.is_nan() && !doubles.are_defined()) {
                    rest.re.sqrt().into()
                } else {
                    let message = format!(
                        "the matrix is not positive-definite: its pivot {row} is {}",
                        rest.re
                    );
                    return Err(Stop::ub(Ub::Precondition, message));
                };
                if column < row {
                    matrix[at(column, row)] = Complex64::default();
                }
            }
        }
    }
    let mut result = doubles.write(cx, a.shape(), &values, side * side)?;
    let element = element(cx.result_type(0))?;
    for position in 0..result.len() {
        let [row, column] = [position / side % side, position % side];
        if row != column && (row < column) == is_lower {
            result.set(position, any_value(element, &mut cx.env))?;
        }
    }
    Flow::result(result)
}

/// It is zero with the plain choices.
fn any_value(element: Element, env: &mut Env) -> Value {
    let mut part = || freeze(&Number::undef(element.width()), env).into();
    match element {
        Element::Complex(_) => Value::from_fields(vec![part(), part()]),
        _ => part(),
    }
}

/// `op(a) * x = b`, or `x * op(a) = b`, which is the first with everything transposed.
struct Solve {
    is_left: bool,
    /// Whether the system's matrix is the transpose of `a`.
    is_transposed: bool,
    is_conjugated: bool,
    /// Of the system's matrix.
    is_lower: bool,
    /// Whether the diagonal counts as 1. It is then not read, since an LU factorization keeps its
    /// other factor there.
    has_unit_diagonal: bool,
}

impl Solve {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let is_left = flag(op, "left_side");
        let transposition = keyword(*op, "transpose_a");
        let is_transposed = (transposition != "NO_TRANSPOSE") == is_left;
        Ok(Self {
            is_left,
            is_transposed,
            is_conjugated: transposition == "ADJOINT",
            is_lower: flag(op, "lower") != is_transposed,
            has_unit_diagonal: flag(op, "unit_diagonal"),
        })
    }

    fn run(&self, cx: &mut OpContext<'_>, operands: Values) -> Step {
        let [a, b] = tensors(&operands)?;
        let [.., rows, columns] = *b.shape() else {
            return Err(Stop::invalid("the op needs matrices"));
        };
        if b.is_empty() {
            return Flow::result(operands[1].clone());
        }
        let side = if self.is_left { rows } else { columns };
        let mut doubles = Doubles::new(cx)?;
        let coefficients = doubles.read(a)?;
        let mut values = doubles.read(b)?;
        for (a, x) in coefficients
            .chunks(side * side)
            .zip(values.chunks_mut(rows * columns))
        {
            for system in 0..rows * columns / side {
                meter::spend(side * side)?;
                self.substitute(a, side, x, |index| {
                    position(columns, !self.is_left, index, system)
                });
            }
        }
        Flow::result(doubles.write(cx, b.shape(), &values, rows * columns)?)
    }

    /// Replaces one right-hand side, whose elements lie `at` in `x`, by its solution.
    fn substitute(
        &self,
        a: &[Complex64],
        side: usize,
        x: &mut [Complex64],
        at: impl Fn(usize) -> usize,
    ) {
        let coefficient = |row, column| {
            let value = a[position(side, self.is_transposed, row, column)];
            if self.is_conjugated {
                value.conj()
            } else {
                value
            }
        };
        for step in 0..side {
            let row = if self.is_lower { step } else { side - 1 - step };
            let solved = if self.is_lower { 0..row } else { row + 1..side };
            let known: Complex64 = solved
                .map(|column| coefficient(row, column) * x[at(column)])
                .sum();
            let rest = x[at(row)] - known;
            x[at(row)] = match coefficient(row, row) {
                _ if self.has_unit_diagonal => rest,
                // A real division gives an infinity where a complex one would give a NaN.
                pivot if pivot.im == 0.0 => rest / pivot.re,
                pivot => rest / pivot,
            };
        }
    }
}
