//! `mliri dap`: the debugger as a server of the Debug Adapter Protocol. Each request becomes what
//! the prompt's commands are made of.

mod breakpoints;
mod session;
mod stack;
mod variables;
mod wire;

use std::path::PathBuf;
use std::sync::Arc;

use emmy_dap_types::requests::{Command, LaunchRequestArguments};
use emmy_dap_types::responses::ResponseBody;
use emmy_dap_types::types::{Capabilities, OutputEventCategory};
use serde_json::Value as Json;

use self::session::Session;
use self::wire::{Inbox, Receipt};
use super::screen::{Screen, Stream};
use super::{Answer, Debugger};
use crate::report::{Conclusion, Report};

/// What an editor asks to debug.
pub(crate) struct Launch {
    pub program: String,
    /// The flags of `mliri debug`.
    pub flags: Vec<String>,
    pub folder: Option<PathBuf>,
    stops_on_entry: bool,
}

impl Launch {
    fn of(arguments: &LaunchRequestArguments) -> Answer<Self> {
        let fields = arguments.additional_data.as_ref().unwrap_or(&Json::Null);
        let program = fields["program"].as_str();
        let flags = serde_json::from_value::<Option<_>>(fields["args"].clone());
        Ok(Self {
            program: program
                .ok_or("`program` must be the path of a file.")?
                .into(),
            flags: flags
                .map_err(|_| "`args` must be a list of strings.")?
                .unwrap_or_default(),
            folder: fields["cwd"].as_str().map(PathBuf::from),
            stops_on_entry: fields["stopOnEntry"] == true,
        })
    }
}

/// The numbers that the editor gives the first line and the first column.
#[derive(Clone, Copy)]
struct Numbering {
    line: i64,
    column: i64,
}

/// The editor at the other end of standard input and output.
pub(crate) struct Editor {
    inbox: Arc<Inbox>,
    numbering: Numbering,
    /// That of the `launch` which has no answer yet.
    launching: Option<Receipt>,
}

impl Editor {
    pub(crate) fn connect() -> Result<Self, Report> {
        Ok(Self {
            inbox: Inbox::of_standard_input()?,
            numbering: Numbering { line: 1, column: 1 },
            launching: None,
        })
    }

    /// Answers requests until one launches a program. `None` if the editor leaves first.
    pub(crate) fn next_launch(&mut self) -> Result<Option<Launch>, Report> {
        while let Some(request) = self.inbox.next()? {
            let answer = match request.command {
                Ok(Command::Initialize(client)) => {
                    self.numbering = Numbering {
                        line: client.lines_start_at1.unwrap_or(true).into(),
                        column: client.columns_start_at1.unwrap_or(true).into(),
                    };
                    Ok(ResponseBody::Initialize(capabilities()))
                }
                Ok(Command::Launch(arguments)) => match Launch::of(&arguments) {
                    Ok(launch) => {
                        self.launching = Some(request.receipt);
                        return Ok(Some(launch));
                    }
                    Err(complaint) => Err(complaint),
                },
                Ok(Command::Disconnect(_)) => {
                    request.receipt.answer(Ok(ResponseBody::Disconnect))?;
                    break;
                }
                Ok(_) => Err("No program has been launched.".into()),
                Err(complaint) => Err(complaint),
            };
            request.receipt.answer(answer)?;
        }
        Ok(None)
    }

    /// Tells why the launch has failed. A failure that came after the launch is given back.
    pub(crate) fn refuse_launch(&mut self, failure: Report) -> Result<(), Report> {
        match self.launching.take() {
            Some(receipt) => receipt.answer(Err(failure.plain_diagnostic())),
            None => Err(failure),
        }
    }

    pub(crate) fn screen(&self) -> Screen {
        Screen::of_editor(Arc::clone(&self.inbox.interrupted), |stream, bytes| {
            let category = match stream {
                Stream::Output => OutputEventCategory::Stdout,
                Stream::Error => OutputEventCategory::Stderr,
            };
            wire::show(category, String::from_utf8_lossy(bytes).into_owned())
        })
    }

    /// Accepts the launch, and answers requests until the editor leaves.
    pub(crate) fn serve(&mut self, debugger: &mut Debugger<'_>, launch: &Launch) -> Conclusion {
        if let Some(receipt) = self.launching.take() {
            receipt.answer(Ok(ResponseBody::Launch))?;
        }
        Session::new(debugger, launch, self.numbering).serve(&self.inbox)
    }
}

fn capabilities() -> Capabilities {
    Capabilities {
        supports_configuration_done_request: Some(true),
        supports_function_breakpoints: Some(true),
        supports_conditional_breakpoints: Some(true),
        supports_data_breakpoints: Some(true),
        supports_step_back: Some(true),
        supports_evaluate_for_hovers: Some(true),
        supports_set_variable: Some(true),
        supports_set_expression: Some(true),
        supports_exception_info_request: Some(true),
        supports_delayed_stack_trace_loading: Some(true),
        supports_terminate_request: Some(true),
        ..Capabilities::default()
    }
}
