//! The check of what is promised about the accesses through one pointer argument. A pointer of
//! which it is unknown what it is based on never causes a report.

use std::any::Any;
use std::ops::Range;

use mliri_ir::OpId;
use mliri_machine::memory::{
    Access, Action, Aftermath, Atomicity, ByteSet, Exclusion, Exit, Promise, Route,
};
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_semantics::{Cause, Poison};

use super::contract::{Rights, Terms};

/// An argument, as a report names it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Argument {
    /// The function or the call that has the attributes.
    pub promiser: OpId,
    pub index: usize,
}

impl Argument {
    #[cold]
    fn breach(self, kind: Ub, message: String, attribute: &str) -> Stop {
        let note = format!("argument {} is `{attribute}` here", self.index + 1);
        Stop::ub(kind, message).with_note(self.promiser, note)
    }

    fn poison(self, cause: Cause) -> Poison {
        let op = self.promiser.0;
        Poison { cause, op }
    }
}

pub(super) fn offsets(access: &Access) -> Range<u64> {
    access.offset..access.offset + access.size
}

/// The bytes that the call has accessed by one route.
#[derive(Clone, Default)]
struct Accessed {
    read: ByteSet,
    written: ByteSet,
}

/// The promise of one call about one argument.
#[derive(Clone)]
pub(super) struct ArgumentPromise {
    pub argument: Argument,
    terms: Terms,
    /// What the call's `memory_effects` allow on the memory of its arguments.
    effects: Rights,
    exclusion: Exclusion,
    through_argument: Accessed,
    /// This stays empty unless the argument is `noalias`.
    through_others: Accessed,
    /// The bytes under `initializes` that have not been written yet.
    uninitialised: ByteSet,
    /// The bytes that die with the call, if they are written.
    mortal: Range<u64>,
}

impl ArgumentPromise {
    /// `offset` is that of the argument in its allocation. If it is `noalias`, it excludes other
    /// pointers as `exclusion` says.
    pub fn new(
        argument: Argument,
        terms: Terms,
        effects: Rights,
        exclusion: Exclusion,
        offset: u64,
    ) -> Self {
        let mut uninitialised = ByteSet::default();
        for range in &terms.initializes {
            let [start, end] = [range.start, range.end].map(|it| offset.saturating_add_signed(it));
            uninitialised.insert(start..end.max(start), argument.promiser);
        }
        Self {
            argument,
            exclusion: if terms.noalias {
                exclusion
            } else {
                Exclusion::None
            },
            mortal: terms
                .dead_bytes
                .map_or(0..u64::MAX, |size| offset..offset.saturating_add(size)),
            terms,
            effects,
            through_argument: Accessed::default(),
            through_others: Accessed::default(),
            uninitialised,
        }
    }

    /// LangRef, `readnone`, `readonly`, `nofree`, `initializes` and `memory(argmem: ...)`.
    fn check_rights(&self, access: &Access) -> Result<()> {
        let noun = access.action.noun();
        let attribute = match access.action {
            Action::Free if self.terms.nofree => Some("nofree"),
            action if self.terms.rights.allow(action) => None,
            _ if self.terms.rights == Rights::NONE => Some("readnone"),
            _ => Some("readonly"),
        };
        if let Some(attribute) = attribute {
            let message = format!("a {noun} through a `{attribute}` argument");
            return Err(self.argument.breach(Ub::Attribute, message, attribute));
        }
        if !self.effects.allow(access.action) && !access.is_constant {
            let place = "an argument's memory";
            return Err(super::effects::excluded(
                access,
                place,
                self.argument.promiser,
            ));
        }
        if access.action == Action::Write
            && access.atomicity != Atomicity::Plain
            && self.uninitialised.overlapping(&offsets(access)).is_some()
        {
            let message = "an atomic write is the first to bytes under `initializes`".into();
            return Err(self.argument.breach(Ub::Attribute, message, "initializes"));
        }
        Ok(())
    }

    /// LangRef, `writeonly` and `initializes`: to read bytes before writing them gives poison.
    fn poison_for(&self, read: &Access) -> Option<Poison> {
        let bytes = offsets(read);
        if self.uninitialised.overlapping(&bytes).is_some() {
            return Some(self.argument.poison(Cause::Initializes));
        }
        let is_readable = self.terms.rights.contains(Rights::READ)
            && (self.effects.contains(Rights::READ) || read.is_constant);
        let is_poison = !is_readable && !self.through_argument.written.covers(&bytes);
        is_poison.then(|| self.argument.poison(Cause::WriteOnly))
    }

    /// LangRef, `noalias`: bytes that are written during the call are accessed only through
    /// pointers based on the argument, or only through others.
    fn check_noalias(&mut self, access: &Access, route: Route) -> Result<()> {
        const NOUNS: [&str; 2] = ["a `noalias` argument", "another pointer"];
        let (this, rival, [noun, rival_noun]) = match route {
            Route::Based => (&mut self.through_argument, &self.through_others, NOUNS),
            Route::Other => (
                &mut self.through_others,
                &self.through_argument,
                [NOUNS[1], NOUNS[0]],
            ),
            Route::Unknown => return Ok(()),
        };
        let bytes = offsets(access);
        let is_write = access.action == Action::Write;
        let written = rival
            .written
            .overlapping(&bytes)
            .map(|run| (run, "written"));
        let read = || rival.read.overlapping(&bytes).filter(|_| is_write);
        if let Some((earlier, verb)) = written.or_else(|| Some((read()?, "read"))) {
            let action = access.action.noun();
            let message =
                format!("a {action} through {noun} of memory that was {verb} through {rival_noun}");
            let mut stop = Stop::ub(Ub::Noalias, message);
            if let Some(op) = earlier.op {
                stop = stop.with_note(op, format!("it was {verb} here"));
            }
            let note = format!("argument {} is `noalias` here", self.argument.index + 1);
            return Err(stop.with_note(self.argument.promiser, note));
        }
        let accessed = if is_write {
            &mut this.written
        } else {
            &mut this.read
        };
        accessed.insert(bytes, access.op);
        Ok(())
    }

    fn needs_written_bytes(&self) -> bool {
        !(self.terms.rights & self.effects).contains(Rights::READ) || !self.terms.dead_on.is_empty()
    }
}

impl Promise for ArgumentPromise {
    fn check(&mut self, access: &Access, route: Route) -> Result<Option<Poison>> {
        if route == Route::Based {
            self.check_rights(access)?;
        }
        // LLVM does not count the end of an allocation as an access that `noalias` orders.
        if self.terms.noalias && access.action != Action::Free {
            self.check_noalias(access, route)?;
        }
        match (route, access.action) {
            (Route::Based, Action::Read) => return Ok(self.poison_for(access)),
            (Route::Based, Action::Write) => {
                self.uninitialised.remove(&offsets(access));
                if !self.terms.noalias && self.needs_written_bytes() {
                    self.through_argument
                        .written
                        .insert(offsets(access), access.op);
                }
            }
            _ => {}
        }
        Ok(None)
    }

    fn exclusion(&self) -> Exclusion {
        self.exclusion
    }

    fn stands_for(&self, outer: &dyn Promise) -> bool {
        let Some(outer) = (outer as &dyn Any).downcast_ref::<Self>() else {
            return false;
        };
        let Accessed { read, written } = &outer.through_others;
        let is_alike = self.terms == outer.terms && self.effects == outer.effects;
        // What the outer call has seen already could make it judge an access in another way.
        let has_no_history = read.is_empty() && written.is_empty();
        let needs_no_history = self.terms.initializes.is_empty() && !self.needs_written_bytes();
        is_alike && self.exclusion == outer.exclusion && has_no_history && needs_no_history
    }

    fn take_over(&mut self, inner: &mut dyn Promise) {
        if let Some(inner) = (inner as &mut dyn Any).downcast_mut::<Self>() {
            let Accessed { read, written } = &mut inner.through_argument;
            self.through_argument.read.merge(read);
            self.through_argument.written.merge(written);
        }
    }

    /// LangRef, `dead_on_return`, `dead_on_unwind`, `initializes` and `captures`.
    fn end(&mut self, exit: Exit) -> Aftermath {
        let mut spoiled = Vec::new();
        if exit == Exit::Return {
            spoiled.extend(self.uninitialised.ranges().map(|bytes| (bytes, None)));
        }
        if self.terms.dead_on.contains(&exit) {
            let poison = Some(self.argument.poison(Cause::DeadAfterCall));
            let written = self.through_argument.written.ranges();
            let dead =
                written.map(|it| it.start.max(self.mortal.start)..it.end.min(self.mortal.end));
            spoiled.extend(
                dead.filter(|bytes| !bytes.is_empty())
                    .map(|bytes| (bytes, poison)),
            );
        }
        let rights = self.terms.captures.other;
        let uncaptured = Uncaptured {
            argument: self.argument,
            rights,
        };
        Aftermath {
            spoiled,
            successor: (rights != Rights::ALL).then(|| Box::new(uncaptured) as _),
        }
    }
}

/// LangRef, "Pointer Capture": binds the copies of an argument that outlive its call.
#[derive(Clone)]
pub(super) struct Uncaptured {
    pub argument: Argument,
    /// What the callee was allowed to capture.
    pub rights: Rights,
}

impl Promise for Uncaptured {
    fn check(&mut self, access: &Access, _: Route) -> Result<Option<Poison>> {
        if self.rights.allow(access.action) {
            return Ok(None);
        }
        let attribute = match self.rights {
            Rights::NONE => "nocapture",
            _ => "captures(read_provenance)",
        };
        let noun = access.action.noun();
        let message = format!(
            "a {noun} through a copy of a `{attribute}` argument, after the call has ended"
        );
        Err(self.argument.breach(Ub::Attribute, message, attribute))
    }
}
