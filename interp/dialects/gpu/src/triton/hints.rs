//! What `tl.max_contiguous`, `tl.max_constancy` and `tl.multiple_of` promise of a tensor.
//!
//! The compiler acts on them only to widen an access, and kernels promise more than holds in lanes
//! that they mask off or scale by a stride. So a promise is checked at each load or store whose
//! addresses or mask it describes, in the lanes that are enabled.

use mliri_ir::{AttrKind, Op, OpId, Value};
use mliri_kit::shape::indices_at;
use mliri_machine::stop::{Result, Stop, Ub};

use super::access::Places;

/// No access is wider than this many bytes.
const WIDEST_ACCESS: usize = 16;
/// How many ops lie at most between a promise and the access that checks it.
const MAX_DEPTH: u32 = 12;

/// For each dimension of an op's only result, the number that an attribute gives.
pub(super) fn promised(op: Op<'_>, name: &str) -> Option<Vec<i64>> {
    let AttrKind::Dense(dense) = op.attr(name)?.kind() else {
        return None;
    };
    let result = op.results().next().filter(|_| op.results().len() == 1)?;
    let rank = super::extents(result.ty()).len().max(1);
    let (numbers, _) = dense.bytes.as_chunks();
    let numbers = numbers
        .iter()
        .map(|&bytes| i32::from_le_bytes(bytes).into());
    Some(numbers.cycle().take(rank).collect())
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Property {
    Contiguity,
    Constancy,
}

impl Property {
    fn attribute(self) -> &'static str {
        match self {
            Self::Contiguity => "tt.contiguity",
            Self::Constancy => "tt.constancy",
        }
    }
}

/// A property of each group of so many lanes, along one axis of an access.
pub(super) struct Hint {
    maker: OpId,
    property: Property,
    axis: usize,
    group: usize,
}

/// Whether the lanes of a value may differ along an axis.
fn varies_along(value: Value<'_>, axis: usize, depth: u32) -> bool {
    if super::extents(value.ty())
        .get(axis)
        .is_none_or(|&extent| extent == 1)
    {
        return false;
    }
    match value.defining_op().filter(|_| depth < MAX_DEPTH) {
        Some(op) if op.name() == "tt.splat" => false,
        Some(op) if op.name() == "arith.constant" => !op
            .attr("value")
            .is_some_and(|value| matches!(value.kind(), AttrKind::Dense(dense) if dense.splat)),
        Some(op)
            if matches!(
                op.name(),
                "tt.broadcast" | "tt.addptr" | "arith.addi" | "arith.muli"
            ) =>
        {
            op.operands()
                .any(|operand| varies_along(operand, axis, depth + 1))
        }
        _ => true,
    }
}

impl Hint {
    /// The promises that describe a tensor of addresses or a mask, whose elements have `size`
    /// bytes.
    pub fn all_about(value: Value<'_>, size: u64) -> Vec<Self> {
        let rank = super::extents(value.ty()).len();
        // A promise about one of several axes need only hold as far as an access can be widened.
        let most = if rank > 1 {
            WIDEST_ACCESS / size as usize
        } else {
            usize::MAX
        };
        let mut hints = Vec::new();
        for axis in 0..rank {
            let Some((maker, makers_axis)) = source_of(value, axis, 0) else {
                continue;
            };
            for property in [Property::Contiguity, Property::Constancy] {
                let groups = promised(maker, property.attribute()).unwrap_or_default();
                if let Some(&group @ 2..) = groups.get(makers_axis) {
                    let group = (group as usize).min(most).max(1);
                    hints.push(Self {
                        maker: maker.id(),
                        property,
                        axis,
                        group,
                    });
                }
            }
        }
        hints
    }

    /// Each lane but the first of a group, after the lane before it along the axis.
    fn neighbours(&self, shape: &[usize]) -> impl Iterator<Item = [usize; 2]> {
        let stride: usize = shape[self.axis + 1..].iter().product();
        let extent = shape[self.axis];
        let lanes = 0..shape.iter().product::<usize>();
        lanes
            .filter(move |lane| !(lane / stride % extent).is_multiple_of(self.group))
            .map(move |lane| [lane - stride, lane])
    }

    pub fn check_addresses(&self, places: &Places<'_>, size: u64) -> Result<()> {
        let step = if self.property == Property::Contiguity {
            size
        } else {
            0
        };
        self.check(places.shape(), |lanes| {
            match lanes.map(|lane| places.pointer(lane)) {
                [Some(one), Some(next)] => one.address().wrapping_add(step) == next.address(),
                _ => true,
            }
        })
    }

    pub fn check_mask(&self, places: &Places<'_>) -> Result<()> {
        self.check(places.shape(), |[one, next]| {
            places.pointer(one).is_some() == places.pointer(next).is_some()
        })
    }

    fn check(&self, shape: &[usize], holds: impl Fn([usize; 2]) -> bool) -> Result<()> {
        let Some(lanes) = self.neighbours(shape).find(|&lanes| !holds(lanes)) else {
            return Ok(());
        };
        let [one, next] = lanes.map(|lane| indices_at(shape, lane));
        let relation = match self.property {
            Property::Contiguity => "adjacent",
            Property::Constancy => "equal",
        };
        let attribute = self.property.attribute();
        let message = format!(
            "`{attribute}` promises that lanes {one:?} and {next:?} of the access are {relation}, \
             and they are not"
        );
        Err(Stop::ub(Ub::Attribute, message).with_note(self.maker, "the promise is made here"))
    }
}

/// The op with a promise from which a value gets all its change along an axis, and its axis there.
fn source_of(value: Value<'_>, axis: usize, depth: u32) -> Option<(Op<'_>, usize)> {
    let op = value.defining_op().filter(|_| depth < MAX_DEPTH)?;
    if op.has_attr("tt.contiguity") || op.has_attr("tt.constancy") {
        return Some((op, axis));
    }
    let first = op.operands().next()?;
    match op.name() {
        "tt.expand_dims" => {
            let new_axis = op.attr("axis")?.as_u64()? as usize;
            let old_axis = (axis != new_axis).then(|| axis - usize::from(axis > new_axis))?;
            source_of(first, old_axis, depth + 1)
        }
        "tt.addptr" | "arith.addi" | "tt.broadcast" | "arith.extsi" | "ttg.convert_layout" => {
            let mut varying = op
                .operands()
                .filter(|&operand| varies_along(operand, axis, depth));
            let only = varying.next().filter(|_| varying.next().is_none())?;
            source_of(only, axis, depth + 1)
        }
        _ => None,
    }
}
