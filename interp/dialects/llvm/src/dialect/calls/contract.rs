//! The attributes of a function or a call that concern the whole call, and not one value.

use std::ops::Range;

use bitflags::bitflags;
use mliri_ir::{Attr, DataLayout, Op, Type};
use mliri_machine::memory::{Action, Exit, Kind, Request, layout_of};
use mliri_machine::stop::Result;
use mliri_machine::value::Value;
use mliri_machine::{OpContext, Owned};

use super::values::result_attributes;
use crate::dialect::attributes::array_attr;

bitflags! {
    /// What may be done to some memory.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub(super) struct Rights: u8 {
        const READ = 1;
        const WRITE = 2;
    }
}

impl Rights {
    pub const NONE: Self = Self::empty();
    pub const ALL: Self = Self::all();

    /// Whether the action is no immediate fault. To read what may only be written gives poison.
    pub fn allow(self, action: Action) -> bool {
        match action {
            Action::Read => !self.is_empty(),
            Action::Write | Action::Free => self.contains(Self::WRITE),
        }
    }

    /// By the attributes `readnone`, `readonly` and `writeonly`.
    fn left_by(has: impl Fn(&str) -> bool) -> Self {
        let mut rights = Self::ALL;
        for (name, allowed) in [
            ("readnone", Self::NONE),
            ("readonly", Self::READ),
            ("writeonly", Self::WRITE),
        ] {
            if has(name) {
                rights &= allowed;
            }
        }
        rights
    }
}

/// LangRef's `memory(...)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Effects {
    /// This is memory that is reached through a pointer argument.
    pub arguments: Rights,
    /// This is `errno`, the program's output, and the state of the runtime library.
    pub runtime: Rights,
    pub other: Rights,
}

impl Default for Effects {
    fn default() -> Self {
        Self::everywhere(Rights::ALL)
    }
}

impl Effects {
    fn everywhere(rights: Rights) -> Self {
        Self {
            arguments: rights,
            runtime: rights,
            other: rights,
        }
    }

    /// `op` is a function or a call.
    pub fn of(op: Op<'_>) -> Self {
        let Some(effects) = llvm_attr(op, "memory_effects") else {
            return Self::everywhere(Rights::left_by(|name| passes_through(op, name)));
        };
        let rights = |location| match effects.get(location)?.keyword() {
            Some("none") => Some(Rights::NONE),
            Some("read") => Some(Rights::READ),
            Some("write") => Some(Rights::WRITE),
            _ => Some(Rights::ALL),
        };
        let other = rights("other").unwrap_or(Rights::ALL);
        let of = |location| rights(location).unwrap_or(other);
        Self {
            arguments: of("argMem"),
            runtime: of("inaccessibleMem") | of("errnoMem"),
            other,
        }
    }

    /// What both allow.
    pub fn intersection(self, other: Self) -> Self {
        Self {
            arguments: self.arguments & other.arguments,
            runtime: self.runtime & other.runtime,
            other: self.other & other.other,
        }
    }

    /// Whether the runtime library may change its state, as it does when it prints.
    pub fn may_write_runtime(self) -> bool {
        (self.runtime | self.other).contains(Rights::WRITE)
    }
}

/// Whether the attributes of a call, or of a function, let it write `errno`.
pub(crate) fn may_set_errno(op: Op<'_>) -> bool {
    Effects::of(op).may_write_runtime()
}

/// LangRef, `byval`: the callee gets a pointer to a copy of what the argument points to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct ByVal {
    pub ty: Type,
    /// The alignment of the copy, if the parameter gives one.
    pub align: Option<u64>,
}

impl ByVal {
    /// How many bytes are copied, and the memory that they go to.
    pub fn copy(&self, layout: &DataLayout) -> Result<(u64, Request)> {
        let layout = layout_of(&self.ty, layout)?;
        let align = self.align.unwrap_or(layout.align.max(8));
        Ok((layout.size, Request::new(Kind::Stack, layout.stride, align)))
    }

    /// Replaces the argument by a pointer to a copy, and adds the copy to what the call owns.
    pub fn pass(
        &self,
        cx: &mut OpContext<'_>,
        argument: &mut Value,
        owned: &mut Vec<Owned>,
    ) -> Result<()> {
        let source = argument.pointer()?;
        let (size, request) = self.copy(cx.layout())?;
        let copy = cx.memory.allocate(request)?;
        owned.extend(copy.allocation().map(Owned::Allocation));
        cx.memory.copy(copy, source, size)?;
        *argument = copy.into();
        Ok(())
    }
}

/// LangRef, `captures(...)`: what may be done, after the call, through a copy of the pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Captures {
    /// This is for the copy that the function returns.
    pub returned: Rights,
    pub other: Rights,
}

impl Captures {
    pub const ALL: Self = Self {
        returned: Rights::ALL,
        other: Rights::ALL,
    };
    const NONE: Self = Self {
        returned: Rights::NONE,
        other: Rights::NONE,
    };

    /// From `#llvm.captures<other = [address], ret = [address, provenance]>`.
    fn from_attr(captures: &Attr) -> Self {
        let rights = |location| {
            let components = captures.get(location).and_then(Attr::as_array);
            let granted = components
                .unwrap_or_default()
                .iter()
                .map(|it| match it.keyword() {
                    Some("provenance") => Rights::ALL,
                    Some("read_provenance") => Rights::READ,
                    _ => Rights::NONE,
                });
            granted.collect::<Rights>()
        };
        Self {
            returned: rights("ret") | rights("other"),
            other: rights("other"),
        }
    }
}

/// What is promised of the accesses through one pointer parameter.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Terms {
    pub rights: Rights,
    pub noalias: bool,
    pub nofree: bool,
    pub captures: Captures,
    /// The exits at which what was written through it becomes poison.
    pub dead_on: &'static [Exit],
    /// That holds only of so many bytes from the pointer on, if this is present.
    pub dead_bytes: Option<u64>,
    /// LangRef, `initializes`: these bytes are written before they are read, and before it returns.
    pub initializes: Vec<Range<i64>>,
}

impl Terms {
    pub const NONE: Self = Self {
        rights: Rights::ALL,
        noalias: false,
        nofree: false,
        captures: Captures::ALL,
        dead_on: &[],
        dead_bytes: None,
        initializes: Vec::new(),
    };

    fn from_attributes(attributes: &Attr) -> Self {
        let has = |name: &str| attributes.get(&format!("llvm.{name}")).is_some();
        let captures = match attributes.get("llvm.captures") {
            Some(captures) => Captures::from_attr(captures),
            None if has("nocapture") => Captures::NONE,
            None => Captures::ALL,
        };
        let dead_on: &[Exit] = match (has("dead_on_return"), has("dead_on_unwind")) {
            (true, _) => &[Exit::Return, Exit::Unwind],
            (false, true) => &[Exit::Unwind],
            (false, false) => &[],
        };
        let bounds = attributes.get("llvm.initializes");
        let bounds = bounds.and_then(Attr::as_dense_array).unwrap_or_default();
        let (pairs, _) = bounds.as_chunks();
        Self {
            rights: Rights::left_by(has),
            noalias: has("noalias"),
            nofree: has("nofree"),
            captures,
            dead_on,
            dead_bytes: attributes.get("llvm.dead_on_return").and_then(Attr::as_u64),
            initializes: pairs.iter().map(|&[start, end]| start..end).collect(),
        }
    }

    /// Whether these promise anything that `other` does not.
    fn exceed(&self, other: &Self) -> bool {
        !self.rights.contains(other.rights)
            || (self.noalias && !other.noalias)
            || (self.nofree && !other.nofree)
            || !self.captures.other.contains(other.captures.other)
            || !self.captures.returned.contains(other.captures.returned)
            || self.dead_on.len() > other.dead_on.len()
            || (!self.initializes.is_empty() && self.initializes != other.initializes)
    }
}

/// The attributes of one parameter that hold for the length of a call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Parameter {
    pub byval: Option<ByVal>,
    pub returned: bool,
    /// LangRef, `allocalign`: the result has the alignment that this argument gives.
    pub allocalign: bool,
    pub terms: Terms,
}

impl Parameter {
    fn from_attributes(attributes: &Attr) -> Self {
        let copied_type = attributes.get("llvm.byval").and_then(Attr::as_type);
        Self {
            byval: copied_type.map(|ty| ByVal {
                ty: ty.clone(),
                align: attributes.get("llvm.align").and_then(Attr::as_u64),
            }),
            returned: attributes.get("llvm.returned").is_some(),
            allocalign: attributes.get("llvm.allocalign").is_some(),
            terms: Terms::from_attributes(attributes),
        }
    }

    /// Whether this promises anything that `other` does not.
    fn exceeds(&self, other: &Self) -> bool {
        (self.returned && !other.returned)
            || (self.allocalign && !other.allocalign)
            || self.terms.exceed(&other.terms)
    }
}

bitflags! {
    /// The attributes of a function or a call that take no argument.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub(super) struct Flags: u8 {
        const NORETURN = 1;
        const NOFREE = 1 << 1;
        const NOSYNC = 1 << 2;
        const NORECURSE = 1 << 3;
        /// The result is `noalias`.
        const FRESH_RESULT = 1 << 4;
        /// LangRef, `allockind`: the result is a new block, all of whose bytes are zero.
        const ZEROED = 1 << 5;
        /// The same, for a block that is uninitialised.
        const UNINITIALISED = 1 << 6;
    }
}

/// What a function or a call promises for the length of a call.
#[derive(Clone, Debug, Default)]
pub(super) struct Contract {
    /// Parameters past the end of this list have no attributes.
    pub parameters: Vec<Parameter>,
    pub effects: Effects,
    pub flags: Flags,
    /// LangRef, `allocsize`: the result has as many bytes as the product of these arguments.
    pub allocsize: Vec<usize>,
}

impl Contract {
    /// `op` is a function or a call.
    pub fn of(op: Op<'_>) -> Self {
        let mut flags = Flags::empty();
        for (name, flag) in [
            ("noreturn", Flags::NORETURN),
            ("nofree", Flags::NOFREE),
            ("nosync", Flags::NOSYNC),
            ("norecurse", Flags::NORECURSE),
        ] {
            flags.set(flag, passes_through(op, name));
        }
        let noalias = result_attributes(op).and_then(|result| result.get("llvm.noalias"));
        flags.set(Flags::FRESH_RESULT, noalias.is_some());
        flags |= allockind(op);
        let dictionaries = array_attr(op, "arg_attrs").iter();
        Self {
            parameters: dictionaries.map(Parameter::from_attributes).collect(),
            effects: Effects::of(op),
            flags,
            allocsize: allocsize(op).unwrap_or_default(),
        }
    }

    pub fn parameter(&self, index: usize) -> &Parameter {
        static PLAIN: Parameter = Parameter {
            byval: None,
            returned: false,
            allocalign: false,
            terms: Terms::NONE,
        };
        self.parameters.get(index).unwrap_or(&PLAIN)
    }

    /// The position of the first parameter for which this holds.
    pub fn position(&self, is_it: impl Fn(&Parameter) -> bool) -> Option<usize> {
        self.parameters.iter().position(is_it)
    }

    /// Whether this promises anything that `other` does not.
    pub fn exceeds(&self, other: &Self) -> bool {
        let mut parameters = self.parameters.iter().enumerate();
        parameters.any(|(index, parameter)| parameter.exceeds(other.parameter(index)))
            || self.effects.intersection(other.effects) != other.effects
            || !other.flags.contains(self.flags)
            || (!self.allocsize.is_empty() && self.allocsize != other.allocsize)
    }
}

/// The value of an LLVM attribute that the dialect only passes through.
fn passed_value<'m>(op: Op<'m>, attribute: &str) -> Option<&'m str> {
    let mut pairs = array_attr(op, "passthrough")
        .iter()
        .filter_map(Attr::as_array);
    pairs.find_map(|pair| match pair {
        [name, value] if name.as_str() == Some(attribute) => value.as_str(),
        _ => None,
    })
}

/// What `allockind` promises of a new block. MLIR 22 makes its list of words a mask.
fn allockind(op: Op<'_>) -> Flags {
    const BY_BIT: [&str; 5] = ["alloc", "realloc", "free", "uninitialized", "zeroed"];
    let Some(kinds) = passed_value(op, "allockind") else {
        return Flags::empty();
    };
    let has = |kind: &str| match kinds.parse::<u32>() {
        Ok(mask) => BY_BIT
            .iter()
            .zip(0..)
            .any(|(&word, bit)| word == kind && mask >> bit & 1 == 1),
        Err(_) => kinds.split(',').any(|word| word == kind),
    };
    let mut flags = Flags::empty();
    if has("alloc") {
        flags.insert(Flags::FRESH_RESULT);
        flags.set(Flags::ZEROED, has("zeroed"));
        flags.set(Flags::UNINITIALISED, has("uninitialized"));
    }
    flags
}

/// The two positions may be passed through as `0,1`. MLIR 22 makes them the halves of one number,
/// where a lower half of all ones is none.
fn allocsize(op: Op<'_>) -> Option<Vec<usize>> {
    if let Some(positions) = op.attr("allocsize").and_then(Attr::as_dense_array) {
        return Some(positions.iter().map(|&it| it as usize).collect());
    }
    let text = passed_value(op, "allocsize")?;
    let listed = text.split(',').map(|number| number.trim().parse().ok());
    let listed: Vec<usize> = listed.collect::<Option<_>>()?;
    // No function has so many parameters. A packed pair is smaller only if its first half is 0.
    let &[packed @ (64..)] = &listed[..] else {
        return Some(listed);
    };
    let packed = packed as u64;
    let positions = [(packed >> 32) as u32, packed as u32].into_iter();
    let given = positions.filter(|&position| position != u32::MAX);
    Some(given.map(|position| position as usize).collect())
}

/// An attribute of a function or a call. On those of `func` its name may start with `llvm.`.
pub(crate) fn llvm_attr<'m>(op: Op<'m>, name: &str) -> Option<&'m Attr> {
    let is_it = |key: &str| key.strip_prefix("llvm.").unwrap_or(key) == name;
    let (_, value) = op.attributes().iter().find(|(key, _)| is_it(key))?;
    Some(value)
}

/// Whether a function or a call has an LLVM attribute, also if the dialect only passes it through.
pub(crate) fn passes_through(op: Op<'_>, name: &str) -> bool {
    let listed = llvm_attr(op, "passthrough").and_then(Attr::as_array);
    let mut listed = listed.unwrap_or_default().iter();
    llvm_attr(op, name).is_some() || listed.any(|attr| attr.as_str() == Some(name))
}
