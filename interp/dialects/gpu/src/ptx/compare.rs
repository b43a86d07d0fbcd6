//! "Comparison and Selection Instructions".

use mliri_machine::stop::Result;
use mliri_machine::value::Value;
use mliri_semantics::float::{self, Classes, FastMath};
use mliri_semantics::int::{self, BinaryOp, Flags};
use mliri_semantics::{Env, Number, select};

use super::instruction::{Action, Scalar, computing, giving};
use crate::hardware::convert::flushed;
use crate::hardware::modifiers::Modifiers;

type Test = Box<dyn Fn(&Number, &Number, &mut Env) -> Number + Send + Sync>;

/// Of one pair of integers or floats.
fn test(name: &str, ty: Scalar, flushes: bool) -> Option<Test> {
    use int::Predicate::{Eq, Ne, Sge, Sgt, Sle, Slt, Uge, Ugt, Ule, Ult};
    if let Scalar::Float(format, _) = ty {
        use float::Predicate::{
            Oeq, Oge, Ogt, Ole, Olt, One, Ord, Ueq, Uge, Ugt, Ule, Ult, Une, Uno,
        };
        let names = "eq ne lt le gt ge equ neu ltu leu gtu geu num nan";
        let all = [
            Oeq, One, Olt, Ole, Ogt, Oge, Ueq, Une, Ult, Ule, Ugt, Uge, Ord, Uno,
        ];
        let predicate = all[names.split(' ').position(|known| known == name)?];
        let read = move |operand: &Number| {
            if flushes {
                flushed(format, operand.clone())
            } else {
                operand.clone()
            }
        };
        return Some(Box::new(move |a, b, env| {
            float::compare(predicate, format, FastMath::NONE, &read(a), &read(b), env)
        }));
    }
    let names = ["eq", "ne", "lt", "le", "gt", "ge", "lo", "ls", "hi", "hs"];
    let ordered = if ty.is_signed() {
        [Slt, Sle, Sgt, Sge]
    } else {
        [Ult, Ule, Ugt, Uge]
    };
    let predicate = [&[Eq, Ne][..], &ordered, &[Ult, Ule, Ugt, Uge]].concat()
        [names.iter().position(|&known| known == name)?];
    Some(Box::new(move |a, b, env| {
        int::compare(predicate, a, b, env)
    }))
}

/// How many numbers a register of this type holds.
fn count(ty: Scalar) -> u32 {
    if let Scalar::Float(_, count) = ty {
        count
    } else {
        1
    }
}

pub(super) fn action(name: &str, modifiers: &mut Modifiers<'_>) -> Option<Action> {
    let first = modifiers.scalar()?;
    let flushes = modifiers.has("ftz");
    let width = first.width();
    match name {
        "selp" => computing(move |cx, x| {
            let condition = x.number(cx, 3, 1)?;
            let Some(is_first) = condition.to_bool() else {
                return Ok(select(
                    &condition,
                    &x.number(cx, 1, width)?,
                    &x.number(cx, 2, width)?,
                )
                .into());
            };
            x.value(cx, if is_first { 1 } else { 2 }, width)
        }),
        "slct" => {
            let is_not_negative = test(
                "ge",
                modifiers
                    .scalar()
                    .filter(|ty| ty.width() == 32 && count(*ty) == 1)?,
                flushes,
            )?;
            computing(move |cx, x| {
                let condition =
                    is_not_negative(&x.number(cx, 3, 32)?, &Number::zero(32), &mut cx.env);
                Ok(select(
                    &condition,
                    &x.number(cx, 1, width)?,
                    &x.number(cx, 2, width)?,
                ))
            })
        }
        "testp" => {
            let Scalar::Float(format, 1) = first else {
                return None;
            };
            let classes = modifiers.take(|part| match part {
                "finite" => Some(Classes::FINITE),
                "infinite" => Some(Classes::INFINITE),
                "number" => Some(Classes::FINITE | Classes::INFINITE),
                "notanumber" => Some(Classes::NAN),
                "normal" => Some(Classes::NORMAL | Classes::ZERO),
                "subnormal" => Some(Classes::SUBNORMAL),
                _ => None,
            })?;
            computing(move |cx, x| {
                Ok(float::is_class(
                    format,
                    classes,
                    &x.number(cx, 1, format.width())?,
                ))
            })
        }
        "set" => comparison(modifiers.scalar()?, Some(first), flushes, modifiers),
        _ => comparison(first, None, flushes, modifiers),
    }
}

/// `setp` gives the outcome and its complement, or those of two halves. `set` gives 1.0 or all ones
/// in its type.
fn comparison(
    ty: Scalar,
    result: Option<Scalar>,
    flushes: bool,
    modifiers: &mut Modifiers<'_>,
) -> Option<Action> {
    let combine = modifiers
        .one_of(&["and", "or", "xor"])
        .map(|name| match name {
            "and" => BinaryOp::And,
            "or" => BinaryOp::Or,
            _ => BinaryOp::Xor,
        });
    let test = modifiers.take(|part| test(part, ty, flushes))?;
    let lanes = count(ty);
    let each = ty.width() / lanes;
    giving(move |cx, x| {
        let a = x.number(cx, 1, ty.width())?;
        let b = x.number(cx, 2, ty.width())?;
        let of_lane = |lane| {
            test(
                &a.extract(lane * each, each),
                &b.extract(lane * each, each),
                &mut cx.env,
            )
        };
        let mut outcomes: Vec<_> = (0..lanes).map(of_lane).collect();
        if lanes == 1 && result.is_none() {
            outcomes.push(select(
                &outcomes[0],
                &Number::from_bool(false),
                &Number::from_bool(true),
            ));
        }
        if let Some(op) = combine {
            let other = x.number(cx, 3, 1)?;
            let combined =
                |outcome| Ok(int::binary(op, Flags::NONE, outcome, &other, &mut cx.env)?);
            outcomes = outcomes.iter().map(combined).collect::<Result<_>>()?;
        }
        let truth = match result {
            None => return Ok(outcomes.into_iter().map(Value::from).collect()),
            Some(Scalar::Float(format, _)) => float::from_f64(format, 1.0),
            Some(integer) => Number::from_i64(integer.width() / lanes, -1),
        };
        let part = |outcome| select(outcome, &truth, &Number::zero(truth.width()));
        Ok([outcomes
            .iter()
            .fold(Number::zero(0), |low, outcome| low.concat(&part(outcome)))
            .into()]
        .into_iter()
        .collect())
    })
}
