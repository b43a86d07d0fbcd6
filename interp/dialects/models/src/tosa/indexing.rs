//! Gathering and scattering the rows of a tensor `[N, K, C]`, by indices `[N, W]`.

use mliri_kit::shape::shape_of;
use mliri_machine::plan::OpView;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Ub};
use mliri_machine::value::{Tensor, Value};
use rustc_hash::FxHashSet;

use super::operands::{Parameter, sizes};
use super::plan::{Plan, define, error_if, require, unpredictable};

pub(super) fn register(ops: &mut Ops) {
    define(ops, "gather", |op| {
        gather(op, Parameter::constant("row_count", 1))
    });
    define(ops, "row_gather", |op| {
        gather(op, Parameter::named(op, "row_count")?)
    });
    define(ops, "scatter", scatter);
}

/// For each index, the number of its row among all `N * K`. Each names `row_count` rows.
fn rows(values: &Value, indices: &Value, row_count: i64) -> Result<Vec<usize>> {
    let [batch, height, _] = sizes(values, "the tensor of values")?;
    let [index_batch, count] = sizes(indices, "the tensor of indices")?;
    error_if!(
        index_batch != batch,
        "the batches have the sizes {batch} and {index_batch}"
    );
    error_if!(row_count < 1, "the number of rows is {row_count}");
    let last = height - row_count;
    let row = |(position, index): (i64, Value)| {
        let index = index.to_i64("the index")?;
        if !(0..=last).contains(&index) {
            let rule = format_args!("an index must be from 0 to {last}, and is {index}");
            return Err(unpredictable(Ub::OutOfBounds, rule));
        }
        Ok((position / count * height + index) as usize)
    };
    let indices = indices.tensor()?.spread_out()?;
    (0..).zip(indices.iter()).map(row).collect()
}

/// The `row_count` rows from each index on.
pub(super) fn gather_rows(values: &Value, indices: &Value, row_count: i64) -> Result<Tensor> {
    let rows = rows(values, indices, row_count)?;
    let [batch, _, width] = sizes(values, "the tensor of values")?;
    let [_, count] = sizes(indices, "the tensor of indices")?;
    let shape = shape_of(&[batch, count.saturating_mul(row_count), width])?;
    let run = (row_count as usize).saturating_mul(width as usize);
    let source = |position| rows[position / run] * width as usize + position % run;
    values.tensor()?.gather(&shape, source)
}

fn gather(op: OpView<'_>, row_count: Parameter) -> Result<Plan> {
    let [values, indices] = op.all_named(["values", "indices"])?;
    Plan::new(move |cx| {
        let [row_count] = row_count.array(cx)?;
        gather_rows(&cx.read(values)?, &cx.read(indices)?, row_count)
    })
}

fn scatter(op: OpView<'_>) -> Result<Plan> {
    let [values, indices, input] = op.all_named(["values", "indices", "input"])?;
    Plan::new(move |cx| {
        let indices = cx.read(indices)?;
        let input = cx.read(input)?;
        let mut values = cx.consume(values)?;
        let rows = rows(&values, &indices, 1)?;
        let [batch, height, width] = sizes(&values, "the tensor of values")?;
        let [_, count] = sizes(&indices, "the tensor of indices")?;
        error_if!(
            sizes(&input, "the input")? != [batch, count, width],
            "the input must have the shape {batch}x{count}x{width}"
        );
        let input = input.tensor()?;
        let target = values.tensor_mut()?;
        let width = width as usize;
        let mut written = FxHashSet::default();
        for (source, row) in rows.into_iter().enumerate() {
            require!(
                written.insert(row),
                "no row may be written twice, and row {} is",
                row as i64 % height
            );
            for column in 0..width {
                target.set(row * width + column, input.get(source * width + column))?;
            }
        }
        Ok(values)
    })
}
