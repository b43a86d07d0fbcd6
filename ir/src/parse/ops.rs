//! One op, in generic or custom form.

use std::rc::Rc;
use std::sync::Arc;

use smallvec::SmallVec;

use super::spellings::BySpelling;
use super::{Parsed, Parser, RegionOptions, Use};
use crate::dialects;
use crate::error::Error;
use crate::module::{BlockId, Definition, OpId, Span};
use crate::syntax::{Draft, LocalSpec, Spec};

#[derive(Default)]
pub(super) struct Table<'s> {
    /// Into `Module::op_names`, by each spelling seen.
    indices: BySpelling<'s, u32>,
    /// As `Module::specs`.
    specs: Vec<LocalSpec>,
    /// Drafts to reuse, so that an op allocates nothing.
    #[allow(clippy::vec_box, reason = "a draft moves in and out for every op")]
    spare: Vec<Box<Draft<'s>>>,
}

/// `%name` or `%name:count`.
type ResultGroup<'s> = (Use<'s>, u32);

impl<'s> Parser<'s> {
    pub(super) fn op(&mut self) -> Parsed<OpId> {
        let start = self.at;
        let mut names = SmallVec::<[ResultGroup<'s>; 2]>::new();
        if self.peek() == b'%' {
            self.separated(|parser| {
                names.push((
                    parser.value_name()?,
                    if parser.eat(":") {
                        parser.integer()?
                    } else {
                        1
                    },
                ));
                Ok(())
            })?;
            self.expect("=")?;
        }
        if self.sees_schedule() {
            return self
                .skip_schedule(start)
                .and_then(|draft| self.finish(draft, &[]));
        }
        let draft = if self.peek() == b'"' {
            self.generic_op(start)?
        } else {
            self.custom_op(start)?
        };
        let id = self.finish(draft, &names)?;
        self.trailing_location(Some(id))?;
        Ok(id)
    }

    fn custom_op(&mut self, start: usize) -> Parsed<Box<Draft<'s>>> {
        let name_start = self.at;
        let Ok(name) = self.word("") else {
            let found = &self.text[self.token_at(name_start)];
            return Err(self.error_at(
                name_start,
                format!("expected the name of an operation, found '{found}'"),
            ));
        };
        let implied = self
            .region
            .dialect
            .and_then(|dialect| dialects::find(&format!("{dialect}.{name}")));
        let mut draft = self.draft(implied.map_or(name, |found| found.name), start)?;
        let spec = Rc::clone(&draft.spec);
        match &spec.format {
            Some(format) => format.parse(self, &mut draft)?,
            None => return Err(self.spanned(no_custom_form(name, spec.is_known()), name_start)),
        }
        while draft.regions.len() < spec.fixed_region_count() {
            self.empty_region(&mut draft);
        }
        Ok(draft)
    }

    fn generic_op(&mut self, start: usize) -> Parsed<Box<Draft<'s>>> {
        let name_start = self.at;
        let (name, _) = self.raw_string()?;
        if name.is_empty() {
            return Err(self.error_at(name_start, "the name of an operation cannot be empty"));
        }
        let mut draft = self.draft(name, start)?;
        let op = &mut *draft;
        self.delimited_operands("(", ")", &mut op.all_operands().uses)?;
        if self.sees("[") {
            self.delimited("[", "]", |parser| {
                parser.successor().map(|block| op.successors.push(block))
            })?;
        }
        self.optional_properties(op)?;
        if self.sees("(") {
            self.delimited("(", ")", |parser| {
                parser.region(op, RegionOptions::default())
            })?;
        }
        self.optional_attributes(op)?;
        self.expect(":")?;
        self.signature(op)?;
        Ok(draft)
    }

    /// Appends to `block` an op that the syntax of `parent` implies. `fill` gives it operands,
    /// types and attributes.
    pub fn implicit_op(
        &mut self,
        parent: &Draft<'s>,
        block: BlockId,
        name: &'s str,
        fill: impl FnOnce(&mut Self, &mut Draft<'s>) -> Parsed<()>,
    ) -> Parsed<OpId> {
        let mut draft = self.draft(name, parent.start)?;
        fill(self, &mut draft)?;
        let id = self.finish(draft, &[])?;
        self.module.append(block, &[id]);
        Ok(id)
    }

    pub(super) fn draft(&mut self, spelling: &'s str, start: usize) -> Parsed<Box<Draft<'s>>> {
        let name = match self.ops.indices.get(&spelling.into()) {
            Some(&index) => index,
            None => self.learn_name(spelling)?,
        };
        let id = self.module.add_op(name);
        let spec = Rc::clone(&self.ops.specs[name as usize]);
        Ok(match self.ops.spare.pop() {
            Some(mut draft) => {
                draft.reset(spec, id, start);
                draft
            }
            None => Box::new(Draft::new(spec, id, start)),
        })
    }

    /// Whether an op so far was written with this name, or is read as having it.
    pub fn has_spelled(&self, name: &'s str) -> bool {
        self.ops.indices.contains_key(&name.into())
    }

    #[cold]
    fn learn_name(&mut self, spelling: &'s str) -> Parsed<u32> {
        let found = dialects::find(spelling);
        let name = found.map_or(spelling, |found| found.name);
        let index = match self.ops.indices.get(&name.into()) {
            Some(&index) => index,
            None => {
                let spec = Arc::new(Spec::compile(self, name, found)?);
                self.module.op_names.push(spec.name.clone());
                self.module.specs.push(Arc::clone(&spec));
                self.ops.specs.push(Rc::new(spec));
                self.module.specs.len() as u32 - 1
            }
        };
        self.ops
            .indices
            .extend([(spelling.into(), index), (name.into(), index)]);
        Ok(index)
    }

    /// Checks a draft against its row and moves it into the module.
    pub(super) fn finish(
        &mut self,
        mut draft: Box<Draft<'s>>,
        names: &[ResultGroup<'s>],
    ) -> Parsed<OpId> {
        draft.complete(self)?;
        let id = draft.id;
        let first_operand = self.module.value_pool.len();
        for group in draft.operand_groups() {
            for (value, ty) in group.uses.iter().zip(&group.types) {
                let value = self.resolve(*value, ty)?;
                self.module.value_pool.push(value);
            }
            if !group.values.is_empty() {
                self.module.value_pool.extend(&group.values);
            }
        }
        let operands = Span::since(first_operand, &self.module.value_pool);
        let results = self.define_results(&mut draft, names)?;
        let module = &mut self.module;
        let op = &mut module.ops[id.index()];
        op.operands = operands;
        op.results = results;
        op.attributes = Span::of_moved(&mut draft.attributes, &mut module.attribute_pool);
        op.successors = Span::of_moved(&mut draft.successors, &mut module.successor_pool);
        op.regions = Span::of_moved(&mut draft.regions, &mut module.region_pool);
        op.source = Span {
            start: draft.start as u32,
            end: self.end.max(draft.start) as u32,
        };
        self.ops.spare.push(draft);
        Ok(id)
    }

    fn define_results(&mut self, draft: &mut Draft<'s>, names: &[ResultGroup<'s>]) -> Parsed<Span> {
        let count: usize = draft
            .result_groups()
            .iter()
            .map(|group| group.types.len())
            .sum();
        let named: usize = names.iter().map(|&(_, count)| count as usize).sum();
        if !names.is_empty() && named != count {
            return Err(draft.error(
                self,
                format_args!("has {count} results, but {named} are named"),
            ));
        }
        let mut names = names
            .iter()
            .flat_map(|&(value, count)| (0..count).map(move |index| Use { index, ..value }));
        let op = draft.id;
        let first = self.module.value_pool.len();
        for (index, ty) in (0..).zip(
            draft
                .result_groups()
                .iter_mut()
                .flat_map(|group| group.types.drain(..)),
        ) {
            let value = self.define(
                names.next().unwrap_or(Use::UNNAMED),
                ty,
                Definition::Result { op, index },
            )?;
            self.module.value_pool.push(value);
        }
        Ok(Span::since(first, &self.module.value_pool))
    }
}

fn no_custom_form(name: &str, is_known: bool) -> Error {
    if is_known {
        Error::invalid(format!(
            "'{name}' has no custom form: expected \"{name}\"(operands) : type"
        ))
    } else if name.contains('.') {
        Error::unsupported(format!(
            "cannot read the custom form of the unknown op '{name}': print the file with --mlir-print-op-generic"
        ))
    } else {
        Error::invalid(format!("expected the name of an operation, found '{name}'"))
    }
}
