//! Whether two modules are the same program, however they were spelled.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::module::{Block, BlockId, Module, Op, Value, ValueId};
use crate::stack::with_stack_for;
use crate::uniqued::{Attr, AttrKind, Dense, Location, Type, TypeKind};

/// Describes a place where the modules differ. Value names, locations, the order of attributes,
/// attributes that have their default value and the numbers of `distinct` attributes do not count.
pub fn first_difference(a: &Module, b: &Module) -> Option<String> {
    with_stack_for(a.depth().max(b.depth()), || {
        compare(&mut Normalizer::default(), a.root(), b.root())
    })
}

/// Compares ops of one module with ops of another, by the rules of [`first_difference`].
///
/// It remembers the types and attributes that it has met, so it serves one pair of modules. The
/// caller provides the stack, with [`with_stack_for`].
#[derive(Default)]
pub struct OpMatcher(Normalizer);

impl OpMatcher {
    /// Whether two ops that use no value from outside are the same, with all that they contain.
    pub fn are_same(&mut self, a: Op<'_>, b: Op<'_>) -> bool {
        compare(&mut self.0, a, b).is_none()
    }

    pub fn have_same_attributes(&mut self, a: Op<'_>, b: Op<'_>) -> bool {
        self.0.attributes(Side::A, a) == self.0.attributes(Side::B, b)
    }
}

fn compare(normalizer: &mut Normalizer, a: Op<'_>, b: Op<'_>) -> Option<String> {
    let mut comparison = Comparison {
        values: FxHashMap::default(),
        blocks: FxHashMap::default(),
        normalizer,
    };
    let mut pairs = Vec::new();
    let mut pending = vec![(a, b)];
    let at = |a: Op<'_>, b: Op<'_>, difference: String| {
        format!(
            "'{}' on line {} and line {}: {difference}",
            a.name(),
            a.position().line,
            b.position().line
        )
    };
    while let Some((a, b)) = pending.pop() {
        if let Err(difference) = comparison.match_ops(a, b) {
            return Some(at(a, b, difference));
        }
        pairs.push((a, b));
        let inner: Vec<_> = blocks(a)
            .zip(blocks(b))
            .flat_map(|(a, b)| a.ops().zip(b.ops()))
            .collect();
        pending.extend(inner.into_iter().rev());
    }
    // A use may come before its definition, so uses are compared once everything is matched.
    pairs
        .into_iter()
        .find_map(|(a, b)| Some(at(a, b, comparison.compare_uses(a, b).err()?)))
}

fn blocks(op: Op<'_>) -> impl Iterator<Item = Block<'_>> {
    op.regions().flat_map(|region| region.blocks())
}

fn same<T: PartialEq + std::fmt::Debug>(what: &str, a: T, b: T) -> Result<(), String> {
    if a == b {
        Ok(())
    } else {
        Err(format!("{what}: {a:?} against {b:?}"))
    }
}

struct Comparison<'n> {
    values: FxHashMap<ValueId, ValueId>,
    blocks: FxHashMap<BlockId, BlockId>,
    normalizer: &'n mut Normalizer,
}

impl Comparison<'_> {
    fn match_ops(&mut self, a: Op<'_>, b: Op<'_>) -> Result<(), String> {
        same("name", a.name(), b.name())?;
        if a.why_unreadable().is_some() {
            return Err("the text could not be read".into());
        }
        let ours = self.normalizer.attributes(Side::A, a);
        let theirs = self.normalizer.attributes(Side::B, b);
        for name in ours.keys().chain(theirs.keys()) {
            same(name, ours.get(name), theirs.get(name))?;
        }
        self.match_values("results", a.results(), b.results())?;
        let outline = |op: Op<'_>| -> Vec<usize> {
            op.regions().map(|region| region.blocks().len()).collect()
        };
        same("blocks in each region", outline(a), outline(b))?;
        for (a, b) in blocks(a).zip(blocks(b)) {
            self.blocks.insert(a.id(), b.id());
            self.match_values("block arguments", a.arguments(), b.arguments())?;
            same("ops in a block", a.ops().len(), b.ops().len())?;
        }
        Ok(())
    }

    fn match_values<'a, 'b>(
        &mut self,
        what: &str,
        a: impl ExactSizeIterator<Item = Value<'a>>,
        b: impl ExactSizeIterator<Item = Value<'b>>,
    ) -> Result<(), String> {
        same(what, a.len(), b.len())?;
        a.zip(b).try_for_each(|(a, b)| {
            self.values.insert(a.id(), b.id());
            same(
                what,
                self.normalizer.ty(Side::A, a.module(), a.ty()),
                self.normalizer.ty(Side::B, b.module(), b.ty()),
            )
        })
    }

    fn compare_uses(&self, a: Op<'_>, b: Op<'_>) -> Result<(), String> {
        let mapped_operands = a.operand_ids().iter().map(|id| self.values.get(id));
        if !mapped_operands.eq(b.operand_ids().iter().map(Some)) {
            return Err("other operands".into());
        }
        let mapped_successors = a.successors().map(|to| self.blocks.get(&to.id()).copied());
        if !mapped_successors.eq(b.successors().map(|to| Some(to.id()))) {
            return Err("other successors".into());
        }
        Ok(())
    }
}

/// Rebuilds the types and attributes of both modules in one set of interned nodes, where `==` never
/// walks a graph.
#[derive(Default)]
struct Normalizer {
    memos: [Memo; 2],
    types: FxHashSet<Type>,
    attributes: FxHashSet<Attr>,
}

/// Which of the two modules something comes from.
#[derive(Clone, Copy)]
enum Side {
    A,
    B,
}

/// The normal form of each type and attribute of one module that has been met.
#[derive(Default)]
struct Memo {
    types: FxHashMap<Type, Type>,
    attributes: FxHashMap<Attr, Attr>,
    /// The number that the next `distinct` attribute gets.
    distinct_count: u64,
}

fn intern<N: Clone + Eq + std::hash::Hash>(set: &mut FxHashSet<N>, node: N) -> N {
    set.get(&node).cloned().unwrap_or_else(|| {
        set.insert(node.clone());
        node
    })
}

impl Normalizer {
    fn attributes<'m>(&mut self, side: Side, op: Op<'m>) -> BTreeMap<&'m str, Attr> {
        // Sorted first, since `distinct` attributes are numbered in the order in which they are
        // met.
        let sorted: BTreeMap<_, _> = op
            .attributes()
            .iter()
            .map(|(name, value)| (&**name, value))
            .collect();
        sorted
            .into_iter()
            .map(|(name, value)| (name, self.attr(side, op.module(), value)))
            .collect()
    }

    fn ty(&mut self, side: Side, module: &Module, ty: &Type) -> Type {
        if let Some(known) = self.memo(side).types.get(ty) {
            return known.clone();
        }
        let mut kind = ty.kind().clone();
        self.normalize_parts(side, module, type_parts(&mut kind));
        let normal = intern(&mut self.types, Type::new(kind));
        self.memo(side).types.insert(ty.clone(), normal.clone());
        normal
    }

    fn attr(&mut self, side: Side, module: &Module, attr: &Attr) -> Attr {
        if let Some(known) = self.memo(side).attributes.get(attr) {
            return known.clone();
        }
        let mut kind = attr.kind().clone();
        match &mut kind {
            AttrKind::Location(location) => *location = Location::Unknown,
            AttrKind::Distinct { id, .. } => {
                *id = self.memo(side).distinct_count;
                self.memo(side).distinct_count += 1;
            }
            AttrKind::Resource { ty, name } => {
                if let Some(bytes) = module.resource(name) {
                    kind = AttrKind::Dense(Dense {
                        ty: ty.clone(),
                        bytes: bytes.clone(),
                        splat: false,
                    });
                }
            }
            _ => {}
        }
        self.normalize_parts(side, module, attribute_parts(&mut kind));
        let normal = intern(&mut self.attributes, Attr::new(kind));
        self.memo(side)
            .attributes
            .insert(attr.clone(), normal.clone());
        normal
    }

    fn normalize_parts(&mut self, side: Side, module: &Module, parts: Parts<'_>) {
        let (types, attributes) = parts;
        for ty in types {
            *ty = self.ty(side, module, ty);
        }
        for attr in attributes {
            *attr = self.attr(side, module, attr);
        }
    }

    fn memo(&mut self, side: Side) -> &mut Memo {
        &mut self.memos[side as usize]
    }
}

/// The types and the attributes directly inside a type or an attribute.
type Parts<'a> = (Vec<&'a mut Type>, Vec<&'a mut Attr>);

fn type_parts(kind: &mut TypeKind) -> Parts<'_> {
    match kind {
        TypeKind::Complex(element)
        | TypeKind::Vector { element, .. }
        | TypeKind::Array { element, .. } => (vec![element], vec![]),
        TypeKind::Tuple(parts) => (parts.iter_mut().collect(), vec![]),
        TypeKind::Function { inputs, results } => {
            (inputs.iter_mut().chain(results).collect(), vec![])
        }
        TypeKind::Tensor {
            element, encoding, ..
        } => (vec![element], encoding.iter_mut().collect()),
        TypeKind::MemRef {
            element,
            layout,
            space,
            ..
        } => (vec![element], layout.iter_mut().chain(space).collect()),
        TypeKind::Struct(body) => (body.fields.iter_mut().flatten().collect(), vec![]),
        TypeKind::LlvmFunction {
            parameters, result, ..
        } => (parameters.iter_mut().chain(result).collect(), vec![]),
        TypeKind::Dialect(item) => (
            vec![],
            item.parameters
                .iter_mut()
                .map(|part| &mut part.value)
                .collect(),
        ),
        _ => (vec![], vec![]),
    }
}

fn attribute_parts(kind: &mut AttrKind) -> Parts<'_> {
    match kind {
        AttrKind::Type(ty) | AttrKind::Resource { ty, .. } | AttrKind::Dense(Dense { ty, .. }) => {
            (vec![ty], vec![])
        }
        AttrKind::Array(items) => (vec![], items.iter_mut().collect()),
        AttrKind::Dictionary(entries) => {
            (vec![], entries.iter_mut().map(|(_, value)| value).collect())
        }
        AttrKind::Distinct { inner, .. } => (vec![], vec![inner]),
        AttrKind::Dialect(item) => (
            vec![],
            item.parameters
                .iter_mut()
                .map(|part| &mut part.value)
                .collect(),
        ),
        _ => (vec![], vec![]),
    }
}
