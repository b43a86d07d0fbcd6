// The elements of a tensor or a memref, and the lanes of a warp.

/** @import {Grid} from "./data.js" */
import { add, flawClass } from "./dom.js";

/** A value of one dimension is wrapped into rows of about so many characters. */
const ROW_WIDTH = 48;

/**
 * The indices of the outer dimensions that the reader has chosen, by the shape of the value. So they
 * last from step to step.
 * @type {Map<string, number[]>}
 */
const chosenSlices = new Map();

/**
 * One slice of the grid, with the means to choose another.
 * @param {HTMLElement} parent
 * @param {Grid} grid
 * @param {string[][]} rows
 */
export function addGrid(parent, grid, rows) {
  const { shape, origin, sizes, touched } = grid;
  const cells = grid.rows.flatMap((row) => rows[row]);
  const outerRank = Math.max(shape.length - 2, 0);
  const wanted = touched ?? chosenSlices.get(shape.join()) ?? origin;
  const slice = origin.slice(0, outerRank).map((first, axis) => {
    return Math.max(first, Math.min(wanted[axis], first + sizes[axis] - 1));
  });
  const chooser = outerRank > 0 ? add(parent, "div", "slice", "slice [") : null;
  const table = add(add(parent, "div", "scroller"), "table", "grid");
  if (chooser) {
    slice.forEach((index, axis) => {
      const select = add(chooser, "select");
      select.ariaLabel = `index in dimension ${axis}`;
      for (let offset = 0; offset < sizes[axis]; offset += 1) add(select, "option", "", `${origin[axis] + offset}`);
      select.value = `${index}`;
      select.addEventListener("change", () => {
        slice[axis] = Number(select.value);
        chosenSlices.set(shape.join(), slice);
        fillTable(table, grid, cells, slice);
      });
      chooser.append(", ");
    });
    chooser.append(":, :]");
  }
  fillTable(table, grid, cells, slice);
  if (sizes.some((size, axis) => size < shape[axis])) {
    const ranges = origin.map((first, axis) => `${first}:${first + sizes[axis]}`);
    add(parent, "div", "faint", `only [${ranges.join(", ")}] of ${shape.join("x")} is kept`);
  }
}

/**
 * @param {HTMLTableElement} table
 * @param {Grid} grid
 * @param {string[]} cells Those of the whole box.
 * @param {number[]} slice The indices of the outer dimensions.
 */
function fillTable(table, { origin, sizes, touched }, cells, slice) {
  /** @param {number[]} indices Those that are missing are the first of the box. */
  const positionOf = (indices) =>
    sizes.reduce((position, size, axis) => position * size + (indices[axis] ?? origin[axis]) - origin[axis], 0);
  const isMatrix = sizes.length > 1;
  const length = sizes.at(-1) ?? 1;
  const widest = Math.max(...cells.map((text) => text.length));
  const wrapped = [8, 4, 2].find((count) => count * widest <= ROW_WIDTH) ?? 1;
  const columns = isMatrix ? length : Math.min(length, wrapped);
  const first = positionOf(slice);
  const end = first + (isMatrix ? (sizes.at(-2) ?? 1) * length : length);
  const marked = touched && positionOf(touched);

  table.replaceChildren();
  const heading = add(table, "tr");
  add(heading, "th");
  for (let column = 0; column < columns; column += 1) {
    add(heading, "th", "", isMatrix ? `${(origin.at(-1) ?? 0) + column}` : `+${column}`);
  }
  for (let start = first; start < end; start += columns) {
    const row = add(table, "tr");
    add(row, "th", "", `${isMatrix ? (origin.at(-2) ?? 0) + (start - first) / columns : (origin[0] ?? 0) + start}`);
    cells.slice(start, Math.min(start + columns, end)).forEach((text, column) => {
      add(row, "td", `${flawClass(text)} ${start + column === marked ? "here" : ""}`, text);
    });
  }
  const focus = table.querySelector(".here") ?? table.querySelector(".flawed");
  const scroller = table.parentElement;
  if (focus instanceof HTMLElement && scroller) {
    scroller.scrollTo(focus.offsetLeft - scroller.clientWidth / 2, focus.offsetTop - scroller.clientHeight / 2);
  }
}

/**
 * @param {HTMLElement} parent
 * @param {string[]} texts One for each lane. It is `-` if the lane does not take this step.
 * @param {number | null} own
 */
export function addLanes(parent, texts, own) {
  const row = add(parent, "div", "lanes");
  texts.forEach((text, lane) => {
    const cell = add(row, "div", `lane ${lane === own ? "here" : ""} ${text === "-" ? "faint" : flawClass(text)}`);
    cell.title = text === "-" ? `lane ${lane} does not run this op in this iteration` : `lane ${lane}`;
    add(cell, "small", "", `${lane}`);
    add(cell, "span", "", text);
  });
}
