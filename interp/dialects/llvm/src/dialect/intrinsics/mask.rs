//! The lanes that a mask and an explicit vector length enable.

use mliri_ir::Type;
use mliri_kit::select::select;
use mliri_machine::OpContext;
use mliri_machine::plan::Operand;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{Fill, Value};
use mliri_semantics::Cause;

use super::{Call, fill_for};

/// A splat may have any length, but each lane of a mask is looked at in turn.
const MAX_LANES: usize = 1 << 24;

/// The arguments of an intrinsic that say which lanes it works on.
#[derive(Clone, Copy)]
pub(super) struct MaskArguments {
    bits: Operand,
    /// Only a vector-predicated intrinsic has this.
    explicit_length: Option<Operand>,
}

impl MaskArguments {
    /// Takes a mask.
    pub fn plain(call: &mut Call<'_>) -> Result<Self> {
        Ok(Self {
            bits: call.argument()?,
            explicit_length: None,
        })
    }

    /// Takes a mask and the explicit vector length that follows it.
    pub fn predicated(call: &mut Call<'_>) -> Result<Self> {
        let [bits, length] = call.arguments()?;
        Ok(Self {
            bits,
            explicit_length: Some(length),
        })
    }

    pub fn read(self, cx: &OpContext<'_>) -> Result<Mask> {
        let mask = Mask::read(cx, self.bits)?;
        let Some(length) = self.explicit_length else {
            return Ok(mask);
        };
        let length = explicit_length(cx, length, mask.length)?;
        Ok(mask.cut(length))
    }
}

pub(super) struct Mask {
    bits: Value,
    /// The lanes from here on are disabled, whatever their bits are.
    pub length: usize,
}

impl Mask {
    pub fn read(cx: &OpContext<'_>, bits: Operand) -> Result<Self> {
        let bits = cx.read(bits)?;
        let length = bits.tensor()?.len();
        if length > MAX_LANES {
            return Err(Stop::limit(format!(
                "a mask of {length} lanes is over the size limit of {MAX_LANES}"
            )));
        }
        Ok(Self { bits, length })
    }

    /// Disables the lanes from `length` on.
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

    /// Whether the lane is enabled, or `None` if its bit is poison or undef.
    pub fn enables(&self, lane: usize) -> Option<bool> {
        self.bit(lane).number().ok()?.to_bool()
    }

    /// Whether the lane's bit is set, poison or undef.
    pub fn may_enable(&self, lane: usize) -> bool {
        self.enables(lane) != Some(false)
    }

    pub fn enables_all(&self) -> bool {
        self.bits
            .tensor()
            .is_ok_and(|bits| (0..bits.len()).all(|lane| self.enables(lane) == Some(true)))
    }

    /// The enabled lanes. If some bit is poison or undef, so is a result that depends on them all,
    /// and the error says which.
    pub fn enabled_lanes(&self) -> Result<Vec<usize>, Fill> {
        let mut lanes = Vec::new();
        let mut has_undef = false;
        for lane in 0..self.length {
            match self.enables(lane) {
                Some(true) => lanes.push(lane),
                Some(false) => {}
                None => match fill_for(&self.bit(lane)) {
                    poison @ Fill::Poison(_) => return Err(poison),
                    _ => has_undef = true,
                },
            }
        }
        if has_undef {
            return Err(Fill::Undef);
        }
        Ok(lanes)
    }

    /// The enabled lanes of a mask that decides addresses, and so must be well defined.
    pub fn defined_lanes(&self) -> Result<Vec<usize>> {
        self.bits.require_defined("the mask")?;
        Ok(self.enabled_lanes().unwrap_or_default())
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
                let if_enabled = run().map_err(|stop| stop.with_note(None, note()))?;
                select(&self.bit(lane), &if_enabled, &otherwise)
            }
        }
    }
}

/// LangRef, "Vector Predication Intrinsics": an explicit vector length above the number of lanes is
/// undefined.
pub(super) fn explicit_length(cx: &OpContext<'_>, length: Operand, lanes: usize) -> Result<usize> {
    let length = cx.read(length)?.to_u64("the explicit vector length")?;
    if length > lanes as u64 {
        let message = format!(
            "the explicit vector length {length} is more than the {lanes} lanes of the vector"
        );
        return Err(Stop::ub(Ub::Precondition, message));
    }
    Ok(length as usize)
}

/// The poison that a disabled lane of the type holds, or a vector of such lanes.
pub(super) fn disabled(cx: &OpContext<'_>, ty: &Type) -> Result<Value> {
    let poison = cx.env.poison(Cause::DisabledLane);
    Value::filled(ty, Fill::Poison(poison), cx.layout())
}
