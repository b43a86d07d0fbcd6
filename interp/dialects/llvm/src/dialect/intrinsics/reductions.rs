//! Intrinsics that combine the lanes of a vector, or search them.

use mliri_kit::combining::Combiner;
use mliri_kit::flags::fastmath;
use mliri_kit::lanewise::{lane_format, lane_width};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::Value;
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::float::{self, BinaryOp as Float, FastMath};
use mliri_semantics::int::{self, BinaryOp as Int, Predicate};
use mliri_semantics::{Cause, Choice, Number};

use super::integer::EXTREMA;
use super::mask::Mask;
use super::signature::immediate;
use super::table::{add, add_with_op};
use super::{fill_result, give_lanes};

pub(super) fn register(ops: &mut Ops) {
    let integers = [
        ("add", Int::Add),
        ("mul", Int::Mul),
        ("and", Int::And),
        ("or", Int::Or),
        ("xor", Int::Xor),
    ];
    for (name, op) in integers.into_iter().chain(EXTREMA) {
        let combiner = Combiner::Int(op);
        add_with_op(
            ops,
            &format!("llvm.vector.reduce.{name}"),
            "I -> e",
            move |cx| reduce(cx, combiner, 1),
        );
        add_with_op(
            ops,
            &format!("llvm.vp.reduce.{name}"),
            "e I M l -> e",
            move |cx| reduce_enabled(cx, combiner),
        );
    }
    for (name, op) in [
        ("fadd", Float::Add),
        ("fmul", Float::Mul),
        ("fmax", Float::MaxNum),
        ("fmin", Float::MinNum),
        ("fmaximum", Float::Maximum),
        ("fminimum", Float::Minimum),
    ] {
        let combiner = Combiner::Float(op);
        let (signature, operands) = if combiner.rounds() {
            ("e F -> e", 2)
        } else {
            ("F -> e", 1)
        };
        add_with_op(
            ops,
            &format!("llvm.vector.reduce.{name}"),
            signature,
            move |cx| reduce(cx, combiner, operands),
        );
        add_with_op(
            ops,
            &format!("llvm.vp.reduce.{name}"),
            "e F M l -> e",
            move |cx| reduce_enabled(cx, combiner),
        );
    }
    for prefix in ["llvm", "llvm.experimental"] {
        add(
            ops,
            &format!("{prefix}.vector.partial.reduce.add"),
            "K W -> K",
            |cx| reduce_partly(cx, Combiner::Int(Int::Add)),
        );
    }
    add(ops, "llvm.vector.partial.reduce.fadd", "F W -> F", |cx| {
        reduce_partly(cx, Combiner::Float(Float::Add))
    });

    add(ops, "llvm.experimental.cttz.elts", "K # -> i", |cx| {
        count_leading_zero_lanes(cx, None)
    });
    add(ops, "llvm.vp.cttz.elts", "I # M l -> i", |cx| {
        count_leading_zero_lanes(cx, Some(&Mask::predicated(cx, 2)?))
    });
    add(
        ops,
        "llvm.experimental.vector.extract.last.active",
        "V M e -> e",
        |cx| {
            let data = cx.operand(0)?;
            let mask = Mask::of(cx, 1)?;
            let lanes = &mut data.tensor()?.iter().enumerate();
            Flow::result(lanes.try_fold(cx.operand(2)?, |earlier, (lane, value)| {
                mask.guard(lane, earlier, || Ok(value))
            })?)
        },
    );
    add(ops, "llvm.experimental.vector.match", "I W M -> M", |cx| {
        let haystack = cx.operand(0)?;
        let needles = numbers(&cx.operand(1)?)?;
        let mask = Mask::of(cx, 2)?;
        give_lanes(cx, |cx, lane| {
            mask.guard(lane, Value::bool(false), || {
                let element = haystack.tensor()?.get(lane);
                let element = element.number()?;
                let equal = needles
                    .iter()
                    .map(|needle| int::compare(Predicate::Eq, element, needle, &mut cx.env))
                    .collect();
                Ok(combine(cx, Combiner::Int(Int::Or), FastMath::NONE, equal)?.into())
            })
        })
    });
}

/// A number, or the lanes of a vector.
pub(super) fn numbers(value: &Value) -> Result<Vec<Number>> {
    match value {
        Value::Tensor(lanes) => lanes
            .spread_out()?
            .iter()
            .map(|lane| lane.number().cloned())
            .collect(),
        _ => Ok(vec![value.number()?.clone()]),
    }
}

/// Combines terms of the result's lane type from left to right, or under `reassoc` in any order.
pub(super) fn combine(
    cx: &mut OpContext<'_>,
    combiner: Combiner,
    flags: FastMath,
    terms: Vec<Number>,
) -> Result<Number> {
    let empty = || Stop::invalid("the vector has no lanes");
    if let Combiner::Float(op) = combiner {
        return float::reduce(
            op,
            lane_format(cx.result_type(0))?,
            flags,
            &terms,
            &mut cx.env,
        )
        .ok_or_else(empty);
    }
    let mut terms = terms.into_iter();
    let first = terms.next().ok_or_else(empty)?;
    terms.try_fold(first, |result, term| {
        combiner.apply(None, &result, &term, &mut cx.env)
    })
}

/// The operands are the vector, or a start value and the vector.
fn reduce(cx: &mut OpContext<'_>, combiner: Combiner, operands: usize) -> Step {
    let mut terms = Vec::new();
    for operand in cx.operands(0..operands)? {
        terms.extend(numbers(&operand)?);
    }
    Flow::result(combine(cx, combiner, fastmath(cx.op()), terms)?)
}

fn reduce_enabled(cx: &mut OpContext<'_>, combiner: Combiner) -> Step {
    let mut terms = numbers(&cx.operand(0)?)?;
    let lanes = numbers(&cx.operand(1)?)?;
    match Mask::predicated(cx, 2)?.enabled() {
        Ok(enabled) => terms.extend(enabled.into_iter().map(|lane| lanes[lane].clone())),
        Err(fill) => return fill_result(cx, fill),
    }
    Flow::result(combine(cx, combiner, fastmath(cx.op()), terms)?)
}

/// LangRef leaves open which lane of the result gets each term. The plain choice adds the parts of
/// the long vector.
fn reduce_partly(cx: &mut OpContext<'_>, combiner: Combiner) -> Step {
    let sums = numbers(&cx.operand(0)?)?;
    let terms = numbers(&cx.operand(1)?)?;
    if !cx
        .operand(0)?
        .tensor()
        .is_ok_and(|sums| terms.len().is_multiple_of(sums.len()))
    {
        return Err(Stop::invalid(
            "the second vector must be a whole number of times as long as the first",
        ));
    }
    let len = sums.len();
    let flags = fastmath(cx.op()) | FastMath::REASSOC;
    let mut groups: Vec<_> = sums.into_iter().map(|sum| vec![sum]).collect();
    for (lane, term) in terms.into_iter().enumerate() {
        groups[(lane + cx.env.chooser.choose(Choice::Unspecified, len as u64) as usize) % len]
            .push(term);
    }
    give_lanes(cx, |cx, lane| {
        Ok(combine(cx, combiner, flags, std::mem::take(&mut groups[lane]))?.into())
    })
}

/// `cttz.elts`: the first enabled lane that is not zero, or else the vector length.
fn count_leading_zero_lanes(cx: &mut OpContext<'_>, mask: Option<&Mask>) -> Step {
    let lanes = numbers(&cx.operand(0)?)?;
    let width = lane_width(cx.result_type(0))?;
    let count = |lanes: usize| Number::from_u64(width, lanes as u64);
    if count(lanes.len()).to_u64() != Some(lanes.len() as u64) {
        return Err(Stop::ub(
            Ub::Precondition,
            format!("{width} bits cannot count {} lanes", lanes.len()),
        ));
    }
    let length = mask.map_or(lanes.len(), |mask| mask.length);
    let mut result = match immediate(cx.op(), 1, "is_zero_poison")? {
        0 => count(length),
        _ => Number::poison(width, cx.env.poison(Cause::CountOfZero)),
    };
    for (lane, lane_value) in lanes[..length].iter().enumerate().rev() {
        let mut is_set = int::compare(
            Predicate::Ne,
            lane_value,
            &Number::zero(lane_value.width()),
            &mut cx.env,
        );
        if let Some(mask) = mask {
            is_set = mliri_semantics::select(
                mask.bit(lane).number()?,
                &is_set,
                &Number::from_bool(false),
            );
        }
        result = mliri_semantics::select(&is_set, &count(lane), &result);
    }
    Flow::result(result)
}
