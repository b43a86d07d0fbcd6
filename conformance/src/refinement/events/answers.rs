//! What events return, and what they write.

use std::sync::Arc;

use mliri_interp::invocation::types::memref_type;
use mliri_interp::{
    Kind, MemRefs, OpContext, Pointer, Reason, Request, Result, Shape, Stop, Ub, Value,
    static_shape,
};
use mliri_ir::{Type, TypeKind};

use crate::refinement::convention::{Handle, Passing, lowered_memref};
use crate::refinement::halves;
use crate::refinement::inputs::{Pools, ScalarSource, Style};
use crate::refinement::leaves::{self, Leaf};

/// The size of the memory behind a pointer that an event returns, and the most that an event writes
/// behind one that it is given.
pub(super) const BUFFER_BYTES: u64 = 64;
const MAX_ELEMENTS: usize = 1 << 22;

/// The part of an input that decides what events do.
#[derive(Clone)]
pub(crate) struct Answers {
    pub seed: u64,
    pub style: Style,
    /// For the dynamic extents of results.
    pub extent: usize,
    /// Whether events write the memory that they may write.
    pub writes: bool,
    pub pools: Arc<Pools>,
}

/// The making of the answers of one event.
pub(super) struct Answering<'a, 'p> {
    pub cx: &'a mut OpContext<'p>,
    pub source: ScalarSource<'a>,
}

impl Answers {
    /// `question` tells one answer from another.
    pub(super) fn source(&self, question: u64) -> ScalarSource<'_> {
        let seed = self.seed ^ question.wrapping_mul(0x9E37_79B9_7F4A_7C15);
        ScalarSource::new(&self.pools, seed, self.style, self.extent)
    }
}

impl Answering<'_, '_> {
    /// A value of the type `declared`, in the form that `passing` asks for.
    pub fn result(&mut self, declared: &Type, passing: &Passing, actual: &Type) -> Result<Value> {
        let layout = self.cx.layout();
        let shape = match declared.kind() {
            TypeKind::Tensor { shape, .. } | TypeKind::MemRef { shape, .. } => {
                let extents = shape.as_deref().unwrap_or(&[None]).iter();
                let extent = self.source.extent;
                Some(Shape::from_iter(
                    extents.map(|dim| dim.map_or(extent, |dim| dim as usize)),
                ))
            }
            _ => None,
        };
        let value = self.value(declared, shape)?;
        match passing {
            Passing::Unchanged => Ok(value),
            Passing::Regrouped(ty) => leaves::regroup(&value, ty, layout),
            Passing::Halved(ty) => halves::split(&value, ty, layout),
            Passing::Narrowed(_) => Err(Stop::unsupported("an answer of another width")),
            Passing::Buffer(ty, handle) => {
                let elements = leaves::regroup(&value, ty, layout)?;
                let memref = self.cx.memref_argument(elements.tensor()?, ty)?;
                let allocation = memref.memref()?.allocated.allocation();
                allocation
                    .into_iter()
                    .for_each(|id| self.cx.memory().hand_over(id));
                let mut scalars = lowered_memref(memref, *handle)?.into_iter();
                let mut next = || scalars.next().ok_or_else(|| Stop::invalid("no descriptor"));
                match handle {
                    Handle::Descriptor(_) => leaves::build(actual, None, layout, &mut next),
                    Handle::MemRef | Handle::Bare => next(),
                }
            }
        }
    }

    fn value(&mut self, ty: &Type, shape: Option<Shape>) -> Result<Value> {
        let layout = self.cx.layout();
        let pattern = leaves::of_type(ty, layout)?;
        let known = shape.clone().or_else(|| static_shape(ty, layout));
        if mliri_interp::lane_count(&known.unwrap_or_default()) > MAX_ELEMENTS {
            let message = format!("making up more than {MAX_ELEMENTS} elements for {ty}");
            return Err(Stop::limit(message));
        }
        self.source.value(ty, shape, &pattern, layout)
    }

    /// A pointer to heap memory of the event's own, with at least `room` bytes behind it. It lies
    /// `shift` bytes past an address that is aligned to as many.
    pub fn new_memory(&mut self, room: u64, shift: u64) -> Result<Pointer> {
        let size = room.max(BUFFER_BYTES).saturating_add(shift);
        let align = size.checked_next_power_of_two().unwrap_or(1);
        let request = Request::new(Kind::Heap, size, align).zeroed();
        let pointer = self.cx.memory().allocate(request)?.offset(shift as i64);
        self.write_behind(pointer, BUFFER_BYTES)?;
        Ok(pointer)
    }

    /// Writes small 32-bit integers over up to `limit` bytes, unless the memory refuses.
    ///
    /// # Errors
    /// If that breaks a promise of `noalias`, so that the program rules this callee out.
    pub fn write_behind(&mut self, pointer: Pointer, limit: u64) -> Result<()> {
        // As many are drawn whatever the room, so that it cannot change later answers.
        let words = (0..limit.div_ceil(4)).map(|_| self.source.rng.u32(0..=9));
        let mut bytes: Vec<u8> = words.flat_map(u32::to_le_bytes).collect();
        let memory = self.cx.memory();
        let Some(extent) = memory.extent(pointer) else {
            return Ok(());
        };
        let offset = pointer.address().wrapping_sub(extent.base);
        bytes.truncate(extent.size.saturating_sub(offset).min(limit) as usize);
        match memory.write_bytes(pointer, &bytes) {
            Err(stop) if stop.reason() == Reason::Undefined(Ub::Noalias) => Err(stop),
            _ => Ok(()),
        }
    }

    /// Overwrites the elements of a memref, unless the memory refuses. `declared` is its type in
    /// the first stage.
    pub fn write_memref(&mut self, memref: &Value, declared: &Type, ty: &Type) -> Result<()> {
        let layout = self.cx.layout();
        let sizes = memref.memref()?.sizes.iter();
        let shape: Shape = sizes.map(|&size| size as usize).collect();
        let element = declared.element().unwrap_or(declared);
        if leaves::of_type(element, layout)?.contains(&Leaf::Pointer) {
            return Ok(());
        }
        let elements = self.value(&memref_type(None, element.clone()), Some(shape))?;
        let elements = leaves::regroup(&elements, ty, layout)?;
        _ = self.cx.set_memref_elements(memref, ty, elements.tensor()?);
        Ok(())
    }
}
