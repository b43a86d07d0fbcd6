//! `operator new` and `operator delete`.

use mliri_machine::memory::{Kind, Request};
use mliri_machine::program::has_body;
use mliri_machine::registry::Library;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{Pointer, Value};
use mliri_machine::{OpContext, Step};
use smallvec::smallvec;

use super::standard;
use crate::runtime::native::{Arguments, Declaration, Define};

const ALIGNMENT: u64 = 16;
/// How the optional parameters are mangled.
const ALIGNED: &str = "St11align_val_t";
const NOTHROW: &str = "RKSt9nothrow_t";

pub(super) fn register(library: &mut Library) {
    library.add_data("_ZSt7nothrow", 1, |_, _| Ok(()));
    // The constructors and destructors of `std::allocator<char>`, which is empty.
    for method in ["C1Ev", "C2Ev", "C1ERKS_", "C2ERKS_", "D1Ev", "D2Ev"] {
        library.define(&format!("_ZNSaIcE{method}"), |_, ()| Ok(()));
    }
    for (new, delete) in [("_Znwm", "_ZdlPv"), ("_Znam", "_ZdaPv")] {
        for aligned in ["", ALIGNED] {
            for nothrow in ["", NOTHROW] {
                library.define_with(&[new, aligned, nothrow].concat(), move |cx, arguments| {
                    forwarded(cx, arguments, [new, "_Znwm"], aligned, 1).unwrap_or_else(|| {
                        operator_new(cx, arguments, !aligned.is_empty(), !nothrow.is_empty())
                    })
                });
            }
            for (sized, nothrow) in [("", ""), ("m", ""), ("", NOTHROW)] {
                library.define_with(
                    &[delete, sized, aligned, nothrow].concat(),
                    move |cx, arguments| {
                        forwarded(cx, arguments, [delete, "_ZdlPv"], aligned, 1 + sized.len())
                            .unwrap_or_else(|| {
                                let (declaration, pointer): (Declaration, _) =
                                    arguments.take(cx)?;
                                let size = if sized.is_empty() {
                                    None
                                } else {
                                    Some(arguments.take(cx)?)
                                };
                                operator_delete(cx, pointer, size)?;
                                declaration.give(cx, ())
                            })
                    },
                );
            }
        }
    }
}

/// The library's operators call the simpler ones, which the program may have replaced. Those take
/// the first argument, and the alignment from `alignment_at`.
fn forwarded(
    cx: &mut OpContext<'_>,
    arguments: &Arguments<'_>,
    simpler: [&str; 2],
    aligned: &str,
    alignment_at: usize,
) -> Option<Step> {
    let defined = |name: &str| {
        cx.op()
            .resolve(&[[name, aligned].concat().into()])
            .filter(|&function| has_body(function))
    };
    let replacement = simpler.into_iter().find_map(defined)?;
    let mut rest = arguments.clone();
    let given: Vec<Value> = std::iter::from_fn(|| rest.take(cx).ok()).collect();
    let mut passed = smallvec![given.first()?.clone()];
    if !aligned.is_empty() {
        passed.extend(given.get(alignment_at).cloned());
    }
    Some(cx.call(replacement, passed))
}

fn operator_new(
    cx: &mut OpContext<'_>,
    arguments: &mut Arguments<'_>,
    is_aligned: bool,
    is_nothrow: bool,
) -> Step {
    let (declaration, size): (Declaration, u64) = arguments.take(cx)?;
    let align = if is_aligned {
        arguments.take(cx)?
    } else {
        ALIGNMENT
    };
    let pointer = match size > i64::MAX as u64 {
        true if is_nothrow => Pointer::NULL,
        true => return standard::throw(cx, "St9bad_alloc", b""),
        false => cx
            .memory
            .allocate(Request::new(Kind::New, size, align.max(ALIGNMENT)))?,
    };
    declaration.give(cx, pointer)
}

pub(super) fn operator_delete(
    cx: &mut OpContext<'_>,
    pointer: Pointer,
    size: Option<u64>,
) -> Result<()> {
    if pointer.is_null() {
        return Ok(());
    }
    let id = cx.memory.check_free(pointer, Kind::New)?;
    if let Some((extent, size)) = cx
        .memory
        .extent(Pointer::new(pointer.address(), id))
        .zip(size)
        && extent.size != size
    {
        return Err(extent.explain(Stop::ub(
            Ub::InvalidFree,
            format!("`operator delete` is told the size {size}"),
        )));
    }
    cx.memory.free(pointer, Kind::New)
}
