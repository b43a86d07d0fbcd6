//! One line of a trace, as text or as JSON.

use mliri_interp::{Access, Assignment, Event, Machine, Register, ThreadPlace, Value};
use mliri_ir::{Module, Op};
use serde_json::{Value as Json, json};

use super::trace::Detail;
use crate::results;
use crate::spelling::{
    LISTED_ELEMENTS, access_text, assignments, function_name, holder_of, name_of, registers,
};
use crate::summary::Summary;

const FORMAT_VERSION: u32 = 1;
/// How many accesses of one op are shown as text.
const TEXT_ACCESSES: usize = 4;
/// How many accesses of one op, and how many elements of a value, are shown as JSON.
const JSON_ENTRIES: usize = 1 << 12;

/// A step, or what it did to another thread.
pub(super) struct Line<'a, 'p> {
    time: u64,
    pub thread: &'a ThreadPlace,
    pub op: Op<'p>,
    /// Absent if the thread only starts or resumes.
    event: Option<&'a Event>,
    defined: &'a [Assignment],
}

impl<'a, 'p> Line<'a, 'p> {
    /// The line of the step, then one for each thread that it started or resumed.
    pub fn all_of(event: &'a Event, module: &'p Module) -> impl Iterator<Item = Self> {
        let is_of_stepping_thread =
            |assignment: &&Assignment| assignment.thread.id == event.activation.thread;
        let count = event
            .defined
            .iter()
            .take_while(is_of_stepping_thread)
            .count();
        let (defined, in_other_threads) = event.defined.split_at(count);
        let step = Self {
            time: event.time,
            thread: &event.thread,
            op: module.op(event.op),
            event: Some(event),
            defined,
        };
        let resumptions = in_other_threads
            .chunk_by(|one, next| one.thread == next.thread && one.by == next.by)
            .map(move |defined| Self {
                time: event.time,
                thread: &defined[0].thread,
                // A kernel that is the entry point is started by no op, so `by` would not do.
                op: holder_of(module.value(defined[0].value)),
                event: None,
                defined,
            });
        std::iter::once(step).chain(resumptions)
    }

    /// Each value that got its content, with that content.
    fn defined_values(&self) -> impl Iterator<Item = (mliri_ir::Value<'_>, &Value)> {
        let module = self.op.module();
        let assignments = self.defined.iter();
        assignments.map(move |assignment| (module.value(assignment.value), &assignment.content))
    }

    pub fn text(&self, machine: &mut Machine<'_>) -> String {
        let op = self.op;
        let mut text = format!("{:>6} ", self.time);
        if !self.thread.is_main() {
            text += &format!("[{}] ", self.thread);
        }
        text += &format!(
            "@{}:{} {}",
            function_name(op),
            op.position().line,
            op.name()
        );
        text += &match self.event {
            None => " goes on".into(),
            Some(event) if !event.read.is_empty() => {
                format!("({})", registers(&event.read, machine))
            }
            Some(event) => format!(
                "({})",
                assignments(op.operands().zip(&event.operands), machine)
            ),
        };
        if !self.defined.is_empty() {
            text += &format!(" -> {}", assignments(self.defined_values(), machine));
        }
        let Some(event) = self.event else {
            return text;
        };
        if !event.written.is_empty() {
            text += &format!(" -> {}", registers(&event.written, machine));
        }
        for access in event.accesses.iter().take(TEXT_ACCESSES) {
            text += &format!("; {}", access_text(access, machine));
        }
        if event.accesses.len() > TEXT_ACCESSES {
            text += &format!("; {} more accesses", event.accesses.len() - TEXT_ACCESSES);
        }
        text
    }

    pub fn to_json(&self, detail: Detail) -> Json {
        let op = self.op;
        let value_json = |(named, value)| value_json(named, value, detail);
        let mut operands = Vec::new();
        let mut results: Vec<Json> = self.defined_values().map(value_json).collect();
        let mut accesses = Vec::new();
        if let Some(event) = self.event {
            operands.extend(op.operands().zip(&event.operands).map(value_json));
            operands.extend(event.read.iter().map(register_json));
            results.extend(event.written.iter().map(register_json));
            accesses.extend(event.accesses.iter().take(JSON_ENTRIES).map(access_json));
        }
        let position = op.position();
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
            "operands": operands,
            "results": results,
            "accesses": accesses,
        })
    }
}

/// A memref is shown as the pointer that it is based on.
fn value_json(named: mliri_ir::Value<'_>, value: &Value, detail: Detail) -> Json {
    let spelled = match value {
        Value::Tensor(tensor) if detail == Detail::Summary && tensor.len() > LISTED_ELEMENTS => {
            let element = named.ty().element().unwrap_or(named.ty());
            let spell = |lane| results::spell_exactly(&lane, element, 1);
            let summary = Summary::of(tensor, element).to_json(spell);
            return json!({ "name": name_of(named), "summary": summary });
        }
        Value::MemRef(memref) => {
            results::spell_exactly(&memref.base.into(), named.ty(), JSON_ENTRIES)
        }
        _ => results::spell_exactly(value, named.ty(), JSON_ENTRIES),
    };
    json!({ "name": name_of(named), "value": spelled })
}

fn register_json(register: &Register) -> Json {
    let spelled = results::spell_exactly(&register.value, &register.ty, JSON_ENTRIES);
    json!({ "name": register.name, "value": spelled })
}

fn access_json(access: &Access) -> Json {
    json!({
        "action": access.action.noun(),
        "address": format!("0x{:X}", access.pointer.address()),
        "offset": access.offset,
        "size": access.size,
    })
}
