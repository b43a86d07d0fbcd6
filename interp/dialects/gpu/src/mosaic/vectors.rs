//! Ops on values alone. A vector is held whole, so its layout changes nothing.

use mliri_kit::float_text::{Notation, Style};
use mliri_kit::shape::{Indices, element_type, indices_at, row_major_strides, sizes_of};
use mliri_kit::slice::{Placement, gather_box};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{Shape, Tensor, Value, static_shape};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::Number;
use mliri_semantics::float::{self, Format};
use smallvec::smallvec;

use super::warpgroup::once;
use crate::operands::setting;

pub(super) fn register(ops: &mut Ops) {
    for name in ["mosaic_gpu.layout_cast", "mosaic_gpu.optimization_barrier"] {
        ops.add(name, |cx| cx.take_all().map(Flow::Next));
    }
    ops.add("mosaic_gpu.broadcast_in_dim", broadcast);
    ops.add("mosaic_gpu.broadcasted_iota", |cx| {
        Flow::result(cx.cached(|_| iota(cx))?.clone())
    });
    ops.add("mosaic_gpu.vector_concat", concatenate);
    ops.add("mosaic_gpu.assume_multiple", assume_multiple);
    ops.add("mosaic_gpu.debug_print", |cx| {
        once(cx, print, |_, ()| Flow::done())
    });
    // It prints while the kernel is compiled.
    ops.inert("mosaic_gpu.print_layout");
}

fn result_shape(cx: &OpContext<'_>) -> Shape {
    static_shape(cx.result_type(0), cx.layout()).unwrap_or_default()
}

/// `source` has a dimension for each of `axes` of the result.
fn spread(source: &Tensor, axes: &[i64], shape: &[usize]) -> Result<Value> {
    let (sizes, mut strides): (_, Indices) = (sizes_of(source.shape()), smallvec![0; shape.len()]);
    for ((&axis, &size), stride) in axes.iter().zip(&sizes).zip(row_major_strides(&sizes)) {
        strides[axis as usize] = if size == 1 { 0 } else { stride };
    }
    gather_box(source, &Placement { offset: 0, strides }, &sizes_of(shape)).map(Value::from)
}

fn broadcast(cx: &mut OpContext<'_>) -> Step {
    let axes = cx
        .attr("broadcast_dimensions")?
        .as_dense_array()
        .unwrap_or_default();
    Flow::result(spread(cx.operand(0)?.tensor()?, axes, &result_shape(cx))?)
}

fn iota(cx: &OpContext<'_>) -> Result<Value> {
    let shape = result_shape(cx);
    let axis = setting(cx.op(), "dimension").unwrap_or(0);
    let element = element_type(cx.result_type(0))?;
    let width = element
        .bit_width()
        .ok_or_else(|| Stop::invalid(format!("{element} cannot count")))?;
    let number = |index: usize| match element.float_format() {
        Some(format) => float::from_f64(format, index as f64),
        None => Number::from_u64(width, index as u64),
    };
    spread(
        &Tensor::from_fn(&[shape[axis as usize]], |index| Ok(number(index).into()))?,
        &[axis],
        &shape,
    )
}

fn concatenate(cx: &mut OpContext<'_>) -> Step {
    let shape = result_shape(cx);
    let axis = setting(cx.op(), "dimension").unwrap_or(0) as usize;
    let parts = cx.take_all()?;
    let parts: Vec<_> = parts.iter().map(Value::tensor).collect::<Result<_>>()?;
    let run = |shape: &[usize]| shape[axis..].iter().product::<usize>();
    Flow::result(Tensor::from_fn(&shape, |position| {
        let outer = position / run(&shape);
        let mut inner = position % run(&shape);
        for part in &parts {
            match inner.checked_sub(run(part.shape())) {
                Some(rest) => inner = rest,
                None => return Ok(part.get(outer * run(part.shape()) + inner)),
            }
        }
        Err(Stop::invalid("the operands do not fill the result"))
    })?)
}

fn assume_multiple(cx: &mut OpContext<'_>) -> Step {
    let value = cx.operand(0)?;
    let multiple = setting(cx.op(), "multiple").unwrap_or(1);
    match value.to_i64("the value that is assumed to be a multiple")? {
        number if number % multiple == 0 => Flow::result(value),
        number => Err(Stop::ub(
            Ub::Assume,
            format!("{number} is not a multiple of {multiple}"),
        )),
    }
}

/// A line for each element, in row-major order: the format, with `[indices]: value` for its `{}`.
fn print(cx: &mut OpContext<'_>, operands: &[Value]) -> Result<()> {
    let format = cx.attr("format")?.as_str().unwrap_or_default();
    let vector = operands[0].tensor()?;
    let float = element_type(cx.operand_type(0))?.float_format();
    operands[0]
        .require_defined("the printed vector")
        .or_else(|warning| cx.warn(warning))?;
    for (position, element) in vector.iter().enumerate() {
        let indices: Vec<_> = indices_at(vector.shape(), position)
            .iter()
            .map(i64::to_string)
            .collect();
        let text = show(element.number()?, float).unwrap_or_else(|| "?".into());
        cx.print(
            format
                .replacen("{}", &format!("[{}]: {text}", indices.join(", ")), 1)
                .as_bytes(),
        );
        cx.print(b"\n");
    }
    Ok(())
}

/// As `%f` or `%llu`.
fn show(number: &Number, format: Option<Format>) -> Option<String> {
    match format {
        Some(format) => Style {
            notation: Notation::Fixed,
            ..Style::GENERAL
        }
        .signed(format, number),
        None => number.to_biguint().map(|number| number.to_string()),
    }
}
