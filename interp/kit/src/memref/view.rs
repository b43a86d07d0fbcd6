//! A memref together with its type: the addresses of its elements, and reading and writing them.

use std::sync::Arc;

use mliri_ir::{AffineMap, Attr, DataLayout, Type, TypeKind};
use mliri_machine::OpContext;
use mliri_machine::memory::layout_of;
use mliri_machine::plan::Operand;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Fill, MemRef, Pointer, Tensor, Value};

use super::descriptor::{descriptor_type, from_descriptor, rank_of, to_descriptor};
use super::layout::{irregular_map, mapped_position};
use crate::shape::{
    check_bounds, check_same_shape, element_type, exact_position, for_each_index,
    overflowing_position, shape_of, sizes_of,
};
use crate::slice::{Placement, copy_box, gather_box};

/// Shorter runs of adjacent elements move faster one by one.
const SHORTEST_RUN: i64 = 8;
/// Strides of 0 let a small allocation have any number of elements.
const MAX_RUNS: i64 = 1 << 30;

/// A memref, with what its type says about its elements. It is cheap to clone.
#[derive(Clone)]
pub struct View {
    memref: Arc<MemRef>,
    element: Type,
    /// The element as it lies in memory.
    stored: Type,
    element_size: u64,
    /// The layout, if it has no strides.
    map: Option<Arc<AffineMap>>,
}

/// A memref within a memref is held as its descriptor.
pub(super) fn stored_type(element: &Type) -> Type {
    if is_memref(element) {
        descriptor_type(rank_of(element))
    } else {
        element.clone()
    }
}

pub fn is_memref(ty: &Type) -> bool {
    matches!(ty.kind(), TypeKind::MemRef { .. })
}

/// The bytes from one element of a memref type to the next. An element narrower than a byte takes a
/// whole one.
pub fn element_size(ty: &Type, layout: &DataLayout) -> Result<u64> {
    Ok(layout_of(&stored_type(element_type(ty)?), layout)?.stride)
}

/// The number of a memref type's memory space, where the type gives one.
pub fn numbered_space(ty: &Type) -> u32 {
    let TypeKind::MemRef { space, .. } = ty.kind() else {
        return 0;
    };
    space.as_ref().and_then(Attr::as_u64).unwrap_or(0) as u32
}

impl From<View> for Value {
    fn from(view: View) -> Self {
        Self::MemRef(view.memref)
    }
}

impl View {
    /// Undefined behaviour if the memref is poison or undef.
    #[inline]
    pub fn new(value: &Value, ty: &Type, layout: &DataLayout) -> Result<Self> {
        let Value::MemRef(memref) = value else {
            return Err(Stop::invalid(format!("expected a memref, not {ty}")));
        };
        memref.base.defined("the memref")?;
        let element = element_type(ty)?.clone();
        let stored = stored_type(&element);
        let map = irregular_map(ty)?.cloned().map(Arc::new);
        Ok(Self {
            memref: memref.clone(),
            element_size: layout_of(&stored, layout)?.stride,
            element,
            stored,
            map,
        })
    }

    #[inline]
    pub fn of_operand(cx: &OpContext<'_>, operand: Operand) -> Result<Self> {
        Self::new(&cx.read(operand)?, cx.type_of(operand), cx.layout())
    }

    pub fn memref(&self) -> &MemRef {
        &self.memref
    }

    pub fn sizes(&self) -> &[i64] {
        &self.memref.sizes
    }

    pub fn element(&self) -> &Type {
        &self.element
    }

    /// The bytes of an element, with its padding.
    pub fn element_size(&self) -> u64 {
        self.element_size
    }

    /// Whether the offset and strides of [`Self::memref`] say where the elements are.
    pub fn is_strided(&self) -> bool {
        self.map.is_none()
    }

    /// The address of the element at a distance from offset 0. If that overflows, it lies outside
    /// every allocation.
    #[inline]
    pub fn at_position(&self, position: i64) -> Pointer {
        self.memref
            .base
            .offset(position.saturating_mul(self.element_size as i64))
    }

    /// The address of an element. Undefined behaviour unless each index is within its dimension.
    #[inline]
    pub fn address(&self, indices: &[i64]) -> Result<Pointer> {
        check_bounds(indices, self.sizes().iter().copied())?;
        self.address_unchecked(indices)
    }

    /// Where the layout puts these indices, one for each dimension, in bounds or not.
    #[inline]
    pub fn address_unchecked(&self, indices: &[i64]) -> Result<Pointer> {
        let position = match &self.map {
            None => exact_position(self.memref.offset, indices, &self.memref.strides)?,
            Some(map) => mapped_position(map, &self.memref, indices)?.position,
        };
        let bytes = position.checked_mul(self.element_size as i64);
        let bytes = bytes.ok_or_else(|| overflowing_position(position.into()))?;
        Ok(self.memref.base.offset(bytes))
    }

    #[inline]
    pub fn load(&self, cx: &mut OpContext<'_>, indices: &[i64]) -> Result<Value> {
        self.load_at(cx, self.address(indices)?, None)
    }

    #[inline]
    pub fn store(&self, cx: &mut OpContext<'_>, indices: &[i64], value: &Value) -> Result<()> {
        self.store_at(cx, self.address(indices)?, value, None)
    }

    /// With no `align` any address will do, since `memref.view` may shift by any number of bytes.
    #[inline]
    pub fn load_at(
        &self,
        cx: &mut OpContext<'_>,
        address: Pointer,
        align: Option<u64>,
    ) -> Result<Value> {
        let value = cx.load(address, &self.stored, align.or(Some(1)))?;
        if is_memref(&self.element) {
            from_descriptor(cx, &value, &self.element).map(Value::from)
        } else {
            Ok(value)
        }
    }

    #[inline]
    pub fn store_at(
        &self,
        cx: &mut OpContext<'_>,
        address: Pointer,
        value: &Value,
        align: Option<u64>,
    ) -> Result<()> {
        cx.let_escape(std::slice::from_ref(value));
        if let Value::MemRef(inner) = value {
            let descriptor = to_descriptor(cx, inner, &self.element, 64)?;
            return cx.store(address, &descriptor, &self.stored, align.or(Some(1)));
        }
        cx.store(address, value, &self.stored, align.or(Some(1)))
    }

    /// The first of the trailing dimensions whose elements are adjacent and in row-major order.
    pub fn first_contiguous_axis(&self) -> usize {
        let mut axis = self.sizes().len();
        let mut run_len = 1i64;
        while self.is_strided() && axis > 0 {
            let size = self.sizes()[axis - 1];
            if size != 1 && self.memref.strides[axis - 1] != run_len {
                break;
            }
            run_len = run_len.wrapping_mul(size);
            axis -= 1;
        }
        axis
    }

    /// The bytes in each run of [`Self::for_each_run`].
    pub fn run_size(&self, axis: usize) -> u64 {
        self.sizes()[axis..]
            .iter()
            .fold(self.element_size, |size, &extent| {
                size.saturating_mul(extent as u64)
            })
    }

    /// Visits the start of each run of elements that the dimensions from `axis` on make up, in
    /// row-major order.
    pub fn for_each_run(
        &self,
        axis: usize,
        mut visit: impl FnMut(&[i64], Pointer) -> Result<()>,
    ) -> Result<()> {
        if self.sizes().contains(&0) {
            return Ok(());
        }
        let outer_sizes = &self.sizes()[..axis];
        let run_count = outer_sizes.iter().copied().fold(1, i64::saturating_mul);
        if run_count > MAX_RUNS {
            return Err(Stop::limit(format!(
                "a memref in more than {MAX_RUNS} separate pieces"
            )));
        }
        for_each_index(outer_sizes, |outer| {
            visit(outer, self.address_unchecked(outer)?)
        })
    }

    /// `None` if the elements are better moved one by one.
    fn runs(&self) -> Option<Runs> {
        let axis = self.first_contiguous_axis();
        let len: i64 = self.sizes()[axis..].iter().product();
        if len < SHORTEST_RUN || is_memref(&self.element) {
            return None;
        }
        let array = Type::new(TypeKind::Array {
            len: len as u64,
            element: self.stored.clone(),
        });
        Some(Runs { axis, len, array })
    }

    /// Reads every element.
    pub fn read(&self, cx: &mut OpContext<'_>) -> Result<Tensor> {
        let shape = shape_of(self.sizes())?;
        let zero = Value::filled(&self.element, Fill::Zero, cx.layout())?;
        let mut tensor = Tensor::splat(&shape, zero);
        let Some(Runs { axis, len, array }) = self.runs() else {
            if !tensor.is_empty() {
                tensor.spread()?;
            }
            let mut lane = 0;
            self.for_each_run(shape.len(), |_, address| {
                tensor.set(lane, self.load_at(cx, address, None)?)?;
                lane += 1;
                Ok(())
            })?;
            return Ok(tensor);
        };
        let from = Placement::row_major(&[len]);
        let mut to = Placement::row_major(&[len]);
        self.for_each_run(axis, |_, address| {
            match cx.load(address, &array, Some(1))? {
                Value::Tensor(whole) if axis == 0 => tensor = Arc::unwrap_or_clone(whole),
                run => copy_box(&mut tensor, &to, run.tensor()?, &from, &[len])?,
            }
            to.offset += len;
            Ok(())
        })?;
        tensor.reshape(&shape)?;
        Ok(tensor)
    }

    /// Sets every element. Undefined behaviour unless the tensor has the memref's shape.
    pub fn write(&self, cx: &mut OpContext<'_>, tensor: &Tensor) -> Result<()> {
        check_same_shape(&sizes_of(tensor.shape()), self.sizes())?;
        let Some(Runs { axis, len, array }) = self.runs() else {
            let mut lane = 0;
            return self.for_each_run(tensor.shape().len(), |_, address| {
                self.store_at(cx, address, &tensor.get(lane), None)?;
                lane += 1;
                Ok(())
            });
        };
        let mut from = Placement::row_major(&[len]);
        self.for_each_run(axis, |_, address| {
            let mut run = gather_box(tensor, &from, &[len])?;
            run.spread()?;
            from.offset += len;
            cx.store(address, &run.into(), &array, Some(1))
        })
    }
}

/// The runs of adjacent elements that a memref consists of. Each moves in one access.
struct Runs {
    /// The dimensions from this one on make up a run.
    axis: usize,
    len: i64,
    /// The type of one run.
    array: Type,
}
