//! The elements of tensors and memrefs. A large one shows a window, around the element that matters
//! most.

use std::collections::HashMap;

use mliri_interp::{
    Access, Action, AllocationId, Event, Machine, MemRef, MemRefs, Part, Value, lane_count,
};
use mliri_ir::Type;
use mliri_semantics::float;
use serde_json::{Value as Json, json};

use super::table::Table;
use crate::spelling::brief;
use crate::words::clipped;

/// How many cells one grid has at most.
const GRID_CELLS: usize = 1024;
/// The rows and the columns of a window.
const WINDOW_SIDE: usize = 16;
/// Cells are stored in rows of this length, which grids share.
const ROW_CELLS: usize = 16;
/// Once the page has so many rows, only the steps that the report names get grids.
const MAX_ROWS: usize = 10_000;
/// How many of the latest tensors are remembered, since a result is soon an operand.
const REMEMBERED_TENSORS: usize = 16;

#[derive(Default)]
pub(super) struct Grids {
    rows: Table,
    /// The rows of the windows that have been read since their allocation was last written.
    in_memory: HashMap<AllocationId, Vec<(MemRef, Part, Vec<usize>)>>,
    /// The latest comes last.
    tensors: Vec<(Value, Json)>,
    has_refused: bool,
}

impl Grids {
    /// To be called when steps have been passed over.
    pub fn forget_memory(&mut self) {
        self.in_memory.clear();
    }

    pub fn note_accesses(&mut self, accesses: &[Access]) {
        for access in accesses.iter().filter(|it| it.action != Action::Read) {
            self.in_memory.remove(&access.allocation);
        }
    }

    pub fn add_row(&mut self, cells: Json) -> usize {
        self.rows.add(cells)
    }

    pub fn omission(&self) -> Option<String> {
        let words = "The page is full, so later tensors and memrefs have no grids.";
        self.has_refused.then(|| words.into())
    }

    pub fn into_rows(self) -> Json {
        self.rows.into()
    }

    /// The grid of an operand or a result of `event`, or null. One that `is_needed` gets room.
    pub fn of(
        &mut self,
        value: &Value,
        ty: &Type,
        event: &Event,
        is_needed: bool,
        machine: &mut Machine<'_>,
    ) -> Json {
        let Some(element) = ty
            .element()
            .filter(|_| value.tensor().is_ok() || value.memref().is_ok())
        else {
            return Json::Null;
        };
        if self.rows.len() >= MAX_ROWS && !is_needed {
            self.has_refused = true;
            return Json::Null;
        }
        let grid = match value {
            Value::MemRef(memref) => self.of_memref(memref, ty, event, machine),
            _ => self.of_tensor(value, element, machine),
        };
        grid.unwrap_or_default()
    }

    fn of_tensor(
        &mut self,
        value: &Value,
        element: &Type,
        machine: &mut Machine<'_>,
    ) -> Option<Json> {
        let tensor = value.tensor().ok().filter(|it| !it.shape().is_empty())?;
        let is_same = |known: &Value| known.tensor().is_ok_and(|it| std::ptr::eq(it, tensor));
        if let Some((_, grid)) = self.tensors.iter().find(|(known, _)| is_same(known)) {
            return Some(grid.clone());
        }
        let shape = tensor.shape();
        let flawed = (!value.is_defined()).then(|| tensor.iter().position(|it| !it.is_defined()));
        let window = window_around(shape, &Part::at(shape, flawed.flatten().unwrap_or(0)))?;
        let lanes = window.positions(shape).map(|position| tensor.get(position));
        let cells = lanes.map(|lane| cell(&lane, element, machine)).collect();
        let grid = grid_json(shape, &window, &self.add_cells(cells), None);
        if self.tensors.len() == REMEMBERED_TENSORS {
            self.tensors.remove(0);
        }
        self.tensors.push((value.clone(), grid.clone()));
        Some(grid)
    }

    fn of_memref(
        &mut self,
        memref: &MemRef,
        ty: &Type,
        event: &Event,
        machine: &mut Machine<'_>,
    ) -> Option<Json> {
        let allocation = memref.base.allocation()?;
        machine.memory().extent(memref.base)?;
        let element = ty.element()?;
        let shape: Vec<usize> = memref.sizes.iter().map(|&size| size as usize).collect();
        let stride = machine
            .program()
            .layout()
            .layout(element)
            .map(|it| it.stride);
        let access = event.accesses.iter().find(|it| it.allocation == allocation);
        let access = access
            .zip(stride)
            .filter(|(access, stride)| access.size <= *stride);
        let touched = access.and_then(|(access, stride)| element_at(memref, access, stride));
        let window = window_around(&shape, touched.as_ref().unwrap_or(&Part::at(&shape, 0)))?;

        let mut known = self.in_memory.get(&allocation).into_iter().flatten();
        if let Some((.., rows)) = known.find(|it| it.0 == *memref && it.1 == window) {
            return Some(grid_json(&shape, &window, rows, touched));
        }
        let value = Value::from(memref.clone());
        let read = |position| {
            let lane = machine.inspect(|it| it.memref_element(&value, ty, position));
            lane.map_or_else(|_| "-".into(), |lane| cell(&lane, element, machine))
        };
        let rows = self.add_cells(window.positions(&shape).map(read).collect());
        let grid = grid_json(&shape, &window, &rows, touched);
        let known = self.in_memory.entry(allocation).or_default();
        known.push((memref.clone(), window, rows));
        Some(grid)
    }

    fn add_cells(&mut self, cells: Vec<String>) -> Vec<usize> {
        cells
            .chunks(ROW_CELLS)
            .map(|row| self.rows.add(row))
            .collect()
    }
}

fn grid_json(shape: &[usize], window: &Part, rows: &[usize], touched: Option<Part>) -> Json {
    let starts = |part: &Part| Vec::from_iter(part.0.iter().map(|range| range.start));
    json!({
        "shape": shape,
        "origin": starts(window),
        "sizes": window.sizes().to_vec(),
        "rows": rows,
        "touched": touched.as_ref().map(starts),
    })
}

fn cell(lane: &Value, element: &Type, machine: &mut Machine<'_>) -> String {
    let number = element.float_format().zip(lane.number().ok());
    match number.and_then(|(format, number)| float::to_f64(format, number)) {
        Some(real) if real.is_nan() => "NaN".into(),
        _ => clipped(&brief(lane, element, machine, 4)),
    }
}

/// All of a small shape, and otherwise a box that holds `focus`. `None` if the shape is empty.
fn window_around(shape: &[usize], focus: &Part) -> Option<Part> {
    let mut window = Part::whole(shape);
    if lane_count(shape) <= GRID_CELLS {
        return (window.count() > 0).then_some(window);
    }
    let mut room = GRID_CELLS;
    for (depth, (range, focus)) in window.0.iter_mut().zip(&focus.0).rev().enumerate() {
        let most = match depth {
            _ if shape.len() == 1 => WINDOW_SIDE * WINDOW_SIDE,
            0 | 1 => WINDOW_SIDE,
            _ => room,
        };
        let start = focus.start - focus.start % most;
        *range = start..range.end.min(start + most);
        room /= range.len();
    }
    Some(window)
}

/// The element of the memref at which an access begins. `stride` is the size of one in bytes.
fn element_at(memref: &MemRef, access: &Access, stride: u64) -> Option<Part> {
    let bytes = access.pointer.address().wrapping_sub(memref.base.address());
    let mut rest = (bytes as i64)
        .checked_div(stride as i64)?
        .checked_sub(memref.offset)?;
    let mut axes: Vec<usize> = (0..memref.sizes.len()).collect();
    axes.sort_by_key(|&axis| std::cmp::Reverse(memref.strides[axis]));
    let mut part = Part(vec![0..1; axes.len()]);
    for axis in axes.into_iter().filter(|&axis| memref.sizes[axis] != 1) {
        let index = rest.checked_div(memref.strides[axis])?;
        if !(0..memref.sizes[axis]).contains(&index) {
            return None;
        }
        rest -= index * memref.strides[axis];
        part.0[axis] = index as usize..index as usize + 1;
    }
    (rest == 0).then_some(part)
}
