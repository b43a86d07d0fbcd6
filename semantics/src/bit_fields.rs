//! Moving the bits of a number that a mask selects.

use dashu_int::UBig;
use dashu_int::ops::BitTest;

use crate::Number;

impl Number {
    /// `llvm.pext`: the bits where `mask` has ones, packed at the low end.
    #[must_use]
    pub fn gather_bits(&self, mask: &Self) -> Self {
        self.move_bits(mask, |rank, position| (position, rank))
    }

    /// `llvm.pdep`: the low bits, spread to where `mask` has ones.
    #[must_use]
    pub fn scatter_bits(&self, mask: &Self) -> Self {
        self.move_bits(mask, |rank, position| (rank, position))
    }

    /// `route` gives the source and the target of one bit, from how many ones of the mask come
    /// before a one, and where that is. An undef bit moves as any other does.
    fn move_bits(&self, mask: &Self, route: fn(usize, usize) -> (usize, usize)) -> Self {
        let width = self.width();
        let Some(ones) = mask.to_biguint().filter(|_| self.as_poison().is_none()) else {
            return Self::indeterminate(width, &[self, mask]);
        };
        let moved = |source: UBig| {
            let mut target = UBig::ZERO;
            let positions = (0..width as usize).filter(|&position| ones.bit(position));
            for (rank, position) in positions.enumerate() {
                let (from, to) = route(rank, position);
                if source.bit(from) {
                    target.set_bit(to);
                }
            }
            target
        };
        let (bits, undef) = self.to_masked();
        Self::from_masked(width, moved(bits), moved(undef))
    }
}
