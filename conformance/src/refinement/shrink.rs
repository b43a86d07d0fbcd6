//! Making the input of a mismatch simpler, and its caller more ordinary.

use std::time::{Duration, Instant};

use dashu_int::IBig;
use dashu_int::ops::BitTest;
use mliri_interp::Value;
use mliri_semantics::{Number, float};

use super::Input;
use super::interface::Interface;
use super::judge::{Evidence, Judge, Patience};
use super::leaves::{self, Leaf};
use super::pace::weight;

const MAX_ATTEMPTS: u32 = 2_000;
const MAX_STEPS: u64 = 1 << 24;
const LEAST_TIME: Duration = Duration::from_secs(1);

type Found = (Input, Box<Evidence>);

/// Values to try in place of `number`, the simplest first. Each is simpler than it, so shrinking
/// ends.
fn simpler(leaf: Leaf, number: &Number) -> Vec<Number> {
    let mut candidates: Vec<_> = match leaf {
        Leaf::Float(format) => {
            let whole = float::to_f64(format, number)
                .filter(|value| value.is_finite())
                .map(f64::trunc);
            [0.0, 1.0, -1.0, 2.0]
                .into_iter()
                .chain(whole)
                .map(|value| float::from_f64(format, value))
                .collect()
        }
        Leaf::Integer(width) => {
            let value = number.to_bigint().unwrap_or_default();
            let closer = (1..=value.bit_len()).map(|shift| &value - &value / (IBig::ONE << shift));
            let small = [0, 1, -1]
                .into_iter()
                .map(|value| Number::from_i64(width, value));
            small
                .chain(
                    closer
                        .take(64)
                        .map(|value| Number::from_bigint(width, &value)),
                )
                .collect()
        }
        Leaf::Pointer => Vec::new(),
    };
    candidates.truncate(
        candidates
            .iter()
            .position(|candidate| candidate == number)
            .unwrap_or(usize::MAX),
    );
    candidates
}

struct Shrinker<'a, 'p> {
    judge: &'a mut Judge<'p>,
    interface: &'a Interface<'a>,
    patience: Patience,
    best: Found,
    attempts: u32,
    steps: u64,
    started: Instant,
    time_limit: Duration,
}

impl Shrinker<'_, '_> {
    fn is_spent(&self) -> bool {
        self.attempts >= MAX_ATTEMPTS
            || self.steps >= MAX_STEPS
            || self.started.elapsed() > self.time_limit
    }

    /// Gives the value at a position among those of the input these scalars, if the mismatch stays.
    fn attempt(&mut self, position: usize, scalars: &[Value]) -> bool {
        let mut input = self.best.0.clone();
        let Some((value, ty)) = input.values_mut(self.interface).nth(position) else {
            return false;
        };
        let Ok(simpler) = leaves::from_list(scalars.to_vec(), value, ty, self.interface.layout)
        else {
            return false;
        };
        *value = simpler;
        self.try_input(input)
    }

    /// Keeps the input if the mismatch stays on its rung, or needs less of the caller.
    fn try_input(&mut self, input: Input) -> bool {
        if self.is_spent() {
            return false;
        }
        let trial = self.judge.judge(&input, self.patience);
        self.attempts += 1;
        self.steps +=
            trial.steps.iter().sum::<u64>() + trial.other_steps + weight(self.interface, &input);
        let need_count = |input: &Input| input.needs(self.interface).len();
        let evidence = trial.evidence.filter(|evidence| {
            evidence.first().rung == self.best.1.first().rung
                || need_count(&input) < need_count(&self.best.0)
        });
        evidence
            .map(|evidence| self.best = (input, evidence))
            .is_some()
    }

    /// Takes away each quirk, and each change of a global, that the mismatch does not need.
    fn caller(&mut self) {
        for position in (0..self.best.0.quirks.len()).rev() {
            let mut input = self.best.0.clone();
            input.quirks.remove(position);
            self.try_input(input);
        }
        for position in (0..self.best.0.globals.len()).rev() {
            let mut input = self.best.0.clone();
            if !input.globals.remove(position).is_external {
                self.try_input(input);
            }
        }
    }

    fn value(&mut self, position: usize) {
        let mut scalars = Vec::new();
        let Some((value, ty)) = self.best.0.values_mut(self.interface).nth(position) else {
            return;
        };
        let pattern = leaves::of_type(ty, self.interface.layout).unwrap_or_default();
        leaves::flatten(value, &mut |leaf| scalars.push(leaf.clone()));
        let cleared = |scalar: &Value| {
            scalar
                .number()
                .map_or(scalar.clone(), |number| Number::zero(number.width()).into())
        };
        let mut span = scalars.len();
        while span > 1 {
            for start in (0..scalars.len()).step_by(span) {
                if self.is_spent() {
                    return;
                }
                let part = start..scalars.len().min(start + span);
                let mut other: Vec<_> = scalars[part.clone()].iter().map(cleared).collect();
                if other != scalars[part.clone()] {
                    scalars[part.clone()].swap_with_slice(&mut other);
                    if !self.attempt(position, &scalars) {
                        scalars[part].swap_with_slice(&mut other);
                    }
                }
            }
            span = span.div_ceil(2);
        }
        let mut index = 0;
        while index < scalars.len() && !self.is_spent() {
            let original = scalars[index].clone();
            let candidates = original
                .number()
                .map(|number| simpler(pattern[index % pattern.len()], number));
            let has_shrunk = candidates.unwrap_or_default().into_iter().any(|candidate| {
                scalars[index] = candidate.into();
                self.attempt(position, &scalars)
            });
            if !has_shrunk {
                scalars[index] = original;
                index += 1;
            }
        }
    }
}

pub(super) fn shrink(
    judge: &mut Judge<'_>,
    interface: &Interface<'_>,
    found: Found,
    patience: Patience,
    time_limit: Duration,
) -> Found {
    let mut shrinker = Shrinker {
        judge,
        interface,
        patience,
        best: found,
        attempts: 0,
        steps: 0,
        started: Instant::now(),
        time_limit: time_limit.max(LEAST_TIME),
    };
    loop {
        let last: Vec<_> = shrinker.best.0.values().cloned().collect();
        shrinker.caller();
        for position in 0..last.len() {
            shrinker.value(position);
        }
        if shrinker.best.0.values().eq(&last) || shrinker.is_spent() {
            return shrinker.best;
        }
    }
}
