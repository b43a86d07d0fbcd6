//! `iree_linalg_ext.map_store`, into which code generation folds the reshapes and transposes of a
//! result.

use mliri_kit::control;
use mliri_kit::memref::view::View;
use mliri_kit::shape::{Indices, indices_at, position_in};
use mliri_machine::plan::Operand;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Value, Values};
use mliri_machine::{Flow, OpContext, Step};

pub(super) fn register(ops: &mut Ops) {
    control::define_yield(ops, "iree_linalg_ext.yield");
    ops.define_on("iree_linalg_ext.map_store", ["input", "output"], start);
}

/// For each index of the input, the region gives an index of the output, and whether to store the
/// element there.
#[derive(Clone)]
struct MapStore {
    input: Value,
    /// A tensor or a memref.
    output: Value,
    output_operand: Operand,
    /// The row-major position in the input that is next.
    position: usize,
}

fn start([input, output]: [Operand; 2], cx: &mut OpContext<'_>) -> Step {
    let elements = match cx.read(input)? {
        Value::MemRef(_) => View::of_operand(cx, input)?.read(cx)?.into(),
        tensor => tensor,
    };
    let parameters = cx.op().region(0).entry().map(|body| body.arguments().len());
    if parameters != Some(elements.tensor()?.shape().len()) {
        return Err(Stop::invalid(
            "the region must take an index for each dimension",
        ));
    }
    let state = MapStore {
        input: elements,
        output: cx.read(output)?,
        output_operand: output,
        position: 0,
    };
    state.advance(cx)
}

impl MapStore {
    fn advance(mut self, cx: &mut OpContext<'_>) -> Step {
        let input = self.input.tensor()?;
        if self.position == input.len() {
            return Flow::results(cx.op().results().next().map(|_| self.output));
        }
        let indices = indices_at(input.shape(), self.position);
        cx.then(move |cx, yielded| {
            self.store(cx, &yielded)?;
            self.position += 1;
            self.advance(cx)
        });
        Flow::enter(
            cx.op().region(0),
            indices.into_iter().map(Value::index).collect(),
        )
    }

    fn store(&mut self, cx: &mut OpContext<'_>, yielded: &Values) -> Result<()> {
        let Some((mask, indices)) = yielded.split_last() else {
            return Err(Stop::invalid("the region must yield a mask"));
        };
        if !mask.to_bool("the mask")? {
            return Ok(());
        }
        let indices = indices.iter().map(|index| index.to_i64("the index"));
        let indices = indices.collect::<Result<Indices>>()?;
        let element = self.input.tensor()?.get(self.position);
        if let Value::MemRef(_) = self.output {
            let view = View::new(&self.output, cx.type_of(self.output_operand), cx.layout())?;
            return view.store(cx, &indices, &element);
        }
        let position = position_in(self.output.tensor()?.shape(), &indices)?;
        self.output.tensor_mut()?.set(position, element)
    }
}
