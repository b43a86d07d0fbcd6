//! Matrix products of a warp and of a warpgroup.

use mliri_interp::Ub;

use super::{KEEP, SHARED, kernel, list};
use crate::support::{assert_returns, assert_twins};

#[test]
fn a_subgroup_multiplies_what_it_loads() {
    let host = "%m = gpu.alloc host_shared () : memref<16x16xf16>
        scf.for %i = %c0 to %c256 step %c1 {
          %row = arith.divui %i, %c16 : index
          %column = arith.remui %i, %c16 : index
          %integer = arith.index_cast %column : index to i32
          %value = arith.sitofp %integer : i32 to f16
          memref.store %value, %m[%row, %column] : memref<16x16xf16>
        }
        %d = gpu.alloc host_shared () : memref<16x16xf32>";
    let [a, b, c] = [("f16", "A"), ("f16", "B"), ("f32", "C")]
        .map(|(ty, role)| format!(r#"!gpu.mma_matrix<16x16x{ty}, "{role}Op">"#));
    let body = format!(
        "%one = arith.constant 1.0 : f32
        %a = gpu.subgroup_mma_load_matrix %m[%c0, %c0] {{leadDimension = 16 : index, transpose}} : memref<16x16xf16> -> {a}
        %b = gpu.subgroup_mma_load_matrix %m[%c0, %c0] {{leadDimension = 16 : index}} : memref<16x16xf16> -> {b}
        %c = gpu.subgroup_mma_constant_matrix %one : {c}
        %sum = gpu.subgroup_mma_compute %a, %b, %c : {a}, {b} -> {c}
        %negated = gpu.subgroup_mma_elementwise negatef %sum : ({c}) -> {c}
        gpu.subgroup_mma_store_matrix %negated, %d[%c0, %c0] {{leadDimension = $ : index}} : {c}, memref<16x16xf32> // here
        %column = arith.remui %t, %c16 : index
        %entry = memref.load %d[%c3, %column] : memref<16x16xf32>
        %r = arith.fptosi %entry : f32 to i32
        {KEEP}"
    );
    assert_twins(
        &kernel(32, 4, host, &body),
        ("24", Ub::OutOfBounds),
        ("16", "[-1, -49, -97, -145]"),
    );
}

#[test]
fn rows_of_ldmatrix_are_aligned() {
    let body = format!(
        "%own = llvm.getelementptr %sp[%ti] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i32
        llvm.store %ti, %own : i32, !llvm.ptr<3>
        gpu.barrier
        %row = llvm.getelementptr %sp[%ti] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, $
        %r = nvvm.ldmatrix %row {{num = 1 : i32, layout = #nvvm.mma_layout<row>}} : (!llvm.ptr<3>) -> i32 // here
        {KEEP}"
    );
    assert_twins(
        &kernel(32, 32, "", &body),
        ("i64", Ub::Misaligned),
        ("i128", &list(0..32)),
    );
}

/// Fills shared memory with `f16` numbers: the index of each, modulo 7.
fn fill() -> String {
    let halves = "memref<8192xf16, #gpu.address_space<workgroup>>";
    format!(
        "%halves = memref.view %shared[%c0][] : {SHARED} to {halves}
        %seven = arith.constant 7 : index
        %end = arith.constant 8192 : index
        scf.for %i = %t to %end step %c128 {{
          %residue = arith.remui %i, %seven : index
          %integer = arith.index_cast %residue : index to i32
          %value = arith.sitofp %integer : i32 to f16
          memref.store %value, %halves[%i] : {halves}
        }}
        nvvm.fence.proxy {{kind = #nvvm.proxy_kind<async>}}
        gpu.barrier"
    )
}

/// A 64 by 8 by 16 product, of which each thread keeps its first entry. A starts at shared memory,
/// and B 8 KB later.
fn warpgroup(swizzle: u64, layout_of_b: &str, after: &str) -> String {
    let sums = "!llvm.struct<(f32, f32, f32, f32)>";
    let descriptor =
        |start: u64| (swizzle << 62 | (1024 >> 4) << 32 | (128 >> 4) << 16 | start >> 4) as i64;
    let a = descriptor(1024);
    let b = descriptor(1024 + 8192);
    let body = format!(
        "{}
        %a = arith.constant {a} : i64
        %b = arith.constant {b} : i64
        %c = llvm.mlir.undef : {sums}
        nvvm.wgmma.fence.aligned
        %d = nvvm.wgmma.mma_async %a, %b, %c, #nvvm.shape<m = 64, n = 8, k = 16>, D [<f32>, <zero>],
            A [<f16>, <one>, <row>], B [<f16>, <one>, <{layout_of_b}>] : {sums} -> {sums}
        nvvm.wgmma.commit.group.sync.aligned
        {after}
        nvvm.wgmma.wait.group.sync.aligned 0
        %entry = llvm.extractvalue %d[0] : {sums}
        %r = arith.fptosi %entry : f32 to i32
        {KEEP}",
        fill()
    );
    kernel(128, 128, "", &body)
}

/// The same product, from the byte offsets of the entries of A by row and step, and of B by column
/// and step.
fn expected(a: impl Fn(i64, i64) -> i64, b: impl Fn(i64, i64) -> i64) -> String {
    let sum = |row, column| {
        (0..16)
            .map(|k| (a(row, k) / 2 % 7) * ((8192 + b(column, k)) / 2 % 7))
            .sum()
    };
    list((0..128).map(|thread| sum(thread / 32 * 16 + thread % 32 / 4, thread % 4 * 2)))
}

#[test]
fn wgmma_follows_its_descriptors() {
    let cores = |line: i64, k: i64| line / 8 * 1024 + k / 8 * 128 + line % 8 * 16 + k % 8 * 2;
    assert_returns(&warpgroup(0, "col", ""), &expected(cores, cores));
    let swizzled = |line: i64, k: i64| line * 128 + ((k / 8) ^ (line % 8)) * 16 + k % 8 * 2;
    assert_returns(&warpgroup(1, "col", ""), &expected(swizzled, swizzled));
    assert_returns(
        &warpgroup(1, "row", ""),
        &expected(swizzled, |column, k| swizzled(k, column)),
    );
}

#[test]
fn wgmma_reads_its_factors_until_the_wait() {
    let after = "nvvm.wgmma.wait.group.sync.aligned $
        scf.if %first { llvm.store %i0, %sp : i32, !llvm.ptr<3> } // here";
    let cores = |line: i64, k: i64| line / 8 * 1024 + k / 8 * 128 + line % 8 * 16 + k % 8 * 2;
    assert_twins(
        &warpgroup(0, "col", after),
        ("1", Ub::DataRace),
        ("0", &expected(cores, cores)),
    );
}

#[test]
fn a_warpgroup_multiplies_swizzled_tiles_and_leaves_one_group_pending() {
    let tile = "memref<64x64xf16, #gpu.address_space<workgroup>>";
    let map = format!("!nvgpu.tensormap.descriptor<tensor = {tile}, swizzle = swizzle_128b>");
    let factor = format!("<tensor = {tile}>");
    let sums = "<fragmented = vector<64x64xf32>>";
    let host = format!(
        "%source = gpu.alloc host_shared () : memref<64x64xf16>
        %any = memref.cast %source : memref<64x64xf16> to memref<*xf16>
        %map = nvgpu.tma.create.descriptor %any box[%c64, %c64] : memref<*xf16> -> {map}
        %d = gpu.alloc host_shared () : memref<64x64xf32>"
    );
    let body = format!(
        "{}
        %tile = memref.view %shared[%c0][] : {SHARED} to {tile}
        %a = nvgpu.warpgroup.generate.descriptor %tile, %map : {tile}, {map} -> {factor}
        %c = nvgpu.warpgroup.mma.init.accumulator -> {sums}
        %sum = nvgpu.warpgroup.mma %a, %a, %c {{transposeB $}} : {factor}, {factor}, {sums} -> {sums}
        nvgpu.warpgroup.mma.store %sum, %d : {sums} to memref<64x64xf32> // here
        gpu.barrier
        %place = arith.remui %t, %c64 : index
        %entry = memref.load %d[%place, %place] : memref<64x64xf32>
        %r = arith.fptosi %entry : f32 to i32
        {KEEP}",
        fill()
    );
    let entry =
        |row: i64, column: i64| (row * 64 + ((column / 8) ^ (row % 8)) * 8 + column % 8) % 7;
    let diagonal = (0..64).map(|place| (0..64).map(|k| entry(place, k) * entry(k, place)).sum());
    assert_twins(
        &kernel(128, 64, &host, &body),
        ("", Ub::Precondition),
        (", waitGroup = 0", &list(diagonal)),
    );
}
