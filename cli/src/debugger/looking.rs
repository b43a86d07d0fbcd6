//! The commands that show values, frames and source.

use mliri_interp::{
    Call, Indeterminate, Machine, MemRefs, Part, Pointer, Value, lane_count, values_in_scope,
};
use mliri_ir::Type;
use serde_json::Value as Json;

use super::expression::Found;
use super::selecting::shape_of;
use super::{Answer, Debugger, count};
use crate::results;
use crate::spelling::{LISTED_ELEMENTS, allocating_op, brief, name_of, summary};
use crate::summary::Summary;
use crate::words::clipped;

/// `print` summarises a value with more elements.
const PRINTED_ELEMENTS: usize = 1024;
/// A larger memref is read only by `summary`.
const SUMMARISED_ELEMENTS: usize = 1 << 22;
const LISTED_LINES: usize = 10;
const LISTED_FRAMES: usize = 50;

const NO_SUCH_FRAME: &str = "There is no such frame.";

/// `offset 4 of a heap allocation of 16 bytes from line 3`.
fn allocation_text(pointer: Pointer, machine: &mut Machine<'_>) -> Option<String> {
    let pointer = machine.memory().resolve(pointer);
    let extent = machine.memory().past_extent(pointer)?;
    let offset = pointer.address().wrapping_sub(extent.base) as i64;
    let noun = extent.kind.noun();
    let mut text = format!("offset {offset} of a {noun} of {} bytes", extent.size);
    if let Some(op) = allocating_op(extent.origin, machine) {
        text += &format!(" from line {}", op.position().line);
    }
    if machine.memory().extent(pointer).is_none() {
        text += ", which is freed";
    }
    Some(text)
}

/// What a tensor holds, or a memref that can be read.
fn elements_of(value: &Value, ty: &Type, machine: &mut Machine<'_>) -> Option<Value> {
    match value {
        Value::Tensor(_) => Some(value.clone()),
        _ => machine
            .inspect(|it| it.memref_elements(value, ty))
            .ok()
            .map(Value::from),
    }
}

/// The elements of a tensor or a memref in nested lists, or as one word if there are more than
/// `limit`. Any other value is one word too.
fn contents(value: &Value, ty: &Type, machine: &mut Machine<'_>, limit: usize) -> Json {
    let count = shape_of(value).map(|shape| lane_count(&shape));
    match value {
        // The lists that hold the elements count as entries too.
        Value::MemRef(_) | Value::Tensor(_) if count.is_some_and(|count| count <= limit) => {
            machine.inspect(|machine| results::spell(value, ty, Some(machine), 4 * limit))
        }
        Value::MemRef(_) if count.is_some_and(|count| count <= SUMMARISED_ELEMENTS) => {
            let elements = elements_of(value, ty, machine);
            brief(elements.as_ref().unwrap_or(value), ty, machine, limit).into()
        }
        _ => brief(value, ty, machine, limit).into(),
    }
}

/// Puts each row of a matrix on a line of its own. The first starts at `column`.
fn in_rows(contents: &Json, column: usize) -> String {
    match contents {
        Json::Array(rows) if rows.first().is_some_and(Json::is_array) => {
            let rows: Vec<_> = rows.iter().map(results::flatten).collect();
            let separator = format!(",\n{}", " ".repeat(column + 1));
            format!("[{}]", rows.join(&separator))
        }
        _ => results::flatten(contents),
    }
}

impl Debugger<'_> {
    /// `/x` shows a number's bits.
    pub(super) fn print(&mut self, operands: &str) -> Answer {
        let wants_bits = operands.starts_with("/x");
        let text = operands.strip_prefix("/x").unwrap_or(operands).trim();
        let Found { value, ty, .. } = self.evaluate(text)?;
        let opening = format!("{text} = ");
        let shown = match value.number().ok().and_then(|number| number.to_biguint()) {
            Some(bits) if wants_bits => format!("{bits:#X}"),
            _ => in_rows(
                &contents(&value, &ty, self.machine(), PRINTED_ELEMENTS),
                opening.len(),
            ),
        };
        self.say(format!("{opening}{shown} : {}", clipped(&ty.to_string())));
        if let Some(detail) = self.detail_of(&value, text) {
            self.say(format!("  {detail}"));
        }
        Ok(())
    }

    pub(super) fn summarise(&mut self, text: &str) -> Answer {
        let Found { value, ty, .. } = self.evaluate(text)?;
        let elements = elements_of(&value, &ty, self.machine());
        let Some(tensor) = elements.as_ref().and_then(|it| it.tensor().ok()) else {
            return Err(format!(
                "{text} is no tensor, vector or memref that can be read."
            ));
        };
        let words = summary(tensor, &ty, self.machine());
        self.say(format!("{text} = {words} : {}", clipped(&ty.to_string())));
        for (kind, position) in Summary::of(tensor, ty.element().unwrap_or(&ty)).firsts() {
            self.say(format!(
                "  the first {kind} element is {}",
                Part::at(tensor.shape(), position)
            ));
        }
        Ok(())
    }

    /// As `info locals` shows it.
    pub(super) fn one_line(&mut self, value: &Value, ty: &Type) -> String {
        results::flatten(&contents(value, ty, self.machine(), LISTED_ELEMENTS))
    }

    /// Where poison came from, or where a pointer or a memref points. `text` names the value.
    fn detail_of(&mut self, value: &Value, text: &str) -> Option<String> {
        if let Some(Indeterminate::Poison(poison)) = value.first_indeterminate() {
            return Some(format!(
                "{}; `why {text}` follows it",
                self.cause_text(poison)
            ));
        }
        match value {
            Value::Pointer(pointer) => {
                let place = allocation_text(*pointer, self.machine())?;
                Some(format!("{:#X}, {place}", pointer.address()))
            }
            Value::MemRef(memref) => {
                let place = allocation_text(memref.base, self.machine())?;
                Some(format!(
                    "sizes {:?}, strides {:?}, offset {}; based at {place}",
                    memref.sizes, memref.strides, memref.offset
                ))
            }
            _ => None,
        }
    }

    pub(super) fn show_locals(&mut self) -> Answer {
        let call = self.call()?;
        let registers = self.machine().registers_in(call);
        // A shader's SSA values only describe operands, so its registers are shown instead.
        if registers.is_empty() {
            self.show_values(call, values_in_scope(self.op(call.op)));
        }
        for register in registers {
            let shown = self.one_line(&register.value, &register.ty);
            self.say(format!("{} = {shown} : {}", register.name, register.ty));
        }
        Ok(())
    }

    pub(super) fn show_arguments(&mut self) -> Answer {
        let call = self.call()?;
        let entry = self.op(call.function).region(0).entry();
        let parameters = entry.into_iter().flat_map(|block| block.arguments());
        self.show_values(call, parameters.collect());
        Ok(())
    }

    fn show_values(&mut self, call: Call, values: Vec<mliri_ir::Value<'_>>) {
        if values.is_empty() {
            self.say("There are none here.");
        }
        let ids: Vec<_> = values.iter().map(|value| value.id()).collect();
        for (named, content) in values.into_iter().zip(self.timeline.values_in(call, &ids)) {
            let shown = match content {
                Some(value) => self.one_line(&value, named.ty()),
                None => "(not recovered)".into(),
            };
            let ty = clipped(&named.ty().to_string());
            self.say(format!("{} = {shown} : {ty}", name_of(named)));
        }
    }

    pub(super) fn list(&mut self, place: &str) -> Answer {
        let current = self
            .call()
            .ok()
            .map(|call| self.op(call.op).position().line as usize);
        let centred_on = |line: usize| line.saturating_sub(LISTED_LINES / 2).max(1);
        let first = match place.parse() {
            Ok(line) => centred_on(line),
            Err(_) if place.is_empty() => self.unlisted.unwrap_or(centred_on(current.unwrap_or(1))),
            Err(_) => centred_on(self.ops_at(place)?[0].position().line as usize),
        };
        let numbered = self.input.module.source().lines().zip(1..);
        let lines: Vec<_> = numbered.skip(first - 1).take(LISTED_LINES).collect();
        if lines.is_empty() {
            return Err(format!("The file ends before line {first}."));
        }
        self.unlisted = Some(first + LISTED_LINES);
        for (text, number) in lines {
            let mark = if Some(number) == current { '>' } else { ' ' };
            self.say(format!("{number:>5}{mark} {}", clipped(text)).trim_end());
        }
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

    pub(super) fn go_up(&mut self, distance: &str) -> Answer {
        let number = self.frame.checked_add(count(distance, 1)?);
        self.go_to_frame(number.ok_or(NO_SUCH_FRAME)?)
    }

    pub(super) fn go_down(&mut self, distance: &str) -> Answer {
        let number = self.frame.checked_sub(count(distance, 1)?);
        self.go_to_frame(number.ok_or(NO_SUCH_FRAME)?)
    }

    fn go_to_frame(&mut self, number: usize) -> Answer {
        self.call()?;
        let thread = self.thread;
        let call = self
            .machine()
            .calls(thread)
            .nth(number)
            .ok_or(NO_SUCH_FRAME)?;
        self.frame = number;
        self.unlisted = None;
        self.show_function(&format!("#{number}  "), call);
        self.show_op(call.op);
        Ok(())
    }
}
