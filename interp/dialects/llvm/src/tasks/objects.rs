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
    has_failed: bool,
    /// Of a group: how many members it is to have, and how many it has been given.
    size: i64,
    members: i64,
    typed: Option<Typed>,
    past: VectorClock,
    awaiters: Vec<Awaiter>,
    /// Of the threads that left the awaiters.
    handed_over: VectorClock,
    /// How many tasks have left the pool to wait for it.
    suspended: u32,
    /// See [`Handle::pin`].
    pins: u32,
}

impl Object {
    fn new(sort: Sort, size: i64) -> Self {
        Self {
            sort,
            // The second reference is the runtime's, until the object is ready.
            references: if sort == Sort::Group { 1 } else { 2 },
            pending: size,
            has_failed: false,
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

/// By address.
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
        let typed = Some(Typed {
            ty: ty.clone(),
            payload: None,
            version: 0,
        });
        Self::create(
            cx,
            1,
            Object {
                typed,
                ..Object::new(Sort::Value, 1)
            },
        )
    }

    pub fn group(cx: &mut OpContext<'_>, size: i64) -> Result<Self> {
        Self::create(cx, 0, Object::new(Sort::Group, size))
    }

    fn create(cx: &mut OpContext<'_>, size: u64, object: Object) -> Result<Self> {
        let pointer = cx.memory.allocate(Request::new(Kind::External, size, 16))?;
        cx.state_with_values::<Objects>()
            .0
            .insert(pointer.address(), object);
        Ok(Self(pointer))
    }

    /// For an object that an op makes. Until `async-runtime-ref-counting` has run, nothing drops
    /// the program's reference, so the machine does once no value holds it.
    pub(super) fn collectable(self, cx: &mut OpContext<'_>) -> Self {
        cx.make_collectable(self.0, |cx, pointer| {
            let objects = &cx.state_with_values::<Objects>().0;
            let object = objects.get(&pointer.address());
            if object.is_some_and(|object| {
                object.references == 1 && object.pending == 0 && object.pins == 0
            }) {
                Self(pointer).end(cx);
            }
        });
        self
    }

    /// Keeps it from being collected while a continuation holds it, until [`Self::unpin`].
    pub(super) fn pin(self, cx: &mut OpContext<'_>) {
        if let Some(object) = cx
            .state_with_values::<Objects>()
            .0
            .get_mut(&self.0.address())
        {
            object.pins += 1;
        }
    }

    pub(super) fn unpin(self, cx: &mut OpContext<'_>) {
        if let Some(object) = cx
            .state_with_values::<Objects>()
            .0
            .get_mut(&self.0.address())
        {
            object.pins -= 1;
        }
    }

    fn end(self, cx: &mut OpContext<'_>) {
        cx.state_with_values::<Objects>()
            .0
            .remove(&self.0.address());
        if let Some(id) = cx.memory.resolve(self.0).allocation() {
            cx.memory.release(id);
        }
    }

    /// The object at a pointer, which must be of this sort.
    pub fn at(cx: &mut OpContext<'_>, pointer: Pointer, sort: Sort) -> Result<Self> {
        match Self(pointer).object(cx)?.sort {
            actual if actual == sort => Ok(Self(pointer)),
            actual => Err(misuse(format!(
                "{} is used as {}",
                actual.noun(),
                sort.noun()
            ))),
        }
    }

    fn object<'m>(self, cx: &'m mut OpContext<'_>) -> Result<&'m mut Object> {
        cx.memory
            .probe(
                self.0.defined("the async token, value or group")?,
                0,
                1,
                Action::Read,
            )
            .map_err(reword)?;
        let foreign = || misuse("the pointer is no token, value or group of the async runtime");
        cx.state_with_values::<Objects>()
            .0
            .get_mut(&self.0.address())
            .ok_or_else(foreign)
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
        Ok(self.object(cx)?.has_failed)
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
        let version = storage
            .version
            .wrapping_add(u8::from(storage.payload.as_ref() != Some(&value)));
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
    pub fn complete(self, cx: &mut OpContext<'_>, has_failed: bool) -> Step {
        let past = cx.release();
        let object = self.object(cx)?;
        if object.pending <= 0 {
            return Err(misuse(format!(
                "{} that is ready is completed again",
                object.sort.noun()
            )));
        }
        object.past.join(&past);
        (object.pending, object.has_failed) = (object.pending - 1, object.has_failed | has_failed);
        let mut awaiters = Vec::new();
        let mut past = VectorClock::default();
        let has_failed = object.has_failed;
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
                awaiter.notify(cx, has_failed)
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
        let own_past = cx.release();
        let object = self.object(cx)?;
        if object.pending != 0 {
            // The awaiter runs on the thread that completes the object, after what this thread has
            // done.
            object.awaiters.push(awaiter);
            object.handed_over.join(&own_past);
            return Flow::done();
        }
        let past = object.past.clone();
        let has_failed = object.has_failed;
        cx.acquire(&past);
        awaiter.notify(cx, has_failed)
    }

    /// Blocks the running thread until the object is ready.
    pub fn block(self, cx: &mut OpContext<'_>) -> Step {
        let noun = self.object(cx)?.sort.noun();
        cx.wait_until(
            Wait::new(self.signal(), move |_| noun.into()),
            move |cx, _| {
                let object = self.object(cx)?;
                let Some(past) = (object.pending == 0).then(|| object.past.clone()) else {
                    return Ok(None);
                };
                cx.acquire(&past);
                Flow::done().map(Some)
            },
        )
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
    fn notify(self, cx: &mut OpContext<'_>, has_failed: bool) -> Step {
        match self {
            Self::Coroutine(resumption) => resumption.run(cx),
            Self::Group(group) => group.complete(cx, has_failed),
        }
    }
}
