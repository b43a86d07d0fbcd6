//! The machine on both tiers: arithmetic, calls and memory; a structured loop beside its lowering;
//! and how the cost of steps and of allocations grows.

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use mliri_interp::{BuiltIn, Machine, Options, Program, Target, Tier, Value};

/// Runs `body` on `%i` from 0 up to the argument. It makes `%next` from `%sum`.
fn llvm_loop(declarations: &str, setup: &str, body: &str) -> String {
    format!(
        "{declarations}
        llvm.func @main(%n: i64) -> i64 {{
          %zero = llvm.mlir.constant(0 : i64) : i64
          %one = llvm.mlir.constant(1 : i64) : i64
          %last = llvm.mlir.constant(255 : i64) : i64
          {setup}
          llvm.br ^test(%zero, %zero : i64, i64)
        ^test(%i: i64, %sum: i64):
          %goes_on = llvm.icmp \"slt\" %i, %n : i64
          llvm.cond_br %goes_on, ^body, ^end
        ^body:
          {body}
          %after = llvm.add %i, %one : i64
          llvm.br ^test(%after, %next : i64, i64)
        ^end:
          llvm.return %sum : i64
        }}"
    )
}

fn arithmetic() -> String {
    llvm_loop(
        "",
        "",
        "%a = llvm.mul %i, %last : i64  %b = llvm.xor %a, %sum : i64  %next = llvm.lshr %b, %one : i64",
    )
}

fn calls() -> String {
    let callee = "llvm.func @add(%a: i64, %b: i64) -> i64 { %c = llvm.add %a, %b : i64  llvm.return %c : i64 }";
    llvm_loop(
        callee,
        "",
        "%next = llvm.call @add(%sum, %i) : (i64, i64) -> i64",
    )
}

/// What `--convert-scf-to-cf --convert-to-llvm` makes of `loop.mlir`, once its descriptor is folded
/// away.
fn memory() -> String {
    let body = "%at = llvm.and %i, %last : i64
      %to = llvm.getelementptr inbounds|nuw %cells[%at] : (!llvm.ptr, i64) -> !llvm.ptr, i64
      llvm.store %i, %to : i64, !llvm.ptr
      %from = llvm.getelementptr inbounds|nuw %cells[%at] : (!llvm.ptr, i64) -> !llvm.ptr, i64
      %cell = llvm.load %from : !llvm.ptr -> i64
      %next = llvm.add %sum, %cell : i64";
    llvm_loop(
        "",
        "%cells = llvm.alloca %one x !llvm.array<256 x i64> : (i64) -> !llvm.ptr",
        body,
    )
}

/// Nothing is freed, so the table of allocations grows.
fn allocations() -> String {
    let body = "%cell = llvm.call @malloc(%last) : (i64) -> !llvm.ptr
      llvm.store %i, %cell : i64, !llvm.ptr
      %next = llvm.load %cell : !llvm.ptr -> i64";
    llvm_loop("llvm.func @malloc(i64) -> !llvm.ptr", "", body)
}

fn workloads(criterion: &mut Criterion) {
    let all = [
        ("arithmetic", arithmetic()),
        ("calls", calls()),
        ("memory", memory()),
        ("scf_for", include_str!("loop.mlir").to_owned()),
        ("allocations", allocations()),
    ];
    for (name, text) in all {
        let mut group = criterion.benchmark_group(name);
        for (tier, iterations) in [
            (Tier::Block, 10_000),
            (Tier::Block, 100_000),
            (Tier::Reference, 10_000),
        ] {
            let mut target = Target::default();
            target.tier = tier;
            let program = Program::new(mliri_ir::parse(text.clone()).expect("it is valid"), target)
                .expect("it loads");
            let id = BenchmarkId::new(format!("{tier:?}"), iterations);
            group
                .throughput(Throughput::Elements(iterations))
                .bench_function(id, |bencher| {
                    bencher.iter(|| {
                        let mut machine = Machine::new(&program, Options::default());
                        machine.start(
                            program.entry(None).expect("it has a main"),
                            vec![Value::index(iterations as i64)],
                        );
                        machine.run_to_end().expect("it is defined")
                    });
                });
        }
    }
}

criterion_group!(benches, workloads);
criterion_main!(benches);
