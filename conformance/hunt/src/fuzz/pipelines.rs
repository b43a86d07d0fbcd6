//! Pipelines for each language.

use std::collections::BTreeSet;

use fastrand::Rng;
use mliri_conformance::{Compiler, Failure};

use super::passes::Catalogue;
use crate::generator::{Theme, pick};
use crate::language::Language;

/// The passes of `opt` that work on a function. One that is repeated is drawn more often.
const FUNCTION_PASSES: &str = "instcombine<no-verify-fixpoint> instcombine<no-verify-fixpoint> \
    instsimplify aggressive-instcombine vector-combine reassociate nary-reassociate early-cse gvn \
    newgvn gvn-hoist gvn-sink sccp correlated-propagation constraint-elimination jump-threading \
    simplifycfg simplifycfg<switch-to-lookup;hoist-common-insts;sink-common-insts> bdce adce \
    div-rem-pairs float2int slsr sroa dse memcpyopt mldst-motion sink scalarizer slp-vectorizer \
    load-store-vectorizer loop-unroll loop-vectorize loop-load-elim loop-mssa(licm) \
    loop-mssa(simple-loop-unswitch<nontrivial>) loop(indvars) loop(loop-idiom) \
    loop(loop-deletion) loop(loop-rotate) loop(loop-reduce)";
const MODULE_PASSES: &str =
    "ipsccp deadargelim cgscc(inline) cgscc(function-attrs) cgscc(argpromotion) attributor";
/// Without a target, `opt` finds no vector worth making.
const TRIPLE: &str = "-mtriple=x86_64-unknown-linux-gnu";

pub(super) enum Pipelines {
    /// The user's.
    Given(Vec<String>),
    Mlir(Catalogue),
    LlvmIr,
    Triton,
}

impl Pipelines {
    /// With no flags in `given`, pipelines are drawn.
    pub fn new(
        compiler: &Compiler,
        language: Language,
        given: Vec<String>,
    ) -> Result<Self, Failure> {
        compiler.run(language.empty_program(), &given)?;
        Ok(match language {
            _ if !given.is_empty() => Self::Given(given),
            Language::Mlir => Self::Mlir(Catalogue::of(compiler)?),
            Language::LlvmIr => Self::LlvmIr,
            Language::Triton => {
                compiler.run(language.empty_program(), &["--triton-pipeline"])?;
                Self::Triton
            }
        })
    }

    /// Those of one round, whose programs have these ops. Mutants have no theme.
    pub fn draw(
        &self,
        ops: &BTreeSet<String>,
        theme: Option<Theme>,
        rng: &mut Rng,
    ) -> Vec<Vec<String>> {
        match self {
            Self::Given(flags) => vec![flags.clone()],
            Self::Mlir(catalogue) => catalogue.draw(ops, theme.map_or(&[], Theme::dialects), rng),
            // Each program takes a process of its own, so there are few and long pipelines.
            Self::LlvmIr => {
                let level = pick(rng, &["-O2", "-O3"]);
                vec![
                    vec![TRIPLE.into(), level.into()],
                    vec![TRIPLE.into(), passes_of_opt(rng)],
                ]
            }
            Self::Triton => vec![vec![triton_pipeline(rng)]],
        }
    }
}

fn passes_of_opt(rng: &mut Rng) -> String {
    let draw = |_| match rng.u32(..6) {
        0 => pick(rng, &Vec::from_iter(MODULE_PASSES.split_whitespace())).to_owned(),
        _ => format!(
            "function({})",
            pick(rng, &Vec::from_iter(FUNCTION_PASSES.split_whitespace()))
        ),
    };
    format!("-passes={}", Vec::from_iter((0..8).map(draw)).join(","))
}

/// The flag of `mliri-triton-opt`.
fn triton_pipeline(rng: &mut Rng) -> String {
    format!(
        "--triton-pipeline=capability={} num-warps={} num-stages={}",
        pick(rng, &[80, 90, 90, 100, 120]),
        pick(rng, &[1, 2, 4, 4, 4, 8]),
        rng.u32(1..=4)
    )
}
