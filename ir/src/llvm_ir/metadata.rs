//! Metadata nodes. A node is read only when something that has a meaning refers to it.

use rustc_hash::FxHashMap;

use super::Reader;
use super::operation::Operand;
use crate::builder::Built;
use crate::module::Span;
use crate::uniqued::{Attr, AttrKind};

/// The text of a node: `!{…}` or `!DIKind(…)`. Its place is its identity.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Node(pub Span);

#[derive(Clone)]
pub(super) enum Metadata {
    Null,
    String(Attr),
    Value(Operand),
    Node(Node),
}

impl Metadata {
    pub fn as_str(&self) -> Option<&str> {
        self.as_string()?.as_str()
    }

    pub fn as_string(&self) -> Option<&Attr> {
        match self {
            Self::String(string) => Some(string),
            _ => None,
        }
    }

    pub fn as_value(&self) -> Option<&Operand> {
        match self {
            Self::Value(value) => Some(value),
            _ => None,
        }
    }

    pub fn as_integer(&self) -> Option<i64> {
        Some(self.as_value()?.as_number()?.to_u64()? as i64)
    }

    pub fn as_node(&self) -> Option<Node> {
        match self {
            Self::Node(node) => Some(*node),
            _ => None,
        }
    }
}

/// What a node is read as. One node can serve in several ways.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Role {
    Identity,
    AccessTag,
    AccessType,
    Scope,
    ScopeList,
    Loop,
    Location,
    File,
}

/// The attribute that each node has become, or `None` if it has no form that we know.
#[derive(Default)]
pub(super) struct Translations {
    attributes: FxHashMap<(u32, Role), Option<Attr>>,
    identity_count: u64,
}

impl Reader<'_> {
    /// `!7`, or a node that is written in place.
    pub(super) fn node(&mut self) -> Built<Node> {
        let start = self.input;
        self.input.eat_word("distinct");
        self.input.expect(b'!')?;
        if self.input.peek().is_ascii_digit() {
            let number = self.input.integer()?;
            return match self.outline.metadata.get(&number) {
                Some(&definition) => Ok(Node(definition)),
                None => Err(start.refuse(format!("use of undefined metadata '!{number}'"))),
            };
        }
        if self.input.peek() != b'{' {
            self.input.word("a metadata node")?;
        }
        self.input.skip()?;
        Ok(Node(self.input.since(start.offset())))
    }

    fn metadata(&mut self) -> Built<Metadata> {
        if self.input.sees("!\"") {
            self.input.advance("!".len());
            return self.string_attribute().map(Metadata::String);
        }
        if self.input.peek() == b'!' || self.input.sees_word("distinct") {
            return self.node().map(Metadata::Node);
        }
        if self.input.eat_word("null") {
            return Ok(Metadata::Null);
        }
        self.typed_constant().map(Metadata::Value)
    }

    /// What follows `metadata` in a call. A value there is of interest only to a debugger, and is
    /// passed over.
    pub(super) fn metadata_argument(&mut self) -> Built<Metadata> {
        if self.input.peek() == b'!' {
            return self.metadata();
        }
        if self.input.eat_word("label") {
            self.local_name()?;
            return Ok(Metadata::Null);
        }
        let ty = self.ty()?;
        if self.input.peek() == b'%' {
            self.local_name()?;
        } else {
            self.constant(ty)?;
        }
        Ok(Metadata::Null)
    }

    /// The items of `!{…}`. A node of debug information has none.
    pub(super) fn items(&mut self, node: Node) -> Built<Vec<Metadata>> {
        self.visit(node.0, |reader| {
            reader.input.eat_word("distinct");
            reader.input.expect(b'!')?;
            if !reader.input.eat(b'{') {
                return Ok(Vec::new());
            }
            reader.list_until(b'}', Self::metadata)
        })
    }

    /// Hands each `key: value` of `!DIKind(…)` to `field`, which may read the value.
    pub(super) fn fields(
        &mut self,
        node: Node,
        mut field: impl FnMut(&mut Self, &str) -> Built<()>,
    ) -> Built<()> {
        self.visit(node.0, |reader| {
            reader.input.eat_word("distinct");
            reader.input.skip()?;
            if !reader.input.eat(b'(') {
                return Ok(());
            }
            while let Some(key) = reader.input.label()? {
                field(reader, &key)?;
                while !reader.input.eat(b',') && !reader.input.is_at_end() {
                    reader.input.skip()?;
                }
            }
            Ok(())
        })
    }

    /// What `translate` makes of the node, which it is asked only once. A node that leads back to
    /// itself gives `None` there.
    pub(super) fn translated(
        &mut self,
        node: Node,
        role: Role,
        translate: impl FnOnce(&mut Self) -> Built<Option<Attr>>,
    ) -> Built<Option<Attr>> {
        let key = (node.0.start, role);
        if let Some(known) = self.translations.attributes.get(&key) {
            return Ok(known.clone());
        }
        self.translations.attributes.insert(key, None);
        let attribute = self.nested(translate)?;
        if attribute
            .as_ref()
            .is_some_and(|it| it.depth() > super::MAX_DEPTH)
        {
            return Err(Box::new(super::too_deep()));
        }
        self.translations.attributes.insert(key, attribute.clone());
        Ok(attribute)
    }

    /// `distinct[n]<>`, with a number that only this node has.
    pub(super) fn identity(&mut self, node: Node) -> Attr {
        let Translations {
            attributes,
            identity_count,
        } = &mut self.translations;
        let make = &mut self.builder.make;
        let known = attributes
            .entry((node.0.start, Role::Identity))
            .or_default();
        let identity = known.get_or_insert_with(|| {
            let id = *identity_count;
            *identity_count += 1;
            let inner = make.unit();
            make.attr(AttrKind::Distinct { id, inner })
        });
        identity.clone()
    }
}
