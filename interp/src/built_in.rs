//! A [`Program`] with the dialects that are built in, which the machine's own crate cannot name.

use std::sync::Arc;

use mliri_dialects_models::iree;
use mliri_ir::{Module, Op};
use mliri_machine::Binding;
use mliri_machine::extensions::Extensions;
use mliri_machine::program::{Program, Signature, Target};
use mliri_machine::stop::Result;

use crate::dialects::REGISTRY;

/// Import this to write `Program::new` or `Program::signature`.
pub trait BuiltIn: Sized {
    fn new(module: impl Into<Arc<Module>>, target: Target) -> Result<Self> {
        Self::extended(module, target, Extensions::default())
    }

    fn extended(
        module: impl Into<Arc<Module>>,
        target: Target,
        extensions: Extensions,
    ) -> Result<Self>;

    /// Of a function or a shader.
    fn signature(function: Op<'_>) -> Option<Signature> {
        iree::signature(function).or_else(|| REGISTRY.signature(function))
    }

    /// The parameters of a shader, or why it cannot run. `None` for a function.
    fn bindings(function: Op<'_>) -> Result<Option<Vec<Binding>>> {
        REGISTRY.bindings(function)
    }
}

impl BuiltIn for Program {
    fn extended(
        module: impl Into<Arc<Module>>,
        target: Target,
        extensions: Extensions,
    ) -> Result<Self> {
        Self::load(module, &REGISTRY, target, extensions)
    }
}
