//! The threads that the async runtime manages. Each piece of work gets one of its own, so two that
//! nothing orders can race.

use mliri_machine::stop::Result;
use mliri_machine::threads::{Signal, Start, VectorClock, Wait};
use mliri_machine::value::{Pointer, Values};
use mliri_machine::{Flow, Machine, Step};
use smallvec::smallvec;

use crate::dialect::coroutines;

/// A thread that has started this much work lets it run first.
const BACKLOG: u32 = 1 << 10;

#[derive(Clone, Default)]
struct Pool {
    /// How many threads have work.
    busy: u32,
    /// Of the work that is done.
    past: VectorClock,
}

/// A coroutine, and the function that resumes it unless `coro.resume` does.
#[derive(Clone, Copy)]
pub(crate) struct Resumption {
    pub handle: Pointer,
    pub function: Option<Pointer>,
}

impl Resumption {
    pub(super) fn run(self, m: &mut Machine<'_>) -> Step {
        let Some(function) = self.function else {
            return coroutines::resume(m, self.handle);
        };
        let function = m.function_at(function)?;
        m.call(function, smallvec![self.handle.into()])
    }

    pub fn run_on_new_thread(self, m: &mut Machine<'_>) -> Result<()> {
        let origin = m.op().id();
        let work = move |m: &mut Machine<'_>| {
            m.then(|m, _| retire(m));
            self.run(m).map_err(|stop| stop.at(origin))
        };
        spawn(m, Start::with(work))
    }
}

/// The thread must end with [`retire`].
pub(super) fn spawn(m: &mut Machine<'_>, start: Start) -> Result<()> {
    let thread = m.spawn(start)?;
    m.detach(thread)?;
    m.before_exit(drain);
    enter(m, 1);
    if m.state::<Pool>().busy.is_multiple_of(BACKLOG) {
        m.give_way();
    }
    Ok(())
}

pub(super) fn enter(m: &mut Machine<'_>, threads: u32) {
    m.state::<Pool>().busy += threads;
}

/// The running thread has no more work.
pub(super) fn leave(m: &mut Machine<'_>) {
    let past = m.release();
    let pool = m.state::<Pool>();
    pool.past.join(&past);
    pool.busy -= 1;
    if pool.busy == 0 {
        m.wake_all(idle());
    }
}

pub(super) fn retire(m: &mut Machine<'_>) -> Step {
    leave(m);
    m.exit_thread(Values::new())
}

fn idle() -> Signal {
    Signal::named("the async tasks", 0)
}

/// The runtime lets its work end before the program does.
fn drain(m: &mut Machine<'_>) -> Step {
    m.wait_until(
        Wait::new(idle(), |_| "the async tasks to end".into()),
        |m, _| {
            let pool = m.state::<Pool>();
            let Some(past) = (pool.busy == 0).then(|| pool.past.clone()) else {
                return Ok(None);
            };
            m.acquire(&past);
            Flow::done().map(Some)
        },
    )
}
