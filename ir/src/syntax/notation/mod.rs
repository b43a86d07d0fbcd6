//! The notation of rows: compiling a signature to a schema, and a custom syntax to a format by
//! which an op is read.

mod attributes;
mod format;
mod named;
pub(crate) mod pieces;
mod signature;
pub(crate) mod vocabulary;

pub(super) use self::format::Format;
pub(super) use self::signature::compile_signature;
