//! Memrefs in tensor memory, and a warpgroup's loads and stores of them.
//!
//! The base of such a memref is the address of its first column. The op that accesses it has its
//! layout, in which the lanes of tensor memory stand where a vector's has threads.

use mliri_ir::{Attr, Type};
use mliri_kit::shape::shape_of;
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::threads::Unseen;
use mliri_machine::value::{Tensor, Value};
use mliri_machine::{Flow, OpContext};
use mliri_semantics::Number;

use super::blackwell::extents_of;
use super::layout::Layout;
use super::reference::element_width;
use super::warpgroup::{Barriers, Uniform, define_once};
use crate::hardware::groups::{self, Accesses, Queue};
use crate::hardware::tcgen05::fences;
use crate::hardware::tcgen05::memory::{Cell, LANES};

pub(super) fn register(ops: &mut Ops) {
    define_once(
        ops,
        "mosaic_gpu.async_load_tmem",
        Barriers::None,
        plain_source,
        load,
        |cx, (value, transfer)| {
            transfer.join(cx, Queue::TensorLoad)?;
            Flow::result(value.clone())
        },
    )
    .partial("a load that also reduces");
    define_once(
        ops,
        "mosaic_gpu.async_store_tmem",
        Barriers::None,
        |op| Ok((op.named("value")?, TensorRef::prepare(op, "target")?)),
        store,
        |cx, transfer| {
            transfer.join(cx, Queue::TensorStore)?;
            Flow::done()
        },
    );
}

/// An operand in tensor memory.
pub(super) struct TensorRef {
    pub operand: Operand,
    layout: Layout,
    pub width: u32,
}

pub(super) fn is_in_tensor_memory(ty: &Type) -> bool {
    ty.to_string().ends_with("#mosaic_gpu.tmem>")
}

impl TensorRef {
    pub fn prepare(op: OpView<'_>, name: &str) -> Result<Self> {
        let operand = op.named(name)?;
        let earlier = op
            .all_operands()
            .iter()
            .take_while(|&other| other != operand);
        let index = earlier
            .filter(|&other| is_in_tensor_memory(op.type_of(other)))
            .count();
        let layouts = op.attr("in_tmem_layouts").and_then(Attr::as_array);
        let ty = op.type_of(operand);
        let width = element_width(ty)?;
        let layout = layouts.and_then(|all| Layout::read(all.get(index)?, &extents_of(ty)));
        match layout.filter(|layout| layout.vector_length() as u64 * u64::from(width) <= 32) {
            Some(layout) => Ok(Self {
                operand,
                layout,
                width,
            }),
            None => Err(Stop::unsupported(format!("the layout of a {ty}"))),
        }
    }

    /// The first cell of a view in the block `rank`. A view can only drop columns.
    pub fn origin(&self, view: &Value, rank: u32) -> Result<Cell> {
        let memref = view.memref()?;
        if memref
            .strides
            .first()
            .is_none_or(|row| !(0..*row).contains(&memref.offset))
        {
            return Err(Stop::unsupported("a view of some rows of tensor memory"));
        }
        let column = memref.offset as usize / self.layout.vector_length();
        Ok(Cell::at(rank, memref.base.address()).moved(0, column))
    }

    pub fn read(&self, cx: &mut OpContext<'_>, view: &Value, rank: u32) -> Result<Tensor> {
        let origin = self.origin(view, rank)?;
        let packing = self.layout.vector_length();
        let mut elements = Tensor::zeros(&shape_of(&view.memref()?.sizes)?, self.width)?;
        for lane in 0..LANES as usize {
            let cells = origin
                .moved(lane, 0)
                .load(cx, self.layout.share() / packing)?;
            for entry in 0..self.layout.share() {
                let element = cells[entry / packing]
                    .extract((entry % packing) as u32 * self.width, self.width);
                elements.set(self.layout.position(lane, entry), element.into())?;
            }
        }
        Ok(elements)
    }

    pub fn write(
        &self,
        cx: &mut OpContext<'_>,
        view: &Value,
        rank: u32,
        elements: &Tensor,
    ) -> Result<()> {
        if elements.shape() != &shape_of(&view.memref()?.sizes)?[..] {
            return Err(Stop::invalid(
                "the value has another shape than its place in tensor memory",
            ));
        }
        let origin = self.origin(view, rank)?;
        let packing = self.layout.vector_length();
        for lane in 0..LANES as usize {
            let mut cells = vec![Number::zero(0); self.layout.share() / packing];
            for entry in 0..self.layout.share() {
                let element = elements.get(self.layout.position(lane, entry));
                cells[entry / packing] = cells[entry / packing].concat(element.number()?);
            }
            origin.moved(lane, 0).store(cx, &cells)?;
        }
        Ok(())
    }
}

/// A load or a store that one thread has made for its warpgroup.
struct Transfer {
    accesses: Accesses,
    /// The earlier accesses that it depends on.
    earlier: Vec<Unseen>,
}

impl Transfer {
    /// Each thread has a part in it, and so needs the fences and can wait for it.
    fn join(&self, cx: &mut OpContext<'_>, queue: Queue) -> Result<()> {
        fences::require(cx, &self.earlier)?;
        fences::note_issued(cx, &self.accesses.reads);
        fences::note_issued(cx, &self.accesses.writes);
        groups::add(cx, queue, &self.accesses);
        Ok(())
    }
}

fn plain_source(op: OpView<'_>) -> Result<TensorRef> {
    if op.has_attr("reduce") {
        return Err(Stop::unsupported(
            "a load of tensor memory that also reduces",
        ));
    }
    TensorRef::prepare(op, "source")
}

fn load(
    source: &TensorRef,
    cx: &mut OpContext<'_>,
    operands: Uniform<'_>,
) -> Result<(Value, Transfer)> {
    let rank = cx.position()?.rank;
    let read = |cx: &mut OpContext<'_>| source.read(cx, &operands[source.operand], rank);
    let ((elements, reads), earlier) =
        fences::finding_dependences(cx, |cx| cx.asynchronously(read))?;
    let accesses = Accesses::reading(reads);
    Ok((elements.into(), Transfer { accesses, earlier }))
}

fn store(
    (value, target): &(Operand, TensorRef),
    cx: &mut OpContext<'_>,
    operands: Uniform<'_>,
) -> Result<Transfer> {
    let rank = cx.position()?.rank;
    let elements = operands[*value].tensor()?;
    let loads = groups::issued(cx, Queue::TensorLoad);
    let write =
        |cx: &mut OpContext<'_>| target.write(cx, &operands[target.operand], rank, elements);
    let (((), writes), earlier) = cx.following(&loads, |cx| {
        fences::finding_dependences(cx, |cx| cx.asynchronously(write))
    })?;
    let accesses = Accesses::writing(writes);
    Ok(Transfer { accesses, earlier })
}
