//! Ops on the vectors of a warpgroup.

use mliri_semantics::float::{self, Format};

use super::*;

/// What some ops make of `%input`, which counts from 0, as `%result`.
fn computed(input: &str, ops: &str, output: &str) -> Vec<u8> {
    let count = |shape: &str| {
        shape
            .split('x')
            .filter_map(|extent| extent.parse::<u64>().ok())
            .product::<u64>()
    };
    let kernel = Kernel::new(input, output)
        .then(read_input(input))
        .then(ops)
        .then(write_output("result", output));
    kernel.output(
        &words(0..count(input)),
        &vec![0; 4 * count(output) as usize],
    )
}

#[test]
fn broadcasts_iotas_and_concatenations() {
    let broadcast = "%result = mosaic_gpu.broadcast_in_dim(%input : vector<2x1xi32>) {broadcast_dimensions = array<i64: 1, 2>} -> vector<2x2x2xi32>";
    assert_eq!(
        computed("2x1xi32", broadcast, "2x2x2xi32"),
        words([0, 0, 1, 1, 0, 0, 1, 1])
    );
    let iota = |axis, ty| {
        format!(
            r#"%result = "mosaic_gpu.broadcasted_iota"() <{{dimension = {axis} : i32}}> : () -> vector<2x3x{ty}>"#
        )
    };
    assert_eq!(
        computed("1xi32", &iota(1, "i32"), "2x3xi32"),
        words([0, 1, 2, 0, 1, 2])
    );
    assert_eq!(
        computed("1xi32", &iota(0, "f32"), "2x3xf32"),
        words([0, 0, 0, 1, 1, 1].map(|own| (own as f32).to_bits().into()))
    );
    let joined = r#"%nines = arith.constant dense<9> : vector<2x1xi32>
        %cast = mosaic_gpu.layout_cast x(%input : vector<2x2xi32>) {new_layout = #mosaic_gpu.WGSplatFragLayout<[2, 2]>}
        %same = "mosaic_gpu.optimization_barrier"(%cast) : (vector<2x2xi32>) -> vector<2x2xi32>
        %result = mosaic_gpu.vector_concat(%same, %nines : vector<2x2xi32>, vector<2x1xi32>) {dimension = 1 : i32} -> vector<2x3xi32>"#;
    assert_eq!(
        computed("2x2xi32", joined, "2x3xi32"),
        words([0, 1, 9, 2, 3, 9])
    );
}

#[test]
fn a_reinterpreted_memref_starts_at_the_same_element() {
    let ops = r#"%row = memref.subview %in[1, 0] [1, 4] [1, 1] : !in to memref<4xi32, strided<[1], offset: 4>>
        %square = "mosaic_gpu.reinterpret_cast"(%row) : (memref<4xi32, strided<[1], offset: 4>>) -> memref<2x2xi32>
        %result = "mosaic_gpu.vector_load"(%square) : (memref<2x2xi32>) -> vector<2x2xi32>"#;
    assert_eq!(computed("2x4xi32", ops, "2x2xi32"), words(4..8));
}

#[test]
fn a_custom_primitive_sees_each_threads_registers() {
    type Owner = fn(u64) -> u64;
    let layouts: [(&str, Owner); 2] = [
        ("WGStridedFragLayout<[64, 8], 2>", |at| at / 2 % 128),
        (
            "TiledLayout<[[64, 8], [16, 8], [8, 8], [2]], warp_dims = [-7], lane_dims = [-3, -2], vector_dim = -1>",
            |at| at / 128 * 32 + at / 2 % 32,
        ),
    ];
    for (layout, owner) in layouts {
        let ops = format!(
            r#"%result = "mosaic_gpu.custom_primitive"(%input) <{{in_layouts = [], in_transforms = [], out_layouts = []}}> ({{
            ^bb0(%whole: vector<64x8xi32>):
              %r:2 = builtin.unrealized_conversion_cast %whole : vector<64x8xi32> to vector<2xi32>, vector<2xi32> {{layout = #mosaic_gpu.{layout}}}
              %thread = nvvm.read.ptx.sreg.tid.x : i32
              %both = vector.broadcast %thread : i32 to vector<2xi32>
              %low = arith.muli %r#0, %both : vector<2xi32>
              %high = arith.muli %r#1, %both : vector<2xi32>
              %joined = builtin.unrealized_conversion_cast %low, %high : vector<2xi32>, vector<2xi32> to vector<64x8xi32> {{layout = #mosaic_gpu.{layout}}}
              mosaic_gpu.return %joined : vector<64x8xi32>
            }}) : (vector<64x8xi32>) -> vector<64x8xi32>"#
        );
        assert_eq!(
            computed("64x8xi32", &ops, "64x8xi32"),
            words((0..512).map(|at| at * owner(at))),
            "{layout}"
        );
    }
}

fn atomic(case: usize, shape: &str) -> Kernel {
    let store = format!(
        r#""mosaic_gpu.vector_store"(%input, %out) <{{atomic_type = {case} : i32}}> : (vector<{shape}>, !out) -> ()"#
    );
    Kernel {
        cluster: [3, 1, 1],
        ..Kernel::new(shape, shape)
    }
    .then(read_input(shape))
    .then(store)
}

#[test]
fn atomic_stores_combine_unsigned_integers_and_flush_subnormal_floats() {
    let old = [12, 1 << 31];
    let new = [10, 1];
    let expected = [
        [42, 1 << 31 | 3],
        [10, 1],
        [12, 1 << 31],
        [8, 0],
        [14, 1 << 31 | 1],
        [6, 1 << 31 | 1],
    ];
    for (case, expected) in expected.into_iter().enumerate() {
        assert_eq!(
            atomic(case, "2xi32").output(&words(new), &words(old)),
            words(expected),
            "{case}"
        );
    }
    assert_eq!(
        atomic(0, "2xf32").output(&words([1.0_f32.to_bits().into(), 1]), &[0; 8]),
        words([3.0_f32.to_bits().into(), 0])
    );
}

#[test]
fn products_take_each_type_and_a_from_registers() {
    let types = [
        ("f16", "f32", 2),
        ("f16", "f16", 2),
        ("bf16", "f32", 2),
        ("f32", "f32", 4),
        ("f8E4M3FN", "f32", 1),
        ("f8E5M2", "f16", 1),
        ("i8", "i32", 1),
    ];
    let encode = |ty, value: i64| {
        Format::from_name(ty).map_or(value as u64, |format| {
            float::from_f64(format, value as f64).to_u64().unwrap()
        })
    };
    for ((ty, total, size), op) in types
        .into_iter()
        .zip(["wgmma", "mma"].into_iter().chain(["wgmma"; 5]))
    {
        let factor = format!("64x32x{ty}");
        let sums = format!("64x8x{total}");
        let a: Vec<i64> = random_bytes(size, 2048)
            .into_iter()
            .map(|byte| i64::from(byte % 7) - 3)
            .collect();
        let b = Copy::whole("b", &format!("32x8x{ty}")).write("part");
        let right = if op == "mma" {
            format!("%part : vector<32x8x{ty}>")
        } else {
            format!("%b : memref<32x8x{ty}, #shared>")
        };
        let kernel = Kernel::new(&factor, &sums).slice("b", &format!("32x8x{ty}"), 0).then(read_input(&factor)).then(format!(
            r#"%part = vector.extract_strided_slice %input offsets = [0, 0], sizes = [32, 8], strides = [1, 1] : vector<{factor}> to vector<32x8x{ty}>
            {b}
            {FENCE}
            %start = "mosaic_gpu.broadcasted_iota"() <{{dimension = 0 : i32}}> : () -> vector<{sums}>
            %sums = mosaic_gpu.{op} accumulator(%start : vector<{sums}>) a(%input : vector<{factor}>) b({right}) -> vector<{sums}>
            nvvm.wgmma.commit.group.sync.aligned
            nvvm.wgmma.wait.group.sync.aligned 0"#
        ));
        let entry = |at: usize| {
            (0..32)
                .map(|k| a[at / 8 * 32 + k] * a[k * 32 + at % 8])
                .sum::<i64>()
                + at as i64 / 8
        };
        let expected = bytes_of(
            if total == "f16" { 2 } else { 4 },
            (0..512).map(|at| encode(total, entry(at))),
        );
        let input = bytes_of(size as usize, a.iter().map(|&own| encode(ty, own)));
        assert_eq!(
            kernel
                .then(write_output("sums", &sums))
                .output(&input, &vec![0; expected.len()]),
            expected,
            "{ty} {total}"
        );
    }
}

#[test]
fn a_vector_is_printed_once() {
    let kernel = Kernel::new("1xi32", "1xi32").then(
        r#"%v = arith.constant dense<[[0.5, -2.0]]> : vector<1x2xf16>
        "mosaic_gpu.print_layout"(%v) <{format = "{}"}> : (vector<1x2xf16>) -> ()
        "mosaic_gpu.debug_print"(%v) <{format = "v{};"}> : (vector<1x2xf16>) -> ()"#,
    );
    assert_eq!(
        kernel.on_zeros(0).unwrap().1,
        "v[0, 0]: 0.500000;\nv[0, 1]: -2.000000;\n"
    );
}

#[test]
fn a_cumulative_reduction_runs_along_its_dimension_either_way() {
    let sums = |attributes: &str| {
        let scan = format!(
            r#"%result = "mosaic_gpu.cumulative_reduction"(%input) <{{kind = 0 : i32, {attributes}}}> : (vector<2x3xi32>) -> vector<2x3xi32>"#
        );
        computed("2x3xi32", &scan, "2x3xi32")
    };
    assert_eq!(sums("dimension = 1"), words([0, 1, 3, 3, 7, 12]));
    assert_eq!(
        sums("dimension = 0, reverse = true"),
        words([3, 5, 7, 3, 4, 5])
    );
}

#[test]
fn a_product_of_two_formats_is_rounded_once() {
    let ops = r#"%a = arith.sitofp %input : vector<4xi32> to vector<4xf4E2M1FN>
        %b = arith.constant dense<7.0> : vector<4xf8E4M3FN>
        %p = "mosaic_gpu.mulf"(%a, %b) : (vector<4xf4E2M1FN>, vector<4xf8E4M3FN>) -> vector<4xf8E4M3FN>
        %result = arith.fptosi %p : vector<4xf8E4M3FN> to vector<4xi32>"#;
    assert_eq!(computed("4xi32", ops, "4xi32"), words([0, 7, 14, 20]));
}

#[test]
fn a_scope_has_shared_memory_of_its_own() {
    let round_trip = r#""mosaic_gpu.vector_store"(%input, %own) : (vector<4xi32>, memref<4xi32, #shared>) -> ()
        %v = "mosaic_gpu.vector_load"(%own) : (memref<4xi32, #shared>) -> vector<4xi32>"#;
    for scope in [
        format!(
            r#"%result = "mosaic_gpu.alloca_scope"() ({{
              %own = "mosaic_gpu.alloc_smem"() <{{alignment = 16}}> : () -> memref<4xi32, #shared>
              {round_trip}
              "mosaic_gpu.alloca_scope.return"(%v) : (vector<4xi32>) -> ()
            }}) : () -> vector<4xi32>"#
        ),
        format!(
            r#"%result = "mosaic_gpu.run_scoped"() <{{buffer_attrs = [#mosaic_gpu.smem_alloc<alignment = 16>]}}> ({{
            ^bb0(%own: memref<4xi32, #shared>):
              {round_trip}
              mosaic_gpu.return %v : vector<4xi32>
            }}) : () -> vector<4xi32>"#
        ),
    ] {
        assert_eq!(computed("4xi32", &scope, "4xi32"), words([0, 1, 2, 3]));
    }
}
