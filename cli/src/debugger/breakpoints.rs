//! Breakpoints, which stop before an op, and watchpoints, which stop after one.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use mliri_interp::{Access, Action, AllocationId, Assignment, Event, Machine, Pointer, Value};
use mliri_ir::{Module, Op, OpId, ValueId};

use super::condition::Condition;
use super::expression::{values_of, visible};
use super::{Answer, Debugger, count, suggestion};
use crate::diagnostic::origin;
use crate::spelling::{is_called, ops_within};

enum Trigger {
    /// Sorted.
    Ops(Vec<OpId>),
    Values(Vec<ValueId>),
    Bytes(AllocationId, Range<u64>),
}

struct Breakpoint {
    trigger: Trigger,
    condition: Condition,
    is_temporary: bool,
    description: String,
}

#[derive(Default)]
pub(super) struct Breakpoints {
    by_number: BTreeMap<usize, Breakpoint>,
    issued: usize,
    /// What each name in a condition means at each op where it was asked.
    meanings: HashMap<OpId, Vec<(String, Option<ValueId>)>>,
}

pub(super) enum Sighting<'e> {
    Defined(&'e Assignment),
    Written(&'e Access),
}

impl Breakpoints {
    fn add(&mut self, breakpoint: Breakpoint) -> String {
        self.issued += 1;
        let announcement = breakpoint.title(self.issued);
        self.by_number.insert(self.issued, breakpoint);
        announcement
    }

    /// The breakpoint that stops before the machine's next op.
    pub fn at(&mut self, machine: &Machine<'_>) -> Option<usize> {
        let call = machine.current_call()?;
        let module = machine.program().module();
        let mut look_up = |name: &str| {
            let known = self.meanings.entry(call.op).or_default();
            if known.iter().all(|(own, _)| own != name) {
                known.push((
                    name.into(),
                    visible(module.op(call.op), name).map(|value| value.id()),
                ));
            }
            let id = known.iter().find(|(own, _)| own == name)?.1?;
            Some((machine.value_in(call, id)?, module.value(id).ty()))
        };
        self.by_number.iter().find_map(|(&number, own)| {
            let is_here =
                matches!(&own.trigger, Trigger::Ops(ops) if ops.binary_search(&call.op).is_ok());
            (is_here
                && own
                    .condition
                    .holds(&machine.place_of(call.activation.thread), &mut look_up))
            .then_some(number)
        })
    }

    /// The run has stopped there.
    pub fn note_stop(&mut self, number: usize) {
        self.by_number
            .retain(|&own, breakpoint| own != number || !breakpoint.is_temporary);
    }

    pub fn has_watchpoints(&self) -> bool {
        self.by_number
            .values()
            .any(|own| !matches!(own.trigger, Trigger::Ops(_)))
    }

    /// The watchpoint that the step sets off. Its condition sees the op's operands and what the
    /// step defined.
    pub fn seen_in<'e>(&self, event: &'e Event, module: &Module) -> Option<(usize, Sighting<'e>)> {
        let look_up = |name: &str| {
            let defined = event
                .defined
                .iter()
                .map(|binding| (module.value(binding.value), &binding.content));
            let mut known = defined.chain(module.op(event.op).operands().zip(&event.operands));
            known
                .find(|&(value, _)| is_called(value, name))
                .map(|(value, content)| (content.clone(), value.ty()))
        };
        self.by_number.iter().find_map(|(&number, own)| {
            let (sighting, thread) = match &own.trigger {
                Trigger::Ops(_) => return None,
                Trigger::Values(values) => {
                    let binding = event
                        .defined
                        .iter()
                        .find(|binding| values.contains(&binding.value))?;
                    (Sighting::Defined(binding), &binding.thread)
                }
                Trigger::Bytes(allocation, range) => {
                    let changes = |access: &&Access| {
                        let overlaps =
                            access.offset < range.end && range.start < access.offset + access.size;
                        access.action != Action::Read
                            && access.allocation == *allocation
                            && overlaps
                    };
                    (
                        Sighting::Written(event.accesses.iter().find(changes)?),
                        &event.thread,
                    )
                }
            };
            own.condition
                .holds(thread, &look_up)
                .then_some((number, sighting))
        })
    }
}

impl Breakpoint {
    fn title(&self, number: usize) -> String {
        let kind = match self.trigger {
            Trigger::Ops(_) if self.is_temporary => "Temporary breakpoint",
            Trigger::Ops(_) => "Breakpoint",
            _ => "Watchpoint",
        };
        format!("{kind} {number}: {}", self.description)
    }
}

/// What comes before `if`, the condition, and the words that describe it.
fn split_condition(text: &str) -> Answer<(&str, Condition, String)> {
    match text
        .split_once(" if ")
        .or_else(|| Some(("", text.strip_prefix("if ")?)))
    {
        Some((subject, condition)) => Ok((
            subject.trim(),
            Condition::parse(condition)?,
            format!(" if {}", condition.trim()),
        )),
        None => Ok((text, Condition::default(), String::new())),
    }
}

impl<'p> Debugger<'p> {
    pub(super) fn add_breakpoint(&mut self, text: &str, is_temporary: bool) -> Answer {
        let (place, condition, suffix) = split_condition(text)?;
        let ops = if place.is_empty() {
            vec![self.call().map(|call| self.op(call.op))?]
        } else {
            self.ops_at(place)?
        };
        if let Some(name) = condition
            .names()
            .find(|name| ops.iter().all(|&op| visible(op, name).is_none()))
        {
            return Err(format!(
                "{name} is not in scope there. A breakpoint stops before its op, and `watch` after it."
            ));
        }
        let description = match ops[..] {
            [only] => format!("{}{suffix}", self.whereabouts(only.id())),
            _ => format!("{place}, at {} ops{suffix}", ops.len()),
        };
        let mut ops: Vec<_> = ops.into_iter().map(Op::id).collect();
        ops.sort_unstable();
        let announcement = self.breakpoints.add(Breakpoint {
            trigger: Trigger::Ops(ops),
            condition,
            is_temporary,
            description,
        });
        self.say(announcement);
        Ok(())
    }

    /// At least one: for a line, `file:line` of a `loc(…)`, a function, or the name of an op.
    pub(super) fn ops_at(&mut self, place: &str) -> Answer<Vec<Op<'p>>> {
        let program = self.machine().program();
        let runnable = || {
            program
                .functions()
                .flat_map(|function| ops_within(function).skip(1))
        };
        let (file, line) = place.rsplit_once(':').unwrap_or(("", place));
        if let Ok(line) = line.parse::<u32>() {
            if !self.input.name.ends_with(file) {
                let is_from_there = |op: &Op<'_>| {
                    origin(*op).is_some_and(|own| {
                        own.rsplit_once(':')
                            .is_some_and(|(own, _)| own.ends_with(place))
                    })
                };
                // A line of the original is many ops, of which the first in each block stands for
                // it.
                let mut ops: Vec<_> = runnable().filter(is_from_there).collect();
                ops.dedup_by_key(|op| op.block().map(|block| block.id()));
                return if ops.is_empty() {
                    Err(format!("No op has a location at {place}."))
                } else {
                    Ok(ops)
                };
            }
            let first = runnable()
                .filter(|op| op.position().line >= line)
                .min_by_key(|op| op.span().start);
            return first
                .map(|op| vec![op])
                .ok_or_else(|| format!("No op that can run is at line {line} or after it."));
        }
        let name = place.trim_start_matches('@');
        let bodies = program
            .functions()
            .filter(|function| function.symbol_name() == Some(name));
        let mut ops: Vec<_> = bodies
            .filter_map(|function| function.region(0).entry()?.ops().next())
            .collect();
        if ops.is_empty() {
            // A function without a body is met where it is called.
            let calls_it =
                |op: Op<'_>| op.resolve_attr("callee").and_then(Op::symbol_name) == Some(name);
            ops.extend(runnable().filter(|&op| op.name() == place || calls_it(op)));
        }
        if ops.is_empty() {
            let names = program.module().op_names().iter().map(|name| &**name);
            let hint = suggestion(
                name,
                program.functions().filter_map(Op::symbol_name).chain(names),
            );
            return Err(format!("The file has no function or op `{place}`.{hint}"));
        }
        Ok(ops)
    }

    pub(super) fn add_watchpoint(&mut self, text: &str) -> Answer {
        let (subject, condition, suffix) = split_condition(text)?;
        let trigger = self.trigger_of(subject)?;
        let function = self.call().map(|call| self.op(call.function))?;
        if let Some(name) = condition
            .names()
            .find(|name| !values_of(function).any(|value| is_called(value, name)))
        {
            return Err(format!("This function has no value {name}."));
        }
        let description = match &trigger {
            Trigger::Bytes(_, range) => {
                format!("{} byte(s) of {subject}{suffix}", range.end - range.start)
            }
            _ => format!("{subject}{suffix}"),
        };
        let announcement = self.breakpoints.add(Breakpoint {
            trigger,
            condition,
            is_temporary: false,
            description,
        });
        self.say(announcement);
        Ok(())
    }

    fn trigger_of(&mut self, subject: &str) -> Answer<Trigger> {
        let function = self.call().map(|call| self.op(call.function))?;
        if subject.contains('+') {
            let pointer = self.address(subject)?;
            return self
                .allocation_of(pointer)
                .map(|(id, offset, _)| Trigger::Bytes(id, offset..offset.saturating_add(1)));
        }
        let found = self.evaluate(subject);
        let pointer = match found
            .as_ref()
            .map(|found| (&found.accesses[..], &found.value))
        {
            Ok(([read, ..], _)) => {
                return Ok(Trigger::Bytes(
                    read.allocation,
                    read.offset..read.offset + read.size,
                ));
            }
            Ok((_, Value::Pointer(pointer))) => *pointer,
            Ok((_, Value::MemRef(memref))) => memref.base,
            _ => {
                let values: Vec<_> = values_of(function)
                    .filter(|&value| is_called(value, subject))
                    .map(|value| value.id())
                    .collect();
                let complaint = || {
                    found
                        .err()
                        .unwrap_or_else(|| "Only a whole value, or memory, can be watched.".into())
                };
                return if values.is_empty() {
                    Err(complaint())
                } else {
                    Ok(Trigger::Values(values))
                };
            }
        };
        self.allocation_of(pointer)
            .map(|(id, _, size)| Trigger::Bytes(id, 0..size))
    }

    /// With the pointer's offset in it, and its size. It may be freed, since a watchpoint also
    /// works backwards.
    fn allocation_of(&mut self, pointer: Pointer) -> Answer<(AllocationId, u64, u64)> {
        let pointer = self.machine().memory().resolve(pointer);
        let found = pointer
            .allocation()
            .zip(self.machine().memory().past_extent(pointer));
        let (id, extent) = found.ok_or("That points into no allocation.")?;
        Ok((id, pointer.address().wrapping_sub(extent.base), extent.size))
    }

    pub(super) fn delete_breakpoint(&mut self, text: &str) -> Answer {
        if text.is_empty() {
            self.breakpoints.by_number.clear();
            return Ok(());
        }
        let removed = self.breakpoints.by_number.remove(&count(text, 1)?);
        removed
            .map(drop)
            .ok_or_else(|| format!("There is no breakpoint {text}. `info breakpoints` lists them."))
    }

    pub(super) fn show_breakpoints(&mut self) -> Answer {
        let titles: Vec<_> = self
            .breakpoints
            .by_number
            .iter()
            .map(|(&number, own)| own.title(number))
            .collect();
        self.say(if titles.is_empty() {
            "There are no breakpoints.".into()
        } else {
            titles.join("\n")
        });
        Ok(())
    }
}
