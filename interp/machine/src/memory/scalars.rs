//! How one number or pointer lies in an allocation, with its undef bits and its poison.

use std::ops::Range;

use mliri_semantics::{Number, Word, int};
use smallvec::{SmallVec, smallvec};

use super::Allocation;
use crate::stop::Result;
use crate::value::Pointer;

type Bytes = SmallVec<[u8; 16]>;

pub(super) fn bytes_of(start: usize, width: u32) -> Range<usize> {
    start..start + width.div_ceil(8) as usize
}

impl Allocation {
    pub(super) fn read_word(&self, start: usize, width: u32) -> Word {
        let range = bytes_of(start, width);
        let gather = |bytes: &[u8]| {
            let append = |word: u64, byte: &u8| word << 8 | u64::from(*byte);
            let word = if self.is_big_endian {
                bytes.iter().fold(0, append)
            } else {
                bytes.iter().rfold(0, append)
            };
            word & int::mask(width)
        };
        let bits = gather(&self.bytes[range.clone()]);
        let undef = if self.defined.is_empty() {
            0
        } else {
            !gather(&self.defined[range.clone()]) & int::mask(width)
        };
        match bits & undef {
            0 => Word { bits, meta: undef },
            _ => Word::poison(self.first_poison(range).unwrap_or(self.poison_at(start))),
        }
    }

    /// LangRef leaves the bits above an odd width unspecified. They are zero here, as on every
    /// common target.
    pub(super) fn write_word(&mut self, start: usize, width: u32, word: Word) -> Result<()> {
        let range = bytes_of(start, width);
        if let Some(poison) = word.as_poison() {
            return self.spoil(range, Some(poison));
        }
        self.overwrite(range.clone())
            .copy_from_slice(&word.bits.to_le_bytes()[..range.len()]);
        if !word.is_defined() {
            let defined = (!word.meta).to_le_bytes();
            self.defined_mut()?[range.clone()].copy_from_slice(&defined[..range.len()]);
        }
        self.put_in_byte_order(range);
        Ok(())
    }

    /// The bytes hold a number that has just been written as a little-endian one.
    #[inline]
    fn put_in_byte_order(&mut self, range: Range<usize>) {
        if self.is_big_endian {
            self.bytes[range.clone()].reverse();
            if let Some(defined) = self.defined.get_mut(range) {
                defined.reverse();
            }
        }
    }

    /// Whether a tensor's packed lanes of this width lie as they do here.
    pub(super) fn holds_packed(&self, width: u32) -> bool {
        !self.is_big_endian || width == 8
    }

    pub(super) fn read_number(&self, start: usize, width: u32) -> Number {
        if width <= 64 {
            return Number::from_word(width, self.read_word(start, width));
        }
        let range = bytes_of(start, width);
        if let Some(poison) = self.first_poison(range.clone()) {
            return Number::poison(width, poison);
        }
        let mut undef: Bytes = range
            .clone()
            .map(|at| self.defined.get(at).map_or(0, |defined| !defined))
            .collect();
        let mut bytes = Bytes::from_slice(&self.bytes[range]);
        if self.is_big_endian {
            bytes.reverse();
            undef.reverse();
        }
        Number::from_le_bytes(width, &bytes, &undef)
    }

    pub(super) fn write_number(&mut self, start: usize, number: &Number) -> Result<()> {
        let range = bytes_of(start, number.width());
        if let Some(word) = number.word() {
            return self.write_word(start, number.width(), word);
        }
        if let Some(poison) = number.as_poison() {
            return self.spoil(range, Some(poison));
        }
        let (bytes, undef) = number.to_le_bytes();
        self.overwrite(range.clone()).copy_from_slice(&bytes);
        if !number.is_defined() {
            self.defined_mut()?[range.clone()]
                .iter_mut()
                .zip(undef)
                .for_each(|(defined, undef)| *defined = !undef);
        }
        self.put_in_byte_order(range);
        Ok(())
    }

    pub(super) fn write_pointer(
        &mut self,
        start: usize,
        width: u32,
        pointer: Pointer,
    ) -> Result<()> {
        let mut word = pointer.to_bits();
        if word.as_poison().is_none() {
            word.meta &= int::mask(width);
        }
        self.write_word(start, width, word)?;
        // An address that does not fit is not that of the pointer any more.
        if pointer.allocation().is_some() && pointer.address() <= int::mask(width) {
            self.record_pointer(start, bytes_of(start, width).len(), pointer.0.meta)?;
        }
        Ok(())
    }

    /// A lane of a vector whose lanes are not whole bytes, from the bit `first` after the byte
    /// `start`.
    pub(super) fn read_bit_field(&self, start: usize, first: usize, width: u32) -> Number {
        let mut bits: Bytes = smallvec![0; bytes_of(0, width).len()];
        let mut undef = bits.clone();
        for bit in 0..width as usize {
            let at = start + (first + bit) / 8;
            let shift = (first + bit) % 8;
            let value = self.bytes[at] >> shift & 1;
            let not_defined = self.defined.get(at).map_or(0, |byte| !byte >> shift & 1);
            if value & not_defined != 0 {
                return Number::poison(width, self.poison_at(at));
            }
            bits[bit / 8] |= value << (bit % 8);
            undef[bit / 8] |= not_defined << (bit % 8);
        }
        Number::from_le_bytes(width, &bits, &undef)
    }

    /// The bits must be defined zeros before.
    pub(super) fn write_bit_field(
        &mut self,
        start: usize,
        first: usize,
        number: &Number,
    ) -> Result<()> {
        let ones = || smallvec![!0; bytes_of(0, number.width()).len()];
        let (bits, not_defined) = if number.as_poison().is_some() {
            (ones(), ones())
        } else {
            number.to_le_bytes()
        };
        for bit in 0..number.width() as usize {
            let at = start + (first + bit) / 8;
            let shift = (first + bit) % 8;
            self.bytes[at] |= (bits[bit / 8] >> (bit % 8) & 1) << shift;
            if not_defined[bit / 8] >> (bit % 8) & 1 != 0 {
                self.defined_mut()?[at] &= !(1 << shift);
            }
        }
        if let Some(poison) = number.as_poison() {
            self.record_poison(start + first / 8..start + first / 8 + 1, poison);
        }
        Ok(())
    }
}
