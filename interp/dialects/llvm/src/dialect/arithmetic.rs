//! The binary, comparison and conversion instructions.

use mliri_kit::lanewise::{self, lane_width};
use mliri_kit::{bitcast, float, integer, select};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Pointer, Tensor, Value};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::Signedness::{Signed, Unsigned};
use mliri_semantics::float::{BinaryOp as Float, UnaryOp};
use mliri_semantics::int::{self, BinaryOp as Int};
use mliri_semantics::{Env, Number, Word};

use super::address_space;

pub(super) const INTEGER_BINARY: [(&str, Int); 13] = [
    ("add", Int::Add),
    ("sub", Int::Sub),
    ("mul", Int::Mul),
    ("udiv", Int::UDiv),
    ("sdiv", Int::SDiv),
    ("urem", Int::URem),
    ("srem", Int::SRem),
    ("shl", Int::Shl),
    ("lshr", Int::LShr),
    ("ashr", Int::AShr),
    ("and", Int::And),
    ("or", Int::Or),
    ("xor", Int::Xor),
];

pub(super) const FLOAT_BINARY: [(&str, Float); 5] = [
    ("fadd", Float::Add),
    ("fsub", Float::Sub),
    ("fmul", Float::Mul),
    ("fdiv", Float::Div),
    ("frem", Float::Rem),
];

pub(super) fn register(ops: &mut Ops) {
    for (name, op) in INTEGER_BINARY {
        integer::define_binary(ops, &format!("llvm.{name}"), op);
    }
    for (name, op) in FLOAT_BINARY {
        float::define_binary(ops, &format!("llvm.{name}"), op);
    }
    float::define_unary(ops, "llvm.fneg", UnaryOp::Neg);
    integer::define_compare(ops, "llvm.icmp");
    float::define_compare(ops, "llvm.fcmp");
    select::define_select(ops, "llvm.select");
    ops.add("llvm.freeze", |cx| {
        let value = cx.take(0)?;
        Flow::result(freeze(&value, cx)?)
    });

    integer::define_cast(ops, "llvm.trunc", Unsigned);
    integer::define_cast(ops, "llvm.zext", Unsigned);
    integer::define_cast(ops, "llvm.sext", Signed);
    float::define_convert(ops, "llvm.fpext");
    float::define_convert(ops, "llvm.fptrunc");
    float::define_from_int(ops, "llvm.sitofp", Signed);
    float::define_from_int(ops, "llvm.uitofp", Unsigned);
    float::define_to_int(ops, "llvm.fptosi", Signed);
    float::define_to_int(ops, "llvm.fptoui", Unsigned);
    bitcast::define_bitcast(ops, "llvm.bitcast");
    ops.add("llvm.ptrtoint", |cx| {
        let from = pointer_width(cx, cx.operand_type(0));
        let to = lane_width(cx.result_type(0))?;
        let pointers = cx.operand(0)?;
        Flow::result(lanewise::map([&pointers], &mut |[lane]| {
            Ok(pointer_to_int(lane.pointer()?, from, to, &mut cx.env).into())
        })?)
    });
    ops.add("llvm.inttoptr", |cx| {
        let width = pointer_width(cx, cx.result_type(0));
        let numbers = cx.operand(0)?;
        let pointer = lanewise::map([&numbers], &mut |[lane]| {
            Ok(int_to_pointer(lane.number()?, width, cx).into())
        })?;
        super::calls::checked_dereferenceable(cx, pointer)
    });
    ops.add("llvm.addrspacecast", cast_address_space);
}

pub(super) fn pointer_width(cx: &OpContext<'_>, ty: &mliri_ir::Type) -> u32 {
    cx.layout().pointer_width(address_space(ty)).min(64)
}

fn resize(number: &Number, to: u32, env: &mut Env) -> Number {
    int::cast(
        integer::resizing(number.width(), to, Unsigned),
        to,
        int::Flags::NONE,
        number,
        env,
    )
}

pub(super) fn pointer_to_int(
    pointer: Pointer,
    pointer_width: u32,
    to: u32,
    env: &mut Env,
) -> Number {
    resize(
        &Number::from_word(64, pointer.to_bits()).extract(0, pointer_width),
        to,
        env,
    )
}

pub(super) fn int_to_pointer(
    number: &Number,
    pointer_width: u32,
    cx: &mut OpContext<'_>,
) -> Pointer {
    let address = resize(number, pointer_width, &mut cx.env)
        .word()
        .unwrap_or(Word::undef(64));
    cx.memory.pointer_from_bits(address)
}

/// All address spaces see one memory, so a cast keeps the address. Memory in a narrow space has a
/// low one.
fn cast_address_space(cx: &mut OpContext<'_>) -> Step {
    let width = pointer_width(cx, cx.result_type(0));
    Flow::result(lanewise::map(
        [&cx.operand(0)?],
        &mut |[lane]| match lane.pointer()? {
            pointer if pointer.is_defined() && pointer.address() > int::mask(width) => {
                Err(Stop::unsupported(format!(
                    "a cast to a {width}-bit address space of memory that lies outside it"
                )))
            }
            pointer => Ok(pointer.into()),
        },
    )?)
}

/// LangRef, `freeze`: each poison or undef part becomes an arbitrary but fixed value.
fn freeze(value: &Value, cx: &mut OpContext<'_>) -> Result<Value> {
    Ok(match value {
        _ if value.is_defined() => value.clone(),
        Value::Number(number) => mliri_semantics::freeze(number, &mut cx.env).into(),
        Value::Pointer(pointer) => {
            let address =
                mliri_semantics::freeze(&Number::from_word(64, pointer.to_bits()), &mut cx.env);
            Pointer::from_bits(address.word().unwrap_or_default()).into()
        }
        Value::Fields(fields) => Value::from_fields(
            fields
                .iter()
                .map(|field| freeze(field, cx))
                .collect::<Result<_>>()?,
        ),
        Value::Tensor(tensor) => {
            Tensor::from_fn(tensor.shape(), |index| freeze(&tensor.get(index), cx))?.into()
        }
        Value::MemRef(_) | Value::Opaque(_) => value.clone(),
    })
}
