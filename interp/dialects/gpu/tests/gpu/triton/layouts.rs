//! What layouts say of the lanes of one program, and reports in a kernel's own terms.

use mliri_interp::{Launch, Reason, Ub};

use super::{Ending, assert_twins, kernel, launch, programs};

/// Runs a body on tensors of which each thread holds so many adjacent lanes.
fn with_layout(lanes_per_thread: u32, body: &str) -> Ending {
    with_blocks(1, "", lanes_per_thread, body)
}

/// The same in a program of so many blocks. `split` ends the layout.
fn with_blocks(blocks: u32, split: &str, lanes_per_thread: u32, body: &str) -> Ending {
    let layout = format!(
        "#ttg.blocked<{{sizePerThread = [{lanes_per_thread}], threadsPerWarp = [32], \
         warpsPerCTA = [1], order = [0]{split}}}>"
    );
    with_attribute(blocks, &layout, body)
}

fn with_attribute(blocks: u32, layout: &str, body: &str) -> Ending {
    let layout = format!(", {layout}>");
    let settings = format!("\"ttg.num-warps\" = 1 : i32, \"ttg.num-ctas\" = {blocks} : i32");
    let text = kernel(body)
        .replace("tensor<4xi32>", &format!("tensor<4xi32{layout}"))
        .replace("<4x!tt.ptr<i32>>", &format!("<4x!tt.ptr<i32>{layout}"))
        .replace(
            "tt.func",
            &format!("module attributes {{{settings}}} {{ tt.func"),
        );
    launch(&format!("{text} }}"), Launch::default())
}

#[track_caller]
fn assert_races(ending: Ending) {
    assert_eq!(ending.unwrap_err().0, Reason::Undefined(Ub::DataRace));
}

/// `%mirror` points to the first four words in reverse, and `%next` to the next four.
const POINTERS: &str = "%three = arith.constant dense<3> : !t
    %four = arith.constant dense<4> : !t
    %reversed = arith.subi %three, %r : !t
    %mirror = tt.addptr %base, %reversed : !ps, !t
    %next = tt.addptr %ps, %four : !ps, !t\n";

#[test]
fn lanes_of_different_threads_race_without_a_barrier() {
    let load_after_store =
        "tt.store %ps, %reversed : !ps $ %v = tt.load %mirror : !ps tt.store %next, %v : !ps";
    let store_after_load = "%v = tt.load %mirror : !ps $ tt.store %ps, %v : !ps";
    let two_stores = "tt.store %ps, %r : !ps $ tt.store %mirror, %r : !ps";
    for body in [load_after_store, store_after_load, two_stores] {
        let body = |between| format!("{POINTERS}{}", body.replace('$', between));
        assert_races(with_layout(1, &body("")));
        assert!(with_layout(1, &body("gpu.barrier")).is_ok());
        assert!(with_layout(4, &body("")).is_ok());
        assert!(programs(1, &body("")).is_ok());
    }
}

#[test]
fn an_access_is_remembered_however_many_follow_it() {
    let body = format!(
        "{POINTERS}
        tt.store %ps, %reversed : !ps
        %many = arith.constant 1000 : i32
        scf.for %i = %c0 to %many step %c1 : i32 {{
          tt.store %next, %r : !ps
        }}
        %v = tt.load $ : !ps
        tt.store %next, %v : !ps"
    );
    assert_races(with_layout(1, &body.replace('$', "%mirror")));
    assert!(with_layout(1, &body.replace('$', "%ps")).is_ok());
}

#[test]
fn the_blocks_of_one_program_race_too() {
    let body = |second| format!("{POINTERS} tt.store %ps, %r : !ps tt.store {second}, %four : !ps");
    let run = |split: &str, second| {
        let split = format!(", CGALayout = [[{split}]]");
        with_blocks(2, &split, 4, &body(second))
    };
    assert_races(run("1", "%mirror"));
    assert!(run("1", "%ps").is_ok());
    assert!(run("0", "%mirror").is_ok());
    let run_older = |parts: u32| {
        let split = format!(", CTAsPerCGA = [2], CTASplitNum = [{parts}], CTAOrder = [0]");
        with_blocks(2, &split, 4, &body("%mirror"))
    };
    assert_races(run_older(2));
    assert!(run_older(1).is_ok());
}

/// Two stores of different values, to the first four words and to these.
fn two_stores(second: &str) -> String {
    format!("{POINTERS} tt.store %ps, %r : !ps tt.store {second}, %four : !ps")
}

#[test]
fn a_thread_holds_a_run_of_a_factor() {
    const MMA: &str = "#ttg.nvidia_mma<{versionMajor = 2, versionMinor = 0, warpsPerCTA = [1, 1], \
        instrShape = [16, 8]}>";
    // The slice keeps the contracted axis.
    let run = |factor: u32, width: u32| {
        let parent = format!("#ttg.dot_op<{{opIdx = {factor}, parent = {MMA}, kWidth = {width}}}>");
        let layout = format!("#ttg.slice<{{dim = {factor}, parent = {parent}}}>");
        with_attribute(1, &layout, &two_stores("%mirror"))
    };
    for factor in [0, 1] {
        assert_races(run(factor, 2));
        assert!(run(factor, 4).is_ok());
    }
}

#[test]
fn a_layout_that_is_not_known_is_unsupported_where_it_decides() {
    let run = |second| with_attribute(1, "#ttg.future<{}>", &two_stores(second));
    let (reason, _, message) = run("%mirror").unwrap_err();
    assert_eq!(reason, Reason::Unsupported);
    assert!(message.contains("#ttg.future"), "{message}");
    assert!(run("%next").is_ok());
}

#[test]
fn a_relaxed_update_is_no_barrier() {
    let update = "%old = tt.atomic_rmw add, $, gpu, %mirror, %r : (!ps, !t) -> !t\n";
    let store = "tt.store %ps, %four : !ps\n";
    let load = "%v = tt.load %ps : !ps tt.store %next, %v : !ps";
    for [first, second] in [[store, update], [update, store], [update, load]] {
        let body = |ordering| format!("{POINTERS}{first}{second}").replace('$', ordering);
        assert_races(with_layout(1, &body("relaxed")));
        assert!(with_layout(1, &body("acq_rel")).is_ok());
        assert!(with_layout(4, &body("relaxed")).is_ok());
    }
}

#[test]
fn copies_of_a_lane_race_only_if_they_are_used() {
    let update = "%old = tt.load %p : !tt.ptr<i32>
        %new = arith.addi %old, %c1 : i32
        tt.store %p, %new : !tt.ptr<i32>\n";
    assert_eq!(with_layout(1, update).unwrap().0[0], 1);
    let spread = "%all = tt.splat %old : i32 -> !t tt.store %next, %all : !ps";
    assert_races(with_layout(1, &format!("{POINTERS}{update}{spread}")));
}

#[test]
fn a_racing_lane_that_is_masked_off_later_is_no_fault() {
    // One program stores to word 0, and the other loads the first four.
    let body = format!(
        "{POINTERS}
        %is_writer = arith.cmpi eq, %id, WRITER : i32
        scf.if %is_writer {{
          tt.store %p, %c4 : !tt.ptr<i32>
        }} else {{
          %v = tt.load %ps : !ps
          %least = tt.splat LEAST : i32 -> !t
          %kept = arith.cmpi sge, %r, %least : !t
          tt.store %next, %v, %kept : !ps
        }}"
    );
    let first = body.replace("WRITER", "%c0");
    assert_races(programs(2, &first.replace("LEAST", "%c0")));
    assert_eq!(
        programs(2, &first.replace("LEAST", "%c1")).unwrap().0[4..8],
        [4, 1, 2, 3]
    );
    let last = body.replace("WRITER", "%c1");
    assert_races(programs(2, &last.replace("LEAST", "%c0")));
    assert_eq!(
        programs(2, &last.replace("LEAST", "%c1")).unwrap().0[4..8],
        [4, 1, 2, 3]
    );
}

#[test]
fn a_report_names_the_argument_and_the_product_that_overflowed() {
    let body = "%stride = arith.constant dense<$> : !t
        %two = arith.constant dense<2> : !t
        %offsets = arith.muli %two, %stride : !t
        %places = tt.addptr %ps, %offsets : !ps, !t
        %v = tt.load %places : !ps // here";
    let near = assert_twins(1, body, ("7", Ub::OutOfBounds), ("1", &[0]));
    assert!(
        near.contains("element 16 of argument 0, `%p`, which has 16"),
        "{near}"
    );
    assert!(!near.contains("overflow"), "{near}");
    let far = assert_twins(1, body, ("1073741824", Ub::OutOfBounds), ("1", &[0]));
    assert!(far.contains("2 * 1073741824 is 2147483648"), "{far}");
}

#[test]
fn a_kernel_can_be_named_as_in_its_source() {
    let text = "llvm.func @_ZN2ns5scaleILi4EEEvPf() { llvm.return }
        llvm.func @_ZN2ns5scaleILi8EEEvPf() { llvm.return }
        llvm.func @_Z4fillPi() { llvm.return }";
    let module = mliri_ir::parse(text.to_owned()).unwrap();
    let program = <mliri_interp::Program as mliri_interp::BuiltIn>::new(module, Default::default());
    let program = program.unwrap();
    let entry = |name| program.entry(Some(name)).map(|op| op.position().line);
    assert_eq!(entry("fill"), Ok(3));
    assert_eq!(entry("scale<8>"), Ok(2));
    assert!(
        entry("ns::scale")
            .unwrap_err()
            .message()
            .contains("ns::scale<4>(float*)")
    );
}
