//! Transfers, loads and stores.

use mliri_kit::shape::{Indices, row_major_strides, sizes_of, strided_position};
use mliri_machine::lanes::{Scalar, Tile, Traced, TracedValues, Tracer};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Attempt, Declined, decline_unless};
use mliri_machine::value::Shape;
use mliri_semantics::int::Predicate;
use smallvec::smallvec;

use super::bits_of;
use crate::traced::{Block, Elements, Line, gather, points, tile_len};
use crate::vector::memory::{Access, Load, Mode, Store};
use crate::vector::transfer::{Read, Transfer, Write};

pub(super) fn register(ops: &mut Ops) {
    ops.def("vector.transfer_read")
        .traces(Read::prepare, transfer_read);
    ops.def("vector.transfer_write")
        .traces(Write::prepare, transfer_write);
    ops.def("vector.load").traces(Load::prepare, load);
    ops.def("vector.store")
        .traces(|op| Store::prepare(op, Mode::Plain), store);
}

/// The lanes of a transfer, with its dimensions in the order of the base.
struct Window {
    sizes: Indices,
    /// Each lane that is accessed, and the location of its element.
    accessed: Vec<(usize, Scalar)>,
}

impl Transfer {
    /// Whether each lane of the window is set in both masks.
    fn trace_masks(&self, t: &mut Tracer<'_, '_>, len: usize) -> Attempt<Vec<bool>> {
        let own = match self.masks.operand {
            Some(mask) => Some(bits_of(&t.tile(mask)?)?),
            None => None,
        };
        let mut enabled = vec![true; len];
        for mask in own.into_iter().chain(self.masks.enclosing.trace(t)?) {
            decline_unless(mask.len() == len)?;
            enabled
                .iter_mut()
                .zip(mask)
                .for_each(|(enabled, bit)| *enabled &= bit);
        }
        Ok(enabled)
    }

    fn trace_window(
        &self,
        t: &mut Tracer<'_, '_>,
        base: &Elements,
        shape: &[usize],
    ) -> Attempt<Window> {
        decline_unless(!self.has_vector_elements)?;
        let start = t.scalars(self.indices)?;
        let sizes: Indices = self
            .axes
            .iter()
            .map(|axis| shape[axis.in_vector] as i64)
            .collect();
        let enabled = self.trace_masks(t, tile_len(&sizes)?)?;

        // The block is the least that starts at the indices and holds every lane that is accessed.
        let mut lens: Indices = smallvec![0; sizes.len()];
        for (point, _) in points(&sizes)?
            .zip(&enabled)
            .filter(|(_, enabled)| **enabled)
        {
            lens.iter_mut()
                .zip(point)
                .for_each(|(len, index)| *len = (*len).max(index + 1));
        }
        let mut lines = Vec::new();
        for (moving, mut len) in self.axes.iter().zip(lens) {
            let axis = moving.in_base;
            if !moving.is_in_bounds {
                let room = t.add_multiple(Scalar::index(base.sizes()[axis]), -1, start[axis])?;
                if t.holds(Predicate::Slt, room, Scalar::index(len))? {
                    len = t.fixed(room)?.max(0);
                }
            }
            lines.push(Line { axis, len, step: 1 });
        }
        let block = Block { start, lines };
        let mut accessed = Vec::new();
        if block.sizes().contains(&0) {
            for &index in &block.start {
                t.require_within(index, i64::MIN..=i64::MAX)?;
            }
        } else {
            let strides = row_major_strides(&sizes);
            let lanes =
                points(&block.sizes())?.map(|point| strided_position(0, &point, &strides) as usize);
            accessed.extend(
                lanes
                    .zip(base.locate(t, &block)?)
                    .filter(|&(lane, _)| enabled[lane]),
            );
        }
        Ok(Window { sizes, accessed })
    }
}

fn transfer_read(plan: &Read, t: &mut Tracer<'_, '_>) -> Attempt<TracedValues> {
    let transfer = &plan.transfer;
    let base = Elements::of_operand(t, transfer.base)?;
    let window = transfer.trace_window(t, &base, &plan.shape)?;
    let mut lanes = vec![t.scalar(plan.padding)?; tile_len(&window.sizes)?];
    for (lane, location) in window.accessed {
        lanes[lane] = base.load(t, location)?;
    }
    let mut strides: Indices = smallvec![0; plan.shape.len()];
    for (axis, stride) in transfer.axes.iter().zip(row_major_strides(&window.sizes)) {
        strides[axis.in_vector] = stride;
    }
    Traced::result(gather(
        &Tile::new(&[lanes.len()], lanes),
        0,
        &strides,
        &plan.shape,
    )?)
}

fn transfer_write(plan: &Write, t: &mut Tracer<'_, '_>) -> Attempt<TracedValues> {
    let transfer = &plan.transfer;
    let vector = t.tile(plan.value)?;
    let base = Elements::of_operand(t, transfer.base)?;
    let window = transfer.trace_window(t, &base, &vector.shape)?;
    let vector_strides = row_major_strides(&sizes_of(&vector.shape));
    let strides: Indices = transfer
        .axes
        .iter()
        .map(|axis| vector_strides[axis.in_vector])
        .collect();
    let shape: Shape = window.sizes.iter().map(|&size| size as usize).collect();
    let lanes = gather(&vector, 0, &strides, &shape)?.lanes;
    let element = |(lane, location): (usize, Scalar)| (location, lanes[lane]);
    base.store(t, window.accessed.into_iter().map(element))
}

impl Access {
    /// A box of the vector's shape along the last dimensions of the base.
    fn trace_block(&self, t: &mut Tracer<'_, '_>, shape: &[usize]) -> Attempt<Block> {
        decline_unless(self.masks.are_absent() && self.align.is_none())?;
        let start = t.scalars(self.indices)?;
        let first_axis = start.len().checked_sub(shape.len()).ok_or(Declined)?;
        let line = |(axis, &len): (usize, &usize)| Line {
            axis,
            len: len as i64,
            step: 1,
        };
        let lines = (first_axis..).zip(shape).map(line).collect();
        Ok(Block { start, lines })
    }
}

fn load(plan: &Load, t: &mut Tracer<'_, '_>) -> Attempt<TracedValues> {
    let block = plan.access.trace_block(t, &plan.shape)?;
    let lanes = Elements::of_operand(t, plan.access.base)?.load_block(t, &block)?;
    Traced::result(Tile::new(&plan.shape, lanes))
}

fn store(plan: &Store, t: &mut Tracer<'_, '_>) -> Attempt<TracedValues> {
    let vector = t.tile(plan.value)?;
    let block = plan.access.trace_block(t, &vector.shape)?;
    Elements::of_operand(t, plan.access.base)?.store_block(t, &block, &vector)
}
