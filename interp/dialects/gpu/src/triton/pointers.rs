//! Arithmetic on pointers and tensors of them.

use mliri_ir::Type;
use mliri_kit::lanewise::{self, lane_width};
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::Ops;
use mliri_machine::stop::Result;
use mliri_machine::value::{Addresses, Pointer, Tensor, Value, with_lane_type};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::{Number, int};

pub(super) fn register(ops: &mut Ops) {
    ops.define("tt.addptr", AddPtr::prepare, AddPtr::run);
    ops.define_on("tt.ptr_to_int", ["src"], |[pointers], cx| {
        let mut address =
            |[lane]: [&Value; 1]| Ok(Number::from_word(64, lane.pointer()?.to_bits()).into());
        Flow::result(lanewise::map([&cx.read(pointers)?], &mut address)?)
    });
    ops.define_on("tt.int_to_ptr", ["src"], |[addresses], cx| {
        let addresses = cx.read(addresses)?;
        let mut pointer = |[lane]: [&Value; 1]| {
            let address = lane.number()?.word().unwrap_or_default();
            Ok(cx.memory.pointer_from_bits(address).into())
        };
        Flow::result(lanewise::map([&addresses], &mut pointer)?)
    });
}

/// The bytes that an element takes in memory. An `i1` takes one.
pub(super) fn size_of_element(element: &Type) -> u64 {
    element
        .bit_width()
        .map_or(8, |width| width.div_ceil(8).next_power_of_two().into())
}

/// It is a `getelementptr` with no flags: the offset is signed, and the address wraps.
struct AddPtr {
    pointers: Operand,
    offsets: Operand,
    element_size: i64,
    offset_width: u32,
}

impl AddPtr {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let offsets = op.named("offset")?;
        let element = op.result_type()?.lane().pointee();
        Ok(Self {
            pointers: op.named("ptr")?,
            element_size: element.map_or(1, size_of_element) as i64,
            offset_width: lane_width(op.type_of(offsets))?,
            offsets,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let pointers = cx.read(self.pointers)?;
        let offsets = cx.read(self.offsets)?;
        if let Some(moved) = add_packed(&pointers, &offsets, self.element_size, self.offset_width) {
            return Flow::result(moved);
        }
        let mut add = |[pointer, offset]: [&Value; 2]| {
            Ok(self.add(pointer.pointer()?, offset.number()?).into())
        };
        Flow::result(lanewise::map([&pointers, &offsets], &mut add)?)
    }

    fn add(&self, pointer: Pointer, offset: &Number) -> Pointer {
        if let Some(offset) = offset.to_i64() {
            return pointer.offset(offset.wrapping_mul(self.element_size));
        }
        let poison = pointer.as_poison().or(offset.as_poison());
        poison.map_or(Pointer::UNDEF, Pointer::poison)
    }
}

/// The fast path, for defined pointers into one allocation and defined offsets.
fn add_packed(pointers: &Value, offsets: &Value, size: i64, width: u32) -> Option<Tensor> {
    let (Value::Tensor(pointers), Value::Tensor(offsets)) = (pointers, offsets) else {
        return None;
    };
    if let Some(offset) = offsets.as_splat() {
        let distance = int::sign_extend(width, offset.number().ok()?.to_u64()?).wrapping_mul(size);
        let moved = pointers.addresses()?.moved(distance);
        return Some(Tensor::of_pointers(pointers.shape(), moved));
    }
    let mut moved = distances(offsets, size, width)?;
    if let Some(lane) = pointers.as_splat() {
        let base = lane.pointer().ok().filter(|base| base.is_defined())?;
        let addresses = Addresses::new(base, moved).moved(base.address() as i64);
        return Some(Tensor::of_pointers(pointers.shape(), addresses));
    }
    let addresses = pointers.addresses()?;
    for (moved, address) in moved.iter_mut().zip(addresses.iter()) {
        *moved = moved.wrapping_add(address);
    }
    Some(Tensor::from_addresses(
        pointers.shape(),
        addresses.origin(),
        moved,
    ))
}

/// The offsets in bytes, if all are defined. `size` is a power of two.
fn distances(offsets: &Tensor, size: i64, width: u32) -> Option<Vec<u64>> {
    let shift = size.trailing_zeros();
    if width == 32 {
        // Most offsets have 32 bits, and the host's compiler vectorises this.
        let distance = |&offset: &u32| (i64::from(offset as i32) << shift) as u64;
        return Some(offsets.packed()?.iter().map(distance).collect());
    }
    with_lane_type!(width, L => {
        let distance = |&offset: &L| (int::sign_extend(width, Into::<u64>::into(offset)) << shift) as u64;
        Some(offsets.packed()?.iter().map(distance).collect())
    })
}
