//! Updating a tensor in a loop. The time for each element must not grow with the tensor, which is
//! moved, not copied.

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use mliri_interp::{BuiltIn, Machine, Options, Program, Target, Value};

const UPDATES: [(&str, &str); 3] = [
    ("insert", "%next = tensor.insert %i into %t[%i] : tensor<?xindex>"),
    (
        "insert_slice",
        "%part = tensor.from_elements %i : tensor<1xindex>
        %next = tensor.insert_slice %part into %t[%i] [1] [1] : tensor<1xindex> into tensor<?xindex>",
    ),
    (
        "extract_then_insert_under_if",
        "%old = tensor.extract %t[%zero] : tensor<?xindex>
        %is_later = arith.cmpi sge, %i, %zero : index
        %next = scf.if %is_later -> tensor<?xindex> {
          %changed = tensor.insert %i into %t[%i] : tensor<?xindex>
          scf.yield %changed : tensor<?xindex>
        } else {
          scf.yield %t : tensor<?xindex>
        }",
    ),
];

fn filling_loop(update: &str) -> Program {
    let text = format!(
        "func.func @main(%len: index) -> tensor<?xindex> {{
          %zero = arith.constant 0 : index
          %one = arith.constant 1 : index
          %empty = tensor.empty(%len) : tensor<?xindex>
          %full = scf.for %i = %zero to %len step %one iter_args(%t = %empty) -> tensor<?xindex> {{
            {update}
            scf.yield %next : tensor<?xindex>
          }}
          return %full : tensor<?xindex>
        }}"
    );
    Program::new(
        mliri_ir::parse(text).expect("the program is valid"),
        Target::default(),
    )
    .expect("it loads")
}

fn updates(criterion: &mut Criterion) {
    for (name, update) in UPDATES {
        let program = filling_loop(update);
        let mut group = criterion.benchmark_group(name);
        for len in [1_000, 100_000] {
            group.throughput(Throughput::Elements(len)).bench_function(
                BenchmarkId::from_parameter(len),
                |bencher| {
                    bencher.iter(|| {
                        let mut machine = Machine::new(&program, Options::default());
                        machine.start(
                            program.entry(None).expect("it has a main"),
                            vec![Value::index(len as i64)],
                        );
                        machine.run_to_end().expect("it is defined")
                    });
                },
            );
        }
    }
}

criterion_group!(benches, updates);
criterion_main!(benches);
