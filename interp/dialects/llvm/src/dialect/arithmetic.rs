//! The binary, comparison and conversion instructions on numbers, `select` and `freeze`.

use mliri_kit::{bitcast, float, integer, select};
use mliri_machine::Flow;
use mliri_machine::registry::Ops;
use mliri_machine::stop::Result;
use mliri_machine::value::{Pointer, Tensor, Value};
use mliri_semantics::Signedness::{Signed, Unsigned};
use mliri_semantics::float::{BinaryOp as Float, UnaryOp};
use mliri_semantics::int::BinaryOp as Int;
use mliri_semantics::{Env, Number};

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
    ops.define_on("llvm.freeze", ["arg"], |[arg], cx| {
        let value = cx.consume(arg)?;
        Flow::result(freeze(&value, &mut cx.env)?)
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
}

/// LangRef, `freeze`: each poison or undef part becomes an arbitrary but fixed value.
fn freeze(value: &Value, env: &mut Env) -> Result<Value> {
    Ok(match value {
        _ if value.is_defined() => value.clone(),
        Value::Number(number) => mliri_semantics::freeze(number, env).into(),
        Value::Pointer(pointer) => {
            let address = Number::from_word(64, pointer.to_bits());
            let frozen = mliri_semantics::freeze(&address, env);
            Pointer::from_bits(frozen.word().unwrap_or_default()).into()
        }
        Value::Fields(fields) => {
            let frozen = fields.iter().map(|field| freeze(field, env));
            Value::from_fields(frozen.collect::<Result<_>>()?)
        }
        Value::Tensor(tensor) => {
            Tensor::from_fn(tensor.shape(), |index| freeze(&tensor.get(index), env))?.into()
        }
        Value::MemRef(_) | Value::Opaque(_) => value.clone(),
    })
}
