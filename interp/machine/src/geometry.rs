//! The shape of a launch, and a thread's place in it. Everything is numbered along x, then y, then
//! z.

use std::array::from_fn;
use std::fmt;

use crate::stop::{Result, Stop};

const MAX_BLOCK_THREADS: u64 = 1024;
const MAX_CLUSTER_BLOCKS: u64 = 16;
const MAX_THREADS: u64 = 1 << 30;

/// A bit for each lane of a subgroup.
pub type LaneMask = u64;

/// How many lanes a subgroup, or warp, has: a power of two up to 64.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SubgroupSize {
    log2: u8,
}

impl Default for SubgroupSize {
    /// That of NVIDIA's GPUs.
    fn default() -> Self {
        Self { log2: 5 }
    }
}

impl SubgroupSize {
    pub fn new(lanes: u32) -> Option<Self> {
        let is_valid = lanes.is_power_of_two() && lanes <= LaneMask::BITS;
        is_valid.then(|| Self {
            log2: lanes.ilog2() as u8,
        })
    }

    #[inline]
    pub fn lanes(self) -> u32 {
        1 << self.log2
    }

    /// Of the thread with this number in its block.
    #[inline]
    pub(crate) fn warp_of(self, thread: u32) -> u32 {
        thread >> self.log2
    }

    #[inline]
    pub(crate) fn lane_of(self, thread: u32) -> u32 {
        thread & (self.lanes() - 1)
    }

    /// The number in its block of a warp's first thread.
    #[inline]
    pub(crate) fn first_of(self, warp: u32) -> u32 {
        warp << self.log2
    }

    /// The lanes that a warp has in a block of this many threads.
    #[inline]
    pub(crate) fn mask_of(self, warp: u32, threads: u32) -> LaneMask {
        let count = self.lanes().min(threads - self.first_of(warp));
        LaneMask::MAX >> (LaneMask::BITS - count)
    }
}

/// How many threads run a kernel, and how they are grouped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Launch {
    /// In blocks.
    pub grid: [u32; 3],
    /// In threads.
    pub block: [u32; 3],
    /// In blocks.
    pub cluster: [u32; 3],
    /// The size of each block's dynamic shared memory.
    pub shared_bytes: u64,
    /// The machine takes it from the program's target when the kernel starts.
    pub(crate) subgroup: SubgroupSize,
}

impl Default for Launch {
    fn default() -> Self {
        Self::new([1; 3], [1; 3])
    }
}

fn volume(sizes: [u32; 3]) -> u64 {
    sizes
        .into_iter()
        .fold(1, |product, size| product.saturating_mul(size.into()))
}

#[inline]
fn delinearise(index: u32, sizes: [u32; 3]) -> [u32; 3] {
    if index < sizes[0] {
        return [index, 0, 0];
    }
    let row = index / sizes[0];
    [index % sizes[0], row % sizes[1], row / sizes[1]]
}

impl Launch {
    pub fn new(grid: [u32; 3], block: [u32; 3]) -> Self {
        Self {
            grid,
            block,
            cluster: [1; 3],
            shared_bytes: 0,
            subgroup: SubgroupSize::default(),
        }
    }

    pub fn with_cluster(self, cluster: [u32; 3]) -> Self {
        Self { cluster, ..self }
    }

    pub fn with_shared_bytes(self, shared_bytes: u64) -> Self {
        Self {
            shared_bytes,
            ..self
        }
    }

    /// The other methods rely on this. A grid may be empty.
    pub fn check(&self) -> Result<()> {
        let threads = volume(self.block);
        let blocks = volume(self.cluster);
        if threads == 0 || blocks == 0 {
            return Err(Stop::invalid("a block or cluster has a size of 0"));
        }
        if (0..3).any(|axis| !self.grid[axis].is_multiple_of(self.cluster[axis])) {
            let grid = Triple(self.grid);
            let cluster = Triple(self.cluster);
            return Err(Stop::invalid(format!(
                "a grid of {grid} blocks does not divide into clusters of {cluster}"
            )));
        }
        let limits = [
            ("threads in a block", threads, MAX_BLOCK_THREADS),
            ("blocks in a cluster", blocks, MAX_CLUSTER_BLOCKS),
            (
                "threads in a grid",
                volume(self.grid).saturating_mul(threads),
                MAX_THREADS,
            ),
        ];
        match limits.into_iter().find(|(_, count, limit)| count > limit) {
            Some((what, count, limit)) => Err(Stop::limit(format!(
                "{count} {what} exceed the limit of {limit}"
            ))),
            None => Ok(()),
        }
    }

    #[inline]
    pub fn block_threads(&self) -> u32 {
        self.block[0] * self.block[1] * self.block[2]
    }

    /// The last may be partial.
    pub(crate) fn block_warps(&self) -> u32 {
        self.block_threads().div_ceil(self.subgroup.lanes())
    }

    pub fn cluster_blocks(&self) -> u32 {
        volume(self.cluster) as u32
    }

    pub(crate) fn cluster_threads(&self) -> u32 {
        self.cluster_blocks() * self.block_threads()
    }

    /// The size of the grid in clusters.
    pub fn clusters(&self) -> [u32; 3] {
        from_fn(|axis| self.grid[axis] / self.cluster[axis])
    }

    pub(crate) fn cluster_count(&self) -> u32 {
        volume(self.clusters()) as u32
    }

    /// The coordinates in the grid of a cluster's block.
    pub(crate) fn block_at(&self, cluster: u32, rank: u32) -> [u32; 3] {
        let outer = delinearise(cluster, self.clusters());
        let inner = delinearise(rank, self.cluster);
        from_fn(|axis| outer[axis] * self.cluster[axis] + inner[axis])
    }

    /// Threads are counted cluster by cluster, and within one block by block.
    pub(crate) fn position_of(&self, thread: u32) -> Position {
        let block = thread / self.block_threads();
        let index = thread % self.block_threads();
        let rank = block % self.cluster_blocks();
        Position {
            launch: *self,
            block: self.block_at(block / self.cluster_blocks(), rank),
            rank,
            index,
        }
    }
}

/// Where a thread is in its grid.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Position {
    pub launch: Launch,
    /// In the grid.
    pub block: [u32; 3],
    /// The block's number in its cluster.
    pub rank: u32,
    /// The thread's number in its block.
    pub index: u32,
}

impl Position {
    /// In the block.
    #[inline]
    pub fn thread(&self) -> [u32; 3] {
        delinearise(self.index, self.launch.block)
    }

    pub fn lane(&self) -> u32 {
        self.launch.subgroup.lane_of(self.index)
    }

    pub fn warp(&self) -> u32 {
        self.launch.subgroup.warp_of(self.index)
    }

    /// In the grid.
    pub fn cluster(&self) -> [u32; 3] {
        from_fn(|axis| self.block[axis] / self.launch.cluster[axis])
    }

    pub fn block_in_cluster(&self) -> [u32; 3] {
        delinearise(self.rank, self.launch.cluster)
    }

    #[inline(always)]
    pub fn coordinate(&self, coordinate: Coordinate, axis: usize) -> u32 {
        let launch = &self.launch;
        match coordinate {
            Coordinate::Thread => self.thread()[axis],
            Coordinate::BlockSize => launch.block[axis],
            Coordinate::Block => self.block[axis],
            Coordinate::GridSize => launch.grid[axis],
            Coordinate::ThreadInGrid => self.block[axis] * launch.block[axis] + self.thread()[axis],
            Coordinate::Cluster => self.cluster()[axis],
            Coordinate::ClusterCount => launch.clusters()[axis],
            Coordinate::BlockInCluster => self.block_in_cluster()[axis],
            Coordinate::ClusterSize => launch.cluster[axis],
            Coordinate::Lane => self.lane(),
            Coordinate::Warp => self.warp(),
            Coordinate::WarpSize => launch.subgroup.lanes(),
            Coordinate::WarpCount => launch.block_warps(),
            Coordinate::Rank => self.rank,
            Coordinate::RankCount => launch.cluster_blocks(),
        }
    }
}

/// A number that a thread can ask for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coordinate {
    Thread,
    BlockSize,
    Block,
    GridSize,
    ThreadInGrid,
    Cluster,
    ClusterCount,
    BlockInCluster,
    ClusterSize,
    // These have no axis.
    Lane,
    Warp,
    WarpSize,
    WarpCount,
    Rank,
    RankCount,
}

impl Coordinate {
    pub fn is_alike_in_a_block(self) -> bool {
        !matches!(
            self,
            Self::Thread | Self::ThreadInGrid | Self::Lane | Self::Warp
        )
    }
}

struct Triple([u32; 3]);

impl fmt::Display for Triple {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "({}, {}, {})", self.0[0], self.0[1], self.0[2])
    }
}
