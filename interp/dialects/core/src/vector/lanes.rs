//! Making vectors, and taking out or putting in lanes and parts of them.

use mliri_ir::Type;
use mliri_kit::lanewise::lane_width;
use mliri_kit::mixed_list::{Entry, MixedList};
use mliri_kit::shape::{Indices, sizes_of};
use mliri_kit::slice::{Placement, Slice, copy_box, gather_box};
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::Ops;
use mliri_machine::stop::Result;
use mliri_machine::value::{Fill, Tensor, Value, static_shape};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::Number;
use mliri_semantics::{Cause, Poison};
use smallvec::smallvec;

use super::{integer, integers, result_shape};
use crate::tensor::elements::FromElements;

pub(super) fn register(ops: &mut Ops) {
    let kinds: [(&str, &str, PreparePosition); 3] = [
        ("vector.extract", "vector.insert", Position::of_lists),
        (
            "vector.extractelement",
            "vector.insertelement",
            Position::of_operand,
        ),
        (
            "vector.scalable.extract",
            "vector.scalable.insert",
            Position::of_scalable,
        ),
    ];
    for (extract, insert, position) in kinds {
        ops.define(
            extract,
            move |op| Extract::prepare(op, position),
            Extract::run,
        );
        ops.define(insert, move |op| Insert::prepare(op, position), Insert::run);
    }
    ops.define(
        "vector.extract_strided_slice",
        ExtractStrided::prepare,
        ExtractStrided::run,
    );
    ops.define(
        "vector.insert_strided_slice",
        InsertStrided::prepare,
        InsertStrided::run,
    );
    ops.define_on("vector.to_elements", ["source"], |[source], cx| {
        Flow::results(cx.read(source)?.tensor()?.iter())
    });
    ops.define(
        "vector.from_elements",
        FromElements::prepare,
        FromElements::run,
    );
    let step = |op: OpView<'_>| Ok((result_shape(op)?, lane_width(op.result_type()?)?));
    ops.define("vector.step", step, |(shape, width), _| {
        Flow::result(Tensor::from_fn(shape, |lane| {
            Ok(Number::from_u64(*width, lane as u64).into())
        })?)
    });
    ops.add("vector.vscale", |cx| {
        Flow::result(Value::index(cx.layout().vscale() as i64))
    });
}

/// Takes an op and the type of the part that it extracts or inserts.
type PreparePosition = fn(OpView<'_>, &Type) -> Result<Position>;

/// Where a lane or a run of adjacent lanes lies in a vector.
pub(super) enum Position {
    /// The indices in the leading dimensions.
    Indices(Vec<Entry>),
    /// `len` lanes from `first` on.
    Lanes { first: usize, len: usize },
}

impl Position {
    pub fn of_lists(op: OpView<'_>, _: &Type) -> Result<Self> {
        let dynamic = op.variadic("position")?;
        let list = MixedList::prepare(op, "static_position", dynamic, "the position")?;
        Ok(Self::Indices(list.entries().to_vec()))
    }

    /// A vector of rank 0 needs no position.
    fn of_operand(op: OpView<'_>, _: &Type) -> Result<Self> {
        let index = op.optional("position")?.map(Entry::Dynamic);
        Ok(Self::Indices(index.into_iter().collect()))
    }

    /// As for `llvm.vector.extract`, the position of a scalable part is scaled too.
    fn of_scalable(op: OpView<'_>, part: &Type) -> Result<Self> {
        let len: usize = static_shape(part, op.layout())
            .unwrap_or_default()
            .iter()
            .product();
        let unscaled_len: u64 = part.static_shape().unwrap_or_default().iter().product();
        let scale = len / unscaled_len.max(1) as usize;
        let first = (integer(op, "pos")? as usize).saturating_mul(scale);
        Ok(Self::Lanes { first, len })
    }

    /// The first lane of the part in a vector, or else the poison that the op's result is.
    fn first_lane(&self, cx: &OpContext<'_>, vector: &Tensor) -> Result<Result<usize, Poison>> {
        let out_of_range = || Ok(Err(cx.env.poison(Cause::LaneOutOfRange)));
        let indices = match *self {
            Self::Indices(ref indices) => indices,
            Self::Lanes { first, len } if first.saturating_add(len) <= vector.len() => {
                return Ok(Ok(first));
            }
            Self::Lanes { .. } => return out_of_range(),
        };
        let mut first = 0usize;
        for (axis, &extent) in vector.shape().iter().enumerate() {
            let index = match indices.get(axis) {
                None => Some(0),
                Some(&Entry::Static(index)) => u64::try_from(index).ok(),
                Some(&Entry::Dynamic(operand)) => {
                    let index = cx.read(operand)?;
                    if let Some(poison) = index.number()?.as_poison() {
                        return Ok(Err(poison));
                    }
                    index.number()?.to_u64()
                }
            };
            let Some(index) = index.filter(|&index| index < extent as u64) else {
                return out_of_range();
            };
            first = first.wrapping_mul(extent).wrapping_add(index as usize);
        }
        Ok(Ok(first))
    }
}

fn poison_result(cx: &OpContext<'_>, poison: Poison) -> Step {
    let ty = cx.result_type(0);
    Flow::result(Value::filled(ty, Fill::Poison(poison), cx.layout())?)
}

/// The lane or the part at a position. If that is out of range, the result is poison.
pub(super) struct Extract {
    pub source: Operand,
    pub position: Position,
    /// `None` if the result is one lane.
    part_sizes: Option<Indices>,
}

impl Extract {
    pub fn prepare(op: OpView<'_>, position: PreparePosition) -> Result<Self> {
        let ty = op.result_type()?;
        let part_sizes = match ty.element() {
            Some(_) => Some(sizes_of(&result_shape(op)?)),
            None => None,
        };
        Ok(Self {
            source: op.named("source")?,
            position: position(op, ty)?,
            part_sizes,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let source = cx.read(self.source)?;
        let source = source.tensor()?;
        let first = match self.position.first_lane(cx, source)? {
            Ok(first) => first,
            Err(poison) => return poison_result(cx, poison),
        };
        let Some(sizes) = &self.part_sizes else {
            return Flow::result(source.get(first));
        };
        let from = Placement {
            offset: first as i64,
            ..Placement::row_major(sizes)
        };
        Flow::result(gather_box(source, &from, sizes)?)
    }
}

/// The destination, with the value at a position. If that is out of range, the result is poison.
pub(super) struct Insert {
    pub value: Operand,
    pub dest: Operand,
    pub position: Position,
}

impl Insert {
    pub fn prepare(op: OpView<'_>, position: PreparePosition) -> Result<Self> {
        let value = op.named("value")?;
        Ok(Self {
            value,
            dest: op.named("dest")?,
            position: position(op, op.type_of(value))?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let value = cx.read(self.value)?;
        let mut result = cx.consume(self.dest)?;
        let first = match self.position.first_lane(cx, result.tensor()?)? {
            Ok(first) => first,
            Err(poison) => return poison_result(cx, poison),
        };
        match value {
            Value::Tensor(part) => set_lanes(result.tensor_mut()?, first, &part)?,
            scalar => result.tensor_mut()?.set(first, scalar)?,
        }
        Flow::result(result)
    }
}

/// Copies the lanes of `part` to those from `first` on.
fn set_lanes(target: &mut Tensor, first: usize, part: &Tensor) -> Result<()> {
    let len = [part.len() as i64];
    let to = Placement {
        offset: first as i64,
        strides: smallvec![1],
    };
    copy_box(target, &to, part, &Placement::row_major(&len), &len)
}

/// A box of the source. The dimensions for which the op gives no offset are whole.
pub(super) struct ExtractStrided {
    pub source: Operand,
    pub slice: Slice,
}

impl ExtractStrided {
    pub fn prepare(op: OpView<'_>) -> Result<Self> {
        let sizes = sizes_of(&result_shape(op)?);
        let mut offsets = integers(op, "offsets")?;
        offsets.resize(sizes.len(), 0);
        Ok(Self {
            source: op.named("source")?,
            slice: Slice::dense(offsets, sizes),
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        Flow::result(self.slice.extract(cx.read(self.source)?.tensor()?)?)
    }
}

/// The destination, with the value in a box along its last dimensions.
pub(super) struct InsertStrided {
    pub value: Operand,
    pub dest: Operand,
    pub slice: Slice,
}

impl InsertStrided {
    pub fn prepare(op: OpView<'_>) -> Result<Self> {
        let value = op.named("value")?;
        let shape = static_shape(op.type_of(value), op.layout()).unwrap_or_default();
        let offsets = integers(op, "offsets")?;
        let mut sizes: Indices = smallvec![1; offsets.len() - shape.len()];
        sizes.extend(sizes_of(&shape));
        Ok(Self {
            value,
            dest: op.named("dest")?,
            slice: Slice::dense(offsets, sizes),
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let value = cx.read(self.value)?;
        let mut result = cx.consume(self.dest)?;
        self.slice.insert(value.tensor()?, result.tensor_mut()?)?;
        Flow::result(result)
    }
}
