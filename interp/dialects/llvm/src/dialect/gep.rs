//! `getelementptr`, with the rules of `inbounds`, `nusw` and `nuw`.

use mliri_ir::{DataLayout, Op, Type};
use mliri_machine::code::Decoder;
use mliri_machine::instruction::{self, Form, Instruction, Unary};
use mliri_machine::memory::{Memory, layout_of};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Pointer, Tensor, Value};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::{Cause, Env, Number, int};
use smallvec::SmallVec;

use super::{address_space, type_attr};

/// In `rawConstantIndices`, an index that is an operand.
const DYNAMIC: i64 = i32::MIN as i64;

pub(super) fn register(ops: &mut Ops) {
    ops.add("llvm.getelementptr", run).decode(decode).sinks();
}

#[derive(Clone, Copy)]
enum Index {
    Literal(i64),
    Operand(usize),
}

/// The op's indices, each with the bytes that one unit of it stands for. A field is one unit of its
/// offset.
struct Plan {
    steps: SmallVec<[(Index, u64); 3]>,
    index_width: u32,
    inbounds: bool,
    nusw: bool,
    nuw: bool,
}

impl Plan {
    fn of(op: Op<'_>, layout: &DataLayout) -> Result<Self> {
        let raw = op
            .attr("rawConstantIndices")
            .and_then(|attr| attr.as_dense_array())
            .unwrap_or_default();
        let (mut ty, mut operands, mut steps): (&Type, _, _) =
            (type_attr(op, "elem_type")?, 1.., SmallVec::new());
        for (depth, &raw) in raw.iter().enumerate() {
            let index = if raw == DYNAMIC {
                Index::Operand(operands.next().unwrap_or(0))
            } else {
                Index::Literal(raw)
            };
            if depth > 0
                && let Some(fields) = ty.fields()
            {
                let offset = layout
                    .field_offsets(ty)
                    .and_then(|offsets| offsets.get(raw as usize).copied());
                let offset = offset.ok_or_else(|| {
                    Stop::invalid("a struct index must be a constant within range")
                })?;
                steps.push((Index::Literal((raw != 0).into()), offset));
                ty = &fields[raw as usize];
                continue;
            }
            if depth > 0 {
                ty = ty
                    .element()
                    .ok_or_else(|| Stop::invalid(format!("the type {ty} cannot be indexed")))?;
            }
            steps.push((index, layout_of(ty, layout)?.stride));
        }
        let flags = op
            .attr("noWrapFlags")
            .and_then(|attr| attr.as_u64())
            .unwrap_or(0);
        let index_width = layout
            .index_width(address_space(op.operand(0).ty()))
            .min(64);
        Ok(Self {
            steps,
            index_width,
            inbounds: flags & 1 != 0,
            nusw: flags & 3 != 0,
            nuw: flags & 4 != 0,
        })
    }

    /// An index at the width of the address space, as signed and as unsigned, unless a flag forbids
    /// that conversion.
    fn convert(&self, index: &Number, env: &mut Env) -> Result<(i128, u128), Cause> {
        let width = self.index_width;
        let cast = if index.width() > width {
            int::Cast::Trunc
        } else {
            int::Cast::SExt
        };
        let mut with = |flags| int::cast(cast, width, flags, index, env).to_u64();
        if cast == int::Cast::Trunc && self.nusw && with(int::Flags::NSW).is_none() {
            return Err(Cause::GepNusw);
        }
        let checks_nuw = cast == int::Cast::Trunc && self.nuw;
        let bits = with(if checks_nuw {
            int::Flags::NUW
        } else {
            int::Flags::NONE
        })
        .ok_or(Cause::GepNuw)?;
        Ok((int::sign_extend(width, bits).into(), bits.into()))
    }

    /// `base` and the indices are defined.
    fn apply(
        &self,
        base: Pointer,
        indices: &[Number],
        memory: &mut Memory,
        env: &mut Env,
    ) -> Result<Pointer, Cause> {
        let mask = int::mask(self.index_width);
        let fits_signed = |value: i128| {
            i128::from(int::sign_extend(self.index_width, value as u64 & mask)) == value
        };
        let start = base.address() & mask;
        let mut signed_sum = 0i128;
        let mut unsigned_sum = 0u128;
        let mut lowest = 0i128;
        let mut highest = 0i128;
        let mut moves = false;
        for (index, &(_, scale)) in indices.iter().zip(&self.steps) {
            let (signed, unsigned) = self.convert(index, env)?;
            let signed_offset = signed * i128::from(scale);
            let unsigned_offset = unsigned * u128::from(scale);
            signed_sum = signed_sum.wrapping_add(signed_offset);
            unsigned_sum = unsigned_sum.saturating_add(unsigned_offset);
            let address = signed_sum.wrapping_add(start.into());
            if self.nusw
                && !(fits_signed(signed_offset)
                    && fits_signed(signed_sum)
                    && (0..=mask.into()).contains(&address))
            {
                return Err(if self.inbounds {
                    Cause::GepInbounds
                } else {
                    Cause::GepNusw
                });
            }
            if self.nuw && unsigned_sum.saturating_add(start.into()) > mask.into() {
                return Err(Cause::GepNuw);
            }
            lowest = lowest.min(signed_sum);
            highest = highest.max(signed_sum);
            moves = moves || signed != 0;
        }
        let moved = |base: Pointer, by: i128| {
            base.with_address(base.address() & !mask | start.wrapping_add(by as u64) & mask)
        };
        if !(self.inbounds && moves) {
            return Ok(moved(base, signed_sum));
        }
        let base = memory.resolve(base);
        let stays_inside = match memory.past_extent(base) {
            Some(extent) => [lowest, highest]
                .into_iter()
                .all(|by| extent.touches(moved(base, by).address())),
            // Nothing is known of an allocation that was freed long ago, nor of one behind a bare
            // address.
            None => base.allocation().is_some() || base.is_guessed(),
        };
        if stays_inside {
            Ok(moved(base, signed_sum))
        } else {
            Err(Cause::GepInbounds)
        }
    }
}

fn run(cx: &mut OpContext<'_>) -> Step {
    let plan = cx.cached(|op| Plan::of(op, cx.layout()))?;
    let operands = cx.operands(0..cx.op().operand_ids().len())?;
    let mut lane = |lane: usize| {
        let of = |operand: usize| match operands.get(operand) {
            Some(Value::Tensor(vector)) if lane < vector.len() => Ok(vector.get(lane)),
            Some(scalar) => Ok(scalar.clone()),
            None => Err(Stop::invalid("an index has no operand")),
        };
        let index = |&(index, _): &(Index, u64)| match index {
            Index::Literal(literal) => Ok(Number::from_i64(32, literal)),
            Index::Operand(operand) => of(operand)?.number().cloned(),
        };
        let base = of(0)?.pointer()?;
        let indices = plan
            .steps
            .iter()
            .map(index)
            .collect::<Result<SmallVec<[_; 3]>>>()?;
        Ok(Value::Pointer(
            match base
                .as_poison()
                .or_else(|| indices.iter().find_map(Number::as_poison))
            {
                Some(poison) => Pointer::poison(poison),
                None if !base.is_defined() || !indices.iter().all(Number::is_defined) => {
                    Pointer::UNDEF
                }
                None => plan
                    .apply(base, &indices, &mut cx.memory, &mut cx.env)
                    .unwrap_or_else(|cause| Pointer::poison(cx.env.poison(cause))),
            },
        ))
    };
    match operands.iter().find_map(|operand| {
        if let Value::Tensor(vector) = operand {
            Some(vector)
        } else {
            None
        }
    }) {
        Some(vector) => Flow::result(Tensor::from_fn(vector.shape(), lane)?),
        None => Flow::result(lane(0)?),
    }
}

/// An address that never leaves its allocation on the way breaks no flag, and cannot wrap in a
/// narrow address space.
fn decode<'p>(d: &mut Decoder<'p>, op: Op<'p>) -> Option<()> {
    let plan = Plan::of(op, d.program.layout())
        .ok()
        .filter(|_| d.form(op.result(0)) == Some(Form::Pointer))?;
    let in_bounds = plan.nusw || plan.nuw || plan.index_width < 64;
    let mut offset = 0i64;
    let mut literals = 0;
    let mut indices = SmallVec::<[instruction::Index; 2]>::new();
    for &(index, scale) in &plan.steps {
        let literal = match index {
            Index::Literal(literal) => literal,
            Index::Operand(operand) => {
                let operand = op.operand(operand);
                let Form::Number { width: width @ 1.. } = d.form(operand)? else {
                    return None;
                };
                let Some(literal) = d.literal(operand) else {
                    // The instruction adds the literals last, which reaches as far unless an index
                    // goes back.
                    let may_be_negative = !plan.nuw && (!in_bounds || offset == 0);
                    let slot = d.slot(operand)?;
                    let scale = u32::try_from(scale).ok().filter(|&scale| scale > 0)?;
                    indices.push(instruction::Index {
                        slot,
                        width: width as u8,
                        may_be_negative,
                        scale,
                    });
                    continue;
                };
                literal
            }
        };
        let bytes = literal.checked_mul(
            scale
                .try_into()
                .ok()
                .filter(|&scale| scale > 0 || literal == 0)?,
        )?;
        literals += usize::from(bytes != 0);
        if in_bounds && ((bytes < 0 && plan.nuw) || (literals > 1 && (bytes < 0 || offset < 0))) {
            return None;
        }
        offset = offset.checked_add(bytes)?;
    }
    let mut slots = Unary {
        to: d.slot(op.result(0))?,
        a: d.slot(op.operand(0))?,
    };
    let Some((&last, earlier)) = indices.split_last() else {
        d.emit(Instruction::Offset {
            slots,
            index: None,
            offset,
            in_bounds: in_bounds && offset != 0,
        });
        return Some(());
    };
    for &index in earlier {
        let to = d.scratch(1)?;
        d.emit(Instruction::Offset {
            slots: Unary { to, ..slots },
            index: Some(index),
            offset: 0,
            in_bounds,
        });
        slots.a = to;
    }
    d.emit(Instruction::Offset {
        slots,
        index: Some(last),
        offset,
        in_bounds,
    });
    Some(())
}
