//! From what was read of an op to what its row declares: groups, inferred types, checked
//! attributes.

use std::rc::Rc;
use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use super::constraints::Constraint;
use super::spec::{Arity, GroupSpec, PartSpec, Presence, Rule, SEGMENTS};
use super::{Draft, Spec, Verdict, ensure};
use crate::attributes::{Attr, Name};
use crate::intern::Interner;
use crate::module::Module;
use crate::parse::{Parsed, Parser};
use crate::types::Type;

type Sizes = SmallVec<[usize; 8]>;

impl<'s> Draft<'s> {
    pub fn complete(&mut self, parser: &mut Parser<'s>) -> Parsed<()> {
        let spec = Rc::clone(&self.spec);
        self.drop_shadowed();
        if let Some(upgrade) = spec.upgrade {
            upgrade(parser, self);
        }
        parser.sort_entries(self.start, &mut self.attributes)?;
        self.conform(&spec, &mut parser.make, &parser.module)
            .map_err(|message| self.error(parser, message))?;
        if let Some(properties) = self.properties.as_ref().filter(|_| spec.is_known()) {
            let is_unknown =
                |name: &Name| !spec.declares_interned(name) && self.attr(name).is_some();
            if let Some((name, _)) = properties
                .entries()
                .iter()
                .find(|(name, _)| is_unknown(name))
            {
                parser
                    .module
                    .unknown_properties
                    .insert(self.id, name.clone());
            }
        }
        Ok(())
    }

    /// As in MLIR, a property hides an attribute of its name in the dictionary that follows.
    fn drop_shadowed(&mut self) {
        let Some(properties) = self.properties.as_ref().map(Attr::entries) else {
            return;
        };
        if properties.len() >= self.attributes.len() {
            return;
        }
        let mut seen: SmallVec<[bool; 16]> = smallvec![false; properties.len()];
        self.attributes.retain(|(name, _)| {
            let position = properties.binary_search_by(|(own, _)| own.cmp(name));
            !position.is_ok_and(|position| std::mem::replace(&mut seen[position], true))
        });
    }

    fn conform(&mut self, spec: &Spec, make: &mut Interner, module: &Module) -> Verdict {
        self.deal_operands(spec)?;
        self.deal_results(spec)?;
        self.check_attributes(spec, make)?;
        self.infer_types(spec, make)?;
        for (index, group) in spec.groups.iter().enumerate() {
            self.check_group(spec, make, index, group)?;
        }
        if let Some(name) = &spec.segments {
            let sizes: SmallVec<[i64; 8]> = self
                .operand_groups()
                .iter()
                .map(|group| group.len() as i64)
                .collect();
            self.insert_sorted(name, make.dense_array(32, &sizes));
        }
        check_count("successors", &spec.successors, self.successors.len())?;
        check_count("regions", &spec.regions, self.regions.len())?;
        for (index, &region) in self.regions.iter().enumerate() {
            let declared = &spec.regions[index.min(spec.regions.len() - 1)];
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

    /// Moves what was read as one list into the groups.
    fn deal_operands(&mut self, spec: &Spec) -> Verdict {
        let declared = &spec.groups[..spec.operand_groups];
        let segments = spec.segments.as_ref().and_then(|_| {
            self.take(SEGMENTS)
                .or_else(|| self.take("operand_segment_sizes"))
        });
        let all = self.all_operands();
        if all.uses.is_empty() && all.types.is_empty() {
            return Ok(());
        }
        let count = self.operand_count();
        let (groups, rest) = self.groups.split_at_mut(spec.groups.len());
        let groups = &mut groups[..declared.len()];
        let all = &mut rest[0];
        if !all.uses.is_empty() {
            let sizes = match segments {
                Some(segments) => {
                    let sizes = segments.as_dense_array().unwrap_or_default();
                    let sizes: Sizes = sizes.iter().map(|&size| size as u32 as usize).collect();
                    let fits = sizes.len() == groups.len() && sizes.iter().sum::<usize>() == count;
                    ensure!(
                        fits,
                        "needs an '{SEGMENTS}' that splits {count} operands into {} groups",
                        groups.len()
                    );
                    sizes
                }
                None => split("operands", declared, count)?,
            };
            deal(
                &mut all.uses,
                groups.iter_mut().map(|group| &mut group.uses).zip(sizes),
            );
        }
        if !all.types.is_empty() {
            ensure!(
                all.types.len() == count,
                "has {count} operands, but {} operand types",
                all.types.len()
            );
            deal(
                &mut all.types,
                groups
                    .iter_mut()
                    .map(|group| (&mut group.types, group.uses.len())),
            );
        }
        Ok(())
    }

    fn deal_results(&mut self, spec: &Spec) -> Verdict {
        let (groups, rest) = self.groups.split_at_mut(spec.groups.len());
        let all = &mut rest[1].types;
        if !all.is_empty() {
            let sizes = split("results", &spec.groups[spec.operand_groups..], all.len())?;
            deal(
                all,
                groups[spec.operand_groups..]
                    .iter_mut()
                    .map(|group| &mut group.types)
                    .zip(sizes),
            );
        }
        Ok(())
    }

    fn check_attributes(&mut self, spec: &Spec, make: &mut Interner) -> Verdict {
        let mut fault = None;
        let mut mandatory = 0;
        self.attributes.retain_mut(|(name, value)| {
            let Some(declared) = spec.attribute_named(name) else { return true };
            let is_default = |value: &_| matches!(&declared.presence, Presence::DroppedIf(default) if default == value);
            if is_default(value) {
                return false;
            }
            if !declared.kind.normalize(make, value) {
                fault.get_or_insert_with(|| format!("needs '{name}' to be {}, not {value}", declared.kind));
            }
            mandatory += usize::from(declared.presence.is_mandatory());
            !is_default(value)
        });
        fault.map_or(Ok(()), Err)?;
        if mandatory == spec.mandatory_attributes {
            return Ok(());
        }
        for declared in spec
            .attributes
            .iter()
            .filter(|declared| declared.presence.is_mandatory())
        {
            let name = &declared.name;
            match &declared.presence {
                _ if self
                    .attributes
                    .iter()
                    .any(|(key, _)| Arc::ptr_eq(key, name)) => {}
                Presence::FilledWith(value) => self.insert_sorted(name, value.clone()),
                _ => return Err(format!("needs the attribute '{name}'")),
            }
        }
        Ok(())
    }

    /// How many types the group at `index` lacks, if it has none.
    fn lacking(&self, spec: &Spec, index: usize) -> usize {
        let declared = &spec.groups[index];
        let group = &self.groups[index];
        match (declared.arity, declared.rule) {
            _ if !group.types.is_empty() => 0,
            _ if index < spec.operand_groups => group.len(),
            (Arity::One, _) => 1,
            (Arity::Many, Some(rule)) if spec.groups[rule.source].arity == Arity::Many => {
                self.groups[rule.source].types.len()
            }
            _ => 0,
        }
    }

    fn infer_types(&mut self, spec: &Spec, make: &mut Interner) -> Verdict {
        loop {
            let mut progress = false;
            let mut stuck = false;
            for index in 0..spec.groups.len() {
                for position in 0..self.lacking(spec, index) {
                    let Some(ty) = self.inferred(spec, make, index, position)? else {
                        stuck = true;
                        break;
                    };
                    self.groups[index].types.push(ty);
                    progress = true;
                }
            }
            if !(progress && stuck) {
                return Ok(());
            }
        }
    }

    fn inferred(
        &self,
        spec: &Spec,
        make: &mut Interner,
        index: usize,
        position: usize,
    ) -> Result<Option<Type>, String> {
        let declared = &spec.groups[index];
        if let Constraint::Exactly(ty) = &declared.constraint {
            return Ok(Some(ty.clone()));
        }
        if let Some(rule) = declared.rule
            && let Some(ty) = self.by_rule(spec, make, rule, position)?
        {
            return Ok(Some(ty));
        }
        let is_copy = |group: &GroupSpec| {
            group
                .rule
                .is_some_and(|rule| rule.source == index && rule.derive.is_none())
        };
        let mut copies = spec
            .groups
            .iter()
            .zip(&self.groups)
            .filter(|(declared, _)| is_copy(declared));
        Ok(copies.find_map(|(_, copy)| copy.types.get(position).cloned()))
    }

    fn source_type(&self, spec: &Spec, rule: Rule, position: usize) -> Option<&Type> {
        self.groups[rule.source]
            .types
            .get(if spec.groups[rule.source].arity == Arity::Many {
                position
            } else {
                0
            })
    }

    /// The type that `rule` gives at `position` of its group, if its source has one.
    fn by_rule(
        &self,
        spec: &Spec,
        make: &mut Interner,
        rule: Rule,
        position: usize,
    ) -> Result<Option<Type>, String> {
        let source = self.source_type(spec, rule, position);
        source
            .map(|ty| {
                rule.derive
                    .map_or_else(|| Ok(ty.clone()), |derive| derive(make, ty, self))
            })
            .transpose()
    }

    fn check_group(
        &self,
        spec: &Spec,
        make: &mut Interner,
        index: usize,
        declared: &GroupSpec,
    ) -> Verdict {
        let name = &declared.name;
        let group = &self.groups[index];
        let is_operand = index < spec.operand_groups;
        let (role, count) = if is_operand {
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
        let source = &spec.groups[rule.source];
        let paired = self.groups[rule.source].types.len();
        ensure!(
            source.arity != Arity::Many || paired == count,
            "has {count} '{name}', but {paired} '{}'",
            source.name
        );
        for (position, ty) in group.types.iter().enumerate() {
            let is_copy =
                rule.derive.is_none() && self.source_type(spec, rule, position) == Some(ty);
            if !is_copy && let Some(wanted) = self.by_rule(spec, make, rule, position)? {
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
    pub(super) fn check_signature_counts(&mut self) -> Verdict {
        let values = self.operand_count();
        let types = self.all_operands().types.len();
        ensure!(
            values == types,
            "has {values} operands, but {types} operand types"
        );
        let has_results = !self.all_results().is_empty();
        let mut declared = self.spec.groups[self.spec.operand_groups..].iter();
        ensure!(
            has_results || declared.all(|group| group.arity != Arity::One),
            "needs a result type"
        );
        Ok(())
    }
}

/// Empties `all` into each list in turn, so many to each.
fn deal<'a, T: 'a>(all: &mut Vec<T>, lists: impl Iterator<Item = (&'a mut Vec<T>, usize)>) {
    let mut items = all.drain(..);
    for (list, size) in lists {
        items.by_ref().take(size).for_each(|item| list.push(item));
    }
}

/// The sizes of `groups` that hold `count` values in all.
fn split(what: &str, groups: &[GroupSpec], count: usize) -> Result<Sizes, String> {
    let fixed = groups
        .iter()
        .filter(|group| group.arity == Arity::One)
        .count();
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
    Ok(groups
        .iter()
        .map(|group| {
            if group.arity == Arity::One {
                1
            } else {
                count - fixed
            }
        })
        .collect())
}

fn check_count(what: &str, parts: &[PartSpec], count: usize) -> Verdict {
    let fixed = parts.iter().filter(|part| part.arity == Arity::One).count();
    ensure!(
        count == fixed || (count > fixed && fixed < parts.len()),
        "needs {fixed} {what}, but has {count}"
    );
    Ok(())
}
