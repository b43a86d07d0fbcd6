//! The tasks of the `async` dialect. Each is a thread, so two that nothing orders can race.

use super::common::control::define_yield;
use crate::concurrency::{Clock, Signal, Start, Wait};
use crate::machine::{Flow, Machine, Step};
use crate::registry::Ops;
use crate::stop::{Result, Stop, Ub};
use crate::value::{Value, Values};

#[derive(Clone, Default)]
struct Tasks {
    /// What each has yielded, and its past, once it has ended.
    endings: Vec<Option<(Values, Clock)>>,
    /// The size of each group, and its members so far.
    groups: Vec<(u64, Vec<Future>)>,
}

/// The end of a task, and for an `!async.value` which of its results.
#[derive(Clone, Copy)]
struct Future(usize, Option<usize>);

struct Group(usize);

fn progress() -> Signal {
    Signal::named("an async task or group", 0)
}

pub(super) fn register(ops: &mut Ops) {
    ops.add("async.execute", execute);
    define_yield(ops, "async.yield");
    ops.add("async.await", |m| await_all(m, futures(m)?));
    ops.add("async.create_group", |m| {
        let (size, groups) = (m.operand(0)?.to_u64("the size of the group")?, &mut m.state::<Tasks>().groups);
        groups.push((size, Vec::new()));
        Flow::result(Value::from_opaque(Group(groups.len() - 1)))
    });
    ops.add("async.add_to_group", |m| {
        let (task, group) = (m.operand(0)?.opaque::<Future>()?.0, m.operand(1)?.opaque::<Group>()?.0);
        let (size, members) = &mut m.state::<Tasks>().groups[group];
        let rank = members.len();
        if rank as u64 == *size {
            return Err(Stop::ub(Ub::Precondition, format!("a group of size {size} is already full")));
        }
        members.push(Future(task, None));
        m.wake_all(progress());
        Flow::result(Value::index(rank as i64))
    });
    ops.add("async.await_all", |m| {
        let group = m.operand(0)?.opaque::<Group>()?.0;
        m.then(move |m, _| {
            let members = m.state::<Tasks>().groups[group].1.clone();
            await_all(m, members)
        });
        m.wait_until(Wait::new(progress(), |_| "a group to reach its size".into()), move |m, _| {
            let (size, members) = &m.state::<Tasks>().groups[group];
            (members.len() as u64 == *size).then(Flow::done).transpose()
        })
    });
}

fn futures(m: &Machine<'_>) -> Result<Vec<Future>> {
    (0..m.op().operand_ids().len()).map(|index| m.operand(index)?.opaque().copied()).collect()
}

/// Goes on with the payloads of those that are values.
fn await_all(m: &mut Machine<'_>, futures: Vec<Future>) -> Step {
    m.wait_until(Wait::new(progress(), |_| "an async task to end".into()), move |m, _| {
        let (endings, mut payloads, mut past) = (&m.state::<Tasks>().endings, Values::new(), Clock::default());
        for &Future(task, result) in &futures {
            let Some((values, clock)) = &endings[task] else { return Ok(None) };
            payloads.extend(result.map(|result| values[result].clone()));
            past.join(clock);
        }
        m.acquire(&past);
        Ok(Some(Flow::Next(payloads)))
    })
}

fn execute(m: &mut Machine<'_>) -> Step {
    let (after, endings) = (futures(m)?, &mut m.state::<Tasks>().endings);
    let task = endings.len();
    endings.push(None);
    let start = Start::here(m, move |m| {
        m.then(move |m, yielded| {
            let past = m.release();
            m.state::<Tasks>().endings[task] = Some((yielded, past));
            m.wake_all(progress());
            Flow::done()
        });
        m.then(|m, payloads| Flow::enter(m.op().region(0), payloads));
        await_all(m, after.clone())
    });
    let thread = m.spawn(start)?;
    m.detach(thread)?;
    m.give_way();
    Flow::results((0..m.op().results().len()).map(|result| Value::from_opaque(Future(task, result.checked_sub(1)))))
}
