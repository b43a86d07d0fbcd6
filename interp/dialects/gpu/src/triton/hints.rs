//! What `tl.max_contiguous` and `tl.max_constancy` promise of a tensor.
//!
//! The compiler acts on them only to widen an access, and kernels promise more than holds in lanes
//! that they mask off or scale by a stride. So a promise is checked at each load or store whose
//! addresses or mask it describes, in the lanes that are enabled.

use mliri_ir::{AttrKind, Definition, Op, OpId, Value};
use mliri_kit::shape::indices_at;
use mliri_machine::stop::{Result, Stop, Ub};

use super::access::Places;

/// No access is wider than this many bytes.
const WIDEST_ACCESS: usize = 16;
/// How many ops lie at most between a promise and the access that checks it.
pub(super) const MAX_DEPTH: u32 = 12;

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
            for property in [Property::Contiguity, Property::Constancy] {
                let Some((maker, makers_axis)) = source_of(value, property, axis, 0) else {
                    continue;
                };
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

    /// The lanes from one to the next along the axis.
    fn stride(&self, shape: &[usize]) -> usize {
        shape[self.axis + 1..].iter().product()
    }

    pub fn check_addresses(&self, places: &Places<'_>, size: u64) -> Result<()> {
        let shape = places.shape();
        let all_lanes = || 0..shape.iter().product();
        let differ_by = |step: u64| {
            move |lanes: [usize; 2]| match lanes.map(|lane| places.pointer(lane)) {
                [Some(one), Some(next)] if one.is_defined() && next.is_defined() => {
                    one.address().wrapping_add(step) == next.address()
                }
                _ => true,
            }
        };
        if self.property == Property::Constancy {
            return self.check(shape, self.group, all_lanes(), differ_by(0));
        }
        let check = |group| match self.stride(shape) {
            1 => self.check(shape, group, places.first_lanes(), differ_by(size)),
            _ => self.check(shape, group, all_lanes(), differ_by(size)),
        };
        check(self.group).or_else(|_| check(self.aligned_group(places, size)))
    }

    /// Among several axes, the compiler widens an access only as far as all its rows are aligned.
    fn aligned_group(&self, places: &Places<'_>, size: u64) -> usize {
        let shape = places.shape();
        if shape.len() == 1 {
            return self.group;
        }
        let stride = self.stride(shape);
        let lanes = 0..shape.iter().product();
        let firsts = lanes.filter(|lane| (lane / stride).is_multiple_of(shape[self.axis]));
        let addresses = firsts.filter_map(|lane| Some(places.pointer(lane)?.address()));
        let all_bits = addresses.fold(self.group as u64 * size, |bits, address| bits | address);
        ((1 << all_bits.trailing_zeros()) / size).max(1) as usize
    }

    pub fn check_mask(&self, places: &Places<'_>) -> Result<()> {
        let shape = places.shape();
        let is_alike = |[one, next]: [usize; 2]| {
            places.pointer(one).is_some() == places.pointer(next).is_some()
        };
        self.check(shape, self.group, 0..shape.iter().product(), is_alike)
    }

    /// Compares each of the lanes, unless it starts a group, with the one before it along the axis.
    fn check(
        &self,
        shape: &[usize],
        group: usize,
        lanes: impl Iterator<Item = usize>,
        holds: impl Fn([usize; 2]) -> bool,
    ) -> Result<()> {
        let stride = self.stride(shape);
        let is_inside = |lane: &usize| !(lane / stride % shape[self.axis]).is_multiple_of(group);
        let mut neighbours = lanes.filter(is_inside).map(|lane| [lane - stride, lane]);
        let Some(lanes) = neighbours.find(|&lanes| !holds(lanes)) else {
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
fn source_of(
    value: Value<'_>,
    property: Property,
    axis: usize,
    depth: u32,
) -> Option<(Op<'_>, usize)> {
    if depth == MAX_DEPTH {
        return None;
    }
    let Some(op) = value.defining_op() else {
        return source_of(initial_pointers(value, axis)?, property, axis, depth + 1);
    };
    if op.has_attr(property.attribute()) {
        return Some((op, axis));
    }
    let first = op.operands().next()?;
    let keeps_property = match op.name() {
        "tt.expand_dims" => {
            let new_axis = op.attr("axis")?.as_u64()? as usize;
            let old_axis = (axis != new_axis).then(|| axis - usize::from(axis > new_axis))?;
            return source_of(first, property, old_axis, depth + 1);
        }
        "tt.addptr" | "arith.addi" | "tt.broadcast" | "arith.extsi" | "ttg.convert_layout" => true,
        "arith.muli" | "arith.cmpi" => property == Property::Constancy,
        _ => false,
    };
    let mut varying = op
        .operands()
        .filter(|&operand| keeps_property && varies_along(operand, axis, depth));
    let only = varying.next().filter(|_| varying.next().is_none())?;
    source_of(only, property, axis, depth + 1)
}

/// What a loop starts with, if `carried` is pointers that it moves alike along an axis.
fn initial_pointers(carried: Value<'_>, axis: usize) -> Option<Value<'_>> {
    let Definition::Argument { block, index } = carried.definition() else {
        return None;
    };
    let body = carried.module().block(block);
    let for_loop = Some(body.region().op()).filter(|op| op.name() == "scf.for")?;
    // Both lists of operands end with what the loop carries.
    let from_end = body.arguments().len() - 1 - index as usize;
    let step = body.terminator()?.operands().nth_back(from_end)?;
    let step = step.defining_op().filter(|op| op.name() == "tt.addptr")?;
    let moves_alike = step.operand(0) == carried && !varies_along(step.operand(1), axis, 0);
    moves_alike.then(|| for_loop.operands().nth_back(from_end))?
}
