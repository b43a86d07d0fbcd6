//! Saxpy as a DXSA shader and as a kernel of the gpu dialect, on one core.

use criterion::{Criterion, criterion_group, criterion_main};
use mliri_interp::{BuiltIn, Launch, Machine, MemRefs, Options, Program, Target, Tensor, Value};
use rayon::ThreadPoolBuilder;

const GROUP: u32 = 256;
const THREADS: u32 = 1024 * GROUP;
const SHADER: &str = include_str!("../docs/saxpy-shader.mlir");
const KERNEL: &str = "gpu.module @kernels {
  gpu.func @saxpy(%x: memref<?xf32>, %y: memref<?xf32>) kernel {
    %scale = arith.constant 2.5 : f32
    %index = gpu.global_id x
    %a = memref.load %x[%index] : memref<?xf32>
    %b = memref.load %y[%index] : memref<?xf32>
    %product = arith.mulf %scale, %a : f32
    %sum = arith.addf %product, %b : f32
    memref.store %sum, %y[%index] : memref<?xf32>
    gpu.return
  }
}";

fn launch(program: &Program) {
    let mut machine = Machine::new(program, Options::default());
    let entry = program.entry(None).unwrap();
    let one = 1f32.to_bits();
    let argument = |ty: &mliri_ir::Type| match ty.is_pointer() {
        true => machine
            .buffer(&one.to_le_bytes().repeat(THREADS as usize))
            .unwrap()
            .into(),
        false => machine
            .memref_argument(
                &Tensor::splat(&[THREADS as usize], Value::int(32, one.into())),
                ty,
            )
            .unwrap(),
    };
    let arguments = Program::signature(entry)
        .unwrap()
        .parameters
        .iter()
        .map(argument)
        .collect();
    machine.start_kernel(
        entry,
        arguments,
        Launch::new([THREADS / GROUP, 1, 1], [GROUP, 1, 1]),
    );
    machine.run_to_end().unwrap();
}

fn shader(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("saxpy");
    let pool = ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    group.sample_size(10);
    for (name, text) in [("dxsa", SHADER), ("gpu", KERNEL)] {
        let program =
            Program::new(mliri_ir::parse(text.to_owned()).unwrap(), Target::default()).unwrap();
        group.bench_function(name, |bencher| {
            bencher.iter(|| pool.install(|| launch(&program)))
        });
    }
}

criterion_group!(benches, shader);
criterion_main!(benches);
