//! Memrefs as the caller of an entry point gives and takes them.

use mliri_ir::Type;
use mliri_kit::memref::allocation::AllocationPlan;
use mliri_kit::memref::view::View;
use mliri_kit::shape::{indices_at, shape_of, sizes_of};
use mliri_machine::memory::{Extent, Kind};
use mliri_machine::stop::Result;
use mliri_machine::value::{Tensor, Value};
use mliri_machine::{BUFFER_ALIGNMENT, OpContext};

/// Memrefs for the caller of an entry point.
pub trait MemRefs {
    /// An argument of the memref type `ty`, in that type's layout. What the layout leaves open is
    /// as in a row-major buffer.
    fn memref_argument(&mut self, elements: &Tensor, ty: &Type) -> Result<Value>;

    /// As [`Self::memref_argument`], with all bytes zero.
    fn zeroed_memref(&mut self, shape: &[usize], ty: &Type) -> Result<Value>;

    /// What a memref of the type `ty` holds now.
    fn memref_elements(&mut self, memref: &Value, ty: &Type) -> Result<Tensor>;

    /// `elements` has the memref's shape.
    fn set_memref_elements(&mut self, memref: &Value, ty: &Type, elements: &Tensor) -> Result<()>;

    /// One of [`Self::memref_elements`], by its row-major position.
    fn memref_element(&mut self, memref: &Value, ty: &Type, position: usize) -> Result<Value>;

    /// The heap memory that the program allocated, and has neither freed nor returned as one of
    /// `results`.
    fn leaks(&self, results: &[Value]) -> Vec<Extent>;
}

impl MemRefs for OpContext<'_> {
    fn memref_argument(&mut self, elements: &Tensor, ty: &Type) -> Result<Value> {
        let memref = self.zeroed_memref(elements.shape(), ty)?;
        self.set_memref_elements(&memref, ty, elements)
            .map(|()| memref)
    }

    fn zeroed_memref(&mut self, shape: &[usize], ty: &Type) -> Result<Value> {
        self.memory.op = self.program().module().root().id();
        let plan = AllocationPlan::new(
            ty,
            &sizes_of(shape),
            &[],
            Kind::External,
            Some(BUFFER_ALIGNMENT),
            self.layout(),
        )?;
        let pointer = self.memory.allocate(plan.request.zeroed())?;
        Ok(View::new(&plan.at(pointer).into(), ty, self.layout())?.into())
    }

    fn memref_elements(&mut self, memref: &Value, ty: &Type) -> Result<Tensor> {
        View::new(memref, ty, self.layout())?.read(self)
    }

    fn set_memref_elements(&mut self, memref: &Value, ty: &Type, elements: &Tensor) -> Result<()> {
        View::new(memref, ty, self.layout())?.write(self, elements)
    }

    fn memref_element(&mut self, memref: &Value, ty: &Type, position: usize) -> Result<Value> {
        let view = View::new(memref, ty, self.layout())?;
        view.load(self, &indices_at(&shape_of(view.sizes())?, position))
    }

    fn leaks(&self, results: &[Value]) -> Vec<Extent> {
        let start = |result: &Value| {
            result
                .memref()
                .map(|memref| memref.allocated)
                .or_else(|_| result.pointer())
                .ok()
        };
        let returned: Vec<_> = results
            .iter()
            .filter_map(|result| start(result)?.allocation())
            .collect();
        // The buffer of a tensor has no owner until bufferization gives it one.
        let has_owner = |extent: &Extent| {
            let maker = extent
                .origin
                .map(|op| self.program().module().op(op).name());
            !matches!(
                maker,
                Some("bufferization.to_buffer" | "builtin.unrealized_conversion_cast")
            )
        };
        let kept = self
            .memory
            .live_allocations()
            .filter(|(id, _)| !returned.contains(id))
            .map(|(_, extent)| extent);
        kept.filter(|extent| matches!(extent.kind, Kind::Heap | Kind::New) && has_owner(extent))
            .collect()
    }
}
