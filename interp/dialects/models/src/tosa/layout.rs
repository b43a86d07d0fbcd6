//! Constants, and the ops that only move elements.

use mliri_ir::Op;
use mliri_kit::shape::{Indices, shape_of, show_shape, sizes_of};
use mliri_kit::slice::Slice;
use mliri_machine::OpContext;
use mliri_machine::plan::OpView;
use mliri_machine::program::Program;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::Value;

use super::dot_product::Factor;
use super::operands::{Axis, Parameter, ZeroPoint};
use super::plan::{Plan, check_type, define, error_if};
use crate::numeric::Numeric;
use crate::tensors::moving::{self, Padding};

pub(super) fn register(ops: &mut Ops) {
    ops.constant("tosa.const", constant);
    ops.constant("tosa.const_shape", constant);
    define(ops, "identity", |op| {
        let input = op.named("input")?;
        Plan::new(move |cx| cx.consume(input))
    });
    define(ops, "concat", concat);
    define(ops, "pad", pad);
    define(ops, "reshape", |op| {
        let input = op.named("input")?;
        let [shape] = Parameter::group(op, ["new_shape"])?;
        Plan::new(move |cx| {
            let sizes = shape.list(cx)?;
            reshape(cx.consume(input)?, sizes)
        })
    });
    define(ops, "reverse", |op| {
        let input = op.named("input")?;
        let axis = Axis::prepare(op)?;
        Plan::new(move |cx| {
            let input = cx.read(input)?;
            moving::reverse(input.tensor()?, &[axis.of(&input)?])
        })
    });
    define(ops, "slice", slice);
    define(ops, "tile", tile);
    define(ops, "transpose", transpose);
}

/// The attribute has a static shape, which the type of the result may lack.
fn constant(op: Op<'_>, program: &Program) -> Result<Value> {
    let elements = op.attr("values").or_else(|| op.attr("value"));
    let Some((elements, ty)) = elements.and_then(|elements| Some((elements, elements.ty()?)))
    else {
        return Err(Stop::unsupported(
            "a constant whose elements are no numbers",
        ));
    };
    let value = Value::from_attr(elements, ty, op.module(), program.layout())?;
    check_type(&value, op.result(0).ty())?;
    Ok(value)
}

fn concat(op: OpView<'_>) -> Result<Plan> {
    let inputs = op.variadic("inputs")?;
    let axis = Axis::prepare(op)?;
    error_if!(inputs.is_empty(), "there is nothing to concatenate");
    Plan::new(move |cx| {
        let inputs = cx.read_each(inputs)?;
        let axis = axis.of(&inputs[0])?;
        let first = inputs[0].tensor()?.shape();
        for input in &inputs {
            let shape = input.tensor()?.shape();
            let agrees = |other: usize| other == axis || shape[other] == first[other];
            error_if!(
                shape.len() != first.len() || !(0..first.len()).all(agrees),
                "the shapes {} and {} differ off the axis {axis}",
                show_shape(first),
                show_shape(shape)
            );
        }
        moving::concatenate(&inputs, axis)
    })
}

/// Before TOSA 1.0 the element to pad with could be left out, and was then the zero point.
fn pad(op: OpView<'_>) -> Result<Plan> {
    let input = op.named("input")?;
    let numeric = Numeric::of(op.type_of(input))?;
    let padding = Parameter::named(op, "padding")?;
    let filler = op.optional("pad_const")?;
    let zero_point = ZeroPoint::former(op, "input_zp");
    Plan::new(move |cx| {
        let input = Factor {
            tensor: cx.read(input)?,
            numeric,
            zero_point: zero_point.read(cx, numeric)?,
        };
        let filler = match filler {
            Some(filler) => only_element(&cx.read(filler)?, "`pad_const`")?,
            None => input.zero(),
        };
        let input = input.tensor.tensor()?;
        let amounts = padding.counted(cx, 2 * input.shape().len())?;
        error_if!(
            amounts.iter().any(|&amount| amount < 0),
            "the padding is negative"
        );
        let padding = |amounts: &[i64]| Padding {
            low: amounts[0],
            high: amounts[1],
            interior: 0,
        };
        let paddings: Vec<_> = amounts.chunks(2).map(padding).collect();
        moving::pad(input, &filler, &paddings)
    })
}

/// The element of a tensor that must have just one. The report calls the tensor `what`.
pub(super) fn only_element(value: &Value, what: &str) -> Result<Value> {
    let tensor = value.tensor()?;
    error_if!(
        tensor.len() != 1,
        "{what} must have one element, and has {}",
        tensor.len()
    );
    Ok(tensor.get(0))
}

/// MLIR lets one size be -1, which stands for whatever is left.
pub(super) fn reshape(input: Value, mut sizes: Indices) -> Result<Value> {
    let count = input.tensor()?.len();
    if let Some(inferred) = sizes.iter().position(|&size| size == -1) {
        sizes[inferred] = 1;
        let others: usize = shape_of(&sizes)?.iter().product();
        sizes[inferred] = count.checked_div(others).unwrap_or(0) as i64;
    }
    error_if!(
        shape_of(&sizes)?.iter().product::<usize>() != count,
        "{count} elements do not make the shape {}",
        show_shape(&sizes)
    );
    moving::reshape(input, &sizes)
}

/// The values of a parameter that has one for each dimension of `input`.
fn per_dimension(cx: &OpContext<'_>, input: &Value, parameter: &Parameter) -> Result<Indices> {
    parameter.counted(cx, input.tensor()?.shape().len())
}

/// MLIR lets a size be -1, which reaches to the end.
fn slice(op: OpView<'_>) -> Result<Plan> {
    let input = op.named("input")?;
    let [start, size] = Parameter::group(op, ["start", "size"])?;
    Plan::new(move |cx| {
        let input = cx.read(input)?;
        let starts = per_dimension(cx, &input, &start)?;
        let mut sizes = per_dimension(cx, &input, &size)?;
        let input = input.tensor()?;
        for (axis, whole) in sizes_of(input.shape()).into_iter().enumerate() {
            let start = starts[axis];
            error_if!(start < 0, "the slice starts at {start}");
            if sizes[axis] == -1 {
                sizes[axis] = whole - start;
            }
            let size = sizes[axis];
            error_if!(size <= 0, "the slice has the size {size}");
            error_if!(
                size > whole - start,
                "{size} elements from {start} on leave dimension {axis}, of size {whole}"
            );
        }
        Slice::dense(starts, sizes).extract(input)
    })
}

/// MLIR lets a multiple be -1 where the type of the result tells what it is.
fn tile(op: OpView<'_>) -> Result<Plan> {
    let input = op.named("input")?;
    let [multiples] = Parameter::group(op, ["multiples"])?;
    Plan::new(move |cx| {
        let input = cx.read(input)?;
        let multiples = per_dimension(cx, &input, &multiples)?;
        let input = input.tensor()?;
        let declared = cx.result_type(0).ranked_shape().unwrap_or_default();
        // Each dimension gets one before it, along which the tensor is repeated.
        let mut repeated = Indices::new();
        for (axis, size) in sizes_of(input.shape()).into_iter().enumerate() {
            let multiple = match (multiples[axis], declared.get(axis)) {
                (-1, Some(Some(declared))) => declared / size.max(1),
                (-1, _) => return Err(Stop::unsupported("a tile by an unknown multiple")),
                (multiple, _) => multiple,
            };
            error_if!(multiple < 0, "the multiple is {multiple}");
            repeated.extend([multiple, size]);
        }
        let axes: Vec<_> = (1..repeated.len()).step_by(2).collect();
        let tiles = moving::broadcast(input, &axes, &repeated)?;
        let sizes: Indices = repeated.chunks(2).map(|pair| pair[0] * pair[1]).collect();
        moving::reshape(tiles.into(), &sizes)
    })
}

fn transpose(op: OpView<'_>) -> Result<Plan> {
    let input = op.named("input")?;
    let [perms] = Parameter::group(op, ["perms"])?;
    Plan::new(move |cx| {
        let input = cx.read(input)?;
        let perms = per_dimension(cx, &input, &perms)?;
        error_if!(
            !(0..perms.len() as i64).all(|axis| perms.contains(&axis)),
            "{perms:?} is no permutation"
        );
        let permutation: Vec<_> = perms.iter().map(|&axis| axis as usize).collect();
        moving::transpose(input.tensor()?, &permutation)
    })
}
