//! The tasks of the `async` dialect.

use super::checks::{region_takes, region_yields};
use crate::module::Op;
use crate::parse::{Argument, Parsed, Parser};
use crate::syntax::Word::{Class, Hook, Text};
use crate::syntax::{Dialect, Draft, Row, Verdict, ensure, row};
use crate::types::{Type, TypeKind};

pub(super) const DIALECT: Dialect = Dialect {
    name: "async",
    rows: &[ROWS],
    words: &[
        Text("token", "!async.token"),
        Text("group", "!async.group"),
        Class("future", "async value", |ty| payload(ty).is_some()),
        Hook("inputs", inputs),
        Hook("awaited", awaited),
    ],
};

#[rustfmt::skip]
const ROWS: &[Row] = &[
    row("async.execute",
        "(after*: token, inputs*: future) -> (done: token, outputs*: future) &body:1 ends(async.yield)",
        "(? [ %after ] )? (? ?( @inputs )? @arrow(outputs) @attributes &body").verify(&[execute]),
    row("async.yield", "(values*) terminator in(async.execute)", "@typed(values) @attrs"),
    row("async.await", "(task: token | future) -> (value?)", "%task : @awaited @attrs").verify(&[gives_payload]),
    row("async.create_group", "(size: index) -> (group: group)", "%size : !group @attrs"),
    row("async.add_to_group", "(task: token | future, group: group) -> (rank: index)", "%task , %group : !task @attrs"),
    row("async.await_all", "(group: group)", "%group @attrs"),
];

/// The `T` of `!async.value<T>`.
fn payload(ty: &Type) -> Option<&Type> {
    let TypeKind::Dialect(item) = ty.kind() else { return None };
    item.parameters.first().filter(|_| ty.is_dialect("async.value"))?.value.as_type()
}

/// `(%future as %argument : !async.value<T>, …)`.
fn inputs<'s>(parser: &mut Parser<'s>, op: &mut Draft<'s>, _: &[&str]) -> Parsed<()> {
    parser.delimited("(", ")", |parser| {
        op.group("inputs").uses.push(parser.operand()?);
        parser.expect("as")?;
        let Argument { value, ty, .. } = parser.argument()?;
        op.arguments.push(Argument::new(value, payload(&ty).unwrap_or(&ty).clone()));
        op.group("inputs").types.push(ty);
        Ok(())
    })
}

fn awaited<'s>(parser: &mut Parser<'s>, op: &mut Draft<'s>, _: &[&str]) -> Parsed<()> {
    let ty = parser.ty()?;
    op.group("value").types.extend(payload(&ty).cloned());
    op.group("task").types.push(ty);
    Ok(())
}

fn execute(op: Op<'_>) -> Verdict {
    region_takes(op.region(0), &op.operands().filter_map(|own| payload(own.ty())).collect::<Vec<_>>())?;
    region_yields(op.region(0), "async.yield", &op.results().filter_map(|own| payload(own.ty())).collect::<Vec<_>>())
}

fn gives_payload(op: Op<'_>) -> Verdict {
    ensure!(
        payload(op.operand(0).ty()) == op.results().next().map(|own| own.ty()),
        "must give the type that it awaits"
    );
    Ok(())
}
