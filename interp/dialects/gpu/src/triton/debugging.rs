//! `tt.assert` and `tt.print`.

use mliri_ir::Type;
use mliri_kit::shape::indices_at;
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::Value;
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::{float, int};

use super::access::{enabled_lanes, in_lane};
use super::lanes_of;
use crate::attributes::{flag, list};

pub(super) fn register(ops: &mut Ops) {
    ops.define(
        "tt.assert",
        |op| Ok((op.named("condition")?, lossy_text(op, "message")?)),
        assert,
    );
    ops.define("tt.print", Print::prepare, Print::run);
}

fn lossy_text(op: OpView<'_>, name: &str) -> Result<String> {
    let bytes = op.required(name)?.as_bytes().unwrap_or_default();
    Ok(String::from_utf8_lossy(bytes).into_owned())
}

/// Traps at the first lane of the condition that is false.
fn assert((condition, message): &(Operand, String), cx: &mut OpContext<'_>) -> Step {
    let condition = cx.read(*condition)?;
    let lanes = enabled_lanes(&condition, "the asserted condition")?;
    let Some(failed_lane) = lanes.iter().position(|&holds| holds == 0) else {
        return Flow::done();
    };
    let trap = Stop::trap(format!("assertion failed: {message}"));
    Err(in_lane(trap, lanes_of(&condition).shape(), failed_lane))
}

#[derive(Clone, Copy)]
enum Notation {
    Signed,
    Unsigned,
    Hexadecimal,
}

/// Prints one line for each lane, in the format of the lowered kernel.
struct Print {
    prefix: String,
    arguments: Vec<(Operand, Notation)>,
}

impl Print {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let notation = |index: usize| match list(op, "isSigned").get(index) {
            _ if flag(op, "hex") => Notation::Hexadecimal,
            None | Some(0) => Notation::Unsigned,
            Some(_) => Notation::Signed,
        };
        Ok(Self {
            prefix: lossy_text(op, "prefix")?,
            arguments: op
                .variadic("args")?
                .iter()
                .zip((0..).map(notation))
                .collect(),
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let [x, y, z] = if cx.is_on_grid() {
            cx.position()?.block
        } else {
            [0; 3]
        };
        let prefix = &self.prefix;
        if self.arguments.is_empty() {
            cx.print(format!("pid ({x}, {y}, {z}){prefix}\n").as_bytes());
        }
        for (number, &(argument, notation)) in self.arguments.iter().enumerate() {
            let value = cx.read(argument)?;
            if let Err(warning) = value.require_defined("a printed value") {
                cx.warn(warning)?;
            }
            let label = match self.arguments.len() {
                1 => String::new(),
                _ => format!("(operand {number}) "),
            };
            let lanes = lanes_of(&value);
            for (lane, value) in lanes.iter().enumerate() {
                let indices = show_indices(lanes.shape(), lane);
                let shown = show(&value, cx.type_of(argument).lane(), notation)?;
                let line = format!("pid ({x}, {y}, {z}) idx ({indices}){prefix}{label}{shown}\n");
                cx.print(line.as_bytes());
            }
        }
        Flow::done()
    }
}

/// Each index is padded to the width of the greatest one along its axis.
fn show_indices(shape: &[usize], lane: usize) -> String {
    let padded = |(index, extent): (i64, &usize)| {
        let width = (extent - 1).to_string().len();
        format!("{index:width$}")
    };
    let indices: Vec<_> = indices_at(shape, lane)
        .into_iter()
        .zip(shape)
        .map(padded)
        .collect();
    indices.join(", ")
}

fn show(value: &Value, ty: &Type, notation: Notation) -> Result<String> {
    let word = match value {
        Value::Pointer(pointer) => pointer.to_bits(),
        _ => value.number()?.word().unwrap_or_default(),
    };
    if word.as_poison().is_some() {
        return Ok("poison".into());
    }
    if !word.is_defined() {
        return Ok("undef".into());
    }
    let bits = word.bits;
    let Some(width) = ty.bit_width() else {
        return Ok(format!("{bits:#x}"));
    };
    let real = ty
        .float_format()
        .and_then(|format| float::to_f64_word(format, bits));
    Ok(match (notation, real) {
        (Notation::Hexadecimal, _) => format!("0x{bits:0digits$x}", digits = width as usize / 4),
        (_, Some(real)) if real.is_nan() => "nan".into(),
        (_, Some(real)) => format!("{real:.6}"),
        (Notation::Signed, None) => int::sign_extend(width, bits).to_string(),
        (Notation::Unsigned, None) => bits.to_string(),
    })
}
