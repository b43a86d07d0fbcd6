//! Each rule against an independent model, on seeded random inputs or on all inputs.

mod choices;
mod complex;
mod elementary;
mod floats;
mod formats;
mod integers;
mod numbers;
mod undef;

use mliri_semantics::float::{self, Format};
use mliri_semantics::{Cause, Env, Number};
use proptest::test_runner::{Config, RngSeed};

fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}

fn env() -> Env {
    Env::default()
}

fn cause(number: &Number) -> Option<Cause> {
    number.as_poison().map(|poison| poison.cause)
}

fn is_nan(format: Format, number: &Number) -> bool {
    float::to_f64(format, number).is_some_and(f64::is_nan)
}
