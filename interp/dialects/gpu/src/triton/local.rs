//! Buffers in shared memory. Each holds its tensor in row-major order, whatever its layout says.

use std::sync::Arc;

use mliri_ir::{Attr, OpId, Type, TypeKind};
use mliri_kit::shape::{Indices, check_bounds, row_major_strides, sizes_of, strided_position};
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::{OpDef, Ops};
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{Pointer, Tensor, Value};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::Number;
use rustc_hash::FxHashMap;

use super::access::Places;
use super::layouts::parameter;
use super::pipeline::is_in_partition;
use super::pointers::size_of_element;
use super::{count, extents, handle, positions};
use crate::attributes::{list, setting};
use crate::hardware::proxy;
use crate::hardware::spaces::Space;

const ALIGNMENT: u64 = 128;

pub(super) fn register(ops: &mut Ops) {
    ops.define(
        "ttg.local_alloc",
        |op| Ok((result_tile(op)?, op.optional("src")?)),
        allocate,
    );
    ops.define_on("ttg.local_dealloc", ["src"], |[buffer], cx| {
        // The op lowers to nothing, and the pipeliner may give one buffer two of them.
        let Buffer { origin, .. } = handle(&cx.read(buffer)?, "the memory descriptor")?;
        let release = cx.op().id();
        released(cx)?.insert(origin, release);
        Flow::done()
    });
    ops.define_on("ttg.local_load", ["src"], |[buffer], cx| {
        Flow::result(Buffer::operand(cx, buffer)?.load(cx)?)
    });
    ops.define_on("ttg.local_store", ["src", "dst"], |[values, buffer], cx| {
        let values = cx.read(values)?;
        Buffer::operand(cx, buffer)?.store(cx, values.tensor()?)?;
        imply_fence(cx, cx.view().value_of(buffer))?;
        Flow::done()
    });
    ops.define(
        "ttg.global_scratch_alloc",
        |op| Ok((count(op, "nbytes"), count(op, "alignment"))),
        |&(size, align), cx| Flow::result(cx.allocate_on_stack(size, align, 0)?),
    );
    define_view(ops, "ttg.memdesc_index", |op| {
        Ok(View::Index(op.named("index")?))
    });
    define_view(ops, "ttg.memdesc_subslice", |op| {
        Ok(View::Subslice {
            offsets: list(op, "offsets").into(),
        })
    });
    define_view(ops, "ttg.memdesc_trans", |op| {
        Ok(View::Transpose {
            order: list(op, "order").into(),
        })
    });
    define_view(ops, "ttg.memdesc_reshape", |_| Ok(View::Reshape));
    define_view(ops, "ttng.tmem_subslice", |op| {
        let mut offsets = Indices::from_elem(0, extents(&result_tile(op)?).len());
        let axis = setting(op, "dim").map_or(offsets.len().saturating_sub(1), |axis| axis as usize);
        let Some(offset) = offsets.get_mut(axis) else {
            return Err(Stop::invalid("the buffer has no such dimension"));
        };
        // Triton 3.6 calls the offset `N`.
        *offset = setting(op, "offset").or(setting(op, "N")).unwrap_or(0);
        Ok(View::Subslice { offsets })
    });
    define_view(ops, "ttg.memdesc_reinterpret", reinterpretation)
        .partial("swizzled and transposed layouts");
}

/// One of the last passes adds the proxy fences for the buffers that the compiler has made, so a
/// store to such a buffer implies one. Those are immutable, or are slots of a pipeline. The pass
/// does not see a slot go from one partition to another.
fn imply_fence(cx: &mut OpContext<'_>, buffer: mliri_ir::Value<'_>) -> Result<()> {
    let is_whole = buffer
        .defining_op()
        .is_some_and(|op| op.name() == "ttg.local_alloc");
    let is_mutable = matches!(buffer.ty().kind(), TypeKind::Dialect(item)
        if item.parameters.iter().any(|parameter| parameter.value.keyword() == Some("mutable")));
    if is_whole && is_mutable {
        return Ok(());
    }
    if is_mutable && is_in_partition(cx.op()) {
        proxy::fence_own_uses(cx);
        return Ok(());
    }
    proxy::fence(cx, Space::Cluster)
}

/// For each allocation that is not live, the op that released it.
#[derive(Clone, Default)]
struct Released(FxHashMap<OpId, OpId>);

fn released<'m>(cx: &'m mut OpContext<'_>) -> Result<&'m mut FxHashMap<OpId, OpId>> {
    let Released(by_origin) = cx.block_state(None)?;
    Ok(by_origin)
}

/// What a `!ttg.memdesc` holds.
#[derive(Clone)]
pub(super) struct Buffer {
    /// The op that allocated it.
    origin: OpId,
    pub start: Pointer,
    pub tile: Type,
    /// The bytes from one element to the next, along each dimension.
    strides: Indices,
    /// Present if the elements have no strides in memory, as after reshaping a transposed view.
    /// `strides` then lead into this.
    detour: Option<Detour>,
    /// Present if an index has left the buffer. That only computes an address, and kernels do it
    /// for an op that they then turn off, so it is a fault only once the buffer is used.
    stray: Option<Stop>,
}

#[derive(Clone)]
struct Detour {
    /// The offset from the buffer's start of each element of the view that was reshaped.
    offsets: Arc<[i64]>,
    /// The first element's place in that view, in bytes.
    first: i64,
}

pub(super) fn result_tile(op: OpView<'_>) -> Result<Type> {
    op.result_type()?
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

/// Among how many blocks of a cluster a buffer is divided.
pub(super) fn sharing_blocks(memdesc: &Type) -> u64 {
    let list = |key| parameter(layout(memdesc)?, key)?.as_array();
    // Triton 3.6 has a count for each axis, and later releases a basis for each bit of the rank.
    let counts = list("CTASplitNum")
        .unwrap_or_default()
        .iter()
        .filter_map(Attr::as_u64);
    let dividing = dividing_rank_bits(memdesc)
        .into_iter()
        .filter(|&divides| divides);
    counts
        .chain(dividing.map(|_| 2))
        .fold(1, u64::saturating_mul)
        .max(1)
}

/// Whether a buffer has a gap after each 16 floats of 4 bits.
pub(super) fn pads_nibbles(memdesc: &Type) -> bool {
    let flag = layout(memdesc).and_then(|layout| parameter(layout, "fp4Padded"));
    flag.and_then(Attr::as_bool) == Some(true)
}

/// For each bit of a block's rank, whether the blocks that differ in it have different parts of a
/// buffer.
pub(super) fn dividing_rank_bits(memdesc: &Type) -> Vec<bool> {
    let bases = layout(memdesc).and_then(|layout| parameter(layout, "CGALayout")?.as_array());
    let divides = |basis: &Attr| {
        let mut indices = basis.as_array().unwrap_or_default().iter();
        indices.any(|index| index.as_u64() != Some(0))
    };
    bases.unwrap_or_default().iter().map(divides).collect()
}

fn is_row_major(memdesc: &Type) -> bool {
    let get = |key| parameter(layout(memdesc)?, key);
    let number = |key| get(key).and_then(Attr::as_u64);
    let order = get("order").and_then(Attr::as_array).unwrap_or_default();
    (number("maxPhase") == Some(1) && order.iter().rev().map(Attr::as_u64).is_sorted())
        || (number("swizzlingByteWidth") == Some(0) && number("transposed") == Some(0))
}

impl Buffer {
    /// The buffer that an operand describes, which must not have been released.
    pub fn operand(cx: &mut OpContext<'_>, operand: Operand) -> Result<Self> {
        let buffer: Self = handle(&cx.read(operand)?, "the memory descriptor")?;
        if let Some(stray) = buffer.stray {
            return Err(stray.with_note(cx.op().id(), "the buffer is used here"));
        }
        let Some(&release) = released(cx)?.get(&buffer.origin) else {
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

    fn is_dense(&self) -> bool {
        self.detour.is_none() && self.strides == dense_strides(&self.tile)
    }

    /// Its size in bytes.
    pub fn size(&self) -> u64 {
        extents(&self.tile).iter().product::<usize>() as u64 * size_of_element(self.tile.lane())
    }

    /// A dense buffer at `start`, which the running op has allocated.
    pub fn new(cx: &OpContext<'_>, start: Pointer, tile: &Type) -> Self {
        Self {
            origin: cx.op().id(),
            start,
            tile: tile.clone(),
            strides: dense_strides(tile),
            detour: None,
            stray: None,
        }
    }

    /// The bytes from the start to each element, in row-major order.
    pub fn offsets(&self) -> Result<Vec<i64>> {
        let shape = extents(&self.tile);
        let Some(Detour { offsets, first }) = &self.detour else {
            return Ok(positions(0, &shape, &self.strides));
        };
        let size = size_of_element(self.tile.lane()) as i64;
        let places = positions(*first, &shape, &self.strides).into_iter();
        let offsets = places.map(|place| offsets.get((place / size) as usize).copied());
        let outside = || {
            Stop::ub(
                Ub::OutOfBounds,
                "a view leaves the buffer that it is made of",
            )
        };
        offsets.collect::<Option<_>>().ok_or_else(outside)
    }

    fn places(&self) -> Result<Places<'_>> {
        let shape = extents(&self.tile);
        if self.is_dense() {
            return Ok(Places::dense(self.start, shape, self.tile.lane()));
        }
        let offsets = self.offsets()?.into_iter();
        let addresses = offsets
            .map(|offset| self.start.offset(offset).address())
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
}

/// How a descriptor is made from another.
enum View {
    /// It is one element of the first dimension.
    Index(Operand),
    Subslice {
        offsets: Indices,
    },
    Transpose {
        order: Indices,
    },
    /// The same bytes hold a tile of another type.
    Reshape,
}

impl View {
    /// The fault of an index that lies outside the source.
    fn stray(&self, cx: &OpContext<'_>, source: &Buffer) -> Result<Option<Stop>> {
        let Self::Index(index) = self else {
            return Ok(None);
        };
        let index = cx.read(*index)?.to_i64("the index")?;
        let checked = check_bounds(&[index], sizes_of(&extents(&source.tile)[..1]).into_iter());
        Ok(checked.err().map(|stop| stop.at(cx.op().id())))
    }

    /// Gives the offset in bytes and the strides of the view, whose type is `tile`.
    fn place(&self, cx: &OpContext<'_>, source: &Buffer, tile: &Type) -> Result<(i64, Indices)> {
        let strides = &source.strides;
        match self {
            Self::Index(index) => {
                let index = cx.read(*index)?.to_i64("the index")?;
                // An element of a buffer of rank 1 is still a buffer of rank 1.
                let kept = if strides.len() > 1 {
                    &strides[1..]
                } else {
                    strides
                };
                Ok((index.wrapping_mul(strides[0]), kept.into()))
            }
            Self::Subslice { offsets } => {
                Ok((strided_position(0, offsets, strides), strides.clone()))
            }
            Self::Transpose { order } => Ok((
                0,
                order.iter().map(|&axis| strides[axis as usize]).collect(),
            )),
            Self::Reshape => Ok((0, dense_strides(tile))),
        }
    }
}

/// Buffers are kept in row-major order, so another type shows the same bytes as on the hardware
/// only if both layouts are row-major, or if they are the same.
fn reinterpretation(op: OpView<'_>) -> Result<View> {
    let from = op.type_of(op.named("src")?);
    let to = op.result_type()?;
    let arrangement = |memdesc: &Type| {
        let tile = memdesc.memdesc_tile()?;
        Some((tile.static_shape(), tile.lane().bit_width()))
    };
    let is_same = arrangement(from) == arrangement(to) && layout(from) == layout(to);
    if is_same || is_row_major(from) && is_row_major(to) {
        return Ok(View::Reshape);
    }
    Err(Stop::unsupported(
        "reinterpreting a swizzled or transposed buffer",
    ))
}

fn define_view<'o>(
    ops: &'o mut Ops,
    name: &str,
    view: fn(OpView<'_>) -> Result<View>,
) -> &'o mut OpDef {
    ops.define(
        name,
        move |op| Ok((op.named("src")?, result_tile(op)?, view(op)?)),
        |(source, tile, view), cx| {
            let source: Buffer = handle(&cx.read(*source)?, "the memory descriptor")?;
            let (offset, strides) = view.place(cx, &source, tile)?;
            let mut result = Buffer {
                tile: tile.clone(),
                strides,
                stray: source.stray.clone().or(view.stray(cx, &source)?),
                ..source.clone()
            };
            if matches!(view, View::Reshape) && !source.is_dense() {
                if size_of_element(tile.lane()) != size_of_element(source.tile.lane()) {
                    return Err(Stop::unsupported(
                        "another element type for a view with gaps",
                    ));
                }
                let offsets = source.offsets()?.into();
                result.detour = Some(Detour { offsets, first: 0 });
            }
            match &mut result.detour {
                Some(detour) => detour.first = detour.first.wrapping_add(offset),
                None => result.start = source.start.offset(offset),
            }
            Flow::result(Value::from_opaque(result))
        },
    )
}

/// As in the lowered kernel, an op that runs again gets the same memory.
fn allocate((tile, initial): &(Type, Option<Operand>), cx: &mut OpContext<'_>) -> Step {
    let origin = cx.op().id();
    let mut buffer = Buffer::new(cx, Pointer::NULL, tile);
    buffer.start = cx.shared_memory((origin, 0), buffer.size(), ALIGNMENT)?;
    let was_released = released(cx)?.remove(&origin).is_some();
    if let Some(initial) = *initial {
        let values = cx.consume(initial)?;
        buffer.store(cx, values.tensor()?)?;
        imply_fence(cx, cx.op().result(0))?;
    } else if was_released {
        cx.memory
            .fill(buffer.start, buffer.size(), &Number::undef(8))?;
        proxy::fence(cx, Space::Cluster)?;
    }
    Flow::result(Value::from_opaque(buffer))
}
