//! Whether the program before could have done what the program after did, had it chosen otherwise.
//!
//! A few small choices are enumerated. Otherwise it is run again as a series of witnesses: under
//! other seeds, with its approximate results moved, with its chosen bits unknown, and at other
//! addresses. A float is excused if a witness gives it, or if it lies within their spread. A
//! difference stands if no witness moves that scalar, or if it is a float far outside the spread.

mod weighing;

use std::ops::Range;

use mliri_interp::{Kind, Machine};
use mliri_semantics::float::{self, Format};
use mliri_semantics::{Choice, Chooser, Strategy};

use super::Input;
use super::execution::{Observation, Runner, Subject};
use super::judge::Judgement;
use super::ladder::{self, Difference, Site};
use super::leaves::Leaf;
use super::output::Printed;

/// Enumeration stops at this many paths, or steps in all.
const MAX_PATHS: u64 = 1 << 12;
const MAX_PATH_STEPS: u64 = 1 << 24;
const SAMPLES: u64 = 16;
/// Eight runs at each of these: by how many units in the last place results move, and how many
/// times the spread that this causes is allowed. Small moves are often lost in a later rounding.
const PERTURBATIONS: [(i8, f64); 2] = [(1, 4.0), (8, 2.0)];
const SAMPLED_SPREADS: f64 = 4.0;
/// Together they change most bits of an address.
const PADDINGS: [u64; 2] = [0x5555, 0x2_AAA8];

/// Choices whose alternatives are all that an implementation may do.
fn is_listed_in_full(kind: Choice) -> bool {
    use Choice::{FixedPointRounding, Freeze, NanPayload, SignalingNan, ZeroSign};
    matches!(
        kind,
        Freeze | NanPayload | SignalingNan | ZeroSign | FixedPointRounding
    )
}

/// Choices that move a float a little, or not at all.
fn is_rounding(kind: Choice) -> bool {
    use Choice::{Approximation, Fusion, NanPayload, Reassociation, Reciprocal};
    matches!(
        kind,
        Fusion | Reassociation | Reciprocal | Approximation | NanPayload
    )
}

/// Choices that each float operation makes for itself, so that two floats need not come from one
/// witness.
fn is_local(kind: Choice) -> bool {
    is_rounding(kind) || matches!(kind, Choice::ZeroSign | Choice::SignalingNan)
}

/// What may be concluded from a float that a witness has moved.
#[derive(Clone, Copy)]
struct Weight {
    /// How many times the move is allowed, if it is due to rounding alone.
    spreads: Option<f64>,
    /// Whether the witness's value is allowed, whatever the other scalars are.
    is_local: bool,
    /// Whether its undef bits only stand for those that were freely chosen.
    marks_choices: bool,
}

impl Weight {
    /// The move shows only that the scalar is not fixed.
    const NONE: Self = Self {
        spreads: None,
        is_local: false,
        marks_choices: false,
    };
}

/// How much of what the program before may do the witnesses have shown.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Coverage {
    Partial,
    Complete,
}

/// A run, with its output split once.
struct Run<'a> {
    observation: &'a Observation,
    printed: Printed<'a>,
}

impl<'a> Run<'a> {
    fn new(observation: &'a Observation) -> Self {
        Self {
            observation,
            printed: Printed::new(observation),
        }
    }
}

/// One difference, and what the witnesses have shown of it.
struct Suspect {
    difference: Difference,
    /// Where the spread is measured from: the plain float if it is finite, and otherwise the first
    /// finite one that a witness gave.
    centre: Option<f64>,
    /// The float of the program after, if it is finite.
    after: Option<f64>,
    tolerance: f64,
    /// A witness gave the very float that the program after did.
    is_witnessed: bool,
    /// A witness moved it in a way that no tolerance describes.
    is_free: bool,
}

impl Suspect {
    fn distance(&self) -> Option<f64> {
        Some((self.after? - self.centre?).abs())
    }

    fn is_excused(&self) -> bool {
        let is_within = |distance| self.tolerance > 0.0 && distance <= self.tolerance;
        self.is_witnessed || self.distance().is_some_and(is_within)
    }

    /// Takes in that a witness has moved the scalar, to `float` if that is finite.
    fn widen(&mut self, float: Option<f64>, weight: Weight) {
        match (self.centre, float, weight.spreads) {
            (Some(centre), Some(float), Some(spreads)) if centre != float => {
                self.tolerance = self.tolerance.max(spreads * (centre - float).abs());
            }
            (None, Some(_), Some(_)) => {
                self.centre = float;
                self.is_free = true;
            }
            _ => self.is_free = true,
        }
    }
}

struct Inquiry<'a, 'p> {
    subject: &'p Subject<'p>,
    runner: &'a mut Runner<'p>,
    input: &'a Input,
    plain: Run<'a>,
    after: Run<'a>,
    suspects: Vec<Suspect>,
    /// The kinds of choice that any witness has made.
    kinds: Vec<Choice>,
    /// Counts the steps of all the witnesses.
    steps: &'a mut u64,
}

/// Judges the `differences` between the plain run of the program before and `after`.
pub(crate) fn examine(
    runner: &mut Runner<'_>,
    input: &Input,
    [plain, after]: [&Observation; 2],
    differences: Vec<Difference>,
    steps: &mut u64,
) -> Judgement {
    let subject = runner.subject;
    let plain = Run::new(plain);
    let after = Run::new(after);
    let mut inquiry = Inquiry {
        subject,
        runner,
        input,
        plain,
        after,
        suspects: Vec::new(),
        kinds: Vec::new(),
        steps,
    };
    let globals = global_addresses(subject);
    let suspect = |difference: Difference| Suspect {
        difference,
        centre: inquiry.finite_float(&inquiry.plain, difference.site),
        after: inquiry.finite_float(&inquiry.after, difference.site),
        tolerance: 0.0,
        is_witnessed: false,
        is_free: inquiry
            .address(difference.site)
            .is_some_and(|address| globals.contains(&address)),
    };
    inquiry.suspects = differences.into_iter().map(suspect).collect();
    let has_address = inquiry.suspects.iter().any(|suspect| suspect.is_free);
    match inquiry.hear_witnesses() {
        Ok(_) if has_address => inquiry.conclude(Coverage::Partial),
        Ok(coverage) => inquiry.conclude(coverage),
        Err(judgement) => judgement,
    }
}

/// The addresses of globals and functions, which padding does not move.
fn global_addresses(subject: &Subject<'_>) -> Range<u64> {
    let mut machine = Machine::new(subject.program, subject.options);
    let extents = machine
        .memory()
        .live_allocations()
        .map(|(_, extent)| extent);
    let wide = extents
        .filter(|extent| matches!(extent.kind, Kind::Global | Kind::Code) && extent.base > 1 << 32);
    let ranges = wide.map(|extent| extent.base..extent.base + extent.size + 1);
    ranges
        .reduce(|all, range| all.start.min(range.start)..all.end.max(range.end))
        .unwrap_or_default()
}

impl Inquiry<'_, '_> {
    fn float(&self, run: &Run<'_>, site: Site) -> Option<f64> {
        match site {
            Site::Scalar { place, index } => {
                let (_, number) = run.observation.scalar(place, index)?;
                float::to_f64(self.format(site)?, &number)
            }
            Site::Printed { index } => run.printed.number(index).parse().ok(),
            _ => None,
        }
    }

    fn finite_float(&self, run: &Run<'_>, site: Site) -> Option<f64> {
        self.float(run, site).filter(|value| value.is_finite())
    }

    fn format(&self, site: Site) -> Option<Format> {
        let Site::Scalar { place, index } = site else {
            return None;
        };
        match self.plain.observation.part(place)?.leaf(index) {
            Leaf::Float(format) => Some(format),
            _ => None,
        }
    }

    /// Whether the scalar or printed number at `site` of one run refines that of the other. Both
    /// runs have the site.
    fn agree_at(&self, site: Site, source: &Run<'_>, target: &Run<'_>) -> bool {
        let objection = match site {
            Site::Scalar { place, index } => {
                let scalars = [source, target].map(|run| run.observation.scalar(place, index));
                let [Some((leaf, expected)), Some((_, actual))] = scalars else {
                    return false;
                };
                ladder::objection(self.subject.interface.rules, leaf, &expected, &actual)
            }
            Site::Printed { index } => ladder::printed_objection(
                source.printed.number(index),
                target.printed.number(index),
            ),
            Site::Ending | Site::Event { .. } | Site::Shape { .. } | Site::Text => None,
        };
        objection.is_none()
    }

    fn address(&self, site: Site) -> Option<u64> {
        match site {
            Site::Scalar { place, index } => {
                self.plain.observation.scalar(place, index)?.1.to_u64()
            }
            Site::Printed { index } => self.plain.printed.number(index).parse().ok(),
            _ => None,
        }
    }

    /// Runs the program before once more. `Err` is a judgement that needs no more witnesses.
    fn run_witness(
        &mut self,
        seed: u64,
        strategy: Strategy,
        padding: u64,
    ) -> Result<(Observation, Chooser), Judgement> {
        let mut options = self.subject.options;
        options.seed = seed;
        options.strategy = strategy;
        options.counts_choices = true;
        let plain_steps = self.plain.observation.steps;
        let limit = plain_steps.saturating_mul(100).max(1 << 20);
        let (witness, chooser) = self
            .runner
            .observe_with(options, padding, self.input, limit);
        let scalars: u64 = witness.parts.iter().map(|part| part.len() as u64).sum();
        *self.steps += witness.steps + scalars;
        for (kind, _) in chooser.asked() {
            if !self.kinds.contains(&kind) {
                self.kinds.push(kind);
            }
        }
        // The other strategies only map out what is possible: no implementation need behave so.
        let is_real = !matches!(strategy, Strategy::Unknown | Strategy::Perturbed(_));
        if let Some(stop) = witness.stop() {
            if witness.is_undefined() && is_real {
                return Err(Judgement::Undefined(stop.clone()));
            }
            if witness.is_undefined() || witness.obstacle().is_some() {
                return Err(self.undecided());
            }
        }
        if is_real && self.is_refined_by(&witness, self.after.observation) {
            return Err(Judgement::Refines {
                is_approximate: false,
            });
        }
        Ok((witness, chooser))
    }

    fn is_refined_by(&self, source: &Observation, target: &Observation) -> bool {
        let mut rules = self.subject.interface.rules;
        rules.keeps_nans &= !self.kinds.contains(&Choice::NanPayload);
        ladder::differences(rules, source, target).is_empty()
    }

    fn hear_witnesses(&mut self) -> Result<Coverage, Judgement> {
        let choices = self.enumerate()?;
        if choices == Coverage::Partial {
            self.sample()?;
        }
        let approximations = self.perturb()?;
        if self.subject.interface.rules.gains_narrow_floats {
            self.lower_precision()?;
        }
        if self.suspects.iter().all(Suspect::is_excused) {
            return Ok(Coverage::Partial);
        }
        let addresses = self.move_allocations()?;
        Ok(choices.min(approximations).min(addresses))
    }

    /// Runs every path, if the choices are few and their alternatives are all that may happen.
    fn enumerate(&mut self) -> Result<Coverage, Judgement> {
        let mut path = 0;
        let mut paths = 1;
        while path < paths {
            let (witness, chooser) = self.run_witness(1, Strategy::Numbered(path), 0)?;
            if chooser.count(Choice::NanPayload) > 0 {
                self.excuse_nans();
            }
            if self.suspects.is_empty() {
                return Err(Judgement::Refines {
                    is_approximate: false,
                });
            }
            paths = paths.max(chooser.combinations());
            if paths == 1 {
                break;
            }
            let steps = paths.saturating_mul(witness.steps);
            let is_affordable = paths <= MAX_PATHS && steps <= MAX_PATH_STEPS;
            if !is_affordable || !self.kinds.iter().copied().all(is_listed_in_full) {
                return Ok(Coverage::Partial);
            }
            self.weigh(&witness, Weight::NONE);
            path += 1;
        }
        Ok(Coverage::Complete)
    }

    /// The program before has computed a NaN, which may have any payload and any sign.
    fn excuse_nans(&mut self) {
        let runs = [self.plain.observation, self.after.observation];
        self.suspects.retain(|suspect| {
            let Site::Scalar { place, index } = suspect.difference.site else {
                return true;
            };
            let is_nan = |(leaf, number)| ladder::is_nan(leaf, &number);
            !runs
                .iter()
                .all(|run| run.scalar(place, index).is_some_and(is_nan))
        });
    }

    /// Runs under other seeds, and once with the freely chosen bits unknown.
    fn sample(&mut self) -> Result<(), Judgement> {
        for seed in 1..=SAMPLES.max(self.subject.schedules) {
            let (witness, chooser) = self.run_witness(seed, Strategy::Seeded, 0)?;
            let asked = || chooser.asked().map(|(kind, _)| kind);
            let is_smooth = asked().all(|kind| is_rounding(kind) || kind == Choice::Schedule);
            let weight = Weight {
                spreads: is_smooth.then_some(SAMPLED_SPREADS),
                is_local: asked().all(is_local),
                ..Weight::NONE
            };
            self.weigh(&witness, weight);
        }
        let choices_of_bits = [Choice::Freeze, Choice::Unspecified, Choice::ZeroSign];
        if self.kinds.iter().any(|kind| choices_of_bits.contains(kind)) {
            let (witness, _) = self.run_witness(1, Strategy::Unknown, 0)?;
            let weight = Weight {
                marks_choices: true,
                ..Weight::NONE
            };
            self.weigh(&witness, weight);
        }
        Ok(())
    }

    /// Moves the approximate results, until every suspect is excused. That is complete only if
    /// there are no such results.
    fn perturb(&mut self) -> Result<Coverage, Judgement> {
        let mut coverage = Coverage::Complete;
        for (units, spreads) in PERTURBATIONS {
            for (seed, units) in (1..=4).flat_map(|seed| [(seed, units), (seed, -units)]) {
                if self.suspects.iter().all(Suspect::is_excused) {
                    return Ok(Coverage::Partial);
                }
                let (witness, chooser) = self.run_witness(seed, Strategy::Perturbed(units), 0)?;
                if chooser.count(Choice::Approximation) == 0 {
                    return Ok(coverage);
                }
                coverage = Coverage::Partial;
                let weight = Weight {
                    spreads: Some(spreads),
                    is_local: true,
                    ..Weight::NONE
                };
                self.weigh(&witness, weight);
            }
        }
        Ok(coverage)
    }

    /// Lets each product that may do so round its operands to a narrower format.
    fn lower_precision(&mut self) -> Result<(), Judgement> {
        for seed in 1..=SAMPLES {
            if self.suspects.iter().all(Suspect::is_excused) {
                break;
            }
            let (witness, chooser) =
                self.run_witness(seed, Strategy::Only(Choice::Precision), 0)?;
            if chooser.count(Choice::Precision) == 0 {
                break;
            }
            let weight = Weight {
                spreads: Some(SAMPLED_SPREADS),
                is_local: true,
                ..Weight::NONE
            };
            self.weigh(&witness, weight);
        }
        Ok(())
    }

    /// Runs at other addresses. That is complete only if nothing depends on them.
    fn move_allocations(&mut self) -> Result<Coverage, Judgement> {
        let mut coverage = Coverage::Complete;
        for padding in PADDINGS {
            let (witness, _) = self.run_witness(0, Strategy::Seeded, padding)?;
            if !self.is_refined_by(self.plain.observation, &witness) {
                coverage = Coverage::Partial;
            }
            self.weigh(&witness, Weight::NONE);
        }
        Ok(coverage)
    }
}
