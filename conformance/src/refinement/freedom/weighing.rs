//! What the witnesses show of each difference, and the judgement that follows.

use mliri_interp::Stop;
use mliri_semantics::Choice;

use super::{Coverage, Inquiry, Run, Suspect, Weight};
use crate::refinement::execution::Observation;
use crate::refinement::judge::Judgement;
use crate::refinement::ladder::{self, Difference, Site};
use crate::refinement::leaves::Leaf;
use crate::refinement::{Rung, Side};

/// No accuracy is promised of an approximate function. So where one is computed in another way,
/// floats within this many times the tolerance are not judged.
const UNPROMISED_TOLERANCES: f64 = 64.0;
/// Elsewhere the margin only allows for the witnesses being few.
const MARGIN_TOLERANCES: f64 = 4.0;
/// Samples reach few of the orders of a reduction, so floats this close, in units in the last
/// place, are not judged.
const UNSAMPLED_UNITS: f64 = 16.0;
/// `%g` prints six digits.
const PRINTED_UNIT: f64 = 1e-6;

impl Inquiry<'_, '_> {
    /// Notes what `witness` shows of each suspect.
    pub(super) fn weigh(&mut self, witness: &Observation, weight: Weight) {
        let witness = Run::new(witness);
        let plain = self.plain.observation;
        let ends_alike = ladder::end_alike(&plain.end, &witness.observation.end);
        let has_same_text = ends_alike
            && self
                .plain
                .printed
                .first_other_text(&witness.printed)
                .is_none();
        let has_same_events = ladder::first_other_event(plain, witness.observation).is_none();
        let has_same_shape = |place| {
            let parts = plain.part(place).zip(witness.observation.part(place));
            has_same_events && parts.is_some_and(|(one, other)| one.has_shape_of(other))
        };
        let mut suspects = std::mem::take(&mut self.suspects);
        for suspect in &mut suspects {
            let site = suspect.difference.site;
            let has_site = match site {
                Site::Ending => ends_alike,
                Site::Event { .. } => has_same_events,
                Site::Shape { place } | Site::Scalar { place, .. } => has_same_shape(place),
                Site::Text | Site::Printed { .. } => has_same_text,
            };
            if !has_site {
                suspect.is_free = true;
            } else if !self.agree_at(site, &self.plain, &witness)
                && !self.stays_defined(suspect, &witness, weight)
                && !self.keeps_sign(site, &witness)
            {
                suspect.widen(self.finite_float(&witness, site), weight);
                suspect.is_witnessed |= weight.is_local
                    && self.float(&witness, site).is_some()
                    && self.agree_at(site, &witness, &self.after);
            }
        }
        self.suspects = suspects;
    }

    /// Whether the program after has poison or undef there, and the witness has only frozen another
    /// value. No value makes up for those.
    fn stays_defined(&self, suspect: &Suspect, witness: &Run<'_>, weight: Weight) -> bool {
        let Difference {
            rung: Rung::MorePoison | Rung::MoreUndef,
            site: Site::Scalar { place, index },
        } = suspect.difference
        else {
            return false;
        };
        let scalar = witness.observation.scalar(place, index);
        self.subject.interface.rules.keeps_frozen_defined
            && self.kinds == [Choice::Freeze]
            && (weight.marks_choices || scalar.is_some_and(|(_, number)| number.is_defined()))
    }

    /// Whether the witness has only given a comparison another magnitude, where the program after
    /// has another sign.
    fn keeps_sign(&self, site: Site, witness: &Run<'_>) -> bool {
        let Site::Scalar { place, index } = site else {
            return false;
        };
        let sign = |run: &Run<'_>| match run.observation.scalar(place, index)? {
            (Leaf::Integer(32), number) => number.to_i64().map(i64::signum),
            _ => None,
        };
        let [plain, moved, after] = [&self.plain, witness, &self.after].map(sign);
        self.subject.interface.rules.compares_bytes
            && self.kinds == [Choice::Unspecified]
            && plain.is_some()
            && moved == plain
            && after != plain
    }

    /// Whether a rough approximation, or a reduction in an order that no sample took, could explain
    /// it.
    fn is_near(&self, suspect: &Suspect) -> bool {
        if self.subject.interface.rules.has_loose_casts
            && self.format(suspect.difference.site).is_some()
        {
            return true;
        }
        let (Some(centre), Some(distance)) = (suspect.centre, suspect.distance()) else {
            return false;
        };
        let unit = match (
            suspect.difference.site,
            self.format(suspect.difference.site),
        ) {
            (_, Some(format)) => 1.0 / (1_u128 << format.precision()) as f64,
            (Site::Scalar { .. }, None) => 0.0,
            _ => PRINTED_UNIT,
        };
        let orders = [Choice::Reassociation, Choice::Fusion, Choice::Schedule];
        let has_free_order = self.kinds.iter().any(|kind| orders.contains(kind));
        let margin = match self.subject.interface.rules.replaces_approximations {
            true => UNPROMISED_TOLERANCES,
            false => MARGIN_TOLERANCES,
        };
        distance < margin * suspect.tolerance
            || has_free_order && distance <= UNSAMPLED_UNITS * unit * centre.abs()
    }

    pub(super) fn conclude(mut self, coverage: Coverage) -> Judgement {
        let mut suspects = std::mem::take(&mut self.suspects);
        suspects.retain(|suspect| !suspect.is_excused());
        if suspects.is_empty() {
            return Judgement::Refines {
                is_approximate: true,
            };
        }
        let is_fixed = |suspect: &&Suspect| !suspect.is_free && !self.is_near(suspect);
        let is_enumerated = coverage == Coverage::Complete && !self.kinds.is_empty();
        let mut standing: Vec<_> = suspects
            .iter()
            .filter(is_fixed)
            .map(|suspect| suspect.difference)
            .collect();
        if standing.is_empty() && is_enumerated {
            standing = suspects.iter().map(|suspect| suspect.difference).collect();
        }
        if !standing.is_empty() {
            return Judgement::Differs(standing);
        }
        // Few inputs have poison to freeze, so those that do may not be outvoted by the others.
        let is_poison = |suspect: &Suspect| suspect.difference.rung == Rung::MorePoison;
        if self.kinds.contains(&Choice::Freeze) && suspects.iter().any(is_poison) {
            let message = "poison, where each frozen value that was tried gave a value before";
            return Judgement::Inconclusive(Some(Side::After), Stop::unsupported(message));
        }
        self.undecided()
    }

    pub(super) fn undecided(&self) -> Judgement {
        let kinds: Vec<_> = self.kinds.iter().map(|kind| kind.describe()).collect();
        let cause = if kinds.is_empty() {
            "the addresses of objects".into()
        } else {
            kinds.join("; ")
        };
        let message =
            format!("the runs differ, but in what depends on choices that are free: {cause}");
        Judgement::Inconclusive(None, Stop::unsupported(message))
    }
}
