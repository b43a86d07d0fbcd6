//! The syntax engine. One [`Row`] per op gives both its custom parser and the checks of its generic
//! form, so that a parsed op always has the operands, results, attributes, regions and successors
//! that its row declares.
//!
//! ```text
//! row("llvm.add llvm.sub",
//!     "(lhs: ints, rhs = lhs) {overflowFlags: overflow = none} -> (res = lhs)",
//!     "%lhs , %rhs (? overflow #overflowFlags )? @attrs : !res")
//! ```
//!
//! A dialect is a module of [`crate::dialects`] with a [`Dialect`]: tables of rows, and the
//! [`Word`]s that they use besides those of [`vocabulary`]. A row is compiled when a file first
//! uses one of its names; a unit test compiles all.
//!
//! # Signature
//!
//! `(operands) {attributes} -> (results) traits`, in the order of the generic form. Each part is
//! optional.
//!
//! **A group** of operands or results is `name` (one), `name?` (none or one) or `name*` (any
//! number), then an optional `: constraint` and an optional `= rule`. An op with several variable
//! operand groups gets `operandSegmentSizes`.
//!
//! | constraint | holds for |
//! | --- | --- |
//! | `i32`, `index`, `!llvm.ptr`, `'vector<4xi8>` | that type, which the syntax may then leave out; `'` keeps a type from being read as a class |
//! | `int`, `float`, `vector`, `memref`, … | a [`Word::Class`] |
//! | `vector<C>`, `shaped<C>`, … | that class, with elements that satisfy `C` |
//! | `like<C>` | `C`, or a vector or tensor of `C` |
//! | `A \| B` | either |
//!
//! | rule | the type is |
//! | --- | --- |
//! | `= lhs` | that of the group `lhs`; pair by pair if `lhs` is `*`. Either side may be left out of the syntax |
//! | `= element(v)`, `= bool(lhs)`, … | a [`Word::Derived`] of that group's type |
//!
//! **An attribute** is `name: kind` (required), `name?: kind` (optional), `name: kind = value`
//! (optional, and dropped when it has that value) or `name: kind := value` (filled in when absent).
//! Values are written as in the custom form. `..word` includes the attributes of a [`Word::Text`].
//!
//! | kind | generic form | custom form |
//! | --- | --- | --- |
//! | `unit` (always optional) | | `keyword=name` |
//! | `i1`, `i64`, `index`, `f64`, … | a number of that type | with no `: type` |
//! | `string`, `symbol`, `integer`, `float`, `dictionary`, `affine_map`, `integer_set`, `elements`, `any` | as named | the same |
//! | `name` | a string | `@name` |
//! | `type`, `type<C>` | a type | the same |
//! | `[kind]` | an array | the same |
//! | `array<i64>` | a dense array | `[1, 2]` |
//! | `#llvm.blocktag` | that dialect attribute | `<…>`, or in full |
//! | a [`Word::Enum`] | an integer or a dialect attribute, to which every other spelling is converted | `case`, `"case"`, `<case>`, `a\|b`, `<a, b>`, or in full |
//!
//! | trait | meaning |
//! | --- | --- |
//! | `&body`, `&body:1`, `&body:?`, `&cases*`, `&cases*:1` | a region; of exactly one block; of at most one; any number of regions |
//! | `^dest`, `^cases*` | a successor; any number of them |
//! | `terminator`, `isolated`, `no_terminator`, `graph`, `symbol_table` | as in MLIR |
//! | `implies_dialect` | directly in its regions, the ops of its dialect may be written with no prefix |
//! | `ends(scf.yield)` | each region that has blocks ends in that op, which the custom form may leave out |
//! | `in(scf.for, scf.if)` | the parent is one of these |
//! | `segments` | has `operandSegmentSizes` although at most one group is variable |
//!
//! # Syntax
//!
//! Items separated by spaces. [`GENERIC`] stands for an op with no custom form.
//!
//! | item | reads |
//! | --- | --- |
//! | `,`, `->`, `to`, `'\|` | that token; `'` escapes one that would mean something here |
//! | `%name`, `!name` | the operands of a group; its types (as many as it has operands, so put those first) |
//! | `%operands`, `!operands`, `!results` | the same for all groups at once |
//! | `#name` | an attribute |
//! | `keyword=name` | an optional keyword, which sets a unit attribute |
//! | `^name`, `&name` | a successor; a region, whose entry block takes the [`Draft::arguments`] that a hook left |
//! | `(? A \| B )?` | the first sequence whose first item is next, or nothing. With `)!`, the last is the default |
//! | `?token` | nothing: it only starts a sequence when that token is next |
//! | `@hook`, `@hook(a,b)` | a [`Word::Hook`]: `@attrs`, `@signature`, `@mixed(sizes,static_sizes)`, … See [`pieces`] |
//!
//! A hook gets the [`Parser`] and the op's [`Draft`]. It fills groups and sets attributes by name;
//! inference and checks follow as for any op. `Parser::region` reads a region, and
//! `Parser::implicit_op` adds an op that is not written. What a signature cannot say goes in
//! [`Row::verify`], which runs once every op has passed its row and symbols resolve. Older generic
//! forms are upgraded in `dialects::upgrade`; an older custom form is a choice in the row.

mod constraints;
mod draft;
mod enums;
mod finish;
mod format;
mod kinds;
pub(crate) mod pieces;
mod spec;
mod verify;
pub(crate) mod vocabulary;

pub(crate) use self::draft::{Draft, Group, LocalSpec};
pub(crate) use self::enums::Enum;
pub(crate) use self::spec::{SEGMENTS, Spec, Traits};
pub(crate) use self::verify::{Verdict, ensure, verify};
use crate::intern::Interner;
use crate::module::Op;
use crate::parse::{Parsed, Parser};
use crate::types::Type;

pub(crate) struct Dialect {
    /// What the names of its ops start with, before the dot.
    pub name: &'static str,
    pub rows: &'static [&'static [Row]],
    pub words: &'static [Word],
}

pub(crate) struct Row {
    /// Full op names, separated by spaces.
    pub names: &'static str,
    signature: &'static str,
    syntax: &'static str,
    checks: &'static [Check],
}

/// The syntax of an op that has only the generic form.
pub(crate) const GENERIC: &str = "generic";

pub(crate) const fn row(names: &'static str, signature: &'static str, syntax: &'static str) -> Row {
    Row {
        names,
        signature,
        syntax,
        checks: &[],
    }
}

impl Row {
    pub const fn verify(self, checks: &'static [Check]) -> Self {
        Self { checks, ..self }
    }
}

pub(crate) type Check = fn(Op<'_>) -> Verdict;

/// Reads part of an op. It is given the names in its parentheses.
pub(crate) type Hook = for<'s> fn(&mut Parser<'s>, &mut Draft<'s>, &[&'static str]) -> Parsed<()>;

/// Computes a type from another, which may not meet its own constraint, and perhaps from the op's
/// checked attributes. An error follows the op's name.
pub(crate) type Derive = fn(&mut Interner, &Type, &Draft<'_>) -> Result<Type, String>;

/// A name that rows can use. A dialect's words hide the common ones.
#[derive(Clone, Copy)]
pub(crate) enum Word {
    /// A constraint: its name, what an error calls it, and its test.
    Class(&'static str, &'static str, fn(&Type) -> bool),
    /// Stands for a constraint, a kind of attribute or a list of attributes; or, as `@name`, for
    /// some syntax.
    Text(&'static str, &'static str),
    Derived(&'static str, Derive),
    Enum(&'static str, &'static Enum),
    Hook(&'static str, Hook),
}

impl Dialect {
    /// What `pick` makes of the first word called `name` that it accepts.
    fn word<T>(&self, name: &str, pick: impl Fn(Word) -> Option<T>) -> Option<T> {
        self.words
            .iter()
            .chain(vocabulary::WORDS)
            .find_map(|&word| {
                let (Word::Class(own, ..)
                | Word::Text(own, _)
                | Word::Derived(own, _)
                | Word::Enum(own, _)
                | Word::Hook(own, _)) = word;
                if own == name { pick(word) } else { None }
            })
    }

    fn text(&self, name: &str) -> Option<&'static str> {
        self.word(name, |word| {
            if let Word::Text(_, text) = word {
                Some(text)
            } else {
                None
            }
        })
    }
}
