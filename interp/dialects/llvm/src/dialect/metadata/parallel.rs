//! LangRef, "`llvm.loop.parallel_accesses` Metadata": the accesses in the groups that a loop lists
//! have no dependence from one of its iterations to another.

use mliri_ir::{Attr, Block, Op, OpId};
use rustc_hash::FxHashSet;

use super::control_flow::ControlFlow;
use super::root_op;
use super::rules::{Reason, Reset, Rules};
use crate::dialect::attributes::array_attr;
use crate::dialect::operands::operand_named;

/// The access groups in the annotation of a branch. They end its parameters, and only the first has
/// the key.
fn parallel_groups(branch: Op<'_>) -> Vec<&Attr> {
    let annotation = branch.attr("loop_annotation").and_then(Attr::as_dialect);
    let parameters = annotation.into_iter().flat_map(|it| &it.parameters);
    let values = parameters.map(|parameter| &parameter.value);
    let is_group = |value: &&Attr| {
        value
            .as_dialect()
            .is_some_and(|it| &*it.name == "llvm.access_group")
    };
    values.filter(is_group).collect()
}

pub(super) fn add_rules<'m>(
    rules: &mut Rules,
    bound: &[Op<'m>],
    ops: &[Op<'m>],
    flow: &ControlFlow<'m>,
) {
    let mut headers = FxHashSet::default();
    for &branch in ops {
        let groups = parallel_groups(branch);
        let Some(latch) = branch
            .block()
            .filter(|&it| !groups.is_empty() && flow.block_of(branch) == Some(it))
        else {
            continue;
        };
        for header in branch.successors().filter(|&it| flow.dominates(it, latch)) {
            if headers.insert(header.id()) {
                let accesses = parallel_accesses(header, &groups, bound, ops, flow);
                add_loop(rules, branch.id(), header, &accesses, flow);
            }
        }
    }
}

/// The accesses of the loop that are in these groups.
///
/// Clang puts every access of an annotated loop into its group, also those to its counter and its
/// local variables, and counts on these to leave memory before the loop is vectorised. So an access
/// to a whole stack object, or to one whose lifetime starts in the loop, is not counted.
fn parallel_accesses<'m>(
    header: Block<'m>,
    groups: &[&Attr],
    bound: &[Op<'m>],
    ops: &[Op<'m>],
    flow: &ControlFlow<'m>,
) -> Vec<Op<'m>> {
    let body = flow.loop_body(header);
    let is_in_loop = |op: &Op<'m>| flow.block_of(*op).is_some_and(|it| body.contains(&it.id()));
    let starts = ops
        .iter()
        .copied()
        .filter(|op| op.name() == "llvm.intr.lifetime.start");
    let locals = starts
        .filter(is_in_loop)
        .filter_map(|op| root_op(op.operands().last()?));
    let locals = Vec::from_iter(locals);
    let is_to_local = |op: &Op<'m>| {
        let address = operand_named(*op, "addr");
        let is_whole = address
            .and_then(|it| it.defining_op())
            .is_some_and(|it| it.name() == "llvm.alloca");
        is_whole
            || address
                .and_then(root_op)
                .is_some_and(|root| locals.contains(&root))
    };
    let is_listed = |op: &Op<'m>| {
        array_attr(*op, "access_groups")
            .iter()
            .any(|it| groups.contains(&it))
    };
    let accesses = bound.iter().copied().filter(is_listed).filter(is_in_loop);
    accesses.filter(|op| !is_to_local(op)).collect()
}

fn add_loop<'m>(
    rules: &mut Rules,
    branch: OpId,
    header: Block<'m>,
    accesses: &[Op<'m>],
    flow: &ControlFlow<'m>,
) {
    let [current, earlier] = [(); 2].map(|()| rules.add_sets(Reason::ParallelLoop(branch)));
    for access in accesses {
        let claims = rules.claims.entry(access.id()).or_default();
        claims.enter_in(current);
        claims.keep_out_of(earlier);
        claims.may_clash_off_stack = true;
        claims.spares_stack = true;
    }
    for edge in flow.entering_edges(header) {
        rules.reset_on(edge, Reset::Clear(current));
        rules.reset_on(edge, Reset::Clear(earlier));
    }
    for edge in flow.back_edges(header) {
        rules.reset_on(
            edge,
            Reset::Move {
                from: current,
                to: earlier,
            },
        );
    }
}
