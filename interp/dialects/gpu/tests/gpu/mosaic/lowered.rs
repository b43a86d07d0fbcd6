//! Tensor maps and copies after the lowering.

use super::*;

/// A kernel with `%map`, for the whole of `%in` or `%out` as 8 rows of `columns`, and `%box` at
/// offset 0.
fn with_map(array: &str, (code, columns, swizzle): (u32, u32, u32)) -> Kernel {
    let host = format!(
        "%fields = llvm.mlir.constant(dense<[8, {columns}, {columns}, 1]> : vector<4xi64>) : vector<4xi64>
        %sizes = llvm.alloca %i1 x vector<4xi64> : (i32) -> !llvm.ptr
        llvm.store %fields, %sizes : vector<4xi64>, !llvm.ptr
        %strides = llvm.getelementptr %sizes[2] : (!llvm.ptr) -> !llvm.ptr, i64
        %draft = llvm.alloca %i1 x !llvm.array<128 x i8> {{alignment = 64}} : (i32) -> !llvm.ptr
        %code = arith.constant {code} : i64
        %rank = arith.constant 2 : i64
        %swizzle = arith.constant {swizzle} : i64
        call @mosaic_gpu_init_tma_desc(%draft, %{array}_start, %code, %rank, %sizes, %strides, %swizzle, %sizes) // here
          : (!llvm.ptr, !llvm.ptr, i64, i64, !llvm.ptr, !llvm.ptr, i64, !llvm.ptr) -> ()
        %bytes = llvm.load %draft : !llvm.ptr -> !llvm.array<128 x i8>"
    );
    Kernel {
        host,
        ..Kernel::new("8x32xi8", "8x32xi8")
    }
    .slice("box", "8x32xi8", 0)
    .then(
        "%map = builtin.unrealized_conversion_cast %bytes : !llvm.array<128 x i8> to !llvm.ptr
        %start = builtin.unrealized_conversion_cast %box : memref<8x32xi8, #shared> to !llvm.ptr<3>
        %leads = arith.cmpi ult, %t, %c1 : index",
    )
}

const RAW: Copy<'_> = Copy {
    name: "box",
    shape: "8x32xi8",
    corner: "%i0, %i0",
    transforms: "",
};
/// For each type of a tensor map, how many of its elements fill 32 bytes.
const COLUMNS: [u32; 11] = [64, 32, 16, 8, 4, 16, 8, 16, 128, 8, 4];

#[test]
fn a_tensor_map_of_each_type_places_bytes_as_the_dialect_does() {
    let input = random_bytes(0, 256);
    let swizzled = Copy {
        transforms: "#mosaic_gpu.swizzle<32 : i32>",
        ..RAW
    };
    let load = "nvvm.cp.async.bulk.tensor.shared.cluster.global %start, %map, %address, box[%i0, %i0] predicate = %leads : !llvm.ptr<3>, !llvm.ptr";
    for (code, columns) in (0..).zip(COLUMNS) {
        let kernel = with_map("in", (code, columns, 32))
            .expect(256)
            .then(load)
            .wait()
            .then(swizzled.store());
        assert_eq!(kernel.output(&input, &[0; 256]), input, "{code}");
    }
}

#[test]
fn the_type_of_a_tensor_map_says_whether_a_minimum_is_signed() {
    let reduce = r#"llvm.inline_asm has_side_effects
        "@$0 cp.reduce.async.bulk.tensor.2d.global.shared::cta.min.tile.bulk_group [$2,{$3,$3}], [$1];", "b,r,l,r"
        %leads, %start, %map, %i0 : (i1, !llvm.ptr<3>, !llvm.ptr, i32) -> ()"#;
    for (code, expected) in [(3, 1), (4, 1), (9, 0xFF), (10, 0xFF)] {
        let kernel = with_map("out", (code, COLUMNS[code as usize], 16))
            .then(read_input(RAW.shape))
            .then(RAW.write("input"));
        assert_eq!(
            kernel
                .then(FENCE)
                .then(reduce)
                .output(&[0xFF; 256], &[1; 256]),
            [expected; 256],
            "{code}"
        );
    }
}

#[test]
fn a_tensor_map_is_checked_when_it_is_made() {
    for (fields, words) in [
        ((11, 32, 16), "no element type 11"),
        ((1, 32, 48), "no swizzle of 48"),
        ((1, 24, 16), "16 bytes"),
    ] {
        assert_twins(Ub::Precondition, words, |is_bad| {
            with_map("in", if is_bad { fields } else { (1, 32, 16) })
        });
    }
}

#[test]
fn a_lowered_store_needs_a_proxy_fence() {
    assert_twins(Ub::DataRace, "no proxy fence", |is_bad| {
        let mut kernel = with_map("out", (1, 32, 16));
        kernel.host = kernel.host.replace(HERE, "");
        let kernel = kernel.expect(256).then(RAW.load()).wait().then(
            "%cell = llvm.getelementptr %start[4] : (!llvm.ptr<3>) -> !llvm.ptr<3>, i8
            scf.if %leads {
              llvm.store %i1, %cell : i32, !llvm.ptr<3>",
        );
        let store = "nvvm.cp.async.bulk.tensor.global.shared.cta %map, %start, box[%i0, %i0] : !llvm.ptr, !llvm.ptr<3> // here\n}";
        kernel.then(if is_bad { "" } else { FENCE }).then(store)
    });
}
