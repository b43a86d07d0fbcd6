//! The `nvgpu` dialect: the units of `hardware`, on memrefs and vectors.

mod copies;
mod matrices;

use mliri_ir::{Attr, Type, TypeKind};
use mliri_kit::lanewise::map_numbers;
use mliri_kit::memref::view::View;
use mliri_kit::shape::index_operands;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::Pointer;
use mliri_machine::{Flow, OpContext, Step};

use crate::hardware::{WARP_SIZE, functions};
use crate::operands::{flag, keyword, only};

pub fn register(ops: &mut Ops) {
    copies::register(ops);
    matrices::register(ops);
    ops.add("nvgpu.rcp", reciprocal);
    ops.require_subgroup_size("", WARP_SIZE);
}

/// The parameter `key` of one of the dialect's types.
fn parameter<'t>(ty: &'t Type, key: &str) -> Option<&'t Attr> {
    if let TypeKind::Dialect(item) = ty.kind() {
        item.get(key)
    } else {
        None
    }
}

/// The address of the element that the memref in this group of operands has at the indices in the
/// next.
fn element(cx: &OpContext<'_>, group: usize) -> Result<Pointer> {
    View::of_operand(cx, only(cx, group))?.address(&index_operands(
        cx,
        cx.op().declared_group(group + 1),
        "an index",
    )?)
}

fn start_of(view: &View) -> Pointer {
    view.at_position(view.memref().offset)
}

fn reciprocal(cx: &mut OpContext<'_>) -> Step {
    let function = cx.cached(|op| {
        let rounding = Some(keyword(op, "rounding"))
            .filter(|given| !given.is_empty())
            .unwrap_or("approx");
        let name = format!(
            "llvm.nvvm.rcp.{rounding}{}.f",
            if flag(op, "ftz") { ".ftz" } else { "" }
        );
        functions::find(&name).ok_or_else(|| {
            Stop::unsupported(format!("a reciprocal with the rounding `{rounding}`"))
        })
    })?;
    Flow::result(map_numbers([&cx.operand(0)?], |[lane]| {
        function.apply(std::slice::from_ref(lane), &mut cx.env)
    })?)
}
