//! The ops that came after MLIR 22.

use mliri_interp::Ub;

use super::{KEEP, SHARED, kernel};
use crate::support::{assert_returns, assert_twins};

fn each(threads: u32, body: &str) -> String {
    kernel(threads, threads, "", &format!("{body}\n{KEEP}"))
}

/// The op on `%one`, `%three` and the subnormal `%tiny` gives an `f32` with these bits.
#[track_caller]
fn assert_bits(op: &str, bits: i32) {
    let body = format!(
        "%one = arith.constant 1.0 : f32
        %three = arith.constant 3.0 : f32
        %tiny = arith.constant 1.0e-40 : f32
        %f = {op} : f32
        %r = arith.bitcast %f : f32 to i32"
    );
    assert_returns(&each(1, &body), &format!("[{bits}]"));
}

#[test]
fn float_arithmetic_has_the_modifiers_of_ptx() {
    const ONE: i32 = 0x3F80_0000;
    assert_bits("nvvm.addf %one, %tiny rnd = <rp>", ONE + 1);
    assert_bits("nvvm.addf %one, %tiny rnd = <rp> ftz = true", ONE);
    assert_bits("nvgpu.subf %one, %tiny <rnd = <rz>>", ONE - 1);
    assert_bits("nvvm.mulf %three, %three sat = <sat>", ONE);
    assert_bits("nvvm.divf %one, %three rnd = <rz>", 0x3EAA_AAAA);
    assert_bits("nvvm.fma %one, %one, %three, rnd = <rn>", 0x4080_0000);
    assert_bits("nvvm.sqrt %tiny, rnd = <rn> ftz = true", 0);
    assert_bits("nvvm.ex2 %three", 0x4100_0000);
    assert_bits("nvvm.log2 %one", 0);
}

#[test]
fn a_ballot_has_a_bit_for_each_lane() {
    let body = "%p = arith.cmpi ne, %ti, %i1 : i32\n%r = gpu.ballot %p : i32";
    assert_returns(&each(3, body), "[5, 5, 5]");
}

#[test]
fn a_barrier_counts_the_votes_of_its_block() {
    let body = "%r = nvvm.barrier.reduction #nvvm.reduction<popc> %ti -> i32";
    assert_returns(&each(3, body), "[2, 2, 2]");
}

#[test]
fn a_barrier_orders_only_the_memory_that_it_fences() {
    const WORKGROUP: &str = "#gpu.address_space<workgroup>";
    let exchange = |memory: &str, ty: &str, element: &str| {
        let body = format!(
            "%own = arith.addi %t, %c4 : index
            %other = arith.xori %own, %c1 : index
            %v = arith.index_cast %t : index to {element}
            memref.store %v, {memory}[%own] : {ty}
            gpu.barrier memfence [$]
            memref.store %v, {memory}[%other] : {ty} // here
            %r = arith.addi %ti, %i0 : i32"
        );
        each(2, &body)
    };
    let shared = exchange("%shared", SHARED, "i8");
    assert_twins(&shared, ("", Ub::DataRace), (WORKGROUP, "[0, 1]"));
    let global = exchange("%out", "memref<1024xi32>", "i32");
    let both = format!("{WORKGROUP}, #gpu.address_space<global>");
    assert_twins(&global, (WORKGROUP, Ub::DataRace), (&both, "[0, 1]"));
}

/// Of three warps, the first two meet at `$` and then exchange their words.
fn exchange_between(distance: u32) -> String {
    let body = format!(
        "%named = gpu.initialize_named_barrier %i2 : i32 -> !gpu.named_barrier
        %takes_part = arith.cmpi ult, %t, %c64 : index
        scf.if %takes_part {{
          %other = arith.xori %t, %c{distance} : index
          memref.store %ti, %out[%t] : memref<1024xi32>
          gpu.barrier $
          memref.store %ti, %out[%other] : memref<1024xi32> // here
        }}"
    );
    kernel(96, 1, "", &body)
}

#[test]
fn a_barrier_can_be_for_one_subgroup_or_for_those_that_share_its_name() {
    let own_subgroup = "scope <subgroup>";
    let named = "named(%named : !gpu.named_barrier)";
    assert_returns(&exchange_between(1).replace('$', own_subgroup), "[1]");
    assert_twins(
        &exchange_between(32),
        (own_subgroup, Ub::DataRace),
        (named, "[32]"),
    );
}

#[test]
fn a_warp_reduces_floats() {
    for (modifiers, expected) in [("", 11), ("{abs = true}", 20)] {
        let body = format!(
            "%twenty = arith.constant 20.0 : f32
            %own = arith.sitofp %ti : i32 to f32
            %f = arith.subf %own, %twenty : f32
            %most = nvvm.redux.sync fmax %f, %all {modifiers} : f32 -> f32
            %r = arith.fptosi %most : f32 to i32
            {KEEP}"
        );
        assert_returns(&kernel(32, 1, "", &body), &format!("[{expected}]"));
    }
}

#[test]
fn narrow_floats_saturate_and_are_packed_with_the_first_on_top() {
    let convert = |op: &str, width: u32, format: &str| {
        let body = format!(
            "%large = arith.constant 100.0 : f32
            %negative = arith.constant -1.0 : f32
            %pair = nvvm.convert.f32x2.to.{op} %large, %negative : i{width} ({format})
            %r = arith.extui %pair : i{width} to i32"
        );
        each(1, &body)
    };
    assert_returns(&convert("f4x2", 8, "f4E2M1FN"), &format!("[{}]", 0x7A));
    assert_returns(&convert("f6x2", 16, "f6E2M3FN"), &format!("[{}]", 0x1F28));
}
