//! Promises about pointers, such as `readonly` or `noalias`.
//!
//! A pointer of which something is promised gets a *tag*, which every pointer that is based on it
//! inherits. A tag is an index into a table of promises, where each entry names the tag that its
//! pointer had before. So the promises that bind an access are a chain of entries. The entry of a
//! promise that has ended only forwards to its parent, until no pointer has its tag.
//!
//! A tagged pointer never takes the quick path. Only an *exclusive* promise, which also restricts
//! other pointers, takes its whole allocation off it.

use std::any::Any;
use std::ops::Range;

use mliri_semantics::Poison;
use smallvec::{SmallVec, smallvec};

use super::Access;
use crate::stop::{Result, Stop, require};
use crate::value::{AllocationId, Tag};

/// Whether an access is through a pointer that is based on the one that a promise is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    Based,
    Other,
    /// The pointer has been through an integer.
    Unknown,
}

/// How a call ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Return,
    Unwind,
}

/// What is left of a promise when it has ended.
#[derive(Default)]
pub struct Aftermath {
    /// The offsets of bytes that become poison or, with `None`, undef.
    pub spoiled: Vec<(Range<u64>, Option<Poison>)>,
    /// What binds the copies of the pointer that are left.
    pub successor: Option<Box<dyn Promise>>,
}

/// A dialect's rule about the accesses through one pointer.
pub trait Promise: Any + Send + Sync + dyn_clone::DynClone {
    /// Gives the poison that a read yields in place of its bytes, if it does. An access that is
    /// refused may be shown again, and must then be refused again.
    fn check(&mut self, access: &Access, route: Route) -> Result<Option<Poison>>;

    /// Which accesses it sees besides those that are [`Route::Based`].
    fn exclusion(&self) -> Exclusion {
        Exclusion::None
    }

    /// Whether it would refuse all that `outer` would, and may be shown the accesses in its place.
    /// So an access in a recursion is not shown to the promise of every call around it.
    fn stands_for(&self, _outer: &dyn Promise) -> bool {
        false
    }

    /// Takes over what a promise has seen that stood for this one, and is about to end.
    fn take_over(&mut self, _inner: &mut dyn Promise) {}

    fn end(&mut self, _exit: Exit) -> Aftermath {
        Aftermath::default()
    }
}

dyn_clone::clone_trait_object!(Promise);

/// Whose accesses to the allocation, through other pointers, a promise sees.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exclusion {
    None,
    /// Those of the threads that hold the promise.
    Holders,
    AllThreads,
}

#[derive(Clone)]
pub(crate) struct Entry {
    pub allocation: AllocationId,
    pub parent: Tag,
    /// Absent once it has ended, and while the entry is free.
    pub promise: Option<Box<dyn Promise>>,
    /// The threads whose calls keep the promise in force. With none, it lasts while a pointer has
    /// its tag.
    pub holders: SmallVec<[u32; 2]>,
    /// Present while its promise stands for its parent's.
    pub shortcut: Option<Shortcut>,
}

/// The way past the ancestors for which a promise stands.
#[derive(Clone, Copy)]
pub(crate) struct Shortcut {
    /// The parent of the last of them.
    to: Tag,
    /// How many they are.
    length: usize,
}

#[derive(Clone)]
pub(crate) struct Promises {
    /// By tag. The first stands for no tag.
    entries: Vec<Entry>,
    /// The tags that no pointer has.
    free: Vec<Tag>,
    /// How many promises some thread holds.
    pub held: usize,
    /// How many tags there have been.
    pub issued: u64,
    /// The count of `issued` at which tags are next collected.
    pub next_collection: u64,
}

/// Tags are not collected more often than once in this many.
const LEAST_TAGS_BETWEEN_COLLECTIONS: u64 = 1 << 14;
/// A collection may look at this many words for each tag that is issued.
const WORDS_PER_TAG: u64 = 64;

impl Default for Promises {
    fn default() -> Self {
        Self {
            entries: Vec::new(),
            free: Vec::new(),
            held: 0,
            issued: 0,
            next_collection: LEAST_TAGS_BETWEEN_COLLECTIONS,
        }
    }
}

impl Promises {
    pub fn entry_mut(&mut self, tag: Tag) -> &mut Entry {
        &mut self.entries[tag.index()]
    }

    pub fn entry(&self, tag: Tag) -> &Entry {
        &self.entries[tag.index()]
    }

    /// The tag, or its nearest ancestor that has a promise. A slot of a frame can look like a
    /// pointer with any tag, so this takes any.
    pub fn forward(&self, mut tag: Tag) -> Tag {
        while let Some(entry) = self.entries.get(tag.index()).filter(|_| tag != Tag::NONE) {
            if entry.promise.is_some() {
                return tag;
            }
            tag = entry.parent;
        }
        Tag::NONE
    }

    pub fn add(&mut self, mut entry: Entry) -> Result<Tag> {
        entry.parent = self.forward(entry.parent);
        entry.shortcut = self.shortcut_for(&entry);
        self.issued += 1;
        if self.entries.is_empty() {
            self.entries.push(Entry::free());
        }
        if let Some(tag) = self.free.pop() {
            self.entries[tag.index()] = entry;
            return Ok(tag);
        }
        let tag = Tag::new(self.entries.len()).ok_or_else(|| {
            let limit = self.entries.len() - 1;
            Stop::limit(format!(
                "more than {limit} promises about pointers hold at once"
            ))
        })?;
        self.entries.push(entry);
        Ok(tag)
    }

    /// Only calls of one thread are sure to end from the inside out.
    fn shortcut_for(&self, entry: &Entry) -> Option<Shortcut> {
        let parent = self.entries.get(entry.parent.index())?;
        let is_nested = !entry.holders.is_empty() && entry.holders == parent.holders;
        require(is_nested && entry.allocation == parent.allocation)?;
        require(
            entry
                .promise
                .as_ref()?
                .stands_for(parent.promise.as_deref()?),
        )?;
        let beyond = parent.onward();
        Some(Shortcut {
            length: beyond.length + 1,
            ..beyond
        })
    }

    /// To be called as the promise of a tag ends.
    pub fn hand_over(&mut self, tag: Tag, promise: &mut dyn Promise) {
        let entry = self.entry_mut(tag);
        let parent = entry.parent;
        if entry.shortcut.take().is_some()
            && let Some(outer) = &mut self.entry_mut(parent).promise
        {
            outer.take_over(promise);
        }
    }

    /// Frees every tag but those that are held, those in `reached`, and their ancestors. `words` is
    /// how many places were searched for tags.
    pub fn keep_only(&mut self, reached: impl Iterator<Item = Tag>, words: u64) {
        let mut is_kept = vec![false; self.entries.len()];
        let tags = (1..self.entries.len()).filter_map(Tag::new);
        let held = tags
            .clone()
            .filter(|&tag| !self.entry(tag).holders.is_empty());
        for mut tag in reached.chain(held) {
            while tag != Tag::NONE && is_kept.get(tag.index()) == Some(&false) {
                is_kept[tag.index()] = true;
                tag = self.entry(tag).parent;
            }
        }
        self.free = tags.filter(|tag| !is_kept[tag.index()]).collect();
        for tag in &self.free {
            self.entries[tag.index()] = Entry::free();
        }
        let kept = (self.entries.len() - self.free.len()) as u64;
        let room = Tag::COUNT as u64 - kept;
        let gap = kept.max(words / WORDS_PER_TAG).min(room / 2);
        self.next_collection = self.issued + gap.max(LEAST_TAGS_BETWEEN_COLLECTIONS);
    }

    /// Shows an access to the promises of its pointer, innermost first, and then to those of
    /// `exclusive` that it is not based on. That list has the oldest first.
    pub fn check(&mut self, access: &Access, exclusive: &[Tag]) -> Result<Option<Poison>> {
        let mut poison = None;
        let mut exclusive_ancestors = 0;
        let mut tag = access.pointer.tag();
        while tag != Tag::NONE {
            let entry = &mut self.entries[tag.index()];
            let onward = entry.onward();
            if let Some(promise) = &mut entry.promise
                && entry.allocation == access.allocation
            {
                poison = poison.or(promise.check(access, Route::Based)?);
                if promise.exclusion() != Exclusion::None {
                    exclusive_ancestors += 1 + onward.length;
                }
            }
            tag = onward.to;
        }
        if exclusive_ancestors == exclusive.len() {
            return Ok(poison);
        }
        let route = if access.pointer.is_guessed() {
            Route::Unknown
        } else {
            Route::Other
        };
        for tag in self.outsiders(access.pointer.tag(), exclusive) {
            let entry = &mut self.entries[tag.index()];
            if let Some(promise) = &mut entry.promise
                && (promise.exclusion() == Exclusion::AllThreads
                    || entry.holders.contains(&access.accessor.thread))
            {
                poison = poison.or(promise.check(access, route)?);
            }
        }
        Ok(poison)
    }

    /// Those of `exclusive` that are neither the tag nor an ancestor of it, newest first.
    fn outsiders(&self, mut tag: Tag, exclusive: &[Tag]) -> SmallVec<[Tag; 4]> {
        let mut outsiders = smallvec![];
        let mut older = exclusive;
        while tag != Tag::NONE {
            let entry = self.entry(tag);
            let exclusion = entry.promise.as_ref().map(|it| it.exclusion());
            // An ancestor is older than its descendants, so no later one is among these.
            if exclusion.is_some_and(|it| it != Exclusion::None)
                && let Some(position) = older.iter().rposition(|&other| other == tag)
            {
                outsiders.extend(older[position + 1..].iter().rev().copied());
                older = &older[..position];
            }
            tag = entry.parent;
        }
        outsiders.extend(older.iter().rev().copied());
        outsiders
    }
}

impl Entry {
    /// The way to the next entry that is shown an access through its pointer.
    #[inline]
    fn onward(&self) -> Shortcut {
        self.shortcut.unwrap_or(Shortcut {
            to: self.parent,
            length: 0,
        })
    }

    fn free() -> Self {
        Self {
            allocation: AllocationId(0),
            parent: Tag::NONE,
            promise: None,
            holders: SmallVec::new(),
            shortcut: None,
        }
    }
}
