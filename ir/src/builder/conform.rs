//! From what a reader gave an op to what its schema declares: groups, inferred types, checked
//! attributes.

use std::rc::Rc;
use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use super::{Built, Draft};
use crate::error::Error;
use crate::module::Module;
use crate::schema::{
    Arity, Constraint, GroupSchema, PartSchema, Presence, SEGMENTS, Schema, TypeRule, Verdict,
    count_fixed, ensure,
};
use crate::uniqued::{Attr, Interner, Name, Type, sort_entries};

/// The number of values in each group.
type Sizes = SmallVec<[usize; 8]>;

/// The name of [`SEGMENTS`] in files from before MLIR had properties.
const FORMER_SEGMENTS: &str = "operand_segment_sizes";

impl Draft {
    /// As in MLIR, a property hides an attribute of its name in the dictionary that follows.
    pub(super) fn drop_shadowed_attributes(&mut self) {
        let Some(properties) = self.properties.as_ref().map(Attr::entries) else {
            return;
        };
        if properties.len() >= self.attributes.len() {
            return;
        }
        let mut is_seen: SmallVec<[bool; 16]> = smallvec![false; properties.len()];
        self.attributes.retain(|(name, _)| {
            match properties.binary_search_by(|(property, _)| property.cmp(name)) {
                Ok(position) => !std::mem::replace(&mut is_seen[position], true),
                Err(_) => true,
            }
        });
    }

    /// A property that a known op has kept through its upgrade, but that its row lacks or marks as
    /// unsupported.
    pub(super) fn unknown_property(&self) -> Option<&Name> {
        let mut unsupported = self.schema.unsupported_attributes.iter();
        let marked = unsupported.find(|name| self.attr(name).is_some());
        marked.or_else(|| self.undeclared_property())
    }

    fn undeclared_property(&self) -> Option<&Name> {
        let properties = self.properties.as_ref().filter(|_| self.schema.is_known)?;
        let is_declared = |name: &Name| {
            self.schema.attribute_named(name).is_some()
                || self.schema.segments.as_ref() == Some(name)
        };
        let mut names = properties.entries().iter().map(|(name, _)| name);
        names.find(|name| !is_declared(name) && self.attr(name).is_some())
    }

    pub(super) fn conform(&mut self, make: &mut Interner, module: &Module) -> Built<()> {
        if self.attributes.len() > 1 {
            sort_entries(&mut self.attributes)
                .map_err(|message| Error::invalid(message).within(self.source.range()))?;
        }
        let schema = Rc::clone(&self.schema);
        self.conform_to(&schema, make, module)
            .map_err(|message| self.error(message))
    }

    fn conform_to(&mut self, schema: &Schema, make: &mut Interner, module: &Module) -> Verdict {
        self.deal_operands(schema)?;
        self.deal_results(schema)?;
        self.check_attributes(schema, make)?;
        self.infer_types(schema, make)?;
        for index in 0..schema.groups.len() {
            self.check_group(schema, make, index)?;
        }
        if let Some(name) = &schema.segments {
            let groups = self.operand_groups().iter();
            let sizes: SmallVec<[i64; 8]> = groups.map(|group| group.len() as i64).collect();
            self.insert_sorted(name, make.dense_array(32, &sizes));
        }
        check_count("successors", &schema.successors, self.successors.len())?;
        check_count("regions", &schema.regions, self.regions.len())?;
        for (index, &region) in self.regions.iter().enumerate() {
            // Only the last region of a row may stand for many.
            let declared = &schema.regions[index.min(schema.regions.len() - 1)];
            let blocks = module.region(region).blocks().len();
            ensure!(
                declared.blocks.range().contains(&blocks),
                "cannot have {blocks} blocks in its region '{}'",
                declared.name
            );
        }
        Ok(())
    }

    fn insert_sorted(&mut self, name: &Name, value: Attr) {
        let place = self.attributes.partition_point(|(key, _)| key < name);
        self.attributes.insert(place, (name.clone(), value));
    }

    /// Moves the operands and types that were given as one list into the groups.
    fn deal_operands(&mut self, schema: &Schema) -> Verdict {
        let segments = match schema.segments {
            Some(_) => self.take(SEGMENTS).or_else(|| self.take(FORMER_SEGMENTS)),
            None => None,
        };
        let all = self.all_operands();
        if all.uses.is_empty() && all.types.is_empty() {
            return Ok(());
        }
        let count = self.operand_count();
        let (declared, undealt) = self.groups.split_at_mut(schema.groups.len());
        let groups = &mut declared[..schema.operand_group_count];
        let all = &mut undealt[0];
        if !all.uses.is_empty() {
            let sizes = match segments {
                Some(segments) => stated_sizes(&segments, groups.len(), count)?,
                None => implied_sizes("operands", schema.operand_groups(), count)?,
            };
            let lists = groups.iter_mut().map(|group| &mut group.uses);
            deal(&mut all.uses, lists.zip(sizes));
        }
        if !all.types.is_empty() {
            let types = all.types.len();
            ensure!(
                types == count,
                "has {count} operands, but {types} operand types"
            );
            let lists = groups
                .iter_mut()
                .map(|group| (&mut group.types, group.uses.len()));
            deal(&mut all.types, lists);
        }
        Ok(())
    }

    fn deal_results(&mut self, schema: &Schema) -> Verdict {
        let (declared, undealt) = self.groups.split_at_mut(schema.groups.len());
        let all = &mut undealt[1].types;
        if !all.is_empty() {
            let sizes = implied_sizes("results", schema.result_groups(), all.len())?;
            let groups = &mut declared[schema.operand_group_count..];
            deal(
                all,
                groups.iter_mut().map(|group| &mut group.types).zip(sizes),
            );
        }
        Ok(())
    }

    /// Respells each declared attribute as a module holds it, and drops or fills in defaults.
    fn check_attributes(&mut self, schema: &Schema, make: &mut Interner) -> Verdict {
        let mut fault = None;
        let mut mandatory_count = 0;
        self.attributes.retain_mut(|(name, value)| {
            let Some(declared) = schema.attribute_named(name) else {
                return true;
            };
            if declared.presence.drops(value) {
                return false;
            }
            let kind = &declared.kind;
            if !kind.normalize(make, value) && fault.is_none() {
                fault = Some(format!("needs '{name}' to be {kind}, not {value}"));
            }
            mandatory_count += usize::from(declared.presence.is_mandatory());
            !declared.presence.drops(value)
        });
        match fault {
            Some(fault) => Err(fault),
            None if mandatory_count == schema.mandatory_attribute_count => Ok(()),
            None => self.fill_in_attributes(schema),
        }
    }

    fn fill_in_attributes(&mut self, schema: &Schema) -> Verdict {
        for declared in &schema.attributes {
            let name = &declared.name;
            let mut present = self.attributes.iter().map(|(key, _)| key);
            if !declared.presence.is_mandatory() || present.any(|key| Arc::ptr_eq(key, name)) {
                continue;
            }
            match &declared.presence {
                Presence::FilledWith(value) => self.insert_sorted(name, value.clone()),
                _ => return Err(format!("needs the attribute '{name}'")),
            }
        }
        Ok(())
    }

    /// How many types the group at `index` lacks, if it has none.
    fn lacking_types(&self, schema: &Schema, index: usize) -> usize {
        let declared = &schema.groups[index];
        let group = &self.groups[index];
        match (declared.arity, declared.rule) {
            _ if !group.types.is_empty() => 0,
            _ if index < schema.operand_group_count => group.len(),
            (Arity::One, _) => 1,
            (Arity::Many, Some(rule)) if schema.groups[rule.source].arity == Arity::Many => {
                self.groups[rule.source].types.len()
            }
            _ => 0,
        }
    }

    /// Goes round the groups for as long as one type leads to another.
    fn infer_types(&mut self, schema: &Schema, make: &mut Interner) -> Verdict {
        loop {
            let mut has_inferred = false;
            let mut has_gap = false;
            for index in 0..schema.groups.len() {
                for position in 0..self.lacking_types(schema, index) {
                    let Some(ty) = self.inferred_type(schema, make, index, position)? else {
                        has_gap = true;
                        break;
                    };
                    self.groups[index].types.push(ty);
                    has_inferred = true;
                }
            }
            if !(has_inferred && has_gap) {
                return Ok(());
            }
        }
    }

    /// From the group's constraint, from its rule, or from a group that must have the same types.
    fn inferred_type(
        &self,
        schema: &Schema,
        make: &mut Interner,
        index: usize,
        position: usize,
    ) -> Result<Option<Type>, String> {
        let declared = &schema.groups[index];
        if let Constraint::Exactly(ty) = &declared.constraint {
            return Ok(Some(ty.clone()));
        }
        if let Some(rule) = declared.rule
            && let Some(ty) = self.type_by_rule(schema, make, rule, position)?
        {
            return Ok(Some(ty));
        }
        let is_copy = |rule: TypeRule| rule.source == index && rule.derive.is_none();
        let groups = schema.groups.iter().zip(&self.groups);
        let mut copies = groups.filter(|(declared, _)| declared.rule.is_some_and(is_copy));
        Ok(copies.find_map(|(_, copy)| copy.types.get(position).cloned()))
    }

    /// The type from which `rule` gives that at `position` of its group.
    fn source_type(&self, schema: &Schema, rule: TypeRule, position: usize) -> Option<&Type> {
        let types = &self.groups[rule.source].types;
        match schema.groups[rule.source].arity {
            Arity::Many => types.get(position),
            Arity::One | Arity::Optional => types.first(),
        }
    }

    /// The type that `rule` gives at `position` of its group, if its source has one.
    fn type_by_rule(
        &self,
        schema: &Schema,
        make: &mut Interner,
        rule: TypeRule,
        position: usize,
    ) -> Result<Option<Type>, String> {
        match (self.source_type(schema, rule, position), rule.derive) {
            (Some(source), Some(derive)) => derive(make, source, &self.attributes).map(Some),
            (source, _) => Ok(source.cloned()),
        }
    }

    fn check_group(&self, schema: &Schema, make: &mut Interner, index: usize) -> Verdict {
        let declared = &schema.groups[index];
        let name = declared.name;
        let group = &self.groups[index];
        let (role, count) = if index < schema.operand_group_count {
            ("operand", group.len())
        } else {
            ("result", group.types.len())
        };
        ensure!(
            declared.arity.range().contains(&count),
            "cannot have {count} values as its {role} '{name}'"
        );
        ensure!(
            group.types.len() == count,
            "has {count} values as '{name}', but {} types",
            group.types.len()
        );
        for ty in &group.types {
            ensure!(
                declared.constraint.admits(ty),
                "needs its {role} '{name}' to be {}, but its type is {ty}",
                declared.constraint
            );
        }
        let Some(rule) = declared.rule else {
            return Ok(());
        };
        let source = &schema.groups[rule.source];
        let paired = self.groups[rule.source].types.len();
        ensure!(
            source.arity != Arity::Many || paired == count,
            "has {count} '{name}', but {paired} '{}'",
            source.name
        );
        for (position, ty) in group.types.iter().enumerate() {
            // This spares the common case a clone of the type.
            let is_copy =
                rule.derive.is_none() && self.source_type(schema, rule, position) == Some(ty);
            if !is_copy && let Some(wanted) = self.type_by_rule(schema, make, rule, position)? {
                ensure!(
                    wanted == *ty,
                    "needs its {role} '{name}' to have type {wanted}, to match '{}', not {ty}",
                    source.name
                );
            }
        }
        Ok(())
    }

    /// Refuses a function type that leaves out types, which would otherwise be inferred.
    pub(crate) fn check_signature_counts(&mut self) -> Verdict {
        let values = self.operand_count();
        let types = self.all_operands().types.len();
        ensure!(
            values == types,
            "has {values} operands, but {types} operand types"
        );
        let has_results = !self.all_results().is_empty();
        ensure!(
            has_results || count_fixed(self.schema.result_groups()) == 0,
            "needs a result type"
        );
        Ok(())
    }
}

/// Empties `all` into each list in turn, so many to each.
#[inline]
fn deal<'a, T: 'a>(all: &mut Vec<T>, lists: impl Iterator<Item = (&'a mut Vec<T>, usize)>) {
    let mut items = all.drain(..);
    for (list, size) in lists {
        items.by_ref().take(size).for_each(|item| list.push(item));
    }
}

/// The sizes that the attribute [`SEGMENTS`] gives to `groups` groups of `count` operands in all.
fn stated_sizes(segments: &Attr, groups: usize, count: usize) -> Result<Sizes, String> {
    let stated = segments.as_dense_array().unwrap_or_default();
    let sizes: Sizes = stated.iter().map(|&size| size as u32 as usize).collect();
    ensure!(
        sizes.len() == groups && sizes.iter().sum::<usize>() == count,
        "needs an '{SEGMENTS}' that splits {count} operands into {groups} groups"
    );
    Ok(sizes)
}

/// The only sizes with which `groups` can hold `count` values in all.
fn implied_sizes(what: &str, groups: &[GroupSchema], count: usize) -> Result<Sizes, String> {
    let fixed = count_fixed(groups);
    match groups.len() - fixed {
        0 => ensure!(count == fixed, "needs {fixed} {what}, but has {count}"),
        1 => ensure!(
            count >= fixed,
            "needs at least {fixed} {what}, but has {count}"
        ),
        _ => ensure!(
            count == fixed,
            "needs the attribute '{SEGMENTS}' to split its {what}"
        ),
    }
    let size = |group: &GroupSchema| match group.arity {
        Arity::One => 1,
        Arity::Optional | Arity::Many => count - fixed,
    };
    Ok(groups.iter().map(size).collect())
}

fn check_count(what: &str, parts: &[PartSchema], count: usize) -> Verdict {
    let fixed = parts.iter().filter(|part| part.arity == Arity::One).count();
    ensure!(
        count == fixed || (count > fixed && fixed < parts.len()),
        "needs {fixed} {what}, but has {count}"
    );
    Ok(())
}
