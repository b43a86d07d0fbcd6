//! A module made ready to run. It is immutable, so that many machines on many host threads can
//! share it.

use std::any::Any;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use mliri_ir::{DataLayout, Module, Op, OpId, Type, TypeKind};
use rustc_hash::FxHashMap;

use crate::allocation::Kind;
use crate::engine::code::{Cache, Code};
use crate::engine::extensions::Extensions;
use crate::engine::machine::Monitor;
use crate::engine::mangling;
use crate::engine::plan::OpView;
use crate::engine::registry::{OpDef, Registry};
use crate::geometry::SubgroupSize;
use crate::instruction::{Operation, SignatureId};
use crate::memory::Memory;
use crate::stop::{Reason, Result, Stop};
use crate::value::Pointer;

/// How the machine runs the program. Every tier gives the same answers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Tier {
    /// Every op through its general function, which takes no shortcut. The others are checked
    /// against it.
    Reference,
    /// As `Reference`, but an op on whole tensors may take its shortcuts. It is for watching a run
    /// op by op, which must not be much slower on a large tensor.
    Stepping,
    /// Instructions for defined scalars and short vectors, and the general function for the rest.
    #[default]
    Block,
}

impl Tier {
    /// Monitors see only the ops that run their general functions.
    fn suiting(self, monitors: &[&Monitor]) -> Self {
        if self == Self::Block && !monitors.is_empty() {
            Self::Stepping
        } else {
            self
        }
    }
}

/// What is fixed when a program is loaded.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Target {
    pub tier: Tier,
    pub vscale: u32,
    /// An op that is defined only for another size is unsupported.
    pub subgroup_size: SubgroupSize,
}

impl Default for Target {
    fn default() -> Self {
        Self {
            tier: Tier::default(),
            vscale: 1,
            subgroup_size: SubgroupSize::default(),
        }
    }
}

pub struct Symbol {
    pub op: OpId,
    pub pointer: Pointer,
    /// Decoded on the first call.
    code: OnceLock<Code>,
    cache: Cache,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Signature {
    pub parameters: Vec<Type>,
    pub results: Vec<Type>,
}

impl Signature {
    /// From the attribute `function_type`.
    pub fn of(function: Op<'_>) -> Option<Self> {
        let (parameters, results) = match function.attr("function_type")?.as_type()?.kind() {
            TypeKind::Function { inputs, results } => (inputs.clone(), results.clone()),
            TypeKind::LlvmFunction {
                parameters, result, ..
            } => (parameters.clone(), result.iter().cloned().collect()),
            _ => return None,
        };
        Some(Self {
            parameters,
            results,
        })
    }
}

pub struct Program {
    layout: Arc<DataLayout>,
    pub tier: Tier,
    subgroup_size: SubgroupSize,
    divides_for_rsqrt: bool,
    registry: &'static Registry,
    /// By `Op::name_index`.
    defs: Vec<Option<&'static OpDef>>,
    /// Those that this module needs.
    pub(crate) monitors: Vec<&'static Monitor>,
    /// A symbol's position is one less than the index of its allocation.
    pub symbols: Vec<Symbol>,
    symbol_indices: FxHashMap<OpId, u32>,
    /// An address for every symbol, and no bytes yet.
    pub memory: Memory,
    /// The ops that define a symbol or run at startup, in the order of the module.
    definitions: Vec<OpId>,
    startup: OnceLock<Code>,
    /// What dialects work out about the whole module.
    cache: Cache,
    pub extensions: Extensions,
    /// With the calling convention.
    signatures: Mutex<FxHashMap<(Signature, Box<str>), SignatureId>>,
    /// Last, so that its types are dropped in the order that it chooses.
    module: Arc<Module>,
}

impl Program {
    /// `mliri_interp::BuiltIn` has `Program::new`, which loads a module with all of mliri's
    /// dialects.
    pub fn load(
        module: impl Into<Arc<Module>>,
        registry: &'static Registry,
        target: Target,
        extensions: Extensions,
    ) -> Result<Self> {
        let module = module.into();
        let layout = DataLayout::of(&module, target.vscale).map_err(|error| {
            let unsupported = error.kind == mliri_ir::ErrorKind::Unsupported;
            Stop::new(
                if unsupported {
                    Reason::Unsupported
                } else {
                    Reason::Invalid
                },
                error.message.clone(),
            )
            .at(module.root().id())
        })?;
        let defs: Vec<_> = module
            .op_names()
            .iter()
            .map(|name| registry.find_op(name).or_else(|| extensions.def(name)))
            .map(|def| def.filter(|def| def.suits(target.subgroup_size)))
            .collect();
        let is_definition = |op: &Op<'_>| {
            defs[op.name_index()].is_some_and(|def| def.symbol.is_some() || def.at_startup)
        };
        let definitions = module.ops().filter(is_definition).map(Op::id).collect();
        let monitors = needed_monitors(&module, &defs);
        Self {
            memory: Memory::new(module.root().id()).for_target(&layout),
            layout: Arc::new(layout),
            tier: target.tier.suiting(&monitors),
            subgroup_size: target.subgroup_size,
            divides_for_rsqrt: false,
            registry,
            defs,
            monitors,
            symbols: Vec::new(),
            symbol_indices: FxHashMap::default(),
            definitions,
            startup: OnceLock::new(),
            cache: Cache::default(),
            extensions,
            signatures: Mutex::default(),
            module,
        }
        .with_addresses()
    }

    /// Gives each symbol among the definitions its address.
    fn with_addresses(mut self) -> Result<Self> {
        mliri_ir::with_stack_for(self.module.depth(), || {
            for &id in &self.definitions {
                let op = self.module.op(id);
                let Some(request) = self.defs[op.name_index()].and_then(|def| def.symbol) else {
                    continue;
                };
                let request = request(op, &self);
                self.memory.op = id;
                let pointer = self.memory.reserve(request).map_err(|stop| stop.at(id))?;
                self.symbol_indices.insert(id, self.symbols.len() as u32);
                self.symbols.push(Symbol {
                    op: id,
                    pointer,
                    code: OnceLock::new(),
                    cache: Cache::default(),
                });
            }
            Ok::<_, Stop>(())
        })?;
        Ok(self)
    }

    fn reloaded(&self, tier: Tier, definitions: Vec<OpId>) -> Result<Self> {
        Self {
            layout: Arc::clone(&self.layout),
            tier: tier.suiting(&self.monitors),
            subgroup_size: self.subgroup_size,
            divides_for_rsqrt: self.divides_for_rsqrt,
            registry: self.registry,
            defs: self.defs.clone(),
            monitors: self.monitors.clone(),
            symbols: Vec::new(),
            symbol_indices: FxHashMap::default(),
            memory: Memory::new(self.module.root().id()).for_target(&self.layout),
            definitions,
            startup: OnceLock::new(),
            cache: Cache::default(),
            extensions: self.extensions.clone(),
            signatures: Mutex::default(),
            module: Arc::clone(&self.module),
        }
        .with_addresses()
    }

    /// The same program, loaded for another tier.
    pub fn on_tier(&self, tier: Tier) -> Result<Self> {
        self.reloaded(tier, self.definitions.clone())
    }

    /// The same program, in which `math.rsqrt` divides one by a rounded square root, as its lowering
    /// does.
    pub fn dividing_for_rsqrt(&self) -> Result<Self> {
        Ok(Self {
            divides_for_rsqrt: true,
            ..self.on_tier(self.tier)?
        })
    }

    pub fn divides_for_rsqrt(&self) -> bool {
        self.divides_for_rsqrt
    }

    /// The program with only these of its functions, globals and constructors, so that the cost of
    /// a run does not grow with the others. A reference to one of the others is unsupported.
    pub fn restricted_to(&self, ops: impl IntoIterator<Item = OpId>) -> Result<Self> {
        let mut definitions: Vec<_> = ops.into_iter().collect();
        definitions.retain(|op| self.definitions.binary_search(op).is_ok());
        definitions.sort_unstable();
        definitions.dedup();
        self.reloaded(self.tier, definitions)
    }

    /// The same program with other extensions. It must not have run yet.
    pub fn with_extensions(mut self, extensions: Extensions) -> Self {
        for (def, name) in self.defs.iter_mut().zip(self.module.op_names()) {
            if self.registry.find_op(name).is_none() {
                *def = extensions.def(name);
            }
        }
        self.extensions = extensions;
        self
    }

    pub fn registry(&self) -> &'static Registry {
        self.registry
    }

    pub fn module(&self) -> &Module {
        &self.module
    }

    pub(crate) fn shared_module(&self) -> Arc<Module> {
        self.module.clone()
    }

    pub fn subgroup_size(&self) -> SubgroupSize {
        self.subgroup_size
    }

    pub fn layout(&self) -> &DataLayout {
        &self.layout
    }

    /// Unsupported unless memory lies as the function's own module says.
    pub(crate) fn require_layout_of(&self, function: Op<'_>) -> Result<()> {
        if self.layout.holds_for(function) {
            return Ok(());
        }
        let message = "a function whose module has another data layout than that of `main`, or \
                       else of the first function";
        Err(Stop::unsupported(message).at(function.id()))
    }

    /// The functions that have a body, in any nested module.
    pub fn functions(&self) -> impl Iterator<Item = Op<'_>> {
        let ops = self.symbols.iter().map(|symbol| self.module.op(symbol.op));
        ops.filter(|&op| {
            (op.has_attr("function_type")
                || self.def(op).is_some_and(|def| def.register_code.is_some()))
                && has_body(op)
        })
    }

    /// The function with this name; with no name `main`, or else the only function.
    pub fn entry(&self, name: Option<&str>) -> Result<Op<'_>> {
        let wanted = name.map_or("main", |name| name.strip_prefix('@').unwrap_or(name));
        let nesting = |op: &Op<'_>| std::iter::successors(op.parent(), |op| op.parent()).count();
        let rank = |op: &Op<'_>| (self.registry.bindings(*op).is_err(), nesting(op));
        if let Some(found) = self
            .functions()
            .filter(|&op| Self::name(op) == wanted)
            .min_by_key(rank)
        {
            return Ok(found);
        }
        let is_named = |op: &Op<'_>| mangling::names(Self::name(*op), wanted);
        let mut candidates: Vec<_> = self.functions().filter(is_named).collect();
        match candidates[..] {
            [only] => return Ok(only),
            [] => candidates.extend(self.functions()),
            _ => {}
        }
        const LISTED: usize = 12;
        let mut names: Vec<_> = candidates
            .iter()
            .take(LISTED)
            .map(|&op| mangling::readable(Self::name(op)))
            .collect();
        names.extend((candidates.len() > LISTED).then(|| "…".into()));
        let names = names.join(", ");
        match (name, &candidates[..]) {
            (None, &[only]) => Ok(only),
            (_, []) => Err(Stop::invalid(format!(
                "no entry point `{wanted}`: the file defines no function"
            ))),
            (None, _) => Err(Stop::invalid(format!(
                "no function `main`; choose the entry point among: {names}"
            ))),
            (Some(_), [first, ..]) if is_named(first) => Err(Stop::invalid(format!(
                "several functions are called `{wanted}`; choose among: {names}"
            ))),
            (Some(_), _) => Err(Stop::invalid(format!(
                "no function `{wanted}`; the file defines: {names}"
            ))),
        }
    }

    /// A shader has no name of its own, and counts as `main`.
    pub fn name(function: Op<'_>) -> &str {
        function.symbol_name().unwrap_or("main")
    }

    pub(crate) fn signature_id(&self, signature: Signature, convention: &str) -> SignatureId {
        let mut known = self
            .signatures
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let next = SignatureId(known.len() as u32);
        *known.entry((signature, convention.into())).or_insert(next)
    }

    /// The address of a function or global, which is the same in every run.
    pub fn address_of(&self, symbol: Op<'_>) -> Result<Pointer> {
        Ok(self.symbols[self.symbol_index(symbol)? as usize].pointer)
    }

    /// The function or global that starts at a pointer.
    pub fn symbol_at(&self, pointer: Pointer) -> Option<Op<'_>> {
        self.symbol_index_at(pointer)
            .map(|index| self.module.op(self.symbols[index as usize].op))
    }

    #[inline]
    pub(crate) fn symbol_index_at(&self, pointer: Pointer) -> Option<u32> {
        let index = pointer.allocation()?.index().checked_sub(1)?;
        (self.symbols.get(index)?.pointer.address() == pointer.address()).then_some(index as u32)
    }

    pub(crate) fn symbol_index(&self, symbol: Op<'_>) -> Result<u32> {
        let unknown = || {
            Stop::unsupported(format!(
                "a reference to a symbol that `{}` defines",
                symbol.name()
            ))
        };
        self.symbol_indices
            .get(&symbol.id())
            .copied()
            .ok_or_else(unknown)
    }

    /// What `make` derives from the IR of a symbol. It runs once for each symbol and type `T`.
    pub fn cached<T: Any + Send + Sync>(
        &self,
        symbol: Op<'_>,
        make: impl FnOnce() -> T,
    ) -> Result<&T> {
        self.symbols[self.symbol_index(symbol)? as usize]
            .cache
            .get_or_try(|| Ok(make()))
    }

    /// As [`Self::cached`], for what holds of the whole program.
    pub fn shared<T: Any + Send + Sync>(&self, make: impl FnOnce() -> T) -> Result<&T> {
        self.cache.get_or_try(|| Ok(make()))
    }

    pub fn def(&self, op: Op<'_>) -> Option<&'static OpDef> {
        self.defs[op.name_index()].filter(|_| op.unknown_property().is_none())
    }

    /// What a scalar op computes in each lane: see [`OpDef::computes`].
    pub fn operation(&self, op: Op<'_>) -> Option<Operation> {
        let declare = self.def(op)?.operation.as_ref()?;
        declare(OpView::new(op, self)).ok()
    }

    /// The code of a symbol's first region.
    #[inline]
    pub fn code(&self, symbol: u32) -> &Code {
        let symbol = &self.symbols[symbol as usize];
        symbol.code.get_or_init(|| {
            // An initialiser runs once, which does not repay decoding it.
            let is_function = self
                .memory
                .extent(symbol.pointer)
                .is_some_and(|extent| extent.kind == Kind::Code);
            Code::of_function(
                self,
                self.module.op(symbol.op),
                if is_function {
                    self.tier
                } else {
                    Tier::Reference
                },
            )
        })
    }

    /// A symbol's code, once it has been called.
    #[inline]
    pub fn decoded(&self, symbol: u32) -> Option<&Code> {
        self.symbols.get(symbol as usize)?.code.get()
    }

    pub(crate) fn startup(&self) -> &Code {
        self.startup.get_or_init(|| {
            let at_startup =
                |op: &Op<'_>| self.defs[op.name_index()].is_some_and(|def| def.at_startup);
            let definitions = self.definitions.iter().map(|&id| self.module.op(id));
            Code::of_startup(self, definitions.filter(at_startup))
        })
    }
}

fn needed_monitors(module: &Module, defs: &[Option<&'static OpDef>]) -> Vec<&'static Monitor> {
    let mut monitors: Vec<&Monitor> = Vec::new();
    for monitor in defs.iter().flatten().filter_map(|def| def.monitor) {
        if !monitors.iter().any(|&known| std::ptr::eq(known, monitor)) {
            monitors.push(monitor);
        }
    }
    monitors.retain(|monitor| (monitor.is_needed)(module));
    monitors
}

pub fn has_body(op: Op<'_>) -> bool {
    op.regions()
        .next()
        .is_some_and(|region| region.entry().is_some())
}
