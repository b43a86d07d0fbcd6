//! `tcgen05.mma`: products into tensor memory, which may be sparse, scaled or weight-stationary.
//!
//! In a pair, each block has half of the rows of A and D, and half of the columns of B.

use mliri_machine::OpContext;
use mliri_machine::stop::{Result, Stop};
use mliri_semantics::Number;
use mliri_semantics::float::Format;

pub(crate) use super::column_mask::ColumnMask;
use super::memory::{Cell, LANES};
use super::{Blocks, Class, descriptor, issue};
use crate::hardware::broken;
use crate::hardware::factors::{Factors, ScaleValues};
use crate::hardware::matrix::{Entry, Product};
use crate::hardware::sparsity::{CODE_WIDTH, Steps, chunk_length};

/// One instruction takes this many bits of each row of A.
const ROW_BITS: usize = 256;
/// Narrow floats that are not packed lie in shared memory as 16 of them in each 16 bytes.
const PADDED_RUN: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    F16,
    Tf32,
    I8,
    /// `f8f6f4` and `mxf8f6f4`, whose entries each take a byte.
    Bytes,
    /// `mxf4` and `mxf4nvf4`, whose entries are packed.
    Nibbles,
}

impl Kind {
    pub fn from_name(name: &str) -> Option<Self> {
        Some(match name {
            "f16" => Self::F16,
            "tf32" => Self::Tf32,
            "i8" => Self::I8,
            "f8f6f4" | "mxf8f6f4" => Self::Bytes,
            "mxf4" | "mxf4nvf4" => Self::Nibbles,
            _ => return None,
        })
    }

    /// The type of A or B, by its number in the instruction descriptor.
    fn factor(self, number: u64) -> Option<Entry> {
        Some(Entry::Float(match (self, number) {
            (Self::Tf32, 2) => return Some(Entry::Tf32),
            (Self::I8, 0) => return Some(Entry::Unsigned(8)),
            (Self::I8, 1) => return Some(Entry::Signed(8)),
            (Self::F16, 0) => Format::F16,
            (Self::F16, 1) => Format::BF16,
            (Self::Bytes, 0) => Format::F8E4M3FN,
            (Self::Bytes, 1) => Format::F8E5M2,
            (Self::Bytes, 3) => Format::F6E2M3FN,
            (Self::Bytes, 4) => Format::F6E3M2FN,
            (Self::Bytes, 5) | (Self::Nibbles, 1) => Format::F4E2M1FN,
            _ => return None,
        }))
    }

    /// The bits that an entry takes in a row.
    fn slot_width(self) -> u32 {
        match self {
            Self::Nibbles => 4,
            Self::I8 | Self::Bytes => 8,
            Self::F16 => 16,
            Self::Tf32 => 32,
        }
    }
}

/// Where A is.
#[derive(Clone, Copy)]
pub(crate) enum Left {
    /// By its descriptor.
    Shared(u64),
    /// By its address.
    TensorMemory(u64),
}

/// The scales of A and of B, in tensor memory.
#[derive(Clone, Copy)]
pub(crate) struct Scales {
    pub addresses: [u64; 2],
    /// How many entries along `k` share one.
    pub block: usize,
}

/// The operands of one instruction.
pub(crate) struct Mma {
    pub blocks: Blocks,
    pub kind: Kind,
    pub d: u64,
    pub a: Left,
    pub b: u64,
    pub instruction: u64,
    /// `enable-input-d`.
    pub accumulates: bool,
    pub scales: Option<Scales>,
    /// `.sp`: the address of the metadata of A.
    pub metadata: Option<u64>,
    /// Present for `.ws`.
    pub column_mask: Option<ColumnMask>,
    /// A bit for each lane of each block that keeps its sums. Empty if none does.
    pub disabled_lanes: Vec<u64>,
}

impl Mma {
    /// Some bits of the instruction descriptor.
    fn field(&self, first: u32, width: u32) -> u64 {
        self.instruction >> first & ((1 << width) - 1)
    }

    fn block_count(&self) -> usize {
        if self.blocks == Blocks::Pair { 2 } else { 1 }
    }

    /// The entries of a row of A that one instruction reads.
    fn stored_depth(&self) -> usize {
        ROW_BITS / self.kind.slot_width() as usize
    }

    /// The product that one block computes.
    fn product(&self) -> Result<Product> {
        if self.kind == Kind::Nibbles && self.field(31, 1) == 1 {
            return Err(Stop::unsupported("a tcgen05.mma that has K = 96"));
        }
        let sums = match (self.scales, self.kind, self.field(4, 2)) {
            (None, Kind::I8, 2) => Some(Entry::Signed(32)),
            (None, Kind::F16 | Kind::Bytes, 0) => Some(Entry::Float(Format::F16)),
            (Some(_), ..) | (None, Kind::F16 | Kind::Bytes | Kind::Tf32, 1) => {
                Some(Entry::Float(Format::F32))
            }
            _ => None,
        };
        let [a, b] = [7, 10].map(|first| self.kind.factor(self.field(first, 3)));
        let m = 16 * self.field(24, 5) as usize / self.block_count();
        let n = 8 * self.field(17, 6) as usize;
        let k = self.stored_depth() << u32::from(self.metadata.is_some());
        let is_shape = if self.column_mask.is_some() {
            matches!((m, n), (32 | 64 | 128, 64 | 128 | 256))
        } else {
            matches!((m, n), (64 | 128, 8..=256)) && n.is_multiple_of(8 * self.block_count())
        };
        let agrees_on_sparsity = (self.field(2, 1) == 1) == self.metadata.is_some();
        match (a, b, sums) {
            _ if self.scales.is_some() && m == 64 && self.blocks == Blocks::Pair => Err(
                Stop::unsupported("a scaled tcgen05.mma of 128 rows for a pair of blocks"),
            ),
            (Some(a), Some(b), Some(sums)) if is_shape && agrees_on_sparsity => Ok(Product {
                saturates: self.field(3, 1) == 1,
                is_negated: self.field(13, 1) != self.field(14, 1),
                ..Product::new([m, n, k], a, b, sums)
            }),
            _ => Err(broken(format!(
                "{:#x} is no instruction descriptor for this tcgen05.mma",
                self.instruction
            ))),
        }
    }

    /// Into how many parts the columns of D are cut, so that its rows fill the lanes (PTX ISA,
    /// "Data Path Layout Organization"). Each part has the next lanes.
    fn parts(&self, product: Product) -> usize {
        if self.blocks == Blocks::Pair || self.column_mask.is_some() {
            LANES as usize / product.m
        } else {
            1
        }
    }

    /// The lane of a row, in the first part. If 64 rows are all, they use half the lanes of each
    /// warp.
    fn lane(&self, product: Product, row: usize) -> usize {
        if product.m == 64 && self.parts(product) == 1 {
            row / 16 * 32 + row % 16
        } else {
            row
        }
    }

    /// The runs of cells that hold D, in row-major order, and their length.
    fn runs_of_d(&self, product: Product, rank: u32) -> (Vec<Cell>, usize) {
        let parts = self.parts(product);
        let first = Cell::at(rank, self.d);
        let mut runs = Vec::new();
        for row in 0..product.m {
            let lane = self.lane(product, row);
            runs.extend((0..parts).map(|part| first.moved(lane + part * product.m, 0)));
        }
        (runs, product.n / parts)
    }

    fn read_shared(
        &self,
        cx: &mut OpContext<'_>,
        (bits, is_transposed): (u64, bool),
        rank: u32,
        entry: Entry,
        [lines, k]: [usize; 2],
    ) -> Result<Vec<Number>> {
        let source = descriptor(cx, bits, is_transposed, rank)?;
        let slots = source.read(cx, Entry::Unsigned(self.kind.slot_width()), 0..lines, k)?;
        let width = entry.width();
        if width == self.kind.slot_width() {
            return Ok(slots);
        }
        if is_transposed {
            return Err(Stop::unsupported(
                "a transposed factor of 4 or 6 bits in tcgen05.mma",
            ));
        }
        let unpad = |bytes: &[Number]| {
            let run = bytes
                .iter()
                .fold(Number::zero(0), |low, byte| low.concat(byte));
            (0..PADDED_RUN as u32).map(move |index| run.extract(index * width, width))
        };
        Ok(slots.chunks(PADDED_RUN).flat_map(unpad).collect())
    }

    fn read_a(&self, cx: &mut OpContext<'_>, product: Product, rank: u32) -> Result<Vec<Number>> {
        let address = match self.a {
            Left::Shared(bits) => {
                let source = (bits, self.field(15, 1) == 1);
                let extents = [product.m, self.stored_depth()];
                return self.read_shared(cx, source, rank, product.a, extents);
            }
            Left::TensorMemory(_) if self.column_mask.is_some() && self.parts(product) > 1 => {
                return Err(Stop::unsupported(
                    "a tcgen05.mma.ws of fewer than 128 rows whose A is in tensor memory",
                ));
            }
            Left::TensorMemory(address) => address,
        };
        let width = product.a.width();
        // An entry of 4 bits lies in the middle of its byte.
        let padding = if (self.kind, width) == (Kind::Bytes, 4) {
            2
        } else {
            0
        };
        let mut entries = Vec::new();
        for row in 0..product.m {
            let first = Cell::at(rank, address).moved(self.lane(product, row), 0);
            for cell in first.load(cx, ROW_BITS / 32)? {
                let slots = (0..32).step_by(self.kind.slot_width() as usize);
                entries.extend(slots.map(|slot| cell.extract(slot + padding, width)));
            }
        }
        Ok(entries)
    }

    /// The columns of B that the blocks have between them.
    fn read_b(&self, cx: &mut OpContext<'_>, product: Product) -> Result<Vec<Number>> {
        let mask = self.column_mask.unwrap_or_default();
        let source = (self.b, self.field(16, 1) == 1);
        let share = [product.n / self.block_count() + mask.shift(), product.k];
        let mut b = Vec::new();
        for rank in self.blocks.ranks(cx)? {
            b.extend(self.read_shared(cx, source, rank, product.b, share)?);
        }
        b.drain(..mask.shift() * product.k);
        let part_length = product.n / self.parts(product);
        for (column, entries) in b.chunks_mut(product.k).enumerate() {
            if mask.masks(column / part_length, column % part_length) {
                entries.fill(Number::zero(product.b.width()));
            }
        }
        Ok(b)
    }

    /// Where the stored entries of a sparse A lie.
    fn read_steps(
        &self,
        cx: &mut OpContext<'_>,
        product: Product,
        metadata: Cell,
    ) -> Result<Steps> {
        if product.m != LANES as usize || self.kind == Kind::Tf32 {
            return Err(Stop::unsupported(
                "a sparse tcgen05.mma on tf32, or with fewer than 128 rows in a block",
            ));
        }
        let chunks = product.k / chunk_length(self.kind.slot_width());
        let selector = if self.kind == Kind::F16 {
            self.field(0, 2) as usize
        } else {
            0
        };
        let codes = read_metadata(
            cx,
            metadata.moved(0, selector),
            chunks,
            self.kind.slot_width(),
        )?;
        Steps::decode(&codes, self.kind.slot_width(), product.k, false)
    }

    /// The scales of each line of a factor, in order. Line `i` has them in lane `i % 32` of each
    /// warp's lanes, in column `i / 32`, from the byte that the instruction descriptor names.
    fn read_scales(
        cx: &mut OpContext<'_>,
        first: Cell,
        lines: usize,
        bytes: std::ops::Range<u32>,
    ) -> Result<Vec<Number>> {
        if bytes.end > 4 {
            return Err(broken("the scales of a tcgen05.mma reach past their cell"));
        }
        let mut scales = Vec::new();
        for line in 0..lines {
            let cell = first.moved(line % 32, line / 32).load(cx, 1)?;
            scales.extend(bytes.clone().map(|byte| cell[0].extract(8 * byte, 8)));
        }
        Ok(scales)
    }

    /// The scales of A and of B, if the product has any.
    fn read_both_scales(
        &self,
        cx: &mut OpContext<'_>,
        product: Product,
        rank: u32,
    ) -> Result<Option<ScaleValues>> {
        let Some(Scales { addresses, block }) = self.scales else {
            return Ok(None);
        };
        let bytes = |first: u32| {
            let first = self.field(first, 2) as u32;
            first..first + (self.stored_depth() / block).max(1) as u32
        };
        let [of_a, of_b] = addresses.map(|address| Cell::at(rank, address));
        let of_a = Self::read_scales(cx, of_a, product.m, bytes(29))?;
        let of_b = Self::read_scales(cx, of_b, product.n, bytes(4))?;
        let format = match self.field(23, 1) {
            0 => Format::F8E4M3FN,
            _ => Format::F8E8M0FNU,
        };
        Ok(Some(ScaleValues { of_a, of_b, format }))
    }

    fn compute(
        &self,
        cx: &mut OpContext<'_>,
        product: Product,
        rank: u32,
        [a, b]: [&[Number]; 2],
        sums: Option<&[Number]>,
    ) -> Result<Vec<Number>> {
        let scales = self.read_both_scales(cx, product, rank)?;
        let metadata = self.metadata.map(|address| Cell::at(rank, address));
        let steps = metadata.map(|metadata| self.read_steps(cx, product, metadata));
        let factors = Factors {
            a,
            b,
            scales,
            steps: steps.transpose()?,
        };
        Ok(factors.multiply(product, sums, &mut cx.env))
    }

    fn is_disabled(&self, block: usize, lane: u32) -> bool {
        let word = self.disabled_lanes.get(4 * block + lane as usize / 32);
        word.is_some_and(|word| word >> (lane % 32) & 1 == 1)
    }

    pub fn issue(&self, cx: &mut OpContext<'_>) -> Result<()> {
        let product = self.product()?;
        let ranks = self.blocks.ranks(cx)?;
        let class = Class::Product {
            sums: Cell::at(ranks.start, self.d),
            shape: [product.m, product.n],
        };
        issue(cx, class, |cx| {
            let b = self.read_b(cx, product)?;
            for (block, rank) in ranks.enumerate() {
                let a = self.read_a(cx, product, rank)?;
                let (runs, length) = self.runs_of_d(product, rank);
                let mut sums = Vec::new();
                for run in runs.iter().filter(|_| self.accumulates) {
                    let cells = run.load(cx, length)?;
                    sums.extend(cells.iter().map(|cell| cell.extract(0, product.c.width())));
                }
                let sums = self.accumulates.then_some(&sums[..]);
                let sums = self.compute(cx, product, rank, [&a, &b], sums)?;
                for (run, sums) in runs.iter().zip(sums.chunks(length)) {
                    if !self.is_disabled(block, run.lane) {
                        run.store(cx, sums)?;
                    }
                }
            }
            Ok(())
        })
    }
}

/// The codes of a sparse A of 128 rows, in row-major order. A lane has those of its own row; but
/// for entries of 16 bits, lanes `i` and `i + 8` each have half the codes of both their rows.
pub(crate) fn read_metadata(
    cx: &mut OpContext<'_>,
    first: Cell,
    chunks: usize,
    slot_width: u32,
) -> Result<Vec<Number>> {
    let mut codes = Vec::new();
    for row in 0..LANES as usize {
        for chunk in 0..chunks {
            let (lane, code) = if slot_width == 16 {
                let lane = row / 16 * 16 + chunk / 4 % 2 * 8 + row % 8;
                (lane, row / 8 % 2 * 4 + chunk % 4)
            } else {
                (row, chunk % 8)
            };
            let cells = first.moved(lane, chunk / 8).load(cx, 1)?;
            codes.push(cells[0].extract(code as u32 * CODE_WIDTH, CODE_WIDTH));
        }
    }
    Ok(codes)
}
