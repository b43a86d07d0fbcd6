//! The generic functions of libatomic, to which compilers leave objects that are large or
//! misaligned. As there, one lock serves them all.

use mliri_machine::OpContext;
use mliri_machine::registry::Library;
use mliri_machine::stop::Result;
use mliri_machine::threads::{Scope, VectorClock};
use mliri_machine::value::Pointer;

use crate::runtime::native::Define;

/// What happened before the lock was last released.
#[derive(Clone, Default)]
struct Lock(VectorClock);

pub(super) fn register(library: &mut Library) {
    library.define("__atomic_load", |cx, (size, object, target)| {
        locked(cx, object, |cx| cx.memory.copy(target, object, size))
    });
    library.define("__atomic_store", |cx, (size, object, source)| {
        locked(cx, object, |cx| cx.memory.copy(object, source, size))
    });
    library.define("__atomic_exchange", exchange);
    library.define("__atomic_compare_exchange", compare_exchange);
    library.define("__atomic_is_lock_free", |_, size: u64| {
        Ok(matches!(size, 1 | 2 | 4 | 8))
    });
}

/// Stores `*source` in the object, and its old value in `*target`. The two may be one buffer.
fn exchange(
    cx: &mut OpContext<'_>,
    (size, object, source, target): (u64, Pointer, Pointer, Pointer),
) -> Result<()> {
    let owned_before = cx.owned().len();
    let old = cx.allocate_on_stack(size, 16, 0)?;
    locked(cx, object, |cx| {
        cx.memory.copy(old, object, size)?;
        cx.memory.copy(object, source, size)?;
        cx.memory.copy(target, old, size)
    })?;
    cx.release_owned(owned_before);
    Ok(())
}

/// Stores `*new` in the object if its bytes are `*expected`, and otherwise copies them there.
fn compare_exchange(
    cx: &mut OpContext<'_>,
    (size, object, expected, new): (u64, Pointer, Pointer, Pointer),
) -> Result<bool> {
    const COMPARED: &str = "a value that the compare-exchange compares";
    locked(cx, object, |cx| {
        let actual = cx.memory.read_bytes(object, size, COMPARED)?.to_vec();
        let is_equal = actual == cx.memory.read_bytes(expected, size, COMPARED)?;
        if is_equal {
            cx.memory.copy(object, new, size)?;
        } else {
            cx.memory.copy(expected, object, size)?;
        }
        Ok(is_equal)
    })
}

/// Makes the accesses as one atomic step, after all that earlier holders of the lock have done.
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
