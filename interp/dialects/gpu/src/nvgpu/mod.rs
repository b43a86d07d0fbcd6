//! The `nvgpu` dialect: the units of `hardware`, on memrefs and vectors.

mod barriers;
mod copies;
mod matrices;
mod warpgroup;

use mliri_ir::{Attr, Type, TypeKind};
use mliri_kit::lanewise::map_numbers;
use mliri_kit::memref::view::View;
use mliri_kit::shape::index_operands;
use mliri_machine::plan::{OpView, Operand, Operands};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::Pointer;
use mliri_machine::{Flow, OpContext, Step};

use crate::attributes::{flag, keyword};
use crate::hardware::WARP_SIZE;
use crate::hardware::functions::{self, Function};
use crate::nvvm::floats;

pub fn register(ops: &mut Ops) {
    barriers::register(ops);
    copies::register(ops);
    matrices::register(ops);
    warpgroup::register(ops);
    floats::define::<2>(ops, "nvgpu.addf", "add");
    floats::define::<2>(ops, "nvgpu.subf", "sub");
    // Each value of the narrower type is one of the wider, so nothing is rounded.
    mliri_kit::float::define_convert(ops, "nvgpu.extf");
    ops.define("nvgpu.rcp", Reciprocal::prepare, Reciprocal::run);
    ops.require_subgroup_size("", WARP_SIZE);
}

/// The parameter `key` of one of the dialect's types.
fn parameter<'t>(ty: &'t Type, key: &str) -> Option<&'t Attr> {
    match ty.kind() {
        TypeKind::Dialect(item) => item.get(key),
        _ => None,
    }
}

/// The operands that an op writes as `%memref[%indices]`.
struct Subscript {
    memref: Operand,
    indices: Operands,
}

impl Subscript {
    fn prepare(op: OpView<'_>, memref: &str, indices: &str) -> Result<Self> {
        Ok(Self {
            memref: op.named(memref)?,
            indices: op.variadic(indices)?,
        })
    }

    fn address(&self, cx: &OpContext<'_>) -> Result<Pointer> {
        let view = View::of_operand(cx, self.memref)?;
        view.address(&index_operands(cx, self.indices, "an index")?)
    }
}

/// The address of the first element of a memref.
fn start_of(cx: &OpContext<'_>, memref: Operand) -> Result<Pointer> {
    let view = View::of_operand(cx, memref)?;
    Ok(view.at_position(view.memref().offset))
}

/// `nvgpu.rcp`: PTX's `rcp` of each lane.
struct Reciprocal {
    value: Operand,
    function: Function,
}

impl Reciprocal {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let rounding = match keyword(op, "rounding") {
            "" => "approx",
            given => given,
        };
        let flush = if flag(op, "ftz") { ".ftz" } else { "" };
        let Some(function) = functions::find(&format!("llvm.nvvm.rcp.{rounding}{flush}.f")) else {
            return Err(Stop::unsupported(format!(
                "a reciprocal with the rounding `{rounding}`"
            )));
        };
        Ok(Self {
            value: op.named("value")?,
            function,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let value = cx.read(self.value)?;
        let reciprocals = map_numbers([&value], |[lane]| {
            self.function.apply(std::slice::from_ref(lane), &mut cx.env)
        })?;
        Flow::result(reciprocals)
    }
}
