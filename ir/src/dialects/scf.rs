//! The `scf` dialect.

use rustc_hash::FxHashSet;

use super::checks::{
    group, integers, loop_carries, region_takes, region_yields, regions_give_results, types_of,
};
use super::shaped::dynamic_count;
use crate::builder::{Draft, ValueName};
use crate::module::{Op, Value};
use crate::schema::{Verdict, ensure};
use crate::syntax::Word::Hook;
use crate::syntax::{Argument, Dialect, EmptyRegion, Parsed, Parser, Row, row};
use crate::uniqued::{Type, TypeKind};

pub(super) const DIALECT: Dialect<'_> = Dialect {
    name: "scf",
    rows: &[ROWS],
    words: &[
        Hook("for", for_header),
        Hook("while", while_header),
        Hook("counters", counters),
        Hook("forall_bounds", forall_bounds),
        Hook("shared_outs", |parser, op, _| {
            carried_values(parser, op, "shared_outs")
        }),
        Hook("forall_body", forall_body),
        Hook("reductions", reductions),
        Hook("switch_regions", switch_regions),
    ],
};

#[rustfmt::skip]
const ROWS: &[Row] = &[
    row("scf.yield",
        "(values*) terminator in(scf.execute_region, scf.for, scf.if, scf.index_switch, scf.while)",
        "@attrs @typed(values)"),
    row("scf.if",
        "(condition: i1) -> (outputs*) &then:1 &else:? ends(scf.yield)",
        "%condition @arrow(outputs) &then (? else &else )? @attrs").verify(&[branches]),
    row("scf.index_switch",
        "(value: index) {cases: array<i64>} -> (outputs*) &default:1 &cases*:1 ends(scf.yield)",
        "%value @attrs (? -> !outputs )? @switch_regions").verify(&[branches, switch]),
    row("scf.execute_region",
        "{no_inline: unit} -> (outputs*) &body",
        "@arrow(outputs) no_inline=no_inline &body @attrs").verify(&[branches, has_body]),
    row("scf.for",
        "(lower: int | index, upper = lower, step = lower, inits*) {unsignedCmp: unit} -> (outputs* = inits)
         &body:1 ends(scf.yield)",
        "unsigned=unsignedCmp @for &body @attrs").verify(&[for_loop]),
    row("scf.while", "(inits*) -> (outputs*) &before:1 &after:1", "@while &before do &after @attributes")
        .verify(&[while_loop]),
    row("scf.condition", "(condition: i1, values*) terminator in(scf.while)", "( %condition ) @attrs @typed(values)"),
    row("scf.parallel",
        "(lower*: index, upper* = lower, step* = lower, inits*) {unsignedCmp: unit} -> (outputs* = inits)
         &body:1 ends(scf.reduce)",
        "unsigned=unsignedCmp @counters = ( %lower ) to ( %upper ) step ( %step ) (? init ( %inits ) )? @arrow(outputs) &body @attrs")
        .verify(&[parallel]),
    row("scf.reduce",
        "(values*) &reductions*:1 ends(scf.reduce.return) terminator in(scf.parallel)",
        "(? ( @typed(values) ) )? @reductions @attrs").verify(&[reduce]),
    row("scf.reduce.return", "(value) terminator in(scf.reduce)", "%value @attrs : !value"),
    row("scf.forall",
        "(lower*: index, upper*: index, step*: index, inits*: ranked_tensor)
         {staticLowerBound: array<i64>, staticUpperBound: array<i64>, staticStep: array<i64>, mapping?: [any]}
         -> (outputs* = inits) &body:1 ends(scf.forall.in_parallel)",
        "@counters @forall_bounds @shared_outs @forall_body @attrs").verify(&[forall]),
    row("scf.forall.in_parallel", "&body:1 terminator no_terminator graph in(scf.forall)", "&body @attrs")
        .verify(&[in_parallel]),
];

/// `(%argument = %initial, …)`: adds operands to the group `inits`, and returns the names of the
/// arguments.
pub(super) fn assignments(parser: &mut Parser<'_>, op: &mut Draft) -> Parsed<Vec<ValueName>> {
    parser.list("(", ")", |parser| {
        let name = parser.value_name()?;
        parser.expect("=")?;
        op.group("inits").uses.push(parser.operand()?);
        Ok(name)
    })
}

/// Gives the next region an argument for each of `inits`, whose types have been read.
fn declare(parser: &mut Parser<'_>, op: &mut Draft, names: Vec<ValueName>) -> Parsed<()> {
    let types = op.group("inits").types.clone();
    if names.len() != types.len() {
        let message = format!(
            "carries {} values, but has {} types",
            names.len(),
            types.len()
        );
        return Err(parser.op_error(op, message));
    }
    for (name, ty) in names.into_iter().zip(types) {
        parser.entry_arguments.push(Argument::new(name, ty));
    }
    Ok(())
}

/// An optional `keyword(%argument = %initial, …) -> (types)`.
pub(super) fn carried_values(parser: &mut Parser<'_>, op: &mut Draft, keyword: &str) -> Parsed<()> {
    if !parser.eat(keyword) {
        return Ok(());
    }
    let names = assignments(parser, op)?;
    if parser.eat("->") {
        parser.result_types(&mut op.group("inits").types)?;
    }
    declare(parser, op, names)
}

/// `%i = %lower to %upper step %step iter_args(…) -> (types) : type`.
fn for_header(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    let counter = parser.value_name()?;
    for (token, group) in [("=", "lower"), ("to", "upper"), ("step", "step")] {
        parser.expect(token)?;
        op.group(group).uses.push(parser.operand()?);
    }
    carried_values(parser, op, "iter_args")?;
    let ty = if parser.eat(":") {
        parser.ty()?
    } else {
        parser.make().index_type()
    };
    op.group("lower").types.push(ty.clone());
    parser.entry_arguments.insert(0, Argument::new(counter, ty));
    Ok(())
}

/// `(%argument = %initial, …) : (types) -> types`.
pub(super) fn while_header(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    let names = if parser.sees("(") {
        assignments(parser, op)?
    } else {
        Vec::new()
    };
    parser.expect(":")?;
    parser.parenthesized_types(&mut op.group("inits").types)?;
    parser.expect("->")?;
    parser.result_types(&mut op.group("outputs").types)?;
    declare(parser, op, names)
}

/// `(%i, %j)`: induction variables.
pub(super) fn counters(parser: &mut Parser<'_>, _: &mut Draft, _: &[&str]) -> Parsed<()> {
    let index = parser.make().index_type();
    parser.entry_arguments = parser.list("(", ")", |parser| {
        Ok(Argument::new(parser.value_name()?, index.clone()))
    })?;
    Ok(())
}

/// For each group of operands of an `scf.forall` that holds bounds: its keyword, name and
/// attribute.
const FORALL_BOUNDS: [[&str; 3]; 3] = [
    ["=", "lower", "staticLowerBound"],
    ["to", "upper", "staticUpperBound"],
    ["step", "step", "staticStep"],
];

/// `in (upper)`, or `= (lower) to (upper) step (step)`.
fn forall_bounds(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    let is_normalized = parser.eat("in");
    for [keyword, group, attribute] in FORALL_BOUNDS {
        if !is_normalized {
            parser.expect(keyword)?;
        }
        let values = match group {
            "lower" | "step" if is_normalized => {
                vec![i64::from(group == "step"); parser.entry_arguments.len()]
            }
            _ => parser.mixed_list("(", ")", &mut op.group(group).uses)?,
        };
        op.set(parser.make(), attribute, |make| {
            make.dense_array(64, &values)
        });
    }
    Ok(())
}

/// The implicit terminator has a region of its own.
fn forall_body(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    const TERMINATOR: &str = "scf.forall.in_parallel";
    parser.region(op, EmptyRegion::OneBlock)?;
    let block = parser.last_block(op);
    let builder = parser.builder_after(op);
    let last = builder.module.block(block).terminator();
    if last.is_some_and(|last| last.name() == TERMINATOR) {
        return Ok(());
    }
    let mut terminator = builder.start_implied_op(op, TERMINATOR)?;
    let region = builder.add_region(&mut terminator);
    builder.add_block(region, &[]);
    builder.append_op(block, terminator).map(drop)
}

/// A region for each operand, with commas between them.
fn reductions(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    if op.operand_count() == 0 {
        Ok(())
    } else {
        parser.separated(|parser| parser.region(op, EmptyRegion::NoBlocks))
    }
}

/// `case 1 {…} case 2 {…} default {…}`. The default is the op's first region.
fn switch_regions(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    let mut cases = Vec::new();
    while parser.eat("case") {
        cases.push(parser.integer()?);
        parser.terminated_region(op, "scf.yield")?;
    }
    parser.expect("default")?;
    parser.terminated_region(op, "scf.yield")?;
    op.regions.rotate_right(1);
    op.set(parser.make(), "cases", |make| make.dense_array(64, &cases));
    Ok(())
}

fn branches(op: Op<'_>) -> Verdict {
    regions_give_results(op, "scf.yield")
}

fn has_body(op: Op<'_>) -> Verdict {
    ensure!(op.region(0).entry().is_some(), "needs at least one block");
    Ok(())
}

fn switch(op: Op<'_>) -> Verdict {
    let cases = integers(op, "cases");
    let regions = op.regions().len() - 1;
    ensure!(
        cases.len() == regions,
        "has {regions} case regions, but {} case values",
        cases.len()
    );
    let mut seen = FxHashSet::default();
    for case in cases {
        ensure!(seen.insert(case), "has the case {case} twice");
    }
    Ok(())
}

fn for_loop(op: Op<'_>) -> Verdict {
    let carried = types_of(op.results());
    loop_carries(op, &[op.operand(0).ty()], &carried)?;
    region_yields(op.region(0), "scf.yield", &carried)
}

fn while_loop(op: Op<'_>) -> Verdict {
    let carried = types_of(op.operands());
    let results = types_of(op.results());
    for (region, name) in op.regions().zip(["scf.condition", "scf.yield"]) {
        let last = region.entry().and_then(|block| block.terminator());
        ensure!(
            last.is_some_and(|last| last.name() == name),
            "needs one region to end in '{name}'"
        );
    }
    let before = op.region(0);
    let after = op.region(1);
    let condition = Type::integer(1);
    region_takes(before, &carried)?;
    region_yields(
        before,
        "scf.condition",
        &[&[&condition], &*results].concat(),
    )?;
    region_takes(after, &results)?;
    region_yields(after, "scf.yield", &carried)
}

fn parallel(op: Op<'_>) -> Verdict {
    let counters = types_of(op.operands().take(group(op, "lower").len()));
    ensure!(
        !counters.is_empty(),
        "needs at least one induction variable"
    );
    region_takes(op.region(0), &counters)?;
    region_yields(op.region(0), "scf.reduce", &types_of(op.results()))
}

fn reduce(op: Op<'_>) -> Verdict {
    ensure!(
        op.regions().len() == op.operands().len(),
        "needs one region for each operand"
    );
    for (region, ty) in op.regions().zip(op.operands().map(Value::ty)) {
        region_takes(region, &[ty, ty])?;
        region_yields(region, "scf.reduce.return", &[ty])?;
    }
    Ok(())
}

fn forall(op: Op<'_>) -> Verdict {
    let rank = integers(op, "staticStep").len();
    for [_, operands, name] in FORALL_BOUNDS {
        let values = integers(op, name);
        ensure!(
            values.len() == rank,
            "needs as many lower bounds, upper bounds and steps"
        );
        ensure!(
            dynamic_count(values) == group(op, operands).len(),
            "needs an operand for each dynamic entry of '{name}'"
        );
    }
    let index = Type::new(TypeKind::Index);
    loop_carries(op, &vec![&index; rank], &types_of(op.results()))
}

fn in_parallel(op: Op<'_>) -> Verdict {
    let shared = op.block().map_or(&[][..], |block| block.argument_ids());
    for insert in op.region(0).blocks().flat_map(|block| block.ops()) {
        let is_known = insert.name() == "tensor.parallel_insert_slice";
        ensure!(
            is_known || insert.traits().is_none(),
            "cannot hold a '{}'",
            insert.name()
        );
        ensure!(
            !is_known || shared.contains(&insert.operand_ids()[1]),
            "may only insert into the loop's 'shared_outs'"
        );
    }
    region_takes(op.region(0), &[])
}
