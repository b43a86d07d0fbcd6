//! Block pointers: a tensor in memory, with the offsets of one block of it.

use mliri_ir::Type;
use mliri_kit::shape::{Indices, index_operands};
use mliri_machine::plan::{OpView, Operand, Operands};
use mliri_machine::registry::Ops;
use mliri_machine::stop::Result;
use mliri_machine::value::Value;
use mliri_machine::{Flow, OpContext, Step};

use super::access::Places;
use super::handle;
use super::windows::{Window, WindowOperands, block_of};
use crate::attributes::list;

pub(super) fn register(ops: &mut Ops) {
    ops.define(
        "tt.make_tensor_ptr",
        |op| WindowOperands::prepare(op, 3),
        |operands, cx| {
            let (window, offsets) = operands.read(cx)?;
            Flow::result(Value::from_opaque(BlockPointer { window, offsets }))
        },
    );
    ops.define(
        "tt.advance",
        |op| Ok((op.named("ptr")?, op.variadic("offsets")?)),
        advance,
    );
}

#[derive(Clone)]
struct BlockPointer {
    window: Window,
    offsets: Indices,
}

fn block_pointer(cx: &OpContext<'_>, operand: Operand) -> Result<BlockPointer> {
    handle(&cx.read(operand)?, "the block pointer")
}

/// Moves the block by so many elements along each axis.
fn advance(&(pointer, steps): &(Operand, Operands), cx: &mut OpContext<'_>) -> Step {
    let mut block = block_pointer(cx, pointer)?;
    let steps = index_operands(cx, steps, "the offset")?;
    for (offset, step) in block.offsets.iter_mut().zip(steps) {
        *offset = offset.wrapping_add(step);
    }
    Flow::result(Value::from_opaque(block))
}

/// The block that a load or a store accesses through a block pointer.
pub(super) struct BlockAccess {
    pointer: Operand,
    tile: Type,
    /// Only these axes are clipped: they are the op's `boundaryCheck`.
    checked_axes: Indices,
}

impl BlockAccess {
    pub fn prepare(op: OpView<'_>, pointer: Operand) -> Result<Self> {
        Ok(Self {
            pointer,
            tile: block_of(op.type_of(pointer))?.clone(),
            checked_axes: list(op, "boundaryCheck").into(),
        })
    }

    pub fn places(&self, cx: &OpContext<'_>) -> Result<Places<'_>> {
        let BlockPointer { window, offsets } = block_pointer(cx, self.pointer)?;
        let is_checked = |axis| self.checked_axes.contains(&(axis as i64));
        window.places(&self.tile, window.block(&self.tile, &offsets, is_checked))
    }
}
