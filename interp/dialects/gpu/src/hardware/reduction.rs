//! How the memory system combines a number with one that it holds: `atom`, `red` and
//! `cp.reduce.async.bulk`.

use mliri_ir::Type;
use mliri_kit::atomic::Update;
use mliri_kit::combining::Combiner;
use mliri_machine::OpContext;
use mliri_machine::stop::Result;
use mliri_machine::value::Pointer;
use mliri_semantics::float::{BinaryOp as Float, Format};
use mliri_semantics::int::BinaryOp as Int;
use mliri_semantics::{Env, Number};

use super::broken;
use super::convert::{canonical, flushed};
use super::tensor_map::Element;

/// Whether `Min` and `Max` are signed depends on the type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reduction {
    Add,
    Min,
    Max,
    Inc,
    Dec,
    And,
    Or,
    Xor,
}

impl Reduction {
    /// Triton and Mosaic number the reductions in this order too.
    pub const ALL: [Self; 8] = [
        Self::Add,
        Self::Min,
        Self::Max,
        Self::Inc,
        Self::Dec,
        Self::And,
        Self::Or,
        Self::Xor,
    ];

    /// The reduction that has this name in PTX.
    pub fn from_name(name: &str) -> Option<Self> {
        let position = ["add", "min", "max", "inc", "dec", "and", "or", "xor"]
            .iter()
            .position(|&known| known == name)?;
        Some(Self::ALL[position])
    }

    /// The rule for numbers of `width` bits, which are floats if they have a `format`.
    pub fn rule(self, width: u32, format: Option<Format>, is_signed: bool) -> Rule {
        let by_type = |float, signed, unsigned| match format {
            Some(_) => Update::Combine(Combiner::Float(float)),
            None => Update::Combine(Combiner::Int(if is_signed { signed } else { unsigned })),
        };
        let update = match self {
            Self::Add => by_type(Float::Add, Int::Add, Int::Add),
            Self::Min => by_type(Float::MinimumNum, Int::SMin, Int::UMin),
            Self::Max => by_type(Float::MaximumNum, Int::SMax, Int::UMax),
            Self::Inc => Update::IncrementWrapping,
            Self::Dec => Update::DecrementWrapping,
            Self::And => Update::Combine(Combiner::Int(Int::And)),
            Self::Or => Update::Combine(Combiner::Int(Int::Or)),
            Self::Xor => Update::Combine(Combiner::Int(Int::Xor)),
        };
        Rule {
            update,
            format,
            width,
            flushes: false,
        }
    }

    /// The rule of a bulk copy, if the hardware has it for that type.
    pub fn on(self, element: Element) -> Result<Rule> {
        use Element::*;
        let exists = match self {
            Self::Add => matches!(element, U32 | S32 | U64 | F16 | BF16 | F32 | F64),
            Self::Min | Self::Max => matches!(element, U32 | S32 | U64 | S64 | F16 | BF16),
            Self::Inc | Self::Dec => element == U32,
            Self::And | Self::Or | Self::Xor => matches!(element, U32 | S32 | U64 | S64),
        };
        if !exists {
            return Err(broken(format!(
                "a bulk copy has no reduction {self:?} on elements of type {element:?}"
            )));
        }
        Ok(self.rule(
            8 * element.size() as u32,
            element.format(),
            matches!(element, S32 | S64),
        ))
    }

    /// As [`Self::on`], for a scalar type of MLIR.
    pub fn on_type(self, element: &Type, is_signed: bool) -> Result<Rule> {
        let natural = element
            .bit_width()
            .and_then(|width| Element::of(width, element.float_format()));
        match natural {
            Some(Element::S32) if !is_signed => self.on(Element::U32),
            Some(Element::S64) if !is_signed => self.on(Element::U64),
            Some(natural) => self.on(natural),
            None => Err(broken(format!(
                "there is no reduction of elements of type {element}"
            ))),
        }
    }
}

/// A reduction at one type.
#[derive(Clone, Copy)]
pub(crate) struct Rule {
    update: Update,
    format: Option<Format>,
    pub width: u32,
    /// Subnormal operands and results count as zeros.
    flushes: bool,
}

impl Rule {
    /// PTX ISA, `atom`, `red` and `cp.reduce.async.bulk`: a sum of `f32` in global memory flushes.
    /// A tensor copy does not.
    pub fn in_global_memory(self) -> Self {
        Self {
            flushes: self.format == Some(Format::F32),
            ..self
        }
    }

    pub fn combine(self, old: &Number, operand: &Number, env: &mut Env) -> Result<Number> {
        let Some(format) = self.format else {
            return self.update.apply(None, old, operand, env);
        };
        let flush = |value| {
            if self.flushes {
                flushed(format, value)
            } else {
                value
            }
        };
        let combined = self.update.apply(
            self.format,
            &flush(old.clone()),
            &flush(operand.clone()),
            env,
        )?;
        Ok(canonical(format, flush(combined)))
    }

    /// Combines one element in memory with `operand`. The caller makes the accesses atomic.
    pub fn update(self, cx: &mut OpContext<'_>, at: Pointer, operand: &Number) -> Result<()> {
        let width = self.width;
        let size = (self.width / 8).into();
        let old = Number::from_word(width, cx.memory.load_word(at, width, size)?);
        let combined = self.combine(&old, operand, &mut cx.env)?;
        cx.memory
            .store_word(at, width, size, combined.word().unwrap_or_default())
    }
}
