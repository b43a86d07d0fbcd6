//! The functions of MLIR's async runtime (`mlir/ExecutionEngine/AsyncRuntime.h`), on the objects of
//! the `async` dialect.

use mliri_kit::PROCESSORS;
use mliri_machine::registry::Library;

use crate::runtime::native::{Declaration, Define};
use crate::tasks::objects::{Handle, Sort};
use crate::tasks::pool::Resumption;

pub(super) fn register(library: &mut Library) {
    let name = |suffix: &str| format!("mlirAsyncRuntime{suffix}");
    let resumption = |handle, function| Resumption {
        handle,
        function: Some(function),
    };
    library.define(&name("CreateToken"), |m, ()| Ok(Handle::token(m)?.0));
    library.define(
        &name("CreateValue"),
        |m, size| Ok(Handle::value(m, size)?.0),
    );
    library.define(
        &name("CreateGroup"),
        |m, size| Ok(Handle::group(m, size)?.0),
    );
    library.define(&name("AddRef"), |m, (object, count)| {
        Handle(object).add_references(m, count)
    });
    library.define(&name("DropRef"), |m, (object, count): (_, i64)| {
        Handle(object).add_references(m, count.saturating_neg())
    });
    library.define(&name("GetValueStorage"), |m, value| {
        Handle::at(m, value, Sort::Value)?.storage(m)
    });
    for (sort, noun) in [(Sort::Token, "Token"), (Sort::Value, "Value")] {
        for (suffix, has_failed) in [
            (format!("Emplace{noun}"), false),
            (format!("Set{noun}Error"), true),
        ] {
            library.define(&name(&suffix), move |m, object| {
                Handle::at(m, object, sort)?.complete(m, has_failed)
            });
        }
    }
    for (sort, noun, awaited) in [
        (Sort::Token, "Token", "Token"),
        (Sort::Value, "Value", "Value"),
        (Sort::Group, "Group", "AllInGroup"),
    ] {
        library.define(&name(&format!("Is{noun}Error")), move |m, object| {
            Handle::at(m, object, sort)?.has_failed(m)
        });
        library.define(&name(&format!("Await{awaited}")), move |m, object| {
            Handle::at(m, object, sort)?.block(m)
        });
        library.define(
            &name(&format!("Await{awaited}AndExecute")),
            move |m, (object, handle, function)| {
                Handle::at(m, object, sort)?.resume_when_ready(m, resumption(handle, function))
            },
        );
    }
    library.define(
        &name("AddTokenToGroup"),
        |m, (declaration, token, group): (Declaration, _, _)| {
            let token = Handle::at(m, token, Sort::Token)?;
            let group = Handle::at(m, group, Sort::Group)?;
            group.add_member(m, token, move |m, rank| declaration.give(m, rank))
        },
    );
    library.define(&name("Execute"), move |m, (handle, function)| {
        resumption(handle, function).run_on_new_thread(m)
    });
    for name in [
        name("GetNumWorkerThreads"),
        "mlirAsyncRuntimGetNumWorkerThreads".into(),
    ] {
        library.define(&name, |_, ()| Ok(u64::from(PROCESSORS)));
    }
    library.define(&name("PrintCurrentThreadId"), |m, ()| {
        let line = format!("Current thread id: {}\n", m.thread_handle().0);
        m.print(line.as_bytes());
        Ok(())
    });
}
