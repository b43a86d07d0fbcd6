//! What a kernel holds only while it is being lowered to LLVM: `nvg` ops, and casts to the types
//! that it had.

use mliri_ir::{Type, TypeKind};
use mliri_kit::conversion::convert;
use mliri_kit::grid::define_coordinate;
use mliri_machine::registry::Ops;
use mliri_machine::stop::Stop;
use mliri_machine::threads::Coordinate;
use mliri_machine::value::{Fill, Value};
use mliri_machine::{Flow, OpContext, Step};

use super::atomics::atomic;
use super::optional_operand;
use crate::hardware::groups::{self, Queue};
use crate::hardware::matrix::{Entry, Product, pack, unpack};
use crate::hardware::wgmma::{self, Descriptor, Left};
use crate::operands::setting;

pub(super) fn register(ops: &mut Ops) {
    // Despite its name, this is the block's rank in its cluster.
    define_coordinate(ops, "nvg.cluster_id", Coordinate::Rank, |_| Some(0));
    define_coordinate(ops, "nvg.warp_id", Coordinate::Warp, |_| Some(0));
    ops.add("nvg.wgmma", multiply);
    ops.add("nvg.wgmma_wait_group", |cx| {
        groups::wait(
            cx,
            Queue::Wgmma,
            setting(cx.op(), "pendings").unwrap_or(0) as u64,
        );
        Flow::result(cx.take(0)?)
    });
    ops.add("nvg.ld_acquire", |cx| {
        if !optional_operand(cx, 1)?.map_or(Ok(true), |mask| mask.to_bool("the mask"))? {
            return Flow::result(Value::filled(cx.result_type(0), Fill::Undef, cx.layout())?);
        }
        Flow::result(cx.atomic_load(
            cx.operand(0)?.pointer()?,
            cx.result_type(0),
            atomic(cx.op())?,
        )?)
    });
}

fn multiply(cx: &mut OpContext<'_>) -> Step {
    const TYPES: [&str; 8] = ["s8", "s32", "e4m3", "e5m2", "f16", "bf16", "tf32", "f32"];
    let op = cx.op();
    let number = |name| setting(op, name).unwrap_or(0).clamp(0, 1 << 16) as usize;
    let entry = |name| {
        Entry::from_name(TYPES[number(name)])
            .ok_or_else(|| Stop::invalid("an unknown element type"))
    };
    let product = Product::new(
        ["m", "n", "k"].map(number),
        entry("eltTypeA")?,
        entry("eltTypeB")?,
        entry("eltTypeC")?,
    );
    // Only types of 16 bits can be transposed. A lies by rows if it is not, and B by columns.
    let descriptor = |cx: &mut OpContext<'_>, index: usize| {
        let is_transposed =
            product.a.width() == 16 && number(["layoutA", "layoutB"][index]) != index;
        Descriptor::decode(
            cx,
            cx.operand(index)?.to_u64("the descriptor")?,
            is_transposed,
        )
    };
    let a = match cx.operand(0)? {
        Value::Number(_) => Left::Shared(descriptor(cx, 0)?),
        registers => Left::Registers(unpack(&[registers], product.a.width())?),
    };
    let b = descriptor(cx, 1)?;
    let adds = cx.operand(2)?.to_bool("whether to add")?;
    let sums = optional_operand(cx, 3)?
        .filter(|_| adds)
        .map(|sums| unpack(&[sums], product.c.width()))
        .transpose()?;
    wgmma::multiply(cx, product, a, b, sums, |cx, sums: Vec<_>| {
        Flow::result(pack(&sums, cx.result_type(0))?)
    })
}

/// One thread's part of a value whose type is Triton's.
struct Part(Value);

fn is_of_triton(ty: &Type) -> bool {
    match ty.kind() {
        TypeKind::Tensor {
            encoding: Some(layout),
            ..
        } => layout
            .as_dialect()
            .is_some_and(|attr| attr.name.starts_with("ttg.")),
        TypeKind::Dialect(item) => item.name.starts_with("ttg.") || item.name.starts_with("tt."),
        _ => false,
    }
}

/// Whether just one of the two types is Triton's.
fn is_lowering(from: &Type, to: &Type) -> bool {
    is_of_triton(from) != is_of_triton(to)
}

/// Runs the `unrealized_conversion_cast`, if it is between such types.
pub(crate) fn claim_cast(cx: &mut OpContext<'_>) -> Option<Step> {
    let op = cx.op();
    let types = || {
        op.operands()
            .zip(op.results())
            .map(|(from, to)| (from.ty(), to.ty()))
    };
    if op.operands().len() != op.results().len() || !types().any(|(from, to)| is_lowering(from, to))
    {
        return None;
    }
    let convert_operand = |(index, (from, to))| {
        let value = cx.operand(index)?;
        let converted = match is_lowering(from, to) {
            true => cast(&value, from, to),
            false => convert(cx, &value, from, to)?,
        };
        converted.ok_or_else(|| Stop::unsupported(format!("a conversion from ({from}) to ({to})")))
    };
    let results: Result<_, Stop> = types().enumerate().map(convert_operand).collect();
    Some(results.map(Flow::Next))
}

/// A part can only be cast back.
fn cast(value: &Value, from: &Type, to: &Type) -> Option<Value> {
    if from.is_address() && to.is_address() {
        Some(value.clone())
    } else if is_of_triton(to) {
        Some(Value::from_opaque(Part(value.clone())))
    } else {
        value.opaque::<Part>().ok().map(|part| part.0.clone())
    }
}
