//! Kernels with race detection: how time and memory grow with the threads, and what a second core
//! gains.

use criterion::{Criterion, criterion_group, criterion_main};
use mliri_interp::{BuiltIn, Launch, Machine, Options, Program, Target};
use rayon::ThreadPoolBuilder;

const BLOCK: u32 = 256;
/// The kernel, its threads, and the cores that it may use.
const RUNS: [(&str, u32, usize); 6] = [
    ("saxpy", 102_400, 1),
    ("saxpy", 1_024_000, 1),
    ("pairs", 262_144, 1),
    ("pairs", 262_144, 2),
    ("pairs_with_call", 262_144, 1),
    ("pairs_with_array", 262_144, 1),
];

fn launch(program: &Program, kernel: &str, threads: u32) {
    let mut machine = Machine::new(program, Options::default());
    let bytes: Vec<_> = (0..threads)
        .flat_map(|index| (index as f32).to_le_bytes())
        .collect();
    let buffers = [(); 2].map(|()| machine.buffer(&bytes).unwrap().into());
    let launch = Launch::new([threads / BLOCK, 1, 1], [BLOCK, 1, 1]);
    machine.start_kernel(program.entry(Some(kernel)).unwrap(), buffers.into(), launch);
    machine.run_to_end().unwrap();
}

fn grid(criterion: &mut Criterion) {
    let program = Program::new(
        mliri_ir::parse(include_str!("grid.mlir").to_owned()).unwrap(),
        Target::default(),
    )
    .unwrap();
    let mut group = criterion.benchmark_group("grid");
    group.sample_size(10);
    for (kernel, threads, cores) in RUNS {
        let pool = ThreadPoolBuilder::new().num_threads(cores).build().unwrap();
        group.bench_function(
            format!("{kernel}/{threads} threads/{cores} cores"),
            |bencher| {
                bencher.iter(|| pool.install(|| launch(&program, kernel, threads)));
            },
        );
    }
    // Only Linux tells.
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    status
        .lines()
        .filter_map(|line| line.strip_prefix("VmHWM:"))
        .for_each(|peak| println!("peak memory: {}", peak.trim()));
}

criterion_group!(benches, grid);
criterion_main!(benches);
