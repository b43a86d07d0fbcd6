//! A memref argument, in every calling convention.

use std::sync::Arc;

use mliri_ir::Type;
use mliri_machine::memory::layout_of;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{MemRef, Pointer, Tensor, Value};
use mliri_machine::{OpContext, meter};
use smallvec::SmallVec;

use crate::platform::Platform;
use crate::runtime::c::load_integer;
use crate::runtime::native::Arguments;

/// The most elements that one call may visit.
const MAX_ELEMENTS: u64 = 1 << 32;
const DESCRIPTOR: &str = "the memref descriptor";

pub struct View {
    pub memref: MemRef,
    /// A tensor stands for a row-major buffer at address 0.
    tensor: Option<Arc<Tensor>>,
}

impl View {
    /// Takes a memref or tensor; or, once lowered, the parts of a descriptor or a pointer to one.
    /// `rank` is `None` for a function of an unranked memref.
    pub fn take(
        cx: &mut OpContext<'_>,
        arguments: &mut Arguments<'_>,
        rank: Option<u64>,
    ) -> Result<Self> {
        let memref = match (arguments.peek(), rank) {
            (Some(Value::Tensor(tensor)), _) => {
                return arguments.next("a tensor").map(|_| Self::of_tensor(tensor));
            }
            (Some(Value::MemRef(memref)), _) => {
                arguments.next("a memref").map(|_| MemRef::clone(memref))?
            }
            (Some(Value::Number(_)), None) => {
                let (rank, descriptor) = arguments.take(cx)?;
                load_ranked(cx, descriptor, rank)?
            }
            (_, None) => {
                Platform::of(cx.layout()).require_lp64("the descriptor of a memref")?;
                let unranked: Pointer = arguments.take(cx)?;
                let rank = load_integer(cx, unranked, 64, DESCRIPTOR)?;
                let descriptor = cx.memory.load_pointer(unranked.offset(8), 8)?;
                load_ranked(cx, descriptor, rank)?
            }
            (_, Some(rank)) if arguments.name().starts_with("_mlir_ciface_") => {
                let descriptor = arguments.take(cx)?;
                load_ranked(cx, descriptor, rank)?
            }
            (_, Some(rank)) => {
                let allocated = arguments.next("a pointer")?.clone();
                let base = arguments.take(cx)?;
                let allocated = allocated.pointer().unwrap_or(Pointer::UNDEF);
                assemble(allocated, base, rank, || arguments.take(cx))?
            }
        };
        Self::of_memref(memref)
    }

    /// The memref whose ranked descriptor is in memory.
    pub fn at(cx: &mut OpContext<'_>, descriptor: Pointer, rank: u64) -> Result<Self> {
        Self::of_memref(load_ranked(cx, descriptor, rank)?)
    }

    fn of_memref(memref: MemRef) -> Result<Self> {
        memref.base.defined("the memref")?;
        if memref.sizes.iter().any(|&size| size < 0) {
            return Err(Stop::ub(
                Ub::Precondition,
                format!("the memref has the sizes {:?}", memref.sizes),
            ));
        }
        Ok(Self {
            memref,
            tensor: None,
        })
    }

    fn of_tensor(tensor: &Arc<Tensor>) -> Self {
        let sizes: SmallVec<[i64; 4]> = tensor.shape().iter().map(|&size| size as i64).collect();
        let mut strides = SmallVec::<[i64; 4]>::from_elem(1, sizes.len());
        for axis in (1..sizes.len()).rev() {
            strides[axis - 1] = strides[axis].wrapping_mul(sizes[axis]);
        }
        let memref = MemRef {
            allocated: Pointer::NULL,
            base: Pointer::NULL,
            offset: 0,
            sizes,
            strides,
        };
        Self {
            memref,
            tensor: Some(tensor.clone()),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.memref.sizes.contains(&0)
    }

    /// The address of the element that lies `position` elements from the base.
    pub fn address(&self, position: i64, element_size: u64) -> Result<Pointer> {
        if self.tensor.is_some() {
            return Err(Stop::unsupported(
                "a tensor as the argument of a function that needs its memory",
            ));
        }
        Ok(self
            .memref
            .base
            .offset(position.saturating_mul(element_size as i64)))
    }

    pub fn load(&self, cx: &mut OpContext<'_>, position: i64, element: &Type) -> Result<Value> {
        meter::spend(1)?;
        let Some(tensor) = &self.tensor else {
            let address = self.address(position, layout_of(element, cx.layout())?.stride)?;
            return cx.load(address, element, Some(1));
        };
        match (position as usize) < tensor.len() {
            true => Ok(tensor.get(position as usize)),
            false => Err(Stop::ub(
                Ub::OutOfBounds,
                format!("the tensor has no element {position}"),
            )),
        }
    }

    /// The position of each element in row-major order, with the axis that advanced to reach it.
    pub fn positions(&self) -> Result<impl Iterator<Item = (i64, Option<usize>)>> {
        positions(&self.memref.sizes, &self.memref.strides, self.memref.offset)
    }
}

/// Stops if a memref has more elements than one call may visit.
pub(super) fn check_count(sizes: &[i64]) -> Result<()> {
    let count = sizes.iter().fold(1u64, |count, &size| {
        count.saturating_mul(size.max(1) as u64)
    });
    if count > MAX_ELEMENTS {
        return Err(Stop::limit(format!(
            "a memref of the sizes {sizes:?} is over the limit of {MAX_ELEMENTS} elements"
        )));
    }
    Ok(())
}

/// As [`View::positions`]. A size of 0 counts as 1.
pub(super) fn positions(
    sizes: &[i64],
    strides: &[i64],
    offset: i64,
) -> Result<impl Iterator<Item = (i64, Option<usize>)>> {
    check_count(sizes)?;
    let mut index = vec![0i64; sizes.len()];
    // The position is kept exactly, so that one which overflows lies outside every allocation.
    let exact = std::iter::successors(
        Some((i128::from(offset), None)),
        move |&(mut position, _)| {
            for axis in (0..index.len()).rev() {
                let stride = i128::from(strides[axis]);
                if index[axis] + 1 < sizes[axis] {
                    index[axis] += 1;
                    return Some((position + stride, Some(axis)));
                }
                position -= i128::from(std::mem::take(&mut index[axis])) * stride;
            }
            None
        },
    );
    Ok(exact.map(|(position, axis)| (position.try_into().unwrap_or(i64::MAX), axis)))
}

/// `next` gives the offset, the sizes and the strides in turn.
fn assemble(
    allocated: Pointer,
    base: Pointer,
    rank: u64,
    mut next: impl FnMut() -> Result<i64>,
) -> Result<MemRef> {
    let offset = next()?;
    let mut list = || (0..rank).map(|_| next()).collect::<Result<_>>();
    Ok(MemRef {
        allocated,
        base,
        offset,
        sizes: list()?,
        strides: list()?,
    })
}

/// At any address: the lowering of a call copies the descriptor of an unranked result into bytes
/// with no alignment.
fn load_ranked(cx: &mut OpContext<'_>, descriptor: Pointer, rank: u64) -> Result<MemRef> {
    Platform::of(cx.layout()).require_lp64("the descriptor of a memref")?;
    let mut field = descriptor.offset(8);
    let allocated = cx.memory.load_pointer(descriptor, 1)?;
    let base = cx.memory.load_pointer(field, 1)?;
    assemble(allocated, base, rank, || {
        field = field.offset(8);
        cx.load(field, &Type::integer(64), Some(1))?
            .to_i64(DESCRIPTOR)
    })
}
