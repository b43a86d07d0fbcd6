//! The top level: aliases, ops and the metadata section.

use memchr::memmem;

use super::lexer::METADATA;
use super::{Parsed, Parser};
use crate::builder::Unverified;
use crate::module::OpId;
use crate::release::Release;
use crate::uniqued::Name;

/// A resource starts with its alignment.
const ALIGNMENT_BYTES: usize = 4;
/// Past this many, it pays to count the aliases so that the tables grow once.
const MANY_ALIASES: usize = 1000;

impl<'s> Parser<'s> {
    /// Reads all of the text.
    pub fn file(&mut self, release: &Release) -> Parsed<Unverified> {
        let scope = self.builder.enter_isolated_scope();
        let ops = self
            .top_level()
            .map_err(|error| self.name_foreign_format().unwrap_or(error))?;
        self.builder.leave_scope(scope)?;
        self.resolve_locations()?;
        let builder = std::mem::replace(&mut self.builder, self.dialects.builder(self.text));
        builder.finish(&ops, release)
    }

    fn top_level(&mut self) -> Parsed<Vec<OpId>> {
        let mut ops = Vec::new();
        while !self.at_end() {
            match self.peek() {
                sigil @ (b'#' | b'!') => self.alias(sigil)?,
                _ if self.sees(METADATA) => {
                    self.delimited(METADATA, "#-}", Self::metadata_section)?
                }
                _ => ops.push(self.op()?),
            }
        }
        Ok(ops)
    }

    fn alias(&mut self, sigil: u8) -> Parsed<()> {
        let start = self.at;
        let spelling = self.sigil_name(sigil, "an alias name")?;
        if spelling.contains('.') {
            return Err(self.error_at(start, "the name of an alias cannot contain '.'"));
        }
        self.expect("=")?;
        if sigil == b'#' && self.attribute_aliases.len() == MANY_ALIASES {
            let to_come = memmem::find_iter(&self.text.as_bytes()[self.at..], "\n#").count();
            self.attribute_aliases.reserve(to_come);
            self.builder.make.reserve_attributes(to_come);
        }
        let name = spelling[1..].into();
        let is_redefined = if sigil == b'#' {
            let attr = self.attribute()?;
            self.attribute_aliases.insert(name, attr).is_some()
        } else {
            let ty = self.ty()?;
            self.type_aliases.insert(name, ty).is_some()
        };
        if is_redefined {
            return Err(self.error_at(start, format!("redefinition of the alias '{spelling}'")));
        }
        Ok(())
    }

    /// `key: { entries }`, where `entry` is given that key.
    fn keyed_group(&mut self, entry: impl Fn(&mut Self, &str) -> Parsed<()>) -> Parsed<()> {
        let key = self.key()?;
        self.delimited("{", "}", |parser| entry(parser, &key))
    }

    fn key(&mut self) -> Parsed<Name> {
        let key = self.name("a key")?;
        self.expect(":")?;
        Ok(key)
    }

    /// Only the builtin dialect's resources mean anything here.
    fn metadata_section(&mut self) -> Parsed<()> {
        self.keyed_group(|parser, section| {
            parser.keyed_group(|parser, owner| {
                let name = parser.key()?;
                if (section, owner) != ("dialect_resources", "builtin") {
                    return parser.skip_balanced().map(drop);
                }
                let data = parser.hex_string(ALIGNMENT_BYTES)?;
                parser.builder.module.resources.insert(name, data);
                Ok(())
            })
        })
    }
}
