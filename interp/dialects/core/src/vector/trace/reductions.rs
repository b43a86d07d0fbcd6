//! Contractions, reductions and outer products, with their terms in the plain order.

use mliri_kit::lanewise::lane_width;
use mliri_kit::shape::{Indices, sizes_of, strided_position};
use mliri_machine::instruction::Primitive;
use mliri_machine::lanes::{Scalar, Tile, Traced, TracedValues, Tracer};
use mliri_machine::plan::Operand;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Attempt, Declined, decline_unless};
use mliri_machine::value::Shape;
use mliri_semantics::float::{FastMath, Rounding};
use mliri_semantics::int::{Cast, Flags};
use smallvec::smallvec;

use crate::traced::{gather, points};
use crate::vector::combining::Kind;
use crate::vector::products::{Contract, OuterProduct};
use crate::vector::rearrange::{broadcast_strides, strides_of};
use crate::vector::reductions::{MultiReduction, Reduction};
use crate::vector::terms::Accumulator;

pub(super) fn register(ops: &mut Ops) {
    ops.def("vector.contract")
        .traces(Contract::prepare, contract);
    ops.def("vector.outerproduct")
        .traces(OuterProduct::prepare, outer_product);
    ops.def("vector.reduction")
        .traces(Reduction::prepare, reduction);
    ops.def("vector.multi_reduction")
        .traces(MultiReduction::prepare, multi_reduction);
}

/// About how many nanoseconds a general function takes for a reduction, besides its terms.
const TIME_TO_START: u64 = 500;

impl Kind {
    fn trace(self, t: &mut Tracer<'_, '_>, a: Scalar, b: Scalar) -> Attempt<Scalar> {
        t.note_time(1);
        t.compute(
            self.combiner
                .primitive(self.width, self.format)
                .ok_or(Declined)?,
            &[a, b],
        )
    }
}

/// The running totals of a reduction, one for each lane of its result.
struct Totals {
    kind: Kind,
    lanes: Vec<Option<Scalar>>,
}

impl Totals {
    fn new(t: &mut Tracer<'_, '_>, kind: Kind, len: usize) -> Attempt<Self> {
        if kind.combiner.rounds() {
            t.require_plain_choices()?;
        }
        t.note_time(TIME_TO_START);
        let lanes = vec![None; len];
        Ok(Self { kind, lanes })
    }

    fn add(&mut self, t: &mut Tracer<'_, '_>, lane: usize, term: Scalar) -> Attempt {
        self.lanes[lane] = Some(match self.lanes[lane] {
            Some(total) => self.kind.trace(t, total, term)?,
            None => term,
        });
        Ok(())
    }

    fn add_each(&mut self, t: &mut Tracer<'_, '_>, terms: &Tile) -> Attempt {
        let mut terms = terms.lanes.iter().enumerate();
        terms.try_for_each(|(lane, &term)| self.add(t, lane, term))
    }

    /// The op's result, which is a vector of this shape or else a scalar.
    fn finish(self, t: &Tracer<'_, '_>, shape: &[usize]) -> Attempt<TracedValues> {
        let lanes: Vec<_> = self
            .lanes
            .into_iter()
            .collect::<Option<_>>()
            .ok_or(Declined)?;
        match t.op().result_type()?.element() {
            Some(_) => Traced::result(Tile::new(shape, lanes)),
            None => Traced::result(lanes[0]),
        }
    }
}

/// The points of a nest that a mask enables, each with its row-major position.
fn enabled_points(
    extents: &[usize],
    mask: Option<Vec<bool>>,
) -> Attempt<impl Iterator<Item = (usize, Indices)> + use<>> {
    let points = points(&sizes_of(extents))?.enumerate();
    decline_unless(
        mask.as_ref()
            .is_none_or(|mask| mask.len() == extents.iter().product()),
    )?;
    Ok(points.filter(move |&(position, _)| mask.as_ref().is_none_or(|mask| mask[position])))
}

/// An operand, with the width of the result.
fn promoted(t: &mut Tracer<'_, '_>, operand: Operand) -> Attempt<Tile> {
    let tile = t.tile(operand)?;
    let source = t.op().type_of(operand).lane();
    let result = t.op().result_type()?.lane();
    if source == result {
        return Ok(tile);
    }
    let (from, to) = (lane_width(source)?, lane_width(result)?);
    let extend = match (source.float_format(), result.float_format()) {
        _ if from >= to => return Err(Declined),
        (Some(from), Some(to)) => Primitive::Convert {
            from,
            to,
            flags: FastMath::NONE,
            rounding: Rounding::NearestEven,
        },
        (None, None) => Primitive::IntCast {
            cast: Cast::SExt,
            from,
            to,
            flags: Flags::NONE,
        },
        _ => return Err(Declined),
    };
    let lanes = tile.lanes.iter().map(|&lane| t.compute(extend, &[lane]));
    Ok(Tile::new(&tile.shape, lanes.collect::<Attempt<Vec<_>>>()?))
}

fn contract(plan: &Contract, t: &mut Tracer<'_, '_>) -> Attempt<TracedValues> {
    decline_unless(FastMath::REASSOC.contains(plan.flags))?;
    let lhs = promoted(t, plan.lhs.operand)?;
    let rhs = promoted(t, plan.rhs.operand)?;
    let acc = promoted(t, plan.acc.operand)?;
    let mut extents: Shape = smallvec![1; plan.loop_count];
    let lhs_steps = plan.lhs.steps(&lhs.shape, &mut extents);
    let rhs_steps = plan.rhs.steps(&rhs.shape, &mut extents);
    let acc_steps = plan.acc.steps(&acc.shape, &mut extents);
    let mut totals = Totals::new(t, plan.kind, acc.lanes.len())?;
    let accumulator = plan.accumulator(t.options());
    if accumulator == Accumulator::First {
        totals.add_each(t, &acc)?;
    }
    for (_, point) in enabled_points(&extents, plan.enclosing.trace(t)?)? {
        let lane = |steps: &Indices| strided_position(0, &point, steps) as usize;
        let product = plan.kind.product().trace(
            t,
            lhs.lanes[lane(&lhs_steps)],
            rhs.lanes[lane(&rhs_steps)],
        )?;
        totals.add(t, lane(&acc_steps), product)?;
    }
    if accumulator == Accumulator::Last {
        totals.add_each(t, &acc)?;
    }
    totals.finish(t, &acc.shape)
}

fn multi_reduction(plan: &MultiReduction, t: &mut Tracer<'_, '_>) -> Attempt<TracedValues> {
    decline_unless(FastMath::REASSOC.contains(plan.flags))?;
    let source = t.tile(plan.source)?;
    let acc = t.tile(plan.acc)?;
    let mut steps: Indices = smallvec![0; source.shape.len()];
    for (&axis, stride) in plan.kept_axes.iter().zip(strides_of(&acc.shape)) {
        steps[axis] = stride;
    }
    let mut totals = Totals::new(t, plan.kind, acc.lanes.len())?;
    totals.add_each(t, &acc)?;
    for (position, point) in enabled_points(&source.shape, plan.enclosing.trace(t)?)? {
        totals.add(
            t,
            strided_position(0, &point, &steps) as usize,
            source.lanes[position],
        )?;
    }
    totals.finish(t, &acc.shape)
}

fn reduction(plan: &Reduction, t: &mut Tracer<'_, '_>) -> Attempt<TracedValues> {
    decline_unless(FastMath::REASSOC.contains(plan.flags))?;
    let source = t.tile(plan.source)?;
    let mut totals = Totals::new(t, plan.kind, 1)?;
    if let Some(acc) = plan.acc {
        let acc = t.scalar(acc)?;
        totals.add(t, 0, acc)?;
    }
    let terms: Vec<_> = enabled_points(&source.shape, plan.enclosing.trace(t)?)?.collect();
    decline_unless(terms.len() > 1)?;
    for (position, _) in terms {
        totals.add(t, 0, source.lanes[position])?;
    }
    // The plain choice for a sum of -0 with no accumulator is +0.
    if plan.acc.is_none() && plan.kind.float_sum().is_some() {
        totals.add(t, 0, Scalar::known(0))?;
    }
    totals.finish(t, &[])
}

fn outer_product(plan: &OuterProduct, t: &mut Tracer<'_, '_>) -> Attempt<TracedValues> {
    let OuterProduct {
        kind, ref shape, ..
    } = *plan;
    decline_unless(
        plan.enclosing
            .trace(t)?
            .is_none_or(|mask| !mask.contains(&false)),
    )?;
    let lhs = gather(&t.tile(plan.lhs)?, 0, &[1, 0][..shape.len()], shape)?;
    let rhs = t.tile(plan.rhs)?;
    let rhs = gather(&rhs, 0, &broadcast_strides(&rhs.shape, shape), shape)?;
    let acc = plan.acc.map(|acc| t.tile(acc)).transpose()?;
    t.note_time(TIME_TO_START);
    let mut lanes = Vec::new();
    for (lane, (&a, &b)) in lhs.lanes.iter().zip(&*rhs.lanes).enumerate() {
        lanes.push(match (&acc, kind.float_sum()) {
            (None, _) => kind.product().trace(t, a, b)?,
            (Some(acc), Some(format)) => {
                let flags = FastMath::NONE;
                t.compute(Primitive::Fma { format, flags }, &[a, b, acc.lanes[lane]])?
            }
            (Some(acc), None) => {
                let product = kind.product().trace(t, a, b)?;
                kind.trace(t, product, acc.lanes[lane])?
            }
        });
    }
    Traced::result(Tile::new(shape, lanes))
}
