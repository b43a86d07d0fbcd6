//! `setjmp` and `longjmp`. The buffer holds the whole target, so it may be copied.

use mliri_machine::memory::Action;
use mliri_machine::registry::Library;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{Pointer, Value};
use mliri_machine::{Flow, OpContext, ResumePoint};
use smallvec::smallvec;

use crate::dialect::calls::normal_return;
use crate::platform::Platform;
use crate::runtime::native::Define;

/// What glibc's `setjmp` always writes: the registers, and whether the signal mask was saved.
const BUFFER_SIZE: u64 = 68;

/// The target, then its checksum.
type Saved = [u32; 6];

fn checksum(words: [u32; 5]) -> u32 {
    words.iter().fold(1u32, |sum, word| {
        (sum ^ word).wrapping_mul(0x9E37_79B1).rotate_left(13)
    })
}

pub(super) fn register(library: &mut Library) {
    for name in ["setjmp", "_setjmp", "sigsetjmp", "__sigsetjmp"] {
        library.define(name, save);
    }
    for name in ["longjmp", "_longjmp", "siglongjmp", "__longjmp_chk"] {
        library.define(name, jump);
    }
}

fn save(cx: &mut OpContext<'_>, buffer: Pointer) -> Result<i32> {
    let is_direct = |op: mliri_ir::Op<'_>| {
        op.name().starts_with("llvm.") && op.resolve_attr("callee").is_some()
    };
    let Some((_, point)) = cx.resume_points().next().filter(|&(op, _)| is_direct(op)) else {
        return Err(Stop::unsupported(
            "`setjmp` other than in a direct call of the LLVM dialect",
        ));
    };
    let words @ [a, b, c, d, e] = point.to_words();
    let saved: Saved = [a, b, c, d, e, checksum(words)];
    // The buffers of other targets may be smaller.
    if Platform::of(cx.layout()).is_lp64() {
        cx.memory.probe(buffer, BUFFER_SIZE, 1, Action::Write)?;
    }
    cx.memory
        .write_bytes(buffer, bytemuck::bytes_of(&saved))
        .map(|()| 0)
}

/// C17 7.13.2.1.
fn jump(cx: &mut OpContext<'_>, (buffer, value): (Pointer, i32)) -> Result<Flow> {
    let bytes = cx
        .memory
        .read_bytes(buffer, size_of::<Saved>() as u64, "the `jmp_buf`")?;
    let [words @ .., sum]: Saved = bytemuck::pod_read_unaligned(bytes);
    if sum != checksum(words) {
        return Err(Stop::ub(
            Ub::Precondition,
            "`longjmp` with a buffer that `setjmp` has not filled",
        ));
    }
    if !cx.unwind_to(ResumePoint::from_words(words)) {
        return Err(Stop::ub(
            Ub::UseAfterFree,
            "`longjmp` to a function that has returned",
        ));
    }
    let results = match cx
        .op()
        .results()
        .next()
        .and_then(|result| result.ty().bit_width())
    {
        Some(width) => smallvec![Value::int(width, if value == 0 { 1 } else { value.into() })],
        None => smallvec![],
    };
    Ok(normal_return(cx, results))
}
