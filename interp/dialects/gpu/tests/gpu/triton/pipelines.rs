//! Shared buffers, asynchronous copies and products, and warp specialisation.

use mliri_interp::{Reason, Ub};

use super::{assert_leaves, assert_twins, programs};

#[test]
fn a_buffer_is_read_only_after_its_copy_was_waited_for() {
    let body = "%b = ttg.local_alloc : () -> !buffer
        %qs = tt.addptr %ps, %r : !ps, !t
        %copy = ttg.async_copy_global_to_local %qs, %b : !ps -> !buffer
        %group = ttg.async_commit_group tokens %copy
        %done = ttg.async_wait %group {num = $ : i32}
        %v = ttg.local_load %b token %done : !buffer -> !t // here
        tt.store %ps, %v : !ps";
    assert_twins(1, body, ("1", Ub::DataRace), ("0", &[0, 2, 4, 6]));
}

#[test]
fn a_buffer_is_not_used_after_its_deallocation() {
    let body = "%a = ttg.local_alloc %r : (!t) -> !buffer
        %b = ttg.local_alloc %r : (!t) -> !buffer
        ttg.local_dealloc $ : !buffer
        %v = ttg.local_load %b : !buffer -> !t // here";
    assert_twins(1, body, ("%b", Ub::UseAfterFree), ("%a", &[0]));
}

#[test]
fn views_select_and_rearrange_a_buffer() {
    let body = "%all = tt.make_range {start = 0 : i32, end = 16 : i32} : tensor<16xi32>
        %flat = ttg.local_alloc %all : (tensor<16xi32>) -> !ttg.memdesc<16xi32>
        %cube = ttg.memdesc_reshape %flat : !ttg.memdesc<16xi32> -> !ttg.memdesc<2x2x4xi32>
        %slab = ttg.memdesc_index %cube[$] : !ttg.memdesc<2x2x4xi32> -> !ttg.memdesc<2x4xi32> // here
        %part = ttg.memdesc_subslice %slab[0, 2] : !ttg.memdesc<2x4xi32> -> !ttg.memdesc<2x2xi32>
        %turned = ttg.memdesc_trans %part {order = array<i32: 1, 0>} : !ttg.memdesc<2x2xi32> -> !ttg.memdesc<2x2xi32>
        %square = ttg.local_load %turned : !ttg.memdesc<2x2xi32> -> tensor<2x2xi32>
        %v = tt.reshape %square : tensor<2x2xi32> -> !t
        tt.store %ps, %v : !ps";
    assert_twins(
        1,
        body,
        ("%c4", Ub::OutOfBounds),
        ("%c1", &[10, 14, 11, 15]),
    );
}

#[test]
fn a_view_outside_its_buffer_is_harmless_until_it_is_used() {
    let body = "%all = ttg.local_alloc : () -> !ttg.memdesc<2x4xi32>
        %unused = ttg.memdesc_index %all[%c4] : !ttg.memdesc<2x4xi32> -> !ttg.memdesc<4xi32>";
    assert_leaves(body, &[0]);
}

#[test]
fn a_factor_is_not_overwritten_while_a_product_reads_it() {
    let body = "%x = tt.reshape %r : !t -> tensor<2x2xi32>
        %b = ttg.local_alloc %x : (tensor<2x2xi32>) -> !ttg.memdesc<2x2xi32>
        %d = ttng.warp_group_dot %b, %b, %x, %true {isAsync = true}
          : !ttg.memdesc<2x2xi32> * !ttg.memdesc<2x2xi32> -> tensor<2x2xi32>
        %e = ttng.warp_group_dot_wait %d {pendings = $ : i32} : tensor<2x2xi32>
        ttg.local_store %x, %b : tensor<2x2xi32> -> !ttg.memdesc<2x2xi32> // here
        %f = ttng.warp_group_dot_wait %e {pendings = 0 : i32} : tensor<2x2xi32>
        %v = tt.reshape %f : tensor<2x2xi32> -> !t
        tt.store %ps, %v : !ps";
    assert_twins(1, body, ("1", Ub::DataRace), ("0", &[2, 4, 8, 14]));
}

const MAPPED: &str = "%raw = ttg.global_scratch_alloc {alignment = 128 : i32, nbytes = 128 : i32} : !tt.ptr<i8>
    %c7 = arith.constant 7 : i32
    ttng.tensormap_create %raw, %p, [%c4], [%c7], [], [%c1]
      {elem_type = 3 : i32, fill_mode = 0 : i32, interleave_layout = 0 : i32, swizzle_mode = 0 : i32}
      : (!tt.ptr<i8>, !tt.ptr<i32>, i32, i32, i32) -> ()
    %d = ttng.reinterpret_tensor_descriptor %raw : !tt.ptr<i8> to !tt.tensordesc<tensor<4xsi32>>
    %b = ttg.local_alloc %r : (!t) -> !buffer ttng.fence_async_shared {bCluster = false}\n";

#[test]
fn a_tensor_copy_completes_on_its_barrier() {
    let body = |bytes: u32| {
        format!(
            "{MAPPED}%bar = ttg.local_alloc : () -> !barrier
            ttng.init_barrier %bar, 1 : !barrier
            ttng.barrier_expect %bar, {bytes}, %true : !barrier
            ttng.async_tma_copy_global_to_local %d[%c4] %b, %bar, %true : !tt.tensordesc<tensor<4xsi32>>, !barrier -> !buffer
            %waits = arith.constant $
            ttng.wait_barrier %bar, %c0, %waits : !barrier
            %v = ttg.local_load %b : !buffer -> !t // here
            ttng.inval_barrier %bar : !barrier
            tt.store %ps, %v : !ps"
        )
    };
    assert_twins(
        1,
        &body(16),
        ("false", Ub::DataRace),
        ("true", &[4, 5, 6, 0]),
    );
    assert_eq!(
        programs(1, &body(32).replace('$', "true")).unwrap_err().0,
        Reason::Undefined(Ub::Deadlock)
    );
}

#[test]
fn the_source_of_a_tensor_store_is_kept_until_the_wait() {
    for (op, expected) in [
        ("copy_local_to_global", [0, 1, 2, 7]),
        ("reduce add,", [4, 6, 8, 7]),
    ] {
        let body = format!(
            "{MAPPED}ttng.async_tma_{op} %d[%c4] %b : !tt.tensordesc<tensor<4xsi32>>, !buffer
            ttng.async_tma_store_wait {{pendings = $ : i32}}
            ttg.local_store %r, %b : !t -> !buffer // here"
        );
        assert_twins(
            1,
            &body,
            ("1", Ub::DataRace),
            ("0", &[[0, 1, 2, 3], expected].concat()),
        );
    }
}

#[test]
fn partitions_hand_over_a_buffer_through_a_barrier() {
    let body = "%b = ttg.local_alloc %r : (!t) -> !buffer
        %bar = ttg.local_alloc : () -> !barrier
        ttng.init_barrier %bar, 1 : !barrier
        %got = ttg.warp_specialize(%b, %bar) attributes {requestedRegisters = array<i32: 24>}
        default {
          ttng.wait_barrier %bar, $ : !barrier
          %v = ttg.local_load %b : !buffer -> !t
          ttg.warp_yield %v : !t
        }
        partition0(%own: !buffer, %full: !barrier) num_warps(4) {
          %nines = arith.constant dense<9> : !t
          ttg.local_store %nines, %own : !t -> !buffer // here
          ttng.arrive_barrier %full, 1 : !barrier
          ttg.warp_return
        } : (!buffer, !barrier) -> !t
        tt.store %ps, %got : !ps";
    assert_twins(1, body, ("%c1", Ub::DataRace), ("%c0", &[9; 4]));
}

#[test]
fn a_partition_fences_the_slot_that_another_copies() {
    let slots = "!ttg.memdesc<1x4xi32, #ttg.swizzled_shared<{maxPhase = 1, order = [0]}>, #ttg.shared_memory, mutable>";
    let body = format!(
        "{MAPPED}%slots = ttg.local_alloc : () -> {slots}
        %bar = ttg.local_alloc : () -> !barrier
        ttng.init_barrier %bar, 1 : !barrier
        ttg.warp_specialize(%slots, %bar) attributes {{requestedRegisters = array<i32: 24>}}
        default {{
          %slot = ttg.memdesc_index %slots[%c0] : {slots} -> !buffer
          ttng.wait_barrier %bar, %c0 : !barrier
          ttng.async_tma_copy_local_to_global %d[%c0] %slot : !tt.tensordesc<tensor<4xsi32>>, !buffer // here
          ttng.async_tma_store_wait {{pendings = 0 : i32}}
          ttg.warp_yield
        }}
        partition0(%own: {slots}, %full: !barrier) num_warps(4) {{
          %first = arith.constant 0 : i32
          %nines = arith.constant dense<9> : !t
          %target = ttg.memdesc_index %own[%first] : {slots} -> !buffer
          ttg.local_store %nines, %target : !t -> !buffer
          $
          ttng.arrive_barrier %full, 1 : !barrier
          ttg.warp_return
        }} : ({slots}, !barrier) -> ()"
    );
    let fence = "ttng.fence_async_shared {bCluster = false}";
    assert_twins(1, &body, ("", Ub::DataRace), (fence, &[9; 4]));
}

#[test]
fn a_stage_runs_only_while_its_iteration_exists() {
    for (iteration, expected) in [("%c1", 4), ("%c4", 0)] {
        let body = format!(
            "%due = ttg.predicate_stage {iteration}, %c4, %c1 maxStage 2 stage 0 : i32 -> i1
            \"ttg.mask\"(%due) ({{
              tt.store %p, %c4 : !tt.ptr<i32>
              \"ttg.mask.return\"() : () -> ()
            }}) : (i1) -> ()"
        );
        assert_leaves(&body, &[expected]);
    }
}
