//! What the threads of a warp or block do together.

use mliri_interp::Ub;

use super::{KEEP, kernel, list};
use crate::preconditions::assert_breaks;
use crate::support::{assert_returns, assert_twins};

fn each(threads: u32, body: &str) -> String {
    kernel(threads, threads, "", &format!("{body}\n{KEEP}"))
}

#[test]
fn a_shuffle_from_outside_its_width_is_poison() {
    assert_returns(
        &each(4, "%r, %valid = gpu.shuffle down %ti, %i1, %i4 : i32"),
        "[1, 2, 3, poison]",
    );
    assert_returns(
        &each(4, "%r, %valid = gpu.rotate %ti, 1, 4 : i32"),
        "[1, 2, 3, 0]",
    );
}

#[test]
fn a_shuffle_is_no_wider_than_a_subgroup() {
    let text = each(2, "%r, %valid = gpu.shuffle xor %ti, %i1, $ : i32 // here");
    assert_breaks(&text, ("%i64", "a width of 64 lanes"), ("%i2", "[1, 0]"));
}

#[test]
fn a_lane_must_be_in_its_own_mask() {
    let text = each(2, "%r = nvvm.redux.sync add %ti, $ : i32 -> i32 // here");
    assert_breaks(&text, ("%i2", "which leaves it out"), ("%i3", "[1, 1]"));
}

#[test]
fn a_broadcast_comes_from_the_lanes_that_are_active() {
    let body = "%r = scf.if %first -> i32 { scf.yield %all : i32 } else {
        %b = gpu.subgroup_broadcast %ti, $ : i32
        scf.yield %b : i32
      }";
    assert_returns(
        &each(3, &body.replace('$', "first_active_lane")),
        "[-1, 1, 1]",
    );
    assert_returns(
        &each(3, &body.replace('$', "specific_lane %i2")),
        "[-1, 2, 2]",
    );
    assert_returns(
        &each(3, &body.replace('$', "specific_lane %i0")),
        "[-1, poison, poison]",
    );
}

#[test]
fn reductions_follow_their_clusters_and_bodies() {
    let clustered = "%r = gpu.subgroup_reduce add %ti cluster(size = 2, stride = 2) : (i32) -> i32";
    assert_returns(&each(8, clustered), "[2, 4, 2, 4, 10, 12, 10, 12]");
    let body = "%r = gpu.all_reduce %ti uniform {
        ^bb0(%a: i32, %b: i32):
          %sum = arith.addi %a, %b : i32
          gpu.yield %sum : i32
      } : (i32) -> i32";
    assert_returns(&each(40, body), &list([780; 40]));
}

#[test]
fn a_uniform_reduction_needs_every_thread() {
    let text = each(
        2,
        "%go = arith.cmpi ult, %ti, $ : i32
        %r = scf.if %go -> i32 {
          %sum = gpu.all_reduce add %ti uniform {} : (i32) -> i32 // here
          scf.yield %sum : i32
        } else { scf.yield %i0 : i32 }",
    );
    assert_twins(&text, ("%i1", Ub::BarrierDivergence), ("%i2", "[1, 1]"));
}

#[test]
fn lane_0_sees_the_whole_vector_and_deals_it_out() {
    let body = "%own = vector.from_elements %ti, %all : vector<2xi32>
        %dealt = gpu.warp_execute_on_lane_0(%t)[4] args(%own : vector<2xi32>) -> (vector<1xi32>) {
        ^bb0(%whole: vector<8xi32>):
          %picked = vector.shuffle %whole, %whole [6, 4, 2, 1] : vector<8xi32>, vector<8xi32>
          gpu.yield %picked : vector<4xi32>
        }
        %r = vector.extract %dealt[0] : i32 from vector<1xi32>";
    assert_returns(&each(4, body), "[3, 2, 1, -1]");
}

#[test]
fn coordinates_keep_their_promises() {
    let text = each(
        3,
        "%x = gpu.thread_id x upper_bound $ // here\n%r = arith.index_cast %x : index to i32",
    );
    assert_twins(&text, ("2", Ub::Attribute), ("3", "[0, 1, 2]"));
    assert_returns(
        &each(3, "%r = nvvm.read.ptx.sreg.tid.x range <i32, 0, 2> : i32"),
        "[0, 1, poison]",
    );
}

#[test]
fn intrinsics_mean_what_their_ops_do() {
    let body = r#"%lane = llvm.call_intrinsic "llvm.nvvm.read.ptx.sreg.laneid"() : () -> i32
        %odd = llvm.call_intrinsic "llvm.nvvm.shfl.sync.bfly.i32"(%all, %lane, %i1, %i3) : (i32, i32, i32, i32) -> i32
        %count = llvm.call_intrinsic "llvm.nvvm.barrier0.popc"(%lane) : (i32) -> i32
        %r = arith.muli %odd, %count : i32"#;
    assert_returns(&each(4, body), "[3, 0, 9, 6]");
}

#[test]
fn lanes_that_have_ended_take_no_part() {
    let cases = [
        (
            "%odd = arith.trunci %ti : i32 to i1\n%r = nvvm.vote.sync ballot %all, %odd -> i32",
            "[2, 2, 2, 0]",
        ),
        (
            "%half = arith.shrui %ti, %i1 : i32\n%r = nvvm.match.sync any %all, %half : i32 -> i32",
            "[3, 3, 4, 0]",
        ),
        (
            "%pair = nvvm.match.sync all %all, %i1 : i32 -> !llvm.struct<(i32, i1)>
            %r = llvm.extractvalue %pair[0] : !llvm.struct<(i32, i1)>",
            "[7, 7, 7, 0]",
        ),
        (
            "%r = nvvm.redux.sync add %ti, %all : i32 -> i32",
            "[3, 3, 3, 0]",
        ),
        (
            "%r = nvvm.shfl.sync down %all, %ti, %i1, %i3 : i32 -> i32",
            "[1, 2, undef, 0]",
        ),
    ];
    for (body, expected) in cases {
        let body = format!(
            "%stays = arith.cmpi ult, %t, %c3 : index\nscf.if %stays {{\n{body}\n{KEEP}\n}}"
        );
        assert_returns(&kernel(4, 4, "", &body), expected);
    }
}
