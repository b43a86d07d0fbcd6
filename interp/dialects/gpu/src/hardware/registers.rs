//! The special registers (PTX ISA, "Special Registers"), of a device with as many multiprocessors
//! as an H100.

use mliri_machine::OpContext;
use mliri_machine::stop::Result;
use mliri_machine::threads::Coordinate;
use mliri_semantics::Choice;

const MULTIPROCESSORS: u64 = 132;
const WARPS_PER_MULTIPROCESSOR: u64 = 64;
const CYCLES_PER_READING: u64 = 1000;

/// The device's clock. It moves only when it is read, because the tiers count steps at different
/// times.
#[derive(Clone, Default)]
struct Cycles(u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Register {
    /// Along an axis.
    Coordinate(Coordinate, usize),
    /// Whether it has the lanes below the running one, that one, and those above.
    LaneMask([bool; 3]),
    Constant(u64),
    DynamicSharedSize,
    Multiprocessor,
    /// See [`Cycles`].
    Clock,
}

const ALONG_AN_AXIS: [(&str, Coordinate); 8] = [
    ("tid", Coordinate::Thread),
    ("ntid", Coordinate::BlockSize),
    ("ctaid", Coordinate::Block),
    ("nctaid", Coordinate::GridSize),
    ("clusterid", Coordinate::Cluster),
    ("nclusterid", Coordinate::ClusterCount),
    ("cluster.ctaid", Coordinate::BlockInCluster),
    ("cluster.nctaid", Coordinate::ClusterSize),
];

const OTHERS: [(&str, Register); 18] = [
    ("laneid", Register::Coordinate(Coordinate::Lane, 0)),
    ("warpid", Register::Coordinate(Coordinate::Warp, 0)),
    ("warpsize", Register::Coordinate(Coordinate::WarpSize, 0)),
    ("cluster.ctarank", Register::Coordinate(Coordinate::Rank, 0)),
    (
        "cluster.nctarank",
        Register::Coordinate(Coordinate::RankCount, 0),
    ),
    ("lanemask.eq", Register::LaneMask([false, true, false])),
    ("lanemask.le", Register::LaneMask([true, true, false])),
    ("lanemask.lt", Register::LaneMask([true, false, false])),
    ("lanemask.ge", Register::LaneMask([false, true, true])),
    ("lanemask.gt", Register::LaneMask([false, false, true])),
    ("nwarpid", Register::Constant(WARPS_PER_MULTIPROCESSOR)),
    ("nsmid", Register::Constant(MULTIPROCESSORS)),
    ("smid", Register::Multiprocessor),
    ("dynamic.smem.size", Register::DynamicSharedSize),
    ("clock", Register::Clock),
    ("clock64", Register::Clock),
    ("globaltimer", Register::Clock),
    ("globaltimer.lo", Register::Clock),
];

impl Register {
    /// With LLVM's names, which have a dot for each underscore of PTX's.
    pub fn all() -> impl Iterator<Item = (String, Self)> {
        let along_axes = ALONG_AN_AXIS.into_iter().flat_map(|(name, coordinate)| {
            "xyz".chars().enumerate().map(move |(axis, letter)| {
                (
                    format!("{name}.{letter}"),
                    Self::Coordinate(coordinate, axis),
                )
            })
        });
        along_axes.chain(OTHERS.map(|(name, register)| (name.into(), register)))
    }

    /// Whether it says nothing of the threads of a block, so that all may read the same.
    pub fn is_uniform(self) -> bool {
        match self {
            Self::Coordinate(coordinate, _) => {
                matches!(
                    coordinate,
                    Coordinate::WarpSize | Coordinate::Block | Coordinate::GridSize
                )
            }
            Self::LaneMask(_) | Self::DynamicSharedSize => false,
            Self::Constant(_) | Self::Multiprocessor | Self::Clock => true,
        }
    }

    pub fn read(self, cx: &mut OpContext<'_>) -> Result<u64> {
        let position = cx.position()?;
        Ok(match self {
            Self::Coordinate(coordinate, axis) => position.coordinate(coordinate, axis).into(),
            Self::LaneMask(parts) => {
                let this_lane = 1_u32 << position.lane();
                let masks = [this_lane - 1, this_lane, !(this_lane - 1) ^ this_lane];
                masks
                    .into_iter()
                    .zip(parts)
                    .filter(|&(_, is_in)| is_in)
                    .map(|(mask, _)| u64::from(mask))
                    .sum()
            }
            Self::Constant(value) => value,
            Self::DynamicSharedSize => position.launch.shared_bytes,
            Self::Multiprocessor => {
                cx.env.chooser.choose(Choice::Schedule, MULTIPROCESSORS);
                position.block.into_iter().map(u64::from).sum::<u64>() % MULTIPROCESSORS
            }
            Self::Clock => {
                let elapsed = CYCLES_PER_READING + cx.env.chooser.choose(Choice::Schedule, 2);
                let Cycles(now) = cx.state();
                *now += elapsed;
                *now
            }
        })
    }
}
