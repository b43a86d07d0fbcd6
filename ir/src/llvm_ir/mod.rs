//! The reader of LLVM IR text, which gives a module of the LLVM dialect. `docs/llvm-ir.md` says
//! what becomes of each construct.
//!
//! LLVM IR may use a type, a symbol, an attribute group or a metadata node before it defines it. So
//! a first pass only finds where each definition lies. The second reads the functions and globals
//! in order, and visits any other definition when it is first used.
//!
//! Nothing that has a meaning is dropped. What the interpreter cannot honour becomes an unknown
//! property of its op, so that a run which reaches the op ends as `unsupported`.

mod aliasing;
mod attachments;
mod attributes;
mod body;
mod calls;
mod constants;
mod control;
mod cursor;
mod emit;
mod function_attributes;
mod functions;
mod globals;
mod instructions;
mod intrinsics;
mod kernels;
mod linkage;
mod locals;
mod locations;
mod memory;
mod metadata;
mod models;
mod numbers;
mod operation;
mod outline;
mod target;
mod types;

use std::rc::Rc;

use rustc_hash::FxHashMap;

use self::body::Body;
use self::cursor::{Cursor, Identifier};
use self::function_attributes::FunctionAttributes;
use self::metadata::Translations;
use self::models::Models;
use self::operation::Operation;
pub use self::outline::is_llvm_ir;
use self::outline::{Outline, SymbolKind};
use self::target::Target;
use crate::builder::{Builder, Built, Unverified};
use crate::error::Error;
use crate::module::{OpId, Span};
use crate::release::Release;
use crate::stack::{SHALLOW, on_large_stack};
use crate::syntax::{Dialects, MAX_NESTING};
use crate::uniqued::{Attr, Interner, Name, Type};

/// The deepest nesting of types, constants and metadata. A level takes several times the stack that
/// one of MLIR does.
const MAX_DEPTH: u32 = MAX_NESTING / 10;

/// Reads on this thread, and again on a large stack if the text turns out to be deep.
pub(crate) fn read(text: &str, dialects: &Dialects) -> Result<Unverified, Error> {
    let read_within = |depth_limit| Reader::new(text, dialects, depth_limit)?.module();
    let mut result = read_within(SHALLOW / 4);
    if result.as_ref().is_err_and(|error| **error == too_deep()) {
        result = on_large_stack(MAX_NESTING, || read_within(MAX_DEPTH))
            .map_err(|error| Error::limit(format!("no stack for such deep nesting: {error}")))?;
    }
    result.map_err(|error| match error.span.clone() {
        Some(span) => error.at(text, span),
        None => *error,
    })
}

fn too_deep() -> Error {
    Error::limit(format!("nesting is deeper than the limit of {MAX_DEPTH}"))
}

/// An estimate from above, for files as LLVM prints them: a line of a function has one instruction.
fn most_instructions(text: &str, outline: &Outline<'_>) -> usize {
    const LEAST_BYTES_IN_A_LINE: usize = 16;
    let symbols = outline.symbols.iter();
    let functions = symbols.filter(|symbol| matches!(symbol.kind, SymbolKind::Function));
    let lines_of = |function: &[u8]| {
        let lines = memchr::memchr_iter(b'\n', function).count();
        lines.min(function.len() / LEAST_BYTES_IN_A_LINE)
    };
    functions
        .map(|function| lines_of(&text.as_bytes()[function.definition.range()]))
        .sum()
}

struct Reader<'s> {
    text: &'s str,
    input: Cursor<'s>,
    outline: Rc<Outline<'s>>,
    target: Target,
    builder: Builder<'s>,
    /// The function or initialiser that is being read.
    body: Body<'s>,
    models: Models,
    /// How many types, constants and metadata nodes are open.
    depth: u32,
    depth_limit: u32,
    /// How many lanes of shuffle masks the text has stood for without spelling them.
    implied_lanes: u64,

    /// A type is `None` while its definition is being read.
    named_types: FxHashMap<Identifier<'s>, Option<Type>>,
    function_types: FxHashMap<Identifier<'s>, Type>,
    attribute_groups: FxHashMap<u32, Rc<FunctionAttributes>>,
    translations: Translations,
    /// The intrinsics that an `llvm.call` names and the file does not declare, with their types.
    undeclared_intrinsics: Vec<(Identifier<'s>, Type)>,
    /// What `!nvvm.annotations` says of each function.
    kernel_annotations: FxHashMap<Name, Vec<(Attr, i64)>>,
    pointer_type: Type,
}

impl<'s> Reader<'s> {
    fn new(text: &'s str, dialects: &'s Dialects, depth_limit: u32) -> Built<Self> {
        let outline = Outline::of(text)?;
        let mut builder = dialects.builder(text);
        builder.module.reserve(most_instructions(text, &outline));
        let pointer_type = types::pointer(&mut builder.make, 0);
        Ok(Self {
            text,
            input: Cursor::new(text, Span::default()),
            target: Target::of(&outline),
            outline: Rc::new(outline),
            builder,
            body: Body::default(),
            models: Models::default(),
            depth: 0,
            depth_limit,
            implied_lanes: 0,
            named_types: FxHashMap::default(),
            function_types: FxHashMap::default(),
            attribute_groups: FxHashMap::default(),
            translations: Translations::default(),
            undeclared_intrinsics: Vec::new(),
            kernel_annotations: FxHashMap::default(),
            pointer_type,
        })
    }

    fn module(mut self) -> Built<Unverified> {
        let mut module = Operation::new("builtin.module");
        self.target.describe(&mut self.builder.make, &mut module);
        self.read_kernel_annotations()?;
        self.describe_triton_module(&mut module)?;
        let whole_text = Span::since(0, self.text.as_bytes());
        let mut draft = self.start(&module, whole_text)?;
        let region = self.builder.add_region(&mut draft);
        let block = self.builder.add_block(region, &[]);
        let symbols = self.symbols()?;
        self.builder.module.append(block, &symbols);
        let root = self.builder.finish_op(draft)?;
        self.builder.finish(&[root], &Release::Any)
    }

    fn symbols(&mut self) -> Built<Vec<OpId>> {
        let outline = Rc::clone(&self.outline);
        let mut ops = Vec::with_capacity(outline.symbols.len());
        for symbol in &outline.symbols {
            self.input = Cursor::new(self.text, symbol.definition);
            ops.push(match symbol.kind {
                SymbolKind::Function => self.function(symbol.definition)?,
                SymbolKind::Data => self.global(symbol.definition)?,
            });
            self.input.expect_end()?;
        }
        for (name, ty) in std::mem::take(&mut self.undeclared_intrinsics) {
            ops.push(self.declare_intrinsic(&name, ty)?);
        }
        Ok(ops)
    }

    fn make(&mut self) -> &mut Interner {
        &mut self.builder.make
    }

    /// Runs a reader that may recurse.
    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Built<T>) -> Built<T> {
        if self.depth >= self.depth_limit {
            return Err(Box::new(too_deep()));
        }
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }

    /// Reads another part of the text, and comes back.
    fn visit<T>(&mut self, part: Span, read: impl FnOnce(&mut Self) -> Built<T>) -> Built<T> {
        let here = std::mem::replace(&mut self.input, Cursor::new(self.text, part));
        let result = self.nested(read);
        self.input = here;
        result
    }

    /// Reads items that are separated by commas, and the bracket that closes them.
    fn list_until<T>(
        &mut self,
        close: u8,
        mut item: impl FnMut(&mut Self) -> Built<T>,
    ) -> Built<Vec<T>> {
        let mut items = Vec::new();
        if self.input.eat(close) {
            return Ok(items);
        }
        loop {
            items.push(item(self)?);
            if !self.input.eat(b',') {
                self.input.expect(close)?;
                return Ok(items);
            }
        }
    }

    fn in_parentheses<T>(&mut self, read: impl FnOnce(&mut Self) -> Built<T>) -> Built<T> {
        self.input.expect(b'(')?;
        let inner = read(self)?;
        self.input.expect(b')')?;
        Ok(inner)
    }
}
