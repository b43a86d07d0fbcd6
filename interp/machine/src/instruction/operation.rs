//! What a scalar op computes in each lane.
//!
//! An op declares one [`Operation`]. Its general function, its instruction in loops and kernels,
//! its loop over tensors and its place in the body of a structured op all come from that.

use std::sync::Arc;

use mliri_ir::{Op, Type};
use mliri_semantics::{Chooser, Env, Number};

use super::columns::{self, Columns};
use super::{Primitive, padded};
use crate::stop::{Attempt, Result, Stop};

/// A function of up to three numbers, which has no effect but to make choices or stop the run.
#[derive(Clone)]
pub enum Operation {
    Primitive(Primitive),
    Custom(Arc<Custom>),
}

impl From<Primitive> for Operation {
    fn from(primitive: Primitive) -> Self {
        Self::Primitive(primitive)
    }
}

impl From<Custom> for Operation {
    fn from(custom: Custom) -> Self {
        Self::Custom(Arc::new(custom))
    }
}

impl Operation {
    /// How many operands it takes. They are the first of its op's.
    pub fn arity(&self) -> usize {
        match self {
            Self::Primitive(primitive) => primitive.arity(),
            Self::Custom(custom) => custom.arity(),
        }
    }

    pub fn as_primitive(&self) -> Option<Primitive> {
        match self {
            Self::Primitive(primitive) => Some(*primitive),
            Self::Custom(_) => None,
        }
    }

    /// The meaning, for numbers of any width and for poison and undef.
    #[inline]
    pub fn apply(&self, operands: &[&Number], env: &mut Env) -> Result<Number> {
        match self {
            Self::Primitive(primitive) => primitive.apply(operands, env),
            Self::Custom(custom) => (custom.rule)(operands, env),
        }
    }

    /// The plain case of [`Self::apply`], as [`Primitive::evaluate`] describes it.
    pub fn evaluate(&self, operands: [u64; 3], plain: Option<&mut Chooser>) -> Option<u64> {
        match self {
            Self::Primitive(primitive) => primitive.evaluate(operands, plain),
            Self::Custom(custom) => custom.evaluate(operands, plain),
        }
    }

    /// [`Self::evaluate`] for each row of the columns. It declines if any row does.
    pub fn evaluate_columns(
        &self,
        operands: Columns<'_>,
        results: &mut [u64],
        plain: Option<&mut Chooser>,
    ) -> Attempt {
        match self {
            Self::Primitive(primitive) => primitive.evaluate_columns(operands, results, plain),
            Self::Custom(custom) => custom.evaluate_columns(operands, results, plain),
        }
    }

    /// Whether [`Self::evaluate`] asks the chooser just what [`Self::apply`] would. It may then be
    /// given the chooser of any run.
    pub fn records_its_choices(&self) -> bool {
        matches!(self, Self::Primitive(Primitive::FloatUnary { flags, .. }) if flags.is_empty())
    }
}

/// The width of a number, or of the lanes of a vector or tensor of numbers.
pub fn lane_width(ty: &Type) -> Result<u32> {
    ty.lane()
        .bit_width()
        .ok_or_else(|| Stop::unsupported(format!("arithmetic on the type {ty}")))
}

type OnNumbers = Box<dyn Fn(&[&Number], &mut Env) -> Result<Number> + Send + Sync>;
type OnWords = Box<dyn Fn([u64; 3]) -> Option<u64> + Send + Sync>;

/// An operation that a dialect gives as a function, where no [`Primitive`] has its meaning.
pub struct Custom {
    rule: OnNumbers,
    plain_case: Option<OnWords>,
    operand_widths: Vec<u32>,
}

impl Custom {
    /// `rule` gets one lane of each of the op's first `N` operands.
    pub fn new<const N: usize>(
        op: Op<'_>,
        rule: impl Fn([&Number; N], &mut Env) -> Result<Number> + Send + Sync + 'static,
    ) -> Result<Self> {
        if op.operands().len() < N {
            return Err(Stop::invalid(format!("the op needs {N} operands")));
        }
        let mut widths = [0; N];
        for (width, operand) in widths.iter_mut().zip(op.operands()) {
            *width = lane_width(operand.ty())?;
        }
        Ok(Self::with_widths(widths, rule))
    }

    /// For a rule that is one step of an op, on numbers of these widths.
    pub fn with_widths<const N: usize>(
        operand_widths: [u32; N],
        rule: impl Fn([&Number; N], &mut Env) -> Result<Number> + Send + Sync + 'static,
    ) -> Self {
        const { assert!(1 <= N && N <= 3) };
        Self {
            rule: Box::new(move |operands, env| {
                rule(std::array::from_fn(|position| operands[position]), env)
            }),
            plain_case: None,
            operand_widths: operand_widths.into(),
        }
    }

    /// Makes it faster still with a function on the bits of defined operands, which gives what the
    /// rule would. That function must decline where the rule makes a choice, poison or a stop.
    pub fn with_plain_case(
        self,
        plain_case: impl Fn([u64; 3]) -> Option<u64> + Send + Sync + 'static,
    ) -> Self {
        Self {
            plain_case: Some(Box::new(plain_case)),
            ..self
        }
    }

    pub(crate) fn arity(&self) -> usize {
        self.operand_widths.len()
    }

    pub(crate) fn evaluate(&self, operands: [u64; 3], plain: Option<&mut Chooser>) -> Option<u64> {
        if let Some(plain_case) = &self.plain_case {
            return plain_case(operands);
        }
        plain?;
        let widths = padded(&self.operand_widths);
        let numbers: [Number; 3] =
            std::array::from_fn(|position| Number::from_u64(widths[position], operands[position]));
        // Seed 0 takes the plain side of every choice, as the run does.
        let result = (self.rule)(&numbers.each_ref(), &mut Env::new(0));
        result.ok()?.to_u64()
    }

    pub(crate) fn evaluate_columns(
        &self,
        operands: Columns<'_>,
        results: &mut [u64],
        mut plain: Option<&mut Chooser>,
    ) -> Attempt {
        columns::each_row(&operands[..self.arity()], results, |row| {
            self.evaluate(row, plain.as_deref_mut())
        })
    }
}
