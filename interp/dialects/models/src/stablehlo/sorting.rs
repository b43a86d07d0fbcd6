//! `sort` and `top_k`.

use std::cmp::Reverse;
use std::ops::Range;

use mliri_kit::shape::sizes_of;
use mliri_machine::plan::OpView;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Tensor, Value, Values};
use mliri_machine::{Flow, OpContext, Step, meter};
use mliri_semantics::float::total_order_word;
use mliri_semantics::int::sign_extend;
use mliri_semantics::{Choice, Env, Signedness};

use super::body::{Body, Caller};
use super::boundary::{self, define, flag, integer};
use super::rules::shuffle;
use crate::tensors::Element;
use crate::tensors::moving::strides_of;
use crate::tensors::nest::Nest;

pub(super) fn register(ops: &mut Ops) {
    define(ops, "stablehlo.sort", Sort::prepare, Sort::run);
    define(ops, "chlo.top_k", TopK::prepare, TopK::run);
}

pub(crate) struct Sort {
    comparator: Body,
    axis: usize,
    is_stable: bool,
}

impl Sort {
    pub fn prepare(op: OpView<'_>) -> Result<Self> {
        let rank = op.operand(0).ty().ranked_shape().map_or(1, <[_]>::len);
        Ok(Self {
            comparator: Body::of_region(op, 0),
            axis: integer(op, "dimension").rem_euclid(rank as i64) as usize,
            is_stable: flag(op, "is_stable"),
        })
    }

    pub fn run(&self, cx: &mut OpContext<'_>, inputs: Values) -> Step {
        let first = inputs[0].tensor()?;
        let length = first.shape()[self.axis];
        if length <= 1 || first.is_empty() {
            return Ok(Flow::Next(inputs));
        }
        meter::reserve(first.len().saturating_mul(3 * size_of::<usize>()))?;
        let order = self.positions(first).collect();
        let merging = Merging {
            slices: Slices {
                inputs,
                length,
                order,
            },
            merged: Vec::new(),
            run_length: 1,
            left: 0..0,
            right: 0..0,
        };
        self.comparator.serve(cx, merging)
    }

    /// The positions of the elements, one slice along the axis after another.
    fn positions(&self, tensor: &Tensor) -> impl Iterator<Item = usize> + use<> {
        let sizes = sizes_of(tensor.shape());
        let strides = strides_of(tensor);
        let others = (0..sizes.len()).filter(|&axis| axis != self.axis);
        let mut nest = Nest::default();
        for axis in others.chain([self.axis]) {
            nest.push(sizes[axis], [strides[axis]]);
        }
        nest.points().map(|[position]| position as usize)
    }
}

/// The inputs of a sort, and the order that their elements have reached.
#[derive(Clone)]
struct Slices {
    inputs: Values,
    /// Of one slice.
    length: usize,
    /// The positions of the elements of each slice in turn.
    order: Vec<usize>,
}

impl Slices {
    /// The elements at one place in the order, one from each input.
    fn elements(&self, place: usize) -> impl Iterator<Item = Value> {
        let inputs = self.inputs.iter().filter_map(|input| input.tensor().ok());
        inputs.map(move |input| input.get(self.order[place]))
    }

    /// The arguments that ask whether the elements at one place are less than those at another.
    fn compare(&self, lhs: usize, rhs: usize, arguments: &mut Vec<Value>) {
        let pairs = self.elements(lhs).zip(self.elements(rhs));
        arguments.extend(pairs.flat_map(<[Value; 2]>::from));
    }

    fn finish(self, cx: &mut OpContext<'_>) -> Step {
        let places = cx.plan::<Sort>()?.positions(self.inputs[0].tensor()?);
        let mut sources = vec![0; self.order.len()];
        for (position, source) in places.zip(self.order) {
            sources[position] = source;
        }
        let sorted = |input: &Value| {
            let input = input.tensor()?;
            Ok(input
                .gather(input.shape(), |position| sources[position])?
                .into())
        };
        Ok(Flow::Next(
            self.inputs.iter().map(sorted).collect::<Result<_>>()?,
        ))
    }
}

fn is_less(returned: &[Value]) -> Result<bool> {
    returned[0].to_bool("the result of the comparator")
}

/// A stable merge sort of all slices, in passes that each double the length of the sorted runs.
#[derive(Clone)]
struct Merging {
    slices: Slices,
    /// The order after this pass, as far as it has got.
    merged: Vec<usize>,
    run_length: usize,
    /// What is left of the two runs that are being merged.
    left: Range<usize>,
    right: Range<usize>,
}

impl Caller for Merging {
    fn next_call(&mut self, arguments: &mut Vec<Value>) -> bool {
        let Slices { length, order, .. } = &mut self.slices;
        while self.left.is_empty() || self.right.is_empty() {
            self.merged.extend(&order[self.left.clone()]);
            self.merged.extend(&order[self.right.clone()]);
            if self.merged.len() == order.len() {
                std::mem::swap(order, &mut self.merged);
                self.merged.clear();
                self.run_length *= 2;
                if self.run_length >= *length {
                    return false;
                }
            }
            let start = self.merged.len();
            let end_of_slice = (start + 1).next_multiple_of(*length);
            let middle = end_of_slice.min(start + self.run_length);
            self.left = start..middle;
            self.right = middle..end_of_slice.min(middle + self.run_length);
        }
        self.slices
            .compare(self.right.start, self.left.start, arguments);
        true
    }

    fn accept(&mut self, returned: &[Value], _: &mut Env) -> Result<()> {
        let run = if is_less(returned)? {
            &mut self.right
        } else {
            &mut self.left
        };
        self.merged
            .extend(run.next().map(|place| self.slices.order[place]));
        Ok(())
    }

    fn finish(self, cx: &mut OpContext<'_>) -> Step {
        let plan = cx.plan::<Sort>()?;
        if plan.is_stable || cx.takes_plain_choices() {
            return self.slices.finish(cx);
        }
        plan.comparator.serve(
            cx,
            Ties {
                slices: self.slices,
                tied: 0..1,
            },
        )
    }
}

/// After a sort that need not be stable, lets the chooser order each run of equal elements.
#[derive(Clone)]
struct Ties {
    slices: Slices,
    /// The places that have been found to be equal. The next call is about the place after them.
    tied: Range<usize>,
}

impl Ties {
    fn end_run(&mut self, env: &mut Env) {
        let is_like_first = |place| {
            self.slices
                .elements(place)
                .eq(self.slices.elements(self.tied.start))
        };
        if !self.tied.clone().all(is_like_first) {
            shuffle(
                &mut self.slices.order[self.tied.clone()],
                Choice::Unspecified,
                env,
            );
        }
        self.tied.start = self.tied.end;
    }
}

impl Caller for Ties {
    fn next_call(&mut self, arguments: &mut Vec<Value>) -> bool {
        let has_more = self.tied.end < self.slices.order.len();
        if has_more {
            self.slices
                .compare(self.tied.end - 1, self.tied.end, arguments);
        }
        has_more
    }

    fn accept(&mut self, returned: &[Value], env: &mut Env) -> Result<()> {
        if self.tied.end.is_multiple_of(self.slices.length) || is_less(returned)? {
            self.end_run(env);
        }
        self.tied.end += 1;
        Ok(())
    }

    fn finish(mut self, cx: &mut OpContext<'_>) -> Step {
        self.end_run(&mut cx.env);
        self.slices.finish(cx)
    }
}

/// The `k` greatest elements along the last dimension in descending order, and their indices.
/// Floats are in their total order.
pub(super) struct TopK {
    pub k: usize,
    pub is_stable: bool,
}

impl TopK {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            k: integer(op, "k") as usize,
            is_stable: !op.has_attr("is_stable") || flag(op, "is_stable"),
        })
    }

    pub fn run(&self, cx: &mut OpContext<'_>, operands: Values) -> Step {
        let element = Element::of(cx.op().operand(0).ty())?;
        let index_width = boundary::element(cx.result_type(1))?.width();
        let operand = operands[0].tensor()?.spread_out()?;
        let keys = operand.iter().map(|lane| sort_key(element, &lane));
        let keys = keys.collect::<Result<Vec<_>>>()?;
        let mut shape = operand.shape().to_vec();
        let length = shape.pop().unwrap_or(1);
        let mut positions = Vec::new();
        for first in (0..keys.len()).step_by(length.max(1)) {
            let mut row: Vec<_> = (first..first + length).collect();
            row.sort_by_key(|&position| Reverse(keys[position]));
            if !self.is_stable {
                for tied in row.chunk_by_mut(|&a, &b| keys[a] == keys[b]) {
                    shuffle(tied, Choice::Unspecified, &mut cx.env);
                }
            }
            positions.extend(&row[..self.k]);
        }
        shape.push(self.k);
        let index = |place: usize| Ok(Value::int(index_width, (positions[place] % length) as i64));
        let indices = Tensor::from_fn(&shape, index)?;
        let values = operand.gather(&shape, |place| positions[place])?;
        Flow::results([values.into(), indices.into()])
    }
}

fn sort_key(element: Element, lane: &Value) -> Result<i128> {
    if let Element::Complex(_) = element {
        return Err(Stop::unsupported("the greatest of complex numbers"));
    }
    let bits = lane.to_u64("the element to compare")?;
    Ok(match element {
        Element::Float(format) => total_order_word(format, bits).into(),
        Element::Int(width, Signedness::Signed) => sign_extend(width, bits).into(),
        _ => bits.into(),
    })
}
