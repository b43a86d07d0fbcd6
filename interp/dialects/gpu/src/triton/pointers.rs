//! Arithmetic on pointers and tensors of them.

use mliri_ir::Type;
use mliri_kit::lanewise::{self, lane_width};
use mliri_machine::plan::OpView;
use mliri_machine::registry::Ops;
use mliri_machine::stop::Result;
use mliri_machine::value::{Pointer, Tensor, Value, with_lane_type};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::{Number, int};

use super::functions::PromisedOperand;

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
    pointers: PromisedOperand,
    offsets: PromisedOperand,
    element_size: i64,
    offset_width: u32,
}

impl AddPtr {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let offsets = PromisedOperand::prepare(op, "offset")?;
        let element = op.result_type()?.lane().pointee();
        Ok(Self {
            pointers: PromisedOperand::prepare(op, "ptr")?,
            element_size: element.map_or(1, size_of_element) as i64,
            offset_width: lane_width(op.type_of(offsets.operand))?,
            offsets,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let pointers = self.pointers.read(cx)?;
        let offsets = self.offsets.read(cx)?;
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
    let addresses = pointers.addresses()?;
    let distance = |offset: u64| int::sign_extend(width, offset).wrapping_mul(size);
    if let Some(offset) = offsets.as_splat() {
        let moved = addresses.moved(distance(offset.number().ok()?.to_u64()?));
        return Some(Tensor::of_pointers(pointers.shape(), moved));
    }
    let moved = if width == 32 {
        // Most offsets have 32 bits. With a shift for the product, the host's compiler vectorises
        // this.
        let shift = size.trailing_zeros();
        let pairs = addresses.iter().zip(offsets.packed::<u32>()?);
        let step = |(address, &offset): (u64, &u32)| {
            address.wrapping_add_signed(i64::from(offset as i32) << shift)
        };
        pairs.map(step).collect()
    } else {
        with_lane_type!(width, L => {
            let distances = offsets.packed::<L>()?.iter().map(|&it| distance(Into::<u64>::into(it)));
            let pairs = addresses.iter().zip(distances);
            pairs.map(|(address, distance)| address.wrapping_add_signed(distance)).collect()
        })
    };
    Some(Tensor::from_addresses(
        pointers.shape(),
        addresses.origin(),
        moved,
    ))
}
