//! `--trace`: each op with its operands, results and accesses.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use mliri_interp::{Assignment, Call, Event, Machine, Program, Register, ThreadPlace, Value};
use mliri_ir::{Op, OpId};
use serde_json::{Value as Json, json};

use crate::diagnostic::printable;
use crate::report::Report;
use crate::run_flags::{Coordinates, coordinates};
use crate::spelling::{access_text, assignments, function_name, holder_of, name_of, registers};
use crate::{files, results};

const FORMAT_VERSION: u32 = 1;
/// How many accesses of one op are shown as text and as JSON, and how many elements of a value as
/// JSON.
const TEXT_ACCESSES: usize = 4;
const JSON_ENTRIES: usize = 1 << 12;

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
}

#[derive(Args)]
pub(super) struct TraceFlags {
    /// Print each op with its operands and results on standard error, as text or as JSON lines
    #[arg(long, value_name = "FORMAT", num_args = 0..=1, require_equals = true, default_missing_value = "text")]
    trace: Option<Format>,

    /// Write the trace to FILE instead
    #[arg(long, value_name = "FILE", requires = "trace")]
    trace_file: Option<PathBuf>,

    /// Trace only this function; may be repeated
    #[arg(long, value_name = "NAME", requires = "trace")]
    trace_function: Vec<String>,

    /// Trace only this CPU thread, or this thread of each block; may be repeated
    #[arg(long, value_name = "X[,Y,Z]", requires = "trace", value_parser = coordinates)]
    trace_thread: Vec<Coordinates>,

    /// Trace only this block; may be repeated
    #[arg(long, value_name = "X[,Y,Z]", requires = "trace", value_parser = coordinates)]
    trace_block: Vec<Coordinates>,
}

impl TraceFlags {
    pub fn is_on(&self) -> bool {
        self.trace.is_some()
    }

    pub fn open(&self, program: &Program) -> Result<Option<Trace>, Report> {
        let Some(format) = self.trace else {
            return Ok(None);
        };
        let mut functions = Vec::new();
        for name in &self.trace_function {
            let found = program
                .entry(Some(name))
                .map_err(|stop| Report::invalid(format!("--trace-function: {stop}")))?;
            functions.extend(
                program
                    .functions()
                    .filter(|own| own.symbol_name() == found.symbol_name())
                    .map(Op::id),
            );
        }
        let mut trace = Trace {
            format,
            file: self.trace_file.clone(),
            sink: None,
            failure: None,
            functions,
            threads: self.trace_thread.clone(),
            blocks: self.trace_block.clone(),
        };
        match &self.trace_file {
            None => trace.sink = Some(BufWriter::new(Box::new(io::stderr()))),
            Some(path) => match File::create(path) {
                Ok(file) => trace.sink = Some(BufWriter::new(Box::new(file))),
                Err(error) => trace.give_up(&error)?,
            },
        }
        Ok(Some(trace))
    }
}

pub(super) struct Trace {
    format: Format,
    /// Without one, the trace goes to standard error.
    file: Option<PathBuf>,
    /// Absent once a write has failed.
    sink: Option<BufWriter<Box<dyn Write + Send>>>,
    /// Why the trace is incomplete.
    pub failure: Option<Report>,
    /// Each filter admits everything while it is empty.
    functions: Vec<OpId>,
    threads: Vec<Coordinates>,
    blocks: Vec<Coordinates>,
}

/// A step, or what it did to another thread.
struct Line<'a, 'p> {
    time: u64,
    thread: &'a ThreadPlace,
    op: Op<'p>,
    /// Absent if the thread only starts or resumes.
    event: Option<&'a Event>,
    defined: &'a [Assignment],
}

impl Trace {
    /// The run goes on to its verdict without a trace, unless the reader of the trace has left.
    fn give_up(&mut self, error: &io::Error) -> Result<(), Report> {
        self.sink = None;
        self.failure = Some(match &self.file {
            _ if error.kind() == io::ErrorKind::BrokenPipe => {
                return Err(files::stream_failure("the trace", error));
            }
            Some(path) => files::write_failure(path, error),
            None => files::stream_failure("the trace", error),
        });
        Ok(())
    }

    fn admits(&self, op: Op<'_>, thread: &ThreadPlace) -> bool {
        let mut around = std::iter::successors(Some(op), |op| op.parent());
        (self.functions.is_empty() || around.any(|op| self.functions.contains(&op.id())))
            && (self.threads.is_empty() || self.threads.iter().any(|wanted| wanted.name(thread)))
            && (self.blocks.is_empty()
                || self
                    .blocks
                    .iter()
                    .any(|wanted| thread.block == Some(wanted.axes)))
    }

    pub fn step(&mut self, machine: &mut Machine<'_>, call: Call) -> Result<(), Report> {
        if self.sink.is_none() {
            machine.step();
            return Ok(());
        }
        let module = machine.program().module();
        let Some(event) = machine.step_observed() else {
            return Ok(());
        };
        let own = event
            .defined
            .iter()
            .take_while(|binding| binding.thread.id == call.activation.thread)
            .count();
        let time = event.time;
        let (defined, elsewhere) = event.defined.split_at(own);
        let first = Line {
            time,
            thread: &event.thread,
            op: module.op(call.op),
            event: Some(&event),
            defined,
        };
        let others = elsewhere
            .chunk_by(|a, b| (a.thread, a.by) == (b.thread, b.by))
            .map(|defined| {
                // A kernel that is the entry point is started by no op.
                let holder = holder_of(module.value(defined[0].value));
                Line {
                    time,
                    thread: &defined[0].thread,
                    op: holder,
                    event: None,
                    defined,
                }
            });
        for line in std::iter::once(first).chain(others) {
            if self.admits(line.op, line.thread) {
                let text = match self.format {
                    Format::Text => printable(&line.text(machine).replace('\n', " ")),
                    Format::Json => line.to_json().to_string(),
                };
                if let Some(sink) = &mut self.sink {
                    writeln!(sink, "{text}").or_else(|error| self.give_up(&error))?;
                }
            }
        }
        Ok(())
    }

    pub fn flush(&mut self) -> Result<(), Report> {
        let flushed = self.sink.as_mut().map_or(Ok(()), Write::flush);
        flushed.or_else(|error| self.give_up(&error))
    }
}

impl Line<'_, '_> {
    fn text(&self, machine: &mut Machine<'_>) -> String {
        let op = self.op;
        let module = self.op.module();
        let thread = if self.thread.is_main() {
            String::new()
        } else {
            format!("[{}] ", self.thread)
        };
        let mut text = format!(
            "{:>6} {thread}@{}:{} {}",
            self.time,
            function_name(op),
            op.position().line,
            op.name()
        );
        match self.event {
            Some(event) if !event.read.is_empty() => {
                text += &format!("({})", registers(&event.read, machine))
            }
            Some(event) => {
                text += &format!(
                    "({})",
                    assignments(op.operands().zip(&event.operands), machine)
                )
            }
            None => text += " goes on",
        }
        if !self.defined.is_empty() {
            let defined = self
                .defined
                .iter()
                .map(|binding| (module.value(binding.value), &binding.content));
            text += &format!(" -> {}", assignments(defined, machine));
        }
        if let Some(event) = self.event.filter(|event| !event.written.is_empty()) {
            text += &format!(" -> {}", registers(&event.written, machine));
        }
        let accesses = self.event.map_or(&[][..], |event| &event.accesses);
        for access in accesses.iter().take(TEXT_ACCESSES) {
            text += &format!("; {}", access_text(access, machine));
        }
        if accesses.len() > TEXT_ACCESSES {
            text += &format!("; {} more accesses", accesses.len() - TEXT_ACCESSES);
        }
        text
    }

    fn to_json(&self) -> Json {
        let op = self.op;
        let position = self.op.position();
        let spell = |(named, value): (mliri_ir::Value<'_>, &Value)| {
            let start = value.memref().map(|memref| Value::from(memref.base));
            let value =
                results::spell_exactly(start.as_ref().unwrap_or(value), named.ty(), JSON_ENTRIES);
            json!({ "name": name_of(named), "value": value })
        };
        let register = |own: &Register| json!({ "name": own.name, "value": results::spell_exactly(&own.value, &own.ty, JSON_ENTRIES) });
        let (read, written) = self
            .event
            .map_or((&[][..], &[][..]), |event| (&event.read, &event.written));
        let operands = self
            .event
            .iter()
            .flat_map(|event| op.operands().zip(&event.operands));
        let defined = self
            .defined
            .iter()
            .map(|binding| (op.module().value(binding.value), &binding.content));
        let accesses = self.event.iter().flat_map(|event| &event.accesses).take(JSON_ENTRIES).map(|access| {
            let address = format!("0x{:X}", access.pointer.address());
            json!({ "action": access.action.noun(), "address": address, "offset": access.offset, "size": access.size })
        });
        json!({
            "version": FORMAT_VERSION,
            "step": self.time,
            "event": if self.event.is_some() { "op" } else { "resume" },
            "thread": self.thread.coordinates,
            "block": self.thread.block,
            "function": function_name(op),
            "line": position.line,
            "column": position.column,
            "op": op.name(),
            "operands": operands.map(spell).chain(read.iter().map(register)).collect::<Json>(),
            "results": defined.map(spell).chain(written.iter().map(register)).collect::<Json>(),
            "accesses": accesses.collect::<Json>(),
        })
    }
}
