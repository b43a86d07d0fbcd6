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

    fn repeat_in_order(&mut self, order: &[u64], counts: &[u64]) -> Option<Bases> {
        let mut bases = Bases::new();
        for &axis in order {
            bases.extend(self.repeat(axis as usize, *counts.get(axis as usize)?)?);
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

impl Layout {
    fn of(layout: &Attr, shape: &[usize]) -> Option<Self> {
        // An older form has counts in place of bases, which are not followed here.
        let counts = parameter(layout, "CTASplitNum").and_then(numbers);
        if counts.is_some_and(|counts| counts.iter().any(|&count| count > 1)) {
            return None;
        }
        // These bases count the parts into which the blocks cut the tensor.
        let mut blocks = listed_bases(layout, "CGALayout").unwrap_or_default();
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
        let list = |key| numbers(parameter(layout, key)?);
        let bases = |key| listed_bases(layout, key);
        let mut tile = Tile(vec![1; shape.len()]);
        match &*layout.as_dialect()?.name {
            "ttg.linear" => Some(Self {
                registers: bases("register")?,
                threads: [bases("lane")?, bases("warp")?, bases("block")?].concat(),
            }),
            "ttg.blocked" => {
                let order = list("order")?;
                let registers = tile.repeat_in_order(&order, &list("sizePerThread")?)?;
                let lanes = tile.repeat_in_order(&order, &list("threadsPerWarp")?)?;
                let warps = tile.repeat_in_order(&order, &list("warpsPerCTA")?)?;
                Some(Self {
                    registers: [registers, tile.fill(shape)?].concat(),
                    threads: [lanes, warps].concat(),
                })
            }
            "ttg.nvidia_mma" if shape.len() == 2 => {
                const ROWS: usize = 0;
                const COLUMNS: usize = 1;
                let is_of_warpgroups = parameter(layout, "versionMajor")?.as_u64()? == 3;
                let columns = *list("instrShape")?.get(COLUMNS)?;
                let pair = tile.repeat(COLUMNS, 2)?;
                let lanes = [tile.repeat(COLUMNS, 4)?, tile.repeat(ROWS, 8)?].concat();
                let rest = [tile.repeat(ROWS, 2)?, tile.repeat(COLUMNS, columns / 8)?].concat();
                let order = if is_of_warpgroups { [0, 1] } else { [1, 0] };
                let warps = tile.repeat_in_order(&order, &list("warpsPerCTA")?)?;
                Some(Self {
                    registers: [pair, rest, tile.fill(shape)?].concat(),
                    threads: [lanes, warps].concat(),
                })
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

impl Owners {
    /// `None` before layouts are chosen, and for a layout that is not known.
    pub fn of(op: Op<'_>, ty: &Type) -> Option<Self> {
        let setting = |name| {
            let mut ancestors = std::iter::successors(Some(op), |op| op.parent());
            ancestors.find_map(|op| op.attr(name)?.as_u64())
        };
        let warps = setting("ttg.num-warps")? as u32;
        let blocks = setting("ttg.num-ctas").unwrap_or(1) as u32;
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
