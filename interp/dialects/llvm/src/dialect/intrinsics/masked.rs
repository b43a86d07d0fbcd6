//! Loads and stores of the enabled lanes of a vector. A disabled lane touches no memory.

use mliri_ir::{Type, TypeKind};
use mliri_kit::select::select;
use mliri_machine::memory::{Action, layout_of};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{Pointer, Tensor, Value};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::int::{self, BinaryOp, Flags};
use mliri_semantics::{Choice, Number};

use super::give_struct;
use super::mask::{Mask, disabled};
use super::signature::{argument_count, immediate};
use super::table::{add, add_with_op};
use crate::dialect::argument_alignment;

pub(super) fn register(ops: &mut Ops) {
    add_with_op(
        ops,
        "llvm.masked.load",
        "p B V? -> V | p # B V -> V",
        |cx| {
            let (align, mask) = alignment_and_mask(cx, 0, cx.result_type(0))?;
            let places = Places::vector(cx, 0, cx.result_type(0), align)?;
            give_loaded(
                cx,
                &places,
                &Mask::of(cx, mask)?,
                pass_through(cx, mask + 1)?,
            )
        },
    );
    add_with_op(ops, "llvm.masked.store", "V p B -> | V p # B ->", |cx| {
        let (align, mask) = alignment_and_mask(cx, 1, cx.operand_type(0))?;
        store(
            cx,
            &Places::vector(cx, 1, cx.operand_type(0), align)?,
            &Mask::of(cx, mask)?,
        )
    });
    add_with_op(
        ops,
        "llvm.masked.gather",
        "P B V? -> V | P # B V -> V",
        |cx| {
            let (align, mask) = alignment_and_mask(cx, 0, cx.result_type(0))?;
            let places = Places::listed(cx, 0, cx.result_type(0), align)?;
            give_loaded(
                cx,
                &places,
                &Mask::of(cx, mask)?,
                pass_through(cx, mask + 1)?,
            )
        },
    );
    add_with_op(ops, "llvm.masked.scatter", "V P B -> | V P # B ->", |cx| {
        let (align, mask) = alignment_and_mask(cx, 1, cx.operand_type(0))?;
        store(
            cx,
            &Places::listed(cx, 1, cx.operand_type(0), align)?,
            &Mask::of(cx, mask)?,
        )
    });
    add_with_op(ops, "llvm.masked.expandload", "p B V -> V", |cx| {
        let places = Places::array(cx, 0, cx.result_type(0))?;
        let mut result = cx.operand(2)?;
        for (position, lane) in selected_lanes(cx, 1)?.into_iter().enumerate() {
            result.tensor_mut()?.set(lane, places.load(cx, position)?)?;
        }
        Flow::result(result)
    });
    add_with_op(ops, "llvm.masked.compressstore", "V p B ->", |cx| {
        let places = Places::array(cx, 1, cx.operand_type(0))?;
        let vector = cx.operand(0)?;
        for (position, lane) in selected_lanes(cx, 2)?.into_iter().enumerate() {
            places.store(cx, position, &vector.tensor()?.get(lane))?;
        }
        Flow::done()
    });
    for (name, op) in [
        ("add", BinaryOp::Add),
        ("uadd.sat", BinaryOp::UAddSat),
        ("umax", BinaryOp::UMax),
        ("umin", BinaryOp::UMin),
    ] {
        add(
            ops,
            &format!("llvm.experimental.vector.histogram.{name}"),
            "P i M ->",
            move |cx| histogram(cx, op),
        );
    }
    register_predicated(ops);
}

fn natural(cx: &OpContext<'_>, ty: &Type) -> Result<u64> {
    Ok(layout_of(ty, cx.layout())?.align)
}

/// The alignment where no attribute gives one, and the position of the mask. Up to LLVM 21 a call
/// passes the alignment between the pointer and the mask, where 0 stands for that of a lane.
fn alignment_and_mask(cx: &OpContext<'_>, pointer: usize, vector: &Type) -> Result<(u64, usize)> {
    if cx.operand_type(pointer + 1).element().is_some() {
        return Ok((1, pointer + 1));
    }
    match immediate(cx.op(), pointer + 1, "alignment")? {
        0 => Ok((natural(cx, vector.lane())?, pointer + 2)),
        align if align.is_power_of_two() => Ok((align, pointer + 2)),
        align => Err(Stop::invalid(format!(
            "the alignment {align} is not a power of 2"
        ))),
    }
}

/// With no `align` attribute these promise the alignment of the type that they access.
fn register_predicated(ops: &mut Ops) {
    add_with_op(ops, "llvm.vp.load", "p B i -> V", |cx| {
        let ty = cx.result_type(0);
        give_loaded(
            cx,
            &Places::vector(cx, 0, ty, natural(cx, ty)?)?,
            &Mask::predicated(cx, 1)?,
            disabled(cx, ty)?,
        )
    });
    add_with_op(ops, "llvm.vp.store", "V p B i ->", |cx| {
        let ty = cx.operand_type(0);
        store(
            cx,
            &Places::vector(cx, 1, ty, natural(cx, ty)?)?,
            &Mask::predicated(cx, 2)?,
        )
    });
    add(ops, "llvm.vp.gather", "P B i -> V", |cx| {
        let ty = cx.result_type(0);
        give_loaded(
            cx,
            &Places::listed(cx, 0, ty, natural(cx, ty.lane())?)?,
            &Mask::predicated(cx, 1)?,
            disabled(cx, ty)?,
        )
    });
    add(ops, "llvm.vp.scatter", "V P B i ->", |cx| {
        let ty = cx.operand_type(0);
        store(
            cx,
            &Places::listed(cx, 1, ty, natural(cx, ty.lane())?)?,
            &Mask::predicated(cx, 2)?,
        )
    });
    add_with_op(
        ops,
        "llvm.experimental.vp.strided.load",
        "p i B i -> V",
        |cx| {
            let ty = cx.result_type(0);
            give_loaded(
                cx,
                &Places::strided(cx, 0, ty)?,
                &Mask::predicated(cx, 2)?,
                disabled(cx, ty)?,
            )
        },
    );
    add_with_op(
        ops,
        "llvm.experimental.vp.strided.store",
        "V p i B i ->",
        |cx| {
            store(
                cx,
                &Places::strided(cx, 1, cx.operand_type(0))?,
                &Mask::predicated(cx, 3)?,
            )
        },
    );
    add(ops, "llvm.vp.load.ff", "p B i -> V l", |cx| {
        let ty = cx
            .result_type(0)
            .fields()
            .and_then(<[_]>::first)
            .unwrap_or(cx.result_type(0));
        load_until_fault(cx, &Places::vector(cx, 0, ty, natural(cx, ty)?)?)
    });
}

enum Addresses {
    /// As in a vector in memory, whose lanes need not be whole bytes.
    Packed {
        start: Pointer,
        lane_bits: u64,
    },
    Strided {
        start: Pointer,
        stride: Value,
    },
    Listed(Value),
}

/// Where the lanes of a vector lie in memory.
struct Places<'t> {
    addresses: Addresses,
    vector: &'t Type,
    /// The alignment that the start must have, if any lane is accessed.
    start_align: u64,
    lane_align: u64,
}

/// Each constructor takes the position of the pointer among the operands.
impl<'t> Places<'t> {
    fn vector(
        cx: &OpContext<'_>,
        index: usize,
        vector: &'t Type,
        default_align: u64,
    ) -> Result<Self> {
        let lane = vector.lane();
        let lane_bits = lane
            .bit_width()
            .map_or(layout_of(lane, cx.layout())?.size * 8, u64::from);
        let addresses = Addresses::Packed {
            start: cx.operand(index)?.pointer()?,
            lane_bits,
        };
        let start_align = argument_alignment(cx.op(), index).unwrap_or(default_align);
        Ok(Self {
            addresses,
            vector,
            start_align,
            lane_align: 1,
        })
    }

    fn array(cx: &OpContext<'_>, index: usize, vector: &'t Type) -> Result<Self> {
        let stride = Value::index(layout_of(vector.lane(), cx.layout())?.stride as i64);
        let addresses = Addresses::Strided {
            start: cx.operand(index)?.pointer()?,
            stride,
        };
        Ok(Self {
            addresses,
            vector,
            start_align: argument_alignment(cx.op(), index).unwrap_or(1),
            lane_align: 1,
        })
    }

    /// The stride follows the pointer.
    fn strided(cx: &OpContext<'_>, index: usize, vector: &'t Type) -> Result<Self> {
        let natural = natural(cx, vector.lane())?;
        let addresses = Addresses::Strided {
            start: cx.operand(index)?.pointer()?,
            stride: cx.operand(index + 1)?,
        };
        let promised = argument_alignment(cx.op(), index);
        let lane_align = promised.map_or(natural, |promised| promised.min(natural));
        Ok(Self {
            addresses,
            vector,
            start_align: promised.unwrap_or(1),
            lane_align,
        })
    }

    fn listed(
        cx: &OpContext<'_>,
        index: usize,
        vector: &'t Type,
        default_align: u64,
    ) -> Result<Self> {
        let lane_align = argument_alignment(cx.op(), index).unwrap_or(default_align);
        Ok(Self {
            addresses: Addresses::Listed(cx.operand(index)?),
            vector,
            start_align: 1,
            lane_align,
        })
    }

    /// The byte in which a lane starts.
    fn address(&self, lane: usize) -> Result<Pointer> {
        let (start, offset) = match &self.addresses {
            Addresses::Listed(pointers) => return pointers.tensor()?.get(lane).pointer(),
            Addresses::Packed { start, lane_bits } => (start, (lane as u64 * lane_bits / 8) as i64),
            Addresses::Strided { start, stride } => (
                start,
                stride.to_i64("the stride")?.wrapping_mul(lane as i64),
            ),
        };
        let address = start.defined("the address")?.address();
        let align = self.start_align;
        if address % align != 0 {
            let actual = 1u64 << address.trailing_zeros();
            let message =
                format!("the access needs alignment {align}, but the address has only {actual}");
            return Err(Stop::ub(Ub::Misaligned, message));
        }
        Ok(start.offset(offset))
    }

    /// For a lane that is not whole bytes: the bytes that hold it, as a vector of bits, and its
    /// bits among those.
    fn bit_field(&self, lane: usize) -> Option<(Type, std::ops::Range<usize>)> {
        let Addresses::Packed { lane_bits, .. } = self.addresses else {
            return None;
        };
        (lane_bits % 8 != 0).then(|| {
            let first = lane as u64 * lane_bits % 8;
            let shape = vec![(first + lane_bits).next_multiple_of(8)];
            let bits = Type::new(TypeKind::Vector {
                shape,
                scalable: vec![false],
                element: Type::integer(1),
            });
            (bits, first as usize..(first + lane_bits) as usize)
        })
    }

    fn load(&self, cx: &mut OpContext<'_>, lane: usize) -> Result<Value> {
        let Some((ty, field)) = self.bit_field(lane) else {
            return cx.load(
                self.address(lane)?,
                self.vector.lane(),
                Some(self.lane_align),
            );
        };
        let bits = cx.load(self.address(lane)?, &ty, Some(1))?;
        let bit = |position| bits.tensor()?.get(position).number().cloned();
        let lowest = bit(field.start)?;
        field
            .skip(1)
            .try_fold(lowest, |low, position| Ok(low.concat(&bit(position)?)))
            .map(Value::from)
    }

    fn store(&self, cx: &mut OpContext<'_>, lane: usize, value: &Value) -> Result<()> {
        let address = self.address(lane)?;
        let Some((ty, field)) = self.bit_field(lane) else {
            return cx.store(address, value, self.vector.lane(), Some(self.lane_align));
        };
        let mut bits = cx.load(address, &ty, Some(1))?;
        for (byte, position) in (0..).zip(field) {
            bits.tensor_mut()?
                .set(position, value.number()?.extract(byte, 1).into())?;
        }
        cx.store(address, &bits, &ty, Some(1))
    }

    /// The address of the vector, if the access is one of a whole vector.
    fn whole(&self, mask: &Mask) -> Option<Pointer> {
        match self.addresses {
            Addresses::Packed { start, lane_bits } if lane_bits % 8 == 0 && mask.is_full() => {
                Some(start)
            }
            _ => None,
        }
    }
}

fn pass_through(cx: &OpContext<'_>, index: usize) -> Result<Value> {
    if argument_count(cx.op()) > index {
        cx.operand(index)
    } else {
        disabled(cx, cx.result_type(0))
    }
}

/// The enabled lanes of a mask that decides addresses, and so must be well defined.
fn selected_lanes(cx: &OpContext<'_>, index: usize) -> Result<Vec<usize>> {
    cx.operand(index)?.require_defined("the mask")?;
    Ok(Mask::of(cx, index)?.enabled().unwrap_or_default())
}

fn load(
    cx: &mut OpContext<'_>,
    places: &Places<'_>,
    mask: &Mask,
    otherwise: &Value,
) -> Result<Value> {
    if let Some(start) = places.whole(mask) {
        return cx.load(start, places.vector, Some(places.start_align));
    }
    let otherwise = otherwise.tensor()?;
    let lane = |lane| mask.guard(lane, otherwise.get(lane), || places.load(cx, lane));
    Ok(Tensor::from_fn(otherwise.shape(), lane)?.into())
}

fn give_loaded(cx: &mut OpContext<'_>, places: &Places<'_>, mask: &Mask, otherwise: Value) -> Step {
    Flow::result(load(cx, places, mask, &otherwise)?)
}

/// Stores the first operand, from its lowest lane up, so that the last of several lanes at one
/// address stays.
fn store(cx: &mut OpContext<'_>, places: &Places<'_>, mask: &Mask) -> Step {
    let vector = cx.operand(0)?;
    if let Some(start) = places.whole(mask) {
        cx.store(start, &vector, places.vector, Some(places.start_align))?;
        return Flow::done();
    }
    for lane in 0..mask.length {
        store_lane(cx, places, mask, lane, &vector.tensor()?.get(lane))?;
    }
    Flow::done()
}

/// LangRef, `llvm.masked.store`: as a load, a `select` and a store, which says what a poison or
/// undef bit does.
fn store_lane(
    cx: &mut OpContext<'_>,
    places: &Places<'_>,
    mask: &Mask,
    lane: usize,
    value: &Value,
) -> Result<()> {
    match mask.enables(lane) {
        Some(true) => places.store(cx, lane, value),
        Some(false) => Ok(()),
        None => {
            let merged = select(&mask.bit(lane), value, &places.load(cx, lane)?)?;
            places.store(cx, lane, &merged)
        }
    }
}

fn histogram(cx: &mut OpContext<'_>, op: BinaryOp) -> Step {
    let places = Places::listed(cx, 0, cx.operand_type(1), 1)?;
    let change = cx.operand(1)?;
    let mask = Mask::of(cx, 2)?;
    for lane in (0..mask.length).filter(|&lane| mask.enables(lane) != Some(false)) {
        let old = places.load(cx, lane)?;
        let new = int::binary(
            op,
            Flags::NONE,
            old.number()?,
            change.number()?,
            &mut cx.env,
        )?;
        store_lane(cx, &places, &mask, lane, &new.into())?;
    }
    Flow::done()
}

/// `llvm.vp.load.ff`: only the first lane must be readable. The plain choice reads all that are, up
/// to the first that is not; LangRef allows stopping earlier for any reason.
fn load_until_fault(cx: &mut OpContext<'_>, places: &Places<'_>) -> Step {
    let mask = Mask::predicated(cx, 1)?;
    let size = layout_of(places.vector.lane(), cx.layout())?.size;
    let faults = |&lane: &usize| {
        let readable = places
            .address(lane)
            .and_then(|address| cx.memory.probe(address, size, 1, Action::Read));
        mask.enables(lane) != Some(false) && readable.is_err()
    };
    let readable = (1..mask.length).find(faults).unwrap_or(mask.length);
    let length = readable - cx.env.chooser.choose(Choice::Unspecified, readable as u64) as usize;
    let loaded = load(cx, places, &mask.cut(length), &disabled(cx, places.vector)?)?;
    give_struct([loaded, Number::from_u64(32, length as u64).into()])
}
