//! Shared memory that lasts for a region. Each allocation is one for the whole block, and an op
//! that runs again gets the same memory.

use mliri_ir::{Attr, Type};
use mliri_kit::control::define_yield;
use mliri_machine::plan::OpView;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Value, Values};
use mliri_machine::{Flow, OpContext};

use super::reference::{Transforms, element_width};
use super::slices::{result_transforms, starting_at};
use crate::attributes::amount_or;

/// With no alignment stated, a buffer suits any swizzle.
const DEFAULT_ALIGNMENT: u64 = 1024;

pub(super) fn register(ops: &mut Ops) {
    ops.add("mosaic_gpu.alloca_scope", |cx| {
        Flow::enter(cx.op().region(0), Values::new())
    });
    define_yield(ops, "mosaic_gpu.alloca_scope.return");
    ops.define(
        "mosaic_gpu.alloc_smem",
        |op| {
            let alignment = amount_or(op, "alignment", DEFAULT_ALIGNMENT);
            Buffer::new(op.result_type()?, alignment, result_transforms(op)?)
        },
        |buffer, cx| Flow::result(buffer.allocate(cx, 0)?),
    );
    ops.define("mosaic_gpu.run_scoped", scoped_buffers, |buffers, cx| {
        let mut arguments = Values::new();
        for (number, buffer) in (0..).zip(buffers) {
            arguments.push(buffer.allocate(cx, number)?);
        }
        Flow::enter(cx.op().region(0), arguments)
    });
}

struct Buffer {
    ty: Type,
    size: u64,
    alignment: u64,
    transforms: Transforms,
}

impl Buffer {
    fn new(ty: &Type, alignment: u64, transforms: Transforms) -> Result<Self> {
        let shape = ty.static_shape();
        let shape = shape.ok_or_else(|| Stop::invalid(format!("{ty} has no static shape")))?;
        if !alignment.is_power_of_two() {
            return Err(Stop::invalid("the alignment is not a power of 2"));
        }
        let element_bits = u64::from(element_width(ty)?);
        let bits = shape.into_iter().fold(element_bits, u64::saturating_mul);
        Ok(Self {
            ty: ty.clone(),
            size: bits.div_ceil(8),
            alignment,
            transforms,
        })
    }

    /// `number` tells the buffers of one op apart.
    fn allocate(&self, cx: &mut OpContext<'_>, number: u32) -> Result<Value> {
        let start = cx.shared_memory((cx.op().id(), number), self.size, self.alignment)?;
        Ok(starting_at(cx, start, &self.ty, self.transforms.clone())?.into())
    }
}

/// One for each argument of the region, whose entry of `buffer_attrs` may give an alignment.
fn scoped_buffers(op: OpView<'_>) -> Result<Vec<Buffer>> {
    let attributes = op.required("buffer_attrs")?.as_array().unwrap_or_default();
    let entry = op.region(0).entry();
    let arguments = entry.into_iter().flat_map(|entry| entry.arguments());
    let buffer = |(position, argument): (usize, mliri_ir::Value<'_>)| {
        let stated = attributes
            .get(position)
            .and_then(|attr| attr.get("alignment"));
        let alignment = stated.and_then(Attr::as_u64).unwrap_or(DEFAULT_ALIGNMENT);
        Buffer::new(argument.ty(), alignment, Transforms::NONE)
    };
    arguments.enumerate().map(buffer).collect()
}
