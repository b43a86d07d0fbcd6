//! The fences between ordinary stores and bulk copies.

use mliri_interp::Ub;

use super::{KEEP, assert_warning_twins, kernel};
use crate::support::assert_twins;

const GLOBAL_FENCE: &str = "nvvm.fence.proxy {kind = #nvvm.proxy_kind<async.global>}";
const SHARED_FENCE: &str =
    "nvvm.fence.proxy {kind = #nvvm.proxy_kind<async.shared>, space = #nvvm.shared_space<cta>}";

/// Copies the start of `%out` to shared memory, and keeps its first word.
fn bulk_load() -> String {
    format!(
        "%bar = llvm.getelementptr %sp[8192] : (!llvm.ptr<3>) -> !llvm.ptr<3>, i8
        nvvm.mbarrier.init %bar, %i1 : !llvm.ptr<3>, i32
        nvvm.mbarrier.arrive.expect_tx %bar, %i16 : !llvm.ptr<3>, i32
        nvvm.cp.async.bulk.shared.cluster.global %sp, %op, %bar, %i16 : !llvm.ptr<3>, !llvm.ptr<1> // here
        nvvm.mbarrier.try_wait.parity %bar, %i0, %i1 : !llvm.ptr<3>, i32, i32
        %r = llvm.load %sp : !llvm.ptr<3> -> i32
        {KEEP}"
    )
}

#[test]
fn a_copy_reads_a_store_to_global_memory_after_a_fence_for_that() {
    let body = format!(
        "llvm.store %i8, %op : i32, !llvm.ptr<1>\n$\n{}",
        bulk_load()
    );
    let text = kernel(1, 1, "", &body);
    for bad in ["", SHARED_FENCE] {
        assert_twins(&text, (bad, Ub::DataRace), (GLOBAL_FENCE, "[8]"));
    }
}

#[test]
fn a_copy_overwrites_a_store_after_a_fence() {
    let body = format!(
        "llvm.store %i8, %sp : i32, !llvm.ptr<3>\n$\n{}",
        bulk_load()
    );
    let text = kernel(1, 1, "", &body);
    for bad in ["", GLOBAL_FENCE] {
        assert_warning_twins(&text, (bad, "no proxy fence"), (SHARED_FENCE, "[0]"));
    }
}

#[test]
fn a_fence_covers_the_stores_of_others_that_happen_before_it() {
    let body = format!(
        "%second = arith.cmpi eq, %t, %c1 : index
        scf.if %second {{ llvm.store %i8, %op : i32, !llvm.ptr<1> }}
        $
        scf.if %first {{
          {}
        }}",
        bulk_load()
    );
    let fence = format!("scf.if %first {{ {GLOBAL_FENCE} }}");
    assert_twins(
        &kernel(2, 1, "", &body),
        (&format!("{fence} gpu.barrier"), Ub::DataRace),
        (&format!("gpu.barrier {fence}"), "[8]"),
    );
}
