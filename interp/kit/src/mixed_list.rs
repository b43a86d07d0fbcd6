//! Lists of indices of which some are in an attribute and the rest are operands, as the sizes of a
//! slice are.

use mliri_ir::Op;
use mliri_machine::OpContext;
use mliri_machine::plan::{OpView, Operand, Operands};
use mliri_machine::stop::{Result, Stop};

use crate::shape::{DYNAMIC, Indices};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entry {
    Static(i64),
    Dynamic(Operand),
}

pub struct MixedList {
    entries: Vec<Entry>,
    /// What a report calls an operand that is poison or undef.
    what: &'static str,
}

impl MixedList {
    /// The list that an attribute such as `static_sizes` gives, with the next of the operands for
    /// each [`DYNAMIC`] in it.
    pub fn prepare(
        op: OpView<'_>,
        attribute: &str,
        operands: Operands,
        what: &'static str,
    ) -> Result<Self> {
        let mut operands = operands.iter();
        let mut entries = Vec::new();
        for &value in op.required(attribute)?.as_dense_array().unwrap_or_default() {
            if value != DYNAMIC {
                entries.push(Entry::Static(value));
            } else if let Some(operand) = operands.next() {
                entries.push(Entry::Dynamic(operand));
            } else {
                return Err(Stop::invalid(format!("{what} has no operand")));
            }
        }
        Ok(Self { entries, what })
    }

    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// The entry at this position, if it is known before the op runs.
    pub fn static_entry(&self, position: usize) -> Option<i64> {
        match self.entries.get(position)? {
            Entry::Static(value) => Some(*value),
            Entry::Dynamic(_) => None,
        }
    }

    /// Undefined behaviour if an operand is poison or undef.
    #[inline]
    pub fn read(&self, cx: &OpContext<'_>) -> Result<Indices> {
        self.read_for(cx, cx.op())
    }

    /// As [`Self::read`], for a list of `op`, which the running op holds in a region.
    pub fn read_for(&self, cx: &OpContext<'_>, op: Op<'_>) -> Result<Indices> {
        let mut list = Indices::new();
        for &entry in &self.entries {
            list.push(match entry {
                Entry::Static(value) => value,
                Entry::Dynamic(operand) => cx
                    .value(op.operand(operand.position()))?
                    .to_i64(self.what)?,
            });
        }
        Ok(list)
    }
}
