//! LangRef, "`noalias` and `alias.scope` Metadata": two accesses do not alias if, in some domain,
//! one lists under `noalias_scopes` all the scopes that the other is in.
//!
//! The promise holds within one call of the function, and begins anew at each `noalias.scope.decl`
//! of the domain. LLVM's vectoriser declares no scopes, and means them only for the loop that it
//! has guarded with a test of the pointers. So a domain that is not declared begins anew wherever
//! control has had the choice to pass its accesses by.

use mliri_ir::{Attr, Op};
use rustc_hash::FxHashMap;

use super::control_flow::{ControlFlow, Edge};
use super::root_op;
use super::rules::{Reason, Reset, Rules};
use crate::dialect::attributes::array_attr;
use crate::dialect::operands::operand_named;

/// The ops that have the same scopes in one domain.
#[derive(Default)]
struct Class<'m> {
    scopes: Vec<&'m Attr>,
    excluded: Vec<&'m Attr>,
    ops: Vec<Op<'m>>,
}

impl Class<'_> {
    fn is_excluded_by(&self, other: &Self) -> bool {
        !self.scopes.is_empty() && self.scopes.iter().all(|it| other.excluded.contains(it))
    }

    fn is_apart_from(&self, other: &Self) -> bool {
        self.is_excluded_by(other) || other.is_excluded_by(self)
    }

    fn accesses_only_stack(&self) -> bool {
        self.ops.iter().all(|&op| {
            let address = operand_named(op, "addr").and_then(root_op);
            address.is_some_and(|root| root.name() == "llvm.alloca")
        })
    }
}

/// The classes of each domain, in the order in which the domains first appear.
fn classes_by_domain<'m>(bound: &[Op<'m>]) -> Vec<(&'m Attr, Vec<Class<'m>>)> {
    let mut domains: Vec<(&Attr, Vec<Class<'_>>)> = Vec::new();
    let mut positions = FxHashMap::default();
    for &op in bound {
        let mut of_op: FxHashMap<usize, Class<'_>> = FxHashMap::default();
        for list in ["alias_scopes", "noalias_scopes"] {
            for scope in array_attr(op, list) {
                let Some(domain) = scope.get("domain") else {
                    continue;
                };
                let position = *positions.entry(domain).or_insert_with(|| {
                    domains.push((domain, Vec::new()));
                    domains.len() - 1
                });
                let class = of_op.entry(position).or_default();
                match list {
                    "alias_scopes" => class.scopes.push(scope),
                    _ => class.excluded.push(scope),
                }
            }
        }
        for (position, mut class) in of_op {
            let (_, classes) = &mut domains[position];
            let is_same =
                |it: &&mut Class<'_>| it.scopes == class.scopes && it.excluded == class.excluded;
            match classes.iter_mut().find(is_same) {
                Some(known) => known.ops.push(op),
                None => {
                    class.ops.push(op);
                    classes.push(class);
                }
            }
        }
    }
    domains
}

pub(super) fn add_rules<'m>(
    rules: &mut Rules,
    bound: &[Op<'m>],
    ops: &[Op<'m>],
    flow: &ControlFlow<'m>,
) {
    let mut declarations: FxHashMap<&Attr, Vec<Op<'_>>> = FxHashMap::default();
    for &op in ops
        .iter()
        .filter(|op| op.name().ends_with("noalias.scope.decl"))
    {
        if let Some(domain) = op.attr("scope").and_then(|scope| scope.get("domain")) {
            declarations.entry(domain).or_default().push(op);
        }
    }
    for (domain, all) in classes_by_domain(bound) {
        let has_rival = |class: &&Class<'_>| all.iter().any(|other| class.is_apart_from(other));
        let classes = Vec::from_iter(all.iter().filter(has_rival));
        let sets = Vec::from_iter(classes.iter().map(|_| rules.add_sets(Reason::AliasScopes)));
        for (class, &own_sets) in classes.iter().zip(&sets) {
            let rivals = classes.iter().zip(&sets);
            let rivals = Vec::from_iter(rivals.filter(|(other, _)| class.is_apart_from(other)));
            let may_clash_off_stack = rivals.iter().any(|(other, _)| !other.accesses_only_stack());
            for op in &class.ops {
                let claims = rules.claims.entry(op.id()).or_default();
                claims.enter_in(own_sets);
                claims.may_clash_off_stack |= may_clash_off_stack;
                for &(_, &rival_sets) in &rivals {
                    claims.keep_out_of(rival_sets);
                }
            }
        }
        let declared = declarations.get(domain).map_or(&[][..], Vec::as_slice);
        let starts = match (declared, &classes[..]) {
            ([], [_, ..]) => undeclared_starts(&classes, flow),
            _ => Vec::new(),
        };
        for &sets in &sets {
            for declaration in declared {
                rules.reset_at(declaration.id(), Reset::Clear(sets));
            }
            for &edge in &starts {
                rules.reset_on(edge, Reset::Clear(sets));
            }
        }
    }
}

/// The edges into the nearest block that dominates all the accesses. If each iteration of some
/// loops runs that block, they are those into the outermost such loop instead.
fn undeclared_starts<'m>(classes: &[&Class<'m>], flow: &ControlFlow<'m>) -> Vec<Edge<'m>> {
    let ops = classes.iter().flat_map(|class| &class.ops);
    let mut blocks = Vec::from_iter(ops.filter_map(|&op| flow.block_of(op)));
    blocks.dedup();
    let dominators = flow.common_dominators(&blocks);
    let Some(&nearest) = dominators.last() else {
        return Vec::new();
    };
    let always_runs_it = |header: &&_| {
        let mut back_edges = flow.back_edges(**header).peekable();
        back_edges.peek().is_some() && back_edges.all(|edge| flow.dominates(nearest, edge.from))
    };
    let start = dominators.iter().find(always_runs_it).unwrap_or(&nearest);
    flow.entering_edges(*start).collect()
}
