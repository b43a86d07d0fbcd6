//! `loc(…)`. A range keeps only its start, and a fused location drops its metadata.

use super::{Parsed, Parser};
use crate::module::OpId;
use crate::uniqued::{Attr, AttrKind, Location};

/// `loc(#alias)` ahead of the alias's definition.
pub(super) struct ForwardLocation<'s> {
    /// `None` for a block argument, whose location is not kept.
    op: Option<OpId>,
    alias: &'s str,
    start: usize,
}

impl Parser<'_> {
    /// The optional `loc(…)` after an op or a block argument.
    #[inline]
    pub fn trailing_location(&mut self, op: Option<OpId>) -> Parsed<()> {
        if self.eat("loc") {
            self.location_of(op)
        } else {
            Ok(())
        }
    }

    fn location_of(&mut self, op: Option<OpId>) -> Parsed<()> {
        self.between("(", ")", |parser| {
            if parser.peek() == b'#' {
                let mark = parser.mark();
                let start = parser.at;
                let alias = &parser.sigil_name(b'#', "a location")?[1..];
                if parser.sees(")") {
                    parser
                        .forward_locations
                        .push(ForwardLocation { op, alias, start });
                    return Ok(());
                }
                parser.rewind(mark);
            }
            let location = parser.location()?;
            parser.set_location(op, location);
            Ok(())
        })
    }

    fn set_location(&mut self, op: Option<OpId>, location: Attr) {
        if let Some(op) = op {
            self.builder.module.ops[op.index()].location = Some(location);
        }
    }

    pub(super) fn resolve_locations(&mut self) -> Parsed<()> {
        for ForwardLocation { op, alias, start } in std::mem::take(&mut self.forward_locations) {
            let Some(location) = self.attribute_aliases.get(&alias.into()).cloned() else {
                return Err(self.error_at(start, format!("undefined location alias '#{alias}'")));
            };
            self.set_location(op, self.as_location(start, location)?);
        }
        Ok(())
    }

    fn as_location(&self, start: usize, attr: Attr) -> Parsed<Attr> {
        match attr.kind() {
            AttrKind::Location(_) | AttrKind::Dialect(_) => Ok(attr),
            _ => Err(self.error_at(start, "expected a location, found another attribute")),
        }
    }

    pub(super) fn location(&mut self) -> Parsed<Attr> {
        self.nested(|parser| {
            let start = parser.at;
            let location = if parser.peek() == b'#' {
                return parser
                    .dialect_attribute()
                    .and_then(|attr| parser.as_location(start, attr));
            } else if parser.peek() == b'"' {
                parser.file_or_name()?
            } else if parser.eat("unknown") {
                Location::Unknown
            } else if parser.eat("callsite") {
                let callee = parser.between("(", "at", Self::location)?;
                let caller = parser.location()?;
                parser.expect(")")?;
                Location::CallSite { callee, caller }
            } else if parser.eat("fused") {
                if parser.sees("<") {
                    parser.between("<", ">", Self::attribute)?;
                }
                Location::Fused(parser.list("[", "]", Self::location)?)
            } else {
                return Err(parser.expected("a location"));
            };
            // Most positions come once, and comparing two walks no graph, so they need not be
            // interned.
            let is_position = matches!(location, Location::File { .. });
            let kind = AttrKind::Location(location);
            Ok(if is_position {
                Attr::new(kind)
            } else {
                parser.builder.make.attr(kind)
            })
        })
    }

    fn file_or_name(&mut self) -> Parsed<Location> {
        let name = self.quoted_name()?;
        if !self.eat(":") {
            let inner = if self.sees("(") {
                Some(self.between("(", ")", Self::location)?)
            } else {
                None
            };
            return Ok(Location::Named { name, inner });
        }
        let line = self.integer()?;
        let column = if self.eat(":") { self.integer()? } else { 0 };
        if self.eat("to") {
            if !self.sees(":") {
                self.integer::<u32>()?;
            }
            self.expect(":")?;
            self.integer::<u32>()?;
        }
        Ok(Location::File {
            file: name,
            line,
            column,
        })
    }
}
