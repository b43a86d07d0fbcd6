//! `malloc` and its kin.

use mliri_machine::Machine;
use mliri_machine::memory::{Kind, Request};
use mliri_machine::registry::Library;
use mliri_machine::stop::Result;
use mliri_machine::value::Pointer;

use super::errno::{self, EINVAL, ENOMEM};
use crate::runtime::native::Define;

const ALIGNMENT: u64 = 16;
const PAGE: u64 = 4096;

pub(super) fn register(library: &mut Library) {
    library.define("malloc", allocate);
    library.define("free", free);
    library.define("calloc", |m, (count, size): (u64, u64)| {
        request(m, count.saturating_mul(size), |size| {
            Request::new(Kind::Heap, size, ALIGNMENT).zeroed()
        })
    });
    library.define("realloc", reallocate);
    library.define(
        "reallocarray",
        |m, (old, count, size): (Pointer, u64, u64)| {
            reallocate(m, (old, count.saturating_mul(size)))
        },
    );
    library.define("aligned_alloc", allocate_aligned);
    library.define("memalign", allocate_aligned);
    library.define("valloc", |m, size| allocate_aligned(m, (PAGE, size)));
    library.define(
        "posix_memalign",
        |m, (result, align, size): (Pointer, u64, u64)| {
            if !align.is_power_of_two() || align < 8 {
                return Ok(EINVAL);
            }
            match allocate_aligned(m, (align, size))? {
                Pointer::NULL => Ok(ENOMEM),
                pointer => m.memory.store_pointer(result, 8, pointer).map(|()| 0),
            }
        },
    );
    library.define("malloc_usable_size", |m, pointer: Pointer| {
        if pointer.is_null() {
            Ok(0)
        } else {
            size_of(m, pointer)
        }
    });
}

/// A size that no object can have fails, as it does on every machine. Any other succeeds or ends
/// the run at its limit.
fn request(
    m: &mut Machine<'_>,
    size: u64,
    request: impl FnOnce(u64) -> Request,
) -> Result<Pointer> {
    if size > i64::MAX as u64 {
        return errno::set(m, ENOMEM).map(|()| Pointer::NULL);
    }
    m.memory.allocate(request(size))
}

pub fn allocate(m: &mut Machine<'_>, size: u64) -> Result<Pointer> {
    allocate_aligned(m, (ALIGNMENT, size))
}

pub(crate) fn allocate_aligned(m: &mut Machine<'_>, (align, size): (u64, u64)) -> Result<Pointer> {
    request(m, size, |size| {
        Request::new(Kind::Heap, size, align.max(ALIGNMENT))
    })
}

pub fn free(m: &mut Machine<'_>, pointer: Pointer) -> Result<()> {
    if pointer.is_null() {
        Ok(())
    } else {
        m.memory.free(pointer, Kind::Heap)
    }
}

fn size_of(m: &mut Machine<'_>, pointer: Pointer) -> Result<u64> {
    let id = m.memory.check_free(pointer, Kind::Heap)?;
    Ok(m.memory
        .extent(Pointer::new(pointer.address(), id))
        .map_or(0, |extent| extent.size))
}

/// Always moves, so that any use of the old pointer is found.
fn reallocate(m: &mut Machine<'_>, (old, size): (Pointer, u64)) -> Result<Pointer> {
    if old.is_null() {
        return allocate(m, size);
    }
    let kept = size_of(m, old)?.min(size);
    if size == 0 {
        return free(m, old).map(|()| Pointer::NULL);
    }
    let new = allocate(m, size)?;
    if !new.is_null() {
        m.memory.copy(new, old, kept)?;
        free(m, old)?;
    }
    Ok(new)
}
