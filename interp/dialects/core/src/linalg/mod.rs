//! The `linalg` dialect. Every structured op means one thing: its body runs at each point of its
//! loop nest.

mod columns;
mod dataflow;
mod nest;
mod packing;
mod plan;
mod points;
mod regrouping;
mod softmax;
mod staging;
mod trace;
mod whole;
mod winograd;

use mliri_kit::control;
use mliri_machine::Flow;
use mliri_machine::lanes::Traced;
use mliri_machine::registry::Ops;

use self::packing::{Pack, Unpack};
use self::plan::Plan;
use self::softmax::Softmax;
use self::winograd::{Transform, Winograd};

pub fn register(ops: &mut Ops) {
    control::define_yield(ops, "linalg.yield");
    // The op around it has put the result in place.
    ops.add("linalg.index", |cx| {
        Flow::result(cx.value(cx.op().result(0))?)
    })
    .has_preset_result()
    .traces(
        |_| Ok(()),
        |(), t| Traced::result(t.value(t.op().result(0).id())?),
    );
    ops.define("linalg.pack", Pack::prepare, Pack::run);
    ops.define("linalg.unpack", Unpack::prepare, Unpack::run);
    ops.define("linalg.softmax", Softmax::prepare, Softmax::run);
    for (name, transform) in [
        ("linalg.winograd_filter_transform", Transform::Filter),
        ("linalg.winograd_input_transform", Transform::Input),
        ("linalg.winograd_output_transform", Transform::Output),
    ] {
        ops.define(
            name,
            move |op| Winograd::prepare(op, transform),
            Winograd::run,
        );
    }
    // Every other op of the dialect is a structured one.
    for name in mliri_ir::known_ops_of("linalg") {
        if ops.find(name).is_none() {
            ops.define(name, Plan::prepare, points::structured)
                .traces(Plan::prepare, trace::structured);
        }
    }
    ops.def("linalg.generic")
        .intercept(crate::scf::iree::skip_copy_in_place);
    ops.keep_no_operands_except(&[]);
}
