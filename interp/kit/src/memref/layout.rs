//! What the layout of a memref type says about where its elements are.
//!
//! Most layouts are an offset and strides, also when an affine map spells them. Any other map sends
//! indices into a row-major buffer that is just large enough for its results; a memref of such a
//! type keeps the values of the map's symbols in place of its strides.

use mliri_ir::{AffineExpr, AffineMap, AffineOperator, AttrKind, Dim, Type, TypeKind};
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{MemRef, Pointer};
use smallvec::{SmallVec, smallvec};

use crate::maps::combine;
use crate::shape::{Indices, check_shape, declared_shape, row_major_strides, shape_of};

/// As far as the type knows them.
#[derive(Clone, Debug)]
pub struct Strides {
    pub offset: Dim,
    pub strides: SmallVec<[Dim; 4]>,
}

fn layout_attr(ty: &Type) -> Option<&AttrKind> {
    if let TypeKind::MemRef {
        layout: Some(layout),
        ..
    } = ty.kind()
    {
        Some(layout.kind())
    } else {
        None
    }
}

fn times(left: Dim, right: Dim) -> Dim {
    if left == Some(0) || right == Some(0) {
        Some(0)
    } else {
        Some(left?.wrapping_mul(right?))
    }
}

fn plus(left: Dim, right: Dim) -> Dim {
    Some(left?.wrapping_add(right?))
}

impl Strides {
    /// `None` for an unranked type, and for a layout that is not strided.
    pub fn of(ty: &Type) -> Option<Self> {
        Self::with_symbols(ty, &[])
    }

    fn with_symbols(ty: &Type, symbols: &[i64]) -> Option<Self> {
        let shape = declared_shape(ty)?;
        match layout_attr(ty) {
            None => Some(Self::row_major(shape)),
            Some(AttrKind::Strided { strides, offset }) => {
                // As MLIR turns the layout into a map: a symbol for each `?`, the offset first.
                let mut symbols = symbols.iter().copied();
                let mut bind = |known: &Dim| known.or_else(|| symbols.next());
                Some(Self {
                    offset: bind(offset),
                    strides: strides.iter().map(bind).collect(),
                })
            }
            Some(AttrKind::AffineMap(map)) if is_identity(map) => Some(Self::row_major(shape)),
            Some(AttrKind::AffineMap(AffineMap { results, .. })) if results.len() == 1 => {
                Self::linear(&results[0], shape.len(), symbols)
            }
            Some(_) => None,
        }
    }

    fn row_major(shape: &[Dim]) -> Self {
        let mut strides: SmallVec<[Dim; 4]> = smallvec![Some(1); shape.len()];
        for axis in (1..shape.len()).rev() {
            strides[axis - 1] = strides[axis]
                .zip(shape[axis])
                .map(|(stride, size)| stride.wrapping_mul(size));
        }
        Self {
            offset: Some(0),
            strides,
        }
    }

    fn constant(&self) -> Option<Dim> {
        self.strides
            .iter()
            .all(|&stride| stride == Some(0))
            .then_some(self.offset)
    }

    fn linear(expr: &AffineExpr, rank: usize, symbols: &[i64]) -> Option<Self> {
        let constant = |offset| Self {
            offset,
            strides: smallvec![Some(0); rank],
        };
        let (operator, left, right) = match expr {
            AffineExpr::Constant(value) => return Some(constant(Some(*value))),
            AffineExpr::Symbol(symbol) => {
                return Some(constant(symbols.get(*symbol as usize).copied()));
            }
            AffineExpr::Dim(axis) => {
                let mut unit = constant(Some(0));
                *unit.strides.get_mut(*axis as usize)? = Some(1);
                return Some(unit);
            }
            AffineExpr::Binary(operator, left, right) => (
                *operator,
                Self::linear(left, rank, symbols)?,
                Self::linear(right, rank, symbols)?,
            ),
        };
        let scaled = |sum: &Self, factor| Self {
            offset: times(sum.offset, factor),
            strides: sum
                .strides
                .iter()
                .map(|&stride| times(stride, factor))
                .collect(),
        };
        match (operator, left.constant(), right.constant()) {
            (AffineOperator::Add, ..) => Some(Self {
                offset: plus(left.offset, right.offset),
                strides: left
                    .strides
                    .iter()
                    .zip(&right.strides)
                    .map(|(&left, &right)| plus(left, right))
                    .collect(),
            }),
            (AffineOperator::Mul, _, Some(factor)) => Some(scaled(&left, factor)),
            (AffineOperator::Mul, Some(factor), _) => Some(scaled(&right, factor)),
            _ => None,
        }
    }
}

fn is_identity(map: &AffineMap) -> bool {
    map.results
        .iter()
        .cloned()
        .eq((0..map.dims).map(AffineExpr::Dim))
}

/// The layout map of a type that has no strides.
pub fn irregular_map(ty: &Type) -> Result<Option<&AffineMap>> {
    match layout_attr(ty) {
        None | Some(AttrKind::Strided { .. }) => Ok(None),
        Some(AttrKind::AffineMap(map)) => Ok(Strides::of(ty).is_none().then_some(map)),
        Some(_) => Err(Stop::unsupported(format!("the layout of {ty}"))),
    }
}

pub fn require_strided(ty: &Type) -> Result<()> {
    match irregular_map(ty)? {
        None => Ok(()),
        Some(_) => Err(Stop::unsupported(format!(
            "this op on {ty}, whose layout has no strides"
        ))),
    }
}

/// The least and greatest value of an expression, where each dimension stays within its own two.
/// Exact for a point.
fn bounds(
    expr: &AffineExpr,
    dims: &impl Fn(usize) -> (i64, i64),
    symbols: &[i64],
) -> Option<(i64, i64)> {
    let (operator, (low, high), (least, most)) = match expr {
        AffineExpr::Constant(value) => return Some((*value, *value)),
        AffineExpr::Symbol(symbol) => {
            return symbols.get(*symbol as usize).map(|&value| (value, value));
        }
        AffineExpr::Dim(axis) => return Some(dims(*axis as usize)),
        AffineExpr::Binary(operator, left, right) => (
            operator,
            bounds(left, dims, symbols)?,
            bounds(right, dims, symbols)?,
        ),
    };
    match operator {
        AffineOperator::Add => Some((low.checked_add(least)?, high.checked_add(most)?)),
        AffineOperator::Mul => {
            let one = low.checked_mul(least)?;
            let other = high.checked_mul(most)?;
            Some((one.min(other), one.max(other)))
        }
        _ if least != most || least <= 0 => None,
        AffineOperator::Mod if low != high => Some((0, least - 1)),
        _ => Some((
            combine(*operator, low, least).ok()?,
            combine(*operator, high, least).ok()?,
        )),
    }
}

/// The position of the element at `indices` under a map that has no strides, and the number of all
/// positions.
pub(crate) fn mapped_position(
    map: &AffineMap,
    memref: &MemRef,
    indices: &[i64],
) -> Result<(i64, i64)> {
    let place = |(position, count): (i64, i64), result: &AffineExpr| {
        let (low, high) = bounds(result, &|axis| (0, memref.sizes[axis] - 1), &memref.strides)?;
        let (coordinate, _) = bounds(
            result,
            &|axis| (indices[axis], indices[axis]),
            &memref.strides,
        )?;
        let extent = high.checked_sub(low)?.checked_add(1)?;
        Some((
            position
                .checked_mul(extent)?
                .checked_add(coordinate.checked_sub(low)?)?,
            count.checked_mul(extent)?,
        ))
    };
    let fault = || {
        Stop::ub(
            Ub::Precondition,
            "the layout map overflows, or divides by a number that is not positive",
        )
    };
    map.results.iter().try_fold((0, 1), place).ok_or_else(fault)
}

/// A memref of this type with no memory yet. What the type and `symbols` leave open is as in a
/// row-major buffer.
pub fn lay_out(ty: &Type, sizes: &[i64], symbols: &[i64]) -> Result<MemRef> {
    shape_of(sizes)?;
    check_shape(ty, sizes)?;
    let mut strides = row_major_strides(sizes);
    let mut offset = 0;
    if let Some(map) = irregular_map(ty)? {
        if symbols.len() != map.symbols as usize || symbols.len() > sizes.len() {
            return Err(Stop::unsupported(format!(
                "the symbols in the layout of {ty}"
            )));
        }
        strides[..symbols.len()].copy_from_slice(symbols);
    } else if let Some(known) = Strides::with_symbols(ty, symbols) {
        offset = known.offset.unwrap_or(0);
        strides = fill_strides(&known.strides, sizes);
    }
    Ok(MemRef {
        allocated: Pointer::NULL,
        base: Pointer::NULL,
        offset,
        sizes: sizes.into(),
        strides,
    })
}

/// Each unknown stride steps over all that the known ones and those after it span, so that no
/// elements coincide.
fn fill_strides(known: &[Dim], sizes: &[i64]) -> Indices {
    let spans = known
        .iter()
        .zip(sizes)
        .filter_map(|(&stride, &size)| Some(stride?.saturating_abs().saturating_mul(size)));
    let mut next = spans.max().unwrap_or(1);
    let mut strides: Indices = smallvec![0; sizes.len()];
    for axis in (0..sizes.len()).rev() {
        strides[axis] = known[axis].unwrap_or(next);
        if known[axis].is_none() {
            next = next.saturating_mul(sizes[axis]);
        }
    }
    strides
}

/// The first position that the memref's elements or its offset 0 take, and the number of positions
/// from there.
pub fn span(ty: &Type, memref: &MemRef) -> Result<(i64, u64)> {
    if memref.sizes.contains(&0) {
        return Ok((0, 0));
    }
    if let Some(map) = irregular_map(ty)? {
        return Ok((
            0,
            mapped_position(map, memref, &vec![0; memref.sizes.len()])?.1 as u64,
        ));
    }
    let (low, high) = reach(memref);
    Ok((
        low.min(0),
        high.max(-1).abs_diff(low.min(0)).saturating_add(1),
    ))
}

/// The least and greatest position of an element of a strided memref that has some.
pub fn reach(memref: &MemRef) -> (i64, i64) {
    let steps = memref
        .sizes
        .iter()
        .zip(&memref.strides)
        .map(|(&size, &stride)| (size - 1).saturating_mul(stride));
    steps.fold((memref.offset, memref.offset), |(low, high), step| {
        (
            low.saturating_add(step.min(0)),
            high.saturating_add(step.max(0)),
        )
    })
}

/// Gives the memref a type: undefined behaviour unless it has the sizes, offset and strides that
/// the type declares. One that no element's place depends on just becomes the type's.
pub fn conform(mut memref: MemRef, ty: &Type) -> Result<MemRef> {
    check_shape(ty, &memref.sizes)?;
    let Some(declared) = Strides::of(ty) else {
        return Ok(memref);
    };
    let is_empty = memref.sizes.contains(&0);
    let fault = |what: String, actual: i64| {
        Stop::ub(
            Ub::Precondition,
            format!("a memref whose {what} is {actual} is not a {ty}"),
        )
    };
    match declared.offset {
        Some(offset) if is_empty => memref.offset = offset,
        Some(offset) if offset != memref.offset => {
            return Err(fault("offset".into(), memref.offset));
        }
        _ => {}
    }
    for (axis, (actual, declared)) in memref.strides.iter_mut().zip(declared.strides).enumerate() {
        match declared {
            Some(stride) if is_empty || memref.sizes[axis] == 1 => *actual = stride,
            Some(stride) if stride != *actual => {
                return Err(fault(format!("stride in dimension {axis}"), *actual));
            }
            _ => {}
        }
    }
    Ok(memref)
}
