//! What a page knows of one run: its first and last steps, replayed with their values. `page.js`
//! has the types.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;

use mliri_interp::{Event, History, Machine, MemRefs, ThreadPlace, Value};
use serde_json::{Value as Json, json};

use super::profile::Profile;
use crate::files::Input;
use crate::results;
use crate::spelling::{access_text, brief, function_name, name_of};
use crate::words::clipped;

/// How many steps are kept from each end of the run.
const KEPT_STEPS: u64 = 1000;
/// Of one op's operands, results and accesses.
const KEPT_PARTS: usize = 8;
/// The corner of a tensor or memref that a grid shows, and how many cells all grids have together.
const GRID_SIDE: usize = 16;
const GRID_CELLS: usize = 50_000;
/// A longer file keeps only the lines that the page has something to say about.
const WHOLE_FILE_LINES: usize = 2000;

#[derive(Default)]
struct Recording {
    steps: Vec<Json>,
    /// Each distinct value once, by its JSON text.
    values: Vec<Json>,
    value_numbers: HashMap<String, usize>,
    threads: Vec<Json>,
    thread_numbers: HashMap<ThreadPlace, usize>,
    lines: BTreeSet<u32>,
    cells: usize,
    stretch: usize,
}

pub(super) fn record<'p>(
    name: &str,
    history: &mut History<'p>,
    end: &Machine<'p>,
    profile: &Profile<'p>,
) -> Json {
    let total = end.steps();
    let module = end.program().module();
    let mut recording = Recording::default();
    let (head, tail) = if total > 2 * KEPT_STEPS {
        (KEPT_STEPS, total - KEPT_STEPS)
    } else {
        (total, total)
    };
    for window in [0..head, tail..total]
        .into_iter()
        .filter(|window| !window.is_empty())
    {
        recording.replay(history.machine_at(window.start), window);
    }
    let stop = end.outcome().err();
    let blamed = stop
        .iter()
        .flat_map(|stop| stop.notes().iter().map(|note| note.op).chain([stop.op()]))
        .flatten();
    recording
        .lines
        .extend(blamed.map(|op| module.op(op).position().line));

    let mut counts: BTreeMap<u32, u64> = profile
        .unreached()
        .iter()
        .flatten()
        .map(|op| (op.position().line, 0))
        .collect();
    counts.extend(
        profile
            .by_line()
            .into_iter()
            .map(|(line, (_, count))| (line, count)),
    );
    let line_count = module.source().lines().count();
    let lines =
        module.source().lines().zip(1..).filter(|(_, number)| {
            line_count <= WHOLE_FILE_LINES || recording.lines.contains(number)
        });
    let lines: Vec<_> = lines
        .map(|(text, number)| json!({ "number": number, "text": clipped(text), "count": counts.get(&number) }))
        .collect();

    let mut omissions = Vec::new();
    if head < tail {
        omissions.push(format!(
            "Steps {head} to {} are left out, but the heat map counts them.",
            tail - 1
        ));
    }
    if !end.is_over() {
        omissions.push("The run was not followed to its end.".into());
    }
    if lines.len() < line_count {
        omissions.push(format!(
            "{} lines that no kept step touches are left out.",
            line_count - lines.len()
        ));
    }
    if recording.cells >= GRID_CELLS {
        omissions.push(format!(
            "After {GRID_CELLS} cells, tensors and memrefs have no grid."
        ));
    }
    let Recording {
        steps,
        values,
        threads,
        ..
    } = recording;
    json!({
        "name": name, "total": total, "lines": lines, "steps": steps, "values": values, "threads": threads,
        "omissions": omissions,
    })
}

pub(super) fn without_run(input: &Input) -> Json {
    let mut lines = input.module.source().lines().zip(1..);
    let line = |(text, number): (&str, u32)| json!({ "number": number, "text": clipped(text), "count": null });
    let (kept, mut omissions): (Json, _) = (
        lines.by_ref().take(WHOLE_FILE_LINES).map(line).collect(),
        vec!["No run is shown.".to_owned()],
    );
    omissions.extend(
        lines
            .next()
            .map(|(_, number)| format!("Lines from {number} on are left out.")),
    );
    json!({ "name": input.name, "total": 0, "lines": kept, "steps": [], "values": [], "threads": [], "omissions": omissions })
}

impl Recording {
    fn replay(&mut self, mut machine: Machine<'_>, window: Range<u64>) {
        self.stretch += 1;
        self.thread_numbers.clear();
        // What these threads defined earlier is unknown, so their values cannot be lined up with
        // other lanes'.
        for thread in machine
            .thread_states()
            .into_iter()
            .filter(|thread| thread.op.is_some() && window.start > 0)
        {
            let number = self.thread(thread.place);
            self.threads[number]["warp"] = Json::Null;
        }
        while machine.steps() < window.end
            && let Some(event) = machine.step_observed()
        {
            let output = machine.take_output().stdout;
            let step = self.step(&event, &mut machine, &output);
            self.steps.push(step);
        }
    }

    fn step(&mut self, event: &Event, machine: &mut Machine<'_>, output: &[u8]) -> Json {
        let module = machine.program().module();
        let op = module.op(event.op);
        self.lines.insert(op.position().line);
        let operands = op.operands().zip(&event.operands).take(KEPT_PARTS);
        let operands: Vec<_> = operands
            .map(|(named, value)| self.value(named, value, machine))
            .collect();
        let defined = event.defined.iter().take(KEPT_PARTS);
        let defined: Vec<_> = defined
            .map(|own| {
                [
                    self.value(module.value(own.value), &own.content, machine),
                    self.thread(own.thread),
                ]
            })
            .collect();
        let mut notes: Vec<_> = event
            .accesses
            .iter()
            .take(KEPT_PARTS)
            .map(|access| access_text(access, machine))
            .collect();
        let parts = [
            event.operands.len(),
            event.defined.len(),
            event.accesses.len(),
        ];
        let more: usize = parts
            .iter()
            .map(|count| count.saturating_sub(KEPT_PARTS))
            .sum();
        notes.extend(
            (more > 0).then(|| format!("{more} more operands, results or accesses are left out")),
        );
        notes.extend(
            (!output.is_empty())
                .then(|| format!("prints {:?}", clipped(&String::from_utf8_lossy(output)))),
        );
        json!({
            "time": event.time, "stretch": self.stretch, "line": op.position().line, "op": op.name(),
            "function": clipped(function_name(op)), "thread": self.thread(event.thread), "operands": operands,
            "defined": defined, "notes": notes,
        })
    }

    fn thread(&mut self, place: ThreadPlace) -> usize {
        *self.thread_numbers.entry(place).or_insert_with(|| {
            let in_warp = place.block.zip(place.warp_and_lane());
            let warp = in_warp
                .map(|([x, y, z], (warp, _))| format!("warp {warp} of block ({x}, {y}, {z})"));
            let name = (!place.is_main()).then(|| place.to_string());
            self.threads.push(
                json!({ "name": name, "warp": warp, "lane": in_warp.map(|(_, (_, lane))| lane) }),
            );
            self.threads.len() - 1
        })
    }

    fn value(
        &mut self,
        named: mliri_ir::Value<'_>,
        value: &Value,
        machine: &mut Machine<'_>,
    ) -> usize {
        let start = named
            .name()
            .as_ptr()
            .addr()
            .wrapping_sub(named.module().source().as_ptr().addr());
        let line = (!named.name().is_empty()).then(|| named.module().position(start).line);
        let grid = (self.cells < GRID_CELLS)
            .then(|| grid(value, named.ty(), machine))
            .flatten();
        let cells: usize = grid.iter().flat_map(|(_, rows)| rows).map(Vec::len).sum();
        let json = json!({
            "id": named.id().index(), "name": clipped(&name_of(named)), "line": line,
            "type": clipped(&named.ty().to_string()), "text": clipped(&brief(value, named.ty(), machine, 8)),
            "grid": grid.map(|(shape, rows)| json!({ "shape": shape, "rows": rows })),
        });
        *self
            .value_numbers
            .entry(json.to_string())
            .or_insert_with(|| {
                self.cells += cells;
                self.values.push(json);
                self.values.len() - 1
            })
    }
}

/// The shape, and the first rows and columns along the last dimension. A memref is shown as it is
/// after the step.
fn grid(
    value: &Value,
    ty: &mliri_ir::Type,
    machine: &mut Machine<'_>,
) -> Option<(Vec<usize>, Vec<Vec<String>>)> {
    let shape: Vec<usize> = match value {
        Value::Tensor(tensor) => tensor.shape().into(),
        Value::MemRef(memref) if memref.base.is_defined() => {
            memref.sizes.iter().map(|&size| size as usize).collect()
        }
        _ => return None,
    };
    let (&columns, outer) = shape.split_last().unwrap_or((&1, &[]));
    let rows = outer
        .iter()
        .fold(1usize, |rows, &size| rows.saturating_mul(size));
    let element = ty.element()?;
    let mut cell = |position| {
        let lane = match value {
            Value::Tensor(tensor) => Ok(tensor.get(position)),
            _ => machine.inspect(|m| m.memref_element(value, ty, position)),
        };
        lane.map_or_else(
            |_| "-".into(),
            |lane| clipped(&results::flatten(&results::spell(&lane, element, None, 2))),
        )
    };
    let shown = columns.min(if rows == 1 { 2 * GRID_SIDE } else { GRID_SIDE });
    let row = |row: usize| {
        (0..shown)
            .map(|column| cell(row.wrapping_mul(columns).wrapping_add(column)))
            .collect()
    };
    let rows = (0..rows.min(GRID_SIDE)).map(row).collect();
    Some((shape, rows))
}
