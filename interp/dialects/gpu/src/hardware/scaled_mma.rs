//! `mma.sync` with block scaling, as sm_120 has it (PTX ISA, "Block Scaling for mma.sync").

use mliri_machine::stop::Result;
use mliri_machine::{OpContext, Step};
use mliri_semantics::Number;
use mliri_semantics::float::Format;

use super::gather::{Group, assemble, fragment_of, position};
use super::matrix::{Entry, Product, accumulator_place, require_entries};
use super::mma::{Fragments, factor_place};
use super::{Then, WARP_SIZE, broken};

const ROWS: usize = 16;
const COLUMNS: usize = 8;
/// The lanes that hold one line of a factor.
const QUAD: usize = 4;

#[derive(Clone, Copy)]
pub(crate) struct ScaledProduct {
    pub product: Product,
    /// The bits that an entry of a factor takes in a register.
    pub slot_width: u32,
    pub scale_format: Format,
    pub scales_per_line: u32,
}

/// A lane's register of scales, and the selectors that say which bytes of which lanes count.
pub(crate) struct Scales {
    pub register: Number,
    pub first_byte: u32,
    pub lane_in_quad: usize,
}

impl ScaledProduct {
    /// The entries of a factor of so many lines, from each lane's slots.
    fn factor<'a>(
        self,
        ty: Entry,
        lines: usize,
        slots: impl Iterator<Item = &'a [Number]>,
    ) -> Vec<Number> {
        let k = self.product.k;
        let slot = Entry::Unsigned(self.slot_width);
        let matrix = assemble(lines * k, slots, |lane, entry| {
            position(factor_place(lines, slot, lane, entry), k)
        });
        // An entry of 4 bits lies in the middle of a byte.
        let padding = (self.slot_width - ty.width()) / 4 * 2;
        matrix
            .iter()
            .map(|slot| slot.extract(padding, ty.width()))
            .collect()
    }

    /// The scales of each line in order. A quad has those of lines `i` and `i + 8` in adjacent lanes.
    fn scales(self, lines: usize, lanes: &[&Scales]) -> Result<Vec<Number>> {
        let &Scales {
            first_byte,
            lane_in_quad,
            ..
        } = lanes[0];
        let halves = lines / 8;
        let bytes = first_byte..first_byte + self.scales_per_line;
        if bytes.end > 4 || (lane_in_quad + 1) * halves > QUAD {
            return Err(broken("a selector of scales is out of range"));
        }
        let of_line = |line: usize| {
            let register = &lanes[QUAD * (line % 8) + lane_in_quad * halves + line / 8].register;
            bytes.clone().map(move |byte| register.extract(8 * byte, 8))
        };
        Ok((0..lines).flat_map(of_line).collect())
    }

    /// The fragments of A and B are whole slots. Gives the running lane's entries of D.
    pub fn multiply(
        self,
        cx: &mut OpContext<'_>,
        fragments: Fragments,
        scales: [Scales; 2],
        then: impl Then<Vec<Number>>,
    ) -> Step {
        let product = self.product;
        let share = |entries: usize| entries / WARP_SIZE as usize;
        let slot = Entry::Unsigned(self.slot_width);
        require_entries(&fragments.a, share(ROWS * product.k), slot, "A")?;
        require_entries(&fragments.b, share(COLUMNS * product.k), slot, "B")?;
        require_entries(&fragments.c, share(ROWS * COLUMNS), product.c, "C")?;
        let in_sums = |lane, entry| position(accumulator_place(lane, entry), COLUMNS);
        let compute = move |cx: &mut OpContext<'_>, lanes: &[&(Fragments, [Scales; 2])]| {
            let fragments = || lanes.iter().map(|(fragments, _)| fragments);
            let a = self.factor(product.a, ROWS, fragments().map(|lane| &lane.a[..]));
            let b = self.factor(product.b, COLUMNS, fragments().map(|lane| &lane.b[..]));
            let c = assemble(ROWS * COLUMNS, fragments().map(|lane| &lane.c[..]), in_sums);
            let scales = |side: usize| {
                lanes
                    .iter()
                    .map(|(_, scales)| &scales[side])
                    .collect::<Vec<_>>()
            };
            let of_a = self.scales(ROWS, &scales(0))?;
            let of_b = self.scales(COLUMNS, &scales(1))?;
            let format = self.scale_format;
            Ok(product.compute_scaled([&a, &b], [&of_a, &of_b], format, Some(&c), &mut cx.env))
        };
        Group::warp("mma").gather(cx, (fragments, scales), compute, move |cx, sums, lane| {
            then(
                cx,
                fragment_of(sums, share(ROWS * COLUMNS), |entry| in_sums(lane, entry)),
            )
        })
    }
}
