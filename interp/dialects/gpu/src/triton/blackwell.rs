//! Buffers in tensor memory, the products that accumulate there, and cluster launch control.
//!
//! Like a shared buffer, one in tensor memory holds its tensor in row-major order. Its loads and
//! stores are synchronous, and products and copies go through the pipeline of the hardware.

use mliri_ir::{Attr, OpId, Type};
use mliri_kit::lanewise::{lane_format, map_numbers};
use mliri_machine::memory::{Kind, Request};
use mliri_machine::plan::{OpView, Operand, Operands};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Pointer, Tensor, Value};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::Number;
use mliri_semantics::float::Format;
use rustc_hash::FxHashMap;

use super::barriers::address;
use super::dot::Multiplication;
use super::dot_scaled::{Encoding, Side, accumulate_scaled};
use super::local::{Buffer, dividing_rank_bits, result_tile};
use super::{count, extents};
use crate::attributes::{flag, setting};
use crate::hardware::{launch_control, tcgen05};
use crate::operands::{is_enabled, number, token};

/// A cluster has at most 16 blocks.
const MAX_RANK_BITS: usize = 4;

pub(super) fn register(ops: &mut Ops) {
    ops.define(
        "ttng.tmem_alloc",
        |op| Ok((result_tile(op)?, op.optional("src")?)),
        allocate,
    );
    ops.define("ttng.tmem_load", plain_source, |&buffer, cx| {
        let loaded = Buffer::operand(cx, buffer)?.load(cx)?;
        finish(cx, Some(loaded.into()))
    })
    .partial("a load that also reduces");
    ops.define_on(
        "ttng.tmem_store",
        ["src", "dst", "pred"],
        |[values, buffer, predicate], cx| {
            if is_enabled(cx, Some(predicate))? {
                let values = cx.read(values)?;
                Buffer::operand(cx, buffer)?.store(cx, values.tensor()?)?;
            }
            finish(cx, None)
        },
    );
    ops.inert("ttng.tmem_wait");
    ops.define(
        "ttng.tmem_copy",
        |op| Ok((op.all_named(["src", "dst"])?, op.optional("barrier")?)),
        copy,
    );
    for name in ["ttng.tc_gen5_mma", "ttng.tc_gen5_mma_scaled"] {
        ops.define(name, Mma::prepare, Mma::run);
    }
    ops.define("ttng.tc_gen5_commit", Commit::prepare, |commit, cx| {
        commit.run(cx)?;
        Flow::done()
    });
    register_launch_control(ops);
}

fn register_launch_control(ops: &mut Ops) {
    ops.define_on(
        "ttng.clc_try_cancel",
        ["response", "barrier"],
        |[response, barrier], cx| {
            let response = address(cx, response)?;
            let barrier = address(cx, barrier)?;
            launch_control::try_cancel(cx, response, barrier, false)?;
            Flow::done()
        },
    );
    ops.define_on("ttng.clc_load_result", ["src"], |[response], cx| {
        let response = address(cx, response)?;
        Flow::result(launch_control::load_response(cx, response)?)
    });
    ops.define_on("ttng.clc_is_canceled", ["src"], |[response], cx| {
        Flow::result(launch_control::is_cancelled(&number(cx, response)?))
    });
    ops.define(
        "ttng.clc_get_program_id",
        |op| Ok((op.named("src")?, count(op, "dim") as u32)),
        |&(response, axis), cx| {
            Flow::result(launch_control::first_block(&number(cx, response)?, axis))
        },
    );
}

/// Gives the op's result, if it has one, and then its token if it has one.
fn finish(cx: &OpContext<'_>, result: Option<Value>) -> Step {
    let results = result.into_iter().chain([token()]);
    Flow::results(results.take(cx.op().results().len()))
}

fn plain_source(op: OpView<'_>) -> Result<Operand> {
    if op.has_attr("redOp") {
        return Err(Stop::unsupported(
            "a load of tensor memory that also reduces",
        ));
    }
    op.named("src")
}

/// The memory of each `tmem_alloc` of a program. An op that runs again gets the same.
#[derive(Clone, Default)]
struct Allocations(FxHashMap<OpId, Pointer>);

fn allocate((tile, initial): &(Type, Option<Operand>), cx: &mut OpContext<'_>) -> Step {
    let op = cx.op().id();
    let mut buffer = Buffer::new(cx, Pointer::NULL, tile);
    buffer.start = match cx.block_state::<Allocations>(None)?.0.get(&op) {
        Some(&start) => start,
        None => cx.allocate_for_cluster(Request::new(Kind::TensorMemory, buffer.size(), 16))?,
    };
    cx.block_state::<Allocations>(None)?
        .0
        .insert(op, buffer.start);
    if let Some(initial) = *initial {
        let values = cx.consume(initial)?;
        buffer.store(cx, values.tensor()?)?;
    }
    finish(cx, Some(Value::from_opaque(buffer)))
}

/// `ttng.tmem_copy`, from shared memory.
fn copy(
    &([source, target], barrier): &([Operand; 2], Option<Operand>),
    cx: &mut OpContext<'_>,
) -> Step {
    let source = Buffer::operand(cx, source)?;
    let target = Buffer::operand(cx, target)?;
    tcgen05::issue_in_order(cx, |cx| {
        let values = source.load(cx)?;
        target.store(cx, &arranged(values, &extents(&target.tile))?)
    })?;
    if let Some(barrier) = barrier {
        let barrier = address(cx, barrier)?;
        tcgen05::commit(cx, barrier, None)?;
    }
    Flow::done()
}

/// Scales may come in another shape than their target's. They then lie in chunks of 128 rows by 4
/// columns, each of which has its rows `i`, `i + 32`, `i + 64` and `i + 96` side by side.
fn arranged(values: Tensor, shape: &[usize]) -> Result<Tensor> {
    match *shape {
        _ if values.shape() == shape => Ok(values),
        [rows, columns]
            if rows % 128 == 0 && columns % 4 == 0 && rows * columns == values.len() =>
        {
            values.gather(shape, |lane| {
                let row = lane / columns;
                let column = lane % columns;
                let chunk = row / 128 * (columns / 4) + column / 4;
                512 * chunk + 16 * (row % 32) + 4 * (row / 32 % 4) + column % 4
            })
        }
        _ => Err(Stop::unsupported(
            "a copy to tensor memory of another shape",
        )),
    }
}

/// An arrival that follows all earlier products and copies, unless the predicate is false.
struct Commit {
    barrier: Operand,
    predicate: Option<Operand>,
    /// A barrier gets an arrival from each block that shares a factor with its own.
    arrivals: usize,
}

/// How many blocks multicast a commit to each. Those are the blocks that have the same part of one
/// of the factors, where only the first of a pair commits.
fn multicasting_blocks(op: OpView<'_>, factors: impl Iterator<Item = Operand>) -> usize {
    let layouts: Vec<_> = factors
        .map(|factor| dividing_rank_bits(op.type_of(factor)))
        .collect();
    let Some(rank_bits) = layouts.first().map(|bits| bits.len().min(MAX_RANK_BITS)) else {
        return 1;
    };
    let mut ancestors = std::iter::successors(Some(*op), |op| op.parent());
    let is_paired = op.has_attr("two_ctas")
        || ancestors.any(|op| op.attr("ttng.two-ctas").and_then(Attr::as_bool) == Some(true));
    let shares_with_first = |rank: usize, dividing: &[bool]| {
        (0..rank_bits).all(|bit| rank >> bit & 1 == 0 || dividing.get(bit) != Some(&true))
    };
    let committing = (0..1 << rank_bits).step_by(if is_paired { 2 } else { 1 });
    committing
        .filter(|&rank| layouts.iter().any(|bits| shares_with_first(rank, bits)))
        .count()
}

impl Commit {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            barrier: op.named("barrier")?,
            predicate: op.optional("pred")?,
            arrivals: multicasting_blocks(op, op.variadic("descs")?.iter()),
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Result<()> {
        if !is_enabled(cx, self.predicate)? {
            return Ok(());
        }
        let barrier = address(cx, self.barrier)?;
        (0..self.arrivals).try_for_each(|_| tcgen05::commit(cx, barrier, None))
    }
}

enum Arithmetic {
    Plain(Multiplication),
    /// The factors are unsigned bytes, and the sums have 32 bits.
    Unsigned,
    Scaled {
        scales: [Operand; 2],
        encodings: [Encoding; 2],
        sums: Format,
    },
}

/// `d = a × b`, plus `d` if `useD` holds. It then commits to each of its barriers.
struct Mma {
    matrices: [Operand; 3],
    accumulates: Operand,
    predicate: Operand,
    barriers: Operands,
    barrier_predicates: Operands,
    /// Of each commit.
    arrivals: usize,
    is_async: bool,
    arithmetic: Arithmetic,
}

/// Triton's passes add the wait that a product lacks, and Gluon's do not. Only there does a product
/// give a token without having taken one.
fn is_from_gluon(op: OpView<'_>) -> bool {
    let takes_token = op.optional("after").is_ok_and(|token| token.is_some());
    op.results().len() == 1 && !takes_token
}

fn tile(op: OpView<'_>, name: &str) -> Result<Type> {
    let tile = op.type_of(op.named(name)?).memdesc_tile();
    tile.filter(|tile| extents(tile).len() == 2)
        .ok_or_else(|| Stop::invalid(format!("`{name}` is no matrix")))
}

impl Arithmetic {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let [a, b, d] = [tile(op, "a")?, tile(op, "b")?, tile(op, "d")?];
        let [rows, columns] = [0, 1].map(|axis| extents(&d)[axis]);
        if op.has_attr("a_type") {
            let mut left = Encoding::new(Side::Left, setting(op, "a_type"), &a)?;
            let mut right = Encoding::new(Side::Right, setting(op, "b_type"), &b)?;
            left.is_packed_along_k = extents(&a)[0] == rows;
            right.is_packed_along_k = extents(&b)[1] == columns;
            return Ok(Self::Scaled {
                scales: op.all_named(["a_scale", "b_scale"])?,
                encodings: [left, right],
                sums: lane_format(&d)?,
            });
        }
        let depth = extents(&a)[1];
        if extents(&a)[0] != rows || extents(&b)[..] != [depth, columns] {
            return Err(Stop::invalid(
                "the shapes of the factors and the sums disagree",
            ));
        }
        if flag(op, "is_unsigned") && d.lane().float_format().is_none() {
            return Ok(Self::Unsigned);
        }
        Multiplication::by_tensor_core(op, &d).map(Self::Plain)
    }

    fn apply(&self, cx: &mut OpContext<'_>, [a, b, d]: [Value; 3]) -> Result<Value> {
        match self {
            Self::Plain(multiplication) => multiplication.apply(cx, [a, b, d]),
            Self::Unsigned => {
                let widen = |bytes| map_numbers([bytes], |[byte]| Ok(byte.extract(0, 32)));
                let multiplication = Multiplication::Integers {
                    factor_widths: [32; 2],
                    sum_width: 32,
                };
                multiplication.apply(cx, [widen(&a)?, widen(&b)?, d])
            }
            Self::Scaled {
                scales,
                encodings,
                sums,
            } => {
                let mut decode = |side: usize, stored| {
                    let buffer = Buffer::operand(cx, scales[side])?;
                    let scales = (buffer.load(cx)?.into(), &buffer.tile);
                    encodings[side].decode(stored, Some(scales), &mut cx.env)
                };
                let a = decode(0, a)?;
                let b = decode(1, b)?;
                accumulate_scaled(cx, [&a, &b, &d], *sums)
            }
        }
    }
}

impl Mma {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let factors = ["a", "b", "a_scale", "b_scale"].map(|name| op.named(name).ok());
        let multicast = factors
            .into_iter()
            .flatten()
            .filter(|_| flag(op, "multicast"));
        Ok(Self {
            matrices: op.all_named(["a", "b", "d"])?,
            accumulates: op.named("useD")?,
            predicate: op.named("pred")?,
            barriers: op.variadic("barriers")?,
            barrier_predicates: op.variadic("barrier_preds")?,
            arrivals: multicasting_blocks(op, multicast),
            is_async: flag(op, "is_async") || is_from_gluon(op),
            arithmetic: Arithmetic::prepare(op)?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        if !is_enabled(cx, Some(self.predicate))? {
            return finish(cx, None);
        }
        tcgen05::issue_in_order(cx, |cx| self.multiply(cx))?;
        for (barrier, predicate) in self.barriers.iter().zip(self.barrier_predicates.iter()) {
            Commit {
                barrier,
                predicate: Some(predicate),
                arrivals: self.arrivals,
            }
            .run(cx)?;
        }
        if !self.is_async {
            tcgen05::await_issued(cx);
        }
        finish(cx, None)
    }

    fn multiply(&self, cx: &mut OpContext<'_>) -> Result<()> {
        let [a, b, d] = self.matrices;
        let a = Buffer::operand(cx, a)?.load(cx)?;
        let b = Buffer::operand(cx, b)?.load(cx)?;
        let d = Buffer::operand(cx, d)?;
        let sums = if is_enabled(cx, Some(self.accumulates))? {
            d.load(cx)?
        } else {
            let width = d.tile.lane().bit_width().unwrap_or(32);
            Tensor::splat(&extents(&d.tile), Number::zero(width).into())
        };
        let sums = self.arithmetic.apply(cx, [a, b, sums].map(Value::from))?;
        d.store(cx, sums.tensor()?)
    }
}
