//! What `tt.divisibility`, `tt.contiguity` and `tt.constancy` promise.

use mliri_interp::{Launch, Reason, Ub};

use super::{assert_twins, launch};

#[test]
fn divisibility_is_a_promise() {
    let text = "tt.func @callee(%n: i32 {tt.divisibility = 16 : i32}) { tt.return }
        tt.func @main(%p: !tt.ptr<i32>) {
          %n = arith.constant $ : i32
          tt.call @callee(%n) : (i32) -> ()
          tt.return
        }";
    let run = |n| {
        launch(&text.replace('$', n), Launch::default())
            .map(drop)
            .map_err(|(reason, line, _)| (reason, line))
    };
    assert_eq!(
        [run("-32"), run("24")],
        [Ok(()), Err((Reason::Undefined(Ub::Attribute), 1))]
    );
}

#[test]
fn so_is_that_of_a_scalar_however_it_reaches_an_address() {
    let body = "%n = arith.addi %c4, $ {tt.divisibility = dense<4> : tensor<1xi32>} : i32 // here
        %next = arith.addi %n, %c1 : i32
        %q = tt.addptr %p, %next : !tt.ptr<i32>, i32
        tt.store %q, %c0 : !tt.ptr<i32>";
    assert_twins(1, body, ("%c1", Ub::Attribute), ("%c4", &[0]));
}

const BY_FOUR: &str = "tt.divisibility = dense<4> : tensor<1xi32>";
const GATHER: &str = "%places = tt.addptr %base, %offsets : !ps, !t
    %v = tt.load %places : !ps
    tt.store %ps, %v : !ps";

#[test]
fn each_contiguous_group_starts_at_a_multiple() {
    for more in ["", ", tt.contiguity = dense<2> : tensor<1xi32>"] {
        let body = format!(
            "%jump = arith.constant dense<[0, 0, $, $]> : !t
            %offsets = arith.addi %r, %jump {{{BY_FOUR}{more}}} : !t // here
            {GATHER}"
        );
        let message = assert_twins(1, &body, ("4", Ub::Attribute), ("6", &[0, 1, 8, 9]));
        assert!(message.contains("lane [2] is 6"), "{message}");
    }
}

#[test]
fn each_loaded_lane_is_a_group_and_matters_only_if_it_is_used() {
    let body = format!(
        "%offsets = tt.load %ps {{{BY_FOUR}}} : !ps // here
        %places = tt.addptr %base, %offsets : !ps, !t
        %mask = arith.constant dense<[true, $, false, false]> : tensor<4xi1>
        %nines = arith.constant dense<9> : !t
        tt.store %places, %nines, %mask : !ps"
    );
    assert_twins(1, &body, ("true", Ub::Attribute), ("false", &[9, 1]));
}

/// `%corners` points to word 0 in each lane, and `%columns` is `[[0, 1], [0, 1]]`.
const SQUARE: &str = "%corners = tt.splat %p : !tt.ptr<i32> -> tensor<2x2x!tt.ptr<i32>>
    %pair = tt.make_range {start = 0 : i32, end = 2 : i32} : tensor<2xi32>
    %row = tt.expand_dims %pair {axis = 0 : i32} : tensor<2xi32> -> tensor<1x2xi32>
    %columns = tt.broadcast %row : tensor<1x2xi32> -> tensor<2x2xi32>\n";

#[test]
fn each_row_of_pointers_is_aligned() {
    let body = format!(
        "{SQUARE}%rows = arith.constant dense<[[0, 0], [$, $]]> : tensor<2x2xi32>
        %offsets = arith.addi %rows, %columns : tensor<2x2xi32>
        %places = tt.addptr %corners, %offsets {{tt.divisibility = dense<16> : tensor<2xi32>}} // here
          : tensor<2x2x!tt.ptr<i32>>, tensor<2x2xi32>
        %v = tt.load %places : tensor<2x2x!tt.ptr<i32>>"
    );
    assert_twins(1, &body, ("6", Ub::Attribute), ("8", &[0]));
}

#[test]
fn contiguity_and_constancy_are_promises() {
    for (hint, bad, good) in [("contiguity", "2", "1"), ("constancy", "1", "0")] {
        let body = format!(
            "%step = arith.constant dense<$> : !t
            %offsets = arith.muli %r, %step {{tt.{hint} = dense<2> : tensor<1xi32>}} : !t
            %places = tt.addptr %base, %offsets : !ps, !t
            %v = tt.load %places : !ps // here"
        );
        assert_twins(1, &body, (bad, Ub::Attribute), (good, &[0]));
    }
}

#[test]
fn constancy_outlasts_a_product_and_contiguity_a_loop() {
    let scaled = format!(
        "%step = arith.constant dense<$> : !t
        %two = arith.constant dense<2> : !t
        %rows = arith.muli %r, %step {{tt.constancy = dense<2> : tensor<1xi32>}} : !t
        %offsets = arith.muli %rows, %two : !t
        {}",
        GATHER.replace("%places : !ps", "%places : !ps // here")
    );
    assert_twins(1, &scaled, ("1", Ub::Attribute), ("0", &[0]));
    let carried = "%step = arith.constant dense<$> : !t
        %four = arith.constant dense<4> : !t
        %offsets = arith.muli %r, %step {tt.contiguity = dense<2> : tensor<1xi32>} : !t
        %first = tt.addptr %base, %offsets : !ps, !t
        %last = scf.for %i = %c0 to %c1 step %c1 iter_args(%places = %first) -> !ps : i32 {
          %v = tt.load %places : !ps // here
          %moved = tt.addptr %places, %four : !ps, !t
          scf.yield %moved : !ps
        }";
    assert_twins(1, carried, ("2", Ub::Attribute), ("1", &[0]));
}

#[test]
fn rows_that_are_not_aligned_are_never_widened() {
    let body = format!(
        "{SQUARE}%rows = arith.constant dense<[[0, 1], [$, 9]]> : tensor<2x2xi32>
        %offsets = arith.addi %rows, %columns {{tt.contiguity = dense<[1, 2]> : tensor<2xi32>}} : tensor<2x2xi32>
        %places = tt.addptr %corners, %offsets : tensor<2x2x!tt.ptr<i32>>, tensor<2x2xi32>
        %v = tt.load %places : tensor<2x2x!tt.ptr<i32>> // here"
    );
    assert_twins(1, &body, ("4", Ub::Attribute), ("5", &[0]));
}
