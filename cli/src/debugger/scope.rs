//! Which value a name means at an op.

use std::collections::{HashMap, HashSet};

use mliri_interp::values_in_scope;
use mliri_ir::{Block, BlockId, Definition, Op, OpId, Value, ValueId};

use crate::spelling::{is_called, ops_within};

/// The innermost value with this name that the op can see.
pub(super) fn visible<'p>(op: Op<'p>, name: &str) -> Option<Value<'p>> {
    let mut in_scope = values_in_scope(op).into_iter();
    in_scope.rfind(|&value| is_called(value, name))
}

/// Every result and block argument within an op, in the order of the file.
pub(super) fn values_of(function: Op<'_>) -> impl Iterator<Item = Value<'_>> {
    ops_within(function).flat_map(|op| {
        let blocks = op.regions().flat_map(|region| region.blocks());
        op.results()
            .chain(blocks.flat_map(|block| block.arguments()))
    })
}

/// [`visible`] for every op within `root` at once. Asking op by op would take quadratic time, since
/// a breakpoint on the name of an op can stand on all of a long function.
pub(super) fn meanings_of(root: Op<'_>, name: &str) -> HashMap<OpId, ValueId> {
    let mut meanings = HashMap::new();
    for value in values_of(root).filter(|&value| is_called(value, name)) {
        let mut pending = dominated_ops(value);
        while let Some(op) = pending.pop() {
            meanings.insert(op.id(), value.id());
            // A nested function or global sees nothing from outside.
            if op.symbol_name().is_none() {
                let blocks = op.regions().flat_map(|region| region.blocks());
                pending.extend(blocks.flat_map(|block| block.ops()));
            }
        }
    }
    meanings
}

/// The ops of a value's region that run only after it is defined.
fn dominated_ops(value: Value<'_>) -> Vec<Op<'_>> {
    let module = value.module();
    let (home, maker) = match value.definition() {
        Definition::Argument { block, .. } => (Some(module.block(block)), None),
        Definition::Result { op, .. } => (module.op(op).block(), Some(op)),
    };
    let Some(home) = home else {
        return Vec::new();
    };
    let mut ops: Vec<_> = home
        .ops()
        .rev()
        .take_while(|op| Some(op.id()) != maker)
        .collect();
    let not_dominated = reachable_without(home);
    for block in home.region().blocks() {
        if block.id() != home.id() && !not_dominated.contains(&block.id()) {
            ops.extend(block.ops());
        }
    }
    ops
}

/// The blocks that control can reach from the entry of their region without passing `avoided`.
fn reachable_without(avoided: Block<'_>) -> HashSet<BlockId> {
    let mut reached = HashSet::new();
    let mut pending = Vec::from_iter(avoided.region().entry());
    while let Some(block) = pending.pop() {
        if block.id() != avoided.id() && reached.insert(block.id()) {
            pending.extend(block.terminator().into_iter().flat_map(Op::successors));
        }
    }
    reached
}

#[test]
fn all_meanings_at_once_are_those_of_each_op() {
    let text = "
        func.func @f(%c: i1, %n: index) {
          cf.cond_br %c, ^left, ^join(%n : index)
        ^left:
          %x = arith.addi %n, %n : index
          cf.br ^below
        ^below:
          cf.br ^join(%x : index)
        ^join(%y: index):
          scf.if %c {
            %z = arith.addi %y, %y : index
          } else {
            %z = arith.muli %y, %y : index
          }
          return
        }
        func.func @g(%x: index) { return }";
    let module = mliri_ir::parse(text.to_owned()).unwrap();
    for name in ["%c", "%x", "%y", "%z"] {
        let meanings = meanings_of(module.root(), name);
        for op in module.ops() {
            let expected = visible(op, name).map(|value| value.id());
            assert_eq!(
                meanings.get(&op.id()).copied(),
                expected,
                "{name} at {}",
                op.name()
            );
        }
    }
}
