//! The columns of B that a `tcgen05.mma.ws` takes for zeros (PTX ISA, "Zero-Column Mask
//! Descriptor"). The ISA's table exchanges the meanings of the two spans, and its examples are
//! followed here.

/// A descriptor. That of all zeros masks and shifts nothing.
#[derive(Clone, Copy, Default)]
pub(crate) struct ColumnMask(pub u64);

impl ColumnMask {
    fn field(self, first: usize, width: u32) -> usize {
        (self.0 >> first & ((1 << width) - 1)) as usize
    }

    /// The column of B that is the first of the product.
    pub(super) fn shift(self) -> usize {
        self.field(56, 6)
    }

    /// Each part of the columns has a pattern of its own, in which masked and used spans alternate.
    pub(super) fn masks(self, part: usize, column: usize) -> bool {
        let is_on = self.field(39, 1) == 1;
        let masked_span = self.field(40, 8) + 1;
        let used_span = self.field(48, 8) + 1;
        let start = self.field(8 * part, 8);
        let starts_masked = self.field(32 + part, 1) == 1;
        let place = (start + column) % (masked_span + used_span);
        if starts_masked {
            is_on && place < masked_span
        } else {
            is_on && place >= used_span
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_masks_are_those_of_the_fourth_example_of_the_isa() {
        let mask = ColumnMask(2 << 56 | 3 << 48 | 2 << 40 | 1 << 39 | 0b0011 << 32 | 0x0102_0100);
        let bits = |part| -> u32 {
            let masked = (0..9).filter(|&column| mask.masks(part, column));
            masked.map(|column| 1 << column).sum()
        };
        let expected = [0b1_1000_0111, 0b1_1100_0011, 0b0_0001_1100, 0b0_0011_1000];
        assert_eq!([0, 1, 2, 3].map(bits), expected);
        assert_eq!(mask.shift(), 2);
    }
}
