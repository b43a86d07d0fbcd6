//! The constraints of ops on the types of their regions and of the functions that they call.

use std::mem::discriminant;

use super::attributes::axis;
use super::elements::compatible;
use crate::dialects::checks::{group, items, referent, same_types, types_of};
use crate::module::{Block, Op, Region};
use crate::schema::{Verdict, ensure};
use crate::uniqued::{Attr, Dim, Type, TypeKind};

fn tensor(shape: &[Dim], element: &Type) -> Type {
    Type::new(TypeKind::Tensor {
        shape: Some(shape.to_vec()),
        element: element.clone(),
        encoding: None,
    })
}

/// A tensor of rank 0 for one element of each of these.
fn scalars<'t>(types: impl IntoIterator<Item = &'t Type>) -> Vec<Type> {
    let scalar = |ty: &Type| tensor(&[], ty.lane());
    types.into_iter().map(scalar).collect()
}

fn predicate() -> Vec<Type> {
    scalars([&Type::integer(1)])
}

fn owned(types: Vec<&Type>) -> Vec<Type> {
    types.into_iter().cloned().collect()
}

/// As [`same_types`], but a size may be `?` on either side.
fn compatible_types(what: &str, given: &[&Type], wanted: &[Type]) -> Verdict {
    let agrees = |(given, wanted): (&&Type, &Type)| compatible(given, wanted);
    if given.len() == wanted.len() && given.iter().zip(wanted).all(agrees) {
        return Ok(());
    }
    same_types(what, given, &wanted.iter().collect::<Vec<_>>())
}

/// The region is a function of these types.
fn has_type(region: Region<'_>, arguments: &[Type], results: &[Type]) -> Verdict {
    let block = region.entry();
    let ending = block.and_then(Block::terminator);
    let (Some(block), Some(ending)) = (block, ending) else {
        return Err("cannot have an empty region".into());
    };
    ensure!(
        ending.name() == "stablehlo.return",
        "needs its regions to end in 'stablehlo.return'"
    );
    let given = types_of(block.arguments());
    compatible_types("the arguments of its region", &given, arguments)?;
    let returned = types_of(ending.operands());
    compatible_types("the results of its region", &returned, results)
}

/// `is_promotable` of the specification.
fn is_promotable(from: &Type, to: &Type) -> bool {
    match (from.kind(), to.kind()) {
        (TypeKind::Complex(from), TypeKind::Complex(to)) => is_promotable(from, to),
        (from_kind, to_kind) => {
            discriminant(from_kind) == discriminant(to_kind) && from.bit_width() <= to.bit_width()
        }
    }
}

/// The region combines two elements of each result into one. The operands in each of `sources`
/// hold terms for the results in turn.
fn combines(region: Region<'_>, results: &[&Type], sources: &[&[&Type]]) -> Verdict {
    for (source, result) in sources.iter().flat_map(|list| list.iter().zip(results)) {
        ensure!(
            is_promotable(source.lane(), result.lane()),
            "cannot promote the elements of {source} to those of {result}"
        );
    }
    let elements = scalars(results.iter().copied());
    has_type(region, &[&elements[..], &elements].concat(), &elements)
}

pub(super) fn branches(op: Op<'_>) -> Verdict {
    ensure!(op.regions().len() > 0, "needs a branch");
    let results = owned(types_of(op.results()));
    op.regions()
        .try_for_each(|branch| has_type(branch, &[], &results))
}

pub(super) fn while_loop(op: Op<'_>) -> Verdict {
    let carried = owned(types_of(op.operands()));
    compatible_types("its results", &types_of(op.results()), &carried)?;
    has_type(op.region(0), &carried, &predicate())?;
    has_type(op.region(1), &carried, &carried)
}

pub(super) fn map(op: Op<'_>) -> Verdict {
    let arguments = scalars(types_of(op.operands()));
    has_type(op.region(0), &arguments, &scalars(types_of(op.results())))
}

pub(super) fn reduce(op: Op<'_>) -> Verdict {
    let operands = types_of(op.operands());
    let (inputs, inits) = operands.split_at(operands.len() / 2);
    combines(op.region(0), &types_of(op.results()), &[inputs, inits])
}

pub(super) fn select_and_scatter(op: Op<'_>) -> Verdict {
    let operand = op.operand(0).ty();
    has_type(op.region(0), &scalars([operand; 2]), &predicate())?;
    combines(op.region(1), &types_of(op.results()), &[&[operand]])
}

pub(super) fn scatter(op: Op<'_>) -> Verdict {
    let operands = types_of(op.operands());
    let count = operands.len() / 2;
    ensure!(
        matches!(
            operands[count].lane().kind(),
            TypeKind::Integer { .. } | TypeKind::Index
        ),
        "needs integers as its indices"
    );
    let sources = [&operands[..count], &operands[count + 1..]];
    combines(op.region(0), &types_of(op.results()), &sources)
}

pub(super) fn sort(op: Op<'_>) -> Verdict {
    let inputs = types_of(op.operands());
    let pairs = scalars(inputs.iter().flat_map(|&input| [input; 2]));
    compatible_types("its results", &types_of(op.results()), &owned(inputs))?;
    has_type(op.region(0), &pairs, &predicate())
}

/// One region reduces each operand on its own.
pub(super) fn collective(op: Op<'_>) -> Verdict {
    let mut pairs = op.operands().zip(op.results());
    pairs.try_for_each(|(input, result)| combines(op.region(0), &[result.ty()], &[&[input.ty()]]))
}

/// The body takes a slice of each input and then the carried values, and gives a slice of each
/// output and then the next carried values.
pub(super) fn scan(op: Op<'_>) -> Verdict {
    let carried = group(op, "inits").len();
    let one_step = |types: Vec<&Type>| {
        let mut types = owned(types);
        let sliced = types.len() - carried;
        for ty in &mut types[..sliced] {
            let mut shape = ty.ranked_shape().unwrap_or_default().to_vec();
            shape.remove(axis(op, "dimension", shape.len())?);
            *ty = tensor(&shape, ty.lane());
        }
        Ok::<_, String>(types)
    };
    let arguments = one_step(types_of(op.operands()))?;
    let results = types_of(op.results());
    let last = &results[results.len() - carried..];
    compatible_types(
        "its last results",
        last,
        &arguments[arguments.len() - carried..],
    )?;
    has_type(op.region(0), &arguments, &one_step(results)?)
}

/// The type of the value that a future will have.
fn promised(future: &Type) -> Result<Type, String> {
    let ty = future.first_parameter("stablehlo.future");
    let ty = ty.and_then(Attr::as_type).cloned();
    ty.ok_or_else(|| format!("needs the type of a value in {future}"))
}

pub(super) fn async_start(op: Op<'_>) -> Verdict {
    let arguments = owned(types_of(op.operands()));
    has_type(op.region(0), &arguments, &[promised(op.result(0).ty())?])
}

pub(super) fn async_done(op: Op<'_>) -> Verdict {
    let wanted = promised(op.operand(0).ty())?;
    same_types("its result", &[op.result(0).ty()], &[&wanted])
}

/// The parameters and the results of the function that `symbol` names.
fn signature<'m>(op: Op<'m>, symbol: Option<&Attr>) -> Result<[&'m [Type]; 2], String> {
    let function = referent(op, symbol, &["func.func", "util.func"])?;
    match function
        .attr("function_type")
        .and_then(Attr::as_type)
        .map(Type::kind)
    {
        Some(TypeKind::Function { inputs, results }) => Ok([inputs, results]),
        _ => Err("refers to a function that has no type".into()),
    }
}

fn passes_values(op: Op<'_>, parameters: &[Type], results: &[Type]) -> Verdict {
    compatible_types("its operands", &types_of(op.operands()), parameters)?;
    compatible_types("its results", &types_of(op.results()), results)
}

pub(super) fn composite(op: Op<'_>) -> Verdict {
    let [parameters, results] = signature(op, op.attr("decomposition"))?;
    passes_values(op, parameters, results)
}

/// The operands and the results are those of each process in turn.
pub(super) fn run_parallel(op: Op<'_>) -> Verdict {
    let replicas = items(op, "programs").iter().filter_map(Attr::as_array);
    let partitions = replicas.clone().next().map_or(0, <[_]>::len);
    ensure!(
        partitions > 0 && replicas.clone().all(|row| row.len() == partitions),
        "needs a rectangle of programs"
    );
    for source in items(op, "infeed") {
        let [parameters, _] = signature(op, Some(source))?;
        ensure!(parameters.is_empty(), "needs {source} to take no arguments");
    }
    let mut all_parameters = Vec::new();
    let mut all_results = Vec::new();
    for program in replicas.flatten() {
        let [parameters, results] = signature(op, Some(program))?;
        all_parameters.extend_from_slice(parameters);
        all_results.extend_from_slice(results);
    }
    passes_values(op, &all_parameters, &all_results)
}
