//! The generic functions of libatomic, to which compilers leave objects that are large or
//! misaligned. As there, one lock serves them all.

use mliri_machine::OpContext;
use mliri_machine::registry::Library;
use mliri_machine::stop::Result;
use mliri_machine::threads::{Scope, VectorClock};
use mliri_machine::value::Pointer;

use crate::runtime::native::Define;

#[derive(Clone, Default)]
struct Lock(VectorClock);

pub(super) fn register(library: &mut Library) {
    library.define("__atomic_load", |cx, (size, object, target)| {
        locked(cx, object, |cx| cx.memory.copy(target, object, size))
    });
    library.define("__atomic_store", |cx, (size, object, source)| {
        locked(cx, object, |cx| cx.memory.copy(object, source, size))
    });
    library.define(
        "__atomic_exchange",
        |cx, (size, object, source, target): (u64, Pointer, Pointer, Pointer)| {
            let kept = cx.owned().len();
            let old = cx.allocate_on_stack(size, 16, 0)?;
            locked(cx, object, |cx| {
                [(old, object), (object, source), (target, old)]
                    .into_iter()
                    .try_for_each(|(to, from)| cx.memory.copy(to, from, size))
            })?;
            cx.release_owned(kept);
            Ok(())
        },
    );
    library.define(
        "__atomic_compare_exchange",
        |cx, (size, object, expected, new): (u64, Pointer, Pointer, Pointer)| {
            locked(cx, object, |cx| {
                let what = "a value that the compare-exchange compares";
                let is_equal = cx.memory.read_bytes(object, size, what)?.to_vec()
                    == cx.memory.read_bytes(expected, size, what)?;
                if is_equal {
                    cx.memory.copy(object, new, size)?
                } else {
                    cx.memory.copy(expected, object, size)?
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
    cx: &mut OpContext<'_>,
    object: Pointer,
    accesses: impl FnOnce(&mut OpContext<'_>) -> Result<T>,
) -> Result<T> {
    let past = cx.state::<Lock>().0.clone();
    cx.acquire(&past);
    let result = cx.atomically(Scope::System, accesses)?;
    cx.state::<Lock>().0 = cx.release();
    cx.poll(object);
    Ok(result)
}
