//! The barriers and fences that the lowering adds to an op, and those that it does not.

use super::*;

/// Thread `i` holds element `i`.
const LOAD: &str = r#"%v = "mosaic_gpu.vector_load"(%row) {out_layouts = [#mosaic_gpu.WGStridedFragLayout<[128], 1>]}
    : (memref<128xi32, #shared>) -> vector<128xi32>"#;

/// Each thread stores its own element or, in the faulty twin, one of another warp.
fn store(is_bad: bool) -> String {
    let flip = if is_bad { 32 } else { 0 };
    format!(
        "%flip = arith.constant {flip} : index
        %place = arith.xori %t, %flip : index
        memref.store %i1, %row[%place] : memref<128xi32, #shared>"
    )
}

#[test]
fn a_load_of_a_vector_is_no_barrier() {
    let run = |ops: [&str; 3]| {
        let kernel = Kernel::new("1xi32", "1xi32").slice("row", "128xi32", 0);
        let ending = kernel.then(ops.join("\n")).on_zeros(0);
        ending.map(drop).map_err(|stop| stop.0)
    };
    let race = Err(Reason::Undefined(Ub::DataRace));
    let [own, other] = [false, true].map(store);
    assert_eq!(run([&other, "", LOAD]), race);
    assert_eq!(run([LOAD, "", &other]), race);
    assert_eq!(run([&other, "gpu.barrier", LOAD]), Ok(()));
    assert_eq!(run([LOAD, "gpu.barrier", &other]), Ok(()));
    assert_eq!(run([&own, "", LOAD]), Ok(()));
    assert_eq!(run([LOAD, "", &own]), Ok(()));
}

const TMEM: &str = "memref<128x32xf32, #mosaic_gpu.tmem>";
const IN_TMEM: &str = "[#mosaic_gpu.TiledLayout<[[128, 1], [32, 1]], warp_dims = [-4], \
    lane_dims = [-2], vector_dim = -1>]";

/// `%done`, of the type `!done`, is a barrier for one arrival. The kernel runs with warnings as
/// errors.
fn with_tensor_memory(orders_tensor_core: bool, body: &str) -> Result<(), String> {
    let kernel = Kernel::new("1xi32", "1xi32")
        .slice("slot", "i32", 8008)
        .slice("source", "128x32xf32", 8320)
        .then(format!(
            r#"%done = "mosaic_gpu.slice_smem"() <{{offset = 8000 : i32}}> : () -> !done
            %done_at = builtin.unrealized_conversion_cast %done : !done to !llvm.ptr<3>
            "mosaic_gpu.initialize_barrier"(%done_at)
              <{{arrival_count = 1 : i64, num_barriers = 1 : i32, orders_tensor_core = true}}> : (!llvm.ptr<3>) -> ()
            %tmem = mosaic_gpu.tmem_alloc smem_ptr(%slot : memref<i32, #shared>) -> {TMEM}
            {body}
            gpu.barrier
            mosaic_gpu.tmem_dealloc tmem_ref(%tmem : {TMEM})"#
        ));
    let barrier = format!("!mosaic_gpu.barrier<orders_tensor_core = {orders_tensor_core}>");
    let text = format!("!done = memref<{barrier}, #gpu.address_space<workgroup>>\n");
    // The source needs more shared memory than other kernels have.
    let text = text + &kernel.text().replace("constant 8200", "constant 32768");
    let mut options = Options::default();
    options.strict = true;
    let ending = launch_with(&text, &[vec![0; 4], vec![0; 4]], options);
    ending.map(drop).map_err(|stop| stop.2)
}

fn copy() -> String {
    format!(
        r#""mosaic_gpu.async_store_smem_to_tmem"(%source, %tmem) {{in_tmem_layouts = {IN_TMEM}}}
          : (memref<128x32xf32, #shared>, {TMEM}) -> ()"#
    )
}

const COMMIT_AND_WAIT: &str = r#""mosaic_gpu.tcgen05_commit_arrive"(%done) : (!done) -> ()
    mosaic_gpu.wait barrier(%done : !done) parity(%false : i1)"#;

#[test]
fn only_a_barrier_of_the_matrix_unit_has_its_fences() {
    let body = format!(
        r#"{} {COMMIT_AND_WAIT}
        %v = "mosaic_gpu.async_load_tmem"(%tmem) {{in_tmem_layouts = {IN_TMEM}}} : ({TMEM}) -> vector<128x32xf32>
        nvvm.tcgen05.wait <load>"#,
        copy()
    );
    let message = with_tensor_memory(false, &body).unwrap_err();
    assert!(message.contains("after_thread_sync"), "{message}");
    assert_eq!(with_tensor_memory(true, &body), Ok(()));
}

#[test]
fn a_copy_to_tensor_memory_may_overtake_another() {
    let last = COMMIT_AND_WAIT.replace("%false", "%true");
    let run =
        |between: &str| with_tensor_memory(true, &format!("{0}\n{between}\n{0}\n{last}", copy()));
    let message = run("").unwrap_err();
    assert!(message.contains("may overtake"), "{message}");
    assert_eq!(run(&format!("{COMMIT_AND_WAIT} gpu.barrier")), Ok(()));
}

#[test]
fn one_thread_announces_the_bytes_at_a_barrier_of_the_matrix_unit() {
    let body = "mosaic_gpu.arrive_expect_tx barrier(%done : !done) %i0
        mosaic_gpu.wait barrier(%done : !done) parity(%false : i1)";
    assert_eq!(with_tensor_memory(true, body), Ok(()));
}
