//! `tt.dot_scaled`: a product of factors in the formats of the OCP microscaling specification.

use mliri_kit::lanewise::{lane_format, lane_width, map_numbers};
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Tensor, Value};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::Env;
use mliri_semantics::float::{BinaryOp, Format};

use super::dot::{accumulate_singles, combine_singles};
use super::elementwise::{convert, unpack_nibbles};
use crate::attributes::{flag_or_true, setting};

/// The cases of `ScaleDotElemType`, by number.
const FORMATS: [Format; 7] = [
    Format::F8E4M3FN,
    Format::F8E5M2,
    Format::F6E2M3FN,
    Format::F6E3M2FN,
    Format::F4E2M1FN,
    Format::BF16,
    Format::F16,
];

pub(super) fn register(ops: &mut Ops) {
    ops.define("tt.dot_scaled", ScaledDot::prepare, ScaledDot::run);
}

/// `c + (a * a_scale) × (b * b_scale)`, computed in `f32`.
struct ScaledDot {
    a: Factor,
    b: Factor,
    c: Operand,
    result_format: Format,
}

impl ScaledDot {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            a: Factor::prepare(op, Side::Left)?,
            b: Factor::prepare(op, Side::Right)?,
            c: op.named("c")?,
            result_format: lane_format(op.result_type()?)?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let a = self.a.read(cx)?;
        let b = self.b.read(cx)?;
        let c = convert(
            &cx.read(self.c)?,
            self.result_format,
            Format::F32,
            &mut cx.env,
        )?;
        if !shapes_agree(
            a.tensor()?.shape(),
            b.tensor()?.shape(),
            c.tensor()?.shape(),
        ) {
            return Err(Stop::invalid(
                "the shapes of the factors and the sums disagree",
            ));
        }
        let sums = accumulate_singles(cx, [&a, &b, &c])?;
        Flow::result(convert(
            &sums,
            Format::F32,
            self.result_format,
            &mut cx.env,
        )?)
    }
}

fn shapes_agree(a: &[usize], b: &[usize], c: &[usize]) -> bool {
    match (a, b, c) {
        ([batch_a @ .., m, k], [batch_b @ .., depth, n], [batch @ .., rows, columns]) => {
            [batch_a, batch_b] == [batch; 2] && [m, n, k] == [rows, columns, depth]
        }
        _ => false,
    }
}

#[derive(Clone, Copy)]
enum Side {
    Left,
    Right,
}

/// One side of the product. A row of its scales belongs to a row of the left factor or to a column
/// of the right one, and each scale to a run of the contracted axis.
struct Factor {
    side: Side,
    stored: Operand,
    scales: Option<Operand>,
    format: Format,
    /// Otherwise the two elements of 4 bits in a byte are neighbours along the other axis.
    is_packed_along_k: bool,
}

fn misfit() -> Stop {
    Stop::invalid("a factor does not fit its element type or its scales")
}

impl Factor {
    fn prepare(op: OpView<'_>, side: Side) -> Result<Self> {
        let [stored, scales, element_type, packing] = match side {
            Side::Left => ["a", "a_scale", "a_elem_type", "lhs_k_pack"],
            Side::Right => ["b", "b_scale", "b_elem_type", "rhs_k_pack"],
        };
        Ok(Self {
            side,
            stored: op.named(stored)?,
            scales: op.optional(scales)?,
            format: FORMATS[setting(op, element_type).unwrap_or(0) as usize],
            is_packed_along_k: flag_or_true(op, packing),
        })
    }

    /// The contracted axis, and the other axis of the matrix.
    fn axes(&self, rank: usize) -> (usize, usize) {
        match self.side {
            Side::Left => (rank - 1, rank - 2),
            Side::Right => (rank - 2, rank - 1),
        }
    }

    /// The scaled elements, as `f32`.
    fn read(&self, cx: &mut OpContext<'_>) -> Result<Value> {
        let values = convert(&self.unpack(cx)?, self.format, Format::F32, &mut cx.env)?;
        let Some(scales) = self.scales else {
            return Ok(values);
        };
        let format = cx
            .type_of(scales)
            .lane()
            .float_format()
            .unwrap_or(Format::F8E8M0FNU);
        let scales = convert(&cx.read(scales)?, format, Format::F32, &mut cx.env)?;
        self.scale(&values, scales.tensor()?, &mut cx.env)
    }

    /// The elements, with one lane of their own width each.
    fn unpack(&self, cx: &OpContext<'_>) -> Result<Value> {
        let stored = cx.read(self.stored)?;
        let rank = stored.tensor()?.shape().len();
        if rank < 2 || lane_width(cx.type_of(self.stored))? != self.format.width().max(8) {
            return Err(misfit());
        }
        let (contracted, other) = self.axes(rank);
        match self.format.width() {
            4 if self.is_packed_along_k => unpack_nibbles(stored.tensor()?, contracted),
            4 => unpack_nibbles(stored.tensor()?, other),
            6 => map_numbers([&stored], |[byte]| Ok(byte.extract(0, 6))),
            _ => Ok(stored),
        }
    }

    fn scale(&self, values: &Value, scales: &Tensor, env: &mut Env) -> Result<Value> {
        let shape = values.tensor()?.shape();
        let (contracted, other) = self.axes(shape.len());
        let depth = shape[contracted];
        let lines = shape[other];
        let runs = scales.shape().last().copied().unwrap_or(1);
        if !depth.is_multiple_of(runs) || scales.len() / runs != values.tensor()?.len() / depth {
            return Err(misfit());
        }
        let scale_of_each = scales.gather(shape, |lane| {
            let (line, term) = match self.side {
                Side::Left => (lane / depth, lane % depth),
                Side::Right => (
                    lane / (depth * lines) * lines + lane % lines,
                    lane / lines % depth,
                ),
            };
            line * runs + term / (depth / runs)
        })?;
        combine_singles(BinaryOp::Mul, values, &scale_of_each.into(), env)
    }
}
