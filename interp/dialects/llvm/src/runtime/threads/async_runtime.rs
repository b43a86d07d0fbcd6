//! The functions of MLIR's async runtime (`mlir/ExecutionEngine/AsyncRuntime.h`), on the objects of
//! the `async` dialect.

use mliri_kit::PROCESSORS;
use mliri_machine::registry::Library;

use crate::runtime::native::{Declaration, Define};
use crate::tasks::objects::{Handle, Outcome, Sort};
use crate::tasks::pool::Resumption;

pub(super) fn register(library: &mut Library) {
    let name = |suffix: &str| format!("mlirAsyncRuntime{suffix}");
    let resumption = |handle, function| Resumption {
        handle,
        function: Some(function),
    };
    library.define(&name("CreateToken"), |cx, ()| Ok(Handle::token(cx)?.0));
    library.define(&name("CreateValue"), |cx, size| {
        Ok(Handle::value(cx, size)?.0)
    });
    library.define(&name("CreateGroup"), |cx, size| {
        Ok(Handle::group(cx, size)?.0)
    });
    library.define(&name("AddRef"), |cx, (object, count)| {
        Handle(object).add_references(cx, count)
    });
    library.define(&name("DropRef"), |cx, (object, count): (_, i64)| {
        Handle(object).add_references(cx, count.saturating_neg())
    });
    library.define(&name("GetValueStorage"), |cx, value| {
        Handle::at(cx, value, Sort::Value)?.storage(cx)
    });
    for (sort, noun) in [(Sort::Token, "Token"), (Sort::Value, "Value")] {
        for (suffix, outcome) in [
            (format!("Emplace{noun}"), Outcome::Available),
            (format!("Set{noun}Error"), Outcome::Error),
        ] {
            library.define(&name(&suffix), move |cx, object| {
                Handle::at(cx, object, sort)?.complete(cx, outcome)
            });
        }
    }
    for (sort, noun, awaited) in [
        (Sort::Token, "Token", "Token"),
        (Sort::Value, "Value", "Value"),
        (Sort::Group, "Group", "AllInGroup"),
    ] {
        library.define(&name(&format!("Is{noun}Error")), move |cx, object| {
            Handle::at(cx, object, sort)?.has_failed(cx)
        });
        library.define(&name(&format!("Await{awaited}")), move |cx, object| {
            Handle::at(cx, object, sort)?.block(cx)
        });
        library.define(
            &name(&format!("Await{awaited}AndExecute")),
            move |cx, (object, handle, function)| {
                Handle::at(cx, object, sort)?.resume_when_ready(cx, resumption(handle, function))
            },
        );
    }
    library.define(
        &name("AddTokenToGroup"),
        |cx, (declaration, token, group): (Declaration, _, _)| {
            let token = Handle::at(cx, token, Sort::Token)?;
            let group = Handle::at(cx, group, Sort::Group)?;
            group.add_member(cx, token, move |cx, rank| declaration.give(cx, rank))
        },
    );
    library.define(&name("Execute"), move |cx, (handle, function)| {
        resumption(handle, function).run_on_new_thread(cx)
    });
    for name in [
        name("GetNumWorkerThreads"),
        "mlirAsyncRuntimGetNumWorkerThreads".into(),
    ] {
        library.define(&name, |_, ()| Ok(u64::from(PROCESSORS)));
    }
    library.define(&name("PrintCurrentThreadId"), |cx, ()| {
        let line = format!("Current thread id: {}\n", cx.thread_handle().0);
        cx.print(line.as_bytes());
        Ok(())
    });
}
