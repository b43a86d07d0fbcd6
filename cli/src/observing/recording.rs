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
/// How many operands, results and accesses of one op are kept, and how many elements of a value.
const KEPT_PARTS: usize = 8;
/// The corner of a tensor or memref that a grid shows, and how many cells all grids have together.
const GRID_SIDE: usize = 16;
const GRID_CELLS: usize = 50_000;
/// A longer file keeps only the lines that the page has something to say about.
const WHOLE_FILE_LINES: usize = 2000;

#[derive(Default)]
struct Recording {
    steps: Vec<Json>,
    /// Each distinct value once. A step refers to a value by its position here.
    values: Vec<Json>,
    /// The position in `values`, by JSON text.
    value_numbers: HashMap<String, usize>,
    threads: Vec<Json>,
    /// The position in `threads`, for the threads of the current stretch.
    thread_numbers: HashMap<ThreadPlace, usize>,
    /// The numbers of the lines that the page has something to say about.
    lines: BTreeSet<u32>,
    /// How many cells the grids have so far.
    cells: usize,
    /// The number of the stretch of consecutive steps that is being replayed.
    stretch: usize,
}

/// A run of the file `name` that has got as far as `end`.
pub(super) fn record<'p>(
    name: &str,
    history: &mut History<'p>,
    end: &Machine<'p>,
    profile: &Profile<'p>,
) -> Json {
    let total = end.steps();
    let left_out = if total > 2 * KEPT_STEPS {
        KEPT_STEPS..total - KEPT_STEPS
    } else {
        total..total
    };
    let mut recording = Recording::default();
    for window in [0..left_out.start, left_out.end..total] {
        if !window.is_empty() {
            recording.replay(history.machine_at(window.start), window);
        }
    }
    let module = end.program().module();
    if let Err(stop) = end.outcome() {
        let blamed = stop
            .notes()
            .iter()
            .filter_map(|note| note.op)
            .chain(stop.op());
        recording
            .lines
            .extend(blamed.map(|op| module.op(op).position().line));
    }

    let counts = line_counts(profile);
    let line_count = module.source().lines().count();
    let mut lines = Vec::new();
    for (text, number) in module.source().lines().zip(1..) {
        if line_count <= WHOLE_FILE_LINES || recording.lines.contains(&number) {
            lines.push(line_json(number, text, counts.get(&number).copied()));
        }
    }

    let mut omissions = Vec::new();
    if !left_out.is_empty() {
        let first = left_out.start;
        let last = left_out.end - 1;
        omissions.push(format!(
            "Steps {first} to {last} are left out, but the heat map counts them."
        ));
    }
    if !end.is_over() {
        omissions.push("The run was not followed to its end.".into());
    }
    if lines.len() < line_count {
        let count = line_count - lines.len();
        omissions.push(format!(
            "{count} lines that no kept step touches are left out."
        ));
    }
    if recording.cells >= GRID_CELLS {
        omissions.push(format!(
            "After {GRID_CELLS} cells, tensors and memrefs have no grid."
        ));
    }
    recording.into_side(name, total, lines, omissions)
}

/// A file that has no run to show.
pub(super) fn without_run(input: &Input) -> Json {
    let mut lines = input.module.source().lines().zip(1..);
    let kept = lines.by_ref().take(WHOLE_FILE_LINES);
    let kept = kept
        .map(|(text, number)| line_json(number, text, None))
        .collect();
    let mut omissions = vec!["No run is shown.".to_owned()];
    if let Some((_, number)) = lines.next() {
        omissions.push(format!("Lines from {number} on are left out."));
    }
    Recording::default().into_side(&input.name, 0, kept, omissions)
}

/// How many ops ran on each line that has an op that could run.
fn line_counts(profile: &Profile<'_>) -> BTreeMap<u32, u64> {
    let unreached = profile.unreached().into_iter().flatten();
    let mut counts: BTreeMap<u32, u64> = unreached.map(|op| (op.position().line, 0)).collect();
    for (number, line) in profile.by_line() {
        counts.insert(number, line.count);
    }
    counts
}

fn line_json(number: u32, text: &str, count: Option<u64>) -> Json {
    json!({ "number": number, "text": clipped(text), "count": count })
}

impl Recording {
    /// `total` counts the steps of the whole run.
    fn into_side(self, name: &str, total: u64, lines: Vec<Json>, omissions: Vec<String>) -> Json {
        json!({
            "name": name,
            "total": total,
            "lines": lines,
            "steps": self.steps,
            "values": self.values,
            "threads": self.threads,
            "omissions": omissions,
        })
    }

    /// Records the steps of `window`, at whose start `machine` stands.
    fn replay(&mut self, mut machine: Machine<'_>, window: Range<u64>) {
        self.stretch += 1;
        self.thread_numbers.clear();
        // What these threads defined earlier is unknown, so their values cannot be lined up with
        // other lanes'.
        for thread in machine.thread_states() {
            if window.start > 0 && thread.op.is_some() {
                let number = self.thread(thread.place);
                self.threads[number]["warp"] = Json::Null;
            }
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
        let mut defined = Vec::new();
        for assignment in event.defined.iter().take(KEPT_PARTS) {
            let value = self.value(module.value(assignment.value), &assignment.content, machine);
            defined.push([value, self.thread(assignment.thread)]);
        }
        json!({
            "time": event.time,
            "stretch": self.stretch,
            "line": op.position().line,
            "op": op.name(),
            "function": clipped(function_name(op)),
            "thread": self.thread(event.thread),
            "operands": operands,
            "defined": defined,
            "notes": notes_of(event, machine, output),
        })
    }

    /// The position of a thread in `threads`, to which it is added if it is new.
    fn thread(&mut self, place: ThreadPlace) -> usize {
        *self.thread_numbers.entry(place).or_insert_with(|| {
            let name = (!place.is_main()).then(|| place.to_string());
            let mut json = json!({ "name": name, "warp": null, "lane": null });
            if let Some(([x, y, z], (warp, lane))) = place.block.zip(place.warp_and_lane()) {
                json["warp"] = format!("warp {warp} of block ({x}, {y}, {z})").into();
                json["lane"] = lane.into();
            }
            self.threads.push(json);
            self.threads.len() - 1
        })
    }

    /// The position in `values` of what `named` holds, to which it is added if it is new.
    fn value(
        &mut self,
        named: mliri_ir::Value<'_>,
        value: &Value,
        machine: &mut Machine<'_>,
    ) -> usize {
        let ty = named.ty();
        let grid = if self.cells < GRID_CELLS {
            grid(value, ty, machine)
        } else {
            None
        };
        let cells: usize = grid.iter().flat_map(|(_, rows)| rows).map(Vec::len).sum();
        let json = json!({
            "id": named.id().index(),
            "name": clipped(&name_of(named)),
            "line": line_of_name(named),
            "type": clipped(&ty.to_string()),
            "text": clipped(&brief(value, ty, machine, KEPT_PARTS)),
            "grid": grid.map(|(shape, rows)| json!({ "shape": shape, "rows": rows })),
        });
        let known = self.value_numbers.entry(json.to_string());
        *known.or_insert_with(|| {
            self.cells += cells;
            self.values.push(json);
            self.values.len() - 1
        })
    }
}

/// The line on which a value gets its name, if the file gives it one.
fn line_of_name(named: mliri_ir::Value<'_>) -> Option<u32> {
    let module = named.module();
    let name = Some(named.name()).filter(|name| !name.is_empty())?;
    // A name is a slice of the source.
    let offset = name
        .as_ptr()
        .addr()
        .wrapping_sub(module.source().as_ptr().addr());
    Some(module.position(offset).line)
}

/// What a step did besides defining values. It printed `output`.
fn notes_of(event: &Event, machine: &Machine<'_>, output: &[u8]) -> Vec<String> {
    let accesses = event.accesses.iter().take(KEPT_PARTS);
    let mut notes: Vec<_> = accesses
        .map(|access| access_text(access, machine))
        .collect();
    let counts = [
        event.operands.len(),
        event.defined.len(),
        event.accesses.len(),
    ];
    let left_out: usize = counts
        .iter()
        .map(|count| count.saturating_sub(KEPT_PARTS))
        .sum();
    if left_out > 0 {
        notes.push(format!(
            "{left_out} more operands, results or accesses are left out"
        ));
    }
    if !output.is_empty() {
        notes.push(format!(
            "prints {:?}",
            clipped(&String::from_utf8_lossy(output))
        ));
    }
    notes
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
