//! Tensor memory, `tcgen05` and cluster launch control, through `nvvm`.

use mliri_interp::{Reason, Ub};

use super::{KEEP, assert_warning_twins, kernel, list};
use crate::support::{assert_returns, assert_twins, run};

/// `%tensor` is the start of 32 columns of tensor memory, and `%bar` an mbarrier.
fn with_tensor_memory(count: u32, body: &str) -> String {
    let body = format!(
        "%slot = llvm.getelementptr %sp[8192] : (!llvm.ptr<3>) -> !llvm.ptr<3>, i8
        %bar = llvm.getelementptr %sp[8200] : (!llvm.ptr<3>) -> !llvm.ptr<3>, i8
        %in_first_warp = arith.cmpi ult, %ti, %i32 : i32
        scf.if %first {{ nvvm.mbarrier.init %bar, %i1 : !llvm.ptr<3>, i32 }}
        scf.if %in_first_warp {{ nvvm.tcgen05.alloc %slot, %i32 : !llvm.ptr<3>, i32 }}
        gpu.barrier
        %column = llvm.load %slot : !llvm.ptr<3> -> i32
        %tensor = llvm.inttoptr %column : i32 to !llvm.ptr<6>
        {body}
        gpu.barrier
        scf.if %in_first_warp {{ nvvm.tcgen05.dealloc %tensor, %i32 : !llvm.ptr<6>, i32 }}"
    );
    kernel(128, count, "", &body)
}

const SHAPE: &str = "{shape = #nvvm.tcgen05_ldst_shape<shape_32x32b>}";

#[test]
fn a_store_to_tensor_memory_is_read_after_its_wait() {
    let body = format!(
        "nvvm.tcgen05.st %tensor, %ti {SHAPE} : i32
        nvvm.tcgen05.wait <$>
        %r = nvvm.tcgen05.ld %tensor {SHAPE} : i32 // here
        nvvm.tcgen05.wait <load>
        {KEEP}"
    );
    let text = with_tensor_memory(128, &body);
    assert_twins(&text, ("load", Ub::DataRace), ("store", &list(0..128)));
}

#[test]
fn a_warp_reaches_only_its_own_lanes_and_allocated_columns() {
    let body = format!(
        "%number = arith.constant $ : i32
        %place = llvm.inttoptr %number : i32 to !llvm.ptr<6>
        nvvm.tcgen05.st %place, %ti {SHAPE} : i32 // here
        nvvm.tcgen05.wait <store>"
    );
    let text = with_tensor_memory(1, &body);
    assert_twins(&text, ("32", Ub::OutOfBounds), ("31", "[0]"));
    assert_twins(&text, ("0x200000", Ub::Precondition), ("0", "[0]"));
}

/// `%factor` describes 128 lines of 32 bytes, of which line `i` has `i` in each. A line's halves
/// are 2048 bytes apart, and 8 lines take 128 bytes. `%instruction` multiplies bytes, in this
/// shape.
fn factors(rows: u64, columns: u64, more_bits: u64) -> String {
    let descriptor = (128 >> 4) << 32 | (2048 >> 4) << 16 | 1024 >> 4 | 1_u64 << 46;
    let instruction = (rows >> 4) << 24 | (columns >> 3) << 17 | 2 << 4 | more_bits;
    format!(
        "%byte = arith.trunci %ti : i32 to i8
        %line = vector.broadcast %byte : i8 to vector<16xi8>
        %low = llvm.getelementptr %sp[%ti] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, vector<16xi8>
        %high = llvm.getelementptr %low[2048] : (!llvm.ptr<3>) -> !llvm.ptr<3>, i8
        llvm.store %line, %low : vector<16xi8>, !llvm.ptr<3>
        llvm.store %line, %high : vector<16xi8>, !llvm.ptr<3>
        nvvm.fence.proxy {{kind = #nvvm.proxy_kind<async>}}
        gpu.barrier
        %factor = arith.constant {descriptor} : i64
        %instruction = arith.constant {instruction} : i32
        %false = arith.constant false"
    )
}

const PRODUCT: &str = "nvvm.tcgen05.mma %tensor, %factor, %factor, %instruction, %false, kind = i8, \
    cta_group = <cta_1> : (!llvm.ptr<6>, i64, i64, i32, i1)";
const COMMIT: &str = "nvvm.tcgen05.commit %bar : !llvm.ptr<3>";
const WAIT: &str = "nvvm.mbarrier.try_wait.parity %bar, %i0, %i1 : !llvm.ptr<3>, i32, i32";

/// Each thread keeps the fourth sum of its lane.
const KEEP_SUM: &str =
    "%sums = nvvm.tcgen05.ld %tensor shape = shape_32x32b : vector<4xi32> // here
    nvvm.tcgen05.wait <load>
    %r = vector.extract %sums[3] : i32 from vector<4xi32>
    memref.store %r, %out[%t] : memref<1024xi32>";

fn fourth_column() -> String {
    list((0..128).map(|row| 32 * row * 3))
}

#[test]
fn the_sums_of_a_product_are_read_after_its_commit() {
    let factors = factors(128, 8, 0);
    let body = format!("{factors} scf.if %first {{ {PRODUCT} $ }} {WAIT}\n{KEEP_SUM}");
    assert_twins(
        &with_tensor_memory(128, &body),
        ("nvvm.mbarrier.arrive %bar : !llvm.ptr<3>", Ub::DataRace),
        (COMMIT, &fourth_column()),
    );
}

#[test]
fn a_thread_fences_after_its_wait_for_the_product_of_another() {
    let factors = factors(128, 8, 0);
    let body = format!("{factors} scf.if %first {{ {PRODUCT} {COMMIT} }} {WAIT} $\n{KEEP_SUM}");
    assert_warning_twins(
        &with_tensor_memory(128, &body),
        ("", "after_thread_sync"),
        ("nvvm.tcgen05.fence <after>", &fourth_column()),
    );
}

#[test]
fn a_thread_fences_before_it_hands_its_store_to_another() {
    let factors = factors(128, 8, 0);
    let body = format!(
        "nvvm.tcgen05.st %tensor, %ti {SHAPE} : i32
        nvvm.tcgen05.wait <store>
        $
        {factors}
        nvvm.tcgen05.fence <after>
        scf.if %first {{ {PRODUCT} {COMMIT} }}
        {WAIT}"
    );
    assert_warning_twins(
        &with_tensor_memory(1, &body),
        ("", "before_thread_sync"),
        ("nvvm.tcgen05.fence <before>", "[0]"),
    );
}

#[test]
fn a_product_overwrites_what_was_loaded_only_after_the_wait_for_the_load() {
    let factors = factors(128, 8, 0);
    let body = format!(
        "%old = nvvm.tcgen05.ld %tensor {SHAPE} : i32
        nvvm.tcgen05.wait <$>
        {factors}
        scf.if %first {{ {PRODUCT} {COMMIT} }} // here
        {WAIT}"
    );
    let text = with_tensor_memory(1, &body);
    assert_twins(&text, ("store", Ub::DataRace), ("load", "[0]"));
}

#[test]
fn the_products_of_two_threads_are_in_order_only_if_the_threads_are() {
    let factors = factors(128, 8, 0);
    let sum = PRODUCT.replace("%false", "%last");
    let body = format!(
        "{factors}
        %last = arith.cmpi eq, %t, %c64 : index
        scf.if %first {{ {PRODUCT} }}
        $
        scf.if %last {{ {sum} {COMMIT} }}
        {WAIT}"
    );
    let text = with_tensor_memory(1, &body);
    let (reason, ..) = run(&text.replace('$', "")).ending.unwrap_err();
    assert_eq!(reason, Reason::Undefined(Ub::DataRace));
    assert_returns(&text.replace('$', "gpu.barrier"), "[0]");
}

const COPY: &str =
    "nvvm.tcgen05.cp %tensor, %factor {shape = #nvvm.tcgen05_cp_shape<shape_128x256b>}";

/// One thread issues two operations on the same cells, and `$` ends a phase between them.
fn in_one_pipeline(first: &str, second: &str) -> String {
    let factors = factors(128, 8, 0);
    let body = format!(
        "{factors}
        %two_shapes = arith.constant 0x60000 : i32
        %wider = arith.xori %instruction, %two_shapes : i32
        scf.if %first {{
          {first}
          $
          {second} // here
          {COMMIT}
          nvvm.mbarrier.try_wait.parity %bar, %i1, %i1 : !llvm.ptr<3>, i32, i32
        }}"
    );
    with_tensor_memory(1, &body)
}

#[test]
fn only_the_listed_pairs_stay_in_order_without_a_wait() {
    let wait = format!("{COMMIT} {WAIT}");
    let wider = PRODUCT.replace("%instruction", "%wider");
    for [first, second] in [[PRODUCT, COPY], [COPY, COPY], [PRODUCT, &wider]] {
        let text = in_one_pipeline(first, second);
        assert_twins(&text, (COMMIT, Ub::DataRace), (&wait, "[0]"));
    }
    for first in [COPY, PRODUCT] {
        let arrival = format!("nvvm.mbarrier.arrive %bar : !llvm.ptr<3> {WAIT}");
        assert_returns(
            &in_one_pipeline(first, PRODUCT).replace('$', &arrival),
            "[0]",
        );
    }
}

#[test]
fn a_weight_stationary_product_of_32_rows_spreads_its_columns_over_the_lanes() {
    let factors = factors(32, 64, 0);
    let body = format!(
        "{factors}
        scf.if %first {{
          nvvm.tcgen05.mma.ws %tensor, %factor, %factor, %instruction, %false kind = i8
            : (!llvm.ptr<6>, i64, i64, i32, i1)
          {COMMIT}
        }}
        {WAIT}
        {KEEP_SUM}"
    );
    let sums = (0..128).map(|lane| 32 * (lane % 32) * (16 * (lane / 32) + 3));
    assert_returns(&with_tensor_memory(128, &body), &list(sums));
}

#[test]
fn a_sparse_product_meets_the_rows_of_b_that_its_metadata_names() {
    const IS_SPARSE: u64 = 1 << 2;
    // B has 64 rows. In its last 32, the first two of each four are 0, and the others 1.
    let factors = factors(128, 8, IS_SPARSE);
    let body = format!(
        "%pattern = arith.constant dense<0x01010000> : vector<4xi32>
        %own = llvm.getelementptr %sp[%ti] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, vector<4xi32>
        %third = llvm.getelementptr %own[4096] : (!llvm.ptr<3>) -> !llvm.ptr<3>, i8
        %fourth = llvm.getelementptr %own[6144] : (!llvm.ptr<3>) -> !llvm.ptr<3>, i8
        llvm.store %pattern, %third : vector<4xi32>, !llvm.ptr<3>
        llvm.store %pattern, %fourth : vector<4xi32>, !llvm.ptr<3>
        %metadata = llvm.inttoptr %i16 : i32 to !llvm.ptr<6>
        %codes = arith.constant dense<[0x44444444, $]> : vector<2xi32>
        nvvm.tcgen05.st %metadata, %codes {SHAPE} : vector<2xi32>
        nvvm.tcgen05.wait <store>
        {factors}
        scf.if %first {{
          nvvm.tcgen05.mma.sp %tensor, %factor, %factor, %instruction, %false, %metadata, kind = i8,
            cta_group = <cta_1> : (!llvm.ptr<6>, i64, i64, i32, i1, !llvm.ptr<6>)
          {COMMIT}
        }}
        {WAIT}
        {KEEP_SUM}"
    );
    let text = with_tensor_memory(128, &body);
    for (codes, ones_met) in [("0x44444444", 0), ("0x4444448E", 3)] {
        let sums = (0..128).map(|row| row * (16 * 3 + ones_met));
        assert_returns(&text.replace('$', codes), &list(sums));
    }
}

#[test]
fn tensor_memory_is_deallocated_before_its_kernel_ends() {
    let text = with_tensor_memory(1, "");
    assert_returns(&text, "[0]");
    let deallocation = "nvvm.tcgen05.dealloc %tensor, %i32 : !llvm.ptr<6>, i32";
    let (reason, _, message) = run(&text.replace(deallocation, "")).ending.unwrap_err();
    assert_eq!(reason, Reason::Undefined(Ub::Precondition));
    assert!(message.contains("deallocated"), "{message}");
}

#[test]
fn a_bulk_store_clears_shared_memory() {
    let body = format!(
        "llvm.store %all, %sp : i32, !llvm.ptr<3>
        %size = arith.constant 8 : i64
        nvvm.st.bulk %sp, size = %size : !llvm.ptr<3>
        %cleared = llvm.load %sp : !llvm.ptr<3> -> i32
        %r = arith.addi %cleared, %i2 : i32
        {KEEP}"
    );
    assert_returns(&kernel(1, 1, "", &body), "[2]");
}

#[test]
fn a_cancelled_cluster_does_not_start() {
    // Each block that runs stores the number of the block that it has cancelled, or 8.
    let body = "%bar = llvm.getelementptr %sp[16] : (!llvm.ptr<3>) -> !llvm.ptr<3>, i8
        nvvm.mbarrier.init %bar, %i1 : !llvm.ptr<3>, i32
        nvvm.mbarrier.arrive.expect_tx %bar, %i16 : !llvm.ptr<3>, i32
        nvvm.clusterlaunchcontrol.try.cancel %sp, %bar
        nvvm.mbarrier.try_wait.parity %bar, %i0, %i1 : !llvm.ptr<3>, i32, i32
        %response = llvm.load %sp : !llvm.ptr<3> -> i128
        %found = nvvm.clusterlaunchcontrol.query.cancel query = is_canceled, %response : i1
        %x = nvvm.clusterlaunchcontrol.query.cancel query = get_first_cta_id_x, %response : i32
        %r = arith.select %found, %x, %i8 : i32
        memref.store %r, %out[%bx] : memref<1024xi32>";
    let text = kernel(1, 3, "", body).replace("%gx = %c1", "%gx = %c3");
    assert_returns(&text, "[1, 0, 8]");
}
