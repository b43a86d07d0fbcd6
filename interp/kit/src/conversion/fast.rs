//! The casts that change no bit, on the block tier and in lanes. Half-lowered loops are full of
//! them.

use mliri_ir::{DataLayout, Op, Type, TypeKind, Value};
use mliri_machine::code::Decoder;
use mliri_machine::instruction::{Expectation, Slot, memref_slot};
use mliri_machine::lanes::{Tile, Traced, TracedValues, Tracer};
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::OpDef;
use mliri_machine::stop::{Attempt, Declined, decline_unless, require};
use mliri_machine::value::{Shape, static_shape};
use mliri_semantics::Word;

use super::vectors::Scalars;
use crate::memref::descriptor::struct_width;
use crate::memref::layout::Strides;

// Within these bounds no element of a memref is too far from its base for the block tier.
const MAX_RANK: usize = 4;
const MAX_OFFSET: u64 = 1 << 45;
const MAX_SIZE_OR_STRIDE: u64 = 1 << 22;

pub fn add_fast_paths(cast: &mut OpDef) {
    cast.decode(decode).traces(|op| Ok(Reshape::of(op)), trace);
}

/// The operand and the result, unless there are more, or a dialect has given the cast a meaning by
/// an attribute.
fn ends(cast: Op<'_>) -> Option<(Value<'_>, Value<'_>)> {
    require(cast.attributes().is_empty())?;
    require(cast.operands().len() == 1 && cast.results().len() == 1)?;
    cast.operands().zip(cast.results()).next()
}

/// Whether values of both types are the same numbers, in the same order.
fn have_same_numbers(from: &Type, to: &Type, layout: &DataLayout) -> bool {
    let [from, to] = [from, to].map(|ty| Scalars::of(ty, layout));
    let are_floats = from.ty.float_format().is_some() && to.ty.float_format().is_some();
    let width = from.ty.bit_width().filter(|&width| width <= 64);
    let are_alike = width.is_some() && width == to.ty.bit_width();
    from.count == to.count && are_alike && (from.ty == to.ty || !are_floats)
}

fn decode<'p>(decoder: &mut Decoder<'p>, cast: Op<'p>) -> Attempt {
    let (source, result) = ends(cast).ok_or(Declined)?;
    let (from, to) = (source.ty(), result.ty());
    // On a target with a narrow `index`, a memref of those is refused by the general function.
    let is_descriptor = |memref: &Type, descriptor| {
        let is_of_indices = memref
            .element()
            .is_some_and(|it| *it.lane().kind() == TypeKind::Index);
        let is_ranked = memref.ranked_shape().is_some();
        is_ranked && !is_of_indices && struct_width(memref, descriptor) == Some(64)
    };
    match (from.kind(), to.kind()) {
        (TypeKind::MemRef { .. }, TypeKind::Struct(_)) if is_descriptor(from, to) => {
            let offset = decoder.slots(source)?.start + memref_slot::OFFSET as Slot;
            decoder.expect(offset, Expectation::NUMBER);
            decoder.copy(source, result)
        }
        (TypeKind::Struct(_), TypeKind::MemRef { .. }) if is_descriptor(to, from) => {
            decode_memref(decoder, source, result)
        }
        _ if have_same_numbers(from, to, decoder.program.layout()) => decoder.copy(source, result),
        _ => Err(Declined),
    }
}

/// Like the general function, this takes from the descriptor only what the type does not know.
fn decode_memref<'p>(
    decoder: &mut Decoder<'p>,
    descriptor: Value<'p>,
    memref: Value<'p>,
) -> Attempt {
    let sizes = memref.ty().ranked_shape().ok_or(Declined)?;
    decline_unless(sizes.len() <= MAX_RANK)?;
    let layout = Strides::of(memref.ty()).ok_or(Declined)?;
    let lists = sizes.iter().chain(&layout.strides);
    let bounded_lists = lists.map(|&declared| (declared, MAX_SIZE_OR_STRIDE));
    let numbers = std::iter::once((layout.offset, MAX_OFFSET)).chain(bounded_lists);
    let mut slots = Vec::from_iter(decoder.slots(descriptor)?);
    for (slot, (declared, most)) in slots[memref_slot::OFFSET..].iter_mut().zip(numbers) {
        match declared {
            Some(number) => {
                decline_unless(number.unsigned_abs() <= most)?;
                *slot = decoder.constant(Word::defined(number as u64))?;
            }
            None => decoder.expect(
                *slot,
                Expectation {
                    span: most,
                    ..Expectation::NUMBER
                },
            ),
        }
    }
    decoder.gather(memref, slots)
}

/// A cast between a vector of several dimensions and the arrays that it is lowered to.
struct Reshape {
    source: Operand,
    /// Of the result's tile.
    shape: Shape,
}

impl Reshape {
    fn of(cast: OpView<'_>) -> Option<Self> {
        let (source, result) = ends(*cast)?;
        let to = result.ty();
        require(have_same_numbers(source.ty(), to, cast.layout()))?;
        let shape = match to.kind() {
            TypeKind::Vector { .. } => static_shape(to, cast.layout())?,
            TypeKind::Array { .. } => [Scalars::of(to, cast.layout()).count][..].into(),
            _ => return None,
        };
        let source = cast.all_operands().iter().next()?;
        Some(Self { source, shape })
    }
}

fn trace(plan: &Option<Reshape>, t: &mut Tracer<'_, '_>) -> Attempt<TracedValues> {
    let plan = plan.as_ref().ok_or(Declined)?;
    Traced::result(Tile::new(&plan.shape, t.tile(plan.source)?.lanes))
}
