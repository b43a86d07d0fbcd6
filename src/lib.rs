//! A reference interpreter for MLIR: run a function exactly as the specification says, and learn of
//! any undefined behaviour.
//!
//! ```
//! use mliri::{ErrorKind, Module, Value};
//!
//! let module = Module::parse(
//!     "func.func @divide(%a: i32, %b: i32) -> i32 {
//!        %q = arith.divsi %a, %b : i32
//!        return %q : i32
//!      }",
//! )?;
//! assert_eq!(module.call("divide").args([42, 6]).run()?.results(), [Value::Int(7)]);
//!
//! let error = module.call("divide").args([42, 0]).run().unwrap_err();
//! assert_eq!(error.kind(), ErrorKind::Undefined);
//! assert_eq!(error.rule(), Some("division"));
//! assert_eq!(error.line(), Some(2));
//! # Ok::<(), mliri::Error>(())
//! ```
//!
//! | to | use |
//! | --- | --- |
//! | parse | [`Module::parse`] |
//! | call a function or launch a kernel | [`Module::call`], with [`Value`]s |
//! | pass or get many numbers | [`Array`] |
//! | let arguments share memory, or leave it uninitialised | [`Buffer`] |
//! | end a run from another thread | [`Canceller`] |
//! | show a fault as the command does | [`Error::render`] |
//! | step, and observe each op | [`Call::start`], which gives an [`Execution`] and its [`Event`]s |
//! | supply an external function | [`Loader::function`] |
//! | give an op of your dialect a meaning | [`Loader::op`], [`Loader::op_with_regions`] |
//! | check that one module refines another | [`Refinement`] |
//! | generate values of a type, or programs | `strategy`, with the feature `proptest` |
//!
//! The default feature `cli` builds the command, and a library needs none of it.
//!
//! This interface is stable. The text of messages, and of `Debug`, is no part of it.

#![deny(missing_docs, missing_debug_implementations, unnameable_types)]
#![warn(
    clippy::exhaustive_enums,
    clippy::exhaustive_structs,
    clippy::missing_errors_doc
)]

mod arguments;
mod array;
mod buffer;
mod call;
mod canceller;
mod context;
mod conversion;
mod error;
mod execution;
mod loader;
mod module;
mod outcome;
mod refinement;
mod run;
#[cfg(feature = "proptest")]
pub mod strategy;
mod supplied;
mod value;

pub use array::{Array, Element};
pub use buffer::{Buffer, TensorMap, View};
pub use call::Call;
pub use canceller::Canceller;
pub use context::Context;
pub use error::{Error, ErrorKind, Thread};
pub use execution::{Access, AccessKind, Event, Execution};
pub use loader::Loader;
pub use module::{Module, Op, Type};
pub use outcome::Outcome;
pub use refinement::{Counterexample, Refinement, Verdict};
pub use supplied::{Next, Yielded};
pub use value::{Pointer, Tensor, Value};

/// The guide's examples run as documentation tests.
#[cfg(doctest)]
#[doc = include_str!("../docs/guides/library.md")]
struct Guide;
