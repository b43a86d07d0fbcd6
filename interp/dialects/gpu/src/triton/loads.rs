//! `tt.load` and `tt.store`.

use std::sync::Arc;

use mliri_ir::Type;
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::Ops;
use mliri_machine::stop::Result;
use mliri_machine::threads::{Atomic, Ordering, Scope};
use mliri_machine::{Flow, OpContext, Step};

use super::access::Places;
use super::access_log::Accessor;
use super::block_pointers::BlockAccess;
use super::hints::Hint;
use super::pointers::size_of_element;
use super::windows::Padding;
use super::{inner_races, lanes_of, value_of};
use crate::attributes::flag;
use crate::operands::optional;

pub(super) fn register(ops: &mut Ops) {
    ops.define("tt.load", Load::prepare, Load::run)
        .may_be_hoisted(|_| true);
    ops.define("tt.store", Store::prepare, Store::run);
}

/// How an op says which memory it accesses.
enum Addressing {
    /// The operand is a pointer, or a tensor of them.
    Pointers {
        pointers: Operand,
        mask: Option<Operand>,
        address_hints: Vec<Hint>,
        mask_hints: Vec<Hint>,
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
        let mask = op.optional("mask")?;
        let size = ty.lane().pointee().map_or(1, size_of_element);
        let hints = |operand| Hint::all_about(op.value_of(operand), size);
        Ok(Self::Pointers {
            pointers,
            mask,
            address_hints: hints(pointers),
            mask_hints: mask.map(hints).unwrap_or_default(),
        })
    }

    fn places<'t>(&'t self, cx: &OpContext<'_>, element: &'t Type) -> Result<Places<'t>> {
        match self {
            Self::Pointers {
                pointers,
                mask,
                address_hints,
                mask_hints,
            } => {
                let places = Places::masked(cx, *pointers, *mask, element)?;
                for hint in address_hints {
                    hint.check_addresses(&places, size_of_element(element))?;
                }
                for hint in mask_hints {
                    hint.check_mask(&places)?;
                }
                Ok(places)
            }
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
    is_volatile: bool,
    accessor: Option<Arc<Accessor>>,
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
            is_volatile: flag(op, "isVolatile"),
            accessor: inner_races::accessor(*op, op.result(0)),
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
        if self.is_volatile {
            // It becomes `ld.volatile`, which PTX counts as relaxed.
            let relaxed = Atomic::new(Ordering::Relaxed, Scope::System);
            let loaded = places.load_atomically(cx, other.as_deref(), relaxed)?;
            return Flow::result(value_of(loaded, ty));
        }
        let mut loaded = places.load(cx, other.as_deref())?;
        if let Some(accessor) = &self.accessor {
            inner_races::check_load(cx, accessor, &places, &mut loaded)?;
        }
        Flow::result(value_of(loaded, ty))
    }
}

/// Stores the lanes that are enabled, and warns if two of them race.
struct Store {
    addressing: Addressing,
    value: Operand,
    accessor: Option<Arc<Accessor>>,
}

impl Store {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let value = op.named("value")?;
        Ok(Self {
            addressing: Addressing::prepare(op)?,
            value,
            accessor: inner_races::accessor(*op, op.value_of(value)),
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let value = cx.read(self.value)?;
        let lanes = lanes_of(&value);
        let places = self.addressing.places(cx, cx.type_of(self.value).lane())?;
        if let Some(accessor) = &self.accessor {
            inner_races::check_store(cx, accessor, &places, &lanes)?;
        }
        places.store(cx, &lanes)?;
        if let Some(collision) = places.collision(&lanes) {
            cx.warn(collision)?;
        }
        Flow::done()
    }
}
