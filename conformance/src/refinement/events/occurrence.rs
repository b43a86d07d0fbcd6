//! One event: recording what it can see, and answering it.

use std::hash::{Hash, Hasher};

use mliri_interp::{MemRefs, NO_OP, OpContext, Pointer, Reason, Result, Stop, Value};
use mliri_ir::Type;
use mliri_semantics::{Cause, Number, Poison, float};
use rustc_hash::FxHasher;

use super::answers::{Answering, BUFFER_BYTES};
use super::callee::{Callee, ResultPromises, Rights, Usage};
use super::log::{Event, Familiarity, Log};
use crate::refinement::convention::{Passing, Received};
use crate::refinement::execution::{Following, Part, Parts, Place, Reader, Root};
use crate::refinement::input::Quirk;
use crate::refinement::leaves::{self, Leaf};

pub(super) const MAX_EVENTS: usize = 1 << 16;
/// In all that the events of one run see.
const MAX_SEEN_SCALARS: usize = 1 << 26;
/// A compiler may replace borrowed memory by a part of a larger object, so only this much of it is
/// written, or decides an answer.
const BORROWED_BYTES: u64 = 1;
pub(super) const ANSWERED_POISON: Poison = Poison {
    cause: Cause::Supplied,
    op: NO_OP,
};

/// A value that an event is given.
pub(super) struct Operand {
    pub received: Received,
    /// Its type in the first stage.
    pub declared: Type,
    pub usage: Usage,
}

/// An event that is under way. It has the log out of the machine meanwhile.
pub(super) struct Occurrence<'a, 'p> {
    pub cx: &'a mut OpContext<'p>,
    pub log: &'a mut Log,
    pub operands: Vec<Operand>,
    /// What it may do to the memory that it is not given.
    pub elsewhere: Rights,
}

pub(super) fn with_log<T>(
    cx: &mut OpContext<'_>,
    work: impl FnOnce(&mut OpContext<'_>, &mut Log) -> Result<T>,
) -> Result<T> {
    let mut log: Log = std::mem::take(cx.state());
    let outcome = work(cx, &mut log);
    *cx.state() = log;
    outcome
}

impl Occurrence<'_, '_> {
    /// All that it can see, as parts of the event with this number. `borrowed_limit` is how many
    /// bytes it sees of borrowed memory.
    fn look(&mut self, event: u32, borrowed_limit: u64) -> Result<Parts> {
        let layout = self.cx.layout();
        let mut parts = Parts::new();
        let mut reader = Reader {
            cx: self.cx,
            objects: &self.log.objects,
            parts: &mut parts,
            following: Following::All,
        };
        for (operand, position) in self.operands.iter().zip(0..) {
            let place = Place::from(Root::Operand { event, position });
            let pattern = leaves::of_type(&operand.declared, layout)?;
            let Usage { rights, copied, .. } = operand.usage;
            reader.following = match rights.reads || copied.is_some() {
                true => Following::All,
                false => Following::None,
            };
            match &operand.received {
                Received::MemRef(memref, ty) if rights.reads => {
                    // A memref that cannot be read is no fault until the callee reads it.
                    match (reader.cx.memref_elements(memref, ty), memref.memref()) {
                        (Ok(elements), _) => {
                            reader.add_elements(place, elements.into(), &pattern)?
                        }
                        (Err(stop), _) if stop.reason() == Reason::Limit => return Err(stop),
                        (Err(_), view) => {
                            let sizes = view?.sizes.iter().map(|&size| size.max(0) as usize);
                            reader.add_freed(place, sizes.collect(), &pattern);
                        }
                    }
                }
                Received::MemRef(..) => {}
                Received::Value(value) if leaves::is_shaped(&operand.declared) => {
                    reader.add_elements(place, value.clone(), &pattern)?;
                }
                &Received::Value(Value::Pointer(pointer))
                    if operand.usage.is_borrowed && reader.following == Following::All =>
                {
                    let limit = copied.unwrap_or(borrowed_limit);
                    let is_in_memory = reader.cx.memory().extent(pointer).is_some();
                    let shown = match is_in_memory {
                        true => Number::from_u128(
                            Leaf::Pointer.width(),
                            u128::from(Leaf::OWN_OBJECT) << 64,
                        )
                        .into(),
                        false => pointer.into(),
                    };
                    reader.add_value(place, &shown, &pattern);
                    reader.follow(vec![(place.behind(0), pointer)], limit);
                }
                Received::Value(value) => reader.add_value(place, value, &pattern),
            }
        }
        if self.elsewhere.reads {
            reader.following = Following::All;
            for (&pointer, object) in self.log.reachable.iter().zip(0..) {
                let place = Place::from(Root::Reachable { event, object });
                reader.follow(vec![(place.behind(0), pointer)], u64::MAX);
            }
        }
        Ok(parts)
    }

    /// Adds it to the log, and gives its number.
    pub fn record(&mut self, event: Event) -> Result<usize> {
        let number = self.log.events.len();
        if number == MAX_EVENTS {
            let message = format!("the run uses unknown code more than {MAX_EVENTS} times");
            return Err(Stop::limit(message));
        }
        let parts = self.look(number as u32, u64::MAX)?;
        self.log.seen_scalars += parts.iter().map(Part::len).sum::<usize>();
        if self.log.seen_scalars > MAX_SEEN_SCALARS {
            let message =
                format!("the run shows unknown code more than {MAX_SEEN_SCALARS} scalars");
            return Err(Stop::limit(message));
        }
        self.log.parts.extend(parts);
        self.log.events.push(event);
        Ok(number)
    }

    pub fn pointers(&self) -> impl Iterator<Item = (Pointer, Usage)> {
        self.operands
            .iter()
            .filter_map(|operand| match operand.received {
                Received::Value(Value::Pointer(pointer)) => Some((pointer, operand.usage)),
                _ => None,
            })
    }

    /// Writes what it may write, and makes its results. `pointer` is what a pointer among them is,
    /// unless it is one to new memory.
    pub fn answer(
        &mut self,
        question: u64,
        results: &[(&Type, &Passing, &Type)],
        pointer: Option<Pointer>,
        promises: ResultPromises,
    ) -> Result<Vec<Value>> {
        let unanswered = || Stop::unsupported("unknown code, where no input is generated");
        let answers = self.log.answers.clone().ok_or_else(unanswered)?;
        let mut answering = Answering {
            cx: self.cx,
            source: answers.source(question),
        };
        let has_poison = self.log.quirks.contains(&Quirk::PoisonAnswers) && !promises.is_defined;
        answering.source.has_poison = has_poison;
        answering.source.bounds = promises.bounds;
        let mut values = Vec::new();
        for &(declared, passing, actual) in results {
            values.push(match pointer {
                _ if !leaves::is_pointer(declared) => {
                    answering.result(declared, passing, actual)?
                }
                _ if has_poison => Pointer::poison(ANSWERED_POISON).into(),
                Some(pointer) => pointer.into(),
                None => {
                    let shift = match self.log.quirks.contains(&Quirk::ShiftedAnswers) {
                        true => promises.align.max(1),
                        false => 0,
                    };
                    let pointer = answering.new_memory(promises.room, shift)?;
                    self.log.objects.buffers.extend(pointer.allocation());
                    pointer.into()
                }
            });
        }
        answering.source.has_poison = false;
        answering.source.bounds = None;
        let writable = self.operands.iter().filter(|it| it.usage.rights.writes);
        for operand in writable.filter(|_| answers.writes) {
            match &operand.received {
                // The buffer of what was a tensor is not the callee's to change.
                Received::MemRef(memref, ty) if leaves::is_memref(&operand.declared) => {
                    answering.write_memref(memref, &operand.declared, ty)?;
                }
                &Received::Value(Value::Pointer(pointer)) => {
                    let is_borrowed = operand.usage.is_borrowed;
                    let limit = if is_borrowed {
                        BORROWED_BYTES
                    } else {
                        BUFFER_BYTES
                    };
                    answering.write_behind(pointer, operand.usage.filled.unwrap_or(limit))?;
                }
                _ => {}
            }
        }
        if answers.writes && self.elsewhere.writes {
            for &pointer in &self.log.reachable {
                answering.write_behind(pointer, BUFFER_BYTES)?;
            }
        }
        Ok(values)
    }

    /// A hash of all that a function which writes nothing can see, unless some of it is undefined.
    pub fn question(&mut self, callee: &Callee) -> Result<Option<u64>> {
        let mut hasher = FxHasher::default();
        callee.name.hash(&mut hasher);
        if callee.effects.inaccessible.reads || callee.effects.other.reads {
            let is_fixed = |event: &&Event| event.familiarity == Familiarity::Opaque;
            self.log
                .events
                .iter()
                .filter(is_fixed)
                .count()
                .hash(&mut hasher);
        }
        let parts = self.look(0, BORROWED_BYTES)?;
        let is_defined = parts.iter().all(|part| hash_part(part, &mut hasher));
        Ok(is_defined.then(|| hasher.finish()))
    }
}

/// Gives whether the part is defined throughout.
pub(super) fn hash_part(part: &Part, hasher: &mut FxHasher) -> bool {
    (0..part.len()).all(|index| {
        let number = part.get(index);
        let is_nan = matches!(part.leaf(index), Leaf::Float(format)
            if float::to_f64(format, &number).is_some_and(f64::is_nan));
        (!is_nan).then(|| number.to_le_bytes().0).hash(hasher);
        number.is_defined()
    })
}
