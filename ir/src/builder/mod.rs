//! Building a module op by op. Every reader goes through here, so that an op of any release and any
//! form ends up the same.
//!
//! A reader starts a [`Draft`], and gives it what its input has: operands, types, attributes,
//! regions. The builder then upgrades the draft from the form of an older release, infers the types
//! that were left out, checks it against its schema, and adds it to the module.

mod checkpoint;
mod conform;
mod draft;
mod names;
mod unverified;

use std::rc::Rc;
use std::sync::Arc;

pub(crate) use self::checkpoint::Checkpoint;
pub use self::draft::Draft;
use self::draft::LocalSchema;
pub(crate) use self::draft::{Group, Use};
use self::names::Names;
pub(crate) use self::names::ValueName;
pub use self::unverified::Unverified;
use crate::error::{Error, ErrorKind};
use crate::module::{BlockId, Definition, Module, Op, OpId, RegionId, Span, ValueId};
use crate::release::Release;
use crate::schema::{Schema, Verdict};
use crate::spelling::BySpelling;
use crate::uniqued::{Interner, Type, TypeKind};

/// The error may have a span but has no position yet: that takes a pass over the text, and some
/// errors are discarded.
pub type Built<T> = Result<T, Box<Error>>;

/// Brings a draft from the generic form of any release to that of MLIR 22. It runs on every op of
/// its name, old or new, before anything about the op has been checked.
pub(crate) type Upgrade = fn(&mut Builder<'_>, &mut Draft);

/// A rule that a schema cannot state. It runs once the module is whole.
pub(crate) type Check = fn(Op<'_>) -> Verdict;

/// What a builder has to be told of the ops that there are.
pub(crate) trait Catalog {
    /// The op that some release spells this way. An unknown op has a schema that admits anything.
    fn look_up(&self, spelling: &str, make: &mut Interner) -> Built<OpInfo>;

    /// Whether any op of this dialect has a row.
    fn has_dialect(&self, name: &str) -> bool;

    /// Whether a release that we do not know is likely to have changed this op.
    fn changes_often(&self, op_name: &str) -> bool;

    /// Does the upgrades that have to wait until the whole file shows its release.
    fn upgrade_module(&self, builder: &mut Builder<'_>, release: &Release) -> Built<()>;
}

pub(crate) struct OpInfo {
    pub schema: Schema,
    pub upgrade: Option<Upgrade>,
    pub checks: &'static [Check],
}

/// An op name that the module uses.
struct UsedOp {
    schema: LocalSchema,
    upgrade: Option<Upgrade>,
    checks: &'static [Check],
}

/// What the ops so far show of the release that printed them.
#[derive(Default)]
pub(crate) struct Evidence {
    /// An op had something that MLIR 22 no longer prints.
    pub has_older_form: bool,
    /// A tensor descriptor had the type that Triton 3.6 prints.
    pub has_older_descriptor: bool,
    /// The ops whose upgrade depends on the release.
    pub undecided: Vec<OpId>,
}

/// `%name` or `%name:count`, which names so many results.
pub(crate) type ResultNames = (ValueName, u32);

/// Makes one [`Module`]. Regions are added outermost first, as a text has them.
pub struct Builder<'s> {
    /// The text that spans refer to. It is empty for a reader that has none.
    text: &'s str,
    catalog: &'s dyn Catalog,
    /// Makes the module's names, types and attributes.
    pub make: Interner,
    pub(crate) module: Module,
    pub(crate) evidence: Evidence,
    /// In the order of `Module::op_names`.
    used_ops: Vec<UsedOp>,
    /// An index into `used_ops` for each spelling that has been seen.
    spellings: BySpelling<'s, u32>,
    names: Names<'s>,
    /// Drafts to reuse, so that an op allocates nothing.
    #[allow(clippy::vec_box, reason = "a draft moves in and out for every op")]
    spare_drafts: Vec<Box<Draft>>,
}

impl<'s> Builder<'s> {
    pub(crate) fn new(text: &'s str, catalog: &'s dyn Catalog) -> Self {
        Self {
            text,
            catalog,
            make: Interner::default(),
            module: Module::empty(),
            evidence: Evidence::default(),
            used_ops: Vec::new(),
            spellings: BySpelling::default(),
            names: Names::default(),
            spare_drafts: Vec::new(),
        }
    }

    pub(crate) fn text(&self) -> &'s str {
        self.text
    }

    /// What has been built so far. It has no root yet.
    pub fn module(&self) -> &Module {
        &self.module
    }

    /// Starts an op, by the name that it has in any release.
    ///
    /// # Errors
    /// If the row of the op is faulty.
    pub fn start_op(&mut self, spelling: &'s str) -> Built<Box<Draft>> {
        let name_index = match self.spellings.get(&spelling.into()) {
            Some(&index) => index,
            None => self.learn_spelling(spelling)?,
        };
        let id = self.module.add_op(name_index);
        let schema = Rc::clone(&self.used_ops[name_index as usize].schema);
        Ok(match self.spare_drafts.pop() {
            Some(mut draft) => {
                draft.reset(schema, id);
                draft
            }
            None => Box::new(Draft::new(schema, id)),
        })
    }

    /// Starts an op that the syntax of `parent` implies, and so has its place in the text.
    pub(crate) fn start_implied_op(&mut self, parent: &Draft, name: &'s str) -> Built<Box<Draft>> {
        let mut draft = self.start_op(name)?;
        draft.source = parent.source;
        Ok(draft)
    }

    #[cold]
    fn learn_spelling(&mut self, spelling: &'s str) -> Built<u32> {
        let info = self.catalog.look_up(spelling, &mut self.make)?;
        let name = &info.schema.name;
        // Only an op that has a row can have several spellings, and there are few such ops.
        let mut known = self.used_ops.iter().map(|used| &used.schema.name);
        let earlier = match info.schema.is_known {
            true => known.position(|known| Arc::ptr_eq(known, name)),
            false => None,
        };
        let index = earlier.unwrap_or_else(|| self.add_op_name(info)) as u32;
        self.spellings.insert(spelling.into(), index);
        Ok(index)
    }

    fn add_op_name(&mut self, info: OpInfo) -> usize {
        let schema = Arc::new(info.schema);
        self.module.op_names.push(schema.name.clone());
        self.module.schemas.push(Arc::clone(&schema));
        self.used_ops.push(UsedOp {
            schema: Rc::new(schema),
            upgrade: info.upgrade,
            checks: info.checks,
        });
        self.used_ops.len() - 1
    }

    /// Whether an op so far was started with this spelling.
    pub(crate) fn has_spelled(&self, spelling: &'s str) -> bool {
        self.spellings.contains_key(&spelling.into())
    }

    /// Adds operands in the order of the generic form.
    pub fn add_operands(&self, op: &mut Draft, values: &[ValueId]) {
        let operands = op.all_operands();
        for &value in values {
            operands.uses.push(Use::Value(value));
            operands.types.push(self.module.value(value).ty().clone());
        }
    }

    /// Adds a region with no blocks to `op`.
    pub fn add_region(&mut self, op: &mut Draft) -> RegionId {
        let region = self.module.add_region(op.id);
        op.regions.push(region);
        region
    }

    /// Adds a block at the end of `region`, with unnamed arguments of these types.
    pub fn add_block(&mut self, region: RegionId, arguments: &[Type]) -> BlockId {
        let block = self.module.add_block(region);
        self.module.regions[region.index()].blocks.push(block);
        for ty in arguments {
            self.module.add_unnamed_argument(block, ty.clone());
        }
        block
    }

    pub(crate) fn add_argument(&mut self, block: BlockId, name: ValueName, ty: Type) -> Built<()> {
        let index = self.module.blocks[block.index()].arguments.len() as u32;
        let value = self.define(name, ty, Definition::Argument { block, index })?;
        self.module.blocks[block.index()].arguments.push(value);
        Ok(())
    }

    /// Finishes an op, and puts it at the end of `block`.
    ///
    /// # Errors
    /// As [`Self::finish_op`].
    pub fn append_op(&mut self, block: BlockId, draft: Box<Draft>) -> Built<OpId> {
        let op = self.finish_op(draft)?;
        self.module.append(block, &[op]);
        Ok(op)
    }

    /// Upgrades, completes and checks an op, and adds it to the module, in no block yet.
    ///
    /// # Errors
    /// If the op does not fit its row.
    pub fn finish_op(&mut self, draft: Box<Draft>) -> Built<OpId> {
        self.finish_named_op(draft, &[])
    }

    /// As [`Self::finish_op`], with names for all the op's results or for none.
    pub(crate) fn finish_named_op(
        &mut self,
        mut draft: Box<Draft>,
        names: &[ResultNames],
    ) -> Built<OpId> {
        let id = draft.id;
        draft.drop_shadowed_attributes();
        if let Some(upgrade) = self.used_ops[self.module.op(id).name_index()].upgrade {
            upgrade(self, &mut draft);
        }
        if let Err(error) = draft.conform(&mut self.make, &self.module) {
            return Err(self.give_benefit_of_doubt(&draft, error));
        }
        if let Some(name) = draft.unknown_property() {
            self.module.unknown_properties.insert(id, name.clone());
        }
        let operands = self.resolve_operands(&draft)?;
        let results = self.define_results(&mut draft, names)?;
        let module = &mut self.module;
        let op = &mut module.ops[id.index()];
        op.operands = operands;
        op.results = results;
        op.attributes = Span::of_moved(&mut draft.attributes, &mut module.attribute_pool);
        op.successors = Span::of_moved(&mut draft.successors, &mut module.successor_pool);
        op.regions = Span::of_moved(&mut draft.regions, &mut module.region_pool);
        op.source = draft.source;
        self.spare_drafts.push(draft);
        Ok(id)
    }

    /// An op that does not fit its row may still be valid: if its dialect changes with every
    /// release, or if it has a type of an unknown dialect, which may implement the interface that
    /// the op asks for.
    #[cold]
    fn give_benefit_of_doubt(&self, draft: &Draft, mut error: Box<Error>) -> Box<Error> {
        if self.catalog.changes_often(&draft.schema.name) {
            return error.into_unknown_form();
        }
        let is_unknown = |ty: &Type| match ty.element().unwrap_or(ty).kind() {
            TypeKind::Dialect(item) => !self.catalog.has_dialect(item.dialect()),
            _ => false,
        };
        let groups = &draft.groups[..draft.schema.groups.len()];
        if groups.iter().flat_map(|group| &group.types).any(is_unknown) {
            error.kind = ErrorKind::Unsupported;
        }
        error
    }

    fn resolve_operands(&mut self, draft: &Draft) -> Built<Span> {
        let first = self.module.value_pool.len();
        for group in draft.operand_groups() {
            for (&operand, ty) in group.uses.iter().zip(&group.types) {
                let value = match operand {
                    Use::Value(value) => value,
                    Use::Name(name) => self.resolve(name, ty)?,
                };
                self.module.value_pool.push(value);
            }
        }
        Ok(Span::since(first, &self.module.value_pool))
    }

    fn define_results(&mut self, draft: &mut Draft, names: &[ResultNames]) -> Built<Span> {
        let op = draft.id;
        let groups = draft.result_groups();
        let count: usize = groups.iter().map(|group| group.types.len()).sum();
        let named: usize = names.iter().map(|&(_, count)| count as usize).sum();
        if !names.is_empty() && named != count {
            return Err(draft.error(format_args!("has {count} results, but {named} are named")));
        }
        let mut names = names
            .iter()
            .flat_map(|&(name, count)| (0..count).map(move |index| ValueName { index, ..name }));
        let types = groups.iter_mut().flat_map(|group| group.types.drain(..));
        let first = self.module.value_pool.len();
        for (index, ty) in (0..).zip(types) {
            let name = names.next().unwrap_or(ValueName::NONE);
            let value = self.define(name, ty, Definition::Result { op, index })?;
            self.module.value_pool.push(value);
        }
        Ok(Span::since(first, &self.module.value_pool))
    }

    /// Makes a module of the ops at the top level. Unless they are one `builtin.module`, it puts
    /// one around them.
    ///
    /// # Errors
    /// If the meaning of an op depends on the release, and nothing tells which that is.
    pub fn finish(mut self, top_level: &[OpId], release: &Release) -> Built<Unverified> {
        let catalog = self.catalog;
        catalog.upgrade_module(&mut self, release)?;
        let depth = self.module.depth.max(self.module.region_depth());
        match *top_level {
            [only] if self.module.op(only).name() == "builtin.module" => {
                self.module.root = only;
                self.module.depth = depth;
            }
            _ => {
                self.module.root = self.implicit_module(top_level)?;
                self.module.depth = depth + 1;
            }
        }
        self.module.depth = self.module.depth.max(self.make.depth);
        Ok(Unverified {
            checks: self.used_ops.iter().map(|used| used.checks).collect(),
            module: self.module,
        })
    }

    fn implicit_module(&mut self, ops: &[OpId]) -> Built<OpId> {
        let mut draft = self.start_op("builtin.module")?;
        let last = ops.last().map(|&op| self.module.op(op).span());
        draft.source.end = last.map_or(0, |span| span.end as u32);
        let region = self.add_region(&mut draft);
        let block = self.add_block(region, &[]);
        self.module.append(block, ops);
        self.finish_op(draft)
    }
}
