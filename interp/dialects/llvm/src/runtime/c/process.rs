//! Ending the program, and its environment, which is empty.

use mliri_machine::registry::Library;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Pointer, Values};
use mliri_machine::{Ending, Flow, Machine};
use smallvec::smallvec;

use crate::runtime::native::Define;

#[derive(Clone, Default)]
struct QuickExitHandlers(Vec<mliri_ir::OpId>);

pub(super) fn register(library: &mut Library) {
    library.define("exit", |m, status| m.finish(Ending::Exited(status)));
    for name in ["_Exit", "_exit"] {
        library.define(name, |m, status| m.finish_abruptly(Ending::Exited(status)));
    }
    library.define("atexit", |m, handler| {
        let handler = m.function_at(handler)?;
        m.at_exit(handler.id(), Values::new());
        Ok(0)
    });
    library.define("at_quick_exit", |m, handler| {
        let handler = m.function_at(handler)?;
        m.state::<QuickExitHandlers>().0.push(handler.id());
        Ok(0)
    });
    library.define("quick_exit", quick_exit);
    for name in ["getenv", "secure_getenv"] {
        library.define(name, |m, variable| {
            m.memory.read_c_string(variable).map(|_| Pointer::NULL)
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
    m: &mut Machine<'_>,
    (condition, file, line): (Pointer, Pointer, u32),
) -> Result<()> {
    let mut text = |pointer| {
        m.memory
            .read_c_string(pointer)
            .map(|text| String::from_utf8_lossy(text).into_owned())
    };
    Err(Stop::trap(format!(
        "the assertion `{}` failed at {}:{line}",
        text(condition)?,
        text(file)?
    )))
}

fn quick_exit(m: &mut Machine<'_>, status: i32) -> Result<Flow> {
    let Some(handler) = m.state::<QuickExitHandlers>().0.pop() else {
        return m.finish_abruptly(Ending::Exited(status));
    };
    m.then(move |m, _| quick_exit(m, status));
    m.call(m.program().module().op(handler), smallvec![])
}
