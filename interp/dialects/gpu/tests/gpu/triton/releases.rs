//! The ops that came after Triton 3.6, and those that have changed.

use mliri_interp::{Launch, Reason, Ub};

use super::{UNDEFINED, assert_leaves, assert_twins, kernel, launch, programs};

#[test]
fn a_descriptor_may_be_written_without_its_tensor() {
    let body = "%c16 = arith.constant 16 : i32
        %d = tt.make_tensor_descriptor %p, [%c16], [%l1] : <i32>, <4xsi32>
        %v = tt.descriptor_load %d[%c4] : !tt.tensordesc<4xsi32> -> !t
        ttg.barrier local|global_read
        tt.store %ps, %v {cachePolicy = #tt.cache_policy<cache_modifier = cg, eviction_policy = evict_last>} : !ps";
    assert_leaves(body, &[4, 5, 6, 7]);
}

#[test]
fn an_approximate_quotient_is_zero_for_a_huge_divisor() {
    let body = "%x = arith.constant dense<[6.0, 1.0e38, 1.0e38, -9.0]> : tensor<4xf32>
        %y = arith.constant dense<[2.0, 1.0e38, 5.0e37, 2.0]> : tensor<4xf32>
        %q = tt.approx_divf %x, %y : tensor<4xf32>
        %i = arith.fptosi %q : tensor<4xf32> to !t
        tt.store %ps, %i : !ps";
    assert_leaves(body, &[3, 0, 2, -4]);
}

#[test]
fn an_atomic_load_leaves_masked_lanes_undefined() {
    let body = "%m = arith.constant dense<[true, true, false, true]> : tensor<4xi1>
        %v = tt.atomic_load acquire, gpu, %ps, %m : (!ps, tensor<4xi1>) -> !t
        %w = arith.addi %v, %r : !t
        tt.atomic_store release, gpu, %ps, %w : !ps";
    assert_leaves(body, &[0, 2, UNDEFINED, 6]);
}

#[test]
fn a_poll_that_acquires_sees_what_was_released() {
    let body = "%data = tt.addptr %p, %c1 : !tt.ptr<i32>, i32
        %is_reader = arith.cmpi eq, %id, %c0 : i32
        scf.if %is_reader {
          %seen = tt.atomic_poll $, gpu, %p, %c1 : !tt.ptr<i32>, i32 -> i1
          tt.store %data, %c0 : !tt.ptr<i32> // here
        } else {
          tt.store %data, %c4 : !tt.ptr<i32>
          tt.atomic_store release, gpu, %p, %c1 : !tt.ptr<i32>
        }";
    assert_twins(2, body, ("relaxed", Ub::DataRace), ("acquire", &[1, 0]));
}

#[test]
fn a_poll_with_a_timeout_tells_which_lanes_matched() {
    let body = "%ones = arith.constant dense<1> : !t
        %seen = tt.atomic_poll relaxed, gpu, %ps, %ones timeout %l1 : !ps, !t -> tensor<4xi1>
        %v = arith.extui %seen : tensor<4xi1> to !t
        tt.store %ps, %v : !ps";
    assert_eq!(programs(1, body).unwrap().0[..4], [0, 1, 0, 0]);
}

#[test]
fn a_gather_from_shared_memory_stays_inside_its_buffer() {
    let body = "%b = ttg.local_alloc %r : (!t) -> !buffer
        %i = arith.constant dense<[$, 2, 2, 0]> : !t
        %v = ttg.local_gather %b[%i] {axis = 0 : i32} : !buffer, !t -> !t // here
        tt.store %ps, %v : !ps";
    assert_twins(1, body, ("4", Ub::OutOfBounds), ("3", &[3, 2, 2, 0]));
}

#[test]
fn scatters_reach_the_elements_that_their_indices_name() {
    let body = "%b = ttg.local_alloc : () -> !buffer
        %reversed = arith.constant dense<[3, 2, 1, 0]> : !t
        ttg.local_scatter %b[%reversed], %r {axis = 0 : i32} : !buffer, !t, !t
        ttg.barrier local
        %i = arith.constant dense<[0, 0, 99, 0]> : !t
        %m = arith.constant dense<[true, true, false, true]> : tensor<4xi1>
        %old = ttg.local_atomic_scatter_rmw add, %b[%i], %r, %m {axis = 0 : i32} : (!buffer, !t, !t, tensor<4xi1>) -> !t
        ttg.barrier local
        %v = ttg.local_load %b : !buffer -> !t
        tt.store %ps, %v : !ps";
    assert_leaves(body, &[7, 2, 1, 0]);
}

#[test]
fn the_column_of_padded_fp4_counts_nibbles_in_one_release() {
    let padded =
        "!ttg.memdesc<16xi8, #ttg.nvmma_shared<{fp4Padded = true}>, #ttg.shared_memory, mutable>";
    let body = format!(
        "%c32 = arith.constant 32 : i32
        %c64 = arith.constant 64 : i32
        %bytes = tt.bitcast %p : !tt.ptr<i32> -> !tt.ptr<i8>
        %d = tt.make_tensor_descriptor %bytes, [%c64], [%l1] : <i8>, <tensor<16xui8>>
        %b = ttg.local_alloc : () -> {padded}
        %bar = ttg.local_alloc : () -> !barrier
        ttng.init_barrier %bar, 1 : !barrier
        ttng.barrier_expect %bar, 16, %true : !barrier
        ttng.async_tma_copy_global_to_local %d[%c32] %b, %bar, %true : !tt.tensordesc<tensor<16xui8>>, !barrier -> {padded}
        ttng.wait_barrier %bar, %c0 : !barrier
        %v = ttg.local_load %b : {padded} -> tensor<16xi8>
        tt.descriptor_store %d[%c0], %v : !tt.tensordesc<tensor<16xui8>>, tensor<16xi8>"
    );
    let first_word = |attribute: &str| {
        let module = format!("module attributes {{{attribute}}} {{ tt.func");
        let text = kernel(&body).replace("tt.func", &module) + "}";
        let ending = launch(&text, Launch::default());
        ending.map(|(words, _)| words[0]).map_err(|stop| stop.0)
    };
    assert_eq!(first_word("mliri.triton = \"3.6\""), Ok(4));
    assert_eq!(first_word("mliri.triton = \"3.7\""), Ok(8));
    assert_eq!(first_word(""), Err(Reason::Unsupported));
}
