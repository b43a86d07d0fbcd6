//! `tt.load` and `tt.store`.

use mliri_ir::Type;
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::Ops;
use mliri_machine::stop::Result;
use mliri_machine::{Flow, OpContext, Step};

use super::access::Places;
use super::block_pointers::BlockAccess;
use super::windows::Padding;
use super::{lanes_of, value_of};
use crate::operands::optional;

pub(super) fn register(ops: &mut Ops) {
    ops.define("tt.load", Load::prepare, Load::run);
    ops.define("tt.store", Store::prepare, Store::run);
}

/// How an op says which memory it accesses.
enum Addressing {
    /// The operand is a pointer, or a tensor of them.
    Pointers {
        pointers: Operand,
        mask: Option<Operand>,
    },
    Block(BlockAccess),
}

impl Addressing {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let pointers = op.named("ptr")?;
        let ty = op.type_of(pointers);
        if ty.element().is_none() && !ty.is_address() {
            return BlockAccess::prepare(op, pointers).map(Self::Block);
        }
        Ok(Self::Pointers {
            pointers,
            mask: op.optional("mask")?,
        })
    }

    fn places<'t>(&'t self, cx: &OpContext<'_>, element: &'t Type) -> Result<Places<'t>> {
        match self {
            Self::Pointers { pointers, mask } => Places::masked(cx, *pointers, *mask, element),
            Self::Block(block) => block.places(cx),
        }
    }
}

/// A lane that is masked off comes from `other`, and one that is clipped from the padding. With
/// neither, it is undefined.
struct Load {
    addressing: Addressing,
    other: Option<Operand>,
    padding: Option<Padding>,
}

impl Load {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let addressing = Addressing::prepare(op)?;
        let (other, padding) = match addressing {
            Addressing::Pointers { .. } => (op.optional("other")?, None),
            Addressing::Block(_) => (None, Padding::of(op)),
        };
        Ok(Self {
            addressing,
            other,
            padding,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let ty = cx.result_type(0);
        let other = match self.padding {
            Some(padding) => Some(padding.fill(ty)?.into()),
            None => optional(cx, self.other)?,
        };
        let other = other.as_ref().map(lanes_of);
        let places = self.addressing.places(cx, ty.lane())?;
        let loaded = places.load(cx, other.as_deref())?;
        Flow::result(value_of(loaded, ty))
    }
}

/// Stores the lanes that are enabled, and warns if two of them race.
struct Store {
    addressing: Addressing,
    value: Operand,
}

impl Store {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            addressing: Addressing::prepare(op)?,
            value: op.named("value")?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let value = cx.read(self.value)?;
        let lanes = lanes_of(&value);
        let places = self.addressing.places(cx, cx.type_of(self.value).lane())?;
        places.store(cx, &lanes)?;
        if let Some(collision) = places.collision(&lanes) {
            cx.warn(collision)?;
        }
        Flow::done()
    }
}
