//! The `async` dialect.

use super::checks::{integer, region_takes, region_yields, same_types, types_of};
use super::func::{call, function, parts, referent, type_of};
use crate::builder::Draft;
use crate::module::{Op, Value};
use crate::schema::{Verdict, ensure};
use crate::syntax::Word::{Class, Derived, Hook, Text};
use crate::syntax::{Argument, Dialect, Parsed, Parser, Row, row};
use crate::uniqued::{DialectItem, Parameter, Type, TypeKind};

pub(super) const DIALECT: Dialect<'_> = Dialect {
    name: "async",
    rows: &[TASKS, COROUTINES, RUNTIME],
    words: &[
        Text("token", "!async.token"),
        Text("group", "!async.group"),
        Text("id", "!async.coro.id"),
        Text("handle", "!async.coro.handle"),
        Text("state", "!async.coro.state"),
        Class("future", "async value", |ty| ty.async_payload().is_some()),
        Derived("payload", |_, ty, _| {
            Ok(ty.async_payload().unwrap_or(ty).clone())
        }),
        Hook("inputs", inputs),
        Hook("awaited", awaited),
        Hook("storage", storage),
    ],
};

#[rustfmt::skip]
const TASKS: &[Row] = &[
    row("async.execute",
        "(after*: token, inputs*: future) -> (done: token, outputs*: future) &body:1 ends(async.yield)",
        "(? [ %after ] )? (? ?( @inputs )? @arrow(outputs) @attributes &body").verify(&[execute]),
    row("async.yield", "(values*) terminator in(async.execute)", "@typed(values) @attrs"),
    row("async.func",
        "{sym_name: name, function_type: type<function>, sym_visibility?: string, ..call_attributes}
         &body isolated implies_dialect",
        "@visibility #sym_name @function @attributes @body").verify(&[function, gives_futures]),
    row("async.return", "(values*) terminator in(async.func)", "@attrs @typed(values)").verify(&[returns]),
    row("async.call",
        "(arguments*) {callee: symbol, ..call_attributes} -> (outputs*: token | future)",
        "#callee ( %arguments ) @attrs : @signature")
        .verify(&[|op| call(op, type_of(referent(op, "callee", "async.func")?), 0)]),
    row("async.await", "(task: token | future) -> (value?)", "%task : @awaited @attrs").verify(&[gives_payload]),
    row("async.create_group async.runtime.create_group", "(size: index) -> (group: group)", "%size : !group @attrs"),
    row("async.add_to_group", "(task: token | future, group: group) -> (rank: index)", "%task , %group : !task @attrs"),
    row("async.await_all", "(group: group)", "%group @attrs"),
];

#[rustfmt::skip]
const COROUTINES: &[Row] = &[
    row("async.coro.id", "-> (id: id)", "@attrs"),
    row("async.coro.begin", "(id: id) -> (handle: handle)", "%id @attrs"),
    row("async.coro.free", "(id: id, handle: handle)", "%id , %handle @attrs"),
    row("async.coro.end async.runtime.resume", "(handle: handle)", "%handle @attrs"),
    row("async.coro.save", "(handle: handle) -> (state: state)", "%handle @attrs"),
    row("async.coro.suspend",
        "(state: state) ^suspend ^resume ^cleanup terminator",
        "%state , ^suspend , ^resume , ^cleanup @attrs"),
];

#[rustfmt::skip]
const RUNTIME: &[Row] = &[
    row("async.runtime.create", "-> (object: token | future)", "@attrs : !object"),
    row("async.runtime.set_available async.runtime.set_error", "(object: token | future)", "%object @attrs : !object"),
    row("async.runtime.is_error", "(object: token | future | group) -> (is_error: i1)", "%object @attrs : !object"),
    row("async.runtime.await", "(object: token | future | group)", "%object @attrs : !object"),
    row("async.runtime.await_and_resume",
        "(object: token | future | group, handle: handle)",
        "%object , %handle @attrs : !object"),
    row("async.runtime.store", "(value = payload(storage), storage: future)", "%value , %storage @attrs : @storage"),
    row("async.runtime.load", "(storage: future) -> (value = payload(storage))", "%storage @attrs : @storage"),
    row("async.runtime.add_to_group",
        "(object: token | future, group: group) -> (rank: index)",
        "%object , %group @attrs : !object"),
    row("async.runtime.add_ref async.runtime.drop_ref",
        "(object: token | future | group) {count: i64}",
        "%object @attrs : !object").verify(&[counts_references]),
    row("async.runtime.num_worker_threads", "-> (count: index)", "@attrs : !count"),
];

impl Type {
    /// The `T` of `!async.value<T>`.
    pub fn async_payload(&self) -> Option<&Type> {
        self.first_parameter("async.value")?.as_type()
    }
}

/// `(%future as %argument : !async.value<T>, …)`.
fn inputs(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    parser.delimited("(", ")", |parser| {
        op.group("inputs").uses.push(parser.operand()?);
        parser.expect("as")?;
        let Argument { name, ty, .. } = parser.argument()?;
        let payload = ty.async_payload().unwrap_or(&ty).clone();
        parser.entry_arguments.push(Argument::new(name, payload));
        op.group("inputs").types.push(ty);
        Ok(())
    })
}

fn awaited(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    let ty = parser.ty()?;
    op.group("value").types.extend(ty.async_payload().cloned());
    op.group("task").types.push(ty);
    Ok(())
}

/// `!async.value<T>`, or just `<T>`.
fn storage(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    let ty = if parser.sees("<") {
        let payload = parser.between("<", ">", Parser::ty)?;
        let parameters = vec![Parameter {
            key: None,
            value: parser.make().type_attr(payload),
        }];
        let name = parser.make().name("async.value");
        parser
            .make()
            .ty(TypeKind::Dialect(DialectItem { name, parameters }))
    } else {
        parser.ty()?
    };
    op.group("storage").types.push(ty);
    Ok(())
}

fn execute(op: Op<'_>) -> Verdict {
    region_takes(op.region(0), &payloads(op.operands().map(Value::ty)))?;
    region_yields(
        op.region(0),
        "async.yield",
        &payloads(op.results().map(Value::ty)),
    )
}

/// The types that the async values among `types` hold.
fn payloads<'m>(types: impl IntoIterator<Item = &'m Type>) -> Vec<&'m Type> {
    types.into_iter().filter_map(Type::async_payload).collect()
}

fn gives_payload(op: Op<'_>) -> Verdict {
    let result = op.results().next().map(Value::ty);
    ensure!(
        op.operand(0).ty().async_payload() == result,
        "must give the type that it awaits"
    );
    Ok(())
}

fn gives_futures(op: Op<'_>) -> Verdict {
    let [_, results] = parts(type_of(op));
    ensure!(!results.is_empty(), "must have a result");
    let values = &results[usize::from(results[0].is_dialect("async.token"))..];
    ensure!(
        values.iter().all(|ty| ty.async_payload().is_some()),
        "must give async values, after at most one token"
    );
    Ok(())
}

fn returns(op: Op<'_>) -> Verdict {
    let [_, results] = parts(op.parent().and_then(type_of));
    same_types(
        "what it returns",
        &types_of(op.operands()),
        &payloads(results),
    )
}

fn counts_references(op: Op<'_>) -> Verdict {
    ensure!(integer(op, "count") > 0, "needs a positive 'count'");
    Ok(())
}
