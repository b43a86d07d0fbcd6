//! The life of a program: constructors, the entry point, then what was registered to run at exit.

use mliri_ir::OpId;

use super::{Ending, Flow, OpContext, Step};
use crate::engine::threads::Start;
use crate::geometry::Launch;
use crate::value::Values;

#[derive(Clone)]
pub(super) struct Task {
    pub function: OpId,
    pub arguments: Values,
}

#[derive(Clone, Default)]
pub(super) struct Agenda {
    /// With their priorities.
    constructors: Vec<(i64, OpId)>,
    pub entry: Option<Task>,
    /// Present if the entry point is a kernel.
    pub launch: Option<Launch>,
    before_exit: Option<fn(&mut OpContext<'_>) -> Step>,
    at_thread_exit: Vec<Task>,
    at_exit: Vec<Task>,
    destructors: Vec<(i64, OpId)>,
    pub ending: Option<Ending>,
}

/// Calls the next function, and comes back here when it returns.
pub(crate) fn run_agenda(cx: &mut OpContext<'_>) -> Step {
    // Whoever reads the buffers of a finished call has waited for the device.
    cx.await_all_queued();
    let agenda = &mut cx.agenda;
    let plain = |(_, function)| Task {
        function,
        arguments: Values::new(),
    };
    let task = if agenda.ending.is_some() {
        agenda
            .at_thread_exit
            .pop()
            .or_else(|| agenda.at_exit.pop())
            .or_else(|| agenda.destructors.pop().map(plain))
    } else if agenda.constructors.is_empty() {
        let Some(Task {
            function,
            arguments,
        }) = agenda.entry.take()
        else {
            return Ok(Flow::Halt);
        };
        cx.then(|cx, results| {
            cx.let_escape(&results);
            cx.then(|cx, _| cx.finish(Ending::Returned(results.into_vec())));
            cx.agenda
                .before_exit
                .take()
                .map_or_else(Flow::done, |last| last(cx))
        });
        let op = cx.program.module().op(function);
        let launch = cx.agenda.launch.take();
        if let Some(register_code) = cx.program.def(op).and_then(|def| def.register_code) {
            return (register_code.dispatch)(cx, op, arguments, launch)
                .map_err(|stop| stop.at(function));
        }
        return match launch {
            Some(launch) => {
                let start = start_of_kernel(cx, function, arguments);
                cx.launch(launch, start).map_err(|stop| stop.at(function))
            }
            None => cx.call_from_outside(function, arguments),
        };
    } else {
        Some(plain(agenda.constructors.remove(0)))
    };
    let Some(Task {
        function,
        arguments,
    }) = task
    else {
        return Ok(Flow::Halt);
    };
    cx.then(|cx, _| run_agenda(cx));
    cx.call_from_outside(function, arguments)
}

fn start_of_kernel(cx: &OpContext<'_>, function: OpId, arguments: Values) -> Start {
    let Some(adapt) = cx.program.extensions.thread_arguments else {
        return Start::function(function, arguments);
    };
    Start::with(move |cx| {
        let mut arguments = arguments.clone();
        adapt(cx, &mut arguments);
        cx.call_from_outside(function, arguments)
    })
}

/// Keeps the list in ascending order of priority, and equals in the order given.
fn insert(list: &mut Vec<(i64, OpId)>, priority: i64, function: OpId) {
    list.insert(
        list.partition_point(|&(earlier, _)| earlier <= priority),
        (priority, function),
    );
}

impl OpContext<'_> {
    pub fn call_from_outside(&mut self, function: OpId, arguments: Values) -> Step {
        self.env.op = function.0;
        self.program
            .require_layout_of(self.program.module().op(function))?;
        self.call(self.program.module().op(function), arguments)
            .map_err(|stop| stop.at(function))
    }

    /// Lower priorities run first.
    pub fn add_constructor(&mut self, priority: i64, function: OpId) {
        insert(&mut self.agenda.constructors, priority, function);
    }

    /// Higher priorities run first, after everything from [`Self::at_exit`].
    pub fn add_destructor(&mut self, priority: i64, function: OpId) {
        insert(&mut self.agenda.destructors, priority, function);
    }

    /// The one added last runs first.
    pub fn at_exit(&mut self, function: OpId, arguments: Values) {
        self.agenda.at_exit.push(Task {
            function,
            arguments,
        });
    }

    /// As [`Self::at_exit`], but before all of those: for the main thread's thread-locals.
    pub fn at_thread_exit(&mut self, function: OpId, arguments: Values) {
        self.agenda.at_thread_exit.push(Task {
            function,
            arguments,
        });
    }

    /// `last` runs when the entry point has returned.
    pub fn before_exit(&mut self, last: fn(&mut OpContext<'_>) -> Step) {
        self.agenda.before_exit = Some(last);
    }

    /// Ends the program in order. The frames stay, as they do under C's `exit`.
    pub fn finish(&mut self, ending: Ending) -> Step {
        self.agenda.ending = Some(ending);
        run_agenda(self)
    }

    /// Ends the program with nothing more run.
    pub fn finish_abruptly(&mut self, ending: Ending) -> Step {
        self.agenda.ending = Some(ending);
        Ok(Flow::Halt)
    }
}
