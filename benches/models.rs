//! One block of GPT-2 on 128 tokens, as JAX emits it and as IREE lowers that to `linalg`.

use criterion::{Criterion, criterion_group, criterion_main};
use mliri_interp::{BuiltIn, Machine, Options, Program, Target, Tensor, Value};
use mliri_ir::Type;
use mliri_semantics::Number;

const FORMS: [(&str, &str); 2] = [
    ("stablehlo", include_str!("gpt2_block.stablehlo.mlir")),
    ("linalg", include_str!("gpt2_block.linalg.mlir")),
];

/// Small weights of both signs, so that no activation saturates.
fn argument(ty: &Type) -> Value {
    let shape = ty.static_shape().unwrap();
    let shape: Vec<_> = shape.into_iter().map(|size| size as usize).collect();
    let weight = |index: usize| Ok(Number::from_f32(((index % 61) as f32 - 30.0) / 1024.0).into());
    Tensor::from_fn(&shape, weight).unwrap().into()
}

fn gpt2_block(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("gpt2_block");
    group.sample_size(10);
    for (name, text) in FORMS {
        let module = mliri_ir::parse(text.to_owned()).unwrap();
        let program = Program::new(module, Target::default()).unwrap();
        let entry = program.entry(None).unwrap();
        let parameters = entry.region(0).entry().unwrap().arguments();
        let arguments: Vec<_> = parameters.map(|value| argument(value.ty())).collect();
        group.bench_function(name, |bencher| {
            bencher.iter(|| {
                let mut machine = Machine::new(&program, Options::default());
                machine.start(entry, arguments.clone());
                machine.run_to_end().unwrap()
            });
        });
    }
}

criterion_group!(benches, gpt2_block);
criterion_main!(benches);
