//! LangRef, "`tbaa` Metadata": accesses whose tags are unrelated in one type tree do not alias.
//!
//! C lets a store give heap memory another type, so only a *read* breaks the promise: one of bytes
//! whose last writer has an unrelated tag.
//!
//! It departs from LangRef twice, for what sound C programs do. A struct may stand for the start of
//! a longer one, as a header does that several structs share (C17 6.5.2.3). And a program with an
//! allocator of its own may copy a field that it has not initialised, whose bytes last had another
//! type. So a load whose value may go unused gives poison.

use std::sync::{Mutex, MutexGuard, PoisonError};

use mliri_ir::{Attr, Op};
use mliri_machine::OpContext;
use mliri_machine::memory::TypeTag;
use mliri_machine::program::Program;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::Pointer;
use mliri_semantics::{Cause, Poison};
use rustc_hash::FxHashMap;

use crate::dialect::attributes::array_attr;

/// Clang's name for the type through which any object may be accessed.
const CHAR: &str = "omnipotent char";

/// A type descriptor, or the root of a tree of them.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Node<'a>(&'a Attr);

impl<'a> Node<'a> {
    fn name(self) -> &'a str {
        self.0.get("id").and_then(Attr::as_str).unwrap_or("?")
    }

    /// The members of a struct with their offsets, or the parent of a scalar.
    fn members(self) -> impl Iterator<Item = (Self, u64)> {
        let list = self.0.get("members").and_then(Attr::as_dialect);
        let members = list.into_iter().flat_map(|list| &list.parameters);
        members.filter_map(|member| match &member.value.as_dialect()?.parameters[..] {
            [ty, offset] => Some((Self(&ty.value), offset.value.as_u64()?)),
            _ => None,
        })
    }
}

/// An offset in a type.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Place<'a> {
    ty: Node<'a>,
    offset: u64,
}

impl<'a> Place<'a> {
    fn of(tag: &'a Attr) -> Option<Self> {
        Some(Self {
            ty: Node(tag.get("base_type")?),
            offset: tag.get("offset")?.as_u64()?,
        })
    }

    /// LangRef's `ImmediateParent`.
    fn parent(&self) -> Option<Self> {
        let members = self.ty.members();
        let (ty, start) = members
            .take_while(|&(_, start)| start <= self.offset)
            .last()?;
        let offset = self.offset - start;
        Some(Self { ty, offset })
    }

    /// This place, and each parent up to the root.
    fn path(self) -> impl Iterator<Item = Self> {
        std::iter::successors(Some(self), Self::parent)
    }

    /// Whether this lies in a struct whose members are the first of `other`'s, at the same offset.
    fn is_in_header_of(self, other: Self) -> bool {
        let mut theirs = other.ty.members();
        self.offset == other.offset
            && self
                .ty
                .members()
                .all(|member| theirs.next() == Some(member))
            && self.ty.members().next().is_some()
            && theirs.next().is_some()
    }

    fn describe(self, tag: &Attr) -> String {
        match tag.get("access_type").map(Node) {
            Some(access) if access != self.ty => {
                let (access, base) = (access.name(), self.ty.name());
                format!("the `{access}` at offset {} of `{base}`", self.offset)
            }
            _ => format!("`{}`", self.ty.name()),
        }
    }
}

fn may_alias(one: Place<'_>, other: Place<'_>) -> bool {
    let root = |place: Place<'_>| place.path().last().map(|root| root.ty.0.clone());
    let reaches =
        |from: Place<'_>, to: Place<'_>| from.path().any(|it| it == to || to.is_in_header_of(it));
    root(one) != root(other) || reaches(one, other) || reaches(other, one)
}

/// The tags of a program, numbered as its ops are prepared.
#[derive(Default)]
pub(super) struct TypeTable {
    /// The tag with the number 1 comes first.
    tags: Vec<Attr>,
    numbers: FxHashMap<Attr, TypeTag>,
}

fn tag_attr(op: Op<'_>) -> Option<&Attr> {
    array_attr(op, "tbaa").first()
}

/// Whether the op's tag says that the memory never changes.
pub(super) fn is_constant(op: Op<'_>) -> bool {
    let flag = tag_attr(op).and_then(|tag| tag.get("constant"));
    flag.is_some_and(|flag| flag.as_bool().unwrap_or(flag.keyword() == Some("true")))
}

impl TypeTable {
    fn of(program: &Program) -> Result<MutexGuard<'_, Self>> {
        let table = program.shared(Mutex::<Self>::default)?;
        Ok(table.lock().unwrap_or_else(PoisonError::into_inner))
    }

    pub fn tag_of(op: Op<'_>, program: &Program) -> Result<TypeTag> {
        let Some(attr) = tag_attr(op) else {
            return Ok(TypeTag::UNTYPED);
        };
        let mut table = Self::of(program)?;
        if let Some(&known) = table.numbers.get(attr) {
            return Ok(known);
        }
        if Place::of(attr).is_none_or(|place| place.ty.name() == CHAR) {
            table.numbers.insert(attr.clone(), TypeTag::UNTYPED);
            return Ok(TypeTag::UNTYPED);
        }
        let too_many = |_| Stop::limit(format!("the run uses more than {} `tbaa` tags", u16::MAX));
        let tag = TypeTag((table.tags.len() + 1).try_into().map_err(too_many)?);
        table.tags.push(attr.clone());
        table.numbers.insert(attr.clone(), tag);
        Ok(tag)
    }
}

/// What a read comes to if it is of an unrelated type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Breach {
    Undefined,
    Poison,
}

/// Judges a read of bytes that may last have been written as an unrelated type. Gives the poison
/// that it yields, if it does.
pub(super) fn check_read(
    cx: &mut OpContext<'_>,
    pointer: Pointer,
    size: u64,
    reader: TypeTag,
    breach: Breach,
) -> Result<Option<Poison>> {
    while let Some(writer) = cx.memory.doubtful_type(pointer, size, reader) {
        let table = TypeTable::of(cx.program())?;
        let [read_tag, written_tag] =
            [reader, writer].map(|tag| &table.tags[usize::from(tag.0) - 1]);
        let places = Place::of(read_tag).zip(Place::of(written_tag));
        let Some((read, written)) = places.filter(|&(read, written)| !may_alias(read, written))
        else {
            cx.memory.allow_types(reader, writer);
            continue;
        };
        if breach == Breach::Poison {
            return Ok(Some(cx.env.poison(Cause::Tbaa)));
        }
        let message = format!(
            "a read as {} of memory that was last written as {}, which `tbaa` keeps apart",
            read.describe(read_tag),
            written.describe(written_tag),
        );
        let stop = Stop::ub(Ub::Noalias, message);
        return Err(match cx.memory.extent(pointer) {
            Some(extent) => extent.explain(stop),
            None => stop,
        });
    }
    Ok(None)
}
