//! The commands that show values, frames and source.

use mliri_interp::{Indeterminate, Machine, Pointer, Value, values_in_scope};
use mliri_ir::Type;
use serde_json::Value as Json;

use super::{Answer, Debugger, count};
use crate::results;
use crate::spelling::{brief, name_of};
use crate::words::clipped;

/// How many elements of one value `print` and `info locals` show.
const PRINTED_ELEMENTS: usize = 1024;
const LISTED_ELEMENTS: usize = 16;
const LISTED_LINES: usize = 10;
const LISTED_FRAMES: usize = 50;

/// `offset 4 of a heap allocation of 16 bytes from line 3`.
fn allocation_text(pointer: Pointer, machine: &mut Machine<'_>) -> Option<String> {
    let pointer = machine.memory().resolve(pointer);
    let extent = machine.memory().past_extent(pointer)?;
    let origin = extent
        .origin
        .map(|op| machine.program().module().op(op))
        .filter(|op| op.parent().is_some());
    let origin = origin
        .map(|op| format!(" from line {}", op.position().line))
        .unwrap_or_default();
    let fate = if machine.memory().extent(pointer).is_some() {
        ""
    } else {
        ", which is freed"
    };
    let offset = pointer.address().wrapping_sub(extent.base) as i64;
    let noun = extent.kind.noun();
    let size = extent.size;
    Some(format!(
        "offset {offset} of a {noun} of {size} bytes{origin}{fate}"
    ))
}

/// With a memref's elements, and a matrix one row to a line if `indent` says how far in.
fn contents(
    value: &Value,
    ty: &Type,
    machine: &mut Machine<'_>,
    limit: usize,
    indent: Option<usize>,
) -> String {
    if !matches!(value, Value::MemRef(_) | Value::Tensor(_)) {
        return brief(value, ty, machine, limit);
    }
    match (
        machine.inspect(|m| results::spell(value, ty, Some(m), limit)),
        indent,
    ) {
        (Json::Array(rows), Some(indent)) if rows.first().is_some_and(Json::is_array) => {
            let rows: Vec<_> = rows.iter().map(results::flatten).collect();
            format!("[{}]", rows.join(&format!(",\n{}", " ".repeat(indent + 1))))
        }
        (elements, _) => results::flatten(&elements),
    }
}

impl Debugger<'_> {
    /// `/x` shows a number's bits.
    pub(super) fn print(&mut self, text: &str) -> Answer {
        let (wants_bits, text) = text
            .strip_prefix("/x")
            .map_or((false, text), |rest| (true, rest.trim()));
        let found = self.evaluate(text)?;
        let machine = self.timeline.machine();
        let shown = match found
            .value
            .number()
            .ok()
            .and_then(|number| number.to_biguint())
            .filter(|_| wants_bits)
        {
            Some(bits) => format!("{bits:#X}"),
            None => contents(
                &found.value,
                &found.ty,
                machine,
                PRINTED_ELEMENTS,
                Some(text.len() + 3),
            ),
        };
        let detail = match (
            &found.value,
            found
                .value
                .first_indeterminate()
                .and_then(Indeterminate::poison),
        ) {
            (_, Some(poison)) => Some(format!(
                "{}; `why {text}` follows it",
                self.cause_text(poison)
            )),
            (Value::Pointer(pointer), _) => allocation_text(*pointer, machine)
                .map(|place| format!("{:#X}, {place}", pointer.address())),
            (Value::MemRef(memref), _) => allocation_text(memref.base, machine).map(|place| {
                format!(
                    "sizes {:?}, strides {:?}, offset {}; based at {place}",
                    memref.sizes, memref.strides, memref.offset
                )
            }),
            _ => None,
        };
        let detail = detail
            .map(|detail| format!("\n  {detail}"))
            .unwrap_or_default();
        self.say(format!(
            "{text} = {shown} : {}{detail}",
            clipped(&found.ty.to_string())
        ));
        Ok(())
    }

    pub(super) fn show_locals(&mut self, only_arguments: bool) -> Answer {
        let call = self.call()?;
        let mut values = values_in_scope(self.op(call.op));
        if only_arguments {
            values.truncate(
                self.op(call.function)
                    .region(0)
                    .entry()
                    .map_or(0, |entry| entry.argument_ids().len()),
            );
        }
        let registers = if only_arguments {
            Vec::new()
        } else {
            self.machine().registers_in(call)
        };
        if !registers.is_empty() {
            // A shader's SSA values only describe operands.
            values.clear();
        } else if values.is_empty() {
            self.say("There are none here.");
        }
        for register in registers {
            let shown = contents(
                &register.value,
                &register.ty,
                self.machine(),
                LISTED_ELEMENTS,
                None,
            );
            self.say(format!("{} = {shown} : {}", register.name, register.ty));
        }
        for named in values {
            let value = self.timeline.value_in(call, named.id());
            let shown = value
                .map(|value| contents(&value, named.ty(), self.machine(), LISTED_ELEMENTS, None));
            let shown = shown.unwrap_or_else(|| "(not recovered)".into());
            let ty = clipped(&named.ty().to_string());
            self.say(format!("{} = {shown} : {ty}", name_of(named)));
        }
        Ok(())
    }

    pub(super) fn list(&mut self, place: &str) -> Answer {
        let current = self
            .call()
            .ok()
            .map(|call| self.op(call.op).position().line as usize);
        let around = |line: usize| line.saturating_sub(LISTED_LINES / 2).max(1);
        let first = match (place.parse(), self.unlisted) {
            (Ok(line), _) => around(line),
            (_, Some(next)) if place.is_empty() => next,
            _ if place.is_empty() => around(current.unwrap_or(1)),
            _ => around(self.ops_at(place)?[0].position().line as usize),
        };
        let lines = self
            .input
            .module
            .source()
            .lines()
            .zip(1..)
            .skip(first - 1)
            .take(LISTED_LINES);
        let mark = |number| if Some(number) == current { '>' } else { ' ' };
        let lines: Vec<_> = lines
            .map(|(text, number)| format!("{number:>5}{} {}", mark(number), clipped(text)))
            .collect();
        if lines.is_empty() {
            return Err(format!("The file ends before line {first}."));
        }
        self.unlisted = Some(first + LISTED_LINES);
        lines.iter().for_each(|line| self.say(line.trim_end()));
        Ok(())
    }

    pub(super) fn backtrace(&mut self, limit: &str) -> Answer {
        let limit = count(limit, LISTED_FRAMES)?;
        let thread = self.thread;
        let depth = self.call()?.depth + self.frame;
        let calls: Vec<_> = self.machine().calls(thread).take(limit).collect();
        for (number, call) in calls.into_iter().enumerate() {
            self.say(format!("#{number}  {}", self.whereabouts(call.op)));
        }
        if depth > limit {
            self.say(format!(
                "... {} more; `backtrace {depth}` shows all",
                depth - limit
            ));
        }
        Ok(())
    }

    pub(super) fn choose_frame(&mut self, number: &str) -> Answer {
        let number = if number.is_empty() {
            Ok(self.frame)
        } else {
            number.parse()
        };
        self.go_to_frame(number.map_err(|_| "Name a frame by its number in `backtrace`.")?)
    }

    pub(super) fn shift_frame(&mut self, distance: &str, is_up: bool) -> Answer {
        let distance = count(distance, 1)?;
        let number = if is_up {
            self.frame.checked_add(distance)
        } else {
            self.frame.checked_sub(distance)
        };
        self.go_to_frame(number.ok_or("There is no such frame.")?)
    }

    fn go_to_frame(&mut self, number: usize) -> Answer {
        self.call()?;
        let thread = self.thread;
        let call = self
            .machine()
            .calls(thread)
            .nth(number)
            .ok_or("There is no such frame.")?;
        self.frame = number;
        self.unlisted = None;
        self.show_function(&format!("#{number}  "), call);
        self.show_op(call.op);
        Ok(())
    }
}
