//! `gpu.warp_execute_on_lane_0`. A vector is dealt out in blocks, which the lanes hold in row-major
//! order.

use mliri_ir::Type;
use mliri_kit::shape::{indices_at, position_in};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::threads::{Collective, Contributions, Participants};
use mliri_machine::value::{Fill, Shape, Tensor, Value, Values, static_shape};
use mliri_machine::{Flow, OpContext, Step};

use crate::hardware::broken;
use crate::operands::amount;

pub(super) fn register(ops: &mut Ops) {
    ops.add("gpu.warp_execute_on_lane_0", run);
}

fn participants(size: u64, lane: u32, subgroup_size: u32) -> Result<Participants> {
    match u32::try_from(size) {
        Ok(size) if size < subgroup_size && size.is_power_of_two() => Ok(Participants::Lanes(
            ((1 << size) - 1) << (lane - lane % size),
        )),
        Ok(size @ 1..=1024) if size.is_multiple_of(subgroup_size) => {
            Ok(Participants::Warps(size / subgroup_size))
        }
        _ => Err(Stop::unsupported(format!("a warp of {size} lanes"))),
    }
}

fn run(cx: &mut OpContext<'_>) -> Step {
    let size = amount(cx.op(), "warp_size");
    let lane = cx.operand(0)?.to_u64("the lane's id")?;
    if lane >= size {
        return Err(broken(format!(
            "the lane's id is {lane}, in a warp of {size}"
        )));
    }
    let collective = Collective::new(
        "gpu.warp_execute_on_lane_0",
        participants(
            size,
            cx.position()?.lane(),
            cx.program().subgroup_size().lanes(),
        )?,
    )
    .aligned();
    cx.then(move |cx, yielded| {
        let yielded = (lane == 0).then(|| Value::from_fields(yielded.into_vec()));
        cx.collective(
            collective,
            yielded.into_iter().collect(),
            move |cx, lanes| deal(cx, lanes, lane as usize),
        )
    });
    cx.collective(
        collective,
        cx.operands(0..cx.op().operand_ids().len())?,
        move |cx, lanes| match lane {
            0 => Flow::enter(cx.op().region(0), collect(cx, lanes)?),
            _ => Flow::done(),
        },
    )
}

/// The shape of a vector, of one lane's block of it, and of the grid of blocks. `None` if every
/// lane has the whole.
fn shapes(cx: &OpContext<'_>, whole: &Type, part: &Type) -> Option<[Shape; 3]> {
    let (all, per_lane) = static_shape(whole, cx.layout())
        .zip(static_shape(part, cx.layout()))
        .filter(|_| whole != part)?;
    let grid = all
        .iter()
        .zip(&per_lane)
        .map(|(all, part)| all / part)
        .collect();
    Some([all, per_lane, grid])
}

/// The position in the whole vector of an element of a lane's block.
fn position([all, per_lane, grid]: &[Shape; 3], lane: usize, element: usize) -> Result<usize> {
    let block = indices_at(grid, lane);
    let mut indices = indices_at(per_lane, element);
    indices
        .iter_mut()
        .zip(block)
        .zip(per_lane)
        .for_each(|((index, block), &extent)| *index += block * extent as i64);
    position_in(all, &indices)
}

fn collect(cx: &OpContext<'_>, lanes: &Contributions) -> Result<Values> {
    let arguments = cx
        .op()
        .region(0)
        .entry()
        .into_iter()
        .flat_map(|body| body.arguments());
    let collect_one = |(argument, index): (mliri_ir::Value<'_>, usize)| {
        let Some(shapes) = shapes(cx, argument.ty(), cx.operand_type(index)) else {
            return cx.operand(index);
        };
        let mut whole = Value::filled(argument.ty(), Fill::Undef, cx.layout())?;
        for (_, values) in lanes.iter() {
            let lane = values[0].to_u64("the lane's id")? as usize;
            for (element, value) in values[index].tensor()?.iter().enumerate() {
                whole
                    .tensor_mut()?
                    .set(position(&shapes, lane, element)?, value)?;
            }
        }
        Ok(whole)
    };
    arguments.zip(1..).map(collect_one).collect()
}

fn deal(cx: &OpContext<'_>, lanes: &Contributions, lane: usize) -> Step {
    let op = cx.op();
    let yielded = lanes.iter().find_map(|(_, values)| values.first());
    let Some(yielded) = yielded else {
        return if op.results().len() == 0 {
            Flow::done()
        } else {
            Err(broken("no lane of the warp has the id 0"))
        };
    };
    let wholes = op
        .region(0)
        .entry()
        .and_then(|body| body.terminator())
        .into_iter()
        .flat_map(|last| last.operands());
    let deal_one =
        |((value, whole), part): ((&Value, mliri_ir::Value<'_>), mliri_ir::Value<'_>)| {
            let Some(shapes) = shapes(cx, whole.ty(), part.ty()) else {
                return Ok(value.clone());
            };
            Ok(Tensor::from_fn(&shapes[1], |element| {
                Ok(value.tensor()?.get(position(&shapes, lane, element)?))
            })?
            .into())
        };
    Ok(Flow::Next(
        yielded
            .fields()?
            .iter()
            .zip(wholes)
            .zip(op.results())
            .map(deal_one)
            .collect::<Result<_>>()?,
    ))
}
