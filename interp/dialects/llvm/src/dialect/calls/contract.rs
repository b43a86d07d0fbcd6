//! The attributes of a function or a call that concern the whole call, and not one value.

use mliri_ir::{Attr, DataLayout, Op, Type};
use mliri_machine::memory::{Action, Kind, Request, layout_of};
use mliri_machine::stop::Result;
use mliri_machine::value::Value;
use mliri_machine::{OpContext, Owned};

use crate::dialect::attributes::array_attr;

/// What may be done to some memory. Each right includes those before it: reading memory that may
/// only be written is not undefined, so it counts as allowed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Rights {
    #[default]
    None,
    Read,
    ReadWrite,
}

impl Rights {
    pub fn allow(self, action: Action) -> bool {
        match action {
            Action::Read => self >= Self::Read,
            _ => self == Self::ReadWrite,
        }
    }
}

/// LangRef's `memory(...)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Effects {
    /// This is memory that is reached through a pointer argument.
    pub arguments: Rights,
    /// This is `errno`, and the state of the runtime library.
    pub runtime: Rights,
    pub other: Rights,
}

impl Default for Effects {
    fn default() -> Self {
        Self {
            arguments: Rights::ReadWrite,
            runtime: Rights::ReadWrite,
            other: Rights::ReadWrite,
        }
    }
}

impl Effects {
    /// `op` is a function or a call.
    pub fn of(op: Op<'_>) -> Self {
        let Some(effects) = op.attr("memory_effects") else {
            return Self::default();
        };
        let rights = |location| match effects.get(location).and_then(Attr::keyword) {
            Some("none") => Rights::None,
            Some("read") => Rights::Read,
            _ => Rights::ReadWrite,
        };
        Self {
            arguments: rights("argMem"),
            runtime: rights("inaccessibleMem").max(rights("errnoMem")),
            other: rights("other"),
        }
    }

    /// What both allow.
    pub fn intersection(self, other: Self) -> Self {
        Self {
            arguments: self.arguments.min(other.arguments),
            runtime: self.runtime.min(other.runtime),
            other: self.other.min(other.other),
        }
    }
}

/// Whether the attributes of a call, or of a function, let it write `errno`.
pub(crate) fn may_set_errno(op: Op<'_>) -> bool {
    let effects = Effects::of(op);
    effects.runtime.max(effects.other) == Rights::ReadWrite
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

/// The attributes of one parameter that hold for the length of a call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Parameter {
    pub byval: Option<ByVal>,
    pub noalias: bool,
    pub nocapture: bool,
    pub returned: bool,
    /// What may be done through pointers that are based on it.
    pub rights: Rights,
}

impl Parameter {
    const PLAIN: Self = Self {
        byval: None,
        noalias: false,
        nocapture: false,
        returned: false,
        rights: Rights::ReadWrite,
    };

    fn from_attributes(attributes: &Attr) -> Self {
        let has = |name| attributes.get(name).is_some();
        let copied_type = attributes.get("llvm.byval").and_then(Attr::as_type);
        let rights = if has("llvm.readnone") {
            Rights::None
        } else if has("llvm.readonly") {
            Rights::Read
        } else {
            Rights::ReadWrite
        };
        Self {
            byval: copied_type.map(|ty| ByVal {
                ty: ty.clone(),
                align: attributes.get("llvm.align").and_then(Attr::as_u64),
            }),
            noalias: has("llvm.noalias"),
            nocapture: has("llvm.nocapture"),
            returned: has("llvm.returned"),
            rights,
        }
    }

    /// `op` is a function or a call.
    pub fn of(op: Op<'_>, index: usize) -> Self {
        let attributes = array_attr(op, "arg_attrs").get(index);
        attributes.map_or(Self::PLAIN, Self::from_attributes)
    }

    /// Whether this promises anything that is checked, and that `other` does not.
    fn exceeds(&self, other: &Self) -> bool {
        (self.byval.is_some() && other.byval.is_none())
            || (self.noalias && !other.noalias)
            || (self.returned && !other.returned)
            || self.rights < other.rights
    }
}

/// What a function or a call promises for the length of a call.
#[derive(Clone, Debug, Default)]
pub(super) struct Contract {
    /// Parameters past the end of this list have no attributes.
    pub parameters: Vec<Parameter>,
    pub effects: Effects,
    pub noreturn: bool,
}

impl Contract {
    /// `op` is a function or a call.
    pub fn of(op: Op<'_>) -> Self {
        let dictionaries = array_attr(op, "arg_attrs").iter();
        Self {
            parameters: dictionaries.map(Parameter::from_attributes).collect(),
            effects: Effects::of(op),
            noreturn: is_noreturn(op),
        }
    }

    pub fn parameter(&self, index: usize) -> &Parameter {
        const PLAIN: &Parameter = &Parameter::PLAIN;
        self.parameters.get(index).unwrap_or(PLAIN)
    }

    /// The position of the parameter that is `returned`.
    pub fn returned(&self) -> Option<usize> {
        self.parameters
            .iter()
            .position(|parameter| parameter.returned)
    }

    pub fn has_byval(&self) -> bool {
        self.parameters
            .iter()
            .any(|parameter| parameter.byval.is_some())
    }

    /// Whether this promises anything that `other` does not.
    pub fn exceeds(&self, other: &Self) -> bool {
        let mut parameters = self.parameters.iter().enumerate();
        parameters.any(|(index, parameter)| parameter.exceeds(other.parameter(index)))
            || self.effects.intersection(other.effects) != other.effects
            || (self.noreturn && !other.noreturn)
    }
}

/// Whether a function has an LLVM attribute that the dialect only passes through.
pub(crate) fn passes_through(op: Op<'_>, name: &str) -> bool {
    let listed = array_attr(op, "passthrough");
    op.has_attr(name) || listed.iter().any(|attr| attr.as_str() == Some(name))
}

pub(super) fn is_noreturn(op: Op<'_>) -> bool {
    passes_through(op, "noreturn")
}
