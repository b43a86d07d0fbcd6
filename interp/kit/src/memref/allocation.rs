//! Memory for a new memref: how much it needs, and how it is aligned.

use mliri_ir::{DataLayout, Type};
use mliri_machine::OpContext;
use mliri_machine::memory::{Kind, Request, layout_of};
use mliri_machine::stop::Result;
use mliri_machine::value::{MemRef, Pointer};

use super::layout::{Span, lay_out, span};
use super::view::{View, numbered_space, stored_type};
use crate::shape::element_type;

/// What `malloc` guarantees.
const HEAP_ALIGNMENT: u64 = 16;

/// A memref of some type that has no memory yet, and the memory that it needs.
pub struct AllocationPlan {
    pub memref: MemRef,
    pub request: Request,
    /// The bytes that negative strides or a negative offset reach before offset 0.
    lead: u64,
}

impl AllocationPlan {
    /// The memory is as aligned as the lowering to LLVM guarantees, and at least as `align` asks.
    pub fn new(
        ty: &Type,
        sizes: &[i64],
        symbols: &[i64],
        kind: Kind,
        align: Option<u64>,
        layout: &DataLayout,
    ) -> Result<Self> {
        let memref = lay_out(ty, sizes, symbols)?;
        let element = element_type(ty)?;
        let element_layout = layout_of(&stored_type(element), layout)?;
        let Span { first, count } = span(ty, &memref)?;
        let size = count.saturating_mul(element_layout.stride);
        let guaranteed = match (kind, align) {
            (Kind::Stack | Kind::Global, Some(_)) => 1,
            (Kind::Stack, None) => element_layout.align,
            (Kind::Global, None) if size <= HEAP_ALIGNMENT => element_layout.align,
            // The lowering aligns the heap memory of anything but scalars to the size of an
            // element.
            (Kind::Heap, None) if element.bit_width().is_none() => {
                let lowest_bit = element_layout.stride & element_layout.stride.wrapping_neg();
                lowest_bit.max(HEAP_ALIGNMENT)
            }
            _ => element_layout.align.max(HEAP_ALIGNMENT),
        };
        let request = Request::new(kind, size, guaranteed.max(align.unwrap_or(1)));
        let request = request.pointer_width(layout.pointer_width(numbered_space(ty)));
        Ok(Self {
            memref,
            request,
            lead: first.unsigned_abs().saturating_mul(element_layout.stride),
        })
    }

    /// The memref, in the memory that was allocated for it.
    pub fn at(self, pointer: Pointer) -> MemRef {
        MemRef {
            allocated: pointer,
            base: pointer.offset(self.lead as i64),
            ..self.memref
        }
    }
}

/// A fresh memref of undef elements. `symbols` are those of the type's layout; with none, what the
/// layout leaves open is as in a row-major buffer. One on the stack lasts until the running
/// function returns.
pub fn allocate(
    cx: &mut OpContext<'_>,
    ty: &Type,
    sizes: &[i64],
    symbols: &[i64],
    kind: Kind,
    align: Option<u64>,
) -> Result<View> {
    let plan = AllocationPlan::new(ty, sizes, symbols, kind, align, cx.layout())?;
    let pointer = cx.memory.allocate(plan.request)?;
    if kind == Kind::Stack {
        cx.free_on_return(pointer);
    }
    View::new(&plan.at(pointer).into(), ty, cx.layout())
}
