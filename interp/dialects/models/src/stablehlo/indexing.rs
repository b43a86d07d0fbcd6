//! `gather` and `scatter`, which read and update windows of a tensor at given starts.

use mliri_ir::stablehlo::{Indexing, list, shapes};
use mliri_kit::shape::strided_position;
use mliri_kit::shape::{Indices, for_each_index, row_major_strides, shape_of, sizes_of};
use mliri_machine::instruction::Primitive;
use mliri_machine::plan::OpView;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{Value, Values};
use mliri_machine::{Flow, OpContext, Step, meter};
use mliri_semantics::Choice;
use rustc_hash::FxHashMap;
use smallvec::smallvec;

use super::body::Body;
use super::boundary::{all_known, define, extents, flag, holds, integers, tensors};
use super::reducing::{Fold, promoted};
use super::rules::shuffle;
use crate::tensors::moving::{self, strides_of};
use crate::tensors::nest::Nest;

pub(super) fn register(ops: &mut Ops) {
    let with_sizes = |op: OpView<'_>| Ok((Gather::prepare(op)?, list(*op, "slice_sizes").to_vec()));
    define(
        ops,
        "stablehlo.gather",
        with_sizes,
        |(gather, sizes), cx, operands| gather.run(cx, &operands, sizes),
    );
    define(
        ops,
        "stablehlo.dynamic_gather",
        Gather::prepare,
        |gather, cx, operands| gather.run(cx, &operands, &integers(cx, &operands, 2)?),
    );
    let selection = |op: OpView<'_>| {
        let indexing = Indexing::of_index_select(*op).map_err(Stop::invalid)?;
        Ok(Gather {
            indexing,
            is_sorted: false,
        })
    };
    define(
        ops,
        "stablehlo.torch_index_select",
        selection,
        |gather, cx, operands| {
            let whole = sizes_of(operands[0].tensor()?.shape());
            let mut sizes: Indices = whole.iter().map(|&size| size.min(1)).collect();
            for &(_, axis) in &gather.indexing.within {
                sizes[axis] = whole[axis];
            }
            gather.run(cx, &operands, &sizes)
        },
    );
    define(ops, "stablehlo.scatter", Scatter::prepare, Scatter::run);
}

/// The starts of the windows of one execution.
struct Starts<'a> {
    indexing: &'a Indexing,
    indices: Vec<i64>,
    index_sizes: Indices,
    /// Of the operand.
    rank: usize,
}

impl<'a> Starts<'a> {
    /// The indices are the operand at `position`.
    fn new(
        cx: &OpContext<'_>,
        indexing: &'a Indexing,
        operands: &[Value],
        position: usize,
    ) -> Result<Self> {
        Ok(Self {
            indexing,
            indices: integers(cx, operands, position)?,
            index_sizes: sizes_of(operands[position].tensor()?.shape()),
            rank: operands[0].tensor()?.shape().len(),
        })
    }

    /// Visits the windows in row-major order. `visit` gets a window's place among the indices, and
    /// its start in the operand, which may lie outside.
    fn for_each(&self, mut visit: impl FnMut(&[i64], &[i64]) -> Result<()>) -> Result<()> {
        let strides = row_major_strides(&self.index_sizes);
        let mut places = self.index_sizes.clone();
        let mut next_component = 0;
        if let Some(axis) = self.indexing.index_vector {
            places[axis] = 1;
            next_component = strides[axis];
        }
        let mut start: Indices = smallvec![0; self.rank];
        for_each_index(&places, |place| {
            let first = strided_position(0, place, &strides);
            for (component, &axis) in (0..).zip(&self.indexing.index_map) {
                start[axis] = self.indices[(first + component * next_component) as usize];
            }
            for &(axis, in_indices) in &self.indexing.batching {
                start[axis] = place[in_indices];
            }
            visit(place, &start)
        })
    }

    /// Undefined behaviour unless the starts ascend, as `indices_are_sorted` promises.
    ///
    /// The specification can be read as ordering them by the operand's dimensions or by the
    /// components of an index, and either will do. Each batch is ordered by itself.
    fn check_sorted(&self, adjust: impl Fn(usize, i64) -> i64) -> Result<()> {
        let mut ascending = self.indexing.index_map.clone();
        ascending.sort_unstable();
        for axes in [&ascending, &self.indexing.index_map] {
            let mut latest_by_batch = FxHashMap::<Indices, Indices>::default();
            let mut is_sorted = true;
            self.for_each(|_, start| {
                let key: Indices = axes.iter().map(|&axis| adjust(axis, start[axis])).collect();
                let batch = self.indexing.batching.iter().map(|&(axis, _)| start[axis]);
                let previous = latest_by_batch.entry(batch.collect()).or_default();
                is_sorted &= *previous <= key;
                *previous = key;
                Ok(())
            })?;
            if is_sorted {
                return Ok(());
            }
        }
        let message = "the indices are not sorted, but the op has `indices_are_sorted`";
        Err(Stop::ub(Ub::Precondition, message))
    }
}

struct Gather {
    indexing: Indexing,
    is_sorted: bool,
}

impl Gather {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            indexing: Indexing::of_gather(*op).map_err(Stop::invalid)?,
            is_sorted: flag(op, "indices_are_sorted"),
        })
    }

    /// Each start moves as far as is needed to keep its window inside the operand.
    fn run(&self, cx: &mut OpContext<'_>, operands: &[Value], window: &[i64]) -> Step {
        let [operand, indices] = tensors(operands)?;
        let shape = self.indexing.windows_shape(
            &extents(operand),
            &extents(indices),
            &shapes::known(window),
        );
        let sizes = all_known(&holds(cx.op(), shape)?)?;
        if sizes.contains(&0) {
            return Flow::result(moving::empty(&sizes)?);
        }
        if operand.is_empty() {
            return Err(Stop::ub(
                Ub::OutOfBounds,
                "the operand has no element to gather",
            ));
        }
        let whole = sizes_of(operand.shape());
        // A dimension that the result lacks gives one element, even where its size is 0.
        let clamp = |axis: usize, start: i64| start.clamp(0, whole[axis] - window[axis].max(1));
        let starts = Starts::new(cx, &self.indexing, operands, 1)?;
        if self.is_sorted {
            starts.check_sorted(clamp)?;
        }
        let strides = strides_of(operand);
        let mut firsts = Vec::new();
        starts.for_each(|_, start| {
            let offsets = (0..start.len()).map(|axis| clamp(axis, start[axis]) * strides[axis]);
            firsts.push(offsets.sum::<i64>());
            Ok(())
        })?;
        let mut points = self.nest(&sizes, &strides).points();
        Flow::result(operand.gather(&shape_of(&sizes)?, |_| {
            let [window, offset] = points.next().unwrap_or_default();
            (firsts[window as usize] + offset) as usize
        })?)
    }

    /// For each element of the result, the number of its window and its offset in that window.
    fn nest(&self, sizes: &[i64], operand_strides: &[i64]) -> Nest<2> {
        let across = self.indexing.across.iter().map(|&(axis, _)| axis);
        let counts: Indices = across.clone().map(|axis| sizes[axis]).collect();
        let mut strides = vec![[0, 0]; sizes.len()];
        for (axis, stride) in across.zip(row_major_strides(&counts)) {
            strides[axis] = [stride, 0];
        }
        for &(axis, in_operand) in &self.indexing.within {
            strides[axis] = [0, operand_strides[in_operand]];
        }
        let mut nest = Nest::default();
        for (&size, strides) in sizes.iter().zip(strides) {
            nest.push(size, strides);
        }
        nest
    }
}

struct Scatter {
    indexing: Indexing,
    body: Body,
    is_sorted: bool,
    is_unique: bool,
}

impl Scatter {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            indexing: Indexing::of_scatter(*op).map_err(Stop::invalid)?,
            body: Body::of_region(op, 0),
            is_sorted: flag(op, "indices_are_sorted"),
            is_unique: flag(op, "unique_indices"),
        })
    }

    fn run(&self, cx: &mut OpContext<'_>, operands: Values) -> Step {
        let count = operands.len() / 2;
        let inputs = promoted(cx, &operands, 0)?;
        let updates = promoted(cx, &operands, count + 1)?;
        let starts = Starts::new(cx, &self.indexing, &operands, count)?;
        // The inputs can now be updated in place.
        drop(operands);
        if self.is_sorted {
            starts.check_sorted(|_, start| start)?;
        }
        let mut pairs = self.pairs(&starts, &inputs[0], &updates[0])?;
        self.order_collisions(cx, &mut pairs)?;
        self.body.serve(
            cx,
            Fold::new(&self.body, pairs.into_iter(), updates, inputs),
        )
    }

    /// The position of each update that falls inside the input, with that of its target.
    fn pairs(&self, starts: &Starts<'_>, input: &Value, updates: &Value) -> Result<Vec<[i64; 2]>> {
        let [input, updates] = [input.tensor()?, updates.tensor()?];
        meter::reserve(updates.len().saturating_mul(size_of::<[i64; 2]>()))?;
        meter::spend(updates.len())?;
        let whole = sizes_of(input.shape());
        let in_input = strides_of(input);
        let in_updates = strides_of(updates);
        // For each dimension of the input: the size of a window, and its stride in the updates.
        let mut window = vec![(1, 0); whole.len()];
        for &(axis, followed) in &self.indexing.within {
            window[followed] = (updates.shape()[axis] as i64, in_updates[axis]);
        }
        let mut pairs = Vec::new();
        starts.for_each(|place, start| {
            let across = self.indexing.across.iter();
            let mut update: i64 = across
                .map(|&(axis, followed)| place[followed] * in_updates[axis])
                .sum();
            let mut target = 0;
            let mut inside = Nest::default();
            for (axis, &(size, stride)) in window.iter().enumerate() {
                let first = start[axis].max(0);
                let end = start[axis].saturating_add(size).min(whole[axis]);
                if first >= end {
                    return Ok(());
                }
                update += (first - start[axis]) * stride;
                target += first * in_input[axis];
                inside.push(end - first, [stride, in_input[axis]]);
            }
            pairs.extend(
                inside
                    .points()
                    .map(|[from, to]| [update + from, target + to]),
            );
            Ok(())
        })?;
        Ok(pairs)
    }

    /// Updates of one element come in any order, unless `unique_indices` rules them out.
    fn order_collisions(&self, cx: &mut OpContext<'_>, pairs: &mut [[i64; 2]]) -> Result<()> {
        let combiner = self
            .body
            .combiner
            .as_ref()
            .and_then(|combiner| combiner.as_primitive());
        let is_free = !cx.takes_plain_choices() && !matches!(combiner, Some(Primitive::Int { .. }));
        if !is_free && !self.is_unique {
            return Ok(());
        }
        let kind = if self.body.roundings.iter().all(Option::is_some) {
            Choice::Reassociation
        } else {
            Choice::Unspecified
        };
        pairs.sort_by_key(|&[_, target]| target);
        for colliding in pairs.chunk_by_mut(|a, b| a[1] == b[1]) {
            if self.is_unique && colliding.len() > 1 {
                let message = format!(
                    "{} updates go to element {}, but the op has `unique_indices`",
                    colliding.len(),
                    colliding[0][1]
                );
                return Err(Stop::ub(Ub::Precondition, message));
            }
            shuffle(colliding, kind, &mut cx.env);
        }
        Ok(())
    }
}
