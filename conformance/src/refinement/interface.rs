//! A function as its caller sees it: what goes in, and what is observed afterwards.

use std::sync::Arc;

use mliri_interp::invocation::is_c_main;
use mliri_interp::{Launch, Program, Result, Stop};
use mliri_ir::{Attr, DataLayout, Op, Type, TypeKind};

use super::events::Surroundings;
use super::globals::Global;
use super::input::Input;
use super::leaves::{self, Leaf, Pattern};
use super::symbols::{DefinitionIndex, Version, is_discardable};
use super::{Assumption, Settings, signature_of};
use crate::words::counted;

pub(crate) struct Parameter {
    pub ty: Type,
    /// As in the text, such as `%arg0`.
    pub name: String,
    /// A dictionary.
    attributes: Option<Attr>,
}

impl Parameter {
    pub fn attribute(&self, name: &str) -> Option<&Attr> {
        self.attributes.as_ref()?.get(name)
    }
}

/// The rules that differ between LLVM and the dialects above it.
#[derive(Clone, Copy, Default)]
pub(crate) struct Rules {
    /// All ops are LLVM's, in which undef is a value of its own, and weaker than poison.
    pub is_llvm: bool,
    /// A NaN that no arithmetic has touched must keep its bits.
    pub keeps_nans: bool,
    /// The program after computes an approximate function in another way than the one before.
    pub replaces_approximations: bool,
    /// The program before narrows a float under `contract`, which lets that rounding be left out.
    pub has_loose_casts: bool,
    /// The program after computes more in formats below `f32` than the one before.
    pub gains_narrow_floats: bool,
    /// In the program before, no choice of a frozen value makes anything poison or undef.
    pub keeps_frozen_defined: bool,
    /// The program before calls `memcmp` or its kin, of whose result only the sign is specified.
    pub compares_bytes: bool,
    /// The undef bits of the program before may stand for more values than it can give.
    pub blurs_undef: bool,
    /// The program before rounds as its caller has set, and promises no mode of its own.
    pub rounds_dynamically: bool,
    /// Each program is one function with one call of `malloc` or `calloc`. Where there are more, a
    /// pass may remove some, and then a failure would not meet the same call on both sides.
    pub has_one_allocation: bool,
}

pub(crate) struct Interface<'p> {
    pub name: &'p str,
    pub layout: &'p DataLayout,
    pub parameters: Vec<Parameter>,
    pub results: Vec<Type>,
    /// The leaves of each result.
    pub result_patterns: Vec<Pattern>,
    /// Those that are compared after the call.
    pub globals: Vec<Global<'p>>,
    /// The public functions and globals that the function uses, sorted. An observed pointer to one
    /// of them says which.
    pub symbols: Arc<[String]>,
    /// The one input, if it is not generated.
    pub given: Option<Input>,
    pub is_c_main: bool,
    pub launch: Option<Launch>,
    /// The parameter that gets the id of its lane in each thread, whatever the input says.
    pub lane_parameter: Option<usize>,
    /// Present if the function has events.
    pub surroundings: Option<Arc<Surroundings>>,
    /// The declared functions whose addresses the caller may pass.
    pub passed_functions: Vec<Arc<str>>,
    /// The caller's buffers are heap memory.
    pub may_free: bool,
    pub rules: Rules,
}

impl<'p> Interface<'p> {
    pub fn new(program: &'p Program, function: Op<'p>, settings: &Settings) -> Result<Self> {
        let signature = signature_of(function)?;
        let layout = program.layout();
        let name = Program::name(function);
        let is_c_main = settings.given.is_none() && is_c_main(function);
        let types = match is_c_main {
            true => Vec::new(),
            false if settings.is_mosaic => mosaic_buffers(function, settings)?,
            false => signature.parameters,
        };
        let given = match &settings.given {
            Some(given) if given.count() < types.len() => {
                let needed = counted(types.len(), "parameter");
                let count = counted(given.count(), "argument");
                return Err(Stop::invalid(format!(
                    "@{name} has {needed}, but got {count}"
                )));
            }
            Some(given) => Some(given.input(function, &types, program)?),
            None => types.is_empty().then(Input::default),
        };
        let result_patterns = signature.results.iter();
        let result_patterns = result_patterns.map(|ty| leaves::of_type(ty, layout));
        Ok(Self {
            name,
            layout,
            parameters: parameters(function, types),
            result_patterns: result_patterns.collect::<Result<_>>()?,
            results: signature.results,
            globals: Vec::new(),
            symbols: Arc::default(),
            given,
            is_c_main,
            launch: settings.launch,
            lane_parameter: None,
            surroundings: None,
            passed_functions: Vec::new(),
            may_free: false,
            rules: Rules::default(),
        })
    }

    /// Compares this global too, after each call.
    pub fn watch(&mut self, global: Global<'p>) {
        self.globals.push(global);
    }

    /// A function with no parameters still has many inputs if its surroundings can vary. `main`
    /// has one, since nothing runs before it.
    pub fn admit_any_surroundings(&mut self, settings: &Settings) {
        let has_answers = self
            .surroundings
            .as_ref()
            .is_some_and(|it| it.answers_back());
        let may_change = !settings.assumptions.contains(&Assumption::Ordinary);
        let can_vary =
            |global: &Global<'_>| global.is_external || global.may_differ() && may_change;
        let notices_environment = self.rules.rounds_dynamically || self.rules.has_one_allocation;
        let has_surroundings =
            has_answers || self.globals.iter().any(can_vary) || notices_environment && may_change;
        if has_surroundings && settings.given.is_none() && self.name != "main" {
            self.given = None;
        }
    }

    /// Tells the public ones among these definitions apart, where a pointer to them is observed. A
    /// pass may merge constants whose address is not significant, so those stay nameless.
    pub fn name_symbols(&mut self, version: Version<'p>, definitions: Vec<DefinitionIndex>) {
        let may_merge = |op: Op<'_>| {
            let unnamed_addr = op.attr("unnamed_addr").and_then(Attr::as_u64);
            let is_significant = op.name() == "llvm.mlir.global" && unnamed_addr.unwrap_or(0) == 0;
            op.has_attr("constant") && !is_significant
        };
        let ops = definitions.into_iter().map(|index| version.op(index));
        let public = ops.filter(|&op| !is_discardable(op) && !may_merge(op));
        let mut names: Vec<_> = public.filter_map(Op::symbol_name).collect();
        names.sort_unstable();
        self.symbols = names.into_iter().map(str::to_owned).collect();
    }

    /// The globals and the symbols that an observation speaks of. Two observations of a function
    /// can be compared if these are the same.
    pub fn symbol_names(&self) -> [Vec<String>; 2] {
        let globals = self.globals.iter().map(|global| global.name.to_owned());
        [globals.collect(), self.symbols.to_vec()]
    }

    /// Whether a result, or an element of a memref or a global, has a pointer in it.
    pub fn observes_pointer(&self) -> bool {
        let memrefs = self.parameters.iter().map(|parameter| &parameter.ty);
        let memrefs = memrefs.filter(|ty| leaves::is_memref(ty));
        let of_memrefs = memrefs.filter_map(|ty| leaves::of_type(ty, self.layout).ok());
        let mut patterns = of_memrefs.chain(self.result_patterns.iter().cloned());
        patterns.any(|pattern| pattern.contains(&Leaf::Pointer))
            || self.globals.iter().any(Global::holds_pointer)
    }
}

fn parameters(function: Op<'_>, types: Vec<Type>) -> Vec<Parameter> {
    let entry = function.regions().next().and_then(|body| body.entry());
    let names: Vec<_> = entry.iter().flat_map(|entry| entry.arguments()).collect();
    let dictionaries = function.attr("arg_attrs").and_then(Attr::as_array);
    let parameter = |(position, ty): (usize, Type)| {
        let name = names.get(position).map(|value| value.name());
        let name = name.filter(|name| !name.is_empty());
        Parameter {
            ty,
            name: name.map_or_else(
                || format!("%arg{position}"),
                |name| format!("%{}", name.trim_start_matches('%')),
            ),
            attributes: dictionaries.and_then(|all| all.get(position)).cloned(),
        }
    };
    types.into_iter().enumerate().map(parameter).collect()
}

/// A buffer that the kernel does not use has no type, and is only a pointer.
fn mosaic_buffers(function: Op<'_>, settings: &Settings) -> Result<Vec<Type>> {
    let mut types = mliri_interp::mosaic_buffers(function)?;
    let given = settings.given.as_ref().map_or(0, |given| given.count());
    types.resize(types.len().max(given), None);
    Ok(types
        .into_iter()
        .map(|ty| ty.unwrap_or_else(|| Type::new(TypeKind::Pointer { space: 0 })))
        .collect())
}
