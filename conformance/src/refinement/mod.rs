//! Whether one program refines another, by running both on many inputs. `docs/refinement.md` gives
//! the method.
//!
//! It may miss a fault, but must not invent one: what it cannot decide is inconclusive.

mod blame;
pub(crate) mod convention;
pub(crate) mod execution;
mod freedom;
mod globals;
mod inputs;
pub(crate) mod interface;
pub(crate) mod judge;
mod ladder;
pub(crate) mod leaves;
mod output;
pub(crate) mod search;
mod settings;
mod shrink;
mod verdict;

use mliri_interp::{BuiltIn, Program, Result, Signature, Stop};
use mliri_ir::{Attr, Op};

use self::execution::{Observation, Subject};
pub(crate) use self::inputs::Inputs;
use self::interface::Interface;
pub use self::settings::{Argument, Given, Settings};
pub use self::verdict::{Comparison, Doubt, Mismatch, Rung, Side, Tally, Verdict};

/// Checks that `after` does nothing that `before` may not do.
///
/// The function is the one that the settings name, else `main`, else every public function that
/// both have. The result is the same on any number of cores.
///
/// # Errors
/// If there is no such function, or the given arguments do not fit it.
pub fn refines(before: &Program, after: &Program, settings: &Settings) -> Result<Comparison> {
    refines_from(before, before, after, settings, &mut None)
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
    let inputs = Inputs::new(&interface, &[program], settings, true)?;
    Ok((0..inputs.len()).map(move |index| Ok(interface.arguments(&inputs.get(index)?))))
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
        let program = machine.program();
        let name = Some(self.function.as_str());
        let interface = Interface::new(origin, origin.entry(name)?, settings)?;
        let input: Vec<_> = self
            .arguments
            .iter()
            .map(|argument| argument.value.clone())
            .collect();
        Subject::new(program, program.entry(name)?, &interface, settings)?
            .start(machine, &input)
            .map(drop)
    }
}

/// As [`refines`], but the functions are called as `origin`, an earlier stage of both, declares
/// them. It knows shapes that lowering has erased. `known` may have the name and the run of
/// `before`'s one function, and is left with `after`'s.
pub(crate) fn refines_from(
    origin: &Program,
    before: &Program,
    after: &Program,
    settings: &Settings,
    known: &mut Option<(String, Observation)>,
) -> Result<Comparison> {
    let mut earlier = known.take();
    let functions = entry_points(before, settings)?;
    let is_single = functions.len() == 1;
    let mut total = Comparison::default();
    for function in functions {
        let name = Program::name(function);
        let Ok(counterpart) = after.entry(Some(name)) else {
            let missing = Stop::unsupported(format!("the function @{name} is gone"));
            if is_single {
                total.doubt(name, Some(Side::After), missing);
            }
            continue;
        };
        let declared = origin
            .entry(Some(name))
            .ok()
            .map(|declared| (origin, declared));
        let declared = declared.filter(|&(_, declared)| {
            let interface = Interface::new(origin, declared, settings);
            interface
                .is_ok_and(|interface| Subject::new(before, function, &interface, settings).is_ok())
        });
        // Runs through different interfaces cannot be compared.
        let is_handed_on = is_single && declared.is_some();
        let earlier = earlier
            .take()
            .filter(|(own, _)| is_handed_on && own == name)
            .map(|(_, run)| run);
        let (program, declared) = declared.unwrap_or((before, function));
        let compare = || {
            if let (Some(own), Some(other)) = (
                Program::bindings(function)?,
                Program::bindings(counterpart)?,
            ) && own != other
            {
                return Err(Stop::unsupported(
                    "comparing shaders that have different bindings",
                ));
            }
            let interface = Interface::new(program, declared, settings)?;
            let inputs = Inputs::new(&interface, &[before, after], settings, true)?;
            let before = Subject::new(before, function, &interface, settings)?;
            let after = Subject::new(after, counterpart, &interface, settings)?;
            before.swap_known_run(earlier);
            let comparison = search::run(&interface, &inputs, &before, &after, settings);
            *known = after
                .swap_known_run(None)
                .filter(|_| is_handed_on)
                .map(|run| (name.to_owned(), run));
            Ok::<_, Stop>(comparison)
        };
        let depth = program
            .module()
            .depth()
            .max(before.module().depth())
            .max(after.module().depth());
        match mliri_ir::with_stack_for(depth, compare) {
            Ok(comparison) => total.absorb(comparison),
            Err(stop) if stop.reason() == mliri_interp::Reason::Invalid => return Err(stop),
            Err(stop) => total.doubt(name, None, stop),
        }
        if matches!(total.verdict, Verdict::Mismatch(_)) {
            break;
        }
    }
    Ok(total)
}

/// A private function is left out, since a pass may specialise it for its callers.
pub(crate) fn entry_points<'p>(program: &'p Program, settings: &Settings) -> Result<Vec<Op<'p>>> {
    let named = program.entry(settings.entry.as_deref());
    if named.is_ok() || settings.entry.is_some() || settings.given.is_some() {
        return Ok(vec![named?]);
    }
    let is_found_by_name = |function: &Op<'_>| {
        program
            .entry(function.symbol_name())
            .is_ok_and(|found| found.id() == function.id())
    };
    let (private, public): (Vec<_>, Vec<_>) = program
        .functions()
        .filter(is_found_by_name)
        .partition(|&own| is_private(own));
    match (public.is_empty(), private.is_empty()) {
        (true, true) => Ok(vec![named?]),
        (true, false) => Ok(private),
        (false, _) => Ok(public),
    }
}

fn is_private(symbol: Op<'_>) -> bool {
    symbol.attr("sym_visibility").and_then(Attr::as_str) == Some("private")
        || matches!(
            symbol.attr("linkage").and_then(Attr::keyword),
            Some("private" | "internal")
        )
}

fn signature_of(function: Op<'_>) -> Result<Signature> {
    Program::signature(function)
        .ok_or_else(|| Stop::unsupported("an entry point with no function type"))
}
