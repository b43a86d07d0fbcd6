//! One event: recording what it can see, and answering it.

use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

use mliri_interp::{
    Action, BuiltIn, Fill, Flow, Kind, MemRefs, NO_OP, OpContext, Pointer, Program, Reason, Result,
    Signature, Step, Stop, Ub, Value,
};
use mliri_ir::{Op, Type};
use mliri_semantics::{Cause, Number, Poison, float};
use rustc_hash::{FxBuildHasher, FxHasher};
use smallvec::smallvec;

use super::answers::{Answering, BUFFER_BYTES};
use super::callee::{Callee, ResultPromises, Rights, Usage};
use super::can_be_event;
use super::log::{Digest, Event, Familiarity, Log};
use crate::refinement::convention::{Convention, Passing, Received};
use crate::refinement::execution::{Following, Part, Parts, Place, Reader, Root};
use crate::refinement::input::Quirk;
use crate::refinement::leaves::{self, Leaf};

const MAX_EVENTS: usize = 1 << 16;
/// In all that the events of one run see.
const MAX_SEEN_SCALARS: usize = 1 << 26;
/// A compiler may replace borrowed memory by a part of a larger object, so only this much of it is
/// written, or decides an answer.
const BORROWED_BYTES: u64 = 1;
const ANSWERED_POISON: Poison = Poison {
    cause: Cause::Supplied,
    op: NO_OP,
};

/// A value that an event is given.
struct Operand {
    received: Received,
    /// Its type in the first stage.
    declared: Type,
    usage: Usage,
}

/// An event that is under way. It has the log out of the machine meanwhile.
struct Occurrence<'a, 'p> {
    cx: &'a mut OpContext<'p>,
    log: &'a mut Log,
    operands: Vec<Operand>,
    /// What it may do to the memory that it is not given.
    elsewhere: Rights,
}

fn with_log<T>(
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
    fn record(&mut self, event: Event) -> Result<usize> {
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

    fn pointers(&self) -> impl Iterator<Item = (Pointer, Usage)> {
        self.operands
            .iter()
            .filter_map(|operand| match operand.received {
                Received::Value(Value::Pointer(pointer)) => Some((pointer, operand.usage)),
                _ => None,
            })
    }

    /// Writes what it may write, and makes its results. `pointer` is what a pointer among them is,
    /// unless it is one to new memory.
    fn answer(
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
                    let pointer = answering.new_memory(promises.room)?;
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
                    answering.write_behind(pointer, operand.usage.filled.unwrap_or(limit));
                }
                _ => {}
            }
        }
        if answers.writes && self.elsewhere.writes {
            for &pointer in &self.log.reachable {
                answering.write_behind(pointer, BUFFER_BYTES);
            }
        }
        Ok(values)
    }

    /// A hash of all that a function which writes nothing can see, unless some of it is undefined.
    fn question(&mut self, callee: &Callee) -> Result<Option<u64>> {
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
fn hash_part(part: &Part, hasher: &mut FxHasher) -> bool {
    (0..part.len()).all(|index| {
        let number = part.get(index);
        let is_nan = matches!(part.leaf(index), Leaf::Float(format)
            if float::to_f64(format, &number).is_some_and(f64::is_nan));
        (!is_nan).then(|| number.to_le_bytes().0).hash(hasher);
        number.is_defined()
    })
}

/// A call of a declared function, whose declaration in the running stage is `declaration`.
pub(super) fn call<'p>(
    cx: &mut OpContext<'p>,
    callee: &Callee,
    declaration: Op<'p>,
    arguments: &[Value],
) -> Result<Vec<Value>> {
    let name = &callee.name;
    let untyped = || Stop::unsupported(format!("a call of `{name}`"));
    let actual = Program::signature(declaration).ok_or_else(untyped)?;
    let convention = Convention::of_callee(name, &callee.signature, &actual, cx.layout())?;
    let operands = operands_of_call(cx, callee, &convention, arguments)?;
    for operand in &operands {
        if let (Some(size), Received::Value(source)) = (operand.usage.copied, &operand.received) {
            cx.memory()
                .probe(source.pointer()?, size, 1, Action::Read)?;
        }
    }
    let returned = match &actual.results[..] {
        [packed] if convention.is_packed => packed.fields().unwrap_or_default(),
        all => all,
    };
    let passings = convention.results.iter().map(|result| &result.passing);
    let results: Vec<_> = (callee.signature.results.iter().zip(passings).zip(returned))
        .map(|((declared, passing), actual)| (declared, passing, actual))
        .collect();
    let mut values = with_log(cx, |cx, log| {
        let mut occurrence = Occurrence {
            cx,
            log,
            operands,
            elsewhere: callee.effects.other,
        };
        match callee.effects.writes() || callee.never_returns {
            true => answer_call(&mut occurrence, callee, &results),
            false => answer_query(&mut occurrence, callee, &results),
        }
    })?;
    if let (Some(position), [result]) = (callee.returned, &mut values[..]) {
        *result = arguments.get(position).unwrap_or(result).clone();
    }
    Ok(match convention.is_packed {
        true => vec![Value::from_fields(values)],
        false => values,
    })
}

fn operands_of_call(
    cx: &OpContext<'_>,
    callee: &Callee,
    convention: &Convention,
    arguments: &[Value],
) -> Result<Vec<Operand>> {
    let mut rest = arguments;
    let mut received = convention.receive(&mut rest, cx.layout())?;
    let mut types = callee.signature.parameters.clone();
    // The arguments of a variadic function have their types from the call.
    let operands: Vec<_> = cx.op().operands().collect();
    let variadic = &operands[operands.len().saturating_sub(rest.len())..];
    types.extend(variadic.iter().map(|operand| operand.ty().clone()));
    received.extend(rest.iter().cloned().map(Received::Value));
    let operand = |(position, (received, declared))| Operand {
        received,
        declared,
        usage: callee.usage(position, cx.program()),
    };
    Ok(received
        .into_iter()
        .zip(types)
        .enumerate()
        .map(operand)
        .collect())
}

fn answer_call(
    occurrence: &mut Occurrence<'_, '_>,
    callee: &Callee,
    results: &[(&Type, &Passing, &Type)],
) -> Result<Vec<Value>> {
    let name = &callee.name;
    // The threads of a kernel make their calls in no fixed order.
    let least_familiarity = match occurrence.cx.is_on_grid() {
        true => Familiarity::Unordered,
        false => Familiarity::Opaque,
    };
    let title = match occurrence.operands.len() - callee.signature.parameters.len() {
        0 => format!("a call of @{name}"),
        more => format!("a call of @{name} with {more} variadic argument(s)"),
    };
    let number = occurrence.record(Event {
        title: title.into(),
        familiarity: callee.familiarity.max(least_familiarity),
        has_answered: !results.is_empty() || occurrence.pointers().next().is_some(),
        op: occurrence.cx.op().id(),
    })?;
    let quirks = &occurrence.log.quirks;
    if callee.never_returns && occurrence.log.must_return {
        let message = format!("a `willreturn` function calls @{name}, which does not return");
        return Err(Stop::ub(Ub::Attribute, message));
    }
    let may_be_endless = !callee.will_return && !occurrence.log.must_return;
    let is_endless = quirks.contains(&Quirk::EndlessCall(number)) && may_be_endless;
    if callee.never_returns || is_endless {
        return Err(Stop::trap(format!("@{name} does not return")));
    }
    let mut pointer = None;
    if quirks.contains(&Quirk::FarReachingCallees) {
        let kept = occurrence
            .pointers()
            .filter(|(_, usage)| !usage.is_borrowed && usage.rights == Rights::ALL);
        let kept: Vec<_> = kept.map(|(pointer, _)| pointer).collect();
        let reachable = &mut occurrence.log.reachable;
        reachable.extend(
            kept.into_iter()
                .take(8usize.saturating_sub(reachable.len())),
        );
        if !callee.result.is_new_memory && callee.effects.other.reads {
            pointer = Some(reachable.last().copied().unwrap_or(Pointer::NULL));
        }
    }
    occurrence.answer(
        FxBuildHasher.hash_one((name, number)),
        results,
        pointer,
        callee.result,
    )
}

/// A function that writes nothing is no event, since its calls may be merged, moved and dropped.
/// It answers alike whenever it sees the same.
fn answer_query(
    occurrence: &mut Occurrence<'_, '_>,
    callee: &Callee,
    results: &[(&Type, &Passing, &Type)],
) -> Result<Vec<Value>> {
    if callee.familiarity == Familiarity::Known {
        let name = &callee.name;
        return Err(Stop::unsupported(format!(
            "a call of the external function `{name}`"
        )));
    }
    let Some(question) = occurrence.question(callee)? else {
        // The program after may ask with any value in place of the undefined one.
        let layout = occurrence.cx.layout();
        let poison = |&(.., actual): &(_, _, &Type)| {
            Value::filled(actual, Fill::Poison(ANSWERED_POISON), layout)
        };
        return results.iter().map(poison).collect();
    };
    // New memory for each call would tell two calls apart.
    let room = callee.result.room.max(BUFFER_BYTES);
    let memory = match occurrence
        .log
        .query_memory
        .filter(|_| callee.result.room <= BUFFER_BYTES)
    {
        Some(memory) => memory,
        None => occurrence.cx.zeroed_buffer(room)?,
    };
    occurrence.log.query_memory = Some(memory);
    occurrence.answer(question, results, Some(memory), callee.result)
}

/// What is the same at each execution of an unknown op.
struct UnknownOp {
    title: Arc<str>,
    familiarity: Familiarity,
    signature: Signature,
}

impl UnknownOp {
    fn prepare(op: Op<'_>) -> Result<Self> {
        let name = op.name();
        if !can_be_event(op) {
            return Err(Stop::unsupported(format!("the op `{name}`")));
        }
        let attributes = op.attributes().iter();
        let attributes: Vec<_> = attributes
            .map(|(key, value)| format!("{} = {value}", &**key))
            .collect();
        let signature = Signature {
            parameters: op.operands().map(|value| value.ty().clone()).collect(),
            results: op.results().map(|value| value.ty().clone()).collect(),
        };
        let types = signature.parameters.iter().chain(&signature.results);
        let types: Vec<_> = types.map(Type::to_string).collect();
        let title = format!(
            "`{name}` {{{}}} on ({})",
            attributes.join(", "),
            types.join(", ")
        );
        // An attribute may promise something of the results, and so may an op of MLIR's own.
        let familiarity = match attributes.is_empty() && !super::trust::is_of_mlir(name) {
            _ if super::is_unordered(op) => Familiarity::Unordered,
            true => Familiarity::Movable,
            false => Familiarity::Known,
        };
        Ok(Self {
            title: title.replace(" {}", "").into(),
            familiarity,
            signature,
        })
    }
}

pub(super) fn unknown_op(cx: &mut OpContext<'_>) -> Step {
    let op = cx.prepared(|op| UnknownOp::prepare(*op))?;
    let signature = &op.signature;
    let convention = Convention::of_callee(&op.title, signature, signature, cx.layout())?;
    let values = cx.consume_all()?;
    let received = convention.receive(&mut &values[..], cx.layout())?;
    let usage = Usage {
        rights: Rights {
            reads: true,
            writes: op.familiarity < Familiarity::Known,
        },
        is_borrowed: false,
        copied: None,
        filled: None,
    };
    let typed = received.into_iter().zip(&signature.parameters);
    let operands = typed.map(|(received, declared)| Operand {
        received,
        declared: declared.clone(),
        usage,
    });
    let results: Vec<_> = (signature.results.iter().zip(&convention.results))
        .map(|(ty, result)| (ty, &result.passing, ty))
        .collect();
    let values = with_log(cx, |cx, log| {
        let event = Event {
            title: Arc::clone(&op.title),
            familiarity: if cx.is_on_grid() {
                Familiarity::Unordered
            } else {
                op.familiarity
            },
            has_answered: !results.is_empty(),
            op: cx.op().id(),
        };
        let mut occurrence = Occurrence {
            cx,
            log,
            operands: operands.collect(),
            elsewhere: Rights::NONE,
        };
        let number = occurrence.record(event)?;
        occurrence.answer(number as u64, &results, None, ResultPromises::default())
    })?;
    Flow::results(values)
}

/// LangRef, "Volatile Memory Accesses": their number and their order must stay as they are. Those
/// on the stack are left out, since no caller could see them.
pub(super) fn volatile_access(
    cx: &mut OpContext<'_>,
    pointer: Pointer,
    value: &Value,
) -> Result<()> {
    let extent = cx.memory().extent(pointer);
    if cx.is_on_grid() || extent.is_some_and(|extent| extent.kind == Kind::Stack) {
        return Ok(());
    }
    let op = cx.op();
    let (verb, ty) = match op.results().next() {
        Some(loaded) => ("load", loaded.ty()),
        None => ("store", op.operand(0).ty()),
    };
    let layout = cx.layout();
    let size = layout.layout(ty).map_or(0, |layout| layout.size);
    with_log(cx, |cx, log| {
        let event = log.events.len() as u32;
        let place = |position| Place::from(Root::Operand { event, position });
        let mut parts = Parts::new();
        let mut reader = Reader {
            cx,
            objects: &log.objects,
            parts: &mut parts,
            following: Following::None,
        };
        reader.add_value(place(0), &pointer.into(), &smallvec![Leaf::Pointer]);
        if verb == "store" {
            reader.add_value(place(1), value, &leaves::of_type(ty, layout)?);
        }
        if log.events.len() >= MAX_EVENTS / 2 {
            let digest = log.digest.get_or_insert_with(|| Digest::new(op.id()));
            (verb, size, event).hash(&mut digest.hasher);
            for part in &parts {
                let is_defined = hash_part(part, &mut digest.hasher);
                digest.is_exact &= is_defined && ty.lane().float_format().is_none();
            }
            return Ok(());
        }
        log.parts.extend(parts);
        log.events.push(Event {
            title: format!("a volatile {verb} of {size} byte(s)").into(),
            familiarity: Familiarity::Opaque,
            has_answered: false,
            op: op.id(),
        });
        Ok(())
    })
}
