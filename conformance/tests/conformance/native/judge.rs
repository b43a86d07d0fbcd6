//! Whether a native result is one that mliri allows.

use std::collections::BTreeMap;
use std::fmt;

use mliri_interp::{Program, Tier};
use mliri_ir::Type;
use mliri_semantics::float::{self, Classes, Format};
use mliri_semantics::{Choice, Number};

use super::departures::departure;
use crate::kernel::{Caller, Kernel, TIERS, list, scalar_types};

/// How many seeds are tried for a native result that seed 0 does not give.
const SEEDS: u64 = 200;

/// How far the host's library function may be from ours, in units in the last place.
fn tolerance(format: Format) -> u128 {
    if format.width() == 16 { 1 } else { 4 }
}

/// From best to worst, so that an input's verdict is the greatest among its lanes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Verdict {
    /// Undefined behaviour, poison or an arbitrary value: there is nothing to compare.
    Open,
    Same,
    OtherNan,
    OtherSeed,
    /// By this many units in the last place.
    Near(u128),
    /// With what LLVM does there.
    Departure(&'static str),
    Mismatch,
}

#[derive(Default)]
pub struct Tally {
    counts: BTreeMap<Verdict, u64>,
    /// The first of each kernel.
    mismatches: BTreeMap<String, String>,
}

/// mliri's answer under seed 0, and the kinds of choice that went into it.
struct Answer {
    input: Vec<Number>,
    output: Vec<Number>,
    choices: Vec<Choice>,
}

fn is_nan(format: Format, number: &Number) -> bool {
    float::classify(format, number).is_some_and(|class| class.intersects(Classes::NAN))
}

/// How many steps lie between two floats of one sign.
fn distance(format: Format, a: &Number, b: &Number) -> Option<u128> {
    let ordinal = |number: &Number| match format {
        Format::F80 => number
            .extract(0, 63)
            .concat(&number.extract(64, 16))
            .to_u128(),
        _ => number.to_u128(),
    };
    Some(ordinal(a)?.abs_diff(ordinal(b)?)).filter(|_| !is_nan(format, a) && !is_nan(format, b))
}

fn are_nans(ty: &Type, a: &Number, b: &Number) -> bool {
    ty.float_format()
        .is_some_and(|format| is_nan(format, a) && is_nan(format, b))
}

impl Answer {
    fn judge_lane(
        &self,
        kernel: &Kernel,
        program: &Program,
        lane: usize,
        ty: &Type,
        native: &Number,
    ) -> Verdict {
        let own = &self.output[lane];
        let chose = |kind| self.choices.contains(&kind);
        let near = || {
            let format = ty.float_format().filter(|_| chose(Choice::Approximation))?;
            distance(format, own, native).filter(|&distance| distance <= tolerance(format))
        };
        let under = |seed| {
            Some(
                Caller::new(kernel, program, seed)
                    .call(&self.input)
                    .ok()?
                    .swap_remove(lane),
            )
        };
        let mut others = (1..=SEEDS)
            .filter(|_| !self.choices.is_empty())
            .filter_map(under);
        let is_arbitrary = chose(Choice::Freeze) || chose(Choice::Unspecified);
        if !own.is_defined() {
            Verdict::Open
        } else if own == native {
            Verdict::Same
        } else if chose(Choice::NanPayload) && are_nans(ty, own, native) {
            Verdict::OtherNan
        } else if let Some(distance) = near() {
            Verdict::Near(distance)
        } else if is_arbitrary && others.clone().any(|other| other != *own) {
            Verdict::Open
        } else if others.any(|other| {
            other == *native || !are_nans(ty, own, native) && are_nans(ty, &other, native)
        }) {
            Verdict::OtherSeed
        } else {
            Verdict::Mismatch
        }
    }
}

impl Tally {
    /// Runs the inputs on both tiers, and through `run_natively` those that are not undefined.
    pub fn judge(
        &mut self,
        kernel: &Kernel,
        inputs: impl Iterator<Item = Vec<Number>>,
        run_natively: impl Fn(&[&[Number]]) -> Vec<Vec<Number>>,
    ) {
        let programs = TIERS.map(|tier| kernel.load(tier));
        let [mut reference, mut block] = programs
            .each_ref()
            .map(|program| Caller::new(kernel, program, 0));
        let mut answers = Vec::new();
        for input in inputs {
            let before = reference.chooser().clone();
            let output = reference.call(&input);
            assert_eq!(
                output,
                block.call(&input),
                "the tiers disagree on {kernel} of {input:?}"
            );
            let made = reference
                .chooser()
                .asked()
                .filter(|&(kind, count)| count > before.count(kind));
            match output {
                Ok(output) => answers.push(Answer {
                    input,
                    output,
                    choices: made.map(|(kind, _)| kind).collect(),
                }),
                Err(_) => *self.counts.entry(Verdict::Open).or_default() += 1,
            }
        }
        if answers.is_empty() {
            return;
        }
        let natives = run_natively(
            &answers
                .iter()
                .map(|answer| &answer.input[..])
                .collect::<Vec<_>>(),
        );
        let types = scalar_types(&kernel.result);
        let program = kernel.load(Tier::Reference);
        for (answer, native) in answers.iter().zip(natives) {
            let lanes = types.iter().zip(&native).enumerate();
            let worst = lanes
                .map(|(lane, (ty, native))| answer.judge_lane(kernel, &program, lane, ty, native))
                .max();
            let verdict = match worst.unwrap() {
                Verdict::Mismatch => {
                    departure(kernel, &answer.input).map_or(Verdict::Mismatch, Verdict::Departure)
                }
                verdict => verdict,
            };
            *self.counts.entry(verdict).or_default() += 1;
            if verdict == Verdict::Mismatch {
                let [input, own, native] =
                    [&answer.input, &answer.output, &native].map(|numbers| hexadecimal(numbers));
                self.mismatches
                    .entry(kernel.to_string())
                    .or_insert(format!("of {input} is {own}, natively {native}"));
            }
        }
    }

    pub fn assert_no_mismatch(&self) {
        let lines: Vec<_> = self
            .mismatches
            .iter()
            .map(|(kernel, example)| format!("{kernel} {example}"))
            .collect();
        assert!(lines.is_empty(), "{}", lines.join("\n"));
        assert!(
            self.counts.contains_key(&Verdict::Same),
            "nothing was compared"
        );
    }
}

fn hexadecimal(numbers: &[Number]) -> String {
    list(numbers.iter().map(|number| {
        number
            .to_biguint()
            .map_or("poison".into(), |bits| format!("{bits:#x}"))
    }))
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} inputs", self.counts.values().sum::<u64>())?;
        self.counts.iter().try_for_each(|(verdict, count)| {
            write!(f, "\n{count:>12} ")?;
            match verdict {
                Verdict::Open => f.write_str("undefined, poison or arbitrary"),
                Verdict::Same => f.write_str("the same bits"),
                Verdict::OtherNan => f.write_str("another NaN"),
                Verdict::OtherSeed => f.write_str("the result of another seed"),
                Verdict::Near(distance) => write!(f, "a library function, {distance} ulp apart"),
                Verdict::Departure(what) => write!(f, "LLVM departs from LangRef: {what}"),
                Verdict::Mismatch => f.write_str("MISMATCH"),
            }
        })
    }
}
