//! Tensor memory and its products, before lowering.

use mliri_interp::Ub;

use super::{assert_leaves, assert_twins};

/// `%s` holds `[[0, 1], [2, 3]]` in shared memory, and `%d` the same in tensor memory.
const MATRICES: &str = "%x = tt.reshape %r : !t -> tensor<2x2xi32>
    %s = ttg.local_alloc %x : (tensor<2x2xi32>) -> !ttg.memdesc<2x2xi32>
    %d, %t0 = ttng.tmem_alloc %x : (tensor<2x2xi32>) -> (!ttg.memdesc<2x2xi32>, !ttg.async.token)\n";
const TYPES: &str = "!ttg.memdesc<2x2xi32>, !ttg.memdesc<2x2xi32>, !ttg.memdesc<2x2xi32>";
const KEEP: &str = "%v = tt.reshape %sums : tensor<2x2xi32> -> !t\ntt.store %ps, %v : !ps";

#[test]
fn a_product_is_synchronous_until_it_is_lowered() {
    let body = format!(
        "{MATRICES}
        %t1 = ttng.tc_gen5_mma %s, %s, %d[%t0], %true, %true : {TYPES}
        %sums, %t2 = ttng.tmem_load %d[%t1] : !ttg.memdesc<2x2xi32> -> tensor<2x2xi32>
        {KEEP}"
    );
    assert_leaves(&body, &[2, 4, 8, 14]);
}

#[test]
fn an_asynchronous_product_is_read_after_its_barrier() {
    let body = format!(
        "{MATRICES}
        %bar = ttg.local_alloc : () -> !barrier
        ttng.init_barrier %bar, 1 : !barrier
        ttng.tc_gen5_mma %s, %s, %d, %true, %true {{is_async}} : {TYPES}
        ttng.tc_gen5_mma %s, %s, %d, %true, %true, %bar[%true] {{is_async}} : {TYPES}, !barrier
        $
        %sums = ttng.tmem_load %d : !ttg.memdesc<2x2xi32> -> tensor<2x2xi32> // here
        {KEEP}"
    );
    assert_twins(
        1,
        &body,
        ("", Ub::DataRace),
        ("ttng.wait_barrier %bar, %c0 : !barrier", &[4, 7, 14, 25]),
    );
}

#[test]
fn a_transposed_buffer_can_be_reshaped() {
    let body = format!(
        "{MATRICES}
        %turned = ttg.memdesc_trans %s {{order = array<i32: 1, 0>}} : !ttg.memdesc<2x2xi32> -> !ttg.memdesc<2x2xi32>
        %flat = ttg.memdesc_reshape %turned : !ttg.memdesc<2x2xi32> -> !ttg.memdesc<4xi32>
        %v = ttg.local_load %flat : !ttg.memdesc<4xi32> -> !t
        tt.store %ps, %v : !ps"
    );
    assert_leaves(&body, &[0, 2, 1, 3]);
}

#[test]
fn a_product_of_gluon_is_asynchronous_without_saying_so() {
    let body = format!(
        "{MATRICES}
        %bar = ttg.local_alloc : () -> !barrier
        ttng.init_barrier %bar, 1 : !barrier
        %t1 = ttng.tc_gen5_mma %s, %s, %d[], %true, %true : {TYPES}
        ttng.tc_gen5_commit %bar : !barrier
        $
        %sums = ttng.tmem_load %d : !ttg.memdesc<2x2xi32> -> tensor<2x2xi32> // here
        {KEEP}"
    );
    let wait = "ttng.wait_barrier %bar, %c0 : !barrier";
    assert_twins(1, &body, ("", Ub::DataRace), (wait, &[2, 4, 8, 14]));
}
