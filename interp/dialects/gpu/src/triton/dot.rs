//! Matrix products. Factors are widened to the type of the sums, which is at least `f32`, and are
//! added along the contracted axis in order.

use mliri_ir::Type;
use mliri_kit::dot::Dot;
use mliri_kit::lanewise::{self, lane_format, lane_width, map_numbers, map_words};
use mliri_kit::slice::Placement;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Tensor, Value};
use mliri_machine::{Flow, OpContext, Step, meter};
use mliri_semantics::float::{self, BinaryOp, Classes, FastMath, Format, FreeSum, Rounding};
use mliri_semantics::{Env, Number, int};

use super::elementwise::{convert, unpack_nibbles};
use super::grouped_operand;
use super::reductions::is_regrouped;
use crate::hardware::matrix::TF32_BITS;
use crate::operands::{is_off, setting};

pub(super) fn register(ops: &mut Ops) {
    ops.add("tt.dot", |cx| {
        let operands = lanewise::operands(cx)?;
        let types = [0, 1].map(|index| cx.operand_type(index).lane());
        Flow::result(multiply(cx, operands, types)?)
    });
    ops.add("tt.dot_scaled", scaled);
}

/// `c + a × b` for the running op, which has the result's type and the `inputPrecision`. `types`
/// are the factors'.
pub(super) fn multiply(
    cx: &mut OpContext<'_>,
    [a, b, c]: [Value; 3],
    types: [&Type; 2],
) -> Result<Value> {
    let Some(result) = cx.result_type(0).lane().float_format() else {
        let width = lane_width(cx.result_type(0))?;
        let [a, b] = [
            extend(&a, types[0], width, &mut cx.env)?,
            extend(&b, types[1], width, &mut cx.env)?,
        ];
        return accumulate(cx, [&a, &b, &c], width, None);
    };
    let formats = [lane_format(types[0])?, lane_format(types[1])?];
    let format = if result.width() > 32 {
        result
    } else {
        Format::F32
    };
    let mut widen = |value, from| convert(value, from, format, Rounding::NearestEven, &mut cx.env);
    let [a, b, c] = [
        widen(&a, formats[0])?,
        widen(&b, formats[1])?,
        widen(&c, result)?,
    ];
    let sums = match setting(cx.op(), "inputPrecision")
        .filter(|_| [formats[0], formats[1], format] == [Format::F32; 3])
    {
        Some(0) => accumulate(cx, [&as_tf32(&a)?, &as_tf32(&b)?, &c], 32, Some(format))?,
        Some(1) => in_parts(cx, [a, b, c], Format::TF32, 2)?,
        Some(3) => in_parts(cx, [a, b, c], Format::BF16, 2)?,
        Some(4) => in_parts(cx, [a, b, c], Format::BF16, 3)?,
        _ => accumulate(cx, [&a, &b, &c], format.width(), Some(format))?,
    };
    convert(&sums, format, result, Rounding::NearestEven, &mut cx.env)
}

fn extend(value: &Value, from: &Type, to: u32, env: &mut Env) -> Result<Value> {
    let from = lane_width(from)?;
    let cast = if to < from {
        int::Cast::Trunc
    } else {
        int::Cast::SExt
    };
    let quick = map_words([value], to, |[a]| {
        int::cast_word(cast, from, to, int::Flags::NONE, a)
    });
    quick.map_or_else(
        || {
            map_numbers([value], |[a]| {
                Ok(int::cast(cast, to, int::Flags::NONE, a, env))
            })
        },
        Ok,
    )
}

fn as_tf32(value: &Value) -> Result<Value> {
    let cut = |a: &Number| {
        a.to_u64()
            .map_or_else(|| a.clone(), |bits| Number::from_u64(32, bits & TF32_BITS))
    };
    map_words([value], 32, |[a]| Some(a & TF32_BITS))
        .map_or_else(|| map_numbers([value], |[a]| Ok(cut(a))), Ok)
}

/// Triton's `F32DotTC`: each factor is split into parts of a narrow type, and the least products
/// are left out. The corrections count as zero where they are NaN, which an infinite factor makes
/// them.
fn in_parts(
    cx: &mut OpContext<'_>,
    [a, b, c]: [Value; 3],
    narrow: Format,
    count: usize,
) -> Result<Value> {
    const F32: Format = Format::F32;
    let mut split = |mut rest: Value| {
        let part = |index| {
            let rounding = match narrow {
                Format::TF32 if index == 0 => Rounding::NearestAway,
                Format::TF32 => Rounding::TowardZero,
                _ => Rounding::NearestEven,
            };
            let part = convert(
                &convert(&rest, F32, narrow, rounding, &mut cx.env)?,
                narrow,
                F32,
                rounding,
                &mut cx.env,
            )?;
            let subtract = |[a, b]: [&Number; 2]| {
                Ok(float::binary(
                    BinaryOp::Sub,
                    F32,
                    FastMath::NONE,
                    a,
                    b,
                    &mut cx.env,
                ))
            };
            rest = map_numbers([&rest, &part], subtract)?;
            Ok(part)
        };
        (0..count).map(part).collect::<Result<Vec<_>>>()
    };
    let a = split(a)?;
    let b = split(b)?;
    let mut sums: Value = Tensor::zeros(c.tensor()?.shape(), 32)?.into();
    for (left, right) in [(1, 1), (2, 0), (0, 2), (1, 0), (0, 1)] {
        if left + right < count {
            sums = accumulate(cx, [&a[left], &b[right], &sums], 32, Some(F32))?;
        }
    }
    let is_nan = |sum: &Number| float::is_class(F32, Classes::NAN, sum).to_bool() == Some(true);
    let corrections = map_numbers([&sums], |[sum]| {
        Ok(if is_nan(sum) {
            Number::zero(32)
        } else {
            sum.clone()
        })
    })?;
    let sums = accumulate(cx, [&a[0], &b[0], &corrections], 32, Some(F32))?;
    map_numbers([&sums, &c], |[sum, c]| {
        Ok(float::binary(
            BinaryOp::Add,
            F32,
            FastMath::NONE,
            sum,
            c,
            &mut cx.env,
        ))
    })
}

/// All three have lanes of one type.
fn accumulate(
    cx: &mut OpContext<'_>,
    [a, b, c]: [&Value; 3],
    width: u32,
    format: Option<Format>,
) -> Result<Value> {
    let product = Product {
        a: a.tensor()?,
        b: b.tensor()?,
        width,
        format,
        is_backwards: format.is_some() && is_regrouped(cx),
    };
    Ok(product.add_to(c.tensor()?, cx)?.into())
}

struct Product<'a> {
    a: &'a Tensor,
    b: &'a Tensor,
    width: u32,
    format: Option<Format>,
    is_backwards: bool,
}

/// The tensor with zeros for its lanes that are not defined, and the first such lane of each line
/// that `line` names.
fn without_undefined(
    tensor: &Tensor,
    lines: usize,
    line: impl Fn(usize) -> usize,
) -> Result<(Tensor, Vec<Option<Number>>)> {
    let mut clean = tensor.spread_out()?.into_owned();
    let mut undefined = vec![None; lines];
    if !clean.is_packed() {
        for (lane, value) in tensor
            .iter()
            .enumerate()
            .filter(|(_, value)| !value.is_defined())
        {
            clean.set(lane, Number::zero(value.number()?.width()).into())?;
            undefined[line(lane)].get_or_insert(value.number()?.clone());
        }
    }
    Ok((clean, undefined))
}

impl Product<'_> {
    /// An undefined factor, such as a masked-off load gives, spoils only its own row or column.
    fn add_to(&self, initial: &Tensor, cx: &mut OpContext<'_>) -> Result<Tensor> {
        let from_end = |tensor: &Tensor, back: usize| tensor.shape()[tensor.shape().len() - back];
        let rows = from_end(self.a, 2);
        let depth = from_end(self.a, 1);
        let columns = from_end(self.b, 1);
        let batches = initial.len() / (rows * columns);
        let (a, by_row) = without_undefined(self.a, batches * rows, |lane| lane / depth)?;
        let (b, by_column) = without_undefined(self.b, batches * columns, |lane| {
            lane / (depth * columns) * columns + lane % columns
        })?;
        let (c, by_lane) = without_undefined(
            initial,
            if initial.is_packed() {
                0
            } else {
                initial.len()
            },
            |lane| lane,
        )?;
        let mut sums = self.add_defined([&a, &b, &c], [batches, rows, columns, depth], cx)?;
        if [&by_row, &by_column, &by_lane]
            .iter()
            .any(|undefined| undefined.iter().any(Option::is_some))
        {
            for lane in 0..sums.len() {
                let column = lane / (rows * columns) * columns + lane % columns;
                let undefined = [
                    by_row.get(lane / columns),
                    by_column.get(column),
                    by_lane.get(lane),
                ];
                let undefined: Vec<_> = undefined.into_iter().flatten().flatten().collect();
                if !undefined.is_empty() {
                    sums.set(lane, Number::indeterminate(self.width, &undefined).into())?;
                }
            }
        }
        Ok(sums)
    }

    fn add_defined(
        &self,
        [a, b, c]: [&Tensor; 3],
        extents: [usize; 4],
        cx: &mut OpContext<'_>,
    ) -> Result<Tensor> {
        let extents @ [_, rows, columns, depth] = extents.map(|extent| extent as i64);
        let (first, step) = if self.is_backwards {
            (depth - 1, -1)
        } else {
            (0, 1)
        };
        let places = [
            (first, [rows * depth, depth, 0, step]),
            (first * columns, [depth * columns, 0, 1, step * columns]),
            (0, [rows * columns, columns, 1, 0]),
        ]
        .map(|(offset, strides)| Placement {
            offset,
            strides: strides.into(),
        });
        let dot = Dot {
            extents: &extents,
            operands: [(a, &places[0]), (b, &places[1]), (c, &places[2])],
        };
        let is_perturbed = self.format.is_some() && cx.env.chooser.perturbs();
        if !is_perturbed && let Some(sums) = dot.sums(self.width, self.format, false) {
            return Ok(sums);
        }
        let format = self.format.ok_or_else(|| {
            Stop::unsupported(format!("a product of {}-bit integers", self.width))
        })?;
        Tensor::from_fn(c.shape(), |lane| {
            meter::spend(depth as usize)?;
            let row = lane as i64 / columns;
            let column = lane as i64 % columns;
            let mut sum = c.get(lane).number()?.clone();
            let mut free_sum = FreeSum::new(format);
            free_sum.add(&sum);
            for term in (0..depth).map(|term| first + term * step) {
                let left = a.get((row * depth + term) as usize);
                let right = b.get(((row / rows * depth + term) * columns + column) as usize);
                let [left, right] = [left.number()?, right.number()?];
                if is_perturbed {
                    free_sum.add_product(left, right);
                } else {
                    let env = &mut cx.env;
                    let product =
                        float::binary(BinaryOp::Mul, format, FastMath::NONE, left, right, env);
                    sum = float::binary(BinaryOp::Add, format, FastMath::NONE, &sum, &product, env);
                }
            }
            if is_perturbed {
                sum = free_sum.perturbed(&mut cx.env);
            }
            Ok(sum.into())
        })
    }
}

fn scaled(cx: &mut OpContext<'_>) -> Step {
    let [a, b] = [scaled_factor(cx, 0)?, scaled_factor(cx, 1)?];
    let result = lane_format(cx.result_type(0))?;
    let c = convert(
        &cx.operand(2)?,
        result,
        Format::F32,
        Rounding::NearestEven,
        &mut cx.env,
    )?;
    let fits = match (
        a.tensor()?.shape(),
        b.tensor()?.shape(),
        c.tensor()?.shape(),
    ) {
        ([first @ .., m, k], [second @ .., depth, n], [batch @ .., rows, columns]) => {
            [first, second] == [batch; 2] && (m, n, k) == (rows, columns, depth)
        }
        _ => false,
    };
    if !fits {
        return Err(Stop::invalid(
            "the shapes of the factors and the sums disagree",
        ));
    }
    let sums = accumulate(cx, [&a, &b, &c], 32, Some(Format::F32))?;
    Flow::result(convert(
        &sums,
        Format::F32,
        result,
        Rounding::NearestEven,
        &mut cx.env,
    )?)
}

/// One side of a `tt.dot_scaled` as `f32`, after the OCP microscaling specification. A row of its
/// scales belongs to a row of the left factor or a column of the right one, and each scale to a run
/// of the contracted axis.
fn scaled_factor(cx: &mut OpContext<'_>, side: usize) -> Result<Value> {
    use Format::{BF16, F4E2M1FN, F6E2M3FN, F6E3M2FN, F8E4M3FN, F8E5M2, F8E8M0FNU, F16, F32};
    let kind = setting(cx.op(), ["a_elem_type", "b_elem_type"][side]).unwrap_or(0);
    let format = [F8E4M3FN, F8E5M2, F6E2M3FN, F6E3M2FN, F4E2M1FN, BF16, F16][kind as usize];
    let stored = cx.operand(side)?;
    let misfit = || Stop::invalid("a factor does not fit its element type or its scales");
    let rank = stored.tensor()?.shape().len();
    if rank < 2 || lane_width(cx.operand_type(side))? != format.width().max(8) {
        return Err(misfit());
    }
    let contracted = rank - 1 - side;
    let other = rank - 2 + side;
    let elements = match format.width() {
        4 if is_off(cx.op(), ["lhs_k_pack", "rhs_k_pack"][side]) => {
            unpack_nibbles(stored.tensor()?, other)?
        }
        4 => unpack_nibbles(stored.tensor()?, contracted)?,
        6 => map_numbers([&stored], |[byte]| Ok(byte.extract(0, 6)))?,
        _ => stored,
    };
    let values = convert(&elements, format, F32, Rounding::NearestEven, &mut cx.env)?;
    let Some(scales) = grouped_operand(cx, 3 + side)? else {
        return Ok(values);
    };
    let scale_format = cx
        .operand_type(cx.op().operand_group(3 + side).start)
        .lane()
        .float_format()
        .unwrap_or(F8E8M0FNU);
    let scales = convert(
        &scales,
        scale_format,
        F32,
        Rounding::NearestEven,
        &mut cx.env,
    )?;
    let shape = values.tensor()?.shape();
    let scales = scales.tensor()?;
    let depth = shape[contracted];
    let lines = shape[other];
    let groups = scales.shape().last().copied().unwrap_or(1);
    if !depth.is_multiple_of(groups) || scales.len() / groups != values.tensor()?.len() / depth {
        return Err(misfit());
    }
    let spread = scales.gather(shape, |lane| {
        let (line, term) = match side {
            0 => (lane / depth, lane % depth),
            _ => (
                lane / (depth * lines) * lines + lane % lines,
                lane / lines % depth,
            ),
        };
        line * groups + term / (depth / groups)
    })?;
    map_numbers([&values, &spread.into()], |[a, scale]| {
        Ok(float::binary(
            BinaryOp::Mul,
            F32,
            FastMath::NONE,
            a,
            scale,
            &mut cx.env,
        ))
    })
}
