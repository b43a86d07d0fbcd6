//! The ways in which a caller may be unusual, beside the values that it passes.

use std::sync::Arc;

use mliri_interp::Pointer;
use mliri_semantics::float::Rounding;

use super::{Input, Object};
use crate::refinement::interface::Interface;
use crate::words::counted;

#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Quirk {
    /// A pointer is null, poison or undef.
    NoBuffer {
        parameter: usize,
        pointer: Pointer,
    },
    /// A pointer or a memref starts `distance` elements into the buffer of an earlier parameter.
    Overlap {
        parameter: usize,
        host: usize,
        distance: usize,
    },
    /// A pointer lies this many bytes past an address that is aligned for anything.
    Shifted {
        parameter: usize,
        bytes: u64,
    },
    /// The buffer behind a pointer has only this many elements.
    Short {
        parameter: usize,
        length: usize,
    },
    /// A memref starts at the element `offset` of its buffer, and has these strides.
    Layout {
        parameter: usize,
        offset: usize,
        strides: Vec<i64>,
    },
    /// A pointer has been moved out of its own buffer, to the address of an earlier parameter.
    Strayed {
        parameter: usize,
        host: usize,
    },
    /// A pointer is the address of a global.
    AtGlobal {
        parameter: usize,
        global: Arc<str>,
    },
    /// A pointer is the address of a declared function.
    AtFunction {
        parameter: usize,
        function: Arc<str>,
    },
    /// The buffer behind a pointer is constant.
    ReadOnly {
        parameter: usize,
    },
    /// One of the pointers in memory is null, or leads to memory that has other pointers to it.
    Relinked {
        link: usize,
        target: Option<Object>,
    },
    /// Declared functions use all memory that they could know of, and not only what they are given.
    FarReachingCallees,
    /// The call of a declared function that has this number among the events does not return.
    EndlessCall(usize),
    PoisonAnswers,
    /// The pointers that declared functions return are aligned no better than they promise.
    ShiftedAnswers,
    /// A declared function frees the caller's buffers that it is given, if it may.
    FreeingCallees,
    /// The caller has set this mode of rounding.
    Rounding(Rounding),
    /// `malloc` and its kin return null.
    OutOfMemory,
}

impl Quirk {
    /// The parameter that it moves or resizes. No two quirks of an input have the same.
    pub fn parameter(&self) -> Option<usize> {
        match *self {
            Self::NoBuffer { parameter, .. }
            | Self::Overlap { parameter, .. }
            | Self::Shifted { parameter, .. }
            | Self::Short { parameter, .. }
            | Self::Strayed { parameter, .. }
            | Self::Layout { parameter, .. }
            | Self::ReadOnly { parameter }
            | Self::AtFunction { parameter, .. }
            | Self::AtGlobal { parameter, .. } => Some(parameter),
            _ => None,
        }
    }

    /// A clause that can follow "only when".
    pub fn describe(&self, input: &Input, interface: &Interface<'_>) -> String {
        let name_of = |parameter: usize| &*interface.parameters[parameter].name;
        let name = self.parameter().map_or("", name_of);
        match self {
            Self::NoBuffer { pointer, .. } if pointer.is_null() => format!("{name} is null"),
            Self::NoBuffer { pointer, .. } => match pointer.as_poison() {
                Some(_) => format!("{name} is poison"),
                None => format!("{name} is undef"),
            },
            Self::Overlap { host, .. } => format!("{} and {name} overlap", name_of(*host)),
            Self::Shifted { bytes, .. } => {
                let alignment = 1u64 << bytes.trailing_zeros();
                format!("{name} is aligned to only {}", counted(alignment, "byte"))
            }
            Self::Short { length, .. } => {
                format!("{name} has room for only {}", counted(*length, "element"))
            }
            Self::Layout {
                offset, strides, ..
            } => format!(
                "{name} starts {} into its buffer, with the strides {strides:?}",
                counted(*offset, "element")
            ),
            Self::Strayed { host, .. } => {
                format!(
                    "{name} equals {}, but is based on another object",
                    name_of(*host)
                )
            }
            Self::Rounding(Rounding::Upward) => "floats are rounded upward".into(),
            Self::Rounding(Rounding::Downward) => "floats are rounded downward".into(),
            Self::Rounding(_) => "floats are rounded toward zero".into(),
            Self::OutOfMemory => "an allocation fails".into(),
            Self::AtGlobal { global, .. } => format!("{name} points to @{global}"),
            Self::AtFunction { function, .. } => format!("{name} points to @{function}"),
            Self::ReadOnly { .. } => format!("{name} points to constant memory"),
            Self::Relinked { link, target } => {
                let place = input.name_of_link(&input.links[*link]);
                match target {
                    Some(target) => format!(
                        "the pointer at {place} leads to {}",
                        input.name_of_object(target)
                    ),
                    None => format!("the pointer at {place} is null"),
                }
            }
            Self::FarReachingCallees => {
                "a declared function uses memory that it is not given".into()
            }
            Self::EndlessCall(_) => "a declared function does not return".into(),
            Self::PoisonAnswers => "a declared function returns poison".into(),
            Self::ShiftedAnswers => "a declared function returns a barely aligned pointer".into(),
            Self::FreeingCallees => "a declared function frees what it is given".into(),
        }
    }
}
