//! A transformation that is written in one file, as Alive2's users do: `@src` is the function
//! before, and `@tgt` the function after. A file may have more pairs, such as `@src_a` and `@tgt_a`.

use mliri_interp::{Program, Result, Stop};
use mliri_ir::{Module, OpId};

use crate::refinement::{Comparison, Settings, Verdict, refines};

const SOURCE: &str = "src";
const TARGET: &str = "tgt";

/// The pairs of functions that a file has.
pub struct Pairs {
    /// The name of each source, and the ops of the source and its target.
    pairs: Vec<(String, [OpId; 2])>,
}

impl Pairs {
    /// All pairs, or the one whose source or target is `entry`.
    ///
    /// # Errors
    /// If there is none.
    pub fn of(program: &Program, entry: Option<&str>) -> Result<Self> {
        let entry = entry.map(|name| name.trim_start_matches('@'));
        let mut pairs = Vec::new();
        for source in program.functions() {
            let name = Program::name(source);
            let Some(suffix) = name.strip_prefix(SOURCE) else {
                continue;
            };
            let target_name = format!("{TARGET}{suffix}");
            if entry.is_some_and(|entry| entry != name && entry != target_name) {
                continue;
            }
            let target = source.resolve(&[target_name.into()]);
            pairs.extend(target.map(|target| (name.to_owned(), [source.id(), target.id()])));
        }
        if pairs.is_empty() {
            return Err(Stop::invalid(
                "the file has no `@src` and `@tgt` to compare; name a second file, or give --native",
            ));
        }
        Ok(Self { pairs })
    }

    /// The name of the first source.
    pub fn first_name(&self) -> &str {
        &self.pairs[0].0
    }

    /// Makes the program after from a second reading of the file, by giving each target the name of
    /// its source. A call in either function still reaches what it did.
    pub fn exchange(&self, module: &mut Module) {
        for &(_, [source, target]) in &self.pairs {
            module.exchange_names(source, target);
        }
    }

    /// Checks that each target refines its source. `after` has been through [`Self::exchange`].
    ///
    /// # Errors
    /// As [`refines`].
    pub fn compare(
        &self,
        before: &Program,
        after: &Program,
        settings: &Settings,
    ) -> Result<Comparison> {
        let mut total = Comparison::default();
        for (name, _) in &self.pairs {
            total.absorb(refines(before, after, &settings.clone().with_entry(name))?);
            if matches!(total.verdict, Verdict::Mismatch(_)) {
                break;
            }
        }
        Ok(total)
    }
}
