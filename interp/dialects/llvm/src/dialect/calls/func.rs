//! LLVM's attributes on a `func.func`. Lowering copies them, so they are promises before it too.

use mliri_ir::{Attr, AttrKind, Op};
use mliri_machine::code::Callable;
use mliri_machine::plan::OpView;
use mliri_machine::registry::Ops;

use super::function::{self, Caller, Function, Return};
use super::values::ValuePromises;
use crate::dialect::attributes::array_attr;

/// Adds to the ops of `func`, which have been defined.
pub fn extend_func(ops: &mut Ops) {
    ops.def("func.func")
        .invoke(|cx, op, arguments| {
            let Promising(is_promising) = cx.program().cached(op, || Promising::of(op))?;
            if *is_promising {
                function::enter(cx, op, arguments, Caller::default())
            } else {
                cx.call_plainly(op, arguments, Vec::new())
            }
        })
        .callable(|op, program| {
            if Promising::of(op).0 {
                let function = Function::of(op, program).ok()?;
                return super::decode::callable_as(op, function, "func", program);
            }
            Callable::new(op, "func", program, |_, _| Some(Vec::new()))
        });
    ops.def("func.return")
        .intercept(|cx| {
            let plan = cx.prepared(|op| Ok(checked_return(op))).ok()?.as_ref()?;
            Some(plan.run(cx))
        })
        .decode_unless(|op| checked_return(op).is_some());
}

/// Whether a function has any attribute that could be one of LLVM's promises.
struct Promising(bool);

impl Promising {
    fn of(function: Op<'_>) -> Self {
        let is_llvm = |name: &str| name.starts_with("llvm.") && name != "llvm.emit_c_interface";
        let has_llvm_entry = |dictionary: &Attr| match dictionary.kind() {
            AttrKind::Dictionary(entries) => entries.iter().any(|(name, _)| is_llvm(name)),
            _ => false,
        };
        let mut names = function.attributes().iter().map(|(name, _)| &**name);
        let lists = ["arg_attrs", "res_attrs"].map(|list| array_attr(function, list));
        Self(
            names.any(|name| {
                is_llvm(name) || matches!(name, "passthrough" | "memory_effects" | "vscale_range")
            }) || lists.into_iter().flatten().any(has_llvm_entry),
        )
    }
}

/// The plan of a `func.return` that has something to check. Several results are lowered to one
/// struct, which loses their attributes.
fn checked_return(op: OpView<'_>) -> Option<Return> {
    let mut plan = Return::prepare(op).ok()?;
    if op.operands().len() != 1 {
        plan.promises = ValuePromises::default();
    }
    (plan.is_forbidden || !plan.promises.is_empty()).then_some(plan)
}
