//! Which layout holds where, in a file whose modules have several.
//!
//! Memory has one layout for the whole run. A module that declares another can still run if the two
//! agree on every type that it uses, as a host and its GPU mostly do. The width of `index` is each
//! module's own.

use std::sync::RwLock;

use rustc_hash::FxHashSet;

use super::DataLayout;
use super::spec::{self, Spec};
use crate::error::Error;
use crate::module::{Module, Op};
use crate::uniqued::{Type, TypeKind};

impl DataLayout {
    /// That of the nearest module around `main`, or else around the first function. It reads
    /// `llvm.data_layout`, else `dlti.dl_spec`. With neither, the target is x86-64 Linux.
    pub fn of(module: &Module, vscale: u32) -> Result<Self, Error> {
        let modules = modules_in(module.root());
        let home = home_among(&modules);
        let mut spec = spec_of(home)?;
        for device in modules.iter().filter(|it| it.name() == "gpu.module") {
            spec.adopt_address_spaces(&spec_of(*device)?);
        }
        let mut layout = Self::with_spec(spec, vscale);
        let triple = enclosing(home).find_map(|op| op.attr("llvm.target_triple")?.as_str());
        layout.triple = triple.unwrap_or_default().into();
        for other in modules {
            match (spec_of(other), index_width_in(other)) {
                (Ok(spec), Ok(width)) => {
                    if !layout.suits(other, spec) {
                        layout.foreign_modules.push(other.id());
                    }
                    if width != 64 {
                        layout.narrow_modules.push(other.id());
                    }
                }
                (Err(error), _) | (_, Err(error)) if other == home => return Err(error),
                _ => layout.foreign_modules.push(other.id()),
            }
        }
        Ok(layout)
    }

    fn with_spec(spec: Spec, vscale: u32) -> Self {
        Self {
            spec,
            triple: "".into(),
            foreign_modules: Vec::new(),
            narrow_modules: Vec::new(),
            vscale,
            structs: RwLock::default(),
        }
    }

    /// Whether types lie as the nearest module around the op says.
    pub fn holds_for(&self, op: Op<'_>) -> bool {
        nearest_module(op).is_none_or(|nearest| !self.foreign_modules.contains(&nearest.id()))
    }

    /// Whether some module has an `index` of fewer than 64 bits.
    #[inline]
    pub fn has_narrow_index(&self) -> bool {
        !self.narrow_modules.is_empty()
    }

    /// The bits of MLIR's type `index` at this op.
    pub fn index_type_width(&self, op: Op<'_>) -> u32 {
        let is_narrow = |module: Op<'_>| self.narrow_modules.contains(&module.id());
        if self.has_narrow_index() && nearest_module(op).is_some_and(is_narrow) {
            32
        } else {
            64
        }
    }

    /// Whether every type of the module's own ops lies as the rules that it declares say.
    fn suits(&self, module: Op<'_>, declared: Spec) -> bool {
        if declared == self.spec {
            return true;
        }
        let declared = Self::with_spec(declared, self.vscale);
        let mut pending = types_in(module);
        let mut seen = FxHashSet::default();
        while let Some(ty) = pending.pop() {
            if !seen.insert(ty) {
                continue;
            }
            if self.layout(ty) != declared.layout(ty) {
                return false;
            }
            match ty.kind() {
                TypeKind::Pointer { space } => {
                    if self.spec.pointer(*space) != declared.spec.pointer(*space) {
                        return false;
                    }
                }
                TypeKind::Struct(body) => pending.extend(body.fields.iter().flatten()),
                TypeKind::Array { element, .. } => pending.push(element),
                _ => pending.extend(ty.element()),
            }
        }
        self.is_big_endian() == declared.is_big_endian()
    }
}

fn is_module(op: &Op<'_>) -> bool {
    matches!(op.name(), "builtin.module" | "gpu.module")
}

/// The op, and then each op around it.
fn enclosing(op: Op<'_>) -> impl Iterator<Item = Op<'_>> {
    std::iter::successors(Some(op), |op| op.parent())
}

fn nearest_module(op: Op<'_>) -> Option<Op<'_>> {
    enclosing(op).find(is_module)
}

/// The root and the modules nested in it, outermost first.
fn modules_in(root: Op<'_>) -> Vec<Op<'_>> {
    let mut modules = vec![root];
    let mut next = 0;
    while let Some(&module) = modules.get(next) {
        modules.extend(module.children().filter(is_module));
        next += 1;
    }
    modules
}

/// The module of `main`, or else of the first function, or else the innermost.
fn home_among<'m>(modules: &[Op<'m>]) -> Op<'m> {
    let members = modules.iter().flat_map(|it| it.children());
    let mut functions = members.filter(|op| op.has_attr("function_type"));
    let first = functions.clone().next();
    let main = functions.find(|op| op.symbol_name() == Some("main"));
    let home = main.or(first).and_then(Op::parent);
    home.unwrap_or(modules[modules.len() - 1])
}

/// The types of the values and attributes in a module, but not in the modules within it.
fn types_in(module: Op<'_>) -> Vec<&Type> {
    let members = module.children().filter(|op| !is_module(op));
    let mut types = Vec::new();
    for op in members.flat_map(|member| [member].into_iter().chain(member.descendants())) {
        types.extend(op.operands().chain(op.results()).map(|value| value.ty()));
        types.extend(op.attributes().iter().filter_map(|(_, it)| it.as_type()));
    }
    types
}

/// What the module declares, or else the nearest one around it.
fn declared<T>(
    module: Op<'_>,
    read: fn(Op<'_>) -> Result<Option<T>, Error>,
) -> Result<Option<T>, Error> {
    let read = |op: Op<'_>| read(op).map_err(|error| error.at(op.module().source(), op.span()));
    enclosing(module)
        .find_map(|op| read(op).transpose())
        .transpose()
}

fn spec_of(module: Op<'_>) -> Result<Spec, Error> {
    Ok(declared(module, Spec::declared_by)?.unwrap_or_else(Spec::x86_64))
}

fn index_width_in(module: Op<'_>) -> Result<u32, Error> {
    Ok(declared(module, spec::index_type_width)?.unwrap_or(64))
}
