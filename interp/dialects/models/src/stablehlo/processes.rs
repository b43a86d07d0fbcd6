//! The grid of processes, and the messages between them.
//!
//! Each process is a thread of the machine. Sending never blocks, and receiving waits for a message,
//! so processes that wait for each other in vain are a deadlock like any other.

use std::collections::VecDeque;

use mliri_ir::stablehlo::{channel, source_target_pairs};
use mliri_ir::{Attr, Op, OpId};
use mliri_machine::plan::OpView;
use mliri_machine::program::Signature;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::threads::{Signal, Start, ThreadHandle, Wait};
use mliri_machine::value::{Fill, Survey, Value, Values};
use mliri_machine::{Flow, HoldsValues, OpContext, Step};
use rustc_hash::FxHashMap;

use super::boundary::{check_results, flag, scalar};
use super::checking::print;
use super::control::token;
use super::groups::{Process, Strategy};

pub(super) fn register(ops: &mut Ops) {
    ops.define(
        "interpreter.run_parallel",
        RunParallel::prepare,
        RunParallel::run,
    );
    ops.add("stablehlo.replica_id", |cx| give_id(process(cx)?.replica()));
    ops.add("stablehlo.partition_id", |cx| {
        give_id(process(cx)?.partition())
    });
    ops.define("stablehlo.send", Transfer::prepare, Transfer::send);
    ops.define("stablehlo.recv", Transfer::prepare, Transfer::receive);
    ops.add("stablehlo.infeed", |cx| {
        let Some(message) = cx.state_with_values::<Network>().infeed.pop_front() else {
            return Err(Stop::unsupported(
                "an infeed for which `interpreter.run_parallel` has no value",
            ));
        };
        deliver(cx, message)
    });
    // The other end of the outfeed is standard output.
    ops.add("stablehlo.outfeed", |cx| {
        let mut inputs = cx.consume_all()?;
        inputs.pop();
        for (value, operand) in inputs.iter().zip(cx.op().operands()) {
            print(cx, value, operand.ty())?;
        }
        Flow::result(token())
    });
}

/// The state of a thread that is a process of a grid.
#[derive(Clone, Default)]
struct InGrid(Option<Process>);

/// The running process. Outside a grid it is the only one, unless its module says otherwise.
pub(super) fn process(cx: &mut OpContext<'_>) -> Result<Process> {
    if let Some(process) = cx.thread_state::<InGrid>().0 {
        return Ok(process);
    }
    let wants_many = |op: Op<'_>| {
        let count = |name| op.attr(name).and_then(Attr::as_i64).unwrap_or(1);
        count("mhlo.num_replicas") > 1 || count("mhlo.num_partitions") > 1
    };
    if std::iter::successors(cx.op().parent(), |op| op.parent()).any(wants_many) {
        return Err(needs_grid());
    }
    Ok(Process {
        id: 0,
        replicas: 1,
        partitions: 1,
    })
}

pub(super) fn is_in_grid(cx: &mut OpContext<'_>) -> bool {
    cx.thread_state::<InGrid>().0.is_some()
}

pub(super) fn needs_grid() -> Stop {
    Stop::unsupported("a program for several processes, outside `interpreter.run_parallel`")
}

fn give_id(id: i64) -> Step {
    Flow::result(scalar(Value::int(32, id)))
}

/// The way that a message takes. Messages that take one way arrive in order.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Route {
    pub channel: i64,
    /// The sender and the receiver. A transfer through the host names neither.
    pub ends: Option<[i64; 2]>,
    pub is_collective: bool,
}

#[derive(Clone)]
pub(super) struct Message {
    /// The op that sent it, or the function that an infeed names.
    pub origin: OpId,
    pub values: Values,
}

#[derive(Clone, Default)]
struct Network {
    under_way: FxHashMap<Route, VecDeque<Message>>,
    infeed: VecDeque<Message>,
}

impl HoldsValues for Network {
    fn survey(&self, survey: &mut Survey) {
        let messages = self.under_way.values().flatten().chain(&self.infeed);
        messages
            .flat_map(|message| &message.values)
            .for_each(|value| survey.visit(value));
    }
}

fn arrival(route: Route) -> Signal {
    let receiver = route.ends.map_or(u64::MAX, |[_, receiver]| receiver as u64);
    Signal::named("a message", receiver)
}

pub(super) fn post(cx: &mut OpContext<'_>, route: Route, values: Values) {
    let message = Message {
        origin: cx.op().id(),
        values,
    };
    let network = cx.state_with_values::<Network>();
    network
        .under_way
        .entry(route)
        .or_default()
        .push_back(message);
    cx.wake_all(arrival(route));
}

/// Waits for one message on each route, and gives them to `rest`.
pub(super) fn collect(
    cx: &mut OpContext<'_>,
    routes: Vec<Route>,
    rest: impl FnOnce(&mut OpContext<'_>, Vec<Message>) -> Step + Clone + Send + Sync + 'static,
) -> Step {
    let under_way = &mut cx.state_with_values::<Network>().under_way;
    let is_empty = |route: &Route| under_way.get(route).is_none_or(VecDeque::is_empty);
    let Some(missing) = routes.iter().copied().find(is_empty) else {
        let messages = routes
            .iter()
            .filter_map(|route| under_way.get_mut(route)?.pop_front());
        let messages = messages.collect();
        return rest(cx, messages);
    };
    cx.then(move |cx, _| collect(cx, routes, rest));
    cx.wait(Wait::new(arrival(missing), move |_| match missing.ends {
        Some([sender, _]) => format!("process {sender}, on channel {}", missing.channel),
        None => format!("a `send` on channel {}", missing.channel),
    }))
}

/// The results of a `recv` or an `infeed`. Undefined behaviour unless the values have their types.
fn deliver(cx: &mut OpContext<'_>, mut message: Message) -> Step {
    let origin = cx.op().module().op(message.origin);
    let mut sent = match Signature::of(origin) {
        Some(signature) => signature.results,
        None => origin
            .operands()
            .map(|operand| operand.ty().clone())
            .collect(),
    };
    sent.truncate(message.values.len());
    let payload = cx.op().results().take(cx.op().results().len() - 1);
    if !sent
        .iter()
        .map(|ty| ty.lane())
        .eq(payload.map(|result| result.ty().lane()))
    {
        let stop = Stop::ub(Ub::Precondition, "the values that arrive have other types");
        return Err(stop.with_note(message.origin, "they come from here"));
    }
    message.values.push(token());
    check_results(cx, message.values)
}

/// A `send` or a `recv`.
struct Transfer {
    channel: i64,
    /// The partitions that send and receive. There are none in a transfer through the host, which
    /// hands each value on to a `recv` of its channel.
    pairs: Option<Vec<[i64; 2]>>,
}

impl Transfer {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let pairs = source_target_pairs(*op).map_err(Stop::invalid)?;
        Ok(Self {
            channel: channel(*op),
            pairs: (!flag(op, "is_host_transfer")).then_some(pairs),
        })
    }

    /// The route on which the running process is the sender, for `end` 0, or else the receiver.
    fn route(&self, cx: &mut OpContext<'_>, end: usize) -> Result<Option<Route>> {
        if !is_in_grid(cx) {
            return Err(needs_grid());
        }
        let process = process(cx)?;
        let route = |ends| Route {
            channel: self.channel,
            ends,
            is_collective: false,
        };
        let Some(pairs) = &self.pairs else {
            return Ok(Some(route(None)));
        };
        if pairs.is_empty() {
            let message = "a transfer between devices has no `source_target_pairs`";
            return Err(Stop::ub(Ub::Precondition, message));
        }
        let strategy = Strategy::of_channel(self.channel);
        let pair = pairs
            .iter()
            .find(|pair| pair[end] == strategy.id_of(process));
        let ends = pair
            .map(|pair| strategy.processes(process, pair))
            .transpose()?;
        Ok(ends.map(|ends| route(Some([ends[0], ends[1]]))))
    }

    fn send(&self, cx: &mut OpContext<'_>) -> Step {
        let mut values = cx.consume_all()?;
        values.pop();
        if let Some(route) = self.route(cx, 0)? {
            post(cx, route, values);
        }
        Flow::result(token())
    }

    /// A process that is no target gets zeros, as in a `collective_permute`.
    fn receive(&self, cx: &mut OpContext<'_>) -> Step {
        if let Some(route) = self.route(cx, 1)? {
            return collect(cx, vec![route], |cx, mut messages| {
                deliver(cx, messages.remove(0))
            });
        }
        let payload = cx.op().results().take(cx.op().results().len() - 1);
        let zeros = payload.map(|result| Value::filled(result.ty(), Fill::Zero, cx.layout()));
        let zeros = zeros.collect::<Result<Vec<_>>>()?;
        Flow::results(zeros.into_iter().chain([token()]))
    }
}

/// Runs a function on each process of a grid. The operands and results are those of each in turn.
struct RunParallel {
    /// By flattened id, each with the number of its parameters.
    programs: Vec<(OpId, usize)>,
    partitions: i64,
    /// The functions whose results fill the infeed.
    infeed: Vec<OpId>,
}

impl RunParallel {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let items = |name| op.attr(name).and_then(Attr::as_array).unwrap_or_default();
        let function = |symbol: &Attr| op.resolve(symbol.as_symbol()?);
        let symbols = items("programs")
            .iter()
            .filter_map(Attr::as_array)
            .flatten();
        let with_arity =
            |function: Op<'_>| Some((function.id(), Signature::of(function)?.parameters.len()));
        let programs: Vec<_> = symbols
            .filter_map(function)
            .filter_map(with_arity)
            .collect();
        Ok(Self {
            partitions: (programs.len() / items("programs").len().max(1)) as i64,
            programs,
            infeed: items("infeed")
                .iter()
                .filter_map(function)
                .map(Op::id)
                .collect(),
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        if is_in_grid(cx) {
            return Err(Stop::unsupported("a grid of processes inside another"));
        }
        let inputs = cx.consume_all()?;
        *cx.state_with_values::<Network>() = Network::default();
        cx.then(check_results);
        self.fill_infeed(cx, 0, inputs)
    }

    fn fill_infeed(&self, cx: &mut OpContext<'_>, next: usize, inputs: Values) -> Step {
        let Some(&origin) = self.infeed.get(next) else {
            return self.start(cx, inputs);
        };
        cx.then(move |cx, values| {
            cx.state_with_values::<Network>()
                .infeed
                .push_back(Message { origin, values });
            cx.plan::<Self>()?.fill_infeed(cx, next + 1, inputs)
        });
        cx.call(cx.program().module().op(origin), Values::new())
    }

    fn start(&self, cx: &mut OpContext<'_>, inputs: Values) -> Step {
        let mut inputs = inputs.into_iter();
        let mut threads = VecDeque::new();
        for (id, &(function, arity)) in (0..).zip(&self.programs) {
            let process = Process {
                id,
                replicas: self.programs.len() as i64 / self.partitions,
                partitions: self.partitions,
            };
            let arguments: Values = inputs.by_ref().take(arity).collect();
            threads.push_back(cx.spawn(Start::with(move |cx| {
                *cx.thread_state() = InGrid(Some(process));
                cx.call_from_outside(function, arguments.clone())
            }))?);
        }
        join_all(cx, threads, Values::new())
    }
}

fn join_all(
    cx: &mut OpContext<'_>,
    mut threads: VecDeque<ThreadHandle>,
    mut results: Values,
) -> Step {
    let Some(thread) = threads.pop_front() else {
        return Ok(Flow::Next(results));
    };
    cx.then(move |cx, returned| {
        results.extend(returned);
        join_all(cx, threads, results)
    });
    cx.join(thread)
}
