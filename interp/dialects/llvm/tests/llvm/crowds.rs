//! Races among more tasks than a location has epochs, or a clock has ranges on the grid.

use mliri_interp::Ub;

use crate::support::assert_twins;

/// 300 tasks each do `work`, and all but the one with the index `$` are awaited before `last`.
fn tasks(work: &str, last: &str) -> String {
    format!(
        "func.func @main() -> i32 {{
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %forgotten = arith.constant $ : index
          %c7 = arith.constant 7 : index
          %count = arith.constant 300 : index
          %one = arith.constant 1 : i32
          %m = memref.alloc() : memref<300xi32>
          memref.store %one, %m[%c7] : memref<300xi32>
          scf.for %i = %c0 to %count step %c1 {{
            %unrelated = async.execute {{ async.yield }}
            %task = async.execute {{ {work} async.yield }}
            %is_awaited = arith.cmpi ne, %i, %forgotten : index
            scf.if %is_awaited {{ async.await %task : !async.token }}
          }}
          {last} // here
          return %one : i32
        }}"
    )
}

#[test]
fn no_reader_is_forgotten() {
    let text = "func.func @main() -> i32 {
      %one = arith.constant 1 : i32
      %two = arith.constant 2 : i32
      %m = memref.alloc() : memref<i32>
      memref.store %one, %m[] : memref<i32>
      %a = async.execute { %x = memref.load %m[] : memref<i32> async.yield }
      %b = async.execute { %x = memref.load %m[] : memref<i32> async.yield }
      %c = async.execute { %x = memref.load %m[] : memref<i32> async.yield }
      %d = async.execute { %x = memref.load %m[] : memref<i32> async.yield }
      async.await %d : !async.token
      async.await %a : !async.token
      async.await %b : !async.token
      async.await $ : !async.token
      memref.store %two, %m[] : memref<i32> // here
      return %one : i32
    }";
    assert_twins(text, ("%a", Ub::DataRace), ("%c", "1"));
}

#[test]
fn no_task_is_taken_for_awaited() {
    let text = tasks(
        "memref.store %one, %m[%i] : memref<300xi32>",
        "%x = memref.load %m[%c7] : memref<300xi32>",
    );
    assert_twins(&text, ("7", Ub::DataRace), ("8", "1"));
}
