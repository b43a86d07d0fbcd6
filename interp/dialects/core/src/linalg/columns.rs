//! Running a [`Dataflow`] on a column of points at a time, so that each op is chosen once for the
//! column.
//!
//! A column lies along a loop that gives each of its points other elements of the outputs. Every
//! element therefore sees its own points in their usual order.

use mliri_ir::OpId;
use mliri_kit::shape::{for_each_index, strided_position};
use mliri_machine::stop::Result;
use mliri_machine::value::{Lane, Tensor, Value, with_lane_type};
use mliri_machine::{OpContext, meter};
use mliri_semantics::float::{BinaryOp as Float, Format};
use mliri_semantics::int::BinaryOp as Int;
use mliri_semantics::{Env, Number, Word};

use super::dataflow::{Dataflow, Source};
use super::nest::Nest;
use super::plan::Plan;
use super::scalar::{Kind, Scalar};
use super::whole::Staged;

const LONGEST_COLUMN: i64 = 256;
/// A shorter loop is taken only if no other is longer.
const SHORT_COLUMN: i64 = 16;

/// Some consecutive iterations of one loop.
struct Column<'a> {
    /// For each loop, how many of its iterations come before the column.
    passed: &'a [i64],
    axis: Option<usize>,
}

impl Column<'_> {
    fn positions(&self, operand: &Staged) -> impl Iterator<Item = usize> + use<> {
        let first = strided_position(operand.place.offset, self.passed, &operand.place.strides);
        let step = self.axis.map_or(0, |axis| operand.place.strides[axis]);
        (0..).map(move |lane| (first + lane * step) as usize)
    }
}

fn word_of(value: &Value) -> Result<Word> {
    Ok(value.number()?.word().unwrap_or_default())
}

/// Every node has a width.
pub(super) fn run(
    cx: &mut OpContext<'_>,
    plan: &Plan,
    flow: &Dataflow,
    nest: &Nest,
    operands: &mut [Staged],
) -> Result<()> {
    let apart = (0..plan.loops).filter(|&axis| {
        plan.outputs()
            .iter()
            .all(|output| output.has_plain_loop(axis))
    });
    let axis = apart.max_by_key(|&axis| nest.extents[axis].min(SHORT_COLUMN));
    let mut outer = nest.extents.clone();
    let extent = axis.map_or(1, |axis| std::mem::replace(&mut outer[axis], 1));
    let length = extent.min(LONGEST_COLUMN) as usize;
    let mut passed = outer.clone();

    let mut words = vec![Word::default(); flow.nodes.len() * length];
    for (node, words) in flow.nodes.iter().zip(words.chunks_mut(length)) {
        match &node.source {
            Source::Constant(value) => words.fill(word_of(value)?),
            Source::Captured(value) => {
                words.fill(word_of(&cx.value(cx.op().module().value(*value))?)?)
            }
            _ => {}
        }
    }
    let running_op = cx.env.op;
    for_each_index(&outer, |outer| {
        passed.copy_from_slice(outer);
        for first in (0..extent).step_by(length) {
            axis.into_iter().for_each(|axis| passed[axis] = first);
            let column = Column {
                passed: &passed,
                axis,
            };
            let count = length.min((extent - first) as usize);
            meter::spend(count)?;
            for (position, node) in flow.nodes.iter().enumerate() {
                let (earlier, rest) = words.split_at_mut(position * length);
                let result = &mut rest[..count];
                match node.source {
                    Source::Constant(_) | Source::Captured(_) => {}
                    Source::Operand(operand) => load(result, &operands[operand], &column)?,
                    Source::Index(of) => result.iter_mut().zip(0..).for_each(|(word, lane)| {
                        let lane = if axis == Some(of) { lane } else { 0 };
                        *word = Word::defined(nest.index(of, passed[of] + lane) as u64);
                    }),
                    Source::Computed(op, scalar, inputs) => {
                        let widths = inputs.map(|input| flow.nodes[input].width.unwrap_or(0));
                        let inputs = inputs.map(|input| &earlier[input * length..][..count]);
                        Computation {
                            op,
                            widths,
                            inputs,
                            result,
                            env: &mut cx.env,
                        }
                        .run(scalar)?;
                    }
                }
            }
            for (output, &node) in operands[plan.inputs..].iter_mut().zip(&flow.yielded) {
                let positions = column.positions(output);
                let width = flow.nodes[node].width.unwrap_or(0);
                store(
                    output.lanes.tensor_mut()?,
                    positions,
                    width,
                    &words[node * length..][..count],
                )?;
            }
        }
        Ok(())
    })?;
    cx.env.op = running_op;
    Ok(())
}

fn load(words: &mut [Word], operand: &Staged, column: &Column<'_>) -> Result<()> {
    let tensor = operand.lanes.tensor()?;
    if let Some(lane) = tensor.as_splat() {
        words.fill(word_of(lane)?);
        return Ok(());
    }
    let mut pairs = words.iter_mut().zip(column.positions(operand));
    match tensor.packed_width() {
        Some(width) => with_lane_type!(width, L => {
            let lanes = tensor.packed::<L>().unwrap_or_default();
            pairs.for_each(|(word, position)| *word = Word::defined(Into::<u64>::into(lanes[position])));
            Ok(())
        }),
        None => pairs.try_for_each(|(word, position)| {
            word_of(&tensor.get(position)).map(|loaded| *word = loaded)
        }),
    }
}

fn store(
    tensor: &mut Tensor,
    positions: impl Iterator<Item = usize>,
    width: u32,
    words: &[Word],
) -> Result<()> {
    let mut pairs = words.iter().zip(positions);
    with_lane_type!(width, L => match tensor.packed_mut::<L>() {
        Some(lanes) if words.iter().all(|word| word.is_defined()) => {
            pairs.for_each(|(word, position)| lanes[position] = L::truncate(word.bits));
            Ok(())
        }
        _ => pairs.try_for_each(|(&word, position)| tensor.set(position, Number::from_word(width, word).into())),
    })
}

struct Computation<'a> {
    op: OpId,
    widths: [u32; 3],
    inputs: [&'a [Word]; 3],
    result: &'a mut [Word],
    env: &'a mut Env,
}

impl Computation<'_> {
    /// The commonest ops each get a loop of their own.
    fn run(&mut self, scalar: Scalar) -> Result<()> {
        macro_rules! specialised {
            ($($kind:expr),*) => {$(
                if scalar.kind == $kind {
                    return self.lanes(scalar, |operands| Scalar { kind: $kind, ..scalar }.quick(operands));
                }
            )*};
        }
        use Format::{F32, F64};
        specialised!(
            Kind::Float(Float::Add, F32),
            Kind::Float(Float::Sub, F32),
            Kind::Float(Float::Mul, F32)
        );
        specialised!(
            Kind::Float(Float::Add, F64),
            Kind::Float(Float::Sub, F64),
            Kind::Float(Float::Mul, F64)
        );
        specialised!(
            Kind::Int(Int::Add),
            Kind::Int(Int::Sub),
            Kind::Int(Int::Mul),
            Kind::Select
        );
        self.lanes(scalar, |operands| scalar.quick(operands))
    }

    #[inline(always)]
    fn lanes(&mut self, scalar: Scalar, quick: impl Fn([u64; 3]) -> Option<u64>) -> Result<()> {
        let [a, b, c] = self.inputs;
        for (result, ((&a, &b), &c)) in self.result.iter_mut().zip(a.iter().zip(b).zip(c)) {
            let bits = if a.meta | b.meta | c.meta == 0 {
                quick([a.bits, b.bits, c.bits])
            } else {
                None
            };
            *result = match bits {
                Some(bits) => Word::defined(bits),
                None => general(self.op, scalar, self.widths, [a, b, c], self.env)?,
            };
        }
        Ok(())
    }
}

#[cold]
fn general(
    op: OpId,
    scalar: Scalar,
    widths: [u32; 3],
    words: [Word; 3],
    env: &mut Env,
) -> Result<Word> {
    env.op = op.0;
    let operands = [0, 1, 2].map(|position| Number::from_word(widths[position], words[position]));
    Ok(scalar
        .general(&operands, env)
        .map_err(|stop| stop.at(op))?
        .word()
        .unwrap_or_default())
}
