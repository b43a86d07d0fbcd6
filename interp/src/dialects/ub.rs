//! The `ub` dialect.

use mliri_ir::Op;
use mliri_semantics::{Cause, Poison};

use super::common::control;
use crate::program::Program;
use crate::registry::Ops;
use crate::stop::{Result, Stop};
use crate::value::{Fill, Value};

pub(super) fn register(ops: &mut Ops) {
    ops.constant("ub.poison", poison);
    control::define_unreachable(ops, "ub.unreachable");
}

fn poison(op: Op<'_>, program: &Program) -> Result<Value> {
    // Another dialect's attribute may poison only a part.
    if let Some(value) = op.attr("value").filter(|value| {
        value
            .as_dialect()
            .is_none_or(|own| &*own.name != "ub.poison")
    }) {
        return Err(Stop::unsupported(format!("the kind of poison {value}")));
    }
    let poison = Poison {
        cause: Cause::Constant,
        op: op.id().0,
    };
    Value::filled(op.result(0).ty(), Fill::Poison(poison), program.layout())
}
