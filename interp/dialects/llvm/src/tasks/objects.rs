//! Tokens, values and groups, after `mlir/ExecutionEngine/AsyncRuntime.h`. Each is an allocation
//! that ends with its last reference, so that a later use is a use after free.

use mliri_ir::Type;
use mliri_machine::memory::{Action, Kind, Request};
use mliri_machine::stop::{Reason, Result, Stop, Ub};
use mliri_machine::threads::{Signal, VectorClock, Wait};
use mliri_machine::value::{Fill, Pointer, Survey, Value};
use mliri_machine::{Flow, HoldsValues, OpContext, Step};
use mliri_semantics::Word;
use rustc_hash::FxHashMap;

use super::pool::{self, Resumption};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sort {
    Token,
    Value,
    Group,
}

impl Sort {
    fn noun(self) -> &'static str {
        match self {
            Self::Token => "an async token",
            Self::Value => "an async value",
            Self::Group => "an async group",
        }
    }
}

/// The state in which an object becomes ready. An error is the greater, because one is enough to
/// put a group in that state.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Outcome {
    Available,
    Error,
}

/// What goes on when an object becomes ready, other than a thread that is blocked.
#[derive(Clone, Copy)]
enum Awaiter {
    Coroutine(Resumption),
    Group(Handle),
}

/// The storage of a value that an op made, whose type may have no bytes. Its allocation holds only
/// `version`, which is accessed with the payload so that races are found.
#[derive(Clone)]
struct Typed {
    ty: Type,
    payload: Option<Value>,
    version: u8,
}

#[derive(Clone)]
struct Object {
    sort: Sort,
    references: i64,
    /// It is ready at 0: a token or value after one event, and a group after one for each member.
    pending: i64,
    outcome: Outcome,
    /// How many members a group is to have.
    size: i64,
    /// How many members a group has been given.
    members: i64,
    typed: Option<Typed>,
    /// What happens before the events so far, and so before the end of any wait for the object.
    past: VectorClock,
    awaiters: Vec<Awaiter>,
    /// What the threads that left the awaiters had done by then.
    handed_over: VectorClock,
    /// How many tasks have left the pool to wait for it.
    suspended: u32,
    /// How many continuations hold it. See [`Handle::pin`].
    pins: u32,
}

impl Object {
    fn new(sort: Sort, size: i64) -> Self {
        Self {
            sort,
            // The second reference is the runtime's, until the object is ready.
            references: if sort == Sort::Group { 1 } else { 2 },
            pending: size,
            outcome: Outcome::Available,
            size,
            members: 0,
            typed: None,
            past: VectorClock::default(),
            awaiters: Vec::new(),
            handed_over: VectorClock::default(),
            suspended: 0,
            pins: 0,
        }
    }
}

/// The objects that have not ended, by their addresses.
#[derive(Clone, Default)]
struct Objects(FxHashMap<u64, Object>);

impl HoldsValues for Objects {
    fn survey(&self, survey: &mut Survey) {
        let typed = self.0.values().filter_map(|object| object.typed.as_ref());
        for payload in typed.filter_map(|typed| typed.payload.as_ref()) {
            survey.visit(payload);
        }
    }
}

fn objects<'c>(cx: &'c mut OpContext<'_>) -> &'c mut FxHashMap<u64, Object> {
    &mut cx.state_with_values::<Objects>().0
}

/// An object, which may have ended since.
#[derive(Clone, Copy)]
pub(crate) struct Handle(pub Pointer);

fn misuse(message: impl Into<String>) -> Stop {
    Stop::ub(Ub::Precondition, message)
}

/// Says of a use after free what that means for an object.
fn reword(cause: Stop) -> Stop {
    if cause.reason() != Reason::Undefined(Ub::UseAfterFree) {
        return cause;
    }
    let stop = Stop::ub(
        Ub::UseAfterFree,
        "an async token, value or group is used after its last reference is dropped",
    );
    cause
        .notes()
        .iter()
        .fold(stop, |stop, note| stop.with_note(note.op, &note.text))
}

impl Handle {
    pub fn token(cx: &mut OpContext<'_>) -> Result<Self> {
        Self::create(cx, 0, Object::new(Sort::Token, 1))
    }

    /// A value whose storage is bytes.
    pub fn value(cx: &mut OpContext<'_>, size: u64) -> Result<Self> {
        Self::create(cx, size, Object::new(Sort::Value, 1))
    }

    pub(super) fn typed_value(cx: &mut OpContext<'_>, ty: &Type) -> Result<Self> {
        let mut object = Object::new(Sort::Value, 1);
        object.typed = Some(Typed {
            ty: ty.clone(),
            payload: None,
            version: 0,
        });
        Self::create(cx, 1, object)
    }

    pub fn group(cx: &mut OpContext<'_>, size: i64) -> Result<Self> {
        Self::create(cx, 0, Object::new(Sort::Group, size))
    }

    fn create(cx: &mut OpContext<'_>, size: u64, object: Object) -> Result<Self> {
        let pointer = cx.memory.allocate(Request::new(Kind::External, size, 16))?;
        objects(cx).insert(pointer.address(), object);
        Ok(Self(pointer))
    }

    /// For an object that an op makes. Until `async-runtime-ref-counting` has run, nothing drops
    /// the program's reference, so the machine does once no value holds it.
    pub(super) fn collectable(self, cx: &mut OpContext<'_>) -> Self {
        cx.make_collectable(self.0, |cx, pointer| {
            let is_idle = |it: &Object| it.references == 1 && it.pending == 0 && it.pins == 0;
            if objects(cx).get(&pointer.address()).is_some_and(is_idle) {
                Self(pointer).end(cx);
            }
        });
        self
    }

    /// Keeps it from being collected while a continuation holds it, until [`Self::unpin`].
    pub(super) fn pin(self, cx: &mut OpContext<'_>) {
        if let Some(object) = objects(cx).get_mut(&self.0.address()) {
            object.pins += 1;
        }
    }

    pub(super) fn unpin(self, cx: &mut OpContext<'_>) {
        if let Some(object) = objects(cx).get_mut(&self.0.address()) {
            object.pins -= 1;
        }
    }

    fn end(self, cx: &mut OpContext<'_>) {
        objects(cx).remove(&self.0.address());
        if let Some(id) = cx.memory.resolve(self.0).allocation() {
            cx.memory.release(id);
        }
    }

    /// The object at a pointer, which must be of this sort.
    pub fn at(cx: &mut OpContext<'_>, pointer: Pointer, sort: Sort) -> Result<Self> {
        let actual = Self(pointer).object(cx)?.sort;
        if actual != sort {
            return Err(misuse(format!(
                "{} is used as {}",
                actual.noun(),
                sort.noun()
            )));
        }
        Ok(Self(pointer))
    }

    /// Fails if the object has ended, or never was one.
    fn object<'m>(self, cx: &'m mut OpContext<'_>) -> Result<&'m mut Object> {
        let pointer = self.0.defined("the async token, value or group")?;
        cx.memory
            .probe(pointer, 0, 1, Action::Read)
            .map_err(reword)?;
        let foreign = || misuse("the pointer is no token, value or group of the async runtime");
        objects(cx).get_mut(&self.0.address()).ok_or_else(foreign)
    }

    fn signal(self) -> Signal {
        Signal::named("an async object", self.0.address())
    }

    /// A negative count drops references.
    pub fn add_references(self, cx: &mut OpContext<'_>, count: i64) -> Result<()> {
        let object = self.object(cx)?;
        object.references = object.references.saturating_add(count);
        match object.references {
            ..0 => {
                return Err(misuse(
                    "more references are dropped than the async object has",
                ));
            }
            0 => self.end(cx),
            _ => {}
        }
        Ok(())
    }

    pub(super) fn is_ready(self, cx: &mut OpContext<'_>) -> Result<bool> {
        Ok(self.object(cx)?.pending == 0)
    }

    pub fn has_failed(self, cx: &mut OpContext<'_>) -> Result<bool> {
        Ok(self.object(cx)?.outcome == Outcome::Error)
    }

    /// The bytes of a value.
    pub fn storage(self, cx: &mut OpContext<'_>) -> Result<Pointer> {
        match &self.object(cx)?.typed {
            Some(Typed { ty, .. }) => Err(Stop::unsupported(format!(
                "the bytes of an `!async.value<{ty}>` that an op made"
            ))),
            None => Ok(self.0),
        }
    }

    /// `None` if the value's storage is bytes.
    fn typed<'m>(self, cx: &'m mut OpContext<'_>, ty: &Type) -> Result<Option<&'m mut Typed>> {
        match &mut self.object(cx)?.typed {
            Some(storage) if storage.ty != *ty => Err(Stop::unsupported(format!(
                "an `!async.value<{}>` used for {ty}",
                storage.ty
            ))),
            typed => Ok(typed.as_mut()),
        }
    }

    pub(super) fn store(self, cx: &mut OpContext<'_>, value: Value, ty: &Type) -> Result<()> {
        let Some(storage) = self.typed(cx, ty)? else {
            cx.let_escape(std::slice::from_ref(&value));
            return cx.store(self.0, &value, ty, Some(1));
        };
        let has_changed = storage.payload.as_ref() != Some(&value);
        let version = storage.version.wrapping_add(has_changed.into());
        storage.payload = Some(value);
        storage.version = version;
        cx.memory
            .store_word(self.0, 8, 1, Word::defined(version.into()))
    }

    /// Undef if nothing was stored.
    pub(super) fn load(self, cx: &mut OpContext<'_>, ty: &Type) -> Result<Value> {
        let Some(storage) = self.typed(cx, ty)? else {
            return cx.load(self.0, ty, Some(1));
        };
        let payload = storage.payload.clone();
        cx.memory.load_word(self.0, 8, 1)?;
        payload.map_or_else(|| Value::filled(ty, Fill::Undef, cx.layout()), Ok)
    }

    /// One of the events that an object waits for. Whoever brings the last runs the awaiters. Each
    /// drops a reference.
    pub fn complete(self, cx: &mut OpContext<'_>, outcome: Outcome) -> Step {
        let past = cx.release();
        let object = self.object(cx)?;
        if object.pending <= 0 {
            return Err(misuse(format!(
                "{} that is ready is completed again",
                object.sort.noun()
            )));
        }
        object.past.join(&past);
        object.pending -= 1;
        object.outcome = object.outcome.max(outcome);
        let mut awaiters = Vec::new();
        let mut past = VectorClock::default();
        let outcome = object.outcome;
        if object.pending == 0 {
            awaiters = std::mem::take(&mut object.awaiters);
            past = std::mem::take(&mut object.handed_over);
            past.join(&object.past);
            let suspended = object.suspended;
            pool::enter(cx, suspended);
            cx.wake_all(self.signal());
        }
        cx.interleave();
        self.pin(cx);
        cx.then(move |cx, _| {
            self.unpin(cx);
            self.add_references(cx, -1)?;
            Flow::done()
        });
        for awaiter in awaiters.into_iter().rev() {
            let past = past.clone();
            cx.then(move |cx, _| {
                cx.acquire(&past);
                awaiter.notify(cx, outcome)
            });
        }
        Flow::done()
    }

    /// Ends with `give`, which gets the rank of the member.
    pub fn add_member(
        self,
        cx: &mut OpContext<'_>,
        member: Self,
        give: impl FnOnce(&mut OpContext<'_>, i64) -> Step + Clone + Send + Sync + 'static,
    ) -> Step {
        let group = self.object(cx)?;
        let rank = group.members;
        if rank >= group.size {
            return Err(misuse(format!(
                "a group of size {} is already full",
                group.size
            )));
        }
        group.members += 1;
        self.add_references(cx, 1)?;
        cx.then(move |cx, _| give(cx, rank));
        member.when_ready(cx, Awaiter::Group(self))
    }

    pub fn resume_when_ready(self, cx: &mut OpContext<'_>, resumption: Resumption) -> Step {
        self.when_ready(cx, Awaiter::Coroutine(resumption))
    }

    fn when_ready(self, cx: &mut OpContext<'_>, awaiter: Awaiter) -> Step {
        cx.interleave();
        let thread_past = cx.release();
        let object = self.object(cx)?;
        if object.pending != 0 {
            // The awaiter runs on the thread that completes the object, after what this thread has
            // done.
            object.awaiters.push(awaiter);
            object.handed_over.join(&thread_past);
            return Flow::done();
        }
        let past = object.past.clone();
        let outcome = object.outcome;
        cx.acquire(&past);
        awaiter.notify(cx, outcome)
    }

    /// Blocks the running thread until the object is ready.
    pub fn block(self, cx: &mut OpContext<'_>) -> Step {
        let noun = self.object(cx)?.sort.noun();
        let wait = Wait::new(self.signal(), move |_| noun.into());
        cx.wait_until(wait, move |cx, _| {
            let object = self.object(cx)?;
            if object.pending != 0 {
                return Ok(None);
            }
            let past = object.past.clone();
            cx.acquire(&past);
            Flow::done().map(Some)
        })
    }

    /// As [`Self::block`], for a task, which meanwhile does not keep the program from ending.
    pub(super) fn suspend(self, cx: &mut OpContext<'_>) -> Step {
        if !self.is_ready(cx)? {
            self.object(cx)?.suspended += 1;
            pool::leave(cx);
        }
        self.block(cx)
    }
}

impl Awaiter {
    fn notify(self, cx: &mut OpContext<'_>, outcome: Outcome) -> Step {
        match self {
            Self::Coroutine(resumption) => resumption.run(cx),
            Self::Group(group) => group.complete(cx, outcome),
        }
    }
}
