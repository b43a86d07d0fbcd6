//! `tt.assert` and `tt.print`.

use mliri_ir::Type;
use mliri_kit::shape::indices_at;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::Value;
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::float;

use super::access::{enabled_lanes, in_lane};
use super::lanes_of;
use crate::operands::flag;

pub(super) fn register(ops: &mut Ops) {
    ops.add("tt.assert", assert);
    ops.add("tt.print", print);
}

fn text(cx: &OpContext<'_>, name: &str) -> Result<String> {
    Ok(String::from_utf8_lossy(cx.attr(name)?.as_bytes().unwrap_or_default()).into_owned())
}

fn assert(cx: &mut OpContext<'_>) -> Step {
    let condition = cx.operand(0)?;
    let Some(lane) = enabled_lanes(&condition, "the asserted condition")?
        .iter()
        .position(|&holds| holds == 0)
    else {
        return Flow::done();
    };
    Err(in_lane(
        Stop::trap(format!("assertion failed: {}", text(cx, "message")?)),
        lanes_of(&condition).shape(),
        lane,
    ))
}

/// One line for each lane, in the format of the lowered kernel.
fn print(cx: &mut OpContext<'_>) -> Step {
    let [x, y, z] = if cx.is_on_grid() {
        cx.position()?.block
    } else {
        [0; 3]
    };
    let prefix = text(cx, "prefix")?;
    let count = cx.op().operand_ids().len();
    let signs = cx.attr("isSigned")?.as_dense_array().unwrap_or_default();
    if count == 0 {
        cx.print(format!("pid ({x}, {y}, {z}){prefix}\n").as_bytes());
    }
    for operand in 0..count {
        let value = cx.operand(operand)?;
        let ty = cx.operand_type(operand).lane();
        value
            .require_defined("a printed value")
            .or_else(|warning| cx.warn(warning))?;
        let lanes = lanes_of(&value);
        let is_signed = signs.get(operand).is_some_and(|&sign| sign != 0);
        let label = if count > 1 {
            format!("(operand {operand}) ")
        } else {
            String::new()
        };
        for (lane, value) in lanes.iter().enumerate() {
            let padded = |(index, extent): (&i64, &usize)| {
                format!("{index:0$}", (extent - 1).to_string().len())
            };
            let indices: Vec<_> = indices_at(lanes.shape(), lane)
                .iter()
                .zip(lanes.shape())
                .map(padded)
                .collect();
            let shown = show(&value, ty, is_signed, flag(cx.op(), "hex"))?;
            cx.print(
                format!(
                    "pid ({x}, {y}, {z}) idx ({}){prefix}{label}{shown}\n",
                    indices.join(", ")
                )
                .as_bytes(),
            );
        }
    }
    Flow::done()
}

fn show(value: &Value, ty: &Type, is_signed: bool, is_hex: bool) -> Result<String> {
    let word = match value {
        Value::Pointer(pointer) => pointer.to_bits(),
        _ => value.number()?.word().unwrap_or_default(),
    };
    if !word.is_defined() {
        return Ok(if word.as_poison().is_some() {
            "poison"
        } else {
            "undef"
        }
        .into());
    }
    let bits = word.bits;
    let real = ty
        .float_format()
        .and_then(|format| float::to_f64_word(format, word.bits));
    Ok(match (ty.bit_width(), real) {
        (None, _) => format!("{bits:#x}"),
        (Some(width), _) if is_hex => format!("0x{bits:00$x}", width as usize / 4),
        (_, Some(real)) if real.is_nan() => "nan".into(),
        (_, Some(real)) => format!("{real:.6}"),
        (Some(width), None) if is_signed => {
            mliri_semantics::int::sign_extend(width, bits).to_string()
        }
        _ => bits.to_string(),
    })
}
