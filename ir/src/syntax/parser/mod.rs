//! MLIR's text, by recursive descent straight over the bytes. The hooks of rows call these methods
//! to read their parts of an op.

mod affine;
mod attributes;
mod dialect_items;
mod elements;
mod file;
mod foreign;
mod lexer;
mod llvm_types;
mod locations;
mod memo;
mod numbers;
mod ops;
mod quantized;
mod regions;
mod schedules;
mod types;
mod unreadable;

use std::rc::Rc;

pub(crate) use self::affine::AffineOperands;
use self::locations::ForwardLocation;
use self::memo::Memo;
use self::regions::OpenRegion;
pub(crate) use self::regions::{Argument, EmptyRegion};
use super::notation::Format;
use super::table::{Dialects, NO_DIALECTS};
use crate::builder::{Builder, Built};
use crate::error::Error;
use crate::module::OpId;
use crate::source::MAX_SOURCE_BYTES;
use crate::spelling::BySpelling;
use crate::stack::{SHALLOW, on_large_stack};
use crate::uniqued::{Attr, Interner, Type};

/// The deepest nesting of regions, types and attributes, through aliases too.
pub const MAX_NESTING: u32 = 20_000;
/// The width of the widest integer type.
pub const MAX_INTEGER_WIDTH: u32 = 65_536;

pub(crate) type Parsed<T> = Built<T>;

/// Reads one type, with no aliases.
///
/// # Errors
/// If `text` is anything else.
pub fn parse_type(text: &str) -> Result<Type, Error> {
    let read = |parser: &mut Parser<'_>| {
        let ty = parser.ty()?;
        parser.expect_end()?;
        Ok(ty)
    };
    with_enough_stack(text, &NO_DIALECTS, read)
}

/// Runs `read` on this thread, and again on a large stack if the text turns out to be deep.
pub(crate) fn with_enough_stack<T: Send>(
    text: &str,
    dialects: &Dialects,
    read: impl Fn(&mut Parser<'_>) -> Parsed<T> + Sync,
) -> Result<T, Error> {
    let mut shallow = Parser::new(text, dialects, SHALLOW);
    let mut result = read(&mut shallow);
    if result.is_err() && shallow.was_too_deep {
        drop(shallow);
        let read_deep = || read(&mut Parser::new(text, dialects, MAX_NESTING));
        result = on_large_stack(MAX_NESTING, read_deep)
            .map_err(|error| Error::limit(format!("no stack for such deep nesting: {error}")))?;
    }
    result.map_err(|error| match error.span.clone() {
        Some(span) => error.at(text, span),
        None => *error,
    })
}

pub(crate) struct Parser<'s> {
    text: &'s str,
    /// The start of the next token.
    at: usize,
    /// The end of the previous token.
    end: usize,
    pub builder: Builder<'s>,
    dialects: &'s Dialects,
    /// The custom syntax of each op name that has used it, in the order of `Module::op_names`.
    formats: Vec<Option<Rc<Format>>>,
    /// What the op that is being read has declared for the entry block of its next region.
    pub entry_arguments: Vec<Argument>,
    region: OpenRegion<'s>,
    /// The ops of the blocks that are being read, so that each block's list is allocated once.
    unplaced_ops: Vec<OpId>,

    /// How many regions, types and attributes are open.
    nesting: u32,
    nesting_limit: u32,
    was_too_deep: bool,
    /// How many attributes and types of dialects are open.
    open_dialect_items: u32,
    /// The bytes of constants and results so far: see [`Self::allot`].
    allotted_bytes: u64,

    known_types: Memo<'s, Type>,
    known_dictionaries: Memo<'s, Attr>,
    type_aliases: BySpelling<'s, Type>,
    attribute_aliases: BySpelling<'s, Attr>,
    forward_locations: Vec<ForwardLocation<'s>>,
}

impl<'s> Parser<'s> {
    fn new(text: &'s str, dialects: &'s Dialects, nesting_limit: u32) -> Self {
        let mut parser = Self {
            text,
            at: 0,
            end: 0,
            builder: dialects.builder(text),
            dialects,
            formats: Vec::new(),
            entry_arguments: Vec::new(),
            region: OpenRegion::default(),
            unplaced_ops: Vec::new(),
            nesting: 0,
            nesting_limit,
            was_too_deep: false,
            open_dialect_items: 0,
            allotted_bytes: 0,
            known_types: Memo::default(),
            known_dictionaries: Memo::default(),
            type_aliases: BySpelling::default(),
            attribute_aliases: BySpelling::default(),
            forward_locations: Vec::new(),
        };
        parser.advance(0);
        parser
    }

    /// Reads a short text that has no ops, with the interner of some module.
    pub fn read_fragment(
        text: &'s str,
        make: &mut Interner,
        read: impl FnOnce(&mut Self) -> Parsed<()>,
    ) -> Parsed<()> {
        let mut parser = Self::new(text, &NO_DIALECTS, SHALLOW.max(make.depth));
        std::mem::swap(make, parser.make());
        let result = read(&mut parser).and_then(|()| parser.expect_end());
        std::mem::swap(make, parser.make());
        result
    }

    #[inline]
    pub fn make(&mut self) -> &mut Interner {
        &mut self.builder.make
    }

    /// Runs a parser that may recurse.
    #[inline]
    pub fn nested<T>(&mut self, inner: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.reach_depth(self.nesting + 1)?;
        self.nesting += 1;
        let result = inner(self);
        self.nesting -= 1;
        let item = result?;
        // An alias may have made the item far deeper than its text.
        self.reach_depth(self.builder.make.depth)?;
        Ok(item)
    }

    #[inline]
    fn reach_depth(&mut self, depth: u32) -> Parsed<()> {
        let module = &mut self.builder.module;
        module.depth = module.depth.max(depth);
        if depth <= self.nesting_limit {
            Ok(())
        } else {
            Err(self.refuse_depth())
        }
    }

    #[cold]
    fn refuse_depth(&mut self) -> Box<Error> {
        self.was_too_deep = true;
        let message = format!("nesting is deeper than the limit of {MAX_NESTING}");
        self.spanned(Error::limit(message), self.at)
    }

    /// Counts `bytes` that the text at `start` is about to take, where a few words can stand for
    /// any number of them.
    pub fn allot(&mut self, start: usize, bytes: u64) -> Parsed<()> {
        self.allotted_bytes = self.allotted_bytes.saturating_add(bytes);
        if self.allotted_bytes <= MAX_SOURCE_BYTES {
            return Ok(());
        }
        let message = "the constants and values of the file take more than the limit of 2 GiB";
        Err(self.spanned(Error::limit(message), start))
    }

    /// Points `error` at the token that starts at `start`.
    #[cold]
    pub fn spanned(&self, error: Error, start: usize) -> Box<Error> {
        error.within(self.token_at(start))
    }

    /// The token that starts at `start` is invalid.
    #[cold]
    pub fn error_at(&self, start: usize, message: impl Into<String>) -> Box<Error> {
        self.spanned(Error::invalid(message), start)
    }

    /// The next token is not `what`. If it is on a later line, the fault is most likely at the end
    /// of the previous one.
    #[cold]
    pub fn expected(&self, what: impl std::fmt::Display) -> Box<Error> {
        let token = self.token_at(self.at);
        let message = match &self.text[token.clone()] {
            "" => format!("expected {what}, found the end of the input"),
            found => format!("expected {what}, found '{found}'"),
        };
        let span = if self.is_on_new_line() {
            self.end..self.end
        } else {
            token
        };
        Error::invalid(message).within(span)
    }

    /// As [`Self::expected`], for a place where a newer release may have put a keyword.
    #[cold]
    fn expected_unless_keyword(&self, what: impl std::fmt::Display) -> Box<Error> {
        let mut error = self.expected(what);
        error.is_at_keyword = self.sees_keyword();
        error
    }

    /// Whether a word that is no type continues the line.
    fn sees_keyword(&self) -> bool {
        !self.peek_word().is_empty() && !self.sees_type() && !self.is_on_new_line()
    }

    /// Whether the next token is on a later line than the previous one.
    fn is_on_new_line(&self) -> bool {
        self.end > 0 && self.text[self.end..self.at].contains('\n')
    }
}
