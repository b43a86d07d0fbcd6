//! The expected values are worked out from the specification's pseudocode.

mod accuracy;
mod control;
mod elementwise;
mod former_spellings;
mod tensors;

use crate::support::{assert_breaks_rule, run};

/// A `@main` that applies `tosa.{op}` to constants. `op` has `$` where the operands go, and each
/// operand is `elements : type`, without `dense<…>` and `tensor<…>`. A type `shape<N>` makes a shape.
fn program(op: &str, operands: &[&str], result: &str) -> String {
    let mut text = format!("func.func @main() -> tensor<{result}> {{\n");
    let mut names = Vec::new();
    let mut types = Vec::new();
    for (index, operand) in operands.iter().enumerate() {
        let (elements, ty) = operand.rsplit_once(" : ").unwrap();
        let (constant, held, ty) = match ty.strip_prefix("shape<") {
            Some(rank) => (
                "const_shape",
                format!("{}xindex", rank.trim_end_matches('>')),
                format!("!tosa.{ty}"),
            ),
            None => ("const", ty.to_owned(), format!("tensor<{ty}>")),
        };
        text += &format!(
            "%{index} = tosa.{constant} values(dense<{elements}> : tensor<{held}>) : () -> {ty}\n"
        );
        names.push(format!("%{index}"));
        types.push(ty);
    }
    let op = op.replace('$', &names.join(", "));
    let types = types.join(", ");
    format!(
        "{text}%r = tosa.{op} : ({types}) -> tensor<{result}> // here\nreturn %r : tensor<{result}>\n}}"
    )
}

/// `expected` is written as an operand is.
#[track_caller]
fn check(op: &str, operands: &[&str], expected: &str) {
    let (_, result) = expected.rsplit_once(" : ").unwrap();
    let wanted = run(&program("identity $", &[expected], result)).ending;
    assert!(wanted.is_ok(), "{wanted:?}");
    assert_eq!(run(&program(op, operands, result)).ending, wanted);
}

#[track_caller]
fn breaks(op: &str, operands: &[&str], result: &str, words: &str) {
    assert_breaks_rule(&program(op, operands, result), words);
}

/// The least and the greatest of what many seeds make of a result with one `f32`.
fn spread(op: &str, operands: &[&str], result: &str) -> [f32; 2] {
    let text = program(op, operands, result);
    let of_seed = |seed| {
        let mut options = mliri_interp::Options::default();
        options.seed = seed;
        let ending = crate::support::run_with(&text, Default::default(), options).ending;
        let bits: i32 = ending.unwrap().trim_matches(['[', ']']).parse().unwrap();
        f32::from_bits(bits as u32)
    };
    let mut values: Vec<_> = (0..24).map(of_seed).collect();
    values.sort_by(f32::total_cmp);
    [values[0], values[values.len() - 1]]
}

#[test]
fn a_huge_splat_as_a_zero_point_is_refused() {
    let zero = "0.0 : 9223372036854775807xf32";
    let operands = ["1.0 : 1x1x1xf32", "1.0 : 1x1x1xf32", zero, zero];
    let ending = format!("{:?}", run(&program("matmul $", &operands, "1x1x1xf32")));
    assert!(ending.contains("Limit"), "{ending}");
}
