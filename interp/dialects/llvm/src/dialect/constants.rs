//! The ops that give a constant.

use mliri_ir::Op;
use mliri_machine::plan::OpView;
use mliri_machine::program::Program;
use mliri_machine::registry::Ops;
use mliri_machine::stop::Result;
use mliri_machine::value::{Fill, Value};
use mliri_semantics::{Cause, Poison};

pub(super) fn register(ops: &mut Ops) {
    ops.constant("llvm.mlir.constant", literal);
    ops.constant("llvm.mlir.zero", zero);
    ops.constant("llvm.mlir.none", zero);
    ops.constant("llvm.mlir.undef", undef);
    ops.constant("llvm.mlir.poison", poison);
}

fn literal(op: Op<'_>, program: &Program) -> Result<Value> {
    let op = OpView::new(op, program);
    let value = op.required("value")?;
    Value::from_attr(value, op.result_type()?, program.module(), program.layout())
}

fn zero(op: Op<'_>, program: &Program) -> Result<Value> {
    Value::filled(op.result(0).ty(), Fill::Zero, program.layout())
}

fn undef(op: Op<'_>, program: &Program) -> Result<Value> {
    Value::filled(op.result(0).ty(), Fill::Undef, program.layout())
}

fn poison(op: Op<'_>, program: &Program) -> Result<Value> {
    let poison = Poison {
        cause: Cause::Constant,
        op: op.id().0,
    };
    Value::filled(op.result(0).ty(), Fill::Poison(poison), program.layout())
}
