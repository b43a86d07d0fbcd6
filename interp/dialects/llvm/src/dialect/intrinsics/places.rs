//! Where the lanes of a vector lie in memory, and the accesses to single lanes.

use std::ops::Range;

use mliri_ir::{Type, TypeKind};
use mliri_machine::OpContext;
use mliri_machine::memory::layout_of;
use mliri_machine::plan::Operand;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{Pointer, Value};

use super::Call;
use super::mask::Mask;

/// How the address of each lane follows from the arguments.
#[derive(Clone, Copy)]
enum Spacing {
    /// The lanes lie as in a vector in memory, and need not be whole bytes.
    Packed { lane_bits: u64 },
    /// The lanes lie as the elements of an array do, this many bytes apart.
    Array { stride: u64 },
    /// An argument gives the bytes from one lane to the next.
    Strided { stride: Operand },
    /// The pointer is a vector, with an address for each lane.
    Listed,
}

/// What the IR says about the places of the lanes. It is part of a plan.
pub(super) struct Placement {
    pointer: Operand,
    spacing: Spacing,
    pub vector: Type,
    /// The alignment that the start must have, if any lane is accessed.
    start_align: u64,
    /// The alignment that each lane which is accessed must have.
    lane_align: u64,
}

pub(super) fn natural_alignment(call: &Call<'_>, ty: &Type) -> Result<u64> {
    Ok(layout_of(ty, call.layout())?.align)
}

impl Placement {
    /// One vector in memory. `default_align` holds if no attribute gives an alignment.
    pub fn packed(
        call: &Call<'_>,
        pointer: Operand,
        vector: &Type,
        default_align: u64,
    ) -> Result<Self> {
        let lane = vector.lane();
        let lane_size = layout_of(lane, call.layout())?.size;
        let lane_bits = lane.bit_width().map_or(lane_size * 8, u64::from);
        Ok(Self {
            pointer,
            spacing: Spacing::Packed { lane_bits },
            vector: vector.clone(),
            start_align: call.promised_alignment(pointer).unwrap_or(default_align),
            lane_align: 1,
        })
    }

    /// An address for each lane. `default_align` holds if no attribute gives an alignment.
    pub fn listed(call: &Call<'_>, pointers: Operand, vector: &Type, default_align: u64) -> Self {
        Self {
            pointer: pointers,
            spacing: Spacing::Listed,
            vector: vector.clone(),
            start_align: 1,
            lane_align: call.promised_alignment(pointers).unwrap_or(default_align),
        }
    }

    /// Consecutive elements of an array.
    pub fn array(call: &Call<'_>, pointer: Operand, vector: &Type) -> Result<Self> {
        let stride = layout_of(vector.lane(), call.layout())?.stride;
        Ok(Self {
            pointer,
            spacing: Spacing::Array { stride },
            vector: vector.clone(),
            start_align: call.promised_alignment(pointer).unwrap_or(1),
            lane_align: 1,
        })
    }

    /// Takes a pointer and a stride in bytes.
    pub fn take_strided(call: &mut Call<'_>, vector: &Type) -> Result<Self> {
        let [pointer, stride] = call.arguments()?;
        let natural = natural_alignment(call, vector.lane())?;
        let promised = call.promised_alignment(pointer);
        Ok(Self {
            pointer,
            spacing: Spacing::Strided { stride },
            vector: vector.clone(),
            start_align: promised.unwrap_or(1),
            lane_align: promised.map_or(natural, |promised| promised.min(natural)),
        })
    }

    pub fn read(&self, cx: &OpContext<'_>) -> Result<Places<'_>> {
        let pointer = cx.read(self.pointer)?;
        let addresses = match self.spacing {
            Spacing::Packed { lane_bits } => Addresses::Packed {
                start: pointer.pointer()?,
                lane_bits,
            },
            Spacing::Array { stride } => Addresses::Strided {
                start: pointer.pointer()?,
                stride: Value::index(stride as i64),
            },
            Spacing::Strided { stride } => Addresses::Strided {
                start: pointer.pointer()?,
                stride: cx.read(stride)?,
            },
            Spacing::Listed => Addresses::Listed(pointer),
        };
        Ok(Places {
            placement: self,
            addresses,
        })
    }
}

/// Any of these values may be poison or undef, which matters only if a lane is accessed.
enum Addresses {
    Packed { start: Pointer, lane_bits: u64 },
    Strided { start: Pointer, stride: Value },
    Listed(Value),
}

/// The places of the lanes in one execution.
pub(super) struct Places<'p> {
    placement: &'p Placement,
    addresses: Addresses,
}

/// A lane that is not whole bytes.
struct BitField {
    /// The type of the bytes that hold it, as a vector of `i1`.
    container: Type,
    /// Its bits among those of the container.
    bits: Range<usize>,
}

/// An access to all the lanes of a packed vector at once.
pub(super) struct WholeVector {
    pub start: Pointer,
    pub align: u64,
}

impl Places<'_> {
    /// The address of the byte in which a lane starts.
    pub fn address(&self, lane: usize) -> Result<Pointer> {
        let (start, offset) = match &self.addresses {
            Addresses::Listed(pointers) => return pointers.tensor()?.get(lane).pointer(),
            Addresses::Packed { start, lane_bits } => (start, (lane as u64 * lane_bits / 8) as i64),
            Addresses::Strided { start, stride } => {
                let stride = stride.to_i64("the stride")?;
                (start, stride.wrapping_mul(lane as i64))
            }
        };
        let address = start.defined("the address")?.address();
        let align = self.placement.start_align;
        if address % align != 0 {
            let actual = 1u64 << address.trailing_zeros();
            let message =
                format!("the access needs alignment {align}, but the address has only {actual}");
            return Err(Stop::ub(Ub::Misaligned, message));
        }
        Ok(start.offset(offset))
    }

    fn bit_field(&self, lane: usize) -> Option<BitField> {
        let lane_bits = match self.addresses {
            Addresses::Packed { lane_bits, .. } if lane_bits % 8 != 0 => lane_bits,
            _ => return None,
        };
        let start = lane as u64 * lane_bits % 8;
        let end = start + lane_bits;
        let container = Type::new(TypeKind::Vector {
            shape: vec![end.next_multiple_of(8)],
            scalable: vec![false],
            element: Type::integer(1),
        });
        Some(BitField {
            container,
            bits: start as usize..end as usize,
        })
    }

    pub fn load(&self, cx: &mut OpContext<'_>, lane: usize) -> Result<Value> {
        let address = self.address(lane)?;
        let Some(field) = self.bit_field(lane) else {
            let ty = self.placement.vector.lane();
            return cx.load(address, ty, Some(self.placement.lane_align));
        };
        let container = cx.load(address, &field.container, Some(1))?;
        let bit = |position| container.tensor()?.get(position).number().cloned();
        let mut number = bit(field.bits.start)?;
        for position in field.bits.skip(1) {
            number = number.concat(&bit(position)?);
        }
        Ok(number.into())
    }

    pub fn store(&self, cx: &mut OpContext<'_>, lane: usize, value: &Value) -> Result<()> {
        let address = self.address(lane)?;
        let Some(field) = self.bit_field(lane) else {
            let ty = self.placement.vector.lane();
            return cx.store(address, value, ty, Some(self.placement.lane_align));
        };
        let mut container = cx.load(address, &field.container, Some(1))?;
        for (position_in_lane, position) in (0..).zip(field.bits) {
            let bit = value.number()?.extract(position_in_lane, 1);
            container.tensor_mut()?.set(position, bit.into())?;
        }
        cx.store(address, &container, &field.container, Some(1))
    }

    /// The one access that does the work of all, if the mask enables every lane of a packed vector.
    pub fn whole_vector(&self, mask: &Mask) -> Option<WholeVector> {
        match self.addresses {
            Addresses::Packed { start, lane_bits } if lane_bits % 8 == 0 && mask.enables_all() => {
                let align = self.placement.start_align;
                Some(WholeVector { start, align })
            }
            _ => None,
        }
    }
}
