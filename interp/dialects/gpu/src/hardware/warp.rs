//! Instructions through which the lanes of a warp exchange values (PTX ISA, "Parallel
//! Synchronization and Communication Instructions"). Each waits for the lanes of its mask that have
//! not ended.

use mliri_kit::combining::Combiner;
use mliri_machine::instruction::LaneRule;
use mliri_machine::stop::Result;
use mliri_machine::threads::{Collective, Contributions, Participants};
use mliri_machine::value::Value;
use mliri_machine::{OpContext, Step};
use mliri_semantics::float::{self, Format};
use mliri_semantics::int::BinaryOp;
use mliri_semantics::{Choice, Env, Number};
use smallvec::smallvec;

use super::convert::canonical;
use super::{Then, WARP_SIZE};

/// The lanes that met, in order, and what each brought.
type Lanes = Vec<(u32, Number)>;

/// Lanes meet if they run the same variant of the same instruction, with the same mask.
fn collective(instruction: &'static str, variant: u64, mask: u32) -> Collective {
    Collective::new(instruction, Participants::Lanes(mask.into()))
        .tagged(variant)
        .exchanging_only()
}

/// The number that a lane has brought.
fn brought(values: &[Value]) -> Result<&Number> {
    values[0].number()
}

/// Each lane brings a value, and goes on with those of all.
fn exchange(
    cx: &mut OpContext<'_>,
    collective: Collective,
    value: Number,
    then: impl FnOnce(&mut OpContext<'_>, &Lanes) -> Step + Clone + Send + Sync + 'static,
) -> Step {
    fn numbers(contributions: &Contributions) -> Result<Lanes> {
        contributions
            .iter()
            .map(|(lane, values)| Ok((lane, brought(values)?.clone())))
            .collect()
    }
    cx.collective(
        collective,
        smallvec![value.into()],
        move |cx, contributions| then(cx, contributions.derive(|| numbers(contributions))?),
    )
}

/// The mask of the lanes whose value passes the test.
fn lanes_where(lanes: &Lanes, test: impl Fn(&Number) -> bool) -> u32 {
    let passing = lanes.iter().filter(|(_, value)| test(value));
    mask_of(passing.map(|&(lane, _)| lane))
}

fn mask_of(lanes: impl Iterator<Item = u32>) -> u32 {
    lanes.fold(0, |mask, lane| mask | 1 << lane)
}

/// A result that depends on the value of every lane, and so is defined only if they all are.
fn if_all_defined(lanes: &Lanes, result: Number) -> Number {
    let not_defined: Vec<_> = lanes
        .iter()
        .map(|(_, value)| value)
        .filter(|value| !value.is_defined())
        .collect();
    if not_defined.is_empty() {
        result
    } else {
        Number::indeterminate(result.width(), &not_defined)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shuffle {
    Up,
    Down,
    Butterfly,
    Index,
}

impl Shuffle {
    /// The variant that has this name in PTX.
    pub fn from_name(name: &str) -> Option<Self> {
        match name {
            "up" => Some(Self::Up),
            "down" => Some(Self::Down),
            "bfly" => Some(Self::Butterfly),
            "idx" => Some(Self::Index),
            _ => None,
        }
    }

    /// The rule for lockstep, which declines unless the whole warp takes part.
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
    let collective = collective("shfl.sync", mode as u64, mask);
    cx.collective(collective, smallvec![value.into()], move |cx, lanes| {
        let value = match lanes.get(source.unwrap_or(lane)) {
            Some(values) => brought(values)?.extract(0, width),
            None => Number::undef(width),
        };
        then(cx, (value, source.is_some()))
    })
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Vote {
    Any,
    All,
    Uniform,
    Ballot,
}

impl Vote {
    /// The variant that has this name in PTX.
    pub fn from_name(name: &str) -> Option<Self> {
        match name {
            "any" => Some(Self::Any),
            "all" => Some(Self::All),
            "uni" => Some(Self::Uniform),
            "ballot" => Some(Self::Ballot),
            _ => None,
        }
    }

    /// A vote that is not defined matters only if the others do not decide the result.
    fn result(self, lanes: &Lanes) -> Number {
        let [ayes, noes, undefined] = [Some(true), Some(false), None]
            .map(|vote| lanes_where(lanes, |value| value.to_bool() == vote));
        match self {
            Self::Any if ayes != 0 => Number::from_bool(true),
            Self::All if noes != 0 => Number::from_bool(false),
            Self::Uniform if ayes != 0 && noes != 0 => Number::from_bool(false),
            Self::Any => if_all_defined(lanes, Number::from_bool(false)),
            Self::All | Self::Uniform => if_all_defined(lanes, Number::from_bool(true)),
            Self::Ballot => {
                Number::from_le_bytes(32, &ayes.to_le_bytes(), &undefined.to_le_bytes())
            }
        }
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
    let collective = collective("vote.sync", kind as u64, mask);
    exchange(cx, collective, value, move |cx, lanes| {
        then(cx, kind.result(lanes))
    })
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Match {
    /// The result is the lanes that have the running lane's value.
    Any,
    /// The result is all the lanes if they have one value, and otherwise none.
    All,
}

impl Match {
    /// The variant that has this name in PTX.
    pub fn from_name(name: &str) -> Option<Self> {
        match name {
            "any" => Some(Self::Any),
            "all" => Some(Self::All),
            _ => None,
        }
    }
}

/// `match.sync`. Gives a mask of lanes.
pub(crate) fn matching(
    cx: &mut OpContext<'_>,
    kind: Match,
    mask: u32,
    value: Number,
    then: impl Then<Number>,
) -> Step {
    let collective = collective("match.sync", kind as u64, mask);
    exchange(cx, collective, value.clone(), move |cx, lanes| {
        let same = lanes_where(lanes, |theirs| *theirs == value);
        let result = match kind {
            Match::All if same.count_ones() as usize != lanes.len() => 0,
            _ => same,
        };
        then(
            cx,
            if_all_defined(lanes, Number::from_u64(32, result.into())),
        )
    })
}

/// The predicate of `match.sync`, from the mask that it gave. It is as undefined as that mask.
pub(crate) fn is_matched(lanes: &Number) -> Number {
    match lanes.to_u64() {
        Some(lanes) => Number::from_bool(lanes != 0),
        None => lanes.extract(0, 1),
    }
}

/// What `redux.sync` computes.
#[derive(Clone, Copy)]
pub(crate) enum Redux {
    Integers(BinaryOp),
    /// The least or greatest `f32`, where -0 is below +0.
    Floats {
        is_maximum: bool,
        /// `.abs`: of the magnitudes.
        is_absolute: bool,
        /// `.NaN`: any NaN is the result. Otherwise they are ignored.
        keeps_nan: bool,
    },
}

impl Redux {
    /// Tells the variants of the instruction apart.
    fn tag(self) -> u64 {
        match self {
            Self::Integers(op) => op as u64,
            Self::Floats { is_maximum, .. } => u64::MAX - u64::from(is_maximum),
        }
    }

    fn term(self, brought: &Number) -> Number {
        match self {
            Self::Floats {
                is_absolute: true, ..
            } => brought.extract(0, 31).extract(0, 32),
            _ => brought.extract(0, 32),
        }
    }

    fn combine(self, sum: &Number, term: &Number, env: &mut Env) -> Result<Number> {
        let (is_maximum, keeps_nan) = match self {
            Self::Integers(op) => return Combiner::Int(op).apply(None, sum, term, env),
            Self::Floats {
                is_maximum,
                keeps_nan,
                ..
            } => (is_maximum, keeps_nan),
        };
        let op = match (is_maximum, keeps_nan) {
            (true, true) => float::BinaryOp::Maximum,
            (true, false) => float::BinaryOp::MaximumNum,
            (false, true) => float::BinaryOp::Minimum,
            (false, false) => float::BinaryOp::MinimumNum,
        };
        let extremum = Combiner::Float(op).apply(Some(Format::F32), sum, term, env)?;
        Ok(canonical(Format::F32, extremum))
    }
}

/// `redux.sync`.
pub(crate) fn reduce(
    cx: &mut OpContext<'_>,
    redux: Redux,
    mask: u32,
    value: Number,
    then: impl Then<Number>,
) -> Step {
    let collective = collective("redux.sync", redux.tag(), mask);
    cx.collective(collective, smallvec![value.into()], move |cx, lanes| {
        let result = lanes.derive(|| {
            let mut sum: Option<Number> = None;
            for (_, values) in lanes.iter() {
                let term = redux.term(brought(values)?);
                sum = Some(match sum {
                    Some(sum) => redux.combine(&sum, &term, &mut cx.env)?,
                    None => term,
                });
            }
            Ok(sum.unwrap_or(Number::zero(32)))
        })?;
        then(cx, result.clone())
    })
}

/// `elect.sync`. Gives the leader's lane. One mask always elects the same one: with seed 0, its
/// lowest.
pub(crate) fn elect(cx: &mut OpContext<'_>, mask: u32, then: impl Then<u32>) -> Step {
    let collective = collective("elect.sync", 0, mask);
    exchange(cx, collective, Number::zero(1), move |cx, lanes| {
        let (leader, _) = lanes[preferred_lane(cx) as usize % lanes.len()];
        then(cx, leader)
    })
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
        Collective::new("activemask", Participants::Converged).exchanging_only(),
        smallvec![],
        move |cx, lanes| then(cx, mask_of(lanes.iter().map(|(lane, _)| lane))),
    )
}
