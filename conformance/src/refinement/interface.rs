//! A function as its caller sees it: what goes in, and what is observed afterwards.

use mliri_interp::{Program, Result, Stop, Value};
use mliri_ir::{Attr, DataLayout, Op, Type, TypeKind};

use super::globals::Global;
use super::leaves::{self, Leaf};
use super::symbols::{DefinitionIndex, Version, descendants, is_discardable};
use super::{Argument, Settings, signature_of};
use mliri_interp::invocation::is_c_main;
use mliri_interp::invocation::types::memref_type;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    Result(usize),
    /// The contents of a memref, or the buffer behind a pointer.
    Argument(usize),
    /// One of [`Interface::globals`].
    Global(usize),
}

pub(crate) struct Parameter {
    pub declared: Type,
    /// See [`Argument::ty`].
    pub held: Type,
}

pub(crate) struct Interface<'p> {
    pub name: &'p str,
    pub layout: &'p DataLayout,
    pub parameters: Vec<Parameter>,
    pub results: Vec<Type>,
    pub globals: Vec<Global<'p>>,
    /// The public functions and variables that the function uses, sorted. An observed pointer to
    /// one of them says which.
    pub symbols: Vec<&'p str>,
    /// The results, the buffers and the globals, each with the leaves that repeat in it.
    pub observed: Vec<(Place, Vec<Leaf>)>,
    /// The one input, if it is not generated.
    pub given: Option<Vec<Value>>,
    pub is_c_main: bool,
}

impl<'p> Interface<'p> {
    pub fn new(program: &'p Program, function: Op<'p>, settings: &Settings) -> Result<Self> {
        let signature = signature_of(function)?;
        let layout = program.layout();
        let name = Program::name(function);
        let is_c_main = settings.given.is_none() && is_c_main(function);
        let declared = match is_c_main {
            true => Vec::new(),
            false if settings.is_mosaic => mosaic_buffers(function, settings)?,
            false => signature.parameters,
        };
        let mut parameters = Vec::new();
        let mut values = Vec::new();
        let needed = declared.len();
        for (position, declared) in declared.into_iter().enumerate() {
            let held = match &settings.given {
                Some(given) if given.count() < needed => {
                    let count = given.count();
                    return Err(Stop::invalid(format!(
                        "@{name} has {needed} parameter(s), but got {count} argument(s)"
                    )));
                }
                Some(given) => {
                    let Argument { value, ty } = given.argument(position, &declared, program)?;
                    values.push(value);
                    ty
                }
                None if leaves::is_pointer(&declared) => {
                    memref_type(Some(vec![None]), usual_element(program))
                }
                None => declared.clone(),
            };
            parameters.push(Parameter { declared, held });
        }
        let results = signature
            .results
            .iter()
            .enumerate()
            .map(|(position, ty)| (Place::Result(position), ty));
        let held = parameters
            .iter()
            .enumerate()
            .map(|(position, parameter)| (Place::Argument(position), &parameter.held));
        let buffers = held.filter(|(_, ty)| matches!(ty.kind(), TypeKind::MemRef { .. }));
        let observed = results
            .chain(buffers)
            .map(|(place, ty)| Ok((place, leaves::of_type(ty, layout)?)));
        let observed = observed.collect::<Result<_>>()?;
        let given = (settings.given.is_some() || parameters.is_empty()).then_some(values);
        Ok(Self {
            name,
            layout,
            parameters,
            results: signature.results,
            globals: Vec::new(),
            symbols: Vec::new(),
            observed,
            given,
            is_c_main,
        })
    }

    /// Compares this global too, after each call.
    pub fn watch(&mut self, global: Global<'p>) {
        self.observed
            .push((Place::Global(self.globals.len()), global.pattern.clone()));
        self.globals.push(global);
    }

    /// Tells the public ones among these definitions apart, where a pointer to them is observed. A
    /// pass may merge constants, so those stay nameless.
    pub fn name_symbols(&mut self, version: Version<'p>, definitions: Vec<DefinitionIndex>) {
        let ops = definitions.into_iter().map(|index| version.op(index));
        let public = ops.filter(|&op| !is_discardable(op) && !op.has_attr("constant"));
        self.symbols = public.filter_map(Op::symbol_name).collect();
        self.symbols.sort_unstable();
    }

    /// The globals and the symbols that an observation speaks of. Two observations of a function
    /// can be compared if these are the same.
    pub fn symbol_names(&self) -> [Vec<String>; 2] {
        let globals = self.globals.iter().map(|global| global.name.to_owned());
        [
            globals.collect(),
            self.symbols.iter().map(|&name| name.to_owned()).collect(),
        ]
    }

    pub fn name_of(&self, place: Place) -> String {
        match place {
            Place::Result(position) => format!("result {position}"),
            Place::Argument(position) => format!("argument {position}"),
            Place::Global(index) => format!("@{}", self.globals[index].name),
        }
    }

    pub fn arguments(&self, input: &[Value]) -> Vec<Argument> {
        input
            .iter()
            .zip(&self.parameters)
            .map(|(value, parameter)| Argument::new(value.clone(), parameter.held.clone()))
            .collect()
    }
}

/// A buffer that the kernel does not use has no type, and is only a pointer.
fn mosaic_buffers(function: Op<'_>, settings: &Settings) -> Result<Vec<Type>> {
    let mut types = mliri_interp::mosaic_buffers(function)?;
    types.resize(
        types
            .len()
            .max(settings.given.as_ref().map_or(0, |given| given.count())),
        None,
    );
    Ok(types
        .into_iter()
        .map(|ty| ty.unwrap_or_else(|| Type::new(TypeKind::Pointer { space: 0 })))
        .collect())
}

/// A pointer does not say what it points at, so this guesses: the scalar that the program loads and
/// stores most.
fn usual_element(program: &Program) -> Type {
    let mut counts: Vec<(&Type, usize)> = Vec::new();
    for op in program
        .functions()
        .flat_map(descendants)
        .filter(|op| op.name().ends_with(".load") || op.name().ends_with(".store"))
    {
        let accessed = op.attr("elem_type").and_then(Attr::as_type).into_iter();
        let types = accessed.chain(
            op.results()
                .chain(op.operands())
                .map(|value| value.ty().lane()),
        );
        let Some(ty) = types
            .into_iter()
            .find(|ty| matches!(ty.bit_width(), Some(8 | 16 | 32 | 64)))
        else {
            continue;
        };
        match counts.iter_mut().find(|(known, _)| *known == ty) {
            Some((_, count)) => *count += 1,
            None => counts.push((ty, 1)),
        }
    }
    counts
        .into_iter()
        .max_by_key(|&(_, count)| count)
        .map_or_else(|| Type::integer(32), |(ty, _)| ty.clone())
}
