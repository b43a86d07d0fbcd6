//! Which thread of a warpgroup holds which elements of a vector, after `fragmented_array.py` in
//! JAX.

use mliri_ir::Attr;
use mliri_kit::shape::{row_major_strides, sizes_of};

use super::reference::MAX_ELEMENTS;
use super::warpgroup::THREADS;
use super::{integers, parameters};
use crate::hardware::WARP_SIZE;

/// A digit of a number: its base, and how far one step of it moves in the row-major vector.
type Digit = (usize, usize);

/// Any but a splat layout. The position of an element is a sum over the digits of its thread and of
/// its place there.
pub(super) struct Layout {
    /// Most significant first. Threads that differ in a digit with no stride hold the same
    /// elements.
    thread: Vec<Digit>,
    /// Register by register, and last within one.
    entry: Vec<Digit>,
}

fn count(digits: &[Digit]) -> usize {
    digits
        .iter()
        .fold(1, |count, &(base, _)| count.saturating_mul(base))
}

fn position(digits: &[Digit], number: usize) -> usize {
    digits
        .iter()
        .rev()
        .fold((0, number), |(sum, rest), &(base, stride)| {
            (sum + rest % base * stride, rest / base)
        })
        .0
}

impl Layout {
    pub fn read(attr: &Attr, shape: &[usize]) -> Option<Self> {
        let len = shape
            .iter()
            .fold(1, |count: usize, &extent| count.saturating_mul(extent));
        if !(1..=MAX_ELEMENTS as usize).contains(&len) {
            return None;
        }
        if let Some(&[_, run]) = parameters(attr, "WGStridedFragLayout").as_deref() {
            let run = usize::try_from(run.as_i64()?).ok()?;
            let round = run
                .checked_mul(THREADS as usize)
                .filter(|&round| len.is_multiple_of(round))?;
            return Some(Self {
                thread: vec![(THREADS as usize, run)],
                entry: vec![(len / round, round), (run, 1)],
            });
        }
        let &[tiles, warps, lanes, vector] = &parameters(attr, "TiledLayout")?[..] else {
            return None;
        };
        let strides = row_major_strides(&sizes_of(shape));
        let mut digits: Vec<Digit> = shape
            .iter()
            .zip(strides)
            .map(|(&extent, stride)| (extent, stride as usize))
            .collect();
        for tile in tiles.as_array()? {
            let tile = integers(tile)?;
            for (axis, extent) in (digits.len().checked_sub(tile.len())?..).zip(tile) {
                let (base, stride) = digits[axis];
                let extent = usize::try_from(extent)
                    .ok()
                    .filter(|&extent| base.is_multiple_of(extent))?;
                digits[axis] = (base / extent, stride * extent);
                digits.push((extent, stride));
            }
        }
        // Dimensions are counted from the end. What is not taken numbers the registers.
        let mut take = |dimension: &Attr| match parameters(dimension, "Replicated").as_deref() {
            Some([times]) => Some((usize::try_from(times.as_i64()?).ok()?, 0)),
            _ => {
                let axis = digits
                    .len()
                    .checked_add_signed(dimension.as_i64()? as isize)?;
                Some(std::mem::replace(digits.get_mut(axis)?, (1, 0)))
            }
        };
        let mut consume_all = |list: &Attr| {
            list.as_array()?
                .iter()
                .map(&mut take)
                .collect::<Option<Vec<_>>>()
        };
        let warps = consume_all(warps)?;
        let lanes = consume_all(lanes)?;
        let within_register = take(vector)?;
        digits.push(within_register);
        let is_whole = [count(&warps), count(&lanes)]
            == [THREADS / WARP_SIZE, WARP_SIZE].map(|count| count as usize);
        is_whole.then(|| Self {
            thread: [warps, lanes].concat(),
            entry: digits,
        })
    }

    /// How many elements each thread holds.
    pub fn share(&self) -> usize {
        count(&self.entry)
    }

    /// How many elements a register holds.
    pub fn vector_length(&self) -> usize {
        self.entry.last().map_or(1, |&(length, _)| length)
    }

    /// The row-major position of one of a thread's elements.
    pub fn position(&self, thread: usize, entry: usize) -> usize {
        position(&self.thread, thread) + position(&self.entry, entry)
    }
}
