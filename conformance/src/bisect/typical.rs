//! One input for a dispatch, like the tensors of a model.
//!
//! Code generation is not meant for the extremes that `diff` tries: its polynomial for `math.exp`
//! turns a NaN into poison. And a network hides a wrong value behind an infinity.

use std::ops::RangeInclusive;

use fastrand::Rng;
use mliri_interp::{BuiltIn, Ending, Machine, Options, Program, Tensor, Value, static_shape};
use mliri_ir::{Op, Type, TypeKind};
use mliri_semantics::float;

use crate::refinement::Argument;

/// The numbers that an input is drawn from.
struct Range {
    floats: RangeInclusive<f64>,
    integers: RangeInclusive<i64>,
}

/// The second is for a dispatch that takes a root or a logarithm, and the third for one that takes
/// indices.
const RANGES: [Range; 3] = [
    Range {
        floats: -1.0..=1.0,
        integers: -20..=20,
    },
    Range {
        floats: 0.25..=1.25,
        integers: 1..=3,
    },
    Range {
        floats: 0.25..=1.25,
        integers: 0..=1,
    },
];

/// The first input on which the function is defined and gives only finite floats. If there is
/// none, it is the last that was tried.
pub(super) fn input(
    program: &Program,
    function: Op<'_>,
    options: Options,
) -> Option<Vec<Argument>> {
    let signature = Program::signature(function)?;
    let mut rng = Rng::with_seed(options.seed);
    let mut input = Vec::new();
    for range in &RANGES {
        let draw = |ty: &Type| {
            Some(Argument::new(
                tensor(program, ty, range, &mut rng)?,
                ty.clone(),
            ))
        };
        input = signature
            .parameters
            .iter()
            .map(draw)
            .collect::<Option<_>>()?;
        let mut machine = Machine::new(program, options);
        machine.start(function, input.iter().map(|it| it.value.clone()).collect());
        if let Ok(Ending::Returned(results)) = machine.run_to_end()
            && results
                .iter()
                .zip(&signature.results)
                .all(|(result, ty)| is_finite(result, ty))
        {
            break;
        }
    }
    Some(input)
}

fn tensor(program: &Program, ty: &Type, range: &Range, rng: &mut Rng) -> Option<Value> {
    let shape = static_shape(ty, program.layout())?;
    let tensor = Tensor::from_fn(&shape, |_| Ok(element(ty.lane(), range, rng)));
    Some(tensor.ok()?.into())
}

fn element(ty: &Type, range: &Range, rng: &mut Rng) -> Value {
    match ty.kind() {
        TypeKind::Complex(part) => {
            Value::from_fields(vec![element(part, range, rng), element(part, range, rng)])
        }
        &TypeKind::Float(format) => {
            let (least, greatest) = range.floats.clone().into_inner();
            float::from_f64(format, least + rng.f64() * (greatest - least)).into()
        }
        _ => Value::int(
            ty.bit_width().unwrap_or(64),
            rng.i64(range.integers.clone()),
        ),
    }
}

/// An element that the dispatch leaves unwritten counts as finite.
fn is_finite(result: &Value, ty: &Type) -> bool {
    let (Some(format), Ok(tensor)) = (ty.lane().float_format(), result.tensor()) else {
        return true;
    };
    let mut values = tensor
        .iter()
        .filter_map(|lane| float::to_f64(format, lane.number().ok()?));
    values.all(f64::is_finite)
}
