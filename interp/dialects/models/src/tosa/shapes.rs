//! Arithmetic on shapes. A `!tosa.shape` is held as a tensor of indices.

use mliri_machine::plan::OpView;
use mliri_machine::registry::Ops;
use mliri_machine::stop::Result;
use mliri_machine::value::{Tensor, Value, Values};

use super::elementwise::fitting;
use super::operands::{Axis, Parameter, flag, sizes};
use super::plan::{Plan, define, error_if, require};
use crate::numeric::Integer;
use crate::tensors::moving;

/// The bits that a size may have, at the level that limits least.
const MAX_LOG2_SIZE: i128 = 63;

pub(super) fn register(ops: &mut Ops) {
    define(ops, "add_shape", |op| binary(op, |a, b| Ok(a + b)));
    define(ops, "sub_shape", |op| binary(op, |a, b| Ok(a - b)));
    define(ops, "mul_shape", |op| {
        binary(op, |a, b| Ok(((a * b) as i64).into()))
    });
    define(ops, "max_shape", |op| binary(op, |a, b| Ok(a.max(b))));
    define(ops, "min_shape", |op| binary(op, |a, b| Ok(a.min(b))));
    define(ops, "div_floor_shape", |op| {
        binary(op, |a, b| Ok(divide(a, b)?.0))
    });
    define(ops, "div_ceil_shape", |op| {
        binary(op, |a, b| {
            let (quotient, remainder) = divide(a, b)?;
            Ok(quotient + remainder.signum())
        })
    });
    define(ops, "mod_shape", |op| {
        binary(op, |a, b| Ok(divide(a, b)?.1))
    });
    define(ops, "exp2_shape", |op| {
        unary(op, |a| {
            require!(
                (0..MAX_LOG2_SIZE).contains(&a),
                "the exponent must be from 0 to {}, and is {a}",
                MAX_LOG2_SIZE - 1
            );
            Ok(1 << a)
        })
    });
    define(ops, "log2_floor_shape", |op| unary(op, log2));
    define(ops, "log2_ceil_shape", |op| {
        unary(op, |a| Ok(log2(a)? + i128::from(a.count_ones() > 1)))
    });
    define(ops, "concat_shape", |op| {
        let inputs = op.variadic("inputs")?;
        error_if!(inputs.is_empty(), "there is nothing to concatenate");
        Plan::new(move |cx| {
            let inputs = cx.read_each(inputs)?;
            for input in &inputs {
                sizes::<1>(input, "a shape")?;
            }
            moving::concatenate(&inputs, 0)
        })
    });
    define(ops, "slice_shape", slice_shape);
    define(ops, "dim", |op| {
        let input = op.named("input")?;
        let axis = Axis::prepare(op)?;
        Plan::new(move |cx| {
            let input = cx.read(input)?;
            let size = input.tensor()?.shape()[axis.of(&input)?];
            require!(size > 0, "a dimension must not be empty");
            shape([Ok(size as i128)])
        })
    });
    define(ops, "assert_equal_shape", assert_equal_shape);
}

fn shape(sizes: impl IntoIterator<Item = Result<i128>>) -> Result<Tensor> {
    let index = |size: Result<i128>| {
        let size = fitting(size?, Integer::signed(64), "a size")?;
        Ok(Value::index(size as i64))
    };
    let sizes: Vec<_> = sizes.into_iter().map(index).collect::<Result<_>>()?;
    Tensor::from_values(&sizes)
}

fn unary(op: OpView<'_>, rule: fn(i128) -> Result<i128>) -> Result<Plan> {
    let input = Parameter::named(op, "input")?;
    Plan::new(move |cx| shape(input.list(cx)?.into_iter().map(|size| rule(size.into()))))
}

fn binary(op: OpView<'_>, rule: fn(i128, i128) -> Result<i128>) -> Result<Plan> {
    let lhs = Parameter::named(op, "input1")?;
    let rhs = Parameter::named(op, "input2")?;
    Plan::new(move |cx| {
        let lhs = lhs.list(cx)?;
        let rhs = rhs.counted(cx, lhs.len())?;
        let pairs = lhs.into_iter().zip(rhs);
        shape(pairs.map(|(a, b)| rule(a.into(), b.into())))
    })
}

/// The quotient and the remainder.
fn divide(dividend: i128, divisor: i128) -> Result<(i128, i128)> {
    require!(
        dividend >= 0,
        "the dividend must not be negative, and is {dividend}"
    );
    require!(
        divisor >= 1,
        "the divisor must be positive, and is {divisor}"
    );
    Ok((dividend / divisor, dividend % divisor))
}

fn log2(size: i128) -> Result<i128> {
    require!(
        size >= 1,
        "a logarithm must be of a positive size, and is of {size}"
    );
    Ok(size.ilog2().into())
}

fn slice_shape(op: OpView<'_>) -> Result<Plan> {
    let input = Parameter::named(op, "input")?;
    let start = Parameter::named(op, "start")?;
    let size = Parameter::named(op, "size")?;
    Plan::new(move |cx| {
        let sizes = input.list(cx)?;
        let [start] = start.array(cx)?;
        let [size] = size.array(cx)?;
        let rank = sizes.len() as i64;
        error_if!(
            start < 0 || size <= 0 || size > rank - start,
            "a shape of rank {rank} has no {size} sizes from {start} on"
        );
        let part = &sizes[start as usize..][..size as usize];
        shape(part.iter().map(|&size| Ok(size.into())))
    })
}

fn assert_equal_shape(op: OpView<'_>) -> Result<Plan> {
    let lhs = Parameter::named(op, "input1")?;
    let rhs = Parameter::named(op, "input2")?;
    let allows_broadcast = flag(op, "allow_broadcast");
    Plan::of_several(move |cx| {
        let lhs = lhs.list(cx)?;
        let rhs = rhs.counted(cx, lhs.len())?;
        let agree = |(&a, &b): (&i64, &i64)| a == b || allows_broadcast && (a == 1 || b == 1);
        error_if!(
            !lhs.iter().zip(&rhs).all(agree),
            "the shapes {lhs:?} and {rhs:?} differ"
        );
        Ok(Values::new())
    })
}
