//! Instructions through which the lanes of a warp exchange values (PTX ISA, "Parallel
//! Synchronization and Communication Instructions"). Each waits for the lanes of its mask that have
//! not ended.

use mliri_kit::combining::Combiner;
use mliri_machine::instruction::LaneRule;
use mliri_machine::stop::Result;
use mliri_machine::threads::{Collective, Participants};
use mliri_machine::{OpContext, Step};
use mliri_semantics::{Choice, Number};
use smallvec::smallvec;

use super::{Then, WARP_SIZE};

/// The lanes that met, in order, and what each brought.
type Lanes = Vec<(u32, Number)>;

/// Lanes meet if they run the same instruction, `name` with the variant `tag`, with the same mask.
fn exchange(
    cx: &mut OpContext<'_>,
    (name, tag): (&'static str, u64),
    mask: u32,
    value: Number,
    then: impl FnOnce(&mut OpContext<'_>, &Lanes) -> Step + Clone + Send + Sync + 'static,
) -> Step {
    cx.collective(
        Collective::new(name, Participants::Lanes(mask.into())).tagged(tag),
        smallvec![value.into()],
        move |cx, met| {
            then(
                cx,
                met.derive(|| {
                    met.iter()
                        .map(|(lane, values)| Ok((lane, values[0].number()?.clone())))
                        .collect::<Result<Lanes>>()
                })?,
            )
        },
    )
}

fn mask_of(lanes: impl Iterator<Item = u32>) -> u32 {
    lanes.fold(0, |mask, lane| mask | 1 << lane)
}

/// What an instruction gives that depends on every lane's value, unless all are defined.
fn flaw(width: u32, lanes: &Lanes) -> Option<Number> {
    let not_defined: Vec<_> = lanes
        .iter()
        .map(|(_, value)| value)
        .filter(|value| !value.is_defined())
        .collect();
    (!not_defined.is_empty()).then(|| Number::indeterminate(width, &not_defined))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shuffle {
    Up,
    Down,
    Butterfly,
    Index,
}

impl Shuffle {
    /// By its name in PTX.
    pub fn from_name(name: &str) -> Option<Self> {
        let all = [
            ("up", Self::Up),
            ("down", Self::Down),
            ("bfly", Self::Butterfly),
            ("idx", Self::Index),
        ];
        all.into_iter()
            .find(|(known, _)| *known == name)
            .map(|(_, mode)| mode)
    }

    /// Its operands are the mask, the offset and the clamp.
    pub fn rule(self) -> LaneRule {
        fn rule(mode: Shuffle, lane: u32, [mask, offset, clamp]: [u64; 3]) -> Option<(u32, bool)> {
            let source = mode.source(lane, offset as u32, clamp as u32);
            (mask == u32::MAX.into()).then_some((source.unwrap_or(lane), source.is_some()))
        }
        match self {
            Self::Up => |lane, _, operands| rule(Self::Up, lane, operands),
            Self::Down => |lane, _, operands| rule(Self::Down, lane, operands),
            Self::Butterfly => |lane, _, operands| rule(Self::Butterfly, lane, operands),
            Self::Index => |lane, _, operands| rule(Self::Index, lane, operands),
        }
    }

    /// The lane that `lane` reads, if it is in range. `clamp` holds the bound, and from bit 8 the
    /// mask of the segment.
    fn source(self, lane: u32, offset: u32, clamp: u32) -> Option<u32> {
        let offset = offset % WARP_SIZE;
        let segment = (clamp >> 8) % WARP_SIZE;
        let bound = lane & segment | (clamp % WARP_SIZE) & !segment;
        match self {
            Self::Up => lane.checked_sub(offset).filter(|&source| source >= bound),
            Self::Down => Some(lane + offset).filter(|&source| source <= bound),
            Self::Butterfly => Some(lane ^ offset).filter(|&source| source <= bound),
            Self::Index => {
                Some(lane & segment | offset & !segment).filter(|&source| source <= bound)
            }
        }
    }
}

/// `shfl.sync`. Gives the value, and whether its lane was in range. That of a lane which takes no
/// part is undef.
pub(crate) fn shuffle(
    cx: &mut OpContext<'_>,
    mode: Shuffle,
    mask: u32,
    value: Number,
    [offset, clamp]: [u32; 2],
    then: impl Then<(Number, bool)>,
) -> Step {
    let lane = cx.position()?.lane();
    let width = value.width();
    let source = mode.source(lane, offset, clamp);
    cx.collective(
        Collective::new("shfl.sync", Participants::Lanes(mask.into())).tagged(mode as u64),
        smallvec![value.into()],
        move |cx, met| {
            let value = met
                .get(source.unwrap_or(lane))
                .map(|values| values[0].number())
                .transpose()?;
            then(
                cx,
                (
                    value.map_or_else(|| Number::undef(width), |value| value.extract(0, width)),
                    source.is_some(),
                ),
            )
        },
    )
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Vote {
    Any,
    All,
    Uniform,
    Ballot,
}

impl Vote {
    /// By its name in PTX.
    pub fn from_name(name: &str) -> Option<Self> {
        let all = [
            ("any", Self::Any),
            ("all", Self::All),
            ("uni", Self::Uniform),
            ("ballot", Self::Ballot),
        ];
        all.into_iter()
            .find(|(known, _)| *known == name)
            .map(|(_, kind)| kind)
    }
}

/// `vote.sync` on an `i1`. A ballot gives 32 bits, and the others one.
pub(crate) fn vote(
    cx: &mut OpContext<'_>,
    kind: Vote,
    mask: u32,
    value: Number,
    then: impl Then<Number>,
) -> Step {
    exchange(
        cx,
        ("vote.sync", kind as u64),
        mask,
        value,
        move |cx, lanes| {
            let with = |vote| {
                mask_of(
                    lanes
                        .iter()
                        .filter(|(_, theirs)| theirs.to_bool() == vote)
                        .map(|&(lane, _)| lane),
                )
            };
            let ayes = with(Some(true));
            let noes = with(Some(false));
            let unless_not_defined = |answer| flaw(1, lanes).unwrap_or(Number::from_bool(answer));
            let result = match kind {
                Vote::Any if ayes != 0 => Number::from_bool(true),
                Vote::All if noes != 0 => Number::from_bool(false),
                Vote::Uniform if ayes != 0 && noes != 0 => Number::from_bool(false),
                Vote::Any => unless_not_defined(false),
                Vote::All | Vote::Uniform => unless_not_defined(true),
                Vote::Ballot => {
                    Number::from_le_bytes(32, &ayes.to_le_bytes(), &with(None).to_le_bytes())
                }
            };
            then(cx, result)
        },
    )
}

/// `match.any.sync`: the lanes that have the same value. With `needs_all`, `match.all.sync`: all
/// lanes or none.
pub(crate) fn matching(
    cx: &mut OpContext<'_>,
    needs_all: bool,
    mask: u32,
    value: Number,
    then: impl Then<Number>,
) -> Step {
    exchange(
        cx,
        ("match.sync", needs_all.into()),
        mask,
        value.clone(),
        move |cx, lanes| {
            let same = mask_of(
                lanes
                    .iter()
                    .filter(|(_, theirs)| *theirs == value)
                    .map(|&(lane, _)| lane),
            );
            let result = if needs_all && same.count_ones() as usize != lanes.len() {
                0
            } else {
                same
            };
            then(
                cx,
                flaw(32, lanes).unwrap_or(Number::from_u64(32, result.into())),
            )
        },
    )
}

/// `redux.sync` on integers.
pub(crate) fn reduce(
    cx: &mut OpContext<'_>,
    op: mliri_semantics::int::BinaryOp,
    mask: u32,
    value: Number,
    then: impl Then<Number>,
) -> Step {
    cx.collective(
        Collective::new("redux.sync", Participants::Lanes(mask.into())).tagged(op as u64),
        smallvec![value.into()],
        move |cx, met| {
            let result = met.derive(|| {
                let identity = Combiner::Int(op)
                    .identity(32, None)
                    .unwrap_or(Number::zero(32));
                met.iter().try_fold(identity, |sum, (_, values)| {
                    Combiner::Int(op).apply(
                        None,
                        &sum,
                        &values[0].number()?.extract(0, 32),
                        &mut cx.env,
                    )
                })
            })?;
            then(cx, result.clone())
        },
    )
}

/// `elect.sync`. Gives the leader's lane. One mask always elects the same one: with seed 0, its
/// lowest.
pub(crate) fn elect(cx: &mut OpContext<'_>, mask: u32, then: impl Then<u32>) -> Step {
    exchange(
        cx,
        ("elect.sync", 0),
        mask,
        Number::zero(1),
        move |cx, lanes| {
            let leader = lanes[preferred_lane(cx) as usize % lanes.len()].0;
            then(cx, leader)
        },
    )
}

/// The lane that a whole warp elects, throughout the run.
pub(crate) fn preferred_lane(cx: &mut OpContext<'_>) -> u32 {
    #[derive(Clone, Default)]
    struct Preference(Option<u32>);
    let known = cx.state::<Preference>().0;
    let lane =
        known.unwrap_or_else(|| cx.env.chooser.choose(Choice::Schedule, WARP_SIZE.into()) as u32);
    *cx.state::<Preference>().0.insert(lane)
}

/// `activemask`: the lanes that reach this op together.
pub(crate) fn active_mask(cx: &mut OpContext<'_>, then: impl Then<u32>) -> Step {
    cx.collective(
        Collective::new("activemask", Participants::Converged),
        smallvec![],
        move |cx, met| then(cx, mask_of(met.iter().map(|(lane, _)| lane))),
    )
}
