//! Checking a transformation, by running both sides on many inputs.

use std::fmt;

use mliri_conformance::{self as conformance, Argument, Mismatch, Settings, Side};
use mliri_interp::{Launch, Options};

use crate::conversion;
use crate::error::Error;
use crate::module::Module;
use crate::value::Value;

/// A check that the module after a transformation does nothing that the one before may not, as
/// `mliri diff` makes it. It may miss a fault, but does not invent one.
///
/// ```
/// use mliri::{Module, Refinement, Verdict};
///
/// let halve = |body: &str| {
///     Module::parse(format!(
///         "func.func @halve(%x: i8) -> i8 {{
///            %one = arith.constant 1 : i8
///            %two = arith.constant 2 : i8
///            %y = {body} : i8
///            return %y : i8
///          }}"
///     ))
/// };
/// let check = |before, after| Refinement::new(&halve(before)?, &halve(after)?).check();
/// assert!(check("arith.divui %x, %two", "arith.shrui %x, %one")?.holds());
///
/// let verdict = check("arith.divsi %x, %two", "arith.shrsi %x, %one")?;
/// let Verdict::Fails(counterexample) = verdict else { panic!("{verdict:?}") };
/// assert!(counterexample.arguments()[0].as_int() < Some(0));
/// # Ok::<(), mliri::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Refinement<'m> {
    before: &'m Module,
    after: &'m Module,
    settings: Settings,
    options: Options,
}

impl<'m> Refinement<'m> {
    /// Compares `main`, or else every public function.
    pub fn new(before: &'m Module, after: &'m Module) -> Self {
        Self {
            before,
            after,
            settings: Settings::default(),
            options: Options::default(),
        }
    }

    /// Compares only this function.
    pub fn function(self, name: &str) -> Self {
        Self {
            settings: self.settings.with_entry(name),
            ..self
        }
    }

    /// Generates up to this many inputs for each function.
    pub fn inputs(self, count: u64) -> Self {
        Self {
            settings: self.settings.with_inputs(count),
            ..self
        }
    }

    /// The seed of the generated inputs.
    pub fn seed(mut self, seed: u64) -> Self {
        self.options.seed = seed;
        self
    }

    /// Launches the function as a kernel, on `grid` blocks of `block` threads.
    pub fn launch(self, grid: [u32; 3], block: [u32; 3]) -> Self {
        Self {
            settings: self.settings.with_launch(Launch::new(grid, block)),
            ..self
        }
    }

    /// Runs the check, on all cores. The verdict does not depend on how many there are.
    ///
    /// # Errors
    /// If there is no function to compare.
    pub fn check(&self) -> Result<Verdict, Error> {
        let settings = self.settings.clone().with_options(self.options);
        let comparison = conformance::refines(&self.before.program, &self.after.program, &settings);
        let comparison = comparison.map_err(|stop| self.before.error(stop))?;
        Ok(
            match (comparison.verdict, comparison.doubts.into_iter().next()) {
                (conformance::Verdict::Refines, _) => Verdict::Holds {
                    inputs: comparison.tally.refined,
                    inconclusive: comparison.tally.inconclusive,
                    is_exhaustive: comparison.is_exhaustive,
                    left_out: comparison
                        .omissions
                        .into_iter()
                        .map(|omission| omission.symbol)
                        .collect(),
                },
                (conformance::Verdict::Mismatch(mismatch), _) => {
                    Verdict::Fails(self.counterexample(*mismatch))
                }
                (conformance::Verdict::Undefined(stop), _) => {
                    Verdict::Undefined(self.before.error(stop))
                }
                (_, Some(doubt)) => Verdict::Inconclusive(match doubt.side {
                    Some(Side::Before) => self.before.error(doubt.stop),
                    Some(Side::After) => self.after.error(doubt.stop),
                    None => Error::unplaced(doubt.stop),
                }),
                (_, None) => {
                    return Err(Error::invalid(
                        "the two modules have no public function in common",
                    ));
                }
            },
        )
    }

    fn counterexample(&self, mismatch: Mismatch) -> Counterexample {
        let arguments = mismatch
            .arguments
            .iter()
            .map(|Argument { value, ty, .. }| conversion::outward(value, ty));
        Counterexample {
            arguments: arguments.collect::<Result<_, _>>().unwrap_or_default(),
            line: mismatch
                .op
                .map(|op| self.after.program.module().op(op).position().line),
            mismatch: Box::new(mismatch),
        }
    }
}

impl fmt::Debug for Refinement<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Refinement")
            .field("before", self.before)
            .field("after", self.after)
            .finish_non_exhaustive()
    }
}

/// What a [`Refinement`] finds.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Verdict {
    /// Each function was judged, on all the code that any input reached.
    #[non_exhaustive]
    Holds {
        /// How many those were: at least one.
        inputs: u64,
        /// How many could not be judged.
        inconclusive: u64,
        /// They were all the inputs that there are, and no choice was left untried.
        is_exhaustive: bool,
        /// The symbols that lay outside the question, such as the public functions beside `main`.
        left_out: Vec<String>,
    },
    /// The transformation is wrong.
    Fails(Counterexample),
    /// The module before has undefined behaviour on every input tried, of which this is the first.
    Undefined(Error),
    /// No fault was found, but a function or some of its code could not be judged, and this is why.
    Inconclusive(Error),
}

impl Verdict {
    /// Whether this is [`Verdict::Holds`].
    pub fn holds(&self) -> bool {
        matches!(self, Self::Holds { .. })
    }
}

/// The smallest input that was found to tell two modules apart. `Display` says how they differ.
#[derive(Clone)]
pub struct Counterexample {
    mismatch: Box<Mismatch>,
    arguments: Vec<Value>,
    line: Option<u32>,
}

impl Counterexample {
    /// The name of the function.
    pub fn function(&self) -> &str {
        &self.mismatch.function
    }

    /// Its `kind` in the command's report, such as `new-ub`, `more-poison` or `other-value`.
    pub fn kind(&self) -> &'static str {
        self.mismatch.rung.name()
    }

    /// A memref or a pointer is the tensor that it holds. Empty if one of them has no [`Value`].
    pub fn arguments(&self) -> &[Value] {
        &self.arguments
    }

    /// The line of the module after that made the wrong value or ended the run.
    pub fn line(&self) -> Option<u32> {
        self.line
    }
}

impl fmt::Display for Counterexample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Mismatch {
            function,
            rung,
            place,
            before,
            after,
            ..
        } = &*self.mismatch;
        write!(
            f,
            "@{function} {} on {:?}: {place} was {before}, and is {after}",
            rung.describe(),
            self.arguments
        )
    }
}

impl fmt::Debug for Counterexample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
