//! The async dialect: tasks, and the ops of its runtime and its coroutines.

use mliri_interp::{Reason, Ub};

use crate::support::{assert_returns, assert_rule_twins, assert_stops, assert_twins, run};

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

#[test]
fn a_group_takes_no_more_than_its_size() {
    let text = after_a_task(
        "%group = async.runtime.create_group $ : !async.group
        %0 = async.add_to_group %first, %group : !async.token
        %rank = async.runtime.add_to_group %future, %group : !async.value<i32> // here
        %r = arith.index_cast %rank : index to i32",
    );
    assert_rule_twins(&text, ("%c1", "is already full"), ("%c2", "1"));
}

#[test]
fn an_object_ends_with_its_last_reference() {
    let text = |used, dropped| {
        after_a_task(&format!(
            "async.runtime.await %first : !async.token
            async.runtime.add_ref %future {{count = 2}} : !async.value<i32>
            async.runtime.drop_ref %future {{count = $}} : !async.value<i32> {dropped}
            %r = async.runtime.load %future : <i32> {used}"
        ))
    };
    assert_twins(&text("// here", ""), ("3", Ub::UseAfterFree), ("2", "2"));
    assert_rule_twins(
        &text("", "// here"),
        ("4", "more references are dropped"),
        ("1", "2"),
    );
}

#[test]
fn a_value_is_loaded_only_after_it_is_awaited() {
    let text = after_a_task(
        "%second = async.execute { async.yield }
        async.runtime.await $
        %r = async.runtime.load %future : <i32> // here",
    );
    assert_twins(
        &text,
        ("%second : !async.token", Ub::DataRace),
        ("%future : !async.value<i32>", "2"),
    );
}

#[test]
fn a_token_is_completed_once() {
    let text = after_a_task(
        "%token = async.runtime.create : !async.token
        async.await %first : !async.token
        async.runtime.set_error $ : !async.token // here
        %failed = async.runtime.is_error %token : !async.token
        %r = arith.extui %failed : i1 to i32",
    );
    assert_rule_twins(&text, ("%first", "is completed again"), ("%token", "1"));
}

#[test]
fn the_runtime_functions_take_the_objects_of_ops() {
    let text = after_a_task(
        "%pointer = builtin.unrealized_conversion_cast $ to !llvm.ptr
        func.call @mlirAsyncRuntimeAwaitToken(%pointer) : (!llvm.ptr) -> () // here
        %r = memref.load %cell[] : memref<i32>",
    ) + "func.func private @mlirAsyncRuntimeAwaitToken(!llvm.ptr)";
    assert_rule_twins(
        &text,
        ("%future : !async.value<i32>", "is used as an async token"),
        ("%first : !async.token", "1"),
    );
}

#[test]
fn a_value_holds_any_type() {
    let text = after_a_task(
        "%second, %both:2 = async.execute -> (!async.value<tensor<2xi32>>, !async.value<!async.value<i32>>) {
          %pair = arith.constant dense<[5, 6]> : tensor<2xi32>
          async.yield %pair, %future : tensor<2xi32>, !async.value<i32>
        }
        %pair = async.await %both#0 : !async.value<tensor<2xi32>>
        %inner = async.await %both#1 : !async.value<!async.value<i32>>
        %two = async.await %inner : !async.value<i32>
        %six = tensor.extract %pair[%c1] : tensor<2xi32>
        %r = arith.muli %two, %six : i32",
    );
    assert_returns(&text, "12");
}

#[test]
fn a_task_stores_to_the_stack_of_its_parent() {
    assert_returns(
        "func.func @main() -> i32 {
          %one = arith.constant 1 : i32
          %cell = llvm.alloca %one x i32 : (i32) -> !llvm.ptr
          %token = async.execute {
            llvm.store %one, %cell : i32, !llvm.ptr
            async.yield
          }
          async.await %token : !async.token
          %r = llvm.load %cell : !llvm.ptr -> i32
          return %r : i32
        }",
        "1",
    );
}

#[test]
fn a_call_returns_when_the_function_first_has_to_wait() {
    let text = |before, after| {
        format!(
            "async.func @set(%cell: memref<i32>, %gate: !async.token) -> !async.token {{
              %three = arith.constant 3 : i32
              {before}
              await %gate : !async.token
              {after}
              return
            }}
            func.func @main() -> i32 {{
              %cell = memref.alloca() : memref<i32>
              %gate = async.runtime.create : !async.token
              %done = async.call @set(%cell, %gate) : (memref<i32>, !async.token) -> !async.token
              async.runtime.set_available %gate : !async.token
              %r = memref.load %cell[] : memref<i32>
              async.await %done : !async.token
              return %r : i32
            }}"
        )
    };
    let store = "memref.store %three, %cell[] : memref<i32> // here";
    assert_returns(&text(store, ""), "3");
    assert_stops(&text("", store), Reason::Undefined(Ub::DataRace));
}

#[test]
fn an_error_passes_through_tasks_and_traps_outside_them() {
    let text = |condition, rest| {
        format!(
            "async.func @checked(%holds: i1) -> !async.value<i1> {{
              scf.execute_region {{
                cf.assert %holds, \"no\"
                scf.yield
              }}
              return %holds : i1
            }}
            func.func @main() -> i1 {{
              %holds = arith.constant {condition}
              %value = async.call @checked(%holds) : (i1) -> !async.value<i1>
              %token = async.execute (%value as %same : !async.value<i1>) {{ async.yield }}
              {rest} %token : !async.token // here
              %failed = async.runtime.is_error %token : !async.token
              return %failed : i1
            }}"
        )
    };
    assert_returns(&text(true, "async.await"), "0");
    assert_returns(&text(false, "async.runtime.await"), "1");
    assert_stops(&text(false, "async.await"), Reason::Trap);
}

#[test]
fn an_assertion_traps_in_a_function_that_a_task_calls() {
    assert_stops(
        "func.func @fails() {
          %false = arith.constant false
          cf.assert %false, \"no\" // here
          return
        }
        func.func @main() {
          %token = async.execute {
            func.call @fails() : () -> ()
            async.yield
          }
          return
        }",
        Reason::Trap,
    );
}

#[test]
fn the_program_outlasts_the_tasks_that_can_run() {
    let ran = run("func.func @main() {
          %never = async.runtime.create : !async.token
          %stuck = async.execute [%never] { vector.print str \"stuck\" async.yield }
          %first = async.execute { async.yield }
          %second = async.execute [%first] { vector.print str \"ran\" async.yield }
          return
        }");
    assert_eq!((ran.ending.as_deref(), &*ran.stdout), (Ok(""), "ran"));
}

/// `@double` suspends, after `schedule`, and then doubles its input.
fn coroutine(schedule: &str, at_end: &str) -> String {
    after_a_task(
        "%doubled = func.call @double(%future) : (!async.value<i32>) -> !async.value<i32>
        %r = async.await %doubled : !async.value<i32>",
    ) + &format!(
        "
        func.func @double(%input: !async.value<i32>) -> !async.value<i32> {{
          %output = async.runtime.create : !async.value<i32>
          %id = async.coro.id
          %handle = async.coro.begin %id
          %state = async.coro.save %handle
          {schedule}
          async.coro.suspend %state, ^suspend, ^resume, ^cleanup
        ^resume:
          %x = async.runtime.load %input : <i32>
          %sum = arith.addi %x, %x : i32
          async.runtime.store %sum, %output : <i32>
          async.runtime.set_available %output : !async.value<i32>
          cf.br ^cleanup
        ^cleanup:
          async.coro.free %id, %handle
          {at_end}
          cf.br ^suspend
        ^suspend:
          async.coro.end %handle
          return %output : !async.value<i32>
        }}"
    )
}

const WHEN_READY: &str = "async.runtime.await_and_resume %input, %handle : !async.value<i32>";
const AWAIT: &str = "async.runtime.await %input : !async.value<i32>";

#[test]
fn a_coroutine_is_resumed_later_at_once_or_on_another_thread() {
    for schedule in [
        WHEN_READY,
        &format!("{AWAIT}\n{WHEN_READY}"),
        &format!("{AWAIT}\nasync.runtime.resume %handle"),
    ] {
        assert_returns(&coroutine(schedule, ""), "4");
    }
}

#[test]
fn a_half_lowered_coroutine_keeps_its_handle_and_state() {
    let casts = format!(
        "%pointer, %token = builtin.unrealized_conversion_cast %handle, %state
          : !async.coro.handle, !async.coro.state to !llvm.ptr, !llvm.token
        {AWAIT}
        llvm.intr.coro.resume %pointer : !llvm.ptr"
    );
    assert_returns(&coroutine(&casts, ""), "4");
}

#[test]
fn a_coroutine_ends_with_its_frame() {
    let text = coroutine(WHEN_READY, "$ // here");
    assert_twins(
        &text,
        ("async.runtime.resume %handle", Ub::UseAfterFree),
        ("", "4"),
    );
    assert_twins(
        &text,
        ("async.coro.free %id, %handle", Ub::InvalidFree),
        ("", "4"),
    );
}
