//! `nvvm.mma.block_scale`.

use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::{OpContext, Step};
use mliri_semantics::float::Format;

use super::matrices::{Registers, shape};
use crate::attributes::case;
use crate::hardware::convert::narrow_format;
use crate::hardware::matrix::{Entry, Product};
use crate::hardware::scaled_mma::{ScaledProduct, Scales};
use crate::operands::{give_entries, number, unsigned};

pub(super) fn register(ops: &mut Ops) {
    ops.define("nvvm.mma.block_scale", ScaledMma::prepare, ScaledMma::run);
}

/// `D = (A * scales) × (B * scales) + C`.
struct ScaledMma {
    scaled: ScaledProduct,
    registers: Registers,
    /// For A and for B: the register of scales, its first byte, and the lane in the quad.
    scales: [[Operand; 3]; 2],
}

impl ScaledMma {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let slot_width = case(op, "kind", |kind| match kind {
            "mxf8f6f4" => Some(8),
            "mxf4" | "mxf4nvf4" => Some(4),
            _ => None,
        })?;
        let a = case(op, "multiplicandAPtxType", narrow_format)?;
        let b = case(op, "multiplicandBPtxType", narrow_format)?;
        let shape = shape(op);
        if shape != [16, 8, 256 / slot_width as usize] || a.width().max(b.width()) > slot_width {
            return Err(Stop::invalid("the shape or the types do not suit the kind"));
        }
        let [a, b, sums] = [a, b, Format::F32].map(Entry::Float);
        let scaled = ScaledProduct {
            product: Product::new(shape, a, b, sums),
            slot_width,
            scale_format: case(op, "blockScaleFormat", narrow_format)?,
            scales_per_line: case(op, "scaleVecSize", |size| {
                size.strip_prefix('x')?.parse().ok()
            })?,
        };
        Ok(Self {
            scaled,
            registers: Registers::named(op)?,
            scales: [
                op.all_named(["sa", "ba", "ta"])?,
                op.all_named(["sb", "bb", "tb"])?,
            ],
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let slot = Entry::Unsigned(self.scaled.slot_width);
        let of_slots = Product {
            a: slot,
            b: slot,
            ..self.scaled.product
        };
        let fragments = self.registers.read(cx, of_slots)?;
        let [of_a, of_b] = self.scales;
        let scales = [read_scales(cx, of_a)?, read_scales(cx, of_b)?];
        self.scaled.multiply(cx, fragments, scales, give_entries)
    }
}

fn read_scales(cx: &OpContext<'_>, [register, byte, lane]: [Operand; 3]) -> Result<Scales> {
    Ok(Scales {
        register: number(cx, register)?,
        first_byte: unsigned(cx, byte, "the selector of a byte")? as u32,
        lane_in_quad: unsigned(cx, lane, "the selector of a lane")? as usize,
    })
}
