//! Rules of the hardware that span several ops, each with a faulty kernel and a correct twin.

use mliri_interp::{Reason, Ub};

use super::{assert_warning_twins, kernel};
use crate::support::{assert_returns, assert_stops, assert_twins, run};

/// `%mine` and `%theirs` point to the shared words of this thread and of its neighbour.
const NEIGHBOURS: &str = "%other = arith.xori %ti, %i1 : i32
    %mine = llvm.getelementptr %sp[%ti] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i32
    %theirs = llvm.getelementptr %sp[%other] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i32
    %own = llvm.getelementptr %op[%ti] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i32\n";
const SHUFFLE: &str = "%x = nvvm.shfl.sync bfly %all, %ti, %i1, %i1 : i32 -> i32";

fn warp(count: u32, body: &str) -> String {
    kernel(32, count, "", &format!("{NEIGHBOURS}{body}"))
}

/// Two blocks of one thread, in one cluster. `%remote` is the shared memory of the first.
fn cluster(body: &str) -> String {
    let body = format!(
        "%is_first = arith.cmpi eq, %bx, %c0 : index
        %remote = nvvm.mapa %sp, %i0 : !llvm.ptr<3> -> !llvm.ptr<7>
        %second_word = llvm.getelementptr %op[1] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i32
        {body}"
    );
    let clusters = "gpu.launch clusters(%kx, %ky, %kz) in (%nx = %c2, %ny = %c1, %nz = %c1)";
    kernel(1, 1, "", &body)
        .replace("gpu.launch", clusters)
        .replace("%gx = %c1", "%gx = %c2")
}

const CLUSTER_BARRIER: &str = "nvvm.cluster.arrive nvvm.cluster.wait";

#[test]
fn a_shuffle_or_a_vote_orders_no_store() {
    let text = warp(
        2,
        "llvm.store %ti, %mine : i32, !llvm.ptr<3>
        $
        %r = llvm.load %theirs : !llvm.ptr<3> -> i32 // here
        llvm.store %r, %own : i32, !llvm.ptr<1>",
    );
    let vote = "%x = nvvm.vote.sync ballot %all, %first -> i32";
    for exchange in [SHUFFLE, vote] {
        let barrier = "nvvm.bar.warp.sync %all : i32";
        assert_twins(&text, (exchange, Ub::DataRace), (barrier, "[1, 0]"));
    }
}

#[test]
fn a_load_is_complete_at_a_shuffle() {
    let body = format!(
        "llvm.store %ti, %mine : i32, !llvm.ptr<3>
        gpu.barrier
        %r = llvm.load %theirs : !llvm.ptr<3> -> i32
        {SHUFFLE}
        llvm.store %i8, %mine : i32, !llvm.ptr<3>
        llvm.store %r, %own : i32, !llvm.ptr<1>"
    );
    assert_returns(&warp(2, &body), "[1, 0]");
}

#[test]
fn a_racing_load_is_a_fault_only_if_it_is_used() {
    // With the shuffle the second warp loads before the first stores, and without it after.
    for exchange in [SHUFFLE, ""] {
        let body = format!(
            "{NEIGHBOURS}
            %old = llvm.inline_asm \"ld.global.b32 $0, [$1];\", \"=r,l\" %op : (!llvm.ptr<1>) -> i32
            {exchange}
            %new = arith.addi %old, %i1 : i32
            %last = arith.constant 63 : i32
            %is_user = arith.cmpi eq, %ti, USER : i32
            scf.if %first {{ llvm.store %new, %op : i32, !llvm.ptr<1> }}
            scf.if %is_user {{ llvm.store %new, %own : i32, !llvm.ptr<1> }}"
        );
        let text = kernel(64, 1, "", &body);
        assert_returns(&text.replace("USER", "%i0"), "[1]");
        let (reason, ..) = run(&text.replace("USER", "%last")).ending.unwrap_err();
        assert_eq!(reason, Reason::Undefined(Ub::DataRace));
    }
}

#[test]
fn converged_lanes_may_store_to_one_address() {
    let store = "llvm.store %ti, %op : i32, !llvm.ptr<1> // here\ngpu.barrier";
    assert_returns(&kernel(32, 1, "", store), "[31]");
    assert_stops(&kernel(64, 1, "", store), Reason::Undefined(Ub::DataRace));
}

#[test]
fn an_address_lies_in_the_state_space_that_is_named() {
    let load = "%r = llvm.inline_asm \"ld.SPACE.b32 $0, [$1];\", \"=r,l\" %op : (!llvm.ptr<1>) -> i32 // here";
    let text = |space| kernel(1, 1, "", &load.replace("SPACE", space));
    assert_stops(&text("shared"), Reason::Undefined(Ub::Precondition));
    assert_returns(&text("global"), "[0]");
}

#[test]
fn a_non_coherent_load_reads_nothing_that_the_kernel_wrote() {
    let body = "STORE
        %r = llvm.inline_asm \"ld.global.nc.b32 $0, [$1];\", \"=r,l\" %op : (!llvm.ptr<1>) -> i32 // here
        llvm.store %i2, %op : i32, !llvm.ptr<1>";
    let text = |store| kernel(1, 1, "", &body.replace("STORE", store));
    let store = "llvm.store %i1, %op : i32, !llvm.ptr<1>";
    assert_stops(&text(store), Reason::Undefined(Ub::Precondition));
    assert_returns(&text(""), "[2]");
}

#[test]
fn a_restricted_fence_orders_no_global_memory() {
    let text = cluster(
        "scf.if %is_first {
          llvm.store %i8, %second_word : i32, !llvm.ptr<1>
          $
        }
        nvvm.cluster.arrive.relaxed nvvm.cluster.wait
        scf.if %is_first { } else {
          %r = llvm.load %second_word : !llvm.ptr<1> -> i32 // here
          llvm.store %r, %op : i32, !llvm.ptr<1>
        }",
    );
    let shared_only = "nvvm.fence.sync_restrict {order = #nvvm.mem_order<release>}";
    let initialisation = "nvvm.mbarrier.init %sp, %i1 : !llvm.ptr<3>, i32 nvvm.fence.mbarrier.init";
    for fence in [shared_only, initialisation] {
        assert_twins(
            &text,
            (fence, Ub::DataRace),
            ("nvvm.fence.sc.cluster", "[8]"),
        );
    }
}

#[test]
fn a_remote_arrival_passes_on_stores_only_at_the_scope_of_the_cluster() {
    let text = cluster(
        "nvvm.mbarrier.init %sp, %i1 : !llvm.ptr<3>, i32
        nvvm.fence.mbarrier.init nvvm.cluster.arrive.relaxed nvvm.cluster.wait
        scf.if %is_first {
          %done = nvvm.mbarrier.try_wait %sp, %i0 {scope = #nvvm.mem_scope<WAIT>} : !llvm.ptr<3>, i32 -> i1
          %r = llvm.load %second_word : !llvm.ptr<1> -> i32 // here
          llvm.store %r, %op : i32, !llvm.ptr<1>
        } else {
          llvm.store %i8, %second_word : i32, !llvm.ptr<1>
          nvvm.mbarrier.arrive %remote {scope = #nvvm.mem_scope<ARRIVE>} : !llvm.ptr<7>
        }"
    );
    for [narrow, wide] in [["WAIT", "ARRIVE"], ["ARRIVE", "WAIT"]] {
        let text = text.replace(narrow, "$").replace(wide, "cluster");
        assert_twins(&text, ("cta", Ub::DataRace), ("cluster", "[8]"));
    }
}

#[test]
fn shared_memory_ends_with_its_block() {
    let text = cluster(
        "scf.if %is_first { } else {
          llvm.store %i1, %remote : i32, !llvm.ptr<7> // here
        }
        $",
    );
    assert_twins(&text, ("", Ub::UseAfterFree), (CLUSTER_BARRIER, "[0]"));
}

pub(super) const PROXY_FENCE: &str =
    "nvvm.fence.proxy {kind = #nvvm.proxy_kind<async.shared>, space = #nvvm.shared_space<cta>}";

#[test]
fn a_proxy_fence_counts_only_if_it_happens_before_the_read() {
    let body = format!(
        "scf.if %first {{ llvm.store %i1, %sp : i32, !llvm.ptr<3> }}
        gpu.barrier
        scf.if %first {{ }} else {{ {PROXY_FENCE} }}
        $
        %other = arith.xori %ti, %i1 : i32
        %x = nvvm.shfl.sync bfly %i3, %ti, %i1, %i1 : i32 -> i32
        scf.if %first {{
          nvvm.cp.async.bulk.global.shared.cta %op, %sp, %i16 : !llvm.ptr<1>, !llvm.ptr<3> // here
          nvvm.cp.async.bulk.commit.group nvvm.cp.async.bulk.wait_group 0
        }}"
    );
    assert_twins(
        &kernel(2, 1, "", &body),
        ("", Ub::DataRace),
        ("gpu.barrier", "[1]"),
    );
}

#[test]
fn the_lines_of_a_wmma_matrix_are_aligned() {
    let load = |column: &str, stride: u32| {
        let body = format!(
            "%tile = memref.view %shared[%c0][] : {} to memref<64x64xf16, #gpu.address_space<workgroup>>
            %m = gpu.subgroup_mma_load_matrix %tile[%c0, {column}] {{leadDimension = {stride} : index}} // here
              : memref<64x64xf16, #gpu.address_space<workgroup>> -> !gpu.mma_matrix<16x16xf16, \"AOp\">",
            super::SHARED
        );
        kernel(32, 1, "", &body)
    };
    assert_returns(&load("%c16", 24), "[0]");
    assert_stops(&load("%c1", 24), Reason::Undefined(Ub::Misaligned));
    assert_stops(&load("%c16", 17), Reason::Undefined(Ub::Misaligned));
    assert_stops(&load("%c16", 8), Reason::Undefined(Ub::Precondition));
}

#[test]
fn a_launch_keeps_the_bounds_of_its_kernel() {
    for bound in ["nvvm.maxntid", "nvvm.reqntid", "gpu.known_block_size"] {
        let text = format!(
            "module attributes {{gpu.container_module}} {{
            gpu.module @m {{
              llvm.func @k() attributes {{gpu.kernel, {bound} = array<i32: 32, 1, 1>}} {{ llvm.return }} // here
            }}
            func.func @main() -> index {{
              %c1 = arith.constant 1 : index
              %n = arith.constant $ : index
              gpu.launch_func @m::@k blocks in (%c1, %c1, %c1) threads in (%n, %c1, %c1)
              return %c1 : index
            }} }}"
        );
        assert_twins(&text, ("64", Ub::Attribute), ("32", "1"));
    }
}

/// `%device` and `%host` hold one word each, and `%t0` is a token.
fn host(body: &str) -> String {
    format!(
        "func.func @main() -> i32 {{
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %seven = arith.constant 7 : i32
          %host = memref.alloc() : memref<1xi32>
          %device = gpu.alloc () : memref<1xi32>
          %t0 = gpu.wait async
          {body}
          return %r : i32
        }}"
    )
}

#[test]
fn the_host_does_not_reach_device_memory() {
    let text = host(
        "gpu.memset %device, %seven : memref<1xi32>, i32
        gpu.memcpy %host, %device : memref<1xi32>, memref<1xi32>
        %r = memref.load $[%c0] : memref<1xi32> // here",
    );
    assert_twins(&text, ("%device", Ub::Precondition), ("%host", "7"));
}

#[test]
fn queued_work_is_ordered_only_by_its_tokens() {
    let text = host(
        "%t1 = gpu.launch async [%t0] blocks(%a, %b, %c) in (%d = %c1, %e = %c1, %f = %c1)
            threads(%g, %h, %i) in (%j = %c1, %k = %c1, %l = %c1) {
          memref.store %seven, %device[%c0] : memref<1xi32>
          gpu.terminator
        }
        %t2 = gpu.memcpy async [COPY] %host, %device : memref<1xi32>, memref<1xi32> // copy
        gpu.wait [WAIT]
        %r = memref.load %host[%c0] : memref<1xi32> // load",
    );
    let copy = text
        .replace("COPY", "$")
        .replace("WAIT", "%t2")
        .replace("// copy", "// here");
    assert_twins(&copy, ("%t0", Ub::DataRace), ("%t1", "7"));
    let wait = text
        .replace("COPY", "%t1")
        .replace("WAIT", "$")
        .replace("// load", "// here");
    assert_twins(&wait, ("%t1", Ub::DataRace), ("%t2", "7"));
}

#[test]
fn a_wmma_matrix_should_start_at_a_multiple_of_32_bytes() {
    let tile = "memref<64x64xf16, #gpu.address_space<workgroup>>";
    let body = format!(
        "%tile = memref.view %shared[%c0][] : {} to {tile}
        %m = gpu.subgroup_mma_load_matrix %tile[%c0, $] {{leadDimension = 64 : index}}
          : {tile} -> !gpu.mma_matrix<16x16xf16, \"AOp\">",
        super::SHARED
    );
    let text = kernel(32, 1, "", &body);
    assert_warning_twins(&text, ("%c8", "multiple of 32"), ("%c16", "[0]"));
}

#[test]
fn each_phase_of_an_mbarrier_should_be_waited_for() {
    let body = "nvvm.mbarrier.init %sp, %i1 : !llvm.ptr<3>, i32
        nvvm.mbarrier.arrive %sp : !llvm.ptr<3>
        $
        nvvm.mbarrier.arrive %sp : !llvm.ptr<3>";
    let wait = "nvvm.mbarrier.try_wait.parity %sp, %i0, %i1 : !llvm.ptr<3>, i32, i32";
    assert_warning_twins(
        &kernel(1, 1, "", body),
        ("", "previous phase"),
        (wait, "[0]"),
    );
}

#[test]
fn a_generic_pointer_is_cast_only_to_its_own_space() {
    let body = "%generic = llvm.addrspacecast %op : !llvm.ptr<1> to !llvm.ptr
        %cast = llvm.addrspacecast %generic : !llvm.ptr to !llvm.ptr<$>
        llvm.store %i2, %cast : i32, !llvm.ptr<$> // here";
    assert_twins(&kernel(1, 1, "", body), ("3", Ub::PoisonUse), ("1", "[2]"));
}
