//! The first pass, which finds the top-level definitions and reads none of them.

use std::collections::hash_map::Entry;
use std::hash::Hash;

use memchr::memmem;
use rustc_hash::FxHashMap;

use super::cursor::{Cursor, Identifier};
use crate::builder::Built;
use crate::error::Error;
use crate::module::Span;

/// Whether a text starts as LLVM IR does, and as no MLIR can.
pub fn is_llvm_ir(text: &str) -> bool {
    let text = text.trim_start();
    if text.starts_with(';') || text.starts_with("/*") {
        return true;
    }
    let mut input = Cursor::new(text, Span::since(0, text.as_bytes()));
    match Opening::take(&mut input) {
        None => false,
        Some(Opening::Type(_)) => input.sees_word("type"),
        Some(Opening::NamedMetadata(_)) => input.sees("!{"),
        Some(_) => true,
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum SymbolKind {
    Function,
    /// A global variable, an alias or an ifunc.
    Data,
}

#[derive(Clone, Copy)]
pub(super) struct Symbol {
    pub kind: SymbolKind,
    /// All of it, from `define`, `declare` or its name.
    pub definition: Span,
}

/// Where each definition lies. But for a symbol, that is the part after its `=`.
#[derive(Default)]
pub(super) struct Outline<'s> {
    /// In the order of the text.
    pub symbols: Vec<Symbol>,
    pub symbols_by_name: FxHashMap<Identifier<'s>, Symbol>,
    pub types: FxHashMap<Identifier<'s>, Span>,
    /// A group that is defined several times has the attributes of all its definitions.
    pub attribute_groups: FxHashMap<u32, Vec<Span>>,
    pub metadata: FxHashMap<u32, Span>,
    pub named_metadata: FxHashMap<Identifier<'s>, Span>,
    pub data_layout: Option<&'s str>,
    pub triple: Option<&'s str>,
    /// For each function, the blocks that a `blockaddress` names. A block's position is its tag.
    pub tagged_blocks: FxHashMap<Identifier<'s>, FxHashMap<Identifier<'s>, u32>>,
}

/// The tokens that start a definition.
enum Opening<'s> {
    Function,
    Data(Identifier<'s>),
    Type(Identifier<'s>),
    AttributeGroup(u32),
    Metadata(u32),
    NamedMetadata(Identifier<'s>),
    DataLayout,
    Triple,
    /// What concerns only the linker or the bitcode writer. What module-level assembly defines is
    /// only declared in the IR, and so is unsupported where it is used.
    Inert,
}

impl<'s> Opening<'s> {
    /// Takes the tokens if they come next, and otherwise nothing.
    fn take(input: &mut Cursor<'s>) -> Option<Self> {
        let mut ahead = *input;
        let opening = match ahead.peek() {
            b'@' | b'%' | b'!' | b'$' | b'^' => Self::named(&mut ahead)?,
            _ => Self::by_keyword(&mut ahead)?,
        };
        *input = ahead;
        Some(opening)
    }

    fn named(input: &mut Cursor<'s>) -> Option<Self> {
        let sigil = input.peek();
        if input.sees("!{") || input.sees("!\"") {
            return None;
        }
        let name = input.name(sigil).ok()?;
        input.eat(b'=').then(|| match sigil {
            b'@' => Self::Data(name),
            b'%' => Self::Type(name),
            b'!' if let Ok(number) = name.parse() => Self::Metadata(number),
            b'!' => Self::NamedMetadata(name),
            _ => Self::Inert,
        })
    }

    fn by_keyword(input: &mut Cursor<'s>) -> Option<Self> {
        let word = input.peek_word();
        input.advance(word.len());
        let opening = match word {
            "define" | "declare" => return Some(Self::Function),
            "uselistorder" | "uselistorder_bb" => return Some(Self::Inert),
            "module" => return input.eat_word("asm").then_some(Self::Inert),
            "source_filename" => Self::Inert,
            "attributes" if input.eat(b'#') => Self::AttributeGroup(input.integer().ok()?),
            "target" if input.eat_word("datalayout") => Self::DataLayout,
            "target" if input.eat_word("triple") => Self::Triple,
            _ => return None,
        };
        input.eat(b'=').then_some(opening)
    }
}

impl<'s> Outline<'s> {
    pub fn of(text: &'s str) -> Built<Self> {
        let mut outline = Self::default();
        let mut input = Cursor::new(text, Span::since(0, text.as_bytes()));
        let mut start = input.offset();
        let mut next = Opening::take(&mut input);
        if next.is_none() && !input.is_at_end() {
            return Err(input.expected("a definition of LLVM IR"));
        }
        while let Some(opening) = next {
            let after_opening = input.offset();
            let mut definition;
            let next_start = loop {
                definition = input.since(start);
                let offset = input.offset();
                next = Opening::take(&mut input);
                if next.is_some() || input.is_at_end() {
                    break offset;
                }
                input.skip()?;
            };
            let value = Span {
                start: after_opening.min(definition.end),
                end: definition.end,
            };
            outline.add(text, opening, definition, value)?;
            start = next_start;
        }
        outline.find_tagged_blocks(text);
        Ok(outline)
    }

    /// `value` is the part of the definition that follows its opening.
    fn add(
        &mut self,
        text: &'s str,
        opening: Opening<'s>,
        definition: Span,
        value: Span,
    ) -> Built<()> {
        let mut input = Cursor::new(text, value);
        let is_new = match opening {
            Opening::Function => {
                while input.peek() != b'@' && !input.is_at_end() {
                    input.skip()?;
                }
                self.add_symbol(input.name(b'@')?, SymbolKind::Function, definition)
            }
            Opening::Data(name) => self.add_symbol(name, SymbolKind::Data, definition),
            Opening::Type(name) => {
                input.expect_word("type")?;
                insert_new(&mut self.types, name, input.rest())
            }
            Opening::Metadata(number) => {
                input.eat_word("distinct");
                insert_new(&mut self.metadata, number, input.rest())
            }
            Opening::NamedMetadata(name) => {
                self.named_metadata.insert(name, value);
                true
            }
            Opening::AttributeGroup(number) => {
                self.attribute_groups.entry(number).or_default().push(value);
                true
            }
            Opening::DataLayout => {
                self.data_layout = Some(input.quoted()?);
                return input.expect_end();
            }
            Opening::Triple => {
                self.triple = Some(input.quoted()?);
                return input.expect_end();
            }
            Opening::Inert => true,
        };
        if is_new {
            return Ok(());
        }
        let first_line = text[definition.range()].lines().next().unwrap_or_default();
        let start = definition.start as usize;
        Err(Error::invalid("this name is defined already").within(start..start + first_line.len()))
    }

    fn add_symbol(&mut self, name: Identifier<'s>, kind: SymbolKind, definition: Span) -> bool {
        let symbol = Symbol { kind, definition };
        self.symbols.push(symbol);
        insert_new(&mut self.symbols_by_name, name, symbol)
    }

    /// A block must get its tag while its function is read, and a later function may be the one to
    /// take its address. A match within a comment only adds a tag that nothing uses.
    fn find_tagged_blocks(&mut self, text: &'s str) {
        const KEYWORD: &str = "blockaddress";
        for start in memmem::find_iter(text.as_bytes(), KEYWORD) {
            let rest = Span::since(start + KEYWORD.len(), text.as_bytes());
            if let Ok((function, block)) = block_address(&mut Cursor::new(text, rest)) {
                let blocks = self.tagged_blocks.entry(function).or_default();
                let next_tag = blocks.len() as u32;
                blocks.entry(block).or_insert(next_tag);
            }
        }
    }
}

/// `(@function, %block)`.
pub(super) fn block_address<'s>(input: &mut Cursor<'s>) -> Built<(Identifier<'s>, Identifier<'s>)> {
    input.expect(b'(')?;
    let function = input.name(b'@')?;
    input.expect(b',')?;
    let block = input.name(b'%')?;
    input.expect(b')')?;
    Ok((function, block))
}

/// Gives false, and changes nothing, if the table has the key.
fn insert_new<K: Eq + Hash, V>(table: &mut FxHashMap<K, V>, key: K, value: V) -> bool {
    let Entry::Vacant(place) = table.entry(key) else {
        return false;
    };
    place.insert(value);
    true
}
