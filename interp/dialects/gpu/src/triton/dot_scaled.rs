//! `tt.dot_scaled`: a product of factors in the formats of the OCP microscaling specification.

use mliri_ir::Type;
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
use super::extents;
use crate::attributes::{flag_or_true, setting};
use crate::operands::optional;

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
        let c = cx.read(self.c)?;
        Flow::result(accumulate_scaled(cx, [&a, &b, &c], self.result_format)?)
    }
}

/// `c + a × b`, where the factors are what [`Encoding::decode`] gave.
pub(super) fn accumulate_scaled(
    cx: &mut OpContext<'_>,
    [a, b, c]: [&Value; 3],
    format: Format,
) -> Result<Value> {
    let c = convert(c, format, Format::F32, &mut cx.env)?;
    if !shapes_agree(
        a.tensor()?.shape(),
        b.tensor()?.shape(),
        c.tensor()?.shape(),
    ) {
        return Err(Stop::invalid(
            "the shapes of the factors and the sums disagree",
        ));
    }
    let sums = accumulate_singles(cx, [a, b, &c])?;
    convert(&sums, Format::F32, format, &mut cx.env)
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
pub(super) enum Side {
    Left,
    Right,
}

/// One side of the product.
struct Factor {
    stored: Operand,
    scales: Option<Operand>,
    encoding: Encoding,
}

impl Factor {
    fn prepare(op: OpView<'_>, side: Side) -> Result<Self> {
        let [stored, scales, element_type, packing] = match side {
            Side::Left => ["a", "a_scale", "a_elem_type", "lhs_k_pack"],
            Side::Right => ["b", "b_scale", "b_elem_type", "rhs_k_pack"],
        };
        let stored = op.named(stored)?;
        let scales = op.optional(scales)?;
        let mut encoding = Encoding::new(side, setting(op, element_type), op.type_of(stored))?;
        encoding.is_packed_along_k = flag_or_true(op, packing);
        Ok(Self {
            stored,
            scales,
            encoding,
        })
    }

    fn read(&self, cx: &mut OpContext<'_>) -> Result<Value> {
        let stored = cx.read(self.stored)?;
        let scales = optional(cx, self.scales)?.zip(self.scales.map(|scales| cx.type_of(scales)));
        self.encoding.decode(stored, scales, &mut cx.env)
    }
}

/// How a factor is stored. A row of its scales belongs to a row of the left factor or to a column
/// of the right one, and each scale to a run of the contracted axis.
pub(super) struct Encoding {
    side: Side,
    format: Format,
    /// Otherwise the two elements of 4 bits in a byte are neighbours along the other axis.
    pub is_packed_along_k: bool,
}

fn misfit() -> Stop {
    Stop::invalid("a factor does not fit its element type or its scales")
}

impl Encoding {
    /// `element_type` is a case of `ScaleDotElemType`.
    pub fn new(side: Side, element_type: Option<i64>, stored: &Type) -> Result<Self> {
        let format = FORMATS[element_type.unwrap_or(0) as usize];
        if extents(stored).len() < 2 || lane_width(stored)? != format.width().max(8) {
            return Err(misfit());
        }
        Ok(Self {
            side,
            format,
            is_packed_along_k: true,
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
    pub fn decode(
        &self,
        stored: Value,
        scales: Option<(Value, &Type)>,
        env: &mut Env,
    ) -> Result<Value> {
        let values = convert(&self.unpack(stored)?, self.format, Format::F32, env)?;
        let Some((scales, ty)) = scales else {
            return Ok(values);
        };
        let format = ty.lane().float_format().unwrap_or(Format::F8E8M0FNU);
        let scales = convert(&scales, format, Format::F32, env)?;
        self.scale(&values, scales.tensor()?, env)
    }

    /// The elements, with one lane of their own width each.
    fn unpack(&self, stored: Value) -> Result<Value> {
        let rank = stored.tensor()?.shape().len();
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
