//! Tiles and elements of tensors, in loops that run as lanes.

use std::sync::Arc;

use mliri_ir::Type;
use mliri_kit::shape::{admits, element_type, shape_of, sizes_of};
use mliri_machine::lanes::{Scalar, Tile, Traced, TracedValues, Tracer};
use mliri_machine::plan::{Operand, Operands};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Attempt, Declined, decline_unless};
use mliri_machine::value::{Fill, Shape, Tensor, Value, static_shape};

use super::elements::{Extract, FromElements, Insert};
use super::is_sparse;
use super::slices::{ExtractSlice, InsertSlice};
use crate::traced::{Block, Elements};

pub(super) fn register(ops: &mut Ops) {
    ops.def("tensor.extract_slice")
        .traces(ExtractSlice::prepare, extract_slice);
    ops.def("tensor.insert_slice")
        .traces(InsertSlice::prepare, insert_slice);
    ops.def("tensor.extract").traces(Extract::prepare, extract);
    ops.def("tensor.insert").traces(Insert::prepare, insert);
    ops.def("tensor.from_elements")
        .traces(FromElements::prepare, from_elements);
    ops.def("tensor.empty")
        .traces(|op| op.variadic("sizes"), empty);
    ops.def("tensor.dim")
        .traces(|op| op.all_named(["source", "index"]), dim);
    ops.def("tensor.cast")
        .traces(|op| op.all_named(["source"]), cast);
    for name in ["tensor.collapse_shape", "tensor.expand_shape"] {
        ops.def(name).traces(|op| op.all_named(["src"]), reshape);
    }
}

fn extract_slice(plan: &ExtractSlice, t: &mut Tracer<'_, '_>) -> Attempt<TracedValues> {
    let block = Block::of_slice(t, t.op(), &plan.slice)?;
    let lanes = Elements::of_operand(t, plan.source)?.load_block(t, &block)?;
    let extent = |&axis: &usize| block.lines[axis].len as usize;
    let shape: Shape = plan.kept_axes.iter().map(extent).collect();
    decline_unless(shape.iter().product::<usize>() == lanes.len())?;
    Traced::result(Tile::new(&shape, lanes))
}

fn insert_slice(plan: &InsertSlice, t: &mut Tracer<'_, '_>) -> Attempt<TracedValues> {
    let block = Block::of_slice(t, t.op(), &plan.slice)?;
    let source = t.tile(plan.source)?;
    Elements::of_operand(t, plan.dest)?.store_block(t, &block, &source)
}

fn extract(plan: &Extract, t: &mut Tracer<'_, '_>) -> Attempt<TracedValues> {
    let tensor = Elements::of_operand(t, plan.tensor)?;
    let indices = t.scalars(plan.indices)?;
    let position = tensor.locate_one(t, indices)?;
    Traced::result(tensor.load(t, position)?)
}

fn insert(plan: &Insert, t: &mut Tracer<'_, '_>) -> Attempt<TracedValues> {
    let tensor = Elements::of_operand(t, plan.dest)?;
    let indices = t.scalars(plan.indices)?;
    let position = tensor.locate_one(t, indices)?;
    let scalar = t.scalar(plan.scalar)?;
    tensor.store(t, [(position, scalar)])
}

pub(crate) fn from_elements(plan: &FromElements, t: &mut Tracer<'_, '_>) -> Attempt<TracedValues> {
    let lanes = plan.elements.iter().map(|&element| t.scalar(element));
    Traced::result(Tile::new(&plan.shape, lanes.collect::<Attempt<Vec<_>>>()?))
}

fn empty(&dynamic: &Operands, t: &mut Tracer<'_, '_>) -> Attempt<TracedValues> {
    let ty = t.op().result_type()?;
    decline_unless(!is_sparse(ty))?;
    let mut dynamic = t.scalars(dynamic)?.into_iter();
    let mut sizes = Vec::new();
    for &size in ty.ranked_shape().ok_or(Declined)? {
        sizes.push(match size {
            Some(size) => size,
            None => t.fixed(dynamic.next().ok_or(Declined)?)?,
        });
    }
    let undef = Value::filled(element_type(ty)?, Fill::Undef, t.op().layout())?;
    let tensor = Tensor::splat(&shape_of(&sizes)?, undef);
    Traced::result(Traced::Given(Arc::new(tensor)))
}

fn dim(&[source, index]: &[Operand; 2], t: &mut Tracer<'_, '_>) -> Attempt<TracedValues> {
    let source = t.read(source)?;
    let axis = t.scalar(index)?.literal()?;
    let extent = t.shape_of(&source).get(axis as usize).copied();
    Traced::result(Scalar::known(extent.ok_or(Declined)? as u64))
}

fn cast(&[source]: &[Operand; 1], t: &mut Tracer<'_, '_>) -> Attempt<TracedValues> {
    let source = t.read(source)?;
    decline_unless(admits(
        t.op().result_type()?,
        &sizes_of(&t.shape_of(&source)),
    ))?;
    Traced::result(source)
}

/// The same lanes in the shape of the result, for an op whose types say both shapes.
pub(crate) fn reshape(&[source]: &[Operand; 1], t: &mut Tracer<'_, '_>) -> Attempt<TracedValues> {
    let op = t.op();
    let shape_in = |ty: &Type| {
        let is_of_numbers = ty.element().and_then(Type::bit_width).is_some();
        static_shape(ty, op.layout())
            .filter(|_| is_of_numbers)
            .ok_or(Declined)
    };
    decline_unless(op.operand_ids().len() == 1)?;
    shape_in(op.type_of(source))?;
    let shape = shape_in(op.result_type()?)?;
    let lanes = t.tile(source)?.lanes;
    decline_unless(shape.iter().product::<usize>() == lanes.len())?;
    Traced::result(Tile { shape, lanes })
}
