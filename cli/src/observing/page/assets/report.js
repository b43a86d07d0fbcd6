// The top of the page: the outcome, the history of a fault, warnings, results and output.

/** @import {PageData, Remark} from "./data.js" */
/** @import {SideView} from "./side.js" */
import { add, addButton, baseName } from "./dom.js";

/** A longer note or output opens folded. */
const SHOWN_LINES = 4;

/**
 * A link to the step that a remark is about, or to its line if no step is.
 * @param {HTMLElement} parent
 * @param {Remark} remark
 * @param {SideView[]} views
 * @param {string} mark The class that the line gets.
 */
function addPlace(parent, { message, file, line, column }, views, mark) {
  if (file === undefined || line === undefined) return;
  const view = views.findLast(({ side }) => side.name === file);
  const atLine = view?.run.links.filter((link) => link.line === line) ?? [];
  const link = atLine.find((link) => link.message === message) ?? atLine.find((link) => link.message === null);
  const time = link?.time ?? null;
  const place = `${baseName(file)}:${line}`;
  if (view === undefined) {
    add(parent, "span", "place faint", place);
  } else if (time === null) {
    const text = view.side.run || column === undefined ? place : `${place}:${column}`;
    addButton(parent, "link place", text, () => view.source.reveal(line));
  } else {
    const text = link?.isExact ? `${place}, step ${time}` : `${place}, last run at step ${time}`;
    addButton(parent, "link place", text, () => view.go(view.indexAt(time)));
  }
  view?.source.mark(line, mark);
}

/**
 * @param {HTMLElement} parent
 * @param {string} title
 * @param {string} text
 * @returns {HTMLElement} What holds the title.
 */
function addLines(parent, title, text) {
  const lines = text.trimEnd().split("\n");
  const details = add(parent, "details");
  details.open = lines.length <= SHOWN_LINES;
  const summary = add(details, "summary", "", title);
  const block = add(details, "pre");
  for (const line of lines) add(block, "div", "", line || " ");
  return summary;
}

/**
 * @param {HTMLElement} parent
 * @param {Remark[]} notes
 * @param {SideView[]} views
 */
function addNotes(parent, notes, views) {
  for (const note of notes) {
    const [title, ...rest] = (note.message ?? "").split("\n");
    const row = add(parent, "div", "note");
    const holder = rest.length > 0 ? addLines(row, title, rest.join("\n")) : add(row, "span", "message", title);
    addPlace(rest.length > 0 ? holder : row, note, views, "noted");
    if (!title.endsWith("change of the pass")) continue;
    for (const line of row.querySelectorAll("pre div")) {
      line.className = { "+": "added", "-": "removed" }[line.textContent[0]] ?? "";
    }
  }
}

/**
 * @param {HTMLElement} header
 * @param {PageData} data
 * @param {SideView[]} views
 * @param {() => void} showParting
 */
export function showReport(header, { report, leaks, parting }, views, showParting) {
  const warnings = [...(report.warnings ?? []), ...leaks];
  const headline = add(header, "h1");
  add(headline, "span", `outcome ${report.outcome}`, report.kind ?? report.outcome);
  const calm = warnings.length > 0 ? "with warnings" : "no fault was found";
  add(headline, "span", "message", report.message ?? (report.outcome === "ok" ? calm : ""));
  addPlace(headline, report, views, "blamed");
  if (parting) {
    const row = add(header, "div", "note parting");
    const words = parting.isDivergence ? "the two runs seem to part here" : "the changed code first runs here";
    add(row, "span", "message", words);
    const steps = parting.times.flatMap((time, side) => (time === null ? [] : `step ${time} ${views[side].role}`));
    addButton(row, "link place", steps.join(", "), showParting);
  }
  addNotes(header, report.notes ?? [], views);

  for (const warning of warnings) {
    const block = add(header, "div", "warning");
    const row = add(block, "div");
    add(row, "span", "outcome doubtful", "warning");
    add(row, "span", "message", warning.message ?? "");
    addPlace(row, warning, views, "noted");
    addNotes(block, warning.notes ?? [], views);
  }
  // The report of a mismatch says what each side gave.
  if (views.length !== 1) return;
  const { ending, output } = views[0].run;
  for (const line of ending) add(header, "div", "ending", line);
  if (output) addLines(add(header, "div", "output"), "output", output);
}
