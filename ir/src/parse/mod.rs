//! Text to a verified [`Module`], by recursive descent straight over the bytes.

mod affine;
mod attributes;
mod dialect_items;
mod elements;
mod file;
mod foreign;
mod lexer;
mod llvm_types;
mod locations;
mod numbers;
mod ops;
mod options;
mod regions;
mod schedules;
mod spellings;
mod types;
mod values;

use std::ops::Range;

use rustc_hash::FxHashMap;

pub(crate) use self::affine::AffineOperands;
pub use self::options::ParseOptions;
pub(crate) use self::regions::{Argument, RegionOptions};
use self::spellings::{BySpelling, Memo};
pub(crate) use self::values::Use;
use crate::attributes::Attr;
use crate::dialects::atomic_kinds::Evidence;
use crate::error::Error;
use crate::intern::Interner;
use crate::module::{Module, OpId};
use crate::source::{MAX_SOURCE_BYTES, Source};
use crate::stack::{SHALLOW, on_large_stack, with_stack_for};
use crate::types::Type;

/// The deepest nesting of regions, types and attributes, through aliases too.
pub const MAX_NESTING: u32 = 20_000;
/// The width of the widest integer type.
pub const MAX_INTEGER_WIDTH: u32 = 65_536;

/// The error has a span but no position yet: that takes a pass over the text, and some errors are
/// discarded.
pub(crate) type Parsed<T> = Result<T, Box<Error>>;

/// Parses and verifies a file, with the default [`ParseOptions`]. An error hands the text back.
pub fn parse(source: String) -> Result<Module, Error> {
    ParseOptions::default().parse(source)
}

fn parse_with(source: String, options: &ParseOptions) -> Result<Module, Error> {
    if source.len() as u64 > MAX_SOURCE_BYTES {
        return Err(Error::limit("the file is larger than the limit of 2 GiB"));
    }
    let (error, source) = match read(&source, |parser| parser.file(&options.release)) {
        Err(error) => (error, source),
        Ok(mut module) => {
            module.source = Source::new(source);
            match with_stack_for(module.depth, || crate::syntax::verify(&mut module)) {
                Ok(()) => return Ok(module),
                Err(error) => (error, module.source.text),
            }
        }
    };
    Err(Error {
        source_text: Some(source),
        ..error
    })
}

pub fn parse_type(text: &str) -> Result<Type, Error> {
    read(text, |parser| parser.ty())
}

/// Reads all of `text`: on this thread, and again on a large stack if it turns out to be deep.
fn read<T: Send>(
    text: &str,
    item: impl Fn(&mut Parser<'_>) -> Parsed<T> + Sync,
) -> Result<T, Error> {
    let attempt = |nesting_limit| {
        let mut parser = Parser::new(text, nesting_limit);
        let result = item(&mut parser).and_then(|item| parser.expect_end().map(|()| item));
        (result, parser.too_deep)
    };
    let result = match attempt(SHALLOW) {
        (Err(_), true) => on_large_stack(MAX_NESTING, || attempt(MAX_NESTING).0)
            .map_err(|error| Error::limit(format!("no stack for such deep nesting: {error}")))?,
        (result, _) => result,
    };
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
    nesting: u32,
    nesting_limit: u32,
    too_deep: bool,
    /// How many dialect attributes and types are open.
    open_items: u32,
    pub make: Interner,
    pub module: Module,
    pub evidence: Evidence,
    /// The bytes of constants and results so far: see [`Self::allot`].
    allotted: u64,
    known_types: Memo<'s, Type>,
    known_dictionaries: Memo<'s, Attr>,
    type_aliases: BySpelling<'s, Type>,
    attribute_aliases: BySpelling<'s, Attr>,
    forward_locations: Vec<locations::Forward<'s>>,
    values: values::Names,
    long_value_names: FxHashMap<(&'s str, u32), u64>,
    ops: ops::Table<'s>,
    region: regions::Open<'s>,
    /// Those of the blocks being read, so that each block's list is allocated once.
    unplaced_ops: Vec<OpId>,
}

impl<'s> Parser<'s> {
    pub fn new(text: &'s str, nesting_limit: u32) -> Self {
        let mut parser = Self {
            text,
            at: 0,
            end: 0,
            nesting: 0,
            nesting_limit,
            too_deep: false,
            open_items: 0,
            make: Interner::default(),
            module: Module::empty(),
            evidence: Evidence::default(),
            allotted: 0,
            known_types: Memo::default(),
            known_dictionaries: Memo::default(),
            type_aliases: FxHashMap::default(),
            attribute_aliases: FxHashMap::default(),
            forward_locations: Vec::new(),
            values: values::Names::default(),
            long_value_names: FxHashMap::default(),
            ops: ops::Table::default(),
            region: regions::Open::default(),
            unplaced_ops: Vec::new(),
        };
        parser.advance(0);
        parser
    }

    /// Runs a parser that may recurse.
    #[inline]
    pub fn nested<T>(&mut self, inner: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.reach_depth(self.nesting + 1)?;
        self.nesting += 1;
        let result = inner(self);
        self.nesting -= 1;
        let item = result?;
        self.reach_depth(self.make.depth)?;
        Ok(item)
    }

    pub fn unnested<T>(&mut self, inner: impl FnOnce(&mut Self) -> T) -> T {
        let nesting = std::mem::take(&mut self.nesting);
        let result = inner(self);
        self.nesting = nesting;
        result
    }

    #[inline]
    fn reach_depth(&mut self, depth: u32) -> Parsed<()> {
        self.module.depth = self.module.depth.max(depth);
        if depth <= self.nesting_limit {
            Ok(())
        } else {
            Err(self.refuse_depth())
        }
    }

    #[cold]
    fn refuse_depth(&mut self) -> Box<Error> {
        self.too_deep = true;
        self.spanned(
            Error::limit(format!("nesting is deeper than the limit of {MAX_NESTING}")),
            self.at,
        )
    }

    /// Counts `bytes` that the text at `start` is about to take, where a few words can stand for
    /// any number of them.
    pub fn allot(&mut self, start: usize, bytes: u64) -> Parsed<()> {
        self.allotted = self.allotted.saturating_add(bytes);
        if self.allotted <= MAX_SOURCE_BYTES {
            return Ok(());
        }
        Err(self.spanned(
            Error::limit("the constants and values of the file take more than the limit of 2 GiB"),
            start,
        ))
    }

    /// Points `error` at the token that starts at `start`.
    #[cold]
    pub fn spanned(&self, error: Error, start: usize) -> Box<Error> {
        Box::new(Error {
            span: Some(self.token_at(start)),
            ..error
        })
    }

    #[cold]
    pub fn error_at(&self, start: usize, message: impl Into<String>) -> Box<Error> {
        self.spanned(Error::invalid(message), start)
    }

    #[cold]
    pub fn error_in(&self, span: Range<usize>, message: impl Into<String>) -> Box<Error> {
        Box::new(Error {
            span: Some(span),
            ..Error::invalid(message)
        })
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
        let on_later_line = self.end > 0 && self.text[self.end..self.at].contains('\n');
        self.error_in(
            if on_later_line {
                self.end..self.end
            } else {
                token
            },
            message,
        )
    }
}
