//! Thread-specific data, and the destructors that run when a thread ends.

use std::collections::BTreeMap;

use mliri_ir::OpId;
use mliri_machine::registry::Library;
use mliri_machine::value::Pointer;
use mliri_machine::{Flow, Machine, Step};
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
        library.define(name, |m, (target, destructor): (Pointer, Pointer)| {
            let destructor = if destructor.is_null() {
                None
            } else {
                Some(m.function_at(destructor)?.id())
            };
            let keys = m.state::<Keys>();
            if keys.destructors.len() == MAX_KEYS || keys.next == u32::MAX {
                return Ok(EAGAIN);
            }
            let key = keys.next;
            keys.next += 1;
            keys.destructors.insert(key, destructor);
            store(m, target, 32, key.into())
        });
    }
    for name in ["pthread_key_delete", "tss_delete"] {
        library.define(name, |m, key: u32| {
            Ok(m.state::<Keys>()
                .destructors
                .remove(&key)
                .map_or(EINVAL, |_| 0))
        });
    }
    for name in ["pthread_getspecific", "tss_get"] {
        library.define(name, |m, key: u32| {
            Ok(m.thread_state::<Own>()
                .values
                .get(&key)
                .copied()
                .unwrap_or(Pointer::NULL))
        });
    }
    for name in ["pthread_setspecific", "tss_set"] {
        library.define(name, |m, (key, Unchecked(value)): (u32, _)| {
            if !m.state::<Keys>().destructors.contains_key(&key) {
                return Ok(EINVAL);
            }
            m.thread_state::<Own>().values.insert(key, value);
            Ok(0)
        });
    }
    for name in ["__cxa_thread_atexit", "__cxa_thread_atexit_impl"] {
        library.define(name, |m, (destructor, Unchecked(object)): (Pointer, _)| {
            let destructor = m.function_at(destructor)?.id();
            match m.thread_handle().0 {
                0 => m.at_thread_exit(destructor, smallvec![object.into()]),
                _ => m
                    .thread_state::<Own>()
                    .destructors
                    .push((destructor, object)),
            }
            Ok(0)
        });
    }
}

/// Runs the running thread's destructors. The op then goes on with no results.
pub(super) fn destroy_all(m: &mut Machine<'_>) -> Step {
    destroy_from(m, 0, 0)
}

fn destroy_from(m: &mut Machine<'_>, round: u32, first_key: u32) -> Step {
    if let Some((destructor, object)) = m.thread_state::<Own>().destructors.pop() {
        m.then(move |m, _| destroy_from(m, round, first_key));
        return m.call_from_outside(destructor, smallvec![object.into()]);
    }
    while let Some((&key, &value)) = m.thread_state::<Own>().values.range(first_key..).next() {
        m.thread_state::<Own>().values.remove(&key);
        if let Some(&Some(destructor)) = m
            .state::<Keys>()
            .destructors
            .get(&key)
            .filter(|_| !value.is_null())
        {
            m.then(move |m, _| destroy_from(m, round, key + 1));
            return m.call_from_outside(destructor, smallvec![value.into()]);
        }
    }
    if round + 1 < ROUNDS {
        destroy_from(m, round + 1, 0)
    } else {
        Flow::done()
    }
}
