//! The footprints of the runtime library's most common functions. Clang declares these with many
//! attributes, which would else be checked on each call.

use mliri_ir::Op;
use mliri_machine::program::Program;

use super::contract::Rights;
use super::footprint::{FRESH, Footprint, NOTHING, Origins, PARAMETERS, UNKNOWN};
use super::prototype::Prototype;
use super::tracer::may_hold_pointer;

const FIRST: Origins = 1;
const SECOND: Origins = 2;

/// The names of the functions that order the accesses of threads start with one of these.
const SYNCHRONISING: [&str; 7] = [
    "pthread_",
    "sem_",
    "thrd_",
    "mtx_",
    "cnd_",
    "call_once",
    "mlirAsyncRuntime",
];

/// Those of them that only concern the running thread.
const THREAD_LOCAL: [&str; 6] = [
    "pthread_self",
    "pthread_equal",
    "pthread_getspecific",
    "pthread_setspecific",
    "thrd_current",
    "thrd_equal",
];

pub(super) fn synchronises(name: &str) -> bool {
    SYNCHRONISING.iter().any(|start| name.starts_with(start)) && !THREAD_LOCAL.contains(&name)
}

/// Whether a call of the function never comes back, and does not unwind either.
pub(super) fn halts(name: &str) -> bool {
    #[rustfmt::skip]
    const HALTING: [&str; 9] = [
        "exit", "_Exit", "_exit", "quick_exit", "abort", "__assert_fail", "__assertfail",
        "_ZSt9terminatev", "thrd_exit",
    ];
    HALTING.contains(&name)
}

/// `None` if the function may do anything.
pub(super) fn footprint(function: Op<'_>, program: &Program) -> Option<Footprint> {
    let name = function.symbol_name()?;
    if program.extensions.functions.contains_key(name) {
        return None;
    }
    let accessing = |reads, writes, returns| Footprint {
        reads,
        writes,
        returns,
        ..Footprint::default()
    };
    let freeing = |returns| Footprint {
        frees: FIRST,
        runtime: Rights::ALL,
        ..accessing(FIRST, FIRST, returns)
    };
    Some(match name {
        "strlen" | "strnlen" | "strcmp" | "strncmp" | "strcoll" | "memcmp" | "bcmp" | "strspn"
        | "strcspn" => accessing(PARAMETERS, NOTHING, NOTHING),
        "strchr" | "strrchr" | "memchr" | "strstr" | "strpbrk" => {
            accessing(PARAMETERS, NOTHING, FIRST)
        }
        "memcpy" | "memmove" | "memset" | "strcpy" | "strncpy" | "stpcpy" => {
            accessing(SECOND, FIRST, FIRST)
        }
        "frexp" | "frexpf" | "modf" | "modff" => accessing(NOTHING, SECOND, NOTHING),
        "malloc" | "calloc" | "aligned_alloc" | "_Znwm" | "_Znam" => Footprint {
            runtime: Rights::ALL,
            ..accessing(NOTHING, NOTHING, FRESH)
        },
        "realloc" => freeing(FRESH),
        "free" | "_ZdlPv" | "_ZdlPvm" | "_ZdaPv" | "_ZdaPvm" => freeing(NOTHING),
        _ if is_of_numbers(function, name) => accessing(NOTHING, NOTHING, UNKNOWN),
        _ => return None,
    })
}

/// Whether the function takes only numbers, and neither prints nor runs any of the program. It may
/// still set `errno`, but only where its attributes let it.
fn is_of_numbers(function: Op<'_>, name: &str) -> bool {
    let takes_numbers = Prototype::of_function(function).is_some_and(|prototype| {
        !prototype.is_variadic && !prototype.parameters.iter().any(may_hold_pointer)
    });
    let has_other_effects = name.contains("print")
        || name.starts_with("putchar")
        || name.starts_with("__cxa_")
        || halts(name)
        || synchronises(name);
    takes_numbers && !has_other_effects
}
