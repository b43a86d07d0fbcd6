//! What happens to the operands and results of every op on tensors.
//!
//! "Shapes have to agree at runtime, otherwise the behavior is undefined." So where a type has a
//! `?`, the op's constraints are checked again on its values, and so are the types of its results.

use mliri_ir::stablehlo::{Checked, shapes};
use mliri_ir::{Attr, Dim, Op, Type};
use mliri_kit::shape::{Indices, check_shape, sizes_of};
use mliri_machine::plan::OpView;
use mliri_machine::registry::{OpDef, Ops};
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{Tensor, Value, Values};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::Signedness;

use super::quantization::{self, Rounding};
use crate::tensors::Element;

/// What the types of an op say about the work at its boundary.
struct Boundary {
    has_dynamic_operand: bool,
    has_quantized_value: bool,
    /// The sizes of the first result, if its type has them all.
    result_sizes: Option<Indices>,
}

impl Boundary {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let sizes = |value: mliri_ir::Value<'_>| -> Option<Indices> {
            value.ty().ranked_shape()?.iter().copied().collect()
        };
        let mut values = op.operands().chain(op.results());
        Ok(Self {
            has_dynamic_operand: op.operands().any(|operand| sizes(operand).is_none()),
            has_quantized_value: values.any(|value| value.ty().lane().as_quantized().is_some()),
            result_sizes: op.results().next().and_then(sizes),
        })
    }
}

/// Defines an op whose `run` gets its operands, which meet its constraints. A quantized tensor is
/// its stored integers.
pub(super) fn define<'o, P: Send + Sync + 'static>(
    ops: &'o mut Ops,
    name: &str,
    prepare: impl Fn(OpView<'_>) -> Result<P> + Send + Sync + 'static,
    run: impl Fn(&P, &mut OpContext<'_>, Values) -> Step + Send + Sync + 'static,
) -> &'o mut OpDef {
    ops.define(name, prepare, move |plan, cx| {
        let operands = cx.consume_all()?;
        if cx.prepared(Boundary::prepare)?.has_dynamic_operand {
            check_operands(cx, &operands)?;
        }
        cx.then(check_results);
        run(plan, cx, operands)
    })
}

/// As [`define`], for an op with nothing to prepare.
pub(super) fn add(
    ops: &mut Ops,
    name: &str,
    run: impl Fn(&mut OpContext<'_>, Values) -> Step + Send + Sync + 'static,
) {
    define(
        ops,
        name,
        |_| Ok(()),
        move |(), cx, operands| run(cx, operands),
    );
}

/// As [`define`], but `run` gets and gives floats in place of quantized tensors. That is the
/// specification's `dequantize_op_quantize`.
pub(super) fn define_arithmetic<'o, P: Send + Sync + 'static>(
    ops: &'o mut Ops,
    name: &str,
    prepare: impl Fn(OpView<'_>) -> Result<P> + Send + Sync + 'static,
    run: impl Fn(&P, &mut OpContext<'_>, Values) -> Step + Send + Sync + 'static,
) -> &'o mut OpDef {
    define(ops, name, prepare, move |plan, cx, mut operands| {
        if cx.prepared(Boundary::prepare)?.has_quantized_value {
            for (value, operand) in operands.iter_mut().zip(cx.op().operands()) {
                *value = quantization::dequantize(cx, value, operand.ty())?;
            }
            cx.then(|cx, mut results| {
                for (value, result) in results.iter_mut().zip(cx.op().results()) {
                    *value = quantization::quantize(cx, value, result.ty(), Rounding::Free)?;
                }
                Ok(Flow::Next(results))
            });
        }
        run(plan, cx, operands)
    })
}

/// Undefined behaviour unless each tensor has a shape that the type of its result admits.
pub(super) fn check_results(cx: &mut OpContext<'_>, results: Values) -> Step {
    for (value, result) in results.iter().zip(cx.op().results()) {
        if let Value::Tensor(tensor) = value {
            check_shape(result.ty(), &sizes_of(tensor.shape()))?;
        }
    }
    Ok(Flow::Next(results))
}

pub(super) fn extents(tensor: &Tensor) -> Vec<Dim> {
    shapes::known(&sizes_of(tensor.shape()))
}

fn inferred_shapes(op: Op<'_>, operands: &[Value]) -> Result<Vec<Vec<Dim>>> {
    let operands = operands.iter().map(|operand| operand.tensor().map(extents));
    let operands = operands.collect::<Result<Vec<_>>>()?;
    let operands: Vec<_> = operands.iter().map(Vec::as_slice).collect();
    holds(op, shapes::of_results(op, &operands))
}

/// Undefined behaviour unless the operands meet the op's constraints, and give results that have
/// its types.
fn check_operands(cx: &OpContext<'_>, operands: &[Value]) -> Result<()> {
    for (shape, result) in inferred_shapes(cx.op(), operands)?
        .iter()
        .zip(cx.op().results())
    {
        if let Ok(sizes) = all_known(shape) {
            check_shape(result.ty(), &sizes)?;
        }
    }
    Ok(())
}

/// The sizes of the first result, which its type or the operands give.
pub(super) fn result_sizes(cx: &OpContext<'_>, operands: &[Value]) -> Result<Indices> {
    match &cx.prepared(Boundary::prepare)?.result_sizes {
        Some(sizes) => Ok(sizes.clone()),
        None => all_known(&inferred_shapes(cx.op(), operands)?[0]),
    }
}

pub(super) fn all_known(extents: &[Dim]) -> Result<Indices> {
    let sizes: Option<_> = extents.iter().copied().collect();
    sizes.ok_or_else(|| Stop::unsupported("a result with a size that nothing gives"))
}

/// Undefined behaviour if a constraint of the op is broken.
pub(super) fn holds<T>(op: Op<'_>, constraints: Checked<T>) -> Result<T> {
    constraints.map_err(|broken| Stop::ub(Ub::Precondition, format!("`{}` {broken}", op.name())))
}

/// The first `N` operands, so that a pattern can name each.
pub(super) fn tensors<const N: usize>(operands: &[Value]) -> Result<[&Tensor; N]> {
    let missing = || Stop::invalid(format!("the op needs {N} operands"));
    let operands = operands.first_chunk::<N>().ok_or_else(missing)?;
    let mut tensors = [operands[0].tensor()?; N];
    for (tensor, operand) in tensors.iter_mut().zip(operands) {
        *tensor = operand.tensor()?;
    }
    Ok(tensors)
}

/// The element of a tensor of rank 0.
pub(super) fn element_of(scalar: &Value) -> Result<Value> {
    let tensor = scalar.tensor()?;
    let element = tensor.iter().next();
    element.ok_or_else(|| Stop::invalid("expected a scalar, but the tensor is empty"))
}

pub(super) fn scalar(element: Value) -> Value {
    Tensor::splat(&[], element).into()
}

/// What an op computes with for a tensor of this type: the expressed type if it is quantized.
pub(super) fn element(ty: &Type) -> Result<Element> {
    if let Some(quantized) = ty.lane().as_quantized() {
        return Ok(Element::Float(quantized.expressed));
    }
    let element = Element::of(ty)?;
    if !(1..=64).contains(&element.width()) {
        return Err(Stop::unsupported(format!("StableHLO on the type {ty}")));
    }
    Ok(element)
}

/// The elements of an operand that holds sizes or indices. A poison or undef one is undefined
/// behaviour, and one that is too large saturates.
pub(super) fn integers(
    cx: &OpContext<'_>,
    operands: &[Value],
    position: usize,
) -> Result<Vec<i64>> {
    let is_signed = matches!(
        element(cx.op().operand(position).ty())?,
        Element::Int(_, Signedness::Signed)
    );
    let read = |lane: Value| {
        const WHAT: &str = "the size or index";
        if is_signed {
            lane.to_i64(WHAT)
        } else {
            Ok(lane.to_u64(WHAT)?.try_into().unwrap_or(i64::MAX))
        }
    };
    let tensor = operands[position].tensor()?.spread_out()?;
    tensor.iter().map(read).collect()
}

/// An integer attribute, or 0 if it is absent.
pub(super) fn integer(op: OpView<'_>, name: &str) -> i64 {
    op.attr(name).and_then(Attr::as_i64).unwrap_or(0)
}

/// An integer attribute that the verifier has found to be a dimension.
pub(super) fn axis(op: OpView<'_>, name: &str) -> usize {
    integer(op, name) as usize
}

/// An `array<i64>` that the verifier has found to hold dimensions.
pub(super) fn axes(op: OpView<'_>, name: &str) -> Vec<usize> {
    let values = mliri_ir::stablehlo::list(*op, name).iter();
    values.map(|&axis| axis as usize).collect()
}

/// A boolean attribute, or false if it is absent.
pub(super) fn flag(op: OpView<'_>, name: &str) -> bool {
    op.attr(name).and_then(Attr::as_bool) == Some(true)
}

/// The case of an enum attribute, or "" if it is absent.
pub(super) fn keyword<'m>(op: Op<'m>, name: &str) -> &'m str {
    op.attr(name).and_then(Attr::keyword).unwrap_or_default()
}
