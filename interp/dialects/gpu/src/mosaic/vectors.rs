//! Ops on values alone. A vector is held whole, so its layout changes nothing.

use mliri_kit::float_text::{Notation, Style};
use mliri_kit::shape::{Indices, element_type, indices_at, row_major_strides, sizes_of};
use mliri_kit::slice::{Placement, gather_box};
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{Shape, Tensor, Value};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::Number;
use mliri_semantics::float::{self, Format};
use smallvec::smallvec;

use super::result_shape;
use super::warpgroup::{Barriers, Uniform, define_once, no_result};
use crate::attributes::{list, setting, text};

pub(super) fn register(ops: &mut Ops) {
    for name in ["mosaic_gpu.layout_cast", "mosaic_gpu.optimization_barrier"] {
        ops.add(name, |cx| cx.consume_all().map(Flow::Next));
    }
    ops.define(
        "mosaic_gpu.broadcast_in_dim",
        Broadcast::prepare,
        Broadcast::run,
    );
    ops.define("mosaic_gpu.broadcasted_iota", iota, |vector, _| {
        Flow::result(vector.clone())
    });
    ops.define(
        "mosaic_gpu.vector_concat",
        |op| Ok((dimension(op), result_shape(op)?)),
        concatenate,
    );
    ops.define(
        "mosaic_gpu.assume_multiple",
        |op| Ok((op.named("value")?, setting(op, "multiple").unwrap_or(1))),
        assume_multiple,
    );
    define_once(
        ops,
        "mosaic_gpu.debug_print",
        Barriers::None,
        Print::prepare,
        Print::act,
        no_result,
    );
    // It prints while the kernel is compiled.
    ops.inert("mosaic_gpu.print_layout");
}

fn dimension(op: OpView<'_>) -> usize {
    setting(op, "dimension").unwrap_or(0) as usize
}

/// `source` has a dimension for each of `axes` of the result.
fn spread(source: &Tensor, axes: &[i64], shape: &[usize]) -> Result<Value> {
    let sizes = sizes_of(source.shape());
    let mut strides: Indices = smallvec![0; shape.len()];
    for ((&axis, &size), stride) in axes.iter().zip(&sizes).zip(row_major_strides(&sizes)) {
        strides[axis as usize] = if size == 1 { 0 } else { stride };
    }
    gather_box(source, &Placement { offset: 0, strides }, &sizes_of(shape)).map(Value::from)
}

/// Dimension `i` of the value becomes dimension `axes[i]` of the result, and is repeated along the
/// others.
struct Broadcast {
    value: Operand,
    axes: Indices,
    shape: Shape,
}

impl Broadcast {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            value: op.named("value")?,
            axes: list(op, "broadcast_dimensions").into(),
            shape: result_shape(op)?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        Flow::result(spread(
            cx.read(self.value)?.tensor()?,
            &self.axes,
            &self.shape,
        )?)
    }
}

/// Each element is its own index along the op's dimension.
fn iota(op: OpView<'_>) -> Result<Value> {
    let shape = result_shape(op)?;
    let axis = dimension(op);
    let element = element_type(op.result_type()?)?;
    let Some(width) = element.bit_width() else {
        return Err(Stop::invalid(format!("{element} cannot count")));
    };
    let number = |index: usize| match element.float_format() {
        Some(format) => float::from_f64(format, index as f64),
        None => Number::from_u64(width, index as u64),
    };
    let line = Tensor::from_fn(&[shape[axis]], |index| Ok(number(index).into()))?;
    spread(&line, &[axis as i64], &shape)
}

/// Joins the operands along the axis.
fn concatenate((axis, shape): &(usize, Shape), cx: &mut OpContext<'_>) -> Step {
    let parts = cx.consume_all()?;
    let parts: Vec<_> = parts.iter().map(Value::tensor).collect::<Result<_>>()?;
    // A slab holds the elements that share their indices before the axis.
    let slab_size = |shape: &[usize]| shape[*axis..].iter().product::<usize>();
    let joined = Tensor::from_fn(shape, |position| {
        let slab = position / slab_size(shape);
        let mut within = position % slab_size(shape);
        for part in &parts {
            let size = slab_size(part.shape());
            if within < size {
                return Ok(part.get(slab * size + within));
            }
            within -= size;
        }
        Err(Stop::invalid("the operands do not fill the result"))
    })?;
    Flow::result(joined)
}

/// Gives its operand, which must be such a multiple.
fn assume_multiple(&(value, multiple): &(Operand, i64), cx: &mut OpContext<'_>) -> Step {
    let value = cx.read(value)?;
    let number = value.to_i64("the value that is assumed to be a multiple")?;
    if number % multiple != 0 {
        return Err(Stop::ub(
            Ub::Assume,
            format!("{number} is not a multiple of {multiple}"),
        ));
    }
    Flow::result(value)
}

/// Prints a line for each element, in row-major order: the template, with `[indices]: value` for
/// its `{}`.
struct Print {
    vector: Operand,
    template: String,
    float_format: Option<Format>,
}

impl Print {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let vector = op.named("value")?;
        Ok(Self {
            vector,
            template: format!("{}\n", text(op, "format")),
            float_format: element_type(op.type_of(vector))?.float_format(),
        })
    }

    fn act(&self, cx: &mut OpContext<'_>, operands: Uniform<'_>) -> Result<()> {
        let value = &operands[self.vector];
        let vector = value.tensor()?;
        if let Err(warning) = value.require_defined("the printed vector") {
            cx.warn(warning)?;
        }
        for (position, element) in vector.iter().enumerate() {
            let indices = indices_at(vector.shape(), position);
            let shown = show(element.number()?, self.float_format).unwrap_or_else(|| "?".into());
            let line = self
                .template
                .replacen("{}", &format!("{indices:?}: {shown}"), 1);
            cx.print(line.as_bytes());
        }
        Ok(())
    }
}

/// Formats a defined number as C does for `%f` or `%llu`.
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
