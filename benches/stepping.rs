//! What watching a run costs, and how long a step back takes late in a long run.

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use mliri_interp::{BuiltIn, Machine, Options, Program, Target, Tier, Timeline, Value};

fn load() -> Program {
    let mut target = Target::default();
    target.tier = Tier::Stepping;
    Program::new(
        mliri_ir::parse(include_str!("loop.mlir").into()).unwrap(),
        target,
    )
    .unwrap()
}

fn started(program: &Program, ops: u64) -> Machine<'_> {
    let mut machine = Machine::new(program, Options::default());
    machine.start(
        program.entry(None).unwrap(),
        vec![Value::index(ops as i64 / 5)],
    );
    machine
}

fn watching(criterion: &mut Criterion) {
    const OPS: u64 = 100_000;
    let program = load();
    let mut group = criterion.benchmark_group("watching");
    group.throughput(Throughput::Elements(OPS));
    group.bench_function("plain", |bencher| {
        bencher.iter(|| started(&program, OPS).run_to_end().unwrap())
    });
    group.bench_function("stepped", |bencher| {
        bencher.iter(|| {
            Timeline::new(started(&program, OPS), Default::default())
                .forward(&mut |_: &mut Machine<'_>| false, |_| true)
        });
    });
    group.bench_function("observed", |bencher| {
        bencher.iter(|| {
            let mut machine = started(&program, OPS);
            machine.settle();
            std::iter::from_fn(|| machine.step_observed()).count()
        });
    });
}

fn going_back(criterion: &mut Criterion) {
    let program = load();
    let mut late = None;
    criterion
        .benchmark_group("going back")
        .sample_size(10)
        .bench_function("one step, 100 million ops in", |bencher| {
            let timeline = late.get_or_insert_with(|| {
                let mut timeline =
                    Timeline::new(started(&program, 100_000_000), Default::default());
                timeline.forward(&mut |_: &mut Machine<'_>| false, |_| true);
                timeline
            });
            bencher.iter(|| timeline.backward(&mut |_: &mut Machine<'_>| true));
        });
}

criterion_group!(benches, watching, going_back);
criterion_main!(benches);
