//! A pipelined product of 256 × 256 matrices as a Mosaic GPU kernel, before and after its lowering.

use criterion::{Criterion, criterion_group, criterion_main};
use mliri_interp::{BuiltIn, Machine, Options, Program, Target};

const FORMS: [(&str, &str); 2] = [
    ("dialect", include_str!("../examples/mosaic/matmul.mlir")),
    (
        "lowered",
        include_str!("../examples/mosaic/matmul.lowered.mlir"),
    ),
];

fn matmul(criterion: &mut Criterion) {
    // Halves from 1 to 2.
    let factor: Vec<u8> = (0..256 * 256)
        .flat_map(|index: u32| (0x3C00 + (index % 1021) as u16).to_le_bytes())
        .collect();
    let mut group = criterion.benchmark_group("mosaic/matmul");
    for (name, text) in FORMS {
        let program =
            Program::new(mliri_ir::parse(text.to_owned()).unwrap(), Target::default()).unwrap();
        group.sample_size(10).bench_function(name, |bencher| {
            bencher.iter(|| {
                let mut machine = Machine::new(&program, Options::default());
                let buffers = [
                    machine.buffer(&factor),
                    machine.buffer(&factor),
                    machine.zeroed_buffer(256 * 256 * 4),
                ];
                mliri_interp::start_mosaic(
                    &mut machine,
                    program.entry(None).unwrap(),
                    &buffers.map(|buffer| buffer.unwrap().into()),
                )
                .unwrap();
                machine.run_to_end().unwrap()
            });
        });
    }
}

criterion_group!(benches, matmul);
criterion_main!(benches);
