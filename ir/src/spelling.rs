//! Tables keyed by pieces of a text, which a reader consults for nearly every token.

use std::hash::{Hash, Hasher};

use rustc_hash::FxHashMap;

/// A key that carries its first and last bytes, so that comparing a short one reads nothing else.
#[derive(Clone, Copy)]
pub(crate) struct Spelling<'s> {
    ends: [u64; 2],
    text: &'s str,
}

impl Spelling<'_> {
    fn is_short(&self) -> bool {
        self.text.len() <= size_of_val(&self.ends)
    }
}

impl<'s> From<&'s str> for Spelling<'s> {
    #[inline(always)]
    fn from(text: &'s str) -> Self {
        let bytes = text.as_bytes();
        let ends = if let (Some(&first), Some(&last)) = (bytes.first_chunk(), bytes.last_chunk()) {
            [first, last].map(u64::from_le_bytes)
        } else if let (Some(&first), Some(&last)) = (bytes.first_chunk(), bytes.last_chunk()) {
            [first, last].map(|end| u32::from_le_bytes(end).into())
        } else {
            [
                bytes
                    .iter()
                    .fold(0, |all, &byte| all << 8 | u64::from(byte)),
                0,
            ]
        };
        Self { ends, text }
    }
}

impl PartialEq for Spelling<'_> {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        self.ends == other.ends
            && self.text.len() == other.text.len()
            && (self.is_short() || self.text == other.text)
    }
}

impl Eq for Spelling<'_> {}

impl Hash for Spelling<'_> {
    #[inline(always)]
    fn hash<H: Hasher>(&self, state: &mut H) {
        if self.is_short() {
            // A wide product lets the digits at the end of a name reach every bit.
            let product =
                u128::from(self.ends[0] ^ 0x243F_6A88_85A3_08D3) * u128::from(!self.ends[1]);
            state.write_u64(product as u64 ^ (product >> 64) as u64);
        } else {
            state.write(self.text.as_bytes());
        }
    }
}

pub(crate) type BySpelling<'s, T> = FxHashMap<Spelling<'s>, T>;
