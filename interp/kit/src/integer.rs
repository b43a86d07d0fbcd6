//! Integer arithmetic, comparisons and casts.

use mliri_ir::{Attr, Op, TypeKind};
use mliri_machine::code::Decoder;
use mliri_machine::instruction::{Compared, Custom, Form, Operation, Pair, Primitive, comparison};
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Attempt, Result, Stop, decline_unless, require};
use mliri_machine::value::Value;
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::int::{self, BinaryOp, Cast, Predicate, UnaryOp};
use mliri_semantics::{Number, Signedness};

use crate::flags::integer_flags;
use crate::lanewise::{self, first_operand_type, lane_width};
use crate::scalar::{self, Scalar};

pub fn define_binary(ops: &mut Ops, name: &str, binary: BinaryOp) {
    scalar::define(ops, name, move |op| {
        Ok(Primitive::Int {
            op: binary,
            width: lane_width(first_operand_type(op)?)?,
            flags: integer_flags(*op),
        })
    });
}

/// `choose` may read the op's attributes.
pub fn define_unary(
    ops: &mut Ops,
    name: &str,
    choose: impl Fn(Op<'_>) -> UnaryOp + Copy + Send + Sync + 'static,
) {
    scalar::define(ops, name, move |op| {
        Ok(Primitive::IntUnary {
            op: choose(*op),
            width: lane_width(first_operand_type(op)?)?,
        })
    });
}

pub fn define_funnel_shift(ops: &mut Ops, name: &str, direction: int::Direction) {
    scalar::define(ops, name, move |op| {
        let width = lane_width(op.result_type()?)?;
        Ok(Primitive::FunnelShift { direction, width })
    });
}

/// The LLVM, `arith` and `index` dialects number and name their predicates alike.
pub fn predicate(op: Op<'_>) -> Result<Predicate> {
    use Predicate::{Eq, Ne, Sge, Sgt, Sle, Slt, Uge, Ugt, Ule, Ult};
    const ALL: [Predicate; 10] = [Eq, Ne, Slt, Sle, Sgt, Sge, Ult, Ule, Ugt, Uge];
    const NAMES: [&str; 10] = [
        "eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge",
    ];
    let position_of = |attr: &Attr| match attr.as_u64() {
        Some(number) => Some(number as usize),
        None => NAMES.iter().position(|&name| attr.keyword() == Some(name)),
    };
    let attribute = op.attr("predicate").or_else(|| op.attr("pred"));
    let position = attribute.and_then(position_of);
    position
        .and_then(|position| ALL.get(position).copied())
        .ok_or_else(|| Stop::invalid("the comparison has no valid predicate"))
}

/// Compares integers, or pointers by their addresses.
pub fn define_compare(ops: &mut Ops, name: &str) {
    ops.define(name, Comparison::prepare, Comparison::run)
        .computes(compare_numbers)
        .decode(decode_compare)
        .sinks();
}

enum Comparison {
    Numbers(Scalar),
    Addresses { predicate: Predicate, width: u32 },
}

impl Comparison {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(match address_width(op) {
            Some(width) => Self::Addresses {
                predicate: predicate(*op)?,
                width,
            },
            None => Self::Numbers(Scalar::new(op, compare_numbers(op)?)?),
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let (predicate, width) = match *self {
            Self::Numbers(ref scalar) => return scalar.run(cx),
            Self::Addresses { predicate, width } => (predicate, width),
        };
        let address = |lane: &Value| -> Result<Number> {
            let bits = Number::from_word(64, lane.pointer()?.to_bits());
            Ok(bits.extract(0, width))
        };
        let compare = match promises_same_sign(cx.op()) {
            true => int::compare_same_sign,
            false => int::compare,
        };
        let [lhs, rhs] = lanewise::operands(cx)?;
        Flow::result(lanewise::map([&lhs, &rhs], &mut |[lhs, rhs]| {
            let outcome = compare(predicate, &address(lhs)?, &address(rhs)?, &mut cx.env);
            Ok(outcome.into())
        })?)
    }
}

fn compare_numbers(op: OpView<'_>) -> Result<Operation> {
    let predicate = predicate(*op)?;
    let width = lane_width(first_operand_type(op)?)?;
    if !promises_same_sign(*op) {
        return Ok(Primitive::IntCompare { predicate, width }.into());
    }
    let comparison = Custom::new(*op, move |[a, b], env| {
        Ok(int::compare_same_sign(predicate, a, b, env))
    })?;
    let with_plain_case = comparison.with_plain_case(move |[a, b, _]| {
        require(int::sign_extend(width, a ^ b) >= 0)?;
        Some(int::compare_word(predicate, width, a, b).into())
    });
    Ok(with_plain_case.into())
}

/// LLVM IR's flag `samesign`.
fn promises_same_sign(op: Op<'_>) -> bool {
    op.has_attr("llvm.samesign")
}

/// How many bits of an address count, if the op's operands are pointers.
fn address_width(op: OpView<'_>) -> Option<u32> {
    match first_operand_type(op).ok()?.lane().kind() {
        TypeKind::Pointer { space } => Some(op.layout().pointer_width(*space).min(64)),
        _ => None,
    }
}

fn decode_compare<'p>(decoder: &mut Decoder<'p>, op: Op<'p>) -> Attempt {
    let view = OpView::new(op, decoder.program);
    let Some(width) = address_width(view) else {
        return decoder.compute(op, compare_numbers(view)?);
    };
    let [lhs, rhs] = view
        .all_operands()
        .first()?
        .map(|operand| view.value_of(operand));
    decline_unless(decoder.form(lhs)? == Form::Pointer && !promises_same_sign(op))?;
    let to = decoder.slot(op.result(0))?;
    let pair = Pair {
        a: decoder.slot(lhs)?,
        b: decoder.slot(rhs)?,
        width: width as u8,
    };
    decoder.emit(comparison(to, predicate(op)?, pair, Compared::Pointers));
    Ok(())
}

/// Truncates to a narrower type, and extends to a wider one.
pub fn resizing(from: u32, to: u32, extension: Signedness) -> Cast {
    match extension {
        _ if to < from => Cast::Trunc,
        Signedness::Signed => Cast::SExt,
        Signedness::Unsigned => Cast::ZExt,
    }
}

/// Every cast between integer types: the widths say whether it truncates.
pub fn define_cast(ops: &mut Ops, name: &str, extension: Signedness) {
    ops.define(name, move |op| Resize::prepare(op, extension), Resize::run)
        .computes(move |op| resize_numbers(op, extension));
}

enum Resize {
    Numbers(Scalar),
    /// `arith.index_cast` may take a memref, whose elements keep their width.
    MemRef(Operand),
}

impl Resize {
    fn prepare(op: OpView<'_>, extension: Signedness) -> Result<Self> {
        let [source] = op.all_operands().first()?;
        let source_type = op.type_of(source);
        if !matches!(source_type.kind(), TypeKind::MemRef { .. }) {
            return Scalar::new(op, resize_numbers(op, extension)?).map(Self::Numbers);
        }
        if lane_width(source_type)? != lane_width(op.result_type()?)? {
            return Err(Stop::unsupported(
                "a cast of a memref to elements of another width",
            ));
        }
        Ok(Self::MemRef(source))
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        match self {
            Self::Numbers(scalar) => scalar.run(cx),
            Self::MemRef(source) => Flow::result(cx.read(*source)?),
        }
    }
}

fn resize_numbers(op: OpView<'_>, extension: Signedness) -> Result<Operation> {
    let from = lane_width(first_operand_type(op)?)?;
    let to = lane_width(op.result_type()?)?;
    let cast = resizing(from, to, extension);
    let flags = integer_flags(*op);
    if cast == Cast::Trunc && flags.contains(int::Flags::NNEG) {
        // `arith.index_castui nneg` looks at the sign of its operand before it drops that bit.
        let narrow = Custom::new(*op, move |[value], env| {
            let checked = int::cast(Cast::ZExt, from + 1, flags, value, env);
            Ok(checked.extract(0, to))
        })?;
        return Ok(narrow.into());
    }
    Ok(Primitive::IntCast {
        cast,
        from,
        to,
        flags,
    }
    .into())
}
