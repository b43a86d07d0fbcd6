//! Each fault of the dialect form, with its correct twin.

use super::*;
use mliri_interp::BuiltIn;

const BOX: Copy<'_> = Copy {
    name: "box",
    shape: "64x16xf16",
    corner: "%i0, %i0",
    transforms: "",
};

fn kernel() -> Kernel {
    Kernel::new("64x32xf16", "64x32xf16")
        .slice("box", BOX.shape, 0)
        .then("%ones = arith.constant dense<1.0> : vector<64x16xf16>")
}

fn loading(bytes: u32) -> Kernel {
    kernel().expect(bytes).then(BOX.load())
}

/// The correct twin has these ops.
fn unless(is_bad: bool, ops: &str) -> &str {
    if is_bad { "" } else { ops }
}

/// Multiplies the box by itself, transposed.
fn wgmma(comment: &str) -> String {
    format!(
        "%zeros = arith.constant dense<0.0> : vector<64x64xf32>
        %turned = memref.transpose %box (i, j) -> (j, i) : memref<64x16xf16, #shared> to memref<16x64xf16, strided<[1, 16]>, #shared>
        %sums = mosaic_gpu.wgmma accumulator(%zeros : vector<64x64xf32>) a(%box : memref<64x16xf16, #shared>){comment}
          b(%turned : memref<16x64xf16, strided<[1, 16]>, #shared>) -> vector<64x64xf32>
        nvvm.wgmma.commit.group.sync.aligned"
    )
}

#[test]
fn shared_memory_is_read_only_after_its_barrier() {
    for reader in [BOX.read("v") + HERE, BOX.store_with("") + HERE, wgmma(HERE)] {
        assert_twins(Ub::DataRace, "races with an asynchronous write", |is_bad| {
            if is_bad {
                loading(2048).then(&reader).wait()
            } else {
                loading(2048).wait().then(&reader)
            }
        });
    }
}

#[test]
fn shared_memory_is_not_overwritten_while_a_store_or_wgmma_reads_it() {
    let readers = [
        (BOX.store_with(""), "nvvm.cp.async.bulk.wait_group 0 read"),
        (wgmma(""), "nvvm.wgmma.wait.group.sync.aligned 0"),
    ];
    for ((reader, wait), writer) in readers
        .iter()
        .flat_map(|own| [(own, BOX.write("ones")), (own, BOX.load())])
    {
        assert_twins(Ub::DataRace, "races with an asynchronous read", |is_bad| {
            loading(2048)
                .wait()
                .then(reader)
                .then(unless(is_bad, wait))
                .then(writer.clone() + HERE)
        });
    }
}

#[test]
fn a_store_that_is_not_committed_is_not_waited_for() {
    assert_twins(Ub::DataRace, "races with an asynchronous read", |is_bad| {
        let kernel = loading(2048)
            .wait()
            .then(BOX.store_with("commit_group = false,"));
        kernel
            .then(unless(is_bad, "nvvm.cp.async.bulk.commit.group"))
            .then(AWAIT_STORES)
            .then(BOX.write("ones") + HERE)
    });
}

#[track_caller]
fn assert_deadlock(kernel: &Kernel, words: &str) {
    let program = Program::new(mliri_ir::parse(kernel.text()).unwrap(), Target::default()).unwrap();
    let mut machine = Machine::new(&program, Options::default());
    let buffers = [(); 2].map(|()| machine.zeroed_buffer(4096).unwrap().into());
    mliri_interp::start_mosaic(&mut machine, program.entry(None).unwrap(), &buffers).unwrap();
    let stop = machine.run_to_end().unwrap_err();
    assert!(format!("{stop:?}").contains(words), "{stop:?}");
    assert_eq!(
        kernel.on_zeros(0).unwrap_err().0,
        Reason::Undefined(Ub::Deadlock)
    );
}

#[test]
fn a_wrong_count_of_bytes_is_a_deadlock_that_names_the_barrier_and_the_difference() {
    assert_deadlock(
        &loading(2560).wait(),
        "mbarrier at the shared address 0x2400, whose phase 0 lacks 0 of 128 arrivals and 512 bytes",
    );
    assert_deadlock(
        &loading(2000).wait(),
        "has received 48 bytes more than it expects",
    );
    assert!(loading(2048).wait().on_zeros(0).is_ok());
}

#[test]
fn a_wrong_parity_waits_for_ever_or_not_at_all() {
    let wait =
        |parity| format!("mosaic_gpu.wait barrier(%barrier : !barrier) parity(%{parity} : i1)");
    assert_deadlock(
        &loading(2048).wait().then(wait(true)),
        "whose phase 1 lacks 128 of 128 arrivals",
    );
    assert_twins(Ub::DataRace, "races with an asynchronous write", |is_bad| {
        // The odd phase before the first counts as complete.
        let kernel = kernel().then(BOX.load());
        if is_bad { kernel } else { kernel.expect(2048) }
            .then(wait(is_bad))
            .then(BOX.read("v") + HERE)
    });
}

#[test]
fn an_arrival_may_be_predicated() {
    let arriving = |predicate| {
        kernel()
            .then(format!(
                r#""mosaic_gpu.arrive"(%barrier, %{predicate}) : (!barrier, i1) -> ()"#
            ))
            .wait()
    };
    assert_deadlock(&arriving(false), "lacks 128 of 128 arrivals");
    assert!(arriving(true).on_zeros(0).is_ok());
}

#[test]
fn a_collective_load_needs_every_block() {
    let collective = |condition| {
        let load = BOX.load_with("collective = [0 : i32],");
        let first = "%is_first = arith.cmpi ult, %x, %c1 : index";
        Kernel {
            cluster: [2, 1, 1],
            ..kernel()
        }
        .expect(2048)
        .then(format!("{first}\nscf.if %{condition} {{\n{load}\n}}"))
        .wait()
    };
    assert_deadlock(&collective("is_first"), "and 1024 bytes");
    assert!(collective("true").on_zeros(0).is_ok());
}

#[test]
fn a_store_to_shared_memory_needs_a_proxy_fence_before_an_asynchronous_read() {
    let inline =
        r#"llvm.inline_asm has_side_effects "fence.proxy.async.shared::cta;", "" : () -> ()"#;
    for (reader, fence) in [(BOX.store_with("") + HERE, FENCE), (wgmma(HERE), inline)] {
        assert_twins(Ub::DataRace, "no proxy fence", |is_bad| {
            kernel()
                .then(fence)
                .then(BOX.write("ones"))
                .then(unless(is_bad, fence))
                .then("gpu.barrier")
                .then(&reader)
        });
    }
}

#[test]
fn a_window_is_aligned_in_its_row_in_its_tile_and_in_shared_memory() {
    let at = |corner, transforms| {
        kernel().then(
            Copy {
                corner,
                transforms,
                ..BOX
            }
            .load()
                + HERE,
        )
    };
    assert_twins(Ub::Misaligned, "starts 8 bytes into its row", |is_bad| {
        at(if is_bad { "%i0, %i4" } else { "%i0, %i8" }, "")
    });
    assert_twins(Ub::Misaligned, "within a tile of 8", |is_bad| {
        at(
            if is_bad { "%i4, %i0" } else { "%i8, %i0" },
            "#mosaic_gpu.tile<[8, 16]>",
        )
    });
    assert_twins(Ub::Misaligned, "is not a multiple of 128", |is_bad| {
        kernel()
            .slice("other", BOX.shape, if is_bad { 64 } else { 128 })
            .then(
                Copy {
                    name: "other",
                    ..BOX
                }
                .load()
                    + HERE,
            )
    });
}

#[test]
fn a_slice_lies_within_the_shared_memory() {
    assert_twins(Ub::OutOfBounds, "a slice of 2048 bytes", |is_bad| {
        let mut kernel = kernel().slice("last", BOX.shape, if is_bad { 7168 } else { 6144 });
        kernel.body.pop();
        kernel.then(HERE)
    });
}

#[test]
fn a_peer_is_a_block_of_the_cluster() {
    assert_twins(Ub::Precondition, "no block 1 along x", |is_bad| {
        kernel().then(format!(
            r#"%far = "mosaic_gpu.get_cluster_ref"(%box, %i{}) <{{operandSegmentSizes = array<i32: 1, 1, 0, 0>}}> // here
              : (memref<64x16xf16, #shared>, i32) -> memref<64x16xf16, #mosaic_gpu.smem_cluster>"#,
            u8::from(is_bad)
        ))
    });
}

#[test]
fn a_warpgroup_agrees_on_the_memref_that_it_reads() {
    assert_twins(Ub::Precondition, "threads 0 and 1", |is_bad| {
        kernel().then(format!(
            r#"%index = arith.andi %{}, %c1 : index
            %row = memref.subview %in[%index, 0] [1, 32] [1, 1] : !in to memref<32xf16, strided<[1], offset: ?>>
            %v = "mosaic_gpu.vector_load"(%row) : (memref<32xf16, strided<[1], offset: ?>>) -> vector<32xf16> // here"#,
            if is_bad { "t" } else { "x" }
        ))
    });
}

#[test]
fn an_assumed_multiple_is_checked() {
    assert_twins(Ub::Assume, "4 is not a multiple of 8", |is_bad| {
        kernel().then(format!(
            "%same = mosaic_gpu.assume_multiple %i{}, 8 : i32 // here",
            if is_bad { 4 } else { 16 }
        ))
    });
}

#[test]
fn what_cannot_run_is_named() {
    let ops = [
        (
            &*BOX.store_with("is_global_broadcast = true,"),
            "another device",
        ),
        (
            r#"%same = "mosaic_gpu.with_transforms"(%cell) <{transforms = [#mosaic_gpu.swizzle<32 : i32>]}> : (memref<i32, #shared>) -> memref<i32, #shared>"#,
            "before layout inference",
        ),
    ];
    for (op, words) in ops {
        kernel()
            .slice("cell", "i32", 0)
            .then(format!("{op}{HERE}"))
            .assert_stops(Reason::Unsupported, words);
    }
}

#[test]
fn the_launcher_refuses_missing_and_short_buffers() {
    let refusal = |buffers: &[Vec<u8>]| {
        launch(&kernel().text(), buffers, 0)
            .map(drop)
            .map_err(|(reason, _, message)| (reason, message))
    };
    assert_eq!(
        refusal(&[vec![0; 4096]]),
        Err((
            Reason::Invalid,
            "there are too few buffers: the kernel uses 2, but got 1".into()
        ))
    );
    let short = "buffer 1 has 8 bytes, but a memref<64x32xf16> needs 4096";
    assert_eq!(
        refusal(&[vec![0; 4096], vec![0; 8]]),
        Err((Reason::Invalid, short.into()))
    );
}
