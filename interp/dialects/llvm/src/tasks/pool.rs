//! The threads that the async runtime manages. Each piece of work gets one of its own, so two that
//! nothing orders can race.

use mliri_machine::stop::Result;
use mliri_machine::threads::{Signal, Start, VectorClock, Wait};
use mliri_machine::value::{Pointer, Values};
use mliri_machine::{Flow, OpContext, Step};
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
    pub(super) fn run(self, cx: &mut OpContext<'_>) -> Step {
        let Some(function) = self.function else {
            return coroutines::resume(cx, self.handle);
        };
        let function = cx.function_at(function)?;
        cx.call(function, smallvec![self.handle.into()])
    }

    pub fn run_on_new_thread(self, cx: &mut OpContext<'_>) -> Result<()> {
        let origin = cx.op().id();
        let work = move |cx: &mut OpContext<'_>| {
            cx.then(|cx, _| retire(cx));
            self.run(cx).map_err(|stop| stop.at(origin))
        };
        spawn(cx, Start::with(work))
    }
}

/// The thread must end with [`retire`].
pub(super) fn spawn(cx: &mut OpContext<'_>, start: Start) -> Result<()> {
    let thread = cx.spawn(start)?;
    cx.detach(thread)?;
    cx.before_exit(drain);
    enter(cx, 1);
    if cx.state::<Pool>().busy.is_multiple_of(BACKLOG) {
        cx.give_way();
    }
    Ok(())
}

pub(super) fn enter(cx: &mut OpContext<'_>, threads: u32) {
    cx.state::<Pool>().busy += threads;
}

/// The running thread has no more work.
pub(super) fn leave(cx: &mut OpContext<'_>) {
    let past = cx.release();
    let pool = cx.state::<Pool>();
    pool.past.join(&past);
    pool.busy -= 1;
    if pool.busy == 0 {
        cx.wake_all(idle());
    }
}

pub(super) fn retire(cx: &mut OpContext<'_>) -> Step {
    leave(cx);
    cx.exit_thread(Values::new())
}

fn idle() -> Signal {
    Signal::named("the async tasks", 0)
}

/// The runtime lets its work end before the program does.
fn drain(cx: &mut OpContext<'_>) -> Step {
    cx.wait_until(
        Wait::new(idle(), |_| "the async tasks to end".into()),
        |cx, _| {
            let pool = cx.state::<Pool>();
            let Some(past) = (pool.busy == 0).then(|| pool.past.clone()) else {
                return Ok(None);
            };
            cx.acquire(&past);
            Flow::done().map(Some)
        },
    )
}
