//! Thread-specific data, and the destructors that run when a thread ends.

use std::collections::BTreeMap;

use mliri_ir::OpId;
use mliri_machine::registry::Library;
use mliri_machine::stop::Result;
use mliri_machine::value::Pointer;
use mliri_machine::{Flow, OpContext, Step};
use smallvec::smallvec;

use super::{EAGAIN, EINVAL, store};
use crate::runtime::native::{Define, Unchecked};

const MAX_KEYS: usize = 1024;
/// `PTHREAD_DESTRUCTOR_ITERATIONS`.
const ROUNDS: u32 = 4;

/// The destructor of each key that has not been deleted. No key is used twice.
#[derive(Clone, Default)]
struct Keys {
    destructors: BTreeMap<u32, Option<OpId>>,
    next: u32,
}

/// What one thread has stored.
#[derive(Clone, Default)]
struct ThreadData {
    /// The value for each key. A key that is absent has a null value.
    values: BTreeMap<u32, Pointer>,
    /// C++'s thread-locals with their destructors, in order of construction.
    objects: Vec<(OpId, Pointer)>,
}

pub(super) fn register(library: &mut Library) {
    for name in ["pthread_key_create", "tss_create"] {
        library.define(name, create_key);
    }
    for name in ["pthread_key_delete", "tss_delete"] {
        library.define(name, |cx, key: u32| {
            let deleted = cx.state::<Keys>().destructors.remove(&key);
            Ok(if deleted.is_some() { 0 } else { EINVAL })
        });
    }
    for name in ["pthread_getspecific", "tss_get"] {
        library.define(name, |cx, key: u32| {
            let value = cx.thread_state::<ThreadData>().values.get(&key);
            Ok(value.copied().unwrap_or(Pointer::NULL))
        });
    }
    for name in ["pthread_setspecific", "tss_set"] {
        library.define(name, |cx, (key, Unchecked(value)): (u32, _)| {
            if !cx.state::<Keys>().destructors.contains_key(&key) {
                return Ok(EINVAL);
            }
            cx.thread_state::<ThreadData>().values.insert(key, value);
            Ok(0)
        });
    }
    for name in ["__cxa_thread_atexit", "__cxa_thread_atexit_impl"] {
        library.define(name, add_thread_local);
    }
}

fn create_key(cx: &mut OpContext<'_>, (target, destructor): (Pointer, Pointer)) -> Result<i32> {
    let destructor = if destructor.is_null() {
        None
    } else {
        Some(cx.function_at(destructor)?.id())
    };
    let keys = cx.state::<Keys>();
    if keys.destructors.len() == MAX_KEYS || keys.next == u32::MAX {
        return Ok(EAGAIN);
    }
    let key = keys.next;
    keys.next += 1;
    keys.destructors.insert(key, destructor);
    store(cx, target, 32, key.into())
}

/// The main thread's objects are destroyed as part of the program's exit.
fn add_thread_local(
    cx: &mut OpContext<'_>,
    (destructor, Unchecked(object)): (Pointer, Unchecked),
) -> Result<i32> {
    let destructor = cx.function_at(destructor)?.id();
    let is_main_thread = cx.thread_handle().0 == 0;
    if is_main_thread {
        cx.at_thread_exit(destructor, smallvec![object.into()]);
    } else {
        let data = cx.thread_state::<ThreadData>();
        data.objects.push((destructor, object));
    }
    Ok(0)
}

/// Runs the running thread's destructors. The op then goes on with no results.
pub(super) fn destroy_all(cx: &mut OpContext<'_>) -> Step {
    destroy_from(cx, 0, 0)
}

/// Destroys the C++ objects, and then the values from `first_key` on. A destructor may store more
/// values, so POSIX makes several rounds over the keys.
fn destroy_from(cx: &mut OpContext<'_>, round: u32, first_key: u32) -> Step {
    if let Some((destructor, object)) = cx.thread_state::<ThreadData>().objects.pop() {
        cx.then(move |cx, _| destroy_from(cx, round, first_key));
        return cx.call_from_outside(destructor, smallvec![object.into()]);
    }
    while let Some((key, value)) = take_next_value(cx, first_key) {
        if let Some(&Some(destructor)) = cx.state::<Keys>().destructors.get(&key)
            && !value.is_null()
        {
            cx.then(move |cx, _| destroy_from(cx, round, key + 1));
            return cx.call_from_outside(destructor, smallvec![value.into()]);
        }
    }
    if round + 1 < ROUNDS {
        destroy_from(cx, round + 1, 0)
    } else {
        Flow::done()
    }
}

/// Removes the thread's value for the least key from `first_key` on.
fn take_next_value(cx: &mut OpContext<'_>, first_key: u32) -> Option<(u32, Pointer)> {
    let values = &mut cx.thread_state::<ThreadData>().values;
    let (&key, _) = values.range(first_key..).next()?;
    values.remove_entry(&key)
}
