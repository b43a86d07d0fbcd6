//! Buffers in shared memory. Each holds its tensor in row-major order, whatever its layout says.

use mliri_ir::{Attr, Op, OpId, Type, TypeKind};
use mliri_kit::shape::{Indices, check_bounds, row_major_strides, sizes_of, strided_position};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{Pointer, Tensor, Value};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::Number;
use rustc_hash::FxHashMap;

use super::access::Places;
use super::pointers::size_of_element;
use super::windows::handle;
use super::{extents, positions};
use crate::operands::setting;

const ALIGNMENT: u64 = 128;

pub(super) fn register(ops: &mut Ops) {
    ops.add("ttg.local_alloc", allocate);
    ops.add("ttg.local_dealloc", |cx| {
        let origin = Buffer::operand(cx, 0)?.origin;
        let op = cx.op().id();
        cx.block_state::<Released>(None)?.0.insert(origin, op);
        Flow::done()
    });
    ops.add("ttg.local_load", |cx| {
        Flow::result(Buffer::operand(cx, 0)?.load(cx)?)
    });
    ops.add("ttg.local_store", |cx| {
        let values = cx.operand(0)?;
        Buffer::operand(cx, 1)?.store(cx, values.tensor()?)?;
        Flow::done()
    });
    ops.add("ttg.global_scratch_alloc", |cx| {
        let [size, align] =
            ["nbytes", "alignment"].map(|name| setting(cx.op(), name).unwrap_or(0).max(0) as u64);
        Flow::result(cx.allocate_on_stack(size, align, 0)?)
    });
    define_view(ops, "ttg.memdesc_index", |cx, buffer, _| {
        let index = cx.operand(1)?.to_i64("the index")?;
        check_bounds(&[index], sizes_of(&extents(&buffer.tile)[..1]).into_iter())?;
        Ok((
            index * buffer.strides[0],
            buffer.strides[usize::from(buffer.strides.len() > 1)..].into(),
        ))
    });
    define_view(ops, "ttg.memdesc_subslice", |cx, buffer, _| {
        let offsets = cx.attr("offsets")?.as_dense_array().unwrap_or_default();
        Ok((
            strided_position(0, offsets, &buffer.strides),
            buffer.strides.clone(),
        ))
    });
    define_view(ops, "ttg.memdesc_trans", |cx, buffer, _| {
        let order = cx.attr("order")?.as_dense_array().unwrap_or_default();
        Ok((
            0,
            order
                .iter()
                .map(|&axis| buffer.strides[axis as usize])
                .collect(),
        ))
    });
    define_view(ops, "ttg.memdesc_reshape", |_, buffer, tile| {
        buffer.recast(tile)
    })
    .partial("a view whose elements are not in row-major order");
    define_view(ops, "ttg.memdesc_reinterpret", |cx, buffer, tile| {
        let is_same = tile.static_shape() == buffer.tile.static_shape()
            && tile.lane().bit_width() == buffer.tile.lane().bit_width()
            && layout(cx.operand_type(0)) == layout(cx.result_type(0));
        if !is_same
            && ![cx.operand_type(0), cx.result_type(0)]
                .into_iter()
                .all(is_row_major)
        {
            return Err(Stop::unsupported(
                "reinterpreting a swizzled or transposed buffer",
            ));
        }
        buffer.recast(tile)
    })
    .partial("swizzled and transposed layouts");
}

/// For each allocation that is not live, the op that released it.
#[derive(Clone, Default)]
struct Released(FxHashMap<OpId, OpId>);

/// What a `!ttg.memdesc` holds.
#[derive(Clone)]
pub(super) struct Buffer {
    origin: OpId,
    pub start: Pointer,
    pub tile: Type,
    /// In bytes.
    strides: Indices,
}

fn result_tile(op: Op<'_>) -> Result<Type> {
    op.result(0)
        .ty()
        .memdesc_tile()
        .ok_or_else(|| Stop::invalid("the result is no memory descriptor"))
}

fn dense_strides(tile: &Type) -> Indices {
    let size = size_of_element(tile.lane()) as i64;
    row_major_strides(&sizes_of(&extents(tile)))
        .into_iter()
        .map(|stride| stride * size)
        .collect()
}

fn layout(memdesc: &Type) -> Option<&Attr> {
    let TypeKind::Dialect(item) = memdesc.kind() else {
        return None;
    };
    item.parameters.get(1).map(|parameter| &parameter.value)
}

fn is_row_major(memdesc: &Type) -> bool {
    let get = |key| layout(memdesc)?.get(key);
    let number = |key| get(key).and_then(Attr::as_u64);
    let order = get("order").and_then(Attr::as_array).unwrap_or_default();
    (number("maxPhase") == Some(1) && order.iter().rev().map(Attr::as_u64).is_sorted())
        || (number("swizzlingByteWidth") == Some(0) && number("transposed") == Some(0))
}

impl Buffer {
    /// It must not have been released.
    pub fn operand(cx: &mut OpContext<'_>, index: usize) -> Result<Self> {
        let buffer: Self = handle(&cx.operand(index)?, "the memory descriptor")?;
        let Some(&release) = cx.block_state::<Released>(None)?.0.get(&buffer.origin) else {
            return Ok(buffer);
        };
        let stop = Stop::ub(
            Ub::UseAfterFree,
            "a use of a shared buffer that was deallocated",
        );
        Err(stop
            .with_note(buffer.origin, "it was allocated here")
            .with_note(release, "it was deallocated here"))
    }

    /// In bytes.
    pub fn size(&self) -> u64 {
        extents(&self.tile).iter().product::<usize>() as u64 * size_of_element(self.tile.lane())
    }

    fn places(&self) -> Result<Places<'_>> {
        let shape = extents(&self.tile);
        let addresses = positions(self.start.address() as i64, &shape, &self.strides);
        let addresses = addresses
            .into_iter()
            .map(|address| address as u64)
            .collect();
        Places::new(
            &Tensor::from_addresses(&shape, self.start, addresses),
            None,
            self.tile.lane(),
        )
    }

    pub fn load(&self, cx: &mut OpContext<'_>) -> Result<Tensor> {
        self.places()?.load(cx, None)
    }

    pub fn store(&self, cx: &mut OpContext<'_>, values: &Tensor) -> Result<()> {
        self.places()?.store(cx, values)
    }

    fn recast(&self, tile: &Type) -> Result<(i64, Indices)> {
        if self.strides != dense_strides(&self.tile) {
            return Err(Stop::unsupported(
                "another shape for a view whose elements are not in row-major order",
            ));
        }
        Ok((0, dense_strides(tile)))
    }
}

/// `place` gets the source and the result's tile, and gives the offset and the strides of the view.
fn define_view<'o>(
    ops: &'o mut Ops,
    name: &str,
    place: fn(&OpContext<'_>, &Buffer, &Type) -> Result<(i64, Indices)>,
) -> &'o mut mliri_machine::registry::OpDef {
    ops.add(name, move |cx| {
        let source = handle::<Buffer>(&cx.operand(0)?, "the memory descriptor")?;
        let tile = cx.cached(result_tile)?;
        let (offset, strides) = place(cx, &source, tile)?;
        let origin = source.origin;
        let start = source.start.offset(offset);
        Flow::result(Value::from_opaque(Buffer {
            origin,
            start,
            tile: tile.clone(),
            strides,
        }))
    })
}

/// As in the lowered kernel, an op that runs again gets the same memory.
fn allocate(cx: &mut OpContext<'_>) -> Step {
    let tile = cx.cached(result_tile)?;
    let origin = cx.op().id();
    let mut buffer = Buffer {
        origin,
        start: Pointer::NULL,
        tile: tile.clone(),
        strides: dense_strides(tile),
    };
    buffer.start = cx.shared_memory((origin, 0), buffer.size(), ALIGNMENT)?;
    let was_released = cx
        .block_state::<Released>(None)?
        .0
        .remove(&origin)
        .is_some();
    match cx.take_all()?.first() {
        Some(values) => buffer.store(cx, values.tensor()?)?,
        None if was_released => cx
            .memory
            .fill(buffer.start, buffer.size(), &Number::undef(8))?,
        None => {}
    }
    Flow::result(Value::from_opaque(buffer))
}
