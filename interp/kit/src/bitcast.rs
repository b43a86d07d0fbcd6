//! Reading the bits of one type as another.

use mliri_ir::{DataLayout, Type};
use mliri_machine::Flow;
use mliri_machine::instruction::{Instruction, Unary};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Tensor, Value, static_shape};
use mliri_semantics::Number;

use crate::lanewise::{lane_width, word_width};

pub fn define_bitcast(ops: &mut Ops, name: &str) {
    ops.add(name, |cx| {
        Flow::result(bitcast(
            cx.take(0)?,
            cx.operand_type(0),
            cx.result_type(0),
            cx.layout(),
        )?)
    })
    .decode(|d, op| {
        let from = op.operand(0);
        let to = op.result(0);
        if d.form(from)? == d.form(to)? {
            return d.copy(from, to);
        }
        let source = d.slots(from)?;
        let target = d.slots(to)?;
        let widths = [word_width(from)?, word_width(to)?];
        let is_whole =
            source.len() * usize::from(widths[0]) == target.len() * usize::from(widths[1]);
        let slots = Unary {
            to: target.start,
            a: source.start,
        };
        is_whole.then(|| {
            d.emit(Instruction::Repack {
                slots,
                lanes: source.len() as u8,
                widths,
            })
        })
    });
}

/// LangRef, `bitcast`: as a store and a load would on a little-endian target. A lane of the result
/// is poison if any of its bits comes from a poison lane.
pub fn bitcast(value: Value, from: &Type, to: &Type, layout: &DataLayout) -> Result<Value> {
    let same_lanes = from.lane().bit_width() == to.lane().bit_width();
    let source = match value {
        _ if same_lanes && from.element().is_some() == to.element().is_some() => return Ok(value),
        Value::Tensor(tensor) => tensor,
        scalar => Tensor::splat(&[1], scalar).into(),
    };
    let lane = |index: usize| {
        if same_lanes {
            return Ok(source.get(index));
        }
        let from = lane_width(from)? as usize;
        let to = lane_width(to)? as usize;
        let mut bits = None::<Number>;
        let mut next = index * to;
        let end = (index + 1) * to;
        while next < end && next < from * source.len() {
            let offset = next % from;
            let lane = source.get(next / from);
            let piece = lane
                .number()?
                .extract(offset as u32, (from - offset).min(end - next) as u32);
            next += piece.width() as usize;
            bits = Some(bits.map_or(piece.clone(), |low| low.concat(&piece)));
        }
        bits.filter(|_| next == end)
            .map(Value::from)
            .ok_or_else(|| Stop::invalid("the two types differ in size"))
    };
    match static_shape(to, layout) {
        Some(shape) => Ok(Tensor::from_fn(&shape, lane)?.into()),
        None => lane(0),
    }
}
