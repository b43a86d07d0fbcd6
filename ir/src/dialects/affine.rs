//! The `affine` dialect. Which values may be dimensions or symbols is not checked: no op's meaning
//! rests on it.

use super::atomic_kinds::{ATOMIC_KIND, kind_name, suits};
use super::checks::{
    group, integers, items, loop_carries, region_takes, region_yields, regions_give_results,
    types_of,
};
use super::memref::verify::alignment;
use super::{scf, shaped};
use crate::builder::{Builder, Draft};
use crate::module::Op;
use crate::schema::{Verdict, ensure};
use crate::syntax::Word::{self, Hook};
use crate::syntax::pieces::{self, DYNAMIC};
use crate::syntax::{AffineOperands, Argument, Dialect, Parsed, Parser, Row, row};
use crate::uniqued::{AffineExpr, AffineMap, Attr, AttrKind, Dense, Interner, Type, TypeKind};

pub(super) const DIALECT: Dialect<'_> = Dialect {
    name: "affine",
    rows: &[ROWS],
    words: &[
        Word::Enum("reduction", &ATOMIC_KIND),
        Hook("applied", |parser, op, names| {
            let [group, attribute] = pieces::hook_arguments(names);
            applied(parser, op, group, attribute)
        }),
        Hook("for", for_header),
        Hook("counters", scf::counters),
        Hook("bounds", parallel_bounds),
        Hook("steps", steps),
        Hook("reductions", reductions),
        Hook("basis", basis),
        Hook("dma", dma),
    ],
};

#[rustfmt::skip]
const ROWS: &[Row] = &[
    row("affine.apply affine.min affine.max",
        "(inputs*: index) {map: affine_map} -> (result: index)",
        "@applied(inputs,map) @attrs").verify(&[apply]),
    row("affine.delinearize_index",
        "(linear: index, basis*: index) {static_basis: array<i64>} -> (indices*: index)",
        "%linear into @basis @attrs : !indices").verify(&[|op| fits_basis(op, op.results().len(), 1)]),
    row("affine.linearize_index",
        "(indices*: index, basis*: index) {static_basis: array<i64>, disjoint: unit} -> (linear: index)",
        "disjoint=disjoint [ %indices ] by @basis @attrs : !linear").verify(&[linearizes]),

    row("affine.yield", "(values*) terminator in(affine.for, affine.if, affine.parallel)", "@attrs @typed(values)"),
    row("affine.for",
        "(lower*: index, upper*: index, inits*) {lowerBoundMap: affine_map, upperBoundMap: affine_map, step: index := 1}
         -> (outputs* = inits) &body:1 ends(affine.yield)",
        "@for &body @attrs").verify(&[for_loop]),
    row("affine.if",
        "(inputs*: index) {condition: integer_set} -> (outputs*) &then:1 &else:? ends(affine.yield)",
        "@applied(inputs,condition) @arrow(outputs) &then (? else &else )? @attrs").verify(&[branch]),
    row("affine.parallel",
        "(inputs*: index)
         {reductions: [reduction] := [], lowerBoundsMap: affine_map, lowerBoundsGroups: elements,
          upperBoundsMap: affine_map, upperBoundsGroups: elements, steps: [i64]}
         -> (outputs*) &body:1 ends(affine.yield)",
        "@counters = @bounds(max,lowerBoundsMap,lowerBoundsGroups) to @bounds(min,upperBoundsMap,upperBoundsGroups)
         @steps (? reduce @reductions )? @arrow(outputs) &body @attrs").verify(&[parallel]),

    row("affine.load",
        "(memref: ranked_memref, inputs*: index) {map: affine_map, alignment?: i64} -> (result = element(memref))",
        "%memref @affine(inputs,map) @attrs : !memref").verify(&[alignment, |op| access(op, 0)]),
    row("affine.store",
        "(value = element(memref), memref: ranked_memref, inputs*: index) {map: affine_map, alignment?: i64}",
        "%value , %memref @affine(inputs,map) @attrs : !memref").verify(&[alignment, |op| access(op, 1)]),
    row("affine.vector_load",
        "(memref: ranked_memref, inputs*: index) {map: affine_map, alignment?: i64} -> (result: vector)",
        "%memref @affine(inputs,map) @attrs : !memref , !result")
        .verify(&[alignment, |op| access(op, 0), |op| shaped::same_element(op.operand(0).ty(), op.result(0).ty())]),
    row("affine.vector_store",
        "(value: vector, memref: ranked_memref, inputs*: index) {map: affine_map, alignment?: i64}",
        "%value , %memref @affine(inputs,map) @attrs : !memref , !value")
        .verify(&[alignment, |op| access(op, 1), |op| shaped::same_element(op.operand(1).ty(), op.operand(0).ty())]),
    row("affine.prefetch",
        "(memref: ranked_memref, inputs*: index) {isWrite: i1, localityHint: i32, isDataCache: i1, map: affine_map}",
        "%memref @affine(inputs,map) , @either(isWrite,read,write) , locality < #localityHint > ,
         @either(isDataCache,instr,data) @attrs : !memref").verify(&[|op| access(op, 0)]),
    row("affine.dma_start",
        "(inputs*) {src_map: affine_map, dst_map: affine_map, tag_map: affine_map}",
        "@dma(src_map,dst_map,tag_map)").verify(&[
            |op| transfer(op, &["src_map", "dst_map", "tag_map"], &[1, 3]),
        ]),
    row("affine.dma_wait", "(inputs*) {tag_map: affine_map}", "@dma(tag_map)")
        .verify(&[|op| transfer(op, &["tag_map"], &[1])]),
];

/// MLIR 19 had only operands in the basis.
pub(super) fn upgrade_basis(builder: &mut Builder<'_>, op: &mut Draft) {
    if op.attr("static_basis").is_none() {
        let basis = vec![DYNAMIC; op.operand_count().saturating_sub(1)];
        op.set(&mut builder.make, "static_basis", |make| {
            make.dense_array(64, &basis)
        });
        builder.evidence.has_older_form = true;
    }
}

/// The generic form writes `disjoint = false` for a flag that is not set.
pub(super) fn upgrade_disjoint(builder: &mut Builder<'_>, op: &mut Draft) {
    let flag = op.take("disjoint");
    if flag.is_some_and(|flag| flag.as_bool() != Some(false)) {
        op.set(&mut builder.make, "disjoint", Interner::unit);
    }
}

/// `#map(%dims)[%symbols]`, or the same with a set.
fn applied(parser: &mut Parser<'_>, op: &mut Draft, group: &str, attribute: &str) -> Parsed<()> {
    let value = parser.attribute()?;
    let uses = &mut op.group(group).uses;
    parser.delimited_operands("(", ")", uses)?;
    let given = uses.len();
    if parser.sees("[") {
        parser.delimited_operands("[", "]", uses)?;
    }
    let dims = match value.kind() {
        AttrKind::AffineMap(map) => map.dims as usize,
        AttrKind::IntegerSet(set) => set.dims as usize,
        _ => given,
    };
    if given != dims {
        return Err(parser.op_error(
            op,
            format_args!("gives {given} dimensions to a '{attribute}' that has {dims}"),
        ));
    }
    op.set(parser.make(), attribute, |_| value);
    Ok(())
}

/// A number, a value, or a map with its operands.
fn bound(parser: &mut Parser<'_>, op: &mut Draft, group: &str, attribute: &str) -> Parsed<()> {
    let (symbols, result) = if parser.sees("%") {
        op.group(group).uses.push(parser.operand()?);
        (1, AffineExpr::Symbol(0))
    } else if parser.sees_number() {
        (0, AffineExpr::Constant(parser.integer()?))
    } else {
        return applied(parser, op, group, attribute);
    };
    let map = AffineMap {
        dims: 0,
        symbols,
        results: vec![result],
    };
    op.set(parser.make(), attribute, |make| {
        make.attr(AttrKind::AffineMap(map))
    });
    Ok(())
}

/// `%i = max bound to min bound step 2 iter_args(…) -> (types)`.
fn for_header(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    let counter = Argument::new(parser.value_name()?, parser.make().index_type());
    parser.entry_arguments.push(counter);
    parser.trailing_location(None)?;
    for [token, extreme, group, map] in [
        ["=", "max", "lower", "lowerBoundMap"],
        ["to", "min", "upper", "upperBoundMap"],
    ] {
        parser.expect(token)?;
        parser.eat(extreme);
        bound(parser, op, group, map)?;
    }
    if parser.eat("step") {
        let step = parser.integer()?;
        op.set(parser.make(), "step", |make| make.index(step));
    }
    scf::carried_values(parser, op, "iter_args")
}

/// `@bounds(keyword,map,groups)`: `(%i + 1, max(0, symbol(%n)))`, where the keyword is `max`.
fn parallel_bounds(parser: &mut Parser<'_>, op: &mut Draft, names: &[&str]) -> Parsed<()> {
    let [keyword, map_attribute, groups_attribute] = pieces::hook_arguments(names);
    let mut operands = AffineOperands::default();
    let mut expression = |parser: &mut Parser<'_>| parser.affine_expr_of_values(&mut operands);
    let groups = parser.list("(", ")", |parser| {
        if parser.eat(keyword) {
            parser.list("(", ")", &mut expression)
        } else {
            Ok(vec![expression(parser)?])
        }
    })?;
    let make = parser.make();
    let element = make.integer_type(32);
    let ty = make.ty(TypeKind::Tensor {
        shape: Some(vec![Some(groups.len() as i64)]),
        element,
        encoding: None,
    });
    let sizes = groups.iter().map(|group| group.len() as u32);
    let sizes = Dense::new(
        ty,
        sizes.flat_map(u32::to_le_bytes).collect(),
        size_of::<u32>(),
    );
    op.set(make, groups_attribute, |make| {
        make.attr(AttrKind::Dense(sizes))
    });
    let map = operands.map(groups.concat());
    op.set(make, map_attribute, |make| {
        make.attr(AttrKind::AffineMap(map))
    });
    op.group("inputs").uses.extend(operands.into_uses());
    Ok(())
}

/// An optional `step (1, 2)`.
fn steps(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    let steps = if parser.eat("step") {
        parser.list("(", ")", Parser::integer)?
    } else {
        vec![1; parser.entry_arguments.len()]
    };
    let steps = steps
        .into_iter()
        .map(|step| parser.make().integer(64, step))
        .collect();
    op.set(parser.make(), "steps", |make| make.array(steps));
    Ok(())
}

/// `("addf", "maxs")`.
fn reductions(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    let kinds = parser.list("(", ")", |parser| {
        let kind = parser.name("a kind of reduction")?;
        Ok(parser.make().keyword(&kind))
    })?;
    op.set(parser.make(), "reductions", |make| make.array(kinds));
    Ok(())
}

/// `(%a, 4)`.
fn basis(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    let values = parser.mixed_list("(", ")", &mut op.group("basis").uses)?;
    op.set(parser.make(), "static_basis", |make| {
        make.dense_array(64, &values)
    });
    Ok(())
}

/// `%memref[indices], …, %count, … : memref types`, with a memref for each of the named maps.
fn dma(parser: &mut Parser<'_>, op: &mut Draft, maps: &[&str]) -> Parsed<()> {
    let mut memref_positions = Vec::new();
    for map in maps {
        memref_positions.push(op.operand_count());
        op.group("inputs").uses.push(parser.operand()?);
        pieces::affine(parser, op, &["inputs", map])?;
        parser.expect(",")?;
    }
    parser.operands(&mut op.group("inputs").uses)?;
    parser.types_among_indices(op.group("inputs"), &memref_positions)
}

/// The numbers of inputs and results of the map in the attribute `name`.
fn arity(op: Op<'_>, name: &str) -> MapArity {
    let map = op.attr(name).and_then(Attr::as_affine_map);
    MapArity {
        inputs: map.map_or(0, |map| map.dims as usize + map.symbols as usize),
        results: map.map_or(0, |map| map.results.len()),
    }
}

struct MapArity {
    inputs: usize,
    results: usize,
}

/// The map takes `operands` inputs, and has at least one result.
fn takes(op: Op<'_>, name: &str, operands: usize) -> Verdict {
    let MapArity { inputs, results } = arity(op, name);
    ensure!(
        inputs == operands,
        "has {operands} operands for the {inputs} inputs of '{name}'"
    );
    ensure!(results > 0, "needs a result in '{name}'");
    Ok(())
}

fn apply(op: Op<'_>) -> Verdict {
    ensure!(
        op.name() != "affine.apply" || arity(op, "map").results == 1,
        "needs a map with one result"
    );
    takes(op, "map", op.operands().len())
}

/// `others` counts the operands that are not of the basis.
fn fits_basis(op: Op<'_>, indices: usize, others: usize) -> Verdict {
    let basis = integers(op, "static_basis");
    ensure!(
        indices > 0 && (basis.len()..=basis.len() + 1).contains(&indices),
        "needs an index for each element of its basis, and at most one more"
    );
    ensure!(
        shaped::dynamic_count(basis) + others == op.operands().len(),
        "needs an operand for each dynamic element of its basis"
    );
    Ok(())
}

fn linearizes(op: Op<'_>) -> Verdict {
    let indices = group(op, "indices").len();
    fits_basis(op, indices, indices)
}

fn for_loop(op: Op<'_>) -> Verdict {
    takes(op, "lowerBoundMap", group(op, "lower").len())?;
    takes(op, "upperBoundMap", group(op, "upper").len())?;
    let carried = types_of(op.results());
    loop_carries(op, &[&Type::new(TypeKind::Index)], &carried)?;
    region_yields(op.region(0), "affine.yield", &carried)
}

fn branch(op: Op<'_>) -> Verdict {
    if let Some(AttrKind::IntegerSet(set)) = op.attr("condition").map(Attr::kind) {
        let inputs = set.dims as usize + set.symbols as usize;
        let operands = op.operands().len();
        ensure!(
            inputs == operands,
            "has {operands} operands for the {inputs} inputs of its condition"
        );
    }
    regions_give_results(op, "affine.yield")
}

fn parallel(op: Op<'_>) -> Verdict {
    let rank = items(op, "steps").len();
    let inputs = bound_inputs(op, "lowerBoundsMap", "lowerBoundsGroups", rank)?
        + bound_inputs(op, "upperBoundsMap", "upperBoundsGroups", rank)?;
    let operands = op.operands().len();
    ensure!(
        inputs == operands,
        "has {operands} operands for the {inputs} inputs of its bounds"
    );
    let reductions = items(op, "reductions");
    ensure!(
        reductions.len() == op.results().len(),
        "needs one reduction for each result"
    );
    let results = types_of(op.results());
    for (number, ty) in reductions.iter().zip(&results) {
        let kind = kind_name(number);
        let is_numeric = ty.lane().bit_width().is_some();
        ensure!(
            suits(kind, ty) && (kind == "assign" || is_numeric),
            "cannot reduce values of type {ty} by '{kind}'"
        );
    }
    region_takes(op.region(0), &vec![&Type::new(TypeKind::Index); rank])?;
    region_yields(op.region(0), "affine.yield", &results)
}

/// Checks that the attribute `groups` gives each of `rank` loops some results of `map`. Returns how
/// many inputs the map has.
fn bound_inputs(op: Op<'_>, map: &str, groups: &str, rank: usize) -> Result<usize, String> {
    let sizes = op
        .attr(groups)
        .and_then(|attr| attr.as_integer_list(32, rank));
    let sizes =
        sizes.ok_or_else(|| format!("needs an i32 in '{groups}' for each of its {rank} steps"))?;
    let MapArity { inputs, results } = arity(op, map);
    ensure!(
        sizes.iter().all(|&size| size > 0) && sizes.iter().sum::<i64>() == results as i64,
        "needs '{groups}' to split the results of '{map}'"
    );
    Ok(inputs)
}

/// The map gives an index for each dimension of the memref at `position`, from the operands after
/// it. Returns the position after those.
fn subscripts(op: Op<'_>, position: usize, map: &str) -> Result<usize, String> {
    let MapArity { inputs, results } = arity(op, map);
    let mut types = op
        .operands()
        .skip(position)
        .map(|operand| operand.ty().kind());
    let rank = match types.next() {
        Some(TypeKind::MemRef { shape, .. }) => shape.as_ref().map(Vec::len),
        _ => None,
    };
    ensure!(
        rank == Some(results),
        "needs a memref of rank {results} for '{map}'"
    );
    let indices = types.take_while(|ty| **ty == TypeKind::Index).count();
    ensure!(indices >= inputs, "needs {inputs} indices for '{map}'");
    Ok(position + 1 + inputs)
}

fn access(op: Op<'_>, memref: usize) -> Verdict {
    ensure!(
        subscripts(op, memref, "map")? == op.operands().len(),
        "has more indices than its map has inputs"
    );
    Ok(())
}

/// `counts` are the allowed numbers of operands after the memrefs and their indices.
fn transfer(op: Op<'_>, maps: &[&str], counts: &[usize]) -> Verdict {
    let end = maps
        .iter()
        .try_fold(0, |position, map| subscripts(op, position, map))?;
    let rest = types_of(op.operands().skip(end));
    let fits = counts.contains(&rest.len()) && rest.iter().all(|ty| *ty.kind() == TypeKind::Index);
    ensure!(
        fits,
        "needs a number of elements after its tag, then a stride and a number per stride or neither"
    );
    if let [source, _, _] = maps {
        shaped::same_element(
            op.operand(0).ty(),
            op.operand(subscripts(op, 0, source)?).ty(),
        )?;
    }
    Ok(())
}
