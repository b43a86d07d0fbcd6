//! Ops that the threads of a block or subgroup run together.

use std::sync::Arc;

use mliri_ir::{Attr, Op};
use mliri_kit::combining::Combiner;
use mliri_kit::control::define_yield;
use mliri_kit::lanewise::map_numbers;
use mliri_machine::code::Decoder;
use mliri_machine::instruction::{Instruction, LaneRule};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::threads::{Collective, Contributions, Participants};
use mliri_machine::value::{Fill, Value, Values};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::{Cause, float};
use smallvec::smallvec;

use crate::hardware::broken;
use crate::operands::{case, keyword};

pub(super) fn register(ops: &mut Ops) {
    // "Either none or all work items of a workgroup need to execute this op in convergence."
    ops.add("gpu.barrier", |cx| {
        cx.cached(require_no_scope)?;
        cx.barrier(Collective::new("barrier", Participants::Block).uniform())
    })
    .decode(|d, op| {
        require_no_scope(op)
            .ok()
            .map(|()| d.emit(Instruction::Barrier))
    });
    ops.add("gpu.shuffle", shuffle).decode(decode_shuffle);
    ops.add("gpu.rotate", rotate);
    ops.add("gpu.subgroup_broadcast", broadcast);
    ops.add("gpu.subgroup_reduce", subgroup_reduce);
    ops.add("gpu.all_reduce", all_reduce);
    define_yield(ops, "gpu.yield");
}

fn require_no_scope(op: Op<'_>) -> Result<()> {
    case(op, "scope", |scope| scope.is_empty().then_some(()))
}

fn from_no_lane(cx: &OpContext<'_>) -> Result<Value> {
    Value::filled(
        cx.result_type(0),
        Fill::Poison(cx.env.poison(Cause::AbsentLane)),
        cx.layout(),
    )
}

/// Gives the first operand of the lane `source`, and whether that and the running lane are among
/// the first `width`.
fn exchange(cx: &mut OpContext<'_>, name: &'static str, width: i64, source: i64) -> Step {
    let subgroup_size = cx.program().subgroup_size().lanes();
    if !(0..=subgroup_size.into()).contains(&width) {
        return Err(broken(format!(
            "a width of {width} lanes, in a subgroup of {subgroup_size}"
        )));
    }
    if i64::from(cx.position()?.lane()) >= width {
        return Flow::results([from_no_lane(cx)?, Value::bool(false)]);
    }
    let collective =
        Collective::new(name, Participants::Lanes(((1_u128 << width) - 1) as u64)).aligned();
    cx.collective(collective, smallvec![cx.operand(0)?], move |cx, lanes| {
        let is_valid = (0..width).contains(&source);
        let value = lanes
            .get(source as u32)
            .filter(|_| is_valid)
            .map_or_else(|| from_no_lane(cx), |values| Ok(values[0].clone()))?;
        Flow::results([value, Value::bool(is_valid)])
    })
}

const MODES: [&str; 3] = ["xor", "down", "up"];

/// `mode` is a position in [`MODES`], or past them for `idx`.
fn source(mode: usize, lane: u32, offset: i64) -> i64 {
    let lane = i64::from(lane);
    [lane ^ offset, lane + offset, lane - offset, offset][mode]
}

fn mode(op: Op<'_>) -> usize {
    let name = keyword(op, "mode");
    MODES
        .iter()
        .position(|&mode| mode == name)
        .unwrap_or(MODES.len())
}

fn shuffle(cx: &mut OpContext<'_>) -> Step {
    let source = source(
        mode(cx.op()),
        cx.position()?.lane(),
        cx.operand(1)?.to_i64("the offset")?,
    );
    exchange(
        cx,
        "gpu.shuffle",
        cx.operand(2)?.to_i64("the width")?,
        source,
    )
}

fn decode_shuffle<'p>(d: &mut Decoder<'p>, op: Op<'p>) -> Option<()> {
    fn rule<const MODE: usize>(
        lane: u32,
        subgroup_size: u32,
        [offset, width, _]: [u64; 3],
    ) -> Option<(u32, bool)> {
        let source = u32::try_from(source(MODE, lane, (offset as i32).into())).ok()?;
        (width == subgroup_size.into() && source < subgroup_size).then_some((source, true))
    }
    let rules: [LaneRule; 4] = [rule::<0>, rule::<1>, rule::<2>, rule::<3>];
    let value = d
        .slots(op.operand(0))
        .filter(|slots| slots.len() == 1)?
        .start;
    let offset = d.slot(op.operand(1))?;
    let width = d.slot(op.operand(2))?;
    let results = (d.slot(op.result(0))?, Some(d.slot(op.result(1))?));
    d.emit(Instruction::Shuffle {
        results,
        value,
        operands: [offset, width, offset],
        rule: rules[mode(op)],
    });
    Some(())
}

fn rotate(cx: &mut OpContext<'_>) -> Step {
    let amount = |name, index| {
        cx.op()
            .attr(name)
            .and_then(Attr::as_i64)
            .map_or_else(|| cx.operand(index)?.to_i64(name), Ok)
    };
    let offset = amount("offset", 1)?;
    let width = amount("width", 2)?;
    if !(width as u64).is_power_of_two() || !(0..width).contains(&offset) {
        return Err(broken(format!(
            "a rotation by {offset} needs a greater width that is a power of two, not {width}"
        )));
    }
    exchange(
        cx,
        "gpu.rotate",
        width,
        (i64::from(cx.position()?.lane()) + offset) % width,
    )
}

/// "The result is poison if the lane index is invalid, non subgroup-uniform, or if the source lane
/// is not active."
fn broadcast(cx: &mut OpContext<'_>) -> Step {
    let operands = cx.operands(0..cx.op().operand_ids().len())?;
    cx.collective(
        Collective::new("gpu.subgroup_broadcast", Participants::Converged),
        operands.clone(),
        move |cx, lanes| {
            let source = match operands.get(1) {
                None => lanes.iter().next().map(|(_, first)| first),
                Some(lane) if lanes.iter().any(|(_, other)| other[1] != *lane) => None,
                Some(lane) => lane
                    .number()?
                    .to_u64()
                    .and_then(|lane| lanes.get(lane as u32)),
            };
            Flow::result(source.map_or_else(|| from_no_lane(cx), |values| Ok(values[0].clone()))?)
        },
    )
}

fn combiner(op: Op<'_>) -> Result<Combiner> {
    let is_float = op.operand(0).ty().lane().float_format().is_some();
    case(op, "op", |kind| Combiner::named(kind, is_float))
}

/// The order is open, so where it matters it is a choice.
fn reduce(cx: &mut OpContext<'_>, terms: Vec<Value>) -> Result<Option<Value>> {
    let combiner = combiner(cx.op())?;
    let format = cx.operand_type(0).lane().float_format();
    let step = |a: Result<Value>, b: Result<Value>, env: &mut _| {
        map_numbers([&a?, &b?], |[a, b]| combiner.apply(format, a, b, env))
    };
    let terms = terms.into_iter().map(Ok);
    match combiner.rounds() {
        true => float::reduce_unordered(terms.collect(), &mut cx.env, step).transpose(),
        false => terms.reduce(|a, b| step(a, b, &mut cx.env)).transpose(),
    }
}

fn terms(met: &Contributions, is_wanted: impl Fn(u32) -> bool) -> Vec<Value> {
    met.iter()
        .filter(|&(number, _)| is_wanted(number))
        .map(|(_, values)| values[0].clone())
        .collect()
}

fn subgroup_reduce(cx: &mut OpContext<'_>) -> Step {
    let op = cx.op();
    let lane = cx.position()?.lane();
    let amount = |name, absent| op.attr(name).and_then(Attr::as_u64).unwrap_or(absent);
    let subgroup_size = cx.program().subgroup_size().lanes();
    let size = amount("cluster_size", subgroup_size.into());
    let stride = amount("cluster_stride", 1);
    if size * stride > subgroup_size.into() {
        return Err(broken(format!(
            "a cluster of {size} lanes with a stride of {stride}, in a subgroup of {subgroup_size}"
        )));
    }
    // The lanes of one cluster differ only in these bits.
    let within = ((size - 1) * stride) as u32;
    let collective = match op.has_attr("uniform") {
        true => Collective::new("gpu.subgroup_reduce", Participants::Lanes(!0)).uniform(),
        false => Collective::new("gpu.subgroup_reduce", Participants::Converged),
    };
    cx.collective(collective, smallvec![cx.operand(0)?], move |cx, lanes| {
        let of_cluster = |first: u32| {
            if first & within == 0 {
                terms(lanes, |lane| lane & !within == first)
            } else {
                Vec::new()
            }
        };
        let results = lanes.derive(|| {
            (0..subgroup_size)
                .map(|first| reduce(cx, of_cluster(first)))
                .collect::<Result<Vec<_>>>()
        })?;
        Flow::results(results[(lane & !within) as usize].clone())
    })
}

fn all_reduce(cx: &mut OpContext<'_>) -> Step {
    let op = cx.op();
    let thread = cx.position()?.index;
    let collective = Collective::new("gpu.all_reduce", Participants::Block);
    let collective = if op.has_attr("uniform") {
        collective.uniform()
    } else {
        collective.tagged(op.id().0.into())
    };
    cx.collective(collective, smallvec![cx.operand(0)?], move |cx, all| {
        if cx.op().has_attr("op") {
            return Flow::results(all.derive(|| reduce(cx, terms(all, |_| true)))?.clone());
        }
        // The first thread runs the body, and then tells the others.
        cx.then(move |cx, result| {
            cx.collective(collective, result, |_, all| {
                Flow::results(all.iter().find_map(|(_, result)| result.first().cloned()))
            })
        });
        match all.iter().next() {
            Some((first, values)) if first == thread => fold(
                cx,
                terms(all, |number| number != thread).into(),
                0,
                values.clone(),
            ),
            _ => Flow::done(),
        }
    })
}

fn fold(cx: &mut OpContext<'_>, terms: Arc<[Value]>, done: usize, mut sum: Values) -> Step {
    let Some(term) = terms.get(done) else {
        return Ok(Flow::Next(sum));
    };
    if sum.len() != 1 {
        return Err(Stop::invalid(
            "the body of a reduction must yield one value",
        ));
    }
    sum.push(term.clone());
    cx.then(move |cx, sum| fold(cx, terms, done + 1, sum));
    Flow::enter(cx.op().region(0), sum)
}
