//! The `cf` dialect.

use mliri_kit::control;
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::{Flow, OpContext, Step};

pub fn register(ops: &mut Ops) {
    control::define_branch(ops, "cf.br");
    control::define_conditional_branch(ops, "cf.cond_br");
    control::define_switch(ops, "cf.switch");
    ops.define("cf.assert", Assert::prepare, Assert::run);
    ops.keep_no_operands_except(&[]);
}

/// Fails with the op's message unless the condition holds.
struct Assert {
    condition: Operand,
    message: String,
}

impl Assert {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let message = op.required("msg")?.as_bytes().unwrap_or_default();
        Ok(Self {
            condition: op.named("condition")?,
            message: format!("an assertion failed: {}", String::from_utf8_lossy(message)),
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        if cx.read(self.condition)?.to_bool("the asserted condition")? {
            return Flow::done();
        }
        control::fail(cx, Stop::trap(self.message.clone()))
    }
}
