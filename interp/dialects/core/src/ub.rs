//! The `ub` dialect.

use mliri_ir::Op;
use mliri_kit::control;
use mliri_machine::program::Program;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Fill, Value};
use mliri_semantics::{Cause, Poison};

pub fn register(ops: &mut Ops) {
    ops.constant("ub.poison", poison);
    control::define_unreachable(ops, "ub.unreachable");
}

/// A value of the result type, all of which is poison.
fn poison(op: Op<'_>, program: &Program) -> Result<Value> {
    // Another dialect's attribute may poison only a part.
    if let Some(kind) = op.attr("value")
        && kind
            .as_dialect()
            .is_none_or(|item| &*item.name != "ub.poison")
    {
        return Err(Stop::unsupported(format!("the kind of poison {kind}")));
    }
    let poison = Poison {
        cause: Cause::Constant,
        op: op.id().0,
    };
    Value::filled(op.result(0).ty(), Fill::Poison(poison), program.layout())
}
