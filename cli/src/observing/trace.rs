//! `--trace`: each op with its operands, results and accesses.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use mliri_interp::{Machine, Program, ThreadPlace};
use mliri_ir::{Op, OpId};

use super::trace_line::Line;
use crate::bodies::Bodies;
use crate::diagnostic::printable;
use crate::files;
use crate::flag_values::{Coordinates, coordinates};
use crate::report::Report;
use crate::spelling::is_inline_constant;

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(super) enum Detail {
    /// An op on whole tensors is one line, and a large tensor is summarised
    Summary,
    /// The body of such an op is traced at each element, and JSON lists the elements
    Full,
}

#[derive(Args)]
pub(super) struct TraceFlags {
    /// Print each op with its operands and results on standard error, as text or as JSON lines
    #[arg(long, value_name = "FORMAT", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "text")]
    trace: Option<Format>,

    /// How much of tensors to trace [default: summary for text, full for JSON]
    #[arg(long, value_name = "DETAIL", requires = "trace")]
    trace_detail: Option<Detail>,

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

    pub fn open<'p>(&self, program: &'p Program) -> Result<Option<Trace<'p>>, Report> {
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
                    .filter(|function| function.symbol_name() == found.symbol_name())
                    .map(Op::id),
            );
        }
        let detail = self.trace_detail.unwrap_or(match format {
            Format::Text => Detail::Summary,
            Format::Json => Detail::Full,
        });
        let mut trace = Trace {
            format,
            detail,
            bodies: Bodies::new(program.module()),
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

pub(super) struct Trace<'p> {
    format: Format,
    detail: Detail,
    bodies: Bodies<'p>,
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

impl Trace<'_> {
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

    /// Whether the filters let an op of this thread through.
    fn admits(&self, op: Op<'_>, thread: &ThreadPlace) -> bool {
        let mut around = std::iter::successors(Some(op), |op| op.parent());
        let mut is_in_function = || around.any(|op| self.functions.contains(&op.id()));
        let is_thread = || self.threads.iter().any(|wanted| wanted.select(thread));
        let is_in_block = || {
            self.blocks
                .iter()
                .any(|wanted| thread.block == Some(wanted.axes))
        };
        !is_inline_constant(op)
            && (self.functions.is_empty() || is_in_function())
            && (self.threads.is_empty() || is_thread())
            && (self.blocks.is_empty() || is_in_block())
    }

    /// Runs one op, and writes the lines that are due.
    pub fn step(&mut self, machine: &mut Machine<'_>) -> Result<(), Report> {
        if self.sink.is_none() {
            machine.step();
            return Ok(());
        }
        let event = match self.detail {
            Detail::Summary => self.bodies.step(machine),
            Detail::Full => machine.step_observed(),
        };
        let Some(event) = event else {
            return Ok(());
        };
        for line in Line::all_of(&event, machine.program().module()) {
            if !self.admits(line.op, line.thread) {
                continue;
            }
            let text = match self.format {
                Format::Text => printable(&line.text(machine).replace('\n', " ")),
                Format::Json => line.to_json(self.detail).to_string(),
            };
            if let Some(sink) = &mut self.sink {
                writeln!(sink, "{text}").or_else(|error| self.give_up(&error))?;
            }
        }
        Ok(())
    }

    pub fn flush(&mut self) -> Result<(), Report> {
        let flushed = self.sink.as_mut().map_or(Ok(()), Write::flush);
        flushed.or_else(|error| self.give_up(&error))
    }
}
