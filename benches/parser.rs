//! Parsing and verifying about 2 MB of each kind of text.

use criterion::{BatchSize, Criterion, Throughput, criterion_group, criterion_main};
use mliri_ir::{parse, print};

fn repeated(count: usize, piece: impl Fn(usize) -> String) -> String {
    (0..count).map(piece).collect()
}

/// As lowering leaves them: loops over memref descriptors.
fn functions() -> String {
    const DESCRIPTOR: &str = "!llvm.struct<(ptr, ptr, i64, array<1 x i64>, array<1 x i64>)>";
    repeated(2_500, |index| {
        format!(
            "llvm.func @sum{index}(%arg0: {DESCRIPTOR}, %arg1: f32) -> f32 {{
  %0 = llvm.mlir.constant(0 : index) : i64
  %1 = llvm.mlir.constant(1 : index) : i64
  %2 = llvm.extractvalue %arg0[3, 0] : {DESCRIPTOR}
  llvm.br ^bb1(%0, %arg1 : i64, f32)
^bb1(%3: i64, %4: f32):
  %5 = llvm.icmp \"slt\" %3, %2 : i64
  llvm.cond_br %5, ^bb2, ^bb3
^bb2:
  %6 = llvm.extractvalue %arg0[1] : {DESCRIPTOR}
  %7 = llvm.getelementptr inbounds %6[%3] : (!llvm.ptr, i64) -> !llvm.ptr, f32
  %8 = llvm.load %7 {{alignment = 4 : i64}} : !llvm.ptr -> f32
  %9 = llvm.fadd %4, %8 : f32
  %10 = llvm.add %3, %1 overflow<nsw> : i64
  llvm.br ^bb1(%10, %9 : i64, f32)
^bb3:
  llvm.return %4 : f32
}}\n"
        )
    })
}

fn one_block() -> String {
    let body = repeated(50_000, |index| {
        format!("%v{} = llvm.add %v{index}, %v0 : i32\n", index + 1)
    });
    format!("llvm.func @f(%v0: i32) {{\n{body}llvm.return\n}}")
}

fn weights(elements: &str) -> String {
    format!(
        "llvm.mlir.global @w(dense<{elements}> : tensor<250000xf32>) : !llvm.array<250000 x f32>"
    )
}

fn benchmark(criterion: &mut Criterion) {
    let inputs = [
        ("custom form", functions()),
        ("generic form", print(&parse(functions()).unwrap())),
        ("one block", one_block()),
        (
            "hex weights",
            weights(&format!(
                "\"0x{}\"",
                repeated(250_000, |index| format!("{index:08X}"))
            )),
        ),
        (
            "decimal weights",
            weights(&format!(
                "[0.0{}]",
                repeated(249_999, |index| format!(", {index}.5"))
            )),
        ),
    ];
    let mut group = criterion.benchmark_group("parse");
    for (name, text) in inputs {
        group
            .throughput(Throughput::Bytes(text.len() as u64))
            .bench_function(name, |bencher| {
                bencher.iter_batched(
                    || text.clone(),
                    |text| parse(text).unwrap(),
                    BatchSize::LargeInput,
                );
            });
    }
    group.finish();
}

criterion_group!(benches, benchmark);
criterion_main!(benches);
