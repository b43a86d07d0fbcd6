//! Arithmetic on pointers and tensors of them.

use mliri_ir::Type;
use mliri_kit::lanewise::{self, lane_width};
use mliri_machine::registry::Ops;
use mliri_machine::stop::Result;
use mliri_machine::value::{Pointer, Tensor, Value, with_lane_type};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::{Number, int};

use super::functions::promised_operand;

pub(super) fn register(ops: &mut Ops) {
    ops.add("tt.addptr", add);
    ops.add("tt.ptr_to_int", |cx| {
        let mut address =
            |[lane]: [&Value; 1]| Ok(Number::from_word(64, lane.pointer()?.to_bits()).into());
        Flow::result(lanewise::map([&cx.operand(0)?], &mut address)?)
    });
    ops.add("tt.int_to_ptr", |cx| {
        let addresses = cx.operand(0)?;
        Flow::result(lanewise::map([&addresses], &mut |[lane]| {
            Ok(cx
                .memory
                .pointer_from_bits(lane.number()?.word().unwrap_or_default())
                .into())
        })?)
    });
}

/// In memory. An `i1` takes a byte.
pub(super) fn size_of_element(element: &Type) -> u64 {
    element
        .bit_width()
        .map_or(8, |width| width.div_ceil(8).next_power_of_two().into())
}

/// It is a `getelementptr` with no flags: the offset is signed, and the address wraps.
fn add(cx: &mut OpContext<'_>) -> Step {
    let &(size, width) = cx.cached(|op| {
        let size = op
            .result(0)
            .ty()
            .lane()
            .pointee()
            .map_or(1, size_of_element);
        Ok((size as i64, lane_width(op.operand(1).ty())?))
    })?;
    let pointers = promised_operand(cx, 0)?;
    let offsets = promised_operand(cx, 1)?;
    if let Some(moved) = add_packed(&pointers, &offsets, size, width) {
        return Flow::result(moved);
    }
    let mut rule = |[pointer, offset]: [&Value; 2]| -> Result<Value> {
        let pointer = pointer.pointer()?;
        let offset = offset.number()?;
        let not_defined = || {
            pointer
                .as_poison()
                .or(offset.as_poison())
                .map_or(Pointer::UNDEF, Pointer::poison)
        };
        Ok(offset
            .to_i64()
            .map_or_else(not_defined, |offset| {
                pointer.offset(offset.wrapping_mul(size))
            })
            .into())
    };
    Flow::result(lanewise::map([&pointers, &offsets], &mut rule)?)
}

fn add_packed(pointers: &Value, offsets: &Value, size: i64, width: u32) -> Option<Tensor> {
    let (Value::Tensor(pointers), Value::Tensor(offsets)) = (pointers, offsets) else {
        return None;
    };
    let (origin, addresses) = pointers.addresses()?;
    let step = |address: u64, offset: u64| {
        address.wrapping_add_signed(int::sign_extend(width, offset).wrapping_mul(size))
    };
    let moved = match offsets.as_splat() {
        Some(offset) => {
            let offset = offset.number().ok()?.to_u64()?;
            addresses
                .iter()
                .map(|&address| step(address, offset))
                .collect()
        }
        None => with_lane_type!(width, L => {
            let pairs = addresses.iter().zip(offsets.packed::<L>()?);
            pairs.map(|(&address, &offset)| step(address, Into::<u64>::into(offset))).collect()
        }),
    };
    Some(Tensor::from_addresses(pointers.shape(), origin, moved))
}
