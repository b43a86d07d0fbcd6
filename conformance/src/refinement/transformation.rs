//! Two versions of a program, made ready to compare one function at a time.

use std::collections::BTreeSet;
use std::sync::Arc;

use mliri_interp::invocation::PlacedBuffer;
use mliri_interp::{BuiltIn, Launch, Program, Reason, Result, Stop, has_body};
use mliri_ir::Op;

use super::blind_spots;
use super::changes::Changes;
use super::definedness::{self, Definedness};
use super::events::Surroundings;
use super::execution::{KnownRuns, Runner, Subject, threads};
use super::globals::{self, Global};
use super::inputs::EARLY_INPUTS;
use super::interface::Interface;
use super::leaves;
use super::pace::Pace;
use super::search::Search;
use super::symbols::{DefinitionIndex, Version};
use super::traits::{self, Code};
use super::{Comparison, Doubt, Exemption, Inputs, Settings, Side, Verdict};

/// So many inputs may show that a function is defined in a launch.
const LAUNCH_INPUTS: u64 = 8;

pub(crate) struct Transformation<'p> {
    /// The stage whose signatures and globals say what a caller sees. It is the first of a
    /// pipeline, which knows shapes that lowering erases.
    origin: Version<'p>,
    before: Version<'p>,
    after: Version<'p>,
    changes: Changes,
    /// Those of the versions before and after, if they are stages of a pipeline.
    known_runs: Option<[&'p KnownRuns; 2]>,
    /// The public globals of `origin` that were edited, until a comparison has looked at them. No
    /// function needs to use them.
    edited_globals: Vec<DefinitionIndex>,
    /// The public constants that are gone, until a comparison has named them.
    deleted_constants: Vec<&'p str>,
}

/// The two sides of one function.
struct Prepared<'a> {
    before: Subject<'a>,
    after: Subject<'a>,
    /// What rules out `ok` even if no input shows a mismatch, such as a global that cannot be
    /// compared.
    reservation: Option<Doubt>,
    /// Whether the function uses a variable, which an earlier call could have changed.
    has_state: bool,
}

impl<'p> Transformation<'p> {
    pub fn new(origin: Version<'p>, before: Version<'p>, after: Version<'p>) -> Self {
        let changes = Changes::between(before, after);
        let edited =
            (0..before.symbols.definitions.len()).filter(|&index| changes.is_edited(index));
        let edited_globals = edited
            .filter_map(|index| origin.counterpart(before, index))
            .filter(|&index| globals::is_public(origin.op(index)));
        let is_deleted_constant = |&index: &DefinitionIndex| {
            !globals::is_variable(origin.op(index)) && after.counterpart(origin, index).is_none()
        };
        let (deleted, edited_globals): (Vec<_>, _) = edited_globals.partition(is_deleted_constant);
        let deleted_constants = deleted
            .into_iter()
            .filter_map(|index| origin.op(index).symbol_name())
            .collect();
        Self {
            origin,
            before,
            after,
            changes,
            known_runs: None,
            edited_globals,
            deleted_constants,
        }
    }

    /// Keeps the runs of the two versions in these, and makes none again that is there.
    pub fn sharing(self, known_runs: [&'p KnownRuns; 2]) -> Self {
        Self {
            known_runs: Some(known_runs),
            ..self
        }
    }

    /// Whether the definition, and all that it uses, is as it was.
    pub fn leaves_alone(&self, definition: DefinitionIndex) -> bool {
        !self.changes.is_affected(definition)
    }

    /// Whether comparing the function could show anything.
    pub fn concerns(&self, name: &str) -> bool {
        let Some(function) = self.before.symbols.function(name) else {
            return true;
        };
        let path = &self.before.symbols.definitions[function].path;
        let is_same_function =
            self.after.symbols.at_path(path) == self.after.symbols.function(name);
        let has_edited_globals =
            !(self.edited_globals.is_empty() && self.deleted_constants.is_empty());
        !self.leaves_alone(function) || !is_same_function || has_edited_globals
    }

    /// Compares the function with this name.
    ///
    /// # Errors
    /// If the given arguments do not fit it.
    pub fn compare(&mut self, name: &str, settings: &Settings) -> Result<Comparison> {
        if self.after.symbols.function(name).is_none() {
            return Ok(Comparison::in_doubt(Doubt::gone(name)));
        }
        let compared = self.with_prepared(name, settings, |mut prepared| {
            let interface = prepared.before.interface;
            let programs = [prepared.before.program, prepared.after.program];
            let mut inputs = Inputs::new(interface, &programs, settings)?;
            // The words of a proof need to know of every choice, also of those that are usually
            // taken without asking.
            prepared.after.options.counts_choices = inputs.is_exhaustive();
            inputs.suit(&prepared.before);
            inputs.suit(&prepared.after);
            inputs.learn_addresses([&prepared.before, &prepared.after]);
            inputs.fit_to(&prepared.before);
            let search = Search {
                before: &prepared.before,
                after: &prepared.after,
                inputs,
                settings,
            };
            let mut comparison = search.run();
            comparison.is_exhaustive &= !prepared.has_state;
            if let (Verdict::Refines, Some(doubt)) = (&comparison.verdict, prepared.reservation) {
                comparison.add_doubt(doubt);
            }
            Ok(comparison)
        });
        let mut comparison = match compared {
            Ok(comparison) => comparison,
            Err(stop) if stop.reason() == Reason::Invalid => return Err(stop),
            Err(stop) => Comparison::in_doubt(Doubt::new(name, None, stop)),
        };
        if comparison.tally.refined > 0 {
            self.edited_globals.clear();
            for name in self.deleted_constants.drain(..) {
                comparison.omit(name, Exemption::DeletedConstant);
            }
        }
        Ok(comparison)
    }

    /// Runs the function before on its own.
    ///
    /// # Errors
    /// If the given arguments do not fit it.
    pub fn examine(&self, name: &str, settings: &Settings) -> Result<Definedness> {
        match self.with_prepared(name, settings, |it| examine(&it.before, settings)) {
            Err(stop) if stop.reason() != Reason::Invalid => Ok(Definedness::Unknown(stop)),
            other => other,
        }
    }

    /// Runs the function after on the first inputs, so that a comparison finds those runs known.
    /// It waits as long as if the function before had taken `steps_before`.
    pub fn run_ahead(&self, name: &str, settings: &Settings, steps_before: u64) {
        // What fails here will fail in the comparison too, which reports it.
        _ = self.with_prepared(name, settings, |prepared| {
            let programs = [prepared.before.program, prepared.after.program];
            let inputs = Inputs::new(prepared.after.interface, &programs, settings)?;
            let patience = Pace::new(&inputs, programs[0]).utmost_patience();
            let mut runner = Runner::new(&prepared.after);
            for position in 0..inputs.len().min(EARLY_INPUTS) {
                let input = inputs.get(position)?;
                if input.is_early && prepared.after.known_runs.is_some() {
                    runner.observe(&input, patience.after(steps_before));
                }
            }
            Ok(())
        });
    }

    /// The version that says how to call the function: the origin, if its calls fit the function
    /// before.
    fn declaring_version(&self, name: &str, function: Op<'_>, settings: &Settings) -> Version<'p> {
        if std::ptr::eq(self.origin.program, self.before.program) {
            return self.origin;
        }
        let fits = self.origin.symbols.function(name).is_some_and(|declared| {
            let fit = self.origin.slice([declared]).and_then(|slice| {
                let interface = Interface::new(&slice, self.origin.op(declared), settings)?;
                Subject::new(self.before.program, function, &interface, settings).map(drop)
            });
            fit.is_ok()
        });
        if fits { self.origin } else { self.before }
    }

    /// The public globals of `declaring` to compare after a call of these two functions.
    fn watched_globals(
        &self,
        declaring: Version<'_>,
        needed: &[(Version<'_>, Vec<DefinitionIndex>)],
    ) -> BTreeSet<DefinitionIndex> {
        let used = needed.iter().flat_map(|(version, definitions)| {
            let variables = definitions.iter().filter(|&&index| {
                let op = version.op(index);
                globals::is_variable(op)
                    || globals::is_interposable(op)
                    || globals::is_external(op, version.program)
            });
            variables.filter_map(|&index| declaring.counterpart(*version, index))
        });
        let edited = self.edited_globals.iter();
        let edited = edited.filter_map(|&index| declaring.counterpart(self.origin, index));
        used.chain(edited)
            .filter(|&index| {
                let op = declaring.op(index);
                globals::is_public(op) || globals::is_external(op, declaring.program)
            })
            .collect()
    }

    /// The declared functions among these definitions of `declaring` that both versions have.
    fn lasting_functions(
        &self,
        declaring: Version<'_>,
        mut definitions: Vec<DefinitionIndex>,
    ) -> Vec<DefinitionIndex> {
        definitions.retain(|&index| {
            let op = declaring.op(index);
            let has_it = |version: Version<'_>| version.counterpart(declaring, index).is_some();
            op.has_attr("function_type")
                && !has_body(op)
                && has_it(self.before)
                && has_it(self.after)
        });
        definitions
    }

    /// Cuts each version down to what the function needs, and hands the two sides to `work`.
    fn with_prepared<T: Send>(
        &self,
        name: &str,
        settings: &Settings,
        work: impl for<'a> FnOnce(Prepared<'a>) -> Result<T> + Send,
    ) -> Result<T> {
        let versions = [self.origin, self.before, self.after];
        let depths = versions.map(|version| version.program.module().depth());
        mliri_ir::with_stack_for(depths.into_iter().max().unwrap_or(0), || {
            let find = |version: Version<'_>| {
                let function = version.symbols.function(name);
                function.ok_or_else(|| Doubt::gone(name).stop)
            };
            let earlier = find(self.before)?;
            let later = find(self.after)?;
            require_same_bindings(self.before.op(earlier), self.after.op(later))?;
            let declaring = self.declaring_version(name, self.before.op(earlier), settings);
            let declared = find(declaring)?;

            let needed = [(self.before, earlier), (self.after, later)]
                .map(|(version, function)| (version, version.symbols.needed_by([function])));
            let watched = self.watched_globals(declaring, &needed);
            let declaring_slice = declaring.slice([declared])?;
            let declared_needs = declaring.symbols.needed_by([declared]);
            let declared_ops = declaring.ops(&declared_needs);
            let [ops_before, ops_after] = needed.each_ref().map(|(version, it)| version.ops(it));
            // A function that only the program after calls is unknown all the same, if it was
            // declared from the start.
            let of_after = needed[1]
                .1
                .iter()
                .filter_map(|&it| declaring.counterpart(self.after, it));
            let new_callees = of_after.filter(|it| !declared_needs.contains(it));
            let new_callees = new_callees.filter(|&it| !has_body(declaring.op(it)));
            let outside: Vec<_> = declared_needs.iter().copied().chain(new_callees).collect();
            let surroundings = Surroundings::of(
                declaring.program,
                declaring.op(declared),
                &declaring.ops(&outside),
                &ops_after,
            );
            let passed = match &surroundings {
                Some(it) if it.has_pointer_callees() => self.lasting_functions(declaring, outside),
                _ => Vec::new(),
            };
            let slice = |version: Version<'_>, function| {
                let shared = watched.iter().chain(&passed);
                let shared = shared.filter_map(|&index| version.counterpart(declaring, index));
                version.slice(shared.chain([function]))
            };
            let slices = [slice(self.before, earlier)?, slice(self.after, later)?];
            let mut slices = slices.map(|slice| match &surroundings {
                Some(surroundings) => surroundings.attach(slice),
                None => slice,
            });

            let mut interface = Interface::new(&declaring_slice, declaring.op(declared), settings)?;
            let code = [&declared_ops, &ops_before, &ops_after].map(|ops| Code::of(ops));
            interface.name_symbols(declaring, declared_needs);
            interface.surroundings = surroundings.map(Arc::new);
            let passed = passed.iter().map(|&it| Program::name(declaring.op(it)));
            interface.passed_functions = passed.map(Arc::from).collect();
            interface.may_free = true;
            interface.rules = traits::rules(&code[0], &code[1], &code[2]);
            let mut memories = [Vec::new(), Vec::new()];
            let mut skipped_global = None;
            for &index in &watched {
                match self.locate_global(declaring, index, &slices) {
                    Ok((global, [memory_before, memory_after])) => {
                        interface.watch(global);
                        memories[0].push(memory_before);
                        memories[1].push(memory_after);
                    }
                    Err((side, stop)) => {
                        _ = skipped_global.get_or_insert(Doubt::new(name, side, stop))
                    }
                }
            }
            let [memories_before, memories_after] = memories;
            interface.admit_any_surroundings(settings);
            let function = self.before.op(earlier);
            let is_launched = declaring.symbols.definitions[declared].is_used;
            if interface.launch.is_none() && !settings.is_mosaic && !is_launched {
                let declaration = declaring.op(declared);
                let mut launches = code[0].launches(declaration);
                // The buffer of a thread's result may be gone when the launch is over.
                launches.retain(|_| !interface.results.iter().any(leaves::is_shaped));
                let lane = threads::lane_parameter(declaration);
                let differs_by_thread = lane.is_some() || !interface.results.is_empty();
                if !launches.is_empty() && differs_by_thread {
                    interface.lane_parameter = lane;
                    for slice in &mut slices {
                        *slice = threads::apart(slice)?;
                    }
                }
                let side = (&slices[0], function, &memories_before[..]);
                choose_launch(&mut interface, launches, side, settings)?;
            }
            let mut before = Subject::new(&slices[0], function, &interface, settings)?;
            let mut after = Subject::new(&slices[1], self.after.op(later), &interface, settings)?;
            after.gained_choices = traits::gained_choices(interface.rules, &code[1], &code[2]);
            // Only what is observed in the origin's terms is of use to another comparison.
            let is_declared_by_origin = std::ptr::eq(declaring.program, self.origin.program);
            if let Some(known_runs) = self.known_runs.filter(|_| is_declared_by_origin) {
                [before.known_runs, after.known_runs] = known_runs.map(|it| Some(it.of(name)));
            }
            let blind_spot = blind_spots::find([&before, &after], [&code[1], &code[2]]);
            let blind_spot = blind_spot.map(|stop| Doubt::new(name, None, stop));
            work(Prepared {
                before: before.with_globals(memories_before),
                after: after.with_globals(memories_after),
                reservation: skipped_global.or(blind_spot),
                has_state: needed.iter().any(|(version, definitions)| {
                    definitions
                        .iter()
                        .any(|&index| globals::is_variable(version.op(index)))
                }),
            })
        })
    }

    /// A public global with its memory before and after, or the side that lacks it and why.
    fn locate_global(
        &self,
        declaring: Version<'p>,
        index: DefinitionIndex,
        slices: &[Program; 2],
    ) -> Result<(Global<'p>, [PlacedBuffer; 2]), (Option<Side>, Stop)> {
        let global = Global::new(declaring.op(index), declaring.program.layout());
        let global = global.map_err(|stop| (None, stop))?;
        let memory = |side, version: Version<'_>, slice| {
            let op = version
                .counterpart(declaring, index)
                .map(|found| version.op(found));
            global
                .memory_in(slice, op)
                .map_err(|stop| (Some(side), stop))
        };
        let before = memory(Side::Before, self.before, &slices[0])?;
        let after = memory(Side::After, self.after, &slices[1])?;
        Ok((global, [before, after]))
    }
}

/// Runs a function on its own, for ordinary callers.
fn examine<'p>(subject: &'p Subject<'p>, settings: &Settings) -> Result<Definedness> {
    let settings = settings.clone().with_ordinary_callers();
    let mut inputs = Inputs::new(subject.interface, &[subject.program], &settings)?;
    inputs.fit_to(subject);
    Ok(definedness::examine(subject, &inputs))
}

/// Gives the interface the first of the launches in which the function before is defined.
fn choose_launch(
    interface: &mut Interface<'_>,
    launches: Vec<Launch>,
    (program, function, globals): (&Program, Op<'_>, &[PlacedBuffer]),
    settings: &Settings,
) -> Result<()> {
    let mut settings = settings.clone().with_inputs(LAUNCH_INPUTS);
    // Threads that store one value to one place show that the launch is not the intended one.
    settings.options.strict = true;
    for launch in launches {
        interface.launch = Some(launch);
        let subject = Subject::new(program, function, interface, &settings)?;
        let subject = subject.with_globals(globals.to_vec());
        if let Definedness::Defined | Definedness::Tainted(_) = examine(&subject, &settings)? {
            return Ok(());
        }
    }
    interface.launch = None;
    Ok(())
}

fn require_same_bindings(before: Op<'_>, after: Op<'_>) -> Result<()> {
    match (Program::bindings(before)?, Program::bindings(after)?) {
        (Some(before), Some(after)) if before != after => Err(Stop::unsupported(
            "comparing shaders that have different bindings",
        )),
        _ => Ok(()),
    }
}
