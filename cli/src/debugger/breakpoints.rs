//! Breakpoints, which stop before an op, and watchpoints, which stop after one.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use mliri_interp::{
    Access, Action, AllocationId, Assignment, Call, Event, Machine, Pointer, Value,
};
use mliri_ir::{Module, Op, OpId, ValueId};

use super::condition::Condition;
use super::scope::{meanings_of, values_of};
use super::{Answer, Debugger, count};
use crate::spelling::is_called;
use crate::words::counted;

/// What sets a breakpoint off.
enum Trigger {
    /// One of these ops, which are sorted, is about to run.
    Ops(Vec<OpId>),
    /// One of these values is defined.
    Values(Vec<ValueId>),
    /// One of these bytes of the allocation is written or freed.
    Bytes(AllocationId, Vec<Range<u64>>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Lifetime {
    Lasting,
    /// It is deleted when the run first stops there.
    Temporary,
}

struct Breakpoint {
    trigger: Trigger,
    condition: Condition,
    /// For each name in the condition of a breakpoint on ops, the value that it means at each op.
    meanings: HashMap<String, HashMap<OpId, ValueId>>,
    lifetime: Lifetime,
    description: String,
}

#[derive(Default)]
pub(super) struct Breakpoints {
    by_number: BTreeMap<usize, Breakpoint>,
    /// Numbers are not used again after `delete`.
    last_number: usize,
}

/// What set a watchpoint off.
pub(super) enum Sighting<'e> {
    Defined(&'e Assignment),
    Written(&'e Access),
}

impl Breakpoints {
    /// Gives whether there was one with this number.
    pub fn remove(&mut self, number: usize) -> bool {
        self.by_number.remove(&number).is_some()
    }

    /// The number of the breakpoint that stops before the machine's next op.
    pub fn at(&self, machine: &Machine<'_>) -> Option<usize> {
        let call = machine.current_call()?;
        let mut all = self.by_number.iter();
        let (&number, _) = all.find(|(_, breakpoint)| breakpoint.stops_before(call, machine))?;
        Some(number)
    }

    /// Deletes the breakpoint at which the run has stopped, if it is temporary.
    pub fn note_stop(&mut self, number: usize) {
        let stopped_at = self.by_number.get(&number);
        if stopped_at.is_some_and(|breakpoint| breakpoint.lifetime == Lifetime::Temporary) {
            self.by_number.remove(&number);
        }
    }

    pub fn has_watchpoints(&self) -> bool {
        let mut all = self.by_number.values();
        all.any(|breakpoint| !matches!(breakpoint.trigger, Trigger::Ops(_)))
    }

    /// The number of the watchpoint that the step sets off, and what it saw.
    pub fn seen_in<'e>(&self, event: &'e Event, module: &Module) -> Option<(usize, Sighting<'e>)> {
        let mut all = self.by_number.iter();
        all.find_map(|(&number, breakpoint)| Some((number, breakpoint.sighting_in(event, module)?)))
    }
}

impl Breakpoint {
    fn stops_before(&self, call: Call, machine: &Machine<'_>) -> bool {
        let Trigger::Ops(ops) = &self.trigger else {
            return false;
        };
        if ops.binary_search(&call.op).is_err() {
            return false;
        }
        let module = machine.program().module();
        let look_up = |name: &str| {
            let id = *self.meanings.get(name)?.get(&call.op)?;
            Some((machine.value_in(call, id)?, module.value(id).ty()))
        };
        self.condition
            .holds(&machine.place_of(call.activation.thread), look_up)
    }

    /// The condition of a watchpoint sees the op's operands, and what the step defined.
    fn sighting_in<'e>(&self, event: &'e Event, module: &Module) -> Option<Sighting<'e>> {
        let (sighting, thread) = match &self.trigger {
            Trigger::Ops(_) => return None,
            Trigger::Values(values) => {
                let mut defined = event.defined.iter();
                let assignment = defined.find(|assignment| values.contains(&assignment.value))?;
                (Sighting::Defined(assignment), &assignment.thread)
            }
            Trigger::Bytes(allocation, ranges) => {
                let changes = |access: &&Access| {
                    let overlaps = |range: &Range<u64>| {
                        access.offset < range.end && range.start < access.offset + access.size
                    };
                    let is_change =
                        access.action != Action::Read && access.allocation == *allocation;
                    is_change && ranges.iter().any(overlaps)
                };
                let access = event.accesses.iter().find(changes)?;
                (Sighting::Written(access), &event.thread)
            }
        };
        let look_up = |name: &str| {
            let defined = event.defined.iter();
            let defined =
                defined.map(|assignment| (module.value(assignment.value), &assignment.content));
            let operands = module.op(event.op).operands().zip(&event.operands);
            let (value, content) = defined
                .chain(operands)
                .find(|&(value, _)| is_called(value, name))?;
            Some((content.clone(), value.ty()))
        };
        self.condition.holds(thread, look_up).then_some(sighting)
    }

    fn title(&self, number: usize) -> String {
        let kind = match (&self.trigger, self.lifetime) {
            (Trigger::Ops(_), Lifetime::Temporary) => "Temporary breakpoint",
            (Trigger::Ops(_), Lifetime::Lasting) => "Breakpoint",
            _ => "Watchpoint",
        };
        format!("{kind} {number}: {}", self.description)
    }
}

/// The operands of `break` or `watch`: `SUBJECT [if CONDITION]`.
struct Operands<'t> {
    subject: &'t str,
    condition: Condition,
    /// What a description adds for the condition.
    suffix: String,
}

impl<'t> Operands<'t> {
    fn parse(text: &'t str) -> Answer<Self> {
        let without_subject = text.strip_prefix("if ").map(|condition| ("", condition));
        let Some((subject, condition)) = text.split_once(" if ").or(without_subject) else {
            return Ok(Self {
                subject: text,
                condition: Condition::default(),
                suffix: String::new(),
            });
        };
        Ok(Self {
            subject: subject.trim(),
            condition: Condition::parse(condition)?,
            suffix: format!(" if {}", condition.trim()),
        })
    }
}

/// Where a pointer points.
struct Location {
    allocation: AllocationId,
    offset: u64,
    allocation_size: u64,
}

impl Debugger<'_> {
    /// Announces it, and gives its number.
    fn add(&mut self, breakpoint: Breakpoint) -> usize {
        self.breakpoints.last_number += 1;
        let number = self.breakpoints.last_number;
        self.say(breakpoint.title(number));
        self.breakpoints.by_number.insert(number, breakpoint);
        number
    }

    pub(super) fn add_breakpoint(&mut self, text: &str, lifetime: Lifetime) -> Answer<usize> {
        let Operands {
            subject: place,
            condition,
            suffix,
        } = Operands::parse(text)?;
        let mut ops: Vec<OpId> = if place.is_empty() {
            vec![self.call()?.op]
        } else {
            self.ops_at(place)?.into_iter().map(Op::id).collect()
        };
        ops.sort_unstable();

        let mut meanings = HashMap::new();
        for name in condition.names() {
            let mut by_op = meanings_of(self.input.module.root(), name);
            by_op.retain(|op, _| ops.binary_search(op).is_ok());
            if by_op.is_empty() {
                return Err(format!(
                    "{name} is not in scope there. A breakpoint stops before its op, and `watch` \
                     after it."
                ));
            }
            meanings.insert(name.to_owned(), by_op);
        }

        let description = match ops[..] {
            [only] => format!("{}{suffix}", self.whereabouts(only)),
            _ => format!("{place}, at {} ops{suffix}", ops.len()),
        };
        Ok(self.add(Breakpoint {
            trigger: Trigger::Ops(ops),
            condition,
            meanings,
            lifetime,
            description,
        }))
    }

    pub(super) fn add_watchpoint(&mut self, text: &str) -> Answer<usize> {
        let Operands {
            subject,
            condition,
            suffix,
        } = Operands::parse(text)?;
        let trigger = self.trigger_of(subject)?;
        let function = self.function()?;
        for name in condition.names() {
            if !values_of(function).any(|value| is_called(value, name)) {
                return Err(format!("This function has no value {name}."));
            }
        }
        let description = match &trigger {
            Trigger::Bytes(_, ranges) => {
                let size: u64 = ranges.iter().map(|range| range.end - range.start).sum();
                format!("{} of {subject}{suffix}", counted(size, "byte"))
            }
            _ => format!("{subject}{suffix}"),
        };
        Ok(self.add(Breakpoint {
            trigger,
            condition,
            meanings: HashMap::new(),
            lifetime: Lifetime::Lasting,
            description,
        }))
    }

    /// `%p + 8` watches one byte, an element in memory its bytes, a pointer or a memref all of its
    /// allocation, and any other name the values that have it.
    fn trigger_of(&mut self, subject: &str) -> Answer<Trigger> {
        let function = self.function()?;
        if subject.contains('+') {
            let pointer = self.address(subject)?;
            let Location {
                allocation, offset, ..
            } = self.locate(pointer)?;
            let byte = offset..offset.saturating_add(1);
            return Ok(Trigger::Bytes(allocation, vec![byte]));
        }
        let found = self.evaluate(subject);
        if let Ok(found) = &found {
            if let Some(read) = found.accesses.first() {
                let ranges = found
                    .accesses
                    .iter()
                    .map(|it| it.offset..it.offset + it.size);
                return Ok(Trigger::Bytes(read.allocation, ranges.collect()));
            }
            let pointer = match &found.value {
                Value::Pointer(pointer) => Some(*pointer),
                Value::MemRef(memref) => Some(memref.base),
                _ => None,
            };
            if let Some(pointer) = pointer {
                let location = self.locate(pointer)?;
                let all = 0..location.allocation_size;
                return Ok(Trigger::Bytes(location.allocation, vec![all]));
            }
        }
        // A value can be watched before it is in scope.
        let named = values_of(function).filter(|&value| is_called(value, subject));
        let values: Vec<_> = named.map(|value| value.id()).collect();
        if values.is_empty() {
            found?;
            return Err("Only a whole value, or memory, can be watched.".into());
        }
        Ok(Trigger::Values(values))
    }

    /// The allocation may be freed, since a watchpoint also works backwards.
    fn locate(&mut self, pointer: Pointer) -> Answer<Location> {
        let memory = self.machine().memory();
        let pointer = memory.resolve(pointer);
        let found = pointer.allocation().zip(memory.past_extent(pointer));
        let (allocation, extent) = found.ok_or("That points into no allocation.")?;
        Ok(Location {
            allocation,
            offset: pointer.address().wrapping_sub(extent.base),
            allocation_size: extent.size,
        })
    }

    pub(super) fn delete_breakpoint(&mut self, text: &str) -> Answer {
        if text.is_empty() {
            self.breakpoints.by_number.clear();
        } else if !self.breakpoints.remove(count(text, 1)?) {
            return Err(format!(
                "There is no breakpoint {text}. `info breakpoints` lists them."
            ));
        }
        Ok(())
    }

    pub(super) fn show_breakpoints(&mut self) -> Answer {
        if self.breakpoints.by_number.is_empty() {
            self.screen.say("There are no breakpoints.");
        }
        for (&number, breakpoint) in &self.breakpoints.by_number {
            self.screen.say(&breakpoint.title(number));
        }
        Ok(())
    }
}
