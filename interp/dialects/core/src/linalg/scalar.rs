//! The scalar ops that can run on whole columns of a structured op's points.

use mliri_ir::Op;
use mliri_kit::arith_names::{FLOAT_OPS, INTEGER_OPS};
use mliri_kit::flags::{fastmath, integer_flags, rounding};
use mliri_kit::integer;
use mliri_machine::stop::Result;
use mliri_semantics::Signedness::{self, Signed, Unsigned};
use mliri_semantics::float::{self, FastMath, Format, Mode, Rounding};
use mliri_semantics::{Env, Number, int, select};

use crate::{index, math};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Int(int::BinaryOp),
    IntCompare(int::Predicate),
    Resize(int::Cast),
    Float(float::BinaryOp, Format),
    Unary(float::UnaryOp, Format),
    Fma(Format),
    FloatCompare(float::Predicate, Format),
    Convert(Format, Format, Rounding),
    FromInt(Format, Signedness),
    ToInt(Format, Signedness),
    Select,
    Bitcast,
}

#[derive(Clone, Copy)]
pub(super) struct Scalar {
    pub kind: Kind,
    /// The widths of the first operand and of the result.
    pub from: u32,
    pub to: u32,
    pub flags: int::Flags,
    pub fastmath: FastMath,
}

fn find<T: Copy>(table: &[(&str, T)], name: &str) -> Option<T> {
    table
        .iter()
        .find(|(known, _)| *known == name)
        .map(|&(_, op)| op)
}

impl Scalar {
    pub fn of(op: Op<'_>) -> Option<Self> {
        let input = op.operands().next()?.ty();
        let output = op.results().next()?.ty();
        let from = input.bit_width()?;
        let to = output.bit_width()?;
        let name = op.name();
        let kind = match (name, input.float_format(), output.float_format()) {
            _ if mliri_kit::float::may_be_rewritten(op) => return None,
            ("arith.select", ..) => Kind::Select,
            ("arith.bitcast", ..) => Kind::Bitcast,
            ("arith.cmpi" | "index.cmp", ..) => Kind::IntCompare(integer::predicate(op).ok()?),
            ("arith.extsi" | "arith.index_cast" | "index.casts", ..) => {
                Kind::Resize(integer::resizing(from, to, Signed))
            }
            ("arith.extui" | "arith.trunci" | "arith.index_castui" | "index.castu", ..) => {
                Kind::Resize(integer::resizing(from, to, Unsigned))
            }
            (_, None, None) => {
                Kind::Int(find(&INTEGER_OPS, name).or_else(|| find(&index::BINARY, name))?)
            }
            ("arith.sitofp", _, Some(format)) => Kind::FromInt(format, Signed),
            ("arith.uitofp", _, Some(format)) => Kind::FromInt(format, Unsigned),
            ("arith.fptosi", Some(format), _) => Kind::ToInt(format, Signed),
            ("arith.fptoui", Some(format), _) => Kind::ToInt(format, Unsigned),
            ("arith.extf" | "arith.truncf", Some(from), Some(to)) => {
                Kind::Convert(from, to, rounding(op))
            }
            ("arith.cmpf", Some(format), _) => {
                Kind::FloatCompare(mliri_kit::float::predicate(op).ok()?, format)
            }
            ("arith.negf", Some(format), _) => Kind::Unary(float::UnaryOp::Neg, format),
            ("math.powf", Some(format), _) => Kind::Float(float::BinaryOp::Pow, format),
            ("math.fma", Some(format), _) => Kind::Fma(format),
            (_, Some(format), _) => match find(&FLOAT_OPS, name) {
                Some(op) => Kind::Float(op, format),
                None => Kind::Unary(find(&math::UNARY, name)?, format),
            },
            _ => return None,
        };
        Some(Self {
            kind,
            from,
            to,
            flags: integer_flags(op),
            fastmath: fastmath(op),
        })
    }

    pub fn has_flags(self) -> bool {
        !(self.flags.is_empty() && self.fastmath.is_empty())
    }

    /// On defined operands; those that the op lacks are ignored. `None` asks for [`Self::general`].
    #[inline(always)]
    pub fn quick(self, [a, b, c]: [u64; 3]) -> Option<u64> {
        let Self {
            from, to, flags, ..
        } = self;
        match self.kind {
            _ if !self.fastmath.is_empty() => None,
            Kind::Int(op) => int::binary_word(op, from, flags, a, b),
            Kind::IntCompare(predicate) => Some(int::compare_word(predicate, from, a, b).into()),
            Kind::Resize(cast) => int::cast_word(cast, from, to, flags, a),
            Kind::Float(op, format) => float::binary_word(op, format, a, b),
            Kind::Unary(op, format) => float::unary_word(op, format, a),
            Kind::Fma(format) => float::fma_word(format, a, b, c),
            Kind::FloatCompare(predicate, format) => {
                float::compare_word(predicate, format, a, b).map(u64::from)
            }
            Kind::Convert(from, to, Rounding::NearestEven) => float::convert_word(from, to, a),
            Kind::Convert(..) => None,
            Kind::FromInt(format, signedness) => float::from_int_word(format, signedness, from, a),
            Kind::ToInt(format, signedness) => float::to_int_word(format, signedness, to, a),
            Kind::Select => Some(if a != 0 { b } else { c }),
            Kind::Bitcast => Some(a),
        }
    }

    pub fn general(self, [a, b, c]: &[Number; 3], env: &mut Env) -> Result<Number> {
        let Self {
            to,
            flags,
            fastmath,
            ..
        } = self;
        Ok(match self.kind {
            Kind::Int(op) => int::binary(op, flags, a, b, env)?,
            Kind::IntCompare(predicate) => int::compare(predicate, a, b, env),
            Kind::Resize(cast) => int::cast(cast, to, flags, a, env),
            Kind::Float(op, format) => float::binary(op, format, fastmath, a, b, env),
            Kind::Unary(op, format) => float::unary(op, format, fastmath, a, env),
            Kind::Fma(format) => float::fma(format, fastmath, a, b, c, env),
            Kind::FloatCompare(predicate, format) => {
                float::compare(predicate, format, fastmath, a, b, env)
            }
            Kind::Convert(from, to, rounding) => {
                float::convert(from, to, Mode::new(fastmath, rounding), a, env)
            }
            Kind::FromInt(format, signedness) => {
                float::from_int(format, signedness, fastmath, a, env)
            }
            Kind::ToInt(format, signedness) => float::to_int(format, signedness, to, a, env),
            Kind::Select => select(a, b, c),
            Kind::Bitcast => a.clone(),
        })
    }
}
