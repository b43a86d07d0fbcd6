//! A number of at most 64 bits, in two machine words.

use crate::bits::mask;
use crate::poison::{Cause, Poison};

/// A number of at most 64 bits, zero-extended.
///
/// `meta` is the per-bit undef mask, and undefined bits are 0 in `bits`. That leaves
/// `meta == !0 && bits != 0` free to mean poison, with the [`Poison`] encoded in `bits`.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Default, Debug, bytemuck::Zeroable, bytemuck::Pod)]
#[repr(C)]
pub struct Word {
    pub bits: u64,
    pub meta: u64,
}

/// Keeps the `bits` of every poison from being 0.
const POISON_MARK: u64 = 1 << 63;

impl Word {
    #[inline(always)]
    pub const fn defined(bits: u64) -> Self {
        Self { bits, meta: 0 }
    }

    #[inline]
    pub const fn undef(width: u32) -> Self {
        Self {
            bits: 0,
            meta: mask(width),
        }
    }

    #[inline]
    pub const fn poison(poison: Poison) -> Self {
        Self {
            bits: POISON_MARK | (poison.cause as u64) << 32 | poison.op as u64,
            meta: !0,
        }
    }

    #[inline(always)]
    pub const fn is_defined(self) -> bool {
        self.meta == 0
    }

    #[inline(always)]
    pub const fn is_poison(self) -> bool {
        self.meta == !0 && self.bits != 0
    }

    #[inline]
    pub fn as_poison(self) -> Option<Poison> {
        if !self.is_poison() {
            return None;
        }
        let cause = usize::from((self.bits >> 32) as u8);
        Some(Poison {
            cause: Cause::ALL.get(cause).copied().unwrap_or(Cause::Unknown),
            op: self.bits as u32,
        })
    }
}
