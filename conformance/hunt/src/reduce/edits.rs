//! The ways to make a program smaller. An edit need not give a valid program: the parser judges
//! that.

use std::collections::HashMap;
use std::ops::Range;

use mliri_conformance::Argument;
use mliri_interp::{BuiltIn, Program};
use mliri_ir::{Block, Module, Op, Region, Value, ValueId};

use super::trace::Trace;
use crate::rewriting::{Renames, constant, function_of, rename, spelled, splice, written_ops};

/// In a program of up to so many ops, a constant says more than a parameter would.
const READABLE_OPS: usize = 12;

/// Which of the contents that a value had.
#[derive(Clone, Copy)]
pub(super) enum Moment {
    First,
    Last,
}

#[derive(Clone, Copy)]
pub(super) enum Edit<'m> {
    /// Removes the ops of a block from one to another. What later ops use of them becomes
    /// constants.
    Remove(Op<'m>, Op<'m>, Moment),
    /// The results become parameters of the function, so that the compiler cannot fold them.
    Promote(Op<'m>),
    /// The one result that is used becomes another value.
    Forward(Op<'m>, Value<'m>),
    /// Puts one run of a region in the place of its op.
    Hoist(Region<'m>, Moment),
    /// The function returns this alone.
    Return(Op<'m>, Option<Value<'m>>),
    /// Drops the unused parameters of a function.
    Prune(Op<'m>),
    /// A branch always takes this successor.
    Jump(Op<'m>, usize),
    /// Joins a block to the next, at the branch between them.
    Join(Op<'m>, Block<'m>),
    /// Drops `overflow<…>` or `fastmath<…>`.
    Unflag(Op<'m>, &'static str),
}

#[derive(Default)]
pub(super) struct Edited {
    pub text: String,
    /// What each new parameter held, by name.
    pub promoted: Vec<(String, Argument)>,
}

pub(super) struct Editor<'m> {
    module: &'m Module,
    ops: Vec<Op<'m>>,
    trace: &'m Trace,
    /// Where the last op that uses each value ends.
    last_uses: HashMap<ValueId, usize>,
    /// No name in the text starts so.
    prefix: String,
}

fn is_terminator(op: Op<'_>) -> bool {
    let is_in_module = op
        .parent()
        .is_some_and(|parent| parent.name().ends_with("module"));
    !is_in_module
        && op
            .block()
            .and_then(Block::terminator)
            .is_some_and(|last| last.id() == op.id())
}

fn entry_of(function: Op<'_>) -> Option<Block<'_>> {
    function.regions().next()?.entry()
}

/// A parameter as the head of its function has it, with any attributes.
fn declared(function: Op<'_>, parameter: Value<'_>) -> String {
    let plain = format!("{}: {}", parameter.name(), parameter.ty());
    let text = &function.module().source()[function.span()];
    let rest = text
        .split_once(&format!("{plain} {{"))
        .map(|(_, rest)| rest);
    match rest.and_then(|rest| rest.split_once('}')) {
        Some((attributes, _)) => format!("{plain} {{{attributes}}}"),
        None => plain,
    }
}

/// It takes no tensors, and returns nothing.
fn is_triton_kernel(function: Op<'_>) -> bool {
    function.name() == "tt.func"
        && Program::signature(function).is_some_and(|it| it.results.is_empty())
}

fn is_in_llvm(op: Op<'_>) -> bool {
    function_of(op).is_some_and(|function| function.name() == "llvm.func")
}

/// A new head for a function, up to its first op. Its attributes are lost.
fn head(
    function: Op<'_>,
    parameters: &[String],
    results: Option<&[String]>,
) -> Option<(Range<usize>, String)> {
    let declared: Vec<_> = Program::signature(function)?
        .results
        .iter()
        .map(ToString::to_string)
        .collect();
    let results =
        Some(results.unwrap_or(&declared).join(", ")).filter(|results| !results.is_empty());
    let results = results
        .map(|results| format!(" -> ({results})"))
        .unwrap_or_default();
    let text = format!(
        "{} @{}({}){results} {{\n",
        function.name(),
        function.symbol_name()?,
        parameters.join(", ")
    );
    Some((
        function.span().start..entry_of(function)?.ops().next()?.span().start,
        text,
    ))
}

impl<'m> Editor<'m> {
    pub fn new(module: &'m Module, trace: &'m Trace) -> Self {
        let ops = written_ops(module);
        let mut last_uses = HashMap::new();
        for (op, &operand) in ops
            .iter()
            .flat_map(|op| op.operand_ids().iter().map(move |operand| (op, operand)))
        {
            let end: &mut usize = last_uses.entry(operand).or_default();
            *end = op.span().end.max(*end);
        }
        let prefix = (0..)
            .map(|number| format!("%r{number}_"))
            .find(|prefix| !module.source().contains(prefix));
        Self {
            module,
            ops,
            trace,
            last_uses,
            prefix: prefix.unwrap_or_default(),
        }
    }

    /// Those that promise most come first.
    pub fn edits(&self) -> Vec<Edit<'m>> {
        let regions = || self.ops.iter().flat_map(|op| op.regions());
        let mut edits = Vec::new();
        let blocks = self
            .module
            .root()
            .regions()
            .chain(regions())
            .flat_map(Region::blocks);
        let bodies: Vec<Vec<_>> = blocks
            .map(|block| block.ops().filter(|&op| !is_terminator(op)).collect())
            .collect();
        for function in self
            .ops
            .iter()
            .copied()
            .filter(|&op| Program::signature(op).is_some())
        {
            edits.extend([
                Edit::Remove(function, function, Moment::First),
                Edit::Prune(function),
            ]);
            let values = entry_of(function)
                .into_iter()
                .flat_map(Block::ops)
                .flat_map(Op::results);
            let returned = function
                .regions()
                .flat_map(Region::blocks)
                .filter_map(Block::terminator);
            let returned = returned
                .filter(|op| op.name().ends_with(".return"))
                .flat_map(Op::operands);
            let values = returned.chain(values.filter(|value| {
                value
                    .defining_op()
                    .is_some_and(|op| op.operands().len() > 0)
            }));
            edits.extend(
                [None]
                    .into_iter()
                    .chain(values.map(Some).filter(|_| !is_triton_kernel(function)))
                    .map(|value| Edit::Return(function, value)),
            );
        }
        let longest = bodies.iter().map(Vec::len).max().unwrap_or(0);
        for size in (2..usize::BITS)
            .rev()
            .map(|power| 1 << power)
            .filter(|&size| size < longest)
        {
            let runs = bodies
                .iter()
                .filter(|body| body.len() > size)
                .flat_map(|body| body.chunks(size).rev());
            edits.extend(runs.map(|run| Edit::Remove(run[0], run[run.len() - 1], Moment::First)));
        }
        for &op in self
            .ops
            .iter()
            .rev()
            .filter(|&&op| function_of(op).is_some() || Program::signature(op).is_none())
        {
            self.edits_of(op, &mut edits);
        }
        edits
    }

    fn edits_of(&self, op: Op<'m>, edits: &mut Vec<Edit<'m>>) {
        if is_terminator(op) {
            let next = op.block().and_then(|current| {
                current
                    .region()
                    .blocks()
                    .skip_while(|block| block.id() != current.id())
                    .nth(1)
            });
            match op.successors().len() {
                1 => edits.extend(
                    next.filter(|next| next.id() == op.successor(0).id())
                        .map(|next| Edit::Join(op, next)),
                ),
                count => edits.extend((0..count).map(|successor| Edit::Jump(op, successor))),
            }
            return;
        }
        let used: Vec<_> = op
            .results()
            .filter(|result| self.last_uses.contains_key(&result.id()))
            .collect();
        let is_constant = op.name().ends_with("constant");
        let moments = [Moment::First, Moment::Last];
        edits.extend(
            moments
                .map(|moment| Edit::Remove(op, op, moment))
                .into_iter()
                .filter(|_| !is_constant || used.is_empty()),
        );
        let can_be_passed = !function_of(op).is_some_and(is_triton_kernel)
            || used.iter().all(|result| result.ty().element().is_none());
        if !used.is_empty() && can_be_passed && (!is_constant || self.ops.len() > READABLE_OPS) {
            edits.push(Edit::Promote(op));
        }
        edits.extend(
            op.regions()
                .flat_map(|region| moments.map(|moment| Edit::Hoist(region, moment))),
        );
        if let [result] = used[..] {
            let parameters = function_of(op)
                .and_then(entry_of)
                .into_iter()
                .flat_map(Block::arguments);
            let earlier = op
                .block()
                .into_iter()
                .flat_map(Block::ops)
                .take_while(|earlier| earlier.id() != op.id());
            let earlier = earlier
                .filter(|earlier| earlier.name() == op.name())
                .flat_map(Op::results);
            let others = op
                .operands()
                .chain(earlier)
                .chain(parameters)
                .filter(|other| other.ty() == result.ty());
            edits.extend(others.take(4).map(|other| Edit::Forward(op, other)));
        }
        edits.extend([" overflow<", " fastmath<"].map(|flag| Edit::Unflag(op, flag)));
    }

    pub fn apply(&self, edit: Edit<'m>) -> Option<Edited> {
        let source = self.module.source();
        let changes = match edit {
            Edit::Remove(first, last, moment) => self.remove(first, last, moment)?,
            Edit::Promote(op) => return self.promote(op),
            Edit::Forward(op, other) => self.substitute(
                op.span(),
                String::new(),
                op.results().map(|result| (result, spelled(other))),
            ),
            Edit::Hoist(region, moment) => self.hoist(region, moment)?,
            Edit::Return(function, value) => {
                let parameters: Vec<_> = entry_of(function)?
                    .arguments()
                    .map(|it| declared(function, it))
                    .collect();
                let results: Vec<_> = value.iter().map(|value| value.ty().to_string()).collect();
                let operand = value
                    .map(|value| format!(" {} : {}", spelled(value), value.ty()))
                    .unwrap_or_default();
                let ends = function.region(0).blocks().filter_map(Block::terminator);
                let ends = ends.filter(|op| op.name().ends_with(".return"));
                let ends = ends.map(|op| (op.span(), format!("{}{operand}", op.name())));
                ends.chain([head(function, &parameters, Some(&results))?])
                    .collect()
            }
            Edit::Prune(function) => {
                let used = entry_of(function)?
                    .arguments()
                    .filter(|value| self.last_uses.contains_key(&value.id()));
                vec![head(
                    function,
                    &used.map(|it| declared(function, it)).collect::<Vec<_>>(),
                    None,
                )?]
            }
            Edit::Jump(op, successor) => {
                let label = source[op.span()]
                    .split('^')
                    .nth(successor + 1)?
                    .split([',', '(', ' ', '\n'])
                    .next()?;
                let passed: Vec<_> = op
                    .successor_operands()
                    .nth(successor)?
                    .map(|index| op.operand(index))
                    .collect();
                let list = |spell: fn(Value<'_>) -> String| {
                    passed
                        .iter()
                        .map(|&value| spell(value))
                        .collect::<Vec<_>>()
                        .join(", ")
                };
                let list = format!(
                    "({} : {})",
                    list(spelled),
                    list(|value| value.ty().to_string())
                );
                let dialect = op.name().split('.').next()?;
                vec![(
                    op.span(),
                    format!(
                        "{dialect}.br ^{label}{}",
                        if passed.is_empty() { "" } else { &list }
                    ),
                )]
            }
            Edit::Join(branch, next) => {
                let range = branch.span().start..next.ops().next()?.span().start;
                self.substitute(
                    range,
                    String::new(),
                    next.arguments().zip(branch.operands().map(spelled)),
                )
            }
            Edit::Unflag(op, flag) => {
                let start = op.span().start
                    + source[op.span()]
                        .find(flag)
                        .filter(|_| op.regions().len() == 0)?;
                vec![(start..start + source[start..].find('>')? + 1, String::new())]
            }
        };
        Some(Edited {
            text: splice(source, changes),
            promoted: Vec::new(),
        })
    }

    fn fresh(&self, value: Value<'_>) -> String {
        format!("{}{}", self.prefix, value.id().0)
    }

    fn held(&self, value: Value<'_>, moment: Moment) -> Option<&mliri_interp::Value> {
        Some(&self.trace.values.get(&value.id())?[moment as usize])
    }

    /// The line that defines [`Self::fresh`] as a constant.
    fn frozen(&self, value: Value<'_>, moment: Moment, near: Op<'_>) -> Option<String> {
        Some(format!(
            "{} = {}\n",
            self.fresh(value),
            constant(self.held(value, moment), value.ty(), is_in_llvm(near))?
        ))
    }

    /// Puts `text` in the place of `range`, and other names in the place of the later uses of what
    /// that defined.
    fn substitute(
        &self,
        range: Range<usize>,
        text: String,
        names: impl Iterator<Item = (Value<'m>, String)>,
    ) -> Vec<(Range<usize>, String)> {
        let mut renames = Renames::new();
        let mut later = range.end..range.end;
        for (value, name) in names {
            later.end = later
                .end
                .max(self.last_uses.get(&value.id()).copied().unwrap_or(0));
            renames.insert(spelled(value), name);
        }
        vec![(
            range.start..later.end,
            text + &rename(&self.module.source()[later], &renames),
        )]
    }

    fn remove(
        &self,
        first: Op<'m>,
        last: Op<'m>,
        moment: Moment,
    ) -> Option<Vec<(Range<usize>, String)>> {
        let range = first.span().start..last.span().end;
        let removed = first
            .block()?
            .ops()
            .filter(|op| range.contains(&op.span().start));
        let is_needed = |value: &Value<'_>| {
            self.last_uses
                .get(&value.id())
                .is_some_and(|&end| end > range.end)
        };
        let needed: Vec<_> = removed.flat_map(Op::results).filter(is_needed).collect();
        let constants = needed
            .iter()
            .map(|&value| self.frozen(value, moment, first))
            .collect::<Option<String>>()?;
        let mut changes = self.substitute(
            range,
            constants,
            needed.into_iter().map(|value| (value, self.fresh(value))),
        );
        if first.symbol_name() == Some("main") {
            // What it called becomes the entry points.
            let called = self
                .ops
                .iter()
                .filter(|op| op.name() == "func.func" && entry_of(**op).is_some());
            let hidden = called
                .filter(|op| self.module.source()[op.span()].starts_with("func.func private"));
            changes.extend(hidden.map(|op| {
                (
                    op.span().start..op.span().start + "func.func private".len(),
                    "func.func".into(),
                )
            }));
        }
        Some(changes)
    }

    fn promote(&self, op: Op<'m>) -> Option<Edited> {
        let function = function_of(op)?;
        let used: Vec<_> = op
            .results()
            .filter(|result| self.last_uses.contains_key(&result.id()))
            .collect();
        let added = used
            .iter()
            .map(|&value| format!("{}: {}", self.fresh(value), value.ty()));
        let parameters: Vec<_> = entry_of(function)?
            .arguments()
            .map(|it| declared(function, it))
            .chain(added)
            .collect();
        let mut changes = self.substitute(
            op.span(),
            String::new(),
            used.iter().map(|&value| (value, self.fresh(value))),
        );
        changes.push(head(function, &parameters, None)?);
        let argument = |&value: &Value<'_>| {
            let held = self
                .held(value, Moment::First)
                .filter(|held| held.number().is_ok() || held.tensor().is_ok())?;
            Some((
                self.fresh(value),
                Argument::new(held.is_defined().then(|| held.clone())?, value.ty().clone()),
            ))
        };
        Some(Edited {
            text: splice(self.module.source(), changes),
            promoted: used.iter().filter_map(argument).collect(),
        })
    }

    fn hoist(&self, region: Region<'m>, moment: Moment) -> Option<Vec<(Range<usize>, String)>> {
        let op = region.op();
        let block = region.entry().filter(|_| region.blocks().len() == 1)?;
        let body: Vec<_> = block
            .ops()
            .filter(|&inner| !is_terminator(inner) && inner.span() != op.span())
            .collect();
        let inside = body
            .first()
            .zip(body.last())
            .map_or(0..0, |(first, last)| first.span().start..last.span().end);
        // Other regions may use the same names.
        let defined = body.iter().flat_map(|inner| inner.results());
        let mut renames: Renames = defined
            .map(|value| (value.name().into(), self.fresh(value)))
            .collect();
        // What a loop carries comes last, both among its operands and among the arguments.
        let carried = op
            .operands()
            .rev()
            .zip(block.arguments().rev())
            .take(op.results().len());
        let carried = carried.filter(|(start, argument)| {
            start.ty() == argument.ty() && matches!(moment, Moment::First)
        });
        renames.extend(carried.map(|(start, argument)| (argument.name().into(), spelled(start))));
        let mut text = String::new();
        for argument in block
            .arguments()
            .filter(|argument| self.last_uses.contains_key(&argument.id()))
        {
            if !renames.contains_key(argument.name()) {
                text += &self.frozen(argument, moment, op)?;
                renames.insert(argument.name().into(), self.fresh(argument));
            }
        }
        text += &rename(&self.module.source()[inside], &renames);
        let yielded = block
            .terminator()?
            .operands()
            .rev()
            .map(|value| rename(&spelled(value), &renames));
        Some(self.substitute(op.span(), text, op.results().rev().zip(yielded)))
    }
}

/// The text without its unreachable blocks, the ops whose results nothing needs, and, if asked,
/// unused parameters.
pub(super) fn sweep(module: &Module, drops_parameters: bool) -> String {
    let ops = written_ops(module);
    let mut uses = vec![0usize; module.value_count()];
    ops.iter()
        .flat_map(|op| op.operand_ids())
        .for_each(|operand| uses[operand.index()] += 1);
    let has_effect = |op: &Op<'_>| {
        op.results().len() == 0 && !is_terminator(*op)
            || ["call", "atomic"]
                .iter()
                .any(|word| op.name().contains(word))
    };
    let mut changes = Vec::new();
    let mut is_gone = vec![false; ops.len()];
    for (position, op) in ops.iter().enumerate().rev() {
        let all = position
            ..ops
                .partition_point(|other| other.span().start < op.span().end)
                .max(position + 1);
        let is_unused = op.results().len() > 0
            && op
                .result_ids()
                .iter()
                .all(|result| uses[result.index()] == 0);
        if is_unused
            && !is_terminator(*op)
            && !all
                .clone()
                .any(|inner| !is_gone[inner] && has_effect(&ops[inner]))
        {
            for inner in all.filter(|&inner| !std::mem::replace(&mut is_gone[inner], true)) {
                ops[inner]
                    .operand_ids()
                    .iter()
                    .for_each(|operand| uses[operand.index()] -= 1);
            }
            changes.push((op.span(), String::new()));
        }
    }
    for region in ops.iter().flat_map(|op| op.regions()) {
        let ends: Vec<_> = region.blocks().filter_map(Block::terminator).collect();
        let is_reached = |block: Block<'_>| {
            ends.iter()
                .flat_map(|end| end.successors())
                .any(|successor| successor.id() == block.id())
        };
        let unreached = ends
            .windows(2)
            .filter(|pair| !pair[1].block().is_some_and(is_reached));
        changes
            .extend(unreached.map(|pair| (pair[0].span().end..pair[1].span().end, String::new())));
    }
    for &function in ops
        .iter()
        .filter(|op| drops_parameters && Program::signature(**op).is_some())
    {
        let Some((entry, name)) = entry_of(function).zip(function.symbol_name()) else {
            continue;
        };
        let kept: Vec<_> = entry
            .arguments()
            .filter(|value| uses[value.id().index()] > 0)
            .map(|it| declared(function, it))
            .collect();
        if kept.len() < entry.arguments().len()
            && module.source().matches(&format!("@{name}(")).count() == 1
        {
            changes.extend(head(function, &kept, None));
        }
    }
    splice(module.source(), changes)
}
