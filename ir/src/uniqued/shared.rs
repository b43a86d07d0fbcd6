//! Immutable nodes that aliases turn into graphs. Hash and depth are cached, so that neither walks
//! the graph.

use std::cell::RefCell;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

use rustc_hash::FxBuildHasher;

use crate::stack::SHALLOW;

pub(crate) trait Kind: Sized + 'static {
    /// A kind with no parts, to leave in a node that is being taken apart.
    const LEAF: Self;

    /// Drops a deep kind, with no recursion over the parts that are not nodes.
    fn dismantle(self) {}
}

/// What a node is made from, so that looking for it and then adding it hashes it once.
pub(crate) struct Hashed<K> {
    pub kind: K,
    pub hash: u64,
}

impl<K: Hash> Hashed<K> {
    pub(crate) fn new(kind: K) -> Self {
        Self {
            hash: FxBuildHasher.hash_one(&kind),
            kind,
        }
    }
}

struct Node<K: Kind> {
    kind: K,
    hash: u64,
    depth: u32,
}

type Disposal = Box<dyn FnOnce()>;

thread_local! {
    /// While a deep node is being dropped, the deep parts that wait their turn.
    static UNDROPPED: RefCell<Option<Vec<Disposal>>> = const { RefCell::new(None) };
}

/// Drops a deep chain of nodes in a loop, so that any thread can.
impl<K: Kind> Drop for Node<K> {
    fn drop(&mut self) {
        if self.depth <= SHALLOW {
            return;
        }
        let kind = std::mem::replace(&mut self.kind, K::LEAF);
        // If the thread is ending, its queue may be gone, and `kind` drops in the usual way.
        _ = UNDROPPED.try_with(|undropped| {
            let is_outermost = undropped.borrow().is_none();
            undropped
                .borrow_mut()
                .get_or_insert_default()
                .push(Box::new(|| kind.dismantle()));
            if is_outermost {
                std::iter::from_fn(|| undropped.borrow_mut().as_mut()?.pop())
                    .for_each(|dispose| dispose());
                undropped.take();
            }
        });
    }
}

pub(crate) struct Shared<K: Kind>(Arc<Node<K>>);

impl<K: Kind> Shared<K> {
    pub(crate) fn new(Hashed { kind, hash }: Hashed<K>, depth: u32) -> Self {
        Self(Arc::new(Node { kind, hash, depth }))
    }

    pub(crate) fn kind(&self) -> &K {
        &self.0.kind
    }

    pub(crate) fn depth(&self) -> u32 {
        self.0.depth
    }
}

impl<K: Kind> Clone for Shared<K> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

/// The nodes of one module are interned, so only equal nodes of different modules are compared in
/// depth.
impl<K: Kind + PartialEq> PartialEq for Shared<K> {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
            || (self.0.hash == other.0.hash && self.0.kind == other.0.kind)
    }
}

impl<K: Kind + Eq> Eq for Shared<K> {}

impl<K: Kind> Hash for Shared<K> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.0.hash);
    }
}
