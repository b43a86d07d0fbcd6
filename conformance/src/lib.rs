//! Comparing executions, for mliri.
//!
//! **This crate is unstable**: any release may change it. Use the crate `mliri`.
//!
//! | question | function |
//! | --- | --- |
//! | Does one program refine another? | [`refines`] |
//! | Does `@tgt` refine `@src`? | [`Pairs::compare`] |
//! | Does the compiled code refine the program? | [`Toolchain::check`] |
//! | What does a pipeline make of a program? | [`Compiler::run`], [`Compiler::stages`] |
//! | Which pass breaks it? | [`bisect`], on the stages of a compiler or of [`read_log`] |
//! | Are the passes of a lit test right? | [`validate`] |
//! | Which arguments are worth trying? | [`generate`] |
//!
//! ```
//! use mliri_conformance::{Rung, Settings, Verdict, refines};
//! use mliri_interp::{BuiltIn, Program, Target};
//!
//! let load = |flags: &str| -> Result<Program, Box<dyn std::error::Error>> {
//!     let text = format!(
//!         "func.func @twice(%x: i8) -> i8 {{
//!            %y = arith.addi %x, %x {flags} : i8
//!            return %y : i8
//!          }}"
//!     );
//!     Ok(Program::new(mliri_ir::parse(text)?, Target::default())?)
//! };
//! let (wrapping, exact) = (load("")?, load("overflow<nsw>")?);
//! assert!(matches!(refines(&exact, &wrapping, &Settings::default())?.verdict, Verdict::Refines));
//! let Verdict::Mismatch(found) = refines(&wrapping, &exact, &Settings::default())?.verdict else { panic!() };
//! assert_eq!(found.rung, Rung::MorePoison);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod batches;
mod bisect;
mod compiler;
mod dump_log;
mod native;
mod pairs;
mod process;
mod refinement;
mod release;
mod validate;
mod words;

pub use bisect::{Bisection, Culprit, CulpritModules, Gap, InputFault, bisect};
pub use compiler::{Compiler, Failure, FailureKind};
pub use dump_log::{Author, Breakdown, BreakdownKind, Log, Stage, read_log};
pub use native::{TRANSLATION, Toolchain};
pub use pairs::Pairs;
pub use process::end_all_tools;
pub use refinement::{
    Argument, Assumption, Comparison, Doubt, Exemption, Given, Input, Mismatch, Omission, Reach,
    Rung, Settings, Side, Tally, Verdict, generate, is_defined_on_half, refines,
};
pub use validate::{Finding, FunctionVerdict, Skipped, TestReport, Tools, validate};
pub use words::counted;
