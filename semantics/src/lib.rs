//! What ops mean, as pure functions on scalars: no IR, no memory, no I/O.
//!
//! **This crate is unstable**: any release may change it. Use the crate `mliri`.
//!
//! Each operation has one meaning, whichever dialect spells it, at two levels:
//!
//! - The `*_word` functions take defined operands of at most 64 bits, zero-extended. They return
//!   `None` for "poison, undefined behaviour, or a choice: ask the general function".
//! - The general functions take any [`Number`], and an [`Env`] that stamps new poison and makes
//!   choices.
//!
//! Operands have the widths that the operation's type says; the caller's verifier sees to that.

mod chooser;
pub mod direct3d;
pub mod float;
pub mod int;
mod number;
mod partial;
mod poison;
mod select;
mod word;

pub use chooser::{Choice, Chooser, Strategy};
pub use float::complex;
pub use number::Number;
pub use poison::{Cause, Poison};
pub use select::{freeze, select};
pub use word::Word;

/// How the bits of an integer are read.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Signedness {
    Signed,
    Unsigned,
}

/// What an operation needs besides its operands.
#[derive(Clone, Default, Debug)]
pub struct Env {
    pub chooser: Chooser,
    /// The op being run, which new poison names as its origin.
    pub op: u32,
}

impl Env {
    pub fn new(seed: u64) -> Self {
        Self {
            chooser: Chooser::new(seed),
            op: 0,
        }
    }

    /// New poison, made by the current op.
    #[inline]
    pub fn poison(&self, cause: Cause) -> Poison {
        Poison { cause, op: self.op }
    }
}

/// Defines a one-byte set of flags.
macro_rules! flag_set {
    ($(#[$doc:meta])* $name:ident { $($(#[$flag_doc:meta])* $flag:ident = $bits:expr,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, Hash, Default, Debug)]
        pub struct $name(u8);

        impl $name {
            pub const NONE: Self = Self(0);
            $($(#[$flag_doc])* pub const $flag: Self = Self($bits);)*

            #[inline(always)]
            pub const fn union(self, other: Self) -> Self {
                Self(self.0 | other.0)
            }

            #[inline(always)]
            pub const fn intersection(self, other: Self) -> Self {
                Self(self.0 & other.0)
            }

            /// Whether every flag of `other` is set.
            #[inline(always)]
            pub const fn contains(self, other: Self) -> bool {
                self.0 & other.0 == other.0
            }

            #[inline(always)]
            pub const fn is_empty(self) -> bool {
                self.0 == 0
            }
        }

        impl std::ops::BitOr for $name {
            type Output = Self;

            #[inline(always)]
            fn bitor(self, other: Self) -> Self {
                self.union(other)
            }
        }

        impl std::ops::BitOrAssign for $name {
            #[inline(always)]
            fn bitor_assign(&mut self, other: Self) {
                *self = self.union(other);
            }
        }
    };
}
use flag_set;

/// Defines an enum whose variants each have a phrase for reports.
macro_rules! described_enum {
    ($(#[$doc:meta])* $name:ident: $($variant:ident => $text:literal,)*) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
        #[non_exhaustive]
        pub enum $name {
            $(#[doc = $text] $variant,)*
        }

        impl $name {
            /// Every variant, in the order of their discriminants.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// A noun phrase for reports.
            pub fn describe(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)*
                }
            }
        }
    };
}
use described_enum;
