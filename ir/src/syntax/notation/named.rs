//! Attributes that an op's custom form writes by name, in any order.
//!
//! MLIR 24 moved most attributes out of the dictionary and into *clauses*, which each dialect
//! spells in its own way. Any attribute that a row declares is read in any of those spellings, so
//! that a row needs no syntax for them.

use std::rc::Rc;

use crate::builder::Draft;
use crate::schema::{AttributeSchema, Kind};
use crate::syntax::{Parsed, Parser};
use crate::uniqued::{Attr, AttrKind, Name, sort_entries};

impl Parser<'_> {
    /// `@attrs`: clauses, properties and a dictionary, each optional. No clause starts with one of
    /// the `reserved` keywords, which the rest of the op's syntax reads.
    #[inline]
    pub(super) fn any_attributes(&mut self, op: &mut Draft, reserved: &[&str]) -> Parsed<()> {
        let next = self.peek();
        if next.is_ascii_alphabetic() || next == b',' || next == b'<' {
            self.clauses_and_properties(op, reserved)?;
        }
        self.optional_attributes(op)
    }

    fn clauses_and_properties(&mut self, op: &mut Draft, reserved: &[&str]) -> Parsed<()> {
        let schema = Rc::clone(&op.schema);
        loop {
            let start = self.mark();
            self.eat(",");
            let keyword = self.peek_word();
            let declared = schema.attribute_of_clause(keyword);
            let is_clause = |_: &_| !reserved.contains(&keyword) && !self.sees_next_op();
            let Some(declared) = declared.filter(is_clause) else {
                self.rewind(start);
                break;
            };
            self.expect(keyword)?;
            let value = self.clause_value(declared)?;
            op.attributes.push((declared.name.clone(), value));
        }
        if reserved.contains(&"<") {
            return Ok(());
        }
        self.any_properties(op)
    }

    /// `= value`, `(value)` or `value`; for a unit attribute, nothing.
    fn clause_value(&mut self, declared: &AttributeSchema) -> Parsed<Attr> {
        let read = |parser: &mut Self| parser.attribute_of_kind(&declared.kind, &declared.name);
        if self.eat("=") {
            read(self)
        } else if matches!(declared.kind, Kind::Unit) {
            Ok(self.make().unit())
        } else if self.sees("(") {
            self.between("(", ")", read)
        } else {
            read(self)
        }
    }

    /// An optional `<{name = value}>` or, as MLIR 24 has it, `<name = value>`.
    fn any_properties(&mut self, op: &mut Draft) -> Parsed<()> {
        let start = self.mark();
        let offset = self.offset();
        let has_no_braces = self.eat("<") && !self.sees("{");
        self.rewind(start);
        if !has_no_braces {
            return self.optional_properties(op);
        }
        let mut entries = self.list("<", ">", |parser| parser.property(op))?;
        sort_entries(&mut entries).map_err(|message| self.error_at(offset, message))?;
        op.set_properties(self.make().attr(AttrKind::Dictionary(entries)));
        Ok(())
    }

    fn property(&mut self, op: &Draft) -> Parsed<(Name, Attr)> {
        let name = self.name("the name of a property")?;
        let value = match op.schema.attribute_named(&name) {
            _ if !self.eat("=") => self.make().unit(),
            Some(declared) => self.attribute_of_kind(&declared.kind, &name)?,
            None => {
                let text = self.skip_balanced()?;
                let raw = AttrKind::Raw(self.make().name(text));
                self.make().attr(raw)
            }
        };
        Ok((name, value))
    }

    /// As `@attrs`, but in the dictionary the case of an enum may be a bare word, as in MLIR 22's
    /// TOSA.
    pub fn named_attributes(&mut self, op: &mut Draft) -> Parsed<()> {
        let schema = Rc::clone(&op.schema);
        let declared = |name: &str| schema.attributes.iter().find(|known| *known.name == *name);
        self.clauses_and_properties(op, &[])?;
        if !self.sees("{") {
            return Ok(());
        }
        self.delimited("{", "}", |parser| {
            let name = parser.name("the name of an attribute")?;
            let value = match declared(&name).map(|attribute| &attribute.kind) {
                _ if !parser.eat("=") => parser.make().unit(),
                Some(kind @ Kind::Enum(_)) => parser.attribute_of_kind(kind, &name)?,
                _ => parser.attribute()?,
            };
            op.attributes.push((name, value));
            Ok(())
        })
    }
}
