//! Finding the op that made a wrong value, by running the program after once more, an op at a time.

use std::collections::HashMap;

use mliri_interp::{Call, Machine, MemRefs, NO_OP};
use mliri_ir::{Op, OpId};

use super::Input;
use super::execution::{Place, Root, Subject};
use super::judge::Evidence;
use super::ladder::Site;
use super::output::Printed;

const MAX_STEPS: u64 = 1 << 21;

pub(super) fn culprit(subject: &Subject<'_>, input: &Input, evidence: &Evidence) -> Option<OpId> {
    let after = &evidence.after;
    let site = evidence.first().site;
    let printed = Printed::new(after);
    let poison = match site {
        Site::Scalar { place, index } => {
            let poison = after
                .scalar(place, index)
                .and_then(|(_, number)| number.as_poison());
            poison.map(|poison| OpId(poison.op))
        }
        Site::Printed { index } if printed.number(index) == "poison" => after
            .warnings
            .iter()
            .flat_map(|warning| warning.notes())
            .find_map(|note| note.op),
        _ => None,
    };
    if let Some(op) = poison.filter(|op| op.0 != NO_OP) {
        return Some(op);
    }
    let event = match site {
        Site::Event { number } => Some(number),
        _ => site.place().and_then(|place| place.root.event()),
    };
    if let Some(number) = event {
        return after.events.get(number).map(|event| event.op);
    }
    if after.steps > MAX_STEPS {
        return None;
    }
    let program = subject.stepping()?;
    let mut replay = Replay {
        machine: Machine::new(program, evidence.options),
        returns: HashMap::new(),
    };
    let buffers = subject.start(&mut replay.machine, input).ok()?;
    let position = match site {
        Site::Ending | Site::Event { .. } => return None,
        Site::Text => Printed::new(&evidence.before).first_other_text(&printed)?[1],
        Site::Printed { index } => printed.start_of(index),
        Site::Shape { place } => return replay.returned(place),
        Site::Scalar { place, index } => {
            let pattern = &after.part(place)?.pattern;
            let buffer = subject.buffer_at(place.root, &buffers);
            let Some(buffer) = buffer.filter(|_| !place.is_indirect()) else {
                return replay.returned(place);
            };
            // A global has no memory until its initialiser has run.
            replay.machine.settle();
            let is_starting = |call: Call| call.function != subject.function.id();
            while matches!(place.root, Root::Global(_))
                && replay.machine.current_call().is_some_and(is_starting)
            {
                if replay.machine.is_over() {
                    return None;
                }
                replay.machine.step();
            }
            let read = |machine: &mut Machine<'_>| {
                machine
                    .memref_element(&buffer.memref, &buffer.ty, index / pattern.len())
                    .ok()
            };
            let mut value = read(&mut replay.machine);
            let mut writer = None;
            while let Some(op) = replay.step() {
                let now = read(&mut replay.machine);
                if now != value {
                    value = now;
                    writer = op;
                }
            }
            return writer;
        }
    };
    let mut length = 0;
    while let Some(op) = replay.step() {
        length += replay.machine.take_output().stdout.len();
        if length > position {
            let op = program.module().op(op?);
            let is_print_of_value = op.name() == "vector.print" && op.operands().len() == 1;
            return is_print_of_value
                .then(|| replay.maker(op.operand(0)))
                .flatten()
                .or(Some(op.id()));
        }
    }
    None
}

struct Replay<'p> {
    machine: Machine<'p>,
    /// The op that last returned to each call; `None` stands for the caller of the entry point.
    returns: HashMap<Option<OpId>, OpId>,
}

impl Replay<'_> {
    /// Gives the op that it ran, if it was one of the program's, and `None` at the end.
    fn step(&mut self) -> Option<Option<OpId>> {
        let frames: Vec<_> = self.machine.backtrace().take(2).collect();
        let op = frames.first().copied();
        if let Some(op) = op.filter(|&op| {
            self.machine
                .program()
                .module()
                .op(op)
                .name()
                .ends_with(".return")
        }) {
            self.returns.insert(frames.get(1).copied(), op);
        }
        let is_running =
            matches!(self.machine.run(1), Ok(None)) && self.machine.steps() <= 2 * MAX_STEPS;
        is_running.then_some(op)
    }

    fn returned(mut self, place: Place) -> Option<OpId> {
        let Root::Result(position) = place.root else {
            return None;
        };
        while self.step().is_some() {}
        let exit = self
            .machine
            .program()
            .module()
            .op(*self.returns.get(&None)?);
        let value = exit.operands().nth(position).or(exit.operands().next())?;
        self.maker(value).or(Some(exit.id()))
    }

    /// The op that defines a value, looking into calls.
    fn maker(&self, mut value: mliri_ir::Value<'_>) -> Option<OpId> {
        let module = value.module();
        for _ in 0..self.returns.len() {
            let call: Op<'_> = value.defining_op()?;
            let position = call
                .result_ids()
                .iter()
                .position(|&result| result == value.id())?;
            let inner = self
                .returns
                .get(&Some(call.id()))
                .and_then(|&exit| module.op(exit).operands().nth(position));
            match inner.filter(|inner| inner.defining_op().is_some()) {
                Some(inner) => value = inner,
                None => break,
            }
        }
        value.defining_op().map(Op::id)
    }
}
