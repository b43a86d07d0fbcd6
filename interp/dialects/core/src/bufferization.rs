//! The bufferization dialect: between tensors and memrefs.

use mliri_ir::Op;
use mliri_kit::memref::allocation::allocate;
use mliri_kit::memref::buffers::{buffer_of, cast, copy, deallocate, tensor_of};
use mliri_kit::memref::view::{View, is_memref};
use mliri_kit::shape::check_same_shape;
use mliri_machine::memory::Kind;
use mliri_machine::plan::{OpView, Operand, Operands};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{Value, Values};
use mliri_machine::{Flow, OpContext, Step};

use crate::restrict;
use crate::tensor::{tensor_sizes, uninitialised};

pub fn register(ops: &mut Ops) {
    ops.define(
        "bufferization.alloc_tensor",
        AllocTensor::prepare,
        AllocTensor::run,
    );
    ops.inert("bufferization.dealloc_tensor");
    ops.define("bufferization.to_tensor", ToTensor::prepare, ToTensor::run);
    ops.define("bufferization.to_buffer", ToBuffer::prepare, ToBuffer::run)
        .pins_values(|op| buffer_behind(op).is_some());
    ops.define(
        "bufferization.materialize_in_destination",
        Materialize::prepare,
        Materialize::run,
    );
    ops.define_on("bufferization.clone", ["input"], clone);
    ops.define("bufferization.dealloc", Dealloc::prepare, Dealloc::run);
    ops.keep_no_operands_except(&[]);
}

/// A tensor with the elements of `copy`, or else with undef ones.
struct AllocTensor {
    sizes: Operands,
    copy: Option<Operand>,
    size_hint: Option<Operand>,
}

impl AllocTensor {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            sizes: op.variadic("sizes")?,
            copy: op.optional("copy")?,
            size_hint: op.optional("size_hint")?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let result = match self.copy {
            Some(original) => cx.read(original)?,
            None => uninitialised(cx, self.sizes)?.into(),
        };
        if let Some(hint) = self.size_hint {
            let hint = cx.read(hint)?.to_u64("the size hint")?;
            let len = result.tensor()?.len() as u64;
            if !(1..=len).contains(&hint) {
                let message = format!("the size hint {hint} is not between 1 and {len}");
                return Err(Stop::ub(Ub::Precondition, message));
            }
        }
        Flow::result(result)
    }
}

/// The elements that the buffer has now.
struct ToTensor {
    buffer: Operand,
    has_restrict_rival: bool,
}

impl ToTensor {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            buffer: op.named("buffer")?,
            has_restrict_rival: restrict::has_rival(*op),
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let buffer = View::of_operand(cx, self.buffer)?;
        let tensor = tensor_of(cx, &buffer, cx.result_type(0))?;
        if self.has_restrict_rival {
            restrict::take(cx, &buffer)?;
        }
        Flow::result(tensor)
    }
}

/// "The future buffer of a tensor": the one that it was made from, if that can have the type, or
/// else a new one.
struct ToBuffer {
    tensor: Operand,
    is_read_only: bool,
}

impl ToBuffer {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            tensor: op.named("tensor")?,
            is_read_only: op.has_attr("read_only"),
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let tensor = cx.read(self.tensor)?;
        let ty = cx.result_type(0);
        if let Some(original) = buffer_behind(cx.op())
            && let Ok(same) = cast(cx, &cx.value(original)?, original.ty(), ty)
        {
            return match self.is_read_only {
                true => Flow::result(restrict::read_only(cx, same)?),
                false => Flow::result(same),
            };
        }
        let buffer = buffer_of(cx, tensor.tensor()?, ty)?;
        if self.is_read_only
            && let Some(allocation) = buffer.memref().base.allocation()
        {
            cx.memory.make_constant(allocation);
        }
        Flow::result(buffer)
    }
}

/// The buffer from which a `to_tensor` made the operand of this `to_buffer`.
fn buffer_behind(to_buffer: Op<'_>) -> Option<mliri_ir::Value<'_>> {
    let maker = to_buffer.operands().next()?.defining_op()?;
    if maker.name() != "bufferization.to_tensor" {
        return None;
    }
    maker.operands().next()
}

/// Writes the source into a memref, or gives it in place of a tensor. The shapes must agree.
struct Materialize {
    source: Operand,
    dest: Operand,
    has_restrict_rival: bool,
}

impl Materialize {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            source: op.named("source")?,
            dest: op.named("dest")?,
            has_restrict_rival: restrict::has_rival(*op),
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let elements = cx.read(self.source)?;
        if !is_memref(cx.type_of(self.dest)) {
            check_same_shape(
                &tensor_sizes(cx, self.source)?,
                &tensor_sizes(cx, self.dest)?,
            )?;
            return Flow::result(elements);
        }
        let buffer = View::of_operand(cx, self.dest)?;
        buffer.write(cx, elements.tensor()?)?;
        if self.has_restrict_rival {
            restrict::take(cx, &buffer)?;
        }
        Flow::done()
    }
}

/// A new buffer on the heap, with the elements of the input.
fn clone([input]: [Operand; 1], cx: &mut OpContext<'_>) -> Step {
    let source = View::of_operand(cx, input)?;
    let target = allocate(cx, cx.result_type(0), source.sizes(), &[], Kind::Heap, None)?;
    copy(cx, &source, &target)?;
    Flow::result(target)
}

/// Frees, once, each allocation whose condition holds and that no retained memref is a view of. A
/// retained memref is owned if it is a view of such an allocation.
struct Dealloc {
    memrefs: Operands,
    conditions: Operands,
    retained: Operands,
}

impl Dealloc {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            memrefs: op.variadic("memrefs")?,
            conditions: op.variadic("conditions")?,
            retained: op.variadic("retained")?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let mut owned = Values::new();
        for (memref, condition) in self.memrefs.iter().zip(self.conditions.iter()) {
            if cx.read(condition)?.to_bool("the condition")? {
                owned.push(cx.read(memref)?);
            }
        }
        let owned_starts = allocation_starts(&owned)?;
        let retained_starts = allocation_starts(&cx.read_each(self.retained)?)?;
        for (index, memref) in owned.iter().enumerate() {
            let start = &owned_starts[index];
            let came_earlier = owned_starts[..index].contains(start);
            if !came_earlier && !retained_starts.contains(start) {
                deallocate(cx, memref.memref()?)?;
            }
        }
        let is_owned = |start| Value::bool(owned_starts.contains(start));
        Flow::results(retained_starts.iter().map(is_owned))
    }
}

/// The address of the allocation behind each memref.
fn allocation_starts(memrefs: &[Value]) -> Result<Vec<u64>> {
    let start = |memref: &Value| Ok(memref.memref()?.allocated.defined("the memref")?.address());
    memrefs.iter().map(start).collect()
}
