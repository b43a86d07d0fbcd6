//! The block tier's shortcuts, at the edges where they must give way. Every run is checked against
//! the reference tier.

use mliri_interp::{Options, Reason, Target, Ub};

use crate::support::{assert_returns, assert_twins, run, run_with};

#[test]
fn a_stack_scalar_ends_at_stackrestore() {
    let text = "llvm.func @main() -> i32 {
      %one = llvm.mlir.constant(1 : i32) : i32
      %early = llvm.alloca %one x i32 : (i32) -> !llvm.ptr
      %saved = llvm.intr.stacksave : !llvm.ptr
      %late = llvm.alloca %one x i32 : (i32) -> !llvm.ptr
      llvm.intr.stackrestore %saved : !llvm.ptr
      llvm.store %one, $ : i32, !llvm.ptr // here
      llvm.return %one : i32
    }";
    assert_twins(text, ("%late", Ub::UseAfterFree), ("%early", "1"));
}

#[test]
fn a_stack_scalar_in_a_slot_moves_later_addresses_as_one_in_memory_does() {
    let text = "llvm.func @main() -> i32 {
      %one = llvm.mlir.constant(1 : i32) : i32
      %private = llvm.alloca %one x i32 : (i32) -> !llvm.ptr
      %seen = llvm.alloca %one x i32 : (i32) -> !llvm.ptr
      %address = llvm.ptrtoint %seen : !llvm.ptr to i32
      llvm.store %address, %private : i32, !llvm.ptr
      %kept = llvm.load %private : !llvm.ptr -> i32
      llvm.return %kept : i32
    }";
    assert!(run(text).ending.is_ok());
}

#[test]
fn a_large_alloca_with_no_alignment_holds_any_scalar() {
    let text = "llvm.func @main() -> i64 {
      %count = llvm.mlir.constant(16 : i64) : i64
      %bytes = llvm.alloca %count x i8 $ : (i64) -> !llvm.ptr
      llvm.store %count, %bytes : i64, !llvm.ptr // here
      llvm.return %count : i64
    }";
    assert_twins(text, ("{alignment = 1}", Ub::Misaligned), ("", "16"));
}

#[test]
fn an_inbounds_address_may_not_leave_its_allocation_and_come_back() {
    let text = "llvm.func @load(%row: i64, %column: i64) -> i32 {
      %one = llvm.mlir.constant(1 : i32) : i32
      %rows = llvm.alloca %one x !llvm.array<4 x i32> : (i32) -> !llvm.ptr
      %cell = llvm.getelementptr $ %rows[%row, %column] : (!llvm.ptr, i64, i64) -> !llvm.ptr, !llvm.array<4 x i32>
      llvm.store %one, %cell : i32, !llvm.ptr // here
      llvm.return %one : i32
    }
    llvm.func @main() -> i32 {
      %row = llvm.mlir.constant(2 : i64) : i64
      %column = llvm.mlir.constant(-7 : i64) : i64
      %result = llvm.call @load(%row, %column) : (i64, i64) -> i32
      llvm.return %result : i32
    }";
    assert_twins(text, ("inbounds", Ub::PoisonUse), ("", "1"));
}

/// The first call decodes the callee, and only the second can take the short way.
#[test]
fn a_repeated_call_still_checks_its_promises() {
    let text = "llvm.func @same(%x: i32 {llvm.noundef, llvm.range = #llvm.constant_range<i32, -1, 2>}) -> i32 {
      llvm.return %x : i32
    }
    llvm.func @main() -> i32 {
      %zero = llvm.mlir.constant(0 : i32) : i32
      %given = llvm.mlir.constant($ : i32) : i32
      %first = llvm.call @same(%zero) : (i32) -> i32
      %second = llvm.call @same(%given) : (i32) -> i32 // here
      llvm.return %second : i32
    }";
    assert_twins(text, ("2", Ub::PoisonUse), ("-1", "-1"));
    assert_twins(text, ("-2", Ub::PoisonUse), ("1", "1"));
}

#[test]
fn a_counter_does_not_wrap_past_its_bound() {
    let text = "func.func @main() -> i8 {
      %lower = arith.constant 100 : i8
      %upper = arith.constant 127 : i8
      %step = arith.constant $ : i8
      %last = scf.for %i = %lower to %upper step %step iter_args(%previous = %step) -> i8 : i8 { // here
        scf.yield %i : i8
      }
      return %last : i8
    }";
    assert_twins(text, ("-20", Ub::Precondition), ("20", "120"));
}

#[test]
fn an_affine_remainder_is_right_at_the_least_index() {
    let text = "func.func @main() -> index {
      %least = arith.constant -9223372036854775808 : index
      %rest = affine.apply affine_map<(i) -> (i mod 3)>(%least)
      return %rest : index
    }";
    assert_returns(text, "1");
}

#[test]
fn a_block_may_be_longer_than_any_chain_of_handlers() {
    let sums: String = (0..20_000)
        .map(|at| format!("%v{} = llvm.add %v{at}, %v0 : i32\n", at + 1))
        .collect();
    let text = format!(
        "llvm.func @main() -> i32 {{ %v0 = llvm.mlir.constant(1 : i32) : i32 {sums} llvm.return %v20000 : i32 }}"
    );
    assert_returns(&text, "20001");
}

#[test]
fn an_empty_endless_loop_meets_the_limit_of_steps() {
    let mut options = Options::default();
    options.max_steps = 10_000;
    let run = run_with(
        "llvm.func @main() { llvm.br ^again ^again: llvm.br ^again }",
        Target::default(),
        options,
    );
    assert!(matches!(run.ending, Err((Reason::Limit, ..))), "{run:?}");
}

#[test]
fn a_repeated_call_still_copies_a_byval_argument() {
    let text = "llvm.func @bump(%cell: !llvm.ptr {llvm.byval = i32}) -> i32 {
      %old = llvm.load %cell : !llvm.ptr -> i32
      %new = llvm.add %old, %old : i32
      llvm.store %new, %cell : i32, !llvm.ptr
      llvm.return %new : i32
    }
    llvm.func @main() -> i32 {
      %three = llvm.mlir.constant(3 : i32) : i32
      %cell = llvm.alloca %three x i32 : (i32) -> !llvm.ptr
      %short = llvm.alloca %three x i8 : (i32) -> !llvm.ptr
      llvm.store %three, %cell : i32, !llvm.ptr
      %first = llvm.call @bump(%cell) : (!llvm.ptr) -> i32
      %second = llvm.call @bump(%cell) : (!llvm.ptr) -> i32
      %third = llvm.call @bump($) : (!llvm.ptr) -> i32 // here
      llvm.return %third : i32
    }";
    assert_twins(text, ("%short", Ub::OutOfBounds), ("%cell", "6"));
}

#[test]
fn a_bitcast_regroups_lanes_of_any_width() {
    let text = "llvm.func @main() -> vector<2xi6> {
      %lanes = llvm.mlir.constant(dense<[1, 2, 3]> : vector<3xi4>) : vector<3xi4>
      %regrouped = llvm.bitcast %lanes : vector<3xi4> to vector<2xi6>
      llvm.return %regrouped : vector<2xi6>
    }";
    assert_returns(text, "[-31, 12]");
}
