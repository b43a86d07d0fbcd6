//! The instructions of the block tier.

#[derive(Clone, Copy, Debug)]
pub(crate) enum Instruction {
    /// Always declines.
    General,
}

#[derive(Default)]
pub(crate) struct Tables {}

pub(crate) struct Callable {}
