//! SSA names. A value that is used before its definition gets its id at that use, so nothing needs
//! patching.

use std::collections::hash_map::Entry;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{Builder, Built};
use crate::error::Error;
use crate::module::{Definition, OpId, Span, ValueData, ValueId};
use crate::uniqued::Type;

/// `%name` or `%name#index`.
#[derive(Clone, Copy)]
pub(crate) struct ValueName {
    /// Where the text has `%name`.
    pub span: Span,
    pub index: u32,
}

impl ValueName {
    /// Stands for a value that the syntax leaves implicit, which nothing can refer to.
    pub const NONE: Self = Self {
        span: Span { start: 0, end: 0 },
        index: 0,
    };

    pub fn is_none(self) -> bool {
        self.span.start == self.span.end
    }
}

/// The definition of a value that has only been used so far. Its `name` is then the span of that
/// use.
const PENDING: Definition = Definition::Result {
    op: OpId(u32::MAX),
    index: 0,
};

/// A table is made ready for at most this many names.
const MOST_RESERVED: usize = 512;

/// Stands for a name and an index. Most names are short enough to be their own key, which keeps a
/// large table small.
type Key = u64;

#[derive(Default)]
pub(super) struct Names<'s> {
    table: Table,
    /// The keys of the names that are too long to be their own, or that have an index.
    long_keys: FxHashMap<(&'s [u8], u32), Key>,
}

/// The names of one region that is isolated from above, and of the regions inside it.
#[derive(Default)]
pub(crate) struct Table {
    values: FxHashMap<Key, ValueId>,
    /// What the open inner regions have defined, in order.
    inner_keys: Vec<Key>,
    open_inner_regions: u32,
    /// How many values have been used but not yet defined.
    pending_count: u32,
    /// How many names the latest isolated region inside this one had.
    latest_size: usize,
}

/// What [`Builder::leave_scope`] needs to go back to the names around a region.
pub(crate) enum Scope {
    Isolated { outer: Table },
    Nested { first_key: usize },
}

/// The last few bytes of a text, as a whole word.
#[cold]
fn padded(bytes: &[u8]) -> [u8; size_of::<Key>()] {
    std::array::from_fn(|index| bytes.get(index).copied().unwrap_or(0))
}

impl Builder<'_> {
    fn spelling(&self, name: ValueName) -> &str {
        &self.text[name.span.range()]
    }

    /// A number that only names with the same spelling and index share.
    #[inline(always)]
    pub(crate) fn name_key(&mut self, name: ValueName) -> Key {
        let after_sigil = name.span.start as usize + "%".len();
        let len = name.span.end as usize - after_sigil;
        if name.index != 0 || len > size_of::<Key>() {
            return self.long_name_key(name);
        }
        // One load of a whole word is far quicker than a loop over the name.
        let rest = &self.text.as_bytes()[after_sigil..];
        let word = rest.first_chunk().copied().unwrap_or_else(|| padded(rest));
        Key::from_be_bytes(word) >> (8 * (size_of::<Key>() - len))
    }

    fn long_name_key(&mut self, name: ValueName) -> Key {
        let spelling = &self.text.as_bytes()[name.span.range()];
        let long_keys = &mut self.names.long_keys;
        // Names are ASCII, so no short one has the top bit.
        let next = !(long_keys.len() as Key);
        *long_keys.entry((spelling, name.index)).or_insert(next)
    }

    /// The value that has this name, and must have the type `ty`.
    pub(super) fn resolve(&mut self, name: ValueName, ty: &Type) -> Built<ValueId> {
        let key = self.name_key(name);
        match self.names.table.values.entry(key) {
            Entry::Occupied(known) => {
                let value = *known.get();
                self.check_type(name, value, ty)?;
                Ok(value)
            }
            Entry::Vacant(place) => {
                self.names.table.pending_count += 1;
                Ok(*place.insert(self.module.add_value(ty.clone(), PENDING, name.span)))
            }
        }
    }

    #[inline(always)]
    fn check_type(&self, name: ValueName, value: ValueId, ty: &Type) -> Built<()> {
        let earlier = &self.module.values[value.index()].ty;
        if earlier == ty {
            Ok(())
        } else {
            Err(self.refuse_type(name, ty, earlier))
        }
    }

    #[cold]
    fn refuse_type(&self, name: ValueName, ty: &Type, earlier: &Type) -> Box<Error> {
        let spelling = self.spelling(name);
        let message = format!("'{spelling}' has type {ty} here, but type {earlier} earlier");
        Error::invalid(message).within(name.span.range())
    }

    /// Makes a value, or completes one that has been used already.
    pub(super) fn define(
        &mut self,
        name: ValueName,
        ty: Type,
        definition: Definition,
    ) -> Built<ValueId> {
        if name.is_none() {
            return Ok(self.module.add_value(ty, definition, name.span));
        }
        let key = self.name_key(name);
        let table = &mut self.names.table;
        if table.open_inner_regions > 0 {
            table.inner_keys.push(key);
        }
        let value = match table.values.entry(key) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(place) => {
                return Ok(*place.insert(self.module.add_value(ty, definition, name.span)));
            }
        };
        if !self.is_pending(value) {
            let message = format!("redefinition of '{}'", self.spelling(name));
            return Err(Error::invalid(message).within(name.span.range()));
        }
        self.check_type(name, value, &ty)?;
        self.names.table.pending_count -= 1;
        self.module.values[value.index()] = ValueData {
            ty,
            definition,
            name: name.span,
        };
        Ok(value)
    }

    fn is_pending(&self, value: ValueId) -> bool {
        self.module.values[value.index()].definition == PENDING
    }

    /// Opens a scope that sees none of the names around it.
    pub(crate) fn enter_isolated_scope(&mut self) -> Scope {
        // Neighbouring functions are mostly of a size, so this spares the table most of its
        // growing.
        let capacity = self.names.table.latest_size.min(MOST_RESERVED);
        let inner = Table {
            values: FxHashMap::with_capacity_and_hasher(capacity, FxBuildHasher),
            ..Table::default()
        };
        let outer = std::mem::replace(&mut self.names.table, inner);
        Scope::Isolated { outer }
    }

    /// Opens a scope that sees the names around it.
    pub(crate) fn enter_nested_scope(&mut self) -> Scope {
        let table = &mut self.names.table;
        table.open_inner_regions += 1;
        Scope::Nested {
            first_key: table.inner_keys.len(),
        }
    }

    pub(crate) fn leave_scope(&mut self, scope: Scope) -> Built<()> {
        match scope {
            Scope::Isolated { mut outer } => {
                if self.names.table.pending_count > 0 {
                    self.refuse_pending_value(&outer)?;
                }
                outer.latest_size = self.names.table.values.len();
                self.names.table = outer;
            }
            Scope::Nested { first_key } => {
                let table = &mut self.names.table;
                table.open_inner_regions -= 1;
                for key in table.inner_keys.drain(first_key..) {
                    table.values.remove(&key);
                }
            }
        }
        Ok(())
    }

    /// Leaves a scope whose region could not be read. A nested scope leaves its names behind, for
    /// the isolated one around it to drop.
    pub(crate) fn abandon_scope(&mut self, scope: Scope) {
        if let Scope::Isolated { outer } = scope {
            self.names.table = outer;
        }
    }

    /// Names the first value that the ending scope has used and not defined.
    #[cold]
    fn refuse_pending_value(&self, outer: &Table) -> Built<()> {
        let values = self.names.table.values.iter();
        let pending = values.filter(|&(_, &value)| self.is_pending(value));
        let Some((key, value)) = pending.min_by_key(|&(_, &value)| value) else {
            return Ok(());
        };
        let span = self.module.values[value.index()].name.range();
        let name = &self.text[span.clone()];
        let long_name = self.names.long_keys.iter().find(|&(_, long)| long == key);
        let message = match long_name {
            _ if outer.values.contains_key(key) => {
                format!("'{name}' is defined outside this isolated region")
            }
            Some((&(_, index @ 1..), _)) => format!("use of undefined value '{name}#{index}'"),
            _ => format!("use of undefined value '{name}'"),
        };
        Err(Error::invalid(message).within(span))
    }
}
