//! Judging inputs on one core, and bisecting a log.

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use mliri_conformance::{Settings, bisect, read_log, refines};
use mliri_interp::{BuiltIn, Program, Target};

const INPUTS: u64 = 100_000;
const PASSES: usize = 15;

fn scalar_inputs(criterion: &mut Criterion) {
    let load = |body: &str| {
        let text = format!("func.func @f(%x: i32, %y: i32) -> i32 {{\n{body}\nreturn %r : i32\n}}");
        Program::new(mliri_ir::parse(text).unwrap(), Target::default()).unwrap()
    };
    let before = load(
        "%a = arith.andi %x, %y : i32\n%o = arith.ori %x, %y : i32\n%r = arith.addi %a, %o : i32",
    );
    let after = load("%r = arith.addi %x, %y : i32");
    let settings = Settings::default().with_inputs(INPUTS);
    let one_core = rayon::ThreadPoolBuilder::new()
        .num_threads(1)
        .build()
        .unwrap();
    criterion
        .benchmark_group("diff")
        .throughput(Throughput::Elements(INPUTS))
        .bench_function("scalar", |bencher| {
            bencher.iter(|| {
                assert_eq!(
                    one_core
                        .install(|| refines(&before, &after, &settings))
                        .unwrap()
                        .tally
                        .refined,
                    INPUTS
                )
            });
        });
}

/// Each pass changes the text, and the last the result.
fn log_of_passes(criterion: &mut Criterion) {
    let stage = |pass: usize| {
        format!(
            "module {{
  func.func @main() {{
    %zero{pass} = arith.constant 0 : index
    %m = memref.alloca() : memref<64xindex>
    affine.for %i = 0 to 64 {{
      affine.store %i, %m[%i] : memref<64xindex>
    }}
    %sum = affine.for %i = 0 to {} iter_args(%s = %zero{pass}) -> index {{
      %e = affine.load %m[%i] : memref<64xindex>
      %t = arith.addi %s, %e : index
      affine.yield %t : index
    }}
    vector.print %sum : index
    return
  }}
}}",
            64 - pass / PASSES
        )
    };
    let dump = |pass| {
        format!(
            "// -----// IR Dump After Pass (pass-{pass}) //----- //\n{}\n\n",
            stage(pass)
        )
    };
    let (input, log): (_, String) = (stage(0), (1..=PASSES).map(dump).collect());
    criterion
        .benchmark_group("bisect")
        .bench_function("log", |bencher| {
            bencher.iter(|| {
                let bisection = bisect(
                    read_log(&log, Some(&input)).unwrap().stages,
                    Target::default(),
                    &Settings::default(),
                );
                assert_eq!(bisection.unwrap().culprit.unwrap().after, PASSES);
            });
        });
}

criterion_group!(benches, scalar_inputs, log_of_passes);
criterion_main!(benches);
