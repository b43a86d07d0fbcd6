//! `operator new` and `operator delete`.

use mliri_ir::Op;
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
/// The mangled names of the operators, up to their optional parameters.
const NEW: &str = "_Znwm";
const NEW_ARRAY: &str = "_Znam";
const DELETE: &str = "_ZdlPv";
const DELETE_ARRAY: &str = "_ZdaPv";

pub(super) fn register(library: &mut Library) {
    library.add_data("_ZSt7nothrow", 1, |_, _| Ok(()));
    // These are the constructors and destructors of `std::allocator<char>`, which is empty.
    for method in ["C1Ev", "C2Ev", "C1ERKS_", "C2ERKS_", "D1Ev", "D2Ev"] {
        library.define(&format!("_ZNSaIcE{method}"), |_, ()| Ok(()));
    }
    for is_aligned in [false, true] {
        for extra in [Extra::None, Extra::NoThrow] {
            for stem in [NEW, NEW_ARRAY] {
                Overload {
                    stem,
                    is_aligned,
                    extra,
                }
                .define(library, NEW, Overload::allocate);
            }
        }
        for extra in [Extra::None, Extra::Size, Extra::NoThrow] {
            for stem in [DELETE, DELETE_ARRAY] {
                Overload {
                    stem,
                    is_aligned,
                    extra,
                }
                .define(library, DELETE, Overload::free);
            }
        }
    }
}

/// The optional parameter of an operator, other than its alignment.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Extra {
    None,
    /// The size comes before the alignment.
    Size,
    /// A `std::nothrow_t` comes last.
    NoThrow,
}

/// One overload of `operator new` or `operator delete`.
#[derive(Clone, Copy)]
struct Overload {
    stem: &'static str,
    is_aligned: bool,
    extra: Extra,
}

impl Overload {
    fn name(self) -> String {
        let stem = self.stem;
        let align = if self.is_aligned {
            "St11align_val_t"
        } else {
            ""
        };
        match self.extra {
            Extra::None => format!("{stem}{align}"),
            Extra::Size => format!("{stem}m{align}"),
            Extra::NoThrow => format!("{stem}{align}RKSt9nothrow_t"),
        }
    }

    /// The library's operators call the simpler ones, which the program may have replaced: the one
    /// with no extra parameter, and that for a single object, whose stem is `single`.
    fn define(
        self,
        library: &mut Library,
        single: &'static str,
        run: fn(Self, &mut OpContext<'_>, &mut Arguments<'_>) -> Step,
    ) {
        let extra = Extra::None;
        let simpler = [self.stem, single].map(|stem| {
            Self {
                stem,
                extra,
                ..self
            }
            .name()
        });
        library.define_with(&self.name(), move |cx, arguments| {
            let defined = |name: &String| {
                let function = cx.op().resolve(&[name.as_str().into()]);
                function.filter(|&function| has_body(function))
            };
            match simpler.iter().find_map(defined) {
                Some(replacement) => self.forward(cx, arguments, replacement),
                None => run(self, cx, arguments),
            }
        });
    }

    /// Passes the first argument and the alignment to a simpler operator.
    fn forward<'p>(
        self,
        cx: &mut OpContext<'p>,
        arguments: &mut Arguments<'_>,
        replacement: Op<'p>,
    ) -> Step {
        let mut passed = smallvec![arguments.take::<Value>(cx)?];
        if self.is_aligned {
            if self.extra == Extra::Size {
                arguments.next("a size")?;
            }
            passed.push(arguments.take(cx)?);
        }
        cx.call(replacement, passed)
    }

    /// Only a size that no object can have makes the allocation fail.
    fn allocate(self, cx: &mut OpContext<'_>, arguments: &mut Arguments<'_>) -> Step {
        let (declaration, size): (Declaration, u64) = arguments.take(cx)?;
        let mut align = ALIGNMENT;
        if self.is_aligned {
            align = align.max(arguments.take(cx)?);
        }
        if size > i64::MAX as u64 {
            return match self.extra {
                Extra::NoThrow => declaration.give(cx, Pointer::NULL),
                _ => standard::throw(cx, "St9bad_alloc", b""),
            };
        }
        let pointer = cx.memory.allocate(Request::new(Kind::New, size, align))?;
        declaration.give(cx, pointer)
    }

    fn free(self, cx: &mut OpContext<'_>, arguments: &mut Arguments<'_>) -> Step {
        let (declaration, pointer): (Declaration, Pointer) = arguments.take(cx)?;
        let size = match self.extra {
            Extra::Size => Some(arguments.take(cx)?),
            _ => None,
        };
        operator_delete(cx, pointer, size)?;
        declaration.give(cx, ())
    }
}

/// C++ [new.delete.single]: a size, if one is given, must be that which was allocated.
pub(super) fn operator_delete(
    cx: &mut OpContext<'_>,
    pointer: Pointer,
    size: Option<u64>,
) -> Result<()> {
    if pointer.is_null() {
        return Ok(());
    }
    let allocation = cx.memory.check_free(pointer, Kind::New)?;
    if let Some(size) = size
        && let Some(extent) = cx
            .memory
            .extent(Pointer::new(pointer.address(), allocation))
        && extent.size != size
    {
        let message = format!("`operator delete` is told the size {size}");
        return Err(extent.explain(Stop::ub(Ub::InvalidFree, message)));
    }
    cx.memory.free(pointer, Kind::New)
}
