//! Which accesses a watcher sees, and in what order watchers see one.

use mliri_ir::OpId;
use mliri_machine::memory::{Access, Kind, Memory, Request, Watcher};
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::Pointer;

/// It refuses every access, in its own name.
#[derive(Clone)]
struct Refuser(&'static str);

impl Watcher for Refuser {
    fn check(&mut self, _: &Access, _: &[u8]) -> Result<()> {
        Err(Stop::trap(self.0))
    }
}

fn memory() -> Memory {
    let mut memory = Memory::new(OpId(0));
    memory.limit = 1 << 20;
    memory
}

fn allocate(memory: &mut Memory) -> Pointer {
    memory.allocate(Request::new(Kind::Heap, 8, 8)).unwrap()
}

/// The name of the watcher that refuses a write.
fn refuser(memory: &mut Memory, pointer: Pointer) -> Option<String> {
    let stop = memory.write_bytes(pointer, &[1]).err()?;
    Some(stop.message().to_owned())
}

#[test]
fn a_watcher_sees_its_own_allocation_and_ends_with_it() {
    let mut memory = memory();
    let watched = allocate(&mut memory);
    let other = allocate(&mut memory);
    let id = memory.watch(watched.allocation(), Refuser("local"));
    assert_eq!(refuser(&mut memory, watched).as_deref(), Some("local"));
    assert_eq!(refuser(&mut memory, other), None);

    // The next allocation takes the same entry of the table.
    memory.release(watched.allocation().unwrap());
    let successor = allocate(&mut memory);
    assert_eq!(refuser(&mut memory, successor), None);
    memory.watch(successor.allocation(), Refuser("next"));
    memory.unwatch(id);
    assert_eq!(refuser(&mut memory, successor).as_deref(), Some("next"));
}

#[test]
fn the_newest_watcher_comes_first_wherever_it_lies() {
    let mut memory = memory();
    let pointer = allocate(&mut memory);
    let oldest = memory.watch(pointer.allocation(), Refuser("oldest"));
    let middle = memory.watch(None, Refuser("middle"));
    let newest = memory.watch(pointer.allocation(), Refuser("newest"));
    for (id, name) in [(newest, "newest"), (middle, "middle"), (oldest, "oldest")] {
        assert_eq!(refuser(&mut memory, pointer).as_deref(), Some(name));
        memory.unwatch(id);
    }
    assert_eq!(refuser(&mut memory, pointer), None);
}
