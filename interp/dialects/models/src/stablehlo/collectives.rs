//! The ops in which the processes of a group exchange tensors.
//!
//! In each, every member sends its operands to all, and then works out its own results.

use mliri_ir::Op;
use mliri_ir::stablehlo::{channel, replica_groups, source_target_pairs};
use mliri_kit::shape::sizes_of;
use mliri_machine::plan::OpView;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{Tensor, Value, Values};
use mliri_machine::{Flow, OpContext, Step};
use smallvec::smallvec;

use super::body::Body;
use super::boundary::{axis, define, element, integer, integers};
use super::conversion::to_type;
use super::groups::Strategy;
use super::processes::{self, Message, Route};
use super::{quantization, reducing};
use crate::tensors::moving;
use crate::tensors::nest::Nest;

pub(super) fn register(ops: &mut Ops) {
    define_collective(ops, "stablehlo.all_gather", |cx, group| {
        let axis = axis(cx.view(), "all_gather_dim");
        group.map(|parts| moving::concatenate(parts, axis).map(Value::from))
    });
    define_collective(ops, "stablehlo.all_to_all", |cx, group| {
        if integer(cx.view(), "split_count") != group.size as i64 {
            let message = format!("`split_count` is not {}, the size of the group", group.size);
            return Err(Stop::ub(Ub::Precondition, message));
        }
        let [split, joined] =
            ["split_dimension", "concat_dimension"].map(|name| axis(cx.view(), name));
        group.map(|wholes| {
            let shares = wholes.iter().map(|whole| group.share(whole, split));
            moving::concatenate(&shares.collect::<Result<Vec<_>>>()?, joined).map(Value::from)
        })
    });
    define_collective(ops, "stablehlo.collective_broadcast", |cx, group| {
        let roots = group.roots(cx)?;
        Flow::results(
            group
                .operands
                .iter()
                .zip(roots)
                .map(|(sent, root)| sent[root].clone()),
        )
    });
    define_collective(ops, "stablehlo.all_reduce", |cx, group| {
        reduce(cx, group, Values::new())
    });
    define_collective(ops, "stablehlo.reduce_scatter", |cx, group| {
        let whole_group = group.clone();
        cx.then(move |cx, reduced| {
            Flow::result(whole_group.share(&reduced[0], axis(cx.view(), "scatter_dimension"))?)
        });
        reduce(cx, group, Values::new())
    });
    define_collective(ops, "stablehlo.collective_reduce", |cx, group| {
        let are_roots: Vec<_> = group
            .roots(cx)?
            .iter()
            .map(|&root| root == group.rank)
            .collect();
        cx.then(move |cx, reduced| {
            let zeros = zeros(cx, &reduced)?;
            let choices = reduced.into_iter().zip(zeros).zip(are_roots);
            Flow::results(choices.map(|((sum, zeros), is_root)| if is_root { sum } else { zeros }))
        });
        reduce(cx, group, Values::new())
    });
    define_collective(ops, "stablehlo.cross-replica-sum", |cx, group| {
        let addition = element(cx.result_type(0))?.addition();
        let mut terms = group.operands[0].iter().skip(1);
        let first = group.operands[0][0].clone();
        Flow::result(terms.try_fold(first, |sum, term| addition.of_tensors(cx, &[&sum, term]))?)
    });
    define(
        ops,
        "stablehlo.collective_permute",
        Permute::prepare,
        Permute::run,
    );
}

/// What the members of a group have brought to a collective.
#[derive(Clone)]
struct Group {
    size: usize,
    /// The place of the running process in the group.
    rank: usize,
    /// For each operand, its value at each member.
    operands: Vec<Vec<Value>>,
}

impl Group {
    /// One result for each operand.
    fn map(&self, result: impl Fn(&[Value]) -> Result<Value>) -> Step {
        let results = self.operands.iter().map(|values| result(values));
        Ok(Flow::Next(results.collect::<Result<_>>()?))
    }

    /// The running process's part of a tensor that is split evenly along `axis`.
    fn share(&self, whole: &Value, axis: usize) -> Result<Value> {
        let whole = whole.tensor()?;
        let length = whole.shape()[axis];
        if !length.is_multiple_of(self.size) {
            let message = format!(
                "{} processes cannot share a dimension of size {length}",
                self.size
            );
            return Err(Stop::ub(Ub::Precondition, message));
        }
        let part = (length / self.size) as i64;
        moving::slice_along(whole, axis, self.rank as i64 * part, part).map(Value::from)
    }

    /// For each result, the rank of its root: the first member, unless the last operand says.
    fn roots(&self, cx: &OpContext<'_>) -> Result<Vec<usize>> {
        if !cx.op().has_attr("has_dynamic_root") {
            return Ok(vec![0; self.operands.len()]);
        }
        let own: Vec<_> = self
            .operands
            .iter()
            .map(|values| values[self.rank].clone())
            .collect();
        let roots = integers(cx, &own, own.len() - 1)?;
        let is_shared = self.operands[own.len() - 1]
            .iter()
            .all(|roots| *roots == own[own.len() - 1]);
        if !is_shared
            || roots
                .iter()
                .any(|root| !(0..self.size as i64).contains(root))
        {
            let message = format!(
                "the roots {roots:?} are not the same ranks for all {} processes",
                self.size
            );
            return Err(Stop::ub(Ub::Precondition, message));
        }
        Ok(roots.into_iter().map(|root| root as usize).collect())
    }
}

struct Collective {
    channel: i64,
    strategy: Strategy,
    groups: Vec<Vec<i64>>,
}

/// `finish` gives the results, once all members have arrived.
fn define_collective(ops: &mut Ops, name: &str, finish: fn(&mut OpContext<'_>, Group) -> Step) {
    let prepare = |op: OpView<'_>| {
        let groups = replica_groups(*op).map_err(Stop::invalid)?;
        Ok(Collective {
            channel: channel(*op),
            strategy: Strategy::of(*op),
            groups: groups
                .ok_or_else(|| Stop::unsupported("groups along a mesh that cannot be read"))?,
        })
    };
    define(ops, name, prepare, move |collective, cx, operands| {
        collective.run(cx, operands, finish)
    });
}

fn route(channel: i64, sender: i64, receiver: i64) -> Route {
    Route {
        channel,
        ends: Some([sender, receiver]),
        is_collective: true,
    }
}

impl Collective {
    fn run(
        &self,
        cx: &mut OpContext<'_>,
        operands: Values,
        finish: fn(&mut OpContext<'_>, Group) -> Step,
    ) -> Step {
        let process = processes::process(cx)?;
        if !processes::is_in_grid(cx) && self.groups.iter().flatten().any(|&id| id != 0) {
            return Err(processes::needs_grid());
        }
        let id = self.strategy.id_of(process);
        let members = match self.groups.iter().find(|group| group.contains(&id)) {
            Some(group) => self.strategy.processes(process, group)?,
            None if self.groups.is_empty() => {
                let all: Vec<_> = (0..self.strategy.id_count(process)).collect();
                self.strategy.processes(process, &all)?
            }
            None if cx.op().name().starts_with("stablehlo.collective_") => {
                return Ok(Flow::Next(zeros(cx, &operands)?));
            }
            None => {
                return Err(Stop::ub(
                    Ub::Precondition,
                    format!("no group has the id {id}"),
                ));
            }
        };
        for &member in &members {
            processes::post(
                cx,
                route(self.channel, process.id, member),
                operands.clone(),
            );
        }
        let rank = members
            .iter()
            .position(|&member| member == process.id)
            .unwrap_or(0);
        let routes = members
            .iter()
            .map(|&member| route(self.channel, member, process.id));
        processes::collect(cx, routes.collect(), move |cx, messages| {
            let mut group = Group {
                size: messages.len(),
                rank,
                operands: vec![Vec::new(); operands.len()],
            };
            for message in messages {
                check_matches(cx.op(), &operands, &message)?;
                for (values, value) in group.operands.iter_mut().zip(message.values) {
                    values.push(value);
                }
            }
            finish(cx, group)
        })
    }
}

/// Undefined behaviour unless the sender was at an op like this one, with operands like these.
fn check_matches(op: Op<'_>, operands: &[Value], message: &Message) -> Result<()> {
    let other = op.module().op(message.origin);
    let elements = |op: Op<'_>| {
        op.operands()
            .map(|operand| operand.ty().lane().clone())
            .collect::<Vec<_>>()
    };
    let shape = |value: &Value| value.tensor().map(|tensor| sizes_of(tensor.shape())).ok();
    if other.name() == op.name()
        && elements(other) == elements(op)
        && message
            .values
            .iter()
            .map(shape)
            .eq(operands.iter().map(shape))
    {
        return Ok(());
    }
    let stop = Stop::ub(
        Ub::Precondition,
        "the processes of a group meet at different collectives",
    );
    Err(stop.with_note(message.origin, "another process is here"))
}

/// For each result, zeros in the shape of the value in its place.
fn zeros(cx: &mut OpContext<'_>, like: &[Value]) -> Result<Values> {
    let mut zeros = Values::new();
    for (value, result) in like.iter().zip(cx.op().results()) {
        let expressed = Tensor::splat(value.tensor()?.shape(), element(result.ty())?.zero());
        let rounding = quantization::Rounding::NearestEven;
        zeros.push(quantization::quantize(
            cx,
            &expressed.into(),
            result.ty(),
            rounding,
        )?);
    }
    Ok(zeros)
}

/// Reduces each operand over the members, after those whose results are `done`.
fn reduce(cx: &mut OpContext<'_>, group: Group, mut done: Values) -> Step {
    let position = done.len();
    let Some(result) = cx.op().results().nth(position) else {
        return Ok(Flow::Next(done));
    };
    let from = cx.op().operand(position).ty();
    let promote = |value| to_type(cx, value, from, result.ty());
    let terms: Vec<_> = group.operands[position]
        .iter()
        .map(promote)
        .collect::<Result<_>>()?;
    let first = terms[0].clone();
    let length = first.tensor()?.len() as i64;
    let lines = terms
        .into_iter()
        .map(|term| moving::reshape(term, &[length]));
    let terms = moving::concatenate(&lines.collect::<Result<Vec<_>>>()?, 0)?;
    let mut nest = Nest::default();
    nest.places[0].offset = length;
    nest.push(length, [1, 1]);
    nest.push(group.size as i64 - 1, [length, 0]);
    cx.then(move |cx, reduced| {
        done.extend(reduced);
        reduce(cx, group, done)
    });
    let body = cx.prepared(|op| Ok(Body::of_region(op, 0)))?;
    reducing::fold(cx, body, nest, smallvec![terms.into()], smallvec![first])
}

/// Each source sends its operand to its target. A process that is no target gets zeros.
struct Permute {
    channel: i64,
    pairs: Vec<[i64; 2]>,
}

impl Permute {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            channel: channel(*op),
            pairs: source_target_pairs(*op).map_err(Stop::invalid)?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>, operands: Values) -> Step {
        let process = processes::process(cx)?;
        if !processes::is_in_grid(cx) && self.pairs.iter().flatten().any(|&id| id != 0) {
            return Err(processes::needs_grid());
        }
        let strategy = Strategy::of_channel(self.channel);
        let mut incoming = None;
        for pair in &self.pairs {
            let ends = strategy.processes(process, pair)?;
            let route = route(self.channel, ends[0], ends[1]);
            if ends[0] == process.id {
                processes::post(cx, route, operands.clone());
            }
            if ends[1] == process.id {
                incoming = Some(route);
            }
        }
        let Some(route) = incoming else {
            return Ok(Flow::Next(zeros(cx, &operands)?));
        };
        processes::collect(cx, vec![route], move |cx, mut messages| {
            check_matches(cx.op(), &operands, &messages[0])?;
            Ok(Flow::Next(messages.remove(0).values))
        })
    }
}
