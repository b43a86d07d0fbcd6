//! What the metadata of a load, a store or a call promises of its accesses: `tbaa`, alias scopes,
//! access groups, `invariant` and invariant groups.

mod calls;
mod control_flow;
mod groups;
mod inrange;
mod masked;
mod parallel;
mod rules;
mod scopes;
mod tbaa;

use mliri_ir::Op;
use mliri_machine::OpContext;
use mliri_machine::code::Decoder;
use mliri_machine::instruction::{Instruction, Slot};
use mliri_machine::memory::{Action, TypeTag};
use mliri_machine::plan::OpView;
use mliri_machine::registry::Ops;
use mliri_machine::stop::Result;
use mliri_machine::value::{Pointer, Value};
use mliri_semantics::Poison;

pub(super) use self::calls::CallClaims;
use self::rules::{Claims, Rules};
use self::tbaa::{Breach, TypeTable};
use super::hoisting::may_go_unused;

/// Adds to ops that have been defined.
pub(super) fn register(ops: &mut Ops) {
    inrange::register(ops);
    masked::register(ops);
    rules::register(ops);
}

/// The metadata of an op that accesses memory itself.
pub(super) struct Metadata {
    pub tag: TypeTag,
    claims: Option<Claims>,
    /// The number of its invariant group's value in the ledger.
    group: Option<u32>,
    is_invariant: bool,
}

impl Metadata {
    pub fn of(op: OpView<'_>) -> Result<Self> {
        let rules = Rules::binding(*op, op.program());
        let tag = TypeTable::tag_of(*op, op.program())?;
        Ok(Self {
            tag,
            claims: rules.and_then(|rules| rules.claims.get(&op.id()).cloned()),
            group: rules.and_then(|rules| rules.groups.get(&op.id()).copied()),
            is_invariant: op.has_attr("invariant") || tbaa::is_constant(*op),
        })
    }

    pub fn is_empty(&self) -> bool {
        self.tag == TypeTag::UNTYPED && self.claims.is_none() && self.has_instructions()
    }

    /// Whether the block tier can check all of it.
    pub fn has_instructions(&self) -> bool {
        self.group.is_none() && !self.is_invariant
    }

    /// To be called before the op reads these bytes. Gives the poison that it yields in their
    /// place, which only a `load` may.
    pub fn check_read(
        &self,
        cx: &mut OpContext<'_>,
        pointer: Pointer,
        size: u64,
    ) -> Result<Option<Poison>> {
        self.check_copy(cx, pointer, size)?;
        if self.tag == TypeTag::UNTYPED
            || cx.memory.doubtful_type(pointer, size, self.tag).is_none()
        {
            return Ok(None);
        }
        let breach = cx.prepared(|op| {
            let is_lenient = op.name() == "llvm.load" && may_go_unused(*op);
            Ok(if is_lenient {
                Breach::Poison
            } else {
                Breach::Undefined
            })
        })?;
        tbaa::check_read(cx, pointer, size, self.tag, *breach)
    }

    /// As [`Self::check_read`], for an op that only copies the bytes, whatever their type.
    pub fn check_copy(&self, cx: &mut OpContext<'_>, pointer: Pointer, size: u64) -> Result<()> {
        if !pointer.is_defined() || size == 0 {
            return Ok(());
        }
        if self.is_invariant {
            cx.note_invariant_load(pointer, size);
        }
        self.claim(cx, pointer, size, Action::Read)
    }

    /// To be called once the op has written these bytes.
    pub fn check_write(&self, cx: &mut OpContext<'_>, pointer: Pointer, size: u64) -> Result<()> {
        if self.is_empty() || size == 0 {
            return Ok(());
        }
        if self.tag != TypeTag::UNTYPED {
            cx.memory.set_type(pointer, size, self.tag)?;
        }
        self.claim(cx, pointer, size, Action::Write)
    }

    /// To be called with the value that the op has loaded or stored.
    pub fn check_value(&self, cx: &mut OpContext<'_>, value: &Value) -> Result<()> {
        match self.group {
            Some(group) => groups::check(cx, group, value),
            None => Ok(()),
        }
    }

    fn claim(
        &self,
        cx: &mut OpContext<'_>,
        pointer: Pointer,
        size: u64,
        action: Action,
    ) -> Result<()> {
        let addresses = pointer.address()..pointer.address().saturating_add(size);
        match &self.claims {
            Some(claims) => claims.enter(cx, addresses, action),
            None => Ok(()),
        }
    }

    /// Emits the instruction that enters an access in the ledger, if it has a claim.
    pub fn decode_claim(
        &self,
        decoder: &mut Decoder<'_>,
        pointer: Slot,
        size: u32,
        action: Action,
    ) {
        if let Some(claims) = &self.claims {
            let table = &mut decoder.tables().claims;
            let claim = table.len() as u32;
            table.push(claims.of(action).clone());
            decoder.emit(Instruction::Claim {
                pointer,
                size,
                claim,
            });
        }
    }

    pub fn has_claims(&self) -> bool {
        self.claims.is_some()
    }
}

/// The op that gives the address of an access, but for offsets. `None` for a block's argument.
fn root_op(mut address: mliri_ir::Value<'_>) -> Option<Op<'_>> {
    // Unreachable code may define an address in terms of itself.
    for _ in 0..u8::MAX {
        let op = address.defining_op()?;
        if op.name() != "llvm.getelementptr" {
            return Some(op);
        }
        address = op.operands().next()?;
    }
    None
}
