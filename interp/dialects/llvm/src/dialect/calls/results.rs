//! What a call promises of its result in terms of its arguments, or of other memory: `noreturn`,
//! `returned`, `allocsize`, `allocalign`, `allockind`, `captures(ret: ...)` and `noalias`.

use std::ops::RangeInclusive;

use mliri_ir::{Op, OpId};
use mliri_machine::memory::{Access, Action, ByteSet, Exclusion, Memory, Promise, Route};
use mliri_machine::program::has_body;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{Pointer, Tag, Value};
use mliri_machine::{Flow, OpContext, Owned};
use mliri_semantics::{Number, Poison};

use super::contract::{Captures, Contract, Flags, Rights};
use super::parameters::{Argument, Uncaptured, offsets};
use super::values::require_dereferenceable;

/// Those of the promises that are not proved.
#[derive(Clone, Debug)]
pub(super) struct ResultDoubts {
    promiser: OpId,
    is_noreturn: bool,
    is_noalias: bool,
    returned: Option<usize>,
    allocsize: Vec<usize>,
    allocalign: Option<usize>,
    /// What `allockind` says of the bytes that `allocsize` counts.
    contents: Flags,
    /// The arguments that the result may capture more of than other copies may, with its rights.
    captured: Vec<(usize, Rights)>,
}

/// Whether each `llvm.return` of the function has the parameter at `index` for its operand.
fn always_returns(function: Op<'_>, index: usize) -> bool {
    let Some(entry) = function.regions().next().and_then(|body| body.entry()) else {
        return false;
    };
    let parameter = entry.argument_ids().get(index);
    let terminators = entry
        .region()
        .blocks()
        .filter_map(|block| block.terminator());
    terminators
        .filter(|terminator| terminator.name().ends_with(".return"))
        .all(|exit| exit.operand_ids().first() == parameter)
}

impl ResultDoubts {
    /// `is_fresh` says that the function is known to return an allocation of its own.
    pub fn of(
        promiser: Op<'_>,
        contract: &Contract,
        function: Op<'_>,
        is_fresh: bool,
        captures: impl Iterator<Item = (usize, Captures)>,
    ) -> Self {
        let returned = contract.position(|parameter| parameter.returned);
        let widened = captures.filter(|(_, captures)| captures.returned != captures.other);
        // A function's own `return` reports that it is `noreturn`.
        let is_checked_by_return = promiser == function && has_body(function);
        let is_library_allocator = is_fresh && !has_body(function);
        let (allocsize, allocalign) = if is_library_allocator {
            (Vec::new(), None)
        } else {
            let allocalign = contract.position(|parameter| parameter.allocalign);
            (contract.allocsize.clone(), allocalign)
        };
        Self {
            promiser: promiser.id(),
            is_noreturn: contract.flags.contains(Flags::NORETURN) && !is_checked_by_return,
            is_noalias: contract.flags.contains(Flags::FRESH_RESULT) && !is_fresh,
            returned: returned.filter(|&index| !always_returns(function, index)),
            allocsize,
            allocalign,
            contents: contract.flags & (Flags::ZEROED | Flags::UNINITIALISED),
            captured: Vec::from_iter(widened.map(|(index, it)| (index, it.returned))),
        }
    }

    pub fn is_empty(&self) -> bool {
        !self.is_noreturn
            && !self.is_noalias
            && self.returned.is_none()
            && self.allocsize.is_empty()
            && self.allocalign.is_none()
            && self.captured.is_empty()
    }

    /// Checks the result once the running call returns. The arguments have their promises.
    pub fn expect(&self, cx: &mut OpContext<'_>, arguments: &[Value]) {
        if self.is_empty() {
            return;
        }
        let doubts = self.clone();
        let arguments = arguments.to_vec();
        cx.then(move |cx, mut results| {
            if doubts.is_noreturn {
                return Err(doubts.breach("a `noreturn` call returns".into()));
            }
            if let Some(result) = results.first_mut() {
                doubts.check(cx, &arguments, result)?;
            }
            Ok(Flow::Next(results))
        });
    }

    fn breach(&self, message: String) -> Stop {
        Stop::ub(Ub::Attribute, message).with_note(self.promiser, "that is promised here")
    }

    fn check(&self, cx: &mut OpContext<'_>, arguments: &[Value], result: &mut Value) -> Result<()> {
        if let Some(returned) = self.returned.and_then(|index| arguments.get(index))
            && differ(result, returned)
        {
            let message = "the result of the call is not its `returned` argument";
            return Err(self.breach(message.into()));
        }
        let Value::Pointer(pointer) = result else {
            return Ok(());
        };
        if !pointer.is_defined() || pointer.is_null() {
            return Ok(());
        }
        self.check_allocation(cx, arguments, *pointer)?;
        for &(index, rights) in &self.captured {
            let tag = arguments
                .get(index)
                .and_then(|it| it.pointer().ok())
                .map(Pointer::tag);
            if let Some(before) = tag.and_then(|tag| cx.memory.without_promise(*pointer, tag)) {
                let argument = Argument {
                    promiser: self.promiser,
                    index,
                };
                *pointer = match rights {
                    Rights::ALL => before,
                    _ => cx
                        .memory
                        .restrict(before, Uncaptured { argument, rights })?,
                };
            }
        }
        if self.is_noalias {
            *pointer = FreshResult::bind(cx, self.promiser, *pointer)?;
        }
        Ok(())
    }

    /// LangRef, `allocsize` and `allocalign`.
    fn check_allocation(
        &self,
        cx: &mut OpContext<'_>,
        arguments: &[Value],
        result: Pointer,
    ) -> Result<()> {
        let number = |index: usize| arguments.get(index)?.number().ok()?.to_u64();
        if let Some(align) = self.allocalign.and_then(number)
            && !(align.is_power_of_two() && result.address().is_multiple_of(align))
        {
            let message = format!("the result of the call lacks the `allocalign` of {align}");
            return Err(self.breach(message));
        }
        let factors = self
            .allocsize
            .iter()
            .map(|&index| number(index).unwrap_or(0));
        let size = factors.reduce(u64::saturating_mul).unwrap_or(0);
        let what = || "the result of a call with `allocsize`".into();
        require_dereferenceable(cx, result, size, Ub::Attribute, what)?;
        self.check_contents(cx, result, size)
    }

    /// LangRef, `allockind`. The program itself makes no access here, so no other promise sees one.
    fn check_contents(&self, cx: &mut OpContext<'_>, block: Pointer, size: u64) -> Result<()> {
        if self.contents.contains(Flags::UNINITIALISED) {
            return cx
                .memory
                .unobserved(|memory| memory.fill(block, size, &Number::undef(8)));
        }
        let is_zeroed = |memory: &mut Memory| {
            let bytes = memory.read_bytes(block, size, "the block");
            bytes.is_ok_and(|bytes| bytes.iter().all(|&byte| byte == 0))
        };
        if self.contents.contains(Flags::ZEROED) && !cx.memory.unobserved(is_zeroed) {
            let message = "the result of a call with `allockind(\"zeroed\")` is not all zeros";
            return Err(self.breach(message.into()));
        }
        Ok(())
    }
}

/// Whether both are defined, and are other numbers or addresses.
fn differ(one: &Value, other: &Value) -> bool {
    match (one, other) {
        _ if !one.is_defined() || !other.is_defined() => false,
        (Value::Pointer(one), Value::Pointer(other)) => one.address() != other.address(),
        (Value::Number(one), Value::Number(other)) => one != other,
        _ => false,
    }
}

/// LangRef, `noalias` on a result: its storage is disjoint from all else that the caller can reach.
///
/// An allocator may hand the storage out again once it has been given back, and nothing marks that
/// moment. So what is reported is that the caller reads, through the result or through another
/// pointer, what was last written the other way. The promise lasts until the caller returns or
/// makes the same call again.
#[derive(Clone)]
struct FreshResult {
    promiser: OpId,
    call: OpId,
    /// The ids of the caller's ops.
    caller: RangeInclusive<u32>,
    written_through_result: ByteSet,
    written_through_others: ByteSet,
}

impl FreshResult {
    fn bind(cx: &mut OpContext<'_>, promiser: OpId, result: Pointer) -> Result<Pointer> {
        struct OpIds(RangeInclusive<u32>);
        let function = cx.function();
        let find_ids = || {
            let ids = function.descendants().into_iter().map(|op| op.id().0);
            OpIds(ids.clone().min().unwrap_or(0)..=ids.max().unwrap_or(0))
        };
        // The entry point has no caller in the program.
        let Ok(OpIds(caller)) = cx.program().cached(function, find_ids) else {
            return Ok(result);
        };
        let call = cx.op().id();
        if let Some(earlier) = Self::earlier_result(cx, call) {
            cx.disown(|owned| matches!(owned, Owned::Promise(tag) if *tag == earlier));
            cx.memory.end_promise(earlier);
        }
        let promise = Self {
            promiser,
            call,
            caller: caller.clone(),
            written_through_result: ByteSet::default(),
            written_through_others: ByteSet::default(),
        };
        let bound = cx.memory.promise(result, promise)?;
        cx.adopt(bound.map(|bound| Owned::Promise(bound.tag())));
        Ok(bound.unwrap_or(result))
    }

    /// The tag of what this call last returned to the running frame.
    fn earlier_result(cx: &OpContext<'_>, call: OpId) -> Option<Tag> {
        cx.owned().iter().rev().find_map(|owned| match *owned {
            Owned::Promise(tag) if cx.memory.promise_of::<Self>(tag)?.call == call => Some(tag),
            _ => None,
        })
    }
}

impl Promise for FreshResult {
    fn check(&mut self, access: &Access, route: Route) -> Result<Option<Poison>> {
        let bytes = offsets(access);
        let (this_way, other_way) = match route {
            Route::Based => (
                &mut self.written_through_result,
                &mut self.written_through_others,
            ),
            _ => (
                &mut self.written_through_others,
                &mut self.written_through_result,
            ),
        };
        if access.action == Action::Write {
            other_way.remove(&bytes);
            match route {
                Route::Unknown => this_way.remove(&bytes),
                _ => this_way.insert(bytes, access.op),
            }
        } else if access.action == Action::Read
            && route != Route::Unknown
            && self.caller.contains(&access.op.0)
            && let Some(write) = other_way.overlapping(&bytes)
        {
            let message = "a `noalias` result and another pointer reach the same memory";
            let stop = Stop::ub(Ub::Noalias, message)
                .with_note(write.op, "it was written through the other of the two here")
                .with_note(self.promiser, "the result is `noalias` here");
            return Err(stop);
        }
        Ok(None)
    }

    fn exclusion(&self) -> Exclusion {
        Exclusion::Holders
    }
}
