//! Arithmetic that `arith` and `math` lack, and ops that apply code to each lane.

use mliri_ir::{Attr, Op, Type};
use mliri_kit::control::define_yield;
use mliri_kit::lanewise::{self, lane_format, lane_width, map_numbers, map_words};
use mliri_kit::{float as floats, integer};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Fill, Tensor, Value, Values};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::float::{self, BinaryOp, FastMath, Format, Mode, Rounding, UnaryOp};
use mliri_semantics::{Env, Number, int};

use super::{extents, lanes_of, value_of};
use crate::hardware::convert::greatest;
use crate::hardware::functions;
use crate::operands::setting;
use crate::ptx::{self, Assembly};

pub(super) fn register(ops: &mut Ops) {
    floats::define_unary(ops, "tt.precise_sqrt", UnaryOp::Sqrt);
    floats::define_binary(ops, "tt.precise_divf", BinaryOp::Div);
    integer::define_binary(ops, "tt.mulhiui", int::BinaryOp::MulHighU);
    ops.add("tt.clampf", clamp);
    ops.add("tt.fp_to_fp", change_format);
    ops.add("ttg.fp4_to_fp", |cx| {
        let axis = setting(cx.op(), "axis").unwrap_or(0) as usize;
        let to = lane_format(cx.result_type(0))?;
        let nibbles = unpack_nibbles(cx.operand(0)?.tensor()?, axis)?;
        Flow::result(convert(
            &nibbles,
            Format::F4E2M1FN,
            to,
            Rounding::NearestEven,
            &mut cx.env,
        )?)
    });
    ops.add("tt.map_elementwise", |cx| {
        in_packs(cx, setting(cx.op(), "pack").unwrap_or(1), |cx, lanes| {
            Flow::enter(cx.op().region(0), lanes)
        })
    });
    define_yield(ops, "tt.map_elementwise.return");
    ops.add("tt.elementwise_inline_asm", |cx| {
        in_packs(
            cx,
            setting(cx.op(), "packed_element").unwrap_or(1),
            run_assembly,
        )
    })
    .partial("instructions that exchange values between threads");
    ops.add("tt.extern_elementwise", call_libdevice)
        .partial("libraries other than libdevice");
}

pub(super) fn convert(
    value: &Value,
    from: Format,
    to: Format,
    rounding: Rounding,
    env: &mut Env,
) -> Result<Value> {
    if from == to {
        return Ok(value.clone());
    }
    let quick = || map_words([value], to.width(), |[a]| float::convert_word(from, to, a));
    let general = |[a]: [&Number; 1]| {
        Ok(float::convert(
            from,
            to,
            Mode::new(FastMath::NONE, rounding),
            a,
            env,
        ))
    };
    (rounding == Rounding::NearestEven)
        .then(quick)
        .flatten()
        .map_or_else(|| map_numbers([value], general), Ok)
}

/// Each byte becomes two neighbours along the axis, the low half first.
pub(super) fn unpack_nibbles(bytes: &Tensor, axis: usize) -> Result<Value> {
    let mut shape = bytes.shape().to_vec();
    let inner = bytes.shape()[axis + 1..].iter().product::<usize>();
    shape[axis] *= 2;
    let nibble = |lane: usize| {
        let byte = bytes.get(lane / (2 * inner) * inner + lane % inner);
        Ok(byte
            .number()?
            .extract(4 * (lane / inner % 2) as u32, 4)
            .into())
    };
    Ok(Tensor::from_fn(&shape, nibble)?.into())
}

fn clamp(cx: &mut OpContext<'_>) -> Step {
    let format = lane_format(cx.result_type(0))?;
    let (above, below) = match setting(cx.op(), "propagateNan") {
        Some(0) => (BinaryOp::MaxNumEitherZero, BinaryOp::MinNumEitherZero),
        _ => (BinaryOp::Maximum, BinaryOp::Minimum),
    };
    lanewise::apply_quickly(
        cx,
        |[x, least, greatest]| {
            float::binary_word(
                below,
                format,
                float::binary_word(above, format, x, least)?,
                greatest,
            )
        },
        |[x, least, greatest], env| {
            let raised = float::binary(above, format, FastMath::NONE, x, least, env);
            Ok(float::binary(
                below,
                format,
                FastMath::NONE,
                &raised,
                greatest,
                env,
            ))
        },
    )
}

/// To a type of 8 bits it is `cvt.satfinite`: what overflows, and an infinity too, becomes the
/// greatest finite number.
fn change_format(cx: &mut OpContext<'_>) -> Step {
    let from = lane_format(cx.operand_type(0))?;
    let to = lane_format(cx.result_type(0))?;
    let rounding = if setting(cx.op(), "rounding") == Some(0) {
        Rounding::TowardZero
    } else {
        Rounding::NearestEven
    };
    let mut source = cx.operand(0)?;
    if to.width() == 8 && rounding == Rounding::NearestEven {
        let greatest = greatest(to, &mut cx.env);
        source = map_numbers([&source], |[a]| {
            let excess = float::to_f64(from, a).filter(|value| value.abs() > greatest);
            Ok(excess.map_or_else(
                || a.clone(),
                |value| float::from_f64(from, greatest.copysign(value)),
            ))
        })?;
    }
    Flow::result(convert(&source, from, to, rounding, &mut cx.env)?)
}

fn call_libdevice(cx: &mut OpContext<'_>) -> Step {
    let (function, shape) = cx.cached(|op| {
        let name = text(op, "symbol");
        let unknown = || Stop::unsupported(format!("a call of the external function `{name}`"));
        Ok((
            functions::find(name).ok_or_else(unknown)?,
            extents(op.result(0).ty()),
        ))
    })?;
    let operands = cx.take_all()?;
    let width = lane_width(cx.result_type(0))?;
    let (operands, mut arguments): (Vec<_>, _) =
        (operands.iter().map(lanes_of).collect(), Vec::new());
    let results = Tensor::from_fn(shape, |lane| {
        arguments.clear();
        operands.iter().try_for_each(|operand| {
            operand
                .get(lane)
                .number()
                .map(|number| arguments.push(number.clone()))
        })?;
        Ok(function
            .apply(&arguments, &mut cx.env)?
            .extract(0, width)
            .into())
    })?;
    Flow::result(value_of(results, cx.result_type(0)))
}

fn text<'m>(op: Op<'m>, name: &str) -> &'m str {
    op.attr(name).and_then(Attr::as_str).unwrap_or_default()
}

/// Lanes that are narrower than 32 bits share registers.
fn run_assembly(cx: &mut OpContext<'_>, lanes: Values) -> Step {
    let assembly =
        cx.cached(|op| Assembly::new(text(op, "asm_string"), text(op, "constraints"))?.alone())?;
    let pack = setting(cx.op(), "packed_element").unwrap_or(1) as usize;
    let per_register =
        move |ty: &Type| (32 / ty.lane().bit_width().unwrap_or(64) as usize).clamp(1, pack);
    let registers = lanes
        .chunks(pack)
        .zip(cx.op().operands())
        .flat_map(|(lanes, operand)| lanes.chunks(per_register(operand.ty())));
    let register = |lanes: &[Value]| {
        if let [only] = lanes {
            Ok(only.clone())
        } else {
            Tensor::from_values(lanes).map(Value::from)
        }
    };
    assembly.run(
        cx,
        &registers.map(register).collect::<Result<Vec<_>>>()?,
        move |cx, outputs| {
            let mut lanes = Values::new();
            let mut first = 0;
            for ty in cx.op().results().map(|result| result.ty().lane()) {
                let each = per_register(ty);
                let width = ty.bit_width().unwrap_or(64);
                for lane in 0..pack {
                    let register = outputs
                        .get(first + lane / each)
                        .ok_or_else(|| Stop::invalid("the constraints name too few outputs"))?;
                    let part = register.number().map_or(register.clone(), |bits| {
                        bits.extract((lane % each) as u32 * width, width).into()
                    });
                    lanes.push(ptx::as_type(cx, &part, ty)?);
                }
                first += pack.div_ceil(each);
            }
            Ok(Flow::Next(lanes))
        },
    )
}

/// Gives `pack` lanes of each operand to `body`, which gives as many lanes of each result.
type Body = fn(&mut OpContext<'_>, Values) -> Step;

fn in_packs(cx: &mut OpContext<'_>, pack: i64, body: Body) -> Step {
    let undef = |result: mliri_ir::Value<'_>| {
        Ok(Tensor::splat(
            &extents(result.ty()),
            Value::filled(result.ty().lane(), Fill::Undef, cx.layout())?,
        ))
    };
    let results = cx.op().results().map(undef).collect::<Result<_>>()?;
    let operands = cx.take_all()?;
    next_pack(cx, operands, results, 0..pack as usize, body)
}

/// A last pack that is not full repeats its last lane.
fn next_pack(
    cx: &mut OpContext<'_>,
    operands: Values,
    mut results: Vec<Tensor>,
    lanes: std::ops::Range<usize>,
    body: Body,
) -> Step {
    let len = results[0].len();
    if lanes.start >= len {
        return Flow::results(
            results
                .into_iter()
                .zip(cx.op().results())
                .map(|(lanes, result)| value_of(lanes, result.ty())),
        );
    }
    let pack = |operand| {
        let operand = lanes_of(operand);
        lanes
            .clone()
            .map(move |lane| operand.get(lane.min(len - 1)))
    };
    let arguments = operands.iter().flat_map(pack).collect();
    cx.then(move |cx, values| {
        for (result, values) in results.iter_mut().zip(values.chunks(lanes.len())) {
            (lanes.start..len)
                .zip(values)
                .try_for_each(|(lane, value)| result.set(lane, value.clone()))?;
        }
        next_pack(
            cx,
            operands,
            results,
            lanes.end..lanes.end + lanes.len(),
            body,
        )
    });
    body(cx, arguments)
}
