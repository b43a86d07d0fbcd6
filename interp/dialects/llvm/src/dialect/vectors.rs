//! The instructions on the lanes of vectors.

use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::Ops;
use mliri_machine::stop::Result;
use mliri_machine::value::{Fill, Shape, Tensor, Value, static_shape};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::Cause;

use super::aggregates::no_such_position;
use super::attributes::integers_attr;

pub(super) fn register(ops: &mut Ops) {
    ops.define_on("llvm.extractelement", ["vector", "position"], extract);
    ops.define_on(
        "llvm.insertelement",
        ["vector", "value", "position"],
        insert,
    );
    ops.define("llvm.shufflevector", Shuffle::prepare, Shuffle::run);
}

/// What an index that is an operand selects.
enum Selected {
    Lane(usize),
    /// No one lane is selected, so the whole result is poison or undef.
    Nothing(Fill),
}

/// An index that is out of range, or undef and so may be, gives poison.
fn select_lane(cx: &OpContext<'_>, position: Operand, vector: &Tensor) -> Result<Selected> {
    let index = cx.read(position)?;
    let index = index.number()?;
    if let Some(poison) = index.as_poison() {
        return Ok(Selected::Nothing(Fill::Poison(poison)));
    }
    let (bits, undef_mask) = index.to_masked();
    let greatest = usize::try_from(bits | undef_mask).unwrap_or(usize::MAX);
    Ok(if greatest >= vector.len() {
        Selected::Nothing(Fill::Poison(cx.env.poison(Cause::LaneOutOfRange)))
    } else if index.is_defined() {
        Selected::Lane(greatest)
    } else {
        Selected::Nothing(Fill::Undef)
    })
}

/// LangRef, `extractelement`: the lane at the index, or poison if there is none.
fn extract([vector, position]: [Operand; 2], cx: &mut OpContext<'_>) -> Step {
    let vector = cx.read(vector)?;
    let vector = vector.tensor()?;
    Flow::result(match select_lane(cx, position, vector)? {
        Selected::Lane(lane) => vector.get(lane),
        Selected::Nothing(fill) => Value::filled(cx.result_type(0), fill, cx.layout())?,
    })
}

/// LangRef, `insertelement`: the vector with the lane at the index replaced, or poison if there is
/// no such lane.
fn insert([vector, value, position]: [Operand; 3], cx: &mut OpContext<'_>) -> Step {
    let value = cx.read(value)?;
    let mut vector = cx.consume(vector)?;
    match select_lane(cx, position, vector.tensor()?)? {
        Selected::Lane(lane) => vector.tensor_mut()?.set(lane, value)?,
        Selected::Nothing(fill) => vector = Value::filled(cx.result_type(0), fill, cx.layout())?,
    }
    Flow::result(vector)
}

/// LangRef, `shufflevector`: the mask numbers the lanes of both vectors end to end. Where it is
/// negative, the lane is poison.
struct Shuffle {
    first: Operand,
    second: Operand,
    /// The mask of a scalable shuffle is all zeros or all poison, and repeats.
    mask: Box<[i64]>,
    shape: Shape,
}

impl Shuffle {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let mask = integers_attr(*op, "mask");
        if mask.is_empty() {
            return Err(no_such_position());
        }
        Ok(Self {
            first: op.named("v1")?,
            second: op.named("v2")?,
            mask: mask.into(),
            shape: static_shape(op.result_type()?, op.layout()).unwrap_or_default(),
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let first = cx.read(self.first)?;
        let first = first.tensor()?;
        let second = cx.read(self.second)?;
        let second = second.tensor()?;
        let lane = |lane: usize| match usize::try_from(self.mask[lane % self.mask.len()]) {
            Ok(index) if index < first.len() => Ok(first.get(index)),
            Ok(index) if index - first.len() < second.len() => Ok(second.get(index - first.len())),
            _ => {
                let poison = Fill::Poison(cx.env.poison(Cause::ShuffleMask));
                Value::filled(cx.result_type(0).lane(), poison, cx.layout())
            }
        };
        Flow::result(Tensor::from_fn(&self.shape, lane)?)
    }
}
