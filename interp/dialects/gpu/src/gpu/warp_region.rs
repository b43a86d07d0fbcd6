//! `gpu.warp_execute_on_lane_0`. A vector is distributed in blocks, which the lanes hold in
//! row-major order.

use mliri_ir::Type;
use mliri_kit::shape::{indices_at, position_in};
use mliri_machine::plan::{OpView, Operand, Operands};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::threads::{Collective, Contributions, Participants};
use mliri_machine::value::{Fill, Shape, Tensor, Value, Values, static_shape};
use mliri_machine::{Flow, OpContext, Step};

use crate::attributes::amount;
use crate::hardware::broken;
use crate::operands::unsigned;

const NAME: &str = "gpu.warp_execute_on_lane_0";

pub(super) fn register(ops: &mut Ops) {
    ops.define(NAME, WarpRegion::prepare, WarpRegion::run);
}

/// How the lanes share one vector.
struct Distribution {
    whole_type: Type,
    whole: Shape,
    /// The shape of what one lane holds.
    block: Shape,
    /// How many blocks lie along each dimension.
    grid: Shape,
}

impl Distribution {
    /// There is none if every lane has the whole value.
    fn between(op: OpView<'_>, whole_type: &Type, block_type: &Type) -> Option<Self> {
        if whole_type == block_type {
            return None;
        }
        let whole = static_shape(whole_type, op.layout())?;
        let block = static_shape(block_type, op.layout())?;
        let grid = whole
            .iter()
            .zip(&block)
            .map(|(whole, block)| whole / block)
            .collect();
        Some(Self {
            whole_type: whole_type.clone(),
            whole,
            block,
            grid,
        })
    }

    /// The position in the whole vector of an element of a lane's block.
    fn position(&self, lane: usize, element: usize) -> Result<usize> {
        let block_indices = indices_at(&self.grid, lane);
        let mut indices = indices_at(&self.block, element);
        for (axis, index) in indices.iter_mut().enumerate() {
            *index += block_indices[axis] * self.block[axis] as i64;
        }
        position_in(&self.whole, &indices)
    }

    fn block_of(&self, whole: &Tensor, lane: usize) -> Result<Tensor> {
        Tensor::from_fn(&self.block, |element| {
            Ok(whole.get(self.position(lane, element)?))
        })
    }
}

/// Lane 0 runs the region on the vectors that the operands of all lanes make up, and each lane gets
/// its block of what the region yields.
struct WarpRegion {
    warp_size: u64,
    lane: Operand,
    /// Each lane brings these: its id, and then the arguments.
    contribution: Operands,
    arguments: Vec<(Operand, Option<Distribution>)>,
    results: Vec<Option<Distribution>>,
}

impl WarpRegion {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let body = op.region(0).entry();
        let parameters = body.into_iter().flat_map(|body| body.arguments());
        let arguments = op.variadic("arguments")?.iter().zip(parameters);
        let arguments = arguments.map(|(argument, parameter)| {
            (
                argument,
                Distribution::between(op, parameter.ty(), op.type_of(argument)),
            )
        });
        let terminator = body.and_then(|body| body.terminator());
        let yielded = terminator.into_iter().flat_map(|last| last.operands());
        let results = yielded
            .zip(op.results())
            .map(|(whole, block)| Distribution::between(op, whole.ty(), block.ty()));
        Ok(Self {
            warp_size: amount(op, "warp_size"),
            lane: op.named("lane")?,
            contribution: op.all_operands(),
            arguments: arguments.collect(),
            results: results.collect(),
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let lane = unsigned(cx, self.lane, "the lane's id")?;
        if lane >= self.warp_size {
            let size = self.warp_size;
            return Err(broken(format!(
                "the lane's id is {lane}, in a warp of {size}"
            )));
        }
        let collective = Collective::new(NAME, self.participants(cx)?).aligned();
        cx.then(move |cx, yielded| {
            // One struct holds them, so that a region which yields nothing still leaves a mark.
            let yielded = (lane == 0).then(|| Value::from_fields(yielded.into_vec()));
            cx.collective(
                collective,
                yielded.into_iter().collect(),
                move |cx, lanes| cx.plan::<Self>()?.distribute(lanes, lane as usize),
            )
        });
        let contribution = cx.read_each(self.contribution)?;
        cx.collective(collective, contribution, move |cx, lanes| {
            if lane != 0 {
                return Flow::done();
            }
            let arguments = cx.plan::<Self>()?.assemble(cx, lanes)?;
            Flow::enter(cx.op().region(0), arguments)
        })
    }

    /// The op's warp is an aligned part of a subgroup, or some whole subgroups.
    fn participants(&self, cx: &OpContext<'_>) -> Result<Participants> {
        let lane = cx.position()?.lane();
        let subgroup_size = cx.program().subgroup_size().lanes();
        match u32::try_from(self.warp_size) {
            Ok(size) if size < subgroup_size && size.is_power_of_two() => {
                let first_lane = lane - lane % size;
                Ok(Participants::Lanes(((1 << size) - 1) << first_lane))
            }
            Ok(size @ 1..=1024) if size.is_multiple_of(subgroup_size) => {
                Ok(Participants::Warps(size / subgroup_size))
            }
            _ => Err(Stop::unsupported(format!(
                "a warp of {} lanes",
                self.warp_size
            ))),
        }
    }

    /// The arguments of the region, from the blocks that the lanes have brought.
    fn assemble(&self, cx: &OpContext<'_>, lanes: &Contributions) -> Result<Values> {
        let mut wholes = Values::new();
        for (argument, distribution) in &self.arguments {
            let Some(distribution) = distribution else {
                wholes.push(cx.read(*argument)?);
                continue;
            };
            let mut whole = Value::filled(&distribution.whole_type, Fill::Undef, cx.layout())?;
            for (_, operands) in lanes.iter() {
                let lane = operands[self.lane.position()].to_u64("the lane's id")? as usize;
                let block = operands[argument.position()].tensor()?;
                for (element, value) in block.iter().enumerate() {
                    let position = distribution.position(lane, element)?;
                    whole.tensor_mut()?.set(position, value)?;
                }
            }
            wholes.push(whole);
        }
        Ok(wholes)
    }

    /// Gives `lane` its block of each value that lane 0 has yielded.
    fn distribute(&self, lanes: &Contributions, lane: usize) -> Step {
        let Some(yielded) = lanes.iter().find_map(|(_, values)| values.first()) else {
            if self.results.is_empty() {
                return Flow::done();
            }
            return Err(broken("no lane of the warp has the id 0"));
        };
        let mut results = Values::new();
        for (whole, distribution) in yielded.fields()?.iter().zip(&self.results) {
            results.push(match distribution {
                Some(distribution) => distribution.block_of(whole.tensor()?, lane)?.into(),
                None => whole.clone(),
            });
        }
        Ok(Flow::Next(results))
    }
}
