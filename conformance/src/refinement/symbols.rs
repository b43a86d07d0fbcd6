//! The functions and globals of a module, and which of them each one uses.

use std::collections::BTreeMap;

use mliri_interp::Program;
use mliri_ir::{Attr, AttrKind, Module, Name, Op, OpId};
use rustc_hash::{FxHashMap, FxHashSet};

/// The C++ library calls a program's own `operator new` and `operator delete`, to which no op
/// needs to refer.
const REPLACEABLE_OPERATORS: [&str; 4] = ["_Znw", "_Zna", "_Zdl", "_Zda"];

/// A position in [`Symbols::definitions`].
pub(crate) type DefinitionIndex = usize;

/// An op that stands directly in a module, and is no module itself.
pub(crate) struct Definition {
    pub op: OpId,
    /// The names of the modules around it and then its own, which identify it in other stages.
    pub path: String,
    /// The definitions that it refers to.
    pub uses: Vec<DefinitionIndex>,
    /// Whether another definition refers to it.
    pub is_used: bool,
}

pub(crate) struct Symbols {
    /// In the order of the file.
    pub definitions: Vec<Definition>,
    /// The modules by path. Their attributes, such as a data layout, affect every run.
    pub modules: BTreeMap<String, OpId>,
    /// The definitions that take part in a run although nothing refers to them, such as a list of
    /// constructors.
    pub ambient: Vec<DefinitionIndex>,
    by_op: FxHashMap<OpId, DefinitionIndex>,
    by_path: FxHashMap<String, DefinitionIndex>,
    /// `None` for a name that several modules define.
    by_name: FxHashMap<String, Option<DefinitionIndex>>,
    /// The function that [`Program::entry`] gives for each name.
    functions: FxHashMap<String, DefinitionIndex>,
}

impl Symbols {
    pub fn of(program: &Program) -> Self {
        let mut symbols = Self {
            definitions: Vec::new(),
            modules: BTreeMap::new(),
            ambient: Vec::new(),
            by_op: FxHashMap::default(),
            by_path: FxHashMap::default(),
            by_name: FxHashMap::default(),
            functions: FxHashMap::default(),
        };
        let module = program.module();
        mliri_ir::with_stack_for(module.depth(), || {
            symbols.add_module(module.root(), String::new(), &enclosing_ops(program));
            symbols.add_uses(module);
        });
        symbols.add_functions(program);
        symbols
    }

    fn add_module(&mut self, module: Op<'_>, path: String, enclosing: &FxHashSet<OpId>) {
        let mut nameless_counts: FxHashMap<&str, usize> = FxHashMap::default();
        for op in children(module) {
            let inner_path = match op.symbol_name() {
                Some(name) => format!("{path}@{name:?}"),
                None => {
                    let count = nameless_counts.entry(op.name()).or_default();
                    *count += 1;
                    format!("{path}/{}#{count}", op.name())
                }
            };
            let is_module = matches!(op.name(), "builtin.module" | "gpu.module");
            if is_module || enclosing.contains(&op.id()) {
                self.add_module(op, inner_path, enclosing);
            } else {
                self.add_definition(op, inner_path);
            }
        }
        self.modules.insert(path, module.id());
    }

    fn add_definition(&mut self, op: Op<'_>, path: String) {
        let index = self.definitions.len();
        let is_replaceable = |name: &str| {
            REPLACEABLE_OPERATORS
                .iter()
                .any(|stem| name.starts_with(stem))
        };
        if op.symbol_name().is_none_or(is_replaceable) {
            self.ambient.push(index);
        }
        if let Some(name) = op.symbol_name() {
            let named = self.by_name.entry(name.to_owned());
            named.and_modify(|only| *only = None).or_insert(Some(index));
        }
        self.by_op.insert(op.id(), index);
        self.by_path.insert(path.clone(), index);
        self.definitions.push(Definition {
            op: op.id(),
            path,
            uses: Vec::new(),
            is_used: false,
        });
    }

    fn add_uses(&mut self, module: &Module) {
        let mut references = References::default();
        for user in 0..self.definitions.len() {
            let mut uses = Vec::new();
            for op in descendants(module.op(self.definitions[user].op)) {
                uses.extend(
                    op.exported_function()
                        .and_then(|target| self.around(target)),
                );
                for (_, attribute) in op.attributes() {
                    let paths = references.within(attribute);
                    let targets = paths.iter().filter_map(|path| op.resolve(path));
                    uses.extend(targets.filter_map(|target| self.around(target)));
                }
            }
            uses.sort_unstable();
            uses.dedup();
            for &used in uses.iter().filter(|&&used| used != user) {
                self.definitions[used].is_used = true;
            }
            self.definitions[user].uses = uses;
        }
    }

    fn add_functions(&mut self, program: &Program) {
        let mut ambiguous = FxHashSet::default();
        for function in program.functions() {
            let name = Program::name(function);
            let Some(index) = self.around(function) else {
                continue;
            };
            if self.functions.insert(name.to_owned(), index).is_some() {
                ambiguous.insert(name);
            }
        }
        for name in ambiguous {
            let chosen = program.entry(Some(name)).ok();
            if let Some(index) = chosen.and_then(|function| self.around(function)) {
                self.functions.insert(name.to_owned(), index);
            }
        }
    }

    /// The definition that is this op or contains it.
    pub fn around(&self, op: Op<'_>) -> Option<DefinitionIndex> {
        std::iter::successors(Some(op), |op| op.parent())
            .find_map(|op| self.by_op.get(&op.id()).copied())
    }

    /// The function that `--entry` would choose by this name.
    pub fn function(&self, name: &str) -> Option<DefinitionIndex> {
        self.functions.get(name).copied()
    }

    pub fn at_path(&self, path: &str) -> Option<DefinitionIndex> {
        self.by_path.get(path).copied()
    }

    /// These definitions, the ambient ones, and all that they use, in the order of the file.
    pub fn needed_by(
        &self,
        roots: impl IntoIterator<Item = DefinitionIndex>,
    ) -> Vec<DefinitionIndex> {
        let mut pending: Vec<_> = roots.into_iter().chain(self.ambient.clone()).collect();
        let mut needed = FxHashSet::default();
        while let Some(index) = pending.pop() {
            if needed.insert(index) {
                pending.extend(&self.definitions[index].uses);
            }
        }
        let mut needed: Vec<_> = needed.into_iter().collect();
        needed.sort_unstable();
        needed
    }
}

/// A program at one stage, with its symbols.
#[derive(Clone, Copy)]
pub(crate) struct Version<'p> {
    pub program: &'p Program,
    pub symbols: &'p Symbols,
}

impl<'p> Version<'p> {
    pub fn op(self, definition: DefinitionIndex) -> Op<'p> {
        self.program
            .module()
            .op(self.symbols.definitions[definition].op)
    }

    pub fn ops(self, definitions: &[DefinitionIndex]) -> Vec<Op<'p>> {
        definitions.iter().map(|&index| self.op(index)).collect()
    }

    /// What a definition of another version is in this one. A pass may have moved it into another
    /// module, so its name will do where that is unique.
    pub fn counterpart(
        self,
        other: Version<'_>,
        definition: DefinitionIndex,
    ) -> Option<DefinitionIndex> {
        let path = &other.symbols.definitions[definition].path;
        self.symbols.at_path(path).or_else(|| {
            let name = other.op(definition).symbol_name()?;
            *self.symbols.by_name.get(name)?
        })
    }

    /// The program with only what these definitions need.
    pub fn slice(
        self,
        roots: impl IntoIterator<Item = DefinitionIndex>,
    ) -> mliri_interp::Result<Program> {
        let needed = self.symbols.needed_by(roots);
        let ops = needed
            .iter()
            .map(|&index| self.symbols.definitions[index].op);
        self.program.restricted_to(ops)
    }
}

/// Whether the symbol is hidden from other modules.
pub(crate) fn is_private(symbol: Op<'_>) -> bool {
    symbol.attr("sym_visibility").and_then(Attr::as_str) == Some("private")
        || matches!(linkage(symbol), Some("private" | "internal"))
}

/// Whether all uses of the symbol lie in the file, though some may lie in other modules of it.
pub(crate) fn is_nested(symbol: Op<'_>) -> bool {
    symbol.attr("sym_visibility").and_then(Attr::as_str) == Some("nested")
}

/// Whether a pass may delete the symbol once nothing in its module uses it.
pub(crate) fn is_discardable(symbol: Op<'_>) -> bool {
    let is_defined_elsewhere_too = matches!(
        linkage(symbol),
        Some("linkonce" | "linkonce_odr" | "available_externally")
    );
    is_private(symbol) || is_defined_elsewhere_too
}

pub(crate) fn linkage(symbol: Op<'_>) -> Option<&str> {
    symbol.attr("linkage").and_then(Attr::keyword)
}

/// The op and all that it contains, in the order of the file.
pub(crate) fn descendants(op: Op<'_>) -> impl Iterator<Item = Op<'_>> {
    let mut pending = vec![op];
    std::iter::from_fn(move || {
        let next = pending.pop()?;
        pending.extend(children(next).rev());
        Some(next)
    })
}

fn children(op: Op<'_>) -> impl DoubleEndedIterator<Item = Op<'_>> {
    let blocks = op.regions().flat_map(|region| region.blocks());
    blocks.flat_map(|block| block.ops())
}

/// The ops that have a function inside, whatever their dialect.
fn enclosing_ops(program: &Program) -> FxHashSet<OpId> {
    let mut enclosing = FxHashSet::default();
    for function in program.functions() {
        let mut outer = function.parent();
        while let Some(op) = outer.filter(|op| enclosing.insert(op.id())) {
            outer = op.parent();
        }
    }
    enclosing
}

/// Finds the symbol references in attributes. Aliases let one attribute be a part of many, so each
/// is searched once.
#[derive(Default)]
struct References<'m>(FxHashMap<&'m Attr, Vec<&'m [Name]>>);

impl<'m> References<'m> {
    fn within(&mut self, attribute: &'m Attr) -> Vec<&'m [Name]> {
        if let Some(known) = self.0.get(attribute) {
            return known.clone();
        }
        let parts: Vec<&Attr> = match attribute.kind() {
            AttrKind::Symbol(path) => return vec![path],
            AttrKind::Array(items) => items.iter().collect(),
            AttrKind::Dictionary(entries) => entries.iter().map(|(_, value)| value).collect(),
            AttrKind::Dialect(item) => item.parameters.iter().map(|part| &part.value).collect(),
            AttrKind::Distinct { inner, .. } => vec![inner],
            _ => return Vec::new(),
        };
        let mut paths: Vec<_> = parts
            .into_iter()
            .flat_map(|part| self.within(part))
            .collect();
        paths.sort_unstable();
        paths.dedup();
        self.0.insert(attribute, paths.clone());
        paths
    }
}
