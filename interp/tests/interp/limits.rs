//! The limits on steps and memory hold inside an op and for values, and give no false alarm.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use mliri_interp::{
    BuiltIn, Ending, Extensions, Machine, Meaning, Options, Program, Reason, Target, Tier, Ub,
};

use crate::support::{run_with, show};

fn outcome(text: &str, set: impl FnOnce(&mut Options)) -> Result<String, Reason> {
    let mut options = Options::default();
    set(&mut options);
    let run = run_with(text, Target::default(), options);
    run.ending.map_err(|(reason, ..)| reason)
}

/// The message has the bytes in use, which depend on the tier, so the tiers need only agree on the
/// reason.
fn in_256_kib(text: &str) -> Result<String, Reason> {
    let [reference, block] = [Tier::Reference, Tier::Block].map(|tier| {
        let mut target = Target::default();
        target.tier = tier;
        let program = Program::new(mliri_ir::parse(text.to_owned()).unwrap(), target).unwrap();
        let mut options = Options::default();
        options.max_memory = 256 << 10;
        let mut machine = Machine::new(&program, options);
        machine.start(program.entry(None).unwrap(), Vec::new());
        match machine.run_to_end() {
            Ok(Ending::Returned(values)) => Ok(values.iter().map(show).collect()),
            Ok(other) => panic!("{other:?}"),
            Err(stop) => Err(stop.reason()),
        }
    });
    assert_eq!(reference, block);
    block
}

/// `%t` is a tensor of 16 KiB that is no splat, and `!t` its type.
fn with_tensor(functions: &str, body: &str) -> String {
    format!(
        "!t = tensor<4096xi32>
        {functions}
        func.func @main() -> i32 {{
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %c40 = arith.constant 40 : index
          %many = arith.constant 3000 : index
          %zero = arith.constant 0 : i32
          %one = arith.constant 1 : i32
          %zeros = arith.constant dense<0> : !t
          %t = tensor.insert %one into %zeros[%c0] : !t
          {body}
        }}"
    )
}

/// Forty frames, each of which makes `%u` and passes on `passed`, then reads `kept`.
fn recursion(passed: &str, kept: &str) -> String {
    let down = format!(
        "func.func @down(%t: !t, %depth: index) -> i32 {{
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %u = arith.ori %t, %t : !t
          %more = arith.cmpi ne, %depth, %c0 : index
          scf.if %more {{
            %less = arith.subi %depth, %c1 : index
            %r = func.call @down({passed}, %less) : (!t, index) -> i32
          }}
          %e = tensor.extract {kept}[%c0] : !t
          return %e : i32
        }}"
    );
    with_tensor(
        &down,
        "%r = call @down(%t, %c40) : (!t, index) -> i32\nreturn %r : i32",
    )
}

#[test]
fn tensors_in_frames_count_unless_they_are_shared_or_dead() {
    assert_eq!(in_256_kib(&recursion("%u", "%t")), Err(Reason::Limit));
    assert_eq!(in_256_kib(&recursion("%t", "%u")), Err(Reason::Limit));
    assert_eq!(in_256_kib(&recursion("%t", "%t")).as_deref(), Ok("1"));
}

#[test]
fn one_value_over_the_limit_is_refused_but_a_splat_is_not() {
    let text = "func.func @main() -> i32 {
      %c0 = arith.constant 0 : index
      %one = arith.constant 1 : i32
      %splat = arith.constant dense<0> : tensor<1000000xi32>
      %set = $
      %e = tensor.extract %set[%c0] : tensor<1000000xi32>
      return %e : i32
    }";
    let insert = "tensor.insert %one into %splat[%c0] : tensor<1000000xi32>";
    assert_eq!(in_256_kib(&text.replace('$', insert)), Err(Reason::Limit));
    let splat = "tensor.splat %one : tensor<1000000xi32>";
    assert_eq!(in_256_kib(&text.replace('$', splat)).as_deref(), Ok("1"));
}

#[test]
fn a_copy_of_to_buffer_lasts_as_long_as_something_refers_to_it() {
    let body = "
      %first = bufferization.to_buffer %t : !t to memref<4096xi32>
      %holder = memref.alloca() : memref<memref<4096xi32>>
      %last = scf.for %i = %c0 to %c40 step %c1 iter_args(%old = %first) -> memref<4096xi32> {
        %new = bufferization.to_buffer %t : !t to memref<4096xi32>
        %read = memref.load %old[%c0] : memref<4096xi32>
        %is_second = arith.cmpi eq, %i, %c1 : index
        scf.if %is_second {
          memref.store %new, %holder[] : memref<memref<4096xi32>>
        }
        scf.yield %new : memref<4096xi32>
      }
      %stored = memref.load %holder[] : memref<memref<4096xi32>>
      %e = memref.load %stored[%c0] : memref<4096xi32>
      return %e : i32";
    assert_eq!(in_256_kib(&with_tensor("", body)).as_deref(), Ok("1"));
}

#[test]
fn a_copy_that_was_only_printed_is_given_back() {
    let print =
        "func.func private @printMemrefShapeI32(memref<*xi32>) attributes {llvm.emit_c_interface}";
    let body = "
      scf.for %i = %c0 to %c40 step %c1 {
        %copy = bufferization.to_buffer %t : !t to memref<4096xi32>
        %unranked = memref.cast %copy : memref<4096xi32> to memref<*xi32>
        func.call @printMemrefShapeI32(%unranked) : (memref<*xi32>) -> ()
      }
      return %one : i32";
    assert_eq!(in_256_kib(&with_tensor(print, body)).as_deref(), Ok("1"));
}

#[test]
fn finished_tasks_are_given_back() {
    let function = "async.func @next(%x: i32) -> !async.value<i32> {
      %one = arith.constant 1 : i32
      %y = arith.addi %x, %one : i32
      return %y : i32
    }";
    let body = "
      %start = async.call @next(%zero) : (i32) -> !async.value<i32>
      %end = scf.for %i = %c0 to %many step %c1 iter_args(%old = %start) -> !async.value<i32> {
        %group = async.create_group %c1 : !async.group
        %token, %copy = async.execute (%old as %x: !async.value<i32>) -> !async.value<i32> {
          async.yield %x : i32
        }
        %rank = async.add_to_group %token, %group : !async.token
        async.await_all %group
        %x = async.await %copy : !async.value<i32>
        %new = async.call @next(%x) : (i32) -> !async.value<i32>
        scf.yield %new : !async.value<i32>
      }
      %first = async.await %start : !async.value<i32>
      %count = async.await %end : !async.value<i32>
      %r = arith.subi %count, %first : i32
      return %r : i32";
    assert_eq!(
        in_256_kib(&with_tensor(function, body)).as_deref(),
        Ok("3000")
    );
}

const LARGE_OPS: [&str; 4] = [
    "%a = arith.constant dense<1.5> : vector<512x512xf32>
     %r = vector.contract {indexing_maps = [affine_map<(i, j, k) -> (i, k)>,
       affine_map<(i, j, k) -> (k, j)>, affine_map<(i, j, k) -> (i, j)>],
       iterator_types = [\"parallel\", \"parallel\", \"reduction\"]} %a, %a, %a
       : vector<512x512xf32>, vector<512x512xf32> into vector<512x512xf32>",
    "%a = arith.constant dense<1.5> : vector<8192xf32>
     %r = vector.outerproduct %a, %a : vector<8192xf32>, vector<8192xf32>",
    "%a = arith.constant dense<1.5> : tensor<512x512xf32>
     %r = tt.dot %a, %a, %a : tensor<512x512xf32> * tensor<512x512xf32> -> tensor<512x512xf32>",
    "%a = arith.constant dense<1.5> : tensor<100000000xf32>
     %r = math.exp %a : tensor<100000000xf32>",
];

#[test]
fn the_limit_on_steps_stops_one_large_op() {
    for op in LARGE_OPS {
        let text = format!("func.func @main() {{\n{op}\nreturn\n}}");
        let ending = outcome(&text, |options| options.max_steps = 100);
        assert_eq!(ending, Err(Reason::Limit), "{op}");
    }
    let small = with_tensor("", "%u = arith.addi %t, %t : !t\nreturn %one : i32");
    assert_eq!(
        outcome(&small, |options| options.max_steps = 100).as_deref(),
        Ok("1")
    );
}

/// Runs `op` on two buffers of 64 MiB, `%a` and `%b`, and `%size` bytes, in at most 100 steps.
fn outcome_on_bytes(op: &str, size: u64) -> Result<String, Reason> {
    let text = format!(
        "llvm.func @malloc(i64) -> !llvm.ptr
        llvm.func @memset(!llvm.ptr, i32, i64) -> !llvm.ptr
        llvm.func @memcpy(!llvm.ptr, !llvm.ptr, i64) -> !llvm.ptr
        llvm.func @memmove(!llvm.ptr, !llvm.ptr, i64) -> !llvm.ptr
        llvm.func @main() {{
          %room = llvm.mlir.constant(67108864 : i64) : i64
          %size = llvm.mlir.constant({size} : i64) : i64
          %byte = llvm.mlir.constant(1 : i8) : i8
          %int = llvm.mlir.constant(1 : i32) : i32
          %a = llvm.call @malloc(%room) : (i64) -> !llvm.ptr
          %b = llvm.call @malloc(%room) : (i64) -> !llvm.ptr
          {op}
          llvm.return
        }}"
    );
    outcome(&text, |options| options.max_steps = 100)
}

#[test]
fn the_limit_on_steps_stops_one_large_copy_or_fill() {
    let ops = [
        r#""llvm.intr.memset"(%a, %byte, %size) <{isVolatile = false}> : (!llvm.ptr, i8, i64) -> ()"#,
        r#""llvm.intr.memcpy"(%a, %b, %size) <{isVolatile = false}> : (!llvm.ptr, !llvm.ptr, i64) -> ()"#,
        r#""llvm.intr.memmove"(%a, %b, %size) <{isVolatile = false}> : (!llvm.ptr, !llvm.ptr, i64) -> ()"#,
        "%r = llvm.call @memset(%a, %int, %size) : (!llvm.ptr, i32, i64) -> !llvm.ptr",
        "%r = llvm.call @memcpy(%a, %b, %size) : (!llvm.ptr, !llvm.ptr, i64) -> !llvm.ptr",
        "%r = llvm.call @memmove(%a, %b, %size) : (!llvm.ptr, !llvm.ptr, i64) -> !llvm.ptr",
    ];
    for op in ops {
        assert_eq!(outcome_on_bytes(op, 4096).as_deref(), Ok(""), "{op}");
        assert_eq!(outcome_on_bytes(op, 64 << 20), Err(Reason::Limit), "{op}");
        let out_of_bounds = Err(Reason::Undefined(Ub::OutOfBounds));
        assert_eq!(outcome_on_bytes(op, (64 << 20) + 1), out_of_bounds, "{op}");
    }
}

#[test]
fn the_limit_on_steps_stops_one_large_copy_of_a_memref() {
    let text = "func.func @main() {
      %a = memref.alloc() : memref<$xi64>
      %b = memref.alloc() : memref<$xi64>
      memref.copy %a, %b : memref<$xi64> to memref<$xi64>
      return
    }";
    let copy = |count| outcome(&text.replace('$', count), |options| options.max_steps = 100);
    assert_eq!(copy("4096").as_deref(), Ok(""));
    assert_eq!(copy("8000000"), Err(Reason::Limit));
}

#[test]
fn a_run_is_cancelled_in_an_endless_loop_and_inside_an_op() {
    static CANCEL: AtomicBool = AtomicBool::new(false);
    for rest in LARGE_OPS
        .into_iter()
        .chain(["cf.br ^spin\n^spin:\ncf.br ^spin\n^never:"])
    {
        let text = format!(
            "func.func private @cancel()
            func.func @main() {{\ncall @cancel() : () -> ()\n{rest}\nreturn\n}}"
        );
        CANCEL.store(false, Relaxed);
        let mut extensions = Extensions::default();
        let cancel: Meaning = std::sync::Arc::new(|_, _, _| {
            CANCEL.store(true, Relaxed);
            Ok(Vec::new())
        });
        extensions.functions.insert("cancel".into(), cancel);
        let module = mliri_ir::parse(text).unwrap();
        let program = Program::extended(module, Target::default(), extensions).unwrap();
        let mut options = Options::default();
        options.cancel = Some(&CANCEL);
        let mut machine = Machine::new(&program, options);
        machine.start(program.entry(None).unwrap(), Vec::new());
        assert_eq!(
            machine.run_to_end().unwrap_err().reason(),
            Reason::Cancelled,
            "{rest}"
        );
    }
}
