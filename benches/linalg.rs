//! Structured ops on 256 × 256 tensors.

use criterion::{Criterion, criterion_group, criterion_main};
use mliri_interp::{BuiltIn, Machine, Options, Program, Target};

const OPS: [(&str, &str); 3] = [
    (
        "matmul",
        "linalg.matmul ins(%a, %a : !t, !t) outs(%a : !t) -> !t",
    ),
    (
        "transpose",
        "linalg.transpose ins(%a : !t) outs(%a : !t) permutation = [1, 0]",
    ),
    (
        "map",
        "linalg.map ins(%a : !t) outs(%a : !t) (%x: f32, %old: f32) {
          %square = arith.mulf %x, %x : f32
          %sum = arith.addf %square, %x : f32
          linalg.yield %sum : f32
        }",
    ),
];

fn linalg(criterion: &mut Criterion) {
    let bytes = (0..256 * 256).flat_map(|index| (index as f32 / 7.0).to_le_bytes());
    let elements: String = bytes.map(|byte| format!("{byte:02X}")).collect();
    for (name, op) in OPS {
        let text = format!(
            r#"!t = tensor<256x256xf32>
            func.func @main() -> !t {{
              %a = arith.constant dense<"0x{elements}"> : !t
              %result = {op}
              return %result : !t
            }}"#
        );
        let program = Program::new(mliri_ir::parse(text).unwrap(), Target::default()).unwrap();
        criterion.bench_function(&format!("linalg/{name}"), |bencher| {
            bencher.iter(|| {
                let mut machine = Machine::new(&program, Options::default());
                machine.start(program.entry(None).unwrap(), Vec::new());
                machine.run_to_end().unwrap()
            });
        });
    }
}

criterion_group!(benches, linalg);
criterion_main!(benches);
