//! Reductions over the lanes of a subgroup and over the threads of a block.

use std::sync::Arc;

use mliri_kit::combining::Combiner;
use mliri_kit::control::define_yield;
use mliri_kit::lanewise::map_numbers;
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::threads::{Collective, Contributions, Participants};
use mliri_machine::value::{Value, Values};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::Env;
use mliri_semantics::float::{self, Format};
use smallvec::smallvec;

use crate::attributes::{amount_or, case};
use crate::hardware::broken;

pub(super) fn register(ops: &mut Ops) {
    ops.define(
        "gpu.subgroup_reduce",
        SubgroupReduce::prepare,
        SubgroupReduce::run,
    );
    ops.define("gpu.all_reduce", AllReduce::prepare, AllReduce::run);
    define_yield(ops, "gpu.yield");
}

/// The operation that the attribute `op` names.
#[derive(Clone, Copy)]
struct Reduction {
    combiner: Combiner,
    format: Option<Format>,
}

impl Reduction {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let format = op.type_of(op.named("value")?).lane().float_format();
        let combiner = case(op, "op", |kind| Combiner::named(kind, format.is_some()))?;
        Ok(Self { combiner, format })
    }

    /// The order of the terms is open, so where it matters it is a choice.
    fn apply(self, terms: Vec<Value>, env: &mut Env) -> Result<Option<Value>> {
        let combine = |a: Result<Value>, b: Result<Value>, env: &mut Env| {
            map_numbers([&a?, &b?], |[a, b]| {
                self.combiner.apply(self.format, a, b, env)
            })
        };
        let terms = terms.into_iter().map(Ok);
        if self.combiner.rounds() {
            float::reduce_unordered(terms.collect(), env, combine).transpose()
        } else {
            terms.reduce(|a, b| combine(a, b, env)).transpose()
        }
    }
}

/// What the wanted lanes or threads have brought, in their order.
fn terms(contributions: &Contributions, is_wanted: impl Fn(u32) -> bool) -> Vec<Value> {
    contributions
        .iter()
        .filter(|&(participant, _)| is_wanted(participant))
        .filter_map(|(_, values)| values.first().cloned())
        .collect()
}

/// `gpu.subgroup_reduce`: each lane gets the reduction over the active lanes of its cluster.
struct SubgroupReduce {
    value: Operand,
    reduction: Reduction,
    collective: Collective,
    /// The lanes of one cluster differ only in these bits.
    cluster_bits: u32,
}

impl SubgroupReduce {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        const NAME: &str = "gpu.subgroup_reduce";
        let subgroup_size = op.program().subgroup_size().lanes();
        let size = amount_or(op, "cluster_size", subgroup_size.into());
        let stride = amount_or(op, "cluster_stride", 1);
        if size * stride > subgroup_size.into() {
            return Err(broken(format!(
                "a cluster of {size} lanes with a stride of {stride}, in a subgroup of \
                 {subgroup_size}"
            )));
        }
        let collective = if op.has_attr("uniform") {
            Collective::new(NAME, Participants::Lanes(!0))
                .uniform()
                .exchanging_only()
        } else {
            Collective::new(NAME, Participants::Converged).exchanging_only()
        };
        Ok(Self {
            value: op.named("value")?,
            reduction: Reduction::prepare(op)?,
            collective,
            cluster_bits: ((size - 1) * stride) as u32,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let first_of_cluster = cx.position()?.lane() & !self.cluster_bits;
        let value = cx.read(self.value)?;
        cx.collective(self.collective, smallvec![value], move |cx, lanes| {
            let plan = cx.plan::<Self>()?;
            let results = lanes.derive(|| plan.reduce_clusters(cx, lanes))?;
            Flow::results(results[first_of_cluster as usize].clone())
        })
    }

    /// The result of each cluster, at the position of its first lane.
    fn reduce_clusters(
        &self,
        cx: &mut OpContext<'_>,
        lanes: &Contributions,
    ) -> Result<Vec<Option<Value>>> {
        let subgroup_size = cx.program().subgroup_size().lanes();
        let reduce_from = |first: u32| {
            if first & self.cluster_bits != 0 {
                return Ok(None);
            }
            let terms = terms(lanes, |lane| lane & !self.cluster_bits == first);
            self.reduction.apply(terms, &mut cx.env)
        };
        (0..subgroup_size).map(reduce_from).collect()
    }
}

/// `gpu.all_reduce`: each thread gets the reduction over its block.
struct AllReduce {
    value: Operand,
    /// With none, the op's body combines two values.
    reduction: Option<Reduction>,
    collective: Collective,
}

impl AllReduce {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let collective = Collective::new("gpu.all_reduce", Participants::Block);
        let collective = if op.has_attr("uniform") {
            collective.uniform()
        } else {
            collective.tagged(op.id().0.into())
        };
        Ok(Self {
            value: op.named("value")?,
            reduction: op
                .has_attr("op")
                .then(|| Reduction::prepare(op))
                .transpose()?,
            collective,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let value = cx.read(self.value)?;
        cx.collective(self.collective, smallvec![value], |cx, threads| {
            let plan = cx.plan::<Self>()?;
            let Some(reduction) = plan.reduction else {
                return plan.reduce_by_body(cx, threads);
            };
            let result =
                threads.derive(|| reduction.apply(terms(threads, |_| true), &mut cx.env))?;
            Flow::results(result.clone())
        })
    }

    /// The first thread runs the body on all the values, and then tells the others.
    fn reduce_by_body(&self, cx: &mut OpContext<'_>, threads: &Contributions) -> Step {
        let collective = self.collective;
        cx.then(move |cx, result| {
            cx.collective(collective, result, |_, threads| {
                Flow::results(
                    threads
                        .iter()
                        .find_map(|(_, result)| result.first().cloned()),
                )
            })
        });
        let this_thread = cx.position()?.index;
        match threads.iter().next() {
            Some((first, initial)) if first == this_thread => {
                let others = terms(threads, |thread| thread != first);
                fold(cx, others.into(), 0, initial.clone())
            }
            _ => Flow::done(),
        }
    }
}

/// Runs the op's body on `sum` and each of the terms from `next` on.
fn fold(cx: &mut OpContext<'_>, terms: Arc<[Value]>, next: usize, mut sum: Values) -> Step {
    let Some(term) = terms.get(next) else {
        return Ok(Flow::Next(sum));
    };
    if sum.len() != 1 {
        return Err(Stop::invalid(
            "the body of a reduction must yield one value",
        ));
    }
    sum.push(term.clone());
    cx.then(move |cx, sum| fold(cx, terms, next + 1, sum));
    Flow::enter(cx.op().region(0), sum)
}
