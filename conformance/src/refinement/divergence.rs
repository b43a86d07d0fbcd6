//! The first tensor of the program after that goes wrong.
//!
//! A value *diverges* if the program before has values of its size, and none like it. A pass makes
//! many values that diverge harmlessly, but those are healed by a later one that does not. So the
//! search goes back from the wrong result, stops at each value that has a counterpart, and takes
//! the earliest divergence that it meets. That is a good guess, and no more.

use mliri_interp::{Machine, Options, Value};
use mliri_ir::{Op, OpId, ValueId};
use mliri_semantics::float;
use rustc_hash::{FxHashMap, FxHashSet};

use super::execution::Subject;
use super::input::Input;
use super::symbols::descendants;

const MAX_STEPS: u64 = 1 << 21;
/// Of all the values of one run that are kept.
const MAX_LANES: usize = 1 << 24;

/// The lanes of a tensor as numbers, in ascending order, so that a transposition changes nothing.
struct Lanes {
    sorted: Vec<f64>,
    /// By how much, of the greatest magnitude, rounding may move a lane.
    slack: f64,
}

impl Lanes {
    fn of(value: &Value, ty: &mliri_ir::Type) -> Option<Self> {
        let format = ty.lane().float_format();
        let number = |lane: Value| match format {
            Some(format) => float::to_f64(format, lane.number().ok()?),
            None => lane.number().ok()?.to_i64().map(|value| value as f64),
        };
        let mut sorted: Vec<_> = value
            .tensor()
            .ok()?
            .iter()
            .map(number)
            .collect::<Option<_>>()?;
        sorted.sort_by(f64::total_cmp);
        let trusted_bits = format.map(|format| format.precision() * 3 / 4);
        let slack = trusted_bits.map_or(0.0, |bits| 1.0 / (1u128 << bits) as f64);
        Some(Self { sorted, slack })
    }

    /// Both have as many lanes.
    fn is_like(&self, other: &Self) -> bool {
        let finite = self.sorted.iter().filter(|lane| lane.is_finite());
        let tolerance = self.slack * finite.fold(0.0, |most, lane| lane.abs().max(most));
        let agree = |(one, other): (&f64, &f64)| {
            one == other || (one - other).abs() <= tolerance || one.is_nan() && other.is_nan()
        };
        self.sorted.iter().zip(&other.sorted).all(agree)
    }
}

/// The tensors that the ops directly in a function's body give, and its arguments.
fn trace(
    subject: &Subject<'_>,
    input: &Input,
    options: Options,
) -> Option<FxHashMap<ValueId, Lanes>> {
    let program = subject.stepping()?;
    let module = program.module();
    let mut machine = Machine::new(program, options);
    subject.start(&mut machine, input).ok()?;
    machine.settle();
    let is_in_body = |op: Op<'_>| op.parent().is_some_and(|it| it.has_attr("function_type"));
    let mut values = FxHashMap::default();
    let mut lane_count = 0;
    while let Some(step) = machine.step_observed() {
        if machine.steps() > MAX_STEPS || lane_count > MAX_LANES {
            return None;
        }
        for assignment in step.defined {
            let value = module.value(assignment.value);
            if value.defining_op().is_some_and(is_in_body)
                && !values.contains_key(&value.id())
                && let Some(lanes) = Lanes::of(&assignment.content, value.ty())
            {
                lane_count += lanes.sorted.len();
                values.insert(value.id(), lanes);
            }
        }
        machine.take_output();
    }
    Some(values)
}

/// `last` is the op of the program after that made the wrong result.
pub(super) fn first(
    [before, after]: [&Subject<'_>; 2],
    input: &Input,
    options: Options,
    last: Op<'_>,
) -> Option<OpId> {
    if !last
        .results()
        .any(|result| result.ty().ranked_shape().is_some())
    {
        return None;
    }
    let expected = trace(before, input, before.options)?;
    let actual = trace(after, input, options)?;
    // `None` if nothing can be said of the value.
    let diverges = |value: ValueId| {
        let lanes = actual.get(&value)?;
        let rivals = expected
            .values()
            .filter(|it| it.sorted.len() == lanes.sorted.len());
        let mut rivals = rivals.peekable();
        rivals.peek()?;
        Some(!rivals.any(|rival| rival.is_like(lanes)))
    };
    let mut earliest: Option<Op<'_>> = None;
    let mut visited = FxHashSet::default();
    let mut pending = Vec::from_iter(last.results());
    while let Some(value) = pending.pop() {
        let Some(op) = value.defining_op().filter(|_| visited.insert(value.id())) else {
            continue;
        };
        let verdict = diverges(value.id());
        if verdict == Some(false) {
            continue;
        }
        let computes = op.operands().len() > 0 && !is_rearrangement(op);
        let is_earlier = earliest.is_none_or(|known| op.span().start < known.span().start);
        if verdict == Some(true) && computes && is_earlier {
            earliest = Some(op);
        }
        pending.extend(descendants(op).flat_map(Op::operands));
    }
    earliest.map(|op| innermost_loop(op).id())
}

/// Such an op makes no number, so its operand is what diverges.
fn is_rearrangement(op: Op<'_>) -> bool {
    let stems = [
        "broadcast",
        "splat",
        "transfer_read",
        "extract",
        "fill",
        "cast",
    ];
    stems.iter().any(|stem| op.name().contains(stem))
}

/// A loop that only hands on what a loop inside it makes stands for that one.
fn innermost_loop(mut op: Op<'_>) -> Op<'_> {
    let inner = |op: Op<'_>| {
        let exit = op.regions().next()?.entry()?.terminator()?;
        let maker = exit.operands().next()?.defining_op()?;
        (maker.name() == op.name() && maker.parent() == Some(op)).then(|| maker.id())
    };
    while let Some(maker) = inner(op) {
        op = op.module().op(maker);
    }
    op
}
