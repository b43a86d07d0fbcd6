//! Applying a rule for scalars to each lane of vectors and tensors.

use mliri_ir::Type;
pub use mliri_machine::instruction::lane_width;
use mliri_machine::plan::OpView;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{Lane, Tensor, Value, with_lane_type};
use mliri_machine::{Flow, OpContext, Step, meter};
use mliri_semantics::float::Format;
use mliri_semantics::{Env, Number};

/// For a meaning that several dialects share, whose rows name the operand differently.
pub fn first_operand_type(op: OpView<'_>) -> Result<&Type> {
    let [first] = op.all_operands().first()?;
    Ok(op.type_of(first))
}

/// The format of a float, or of the lanes of a vector or tensor of floats.
pub fn lane_format(ty: &Type) -> Result<Format> {
    ty.lane()
        .float_format()
        .ok_or_else(|| Stop::unsupported(format!("float arithmetic on the type {ty}")))
}

/// The width of a value's lanes, if the block tier computes with it.
pub fn word_width(value: mliri_ir::Value<'_>) -> Option<u8> {
    value
        .ty()
        .lane()
        .bit_width()
        .filter(|width| (1..=64).contains(width))
        .map(|width| width as u8)
}

/// The shape that all operands with lanes have, or `None` if none has lanes.
fn common_shape<'v>(operands: &[&'v Value]) -> Result<Option<&'v [usize]>> {
    let mut shapes = operands.iter().filter_map(|operand| {
        if let Value::Tensor(t) = operand {
            Some(t.shape())
        } else {
            None
        }
    });
    let Some(shape) = shapes.next() else {
        return Ok(None);
    };
    match shapes.find(|&other| other != shape) {
        Some(other) => Err(Stop::ub(
            Ub::Precondition,
            format!("the operands' shapes disagree: {shape:?} and {other:?}"),
        )),
        None => Ok(Some(shape)),
    }
}

/// Applies `rule` to corresponding lanes, also of nested arrays. An operand with no lanes counts
/// for every lane.
pub fn map<const N: usize>(
    operands: [&Value; N],
    rule: &mut impl FnMut([&Value; N]) -> Result<Value>,
) -> Result<Value> {
    let Some(shape) = common_shape(&operands)? else {
        return rule(operands);
    };
    let lane = |index| {
        let lanes = operands.map(|operand| {
            if let Value::Tensor(t) = operand {
                t.get(index)
            } else {
                operand.clone()
            }
        });
        map(lanes.each_ref(), rule)
    };
    Ok(Tensor::from_fn(shape, lane)?.into())
}

/// As [`map`], for lanes that are numbers.
pub fn map_numbers<const N: usize>(
    operands: [&Value; N],
    mut rule: impl FnMut([&Number; N]) -> Result<Number>,
) -> Result<Value> {
    map(operands, &mut |lanes| {
        let first = lanes[0].number()?;
        let mut numbers = [first; N];
        for (number, lane) in numbers.iter_mut().zip(lanes) {
            *number = lane.number()?;
        }
        rule(numbers).map(Value::from)
    })
}

/// As [`map_numbers`], for a rule with two results.
pub fn map_to_pairs<const N: usize>(
    operands: [&Value; N],
    mut rule: impl FnMut([&Number; N]) -> Result<(Number, Number)>,
) -> Result<[Value; 2]> {
    let mut seconds = std::collections::VecDeque::new();
    let first = map_numbers(operands, |lanes| {
        let (first, second) = rule(lanes)?;
        seconds.push_back(second);
        Ok(first)
    })?;
    let second = map_numbers([&first], |[lane]| {
        Ok(seconds.pop_front().unwrap_or_else(|| lane.clone()))
    })?;
    Ok([first, second])
}

/// The quick way for tensors of defined numbers, all of one width: the type is chosen once, outside
/// the loop. `None` if it does not apply, or if `rule` declines any lane.
pub fn map_words<const N: usize>(
    operands: [&Value; N],
    result_width: u32,
    rule: impl Fn([u64; N]) -> Option<u64>,
) -> Option<Value> {
    #[inline(always)]
    fn run<const N: usize, In: Lane, Out: Lane>(
        operands: &[std::borrow::Cow<'_, Tensor>; N],
        result: &mut Tensor,
        rule: impl Fn([u64; N]) -> Option<u64>,
    ) -> Option<()> {
        let out = result.packed_mut::<Out>()?;
        let mut inputs = [&[][..]; N];
        for (input, operand) in inputs.iter_mut().zip(operands) {
            *input = operand.packed::<In>()?.get(..out.len())?;
        }
        for (number, out) in out.chunks_mut(meter::BATCH).enumerate() {
            let inputs = inputs.map(|input| &input[number * meter::BATCH..][..out.len()]);
            let mut declined = false;
            for (index, lane) in out.iter_mut().enumerate() {
                let word = rule(inputs.map(|input| input[index].into()));
                declined |= word.is_none();
                *lane = Out::truncate(word.unwrap_or(0));
            }
            if declined || meter::check().is_err() {
                return None;
            }
        }
        Some(())
    }

    if result_width > 64
        || !operands
            .iter()
            .all(|operand| matches!(operand, Value::Tensor(_)))
    {
        return None;
    }
    let shape = common_shape(&operands).ok()??;
    let mut tensors = [const { None }; N];
    for (tensor, operand) in tensors.iter_mut().zip(operands) {
        *tensor = Some(
            operand
                .tensor()
                .ok()?
                .spread_out()
                .ok()
                .filter(|tensor| tensor.is_packed())?,
        );
    }
    let tensors = tensors.map(Option::unwrap);
    let mut result = Tensor::zeros(shape, result_width).ok()?;
    with_lane_type!(tensors[0].packed_width()?, In => {
        with_lane_type!(result_width, Out => run::<N, In, Out>(&tensors, &mut result, rule))
    })?;
    Some(result.into())
}

/// The op's first `N` operands.
pub fn operands<const N: usize>(cx: &OpContext<'_>) -> Result<[Value; N]> {
    let mut values = [const { Value::Pointer(mliri_machine::value::Pointer::NULL) }; N];
    let operands = cx.view().all_operands().first::<N>()?;
    for (value, operand) in values.iter_mut().zip(operands) {
        *value = cx.read(operand)?;
    }
    Ok(values)
}

/// Runs an op whose result is `rule` of its first `N` operands, lane by lane.
pub fn apply<const N: usize>(
    cx: &mut OpContext<'_>,
    rule: impl Fn([&Number; N], &mut Env) -> Result<Number>,
) -> Step {
    let values = operands::<N>(cx)?;
    Flow::result(map_numbers(values.each_ref(), |lanes| {
        rule(lanes, &mut cx.env)
    })?)
}

/// As [`apply`], trying `quick` through [`map_words`] first.
pub fn apply_quickly<const N: usize>(
    cx: &mut OpContext<'_>,
    quick: impl Fn([u64; N]) -> Option<u64>,
    rule: impl Fn([&Number; N], &mut Env) -> Result<Number>,
) -> Step {
    let values = operands::<N>(cx)?;
    if matches!(values[0], Value::Tensor(_))
        && let Some(result) = map_words(values.each_ref(), lane_width(cx.result_type(0))?, quick)
    {
        return Flow::result(result);
    }
    Flow::result(map_numbers(values.each_ref(), |lanes| {
        rule(lanes, &mut cx.env)
    })?)
}
