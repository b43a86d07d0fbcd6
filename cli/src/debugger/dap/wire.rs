//! The messages to and from an editor.
//!
//! The crate `emmy_dap_types` has the protocol's types. The envelopes are made here, since a
//! request that it cannot read must still get an answer.

use std::collections::VecDeque;
use std::io::{self, BufRead, Read};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use emmy_dap_types::events::{Event, OutputEventBody};
use emmy_dap_types::requests::Command;
use emmy_dap_types::responses::ResponseBody;
use emmy_dap_types::types::OutputEventCategory;
use serde_json::{Value as Json, json};

use super::super::Answer;
use crate::files;
use crate::report::Report;

const LONGEST_HEADER: u64 = 1 << 10;
const LONGEST_MESSAGE: u64 = 1 << 24;
/// These requests cut short whatever the debugger is doing.
const URGENT: [&str; 3] = ["pause", "disconnect", "terminate"];

static LAST_SEQUENCE_NUMBER: AtomicU64 = AtomicU64::new(0);

/// What an answer repeats of its request.
pub(super) struct Receipt {
    number: Json,
    command: String,
}

pub(super) struct Request {
    pub receipt: Receipt,
    /// Why it cannot be read, if it cannot.
    pub command: Answer<Command>,
}

fn send(kind: &str, mut message: Json) -> Result<(), Report> {
    message["type"] = kind.into();
    message["seq"] = (LAST_SEQUENCE_NUMBER.fetch_add(1, Ordering::Relaxed) + 1).into();
    let text = message.to_string();
    files::print(format!("Content-Length: {}\r\n\r\n{text}", text.len()).as_bytes())
}

pub(super) fn announce(event: Event) -> Result<(), Report> {
    send("event", json!(event))
}

pub(super) fn show(category: OutputEventCategory, output: String) -> Result<(), Report> {
    if output.is_empty() {
        return Ok(());
    }
    announce(Event::Output(OutputEventBody {
        category: Some(category),
        output,
        ..OutputEventBody::default()
    }))
}

impl Receipt {
    pub fn answer(self, answer: Answer<ResponseBody>) -> Result<(), Report> {
        let mut message = match &answer {
            Ok(body) => json!(body),
            Err(complaint) => json!({ "message": complaint, "body": {} }),
        };
        message["success"] = answer.is_ok().into();
        message["command"] = self.command.into();
        message["request_seq"] = self.number;
        send("response", message)
    }
}

/// `None` at the end of the input.
fn read_message(input: &mut impl BufRead) -> io::Result<Option<Json>> {
    let mut length = None;
    loop {
        let mut header = String::new();
        if input.take(LONGEST_HEADER).read_line(&mut header)? == 0 {
            return Ok(None);
        }
        match header.split_once(':') {
            Some(("Content-Length", digits)) => length = digits.trim().parse().ok(),
            Some(_) => {}
            None => break,
        }
    }
    let length = length
        .filter(|&length| length <= LONGEST_MESSAGE)
        .ok_or_else(|| {
            io::Error::other(format!(
                "it needs a Content-Length of at most {LONGEST_MESSAGE}"
            ))
        })?;
    let mut content = Vec::new();
    input.take(length).read_to_end(&mut content)?;
    Ok(Some(serde_json::from_slice(&content)?))
}

fn request_of(message: &Json) -> Request {
    let command = message["command"].as_str().unwrap_or_default().to_owned();
    // Editors differ in whether they send arguments that are empty.
    let arguments = Some(message["arguments"].clone()).filter(Json::is_object);
    let plain = json!({ "command": command, "arguments": arguments.unwrap_or(json!({})) });
    let parsed = serde_json::from_value(plain);
    Request {
        command: parsed.map_err(|error| format!("mliri cannot take this `{command}`: {error}")),
        receipt: Receipt {
            number: message["seq"].clone(),
            command,
        },
    }
}

#[derive(Default)]
struct Queue {
    requests: VecDeque<Request>,
    /// Present once the input has ended, with the reason if that is a fault.
    end: Option<io::Result<()>>,
    /// Whether the debugger is in a move that any request may cut short.
    is_yielding: bool,
}

/// The requests that wait. A thread reads them, so that they can interrupt a move.
#[derive(Default)]
pub(super) struct Inbox {
    queue: Mutex<Queue>,
    has_grown: Condvar,
    /// Set for as long as something waits that must interrupt the debugger.
    pub interrupted: Arc<AtomicBool>,
}

impl Inbox {
    pub fn of_standard_input() -> Result<Arc<Self>, Report> {
        let inbox = Arc::<Self>::default();
        let shared = Arc::clone(&inbox);
        let reader = std::thread::Builder::new().spawn(move || shared.fill(io::stdin().lock()));
        reader.map_err(|error| Report::invalid(format!("cannot read requests: {error}")))?;
        Ok(inbox)
    }

    fn fill(&self, mut input: impl BufRead) {
        loop {
            let message = read_message(&mut input);
            let mut queue = self.lock();
            match message {
                Ok(Some(message)) => queue.requests.push_back(request_of(&message)),
                end => queue.end = Some(end.map(drop)),
            }
            self.update_interruption(&queue);
            self.has_grown.notify_one();
            if queue.end.is_some() {
                return;
            }
        }
    }

    fn lock(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn update_interruption(&self, queue: &Queue) {
        let mut commands = queue.requests.iter().map(|it| it.receipt.command.as_str());
        let interrupts = commands.any(|command| queue.is_yielding || URGENT.contains(&command));
        let has_left = queue.end.is_some() && queue.requests.is_empty();
        self.interrupted
            .store(interrupts || has_left, Ordering::Relaxed);
    }

    /// Waits for the next request. `None` once the editor has left.
    pub fn next(&self) -> Result<Option<Request>, Report> {
        let is_idle = |queue: &mut Queue| queue.requests.is_empty() && queue.end.is_none();
        let waited = self.has_grown.wait_while(self.lock(), is_idle);
        let mut queue = waited.unwrap_or_else(PoisonError::into_inner);
        let request = queue.requests.pop_front();
        self.update_interruption(&queue);
        match (request, &queue.end) {
            (None, Some(Err(error))) => {
                Err(Report::invalid(format!("cannot read a request: {error}")))
            }
            (request, _) => Ok(request),
        }
    }

    /// Does work that ends early when any request comes.
    pub fn yielding<T>(&self, work: impl FnOnce() -> T) -> T {
        let set = |is_yielding| {
            let mut queue = self.lock();
            queue.is_yielding = is_yielding;
            self.update_interruption(&queue);
        };
        set(true);
        let outcome = work();
        set(false);
        outcome
    }
}
