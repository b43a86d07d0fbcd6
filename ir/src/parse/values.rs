//! SSA names. A value that is used before its definition gets its id at that use, so nothing needs
//! patching.

use std::collections::hash_map::Entry;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{Parsed, Parser};
use crate::module::{Definition, OpId, Span, ValueData, ValueId};
use crate::types::Type;

/// `%name` or `%name#index`, not yet looked up.
#[derive(Clone, Copy)]
pub(crate) struct Use<'s> {
    pub name: &'s str,
    pub index: u32,
    pub start: u32,
}

/// The definition of a value that has only been used so far. Its `name` is then the span of that
/// use.
const PENDING: Definition = Definition::Result {
    op: OpId(u32::MAX),
    index: 0,
};

/// Stands for a name and an index. Most names are short enough to be their own key, which keeps a
/// large table small.
type Key = u64;

/// The names of one region that is isolated from above, and of the regions inside it.
#[derive(Default)]
pub(super) struct Names {
    ids: FxHashMap<Key, ValueId>,
    /// What the open inner regions have defined, in order.
    inner: Vec<Key>,
    open_inner_regions: u32,
    pending: u32,
    /// How many names the latest isolated region inside this one had.
    last_size: usize,
}

const MOST_RESERVED: usize = 512;

impl<'s> Parser<'s> {
    #[inline]
    pub fn operand(&mut self) -> Parsed<Use<'s>> {
        let start = self.at as u32;
        let name = self.sigil_name(b'%', "an SSA value")?;
        let mut index = 0;
        if self.peek() == b'#' && self.byte(self.at + 1).is_ascii_digit() {
            self.at += 1;
            index = self.integer()?;
        }
        Ok(Use { name, index, start })
    }

    /// Any number of operands. A comma that no operand follows is left.
    pub fn operands(&mut self, uses: &mut Vec<Use<'s>>) -> Parsed<()> {
        let mut last = self.mark();
        while self.peek() == b'%' {
            uses.push(self.operand()?);
            last = self.mark();
            if !self.eat(",") {
                break;
            }
        }
        self.rewind(last);
        Ok(())
    }

    /// `open operands close`.
    pub fn delimited_operands(
        &mut self,
        open: &str,
        close: &str,
        uses: &mut Vec<Use<'s>>,
    ) -> Parsed<()> {
        self.delimited(open, close, |parser| {
            parser.operand().map(|value| uses.push(value))
        })
    }

    #[inline]
    fn value_key(&mut self, value: Use<'s>) -> Key {
        if value.index == 0 && value.name.len() <= "%".len() + size_of::<Key>() {
            return value
                .name
                .bytes()
                .skip(1)
                .fold(0, |key, byte| key << 8 | Key::from(byte));
        }
        // Names are ASCII, so no short one has the top bit.
        let next = !(self.long_value_names.len() as Key);
        *self
            .long_value_names
            .entry((value.name, value.index))
            .or_insert(next)
    }

    /// The value that `value` names, which must have the type `ty`.
    pub fn resolve(&mut self, value: Use<'s>, ty: &Type) -> Parsed<ValueId> {
        let key = self.value_key(value);
        match self.values.ids.entry(key) {
            Entry::Occupied(known) => {
                let id = *known.get();
                self.check_type(value, id, ty)
            }
            Entry::Vacant(place) => {
                self.values.pending += 1;
                Ok(*place.insert(self.module.add_value(ty.clone(), PENDING, value.span())))
            }
        }
    }

    #[inline]
    fn check_type(&self, value: Use<'_>, id: ValueId, ty: &Type) -> Parsed<ValueId> {
        let earlier = &self.module.values[id.index()].ty;
        if earlier == ty {
            return Ok(id);
        }
        let message = format!(
            "'{}' has type {ty} here, but type {earlier} earlier",
            value.name
        );
        Err(self.error_at(value.start as usize, message))
    }

    /// Makes a value. One with an empty name cannot be referred to.
    pub(super) fn define(
        &mut self,
        value: Use<'s>,
        ty: Type,
        definition: Definition,
    ) -> Parsed<ValueId> {
        if value.name.is_empty() {
            return Ok(self.module.add_value(ty, definition, Span::default()));
        }
        let key = self.value_key(value);
        if self.values.open_inner_regions > 0 {
            self.values.inner.push(key);
        }
        let id = match self.values.ids.entry(key) {
            Entry::Vacant(place) => {
                return Ok(*place.insert(self.module.add_value(ty, definition, value.span())));
            }
            Entry::Occupied(known) => *known.get(),
        };
        if self.module.values[id.index()].definition != PENDING {
            return Err(self.error_at(
                value.start as usize,
                format!("redefinition of '{}'", value.name),
            ));
        }
        self.check_type(value, id, &ty)?;
        self.values.pending -= 1;
        self.module.values[id.index()] = ValueData {
            ty,
            definition,
            name: value.span(),
        };
        Ok(id)
    }

    /// Runs `body` in a scope of its own, which sees the names around it unless it is `isolated`.
    pub(super) fn value_scope<T>(
        &mut self,
        isolated: bool,
        body: impl FnOnce(&mut Self) -> Parsed<T>,
    ) -> Parsed<T> {
        if isolated {
            // Neighbouring functions are mostly of a size, so this spares the table most of its
            // growing.
            let ids = FxHashMap::with_capacity_and_hasher(
                self.values.last_size.min(MOST_RESERVED),
                FxBuildHasher,
            );
            let outer = std::mem::replace(
                &mut self.values,
                Names {
                    ids,
                    ..Names::default()
                },
            );
            let result = body(self)?;
            self.check_all_defined(&outer)?;
            self.values = Names {
                last_size: self.values.ids.len(),
                ..outer
            };
            return Ok(result);
        }
        let first = self.values.inner.len();
        self.values.open_inner_regions += 1;
        let result = body(self)?;
        self.values.open_inner_regions -= 1;
        for key in self.values.inner.drain(first..) {
            self.values.ids.remove(&key);
        }
        Ok(result)
    }

    fn check_all_defined(&self, outer: &Names) -> Parsed<()> {
        if self.values.pending == 0 {
            return Ok(());
        }
        let pending = self
            .values
            .ids
            .iter()
            .filter(|(_, id)| self.module.values[id.index()].definition == PENDING);
        let Some((key, id)) = pending.min_by_key(|(_, id)| **id) else {
            return Ok(());
        };
        let span = self.module.values[id.index()].name.range();
        let name = &self.text[span.clone()];
        let index = self
            .long_value_names
            .iter()
            .find(|&(_, long)| long == key)
            .map_or(0, |(&(_, index), _)| index);
        let message = match index {
            _ if outer.ids.contains_key(key) => {
                format!("'{name}' is defined outside this isolated region")
            }
            0 => format!("use of undefined value '{name}'"),
            _ => format!("use of undefined value '{name}#{index}'"),
        };
        Err(self.error_in(span, message))
    }
}

impl Use<'_> {
    /// Stands for a value that the syntax leaves implicit.
    pub const UNNAMED: Self = Self {
        name: "",
        index: 0,
        start: 0,
    };

    fn span(self) -> Span {
        Span {
            start: self.start,
            end: self.start + self.name.len() as u32,
        }
    }
}
