//! Tokens, values and groups, after `mlir/ExecutionEngine/AsyncRuntime.h`. Each is an allocation
//! that ends with its last reference, so that a later use is a use after free.

use mliri_ir::Type;
use mliri_machine::memory::{Action, Kind, Request};
use mliri_machine::stop::{Reason, Result, Stop, Ub};
use mliri_machine::threads::{Signal, VectorClock, Wait};
use mliri_machine::value::{Fill, Pointer, Survey, Value};
use mliri_machine::{Flow, HoldsValues, Machine, Step};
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
    pub fn token(m: &mut Machine<'_>) -> Result<Self> {
        Self::create(m, 0, Object::new(Sort::Token, 1))
    }

    /// A value whose storage is bytes.
    pub fn value(m: &mut Machine<'_>, size: u64) -> Result<Self> {
        Self::create(m, size, Object::new(Sort::Value, 1))
    }

    pub(super) fn typed_value(m: &mut Machine<'_>, ty: &Type) -> Result<Self> {
        let typed = Some(Typed {
            ty: ty.clone(),
            payload: None,
            version: 0,
        });
        Self::create(
            m,
            1,
            Object {
                typed,
                ..Object::new(Sort::Value, 1)
            },
        )
    }

    pub fn group(m: &mut Machine<'_>, size: i64) -> Result<Self> {
        Self::create(m, 0, Object::new(Sort::Group, size))
    }

    fn create(m: &mut Machine<'_>, size: u64, object: Object) -> Result<Self> {
        let pointer = m.memory.allocate(Request::new(Kind::External, size, 16))?;
        m.state_with_values::<Objects>()
            .0
            .insert(pointer.address(), object);
        Ok(Self(pointer))
    }

    /// For an object that an op makes. Until `async-runtime-ref-counting` has run, nothing drops
    /// the program's reference, so the machine does once no value holds it.
    pub(super) fn collectable(self, m: &mut Machine<'_>) -> Self {
        m.make_collectable(self.0, |m, pointer| {
            let objects = &m.state_with_values::<Objects>().0;
            let object = objects.get(&pointer.address());
            if object.is_some_and(|object| {
                object.references == 1 && object.pending == 0 && object.pins == 0
            }) {
                Self(pointer).end(m);
            }
        });
        self
    }

    /// Keeps it from being collected while a continuation holds it, until [`Self::unpin`].
    pub(super) fn pin(self, m: &mut Machine<'_>) {
        if let Some(object) = m
            .state_with_values::<Objects>()
            .0
            .get_mut(&self.0.address())
        {
            object.pins += 1;
        }
    }

    pub(super) fn unpin(self, m: &mut Machine<'_>) {
        if let Some(object) = m
            .state_with_values::<Objects>()
            .0
            .get_mut(&self.0.address())
        {
            object.pins -= 1;
        }
    }

    fn end(self, m: &mut Machine<'_>) {
        m.state_with_values::<Objects>().0.remove(&self.0.address());
        if let Some(id) = m.memory.resolve(self.0).allocation() {
            m.memory.release(id);
        }
    }

    /// The object at a pointer, which must be of this sort.
    pub fn at(m: &mut Machine<'_>, pointer: Pointer, sort: Sort) -> Result<Self> {
        match Self(pointer).object(m)?.sort {
            actual if actual == sort => Ok(Self(pointer)),
            actual => Err(misuse(format!(
                "{} is used as {}",
                actual.noun(),
                sort.noun()
            ))),
        }
    }

    fn object<'m>(self, m: &'m mut Machine<'_>) -> Result<&'m mut Object> {
        m.memory
            .probe(
                self.0.defined("the async token, value or group")?,
                0,
                1,
                Action::Read,
            )
            .map_err(reword)?;
        let foreign = || misuse("the pointer is no token, value or group of the async runtime");
        m.state_with_values::<Objects>()
            .0
            .get_mut(&self.0.address())
            .ok_or_else(foreign)
    }

    fn signal(self) -> Signal {
        Signal::named("an async object", self.0.address())
    }

    /// A negative count drops references.
    pub fn add_references(self, m: &mut Machine<'_>, count: i64) -> Result<()> {
        let object = self.object(m)?;
        object.references = object.references.saturating_add(count);
        match object.references {
            ..0 => {
                return Err(misuse(
                    "more references are dropped than the async object has",
                ));
            }
            0 => self.end(m),
            _ => {}
        }
        Ok(())
    }

    pub(super) fn is_ready(self, m: &mut Machine<'_>) -> Result<bool> {
        Ok(self.object(m)?.pending == 0)
    }

    pub fn has_failed(self, m: &mut Machine<'_>) -> Result<bool> {
        Ok(self.object(m)?.has_failed)
    }

    /// The bytes of a value.
    pub fn storage(self, m: &mut Machine<'_>) -> Result<Pointer> {
        match &self.object(m)?.typed {
            Some(Typed { ty, .. }) => Err(Stop::unsupported(format!(
                "the bytes of an `!async.value<{ty}>` that an op made"
            ))),
            None => Ok(self.0),
        }
    }

    /// `None` if the value's storage is bytes.
    fn typed<'m>(self, m: &'m mut Machine<'_>, ty: &Type) -> Result<Option<&'m mut Typed>> {
        match &mut self.object(m)?.typed {
            Some(storage) if storage.ty != *ty => Err(Stop::unsupported(format!(
                "an `!async.value<{}>` used for {ty}",
                storage.ty
            ))),
            typed => Ok(typed.as_mut()),
        }
    }

    pub(super) fn store(self, m: &mut Machine<'_>, value: Value, ty: &Type) -> Result<()> {
        let Some(storage) = self.typed(m, ty)? else {
            m.let_escape(std::slice::from_ref(&value));
            return m.store(self.0, &value, ty, Some(1));
        };
        let version = storage
            .version
            .wrapping_add(u8::from(storage.payload.as_ref() != Some(&value)));
        storage.payload = Some(value);
        storage.version = version;
        m.memory
            .store_word(self.0, 8, 1, Word::defined(version.into()))
    }

    /// Undef if nothing was stored.
    pub(super) fn load(self, m: &mut Machine<'_>, ty: &Type) -> Result<Value> {
        let Some(storage) = self.typed(m, ty)? else {
            return m.load(self.0, ty, Some(1));
        };
        let payload = storage.payload.clone();
        m.memory.load_word(self.0, 8, 1)?;
        payload.map_or_else(|| Value::filled(ty, Fill::Undef, m.layout()), Ok)
    }

    /// One of the events that an object waits for. Whoever brings the last runs the awaiters. Each
    /// drops a reference.
    pub fn complete(self, m: &mut Machine<'_>, has_failed: bool) -> Step {
        let past = m.release();
        let object = self.object(m)?;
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
            pool::enter(m, suspended);
            m.wake_all(self.signal());
        }
        m.interleave();
        self.pin(m);
        m.then(move |m, _| {
            self.unpin(m);
            self.add_references(m, -1)?;
            Flow::done()
        });
        for awaiter in awaiters.into_iter().rev() {
            let past = past.clone();
            m.then(move |m, _| {
                m.acquire(&past);
                awaiter.notify(m, has_failed)
            });
        }
        Flow::done()
    }

    /// Ends with `give`, which gets the rank of the member.
    pub fn add_member(
        self,
        m: &mut Machine<'_>,
        member: Self,
        give: impl FnOnce(&mut Machine<'_>, i64) -> Step + Clone + Send + Sync + 'static,
    ) -> Step {
        let group = self.object(m)?;
        let rank = group.members;
        if rank >= group.size {
            return Err(misuse(format!(
                "a group of size {} is already full",
                group.size
            )));
        }
        group.members += 1;
        self.add_references(m, 1)?;
        m.then(move |m, _| give(m, rank));
        member.when_ready(m, Awaiter::Group(self))
    }

    pub fn resume_when_ready(self, m: &mut Machine<'_>, resumption: Resumption) -> Step {
        self.when_ready(m, Awaiter::Coroutine(resumption))
    }

    fn when_ready(self, m: &mut Machine<'_>, awaiter: Awaiter) -> Step {
        m.interleave();
        let own_past = m.release();
        let object = self.object(m)?;
        if object.pending != 0 {
            // The awaiter runs on the thread that completes the object, after what this thread has
            // done.
            object.awaiters.push(awaiter);
            object.handed_over.join(&own_past);
            return Flow::done();
        }
        let past = object.past.clone();
        let has_failed = object.has_failed;
        m.acquire(&past);
        awaiter.notify(m, has_failed)
    }

    /// Blocks the running thread until the object is ready.
    pub fn block(self, m: &mut Machine<'_>) -> Step {
        let noun = self.object(m)?.sort.noun();
        m.wait_until(
            Wait::new(self.signal(), move |_| noun.into()),
            move |m, _| {
                let object = self.object(m)?;
                let Some(past) = (object.pending == 0).then(|| object.past.clone()) else {
                    return Ok(None);
                };
                m.acquire(&past);
                Flow::done().map(Some)
            },
        )
    }

    /// As [`Self::block`], for a task, which meanwhile does not keep the program from ending.
    pub(super) fn suspend(self, m: &mut Machine<'_>) -> Step {
        if !self.is_ready(m)? {
            self.object(m)?.suspended += 1;
            pool::leave(m);
        }
        self.block(m)
    }
}

impl Awaiter {
    fn notify(self, m: &mut Machine<'_>, has_failed: bool) -> Step {
        match self {
            Self::Coroutine(resumption) => resumption.run(m),
            Self::Group(group) => group.complete(m, has_failed),
        }
    }
}
