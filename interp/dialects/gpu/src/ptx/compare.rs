//! "Comparison and Selection Instructions".

use mliri_machine::stop::require;
use mliri_machine::value::Value;
use mliri_semantics::float::{self, Classes, FastMath};
use mliri_semantics::int::{self, BinaryOp};
use mliri_semantics::{Env, Number, select};
use smallvec::smallvec;

use super::instruction::{Action, Scalar, computing, giving, on_numbers};
use crate::hardware::convert::flushed;
use crate::hardware::integers::compute;
use crate::hardware::modifiers::Modifiers;

type Test = Box<dyn Fn(&Number, &Number, &mut Env) -> Number + Send + Sync>;

fn float_predicate(name: &str) -> Option<float::Predicate> {
    use float::Predicate::{Oeq, Oge, Ogt, Ole, Olt, One, Ord, Ueq, Uge, Ugt, Ule, Ult, Une, Uno};
    Some(match name {
        "eq" => Oeq,
        "ne" => One,
        "lt" => Olt,
        "le" => Ole,
        "gt" => Ogt,
        "ge" => Oge,
        "equ" => Ueq,
        "neu" => Une,
        "ltu" => Ult,
        "leu" => Ule,
        "gtu" => Ugt,
        "geu" => Uge,
        "num" => Ord,
        "nan" => Uno,
        _ => return None,
    })
}

fn integer_predicate(name: &str, ty: Scalar) -> Option<int::Predicate> {
    use int::Predicate::{Eq, Ne, Sge, Sgt, Sle, Slt, Uge, Ugt, Ule, Ult};
    Some(match name {
        "eq" => Eq,
        "ne" => Ne,
        "lt" if ty.is_signed() => Slt,
        "le" if ty.is_signed() => Sle,
        "gt" if ty.is_signed() => Sgt,
        "ge" if ty.is_signed() => Sge,
        "lt" | "lo" => Ult,
        "le" | "ls" => Ule,
        "gt" | "hi" => Ugt,
        "ge" | "hs" => Uge,
        _ => return None,
    })
}

/// The comparison of this name, for one pair of integers or floats. With `.ftz`, which `flushes`
/// stands for, a subnormal float counts as zero.
fn test(name: &str, ty: Scalar, flushes: bool) -> Option<Test> {
    let Scalar::Float(format, _) = ty else {
        let predicate = integer_predicate(name, ty)?;
        return Some(Box::new(move |a, b, env| {
            int::compare(predicate, a, b, env)
        }));
    };
    let predicate = float_predicate(name)?;
    let read = move |operand: &Number| {
        if flushes {
            flushed(format, operand.clone())
        } else {
            operand.clone()
        }
    };
    Some(Box::new(move |a, b, env| {
        float::compare(predicate, format, FastMath::NONE, &read(a), &read(b), env)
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
        "selp" => select_by_predicate(width),
        "slct" => select_by_sign(width, modifiers.scalar()?, flushes),
        "testp" => test_class(first, modifiers),
        "set" => comparison(modifiers.scalar()?, Some(first), flushes, modifiers),
        _ => comparison(first, None, flushes, modifiers),
    }
}

/// `selp d, a, b, condition`. A pointer that is selected keeps its provenance.
fn select_by_predicate(width: u32) -> Option<Action> {
    computing(move |cx, operands| {
        let condition = operands.number(cx, 3, 1)?;
        match condition.to_bool() {
            Some(true) => operands.value(cx, 1, width),
            Some(false) => operands.value(cx, 2, width),
            None => {
                let [a, b] = operands.sources(cx, [width; 2])?;
                Ok(select(&condition, &a, &b).into())
            }
        }
    })
}

/// `slct d, a, b, selector`, which gives `a` if the selector is at least zero.
fn select_by_sign(width: u32, selector_type: Scalar, flushes: bool) -> Option<Action> {
    require(selector_type.width() == 32 && count(selector_type) == 1)?;
    let is_at_least = test("ge", selector_type, flushes)?;
    on_numbers([width, width, 32], move |[a, b, selector], env| {
        let condition = is_at_least(&selector, &Number::zero(32), env);
        select(&condition, &a, &b)
    })
}

/// `testp d, a`.
fn test_class(ty: Scalar, modifiers: &mut Modifiers<'_>) -> Option<Action> {
    let Scalar::Float(format, 1) = ty else {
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
    on_numbers([format.width()], move |[value], _| {
        float::is_class(format, classes, &value)
    })
}

/// `setp` gives the outcome and its complement, or those of two halves. `set` gives 1.0 or all ones
/// in its type.
fn comparison(
    ty: Scalar,
    result: Option<Scalar>,
    flushes: bool,
    modifiers: &mut Modifiers<'_>,
) -> Option<Action> {
    // The outcome is combined with one more predicate.
    let combine = modifiers.take(|part| match part {
        "and" => Some(BinaryOp::And),
        "or" => Some(BinaryOp::Or),
        "xor" => Some(BinaryOp::Xor),
        _ => None,
    });
    let test = modifiers.take(|part| test(part, ty, flushes))?;
    let lanes = count(ty);
    let lane_width = ty.width() / lanes;
    let truth = result.map(|result| match result {
        Scalar::Float(format, _) => float::from_f64(format, 1.0),
        integer => Number::from_i64(integer.width() / lanes, -1),
    });
    giving(move |cx, operands| {
        let sources = operands.sources(cx, [ty.width(); 2])?;
        let mut outcomes = Vec::new();
        for lane in 0..lanes {
            let [a, b] = sources
                .each_ref()
                .map(|source| source.extract(lane * lane_width, lane_width));
            outcomes.push(test(&a, &b, &mut cx.env));
        }
        if let ([outcome], None) = (&outcomes[..], &truth) {
            let complement = select(outcome, &Number::from_bool(false), &Number::from_bool(true));
            outcomes.push(complement);
        }
        if let Some(op) = combine {
            let other = operands.number(cx, 3, 1)?;
            for outcome in &mut outcomes {
                *outcome = compute(op, outcome, &other, &mut cx.env);
            }
        }
        let Some(truth) = &truth else {
            return Ok(outcomes.into_iter().map(Value::from).collect());
        };
        let mut packed = Number::zero(0);
        for outcome in &outcomes {
            packed = packed.concat(&select(outcome, truth, &Number::zero(truth.width())));
        }
        Ok(smallvec![packed.into()])
    })
}
