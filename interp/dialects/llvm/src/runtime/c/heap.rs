//! `malloc` and its kin.

use mliri_machine::OpContext;
use mliri_machine::memory::{Kind, Memory, Request};
use mliri_machine::registry::Library;
use mliri_machine::stop::Result;
use mliri_machine::value::Pointer;

use super::errno::{self, EINVAL, ENOMEM};
use crate::platform::Platform;
use crate::runtime::native::Define;

const ALIGNMENT: u64 = 16;
const PAGE: u64 = 4096;

pub(super) fn register(library: &mut Library) {
    library.define("malloc", allocate);
    library.define("free", free);
    library.define("calloc", |cx, (count, size): (u64, u64)| {
        request(cx, count.saturating_mul(size), |size| {
            plain_request(size).zeroed()
        })
    });
    library.define("realloc", reallocate);
    library.define(
        "reallocarray",
        |cx, (old, count, size): (Pointer, u64, u64)| {
            reallocate(cx, (old, count.saturating_mul(size)))
        },
    );
    library.define("aligned_alloc", allocate_aligned);
    library.define("memalign", allocate_aligned);
    library.define("valloc", |cx, size| allocate_aligned(cx, (PAGE, size)));
    library.define(
        "posix_memalign",
        |cx, (result, align, size): (Pointer, u64, u64)| {
            if !align.is_power_of_two() || align < 8 {
                return Ok(EINVAL);
            }
            match allocate_aligned(cx, (align, size))? {
                Pointer::NULL => Ok(ENOMEM),
                pointer => cx.memory.store_pointer(result, 8, pointer).map(|()| 0),
            }
        },
    );
    library.define("malloc_usable_size", |cx, pointer: Pointer| {
        if pointer.is_null() {
            Ok(0)
        } else {
            size_of(cx, pointer)
        }
    });
}

/// A size that no object can have fails, as it does on every machine. Any other succeeds or ends
/// the run at its limit, unless the heap is taken to be exhausted.
fn request(
    cx: &mut OpContext<'_>,
    size: u64,
    request: impl FnOnce(u64) -> Request,
) -> Result<Pointer> {
    let is_too_large = size >> (Platform::of(cx.layout()).size_width() - 1) != 0;
    if is_too_large || cx.memory.is_heap_exhausted {
        return errno::set(cx, ENOMEM).map(|()| Pointer::NULL);
    }
    cx.memory.allocate(request(size))
}

pub fn allocate(cx: &mut OpContext<'_>, size: u64) -> Result<Pointer> {
    request(cx, size, plain_request)
}

pub(super) fn plain_request(size: u64) -> Request {
    Request::new(Kind::Heap, size, ALIGNMENT)
}

pub(crate) fn allocate_aligned(
    cx: &mut OpContext<'_>,
    (align, size): (u64, u64),
) -> Result<Pointer> {
    request(cx, size, |size| {
        Request::new(Kind::Heap, size, align.max(ALIGNMENT))
    })
}

pub fn free(cx: &mut OpContext<'_>, pointer: Pointer) -> Result<()> {
    free_in(&mut cx.memory, pointer)
}

pub(super) fn free_in(memory: &mut Memory, pointer: Pointer) -> Result<()> {
    if pointer.is_null() {
        Ok(())
    } else {
        memory.free(pointer, Kind::Heap)
    }
}

fn size_of(cx: &mut OpContext<'_>, pointer: Pointer) -> Result<u64> {
    let id = cx.memory.check_free(pointer, Kind::Heap)?;
    Ok(cx
        .memory
        .extent(Pointer::new(pointer.address(), id))
        .map_or(0, |extent| extent.size))
}

/// Always moves, so that any use of the old pointer is found.
fn reallocate(cx: &mut OpContext<'_>, (old, size): (Pointer, u64)) -> Result<Pointer> {
    if old.is_null() {
        return allocate(cx, size);
    }
    let kept = size_of(cx, old)?.min(size);
    if size == 0 {
        return free(cx, old).map(|()| Pointer::NULL);
    }
    let new = allocate(cx, size)?;
    if !new.is_null() {
        cx.memory.copy(new, old, kept)?;
        free(cx, old)?;
    }
    Ok(new)
}
