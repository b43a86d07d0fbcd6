//! The evidence for mliri's semantics. `docs/evidence.md` describes it.

mod accuracy;
mod bisection;
mod callers;
mod environments;
mod events;
mod flags;
mod halves;
mod inputs;
mod iree_logs;
mod kernel;
mod llvm_logs;
mod lockstep;
mod lockstep_shaders;
mod logs;
mod native;
mod open_questions;
mod predicated;
mod refinement;
mod regrouping;
mod status;
mod tiers;
mod verdicts;

use proptest::test_runner::{Config, RngSeed};

fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}
