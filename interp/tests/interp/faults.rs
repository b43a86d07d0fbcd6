//! A faulty access is data as well as words.

use mliri_interp::{
    Action, BuiltIn, Machine, Options, Program, Stop, Target, ThreadName, Violation,
};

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
    let stray_fault = stray.fault().unwrap();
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
    assert_eq!(race.fault().unwrap().address, stray_fault.address - 24);
    assert_eq!(race.threads(), [thread(1), thread(0)]);
}
