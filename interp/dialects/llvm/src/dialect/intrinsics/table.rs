//! The intrinsics by name. Each is an entry of the op table, under its name with `@` in front.

use std::sync::Arc;

use mliri_ir::{Attr, Op};
use mliri_machine::program::Program;
use mliri_machine::registry::{OpDef, Ops};
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::Value;
use mliri_machine::{OpContext, Step};

use super::signature;

pub(super) fn register(ops: &mut Ops) {
    ops.add("llvm.call_intrinsic", |cx| run_named(cx, named_by(cx.op())))
        .decode(|decoder, op| find(decoder.program, named_by(op))?.decode.as_ref()?(decoder, op))
        .partial("intrinsics of CPU targets and code generators, and those that need a language runtime, a stack frame or metadata");
}

/// An intrinsic that has no op. `name` is as in LangRef with no type suffix, and `run` may rely on
/// [`signature`].
pub(crate) fn add<'o>(
    ops: &'o mut Ops,
    name: &str,
    signature: &str,
    run: impl Fn(&mut OpContext<'_>) -> Step + Send + Sync + 'static,
) -> &'o mut OpDef {
    ops.add(&format!("@{name}"), checked(signature, run))
}

/// An intrinsic that means what an op does whose operands are its first arguments.
pub(crate) fn alias(ops: &mut Ops, name: &str, signature: &str, op_name: &str) {
    let (op_name, types): (Arc<str>, Box<str>) = (op_name.into(), signature.into());
    let decoded = op_name.clone();
    let run = move |cx: &mut OpContext<'_>| match cx.program().registry().find_op(&op_name) {
        Some(def) => (def.run)(cx),
        None => Err(Stop::unsupported(format!("the op `{op_name}`"))),
    };
    add(ops, name, signature, run).decode(move |decoder, op| {
        signature::check(op, &types).ok()?;
        decoder
            .program
            .registry()
            .find_op(&decoded)?
            .decode
            .as_ref()?(decoder, op)
    });
}

/// The name of the op for an intrinsic, where MLIR follows its usual rule.
pub(super) fn op_name(name: &str) -> String {
    name.replacen("llvm.", "llvm.intr.", 1)
}

/// An op that checks its types as the intrinsic would.
pub(super) fn add_op<'o>(
    ops: &'o mut Ops,
    name: &str,
    signature: &str,
    run: impl Fn(&mut OpContext<'_>) -> Step + Send + Sync + 'static,
) -> &'o mut OpDef {
    ops.add(name, checked(signature, run))
}

/// An intrinsic and its op, which one of the `define_…` functions of `common` defines.
pub(super) fn define_with_op(
    ops: &mut Ops,
    name: &str,
    signature: &str,
    define: impl FnOnce(&mut Ops, &str),
) {
    define(ops, &op_name(name));
    alias(ops, name, signature, &op_name(name));
}

/// As [`define_with_op`], for an intrinsic that has no op.
pub(super) fn add_defined(
    ops: &mut Ops,
    name: &'static str,
    signature: &str,
    define: impl FnOnce(&mut Ops, &str),
) {
    let mut defined = Ops::default();
    define(&mut defined, name);
    add(ops, name, signature, move |cx| {
        (defined.find(name).ok_or_else(|| unknown(name))?.run)(cx)
    });
}

/// An intrinsic and its op.
pub(crate) fn add_with_op<'o>(
    ops: &'o mut Ops,
    name: &str,
    signature: &str,
    run: impl Fn(&mut OpContext<'_>) -> Step + Send + Sync + 'static,
) -> &'o mut OpDef {
    alias(ops, name, signature, &op_name(name));
    add_op(ops, &op_name(name), signature, run)
}

fn checked<F: Fn(&mut OpContext<'_>) -> Step + Send + Sync + 'static>(
    signature: &str,
    run: F,
) -> impl Fn(&mut OpContext<'_>) -> Step + Send + Sync + use<F> {
    struct Checked;
    let types: Box<str> = signature.into();
    move |cx| {
        cx.cached(|op| signature::check(op, &types).map(|()| Checked))?;
        run(cx)
    }
}

fn named_by(op: Op<'_>) -> &str {
    op.attr("intrin").and_then(Attr::as_str).unwrap_or_default()
}

/// Whether a part of a name is a mangled type, such as `i32`, `v4f32`, `nxv2p0` or `sl_i32i1s`.
fn is_mangled_type(part: &str) -> bool {
    let sized = |prefix| {
        part.strip_prefix(prefix)
            .is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
    };
    ["i", "f", "bf", "ppcf", "p", "v", "nxv", "a"]
        .into_iter()
        .any(sized)
        || ["s_", "sl_"].iter().any(|prefix| part.starts_with(prefix))
}

fn find(program: &Program, name: &str) -> Option<&'static OpDef> {
    let key = if name.starts_with("llvm.nvvm.") {
        "@llvm.nvvm".into()
    } else {
        format!("@{name}")
    };
    let mut key = &*key;
    loop {
        if let Some(def) = program.registry().find_op(key) {
            return def.suits(program.subgroup_size()).then_some(def);
        }
        key = key
            .rsplit_once('.')
            .filter(|(_, suffix)| is_mangled_type(suffix))?
            .0;
    }
}

fn unknown(name: &str) -> Stop {
    Stop::unsupported(format!("the intrinsic `{name}`"))
}

fn run_named(cx: &mut OpContext<'_>, name: &str) -> Step {
    struct Found(&'static OpDef);
    (cx.cached(|_| {
        find(cx.program(), name)
            .map(Found)
            .ok_or_else(|| unknown(name))
    })?
    .0
    .run)(cx)
}

/// Runs the op that calls the declared function `name`, which starts with `llvm.`, as that
/// intrinsic.
pub(crate) fn call_declared(cx: &mut OpContext<'_>, name: &str, arguments: &[Value]) -> Step {
    let op = cx.op();
    if op.resolve_attr("callee").and_then(Op::symbol_name) != Some(name) {
        return Err(Stop::invalid(format!(
            "the intrinsic `{name}` can only be called directly"
        )));
    }
    restore_operands(cx, arguments)?;
    run_named(cx, name)
}

/// Puts back the arguments that the call moved out of the frame.
fn restore_operands(cx: &mut OpContext<'_>, arguments: &[Value]) -> Result<()> {
    for (id, argument) in cx.op().operand_ids().iter().zip(arguments) {
        if cx.thread.read(*id).is_none() {
            cx.thread
                .write(&[*id], [argument.clone()].into_iter().collect())?;
        }
    }
    Ok(())
}
