//! The fences, waits and barriers that `wgmma` needs.

use mliri_interp::{BuiltIn, Program, Target, Tier};

use super::kernel;
use super::rules::PROXY_FENCE;
use crate::support::{assert_returns, run};

const WAIT: &str = "nvvm.wgmma.wait.group.sync.aligned 0";

/// A product of zeros, whose first sum is stored. `change` replaces one of its lines.
fn product(line: &str, change: &str) -> String {
    let body = format!(
        "%zeros = llvm.mlir.zero : vector<4xi32>
        %row = llvm.getelementptr %sp[%ti] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, vector<4xi32>
        llvm.store %zeros, %row : vector<4xi32>, !llvm.ptr<3>
        {PROXY_FENCE} gpu.barrier
        %four = arith.constant 4 : i64
        %descriptor = arith.shrui %offset, %four : i64
        %zero = llvm.mlir.zero : !sums
        nvvm.wgmma.fence.aligned
        %d = nvvm.wgmma.mma_async %descriptor, %descriptor, %zero, #nvvm.shape<m = 64, n = 8, k = 16>,
          D [<f32>, <one>], A [<f16>, <one>, <row>], B [<f16>, <one>, <col>] : !sums -> !sums
        nvvm.wgmma.commit.group.sync.aligned
        %sum = llvm.extractvalue %d[0] : !sums
        nvvm.wgmma.wait.group.sync.aligned 0
        %r = arith.fptosi %sum : f32 to i32
        memref.store %r, %out[%t] : memref<1024xi32>"
    );
    assert!(body.contains(line));
    let text = kernel(128, 1, "", &body.replace(line, change));
    format!("!sums = !llvm.struct<(f32, f32, f32, f32)>\n{text}")
}

#[track_caller]
fn assert_product_breaks(line: &str, change: &str, words: &str) {
    let (.., message) = run(&product(line, change)).ending.unwrap_err();
    assert!(message.contains(words), "{message}");
    assert_returns(&product(line, line), "[0]");
}

#[test]
fn the_sums_of_wgmma_are_used_only_after_its_wait() {
    let wait = "wait.group.sync.aligned 0";
    assert_product_breaks(wait, "wait.group.sync.aligned 1", "before a wait");
    assert_product_breaks("nvvm.wgmma.commit.group.sync.aligned", "", "before a wait");
}

#[test]
fn wgmma_needs_a_fence_after_its_registers_are_written() {
    assert_product_breaks("nvvm.wgmma.fence.aligned", "", "`wgmma.fence` before it");
    let late_write = "%blank = llvm.mlir.zero : !sums
        nvvm.wgmma.fence.aligned
        %one = arith.constant 1.0 : f32
        %two = arith.addf %one, %one : f32
        %zero = llvm.insertvalue %two, %blank[0] : !sums";
    let fence = "%zero = llvm.mlir.zero : !sums\n        nvvm.wgmma.fence.aligned";
    assert_product_breaks(fence, late_write, "after the last `wgmma.fence`");
}

#[test]
fn wgmma_needs_a_proxy_fence_and_is_no_barrier() {
    let both = format!("{PROXY_FENCE} gpu.barrier");
    assert_product_breaks(&both, "gpu.barrier", "no proxy fence");
    assert_product_breaks(&both, PROXY_FENCE, "races with");
}

/// With `bad` for each `$` in what replaces `line`, the fault has these words.
#[track_caller]
fn assert_twins(line: &str, change: &str, [bad, good]: [&str; 2], words: &str) {
    let (.., message) = run(&product(line, &change.replace('$', bad)))
        .ending
        .unwrap_err();
    assert!(message.contains(words), "{message}");
    assert_returns(&product(line, &change.replace('$', good)), "[0]");
}

#[test]
fn the_wait_counts_on_the_path_that_a_thread_takes() {
    let use_it = "%early = arith.negf %sum : f32";
    let condition = "%taken = arith.cmpi ult, %ti, $ : i32";
    let in_region = format!("{condition} scf.if %taken {{ {WAIT} }}");
    let in_loop = format!("scf.for %i = %i0 to $ step %i128 : i32 {{ {WAIT} }}");
    let in_block = format!(
        "{condition} cf.cond_br %taken, ^wait, ^next(%sum : f32)
        ^wait: {WAIT} cf.br ^next(%sum : f32)
        ^next(%passed: f32): %early = arith.negf %passed : f32 {WAIT}"
    );
    let unless_used = format!("{condition} scf.if %taken {{ }} else {{ {use_it} }} {WAIT}");
    for change in [in_region, in_loop, in_block, unless_used] {
        assert_twins(WAIT, &change, ["%i0", "%i128"], "before a wait");
    }
}

#[test]
fn the_sums_are_followed_through_loops_and_selections() {
    let carried = format!(
        "%zero_sum = arith.constant 0.0 : f32
        %last = scf.for %i = %c0 to $ step %c1 iter_args(%old = %zero_sum) -> f32 {{
          %early = arith.negf %old : f32
          scf.yield %sum : f32
        }}
        {WAIT}"
    );
    assert_twins(WAIT, &carried, ["%c2", "%c1"], "before a wait");
    let selected = format!(
        "%zero_sum = arith.constant 0.0 : f32
        %takes_sum = arith.cmpi ult, %ti, $ : i32
        %chosen = arith.select %takes_sum, %sum, %zero_sum : f32
        %early = arith.negf %chosen : f32
        {WAIT}"
    );
    assert_twins(WAIT, &selected, ["%i128", "%i0"], "before a wait");
}

#[test]
fn the_sums_are_followed_through_calls() {
    let call = "%back = func.call @finish(%sum) : (f32) -> f32 %early = arith.negf %back : f32";
    let with_callee = |body: &str| {
        let callee = format!("func.func @finish(%x: f32) -> f32 {{ {body} return %x : f32 }}");
        product(WAIT, &format!("{call} {WAIT}")) + &callee
    };
    let (.., message) = run(&with_callee("")).ending.unwrap_err();
    assert!(message.contains("before a wait"), "{message}");
    assert_returns(&with_callee(WAIT), "[0]");
}

#[test]
fn a_wait_may_be_an_intrinsic_or_ptx() {
    let intrinsic = r#"%count = llvm.mlir.constant($ : i64) : i64
        llvm.call_intrinsic "llvm.nvvm.wgmma.wait_group.sync.aligned"(%count) : (i64) -> ()"#;
    let ptx =
        r#"llvm.inline_asm has_side_effects "wgmma.wait_group.sync.aligned $;", "" : () -> ()"#;
    for wait in [intrinsic, ptx] {
        assert_twins(WAIT, wait, ["1", "0"], "before a wait");
    }
}

#[test]
fn the_fence_counts_on_the_path_that_a_thread_takes() {
    let fence = "%zero = llvm.mlir.zero : !sums\n        nvvm.wgmma.fence.aligned";
    let change = "%blank = llvm.mlir.zero : !sums
        nvvm.wgmma.fence.aligned
        %loaded = llvm.load %row : !llvm.ptr<3> -> f32
        %zero = llvm.insertvalue %loaded, %blank[0] : !sums
        %taken = arith.cmpi ult, %ti, $ : i32
        scf.if %taken { nvvm.wgmma.fence.aligned }";
    assert_twins(fence, change, ["%i0", "%i128"], "after the last");
}

#[test]
fn a_kernel_that_waits_on_every_path_keeps_its_instructions() {
    let tier = |wait: &str| {
        let module = mliri_ir::parse(product(WAIT, wait)).unwrap();
        Program::new(module, Target::default()).unwrap().tier
    };
    let in_loop = format!(
        "nvvm.wgmma.fence.aligned
        %total = scf.for %i = %c0 to %c2 step %c1 iter_args(%old = %d) -> !sums {{
          %new = nvvm.wgmma.mma_async %descriptor, %descriptor, %old, #nvvm.shape<m = 64, n = 8, k = 16>,
            D [<f32>, <one>], A [<f16>, <one>, <row>], B [<f16>, <one>, <col>] : !sums -> !sums
          scf.yield %new : !sums
        }}
        nvvm.wgmma.commit.group.sync.aligned {WAIT}"
    );
    assert_eq!(tier(&in_loop), Tier::Block);
    let on_one_path = format!("scf.if %first {{ {WAIT} }}");
    assert_eq!(tier(&on_one_path), Tier::Stepping);
    assert_eq!(
        tier(&format!("{on_one_path} else {{ {WAIT} }}")),
        Tier::Block
    );
}
