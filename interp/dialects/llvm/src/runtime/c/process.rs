//! Ending the program, and its environment, which is empty.

use mliri_machine::registry::Library;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Pointer, Values};
use mliri_machine::{Ending, Flow, OpContext};
use smallvec::smallvec;

use crate::runtime::native::Define;

#[derive(Clone, Default)]
struct QuickExitHandlers(Vec<mliri_ir::OpId>);

pub(super) fn register(library: &mut Library) {
    library.define("exit", |cx, status| cx.finish(Ending::Exited(status)));
    for name in ["_Exit", "_exit"] {
        library.define(name, |cx, status| {
            cx.finish_abruptly(Ending::Exited(status))
        });
    }
    library.define("atexit", |cx, handler| {
        let handler = cx.function_at(handler)?;
        cx.at_exit(handler.id(), Values::new());
        Ok(0)
    });
    library.define("at_quick_exit", |cx, handler| {
        let handler = cx.function_at(handler)?;
        cx.state::<QuickExitHandlers>().0.push(handler.id());
        Ok(0)
    });
    library.define("quick_exit", quick_exit);
    for name in ["getenv", "secure_getenv"] {
        library.define(name, |cx, variable| {
            cx.memory.read_c_string(variable).map(|_| Pointer::NULL)
        });
    }
    library.define("abort", |_, ()| {
        Err::<(), _>(Stop::trap("the program called `abort`"))
    });
    library.define("__stack_chk_fail", |_, ()| {
        Err::<(), _>(Stop::trap("the program found its stack smashed"))
    });
    // The second is CUDA's.
    for name in ["__assert_fail", "__assertfail"] {
        library.define(name, fail_assertion);
    }
}

fn fail_assertion(
    cx: &mut OpContext<'_>,
    (condition, file, line): (Pointer, Pointer, u32),
) -> Result<()> {
    let mut text = |pointer| {
        cx.memory
            .read_c_string(pointer)
            .map(|text| String::from_utf8_lossy(text).into_owned())
    };
    Err(Stop::trap(format!(
        "the assertion `{}` failed at {}:{line}",
        text(condition)?,
        text(file)?
    )))
}

fn quick_exit(cx: &mut OpContext<'_>, status: i32) -> Result<Flow> {
    let Some(handler) = cx.state::<QuickExitHandlers>().0.pop() else {
        return cx.finish_abruptly(Ending::Exited(status));
    };
    cx.then(move |cx, _| quick_exit(cx, status));
    cx.call(cx.program().module().op(handler), smallvec![])
}
