//! The `cf` dialect.

use mliri_kit::control;
use mliri_machine::Flow;
use mliri_machine::registry::Ops;
use mliri_machine::stop::Stop;

pub fn register(ops: &mut Ops) {
    control::define_branch(ops, "cf.br");
    control::define_conditional_branch(ops, "cf.cond_br");
    control::define_switch(ops, "cf.switch");
    ops.define_on("cf.assert", ["condition"], |[condition], cx| {
        if cx.read(condition)?.to_bool("the asserted condition")? {
            return Flow::done();
        }
        let message = String::from_utf8_lossy(cx.attr("msg")?.as_bytes().unwrap_or_default());
        control::fail(cx, Stop::trap(format!("an assertion failed: {message}")))
    });
    ops.keep_no_operands_except(&[]);
}
