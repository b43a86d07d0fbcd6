//! Most instructions differ from an earlier one only in which values they use. The op of that one
//! is their *model*: copying it is several times as fast as building an op and checking it.

use std::hash::{Hash, Hasher};

use rustc_hash::{FxHashMap, FxHasher};

use super::operation::{Attributes, Operation};
use crate::module::{Module, OpId};
use crate::uniqued::Type;

/// An op, and what the operation had from which it was built.
struct Model {
    op: OpId,
    name: &'static str,
    attributes: Attributes,
    result: Option<Type>,
}

/// The latest model for each [`key`].
#[derive(Default)]
pub(super) struct Models(FxHashMap<u64, Model>);

/// A hash of all that an operation shares with its model.
pub(super) fn key(operation: &Operation) -> u64 {
    let mut hasher = FxHasher::default();
    operation.name.as_ptr().hash(&mut hasher);
    operation.result.hash(&mut hasher);
    for (_, value) in &operation.attributes {
        value.hash(&mut hasher);
    }
    for operand in &operation.operands {
        operand.ty.hash(&mut hasher);
    }
    hasher.finish()
}

/// Equal names are mostly one string in memory.
fn is_same_name(one: &str, other: &str) -> bool {
    std::ptr::eq(one, other) || one == other
}

impl Models {
    pub fn find(&self, key: u64, operation: &Operation, module: &Module) -> Option<OpId> {
        let model = self.0.get(&key)?;
        let op = module.op(model.op);
        let mut operands = op.operand_ids().iter().zip(&operation.operands);
        let mut attributes = model.attributes.iter().zip(&operation.attributes);
        let is_alike = operation.unsupported.is_none()
            && is_same_name(model.name, operation.name)
            && model.result == operation.result
            && model.attributes.len() == operation.attributes.len()
            && attributes.all(|(one, other)| one.1 == other.1 && is_same_name(one.0, other.0))
            && op.operand_ids().len() == operation.operands.len()
            && operands.all(|(&one, other)| *module.value(one).ty() == other.ty)
            && op.successors().len() == operation.successors.len();
        is_alike.then_some(model.op)
    }

    pub fn add(&mut self, key: u64, operation: &Operation, op: OpId) {
        if operation.unsupported.is_none() {
            let model = Model {
                op,
                name: operation.name,
                attributes: operation.attributes.clone(),
                result: operation.result.clone(),
            };
            self.0.insert(key, model);
        }
    }
}
