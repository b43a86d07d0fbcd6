//! Asynchronous copies, tensor maps and mbarriers.

use mliri_interp::{Reason, Ub};

use super::{KEEP, SHARED, kernel, list};
use crate::preconditions::assert_breaks;
use crate::support::{assert_returns, assert_twins, run};

/// Makes each element of `%out` its own index.
const COUNT: &str = "scf.for %i = %c0 to %c1024 step %c1 {
      %value = arith.index_cast %i : index to i32
      memref.store %value, %out[%i] : memref<1024xi32>
    }";
const BARRIER: &str = "%bar = llvm.getelementptr %sp[8192] : (!llvm.ptr<3>) -> !llvm.ptr<3>, i8
    nvvm.mbarrier.init %bar, %i1 : !llvm.ptr<3>, i32";
const WAIT: &str = "nvvm.mbarrier.try_wait.parity %bar, %i0, %i1 : !llvm.ptr<3>, i32, i32";
const SECOND: &str = "%at = llvm.getelementptr %sp[1] : (!llvm.ptr<3>) -> !llvm.ptr<3>, i32
    %r = llvm.load %at : !llvm.ptr<3> -> i32";

fn alone(body: &str) -> String {
    kernel(1, 1, COUNT, body)
}

/// A cluster of two blocks, of one thread each.
fn in_two_blocks(count: u32, body: &str) -> String {
    let cluster = "clusters(%kx, %ky, %kz) in (%lx = %c2, %ly = %c1, %lz = %c1) blocks(";
    kernel(1, count, COUNT, body)
        .replace("blocks(", cluster)
        .replace("%gx = %c1", "%gx = %c2")
}

#[test]
fn a_copy_is_read_after_the_wait_for_its_group() {
    let text = alone(&format!(
        "nvvm.cp.async.shared.global %sp, %op, 16, cache = ca : !llvm.ptr<3>, !llvm.ptr<1>
        nvvm.cp.async.commit.group
        nvvm.cp.async.commit.group
        nvvm.cp.async.wait.group $
        {SECOND} // here
        {KEEP}"
    ));
    assert_twins(&text, ("2", Ub::DataRace), ("1", "[1]"));
}

fn bulk_load(expected: &str, wait: &str, read: &str) -> String {
    alone(&format!(
        "{BARRIER}
        nvvm.mbarrier.arrive.expect_tx %bar, {expected} : !llvm.ptr<3>, i32
        nvvm.cp.async.bulk.shared.cluster.global %sp, %op, %bar, %i32 : !llvm.ptr<3>, !llvm.ptr<1>
        {wait}
        {SECOND} {read}
        {KEEP}"
    ))
}

#[test]
fn a_bulk_load_is_read_after_its_phase() {
    assert_twins(
        &bulk_load("%i32", "$", "// here"),
        ("", Ub::DataRace),
        (WAIT, "[1]"),
    );
}

#[test]
fn a_wrong_count_of_bytes_is_a_deadlock_that_names_them() {
    assert_twins(
        &bulk_load("$", &format!("{WAIT} // here"), ""),
        ("%i16", Ub::Deadlock),
        ("%i32", "[1]"),
    );
    let (reason, _, message) = run(&bulk_load("%i128", WAIT, "")).ending.unwrap_err();
    assert_eq!(reason, Reason::Undefined(Ub::Deadlock));
    assert!(
        message.contains("lacks 0 of 1 arrivals and 96 bytes"),
        "{message}"
    );
}

#[test]
fn an_mbarrier_must_be_valid() {
    let text = alone(&format!(
        "{BARRIER}\n$\nnvvm.mbarrier.arrive %bar : !llvm.ptr<3> // here"
    ));
    for spoil in [
        "nvvm.mbarrier.inval %bar : !llvm.ptr<3>",
        "llvm.store %i0, %bar : i32, !llvm.ptr<3>",
    ] {
        assert_breaks(&text, (spoil, "no initialised mbarrier"), ("", "[0]"));
    }
}

#[test]
fn an_mbarrier_is_set_up_before_others_use_it() {
    let body = "scf.if %first { nvvm.mbarrier.init %sp, %i2 : !llvm.ptr<3>, i32 }
        $
        nvvm.mbarrier.arrive %sp : !llvm.ptr<3> // here";
    assert_twins(
        &kernel(2, 1, "", body),
        ("", Ub::DataRace),
        ("gpu.barrier", "[0]"),
    );
}

#[test]
fn an_mbarrier_can_follow_plain_copies() {
    let text = alone(&format!(
        "{BARRIER}
        nvvm.cp.async.shared.global %sp, %op, 16, cache = ca : !llvm.ptr<3>, !llvm.ptr<1>
        $
        {WAIT}
        {SECOND} // here
        {KEEP}"
    ));
    let after_copies = "nvvm.cp.async.mbarrier.arrive %bar {noinc = true} : !llvm.ptr<3>";
    assert_twins(
        &text,
        ("nvvm.mbarrier.arrive %bar : !llvm.ptr<3>", Ub::DataRace),
        (after_copies, "[1]"),
    );
}

#[test]
fn a_bulk_store_frees_its_source_before_its_target() {
    let text = |after: &str| {
        alone(&format!(
            "%sevens = arith.constant dense<7> : vector<4xi32>
            llvm.store %sevens, %sp : vector<4xi32>, !llvm.ptr<3>
            nvvm.fence.proxy {{kind = #nvvm.proxy_kind<async>}}
            nvvm.cp.async.bulk.global.shared.cta %op, %sp, %i16 : !llvm.ptr<1>, !llvm.ptr<3>
            nvvm.cp.async.bulk.commit.group
            nvvm.cp.async.bulk.wait_group $
            {after} // here"
        ))
    };
    assert_twins(
        &text("llvm.store %i0, %sp : i32, !llvm.ptr<3>"),
        ("1", Ub::DataRace),
        ("0 {read}", "[7]"),
    );
    assert_twins(
        &text("%r = llvm.load %op : !llvm.ptr<1> -> i32"),
        ("0 {read}", Ub::DataRace),
        ("0", "[7]"),
    );
}

/// `%out` as 32 by 32, with windows of 8 by 8. `%tile` is loaded from `corner`, innermost first.
fn with_tile(swizzle: &str, count: u32, corner: &str, rest: &str) -> String {
    let tile = "memref<8x8xi32, #gpu.address_space<workgroup>>";
    let map = format!(
        "!nvgpu.tensormap.descriptor<tensor = {tile}, swizzle = {swizzle}, l2promo = none, oob = zero, interleave = none>"
    );
    let group = "<memorySpace = #gpu.address_space<workgroup>>";
    let host = format!(
        "{COUNT}
        %square = memref.expand_shape %out [[0, 1]] output_shape [32, 32] : memref<1024xi32> into memref<32x32xi32>
        %any = memref.cast %square : memref<32x32xi32> to memref<*xi32>
        %map = nvgpu.tma.create.descriptor %any box[%c8, %c8] : memref<*xi32> -> {map}"
    );
    let body = format!(
        "%tile = memref.view %shared[%c0][] : {SHARED} to {tile}
        %back = arith.constant -4 : index
        %even = arith.constant false
        %bars = nvgpu.mbarrier.create -> {group}
        nvgpu.mbarrier.init %bars[%c0], %c1 : {group}
        nvgpu.mbarrier.arrive.expect_tx %bars[%c0], %c256 : {group}
        nvgpu.tma.async.load %map[{corner}], %bars[%c0] to %tile : {map}, {group} -> {tile} // here
        nvgpu.mbarrier.try_wait.parity %bars[%c0], %even, %c1 : {group}
        {rest}"
    );
    kernel(
        1,
        count,
        &host,
        &body.replace("MAP", &map).replace("TILE", tile),
    )
}

const ROW_4: &str = "%row = vector.load %tile[%c4, %c0] : TILE, vector<8xi32>
    vector.store %row, %out[%c0] : memref<1024xi32>, vector<8xi32>";

#[test]
fn a_tensor_load_swizzles_and_fills_with_zeros() {
    assert_returns(&with_tile("none", 8, "%c8, %c1", ROW_4), &list(168..176));
    assert_returns(
        &with_tile("swizzle_32b", 8, "%c8, %c1", ROW_4),
        &list((172..176).chain(168..172)),
    );
    assert_returns(
        &with_tile("none", 8, "%back, %c1", ROW_4),
        "[0, 0, 0, 0, 160, 161, 162, 163]",
    );
}

#[test]
fn a_window_starts_at_a_multiple_of_16_bytes() {
    assert_twins(
        &with_tile("none", 1, "$, %c0", ROW_4),
        ("%c1", Ub::Misaligned),
        ("%c4", "[132]"),
    );
}

#[test]
fn a_tensor_store_undoes_the_swizzle_and_drops_what_is_outside() {
    let store = "nvgpu.tma.async.store %tile to %map[$, %c0] : TILE -> MAP // here";
    let text = with_tile(
        "swizzle_32b",
        34,
        "%c8, %c1",
        &format!("%edge = arith.constant 28 : index\n{store}"),
    );
    let expected = list((0..28).chain(40..44).chain(32..34));
    assert_breaks(
        &text.replacen("// here", "", 1),
        ("%back", "starts at a negative coordinate"),
        ("%edge", &expected),
    );
}

#[test]
fn only_floats_are_filled_with_nan() {
    let integers = with_tile("none", 8, "%back, %c1", ROW_4).replace("oob = zero", "oob = nan");
    let (reason, _, message) = run(&integers).ending.unwrap_err();
    assert_eq!(reason, Reason::Undefined(Ub::Precondition), "{message}");
    assert!(message.contains("floats to fill with NaN"), "{message}");
    let floats = integers
        .replace("8x8xi32", "8x8xf32")
        .replace(
            "%square = memref.expand_shape %out [[0, 1]] output_shape [32, 32] : memref<1024xi32> into",
            "%one = arith.constant 1.0 : f32\n%square = gpu.alloc () :",
        )
        .replace("%any =", "gpu.memset %square, %one : memref<32x32xi32>, f32\n%any =")
        .replace("32x32xi32", "32x32xf32")
        .replace("*xi32", "*xf32")
        .replace(">>, vector<8xi32>", ">>, vector<8xf32>\n%words = arith.bitcast %row : vector<8xf32> to vector<8xi32>")
        .replace("vector.store %row", "vector.store %words");
    assert_returns(
        &floats,
        &list([[0x7FF7_7FF7; 4], [0x3F80_0000; 4]].concat()),
    );
}

#[test]
fn a_multicast_fills_the_blocks_of_its_mask() {
    let body = format!(
        r#"{BARRIER}
        nvvm.mbarrier.arrive.expect_tx %bar, %i32 : !llvm.ptr<3>, i32
        nvvm.cluster.arrive
        nvvm.cluster.wait
        %leads = arith.cmpi eq, %bx, %c0 : index
        scf.if %leads {{
          %mask = arith.constant $ : i16
          %hint = arith.constant 0 : i64
          %no = arith.constant false
          %to = llvm.addrspacecast %sp : !llvm.ptr<3> to !llvm.ptr<7>
          llvm.call_intrinsic "llvm.nvvm.cp.async.bulk.global.to.shared.cluster"(%to, %bar, %op, %i32, %mask, %hint, %leads, %no)
              : (!llvm.ptr<7>, !llvm.ptr<3>, !llvm.ptr<1>, i32, i16, i64, i1, i1) -> ()
        }}
        {WAIT}
        {SECOND}
        nvvm.cluster.arrive
        nvvm.cluster.wait
        memref.store %r, %out[%bx] : memref<1024xi32>"#
    );
    let text = in_two_blocks(3, &body);
    assert_returns(&text.replace('$', "3"), "[1, 1, 2]");
    assert_eq!(
        run(&text.replace('$', "1")).ending.unwrap_err().0,
        Reason::Undefined(Ub::Deadlock)
    );
}

/// `%map` has the first four elements of `%out` as its tensor and its window, and `$` as their
/// type.
fn with_map(body: &str) -> String {
    let host = format!(
        "{COUNT}
        %undef = llvm.mlir.undef : !llvm.struct<(ptr, ptr, i64, i64, i64)>
        %one = arith.constant 1 : i64
        %zero = arith.constant 0 : i64
        %four = arith.constant 4 : i64
        %base = llvm.addrspacecast %op : !llvm.ptr<1> to !llvm.ptr
        %d0 = llvm.insertvalue %base, %undef[0] : !llvm.struct<(ptr, ptr, i64, i64, i64)>
        %d1 = llvm.insertvalue %base, %d0[1] : !llvm.struct<(ptr, ptr, i64, i64, i64)>
        %d2 = llvm.insertvalue %zero, %d1[2] : !llvm.struct<(ptr, ptr, i64, i64, i64)>
        %d3 = llvm.insertvalue %four, %d2[3] : !llvm.struct<(ptr, ptr, i64, i64, i64)>
        %d4 = llvm.insertvalue %one, %d3[4] : !llvm.struct<(ptr, ptr, i64, i64, i64)>
        %view = llvm.alloca %i8 x i64 : (i32) -> !llvm.ptr
        llvm.store %d4, %view : !llvm.struct<(ptr, ptr, i64, i64, i64)>, !llvm.ptr
        %box = llvm.getelementptr %view[3] : (!llvm.ptr) -> !llvm.ptr, i64
        %map = func.call @mgpuTensorMapEncodeTiledMemref(%one, %view, $, %i0, %i0, %i0, %i0, %box)
            : (i64, !llvm.ptr, i32, i32, i32, i32, i32, !llvm.ptr) -> !llvm.ptr"
    );
    kernel(1, 4, &host, body)
        + "func.func private @mgpuTensorMapEncodeTiledMemref(i64, !llvm.ptr, i32, i32, i32, i32, i32, !llvm.ptr) -> !llvm.ptr"
}

#[test]
fn a_tensor_reduction_exists_only_at_some_types() {
    let body = "%twos = arith.constant dense<2> : vector<4xi32>
        llvm.store %twos, %sp : vector<4xi32>, !llvm.ptr<3>
        nvvm.fence.proxy {kind = #nvvm.proxy_kind<async>}
        nvvm.cp.async.bulk.tensor.reduce %map, %sp, box[%i0] {redKind = #nvvm.tma_redux_kind<inc>} : !llvm.ptr, !llvm.ptr<3> // here";
    assert_breaks(
        &with_map(body),
        ("%i3", "has no reduction Inc"),
        ("%i2", "[1, 2, 0, 0]"),
    );
}

#[test]
fn a_tensor_is_loaded_and_reduced_by_name() {
    let body = format!(
        r#"{BARRIER}
        %hint = arith.constant 0 : i64
        %no = arith.constant false
        %state = llvm.call_intrinsic "llvm.nvvm.mbarrier.arrive.expect.tx.scope.cta.space.cta"(%bar, %i16)
            : (!llvm.ptr<3>, i32) -> i64
        llvm.call_intrinsic "llvm.nvvm.cp.async.bulk.tensor.g2s.cta.tile.1d"(%sp, %bar, %map, %i0, %hint, %no)
            : (!llvm.ptr<3>, !llvm.ptr<3>, !llvm.ptr, i32, i64, i1) -> ()
        %done = llvm.call_intrinsic "llvm.nvvm.mbarrier.try.wait.parity.scope.cta.space.cta"(%bar, %i0)
            : (!llvm.ptr<3>, i32) -> i1
        scf.if %done {{
          llvm.call_intrinsic "llvm.nvvm.cp.async.bulk.tensor.reduce.add.tile.1d"(%sp, %map, %i0, %hint, %no)
              : (!llvm.ptr<3>, !llvm.ptr, i32, i64, i1) -> ()
        }}"#
    );
    assert_returns(&with_map(&body).replace('$', "%i2"), "[0, 2, 4, 6]");
}

#[test]
fn a_state_is_waited_for_within_one_phase_of_its_own() {
    let arrive = "nvvm.mbarrier.arrive %bar : !llvm.ptr<3>";
    let text = alone(&format!(
        "{BARRIER}
        %state = {arrive} -> i64
        $
        %done = nvvm.mbarrier.test.wait %bar, %state : !llvm.ptr<3>, i64 -> i1 // here
        %r = arith.extui %done : i1 to i32
        {KEEP}"
    ));
    assert_breaks(&text, (arrive, "a wait for phase 0"), ("", "[1]"));
}

#[test]
fn the_bytes_of_a_phase_add_up_to_less_than_a_mebibyte() {
    let expect = "nvvm.mbarrier.expect_tx %bar, %half : !llvm.ptr<3>, i32";
    let text = alone(&format!(
        "{BARRIER}\n%half = arith.constant $ : i32\n{expect}\n{expect} // here"
    ));
    assert_breaks(
        &text,
        ("524288", "the count of pending bytes"),
        ("524287", "[0]"),
    );
}

#[test]
fn only_its_own_block_waits_for_an_mbarrier() {
    let body = format!(
        r#"{BARRIER}
        nvvm.mbarrier.arrive %bar : !llvm.ptr<3>
        nvvm.cluster.arrive
        nvvm.cluster.wait
        %own = arith.index_cast %bx : index to i32
        %rank = arith.xori %own, $ : i32
        %mapped = llvm.call_intrinsic "llvm.nvvm.mapa.shared.cluster"(%bar, %rank) : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>
        nvvm.mbarrier.try_wait.parity %mapped, %i0, %i1 : !llvm.ptr<3>, i32, i32 // here"#
    );
    assert_breaks(
        &in_two_blocks(1, &body),
        ("%i1", "an mbarrier of another block"),
        ("%i0", "[0]"),
    );
}
