//! The kinds of element that a model computes with.

use mliri_ir::{IntegerSign, Type, TypeKind};
use mliri_machine::instruction::Primitive;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::Value;
use mliri_semantics::Signedness;
use mliri_semantics::complex;
use mliri_semantics::float::{self, FastMath, Format};
use mliri_semantics::int::{self, Flags};

use super::Rule;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    Bool,
    /// A signless integer counts as signed.
    Int(u32, Signedness),
    Float(Format),
    /// With the format of its parts.
    Complex(Format),
}

impl Element {
    /// Of a scalar type, or of the lanes of a tensor type.
    pub fn of(ty: &Type) -> Result<Self> {
        Ok(match ty.lane().kind() {
            TypeKind::Integer { width: 1, .. } => Self::Bool,
            &TypeKind::Integer {
                width,
                sign: IntegerSign::Unsigned,
            } => Self::Int(width, Signedness::Unsigned),
            &TypeKind::Integer { width, .. } => Self::Int(width, Signedness::Signed),
            TypeKind::Index => Self::Int(64, Signedness::Signed),
            &TypeKind::Float(format) => Self::Float(format),
            TypeKind::Complex(part) if let Some(format) = part.float_format() => {
                Self::Complex(format)
            }
            _ => return Err(Stop::unsupported(format!("arithmetic on the type {ty}"))),
        })
    }

    /// Of a number, or of each part of a complex one.
    pub fn width(self) -> u32 {
        match self {
            Self::Bool => 1,
            Self::Int(width, _) => width,
            Self::Float(format) | Self::Complex(format) => format.width(),
        }
    }

    /// Of a float, or of each part of a complex number.
    pub fn format(self) -> Option<Format> {
        match self {
            Self::Float(format) | Self::Complex(format) => Some(format),
            Self::Bool | Self::Int(..) => None,
        }
    }

    pub fn zero(self) -> Value {
        let zero = Value::int(self.width(), 0);
        match self {
            Self::Complex(_) => Value::from_fields(vec![zero; 2]),
            _ => zero,
        }
    }

    /// Integers wrap, and the sum of booleans is their disjunction.
    pub fn addition(self) -> Rule {
        match self {
            Self::Bool => Rule::int(int::BinaryOp::Or, 1),
            Self::Int(width, _) => Rule::int(int::BinaryOp::Add, width),
            Self::Float(format) => Rule::float(float::BinaryOp::Add, format),
            Self::Complex(format) => Rule::complex(complex::BinaryOp::Add, format),
        }
    }

    /// Integers wrap, and the product of booleans is their conjunction.
    pub fn multiplication(self) -> Rule {
        match self {
            Self::Bool => Rule::int(int::BinaryOp::And, 1),
            Self::Int(width, _) => Rule::int(int::BinaryOp::Mul, width),
            Self::Float(format) => Rule::float(float::BinaryOp::Mul, format),
            Self::Complex(format) => Rule::complex(complex::BinaryOp::Mul, format),
        }
    }
}

/// The binary operations of `semantics`, with no flags.
impl Rule {
    pub fn int(op: int::BinaryOp, width: u32) -> Self {
        let flags = Flags::NONE;
        Self::on_numbers(Primitive::Int { op, width, flags }, width)
    }

    pub fn float(op: float::BinaryOp, format: Format) -> Self {
        let flags = FastMath::NONE;
        Self::on_numbers(Primitive::Float { op, format, flags }, format.width())
    }

    pub fn complex(op: complex::BinaryOp, format: Format) -> Self {
        Self::on_values(move |[lhs, rhs], env| {
            let lhs = lhs.complex()?;
            let rhs = rhs.complex()?;
            Ok(complex::binary(op, format, FastMath::NONE, &lhs, &rhs, env).into())
        })
    }
}
