//! Threads: one scheduler and one race detector for CPU threads and for the grid. It knows no
//! dialect.
//!
//! One thread runs at a time, until it blocks, spins or ends. Clusters start one after another, and
//! the next one starts early only if those that run do nothing but spin. Everything here is a
//! method of [`Machine`]; one that gives a `Step` may block, so an op returns that step at once and
//! does the rest in [`Machine::then`].
//!
//! | to | call |
//! | --- | --- |
//! | start a kernel and wait for it | `launch(Launch, Start::function(..))`, or `Start::here(..)` for a region |
//! | start a CPU thread, or a helper in the running block | `spawn(Start)`, then `join` |
//! | know where a thread is | `position()`: thread, block, cluster, lane, warp, and the [`Launch`] |
//! | reach shared memory | `shared_memory(op, size, align)`, `dynamic_shared_memory()`, `map_shared`, `shared_at` |
//! | have private memory | `allocate_on_stack`, which the detector ignores on the grid |
//! | wait for a block, warps or lanes | `barrier(Meeting)` |
//! | shuffle, vote, reduce, multiply matrices | `meet(Meeting, values, then)`: each gets the values of all |
//! | PTX's counted and cluster barriers | `named_barrier`, `cluster_arrive`, `cluster_wait` |
//! | access atomically | `atomic_load`, `atomic_store`, `atomic_update`, `compare_exchange`, `fence`, `atomically` |
//! | build a lock or an mbarrier | `wait_until(Wait, attempt)` and `wake_all`; order with `release` and `acquire` |
//! | copy asynchronously | `asynchronously(accesses)` gives a [`Clock`], which the wait for the copy `acquire`s |
//! | use the async proxy | `read_through_async_proxy` in place of `asynchronously`, and `fence_async_proxy` |
//! | keep state | `thread_state::<T>()`, `block_state::<T>(rank)`, or `state::<T>()` for the whole run |
//! | poll without blocking | `poll(pointer)`, so that a loop of polls lets the others run |
//!
//! A function's `invoke` hook runs on each thread of a kernel, so it can add arguments for shared
//! and private memory. A shuffle, for example, is:
//!
//! ```text
//! m.meet(Meeting::new("shfl.sync", Party::Lanes(mask)), smallvec![value], move |m, lanes| match lanes.get(source) {
//!     Some(values) => Flow::result(values[0].clone()),
//!     None => …,
//! })
//! ```
//!
//! [`Machine`]: crate::machine::Machine
//! [`Machine::then`]: crate::machine::Machine::then

mod atomics;
mod barriers;
mod census;
mod clock;
mod deadlock;
mod geometry;
mod grid;
mod history;
mod ledger;
mod meeting;
mod ordering;
mod proxy;
mod races;
mod roster;
mod scheduler;
mod shadow;
mod shared_memory;
mod spawning;
mod speculation;
mod together;
mod waiting;

pub use atomics::{Atomic, Exchange, Ordering};
pub use barriers::{NamedBarrier, Question};
pub use census::{Activity, ThreadId, ThreadPlace, ThreadState};
pub use clock::Clock;
pub use geometry::Launch;
pub use geometry::{Coordinate, Position, WARP_SIZE};
pub use ledger::Updates;
pub use meeting::{Gathered, Meeting, Party};
pub use races::Detector;
pub use roster::Scope;
pub use scheduler::Threads;
pub use spawning::{Start, ThreadHandle};
pub use together::Gathering;
pub use waiting::{Signal, Wait};
