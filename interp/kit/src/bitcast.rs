//! Reading the bits of one type as another.

use std::ops::Range;

use mliri_ir::{DataLayout, Op, Type};
use mliri_machine::Flow;
use mliri_machine::code::Decoder;
use mliri_machine::instruction::{Instruction, Primitive, Unary};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Attempt, Declined, Result, Stop, decline_unless};
use mliri_machine::value::{Tensor, Value, static_shape};
use mliri_semantics::Number;

use crate::lanewise::{first_operand_type, lane_width, word_width};

pub fn define_bitcast(ops: &mut Ops, name: &str) {
    ops.define(
        name,
        |op| op.all_operands().first(),
        |&[source], cx| {
            let value = cx.consume(source)?;
            let result = bitcast(value, cx.type_of(source), cx.result_type(0), cx.layout())?;
            Flow::result(result)
        },
    )
    .computes(|op| {
        if keeps_lanes(first_operand_type(op)?, op.result_type()?) {
            Ok(Primitive::Identity.into())
        } else {
            Err(Stop::unsupported("a bitcast across lanes as one operation"))
        }
    })
    .decode(decode);
}

fn decode<'p>(decoder: &mut Decoder<'p>, op: Op<'p>) -> Attempt {
    let from = op.operands().next().ok_or(Declined)?;
    let to = op.result(0);
    if decoder.form(from)? == decoder.form(to)? {
        return decoder.copy(from, to);
    }
    decline_unless(!decoder.program.layout().is_big_endian())?;
    let source = decoder.slots(from)?;
    let target = decoder.slots(to)?;
    let from_width = word_width(from).ok_or(Declined)?;
    let to_width = word_width(to).ok_or(Declined)?;
    decline_unless(source.len() * usize::from(from_width) == target.len() * usize::from(to_width))?;
    decoder.emit(Instruction::Repack {
        slots: Unary {
            to: target.start,
            a: source.start,
        },
        lanes: source.len() as u8,
        widths: [from_width, to_width],
    });
    Ok(())
}

fn have_one_lane_width(from: &Type, to: &Type) -> bool {
    from.lane().bit_width() == to.lane().bit_width()
}

/// Whether the result has just the lanes of the operand.
fn keeps_lanes(from: &Type, to: &Type) -> bool {
    have_one_lane_width(from, to) && from.element().is_some() == to.element().is_some()
}

/// LangRef, `bitcast`: as a store and a load would. A lane of the result
/// is poison if any of its bits comes from a poison lane.
pub fn bitcast(value: Value, from: &Type, to: &Type, layout: &DataLayout) -> Result<Value> {
    if keeps_lanes(from, to) {
        return Ok(value);
    }
    let source = match value {
        Value::Tensor(tensor) => tensor,
        scalar => Tensor::splat(&[1], scalar).into(),
    };
    // On a big-endian target the first lane has the most significant bits.
    let is_reversed = layout.is_big_endian() && !have_one_lane_width(from, to);
    let place = |index: usize, count: usize| {
        if is_reversed {
            count - 1 - index
        } else {
            index
        }
    };
    let source = match is_reversed {
        true => Tensor::from_fn(
            &[source.len()],
            |it| Ok(source.get(place(it, source.len()))),
        )?
        .into(),
        false => source,
    };
    let lane = |index: usize| {
        if have_one_lane_width(from, to) {
            return Ok(source.get(index));
        }
        let width = lane_width(to)? as usize;
        let bits = index * width..(index + 1) * width;
        read_bits(&source, lane_width(from)? as usize, bits).map(Value::from)
    };
    match static_shape(to, layout) {
        Some(shape) => {
            let count = shape.iter().product();
            Ok(Tensor::from_fn(&shape, |index| lane(place(index, count)))?.into())
        }
        None => lane(0),
    }
}

/// These bits of the lanes, which have `width` bits each and lie end to end from bit 0.
fn read_bits(lanes: &Tensor, width: usize, bits: Range<usize>) -> Result<Number> {
    let mut gathered = None::<Number>;
    let mut next = bits.start;
    while next < bits.end && next < width * lanes.len() {
        let offset = next % width;
        let count = (width - offset).min(bits.end - next);
        let lane = lanes.get(next / width);
        let piece = lane.number()?.extract(offset as u32, count as u32);
        gathered = Some(match gathered {
            Some(low) => low.concat(&piece),
            None => piece,
        });
        next += count;
    }
    gathered
        .filter(|_| next == bits.end)
        .ok_or_else(|| Stop::invalid("the two types differ in size"))
}
