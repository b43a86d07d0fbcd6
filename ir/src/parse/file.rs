//! The top level: aliases, ops and the metadata section.

use memchr::memmem;

use super::lexer::METADATA;
use super::{Parsed, Parser};
use crate::attributes::Name;
use crate::dialects::atomic_kinds;
use crate::module::{Module, OpId};
use crate::release::Release;

/// A resource starts with its alignment.
const ALIGNMENT_BYTES: usize = 4;
/// Past this many, it pays to count the aliases so that the tables grow once.
const MANY_ALIASES: usize = 1000;

impl<'s> Parser<'s> {
    pub(super) fn file(&mut self, release: &Release) -> Parsed<Module> {
        let first_token = self.at;
        let ops = self
            .value_scope(true, Self::top_level)
            .map_err(|error| self.name_foreign_format(first_token).unwrap_or(error))?;
        self.resolve_locations()?;
        atomic_kinds::settle(self, self.text, release)?;
        self.module.root = match ops[..] {
            [only] if self.module.op(only).name() == "builtin.module" => only,
            _ => self.implicit_module(&ops)?,
        };
        self.module.depth = self.module.depth.max(self.make.depth);
        Ok(std::mem::replace(&mut self.module, Module::empty()))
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

    fn implicit_module(&mut self, ops: &[OpId]) -> Parsed<OpId> {
        let mut draft = self.draft("builtin.module", 0)?;
        let region = self.empty_region(&mut draft);
        let block = self.implicit_block(region, &[])?;
        self.module.append(block, ops);
        self.module.depth += 1;
        self.finish(draft, &[])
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
            self.make.reserve_attributes(to_come);
        }
        let name = spelling[1..].into();
        let redefined = match sigil {
            b'#' => self
                .attribute()
                .map(|attr| self.attribute_aliases.insert(name, attr).is_some())?,
            _ => self
                .ty()
                .map(|ty| self.type_aliases.insert(name, ty).is_some())?,
        };
        if redefined {
            Err(self.error_at(start, format!("redefinition of the alias '{spelling}'")))
        } else {
            Ok(())
        }
    }

    /// `key: { entries }`, where `entry` is given that key.
    fn keyed_group(&mut self, entry: impl Fn(&mut Self, &str) -> Parsed<()>) -> Parsed<()> {
        let key = self.key()?;
        self.delimited("{", "}", |parser| entry(parser, &key))
    }

    fn key(&mut self) -> Parsed<Name> {
        let key = self.name("a key")?;
        self.expect(":").map(|()| key)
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
                parser.module.resources.insert(name, data);
                Ok(())
            })
        })
    }
}
