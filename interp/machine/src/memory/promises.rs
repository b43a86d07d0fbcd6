//! Making and ending [`Promise`]s about pointers, and collecting their tags.

use std::any::Any;

use mliri_semantics::Word;
use rustc_hash::FxHashSet;
use smallvec::{SmallVec, smallvec};

use super::Memory;
use crate::checks::promises::{Entry, Exclusion, Exit, Promise};
use crate::stop::Result;
use crate::value::{Pointer, Tag};

impl Memory {
    /// The pointer under a new tag, with a promise that lasts until [`Self::end_promise`]. `None`
    /// if it points to no live allocation, so that no access could break the promise.
    pub fn promise(&mut self, pointer: Pointer, promise: impl Promise) -> Result<Option<Pointer>> {
        let holder = self.checks.races.current.thread;
        let exclusion = promise.exclusion();
        let Some(tagged) = self.tag(pointer, Box::new(promise), smallvec![holder])? else {
            return Ok(None);
        };
        self.checks.promises.held += 1;
        if let Some(id) = tagged.allocation().filter(|_| exclusion != Exclusion::None) {
            self.alter(id, |entry| entry.shadows.exclusive.push(tagged.tag()));
        }
        Ok(Some(tagged))
    }

    /// The pointer with a promise that binds it, and all that are based on it, for good.
    pub fn restrict(&mut self, pointer: Pointer, promise: impl Promise) -> Result<Pointer> {
        let tagged = self.tag(pointer, Box::new(promise), SmallVec::new())?;
        Ok(tagged.unwrap_or(pointer))
    }

    fn tag(
        &mut self,
        pointer: Pointer,
        promise: Box<dyn Promise>,
        holders: SmallVec<[u32; 2]>,
    ) -> Result<Option<Pointer>> {
        let source = self.resolve(pointer);
        let Some(allocation) = source.allocation().filter(|&id| self.is_live(id)) else {
            return Ok(None);
        };
        let tag = self.checks.promises.add(Entry {
            allocation,
            parent: source.tag(),
            promise: Some(promise),
            holders,
            shortcut: None,
        })?;
        let tagged = source.with_tag(tag);
        for entry in &mut self.checks.watchers.everywhere {
            entry.watcher.note_tag(source, tagged);
        }
        Ok(Some(tagged))
    }

    /// Has the running thread hold an exclusive promise that other threads have made of this
    /// pointer, if `is_same` holds for one. Gives the pointer under its tag.
    pub fn join_promise<P: Promise>(
        &mut self,
        pointer: Pointer,
        is_same: impl Fn(&P) -> bool,
    ) -> Option<Pointer> {
        let thread = self.checks.races.current.thread;
        let source = self.resolve(pointer);
        let promises = &self.checks.promises;
        let parent = promises.forward(source.tag());
        let is_shared = |tag: &&Tag| {
            let entry = promises.entry(**tag);
            entry.parent == parent
                && !entry.holders.contains(&thread)
                && self.promise_of(**tag).is_some_and(&is_same)
        };
        let exclusive = &self.entry(source.allocation()?)?.shadows.exclusive;
        let tag = *exclusive.iter().find(is_shared)?;
        self.checks.promises.entry_mut(tag).holders.push(thread);
        let tagged = source.with_tag(tag);
        for entry in &mut self.checks.watchers.everywhere {
            entry.watcher.note_tag(source, tagged);
        }
        Some(tagged)
    }

    /// The pointer as it was before it got this tag. `None` unless it is based on one that has.
    pub fn without_promise(&self, pointer: Pointer, tag: Tag) -> Option<Pointer> {
        let parent =
            |&tag: &Tag| (tag != Tag::NONE).then(|| self.checks.promises.entry(tag).parent);
        let mut chain = std::iter::successors(Some(pointer.tag()), parent);
        let found = chain.find(|&it| it == tag)?;
        Some(pointer.with_tag(parent(&found)?))
    }

    /// `None` if the tag's promise has ended, or has another type.
    pub fn promise_of<P: Promise>(&self, tag: Tag) -> Option<&P> {
        let promise = self.checks.promises.entry(tag).promise.as_deref()?;
        (promise as &dyn Any).downcast_ref()
    }

    /// The running thread lets go of a promise, which ends unless another holds it too.
    pub fn end_promise(&mut self, tag: Tag) {
        let thread = self.checks.races.current.thread;
        let entry = self.checks.promises.entry_mut(tag);
        if entry.holders.is_empty() {
            return;
        }
        // The frames of a thread that is cancelled are ended by another.
        let position = entry.holders.iter().position(|&holder| holder == thread);
        entry.holders.swap_remove(position.unwrap_or(0));
        let Some(mut promise) = entry.promise.take_if(|_| entry.holders.is_empty()) else {
            return;
        };
        self.checks.promises.hand_over(tag, &mut *promise);
        let aftermath = promise.end(self.exit);
        let entry = self.checks.promises.entry_mut(tag);
        entry.promise = aftermath.successor;
        let id = entry.allocation;
        self.checks.promises.held -= 1;
        let Some(allocation) = self.entry_mut(id) else {
            return;
        };
        let exclusive = &mut allocation.shadows.exclusive;
        if let Some(position) = exclusive.iter().rposition(|&other| other == tag) {
            exclusive.remove(position);
            allocation.refresh_keys();
        }
        let size = allocation.bytes.len() as u64;
        let spoiled = aftermath
            .spoiled
            .into_iter()
            .try_for_each(|(bytes, poison)| {
                let bytes = bytes.start.min(size) as usize..bytes.end.min(size) as usize;
                allocation.spoil(bytes, poison)
            });
        if let Err(stop) = spoiled {
            self.make_unavailable(id, stop);
        }
    }

    /// Runs `unwind`, in which the promises that end are those of calls that do not return.
    pub(crate) fn unwinding(&mut self, unwind: impl FnOnce(&mut Self)) {
        self.exit = Exit::Unwind;
        unwind(self);
        self.exit = Exit::Return;
    }

    pub(crate) fn should_collect_tags(&self) -> bool {
        self.checks.promises.issued >= self.checks.promises.next_collection
    }

    /// Frees the tags that no pointer has. `reached` are those of the pointers outside memory,
    /// which were found among `words` places.
    pub(crate) fn collect_tags(&mut self, mut reached: FxHashSet<Tag>, mut words: u64) {
        let promises = &mut self.checks.promises;
        for meta in self.table.iter_mut().flat_map(|entry| entry.pointers_mut()) {
            words += 1;
            let pointer = Pointer(Word {
                bits: 0,
                meta: *meta,
            });
            if pointer.tag() != Tag::NONE {
                let tag = promises.forward(pointer.tag());
                *meta = pointer.with_tag(tag).0.meta;
                reached.insert(tag);
            }
        }
        promises.keep_only(reached.into_iter(), words + self.table.len() as u64);
    }
}
