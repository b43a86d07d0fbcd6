//! The elementwise ops whose results are exact, or correctly rounded.

use mliri_ir::Attr;
use mliri_kit::select::select;
use mliri_machine::plan::OpView;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_semantics::float::to_f64;
use mliri_semantics::{Choice, Chooser};

use super::elementwise::{Elementwise, fitting, read_broadcast};
use super::operands::{Parameter, ZeroPoint, common_numeric, flag, is_case, result_numeric};
use super::plan::{Plan, define, error_if, require, unpredictable};
use crate::numeric::{Integer, Numeric};

pub(super) fn register(ops: &mut Ops) {
    define(ops, "add", |op| {
        sum(
            op,
            |[a, b], ty| fitting(a + b, ty, "the sum"),
            |[a, b]| a + b,
        )
    });
    define(ops, "sub", |op| {
        let of_integers = |[a, b]: [i128; 2], ty| fitting(a - b, ty, "the difference");
        sum(op, of_integers, |[a, b]| a - b)
    });
    define(ops, "abs", |op| match result_numeric(op)? {
        Numeric::Integer(_) => integers(op, |[a], ty| fitting(a.abs(), ty, "the absolute value")),
        Numeric::Float(_) => reals(op, |[a]| a.abs()),
    });
    define(ops, "mul", mul);
    define(ops, "negate", negate);
    define(ops, "intdiv", |op| integers(op, divide));
    define(ops, "int_div", |op| integers(op, divide));
    define(ops, "ceil", |op| reals(op, |[a]| a.ceil()));
    define(ops, "floor", |op| reals(op, |[a]| a.floor()));

    for family in ["bitwise", "logical"] {
        let name = |operation| format!("{family}_{operation}");
        define(ops, &name("and"), |op| integers(op, |[a, b], _| Ok(a & b)));
        define(ops, &name("or"), |op| integers(op, |[a, b], _| Ok(a | b)));
        define(ops, &name("xor"), |op| integers(op, |[a, b], _| Ok(a ^ b)));
        define(ops, &name("not"), |op| integers(op, |[a], _| Ok(!a)));
    }
    define(ops, "clz", |op| {
        integers(op, |[a], ty| {
            Ok((ty.wrap(a).leading_zeros() - (64 - ty.width)).into())
        })
    });
    define(ops, "logical_left_shift", |op| {
        integers(op, |[a, by], ty| Ok(a << shift_amount(by, ty)?))
    });
    define(ops, "logical_right_shift", |op| {
        integers(op, |[a, by], ty| {
            Ok((ty.wrap(a) >> shift_amount(by, ty)?).into())
        })
    });
    define(ops, "arithmetic_right_shift", arithmetic_right_shift);

    define(ops, "equal", |op| compare(op, i128::eq, f64::eq));
    define(ops, "greater", |op| compare(op, i128::gt, f64::gt));
    define(ops, "greater_equal", |op| compare(op, i128::ge, f64::ge));
    define(ops, "maximum", |op| extreme(op, Extreme::Maximum));
    define(ops, "minimum", |op| extreme(op, Extreme::Minimum));
    define(ops, "clamp", clamp);
    define(ops, "select", |op| {
        let operands = op.all_named(["input1", "input2", "input3"])?;
        common_numeric(op, &operands[1..])?;
        Plan::new(move |cx| {
            let [condition, if_true, if_false] = read_broadcast(cx, operands)?;
            select(&condition, &if_true, &if_false)
        })
    });
}

fn integers<const N: usize>(
    op: OpView<'_>,
    rule: impl Fn([i128; N], Integer) -> Result<i128> + Send + Sync + 'static,
) -> Result<Plan> {
    Elementwise::prepare_uniform(op)?.of_integers(rule)
}

fn reals<const N: usize>(
    op: OpView<'_>,
    rule: impl Fn([f64; N]) -> f64 + Send + Sync + 'static,
) -> Result<Plan> {
    Elementwise::prepare_uniform(op)?.of_reals(rule)
}

/// An op that has one rule for integers and one for floats.
fn sum(
    op: OpView<'_>,
    of_integers: impl Fn([i128; 2], Integer) -> Result<i128> + Send + Sync + 'static,
    of_reals: impl Fn([f64; 2]) -> f64 + Send + Sync + 'static,
) -> Result<Plan> {
    let elementwise = Elementwise::prepare_uniform(op)?;
    match elementwise.input {
        Numeric::Integer(_) => elementwise.of_integers(of_integers),
        Numeric::Float(_) => elementwise.of_floats(move |operands, float, chooser| {
            let result = with_free_zero(of_reals(operands), operands, chooser);
            Ok(float.write(result, chooser))
        }),
    }
}

/// The specification's checks of a result do not tell the two zeros apart. A zero is a choice only
/// where a negative one is involved, since `diff` cannot judge a result that is free, and a ReLU
/// makes many zeros.
#[inline]
pub(super) fn with_free_zero(result: f64, operands: [f64; 2], chooser: &mut Chooser) -> f64 {
    let is_negative_zero = |value: f64| value == 0.0 && value.is_sign_negative();
    let is_free = result == 0.0
        && [result, operands[0], operands[1]]
            .into_iter()
            .any(is_negative_zero);
    // As an approximation, it leaves `diff` its measure of how far the other results may move.
    if is_free && chooser.choose(Choice::Approximation, 2) == 1 {
        -result
    } else {
        result
    }
}

fn divide([dividend, divisor]: [i128; 2], ty: Integer) -> Result<i128> {
    let broken = |rule| Err(unpredictable(Ub::Division, format_args!("{rule}")));
    match dividend.checked_div(divisor) {
        None => broken("the divisor must not be 0"),
        Some(quotient) if !ty.holds(quotient) => broken("the quotient must not overflow"),
        Some(quotient) => Ok(quotient),
    }
}

fn shift_amount(amount: i128, ty: Integer) -> Result<u32> {
    let most = ty.width - 1;
    require!(
        (0..=most.into()).contains(&amount),
        "a shift of {ty} must be from 0 to {most}, and is {amount}"
    );
    Ok(amount as u32)
}

/// With `round`, the last bit that is shifted out is added to the result.
fn arithmetic_right_shift(op: OpView<'_>) -> Result<Plan> {
    let rounds = flag(op, "round");
    integers(op, move |[value, amount], ty| {
        let amount = shift_amount(amount, ty)?;
        let value = Integer::signed(ty.width).read(ty.wrap(value));
        let half = if rounds { 1 << amount >> 1 } else { 0 };
        Ok((value + half) >> amount)
    })
}

/// With no shift an integer product wraps. With one it is rounded, and must fit.
fn mul(op: OpView<'_>) -> Result<Plan> {
    let elementwise = Elementwise::<2>::prepare(op)?;
    let shift = if op.has_attr("shift") || op.optional("shift")?.is_some() {
        Parameter::named(op, "shift")?
    } else {
        Parameter::constant("shift", 0)
    };
    Plan::new(move |cx| {
        let [shift] = shift.array(cx)?;
        require!(
            (0..=63).contains(&shift),
            "the shift of a product must be from 0 to 63, and is {shift}"
        );
        require!(
            shift == 0 || elementwise.input == Numeric::Integer(Integer::signed(32)),
            "only a product of i32 may be shifted, and the shift is {shift}"
        );
        match elementwise.input {
            Numeric::Float(input) => {
                let output = elementwise.output.float()?;
                elementwise.map(cx, |bits, chooser| {
                    let [a, b] = bits.map(|bits| input.read(bits, chooser));
                    let product = with_free_zero(a * b, [a, b], chooser);
                    Ok(output.write(product, chooser))
                })
            }
            Numeric::Integer(input) => {
                let output = elementwise.output.integer()?;
                elementwise.map(cx, |[a, b], _| {
                    let mut product = input.read(a).wrapping_mul(input.read(b));
                    if shift > 0 {
                        let shifted = (product + (1 << (shift - 1))) >> shift;
                        product = fitting(shifted, input, "the shifted product")?;
                    }
                    Ok(output.wrap(product))
                })
            }
        }
    })
}

/// An integer is negated about its zero point in at least 32 bits, and the result saturates.
fn negate(op: OpView<'_>) -> Result<Plan> {
    let elementwise = Elementwise::<1>::prepare_uniform(op)?;
    let [input_zero, output_zero] = ZeroPoint::pair(op, ["input_zp", "output_zp"])?;
    Plan::new(move |cx| {
        let input_zero = input_zero.read(cx, elementwise.input)?;
        let output_zero = output_zero.read(cx, elementwise.output)?;
        match elementwise.input {
            Numeric::Float(float) => elementwise.map(cx, |[bits], chooser| {
                Ok(float.write(-float.read(bits, chooser), chooser))
            }),
            Numeric::Integer(integer) => {
                let accumulator = Integer::signed(integer.width.max(32));
                elementwise.map(cx, |[bits], _| {
                    let negated = output_zero - (integer.read(bits) - input_zero);
                    Ok(integer.saturate(fitting(negated, accumulator, "the negation")?))
                })
            }
        }
    })
}

fn compare(
    op: OpView<'_>,
    of_integers: impl Fn(&i128, &i128) -> bool + Send + Sync + 'static,
    of_floats: impl Fn(&f64, &f64) -> bool + Send + Sync + 'static,
) -> Result<Plan> {
    let elementwise = Elementwise::prepare(op)?;
    match elementwise.input {
        Numeric::Integer(_) => {
            elementwise.of_integers(move |[a, b], _| Ok(of_integers(&a, &b).into()))
        }
        Numeric::Float(_) => {
            elementwise.of_floats(move |[a, b], _, _| Ok(of_floats(&a, &b).into()))
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Extreme {
    Maximum,
    Minimum,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum NanMode {
    /// A NaN among the operands gives a NaN.
    Propagate,
    /// The result is a NaN only if all operands are.
    Ignore,
}

impl NanMode {
    pub fn of(op: OpView<'_>) -> Self {
        if is_case(op, "nan_mode", "IGNORE") {
            Self::Ignore
        } else {
            Self::Propagate
        }
    }
}

impl Extreme {
    /// Whether `a` lies beyond `b` in this direction.
    #[inline]
    pub fn prefers<T: PartialOrd>(self, a: T, b: T) -> bool {
        match self {
            Self::Maximum => a > b,
            Self::Minimum => a < b,
        }
    }

    /// Of zeros that differ in sign it gives either. The plain choice takes -0 to be the lesser.
    #[inline]
    fn of_floats(self, a: f64, b: f64, mode: NanMode, chooser: &mut Chooser) -> f64 {
        match (a.is_nan(), b.is_nan(), mode) {
            (false, false, _) if a.to_bits() != b.to_bits() && a == b => {
                let plain = if self == Self::Maximum { 0.0 } else { -0.0 };
                with_free_zero(plain, [a, b], chooser)
            }
            (false, false, _) if self.prefers(a, b) => a,
            (false, true, NanMode::Ignore) => a,
            (false, false, _) | (true, _, NanMode::Ignore) => b,
            _ => f64::NAN,
        }
    }
}

fn extreme(op: OpView<'_>, extreme: Extreme) -> Result<Plan> {
    let elementwise = Elementwise::prepare_uniform(op)?;
    let mode = NanMode::of(op);
    match elementwise.input {
        Numeric::Integer(_) => {
            elementwise.of_integers(move |[a, b], _| Ok(if extreme.prefers(a, b) { a } else { b }))
        }
        Numeric::Float(_) => elementwise.of_floats(move |[a, b], float, chooser| {
            Ok(float.write(extreme.of_floats(a, b, mode, chooser), chooser))
        }),
    }
}

/// The bounds of a clamp. Before TOSA 1.0 there was one pair for integers and one for floats.
fn bounds<'p>(op: OpView<'p>, former: [&str; 2]) -> Result<[&'p Attr; 2]> {
    let [min, max] = if op.has_attr(former[0]) {
        former
    } else {
        ["min_val", "max_val"]
    };
    Ok([op.required(min)?, op.required(max)?])
}

fn clamp(op: OpView<'_>) -> Result<Plan> {
    let elementwise = Elementwise::prepare_uniform(op)?;
    let mode = NanMode::of(op);
    let mistyped = || Stop::invalid("the op needs bounds of the type of its elements");
    match elementwise.input {
        Numeric::Integer(integer) => {
            let [min, max] = bounds(op, ["min_int", "max_int"])?.map(|bound| {
                let number = bound.as_number()?;
                if number.width() == integer.width {
                    Some(integer.read(number.to_u64()?))
                } else {
                    Some(i128::from(number.to_i64()?).clamp(integer.min(), integer.max()))
                }
            });
            let (min, max) = min.zip(max).ok_or_else(mistyped)?;
            error_if!(max < min, "the bounds {min} and {max} are out of order");
            elementwise.of_integers(move |[value], _| Ok(value.clamp(min, max)))
        }
        Numeric::Float(_) => {
            let [min, max] = bounds(op, ["min_fp", "max_fp"])?
                .map(|bound| to_f64(bound.ty()?.float_format()?, bound.as_number()?));
            let (min, max) = min.zip(max).ok_or_else(mistyped)?;
            error_if!(min.is_nan() || max.is_nan(), "a bound is a NaN");
            error_if!(max < min, "the bounds {min} and {max} are out of order");
            elementwise.of_floats(move |[value], float, chooser| {
                let raised = Extreme::Maximum.of_floats(value, min, mode, chooser);
                let lowered = Extreme::Minimum.of_floats(raised, max, mode, chooser);
                Ok(float.write(lowered, chooser))
            })
        }
    }
}
