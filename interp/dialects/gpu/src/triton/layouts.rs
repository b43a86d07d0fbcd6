//! Which thread of a program holds each lane of a tensor, by its layout.
//!
//! Every layout is linear over the bits of an index: each bit of a register's or a thread's number
//! flips some bits of the lane's row-major position. Triton calls those its *bases*.

use mliri_ir::{Attr, Op, Type, TypeKind};

use super::extents;
use crate::hardware::WARP_SIZE;

/// For each bit of a number, the index along each dimension that it stands for.
type Bases = Vec<Vec<u64>>;

/// The bases of the registers, and those of the threads with the lane's bits lowest. In a program
/// of several blocks, the threads of each are numbered after those of the block before.
struct Layout {
    registers: Bases,
    threads: Bases,
}

/// One of the matrices of a product.
#[derive(Clone, Copy)]
enum Matrix {
    Sums,
    Factor {
        contracted: usize,
        /// How many adjacent entries along that axis a thread holds.
        run: u64,
    },
}

/// One parameter of a layout. Most layouts are written as a dictionary, `<{…}>`.
pub(super) fn parameter<'a>(layout: &'a Attr, key: &str) -> Option<&'a Attr> {
    let in_dictionary = || layout.as_dialect()?.parameters.first()?.value.get(key);
    layout.get(key).or_else(in_dictionary)
}

fn numbers(attr: &Attr) -> Option<Vec<u64>> {
    attr.as_array()?.iter().map(Attr::as_u64).collect()
}

/// Builds bases by repeating a tile along one dimension after another.
struct Tile(Vec<u64>);

impl Tile {
    fn repeat(&mut self, axis: usize, count: u64) -> Option<Bases> {
        let mut bases = Bases::new();
        for _ in 0..count.checked_ilog2()? {
            let mut basis = vec![0; self.0.len()];
            *basis.get_mut(axis)? = self.0[axis];
            self.0[axis] = self.0[axis].checked_mul(2)?;
            bases.push(basis);
        }
        Some(bases)
    }

    /// The bases of so many holders of the same lanes.
    fn copy(&self, count: u64) -> Option<Bases> {
        Some(vec![vec![0; self.0.len()]; count.checked_ilog2()? as usize])
    }

    /// Along the axis that a factor contracts, if there is one, the holders have copies.
    fn repeat_in_order(
        &mut self,
        order: &[u64],
        counts: &[u64],
        contracted: Option<usize>,
    ) -> Option<Bases> {
        let mut bases = Bases::new();
        for &axis in order {
            let axis = axis as usize;
            let count = *counts.get(axis)?;
            if Some(axis) == contracted {
                bases.extend(self.copy(count)?);
            } else {
                bases.extend(self.repeat(axis, count)?);
            }
        }
        Some(bases)
    }

    /// The registers that cover the rest of a tensor.
    fn fill(&mut self, shape: &[usize]) -> Option<Bases> {
        let mut bases = Bases::new();
        for (axis, &extent) in shape.iter().enumerate() {
            bases.extend(self.repeat(axis, (extent as u64 / self.0[axis]).max(1))?);
        }
        Some(bases)
    }
}

fn listed_bases(layout: &Attr, key: &str) -> Option<Bases> {
    let bases = parameter(layout, key)?.as_array()?;
    bases.iter().map(numbers).collect()
}

/// These bases count the parts into which the blocks cut a tensor.
fn bases_of_blocks(layout: &Attr, rank: usize) -> Option<Bases> {
    let list = |key| numbers(parameter(layout, key)?);
    let Some(parts) = list("CTASplitNum") else {
        return Some(listed_bases(layout, "CGALayout").unwrap_or_default());
    };
    // Triton 3.6 has counts. Along each axis, the blocks beyond the parts hold copies.
    let blocks = list("CTAsPerCGA")?;
    let mut tile = Tile(vec![1; rank]);
    let mut bases = Bases::new();
    for axis in list("CTAOrder")? {
        let axis = axis as usize;
        let copies = blocks.get(axis)?.checked_div(*parts.get(axis)?)?;
        bases.extend(tile.repeat(axis, parts[axis])?);
        bases.extend(tile.copy(copies)?);
    }
    Some(bases)
}

impl Layout {
    fn of(layout: &Attr, shape: &[usize]) -> Option<Self> {
        let mut blocks = bases_of_blocks(layout, shape.len())?;
        let mut part = shape.to_vec();
        for (axis, extent) in part.iter_mut().enumerate() {
            let furthest = blocks.iter().filter_map(|basis| basis.get(axis)).max();
            let parts = furthest.map_or(1, |index| index.saturating_mul(2).max(1));
            *extent = (*extent / parts as usize).max(1);
        }
        for basis in &mut blocks {
            for (index, &extent) in basis.iter_mut().zip(&part) {
                *index = index.checked_mul(extent as u64)?;
            }
        }
        let mut layout = Self::in_block(layout, &part)?;
        for basis in layout.registers.iter_mut().chain(&mut layout.threads) {
            for (index, &extent) in basis.iter_mut().zip(&part) {
                *index %= extent as u64;
            }
        }
        layout.threads.extend(blocks);
        Some(layout)
    }

    /// The layout of one block's part of a tensor.
    fn in_block(layout: &Attr, shape: &[usize]) -> Option<Self> {
        let bases = |key| listed_bases(layout, key);
        let number = |key| parameter(layout, key)?.as_u64();
        match &*layout.as_dialect()?.name {
            "ttg.linear" | "ttg.generic_linear" => Some(Self {
                registers: bases("register")?,
                threads: [bases("lane")?, bases("warp")?, bases("block")?].concat(),
            }),
            "ttg.blocked" => Self::blocked(layout, shape, None),
            "ttg.nvidia_mma" => Self::of_matrix_unit(layout, shape, Matrix::Sums),
            "ttg.dot_op" => {
                let parent = parameter(layout, "parent")?;
                let is_left = number("opIdx")? == 0;
                let contracted = shape.len().checked_sub(if is_left { 1 } else { 2 })?;
                if !bases_of_blocks(parent, shape.len())?.is_empty() {
                    return None;
                }
                match &*parent.as_dialect()?.name {
                    "ttg.blocked" => Self::blocked(parent, shape, Some(contracted)),
                    "ttg.nvidia_mma" => {
                        let run = number("kWidth")?;
                        Self::of_matrix_unit(parent, shape, Matrix::Factor { contracted, run })
                    }
                    _ => None,
                }
            }
            "ttg.slice" => {
                let axis = parameter(layout, "dim")?.as_u64()? as usize;
                let (before, after) = shape.split_at_checked(axis)?;
                let mut parent = Self::of(
                    parameter(layout, "parent")?,
                    &[before, &[1], after].concat(),
                )?;
                for basis in parent.registers.iter_mut().chain(&mut parent.threads) {
                    (axis < basis.len()).then(|| basis.remove(axis))?;
                }
                Some(parent)
            }
            _ => None,
        }
    }

    /// Each thread has all of the axis that a factor contracts.
    fn blocked(layout: &Attr, shape: &[usize], contracted: Option<usize>) -> Option<Self> {
        let list = |key| numbers(parameter(layout, key)?);
        let order = list("order")?;
        let mut tile = Tile(vec![1; shape.len()]);
        let registers = tile.repeat_in_order(&order, &list("sizePerThread")?, contracted)?;
        let lanes = tile.repeat_in_order(&order, &list("threadsPerWarp")?, contracted)?;
        let warps = tile.repeat_in_order(&order, &list("warpsPerCTA")?, contracted)?;
        Some(Self {
            registers: [registers, tile.fill(shape)?].concat(),
            threads: [lanes, warps].concat(),
        })
    }

    /// The fragments of `mma` and `wgmma`: four lanes share each of eight lines, and each has a run
    /// of it. The first axes, if there are more than two, count the matrices of a batch.
    fn of_matrix_unit(layout: &Attr, shape: &[usize], matrix: Matrix) -> Option<Self> {
        let list = |key| numbers(parameter(layout, key)?);
        let rows = shape.len().checked_sub(2)?;
        let columns = rows + 1;
        let instruction = list("instrShape")?;
        let (along, run, contracted) = match matrix {
            Matrix::Sums => (columns, 2, None),
            Matrix::Factor { contracted, run } => (contracted, run, Some(contracted)),
        };
        let across = if along == rows { columns } else { rows };
        let mut tile = Tile(vec![1; shape.len()]);
        let mut registers = tile.repeat(along, run)?;
        let lanes = [tile.repeat(along, 4)?, tile.repeat(across, 8)?].concat();
        for axis in [rows, columns] {
            if Some(axis) != contracted {
                registers.extend(tile.repeat(axis, instruction.get(axis)? / 8)?);
            }
        }
        let mut order: Vec<_> = (0..shape.len() as u64).rev().collect();
        // The warps of a warpgroup lie one below the other.
        if parameter(layout, "versionMajor")?.as_u64()? == 3 {
            order.swap(0, 1);
        }
        let warps = tile.repeat_in_order(&order, &list("warpsPerCTA")?, contracted)?;
        Some(Self {
            registers: [registers, tile.fill(shape)?].concat(),
            threads: [lanes, warps].concat(),
        })
    }
}

/// The bits of a row-major position that a basis flips. One that lies outside the tensor flips
/// none.
fn flattened(basis: &[u64], shape: &[usize]) -> u64 {
    let indices = basis.iter().zip(shape);
    indices.fold(0, |position, (&index, &extent)| {
        position * extent as u64 + index % extent as u64
    })
}

/// The threads that hold the lanes of a tensor, or a scalar.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Owners {
    /// For each bit of a lane's position, the bits of the thread's number that it flips.
    by_position_bit: Vec<u32>,
    /// Threads whose numbers differ only in these bits hold copies. The lowest of them stores.
    pub copies: u32,
}

/// An attribute of the module around an op.
fn setting(op: Op<'_>, name: &str) -> Option<u64> {
    let mut ancestors = std::iter::successors(Some(op), |op| op.parent());
    ancestors.find_map(|op| op.attr(name)?.as_u64())
}

/// Whether the compiler has chosen the threads that hold a value of this type.
pub(super) fn is_chosen(op: Op<'_>, ty: &Type) -> bool {
    let has_layout = match ty.kind() {
        // Gluon's own layouts ask the compiler to choose one.
        TypeKind::Tensor { encoding, .. } => encoding
            .as_ref()
            .is_some_and(|layout| !layout.to_string().contains("#gluon.")),
        _ => true,
    };
    has_layout && setting(op, "ttg.num-warps").is_some()
}

impl Owners {
    /// `None` before layouts are chosen, and for a layout that is not known.
    pub fn of(op: Op<'_>, ty: &Type) -> Option<Self> {
        let warps = setting(op, "ttg.num-warps")? as u32;
        let blocks = setting(op, "ttg.num-ctas").unwrap_or(1) as u32;
        let threads = blocks.checked_mul(warps)?.checked_mul(WARP_SIZE)?;
        match ty.kind() {
            TypeKind::Tensor { encoding, .. } => Self::of_tensor(encoding.as_ref()?, &extents(ty)),
            _ => Some(Self {
                by_position_bit: Vec::new(),
                copies: threads.checked_sub(1)?,
            }),
        }
    }

    fn of_tensor(layout: &Attr, shape: &[usize]) -> Option<Self> {
        let lanes = shape.iter().copied().try_fold(1, usize::checked_mul)?;
        let layout = Layout::of(layout, shape).filter(|_| lanes.is_power_of_two())?;
        let mut owners = Self {
            by_position_bit: vec![0; lanes.ilog2() as usize],
            copies: 0,
        };
        let mut covered = 0;
        let registers = layout.registers.iter().map(|basis| (basis, Some(0)));
        let threads = layout
            .threads
            .iter()
            .zip((0..).map(|bit| 1_u32.checked_shl(bit)));
        for (basis, thread_bit) in registers.chain(threads) {
            match flattened(basis, shape) {
                0 => owners.copies |= thread_bit?,
                bit if bit.is_power_of_two() && covered & bit == 0 => {
                    covered |= bit;
                    owners.by_position_bit[bit.ilog2() as usize] = thread_bit?;
                }
                _ => return None,
            }
        }
        (covered == lanes as u64 - 1).then_some(owners)
    }

    /// The lowest thread that holds a lane.
    pub fn thread(&self, lane: usize) -> u32 {
        let bits = self.by_position_bit.iter().enumerate();
        bits.filter(|(bit, _)| lane >> bit & 1 != 0)
            .fold(0, |thread, (_, flipped)| thread ^ flipped)
    }

    /// Whether lanes that differ only along this axis are in one warp.
    pub fn keeps_axis_in_warp(&self, shape: &[usize], axis: usize) -> bool {
        let stride: usize = shape[axis + 1..].iter().product();
        let mut steps = (0..shape[axis].ilog2()).map(|bit| stride << bit);
        steps.all(|step| self.thread(step) < WARP_SIZE)
    }
}
