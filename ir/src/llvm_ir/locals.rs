//! The names of a function's values and blocks. What is used before its definition gets its id at
//! that use, so nothing needs patching.

use std::borrow::Cow;
use std::hash::Hash;

use rustc_hash::FxHashMap;

use super::Reader;
use super::cursor::Identifier;
use crate::builder::Built;
use crate::error::Error;
use crate::module::{BlockId, Definition, OpId, Span, ValueId};
use crate::uniqued::Type;

/// Stands for the definition of a value until that has been built.
const PENDING: Definition = Definition::Result {
    op: OpId(u32::MAX),
    index: 0,
};

/// A name where it is defined. The span is empty if the text leaves the name out.
#[derive(Clone)]
pub(super) struct LocalName<'s> {
    pub identifier: Identifier<'s>,
    pub span: Span,
}

#[derive(Clone, Copy)]
struct Local<Id> {
    id: Id,
    /// Its first use, until it is defined.
    early_use: Option<Span>,
}

/// The numbers below this are places in a list. Any other name is a key of a hash table.
const LISTED_NUMBERS: usize = 1 << 16;

/// Empties a table that the next function will fill. That takes time in proportion to its room, so
/// it keeps no more than a usual function needs.
pub(super) fn clear_for_reuse<K: Eq + Hash, V>(table: &mut FxHashMap<K, V>) {
    table.clear();
    table.shrink_to(256);
}

/// The number that is a name, if it is one.
fn number_of(name: &str) -> Option<usize> {
    let append = |number: usize, byte: u8| {
        let digit = usize::from(byte.wrapping_sub(b'0'));
        (digit < 10 && number <= u32::MAX as usize).then(|| number * 10 + digit)
    };
    name.bytes().try_fold(0, append)
}

/// The values or the blocks of a function. A place is empty until its name is first met.
struct Table<'s, Id> {
    numbered: Vec<Option<Local<Id>>>,
    named: FxHashMap<Identifier<'s>, Option<Local<Id>>>,
}

impl<Id> Default for Table<'_, Id> {
    fn default() -> Self {
        Self {
            numbered: Vec::new(),
            named: FxHashMap::default(),
        }
    }
}

impl<'s, Id: Copy> Table<'s, Id> {
    fn clear(&mut self) {
        self.numbered.clear();
        clear_for_reuse(&mut self.named);
    }

    fn place(&mut self, name: Identifier<'s>) -> &mut Option<Local<Id>> {
        match number_of(&name) {
            Some(number @ ..LISTED_NUMBERS) => {
                if self.numbered.len() <= number {
                    self.numbered.resize(number + 16, None);
                }
                &mut self.numbered[number]
            }
            _ => self.named.entry(name).or_default(),
        }
    }

    fn early_uses(&self) -> impl Iterator<Item = Span> {
        let locals = self.numbered.iter().chain(self.named.values()).flatten();
        locals.filter_map(|local| local.early_use)
    }
}

#[derive(Default)]
pub(super) struct Locals<'s> {
    values: Table<'s, ValueId>,
    blocks: Table<'s, BlockId>,
    /// The number of the next value or block that has no name.
    next_number: usize,
    /// How many names have been used and not yet defined.
    undefined_count: usize,
}

impl<'s> Locals<'s> {
    pub fn clear(&mut self) {
        self.values.clear();
        self.blocks.clear();
        self.next_number = 0;
        self.undefined_count = 0;
    }

    /// The name of the next value or block, given the one that the text has for it.
    pub fn name_or_number(&mut self, written: Option<LocalName<'s>>) -> LocalName<'s> {
        let name = written.unwrap_or_else(|| LocalName {
            identifier: Cow::Owned(self.next_number.to_string()),
            span: Span::default(),
        });
        if let Some(number) = number_of(&name.identifier) {
            self.next_number = number + 1;
        }
        name
    }

    pub fn block_named(&mut self, name: Identifier<'s>) -> Option<BlockId> {
        Some(self.blocks.place(name).as_ref()?.id)
    }

    /// Fails at the first use of a name that has no definition.
    pub fn check_all_defined(&self, text: &str) -> Built<()> {
        if self.undefined_count == 0 {
            return Ok(());
        }
        let values = self.values.early_uses().map(|span| ("value", span));
        let blocks = self.blocks.early_uses().map(|span| ("block", span));
        match values.chain(blocks).min_by_key(|(_, span)| span.start) {
            Some((kind, span)) => {
                let message = format!("use of undefined {kind} '{}'", &text[span.range()]);
                Err(Error::invalid(message).within(span.range()))
            }
            None => Ok(()),
        }
    }
}

fn redefinition(span: Span) -> Box<Error> {
    Error::invalid("the function has defined this name already").within(span.range())
}

impl<'s> Reader<'s> {
    /// Takes `%name`.
    pub(super) fn local_name(&mut self) -> Built<LocalName<'s>> {
        let start = self.input.offset();
        let identifier = self.input.name(b'%')?;
        let span = self.input.since(start);
        Ok(LocalName { identifier, span })
    }

    /// Takes `%name`, which must be a value of the type `ty`.
    pub(super) fn use_local(&mut self, ty: &Type) -> Built<ValueId> {
        let LocalName { identifier, span } = self.local_name()?;
        let locals = &mut self.body.locals;
        match locals.values.place(identifier) {
            &mut Some(Local { id, .. }) => {
                self.check_type(id, ty, span)?;
                Ok(id)
            }
            place => {
                locals.undefined_count += 1;
                let id = self.builder.module.add_value(ty.clone(), PENDING, span);
                let early_use = Some(span);
                *place = Some(Local { id, early_use });
                Ok(id)
            }
        }
    }

    fn check_type(&self, value: ValueId, ty: &Type, span: Span) -> Built<()> {
        let earlier = self.builder.module.value(value).ty();
        if earlier == ty {
            return Ok(());
        }
        let name = &self.text[span.range()];
        let message = format!("'{name}' has type {ty} here, but type {earlier} earlier");
        Err(Error::invalid(message).within(span.range()))
    }

    /// Gives the value of this name, which has no definition until [`Self::define`] gives it one.
    pub(super) fn declare(&mut self, name: LocalName<'s>, ty: &Type) -> Built<ValueId> {
        let locals = &mut self.body.locals;
        let value = match locals.values.place(name.identifier) {
            Some(known) => match known.early_use.take() {
                Some(_) => known.id,
                None => return Err(redefinition(name.span)),
            },
            place => {
                let id = self
                    .builder
                    .module
                    .add_value(ty.clone(), PENDING, name.span);
                let early_use = None;
                *place = Some(Local { id, early_use });
                return Ok(id);
            }
        };
        locals.undefined_count -= 1;
        self.builder.module.values[value.index()].name = name.span;
        self.check_type(value, ty, name.span)?;
        Ok(value)
    }

    /// Takes back the result that the builder has just made for `op`, and gives its type.
    pub(super) fn take_result(&mut self, op: OpId) -> Option<Type> {
        let module = &mut self.builder.module;
        module.op(op).result_ids().first()?;
        Some(module.values.pop()?.ty)
    }

    /// Makes a declared value the result of `op`, in place of the one that was taken back.
    pub(super) fn define(&mut self, value: ValueId, op: OpId) {
        let module = &mut self.builder.module;
        let place = module.ops[op.index()].results.start;
        module.value_pool[place as usize] = value;
        module.values[value.index()].definition = Definition::Result { op, index: 0 };
    }

    /// Makes a declared value the next argument of `block`.
    pub(super) fn define_argument(&mut self, value: ValueId, block: BlockId) {
        let module = &mut self.builder.module;
        let arguments = &mut module.blocks[block.index()].arguments;
        let index = arguments.len() as u32;
        arguments.push(value);
        module.values[value.index()].definition = Definition::Argument { block, index };
    }

    /// A value with no name and, as yet, no definition.
    pub(super) fn declare_unnamed(&mut self, ty: &Type) -> ValueId {
        let module = &mut self.builder.module;
        module.add_value(ty.clone(), PENDING, Span::default())
    }

    /// Takes `%name`, which is a block.
    pub(super) fn use_block(&mut self) -> Built<BlockId> {
        let LocalName { identifier, span } = self.local_name()?;
        let locals = &mut self.body.locals;
        let block = locals.blocks.place(identifier).get_or_insert_with(|| {
            locals.undefined_count += 1;
            Local {
                id: self.builder.module.add_block(self.body.region),
                early_use: Some(span),
            }
        });
        Ok(block.id)
    }

    /// Puts the block of this name at the end of the function.
    pub(super) fn define_block(&mut self, name: LocalName<'s>) -> Built<BlockId> {
        let module = &mut self.builder.module;
        let locals = &mut self.body.locals;
        let block = match locals.blocks.place(name.identifier) {
            Some(known) => {
                if known.early_use.take().is_none() {
                    return Err(redefinition(name.span));
                }
                locals.undefined_count -= 1;
                known.id
            }
            place => {
                let id = module.add_block(self.body.region);
                let early_use = None;
                place.insert(Local { id, early_use }).id
            }
        };
        module.regions[self.body.region.index()].blocks.push(block);
        Ok(block)
    }
}
