//! Matrix products. Factors are widened to the type of the sums, which is at least `f32`, and are
//! added along the contracted axis in order.

use std::borrow::Cow;

use mliri_ir::Type;
use mliri_kit::dot::Dot;
use mliri_kit::lanewise::{lane_format, lane_width, map_numbers, map_words};
use mliri_kit::slice::Placement;
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Tensor, Value};
use mliri_machine::{Flow, OpContext, meter};
use mliri_semantics::float::{self, BinaryOp, Classes, FastMath, Format, FreeSum, Rounding};
use mliri_semantics::{Env, Number, int};
use rustc_hash::FxHashMap;

use super::elementwise::{convert, convert_rounding};
use super::reductions::is_regrouped;
use crate::attributes::setting;
use crate::hardware::matrix::TF32_BITS;

pub(super) fn register(ops: &mut Ops) {
    ops.define(
        "tt.dot",
        |op| Ok((op.all_named(["a", "b", "c"])?, Multiplication::prepare(op)?)),
        |(operands, multiplication), cx| {
            let [a, b, c] = operands.map(|operand| cx.read(operand));
            Flow::result(multiplication.apply(cx, [a?, b?, c?])?)
        },
    );
}

/// How `c + a × b` is computed, by the op's types and its `inputPrecision`.
pub(super) enum Multiplication {
    Integers {
        factor_widths: [u32; 2],
        sum_width: u32,
    },
    Floats {
        factor_formats: [Format; 2],
        result_format: Format,
        precision: Precision,
    },
}

/// What a product of `f32` does to its factors.
#[derive(Clone, Copy)]
pub(super) enum Precision {
    Full,
    /// They lose the bits that `tf32` lacks.
    Tf32,
    /// Each is split into so many parts of a narrow format.
    Split {
        narrow: Format,
        part_count: usize,
    },
}

impl Precision {
    fn of(op: OpView<'_>) -> Self {
        const TF32: i64 = 0;
        const TF32_X3: i64 = 1;
        const BF16_X3: i64 = 3;
        const BF16_X6: i64 = 4;
        let split = |narrow, part_count| Self::Split { narrow, part_count };
        match setting(op, "inputPrecision") {
            Some(TF32) => Self::Tf32,
            Some(TF32_X3) => split(Format::TF32, 2),
            Some(BF16_X3) => split(Format::BF16, 2),
            Some(BF16_X6) => split(Format::BF16, 3),
            _ => Self::Full,
        }
    }
}

/// The format in which the sums of a result are kept.
fn sum_format(result: Format) -> Format {
    if result.width() > 32 {
        result
    } else {
        Format::F32
    }
}

impl Multiplication {
    pub fn prepare(op: OpView<'_>) -> Result<Self> {
        Self::new(op, op.result_type()?, Precision::of(op))
    }

    /// For a unit that multiplies an `f32` only as a `tf32`.
    pub fn by_tensor_core(op: OpView<'_>, result: &Type) -> Result<Self> {
        Self::new(op, result, Precision::Tf32)
    }

    fn new(op: OpView<'_>, result: &Type, of_singles: Precision) -> Result<Self> {
        // A factor is a tensor, or a descriptor of one in shared memory.
        let tile = |factor: Operand| -> Type {
            let ty = op.type_of(factor);
            ty.memdesc_tile().unwrap_or_else(|| ty.clone())
        };
        let [a, b] = op.all_named(["a", "b"])?.map(tile);
        let Some(result_format) = result.lane().float_format() else {
            return Ok(Self::Integers {
                factor_widths: [lane_width(&a)?, lane_width(&b)?],
                sum_width: lane_width(result)?,
            });
        };
        let factor_formats = [lane_format(&a)?, lane_format(&b)?];
        let is_single =
            factor_formats == [Format::F32; 2] && sum_format(result_format) == Format::F32;
        let precision = if is_single {
            of_singles
        } else {
            Precision::Full
        };
        Ok(Self::Floats {
            factor_formats,
            result_format,
            precision,
        })
    }

    pub fn apply(&self, cx: &mut OpContext<'_>, [a, b, c]: [Value; 3]) -> Result<Value> {
        match *self {
            Self::Integers {
                factor_widths: [of_a, of_b],
                sum_width,
            } => {
                let a = resize(&a, of_a, sum_width, &mut cx.env)?;
                let b = resize(&b, of_b, sum_width, &mut cx.env)?;
                accumulate(cx, [&a, &b, &c], sum_width, None)
            }
            Self::Floats {
                factor_formats: [of_a, of_b],
                result_format,
                precision,
            } => {
                let format = sum_format(result_format);
                let a = convert(&a, of_a, format, &mut cx.env)?;
                let b = convert(&b, of_b, format, &mut cx.env)?;
                let c = convert(&c, result_format, format, &mut cx.env)?;
                let sums = match precision {
                    Precision::Full => accumulate(cx, [&a, &b, &c], format.width(), Some(format))?,
                    Precision::Tf32 => accumulate_singles(cx, [&as_tf32(&a)?, &as_tf32(&b)?, &c])?,
                    Precision::Split { narrow, part_count } => {
                        multiply_in_parts(cx, [a, b, c], narrow, part_count)?
                    }
                };
                convert(&sums, format, result_format, &mut cx.env)
            }
        }
    }
}

/// Sign-extends or truncates each lane.
fn resize(value: &Value, from: u32, to: u32, env: &mut Env) -> Result<Value> {
    let cast = if to < from {
        int::Cast::Trunc
    } else {
        int::Cast::SExt
    };
    let flags = int::Flags::NONE;
    match map_words([value], to, |[a]| int::cast_word(cast, from, to, flags, a)) {
        Some(quick) => Ok(quick),
        None => map_numbers([value], |[a]| Ok(int::cast(cast, to, flags, a, env))),
    }
}

fn as_tf32(value: &Value) -> Result<Value> {
    if let Some(quick) = map_words([value], 32, |[bits]| Some(bits & TF32_BITS)) {
        return Ok(quick);
    }
    map_numbers([value], |[lane]| match lane.to_u64() {
        Some(bits) => Ok(Number::from_u64(32, bits & TF32_BITS)),
        None => Ok(lane.clone()),
    })
}

/// Applies an operation to each pair of `f32` lanes.
pub(super) fn combine_singles(op: BinaryOp, a: &Value, b: &Value, env: &mut Env) -> Result<Value> {
    map_numbers([a, b], |[a, b]| {
        Ok(float::binary(op, Format::F32, FastMath::NONE, a, b, env))
    })
}

/// Gives `f32` tensors, greatest first, whose lanes fit the narrow format and nearly sum to
/// `whole`.
fn split(whole: Value, narrow: Format, part_count: usize, env: &mut Env) -> Result<Vec<Value>> {
    let mut parts = Vec::new();
    let mut rest = whole;
    for _ in 0..part_count {
        let rounding = match narrow {
            Format::TF32 if parts.is_empty() => Rounding::NearestAway,
            Format::TF32 => Rounding::TowardZero,
            _ => Rounding::NearestEven,
        };
        let narrowed = convert_rounding(&rest, Format::F32, narrow, rounding, env)?;
        let part = convert_rounding(&narrowed, narrow, Format::F32, rounding, env)?;
        rest = combine_singles(BinaryOp::Sub, &rest, &part, env)?;
        parts.push(part);
    }
    Ok(parts)
}

/// Triton's `F32DotTC`: each factor is split into parts of a narrow type, and the least products
/// are left out. The corrections count as zero where they are NaN, which an infinite factor makes
/// them.
fn multiply_in_parts(
    cx: &mut OpContext<'_>,
    [a, b, c]: [Value; 3],
    narrow: Format,
    part_count: usize,
) -> Result<Value> {
    let a = split(a, narrow, part_count, &mut cx.env)?;
    let b = split(b, narrow, part_count, &mut cx.env)?;
    let mut corrections: Value = Tensor::zeros(c.tensor()?.shape(), 32)?.into();
    for (left, right) in [(1, 1), (2, 0), (0, 2), (1, 0), (0, 1)] {
        if left + right < part_count {
            corrections = accumulate_singles(cx, [&a[left], &b[right], &corrections])?;
        }
    }
    let corrections = map_numbers([&corrections], |[sum]| {
        match float::is_class(Format::F32, Classes::NAN, sum).to_bool() {
            Some(true) => Ok(Number::zero(32)),
            _ => Ok(sum.clone()),
        }
    })?;
    let product = accumulate_singles(cx, [&a[0], &b[0], &corrections])?;
    combine_singles(BinaryOp::Add, &product, &c, &mut cx.env)
}

/// `c + a × b`, where all three have lanes of `f32`.
pub(super) fn accumulate_singles(cx: &mut OpContext<'_>, operands: [&Value; 3]) -> Result<Value> {
    accumulate(cx, operands, 32, Some(Format::F32))
}

/// `c + a × b`, where all three have lanes of this width, which are integers if there is no format.
fn accumulate(
    cx: &mut OpContext<'_>,
    [a, b, c]: [&Value; 3],
    width: u32,
    format: Option<Format>,
) -> Result<Value> {
    let [a, b, c] = [a.tensor()?, b.tensor()?, c.tensor()?];
    let (&[.., rows, depth], &[.., columns]) = (a.shape(), b.shape()) else {
        return Err(Stop::invalid("the factors of a product must be matrices"));
    };
    let product = Product {
        batches: c.len() / (rows * columns),
        rows,
        columns,
        depth,
        width,
        format,
        is_backwards: format.is_some() && is_regrouped(cx),
    };
    Ok(product.add(cx, [a, b, c])?.into())
}

/// A batch of matrix products.
struct Product {
    batches: usize,
    rows: usize,
    columns: usize,
    /// The extent of the contracted axis.
    depth: usize,
    width: u32,
    format: Option<Format>,
    /// The terms are added from last to first, to show how much their order matters.
    is_backwards: bool,
}

/// The first lane that is not defined in each row, column or other line that has one.
type UndefinedLanes = FxHashMap<usize, Number>;

/// Replaces the lanes that are not defined with zeros. `line_of` says to which line a lane belongs.
fn without_undefined(
    tensor: &Tensor,
    line_of: impl Fn(usize) -> usize,
) -> Result<(Cow<'_, Tensor>, UndefinedLanes)> {
    let mut clean = tensor.spread_out()?;
    let mut undefined = UndefinedLanes::default();
    if !clean.is_packed() {
        for (lane, value) in tensor.iter().enumerate() {
            let number = value.number()?;
            if !number.is_defined() {
                clean
                    .to_mut()
                    .set(lane, Number::zero(number.width()).into())?;
                undefined
                    .entry(line_of(lane))
                    .or_insert_with(|| number.clone());
            }
        }
    }
    Ok((clean, undefined))
}

impl Product {
    /// An undefined factor, such as a masked-off load gives, spoils only its own row or column.
    fn add(&self, cx: &mut OpContext<'_>, [a, b, c]: [&Tensor; 3]) -> Result<Tensor> {
        let &Self {
            rows,
            columns,
            depth,
            ..
        } = self;
        // Rows and columns are numbered through all the matrices of the batch.
        let column_of = |lane: usize, height| lane / (height * columns) * columns + lane % columns;
        let (a, by_row) = without_undefined(a, |lane| lane / depth)?;
        let (b, by_column) = without_undefined(b, |lane| column_of(lane, depth))?;
        let (c, by_lane) = without_undefined(c, |lane| lane)?;
        let mut sums = self.add_defined(cx, [&a, &b, &c])?;
        if by_row.is_empty() && by_column.is_empty() && by_lane.is_empty() {
            return Ok(sums);
        }
        for lane in 0..sums.len() {
            let undefined = [
                by_row.get(&(lane / columns)),
                by_column.get(&column_of(lane, rows)),
                by_lane.get(&lane),
            ];
            let undefined: Vec<_> = undefined.into_iter().flatten().collect();
            if !undefined.is_empty() {
                sums.set(lane, Number::indeterminate(self.width, &undefined).into())?;
            }
        }
        Ok(sums)
    }

    fn add_defined(&self, cx: &mut OpContext<'_>, operands: [&Tensor; 3]) -> Result<Tensor> {
        let is_perturbed = self.format.is_some() && cx.env.chooser.perturbs();
        if !is_perturbed && let Some(sums) = self.add_packed(operands) {
            return Ok(sums);
        }
        let Some(format) = self.format else {
            return Err(Stop::unsupported(format!(
                "a product of {}-bit integers",
                self.width
            )));
        };
        let [_, _, c] = operands;
        Tensor::from_fn(c.shape(), |lane| {
            Ok(self.sum_at(lane, format, operands, &mut cx.env)?.into())
        })
    }

    /// The fast path, which declines what its kernels cannot compute exactly.
    fn add_packed(&self, [a, b, c]: [&Tensor; 3]) -> Option<Tensor> {
        let extents = [self.batches, self.rows, self.columns, self.depth];
        let extents @ [_, rows, columns, depth] = extents.map(|extent| extent as i64);
        let (first, step) = if self.is_backwards {
            (depth - 1, -1)
        } else {
            (0, 1)
        };
        let place = |offset, strides: [i64; 4]| Placement {
            offset,
            strides: strides.into(),
        };
        let of_a = place(first, [rows * depth, depth, 0, step]);
        let of_b = place(first * columns, [depth * columns, 0, 1, step * columns]);
        let of_c = place(0, [rows * columns, columns, 1, 0]);
        let dot = Dot {
            extents: &extents,
            operands: [(a, &of_a), (b, &of_b), (c, &of_c)],
        };
        dot.sums(self.width, self.format, false)
    }

    /// One lane of the result, term by term.
    fn sum_at(
        &self,
        lane: usize,
        format: Format,
        [a, b, c]: [&Tensor; 3],
        env: &mut Env,
    ) -> Result<Number> {
        let &Self {
            rows,
            columns,
            depth,
            ..
        } = self;
        meter::spend(depth)?;
        let row = lane / columns;
        let column = lane % columns;
        let is_perturbed = env.chooser.perturbs();
        let mut sum = c.get(lane).number()?.clone();
        let mut free_sum = FreeSum::new(format);
        free_sum.add(&sum);
        for step in 0..depth {
            let term = if self.is_backwards {
                depth - 1 - step
            } else {
                step
            };
            let left = a.get(row * depth + term);
            let right = b.get((row / rows * depth + term) * columns + column);
            let [left, right] = [left.number()?, right.number()?];
            if is_perturbed {
                free_sum.add_product(left, right);
            } else {
                let product =
                    float::binary(BinaryOp::Mul, format, FastMath::NONE, left, right, env);
                sum = float::binary(BinaryOp::Add, format, FastMath::NONE, &sum, &product, env);
            }
        }
        Ok(if is_perturbed {
            free_sum.perturbed(env)
        } else {
            sum
        })
    }
}
