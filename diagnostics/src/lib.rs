//! Messages that point into a file, for mliri's command line and its library.
//!
//! **This crate is unstable**: any release may change it. Use the crate `mliri`.

mod diagnostic;
mod excerpt;
mod origin;
mod printable;

mod source_file;

pub use diagnostic::Diagnostic;
pub use excerpt::Excerpt;
pub use origin::{SourcePlace, origin};
pub use printable::printable;

pub use source_file::{SourceFile, function_name, opening_words};
