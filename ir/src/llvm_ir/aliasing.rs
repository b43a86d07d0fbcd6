//! The metadata that says which accesses cannot alias: TBAA, alias scopes and access groups. Each
//! function gives `None` for a node of another form than LangRef's.

use super::Reader;
use super::attributes::{item, keyed};
use super::metadata::{Metadata, Node, Role};
use crate::builder::Built;
use crate::uniqued::{Attr, DialectItem};

impl Reader<'_> {
    /// `!{base type, access type, i64 offset, i64 is constant}`. In old files the tag of a scalar
    /// is its type: `!{!"name", parent, i64 is constant}`.
    pub(super) fn access_tag(&mut self, node: Node) -> Built<Option<Attr>> {
        self.translated(node, Role::AccessTag, |reader| {
            let items = reader.items(node)?;
            let (base, access, offset, flag) = match &items[..] {
                [
                    Metadata::Node(base),
                    Metadata::Node(access),
                    offset,
                    flag @ ..,
                ] => (
                    reader.access_type(*base)?,
                    reader.access_type(*access)?,
                    offset.as_integer(),
                    flag.first(),
                ),
                [Metadata::String(_), ..] => {
                    let scalar = reader.type_descriptor(&items[..items.len().min(2)])?;
                    (scalar.clone(), scalar, Some(0), items.get(2))
                }
                _ => return Ok(None),
            };
            let (Some(base), Some(access), Some(offset)) = (base, access, offset) else {
                return Ok(None);
            };
            let make = reader.make();
            let mut entries = vec![
                ("base_type", base),
                ("access_type", access),
                ("offset", make.integer(64, offset)),
            ];
            if flag.and_then(Metadata::as_integer) == Some(1) {
                entries.push(("constant", make.integer(1, 1)));
            }
            Ok(Some(keyed(make, "llvm.tbaa_tag", entries)))
        })
    }

    fn access_type(&mut self, node: Node) -> Built<Option<Attr>> {
        self.translated(node, Role::AccessType, |reader| {
            let items = reader.items(node)?;
            reader.type_descriptor(&items)
        })
    }

    /// A root is `!{!"name"}` or `!{}`. Any other type is `!{!"name", member, i64 offset, …}`,
    /// where the one member of a scalar is its parent.
    fn type_descriptor(&mut self, items: &[Metadata]) -> Built<Option<Attr>> {
        let name = items.first().and_then(Metadata::as_string);
        let mut entries = Vec::from_iter(name.map(|name| ("id", name.clone())));
        if items.len() < 2 {
            return Ok(Some(keyed(self.make(), "llvm.tbaa_root", entries)));
        }
        let mut members = Vec::new();
        for member in items[1..].chunks(2) {
            let ty = member[0].as_node().filter(|_| name.is_some());
            let ty = ty.map_or(Ok(None), |ty| self.access_type(ty))?;
            let offset = member.get(1).map_or(Some(0), Metadata::as_integer);
            let (Some(ty), Some(offset)) = (ty, offset) else {
                return Ok(None);
            };
            let offset = self.make().integer(64, offset);
            members.push(self.make().dialect_attr(DialectItem::ANGLED, [ty, offset]));
        }
        let make = self.make();
        entries.push(("members", make.dialect_attr(DialectItem::BRACED, members)));
        Ok(Some(keyed(make, "llvm.tbaa_type_desc", entries)))
    }

    /// `!{i64 offset, i64 size, tag, …}` becomes `[[offset, size, tag], …]`.
    pub(super) fn field_tags(&mut self, node: Node) -> Built<Option<Attr>> {
        let mut fields = Vec::new();
        for field in self.items(node)?.chunks(3) {
            let [offset, size, Metadata::Node(tag)] = field else {
                return Ok(None);
            };
            let tag = self.access_tag(*tag)?;
            let make = self.make();
            let [offset, size] = [offset, size].map(|it| Some(make.integer(64, it.as_integer()?)));
            let parts: Option<Vec<Attr>> = [offset, size, tag].into_iter().collect();
            fields.push(parts.map(|parts| make.array(parts)));
        }
        Ok(self.array_of_all(fields))
    }

    fn array_of_all(&mut self, items: Vec<Option<Attr>>) -> Option<Attr> {
        let items = items.into_iter().collect::<Option<_>>()?;
        Some(self.make().array(items))
    }

    /// `!{scope, …}`.
    pub(super) fn alias_scopes(&mut self, list: Node) -> Built<Option<Attr>> {
        self.translated(list, Role::ScopeList, |reader| {
            let mut scopes = Vec::new();
            for item in reader.items(list)? {
                scopes.push(
                    item.as_node()
                        .map_or(Ok(None), |it| reader.alias_scope(it))?,
                );
            }
            Ok(reader.array_of_all(scopes))
        })
    }

    /// `!{name, domain, description}`, where a domain is `!{name, description}`.
    fn alias_scope(&mut self, scope: Node) -> Built<Option<Attr>> {
        self.translated(scope, Role::Scope, |reader| {
            let items = reader.items(scope)?;
            let Some(domain) = items.get(1).and_then(Metadata::as_node) else {
                return Ok(None);
            };
            let domain_items = reader.items(domain)?;
            let mut entries = vec![("id", reader.scope_name(domain, &domain_items))];
            entries.extend(description(domain_items.get(1)));
            let domain = keyed(reader.make(), "llvm.alias_scope_domain", entries);
            let mut entries = vec![("id", reader.scope_name(scope, &items)), ("domain", domain)];
            entries.extend(description(items.get(2)));
            Ok(Some(keyed(reader.make(), "llvm.alias_scope", entries)))
        })
    }

    /// A scope or a domain is named by a string, or else by itself.
    fn scope_name(&mut self, node: Node, items: &[Metadata]) -> Attr {
        match items.first() {
            Some(Metadata::String(name)) => name.clone(),
            _ => self.identity(node),
        }
    }

    /// A group is an empty node, and any other node is a list of groups.
    pub(super) fn access_groups(&mut self, node: Node) -> Built<Option<Attr>> {
        let mut items = self.items(node)?;
        if items.is_empty() {
            items.push(Metadata::Node(node));
        }
        let group = |item: &Metadata| Some(self.access_group(item.as_node()?));
        let groups = items.iter().map(group).collect();
        Ok(self.array_of_all(groups))
    }

    fn access_group(&mut self, node: Node) -> Attr {
        let id = self.identity(node);
        keyed(self.make(), "llvm.access_group", [("id", id)])
    }

    /// The two promises that `!llvm.loop` can make. Its other items steer the optimiser. It gives
    /// `None` if there is no promise.
    pub(super) fn loop_annotation(&mut self, node: Node) -> Built<Option<Attr>> {
        self.translated(node, Role::Loop, |reader| {
            let mut must_progress = false;
            let mut groups = Vec::new();
            for property in reader.items(node)?.iter().filter_map(Metadata::as_node) {
                let items = reader.items(property)?;
                match items.first().and_then(Metadata::as_str) {
                    Some("llvm.loop.mustprogress") => must_progress = true,
                    Some("llvm.loop.parallel_accesses") => {
                        groups.extend(items.iter().filter_map(Metadata::as_node));
                    }
                    _ => {}
                }
            }
            let mut parameters = Vec::new();
            if must_progress {
                parameters.push((Some("mustProgress"), reader.make().integer(1, 1)));
            }
            // MLIR writes the groups one after another, with a key before the first.
            for (index, group) in groups.into_iter().enumerate() {
                let key = (index == 0).then_some("parallelAccesses");
                parameters.push((key, reader.access_group(group)));
            }
            let has_promise = !parameters.is_empty();
            Ok(has_promise.then(|| item(reader.make(), "llvm.loop_annotation", parameters)))
        })
    }
}

fn description(item: Option<&Metadata>) -> Option<(&'static str, Attr)> {
    Some(("description", item?.as_string()?.clone()))
}
