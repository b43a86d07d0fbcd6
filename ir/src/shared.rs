//! Immutable nodes that aliases turn into graphs. Hash and depth are cached, so that neither walks the graph.

use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

use rustc_hash::FxBuildHasher;

#[derive(Debug)]
struct Node<K> {
    kind: K,
    hash: u64,
    depth: u32,
}

pub(crate) struct Shared<K>(Arc<Node<K>>);

impl<K: Hash> Shared<K> {
    pub(crate) fn new(kind: K, depth: u32) -> Self {
        let hash = FxBuildHasher.hash_one(&kind);
        Self(Arc::new(Node { kind, hash, depth }))
    }

    pub(crate) fn kind(&self) -> &K {
        &self.0.kind
    }

    pub(crate) fn depth(&self) -> u32 {
        self.0.depth
    }
}

impl<K> Clone for Shared<K> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

/// The nodes of one module are interned, so only equal nodes of different modules are compared in depth.
impl<K: PartialEq> PartialEq for Shared<K> {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || (self.0.hash == other.0.hash && self.0.kind == other.0.kind)
    }
}

impl<K: Eq> Eq for Shared<K> {}

impl<K> Hash for Shared<K> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.0.hash);
    }
}
