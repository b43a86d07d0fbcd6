//! Copies between a window of a tensor in global memory and a dense box in shared memory (PTX ISA, "Tensors", in tiled
//! mode). Coordinates run innermost first. Outside the tensor a load gives zeros, and a store does nothing.

use super::copies::{Delivery, PIECE, Reduction, put, store_through_buffer};
use super::tensor_map::{Element, TensorMap};
use super::{broken, require_shared};
use crate::dialects::common::shape::{Indices, for_each_index};
use crate::machine::Machine;
use crate::memory::Action;
use crate::stop::{Result, Stop, Ub};
use crate::value::Pointer;

pub(crate) const BOX_ALIGNMENT: u64 = 128;
/// Repeated, it is a NaN in every format. NVIDIA does not document the bits: these are what its devices write.
const NAN_FILL: u16 = 0x7FF7;

struct Window<'a> {
    map: &'a TensorMap,
    corner: &'a [i64],
    /// How many rows it has along each outer dimension, outermost first.
    rows: Indices,
    /// In bytes.
    size: u64,
}

impl<'a> Window<'a> {
    fn new(m: &mut Machine<'_>, map: &'a TensorMap, corner: &'a [i64], shared: Pointer) -> Result<Self> {
        map.check()?;
        if corner.len() != map.rank {
            return Err(broken(format!(
                "a copy gives {} coordinates to a tensor map of rank {}",
                corner.len(),
                map.rank
            )));
        }
        if corner.iter().any(|&coordinate| i32::try_from(coordinate).is_err()) {
            return Err(broken("a coordinate of a tensor copy does not fit 32 bits"));
        }
        let start = corner[0] * map.element.size() as i64;
        if start % PIECE as i64 != 0 {
            let rule = format!("the window starts {start} bytes into its row, which is not a multiple of {PIECE}");
            return Err(Stop::ub(Ub::Misaligned, rule));
        }
        require_shared(m, shared, BOX_ALIGNMENT, "the shared address of a tensor copy")?;
        let rows: Indices = (1..map.rank).rev().map(|axis| map.window[axis].div_ceil(map.steps[axis]) as i64).collect();
        let size = map.row_size() * rows.iter().product::<i64>() as u64;
        m.memory.probe(shared, size, 1, Action::Read)?;
        Ok(Self { map, corner, rows, size })
    }

    /// Visits each piece of the box: its offset there, its global address, and how many of its bytes are in the tensor.
    fn for_each_piece(&self, mut visit: impl FnMut(i64, Pointer, u64) -> Result<()>) -> Result<()> {
        let (map, mut offset) = (self.map, 0);
        let [start, length] = [self.corner[0], map.sizes[0] as i64].map(|count| count * map.element.size() as i64);
        for_each_index(&self.rows, |indices| {
            let row = indices.iter().rev().zip(1..).try_fold(map.base, |row, (&index, axis)| {
                let coordinate = self.corner[axis] + index * map.steps[axis] as i64;
                let is_inside = (0..map.sizes[axis] as i64).contains(&coordinate);
                is_inside.then(|| row.offset(coordinate.wrapping_mul(map.strides[axis] as i64)))
            });
            for column in (start..start + map.row_size() as i64).step_by(PIECE as usize) {
                let inside = if row.is_some() && column >= 0 { (length - column).clamp(0, PIECE as i64) } else { 0 };
                visit(offset, row.unwrap_or(map.base).offset(column), inside as u64)?;
                offset += PIECE as i64;
            }
            Ok(())
        })
    }
}

/// `cp.async.bulk.tensor` to shared memory. The whole box counts on the mbarrier, inside the tensor or not.
pub(crate) fn load(m: &mut Machine<'_>, delivery: Delivery, map: &TensorMap, corner: &[i64]) -> Result<()> {
    let window = Window::new(m, map, corner, delivery.target)?;
    let fill = [if map.fills_with_nan { NAN_FILL } else { 0 }.to_le_bytes(); PIECE as usize / 2];
    delivery.complete(m, window.size, |m, target| {
        window.for_each_piece(|offset, global, inside| {
            let shared = map.swizzle.apply(target.offset(offset));
            if inside < PIECE {
                m.memory.write_bytes(shared.offset(inside as i64), &fill.as_flattened()[inside as usize..])?;
            }
            if inside > 0 { m.memory.copy(shared, global, inside) } else { Ok(()) }
        })
    })
}

/// `cp.async.bulk.tensor`, or `cp.reduce.async.bulk.tensor`, to global memory. It joins the thread's bulk groups.
pub(crate) fn store(
    m: &mut Machine<'_>,
    source: Pointer,
    map: &TensorMap,
    corner: &[i64],
    reduction: Option<Reduction>,
) -> Result<()> {
    let window = Window::new(m, map, corner, source)?;
    check_store(corner, reduction.is_some())?;
    if (reduction, map.element) == (Some(Reduction::Add), Element::F64) {
        return Err(Stop::unsupported("a tensor reduction of f64"));
    }
    let rule = reduction.map(|reduction| reduction.on(map.element)).transpose()?;
    let read = |m: &mut Machine<'_>, buffer: Pointer| {
        window.for_each_piece(|offset, _, _| {
            m.memory.copy(buffer.offset(offset), map.swizzle.apply(source.offset(offset)), PIECE)
        })
    };
    store_through_buffer(m, window.size, read, |m, buffer| {
        window.for_each_piece(|offset, global, inside| match inside {
            0 => Ok(()),
            _ => put(m, global, buffer.offset(offset), inside, rule),
        })
    })
}

/// PTX ISA, `cp.async.bulk.tensor`: the coordinates of a store are not negative. It is silent about reductions.
pub(crate) fn check_store(corner: &[i64], is_reduction: bool) -> Result<()> {
    match corner.iter().any(|&coordinate| coordinate < 0) {
        true if is_reduction => Err(Stop::unsupported("a tensor reduction at a negative coordinate")),
        true => Err(broken("a tensor store starts at a negative coordinate")),
        false => Ok(()),
    }
}
