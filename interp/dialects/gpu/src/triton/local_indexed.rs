//! Gathers from a shared buffer and scatters to one. Each lane has its own place in the buffer, but
//! for its index along one axis.

use mliri_kit::atomic::Update;
use mliri_kit::shape::{row_major_strides, sizes_of};
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::threads::{Atomic, Ordering, Scope};
use mliri_machine::value::{Fill, Tensor, Value};
use mliri_machine::{Flow, OpContext, Step};

use super::access::{Places, in_lane, read_mask};
use super::atomics::combiner;
use super::local::Buffer;
use super::{axis, extents, lanes_of, positions};

pub(super) fn register(ops: &mut Ops) {
    ops.define(
        "ttg.local_gather",
        |op| Selection::prepare(op, "src"),
        |selection, cx| {
            let buffer = Buffer::operand(cx, selection.buffer)?;
            let places = selection.places(cx, &buffer, None)?;
            Flow::result(places.load(cx, None)?)
        },
    );
    ops.define(
        "ttg.local_scatter",
        |op| Ok((Selection::prepare(op, "dst")?, op.named("values")?)),
        scatter,
    );
    ops.define(
        "ttg.local_atomic_scatter_rmw",
        AtomicScatter::prepare,
        AtomicScatter::run,
    );
}

/// The operands that say which elements of a buffer an op accesses.
struct Selection {
    buffer: Operand,
    indices: Operand,
    axis: usize,
}

impl Selection {
    fn prepare(op: OpView<'_>, buffer: &str) -> Result<Self> {
        Ok(Self {
            buffer: op.named(buffer)?,
            indices: op.named("indices")?,
            axis: axis(op),
        })
    }

    /// The index of a lane that is masked off may be anything.
    fn places<'b>(
        &self,
        cx: &OpContext<'_>,
        buffer: &'b Buffer,
        mask: Option<&[u8]>,
    ) -> Result<Places<'b>> {
        let indices = cx.read(self.indices)?;
        let indices = indices.tensor()?;
        let shape = indices.shape();
        let extent = extents(&buffer.tile)[self.axis] as i64;
        let offsets = buffer.offsets()?;
        let mut other_strides = row_major_strides(&sizes_of(&extents(&buffer.tile)));
        let stride = std::mem::take(&mut other_strides[self.axis]);
        let starts = positions(0, shape, &other_strides);
        let mut addresses = Vec::with_capacity(starts.len());
        for (lane, start) in starts.into_iter().enumerate() {
            let index = match mask {
                Some(mask) if mask[lane] == 0 => 0,
                _ => index_below(&indices.get(lane), extent)
                    .map_err(|stop| in_lane(stop, shape, lane))?,
            };
            let Some(&offset) = offsets.get((start + index * stride) as usize) else {
                return Err(Stop::invalid("the indices have more lanes than the buffer"));
            };
            addresses.push(buffer.start.offset(offset).address());
        }
        let pointers = Tensor::from_addresses(shape, buffer.start, addresses);
        Places::new(&pointers, mask, buffer.tile.lane())
    }
}

fn index_below(index: &Value, extent: i64) -> Result<i64> {
    let index = index.to_i64("the index")?;
    if (0..extent).contains(&index) {
        return Ok(index);
    }
    let message = format!("the index {index} is outside an axis of size {extent}");
    Err(Stop::ub(Ub::OutOfBounds, message))
}

/// Stores each lane, and warns if two of them race.
fn scatter((selection, values): &(Selection, Operand), cx: &mut OpContext<'_>) -> Step {
    let buffer = Buffer::operand(cx, selection.buffer)?;
    let values = cx.read(*values)?;
    let places = selection.places(cx, &buffer, None)?;
    places.store(cx, values.tensor()?)?;
    if let Some(collision) = places.collision(values.tensor()?) {
        cx.warn(collision)?;
    }
    Flow::done()
}

/// Combines each enabled lane with its element, and gives what that held. The other lanes of the
/// result are undefined.
struct AtomicScatter {
    selection: Selection,
    values: Operand,
    mask: Option<Operand>,
    update: Update,
}

impl AtomicScatter {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            selection: Selection::prepare(op, "dst")?,
            values: op.named("values")?,
            mask: op.optional("mask")?,
            update: Update::Combine(combiner(op)?),
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let buffer = Buffer::operand(cx, self.selection.buffer)?;
        let element = buffer.tile.lane();
        let values = cx.read(self.values)?;
        let values = values.tensor()?;
        let mask = read_mask(cx, self.mask)?;
        let undefined = Value::filled(cx.result_type(0), Fill::Undef, cx.layout())?;
        let mut old = lanes_of(&undefined).into_owned();
        let atomic = Atomic::new(Ordering::Relaxed, Scope::Block);
        let places = self.selection.places(cx, &buffer, mask.as_deref())?;
        places.for_each(|lane, pointer| {
            let value = values.get(lane);
            let held = self.update.perform(cx, pointer, &value, element, atomic)?;
            old.set(lane, held)
        })?;
        Flow::result(old)
    }
}
