//! The `index` dialect.

use mliri_kit::integer;
use mliri_machine::registry::Ops;
use mliri_machine::value::Value;
use mliri_semantics::Signedness::{Signed, Unsigned};
use mliri_semantics::int::BinaryOp;

use crate::{arith, narrow_index};

const BINARY: [(&str, BinaryOp); 20] = [
    ("index.add", BinaryOp::Add),
    ("index.sub", BinaryOp::Sub),
    ("index.mul", BinaryOp::Mul),
    ("index.divs", BinaryOp::SDiv),
    ("index.divu", BinaryOp::UDiv),
    ("index.ceildivs", BinaryOp::CeilDivS),
    ("index.ceildivu", BinaryOp::CeilDivU),
    ("index.floordivs", BinaryOp::FloorDivS),
    ("index.rems", BinaryOp::SRemWrap),
    ("index.remu", BinaryOp::URem),
    ("index.maxs", BinaryOp::SMax),
    ("index.maxu", BinaryOp::UMax),
    ("index.mins", BinaryOp::SMin),
    ("index.minu", BinaryOp::UMin),
    ("index.shl", BinaryOp::Shl),
    ("index.shrs", BinaryOp::AShr),
    ("index.shru", BinaryOp::LShr),
    ("index.and", BinaryOp::And),
    ("index.or", BinaryOp::Or),
    ("index.xor", BinaryOp::Xor),
];

pub fn register(ops: &mut Ops) {
    for (name, op) in BINARY {
        integer::define_binary(ops, name, op);
    }
    integer::define_compare(ops, "index.cmp");
    integer::define_cast(ops, "index.casts", Signed);
    integer::define_cast(ops, "index.castu", Unsigned);
    ops.constant("index.constant", arith::constant);
    ops.constant("index.bool.constant", arith::constant);
    ops.constant("index.sizeof", |op, program| {
        Ok(Value::index(program.layout().index_type_width(op).into()))
    });
    for name in BINARY
        .map(|(name, _)| name)
        .into_iter()
        .chain(["index.cmp", "index.casts"])
    {
        narrow_index::follow_target(ops.def(name), Signed);
    }
    narrow_index::follow_target(ops.def("index.castu"), Unsigned);
}
