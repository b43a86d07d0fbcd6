//! `--profile`: how often each op ran.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use mliri_interp::Program;
use mliri_ir::{Op, OpId};
use serde_json::{Value as Json, json};

use crate::files::Input;
use crate::spelling::{function_name, ops_within, text_of};

/// How many rows of each table are printed. The report has them all.
const SHOWN_ROWS: usize = 20;

pub(super) struct Profile<'p> {
    program: &'p Program,
    /// By the index of the op.
    counts: Vec<u64>,
}

impl<'p> Profile<'p> {
    pub fn new(program: &'p Program) -> Self {
        Self {
            program,
            counts: vec![0; program.module().ops().count()],
        }
    }

    #[inline]
    pub fn count(&mut self, op: OpId, steps: u64) {
        self.counts[op.index()] += 1;
        // A `linalg` op that runs as a whole counts the steps that its body would have taken.
        if steps > 1
            && let Some(body) = self
                .program
                .module()
                .op(op)
                .regions()
                .next()
                .and_then(|region| region.entry())
        {
            body.ops().for_each(|inner| {
                self.counts[inner.id().index()] += (steps - 1) / body.ops().len() as u64
            });
        }
    }

    fn reached(&self) -> impl Iterator<Item = (Op<'p>, u64)> {
        let ops = ops_within(self.program.module().root());
        ops.map(|op| (op, self.counts[op.id().index()]))
            .filter(|&(_, count)| count > 0)
    }

    fn by_name(&self) -> BTreeMap<&'p str, u64> {
        let mut counts = BTreeMap::new();
        self.reached()
            .for_each(|(op, count)| *counts.entry(op.name()).or_default() += count);
        counts
    }

    /// With the first op of each line.
    pub fn by_line(&self) -> BTreeMap<u32, (Op<'p>, u64)> {
        let mut counts = BTreeMap::new();
        self.reached()
            .for_each(|(op, count)| counts.entry(op.position().line).or_insert((op, 0)).1 += count);
        counts
    }

    /// Each stretch of a function's ops that never ran.
    pub fn unreached(&self) -> Vec<Vec<Op<'p>>> {
        let is_unreached = |op: &Op<'_>| self.counts[op.id().index()] == 0;
        let mut stretches = Vec::new();
        for function in self.program.functions() {
            let ops: Vec<_> = ops_within(function).skip(1).collect();
            stretches.extend(
                ops.split(|op| !is_unreached(op))
                    .filter(|own| !own.is_empty())
                    .map(<[_]>::to_vec),
            );
        }
        stretches.sort_by_key(|stretch| stretch[0].span().start);
        stretches
    }

    pub fn text(&self, input: &Input) -> String {
        let total: u64 = self.counts.iter().sum();
        let table = |heading: &str, mut rows: Vec<(String, u64)>| {
            rows.sort_by_key(|&(_, count)| Reverse(count));
            let row = |(label, count): (String, u64)| {
                format!(
                    "{count:>12} {:>5.1}%  {label}",
                    100.0 * count as f64 / total as f64
                )
            };
            section(
                &format!("{:>12} {:>6}  {heading}", "count", "share"),
                rows.into_iter().map(row).collect(),
            )
        };
        let names = self
            .by_name()
            .into_iter()
            .map(|(name, count)| (name.to_owned(), count));
        let lines = self
            .by_line()
            .into_iter()
            .map(|(line, (op, count))| (format!("{line:>4}  {}", text_of(op)), count));
        let unreached = self.unreached();
        let stretches = unreached.iter().map(|stretch| {
            let first = stretch[0].position().line;
            let last = stretch.iter().map(|op| op.position().line).max();
            let end = last
                .filter(|&last| last > first)
                .map(|last| format!("-{last}"))
                .unwrap_or_default();
            format!(
                "{:>12}         {}:{first}{end} in @{}",
                stretch.len(),
                input.name,
                function_name(stretch[0])
            )
        });
        let never = match unreached.len() {
            0 => "\nevery op was reached\n".into(),
            _ => section(
                &format!("{:>12}         never reached", "ops"),
                stretches.collect(),
            ),
        };
        format!(
            "{total} ops ran\n{}{}{never}",
            table("op", names.collect()),
            table("line", lines.collect())
        )
    }

    pub fn to_json(&self) -> Json {
        let lines = self
            .by_line()
            .into_iter()
            .map(|(line, (_, count))| json!({ "line": line, "count": count }));
        let place = |op: Op<'_>| json!({ "op": op.name(), "line": op.position().line, "column": op.position().column });
        let unreached: Json = self.unreached().into_iter().flatten().map(place).collect();
        json!({ "ops": self.by_name(), "lines": lines.collect::<Json>(), "unreached": unreached })
    }
}

fn section(heading: &str, mut rows: Vec<String>) -> String {
    if rows.len() > SHOWN_ROWS {
        let more = rows.drain(SHOWN_ROWS..).count();
        rows.push(format!("{:21}... {more} more, which --report lists", ""));
    }
    format!("\n{heading}\n{}\n", rows.join("\n"))
}
