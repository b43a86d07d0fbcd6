//! Applying a rule for scalars to each lane of vectors and tensors.

use mliri_ir::Type;
use mliri_machine::host::vectorised;
use mliri_machine::instruction::each_row;
pub use mliri_machine::instruction::lane_width;
use mliri_machine::plan::OpView;
use mliri_machine::stop::{Result, Stop, Ub, require};
use mliri_machine::value::{Pointer, Tensor, Value};
use mliri_machine::{OpContext, meter};
use mliri_semantics::Number;
use mliri_semantics::float::Format;
use mliri_semantics::float::widen_words;

use crate::packed::Packed;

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
    let width = value.ty().lane().bit_width()?;
    (1..=64).contains(&width).then_some(width as u8)
}

/// The shape that all operands with lanes have, or `None` if none has lanes.
fn common_shape<'v>(operands: &[&'v Value]) -> Result<Option<&'v [usize]>> {
    let mut shapes = operands.iter().filter_map(|operand| match operand {
        Value::Tensor(tensor) => Some(tensor.shape()),
        _ => None,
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
        let lanes = operands.map(|operand| match operand {
            Value::Tensor(tensor) => tensor.get(index),
            _ => operand.clone(),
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

/// A shortcut for tensors of one shape that hold defined numbers of at most 64 bits. It declines
/// any other operands, if `rule` declines any lane, and on the reference tier.
pub fn map_words<const N: usize>(
    operands: [&Value; N],
    result_width: u32,
    rule: impl Fn([u64; N]) -> Option<u64>,
) -> Option<Value> {
    require(meter::allows_shortcuts())?;
    let result = Packed::with(&operands, |packed| {
        packed.map_columns(result_width, &mut |columns, results| {
            each_row(&columns[..N], results, |row| rule(*row.first_chunk()?))
        })
    });
    result.map(Value::from)
}

/// The fast path from a tensor of `f16` or `bf16` to one of `f32`.
pub fn widen_to_f32(value: &Value, from: Format) -> Option<Value> {
    require(meter::allows_shortcuts())?;
    let narrow = value.tensor().ok()?;
    let lanes = narrow.packed()?;
    let mut wide = Tensor::zeros(narrow.shape(), 32).ok()?;
    let results = wide.packed_mut()?;
    let has_no_nan = vectorised(
        #[inline(always)]
        || widen_words(from, lanes, results),
    );
    has_no_nan.then(|| wide.into())
}

/// The op's first `N` operands.
pub fn operands<const N: usize>(cx: &OpContext<'_>) -> Result<[Value; N]> {
    let mut values = [const { Value::Pointer(Pointer::NULL) }; N];
    let operands = cx.view().all_operands().first::<N>()?;
    for (value, operand) in values.iter_mut().zip(operands) {
        *value = cx.read(operand)?;
    }
    Ok(values)
}
