//! The tasks of the async dialect.

use mliri_interp::Ub;

use crate::support::assert_twins;

/// The first task stores 1 to `%cell`, and gives 2 as `%future`.
fn after_a_task(rest: &str) -> String {
    format!(
        "func.func @main() -> i32 {{
          %c1 = arith.constant 1 : index
          %c2 = arith.constant 2 : index
          %one = arith.constant 1 : i32
          %cell = memref.alloc() : memref<i32>
          %first, %future = async.execute -> !async.value<i32> {{
            memref.store %one, %cell[] : memref<i32>
            %two = arith.addi %one, %one : i32
            async.yield %two : i32
          }}
          {rest}
          return %r : i32
        }}"
    )
}

#[test]
fn a_task_follows_only_what_it_depends_on() {
    let text = after_a_task(
        "%second, %read = async.execute $ -> !async.value<i32> {
          %value = memref.load %cell[] : memref<i32> // here
          async.yield %value : i32
        }
        %r = async.await %read : !async.value<i32>",
    );
    for dependency in ["[%first]", "(%future as %two : !async.value<i32>)"] {
        assert_twins(&text, ("", Ub::DataRace), (dependency, "1"));
    }
}

#[test]
fn a_group_is_awaited_until_it_has_its_size() {
    let text = after_a_task(
        "%group = async.create_group $ : !async.group
        %rank = async.add_to_group %first, %group : !async.token
        async.await_all %group // here
        %r = memref.load %cell[] : memref<i32>",
    );
    assert_twins(&text, ("%c2", Ub::Deadlock), ("%c1", "1"));
}
