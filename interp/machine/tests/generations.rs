//! An entry of the allocation table is used again and again, and a stale pointer must never match
//! it.

use mliri_ir::OpId;
use mliri_machine::memory::{Kind, Memory, Request};
use mliri_machine::stop::{Reason, Ub};
use mliri_machine::value::provenance;

#[test]
fn no_id_is_used_twice_when_an_entry_runs_out_of_generations() {
    let mut memory = Memory::new(OpId(0));
    memory.limit = 1 << 20;
    let request = Request::new(Kind::Heap, 1, 1);
    let stale = memory.allocate(request).unwrap();
    memory.free(stale, Kind::Heap).unwrap();
    let generations = provenance::ALLOCATION / provenance::GENERATION_STEP + 1;
    for _ in 0..generations + 2 {
        let pointer = memory.allocate(request).unwrap();
        assert_ne!(pointer.allocation(), stale.allocation());
        assert!(!pointer.is_tagged());
        memory.free(pointer, Kind::Heap).unwrap();
    }
    let refusal = memory.write_bytes(stale, &[0]).unwrap_err();
    assert_eq!(refusal.reason(), Reason::Undefined(Ub::UseAfterFree));
}
