//! Calls and returns that only copy slots.

use mliri_semantics::Word;

use crate::code::{Callee, Expectation, Slot};
use crate::machine::Thread;
use crate::memory::Memory;
use crate::program::Program;
use crate::value::Pointer;

#[inline(always)]
pub(super) fn meets(word: Word, expectation: &Expectation, memory: &Memory) -> bool {
    expectation.admits(word)
        && (expectation.dereferenceable == 0 || word.bits == 0 || memory.reaches(word, expectation.dereferenceable))
}

#[inline(always)]
pub(super) fn call<'p>(
    thread: &mut Thread<'p>,
    memory: &Memory,
    program: &'p Program,
    site: u32,
    max_depth: usize,
) -> Option<()> {
    let site = &thread.frame.code.tables.calls[site as usize];
    let (own, end) = (thread.frame.slots as usize, thread.slots_used());
    let code = match site.callee {
        Callee::Symbol(symbol) => program.code(symbol),
        Callee::Pointer(slot) => program.code_at(Pointer(thread.slots[own + usize::from(slot)]))?,
    };
    let callable = code.callable.as_ref().filter(|callable| callable.signature == site.signature)?;
    if thread.callers.len() >= max_depth || (callable.is_doubtful && memory.watches_promises()) {
        return None;
    }
    let (caller, callee) = thread.slots.get_mut(own..end + code.slots as usize)?.split_at_mut(end - own);
    callee.iter_mut().zip(&site.arguments).for_each(|(parameter, &slot)| *parameter = caller[usize::from(slot)]);
    let is_met = |(slot, expectation): &(usize, Expectation)| meets(callee[*slot], expectation, memory);
    callable.expectations.iter().all(is_met).then(|| thread.push_frame(code, Some(site.result)))
}

#[inline(always)]
pub(super) fn ret(thread: &mut Thread<'_>, memory: &mut Memory, first: Slot, count: u8) -> Option<()> {
    let (result, from) = (thread.frame.result?, thread.frame.slots as usize + usize::from(first));
    if thread.owned.len() > thread.frame.owned as usize {
        memory.op = thread.frame.code.site_at(thread.frame.pc).op;
    }
    thread.pop_frame(memory);
    let to = thread.frame.slots as usize + usize::from(result);
    match count {
        0 => {}
        1 => thread.slots[to] = thread.slots[from],
        _ => thread.slots.copy_within(from..from + usize::from(count), to),
    }
    thread.frame.pc += 1;
    Some(())
}
