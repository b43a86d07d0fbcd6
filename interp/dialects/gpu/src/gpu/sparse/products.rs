//! The products of cuSPARSE as MLIR calls them: `C += op(A) * op(B)`, with the terms of each sum in
//! any order.

use std::collections::{BTreeMap, BTreeSet};

use mliri_ir::Type;
use mliri_kit::combining::Combiner;
use mliri_kit::memref::view::View;
use mliri_machine::OpContext;
use mliri_machine::plan::OpView;
use mliri_machine::stop::{Result, Stop};
use mliri_semantics::float::{self, BinaryOp as Float, FastMath};
use mliri_semantics::int::{self, BinaryOp as Int};
use mliri_semantics::{Env, Number};

use super::storage::{Matrix, Scheme, load, store};
use crate::attributes::keyword;
use crate::hardware::broken;

/// For each row and column that has any, the terms of its sum, of the op's `computeType`.
pub(super) type Terms = BTreeMap<(u64, u64), Vec<Number>>;

/// The function `op` that a product applies to one of its factors.
#[derive(Clone, Copy)]
enum Mode {
    Plain,
    Transposed,
}

impl Mode {
    fn of(op: OpView<'_>, name: &str) -> Self {
        match keyword(op, name) {
            "" => Self::Plain,
            _ => Self::Transposed,
        }
    }

    fn apply(self, [row, column]: [u64; 2]) -> [u64; 2] {
        match self {
            Self::Plain => [row, column],
            Self::Transposed => [column, row],
        }
    }
}

/// A factor after its mode has been applied.
struct Factor {
    shape: [u64; 2],
    /// The columns and the entries of each row that has any.
    rows: BTreeMap<u64, Vec<(u64, Number)>>,
}

/// What an op's attributes say about its product.
pub(super) struct Multiplication {
    compute_type: Type,
    mode_a: Mode,
    mode_b: Mode,
    multiply: Combiner,
    add: Combiner,
}

impl Multiplication {
    pub fn prepare(op: OpView<'_>) -> Result<Self> {
        let Some(compute_type) = op.required("computeType")?.as_type() else {
            return Err(Stop::invalid("`computeType` must be a type"));
        };
        let [multiply, add] = match compute_type.float_format() {
            Some(_) => [Float::Mul, Float::Add].map(Combiner::Float),
            None => [Int::Mul, Int::Add].map(Combiner::Int),
        };
        Ok(Self {
            compute_type: compute_type.clone(),
            mode_a: Mode::of(op, "modeA"),
            mode_b: Mode::of(op, "modeB"),
            multiply,
            add,
        })
    }

    /// The value at a position of the matrix, in the type of the computation.
    fn entry(&self, cx: &mut OpContext<'_>, matrix: &Matrix, position: u64) -> Result<Number> {
        let element = matrix.values.element();
        if element.bit_width().is_none() {
            return Err(Stop::unsupported(format!("a sparse product of {element}")));
        }
        let value = load(cx, &matrix.values, position)?;
        cast(&value, element, &self.compute_type, &mut cx.env)
    }

    fn is_zero(&self, value: &Number) -> bool {
        let sign_bits = u32::from(self.compute_type.float_format().is_some());
        value.extract(0, value.width() - sign_bits).to_u64() == Some(0)
    }

    fn factor(&self, cx: &mut OpContext<'_>, matrix: &Matrix, mode: Mode) -> Result<Factor> {
        let mut rows = BTreeMap::<_, Vec<_>>::new();
        let mut nonzeros_by_quad = BTreeMap::<_, u32>::new();
        for (row, column, position) in matrix.places(cx)? {
            let value = self.entry(cx, matrix, position)?;
            if matches!(matrix.scheme, Scheme::TwoOfFour) && !self.is_zero(&value) {
                let nonzeros = nonzeros_by_quad.entry((row, column / 4)).or_default();
                *nonzeros += 1;
                if *nonzeros > 2 {
                    return Err(Stop::unsupported(
                        "pruning a matrix that is not already 2:4 sparse",
                    ));
                }
            }
            let [row, column] = mode.apply([row, column]);
            rows.entry(row).or_default().push((column, value));
        }
        let shape = mode.apply(matrix.shape());
        Ok(Factor { shape, rows })
    }

    /// The terms of `op(A) * op(B)`, which must have the shape of C, at the places that are wanted.
    pub fn multiply(
        &self,
        cx: &mut OpContext<'_>,
        [a, b, c]: &[Matrix; 3],
        is_wanted: impl Fn(&(u64, u64)) -> bool,
    ) -> Result<Terms> {
        let left = self.factor(cx, a, self.mode_a)?;
        let right = self.factor(cx, b, self.mode_b)?;
        let [rows, k] = left.shape;
        let [depth, columns] = right.shape;
        if k != depth || [rows, columns] != c.shape() {
            let [height, width] = c.shape();
            return Err(broken(format!(
                "{rows}x{k} times {depth}x{columns} does not give a matrix of {height}x{width}"
            )));
        }
        let format = self.compute_type.float_format();
        let mut terms = Terms::new();
        for (&row, entries) in &left.rows {
            for (inner, x) in entries {
                for (column, y) in right.rows.get(inner).into_iter().flatten() {
                    let place = (row, *column);
                    if is_wanted(&place) {
                        let term = self.multiply.apply(format, x, y, &mut cx.env)?;
                        terms.entry(place).or_default().push(term);
                    }
                }
            }
        }
        Ok(terms)
    }

    /// Stores the sum of the terms as the value at a position of the matrix.
    fn store_sum(
        &self,
        cx: &mut OpContext<'_>,
        matrix: &Matrix,
        position: u64,
        terms: Vec<Number>,
    ) -> Result<()> {
        let format = self.compute_type.float_format();
        let add = |a: Result<Number>, b: Result<Number>, env: &mut Env| {
            self.add.apply(format, &a?, &b?, env)
        };
        let terms = terms.into_iter().map(Ok);
        let sum = match format {
            Some(_) => float::reduce_unordered(terms.collect(), &mut cx.env, add),
            None => terms.reduce(|a, b| add(a, b, &mut cx.env)),
        };
        let Some(sum) = sum else { return Ok(()) };
        let sum = cast(
            &sum?,
            &self.compute_type,
            matrix.values.element(),
            &mut cx.env,
        )?;
        store(cx, &matrix.values, position, sum)
    }

    /// SpMV, SpMM and SDDMM: each entry that C stores gains that of the product.
    pub fn accumulate(&self, cx: &mut OpContext<'_>, matrices: &[Matrix; 3]) -> Result<()> {
        let [_, _, c] = matrices;
        let places = c.places(cx)?;
        let stored: BTreeSet<_> = places
            .iter()
            .map(|&(row, column, _)| (row, column))
            .collect();
        let mut terms = self.multiply(cx, matrices, |place| stored.contains(place))?;
        for (row, column, position) in places {
            let mut products = terms.remove(&(row, column)).unwrap_or_default();
            products.insert(0, self.entry(cx, c, position)?);
            self.store_sum(cx, c, position, products)?;
        }
        Ok(())
    }

    /// The last step of SpGEMM: C, in CSR, becomes the product.
    pub fn copy_out(&self, cx: &mut OpContext<'_>, c: &Matrix, terms: Terms) -> Result<()> {
        let Scheme::Rows {
            starts,
            columns,
            block: [1, 1],
        } = &c.scheme
        else {
            return Err(broken(
                "the result of a product of two sparse matrices must be in CSR",
            ));
        };
        let [row_count, _] = c.size;
        let mut terms = terms.into_iter().peekable();
        let mut position = 0;
        store_index(cx, starts, 0, 0)?;
        for row in 0..row_count {
            while let Some(((_, column), products)) =
                terms.next_if(|((term_row, _), _)| *term_row == row)
            {
                store_index(cx, columns, position, column)?;
                self.store_sum(cx, c, position, products)?;
                position += 1;
            }
            store_index(cx, starts, row + 1, position)?;
        }
        Ok(())
    }
}

fn store_index(cx: &mut OpContext<'_>, buffer: &View, position: u64, index: u64) -> Result<()> {
    let width = buffer.element().bit_width().unwrap_or(64);
    store(cx, buffer, position, Number::from_u64(width, index))
}

fn cast(value: &Number, from: &Type, to: &Type, env: &mut Env) -> Result<Number> {
    match (from.float_format(), to.float_format(), to.bit_width()) {
        (Some(from), Some(to), _) => Ok(float::convert(from, to, FastMath::NONE, value, env)),
        (None, None, Some(width)) => Ok(int::cast(
            int::Cast::SExt,
            width,
            int::Flags::NONE,
            value,
            env,
        )),
        _ => Err(Stop::unsupported(format!(
            "a sparse product that takes {from} to {to}"
        ))),
    }
}
