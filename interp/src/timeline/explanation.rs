//! What `why` is asked, and what it answers.

use mliri_ir::{OpId, ValueId};
use mliri_machine::Activation;
use mliri_machine::memory::Access;
use mliri_machine::threads::ThreadPlace;
use mliri_machine::value::Value;
use mliri_semantics::Poison;

use super::{Part, Use};

/// What to explain.
#[derive(Clone, Copy)]
pub enum Subject<'a> {
    /// All of a value, or this part of it.
    Value(Activation, ValueId, Option<&'a Part>),
    /// The bytes that these accesses touch.
    Memory(&'a [Access]),
}

#[derive(Clone, Debug)]
pub enum Effect {
    Defined(ValueId, Value),
    /// A branch, call, return or yield handed on one of its operands.
    Passed {
        from: ValueId,
        to: ValueId,
        content: Value,
    },
    Wrote(Access),
    /// The op allocated bytes that nothing has written since.
    Allocated,
    /// The user changed this value, or else memory, before the op ran.
    Edited(Option<(ValueId, Value)>),
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Link {
    pub time: u64,
    pub thread: ThreadPlace,
    pub op: OpId,
    /// Empty if the op began in an earlier step, as a loop or a barrier does.
    pub operands: Vec<Value>,
    /// What each operand gave. It is empty if all of them count as wholes.
    pub uses: Vec<Use>,
    pub effect: Effect,
    /// The part of the effect's value that is being followed.
    pub part: Option<Part>,
}

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Explanation {
    /// The latest first.
    pub links: Vec<Link>,
    /// A chain of poison or undef is followed to its end. This many of its links are left out
    /// before the last.
    pub omitted: u64,
    /// The limit or an interruption ended the search.
    pub is_cut: bool,
    pub poison: Option<Poison>,
    /// The way to the poison was lost, so the chain goes on at the latest step that made such
    /// poison.
    pub has_jumped: bool,
}
