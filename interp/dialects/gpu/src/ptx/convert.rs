//! `mov`, `cvt` and `cvta`.

use mliri_machine::stop::Result;
use mliri_semantics::float::{self, Format, Rounding, UnaryOp};
use mliri_semantics::{Env, Number, Signedness};
use smallvec::smallvec;

use super::instruction::{Action, Scalar, computing, giving};
use crate::hardware::convert::{Conversion, flushed, rounding};
use crate::hardware::functions::{saturated, to_integer};
use crate::hardware::modifiers::Modifiers;

type Rule = Box<dyn Fn(Number, &mut Env) -> Number + Send + Sync>;

pub(super) fn action(name: &str, modifiers: &mut Modifiers<'_>) -> Option<Action> {
    let to = modifiers.scalar()?;
    if name == "cvt" {
        return convert(to, modifiers.scalar()?, modifiers);
    }
    // Every state space lies in the generic one at the same addresses.
    if name == "cvta" {
        modifiers.ignore(&["to"]);
        modifiers.ignore_spaces();
    }
    let count = modifiers.vector() as u32;
    let width = to.width();
    giving(move |cx, operands| {
        let parts = operands.get(0)?.parts().len() as u32;
        if parts == 1 {
            return Ok(smallvec![operands.value(cx, 1, width * count)?]);
        }
        let whole = operands.number(cx, 1, width * count)?;
        let each = width * count / parts;
        Ok((0..parts)
            .map(|part| whole.extract(part * each, each).into())
            .collect())
    })
}

fn signedness(ty: Scalar) -> Signedness {
    if ty.is_signed() {
        Signedness::Signed
    } else {
        Signedness::Unsigned
    }
}

fn convert(to: Scalar, from: Scalar, modifiers: &mut Modifiers<'_>) -> Option<Action> {
    if to.width().max(from.width()) > 64 || matches!(from, Scalar::Float(Format::TF32, _)) {
        return None;
    }
    let mode = modifiers.take(rounding).unwrap_or_default();
    let to_whole = modifiers.take(|part| rounding(part.strip_suffix('i')?));
    let flushes = modifiers.has("ftz");
    let saturates = modifiers.has("sat");
    let flush = move |format, value| {
        if flushes && format == Format::F32 {
            flushed(format, value)
        } else {
            value
        }
    };
    let finish = move |format, value| {
        if saturates {
            saturated(format, flush(format, value))
        } else {
            flush(format, value)
        }
    };
    let of_one = |rule: Rule| {
        computing(move |cx, operands| {
            Ok(to.extended(rule(operands.number(cx, 1, from.width())?, &mut cx.env)))
        })
    };
    match (from, to) {
        (Scalar::Float(source, given), Scalar::Float(target, count)) if given <= count => {
            let how = Conversion {
                rounding: mode,
                is_finite: modifiers.has("satfinite"),
                is_rectified: modifiers.has("relu"),
            };
            computing(move |cx, operands| {
                // Of two scalars, the first goes in the high half.
                let lane = |index: u32| {
                    let (operand, offset) = if given == count {
                        (1, index)
                    } else {
                        ((count - index) as usize, 0)
                    };
                    Ok(flush(
                        source,
                        operands
                            .number(cx, operand, from.width())?
                            .extract(offset * source.width(), source.width()),
                    ))
                };
                let lanes = (0..count).map(lane).collect::<Result<Vec<_>>>()?;
                Ok(lanes.into_iter().fold(Number::zero(0), |low, lane| {
                    let whole = to_whole.map(|mode: Rounding| {
                        float::unary(UnaryOp::Rint, source, mode, &lane, &mut cx.env)
                    });
                    low.concat(&finish(
                        target,
                        how.apply(source, target, &whole.unwrap_or(lane), &mut cx.env),
                    ))
                }))
            })
        }
        (Scalar::Float(source, 1), Scalar::Signed(width) | Scalar::Unsigned(width)) => {
            let mode = to_whole?;
            of_one(Box::new(move |a, _| {
                to_integer(source, signedness(to), width, mode, &flush(source, a))
            }))
        }
        (Scalar::Float(..), _) => None,
        (_, Scalar::Float(target, 1)) => of_one(Box::new(move |a, env| {
            finish(
                target,
                float::from_int(target, signedness(from), mode, &a, env),
            )
        })),
        (_, Scalar::Float(..)) => None,
        _ => of_one(Box::new(move |a, _| match from.value(&a) {
            Some(value) => Number::from_i64(
                to.width(),
                if saturates { to.clamp(value) } else { value } as i64,
            ),
            None if saturates || (from.is_signed() && to.width() > from.width()) => {
                Number::indeterminate(to.width(), &[&a])
            }
            None => a.extract(0, to.width()),
        })),
    }
}
