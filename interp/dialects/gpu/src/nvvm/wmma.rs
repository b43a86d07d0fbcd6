//! `nvvm.wmma.*`: loads, stores and products of matrices whose fragments have no stated layout.

use mliri_machine::plan::{OpView, Operand, Operands};
use mliri_machine::registry::Ops;
use mliri_machine::stop::Result;
use mliri_machine::{OpContext, Step};
use mliri_semantics::Number;
use mliri_semantics::float::Format;

use super::matrices::{Registers, entries, entry, shape};
use crate::attributes::{case, keyword};
use crate::hardware::matrix::{Entry, Product};
use crate::hardware::wmma::{self, Matrix, Tile};
use crate::operands::{give_entries, optional_unsigned, pointer};

/// A factor of `f16` has this many entries in each lane, whatever its shape: some are there twice
/// or more.
const HALVES_PER_LANE: usize = 16;

pub(super) fn register(ops: &mut Ops) {
    ops.define("nvvm.wmma.load", Load::prepare, Load::run);
    ops.define("nvvm.wmma.store", Store::prepare, Store::run);
    ops.define("nvvm.wmma.mma", Multiply::prepare, Multiply::run);
}

/// The part that a matrix has in `A × B + C`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    A,
    B,
    Accumulator,
}

impl Role {
    pub fn from_name(name: &str) -> Option<Self> {
        match name {
            "a" => Some(Self::A),
            "b" => Some(Self::B),
            "c" | "d" => Some(Self::Accumulator),
            _ => None,
        }
    }
}

/// What each lane holds of a matrix.
#[derive(Clone, Copy)]
pub(super) struct Fragment {
    matrix: Matrix,
    /// The entries in a lane's registers, with those that are repeated.
    entry_count: usize,
}

impl Fragment {
    pub fn new([m, n, k]: [usize; 3], role: Role, entry: Entry) -> Result<Self> {
        let shape = match role {
            Role::A => [m, k],
            Role::B => [k, n],
            Role::Accumulator => [m, n],
        };
        let matrix = Matrix::new(shape, entry, role == Role::Accumulator)?;
        let entry_count = match (role, entry) {
            (Role::A | Role::B, Entry::Float(Format::F16)) => HALVES_PER_LANE,
            _ => matrix.share(),
        };
        Ok(Self {
            matrix,
            entry_count,
        })
    }
}

/// The operands that say where a matrix lies in memory.
pub(super) struct Place {
    pub address: Operand,
    /// With no stride, the rows or columns are adjacent.
    pub stride: Option<Operand>,
    pub is_by_columns: bool,
}

impl Place {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            address: op.named("address")?,
            stride: op.optional("stride")?,
            is_by_columns: keyword(op, "layout") == "col",
        })
    }

    fn tile(&self, cx: &OpContext<'_>, matrix: Matrix) -> Result<Tile> {
        let [rows, columns] = matrix.shape();
        let line_length = if self.is_by_columns { rows } else { columns };
        Ok(Tile {
            start: pointer(cx, self.address)?,
            stride: optional_unsigned(cx, self.stride, "the stride")?.unwrap_or(line_length as u64),
            is_by_columns: self.is_by_columns,
        })
    }
}

pub(super) struct Load {
    pub fragment: Fragment,
    pub place: Place,
}

impl Load {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let role = case(op, "frag", Role::from_name)?;
        Ok(Self {
            fragment: Fragment::new(shape(op), role, entry(op, "eltype")?)?,
            place: Place::prepare(op)?,
        })
    }

    pub fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let Fragment {
            matrix,
            entry_count,
        } = self.fragment;
        let tile = self.place.tile(cx, matrix)?;
        wmma::load(
            cx,
            matrix,
            tile,
            move |cx: &mut OpContext<'_>, distinct: Vec<Number>| {
                let repeated = distinct.iter().cycle().take(entry_count);
                give_entries(cx, repeated.cloned().collect())
            },
        )
    }
}

pub(super) struct Store {
    pub fragment: Fragment,
    pub place: Place,
    pub values: Operands,
}

impl Store {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            fragment: Fragment::new(shape(op), Role::Accumulator, entry(op, "eltype")?)?,
            place: Place::prepare(op)?,
            values: op.variadic("values")?,
        })
    }

    pub fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let matrix = self.fragment.matrix;
        let tile = self.place.tile(cx, matrix)?;
        let entries = entries(cx, self.values, matrix.entry.width())?;
        wmma::store(cx, matrix, tile, entries)
    }
}

/// `wmma.mma`: the warp computes `A × B + C`, from the registers of the three in order.
pub(super) struct Multiply {
    product: Product,
    registers: Registers,
    /// How many entries of A, B and C a lane holds, without those that are repeated.
    distinct_counts: [usize; 3],
}

impl Multiply {
    pub fn new(product: Product, operands: Operands) -> Result<Self> {
        let shape = [product.m, product.n, product.k];
        let fragments = [
            Fragment::new(shape, Role::A, product.a)?,
            Fragment::new(shape, Role::B, product.b)?,
            Fragment::new(shape, Role::Accumulator, product.c)?,
        ];
        let entry_counts = fragments.map(|fragment| fragment.entry_count);
        Ok(Self {
            product,
            registers: Registers::split(operands, product, entry_counts),
            distinct_counts: fragments.map(|fragment| fragment.matrix.share()),
        })
    }

    /// Despite their names, `eltypeA` is the type of both factors, and `eltypeB` that of the sums.
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let factors = case(op, "eltypeA", |ty| {
            Entry::from_name(ty).filter(|_| ty != "b1")
        })?;
        let product = Product::new(shape(op), factors, factors, entry(op, "eltypeB")?);
        Self::new(product, op.variadic("values")?)
    }

    pub fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let mut fragments = self.registers.read(cx, self.product)?;
        let [of_a, of_b, of_c] = self.distinct_counts;
        fragments.a.truncate(of_a);
        fragments.b.truncate(of_b);
        fragments.c.truncate(of_c);
        wmma::multiply(cx, self.product, fragments, give_entries)
    }
}
