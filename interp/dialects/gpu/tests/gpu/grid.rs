//! The grid: coordinates, shared memory, barriers and races.

use mliri_interp::{BuiltIn, Machine, Options, Program, Reason, Target, Ub};

use crate::preconditions::assert_breaks;
use crate::support::{assert_returns, assert_stops, assert_twins, run, run_on_each_tier, run_with};

const BARRIER: &str = r#""gpu.barrier"() : () -> ()"#;

/// A launch along x. The body has `%t`, `%b`, a zeroed `%out` and a shared `%s`; the program
/// returns the sum of `%out`.
fn launch([blocks, threads, cluster]: [u32; 3], body: &str) -> String {
    let unused: String = (0..16)
        .map(|number| format!("%unused{number}: index, "))
        .collect();
    let arguments = format!("%b: index, {unused}").replacen("%unused2", "%t: index, %unused2", 1);
    let sizes = ["index"; 9].join(", ");
    format!(
        r#"memref.global @out : memref<256xi32> = dense<0>
        memref.global @flag : memref<1xi32> = dense<0>
        func.func @main() -> i32 {{
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %c32 = arith.constant 32 : index
          %c256 = arith.constant 256 : index
          %i0 = arith.constant 0 : i32
          %i1 = arith.constant 1 : i32
          %i64 = arith.constant 64 : i32
          %all = arith.constant -1 : i32
          %blocks = arith.constant {blocks} : index
          %threads = arith.constant {threads} : index
          %cluster = arith.constant {cluster} : index
          %out = memref.get_global @out : memref<256xi32>
          %flag = memref.get_global @flag : memref<1xi32>
          %address = memref.extract_aligned_pointer_as_index %flag : memref<1xi32> -> index
          %bits = arith.index_cast %address : index to i64
          %p = llvm.inttoptr %bits : i64 to !llvm.ptr
          "gpu.launch"(%blocks, %c1, %c1, %threads, %c1, %c1, %cluster, %c1, %c1)
              <{{operandSegmentSizes = array<i32: 0, 1, 1, 1, 1, 1, 1, 1, 1, 1, 0>}}> ({{
          ^bb0({arguments}%s: memref<64xi32, 3>):
            %ti = arith.index_cast %t : index to i32
            %next = arith.xori %t, %c1 : index
            %first = arith.cmpi eq, %t, %c0 : index
            %low = arith.cmpi ult, %t, %c32 : index
            {body}
            "gpu.terminator"() : () -> ()
          }}) {{workgroup_attributions = 1 : i64}} : ({sizes}) -> ()
          %sum = scf.for %i = %c0 to %c256 step %c1 iter_args(%before = %i0) -> i32 {{
            %own = memref.load %out[%i] : memref<256xi32>
            %after = arith.addi %before, %own : i32
            scf.yield %after : i32
          }}
          return %sum : i32
        }}"#
    )
}

/// Each thread stores to shared memory, and after `$` reads what thread `%other` stored.
fn exchange(other: &str) -> String {
    let body = format!(
        "memref.store %ti, %s[%t] : memref<64xi32, 3>
        $
        %other = arith.xori %t, {other} : index
        %v = memref.load %s[%other] : memref<64xi32, 3>
        memref.store %v, %out[%t] : memref<256xi32>"
    );
    launch([1, 64, 1], &body)
}

/// The message of the race on each tier. Their schedules meet it from different ends.
fn races(text: &str) -> [String; 2] {
    run_on_each_tier(text, Target::default(), Options::default()).map(|run| {
        let (reason, _, message) = run.ending.unwrap_err();
        assert_eq!(reason, Reason::Undefined(Ub::DataRace));
        message
    })
}

#[test]
fn every_thread_runs_once_with_its_coordinates() {
    let body = r#"%g = "gpu.global_id"() <{dimension = #gpu<dim x>}> : () -> index
        %lane = "gpu.lane_id"() : () -> index
        %v = arith.index_cast %lane : index to i32
        memref.store %v, %out[%g] : memref<256xi32>"#;
    assert_returns(&launch([4, 40, 2], body), &(4 * (496 + 28)).to_string());
}

#[test]
fn a_barrier_orders_shared_memory() {
    assert_returns(&exchange("%c32").replace('$', BARRIER), "2016");
}

#[test]
fn a_warp_barrier_orders_only_its_warp() {
    let sync = r#""nvvm.bar.warp.sync"(%all) : (i32) -> ()"#;
    races(&exchange("%c1").replace('$', ""));
    assert_returns(&exchange("%c1").replace('$', sync), "2016");
    races(&exchange("%c32").replace('$', sync));
}

#[test]
fn a_race_names_both_threads() {
    for message in races(&exchange("%c32").replace('$', "")) {
        for party in [
            "a write by thread (32, 0, 0) of block (0, 0, 0)",
            "a read by thread (0, 0, 0)",
        ] {
            assert!(message.contains(party), "{message}");
        }
    }
}

#[test]
fn a_block_barrier_does_not_order_blocks() {
    let body = format!(
        "{BARRIER}
        scf.if %first {{
          %old = memref.load %out[$] : memref<256xi32> // here
          %new = arith.addi %old, %i1 : i32
          memref.store %new, %out[$] : memref<256xi32>
        }}"
    );
    assert_twins(
        &launch([3, 8, 1], &body),
        ("%c0", Ub::DataRace),
        ("%b", "3"),
    );
}

#[test]
fn a_cluster_barrier_orders_its_blocks_only() {
    let body = r#"scf.if %first { memref.store %i1, %out[%b] : memref<256xi32> } // here
        "nvvm.cluster.arrive"() : () -> ()
        "nvvm.cluster.wait"() : () -> ()
        %peer = arith.xori %b, %c1 : index
        %v = memref.load %out[%peer] : memref<256xi32>"#;
    assert_stops(&launch([2, 4, 1], body), Reason::Undefined(Ub::DataRace));
    assert_returns(&launch([4, 4, 2], body), "4");
}

#[test]
fn each_block_has_fresh_shared_memory() {
    let body = "%writes = arith.cmpi $, %b, %c0 : index
        scf.if %writes { memref.store %i1, %s[%t] : memref<64xi32, 3> }
        %v = memref.load %s[%t] : memref<64xi32, 3>
        %set = arith.cmpi eq, %v, %i1 : i32
        scf.if %set { %old = memref.atomic_rmw addi %v, %out[%c0] : (i32, memref<256xi32>) -> i32 } // here";
    assert_twins(
        &launch([2, 8, 1], body),
        ("eq", Ub::PoisonUse),
        ("uge", "16"),
    );
}

#[test]
fn all_threads_must_reach_one_barrier() {
    let skipped =
        format!("%takes = arith.cmpi ult, %t, $ : index\nscf.if %takes {{ {BARRIER} }} // here");
    assert_twins(
        &launch([1, 64, 1], &skipped),
        ("%c32", Ub::BarrierDivergence),
        ("%c256", "0"),
    );
    let split = format!(
        "%takes = arith.cmpi ult, %t, $ : index\nscf.if %takes {{ {BARRIER} }}\nelse {{ {BARRIER} }} // here"
    );
    assert_twins(
        &launch([1, 64, 1], &split),
        ("%c32", Ub::BarrierDivergence),
        ("%c256", "0"),
    );
}

#[test]
fn a_ptx_barrier_does_not_wait_for_threads_that_have_ended() {
    let body = r#"scf.if %low {
          "nvvm.barrier0"() : () -> ()
          memref.store %i1, %out[%t] : memref<256xi32>
        }"#;
    assert_returns(&launch([1, 64, 1], body), "32");
}

#[test]
fn a_lane_must_be_in_its_own_mask() {
    let body = r#""nvvm.bar.warp.sync"($) : (i32) -> () // here"#;
    assert_breaks(
        &launch([1, 2, 1], body),
        ("%i1", "which leaves it out"),
        ("%all", "0"),
    );
}

#[test]
fn arriving_at_a_counted_barrier_releases_and_its_id_must_match() {
    let body = r#"scf.if %low {
          memref.store %ti, %s[%t] : memref<64xi32, 3>
          "nvvm.barrier.arrive"(%i1, %i64) : (i32, i32) -> ()
        } else {
          "nvvm.barrier"($, %i64) <{operandSegmentSizes = array<i32: 1, 1, 0>}> : (i32, i32) -> () // here
          %other = arith.xori %t, %c32 : index
          %v = memref.load %s[%other] : memref<64xi32, 3>
          memref.store %v, %out[%t] : memref<256xi32>
        }"#;
    assert_twins(
        &launch([1, 64, 1], body),
        ("%i0", Ub::BarrierDivergence),
        ("%i1", "496"),
    );
}

/// Block 0 waits for block 1, which starts only because it does.
fn message_between_blocks(load: &str, store: &str) -> String {
    let body = format!(
        "%receives = arith.cmpi eq, %b, %c0 : index
        scf.if %receives {{
          scf.while : () -> () {{
            %seen = llvm.load %p atomic {load} {{alignment = 4 : i64}} : !llvm.ptr -> i32 // flag
            %waits = arith.cmpi eq, %seen, %i0 : i32
            scf.condition(%waits)
          }} do {{ scf.yield }}
          %v = memref.load %out[%c0] : memref<256xi32> // data
          memref.store %v, %out[%c1] : memref<256xi32>
        }} else {{
          memref.store %i64, %out[%c0] : memref<256xi32>
          llvm.store %i1, %p atomic {store} {{alignment = 4 : i64}} : i32, !llvm.ptr // sent
        }}"
    );
    launch([2, 1, 1], &body)
}

#[test]
fn release_and_acquire_order_blocks_within_their_scope() {
    let text =
        message_between_blocks("$", r#"syncscope("device") release"#).replace("// data", "// here");
    assert_twins(
        &text,
        ("monotonic", Ub::DataRace),
        (r#"syncscope("device") acquire"#, "128"),
    );
    let text = message_between_blocks("acquire", r#"syncscope("$") release"#)
        .replace("// sent", "// here");
    assert_twins(&text, ("block", Ub::DataRace), ("device", "128"));
}

#[test]
fn racing_stores_of_one_value_are_a_fault_only_if_strict() {
    let text = launch(
        [2, 2, 1],
        "memref.store $, %out[%c0] : memref<256xi32> // here",
    );
    assert_twins(&text, ("%ti", Ub::DataRace), ("%i1", "1"));
    let mut options = Options::default();
    options.strict = true;
    let ending = run_with(&text.replace('$', "%i1"), Target::default(), options).ending;
    assert_eq!(ending.unwrap_err().0, Reason::Undefined(Ub::DataRace));
}

#[test]
fn a_race_free_kernel_gives_one_result_under_every_seed() {
    let body = "%old = memref.atomic_rmw addi %ti, %out[%c0] : (i32, memref<256xi32>) -> i32";
    for seed in 0..8 {
        let mut options = Options::default();
        options.seed = seed;
        let run = |text: &str| run_with(text, Target::default(), options).ending;
        assert_eq!(run(&launch([5, 40, 1], body)).as_deref(), Ok("3900"));
        assert_eq!(
            run(&exchange("%c32").replace('$', BARRIER)).as_deref(),
            Ok("2016")
        );
    }
}

#[test]
fn a_kernel_cannot_write_constant_memory() {
    let body = "%q = llvm.addrspacecast %p : !llvm.ptr to !llvm.ptr<$>\nllvm.store %i1, %q : i32, !llvm.ptr<$> // here";
    assert_twins(
        &launch([1, 1, 1], body),
        ("4", Ub::ConstantWrite),
        ("1", "0"),
    );
}

#[test]
fn a_launch_past_the_limits_is_refused() {
    assert_eq!(
        run(&launch([1, 1025, 1], "")).ending.unwrap_err().0,
        Reason::Limit
    );
    assert_eq!(
        run(&launch([3, 1, 2], "")).ending.unwrap_err().0,
        Reason::Invalid
    );
}

/// The ending, the steps and the warnings of a kernel whose blocks each work long enough to be run
/// in parallel.
fn on_cores(cores: usize, tail: &str) -> String {
    let body = format!(
        "%rounds = arith.constant 20000 : index
        %v = scf.for %i = %c0 to %rounds step %c1 iter_args(%before = %ti) -> i32 {{
          memref.store %before, %s[%t] : memref<64xi32, 3>
          %after = arith.addi %before, %i1 : i32
          scf.yield %after : i32
        }}
        %late = arith.cmpi ugt, %b, %c32 : index
        memref.store %v, %out[%b] : memref<256xi32>
        {tail}"
    );
    let program = Program::new(
        mliri_ir::parse(launch([40, 1, 1], &body)).unwrap(),
        Target::default(),
    )
    .unwrap();
    let mut machine = Machine::new(&program, Options::default());
    machine.start(program.entry(None).unwrap(), Vec::new());
    let ending = rayon::ThreadPoolBuilder::new()
        .num_threads(cores)
        .build()
        .unwrap()
        .install(|| machine.run_to_end());
    format!(
        "{ending:?} after {} steps, {:?}",
        machine.steps(),
        machine.take_output().warnings
    )
}

#[test]
fn the_number_of_cores_changes_nothing() {
    let tails = [
        ("%seen = memref.load %flag[%c0] : memref<1xi32>", "Ok"),
        (
            "scf.if %late { %seen = memref.load %out[%c256] : memref<256xi32> }",
            "OutOfBounds",
        ),
        (
            "scf.if %late { %old = memref.atomic_rmw addi %i1, %flag[%c0] : (i32, memref<1xi32>) -> i32 }",
            "Ok",
        ),
        (
            "scf.if %late { %seen = memref.load %out[%c32] : memref<256xi32> }",
            "DataRace",
        ),
        (
            "scf.if %late { memref.store %v, %out[%c1] : memref<256xi32> }",
            "same value",
        ),
    ];
    for (tail, expected) in tails {
        let serial = on_cores(1, tail);
        assert!(serial.contains(expected), "{serial}");
        assert_eq!(on_cores(8, tail), serial);
    }
}

/// Blocks are large enough to run in lockstep, which must remember what their updates have ordered.
#[test]
fn the_last_block_to_count_itself_sees_what_the_others_have_written() {
    let body = format!(
        "%g = gpu.global_id x
        memref.store %i1, %out[%g] : memref<256xi32>
        {BARRIER}
        scf.if %first {{
          %before = llvm.atomicrmw add %p, %i1 $ : !llvm.ptr, i32
          memref.store %before, %s[%c0] : memref<64xi32, 3>
        }}
        {BARRIER}
        %count = memref.load %s[%c0] : memref<64xi32, 3>
        %three = arith.constant 3 : i32
        %is_last = arith.cmpi eq, %count, %three : i32
        scf.if %is_last {{
          memref.store %three, %out[%t] : memref<256xi32> // here
        }}"
    );
    for too_weak in ["monotonic", "release", "acquire"] {
        assert_twins(
            &launch([4, 64, 1], &body),
            (too_weak, Ub::DataRace),
            ("acq_rel", "384"),
        );
    }
}

#[test]
fn an_update_orders_only_those_of_its_own_location() {
    let body = "memref.store %i1, %s[%t] : memref<64xi32, 3>
        %bin = arith.andi %t, $ : index
        %before = memref.atomic_rmw addi %i1, %out[%bin] : (i32, memref<256xi32>) -> i32
        %is_late = arith.cmpi uge, %t, %c32 : index
        scf.if %is_late { %v = memref.load %s[%c0] : memref<64xi32, 3> } // here";
    assert_twins(
        &launch([1, 64, 1], body),
        ("%c1", Ub::DataRace),
        ("%c0", "64"),
    );
}

#[test]
fn a_shuffle_orders_no_store() {
    let shuffles = [
        "%w = arith.constant 32 : i32\n%got, %is_valid = gpu.shuffle xor %ti, %i1, %w : i32",
        "%w = arith.constant 31 : i32\n%got = nvvm.shfl.sync down %all, %ti, %i1, %w : i32 -> i32",
    ];
    for shuffle in shuffles {
        assert_eq!(
            run(&exchange("%c1").replace('$', shuffle))
                .ending
                .unwrap_err()
                .0,
            Reason::Undefined(Ub::DataRace)
        );
    }
}

#[test]
fn updates_in_a_loop_come_thread_by_thread() {
    let body = "%ticket = scf.for %i = %c0 to %c32 step %c1 iter_args(%last = %i0) -> i32 {
          %own = memref.atomic_rmw addi %i1, %flag[%c0] : (i32, memref<1xi32>) -> i32
          scf.yield %own : i32
        }
        scf.if %first { memref.store %ticket, %out[%c0] : memref<256xi32> }";
    assert_returns(&launch([1, 64, 1], body), "31");
}

/// A location remembers only the first and the last of its readers.
#[test]
fn a_write_must_follow_every_block_that_has_read() {
    let body = "%c5 = arith.constant 5 : index
        %silent = arith.constant $ : index
        %is_last = arith.cmpi eq, %b, %c5 : index
        %is_silent = arith.cmpi eq, %b, %silent : index
        scf.if %is_last {
          %count = llvm.load %p atomic acquire {alignment = 4} : !llvm.ptr -> i32
          memref.store %count, %out[%c0] : memref<256xi32> // here
        } else {
          %read = memref.load %out[%c0] : memref<256xi32>
          scf.if %is_silent {} else {
            %old = llvm.atomicrmw add %p, %i1 release : !llvm.ptr, i32
          }
        }";
    assert_twins(&launch([6, 1, 1], body), ("2", Ub::DataRace), ("9", "5"));
}
