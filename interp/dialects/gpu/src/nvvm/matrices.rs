//! `ldmatrix`, `stmatrix`, `mma` and `wgmma`.

use mliri_ir::{Attr, Type};
use mliri_machine::plan::{OpView, Operand, Operands};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::{OpContext, Step};
use mliri_semantics::Number;

use super::copies::{commit, wait};
use crate::accumulators;
use crate::attributes::{amount, case, keyword};
use crate::hardware::groups::Queue;
use crate::hardware::matrix::{Entry, Product, unpack};
use crate::hardware::mma::{self, Fragments, Layout, Layouts};
use crate::hardware::tiles::{self, Orientation};
use crate::hardware::wgmma::{self, Descriptor, Left};
use crate::operands::{give_entries, pointer, unsigned};

pub(super) fn register(ops: &mut Ops) {
    const BYTES: &str = "matrices of bytes, which need Blackwell";
    ops.define("nvvm.ldmatrix", LoadTiles::prepare, LoadTiles::run)
        .partial(BYTES);
    ops.define("nvvm.stmatrix", StoreTiles::prepare, StoreTiles::run)
        .partial(BYTES);
    ops.define_on("nvvm.movmatrix", ["value"], |[tile], cx| {
        tiles::transpose(cx, unpack(&[cx.read(tile)?], 16)?, give_entries)
    });
    ops.define("nvvm.mma.sync", Mma::prepare, Mma::run);
    ops.add("nvvm.wgmma.fence.aligned", wgmma::fence);
    ops.add("nvvm.wgmma.commit.group.sync.aligned", |cx| {
        commit(cx, Queue::Wgmma)
    });
    ops.define(
        "nvvm.wgmma.wait.group.sync.aligned",
        |op| Ok(amount(op, "group")),
        |&pending, cx| wait(cx, Queue::Wgmma, pending),
    );
    ops.define("nvvm.wgmma.mma_async", Wgmma::prepare, Wgmma::run)
        .monitored_by(&accumulators::MONITOR)
        .partial("descriptors with a base offset");
}

/// The entries of this width that the registers hold, in order.
pub(super) fn entries(cx: &OpContext<'_>, registers: Operands, width: u32) -> Result<Vec<Number>> {
    unpack(&cx.read_each(registers)?, width)
}

/// The extents m, n and k of a product. One that is absurd stays so, and cannot overflow.
pub(super) fn shape(op: OpView<'_>) -> [usize; 3] {
    ["m", "n", "k"].map(|name| {
        let in_shape = op.attr("shape").and_then(|shape| shape.get(name));
        let extent = in_shape.or(op.attr(name)).and_then(Attr::as_u64);
        extent.unwrap_or(0).min(1 << 16) as usize
    })
}

/// The type of the entries that an attribute names.
pub(super) fn entry(op: OpView<'_>, name: &str) -> Result<Entry> {
    case(op, name, Entry::from_name)
}

/// Whether a load or a store transposes its tiles, whose entries must have 16 bits.
fn orientation(op: OpView<'_>) -> Result<Orientation> {
    case(op, "eltType", |ty| (ty == "b16").then_some(()))?;
    Ok(Orientation::transposed_if(keyword(op, "layout") == "col"))
}

/// `ldmatrix`: the warp loads tiles of 8x8 entries, whose rows its lanes name.
pub(super) struct LoadTiles {
    pub row: Operand,
    pub count: usize,
    pub orientation: Orientation,
}

impl LoadTiles {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            row: op.named("address")?,
            count: amount(op, "num") as usize,
            orientation: orientation(op)?,
        })
    }

    pub fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let row = pointer(cx, self.row)?;
        tiles::load(cx, row, self.count, self.orientation, give_entries)
    }
}

/// `stmatrix`: the inverse of `ldmatrix`, with one tile for each register.
pub(super) struct StoreTiles {
    pub row: Operand,
    pub values: Operands,
    pub orientation: Orientation,
}

impl StoreTiles {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            row: op.named("address")?,
            values: op.variadic("values")?,
            orientation: orientation(op)?,
        })
    }

    pub fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let row = pointer(cx, self.row)?;
        let entries = entries(cx, self.values, 16)?;
        tiles::store(cx, row, entries, self.orientation)
    }
}

/// The operands that hold a lane's fragments of A, B and C.
pub(super) struct Registers {
    a: Operands,
    b: Operands,
    c: Operands,
}

impl Registers {
    /// The op's groups `a`, `b` and `c`.
    pub fn named(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            a: op.variadic("a")?,
            b: op.variadic("b")?,
            c: op.variadic("c")?,
        })
    }

    /// Splits one list of operands, given how many entries of A, B and C a lane holds.
    pub fn split(operands: Operands, product: Product, [of_a, of_b, of_c]: [usize; 3]) -> Self {
        // Entries that are narrower than 32 bits share registers.
        let register_count = |entry_count: usize, entry: Entry| {
            entry_count * entry.width() as usize / entry.width().max(32) as usize
        };
        let (a, rest) = operands.split_at(register_count(of_a, product.a));
        let (b, rest) = rest.split_at(register_count(of_b, product.b));
        let (c, _) = rest.split_at(register_count(of_c, product.c));
        Self { a, b, c }
    }

    pub fn read(&self, cx: &OpContext<'_>, product: Product) -> Result<Fragments> {
        Ok(Fragments {
            a: entries(cx, self.a, product.a.width())?,
            b: entries(cx, self.b, product.b.width())?,
            c: entries(cx, self.c, product.c.width())?,
        })
    }
}

/// `mma.sync`: the warp computes `D = A × B + C`.
pub(super) struct Mma {
    pub product: Product,
    pub registers: Registers,
    pub layouts: Layouts,
}

impl Mma {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let registers = Registers::named(op)?;
        let product = product_of_warp(op)?;
        let layouts = Layouts {
            a: case(op, "layoutA", Layout::from_name)?,
            b: case(op, "layoutB", Layout::from_name)?,
        };
        Ok(Self {
            product,
            registers,
            layouts,
        })
    }

    pub fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let fragments = self.registers.read(cx, self.product)?;
        mma::multiply(cx, self.product, self.layouts, fragments, give_entries)
    }
}

/// The product that the attributes and the types of an `mma` describe.
pub(super) fn product_of_warp(op: OpView<'_>) -> Result<Product> {
    let a = entry(op, "multiplicandAPtxType")?;
    let b = entry(op, "multiplicandBPtxType")?;
    let first_of_c = op.variadic("c")?.iter().next();
    let c = accumulator_entry(first_of_c.map(|first| op.type_of(first)))?;
    Ok(Product {
        d: accumulator_entry(op.result_type()?.fields().and_then(<[_]>::first))?,
        saturates: keyword(op, "intOverflowBehavior") == "satfinite",
        is_xor: a == Entry::Unsigned(1) && keyword(op, "b1Op") != "and_popc",
        ..Product::new(shape(op), a, b, c)
    })
}

/// The entries of an accumulator whose registers have this type.
fn accumulator_entry(register: Option<&Type>) -> Result<Entry> {
    register
        .and_then(|ty| Entry::of(ty.lane()))
        .ok_or_else(|| Stop::invalid("an accumulator needs registers of numbers"))
}

/// `wgmma.mma_async`: the warpgroup multiplies two matrices in shared memory.
struct Wgmma {
    product: Product,
    a: Operand,
    b: Operand,
    is_a_transposed: bool,
    is_b_transposed: bool,
    /// The accumulator, unless `scaleD` says to start from zero.
    sums: Option<Operands>,
}

impl Wgmma {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let [a, b, d] = [
            entry(op, "typeA")?,
            entry(op, "typeB")?,
            entry(op, "typeD")?,
        ];
        let product = Product {
            saturates: keyword(op, "satfinite") == "satfinite",
            is_negated: keyword(op, "scaleA") != keyword(op, "scaleB"),
            ..Product::new(shape(op), a, b, d)
        };
        Ok(Self {
            product,
            a: op.named("a")?,
            b: op.named("b")?,
            is_a_transposed: keyword(op, "layoutA") == "col",
            is_b_transposed: keyword(op, "layoutB") == "row",
            sums: (keyword(op, "scaleD") == "one").then_some(op.variadic("sums")?),
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let a = unsigned(cx, self.a, "the descriptor of A")?;
        let a = Descriptor::decode(cx, a, self.is_a_transposed)?;
        let b = unsigned(cx, self.b, "the descriptor of B")?;
        let b = Descriptor::decode(cx, b, self.is_b_transposed)?;
        let sums = self
            .sums
            .map(|sums| entries(cx, sums, self.product.c.width()));
        wgmma::multiply(
            cx,
            self.product,
            Left::Shared(a),
            b,
            sums.transpose()?,
            give_entries,
        )
    }
}
