//! Threads: one scheduler for CPU threads and for the grid. It knows no
//! dialect.
//!
//! One thread runs at a time, until it blocks, spins or ends. Clusters start one after another, and
//! the next one starts early only if those that run do nothing but spin. Everything here is a
//! method of [`OpContext`]; one that gives a `Step` may block, so an op returns that step at once and
//! does the rest in [`OpContext::then`].
//!
//! | to | call |
//! | --- | --- |
//! | start a kernel and wait for it | `launch(Launch, Start::function(..))`, or `Start::here(..)` for a region |
//! | start a CPU thread, or a helper in the running block | `spawn(Start)`, then `join` |
//! | know where a thread is | `position()`: thread, block, cluster, lane, warp, and the [`Launch`] |
//! | reach shared memory | `shared_memory(op, size, align)`, `dynamic_shared_memory()`, `map_shared`, `shared_at` |
//! | have private memory | `allocate_on_stack`, which the detector ignores on the grid |
//! | wait for a block, warps or lanes | `barrier(Collective)` |
//! | shuffle, vote, reduce, multiply matrices | `collective(Collective, values, then)`: each gets the values of all |
//! | wait for a cluster | `cluster_arrive`, `cluster_wait` |
//! | access atomically | `atomic_load`, `atomic_store`, `atomic_update`, `compare_exchange`, `fence`, `atomically` |
//! | build a lock or an mbarrier | `wait_until(Wait, attempt)` and `wake_all`; order with `release` and `acquire` |
//! | copy asynchronously | `asynchronously(accesses)` gives a [`VectorClock`], which the wait for the copy `acquire`s |
//! | queue work for a device | `begin_queued`, `do_queued` or `launch`, `end_queued`, and later `await_queued` |
//! | order only some accesses | `restricted_fence`, or `restrict` on what `release` gave |
//! | read past a cache | `with_visibility` finds the earlier accesses that a fence must have made visible |
//! | keep state | `thread_state::<T>()`, `block_state::<T>(rank)`, or `state::<T>()` for the whole run |
//! | poll without blocking | `poll(pointer)`, so that a loop of polls lets the others run |
//!
//! A function's `invoke` hook runs on each thread of a kernel, so it can add arguments for shared
//! and private memory. A shuffle, for example, is:
//!
//! ```text
//! let shuffle = Collective::new("shfl.sync", Participants::Lanes(mask));
//! cx.collective(shuffle, smallvec![value], move |_, lanes| match lanes.get(source) {
//!     Some(values) => Flow::result(values[0].clone()),
//!     None => …,
//! })
//! ```
//!
//! [`OpContext`]: crate::OpContext
//! [`OpContext::then`]: crate::OpContext::then

mod atomics;
mod cluster_barrier;
mod collective;
mod deadlock;
mod grid;
mod inspection;
mod lockstep;
mod queued;
mod replay;
mod scheduler;
mod second_run;
mod shared_memory;
mod spawning;
mod speculation;
mod synchronisation;
mod waiting;

pub use crate::checks::atomicity::{Atomic, Ordering, Scope};
pub use crate::checks::races::clock::VectorClock;
pub use crate::checks::races::partial::Only;
pub use crate::checks::races::visibility::{Dependence, Unseen, Visibility};
pub use crate::geometry::{Coordinate, LaneMask, Launch, Position, SubgroupSize};
pub use atomics::Exchange;
pub use collective::{Collective, Contributions, Participants};
pub use inspection::{Activity, ThreadId, ThreadPlace, ThreadState};
pub use lockstep::Frames;
pub use queued::Queued;
pub use scheduler::Threads;
pub use spawning::{Start, ThreadHandle};
pub use synchronisation::Progress;
pub use waiting::{Signal, Wait};
