//! Ops that tell a thread where it is.

use std::ops::Range;

use mliri_ir::{Attr, Op};
use mliri_machine::code::Decoder;
use mliri_machine::instruction::Instruction;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Attempt, Result, Stop, Ub, decline_unless};
use mliri_machine::threads::{Coordinate, Launch};
use mliri_machine::value::Value;
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::{Cause, Number};

use crate::lanewise::lane_width;

/// An op whose one result is a coordinate along the axis that `axis` reads from it.
pub fn define_coordinate(
    ops: &mut Ops,
    name: &str,
    coordinate: Coordinate,
    axis: impl Fn(Op<'_>) -> Option<usize> + Copy + Send + Sync + 'static,
) {
    let prepare = move |op: Op<'_>| Query::prepare(op, coordinate, axis(op));
    ops.define(name, move |op| prepare(*op), Query::run)
        .decode(move |decoder, op| prepare(op)?.decode(decoder, op));
}

struct Query {
    coordinate: Coordinate,
    axis: usize,
    width: u32,
    promise: Option<Promise>,
    /// What the function around the op promises, unless it is a kernel, whose launch checks that.
    known_sizes: KnownSizes,
}

impl Query {
    fn prepare(op: Op<'_>, coordinate: Coordinate, axis: Option<usize>) -> Result<Self> {
        let (Some(axis), Some(result)) = (axis, op.results().next()) else {
            let message = format!("`{}` needs one result and an axis x, y or z", op.name());
            return Err(Stop::invalid(message));
        };
        Ok(Self {
            coordinate,
            axis,
            width: lane_width(result.ty())?,
            promise: Promise::of(op, coordinate),
            known_sizes: KnownSizes::around(op),
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let position = cx.position()?;
        self.known_sizes.check(&position.launch)?;
        let value = position.coordinate(self.coordinate, self.axis).into();
        match &self.promise {
            Some(Promise::Range(range)) if !range.contains(&value) => {
                Flow::result(Number::poison(self.width, cx.env.poison(Cause::Range)))
            }
            Some(Promise::UpperBound(range)) if !range.contains(&value) => Err(Stop::ub(
                Ub::Attribute,
                format!("the result is {value}, which its `upper_bound` rules out"),
            )),
            _ => Flow::result(Value::int(self.width, value)),
        }
    }

    fn decode<'p>(&self, decoder: &mut Decoder<'p>, op: Op<'p>) -> Attempt {
        let result = op.result(0);
        decline_unless(matches!(result.ty().bit_width(), Some(32 | 64)))?;
        decline_unless(self.known_sizes.0.is_empty())?;
        let promised = match &self.promise {
            Some(Promise::Range(range) | Promise::UpperBound(range)) => [range.start, range.end],
            None => [0, i64::MAX],
        };
        let to = decoder.slot(result)?;
        decoder.emit(Instruction::Coordinate {
            to,
            coordinate: self.coordinate,
            axis: self.axis as u8,
            bounds: promised.map(|bound| bound.clamp(0, u32::MAX.into()) as u32),
        });
        Ok(())
    }
}

/// The values that an op's attributes allow its result to have.
enum Promise {
    /// Any other result is poison.
    Range(Range<i64>),
    /// Any other result is undefined behaviour.
    UpperBound(Range<i64>),
}

impl Promise {
    fn of(op: Op<'_>, coordinate: Coordinate) -> Option<Self> {
        use Coordinate::*;
        if let Some(attribute) = op.attr("range").and_then(Attr::as_dialect)
            && let [_width, low, high] = &attribute.parameters[..]
        {
            let range = low.value.as_i64()?..high.value.as_i64()?;
            return (!range.is_empty()).then_some(Self::Range(range));
        }
        // The bound is on a size. So a size may equal it, and an id stays below it.
        let bound = op.attr("upper_bound")?.as_i64()?;
        let end = match coordinate {
            BlockSize | GridSize | ClusterCount | ClusterSize | WarpSize | WarpCount => {
                bound.saturating_add(1)
            }
            _ => bound,
        };
        Some(Self::UpperBound(0..end))
    }
}

/// The `known_…_size` attributes of a function. GPUOps.td makes a launch with other sizes undefined.
#[derive(Default)]
pub struct KnownSizes(Vec<KnownSize>);

struct KnownSize {
    name: &'static str,
    promised: Vec<i64>,
    actual: fn(&Launch) -> [u32; 3],
}

impl KnownSizes {
    pub fn of(function: Op<'_>) -> Self {
        let known = |name: &'static str, actual| {
            let inherent = function.attr(name.strip_prefix("gpu.")?);
            let promised = inherent.or(function.attr(name))?.as_dense_array()?.to_vec();
            Some(KnownSize {
                name,
                promised,
                actual,
            })
        };
        let all = [
            known("gpu.known_grid_size", |launch| launch.grid),
            known("gpu.known_block_size", |launch| launch.block),
            known("gpu.known_cluster_size", |launch| launch.cluster),
        ];
        Self(all.into_iter().flatten().collect())
    }

    fn around(op: Op<'_>) -> Self {
        let mut ancestors = std::iter::successors(op.parent(), |op| op.parent());
        let function = ancestors.find(|op| op.symbol_name().is_some());
        let helper = function.filter(|function| !function.has_attr("gpu.kernel"));
        helper.map(Self::of).unwrap_or_default()
    }

    pub fn check(&self, launch: &Launch) -> Result<()> {
        for KnownSize {
            name,
            promised,
            actual,
        } in &self.0
        {
            let sizes = actual(launch);
            if *promised != sizes.map(i64::from) {
                let message = format!("`{name}` is {promised:?}, but the launch has {sizes:?}");
                return Err(Stop::ub(Ub::Attribute, message));
            }
        }
        Ok(())
    }
}
