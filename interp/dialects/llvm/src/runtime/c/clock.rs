//! A clock that starts at 1970 and moves only when it is read. A reading counts as a choice, so
//! that a comparison of two runs knows that a real clock could have told them apart.

use mliri_machine::OpContext;
use mliri_machine::registry::Library;
use mliri_machine::stop::Result;
use mliri_machine::value::Pointer;
use mliri_semantics::Choice;

use super::store_integer;
use crate::runtime::native::Define;

/// In nanoseconds.
const MICROSECOND: u64 = 1_000;
const TICK: u64 = 1_000_000;
const SECOND: u64 = 1_000_000_000;

#[derive(Clone, Default)]
struct Clock(u64);

/// In nanoseconds.
pub fn now(cx: &mut OpContext<'_>) -> u64 {
    let elapsed = TICK * (1 + cx.env.chooser.choose(Choice::Unspecified, 2));
    let Clock(time) = cx.state();
    *time = time.saturating_add(elapsed);
    *time
}

/// Stores the seconds, then the rest in `unit`s.
fn store_time(cx: &mut OpContext<'_>, target: Pointer, unit: u64) -> Result<i32> {
    let time = now(cx);
    store_integer(cx, target, 64, time / SECOND)?;
    store_integer(cx, target.offset(8), 64, time % SECOND / unit).map(|()| 0)
}

pub(super) fn register(library: &mut Library) {
    library.define("clock", |cx, ()| Ok(now(cx) / MICROSECOND));
    library.define("time", |cx, target: Pointer| {
        let seconds = now(cx) / SECOND;
        if target.is_null() {
            Ok(seconds)
        } else {
            store_integer(cx, target, 64, seconds).map(|()| seconds)
        }
    });
    library.define("difftime", |_, (end, start): (i64, i64)| {
        Ok((i128::from(end) - i128::from(start)) as f64)
    });
    library.define("clock_gettime", |cx, (_clock, target): (i32, Pointer)| {
        store_time(cx, target, 1)
    });
    library.define("timespec_get", |cx, (target, base): (Pointer, i32)| {
        store_time(cx, target, 1).map(|_| base)
    });
    library.define("gettimeofday", |cx, target: Pointer| {
        if target.is_null() {
            Ok(0)
        } else {
            store_time(cx, target, MICROSECOND)
        }
    });
    for clock in ["steady_clock", "system_clock"] {
        library.define(&format!("_ZNSt6chrono3_V212{clock}3nowEv"), |cx, ()| {
            Ok(now(cx))
        });
    }
}
