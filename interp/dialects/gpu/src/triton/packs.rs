//! Ops that run a region or inline PTX on each *pack*: so many consecutive lanes of each operand.

use std::ops::Range;
use std::sync::Arc;

use mliri_ir::Type;
use mliri_kit::control::define_yield;
use mliri_machine::plan::OpView;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Fill, Tensor, Value, Values};
use mliri_machine::{Flow, OpContext, Step};

use super::{extents, lanes_of, value_of};
use crate::attributes::{setting, text};
use crate::ptx::{self, Assembly};

pub(super) fn register(ops: &mut Ops) {
    ops.define(
        "tt.map_elementwise",
        |op| Ok(pack_size(op, "pack")),
        |&size, cx| in_packs(cx, size, |cx, lanes| Flow::enter(cx.op().region(0), lanes)),
    );
    define_yield(ops, "tt.map_elementwise.return");
    ops.define(
        "tt.elementwise_inline_asm",
        InlineAsm::prepare,
        |plan, cx| {
            in_packs(cx, plan.pack_size, |cx, lanes| {
                cx.plan::<InlineAsm>()?.run_pack(cx, &lanes)
            })
        },
    )
    .partial("instructions that exchange values between threads");
}

fn pack_size(op: OpView<'_>, name: &str) -> usize {
    setting(op, name).unwrap_or(1) as usize
}

struct InlineAsm {
    assembly: Arc<Assembly>,
    pack_size: usize,
}

impl InlineAsm {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let assembly = Assembly::new(text(op, "asm_string"), text(op, "constraints"))?;
        Ok(Self {
            assembly: assembly.alone()?,
            pack_size: pack_size(op, "packed_element"),
        })
    }

    /// Lanes that are narrower than 32 bits share registers.
    fn lanes_per_register(&self, ty: &Type) -> usize {
        let width = ty.lane().bit_width().unwrap_or(64);
        (32 / width as usize).clamp(1, self.pack_size)
    }

    fn run_pack(&self, cx: &mut OpContext<'_>, lanes: &[Value]) -> Step {
        let mut inputs = Vec::new();
        for (pack, operand) in lanes.chunks(self.pack_size).zip(cx.op().operands()) {
            for register in pack.chunks(self.lanes_per_register(operand.ty())) {
                inputs.push(match register {
                    [only] => only.clone(),
                    several => Tensor::from_values(several)?.into(),
                });
            }
        }
        self.assembly.run(cx, &inputs, |cx, outputs| {
            cx.plan::<Self>()?.unpack(cx, &outputs)
        })
    }

    /// Gives one pack of each result, from the output registers.
    fn unpack(&self, cx: &mut OpContext<'_>, outputs: &[Value]) -> Step {
        let mut lanes = Values::new();
        let mut first_register = 0;
        for ty in cx.op().results().map(|result| result.ty().lane()) {
            let per_register = self.lanes_per_register(ty);
            let width = ty.bit_width().unwrap_or(64);
            for lane in 0..self.pack_size {
                let Some(register) = outputs.get(first_register + lane / per_register) else {
                    return Err(Stop::invalid("the constraints name too few outputs"));
                };
                let part = match register {
                    Value::Number(bits) => bits
                        .extract((lane % per_register) as u32 * width, width)
                        .into(),
                    pointer => pointer.clone(),
                };
                lanes.push(ptx::as_type(cx, &part, ty)?);
            }
            first_register += self.pack_size.div_ceil(per_register);
        }
        Ok(Flow::Next(lanes))
    }
}

/// It takes one pack of each operand, and gives one pack of each result.
type Body = fn(&mut OpContext<'_>, Values) -> Step;

fn in_packs(cx: &mut OpContext<'_>, pack_size: usize, body: Body) -> Step {
    let mut results = Vec::new();
    for result in cx.op().results() {
        let undef = Value::filled(result.ty().lane(), Fill::Undef, cx.layout())?;
        results.push(Tensor::splat(&extents(result.ty()), undef));
    }
    let operands = cx.consume_all()?;
    next_pack(cx, operands, results, 0..pack_size, body)
}

/// Runs the body on the lanes of `pack`, and then on the packs after it. A last pack that is not
/// full repeats its last lane.
fn next_pack(
    cx: &mut OpContext<'_>,
    operands: Values,
    mut results: Vec<Tensor>,
    pack: Range<usize>,
    body: Body,
) -> Step {
    let lane_count = results.first().map_or(0, Tensor::len);
    if pack.start >= lane_count {
        let typed = results.into_iter().zip(cx.op().results());
        return Flow::results(typed.map(|(lanes, result)| value_of(lanes, result.ty())));
    }
    let mut arguments = Values::new();
    for operand in operands.iter().map(lanes_of) {
        arguments.extend(
            pack.clone()
                .map(|lane| operand.get(lane.min(lane_count - 1))),
        );
    }
    cx.then(move |cx, values| {
        for (result, values) in results.iter_mut().zip(values.chunks(pack.len())) {
            for (lane, value) in (pack.start..lane_count).zip(values) {
                result.set(lane, value.clone())?;
            }
        }
        next_pack(cx, operands, results, pack.end..pack.end + pack.len(), body)
    });
    body(cx, arguments)
}
