//! Thread-specific data, and the destructors that run when a thread ends.

use std::collections::BTreeMap;

use mliri_ir::OpId;
use mliri_machine::registry::Library;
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

#[derive(Clone, Default)]
struct Own {
    values: BTreeMap<u32, Pointer>,
    /// Of C++'s thread-locals, in order of construction.
    destructors: Vec<(OpId, Pointer)>,
}

pub(super) fn register(library: &mut Library) {
    for name in ["pthread_key_create", "tss_create"] {
        library.define(name, |cx, (target, destructor): (Pointer, Pointer)| {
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
        });
    }
    for name in ["pthread_key_delete", "tss_delete"] {
        library.define(name, |cx, key: u32| {
            Ok(cx
                .state::<Keys>()
                .destructors
                .remove(&key)
                .map_or(EINVAL, |_| 0))
        });
    }
    for name in ["pthread_getspecific", "tss_get"] {
        library.define(name, |cx, key: u32| {
            Ok(cx
                .thread_state::<Own>()
                .values
                .get(&key)
                .copied()
                .unwrap_or(Pointer::NULL))
        });
    }
    for name in ["pthread_setspecific", "tss_set"] {
        library.define(name, |cx, (key, Unchecked(value)): (u32, _)| {
            if !cx.state::<Keys>().destructors.contains_key(&key) {
                return Ok(EINVAL);
            }
            cx.thread_state::<Own>().values.insert(key, value);
            Ok(0)
        });
    }
    for name in ["__cxa_thread_atexit", "__cxa_thread_atexit_impl"] {
        library.define(name, |cx, (destructor, Unchecked(object)): (Pointer, _)| {
            let destructor = cx.function_at(destructor)?.id();
            match cx.thread_handle().0 {
                0 => cx.at_thread_exit(destructor, smallvec![object.into()]),
                _ => cx
                    .thread_state::<Own>()
                    .destructors
                    .push((destructor, object)),
            }
            Ok(0)
        });
    }
}

/// Runs the running thread's destructors. The op then goes on with no results.
pub(super) fn destroy_all(cx: &mut OpContext<'_>) -> Step {
    destroy_from(cx, 0, 0)
}

fn destroy_from(cx: &mut OpContext<'_>, round: u32, first_key: u32) -> Step {
    if let Some((destructor, object)) = cx.thread_state::<Own>().destructors.pop() {
        cx.then(move |cx, _| destroy_from(cx, round, first_key));
        return cx.call_from_outside(destructor, smallvec![object.into()]);
    }
    while let Some((&key, &value)) = cx.thread_state::<Own>().values.range(first_key..).next() {
        cx.thread_state::<Own>().values.remove(&key);
        if let Some(&Some(destructor)) = cx
            .state::<Keys>()
            .destructors
            .get(&key)
            .filter(|_| !value.is_null())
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
