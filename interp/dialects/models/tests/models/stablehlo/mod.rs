mod control;
mod elementwise;
mod expectations;
mod moving;
mod numerical;
mod processes;
mod reducing;
mod verifier;

use crate::support::assert_returns;

/// A `@main` that returns `%r`. Each line of `body` that reads `%name = literal : type` is a
/// constant, and `T<…>` stands for `tensor<…>`.
fn main(result: &str, body: &str) -> String {
    with_symbols("", result, body)
}

/// As [`main`], after other functions.
fn with_symbols(symbols: &str, result: &str, body: &str) -> String {
    let text =
        format!("{symbols}\nfunc.func @main() -> {result} {{\n{body}\nreturn %r : {result}\n}}");
    let lines: Vec<_> = text.lines().map(spell_constant).collect();
    lines.join("\n").replace("T<", "tensor<")
}

fn spell_constant(line: &str) -> String {
    if let Some((name, rest)) = line.split_once(" = ")
        && let Some((literal, ty)) = rest.rsplit_once(" : ")
        && name.trim().starts_with('%')
        && (literal.starts_with(['[', '(', '-', '$'])
            || literal.starts_with(|c: char| c.is_ascii_digit()))
    {
        return format!("{name} = stablehlo.constant dense<{literal}> : {ty}");
    }
    line.into()
}

/// `%r` is within `1e-4` of the literal, or for integers equal to it.
#[track_caller]
fn assert_gives(ty: &str, body: &str, expected: &str) {
    let is_float = ty.contains('f');
    let check = if is_float {
        "expect_almost_eq_const"
    } else {
        "expect_eq_const"
    };
    let body = format!(
        "{}\ncheck.{check} %it, dense<{expected}> : {ty}\n%r = 1 : T<i8>",
        body.replace("%r ", "%it ").replace("%r,", "%it,")
    );
    assert_returns(&main("T<i8>", &body), "[1]");
}

/// What `main` returns with each of the first seeds, without repeats.
fn outcomes(text: &str) -> Vec<String> {
    let mut outcomes: Vec<_> = (0..24)
        .map(|seed| {
            let mut options = mliri_interp::Options::default();
            options.seed = seed;
            let run = crate::support::run_with(text, mliri_interp::Target::default(), options);
            run.ending.unwrap()
        })
        .collect();
    outcomes.sort();
    outcomes.dedup();
    outcomes
}

/// The region of a reduction by one op.
fn combine(op: &str, lane: &str) -> String {
    format!(
        "({{ ^bb0(%lhs: T<{lane}>, %rhs: T<{lane}>): %both = stablehlo.{op} %lhs, %rhs : T<{lane}>
            stablehlo.return %both : T<{lane}> }})"
    )
}
