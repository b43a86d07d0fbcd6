//! TOSA 1.0, at the types that its profiles have, as MLIR 22 spells it.

use super::builder::Builder;
use super::types::{BOOL, F32, Kind, Lane, Shape, Ty, Val, list};
use crate::rewriting::nest;

pub(super) const I8: Lane = Lane::Int(8);
pub(super) const I16: Lane = Lane::Int(16);
pub(super) const I32: Lane = Lane::Int(32);
pub(super) const F16: Lane = Lane::Float("f16", 16);

pub(super) fn tensor(lane: Lane, shape: &[i64]) -> Ty {
    lane.shaped(Kind::Tensor, shape)
}

/// Operands, and the text of ops.
impl Builder {
    /// `tosa.{name}` with these operands, each as its name and its type. It is in generic form,
    /// since the custom form changes between releases.
    fn tosa_call(
        &mut self,
        name: &str,
        operands: &[[String; 2]],
        attributes: &str,
        result: &Ty,
    ) -> Val {
        let names = list(operands.iter().map(|[name, _]| name));
        let types = list(operands.iter().map(|[_, ty]| ty));
        let op = format_args!("\"tosa.{name}\"({names}) {{{attributes}}} : ({types}) -> {result}");
        self.define(result, op)
    }

    pub fn tosa(&mut self, name: &str, operands: &[&Val], attributes: &str, result: &Ty) -> Val {
        let operands: Vec<_> = operands.iter().map(|value| operand(value)).collect();
        self.tosa_call(name, &operands, attributes, result)
    }

    /// An op whose operands after the first are constant shapes, and then `rest`.
    pub fn tosa_with_shapes(
        &mut self,
        name: &str,
        (input, shapes, rest): (&Val, &[&[i64]], &[&Val]),
        attributes: &str,
        result: &Ty,
    ) -> Val {
        let mut operands = vec![operand(input)];
        for sizes in shapes {
            let name = self.fresh(result);
            let rank = sizes.len();
            let values = format!("dense<[{}]> : tensor<{rank}xindex>", list(*sizes));
            let ty = format!("!tosa.shape<{rank}>");
            self.line(format_args!(
                "{name} = \"tosa.const_shape\"() {{values = {values}}} : () -> {ty}"
            ));
            operands.push([name.to_string(), ty]);
        }
        operands.extend(rest.iter().map(|value| operand(value)));
        self.tosa_call(name, &operands, attributes, result)
    }

    /// A constant whose elements are drawn by `element`.
    pub fn tosa_constant(&mut self, ty: &Ty, mut element: impl FnMut(&mut Self) -> i64) -> Val {
        let words: Vec<_> = (0..ty.count())
            .map(|_| match (ty.lane, element(self)) {
                (Lane::Float(..), quarters) => format!("{:?}", quarters as f64 / 4.0),
                (BOOL, bit) => (bit % 2 != 0).to_string(),
                (_, number) => number.to_string(),
            })
            .collect();
        let shape: Vec<_> = ty.shape.iter().map(|&extent| extent as usize).collect();
        let values = nest(&shape, &words);
        let op =
            format_args!("\"tosa.const\"() <{{values = dense<{values}> : {ty}}}> : () -> {ty}");
        self.helper(ty, op)
    }

    pub fn tosa_scalar(&mut self, lane: Lane, value: i64) -> Val {
        self.tosa_constant(&tensor(lane, &[1]), |_| value)
    }

    /// Only 8-bit integers may have one other than 0.
    pub fn zero_point(&mut self, lane: Lane) -> Val {
        let value = match lane {
            I8 => self.pick(&[0, 0, 1, -7, 127, -128]),
            _ => 0,
        };
        self.tosa_scalar(lane, value)
    }

    pub fn tosa_value(&mut self, ty: &Ty) -> Val {
        let existing = if self.chance(70) {
            self.existing(|candidate| candidate == ty)
        } else {
            None
        };
        existing.unwrap_or_else(|| {
            if self.chance(55) {
                return self.parameter(ty);
            }
            // Folders know splats of 0 and 1, and a float counts in quarters.
            let splat = self.pick(&[None, None, Some(0), Some(1), Some(4), Some(-1)]);
            self.tosa_constant(ty, |builder| {
                splat.unwrap_or_else(|| builder.rng.i64(-12..=12))
            })
        })
    }

    /// A tensor of one of these lanes, and of the rank if one is given.
    pub fn tosa_input(&mut self, lanes: &[Lane], rank: Option<usize>) -> Val {
        let suits = |ty: &Ty| lanes.contains(&ty.lane) && rank.is_none_or(|rank| ty.rank() == rank);
        let existing = if self.chance(85) {
            self.existing(|ty| ty.rank() > 0 && ty.count() <= 400 && suits(ty))
        } else {
            None
        };
        existing.unwrap_or_else(|| {
            let preferred = self.lane();
            let lane = if lanes.contains(&preferred) {
                preferred
            } else {
                self.pick(lanes)
            };
            let rank = rank.unwrap_or_else(|| self.rng.usize(1..=4));
            let shape: Shape = (0..rank).map(|_| self.pick(&[1, 2, 2, 3, 4])).collect();
            self.tosa_value(&tensor(lane, &shape))
        })
    }

    /// The type of `input`, with some dimensions of size 1.
    fn broadcasting_to(&mut self, input: &Val, lane: Lane) -> Ty {
        let mut shape = input.ty.shape.clone();
        for extent in &mut shape {
            if self.chance(25) {
                *extent = 1;
            }
        }
        tensor(lane, &shape)
    }

    pub fn nan_mode(&mut self) -> &'static str {
        self.pick(&[
            "nan_mode = #tosa.nan_mode<PROPAGATE>",
            "nan_mode = #tosa.nan_mode<IGNORE>",
        ])
    }
}

fn operand(value: &Val) -> [String; 2] {
    [value.to_string(), value.ty.to_string()]
}

/// The elementwise ops.
impl Builder {
    pub fn tosa_unary(&mut self) {
        let (lanes, names): (&[Lane], _) = self.pick(&[
            (
                &[F32, F16][..],
                "abs ceil floor exp log reciprocal rsqrt sigmoid tanh erf sin cos",
            ),
            (&[I32], "abs clz bitwise_not identity"),
            (&[I8, I16], "bitwise_not identity"),
            (&[BOOL], "logical_not"),
        ]);
        let input = self.tosa_input(lanes, None);
        let name = self.word(names);
        self.tosa(name, &[&input], "", &input.ty);
    }

    pub fn tosa_binary(&mut self) {
        const NUMBERS: &[Lane] = &[F32, F16, I32];
        let (lanes, names) = self.pick(&[
            (NUMBERS, "add sub maximum minimum"),
            (NUMBERS, "add sub equal greater greater_equal"),
            (&[I8, I16, I32], "bitwise_and bitwise_or bitwise_xor"),
            (&[I32], "intdiv"),
            (&[F32], "pow"),
            (&[BOOL], "logical_and logical_or logical_xor"),
        ]);
        let input = self.tosa_input(lanes, None);
        let other = self.broadcasting_to(&input, input.ty.lane);
        let other = self.tosa_value(&other);
        let mut operands = [&input, &other];
        self.rng.shuffle(&mut operands);
        let name = self.word(names);
        let (attributes, lane) = match name {
            "maximum" | "minimum" => (self.nan_mode(), input.ty.lane),
            "equal" | "greater" | "greater_equal" => ("", BOOL),
            _ => ("", input.ty.lane),
        };
        self.tosa(name, &operands, attributes, &tensor(lane, &input.ty.shape));
    }

    pub fn tosa_shift(&mut self) {
        let input = self.tosa_input(&[I8, I16, I32], None);
        let amounts = self.broadcasting_to(&input, input.ty.lane);
        let width = i64::from(input.ty.lane.width());
        let amounts = self.tosa_constant(&amounts, |builder| {
            let any = builder.rng.i64(0..width);
            builder.pick(&[0, 1, any, width - 1])
        });
        let (name, attributes) = self.pick(&[
            ("logical_left_shift", ""),
            ("logical_right_shift", ""),
            ("arithmetic_right_shift", "round = false"),
            ("arithmetic_right_shift", "round = true"),
        ]);
        self.tosa(name, &[&input, &amounts], attributes, &input.ty);
    }

    /// The elementwise ops that have parameters.
    pub fn tosa_activation(&mut self) {
        let input = self.tosa_input(&[F32, F16, I8, I16, I32], None);
        let Ty { lane, shape, .. } = input.ty.clone();
        let is_float = lane.is_float();
        match self.word("mul negate clamp select table") {
            "mul" => {
                let other = self.broadcasting_to(&input, lane);
                let other = self.tosa_value(&other);
                let shift = if lane == I32 {
                    self.pick(&[0, 0, 1, 7, 31, 40])
                } else {
                    0
                };
                let shift = self.tosa_scalar(I8, shift);
                let result = tensor(if is_float { lane } else { I32 }, &shape);
                self.tosa("mul", &[&input, &other, &shift], "", &result)
            }
            "clamp" if lane != I32 => {
                let min = self.rng.i64(-9..=4);
                let max = min + self.rng.i64(0..12);
                let point = if is_float { ".0" } else { "" };
                let mode = self.nan_mode();
                let bounds = format!(
                    "min_val = {min}{point} : {lane}, max_val = {max}{point} : {lane}, {mode}"
                );
                self.tosa("clamp", &[&input], &bounds, &input.ty)
            }
            "select" => {
                let condition = self.broadcasting_to(&input, BOOL);
                let condition = self.tosa_value(&condition);
                let other = self.tosa_value(&input.ty);
                self.tosa("select", &[&condition, &input, &other], "", &input.ty)
            }
            "table" if lane == I8 || lane == I16 => {
                let (size, bound, result) = if lane == I8 {
                    (256, 127, I8)
                } else {
                    (513, 16000, I32)
                };
                let entry = |builder: &mut Self| builder.rng.i64(-bound..=bound);
                let table = self.tosa_constant(&tensor(lane, &[size]), entry);
                self.tosa("table", &[&input, &table], "", &tensor(result, &shape))
            }
            _ => {
                let zeros = [self.zero_point(lane), self.zero_point(lane)];
                self.tosa("negate", &[&input, &zeros[0], &zeros[1]], "", &input.ty)
            }
        };
    }

    pub fn tosa_cast(&mut self) {
        let input = self.tosa_input(&[F32, F16, I8, I16, I32, BOOL], None);
        let mut lanes = match input.ty.lane {
            BOOL => vec![I8, I16, I32],
            Lane::Float(..) => vec![I8, I16, I32, F16, F32],
            _ => vec![I8, I16, I32, F16, F32, BOOL],
        };
        lanes.retain(|&lane| lane != input.ty.lane);
        let result = tensor(self.pick(&lanes), &input.ty.shape);
        self.tosa("cast", &[&input], "", &result);
    }

    pub fn tosa_rescale(&mut self) {
        let input = self.tosa_input(&[I8, I16, I32], None);
        let from = input.ty.lane;
        let to = self.pick(&[I8, I16, I32]);
        let is_wide = self.chance(65);
        let is_per_channel = self.chance(40);
        let channels = input.ty.shape.last().filter(|_| is_per_channel);
        let shape = [channels.copied().unwrap_or(1)];
        let (lane, bits) = if is_wide { (I32, 31) } else { (I16, 15) };
        let multiplier = |builder: &mut Self| builder.rng.i64(1 << (bits - 1)..1 << bits);
        let multiplier = self.tosa_constant(&tensor(lane, &shape), multiplier);
        let shift = |builder: &mut Self| builder.rng.i64(bits - 2..bits + 9);
        let shift = self.tosa_constant(&tensor(I8, &shape), shift);
        let zeros = [self.zero_point(from), self.zero_point(to)];
        let mode = if is_wide && self.chance(50) {
            "DOUBLE_ROUND"
        } else {
            "SINGLE_ROUND"
        };
        let may_be_unsigned = from != I32 && to != I32;
        let unsigned_side = if may_be_unsigned {
            self.rng.u32(..4)
        } else {
            0
        };
        let attributes = format!(
            "scale32 = {is_wide}, rounding_mode = #tosa.rounding_mode<{mode}>, \
             per_channel = {is_per_channel}, \
             input_unsigned = {}, output_unsigned = {}",
            unsigned_side == 1,
            unsigned_side == 2
        );
        let operands = [&input, &multiplier, &shift, &zeros[0], &zeros[1]];
        self.tosa(
            "rescale",
            &operands,
            &attributes,
            &tensor(to, &input.ty.shape),
        );
    }
}
