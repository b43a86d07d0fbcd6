//! Kernels that can run in lockstep do.

use mliri_interp::{BuiltIn, Launch, Machine, Options, Program, Target};

/// The steps of the last stretch in lockstep, and of the whole run, for a loop that each thread
/// runs as often as its number says. Other ops may come before and after a barrier.
fn steps([before, after]: [&str; 2]) -> (u64, u64) {
    let text = format!(
        "gpu.module @kernels {{ gpu.func @main() workgroup(%cell: memref<i32, 3>) kernel {{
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
    assert_eq!(all - together, 128);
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
