//! `--profile`: how often each op ran.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use mliri_interp::{Program, Runs};
use mliri_ir::{Op, OpId, Position};
use serde_json::{Value as Json, json};

use crate::files::Input;
use crate::spelling::{function_name, ops_within, text_of};

/// How many rows of each table are printed. The report has them all.
const SHOWN_ROWS: usize = 20;

pub(super) struct Profile<'p> {
    program: &'p Program,
    /// By the index of the op.
    counts: Vec<u64>,
    /// By the index of the op, the time of its last step. The body of an op that runs as a whole
    /// takes no steps.
    last_times: Vec<Option<u64>>,
}

/// How many ops ran on one line.
pub(super) struct LineCount<'p> {
    first_op: Op<'p>,
    pub count: u64,
}

impl<'p> Profile<'p> {
    pub fn new(program: &'p Program) -> Self {
        Self {
            program,
            counts: vec![0; program.module().ops().count()],
            last_times: vec![None; program.module().ops().count()],
        }
    }

    #[inline]
    pub fn count(&mut self, op: OpId, time: u64, steps: u64) {
        self.counts[op.index()] += 1;
        self.last_times[op.index()] = Some(time);
        if steps > 1 {
            self.count_body(op, steps - 1);
        }
    }

    /// A `linalg` op that runs as a whole counts the steps that its body would have taken.
    fn count_body(&mut self, op: OpId, steps: u64) {
        let region = self.program.module().op(op).regions().next();
        let Some(body) = region.and_then(|region| region.entry()) else {
            return;
        };
        for inner in body.ops() {
            self.counts[inner.id().index()] += steps / body.ops().len() as u64;
        }
    }

    pub fn runs(&self, op: OpId) -> Runs {
        let count = self.counts[op.index()];
        let last_time = self.last_times[op.index()];
        last_time.map_or_else(Runs::default, |last_time| Runs { count, last_time })
    }

    /// Each op that ran, and how often.
    fn reached(&self) -> impl Iterator<Item = (Op<'p>, u64)> {
        ops_within(self.program.module().root())
            .map(|op| (op, self.counts[op.id().index()]))
            .filter(|&(_, count)| count > 0)
    }

    fn by_name(&self) -> BTreeMap<&'p str, u64> {
        let mut counts = BTreeMap::new();
        for (op, count) in self.reached() {
            *counts.entry(op.name()).or_default() += count;
        }
        counts
    }

    /// The lines on which some op ran, by their numbers.
    pub fn by_line(&self) -> BTreeMap<u32, LineCount<'p>> {
        let mut lines = BTreeMap::new();
        for (op, count) in self.reached() {
            let line = lines.entry(op.position().line);
            line.or_insert(LineCount {
                first_op: op,
                count: 0,
            })
            .count += count;
        }
        lines
    }

    /// Each stretch of a function's ops that never ran, in the order of the file.
    pub fn unreached(&self) -> Vec<Vec<Op<'p>>> {
        let mut stretches = Vec::new();
        for function in self.program.functions() {
            let ops: Vec<_> = ops_within(function).skip(1).collect();
            let between_reached = ops.split(|op| self.counts[op.id().index()] > 0);
            stretches.extend(
                between_reached
                    .filter(|stretch| !stretch.is_empty())
                    .map(<[_]>::to_vec),
            );
        }
        stretches.sort_by_key(|stretch| stretch[0].span().start);
        stretches
    }

    pub fn text(&self, input: &Input) -> String {
        let total: u64 = self.counts.iter().sum();
        let names = self
            .by_name()
            .into_iter()
            .map(|(name, count)| (name.to_owned(), count));
        let lines = self.by_line().into_iter().map(|(number, line)| {
            (
                format!("{number:>4}  {}", text_of(line.first_op)),
                line.count,
            )
        });
        let mut text = format!("{total} ops ran\n");
        text += &table("op", names.collect(), total);
        text += &table("line", lines.collect(), total);

        let unreached = self.unreached();
        if unreached.is_empty() {
            return text + "\nevery op was reached\n";
        }
        let rows = unreached
            .iter()
            .map(|stretch| stretch_row(stretch, &input.name));
        text + &section(
            &format!("{:>12}         never reached", "ops"),
            rows.collect(),
        )
    }

    pub fn to_json(&self) -> Json {
        let lines: Json = self
            .by_line()
            .into_iter()
            .map(|(number, line)| json!({ "line": number, "count": line.count }))
            .collect();
        let place = |op: Op<'_>| {
            let Position { line, column } = op.position();
            json!({ "op": op.name(), "line": line, "column": column })
        };
        let unreached: Json = self.unreached().into_iter().flatten().map(place).collect();
        json!({ "ops": self.by_name(), "lines": lines, "unreached": unreached })
    }
}

/// Labels with their counts and their shares of `total`, the greatest first.
fn table(heading: &str, mut rows: Vec<(String, u64)>, total: u64) -> String {
    rows.sort_by_key(|&(_, count)| Reverse(count));
    let row = |(label, count): (String, u64)| {
        let percent = 100.0 * count as f64 / total as f64;
        format!("{count:>12} {percent:>5.1}%  {label}")
    };
    let heading = format!("{:>12} {:>6}  {heading}", "count", "share");
    section(&heading, rows.into_iter().map(row).collect())
}

/// `3         a.mlir:10-12 in @f`.
fn stretch_row(stretch: &[Op<'_>], file: &str) -> String {
    let first = stretch[0].position().line;
    let lines = match stretch.iter().map(|op| op.position().line).max() {
        Some(last) if last > first => format!("{first}-{last}"),
        _ => first.to_string(),
    };
    let function = function_name(stretch[0]);
    format!(
        "{:>12}         {file}:{lines} in @{function}",
        stretch.len()
    )
}

fn section(heading: &str, mut rows: Vec<String>) -> String {
    if rows.len() > SHOWN_ROWS {
        let more = rows.drain(SHOWN_ROWS..).count();
        rows.push(format!("{:21}... {more} more, which --report lists", ""));
    }
    format!("\n{heading}\n{}\n", rows.join("\n"))
}
