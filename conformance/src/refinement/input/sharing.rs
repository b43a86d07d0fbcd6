//! Where the arguments of an unusual caller lie: its quirks, as buffers and views of them.

use std::borrow::Cow;

use mliri_interp::invocation::types::memref_type;
use mliri_interp::invocation::{BufferId, Region, View};
use mliri_interp::{Result, Stop, Tensor, lay_out};

use super::{Contents, Input, Passed, Quirk, region_from};

/// The elements of a memref, at their places in a flat buffer.
struct Placement {
    parameter: usize,
    /// The parameter whose buffer it lies in.
    host: usize,
    offset: usize,
    strides: Vec<i64>,
    elements: Tensor,
}

impl Placement {
    /// Where the element with this row-major number lies.
    fn position(&self, mut number: usize) -> usize {
        let mut position = self.offset;
        for (&extent, &stride) in self.elements.shape().iter().zip(&self.strides).rev() {
            position += number % extent * stride as usize;
            number /= extent;
        }
        position
    }

    /// One past the position of the last element.
    fn end(&self) -> usize {
        let last = self.elements.len().checked_sub(1);
        last.map_or(self.offset, |last| self.position(last) + 1)
    }

    fn view(&self) -> View {
        let sizes = self.elements.shape().iter().map(|&extent| extent as i64);
        View {
            offset: self.offset as i64,
            sizes: Some(sizes.collect()),
            strides: Some(self.strides.clone()),
            ..View::default()
        }
    }
}

impl Input {
    /// The same call, with each quirk that a view can express turned into one. The others remain.
    pub(crate) fn laid_out(&self) -> Result<Cow<'_, Self>> {
        if self.quirks.is_empty() {
            return Ok(Cow::Borrowed(self));
        }
        let mut input = self.clone();
        let mut placements = Vec::new();
        for quirk in std::mem::take(&mut input.quirks) {
            match quirk {
                Quirk::NoBuffer { parameter, pointer } => {
                    input.arguments[parameter] = Passed::Value(pointer.into());
                }
                Quirk::Short { parameter, length } => input.shorten(parameter, length)?,
                Quirk::Overlap {
                    parameter,
                    host,
                    distance,
                } if matches!(self.arguments[parameter], Passed::Pointer(_)) => {
                    let region = region_from(self.own_buffer(host)?, distance);
                    input.arguments[parameter] = Passed::Pointer(region);
                }
                Quirk::Overlap {
                    parameter,
                    host,
                    distance,
                } => {
                    let mut guest = self.usual_placement(parameter)?;
                    let hosting = self.usual_placement(host)?;
                    guest.host = host;
                    guest.offset = guest.offset.max(hosting.offset) + distance;
                    placements.extend([guest, hosting]);
                }
                Quirk::Layout {
                    parameter,
                    offset,
                    strides,
                } => placements.push(Placement {
                    offset,
                    strides,
                    ..self.usual_placement(parameter)?
                }),
                other => input.quirks.push(other),
            }
        }
        placements.sort_by_key(|placement| placement.host);
        for sharers in placements.chunk_by(|one, other| one.host == other.host) {
            input.share_buffer(sharers)?;
        }
        Ok(Cow::Owned(input))
    }

    fn own_buffer(&self, parameter: usize) -> Result<usize> {
        let absent = || Stop::unsupported(format!("moving argument {parameter}"));
        self.buffer_of(parameter).ok_or_else(absent)
    }

    fn shorten(&mut self, parameter: usize, length: usize) -> Result<()> {
        let index = self.own_buffer(parameter)?;
        let elements = self.buffers[index].elements.tensor()?;
        let kept = elements.gather(&[length.min(elements.len())], |position| position)?;
        self.buffers[index].elements = kept.into();
        Ok(())
    }

    /// Where a memref lies in a buffer of its own.
    fn usual_placement(&self, parameter: usize) -> Result<Placement> {
        let Contents { elements, ty, .. } = &self.buffers[self.own_buffer(parameter)?];
        let elements = elements.tensor()?.clone();
        let sizes: Vec<_> = elements
            .shape()
            .iter()
            .map(|&extent| extent as i64)
            .collect();
        let layout = lay_out(ty, &sizes, &[])?;
        Ok(Placement {
            parameter,
            host: parameter,
            offset: layout.offset as usize,
            strides: layout.strides.to_vec(),
            elements,
        })
    }

    /// Makes the host's buffer a flat one that holds all of these memrefs. Where they overlap, the
    /// last has its own elements.
    fn share_buffer(&mut self, sharers: &[Placement]) -> Result<()> {
        let index = self.own_buffer(sharers[0].host)?;
        let Some(filler) = sharers.iter().find(|sharer| !sharer.elements.is_empty()) else {
            return Ok(());
        };
        let length = sharers.iter().map(Placement::end).max().unwrap_or(0);
        let count = filler.elements.len();
        let mut flat = filler
            .elements
            .gather(&[length], |position| count - 1 - position % count)?;
        for sharer in sharers {
            for (number, element) in sharer.elements.iter().enumerate() {
                flat.set(sharer.position(number), element)?;
            }
            if let Passed::MemRef(region, _) = &mut self.arguments[sharer.parameter] {
                *region = Region {
                    buffer: BufferId::at(index),
                    view: Some(Box::new(sharer.view())),
                };
            }
        }
        let buffer = &mut self.buffers[index];
        let element = buffer.ty.element().unwrap_or(&buffer.ty).clone();
        buffer.ty = memref_type(Some(vec![None]), element);
        buffer.elements = flat.into();
        Ok(())
    }
}
