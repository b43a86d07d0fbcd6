//! What a slice still seeks as it goes back.

use std::ops::Range;

use mliri_ir::{OpId, ValueId};
use mliri_machine::memory::Access;
use mliri_machine::value::AllocationId;
use mliri_machine::{Activation, Assignment};
use mliri_semantics::Poison;

use crate::timeline::{Link, Part};

/// Something whose origin is still sought.
pub(super) enum Want {
    Value {
        /// Absent if the frame was a copy, so that any call will do.
        activation: Option<Activation>,
        value: ValueId,
        part: Option<Part>,
    },
    Bytes {
        allocation: AllocationId,
        range: Range<u64>,
        origin: Option<OpId>,
    },
    /// The step in which an op with a body began, since only that has its operands.
    Start(Box<LateResult>),
    /// The step that made this poison, where the way to it is lost, as between the lanes of a
    /// shuffle.
    Maker(Poison),
}

/// A result that an op got when its body had run.
pub(super) struct LateResult {
    pub binding: Assignment,
    pub part: Option<Part>,
    /// Up to two of the steps in the body that made the poison which is followed.
    pub makers: Vec<Link>,
}

impl Want {
    pub(super) fn value(activation: Activation, value: ValueId, part: Option<Part>) -> Self {
        let activation = Some(activation);
        Self::Value {
            activation,
            value,
            part,
        }
    }

    pub(super) fn bytes(access: &Access, range: Range<u64>) -> Self {
        Self::Bytes {
            allocation: access.allocation,
            range,
            origin: access.extent.origin,
        }
    }

    pub(super) fn is_value(&self, owner: Activation, id: ValueId) -> bool {
        matches!(self, Self::Value { activation, value, .. }
            if *value == id && activation.is_none_or(|wanted| wanted == owner))
    }

    pub(super) fn part(&self) -> Option<Part> {
        match self {
            Self::Value { part, .. } => part.clone(),
            _ => None,
        }
    }
}
