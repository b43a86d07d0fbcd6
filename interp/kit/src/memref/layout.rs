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
use crate::shape::{Indices, check_shape, row_major_strides, shape_of};

/// The offset and strides of a memref, as far as its type knows them.
#[derive(Clone, Debug)]
pub struct Strides {
    pub offset: Dim,
    pub strides: SmallVec<[Dim; 4]>,
}

fn layout_attr(ty: &Type) -> Option<&AttrKind> {
    match ty.kind() {
        TypeKind::MemRef { layout, .. } => Some(layout.as_ref()?.kind()),
        _ => None,
    }
}

/// A product, which is known if both factors are, or if one is zero.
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
        let shape = ty.ranked_shape()?;
        match layout_attr(ty) {
            None => Some(Self::row_major(shape)),
            Some(AttrKind::Strided { strides, offset }) => {
                // MLIR turns the layout into a map with a symbol for each `?`, the offset first.
                let mut symbols = symbols.iter().copied();
                let mut bind = |known: &Dim| known.or_else(|| symbols.next());
                Some(Self {
                    offset: bind(offset),
                    strides: strides.iter().map(bind).collect(),
                })
            }
            Some(AttrKind::AffineMap(map)) if map.is_identity() => Some(Self::row_major(shape)),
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

    /// The offset, if no index changes the position.
    fn constant(&self) -> Option<Dim> {
        self.strides
            .iter()
            .all(|&stride| stride == Some(0))
            .then_some(self.offset)
    }

    /// `None` unless the expression is linear in the dimensions.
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

/// The least and the greatest value that something takes.
#[derive(Clone, Copy)]
struct Interval {
    low: i64,
    high: i64,
}

impl Interval {
    fn point(value: i64) -> Self {
        Self {
            low: value,
            high: value,
        }
    }
}

/// The values of an expression, where each dimension stays within its own interval. For points it
/// is exact.
fn interval_of(
    expr: &AffineExpr,
    dims: &impl Fn(usize) -> Interval,
    symbols: &[i64],
) -> Option<Interval> {
    let (operator, left, right) = match expr {
        AffineExpr::Constant(value) => return Some(Interval::point(*value)),
        AffineExpr::Symbol(symbol) => {
            return Some(Interval::point(*symbols.get(*symbol as usize)?));
        }
        AffineExpr::Dim(axis) => return Some(dims(*axis as usize)),
        AffineExpr::Binary(operator, left, right) => (*operator, left, right),
    };
    let left = interval_of(left, dims, symbols)?;
    let right = interval_of(right, dims, symbols)?;
    let is_division = !matches!(operator, AffineOperator::Add | AffineOperator::Mul);
    if is_division && (right.low != right.high || right.low <= 0) {
        return None;
    }
    if operator == AffineOperator::Mod && left.low != left.high {
        return Some(Interval {
            low: 0,
            high: right.low - 1,
        });
    }
    let of_lows = combine(operator, left.low, right.low).ok()?;
    let of_highs = combine(operator, left.high, right.high).ok()?;
    Some(match operator {
        // A negative factor swaps the two ends.
        AffineOperator::Mul => Interval {
            low: of_lows.min(of_highs),
            high: of_lows.max(of_highs),
        },
        _ => Interval {
            low: of_lows,
            high: of_highs,
        },
    })
}

/// Where a map that has no strides puts an element.
pub(crate) struct Mapped {
    pub position: i64,
    /// The number of positions in the whole buffer.
    pub count: i64,
}

pub(crate) fn mapped_position(map: &AffineMap, memref: &MemRef, indices: &[i64]) -> Result<Mapped> {
    let symbols = &memref.strides;
    let any_element = |axis: usize| Interval {
        low: 0,
        high: memref.sizes[axis] - 1,
    };
    let this_element = |axis: usize| Interval::point(indices[axis]);
    let add_dimension = |outer: Mapped, result: &AffineExpr| {
        let Interval { low, high } = interval_of(result, &any_element, symbols)?;
        let extent = high.checked_sub(low)?.checked_add(1)?;
        let coordinate = interval_of(result, &this_element, symbols)?.low;
        let index = coordinate.checked_sub(low)?;
        Some(Mapped {
            position: outer.position.checked_mul(extent)?.checked_add(index)?,
            count: outer.count.checked_mul(extent)?,
        })
    };
    let fault = || {
        Stop::ub(
            Ub::Precondition,
            "the layout map overflows, or divides by a number that is not positive",
        )
    };
    let start = Mapped {
        position: 0,
        count: 1,
    };
    map.results
        .iter()
        .try_fold(start, add_dimension)
        .ok_or_else(fault)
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

/// The positions that a memref's elements and its offset 0 take.
pub(crate) struct Span {
    pub first: i64,
    pub count: u64,
}

pub(crate) fn span(ty: &Type, memref: &MemRef) -> Result<Span> {
    if memref.sizes.contains(&0) {
        return Ok(Span { first: 0, count: 0 });
    }
    if let Some(map) = irregular_map(ty)? {
        let origin = vec![0; memref.sizes.len()];
        let count = mapped_position(map, memref, &origin)?.count as u64;
        return Ok(Span { first: 0, count });
    }
    let mut positions = Interval::point(memref.offset);
    for (&size, &stride) in memref.sizes.iter().zip(&memref.strides) {
        let reach = (size - 1).saturating_mul(stride);
        positions.low = positions.low.saturating_add(reach.min(0));
        positions.high = positions.high.saturating_add(reach.max(0));
    }
    let first = positions.low.min(0);
    let last = positions.high.max(-1);
    Ok(Span {
        first,
        count: last.abs_diff(first).saturating_add(1),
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
