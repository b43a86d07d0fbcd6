//! A fault is data as well as words.

use mliri_interp::{
    Action, BuiltIn, Fault, InvalidFree, Machine, Options, Program, Stop, Target, ThreadName,
    Violation,
};

use crate::support::with_fixtures;

/// Two threads store their numbers at the index `at`, into room for 4.
fn stop_of_stores(at: &str) -> Stop {
    let text = format!(
        "func.func @main() {{
          %c1 = arith.constant 1 : index
          %c2 = arith.constant 2 : index
          %c4 = arith.constant 4 : index
          %room = memref.alloc() : memref<4xindex>
          %out = memref.reinterpret_cast %room to offset: [0], sizes: [8], strides: [1]
            : memref<4xindex> to memref<8xindex>
          gpu.launch blocks(%x, %y, %z) in (%gx = %c1, %gy = %c1, %gz = %c1)
              threads(%t, %u, %v) in (%bx = %c2, %by = %c1, %bz = %c1) {{
            memref.store %t, %out[{at}] : memref<8xindex>
            gpu.terminator
          }}
          return
        }}"
    );
    stop_of(text)
}

fn stop_of(text: String) -> Stop {
    let program = Program::new(mliri_ir::parse(text).unwrap(), Target::default()).unwrap();
    let mut machine = Machine::new(&program, Options::default());
    machine.start(program.entry(None).unwrap(), Vec::new());
    machine.run_to_end().unwrap_err()
}

fn thread(x: u32) -> ThreadName {
    ThreadName::Grid {
        block: [0; 3],
        thread: Some([x, 0, 0]),
        is_spawned: false,
    }
}

#[test]
fn a_fault_has_its_address_size_and_threads() {
    let stray = stop_of_stores("%c4");
    let stray_fault = stray.access_fault().unwrap();
    assert_eq!((stray_fault.action, stray_fault.size), (Action::Write, 8));
    assert!(matches!(
        stray_fault.violation,
        Violation::OutOfBounds {
            offset: 32,
            allocation_size: 32,
            ..
        }
    ));
    assert_eq!(stray.threads(), [thread(0)]);

    let race = stop_of_stores("%c1");
    assert_eq!(
        race.access_fault().unwrap().address,
        stray_fault.address - 24
    );
    assert_eq!(race.threads(), [thread(1), thread(0)]);
}

#[test]
fn the_other_faults_of_the_machine_are_data_too() {
    let stop_in = |body: &str| {
        let body = format!("{body}\nllvm.return %i0 : i32");
        stop_of(with_fixtures("llvm.func @free(!llvm.ptr)", &body))
    };
    let free = stop_in("llvm.call @free(%buffer) : (!llvm.ptr) -> ()");
    let allocation = "stack allocation";
    let not_on_heap = Fault::InvalidFree(InvalidFree::NotOnHeap { allocation });
    assert_eq!(free.fault(), Some(&not_on_heap));
    assert_eq!(free.message(), "a stack allocation cannot be freed");
    assert_eq!(free.access_fault(), None);

    let call = stop_in("llvm.call %null() : !llvm.ptr, () -> ()");
    assert_eq!(call.fault(), Some(&Fault::NoFunction { address: 0 }));

    let branch = stop_in("llvm.switch %undef : i32, ^next []\n^next:");
    assert!(matches!(
        branch.fault(),
        Some(Fault::NotDefined { poison: None, .. })
    ));
}

#[test]
fn a_deadlock_says_who_waits() {
    let stop = stop_of(
        "func.func @main() {
          %token = async.runtime.create : !async.token
          async.runtime.await %token : !async.token
          return
        }"
        .into(),
    );
    let Some(Fault::Deadlock(groups)) = stop.fault() else {
        panic!("{stop}")
    };
    let waiting: Vec<_> = groups
        .iter()
        .map(|group| (group.first, group.count))
        .collect();
    assert_eq!(waiting, [(ThreadName::Cpu(0), 1)]);
}
