//! The elements that indices and ranges select, as in `%t[1, 0:4]`.

use mliri_interp::{Access, Machine, MemRefs, Part, Tensor, Value};
use mliri_ir::{DataLayout, Type, TypeKind};

use super::dump::unreadable;
use super::expression::Found;
use super::{Answer, Debugger};
use crate::results::field_type;

/// The most elements that a slice may have.
const MAX_SLICE: usize = 1 << 22;

/// What is written for one dimension.
#[derive(Clone, Copy)]
pub(super) enum Selector {
    Index(i64),
    /// `START:END`, either of which may be left out.
    Range(Option<i64>, Option<i64>),
}

impl std::fmt::Debug for Selector {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let bound = |bound: &Option<i64>| bound.map(|it| it.to_string()).unwrap_or_default();
        match self {
            Self::Index(index) => write!(f, "{index}"),
            Self::Range(start, end) => write!(f, "{}:{}", bound(start), bound(end)),
        }
    }
}

/// The sizes of a tensor or a memref. A struct has one dimension, whose elements are its fields.
pub(super) fn shape_of(value: &Value) -> Option<Vec<usize>> {
    match value {
        Value::Tensor(tensor) => Some(tensor.shape().into()),
        Value::MemRef(memref) => Some(memref.sizes.iter().map(|&size| size as usize).collect()),
        Value::Fields(fields) => Some(vec![fields.len()]),
        _ => None,
    }
}

/// The dimensions for which there is no selector are taken whole. `None` if it is empty or out of
/// bounds.
fn part_of(shape: &[usize], selectors: &[Selector]) -> Option<Part> {
    let mut part = Part::whole(shape);
    for (range, selector) in part.0.iter_mut().zip(selectors) {
        let (start, end) = match *selector {
            Selector::Index(index) => (index, index.checked_add(1)?),
            Selector::Range(start, end) => (start.unwrap_or(0), end.unwrap_or(range.end as i64)),
        };
        let selected = usize::try_from(start).ok()?..usize::try_from(end).ok()?;
        *range = (selected.end <= range.end).then_some(selected)?;
    }
    (part.count() > 0).then_some(part)
}

/// The elements that are selected from one level of a value.
struct Selection {
    /// Of the dimensions that have no single index.
    sizes: Vec<usize>,
    /// In row-major order.
    positions: Vec<usize>,
}

impl Selection {
    fn is_slice(&self) -> bool {
        !self.sizes.is_empty()
    }

    /// The one element, or a tensor of all, and its type.
    fn gather(&self, elements: &[Value], element: &Type) -> Answer<(Value, Type)> {
        if !self.is_slice() {
            return Ok((elements[0].clone(), element.clone()));
        }
        let slice = Tensor::from_fn(&self.sizes, |position| Ok(elements[position].clone()));
        let ty = Type::new(TypeKind::Tensor {
            shape: Some(self.sizes.iter().map(|&size| Some(size as i64)).collect()),
            element: element.clone(),
            encoding: None,
        });
        Ok((slice.map_err(unreadable)?.into(), ty))
    }
}

impl Debugger<'_> {
    /// Each level of a nested value takes as many selectors as it has dimensions.
    pub(super) fn select(&mut self, mut found: Found, mut selectors: &[Selector]) -> Answer<Found> {
        loop {
            let Some(shape) = shape_of(&found.value) else {
                let ty = found.ty;
                return Err(format!(
                    "A value of type {ty} has no elements. `x` shows the memory behind a pointer."
                ));
            };
            let (own, inner) = selectors.split_at(selectors.len().min(shape.len()));
            let part = part_of(&shape, own);
            let part =
                part.ok_or_else(|| format!("The shape {shape:?} has no element {selectors:?}."))?;
            if part.count() > MAX_SLICE {
                return Err(format!("A slice may have up to {MAX_SLICE} elements."));
            }
            let is_kept = |axis: &usize| !matches!(own.get(*axis), Some(Selector::Index(_)));
            let sizes = (0..shape.len())
                .filter(is_kept)
                .map(|axis| part.0[axis].len());
            let selection = Selection {
                sizes: sizes.collect(),
                positions: part.positions(&shape).collect(),
            };
            let must_be_one = !inner.is_empty() || matches!(found.value, Value::Fields(_));
            if must_be_one && selection.is_slice() {
                return Err("Only a tensor, a vector, an array or a memref has slices.".into());
            }
            found = match found.value {
                Value::MemRef(_) => self.read(&found, &selection)?,
                _ => self.take(found, &selection, part)?,
            };
            selectors = inner;
            if selectors.is_empty() {
                return Ok(found);
            }
        }
    }

    /// From a memref.
    fn read(&mut self, memref: &Found, selection: &Selection) -> Answer<Found> {
        let mut elements = Vec::new();
        let mut cells = Vec::new();
        let mut accesses = Vec::new();
        for &position in &selection.positions {
            let load =
                |it: &mut Machine<'_>| it.memref_element(&memref.value, &memref.ty, position);
            let (loaded, reads) = self.machine().footprint(load);
            elements.push(loaded.map_err(unreadable)?);
            cells.extend(reads.first().map(|read| read.pointer));
            reads
                .into_iter()
                .for_each(|read| append(&mut accesses, read));
        }
        let (value, ty) = selection.gather(&elements, memref.ty.element().unwrap_or(&memref.ty))?;
        Ok(Found {
            cells,
            is_slice: selection.is_slice(),
            ..Found::unheld(value, ty, accesses)
        })
    }

    /// From a value that holds its elements itself. It may have been loaded from a global.
    fn take(&mut self, mut whole: Found, selection: &Selection, part: Part) -> Answer<Found> {
        let positions = selection.positions.iter().copied();
        let (elements, element): (Vec<_>, _) = match &whole.value {
            Value::Tensor(tensor) => (
                positions.map(|it| tensor.get(it)).collect(),
                whole.ty.element(),
            ),
            other => {
                let fields = other.fields().map_err(unreadable)?;
                let ty = field_type(&whole.ty, selection.positions[0]);
                (positions.map(|it| fields[it].clone()).collect(), ty)
            }
        };
        let element = element.unwrap_or(&whole.ty);
        let (value, ty) = selection.gather(&elements, element)?;
        if let Some(&read) = whole.accesses.first() {
            let layout = self.machine().program().layout();
            let narrow = |&position| {
                let offset = offset_of(&whole.ty, position, layout)?;
                let mut access = read;
                access.pointer = read.pointer.offset(offset as i64);
                access.offset += offset;
                access.size = layout.layout(element)?.size;
                Some(access)
            };
            // The lanes of a vector need not be whole bytes, so they have no cells.
            let narrowed: Option<Vec<_>> = selection.positions.iter().map(narrow).collect();
            whole.cells = narrowed.iter().flatten().map(|it| it.pointer).collect();
            whole.accesses = narrowed.unwrap_or(whole.accesses);
        }
        whole.path.push(part);
        Ok(Found {
            value,
            ty,
            is_slice: selection.is_slice(),
            ..whole
        })
    }
}

/// In bytes, of an element of an array or a field of a struct.
fn offset_of(ty: &Type, position: usize, layout: &DataLayout) -> Option<u64> {
    match ty.kind() {
        TypeKind::Array { element, .. } => Some(position as u64 * layout.layout(element)?.stride),
        TypeKind::Struct(_) => layout.field_offsets(ty)?.get(position).copied(),
        _ => None,
    }
}

/// An access that continues the last one becomes a part of it.
fn append(accesses: &mut Vec<Access>, next: Access) {
    match accesses.last_mut() {
        Some(last) if last.offset + last.size == next.offset => last.size += next.size,
        _ => accesses.push(next),
    }
}
