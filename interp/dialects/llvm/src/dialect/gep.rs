//! `getelementptr`, with the rules of `inbounds`, `nusw` and `nuw`.

use mliri_ir::{Attr, DataLayout, Type, TypeKind};
use mliri_machine::memory::{Memory, layout_of};
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Pointer, Tensor, Value};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::int::{self, Cast, Flags};
use mliri_semantics::{Cause, Env, Number};
use smallvec::SmallVec;

use super::attributes::{address_space, integers_attr, type_attr};

/// In `rawConstantIndices`, this stands for an index that is an operand.
const DYNAMIC: i64 = i32::MIN as i64;
/// The bits of `noWrapFlags`.
const INBOUNDS: u64 = 1;
const NUSW: u64 = 2;
const NUW: u64 = 4;

pub(super) fn register(ops: &mut Ops) {
    ops.define("llvm.getelementptr", Gep::prepare, Gep::run)
        .sinks();
}

#[derive(Clone, Copy)]
pub(super) enum Index {
    Literal(i64),
    Operand(Operand),
}

/// One summand of the offset: an index, times the bytes that one unit of it stands for.
#[derive(Clone, Copy)]
pub(super) struct Term {
    pub index: Index,
    pub scale: u64,
}

/// LangRef, `getelementptr`: adds each scaled index to the base, in turn. The result keeps the
/// base's provenance, and is poison if a flag's rule is broken on the way.
pub(super) struct Gep {
    pub base: Operand,
    pub terms: SmallVec<[Term; 3]>,
    /// The width at which the address space computes offsets.
    pub index_width: u32,
    /// Each address on the way lies in the base's allocation, unless all indices are zero.
    inbounds: bool,
    /// No product or sum of offsets wraps as a signed number, and the address does not wrap.
    /// `inbounds` implies this.
    pub nusw: bool,
    /// No product or sum wraps as an unsigned number.
    pub nuw: bool,
}

/// The term that selects a field of a struct, and the field's type.
fn field_term<'t>(ty: &'t Type, field: i64, layout: &DataLayout) -> Option<(Term, &'t Type)> {
    let offset = *layout.field_offsets(ty)?.get(field as usize)?;
    let term = Term {
        index: Index::Literal((field != 0).into()),
        scale: offset,
    };
    Some((term, ty.fields()?.get(field as usize)?))
}

/// The first index counts whole objects of the op's element type, and each later one goes into the
/// type that the one before selected.
fn terms(op: OpView<'_>) -> Result<SmallVec<[Term; 3]>> {
    let mut operands = op.variadic("indices")?.iter();
    let mut ty = type_attr(*op, "elem_type")?;
    let mut terms = SmallVec::new();
    for &raw in integers_attr(*op, "rawConstantIndices") {
        let is_first = terms.is_empty();
        if !is_first && ty.fields().is_some() {
            let (term, field) = field_term(ty, raw, op.layout())
                .ok_or_else(|| Stop::invalid("a struct index must be a constant within range"))?;
            terms.push(term);
            ty = field;
            continue;
        }
        let is_into_vector = !is_first && matches!(ty.kind(), TypeKind::Vector { .. });
        if !is_first {
            let scalar = || Stop::invalid(format!("the type {ty} cannot be indexed"));
            ty = ty.element().ok_or_else(scalar)?;
        }
        let index = if raw == DYNAMIC {
            let missing = || Stop::invalid("an index has no operand");
            Index::Operand(operands.next().ok_or_else(missing)?)
        } else {
            Index::Literal(raw)
        };
        // The elements of a vector have no padding between them, however their type is aligned.
        let element = layout_of(ty, op.layout())?;
        let scale = if is_into_vector {
            element.size
        } else {
            element.stride
        };
        terms.push(Term { index, scale });
    }
    Ok(terms)
}

/// The offset that the indices add up to, and how far it went on the way.
#[derive(Default)]
struct Walk {
    offset: i128,
    lowest: i128,
    highest: i128,
    has_nonzero_index: bool,
}

impl Gep {
    pub fn prepare(op: OpView<'_>) -> Result<Self> {
        let base = op.named("base")?;
        let space = address_space(op.type_of(base));
        let flags = op.attr("noWrapFlags").and_then(Attr::as_u64).unwrap_or(0);
        Ok(Self {
            base,
            terms: terms(op)?,
            index_width: op.layout().index_width(space).min(64),
            inbounds: flags & INBOUNDS != 0,
            nusw: flags & (INBOUNDS | NUSW) != 0,
            nuw: flags & NUW != 0,
        })
    }

    /// If any operand is a vector, so is the result, and a scalar operand counts for each lane.
    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let operands = cx.read_each(cx.view().all_operands())?;
        let vector = operands.iter().find_map(|operand| match operand {
            Value::Tensor(vector) => Some(vector),
            _ => None,
        });
        let mut lane = |lane| self.run_lane(cx, &operands, lane).map(Value::Pointer);
        match vector {
            Some(vector) => Flow::result(Tensor::from_fn(vector.shape(), lane)?),
            None => Flow::result(lane(0)?),
        }
    }

    fn run_lane(&self, cx: &mut OpContext<'_>, operands: &[Value], lane: usize) -> Result<Pointer> {
        let lane_of = |operand: Operand| match &operands[operand.position()] {
            Value::Tensor(vector) if lane < vector.len() => vector.get(lane),
            scalar => scalar.clone(),
        };
        let base = lane_of(self.base).pointer()?;
        let mut indices = SmallVec::<[Number; 3]>::new();
        for term in &self.terms {
            indices.push(match term.index {
                Index::Literal(literal) => Number::from_i64(32, literal),
                Index::Operand(operand) => lane_of(operand).number()?.clone(),
            });
        }
        let poison_index = || indices.iter().find_map(Number::as_poison);
        if let Some(poison) = base.as_poison().or_else(poison_index) {
            return Ok(Pointer::poison(poison));
        }
        if !base.is_defined() || !indices.iter().all(Number::is_defined) {
            return Ok(Pointer::UNDEF);
        }
        let result = self.apply(base, &indices, &mut cx.memory, &mut cx.env);
        Ok(result.unwrap_or_else(|cause| Pointer::poison(cx.env.poison(cause))))
    }

    /// The base and the indices are well defined. The error is the flag that is broken.
    fn apply(
        &self,
        base: Pointer,
        indices: &[Number],
        memory: &mut Memory,
        env: &mut Env,
    ) -> Result<Pointer, Cause> {
        let walk = self.walk(base, indices, env)?;
        if !self.inbounds || !walk.has_nonzero_index {
            return Ok(self.moved(base, walk.offset));
        }
        let base = memory.resolve(base);
        let stays_inside = match memory.past_extent(base) {
            Some(extent) => [walk.lowest, walk.highest]
                .into_iter()
                .all(|offset| extent.touches(self.moved(base, offset).address())),
            // Nothing is known of an allocation that was freed long ago, nor of one behind a bare
            // address.
            None => base.allocation().is_some() || base.is_guessed(),
        };
        if !stays_inside {
            return Err(Cause::GepInbounds);
        }
        Ok(self.moved(base, walk.offset))
    }

    /// Adds up the terms at full precision, and checks `nusw` and `nuw` after each.
    fn walk(&self, base: Pointer, indices: &[Number], env: &mut Env) -> Result<Walk, Cause> {
        let width = self.index_width;
        let mask = int::mask(width);
        let fits_signed =
            |value: i128| i128::from(int::sign_extend(width, value as u64 & mask)) == value;
        let start = base.address() & mask;
        let mut walk = Walk::default();
        let mut unsigned_address = u128::from(start);
        for (index, term) in indices.iter().zip(&self.terms) {
            let bits = self.to_index_width(index, env)?;
            let product = i128::from(int::sign_extend(width, bits)) * i128::from(term.scale);
            walk.offset = walk.offset.wrapping_add(product);
            let address = walk.offset.wrapping_add(start.into());
            let keeps_nusw = fits_signed(product)
                && fits_signed(walk.offset)
                && (0..=mask.into()).contains(&address);
            if self.nusw && !keeps_nusw {
                return Err(if self.inbounds {
                    Cause::GepInbounds
                } else {
                    Cause::GepNusw
                });
            }
            let unsigned_product = u128::from(bits) * u128::from(term.scale);
            unsigned_address = unsigned_address.saturating_add(unsigned_product);
            if self.nuw && unsigned_address > mask.into() {
                return Err(Cause::GepNuw);
            }
            walk.lowest = walk.lowest.min(walk.offset);
            walk.highest = walk.highest.max(walk.offset);
            walk.has_nonzero_index |= bits != 0;
        }
        Ok(walk)
    }

    /// Sign-extends or truncates an index. Under a flag, a truncation must keep its value.
    fn to_index_width(&self, index: &Number, env: &mut Env) -> Result<u64, Cause> {
        let width = self.index_width;
        let mut cast = |cast, flags| int::cast(cast, width, flags, index, env).to_u64();
        if index.width() <= width {
            return cast(Cast::SExt, Flags::NONE).ok_or(Cause::GepNuw);
        }
        if self.nusw && cast(Cast::Trunc, Flags::NSW).is_none() {
            return Err(Cause::GepNusw);
        }
        let flags = if self.nuw { Flags::NUW } else { Flags::NONE };
        cast(Cast::Trunc, flags).ok_or(Cause::GepNuw)
    }

    /// The offset wraps at the index width, and leaves the bits of the address above that alone.
    fn moved(&self, base: Pointer, offset: i128) -> Pointer {
        let mask = int::mask(self.index_width);
        let low = base.address().wrapping_add(offset as u64) & mask;
        base.with_address(base.address() & !mask | low)
    }
}
