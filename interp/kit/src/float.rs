//! Float arithmetic, comparisons and conversions.

use mliri_ir::{Attr, Op, ValueId};
use mliri_machine::instruction::{Custom, Operation, Primitive};
use mliri_machine::plan::OpView;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, require};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::Signedness;
use mliri_semantics::float::{
    self, BinaryOp, FastMath, Format, Mode, Predicate, Rounding, UnaryOp,
};

use crate::flags::{fastmath, integer_flags, rounding};
use crate::lanewise::{self, first_operand_type, lane_format, lane_width};
use crate::scalar::{self, Scalar};

fn operand_format(op: OpView<'_>) -> Result<Format> {
    lane_format(first_operand_type(op)?)
}

/// The op's flags and rounding, unless it rounds to nearest even, as a primitive does.
fn directed_mode(op: Op<'_>) -> Option<Mode> {
    let rounding = rounding(op);
    (rounding != Rounding::NearestEven).then(|| Mode::new(fastmath(op), rounding))
}

fn binary_operation(op: OpView<'_>, binary: BinaryOp) -> Result<Operation> {
    let format = operand_format(op)?;
    let Some(mode) = directed_mode(*op) else {
        let flags = fastmath(*op);
        return Ok(Primitive::Float {
            op: binary,
            format,
            flags,
        }
        .into());
    };
    let directed = Custom::new(*op, move |[lhs, rhs], env| {
        Ok(float::binary(binary, format, mode, lhs, rhs, env))
    })?;
    Ok(directed.into())
}

pub fn define_binary(ops: &mut Ops, name: &str, binary: BinaryOp) {
    let declare = move |op: OpView<'_>| binary_operation(op, binary);
    if !is_basic(binary) {
        scalar::define(ops, name, declare);
        return;
    }
    let prepare = move |op: OpView<'_>| match Rewritable::prepare(op, binary)? {
        Some(rewritable) => Ok(Basic::Rewritable(rewritable)),
        None => Scalar::new(op, declare(op)?).map(Basic::Alone),
    };
    ops.define(name, prepare, |plan, cx| match plan {
        Basic::Alone(scalar) => scalar.run(cx),
        Basic::Rewritable(rewritable) => rewritable.run(cx),
    })
    .computes(declare)
    .pins_values(|op| op.operands().any(|operand| partner(op, operand).is_some()));
}

/// Whether it is one of the four operations that `contract` and `reassoc` can merge.
fn is_basic(op: BinaryOp) -> bool {
    matches!(
        op,
        BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::Div
    )
}

/// The plan of an addition, subtraction, multiplication or division.
enum Basic {
    Alone(Scalar),
    Rewritable(Rewritable),
}

/// Whether the op may be rewritten together with the ops that made its operands.
pub fn may_be_rewritten(op: Op<'_>) -> bool {
    fastmath(op).intersects(FastMath::CONTRACT | FastMath::REASSOC) && directed_mode(op).is_none()
}

/// The binary op that made an operand of `op`, if the flags of both allow a rewrite.
fn partner<'m>(op: Op<'m>, operand: mliri_ir::Value<'m>) -> Option<Op<'m>> {
    require(may_be_rewritten(op))?;
    let producer = operand.defining_op()?;
    (producer.operands().len() == 2 && may_be_rewritten(producer)).then_some(producer)
}

/// A basic operation that a compiler may fuse or regroup with those that made its operands.
struct Rewritable {
    op: BinaryOp,
    format: Format,
    flags: FastMath,
    /// One for each operand. At least one is present.
    producers: [Option<Producer>; 2],
}

#[derive(Clone, Copy)]
struct Producer {
    op: BinaryOp,
    flags: FastMath,
    operands: [ValueId; 2],
}

impl Rewritable {
    /// `None` if the op can absorb neither producer.
    fn prepare(op: OpView<'_>, binary: BinaryOp) -> Result<Option<Self>> {
        let producers = op.all_operands().first()?.map(|operand| {
            let producer = partner(*op, op.value_of(operand))?;
            match op.program().operation(producer)?.as_primitive()? {
                Primitive::Float { op, flags, .. } if is_basic(op) => Some(Producer {
                    op,
                    flags,
                    operands: *producer.operand_ids().first_chunk()?,
                }),
                _ => None,
            }
        });
        if producers.iter().all(Option::is_none) {
            return Ok(None);
        }
        Ok(Some(Self {
            op: binary,
            format: operand_format(op)?,
            flags: fastmath(*op),
            producers,
        }))
    }

    /// Computes `(p op q) op (r op s)`, where `lhs` and `rhs` are the values of the parentheses.
    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let [lhs, rhs] = lanewise::operands(cx)?;
        let [left, right] = self.producers;
        // Nothing reads the operands of an absent producer, so any value of the shape will do.
        let operands_of = |producer: Option<Producer>| match producer {
            Some(producer) => producer
                .operands
                .map(|id| cx.value(cx.op().module().value(id))),
            None => [Ok(lhs.clone()), Ok(lhs.clone())],
        };
        let [p, q] = operands_of(left);
        let [r, s] = operands_of(right);
        let values = [&lhs, &rhs, &p?, &q?, &r?, &s?];
        Flow::result(lanewise::map_numbers(values, |[lhs, rhs, p, q, r, s]| {
            let producers = [(left, [p, q]), (right, [r, s])].map(|(producer, operands)| {
                producer.map(|producer| float::Producer {
                    op: producer.op,
                    fastmath: producer.flags,
                    operands,
                })
            });
            let Self {
                op, format, flags, ..
            } = *self;
            Ok(float::binary_rewritten(
                op,
                format,
                flags,
                [lhs, rhs],
                producers,
                &mut cx.env,
            ))
        })?)
    }
}

pub fn define_unary(ops: &mut Ops, name: &str, unary: UnaryOp) {
    scalar::define(ops, name, move |op| {
        Ok(Primitive::FloatUnary {
            op: unary,
            format: operand_format(op)?,
            flags: fastmath(*op),
        })
    });
}

pub fn define_fma(ops: &mut Ops, name: &str) {
    scalar::define(ops, name, |op| {
        let format = operand_format(op)?;
        let Some(mode) = directed_mode(*op) else {
            let flags = fastmath(*op);
            return Ok(Operation::from(Primitive::Fma { format, flags }));
        };
        let directed = Custom::new(*op, move |[a, b, c], env| {
            Ok(float::fma(format, mode, a, b, c, env))
        })?;
        Ok(directed.into())
    });
}

/// A multiplication and an addition that may or may not be fused.
pub fn define_multiply_add(ops: &mut Ops, name: &str) {
    scalar::define(ops, name, |op| {
        Ok(Primitive::MultiplyAdd {
            format: operand_format(op)?,
            flags: fastmath(*op),
        })
    });
}

pub fn define_compare(ops: &mut Ops, name: &str) {
    scalar::define(ops, name, |op| {
        Ok(Primitive::FloatCompare {
            predicate: predicate(*op)?,
            format: operand_format(op)?,
            flags: fastmath(*op),
        })
    });
}

/// The LLVM and `arith` dialects number their predicates alike.
pub fn predicate(op: Op<'_>) -> Result<Predicate> {
    use Predicate::{
        False, Oeq, Oge, Ogt, Ole, Olt, One, Ord, True, Ueq, Uge, Ugt, Ule, Ult, Une, Uno,
    };
    const ALL: [Predicate; 16] = [
        False, Oeq, Ogt, Oge, Olt, Ole, One, Ord, Ueq, Ugt, Uge, Ult, Ule, Une, Uno, True,
    ];
    let found = op
        .attr("predicate")
        .and_then(Attr::as_u64)
        .and_then(|number| ALL.get(number as usize));
    found
        .copied()
        .ok_or_else(|| Stop::invalid("the comparison has no valid predicate"))
}

/// From one float type to another.
pub fn define_convert(ops: &mut Ops, name: &str) {
    scalar::define(ops, name, |op| {
        Ok(Primitive::Convert {
            from: operand_format(op)?,
            to: lane_format(op.result_type()?)?,
            flags: fastmath(*op),
            rounding: rounding(*op),
        })
    });
}

pub fn define_from_int(ops: &mut Ops, name: &str, signedness: Signedness) {
    scalar::define(ops, name, move |op| {
        Ok(Primitive::FromInt {
            width: lane_width(first_operand_type(op)?)?,
            format: lane_format(op.result_type()?)?,
            signedness,
            flags: integer_flags(*op),
        })
    });
}

pub fn define_to_int(ops: &mut Ops, name: &str, signedness: Signedness) {
    scalar::define(ops, name, move |op| {
        Ok(Primitive::ToInt {
            format: operand_format(op)?,
            width: lane_width(op.result_type()?)?,
            signedness,
        })
    });
}
