//! Kernels that can run in lockstep do.

use mliri_interp::{BuiltIn, Launch, Machine, Options, Program, Target};

/// The steps of the last stretch in lockstep, and of the whole run, for a loop that each thread
/// runs as often as its number says. Other ops may come before and after a barrier.
fn steps([before, after]: [&str; 2]) -> (u64, u64) {
    let text = format!(
        "gpu.module @kernels {{
             memref.global \"private\" @tile : memref<128xindex, 3>
             func.func @rounded_up(%x: index) -> index {{
               %is_odd = arith.index_cast %x : index to i1
               cf.cond_br %is_odd, ^odd, ^even
             ^odd:
               %one = arith.constant 1 : index
               %next = arith.addi %x, %one : index
               return %next : index
             ^even:
               return %x : index
             }}
             gpu.func @main() workgroup(%cell: memref<i32, 3>) kernel {{
               %zero = arith.constant 0 : index
               %one = arith.constant 1 : index
               %thread = gpu.thread_id x
               {before}
               gpu.barrier
               {after}
               %sum = scf.for %i = %zero to %thread step %one iter_args(%sum = %zero) -> index {{
                 %next = arith.addi %sum, %i : index
                 scf.yield %next : index
               }}
               gpu.return
             }} }}"
    );
    let program = Program::new(mliri_ir::parse(text).unwrap(), Target::default()).unwrap();
    let mut machine = Machine::new(&program, Options::default());
    machine.start_kernel(
        program.entry(None).unwrap(),
        Vec::new(),
        Launch::new([1; 3], [128, 1, 1]),
    );
    machine.run_to_end().unwrap();
    (machine.steps_in_lockstep(), machine.steps())
}

#[test]
fn threads_stay_in_lockstep_through_barriers_and_branches() {
    let (together, all) = steps(["", ""]);
    assert_eq!(all - together, 128, "all but the returns");
}

#[test]
fn threads_that_left_lockstep_enter_it_again_at_a_barrier() {
    let (together, all) = steps([r#"gpu.printf "alone""#, ""]);
    assert_eq!(
        all - together,
        5 * 128,
        "the four ops before the barrier, and the return"
    );
}

#[test]
fn threads_stay_in_lockstep_through_updates_and_shuffles() {
    let clear = "%is_first = arith.cmpi eq, %thread, %zero : index
            %word = arith.constant 1 : i32
            scf.if %is_first { memref.store %word, %cell[] : memref<i32, 3> }";
    let update = "%old = memref.atomic_rmw addi %word, %cell[] : (i32, memref<i32, 3>) -> i32";
    let shuffle = "%lane = arith.constant 3 : i32
            %width = arith.constant 32 : i32
            %got, %is_valid = gpu.shuffle xor %lane, %lane, %width : i32";
    for after in [update, shuffle] {
        let (together, all) = steps([clear, after]);
        assert_eq!(all - together, 128, "{after}");
    }
}

#[test]
fn threads_stay_in_lockstep_through_calls_and_private_arrays() {
    let call = "%even = func.call @rounded_up(%thread) : (index) -> index";
    let store = "%array = memref.alloca() : memref<128xindex>
            memref.store %one, %array[%thread] : memref<128xindex>";
    let load = "%kept = memref.load %array[%thread] : memref<128xindex>";
    let shared = "%tile = memref.get_global @tile : memref<128xindex, 3>
            memref.store %one, %tile[%thread] : memref<128xindex, 3>";
    let both = format!("{shared}\n{store}");
    for ops in [["", call], [store, load], [&both, load]] {
        let (together, all) = steps(ops);
        assert_eq!(all - together, 128, "{ops:?}");
    }
}

#[test]
fn the_region_of_a_launch_runs_in_lockstep() {
    let text = "func.func @main() {
          %one = arith.constant 1 : index
          %size = arith.constant 128 : index
          gpu.launch blocks(%bx, %by, %bz) in (%gx = %one, %gy = %one, %gz = %one)
              threads(%x, %y, %z) in (%sx = %size, %sy = %one, %sz = %one) {
            %sum = scf.for %i = %one to %x step %one iter_args(%sum = %one) -> index {
              %next = arith.addi %sum, %i : index
              scf.yield %next : index
            }
            gpu.terminator
          }
          return
        }";
    let program =
        Program::new(mliri_ir::parse(text.to_owned()).unwrap(), Target::default()).unwrap();
    let mut machine = Machine::new(&program, Options::default());
    machine.start(program.entry(None).unwrap(), Vec::new());
    machine.run_to_end().unwrap();
    let alone = machine.steps() - machine.steps_in_lockstep();
    assert_eq!(alone, 4 + 128, "the ops of the host, and the terminators");
}

#[test]
fn a_shader_stays_in_lockstep_through_loops_accesses_and_barriers() {
    let text = "dxsa.module compute_shader 5 0 {
            dxsa.dcl_tgsm_raw g<0>, 512
            dxsa.dcl_input vThreadID<<x>>
            dxsa.dcl_temps 1
            dxsa.dcl_thread_group <x = 128, y = 1, z = 1>
            dxsa.ishl r<0>, vThreadID<<x>>, l(2)
            dxsa.loop
            dxsa.breakc_z r<0, <y>>
            dxsa.ushr r<0, <y>>, r<0>, l(1)
            dxsa.endloop
            dxsa.store_raw g<0, <x>>, r<0>, r<0>
            dxsa.sync <tgsm|threads>
            dxsa.ld_raw r<0>, l(16), g<0>
            dxsa.ret
        }";
    let program =
        Program::new(mliri_ir::parse(text.to_owned()).unwrap(), Target::default()).unwrap();
    let mut machine = Machine::new(&program, Options::default());
    machine.start_kernel(program.entry(None).unwrap(), Vec::new(), Launch::default());
    machine.run_to_end().unwrap();
    assert_eq!(
        machine.steps() - machine.steps_in_lockstep(),
        128,
        "all but the returns"
    );
}
