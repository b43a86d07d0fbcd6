//! Where copies put their bytes, and what reductions compute.

use mliri_semantics::Number;
use mliri_semantics::float::{self, Format};

use super::*;

const SWIZZLES: [usize; 4] = [16, 32, 64, 128];

/// Where the byte of a matrix with 256 to a row lies, in tiles of 8 rows of `span` bytes from the
/// address `start`.
fn placed(start: usize, span: usize, position: usize) -> usize {
    let row = position / 256;
    let column = position % 256;
    let address = start
        + (row / 8 * (256 / span) + column / span) * 8 * span
        + row % 8 * span
        + column % span;
    address ^ ((address >> 7) & (span / 16 - 1)) << 4
}

#[test]
fn a_swizzle_is_a_permutation_of_addresses_that_a_load_and_a_store_undo() {
    for (span, start) in SWIZZLES
        .into_iter()
        .flat_map(|span| [(span, 0), (span, 384)])
    {
        let transforms =
            format!("#mosaic_gpu.tile<[8, {span}]>, #mosaic_gpu.swizzle<{span} : i32>");
        let raw = Copy::whole("box", "16x256xi8");
        let input = random_bytes((span + start) as u64, 4096);
        let tiled = Copy {
            transforms: &transforms,
            ..raw
        };
        let mut expected = vec![0; 4096];
        (0..4096)
            .for_each(|position| expected[placed(start, span, position) - start] = input[position]);
        let kernel = || Kernel::new(raw.shape, raw.shape).slice("box", raw.shape, start as u32);
        let run = |kernel: Kernel, input: &[u8]| kernel.output(input, &[0; 4096]);
        let through = |load: Copy<'_>, store: Copy<'_>| {
            kernel()
                .expect(4096)
                .then(load.load())
                .wait()
                .then(store.store())
        };
        assert_eq!(
            run(through(tiled, raw), &input),
            expected,
            "{span} at {start}"
        );
        assert_eq!(run(through(raw, tiled), &expected), input);
        assert_eq!(run(through(tiled, tiled), &input), input);
        let read = kernel()
            .expect(4096)
            .then(raw.load())
            .wait()
            .then(tiled.read("v"))
            .then(write_output("v", raw.shape));
        assert_eq!(run(read, &expected), input);
        let written = kernel()
            .then(read_input(raw.shape))
            .then(tiled.write("input"))
            .then(FENCE)
            .then(raw.store());
        assert_eq!(run(written, &input), expected);
    }
}

#[test]
fn a_transposed_part_of_a_tiled_buffer_keeps_its_elements() {
    let tiled = Copy {
        transforms: "#mosaic_gpu.tile<[8, 8]>, #mosaic_gpu.swizzle<32 : i32>",
        ..Copy::whole("box", "32x32xi32")
    };
    let kernel = Kernel::new(tiled.shape, "8x16xi32").slice("box", tiled.shape, 0).expect(4096).then(tiled.load()).wait().then(
        r#"%part = memref.subview %box[16, 8] [16, 8] [1, 1] : memref<32x32xi32, #shared> to memref<16x8xi32, strided<[32, 1], offset: 520>, #shared>
        %turned = memref.transpose %part (i, j) -> (j, i)
          : memref<16x8xi32, strided<[32, 1], offset: 520>, #shared> to memref<8x16xi32, strided<[1, 32], offset: 520>, #shared>
        %v = "mosaic_gpu.vector_load"(%turned) {in_transforms = [[#mosaic_gpu.tile<[8, 8]>, #mosaic_gpu.swizzle<32 : i32>]]}
          : (memref<8x16xi32, strided<[1, 32], offset: 520>, #shared>) -> vector<8x16xi32>"#,
    );
    let output = kernel
        .then(write_output("v", "8x16xi32"))
        .output(&words(0..1024), &[0; 512]);
    assert_eq!(
        output,
        words((0..128).map(|at| 520 + at % 16 * 32 + at / 16))
    );
}

#[test]
fn elements_narrower_than_a_byte_are_packed() {
    let copy = Copy::whole("box", "4x64xi4");
    let input = random_bytes(0, 128);
    let kernel = Kernel::new(copy.shape, "4x64xi8")
        .slice("box", copy.shape, 0)
        .expect(128)
        .then(copy.load())
        .wait();
    let kernel = kernel
        .then(copy.read("v"))
        .then(copy.write("v"))
        .then(copy.read("again"));
    let kernel = kernel
        .then("%wide = arith.extui %again : vector<4x64xi4> to vector<4x64xi8>")
        .then(write_output("wide", "4x64xi8"));
    assert_eq!(
        kernel.output(&input, &[0; 256]),
        input
            .iter()
            .flat_map(|byte| [byte & 15, byte >> 4])
            .collect::<Vec<_>>()
    );
}

fn reducing(case: usize, shape: &str) -> Kernel {
    let copy = Copy::whole("box", shape);
    let kernel = Kernel::new(shape, shape)
        .slice("box", shape, 0)
        .then(read_input(shape))
        .then(copy.write("input"))
        .then(FENCE);
    kernel
        .then(copy.store_with(&format!("reduction_op = {case} : i32,")))
        .then(AWAIT_STORES)
}

const REDUCTIONS: [&str; 12] = [
    "add", "min", "max", "inc", "dec", "and", "or", "xor", "umin", "umax", "smin", "smax",
];

/// What the reduction leaves of `old` in global and `new` in shared memory, if it takes this type.
fn scalar_rule(name: &str, ty: &str, old: u64, new: u64) -> Option<u64> {
    if let Some(format) = Format::from_name(ty) {
        let [d, s] = [old, new]
            .map(|bits| float::to_f64(format, &Number::from_u64(format.width(), bits)).unwrap());
        let result = match (name, ty) {
            ("add", "f16" | "bf16" | "f32") => d + s,
            ("min" | "max", "f16" | "bf16") if d.is_nan() || s.is_nan() => {
                if d.is_nan() {
                    s
                } else {
                    d
                }
            }
            ("min", "f16" | "bf16") => std::cmp::min_by(d, s, f64::total_cmp),
            ("max", "f16" | "bf16") => std::cmp::max_by(d, s, f64::total_cmp),
            _ => return None,
        };
        return if result.is_nan() {
            Some((1 << (format.width() - 1)) - 1)
        } else {
            float::from_f64(format, result).to_u64()
        };
    }
    let signed = |bits: &u64| {
        if ty == "i32" {
            (*bits as i32).into()
        } else {
            *bits as i64
        }
    };
    Some(match (name, ty) {
        (_, "i8" | "i16") | ("min" | "max", _) | ("inc" | "dec", "i64") => return None,
        ("add", _) => old.wrapping_add(new),
        ("inc", _) => {
            if old >= new {
                0
            } else {
                old + 1
            }
        }
        ("dec", _) => {
            if old == 0 || old > new {
                new
            } else {
                old - 1
            }
        }
        ("and", _) => old & new,
        ("or", _) => old | new,
        ("xor", _) => old ^ new,
        ("umin", _) => old.min(new),
        ("umax", _) => old.max(new),
        ("smin", _) => std::cmp::min_by_key(old, new, signed),
        _ => std::cmp::max_by_key(old, new, signed),
    })
}

#[test]
fn each_reduction_is_its_scalar_rule_at_each_type_that_has_it_and_an_error_at_the_others() {
    let types = [
        ("i8", 1),
        ("i16", 2),
        ("i32", 4),
        ("i64", 8),
        ("f16", 2),
        ("bf16", 2),
        ("f32", 4),
        ("f64", 8),
    ];
    for ((case, name), (ty, size)) in REDUCTIONS
        .into_iter()
        .enumerate()
        .flat_map(|own| types.map(|ty| (own, ty)))
    {
        let kernel = reducing(case, &format!("4x64x{ty}"));
        if scalar_rule(name, ty, 0, 0).is_none() {
            let error = mliri_ir::parse(kernel.text()).map(drop).unwrap_err();
            assert!(
                format!("{error:?}").contains(&format!("has the reduction '{name}' only for")),
                "{name} {ty}"
            );
            continue;
        }
        // Every pair of five edges, and then random numbers.
        let sign = 1_u64 << (8 * size - 1);
        let edges = [0, 1, sign, sign - 1, sign | (sign - 1)];
        let numbers = |seed, edge: fn(usize) -> usize| -> Vec<u64> {
            let random = random_bytes(seed, 231 * size);
            let random = random.chunks(size).map(|bytes| {
                bytes
                    .iter()
                    .fold(0, |number, &byte| number << 8 | u64::from(byte))
            });
            (0..25)
                .map(|pair| edges[edge(pair)])
                .chain(random)
                .collect()
        };
        let old = numbers(case as u64, |pair| pair / 5);
        let new = numbers(case as u64 + 50, |pair| pair % 5);
        let expected = bytes_of(
            size,
            old.iter()
                .zip(&new)
                .map(|(&old, &new)| scalar_rule(name, ty, old, new).unwrap()),
        );
        assert_eq!(
            kernel.output(&bytes_of(size, new), &bytes_of(size, old)),
            expected,
            "{name} {ty}"
        );
    }
}

#[test]
fn reductions_from_several_blocks_do_not_race() {
    let kernel = Kernel {
        cluster: [3, 1, 1],
        ..reducing(0, "1x4xi32")
    };
    assert_eq!(
        kernel.output(&words(1..5), &words([10; 4])),
        words([13, 16, 19, 22])
    );
}

#[test]
fn a_collective_load_is_shared_along_its_dimensions() {
    for (axes, mask) in [
        ("0 : i32", 1),
        ("1 : i32", 2),
        ("2 : i32", 4),
        ("0 : i32, 2 : i32", 5),
    ] {
        let copy = Copy {
            corner: "%source, %i0",
            ..Copy::whole("box", "32xi32")
        };
        let kernel = Kernel {
            cluster: [2; 3],
            ..Kernel::new("8x32xi32", "8x32xi32")
        }
        .slice("box", copy.shape, 0)
        .then(format!(
            "%rank = nvvm.read.ptx.sreg.cluster.ctarank : i32
            %mask = arith.constant {mask} : i32
            %source = arith.ori %rank, %mask : i32"
        ));
        let kernel = kernel
            .expect(128)
            .then(copy.load_with(&format!("collective = [{axes}],")))
            .wait();
        let output = kernel
            .then(
                Copy {
                    corner: "%rank, %i0",
                    ..copy
                }
                .store(),
            )
            .output(&words(0..256), &[0; 1024]);
        assert_eq!(output, words((0..256).map(|at| at | (32 * mask))), "{axes}");
    }
}

#[test]
fn outside_the_array_a_load_gives_zeros_and_a_store_does_nothing() {
    let copy = Copy::whole("box", "4x16xi32");
    let through = |from, to| {
        let kernel = Kernel::new("4x16xi32", "4x16xi32")
            .slice("box", copy.shape, 0)
            .expect(256);
        let kernel = kernel
            .then(
                Copy {
                    corner: from,
                    ..copy
                }
                .load(),
            )
            .wait()
            .then(Copy { corner: to, ..copy }.store());
        kernel.output(&words(0..64), &words([99; 64]))
    };
    assert_eq!(
        through("%i1, %i-8", "%i0, %i0"),
        words((0..64).map(|at| if at % 16 >= 8 && at < 48 { at + 8 } else { 0 }))
    );
    assert_eq!(
        through("%i0, %i0", "%i2, %i4"),
        words((0..64).map(|at| if at % 16 >= 4 && at >= 32 {
            at - 36
        } else {
            99
        }))
    );
}

#[test]
fn the_other_fill_modes_give_undef_or_promise_to_stay_inside() {
    let copy = Copy::whole("box", "4x16xi32");
    let loading = |mode: u32, corner| {
        let load = Copy { corner, ..copy }
            .load_with(&format!("collective = [], oob_fill_mode = {mode} : i32,"));
        Kernel::new(copy.shape, copy.shape)
            .slice("box", copy.shape, 0)
            .expect(256)
            .then(load + HERE)
            .wait()
            .then(copy.store())
    };
    assert!(
        loading(0, "%i1, %i0")
            .on_zeros(0)
            .unwrap_err()
            .2
            .contains("undef")
    );
    assert_twins(Ub::OutOfBounds, "promised", |is_bad| {
        loading(1, if is_bad { "%i1, %i0" } else { "%i0, %i0" })
    });
}

#[test]
fn a_load_with_no_barrier_joins_the_groups_of_cp_async() {
    let kernel = |wait| {
        let load = r#""mosaic_gpu.async_load"(%in, %box, %i1, %i1)
          <{collective = [], operandSegmentSizes = array<i32: 1, 1, 0, 2, 0, 0>, slice_lengths = array<i64: -1, 3>}>
          : (!in, memref<3xi32, #shared>, i32, i32) -> ()"#;
        let kernel = Kernel::new("2x4xi32", "3xi32")
            .slice("box", "3xi32", 0)
            .then(load)
            .then(wait);
        kernel
            .then(Copy::whole("box", "3xi32").read("v") + HERE)
            .then(write_output("v", "3xi32"))
    };
    assert_eq!(
        kernel("nvvm.cp.async.wait.group 0").output(&words(0..8), &[0; 12]),
        words(5..8)
    );
    kernel("").assert_stops(Reason::Undefined(Ub::DataRace), "asynchronous write");
}

#[test]
fn blocks_read_and_write_each_others_shared_memory() {
    let copy = Copy::whole("box", "128xi32");
    for (axis, name) in ["x", "y", "z"].into_iter().enumerate() {
        let cluster = std::array::from_fn(|own| 1 + u32::from(own == axis));
        let groups = cluster.map(|size| (size - 1).to_string()).join(", ");
        let start = || {
            Kernel {
                cluster,
                ..Kernel::new("1xi32", "2x128xi32")
            }
            .slice("box", copy.shape, 0)
            .then(format!(
                "%own = arith.index_cast %{name} : index to i32
                %peer = arith.subi %i1, %own : i32
                %mark = vector.broadcast %own : i32 to vector<128xi32>"
            ))
        };
        let finish = |kernel: Kernel| {
            kernel
                .then(FENCE)
                .then(
                    Copy {
                        corner: "%own, %i0",
                        ..copy
                    }
                    .store(),
                )
                .output(&[0; 4], &[9; 1024])
        };
        let pushed = start().then(format!(
            r#""mosaic_gpu.async_store_smem"(%mark, %box, %barrier, %peer) <{{cluster_dim = {axis} : i32}}>
              : (vector<128xi32>, memref<128xi32, #shared>, !barrier, i32) -> ()"#
        ));
        let pulled = start().then(copy.write("mark")).then(CLUSTER_BARRIER).then(format!(
            r#"%far = "mosaic_gpu.get_cluster_ref"(%box, %peer) <{{operandSegmentSizes = array<i32: 1, {groups}>}}>
              : (memref<128xi32, #shared>, i32) -> memref<128xi32, #mosaic_gpu.smem_cluster>
            %v = "mosaic_gpu.vector_load"(%far) : (memref<128xi32, #mosaic_gpu.smem_cluster>) -> vector<128xi32>"#
        ));
        for kernel in [
            pushed.wait(),
            pulled.then(CLUSTER_BARRIER).then(copy.write("v")),
        ] {
            assert_eq!(finish(kernel), words((0..256).map(|at| 1 - at / 128)));
        }
    }
}

#[test]
fn in_a_warp_map_each_warp_acts_for_itself() {
    let copy = Copy::whole("box", "4x16xi32");
    let load = copy.load();
    let store = copy.store();
    let kernel = Kernel::new(copy.shape, copy.shape)
        .slice("box", copy.shape, 0)
        .then(format!(
            r#""mosaic_gpu.warp_map"(%in, %box, %barrier, %i0) ({{
        ^bb0(%from: !in, %to: memref<4x16xi32, #shared>, %signal: !barrier, %zero: i32):
          %warp = nvvm.read.ptx.sreg.warpid : i32
          %two = arith.constant 2 : i32
          %bytes = arith.constant 256 : i32
          %loads = arith.cmpi eq, %warp, %two : i32
          scf.if %loads {{
            mosaic_gpu.arrive_expect_tx barrier(%signal : !barrier) %bytes
            {}
          }}
        }}) : (!in, memref<4x16xi32, #shared>, !barrier, i32) -> ()"#,
            load.replace("%in, %box, %barrier", "%from, %to, %signal")
                .replace("%i0", "%zero")
        ));
    assert_eq!(
        kernel.wait().then(store).output(&words(0..64), &[0; 256]),
        words(0..64)
    );
}
