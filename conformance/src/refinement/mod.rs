//! Whether one program refines another, by running both on many inputs. `docs/refinement.md` gives
//! the method.
//!
//! It may miss a fault, but must not invent one: what it cannot decide is inconclusive.

mod assumptions;
mod blame;
mod blind_spots;
mod changes;
pub(crate) mod convention;
mod coverage;
mod definedness;
mod dependence;
mod divergence;
mod events;
pub(crate) mod execution;
mod freedom;
pub(crate) mod globals;
mod halves;
mod input;
mod inputs;
pub(crate) mod interface;
pub(crate) mod judge;
mod ladder;
pub(crate) mod leaves;
mod leniency;
mod output;
pub(crate) mod pace;
mod pinned;
mod question;
pub(crate) mod record;
mod search;
mod settings;
mod shrink;
pub(crate) mod symbols;
mod traits;
mod transformation;
mod undef;
mod undef_range;
mod unspecified;
mod verdict;
mod watching;
mod wording;

use mliri_interp::{BuiltIn, Program, Result, Signature, Stop};
use mliri_ir::Op;

pub use self::assumptions::Assumption;
pub(crate) use self::definedness::Definedness;
pub use self::definedness::is_defined_on_half;
pub(crate) use self::execution::KnownRuns;
use self::execution::Subject;
pub use self::input::{Argument, Given, Input};
pub(crate) use self::inputs::Inputs;
use self::interface::Interface;
pub(crate) use self::question::{Question, exemption};
pub use self::settings::Settings;
use self::symbols::{Symbols, Version};
pub(crate) use self::transformation::Transformation;
pub use self::verdict::{
    Comparison, Doubt, Exemption, Mismatch, Omission, Reach, Rung, Side, Tally, Verdict,
};

/// Checks that `after` does nothing that `before` may not do.
///
/// The function is the one that the settings name, else `main`, else every public function. The
/// result is the same on any number of cores.
///
/// # Errors
/// If there is no such function, or the given arguments do not fit it.
pub fn refines(before: &Program, after: &Program, settings: &Settings) -> Result<Comparison> {
    let compare = |settings: &Settings| compare_functions(before, after, settings);
    ordinary_first(settings, compare, Comparison::mismatch)
}

/// Runs a search. If it ends at a mismatch that needs an unusual caller, one that needs none is
/// looked for, since that is more likely the fault which the user has met.
pub(crate) fn ordinary_first<T>(
    settings: &Settings,
    mut search: impl FnMut(&Settings) -> Result<T>,
    mismatch: impl Fn(&T) -> Option<&Mismatch>,
) -> Result<T> {
    let found = search(settings)?;
    if mismatch(&found).is_none_or(|mismatch| mismatch.needs.is_empty()) {
        return Ok(found);
    }
    let ordinary = search(&settings.clone().with_ordinary_callers())?;
    Ok(if mismatch(&ordinary).is_some() {
        ordinary
    } else {
        found
    })
}

fn compare_functions(before: &Program, after: &Program, settings: &Settings) -> Result<Comparison> {
    let symbols = [Symbols::of(before), Symbols::of(after)];
    let before = Version {
        program: before,
        symbols: &symbols[0],
    };
    let after = Version {
        program: after,
        symbols: &symbols[1],
    };
    let question = Question::about(before, settings)?;
    let mut transformation = Transformation::new(before, before, after);
    let mut total = Comparison::default();
    // If nothing else is judged, a function that would have been exempt is why.
    let mut first_exempt = None;
    for name in &question.functions {
        let is_unchanged = question.functions.len() > 1 && !transformation.concerns(name);
        let comparison = match is_unchanged {
            true => of_unchanged(name, transformation.examine(name, settings)?),
            false => transformation.compare(name, settings)?,
        };
        let exemption = match is_unchanged {
            true => Some(Exemption::Unchanged),
            false => question::exemption(name, before, after),
        };
        match (exemption, comparison.doubts.first()) {
            (Some(exemption), Some(doubt)) => {
                first_exempt.get_or_insert_with(|| doubt.clone());
                total.omit(name, exemption);
            }
            _ => total.absorb(comparison),
        }
        if matches!(total.verdict, Verdict::Mismatch(_)) {
            return Ok(total);
        }
    }
    for name in &question.beside_main {
        match after.symbols.function(name) {
            Some(_) => total.omit(name, Exemption::BesideMain),
            None => total.add_doubt(Doubt::gone(name)),
        }
    }
    for doubt in question.doubts_of_shadowed(&transformation, before) {
        total.add_doubt(doubt);
    }
    if let Some(doubt) = first_exempt.filter(|_| total.tally.refined == 0) {
        total
            .omissions
            .retain(|omission| omission.symbol != doubt.function);
        total.add_doubt(doubt);
    }
    Ok(total)
}

/// A function refines itself, so one input is enough: it shows that there is something to refine.
fn of_unchanged(name: &str, definedness: Definedness) -> Comparison {
    let mut comparison = Comparison::of(name, Tally::default());
    match definedness {
        Definedness::Defined | Definedness::Tainted(_) => {
            comparison.verdict = Verdict::Refines;
            comparison.tally.refined = 1;
            comparison.unchanged = 1;
        }
        Definedness::Undefined(stop, count) => {
            comparison.verdict = Verdict::Undefined(stop);
            comparison.tally.undefined = count;
        }
        Definedness::Unknown(stop) => {
            comparison.add_doubt(Doubt::new(name, Some(Side::Before), stop));
        }
    }
    comparison
}

/// The inputs that [`refines`] tries on a function, in order. Small integers come first.
///
/// # Errors
/// If no value can be made for one of the parameters.
pub fn generate<'p>(
    program: &'p Program,
    function: Op<'p>,
    settings: &Settings,
) -> Result<impl Iterator<Item = Result<Vec<Argument>>> + use<'p>> {
    let interface = Interface::new(program, function, settings)?;
    let inputs = Inputs::new(&interface, &[program], settings)?;
    Ok((0..inputs.len()).map(move |index| Ok(inputs.get(index)?.shown(&interface).0)))
}

impl Mismatch {
    /// Makes the call that shows it, on a fresh machine of either side. `origin` is the program
    /// that its arguments were made for, and `settings` are those that found it.
    ///
    /// # Errors
    /// If the machine's function cannot be called as `origin` declares it.
    pub fn start(
        &self,
        machine: &mut mliri_interp::Machine<'_>,
        origin: &Program,
        settings: &Settings,
    ) -> Result<()> {
        if self.input.answers.is_some() {
            return Err(Stop::unsupported("showing a run that uses unknown code"));
        }
        let program = machine.program();
        let name = Some(self.function.as_str());
        let settings = settings.clone().on_input_of(self);
        let interface = Interface::new(origin, origin.entry(name)?, &settings)?;
        let subject = Subject::new(program, program.entry(name)?, &interface, &settings)?;
        subject.start(machine, &self.input).map(drop)
    }
}

fn signature_of(function: Op<'_>) -> Result<Signature> {
    Program::signature(function)
        .ok_or_else(|| Stop::unsupported("an entry point with no function type"))
}
