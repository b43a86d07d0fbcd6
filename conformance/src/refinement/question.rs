//! Which functions are compared, and which are not.

use mliri_interp::{Program, Result, Stop};

use super::symbols::{DefinitionIndex, Version, is_discardable, is_private};
use super::{Doubt, Exemption, Settings, Transformation};

pub(crate) struct Question {
    /// The names of the functions to compare, in the order of the file.
    pub functions: Vec<String>,
    /// The public functions that are not compared because the program has a `main`.
    pub beside_main: Vec<String>,
    /// The public functions that cannot be called, because a function in another module has the
    /// same name.
    pub shadowed: Vec<DefinitionIndex>,
}

impl Question {
    /// The function is the one that the settings name, else `main`, else each public one. A private
    /// function is compared only for want of others, since a pass may specialise it for its
    /// callers.
    pub fn about(version: Version<'_>, settings: &Settings) -> Result<Self> {
        let question = Self::choose(version, settings)?;
        for assumption in settings
            .assumptions
            .iter()
            .filter(|it| it.parameter().is_some())
        {
            let has_parameter = |name: &String| {
                let function = version.op(version.symbols.function(name)?);
                let mut parameters = function.regions().next()?.entry()?.arguments().enumerate();
                parameters.find(|(position, it)| assumption.is_about(*position, it.name()))
            };
            if question.functions.iter().find_map(has_parameter).is_none() {
                let message = format!("the assumption `{assumption}` names no parameter");
                return Err(Stop::invalid(message));
            }
        }
        Ok(question)
    }

    fn choose(version: Version<'_>, settings: &Settings) -> Result<Self> {
        let Version { program, symbols } = version;
        let entry = program.entry(settings.entry.as_deref());
        let is_entry_required = settings.entry.is_some()
            || settings.given.is_some()
            || program.functions().next().is_none();
        if entry.is_ok() || is_entry_required {
            let entry = entry?;
            let neighbours = program.functions().filter(|&function| {
                function != entry
                    && function.parent() == entry.parent()
                    && !is_discardable(function)
            });
            let beside_main = neighbours.filter(|_| settings.entry.is_none());
            return Ok(Self {
                functions: vec![Program::name(entry).to_owned()],
                beside_main: beside_main.map(|op| Program::name(op).to_owned()).collect(),
                shadowed: Vec::new(),
            });
        }
        let has_public = program.functions().any(|function| !is_private(function));
        let mut question = Self {
            functions: Vec::new(),
            beside_main: Vec::new(),
            shadowed: Vec::new(),
        };
        for function in program.functions() {
            if has_public && is_private(function) {
                continue;
            }
            let name = Program::name(function);
            let definition = symbols.around(function);
            if symbols.function(name) == definition {
                question.functions.push(name.to_owned());
            } else {
                question.shadowed.extend(definition);
            }
        }
        Ok(question)
    }

    /// A doubt for each shadowed function that has changed, and that no other function uses.
    pub fn doubts_of_shadowed(
        &self,
        transformation: &Transformation<'_>,
        before: Version<'_>,
    ) -> Vec<Doubt> {
        let changed = self.shadowed.iter().filter(|&&definition| {
            !transformation.leaves_alone(definition)
                && !before.symbols.definitions[definition].is_used
        });
        changed
            .map(|&definition| Doubt::shadowed(Program::name(before.op(definition))))
            .collect()
    }
}

/// Why the verdict can be `ok` even if this function cannot be judged.
pub(crate) fn exemption(name: &str, before: Version<'_>, after: Version<'_>) -> Option<Exemption> {
    let definition = before.symbols.function(name)?;
    let function = before.op(definition);
    if is_discardable(function) && after.symbols.function(name).is_none() {
        return Some(Exemption::Discarded);
    }
    let mut enclosing = std::iter::successors(function.parent(), |op| op.parent());
    let is_on_device = enclosing.any(|op| matches!(op.name(), "gpu.module" | "flow.executable"));
    let is_used = before.symbols.definitions[definition].is_used;
    (is_on_device && is_used).then_some(Exemption::ThroughCallers)
}
