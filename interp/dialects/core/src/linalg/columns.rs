//! Running a [`Dataflow`] on a column of points at a time, so that each op is chosen once for the
//! column.
//!
//! A column lies along a loop that gives each of its points other elements of the outputs. Every
//! element therefore sees its own points in their usual order.

use mliri_kit::scalar::plain_case;
use mliri_kit::shape::{for_each_index, strided_position};
use mliri_machine::instruction::padded;
use mliri_machine::stop::Result;
use mliri_machine::value::{Lane, Value, with_lane_type};
use mliri_machine::{OpContext, meter};
use mliri_semantics::{Number, Word};

use super::dataflow::{Computation, Dataflow, Node, Source};
use super::nest::Nest;
use super::plan::Plan;
use super::staging::Staged;

const LONGEST_COLUMN: i64 = 256;
/// A shorter loop is taken only if no other is longer.
const SHORT_COLUMN: i64 = 16;

/// Some consecutive iterations of one loop.
struct Points<'a> {
    /// For each loop, how many of its iterations come before the first point.
    passed: &'a [i64],
    /// The loop along which the points lie. With none, there is one point.
    axis: Option<usize>,
    count: usize,
}

impl Points<'_> {
    /// Where the points fall among the lanes of an operand.
    fn positions(&self, operand: &Staged) -> impl Iterator<Item = usize> + use<> {
        let first = strided_position(operand.place.offset, self.passed, &operand.place.strides);
        let step = self.axis.map_or(0, |axis| operand.place.strides[axis]);
        (0..self.count).map(move |row| (first + row as i64 * step) as usize)
    }
}

/// The values of one node at some points: the two halves of a [`Word`] for each.
struct Column {
    width: u32,
    bits: Vec<u64>,
    /// Empty while every value is defined.
    meta: Vec<u64>,
}

impl Column {
    /// A node that is the same at every point gets its values here, once.
    fn new(cx: &OpContext<'_>, node: &Node, length: usize) -> Result<Self> {
        let mut column = Self {
            width: node.width.unwrap_or_default(),
            bits: vec![0; length],
            meta: Vec::new(),
        };
        match &node.source {
            Source::Constant(value) => column.fill(word_of(value)?),
            Source::Captured(id) => column.fill(word_of(&cx.value(cx.op().module().value(*id))?)?),
            Source::Operand(_) | Source::Index(_) | Source::Computed(_) => {}
        }
        Ok(column)
    }

    fn is_defined(&self) -> bool {
        self.meta.is_empty()
    }

    fn fill(&mut self, word: Word) {
        self.bits.fill(word.bits);
        self.meta.clear();
        if !word.is_defined() {
            self.meta.resize(self.bits.len(), word.meta);
        }
    }

    fn get(&self, row: usize) -> Word {
        Word {
            bits: self.bits[row],
            meta: self.meta.get(row).copied().unwrap_or(0),
        }
    }

    /// The row must be defined so far.
    fn set(&mut self, row: usize, word: Word) {
        self.bits[row] = word.bits;
        if !word.is_defined() {
            self.meta.resize(self.bits.len(), 0);
            self.meta[row] = word.meta;
        }
    }

    fn number(&self, row: usize) -> Number {
        Number::from_word(self.width, self.get(row))
    }

    fn load(&mut self, operand: &Staged, points: &Points<'_>) -> Result<()> {
        let tensor = operand.lanes.tensor()?;
        let positions = points.positions(operand);
        self.meta.clear();
        if let Some(lane) = tensor.as_splat() {
            self.fill(word_of(lane)?);
        } else if let Some(width) = tensor.packed_width() {
            with_lane_type!(width, L => {
                let lanes = tensor.packed::<L>().unwrap_or_default();
                for (bits, position) in self.bits.iter_mut().zip(positions) {
                    *bits = Into::<u64>::into(lanes[position]);
                }
            });
        } else {
            for (row, position) in positions.enumerate() {
                self.set(row, word_of(&tensor.get(position))?);
            }
        }
        Ok(())
    }

    fn store(&self, output: &mut Staged, points: &Points<'_>) -> Result<()> {
        let positions = points.positions(output);
        let tensor = output.lanes.tensor_mut()?;
        with_lane_type!(self.width, L => {
            if let Some(lanes) = tensor.packed_mut::<L>().filter(|_| self.is_defined()) {
                for (&bits, position) in self.bits.iter().zip(positions) {
                    lanes[position] = L::truncate(bits);
                }
                return Ok(());
            }
        });
        for (row, position) in positions.enumerate() {
            tensor.set(position, self.number(row).into())?;
        }
        Ok(())
    }

    /// The index of the loop `axis` at each point.
    fn count_up(&mut self, nest: &Nest, axis: usize, points: &Points<'_>) {
        let step = i64::from(points.axis == Some(axis));
        for (bits, row) in self.bits[..points.count].iter_mut().zip(0..) {
            *bits = nest.index(axis, points.passed[axis] + row * step) as u64;
        }
    }

    /// Takes the operation's loop for defined numbers if it can, and otherwise goes row by row.
    fn compute(
        &mut self,
        cx: &mut OpContext<'_>,
        computation: &Computation,
        earlier: &[Self],
        count: usize,
    ) -> Result<()> {
        let Computation {
            op,
            operation,
            inputs,
        } = computation;
        let inputs = padded(inputs).map(|input| &earlier[input]);
        self.meta.clear();
        if inputs.iter().all(|input| input.is_defined()) {
            let operands = inputs.map(|input| &input.bits[..]);
            let results = &mut self.bits[..count];
            let done = plain_case(cx, operation, |plain| {
                operation.evaluate_columns(operands, results, plain).ok()
            });
            if done.is_some() {
                return Ok(());
            }
        }
        cx.env.op = op.0;
        for row in 0..count {
            let words = inputs.map(|input| input.get(row));
            if words.iter().all(|word| word.is_defined())
                && let Some(bits) = operation.evaluate(words.map(|word| word.bits), None)
            {
                self.bits[row] = bits;
                continue;
            }
            let operands = inputs.map(|input| input.number(row));
            let result = operation
                .apply(&operands.each_ref(), &mut cx.env)
                .map_err(|stop| stop.at(*op))?;
            self.set(row, result.word().unwrap_or_default());
        }
        Ok(())
    }
}

fn word_of(value: &Value) -> Result<Word> {
    Ok(value.number()?.word().unwrap_or_default())
}

/// The loop along which the columns lie: one that indexes every output.
fn choose_axis(plan: &Plan, nest: &Nest) -> Option<usize> {
    let indexes_outputs = |&axis: &usize| {
        plan.outputs()
            .iter()
            .all(|output| output.has_plain_loop(axis))
    };
    (0..plan.loops)
        .filter(indexes_outputs)
        .max_by_key(|&axis| nest.extents[axis].min(SHORT_COLUMN))
}

/// Every node must be a number of at most 64 bits.
pub(super) fn run(
    cx: &mut OpContext<'_>,
    plan: &Plan,
    flow: &Dataflow,
    nest: &Nest,
    operands: &mut [Staged],
) -> Result<()> {
    let axis = choose_axis(plan, nest);
    let mut outer_extents = nest.extents.clone();
    let extent = axis.map_or(1, |axis| std::mem::replace(&mut outer_extents[axis], 1));
    let length = extent.min(LONGEST_COLUMN) as usize;
    let columns = flow.nodes.iter().map(|node| Column::new(cx, node, length));
    let mut columns = columns.collect::<Result<Vec<_>>>()?;

    let running_op = cx.env.op;
    let mut passed = outer_extents.clone();
    for_each_index(&outer_extents, |outer| {
        passed.copy_from_slice(outer);
        for first in (0..extent).step_by(length) {
            if let Some(axis) = axis {
                passed[axis] = first;
            }
            let count = length.min((extent - first) as usize);
            meter::spend(count)?;
            let points = Points {
                passed: &passed,
                axis,
                count,
            };
            for (position, node) in flow.nodes.iter().enumerate() {
                let (earlier, rest) = columns.split_at_mut(position);
                let column = &mut rest[0];
                match &node.source {
                    Source::Constant(_) | Source::Captured(_) => {}
                    Source::Operand(operand) => column.load(&operands[*operand], &points)?,
                    Source::Index(axis) => column.count_up(nest, *axis, &points),
                    Source::Computed(computation) => {
                        column.compute(cx, computation, earlier, count)?
                    }
                }
            }
            for (output, &node) in operands[plan.inputs..].iter_mut().zip(&flow.yielded) {
                columns[node].store(output, &points)?;
            }
        }
        Ok(())
    })?;
    cx.env.op = running_op;
    Ok(())
}
