//! Small programs of one idea each, run on both tiers.

mod llvm_core;
mod support;
