//! A launched program: which request does what, and telling the editor where a move has ended.

use emmy_dap_types::events::{Event, ExitedEventBody, StoppedEventBody};
use emmy_dap_types::requests::Command;
use emmy_dap_types::responses::{ContinueResponse, ExceptionInfoResponse, ResponseBody as Body};
use emmy_dap_types::types::{
    ExceptionBreakMode, ExceptionDetails, OutputEventCategory, StoppedEventReason as Reason,
};
use mliri_interp::{Arrival, Ending, Stop};

use super::super::moving::{Direction, Stride};
use super::super::{Answer, Debugger};
use super::breakpoints::Groups;
use super::stack::{Frame, id_of_thread, thread_of_id};
use super::variables::Container;
use super::wire::{self, Inbox};
use super::{Launch, Numbering};
use crate::report::{Conclusion, Outcome, Report};

/// What is left to do once a request has its answer.
enum Sequel {
    Nothing,
    Start,
    Move(Direction, Stride),
    Pause,
    /// A command of the console has moved the run.
    Moved,
    Terminate,
    Disconnect,
}

pub(super) struct Session<'a, 'p> {
    pub debugger: &'a mut Debugger<'p>,
    pub launch: &'a Launch,
    pub numbering: Numbering,
    pub groups: Groups,
    /// The editor knows these by their positions, counted from 1, until the run moves.
    pub frames: Vec<Frame>,
    pub containers: Vec<Container>,
    /// Whether a `continue` is under way. It goes on after each request.
    is_running: bool,
}

impl<'a, 'p> Session<'a, 'p> {
    pub fn new(debugger: &'a mut Debugger<'p>, launch: &'a Launch, numbering: Numbering) -> Self {
        Self {
            debugger,
            launch,
            numbering,
            groups: Groups::default(),
            frames: Vec::new(),
            containers: Vec::new(),
            is_running: false,
        }
    }

    pub fn serve(&mut self, inbox: &Inbox) -> Conclusion {
        wire::announce(Event::Initialized)?;
        loop {
            if self.is_running {
                let run = || self.debugger.stride(Direction::Forward, Stride::Continue);
                match inbox.yielding(run) {
                    Arrival::Interrupted => self.forget_stop(),
                    arrival => self.arrive(&arrival, Reason::Step)?,
                }
            }
            if let Some(failure) = self.debugger.screen.failure.take() {
                return Err(failure);
            }
            let Some(request) = inbox.next()? else { break };
            self.show_said()?;
            let mut sequel = Sequel::Nothing;
            let answer = request.command.and_then(|it| self.answer(it, &mut sequel));
            // What the commands say of their work is for the prompt.
            self.debugger.screen.take_said();
            request.receipt.answer(answer)?;
            match sequel {
                Sequel::Nothing => {}
                Sequel::Start => self.start()?,
                Sequel::Move(direction, stride) => self.travel(direction, stride)?,
                Sequel::Pause => self.arrive(&Arrival::Interrupted, Reason::Pause)?,
                Sequel::Moved => self.stop(Reason::Goto, None)?,
                Sequel::Terminate => self.terminate()?,
                Sequel::Disconnect => break,
            }
        }
        Ok(Report::new(Outcome::Ok).with("steps", self.debugger.timeline.now()))
    }

    fn answer(&mut self, command: Command, sequel: &mut Sequel) -> Answer<Body> {
        use Direction::{Backward, Forward};
        let (thread, direction, stride, body) = match command {
            Command::Continue(it) => {
                let all_threads_continued = Some(true);
                let body = Body::Continue(ContinueResponse {
                    all_threads_continued,
                });
                (it.thread_id, Forward, Stride::Continue, body)
            }
            Command::Next(it) => (it.thread_id, Forward, Stride::Next, Body::Next),
            Command::StepIn(it) => (it.thread_id, Forward, Stride::Step, Body::StepIn),
            Command::StepOut(it) => (it.thread_id, Forward, Stride::Finish, Body::StepOut),
            Command::StepBack(it) => (it.thread_id, Backward, Stride::Next, Body::StepBack),
            Command::ReverseContinue(it) => (
                it.thread_id,
                Backward,
                Stride::Continue,
                Body::ReverseContinue,
            ),
            other => return self.answer_in_place(other, sequel),
        };
        // A thread that has no frames cannot be followed, so the running one is.
        self.debugger.follow_running_thread();
        let thread = thread_of_id(thread);
        if self.debugger.machine().calls(thread).next().is_some() {
            self.debugger.thread = thread;
        }
        *sequel = Sequel::Move(direction, stride);
        Ok(body)
    }

    /// A request that is no move.
    fn answer_in_place(&mut self, command: Command, sequel: &mut Sequel) -> Answer<Body> {
        let mut then = |next, body| {
            *sequel = next;
            body
        };
        Ok(match command {
            Command::ConfigurationDone => then(Sequel::Start, Body::ConfigurationDone),
            Command::Pause(_) => then(Sequel::Pause, Body::Pause),
            Command::Terminate(_) => then(Sequel::Terminate, Body::Terminate),
            Command::Disconnect(_) => then(Sequel::Disconnect, Body::Disconnect),
            Command::SetBreakpoints(it) => Body::SetBreakpoints(self.set_line_breakpoints(it)),
            Command::SetFunctionBreakpoints(it) => {
                Body::SetFunctionBreakpoints(self.set_function_breakpoints(it))
            }
            Command::DataBreakpointInfo(it) => Body::DataBreakpointInfo(self.watchable(&it)?),
            Command::SetDataBreakpoints(it) => Body::SetDataBreakpoints(self.set_watchpoints(it)),
            // A fault always stops the run.
            Command::SetExceptionBreakpoints(_) => {
                Body::SetExceptionBreakpoints(Default::default())
            }
            Command::ExceptionInfo(_) => Body::ExceptionInfo(self.fault_info()?),
            Command::Threads => Body::Threads(self.threads()),
            Command::StackTrace(it) => Body::StackTrace(self.stack(&it)),
            Command::Source(_) => Body::Source(self.text()),
            Command::Scopes(it) => Body::Scopes(self.scopes(it.frame_id)?),
            Command::Variables(it) => Body::Variables(self.variables(&it)?),
            Command::SetVariable(it) => Body::SetVariable(self.set_variable(&it)?),
            Command::SetExpression(it) => Body::SetExpression(self.set_expression(&it)?),
            Command::Evaluate(it) => {
                let time = self.debugger.timeline.now();
                let body = Body::Evaluate(self.evaluate(&it)?);
                match self.debugger.timeline.now() == time {
                    true => body,
                    false => then(Sequel::Moved, body),
                }
            }
            _ => return Err("mliri does not support this request.".into()),
        })
    }

    fn show_said(&mut self) -> Result<(), Report> {
        wire::show(
            OutputEventCategory::Console,
            self.debugger.screen.take_said(),
        )
    }

    fn start(&mut self) -> Result<(), Report> {
        if self.launch.stops_on_entry {
            let arrival = self.debugger.run_to_entry();
            return self.arrive(&arrival, Reason::Entry);
        }
        let machine = self.debugger.timeline.machine();
        if machine.is_over() || self.debugger.breakpoints.at(machine).is_some() {
            return self.arrive(&Arrival::AtGoal, Reason::Entry);
        }
        self.is_running = true;
        Ok(())
    }

    fn travel(&mut self, direction: Direction, stride: Stride) -> Result<(), Report> {
        let is_forward = direction == Direction::Forward;
        if is_forward && self.debugger.machine().is_over() {
            return self.end();
        }
        self.is_running = is_forward && stride == Stride::Continue;
        if self.is_running {
            return Ok(());
        }
        let arrival = self.debugger.stride(direction, stride);
        self.arrive(&arrival, Reason::Step)
    }

    /// The threads and frames of the last stop may be gone.
    fn forget_stop(&mut self) {
        self.debugger.follow_running_thread();
        self.frames.clear();
        self.containers.clear();
    }

    /// `reason` is for a move that has got where it was meant to.
    fn arrive(&mut self, arrival: &Arrival, reason: Reason) -> Result<(), Report> {
        self.debugger.follow_running_thread();
        self.debugger.tell_of_undone_edits();
        match (self.debugger.machine().outcome(), arrival) {
            (Ok(Some(ending)), _) => {
                self.debugger.show_ending(&ending);
                self.end()
            }
            (Err(stop), _) => {
                let report = self.debugger.input.report(&stop);
                self.debugger.say(report.plain_diagnostic());
                self.stop(Reason::Exception, None)
            }
            (_, Arrival::Interrupted) => self.stop(Reason::Pause, None),
            (_, Arrival::AtEdge) => self.stop(Reason::Entry, None),
            (_, Arrival::ByEvent(event)) => {
                let report = self.debugger.watch_report(event).unwrap_or_default();
                self.debugger.say(report.trim_end());
                self.stop(Reason::String("data breakpoint".into()), None)
            }
            (_, Arrival::AtGoal) => match self
                .debugger
                .breakpoints
                .at(self.debugger.timeline.machine())
            {
                Some(number) => {
                    self.debugger.breakpoints.note_stop(number);
                    self.stop(Reason::Breakpoint, Some(number))
                }
                None => self.stop(reason, None),
            },
        }
    }

    fn stop(&mut self, reason: Reason, breakpoint: Option<usize>) -> Result<(), Report> {
        self.is_running = false;
        self.frames.clear();
        self.containers.clear();
        self.show_said()?;
        let fault = self.fault().map(|stop| stop.message().to_owned());
        wire::announce(Event::Stopped(StoppedEventBody {
            reason: if fault.is_some() {
                Reason::Exception
            } else {
                reason
            },
            description: None,
            thread_id: Some(id_of_thread(self.debugger.thread)),
            preserve_focus_hint: None,
            text: fault,
            all_threads_stopped: Some(true),
            hit_breakpoint_ids: breakpoint.map(|number| vec![number as i64]),
        }))
    }

    fn fault(&mut self) -> Option<Stop> {
        self.debugger.machine().outcome().err()
    }

    fn fault_info(&mut self) -> Answer<ExceptionInfoResponse> {
        let stop = self.fault().ok_or("The run has no fault here.")?;
        let report = self.debugger.input.report(&stop);
        let kind = report.field("kind").or(report.field("outcome"));
        Ok(ExceptionInfoResponse {
            exception_id: kind.and_then(|it| it.as_str()).unwrap_or_default().into(),
            description: Some(stop.message().into()),
            break_mode: ExceptionBreakMode::Always,
            details: Some(ExceptionDetails {
                stack_trace: Some(report.plain_diagnostic()),
                ..ExceptionDetails::default()
            }),
        })
    }

    /// The status is the program's own if it called `exit`, and otherwise that of `mliri run`.
    fn end(&mut self) -> Result<(), Report> {
        self.show_said()?;
        let exit_code = match self.debugger.machine().outcome() {
            Ok(Some(Ending::Exited(status))) => status.into(),
            Ok(_) => 0,
            Err(stop) => self.debugger.input.report(&stop).outcome() as i64,
        };
        wire::announce(Event::Exited(ExitedEventBody { exit_code }))?;
        self.terminate()
    }

    fn terminate(&mut self) -> Result<(), Report> {
        self.is_running = false;
        wire::announce(Event::Terminated(Some(Default::default())))
    }
}
