//! The lanes that a mask and an explicit vector length enable.

use mliri_kit::select::select;
use mliri_machine::OpContext;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{Fill, Value};
use mliri_semantics::Cause;

/// A splat may have any length, but each lane of a mask is looked at in turn.
const MAX_LANES: usize = 1 << 24;

pub(super) struct Mask {
    bits: Value,
    /// The lanes from here on are disabled, whatever their bits are.
    pub length: usize,
}

impl Mask {
    /// The mask that is the operand at `index`.
    pub fn of(cx: &OpContext<'_>, index: usize) -> Result<Self> {
        let bits = cx.operand(index)?;
        match bits.tensor()?.len() {
            length @ ..=MAX_LANES => Ok(Self { length, bits }),
            length => Err(Stop::limit(format!(
                "a mask of {length} lanes is over the size limit of {MAX_LANES}"
            ))),
        }
    }

    /// The mask at `index`, cut to the explicit vector length that follows it.
    pub fn predicated(cx: &OpContext<'_>, index: usize) -> Result<Self> {
        let mask = Self::of(cx, index)?;
        let length = explicit_length(cx, index + 1, mask.length)?;
        Ok(mask.cut(length))
    }

    pub fn cut(self, length: usize) -> Self {
        Self {
            length: self.length.min(length),
            ..self
        }
    }

    /// Whether the lane is enabled, as an `i1` that may be poison or undef.
    pub fn bit(&self, lane: usize) -> Value {
        match &self.bits {
            Value::Tensor(bits) if lane < self.length => bits.get(lane),
            _ => Value::bool(false),
        }
    }

    /// `None` if the lane's bit is poison or undef.
    pub fn enables(&self, lane: usize) -> Option<bool> {
        self.bit(lane).number().ok()?.to_bool()
    }

    pub fn is_full(&self) -> bool {
        self.bits
            .tensor()
            .is_ok_and(|bits| (0..bits.len()).all(|lane| self.enables(lane) == Some(true)))
    }

    /// The enabled lanes, or what a result is that depends on them all if some bit is not defined.
    pub fn enabled(&self) -> Result<Vec<usize>, Fill> {
        let mut lanes = Vec::new();
        let mut flaw = None;
        for lane in 0..self.length {
            match self.enables(lane) {
                Some(true) => lanes.push(lane),
                None if !matches!(flaw, Some(Fill::Poison(_))) => {
                    flaw = Some(super::fill_for(&self.bit(lane)))
                }
                Some(false) | None => {}
            }
        }
        flaw.map_or(Ok(lanes), Err)
    }

    /// What `run` gives if the lane is enabled, and `otherwise` if it is not. A bit that is poison
    /// or undef may be set, so `run` must be safe, and the result is as by `select`.
    pub fn guard(
        &self,
        lane: usize,
        otherwise: Value,
        run: impl FnOnce() -> Result<Value>,
    ) -> Result<Value> {
        match self.enables(lane) {
            Some(true) => run(),
            Some(false) => Ok(otherwise),
            None => {
                let note =
                    || format!("lane {lane} of the mask is poison or undef, so it may be enabled");
                select(
                    &self.bit(lane),
                    &run().map_err(|stop| stop.with_note(None, note()))?,
                    &otherwise,
                )
            }
        }
    }
}

/// LangRef, "Vector Predication Intrinsics": an explicit vector length above the number of lanes is
/// undefined.
pub(super) fn explicit_length(cx: &OpContext<'_>, index: usize, lanes: usize) -> Result<usize> {
    match cx.operand(index)?.to_u64("the explicit vector length")? {
        length if length <= lanes as u64 => Ok(length as usize),
        length => {
            let message = format!(
                "the explicit vector length {length} is more than the {lanes} lanes of the vector"
            );
            Err(Stop::ub(Ub::Precondition, message))
        }
    }
}

/// What a disabled lane of the type holds, or a vector of such lanes.
pub(super) fn disabled(cx: &OpContext<'_>, ty: &mliri_ir::Type) -> Result<Value> {
    Value::filled(
        ty,
        Fill::Poison(cx.env.poison(Cause::DisabledLane)),
        cx.layout(),
    )
}
