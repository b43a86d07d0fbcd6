//! The generic functions of libatomic, to which compilers leave objects that are large or
//! misaligned. As there, one lock serves them all.

use mliri_machine::Machine;
use mliri_machine::registry::Library;
use mliri_machine::stop::Result;
use mliri_machine::threads::{Scope, VectorClock};
use mliri_machine::value::Pointer;

use crate::runtime::native::Define;

#[derive(Clone, Default)]
struct Lock(VectorClock);

pub(super) fn register(library: &mut Library) {
    library.define("__atomic_load", |m, (size, object, target)| {
        locked(m, object, |m| m.memory.copy(target, object, size))
    });
    library.define("__atomic_store", |m, (size, object, source)| {
        locked(m, object, |m| m.memory.copy(object, source, size))
    });
    library.define(
        "__atomic_exchange",
        |m, (size, object, source, target): (u64, Pointer, Pointer, Pointer)| {
            let kept = m.owned().len();
            let old = m.allocate_on_stack(size, 16, 0)?;
            locked(m, object, |m| {
                [(old, object), (object, source), (target, old)]
                    .into_iter()
                    .try_for_each(|(to, from)| m.memory.copy(to, from, size))
            })?;
            m.release_owned(kept);
            Ok(())
        },
    );
    library.define(
        "__atomic_compare_exchange",
        |m, (size, object, expected, new): (u64, Pointer, Pointer, Pointer)| {
            locked(m, object, |m| {
                let what = "a value that the compare-exchange compares";
                let is_equal = m.memory.read_bytes(object, size, what)?.to_vec()
                    == m.memory.read_bytes(expected, size, what)?;
                if is_equal {
                    m.memory.copy(object, new, size)?
                } else {
                    m.memory.copy(expected, object, size)?
                }
                Ok(is_equal)
            })
        },
    );
    library.define("__atomic_is_lock_free", |_, size: u64| {
        Ok(matches!(size, 1 | 2 | 4 | 8))
    });
}

fn locked<T>(
    m: &mut Machine<'_>,
    object: Pointer,
    accesses: impl FnOnce(&mut Machine<'_>) -> Result<T>,
) -> Result<T> {
    let past = m.state::<Lock>().0.clone();
    m.acquire(&past);
    let result = m.atomically(Scope::System, accesses)?;
    m.state::<Lock>().0 = m.release();
    m.poll(object);
    Ok(result)
}
