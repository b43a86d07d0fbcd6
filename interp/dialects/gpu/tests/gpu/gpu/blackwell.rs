//! Tensor memory, `tcgen05` and cluster launch control, through `nvvm`.

use mliri_interp::Ub;

use super::{KEEP, kernel, list};
use crate::support::{assert_returns, assert_twins};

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

#[test]
fn the_sums_of_a_product_are_read_after_its_commit() {
    // Row `i` of A and column `i` of B are 32 bytes that each hold `i`. A line's halves are 2048
    // bytes apart, and 8 lines take 128 bytes.
    let descriptor = (128 >> 4) << 32 | (2048 >> 4) << 16 | 1024 >> 4 | 1_u64 << 46;
    let instruction = (128 >> 4) << 24 | (8 >> 3) << 17 | 2 << 4;
    let body = format!(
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
        %false = arith.constant false
        scf.if %first {{
          nvvm.tcgen05.mma %tensor, %factor, %factor, %instruction, %false
            {{kind = #nvvm.tcgen05_mma_kind<i8>, ctaGroup = #nvvm.cta_group<cta_1>}}
            : (!llvm.ptr<6>, i64, i64, i32, i1)
          $ %bar : !llvm.ptr<3>
        }}
        nvvm.mbarrier.try_wait.parity %bar, %i0, %i1 : !llvm.ptr<3>, i32, i32
        %sums = nvvm.tcgen05.ld %tensor {SHAPE} : vector<4xi32> // here
        nvvm.tcgen05.wait <load>
        %r = vector.extract %sums[3] : i32 from vector<4xi32>
        {KEEP}"
    );
    let expected = list((0..128).map(|row| 32 * row * 3));
    assert_twins(
        &with_tensor_memory(128, &body),
        ("nvvm.mbarrier.arrive", Ub::DataRace),
        ("nvvm.tcgen05.commit", &expected),
    );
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
